"""A least-squares or ridge fit for the window that ends at each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._kernels.many.rolling import fit_windows
from fastreg._kernels.threads import NotFiniteError
from fastreg._parameters import check_integer, check_number
from fastreg._types import Floats
from fastreg.solvers._conversion import as_design
from fastreg.solvers._input import Data
from fastreg.solvers._many.results import ManyFits
from fastreg.solvers._many.windows import windows_by_count, windows_by_time


@dataclass(eq=False)
class RollingFits(ManyFits):
    """The result of `ols_rolling`: an entry for each row, from the window that ends there.

    Attributes
    ----------
    residuals : y minus its fitted value in that window.
    predictions : y as predicted by the previous row's window, which has not seen it.
    """

    residuals: Floats
    predictions: Floats


def ols_rolling(
    X: Any,
    y: Any,
    window: Any = None,
    *,
    times: Any = None,
    halflife: Any = None,
    min_rows: int | None = None,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    alpha: float = 0.0,
    standard_errors: bool = False,
) -> RollingFits:
    """Minimise Σ w·(y - intercept - X·coef)² + alpha·‖coef‖² over the window ending at each row.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values. A row with NaN in X or y is left out of the fits, but keeps its place.
    window : the number of rows in a window; with `times` its duration, so that it holds the rows
        up to the current one with time in (now - window, now]. None takes all earlier rows.
    times : n ascending numbers or dates. With dates, `window` and `halflife` are timedeltas.
    halflife : if given, a row's weight halves with each such number of rows, or duration.
    min_rows : the fewest usable rows that make a fit. By default there must be as many as
        coefficients, and there is no fit before the first full window.
    fit_intercept : whether there is an intercept.
    sample_weight : n weights w, none negative.
    alpha : the ridge penalty.
    standard_errors : whether to compute `se` and `intercept_se`.

    Returns
    -------
    `coef` (n x p), `intercept`, `residuals`, one-step `predictions`, `status`, `rank` and `nobs`;
    NaN where there is no fit. A singular window gets the shortest solution, as from `ols`.
    """
    data = Data(X, y, sample_weight)
    design, n, p = data.design, data.design.n, data.design.p
    alpha = check_number("alpha", alpha)
    fits = RollingFits._allocate(n, p, fit_intercept, standard_errors, np.empty(n), np.empty(n))
    if times is None:
        starts, length, first, decays = windows_by_count(n, window, halflife)
    else:
        starts, length, first, decays = windows_by_time(n, times, window, halflife)
    if min_rows is None:
        min_rows = p + fits.fit_intercept
        if times is None and window is not None:
            min_rows = min(min_rows, window)
    else:
        min_rows, first = check_integer("min_rows", min_rows), 0
    if design.is_sparse:  # a dense copy is no larger than `coef`
        design = as_design(design.toarray())

    try:
        fit_windows(design, data.y, data.weights, decays, starts, length, alpha, min_rows, fits)
    except NotFiniteError:
        raise _locate_infinity(data) from None
    for values in (fits.coef, fits.intercept, fits.se, fits.intercept_se, fits.residuals):
        if values is not None:
            values[:first] = np.nan
    fits.predictions[: first + 1] = np.nan
    fits.rank[:first] = 0
    return fits


def _locate_infinity(data: Data) -> ValueError:
    """The usual error, with the NaN that is allowed here out of the way."""
    X, y = data.design.toarray(), data.y
    without_nan = Data(np.where(np.isnan(X), 0, X), np.where(np.isnan(y), 0, y))
    without_nan.labels = data.labels
    return without_nan.not_finite()
