"""The `scoring` argument of cross-validated estimators, which is scikit-learn's."""

from collections.abc import Callable
from copy import copy
from inspect import signature
from typing import Any

from fastreg._parameters import ParameterError
from fastreg._types import Floats
from fastreg.estimators._routing import request_of

_WEIGHT = "sample_weight"


def make_scorer(
    scoring: Any, classes: Any = None
) -> Callable[[Any, Any, Any, Floats | None], float]:
    """score(estimator, X, y, weights), from a scorer or the name of one of scikit-learn's.

    A metric is told the `classes`, since a fold may lack some, and that the second is positive.
    """
    if isinstance(scoring, str):
        try:
            from sklearn.metrics import get_scorer
        except ModuleNotFoundError as error:
            raise ImportError(
                f"scoring={scoring!r} names a scorer of scikit-learn's. Install scikit-learn, or "
                "pass a function of (estimator, X, y)."
            ) from error
        scoring = get_scorer(scoring)
    if not callable(scoring):
        raise ParameterError(f"scoring must be None, a name or a function, but it is {scoring!r}.")
    parameters = signature(getattr(scoring, "_score_func", scoring)).parameters
    declines = hasattr(scoring, "_score_func") and request_of(scoring, "score", _WEIGHT) is False
    if classes is not None and hasattr(scoring, "_score_func"):
        told = {"pos_label": classes[-1]} if len(classes) == 2 else {}
        if "predict_proba" in scoring._response_method:
            told["labels"] = classes
        scoring = copy(scoring)
        scoring._kwargs = {key: told[key] for key in told if key in parameters} | scoring._kwargs

    def score(estimator: Any, X: Any, y: Any, weights: Floats | None) -> float:
        if weights is not None and _WEIGHT in parameters and not declines:
            return scoring(estimator, X, y, sample_weight=weights)
        return scoring(estimator, X, y)

    return score
