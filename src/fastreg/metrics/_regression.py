"""Errors of numeric predictions."""

from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.metrics._arguments import as_columns, check_rows, row_weights


def r2_score(truth: Any, predicted: Any, sample_weight: Any = None) -> float:
    """Return 1 - Σ w (truth - predicted)² / Σ w (truth - mean)², averaged over any columns.

    Where the truth is constant, the score is 1 for exact predictions and 0 for any others. A
    single row has no score: NaN.
    """
    y, errors, weights = _errors(truth, predicted, sample_weight)
    if len(y) < 2:
        return np.nan
    y = y - y[0 if weights is None else weights.argmax()]  # a constant becomes exactly zero
    spread = _mean_square(y - np.average(y, axis=0, weights=weights), weights)
    error = _mean_square(errors, weights)
    unexplained = np.divide(error, spread, out=np.sign(error), where=spread > 0)
    return float(1 - unexplained.mean())


def rmse(truth: Any, predicted: Any, sample_weight: Any = None) -> float:
    """Return sqrt(Σ w (truth - predicted)² / Σ w), averaged over any columns."""
    _, errors, weights = _errors(truth, predicted, sample_weight)
    return float(np.sqrt(_mean_square(errors, weights)).mean())


def _errors(truth: Any, predicted: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats | None]:
    y, fitted = as_columns(truth, "truth"), as_columns(predicted, "predicted")
    check_rows(y, fitted, "predicted")
    if y.shape != fitted.shape:
        raise ValueError(
            f"truth has {y.shape[1]} column(s) and predicted has {fitted.shape[1]}. "
            "Give one prediction for each true value."
        )
    return y, y - fitted, row_weights(sample_weight, y)


def _mean_square(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return np.einsum("ij,ij->j", values, values) / len(values)
    return np.einsum("i,ij,ij->j", weights, values, values) / weights.sum()
