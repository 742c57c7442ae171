"""What the logistic estimators share: labels, class weights and predictions."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from fastreg._kernels.glm.family import class_probabilities
from fastreg._parameters import ParameterError, check_choice, check_flag, check_number
from fastreg._types import Floats
from fastreg.estimators._base import on_dask, warn_of_column_vector
from fastreg.estimators._glm_base import GlmEstimator
from fastreg.solvers._conversion import is_dask
from fastreg.solvers._glm.classes import as_labels, encode_classes
from fastreg.solvers._glm.families import Family, as_family
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data, as_weights, check_length

PENALTIES = ("deprecated", "l1", "l2", "elasticnet", None)
_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_BINOMIAL, _MULTINOMIAL = as_family("binomial"), as_family("multinomial")


def labelled_data(
    X: Any, y: Any, sample_weight: Any, class_weight: Any, offset: Any
) -> tuple[Data, Any]:
    """The data with class codes for y and the class weights applied, and the classes."""
    classes, codes = encode_classes(y, warn_of_column_vector)
    data = Data(X, codes, sample_weight)
    _check_offset(offset, classes)
    if class_weight is not None:
        places = codes.astype(np.intp)
        weights = _class_weights(class_weight, classes, np.bincount(places, data.weights))[places]
        weights *= 1 if data.weights is None else data.weights
        data.weights = as_weights(weights, len(weights), "class_weight")
    return data, classes


def _check_offset(offset: Any, classes: Any) -> None:
    if offset is not None and len(classes) > 2:
        raise ParameterError(f"An offset needs two classes, but y has {len(classes)}.")


def _class_weights(class_weight: Any, classes: Any, totals: Any) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return totals.sum() / present.sum() / np.where(present, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ParameterError(
            f"class_weight must be None, 'balanced' or a dict, but it is {class_weight!r}."
        )
    labels = classes.tolist()
    # A class may be absent from a fold, so a key is only suspect if some class lacks one.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and (missing := [label for label in labels if label not in class_weight]):
        raise ParameterError(
            f"The classes, {missing}, are not in class_weight, whose keys {unknown} are not in y. "
            "Use the labels of y as keys."
        )
    return np.array([check_number(f"class_weight[{c!r}]", class_weight.get(c, 1)) for c in labels])


def family_of(classes: Any) -> tuple[Family, int]:
    """The family, and its number of linear predictors."""
    return (_BINOMIAL, 1) if len(classes) == 2 else (_MULTINOMIAL, len(classes))


def log_probabilities(eta: Floats) -> Floats:
    if eta.ndim == 1:
        return -np.logaddexp(0, eta[:, None] * [1, -1])
    eta = eta - eta.max(axis=1, keepdims=True)
    return eta - np.logaddexp.reduce(eta, axis=1, keepdims=True)


def likeliest(eta: Floats) -> Any:
    return (eta > 0).astype(np.intp) if eta.ndim == 1 else eta.argmax(axis=1)


class LogisticClassifier(GlmEstimator):
    _estimator_type = "classifier"
    _fits_partitions = False
    classes_: Any
    class_weight: Any
    dual: bool
    intercept_scaling: float
    solver: str

    def _labelled_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[GlmProblem, Any]:
        check_choice("solver", self.solver, _SOLVERS)
        check_flag("dual", self.dual)
        check_number("intercept_scaling", self.intercept_scaling, exclude_low=True)
        if self._fits_partitions and is_dask(X):
            weigh = (
                None if self.class_weight is None else partial(_class_weights, self.class_weight)
            )
            data, classes = self._survey_partitions(X, y, sample_weight, offset, None, weigh)
            _check_offset(offset, classes)
        else:
            data, classes = labelled_data(X, y, sample_weight, self.class_weight, offset)
        family, k = family_of(classes)
        return self._problem(data, family, offset, k), classes

    def _store(self, problem: GlmProblem, classes: Any, coef: Floats, intercept: Any) -> None:
        self.classes_ = classes
        self.coef_, self.intercept_ = coef.reshape(problem.k, -1), np.array(intercept, ndmin=1)
        self._record_problem(problem)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second class, or with more classes a score for each.

        Here and in every prediction, a model that was fitted with an offset needs one.
        """
        if is_dask(X):
            return on_dask().predict_lazily(self, "decision_function", X, offset)
        return self._linear_predictor(X, offset)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The likeliest class."""
        if is_dask(X):
            return on_dask().predict_lazily(self, "predict", X, offset)
        codes = likeliest(self._linear_predictor(X, offset))
        return self.classes_[codes]

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        if is_dask(X):
            return on_dask().predict_lazily(self, "predict_proba", X, offset)
        return class_probabilities(self._linear_predictor(X, offset))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logarithms of the probabilities. They stay finite where those underflow."""
        if is_dask(X):
            return on_dask().predict_lazily(self, "predict_log_proba", X, offset)
        return log_probabilities(self._linear_predictor(X, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the rows whose class is predicted rightly."""
        if is_dask(X):
            return on_dask().accuracy(self, X, y, sample_weight, offset)
        predicted, labels = self.predict(X, offset), as_labels(y)
        check_length(labels, len(predicted), "y")
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"y holds labels such as {labels.tolist()[0]!r}, but the classes are "
                f"{self.classes_.tolist()}. Use labels of the kind that the model was fitted to."
            )
        weights = None if sample_weight is None else as_weights(sample_weight, len(labels))
        return float(np.average(predicted == labels, weights=weights))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse array, which makes an L1 fit smaller to keep."""
        from scipy.sparse import csr_array

        self._check_fitted()
        self.coef_ = csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an ordinary array again."""
        self._check_fitted()
        self.coef_ = self._dense_coef()
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        return tags
