"""The `scoring` argument of cross-validated estimators, which is scikit-learn's."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from fastreg._parameters import ParameterError
from fastreg._splitting import take_rows
from fastreg._types import Floats

__all__ = ["make_scorer", "take_rows"]


def make_scorer(scoring: Any) -> Callable[[Any, Any, Any, Floats | None], float]:
    """score(estimator, X, y, weights), from a scorer or the name of one of scikit-learn's."""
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

    def score(estimator: Any, X: Any, y: Any, weights: Floats | None) -> float:
        if weights is not None and _takes_weights(scoring):
            return scoring(estimator, X, y, sample_weight=weights)
        return scoring(estimator, X, y)

    return score


def _takes_weights(scorer: Any) -> bool:
    return "sample_weight" in signature(getattr(scorer, "_score_func", scorer)).parameters
