"""Least squares and ridge for a stack of problems of one shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.threads import NotFiniteError
from fastreg.solvers._conversion import as_numbers
from fastreg.solvers._input import Data
from fastreg.solvers._many.grouped import fit_each_group
from fastreg.solvers._many.results import ManyFits


def fit_stack(
    X: Any,
    y: Any,
    alpha: float,
    fit_intercept: bool,
    sample_weight: Any,
    standard_errors: bool,
    **unsupported: Any,
) -> ManyFits:
    """Fit each X[k] to y[k]. The `unsupported` options must be off."""
    if type(X) is list:
        X = as_numbers(X, "X")
    if np.ndim(X) != 3:
        raise ValueError(
            "standard_errors is for a stack of problems, but X is not three-dimensional. Use "
            "fastreg.lm for inference on one problem, or pass X[None]."
        )
    for name, value in unsupported.items():
        if value is not None and (np.ndim(value) or value):
            raise ValueError(f"{name} is not available for a stack. Fit the problems one by one.")
    X = as_numbers(X, "X")
    count, n, p = X.shape
    if not X.size:
        raise ValueError(f"X has shape {X.shape}. A stack needs problems, rows and columns.")
    y = _for_each_row(y, "y", count, n)
    weights = None
    if sample_weight is not None:
        weights = _for_each_row(sample_weight, "sample_weight", count, n)
        _require(np.isfinite(weights) & (weights >= 0), weights, "sample_weight")
    data = Data(X.reshape(-1, p), y.reshape(-1), None if weights is None else weights.reshape(-1))
    fits = ManyFits._allocate(count, p, fit_intercept, standard_errors)
    try:
        fit_each_group(data, None, np.arange(count + 1) * n, alpha, fits)
    except NotFiniteError:
        _require(np.isfinite(y), y, "y")
        _require(np.isfinite(X), X, "X")
        raise data.not_finite() from None
    return fits


def _for_each_row(values: Any, name: str, count: int, n: int) -> NDArray[Any]:
    values = as_numbers(values, name)
    if values.shape == (count, n, 1):
        return values[..., 0]
    if values.shape not in ((count, n), (n,)) and (values.ndim or name == "y"):
        raise ValueError(
            f"X is a stack of {count} problems with {n} rows each, but {name} has shape "
            f"{values.shape}. Give it shape {count, n}, or {(n,)} if all problems share it."
        )
    return np.broadcast_to(values, (count, n))


def _require(valid: NDArray[np.bool_], values: NDArray[Any], name: str) -> None:
    if not valid.all():
        index = np.unravel_index(valid.argmin(), valid.shape)
        place = ", ".join(map("{} {}".format, ("problem", "row", "column"), index))
        value = values[index]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a negative value"
        raise ValueError(f"{name} contains {what} at {place}. Replace that value.") from None
