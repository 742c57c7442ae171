"""Predictions and scores for Dask input. Imported only once there is some."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.estimators._columns import check_columns, record_columns
from fastreg.solvers._batches import batch_weights
from fastreg.solvers._conversion import as_design, column_labels
from fastreg.solvers._input import Data, as_response
from fastreg.solvers._partitions import Partitions


def _for_workers(estimator: Any, X: Any, labels: list[Any] | None) -> Any:
    """A copy that expects columns of these labels, and that a later fit does not change."""
    twin = copy(estimator)
    twin.__dict__.pop("_rows", None)
    record_columns(twin, X.shape[1], labels)
    return twin


def _checked(estimator: Any, X: Any, **values: Any) -> tuple[Partitions, Any]:
    estimator._check_fitted()
    partitions = Partitions(X, **values)
    check_columns(estimator, X)
    estimator._check_width(partitions)
    return partitions, _for_workers(estimator, X, column_labels(X))


def _predict(estimator: Any, method: str, X: Any, offset: Any) -> Any:
    return getattr(estimator, method)(X, *[offset] * (offset is not None))


def predict_lazily(estimator: Any, method: str, X: Any, offset: Any = None) -> Any:
    """A Dask array of what the method gives for each partition."""
    partitions, twin = _checked(estimator, X, offset=offset)
    row = np.zeros((1, partitions.p))
    like = _predict(_for_workers(estimator, X, None), method, row, None if offset is None else 0.0)
    return partitions.map(partial(_predict, twin, method), like)


def _hits(estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Floats | None:
    weights = batch_weights(sample_weight, len(y))
    weight = len(y) if weights is None else weights.sum()
    return weight * np.array([estimator.score(X, y, weights, offset), 1]) if weight else None


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
    partitions, twin = _checked(estimator, X, y=y, sample_weight=sample_weight, offset=offset)
    hits, weight = partitions.add_up(partial(_hits, twin))
    return float(hits / weight)


def _weighted_rows(y: Any, sample_weight: Any) -> tuple[Floats, Floats, Any]:
    """y with a column per target and the weights, for the rows that have weight; and those."""
    y = as_response(y, len(y), several_targets=True)
    weights = batch_weights(sample_weight, len(y))
    rows = slice(None) if weights is None else weights > 0
    return y.reshape(len(y), -1)[rows], np.ones(len(y)) if weights is None else weights[rows], rows


def _levels(y: Any, sample_weight: Any, offset: Any) -> list | None:
    y, weights, _ = _weighted_rows(y, sample_weight)
    if not len(y):
        return None
    mean = y[0] + np.average(y - y[0], axis=0, weights=weights)  # exact for a constant
    return [(len(y), weights.sum(), mean)]


def _losses(
    estimator: Any, family: Any, mean: Floats, X: Any, y: Any, sample_weight: Any, offset: Any
) -> Floats:
    Data(as_design(X), y, several_targets=True).require_finite()
    y, weights, rows = _weighted_rows(y, sample_weight)
    fitted = estimator._linear_predictor(X, offset) if family else estimator.predict(X)
    fitted = fitted.reshape(len(fitted), -1)[rows]
    if fitted.shape != y.shape:
        raise ValueError(
            f"y has {y.shape[1]} column(s), but the model has {fitted.shape[1]} target(s). "
            "Give one true value for each prediction."
        )
    if family is None:
        return np.einsum("i,kij->kj", weights, np.stack([y - fitted, y - mean]) ** 2)
    y = np.ascontiguousarray(y[:, 0])
    family.check_response(y, None, False)
    constant = np.full(len(y), family.predictor(mean[0]))
    left, null = (family.deviance(y, eta) for eta in (fitted[:, 0], constant))
    return np.array([[(weights * left).sum()], [(weights * null)[y != mean[0]].sum()]])


def explained_share(
    estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any = None, family: Any = None
) -> float:
    """R², or with a family D². One pass finds the mean of y, and another the losses."""
    partitions, twin = _checked(estimator, X, y=y, sample_weight=sample_weight, offset=offset)
    counts, weights, means = map(np.array, zip(*partitions.add_up_values(_levels), strict=True))
    mean = means[0] + np.average(means - means[0], axis=0, weights=weights)
    left, null = partitions.add_up(partial(_losses, twin, family, mean))
    if family is None and counts.sum() < 2:
        return np.nan
    return float(1 - np.divide(left, null, out=np.sign(left), where=null > 0).mean())
