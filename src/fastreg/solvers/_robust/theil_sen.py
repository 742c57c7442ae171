"""Theil-Sen regression: the spatial median of the least-squares fits to small subsets of rows."""

from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import Any

import numpy as np

from fastreg._kernels.robust.subsets import draw_subsets
from fastreg._limits import require_memory
from fastreg._parameters import check_flag, check_integer, check_number
from fastreg._types import Floats, Indices
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge
from fastreg.solvers._order import few_rows, median_in_place
from fastreg.solvers._result import LinearFit
from fastreg.solvers._robust.shortest import shortest_equivalent
from fastreg.solvers._robust.spatial_median import spatial_median
from fastreg.solvers._robust.subsets import SubsetFitter, random_bits

HARMLESS_SHARE = 0.02  # so few singular subsets are kept, as in scikit-learn
LOPSIDED = 1000.0
DRAWN_AT_ONCE = 1 << 20  # row numbers


@dataclass(slots=True, eq=False)
class TheilSenFit(LinearFit):
    """The result of `theil_sen`, with `n_subsets`.

    `breakdown` is the share of outliers that it withstands.
    """

    n_subsets: int = field(kw_only=True)
    breakdown: float = field(kw_only=True)


def theil_sen(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    n_subsamples: int | None = None,
    max_subpopulation: float = 10_000,
    max_iter: int = 300,
    random_state: Any = None,
) -> TheilSenFit:
    """The spatial median of (intercept, coef) over least-squares fits to subsets of the rows.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values.
    fit_intercept : whether there is an intercept.
    n_subsamples : the rows in a subset; by default as many as there are unknowns, which
        withstands the most outliers.
    max_subpopulation : if there are more subsets than this, so many are drawn at random.
    max_iter : the most iterations for the spatial median.
    random_state : a seed, RandomState or Generator.

    Returns
    -------
    A fit with `coef`, `intercept`, `n_iter`, `converged`, `n_subsets` and `breakdown`.
    """
    return fit_theil_sen(
        Data(X, y), fit_intercept, n_subsamples, max_subpopulation, max_iter, random_state
    )


def fit_theil_sen(
    data: Data,
    fit_intercept: bool,
    n_subsamples: Any,
    max_subpopulation: Any,
    max_iter: Any,
    random_state: Any,
) -> TheilSenFit:
    n, p = data.design.n, data.design.p
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    max_iter = check_integer("max_iter", max_iter, 0)
    size = _subset_size(n_subsamples, n, p, fit_intercept)
    most = check_number("max_subpopulation", max_subpopulation, 1, allow_infinity=True)
    count, exhaustive = _count_subsets(n, size, int(min(most, 1e18)))
    breakdown = 1 - (0.5 ** (1 / size) * (n - size + 1) + size - 1) / n

    with random_bits(random_state) as bits:
        if size == n:
            fit = fit_ridge(data, 0.0, fit_intercept)
            return TheilSenFit(fit.coef, fit.intercept, n_subsets=1, breakdown=breakdown)
        require_memory(
            8.0 * count * (4 * (p + 1) + size * exhaustive),
            f"The fits to {count:,} subsets",
            "Lower max_subpopulation.",
        )
        data.require_finite()
        fitter = SubsetFitter(data, fit_intercept)
        fits = _fit_all(fitter, size, count) if exhaustive else _fit_some(fitter, size, count, bits)

    median, n_iter, converged = _median_fit(fits, data, fit_intercept, max_iter)
    if not converged:
        warn(
            f"Maximum number of iterations {max_iter} reached in spatial median for TheilSen "
            "regressor. Raise max_iter.",
            ConvergenceWarning,
        )
    coef, intercept = median[1:], float(median[0])
    if fitter.aliased.any():
        coef, intercept = shortest_equivalent(data, coef, intercept, fit_intercept)
    return TheilSenFit(coef, intercept, converged, n_iter, n_subsets=count, breakdown=breakdown)


def _subset_size(n_subsamples: Any, n: int, p: int, fit_intercept: bool) -> int:
    fewest = min(p + fit_intercept, n)
    size = fewest if n_subsamples is None else check_integer("n_subsamples", n_subsamples)
    if fewest <= size <= n:
        return size
    if size > n:
        fault = f"n_subsamples > n_samples ({size} > {n})"
    elif n < p + fit_intercept:
        fault = f"n_subsamples != n_samples ({size} != {n}) while n_samples < n_features"
    else:
        fault = f"n_features{'+1' * fit_intercept} > n_subsamples ({fewest} > {size})"
    raise ValueError(f"Invalid parameter since {fault}. Choose it from {fewest} to {n}.")


