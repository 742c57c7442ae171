"""The RANSAC estimator: the compiled search for least squares, and a general one."""

import sys
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from math import inf
from typing import Any, Self

import numpy as np

from fastreg._kernels.design import Design
from fastreg._parameters import ParameterError, check_choice, check_flag
from fastreg._types import Floats, Indices, Mask
from fastreg.estimators._base import Regressor
from fastreg.estimators.least_squares import LinearRegression
from fastreg.solvers._conversion import dense_source
from fastreg.solvers._input import Data, as_row_values, linear_predictor
from fastreg.solvers._robust.ransac import find_inliers
from fastreg.solvers._robust.subsets import random_bits
from fastreg.solvers._robust.trials import LOSSES, Trials, inlier_threshold, sample_size

_LEAST_SQUARES_ATTRIBUTES = ("coef_", "intercept_", "rank_", "singular_", "n_features_in_")


class RANSACRegressor(Regressor):
    """Fit `estimator` to the most rows that a fit to a small random sample agrees with.

    Parameters
    ----------
    estimator : any regressor with `fit`, `predict` and `score`; by default LinearRegression.
    min_samples : the rows in a sample, as a count or a fraction. For LinearRegression the default
        is p + 1; other estimators need a value.
    residual_threshold : the largest loss of an inlier; by default y's median absolute deviation.
    is_data_valid : `f(X, y)`; a sample is skipped if it returns False.
    is_model_valid : `f(model, X, y)`; likewise, after the fit to the sample.
    max_trials : the most samples to draw.
    max_skips : stop after so many trials that were invalid or had fewer inliers than the best.
    stop_n_inliers, stop_score : stop once the inliers, or the score on them, reach this.
    stop_probability : stop once a sample of inliers only has been drawn with this probability.
    loss : "absolute_error" or "squared_error", added over the targets; or `f(y, predicted)`,
        which returns a loss for each row.
    random_state : a seed, RandomState or Generator.

    Attributes
    ----------
    estimator_ : a copy of the estimator, fitted to the inliers.
    inlier_mask_ : the rows that the best sample's fit agrees with.
    n_trials_ : the samples drawn.
    n_skips_no_inliers_, n_skips_invalid_data_, n_skips_invalid_model_ : those skipped, by cause.
    """

    _several_targets = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        min_samples: float | None = None,
        residual_threshold: float | None = None,
        is_data_valid: Callable[..., bool] | None = None,
        is_model_valid: Callable[..., bool] | None = None,
        max_trials: float = 100,
        max_skips: float = inf,
        stop_n_inliers: float = inf,
        stop_score: float = inf,
        stop_probability: float = 0.99,
        loss: Any = "absolute_error",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.min_samples = min_samples
        self.residual_threshold = residual_threshold
        self.is_data_valid = is_data_valid
        self.is_model_valid = is_model_valid
        self.max_trials = max_trials
        self.max_skips = max_skips
        self.stop_n_inliers = stop_n_inliers
        self.stop_score = stop_score
        self.stop_probability = stop_probability
        self.loss = loss
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x p) and y (n values, or a column per target).

        The weights go to the estimator's fits. Rows of zero weight take no part in the search;
        the others have one vote each.
        """
        model = LinearRegression() if self.estimator is None else self._checked_copy(sample_weight)
        customised = self._check_callables()
        trials = Trials(
            self.max_trials,
            self.stop_probability,
            self.max_skips,
            self.stop_n_inliers,
            self.stop_score,
        )
        data = self._training_data(X, y, sample_weight)
        plain = type(model) in _least_squares_classes() and not model.positive
        try:
            if plain and not customised:
                mask = self._fit_least_squares(model, data, trials)
            else:
                mask = self._fit_any(model, data, trials)
        finally:  # the counts explain a failure too
            self.n_trials_, self.n_skips_no_inliers_ = trials.count, trials.too_few_inliers
            self.n_skips_invalid_data_ = trials.invalid_data
            self.n_skips_invalid_model_ = trials.invalid_model
        self.estimator_, self.inlier_mask_ = model, mask
        self._record_columns(data.design.p, data.labels)
        return self

    def _check_callables(self) -> bool:
        """Whether there is any function of the user's to call."""
        for name in ("is_data_valid", "is_model_valid"):
            if not ((value := getattr(self, name)) is None or callable(value)):
                raise ParameterError(f"{name} must be a function or None, but it is {value!r}.")
        if not callable(self.loss):
            check_choice("loss", self.loss, LOSSES)
        return any(map(callable, (self.loss, self.is_data_valid, self.is_model_valid)))

    def _checked_copy(self, sample_weight: Any) -> Any:
        model = self.estimator
        if isinstance(model, type) or not all(
            hasattr(model, method) for method in ("fit", "predict", "score")
        ):
            raise ParameterError(
                f"estimator must be an object with fit, predict and score, but it is {model!r}."
            )
        if self.min_samples is None and not isinstance(model, _least_squares_classes()):
            raise ValueError(
                "`min_samples` needs to be explicitly set when estimator is not a LinearRegression."
            )
        if not (sample_weight is None or "sample_weight" in signature(model.fit).parameters):
            raise ValueError(
                f"{type(model).__name__} does not support sample_weight. Fit without weights, or "
                "choose an estimator that takes them."
            )
        if type(model) in _least_squares_classes():
            return type(model)(**model.get_params())
        base = sys.modules.get("sklearn.base")
        return deepcopy(model) if base is None else base.clone(model, safe=False)

    def _fit_least_squares(self, model: Any, data: Data, trials: Trials) -> Mask:
        fit_intercept = check_flag("fit_intercept", model.fit_intercept)
        mask = find_inliers(
            data,
            fit_intercept,
            self.min_samples,
            self.residual_threshold,
            self.loss == "squared_error",
            trials,
            self.random_state,
        )
        inliers = data.take(mask)
        ours = model if type(model) is LinearRegression else LinearRegression()
        ours.fit_intercept = fit_intercept
        ours.fit(inliers.design, inliers.y, inliers.weights)
        for name in () if ours is model else _LEAST_SQUARES_ATTRIBUTES:
            if hasattr(ours, name):
                setattr(model, name, getattr(ours, name))
        return mask

    def _fit_any(self, model: Any, data: Data, trials: Trials) -> Mask:
        X, y, p = _as_array(data.design), data.y, data.design.p
        as_row_values(y if y.ndim == 1 else y.sum(axis=1), len(y), "y")
        voters = np.arange(len(y)) if data.weights is None else np.flatnonzero(data.weights)
        linear = isinstance(model, _least_squares_classes())
        unknowns = p + model.fit_intercept if linear else 0
        size = sample_size(self.min_samples, unknowns, p, len(voters))
        squared = self.loss == "squared_error"
        threshold = inlier_threshold(self.residual_threshold, y[voters], squared)

        def fit_to(rows: Indices) -> None:
            options = {} if data.weights is None else {"sample_weight": data.weights[rows]}
            model.fit(X[rows], y[rows], **options)

        with random_bits(self.random_state) as bits:
            _share_seed(model, self.random_state, bits)
            while trials.begin():
                rows = voters[trials.draw(bits, len(voters), size, 1)[0]]
                if self.is_data_valid and not self.is_data_valid(X[rows], y[rows]):
                    trials.invalid_data += 1
                    continue
                fit_to(rows)
                if self.is_model_valid and not self.is_model_valid(model, X[rows], y[rows]):
                    trials.invalid_model += 1
                    continue
                mask = self._losses(y, model.predict(X)) <= threshold
                rows = voters[mask[voters]]
                contends = len(rows) >= trials.n_inliers
                trials.offer(len(rows), model.score(X[rows], y[rows]) if contends else 0, mask)
        mask = trials.winner(unknowns)
        fit_to(voters[mask[voters]])
        return mask

    def _losses(self, y: Floats, predicted: Any) -> Floats:
        predicted = np.reshape(predicted, y.shape)
        if not callable(self.loss):
            errors = np.abs(y - predicted).reshape(len(y), -1)
            return (errors**2 if self.loss == "squared_error" else errors).sum(axis=1)
        losses = np.asarray(self.loss(y, predicted))
        if losses.size != len(y):
            raise ValueError(
                f"loss must return one value for each of the {len(y)} rows, but it returned an "
                f"array of shape {losses.shape}."
            )
        return losses.ravel()

    def predict(self, X: Any) -> Any:
        """The predictions of `estimator_`."""
        design, model = self._prediction_design(X), self.estimator_
        if type(model) in _least_squares_classes():
            return linear_predictor(X, design, model.coef_, model.intercept_)
        return model.predict(_as_array(design))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score of `estimator_`: R² for most regressors."""
        design = self._prediction_design(X)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self.estimator_.score(_as_array(design), y, **options)

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = self.estimator.__sklearn_tags__().input_tags.sparse
        return tags


def _least_squares_classes() -> tuple[type, ...]:
    theirs = getattr(sys.modules.get("sklearn.linear_model"), "LinearRegression", None)
    return (LinearRegression,) if theirs is None else (LinearRegression, theirs)


def _as_array(design: Design) -> Any:
    """X in a form that any estimator takes, and whose rows can be picked."""
    if design.is_sparse:
        return design.source.tocsr()
    return dense_source(design)


def _share_seed(model: Any, random_state: Any, bits: np.random.BitGenerator) -> None:
    """Make a random estimator as repeatable as the search, wherever it has no seed of its own."""
    if random_state is None or not hasattr(model, "get_params"):
        return
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            is_seed = isinstance(random_state, int | np.integer)
            model.set_params(**{name: random_state if is_seed else bits.random_raw() % 2**32})
