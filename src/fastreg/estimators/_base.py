"""scikit-learn's estimator protocol, without importing scikit-learn until it calls us."""

import inspect
from copy import deepcopy
from functools import cache
from typing import Any, Self

import numpy as np

import fastreg
from fastreg._kernels.design import Design
from fastreg._saving import Saved
from fastreg._types import Floats
from fastreg.estimators._columns import check_columns, record_columns
from fastreg.estimators._routing import MetadataRequester
from fastreg.exceptions import DataConversionWarning, NotFittedError, compatible, warn
from fastreg.solvers._conversion import as_design, is_dask
from fastreg.solvers._input import Data, linear_predictor
from fastreg.solvers._result import LinearFit


@cache
def _defaults(constructor: Any) -> dict[str, Any]:
    parameters = list(inspect.signature(constructor).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {p.name: p.default for p in sorted(named, key=lambda p: p.name)}


class Estimator(MetadataRequester, Saved):
    """The constructor of a subclass only stores its arguments, and `fit` checks them.

    `fit` sets attributes only once it has succeeded, and stores nothing but plain data.
    """

    _accepts_sparse = True
    _several_targets = False
    n_features_in_: int
    feature_names_in_: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; with `deep`, also those of estimators among them."""
        params = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": v for key, v in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments; `name__key` reaches into an inner estimator."""
        known = _defaults(type(self).__init__)
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for estimator {self!r}. "
                    f"Valid parameters are: {list(known)}."
                )
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        with np.printoptions(threshold=8):
            shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        defaults = _defaults(type(self).__init__)
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        params = self.get_params(deep=False)
        twin = type(self)(**{name: clone(value, safe=False) for name, value in params.items()})
        for name in ("_requests", "_sklearn_output_config"):
            if name in self.__dict__:
                setattr(twin, name, deepcopy(self.__dict__[name]))
        return twin

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False, multi_output=self._several_targets),
            input_tags=InputTags(sparse=self._accepts_sparse),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("__") for name in self.__dict__)

    def _check_fitted(self) -> None:
        if "n_features_in_" not in self.__dict__ and not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _check_storage(self, design: Design) -> None:
        if not self._accepts_sparse and design.is_sparse:
            raise TypeError(
                f"{type(self).__name__} needs dense data, but X is sparse. Pass X.toarray()."
            )

    def _training_data(self, X: Any, y: Any, sample_weight: Any = None) -> Data:
        data = Data(X, y, sample_weight, self._several_targets)
        self._check_storage(data.design)
        if data.y is not y and data.y.ndim == 1 and np.asarray(y).ndim == 2:
            warn_of_column_vector()
        return data

    def _record_columns(self, n_columns: int, labels: list[Any] | None) -> None:
        """Remember the columns of X, so that prediction can refuse others."""
        record_columns(self, n_columns, labels)

    def _prediction_design(self, X: Any) -> Design:
        self._check_fitted()
        if type(X) is not np.ndarray or "feature_names_in_" in self.__dict__:
            check_columns(self, X)
        design = as_design(X)
        self._check_width(design)
        self._check_storage(design)
        return design

    def _check_width(self, design: Any) -> None:
        if design.p != self.__dict__.get("n_features_in_", design.p):
            raise ValueError(
                f"X has {design.p} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns that it was fitted to."
            )


def on_dask() -> Any:
    """Predictions and scores for Dask input, in a module that imports Dask."""
    from fastreg.estimators import _dask

    return _dask


def warn_of_column_vector() -> None:
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
        DataConversionWarning,
    )


class Regressor(Estimator):
    _estimator_type = "regressor"
    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions for X, averaged over the targets."""
        if is_dask(X):
            return on_dask().explained_share(self, X, y, sample_weight)
        return fastreg.metrics.r2_score(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = True
        return tags


class LinearRegressor(Regressor):
    coef_: Floats
    intercept_: Any

    def _store(self, data: Data, fit: LinearFit) -> Self:
        self._store_coefficients(fit)
        self._record_columns(data.design.p, data.labels)
        return self

    def _store_coefficients(self, fit: LinearFit) -> None:
        self.coef_ = fit.coef
        self.intercept_ = (
            np.float64(fit.intercept) if type(fit.intercept) is float else fit.intercept
        )

    def predict(self, X: Any) -> Floats:
        """X·coef_ᵀ + intercept_, with a column per target if y had columns."""
        if type(X) is not np.ndarray and is_dask(X):
            return on_dask().predict_lazily(self, "predict", X)
        return linear_predictor(X, self._prediction_design(X), self.coef_, self.intercept_)