def _count_subsets(n: int, size: int, most: int) -> tuple[int, bool]:
    """(the number of subsets to fit, whether that is all of them)."""
    count = 1
    for taken in range(min(size, n - size)):
        count = count * (n - taken) // (taken + 1)
        if count > most:
            return most, False
    return count, True


def _as_points(coef: Floats, intercept: Floats) -> Floats:
    """A column (intercept, coef) for each subset."""
    points = np.empty((1 + coef.shape[2], len(coef)))
    points[0], points[1:] = intercept[:, 0], coef[:, 0].T
    return points


def _fit_some(fitter: SubsetFitter, size: int, count: int, bits: Any) -> Floats:
    n, batch = fitter.data.design.n, 1 + DRAWN_AT_ONCE // size
    points, singular = [], []
    for done in range(0, count, batch):
        fits = fitter.fit(draw_subsets(bits, n, size, min(batch, count - done), 2 * size > n))
        points.append(_as_points(*fits[:2]))
        singular.append(fits[2])
    return _regular(np.hstack(points), np.hstack(singular))


def _fit_all(fitter: SubsetFitter, size: int, count: int) -> Floats:
    data = fitter.data
    subsets = _all_subsets(data.design.n, size, count)
    coef, intercept, singular = fitter.fit(subsets, complete=False)
    points = _as_points(coef, intercept)
    if not 0 < singular.sum() <= HARMLESS_SHARE * count or fitter.aliased.any():
        return _regular(points, singular)
    rows = subsets[singular]
    X = np.c_[np.full(data.design.n, float(fitter.fit_intercept)), data.design.toarray()]
    points[:, singular] = np.einsum("sji,si->js", np.linalg.pinv(X[rows]), data.y[rows])
    return points


def _all_subsets(n: int, size: int, count: int) -> Indices:
    if size == 2:
        return np.column_stack(np.triu_indices(n, 1))
    rows = chain.from_iterable(combinations(range(n), size))
    return np.fromiter(rows, np.intp, count * size).reshape(count, size)


def _regular(points: Floats, singular: Any) -> Floats:
    """Without the singular subsets, which say nothing of some coefficients, and any overflow."""
    usable = np.isfinite(points).all(axis=0)
    if not usable.any():
        raise ValueError("X or y holds values so large that every fit overflows. Rescale them.")
    if (usable & ~singular).any():
        usable &= ~singular
    return points if usable.all() else points.compress(usable, axis=1)


def _centres_and_spreads(values: Floats) -> tuple[Floats, Floats]:
    """The median and the median absolute deviation of each row."""
    values = np.array(values, order="C")
    centres = median_in_place(values).copy()
    return centres, median_in_place(np.abs(values - centres[:, None]))


def _median_fit(
    fits: Floats, data: Data, fit_intercept: bool, max_iter: int
) -> tuple[Floats, int, bool]:
    """The spatial median of the fits, taken in balanced coordinates if the raw ones are lopsided.

    Where one direction dwarfs the others, as with a timestamp or mixed units, it alone decides the
    distances. The median is then a single subset's fit, and no longer robust in the others.
    """
    sample = data.design.take(few_rows(data.design.n)).toarray().T
    centres, spreads = _centres_and_spreads(sample)
    centres *= fit_intercept
    some = fits[:, :: 1 + fits.shape[1] // 256]
    second, first = np.sort(_centres_and_spreads(some)[1])[-2:]
    far_off = (np.abs(centres) > LOPSIDED * spreads)[spreads > 0].any()
    if not (far_off or first > LOPSIDED * second):
        median, n_iter, converged = spatial_median(fits[1 - fit_intercept :], max_iter)
        return median if fit_intercept else np.r_[0.0, median], n_iter, converged
    fits[0] += np.einsum("j,js->s", centres, fits[1:])
    units = _centres_and_spreads(some)[1]
    units[units == 0] = 1
    median, n_iter, converged = spatial_median(fits / units[:, None], max_iter)
    median *= units
    median[0] -= centres @ median[1:]
    return median, n_iter, converged
