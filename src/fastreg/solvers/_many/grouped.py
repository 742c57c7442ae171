"""A least-squares or ridge fit for each group of rows."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from fastreg._kernels.many.grouped import fit_groups
from fastreg._kernels.threads import NotFiniteError, serial_blas
from fastreg._parameters import check_number
from fastreg._types import Indices
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import require_gram_memory
from fastreg.solvers._many.groups import group_rows
from fastreg.solvers._many.results import ManyFits

_COLUMNS_WITHOUT_BLAS = 100


@dataclass(eq=False)
class GroupedFits(ManyFits):
    """The result of `ols_grouped`.

    `groups` holds the sorted keys, with a row for each if several columns made them.
    """

    groups: NDArray[Any]


def ols_grouped(
    X: Any,
    y: Any,
    groups: Any,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    alpha: float = 0.0,
    standard_errors: bool = False,
) -> GroupedFits:
    """Minimise Σ w·(y - intercept - X·coef)² + alpha·‖coef‖² within each group of rows.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values.
    groups : n keys of any type that can be sorted, in any order; or a table or matrix of keys,
        whose columns define the groups together.
    fit_intercept : whether each group has an intercept.
    sample_weight : n weights w, none negative.
    alpha : the ridge penalty.
    standard_errors : whether to compute `se` and `intercept_se`.

    Returns
    -------
    Fits in the order of the sorted keys, `groups`: `coef` (groups x p), `intercept`, `status`,
    `rank` and `nobs`. A short or singular group gets the shortest solution, as from `ols`.
    """
    data = Data(X, y, sample_weight)
    keys, order, bounds = group_rows(groups, data.design.n)
    fits = GroupedFits._allocate(len(keys), data.design.p, fit_intercept, standard_errors, keys)
    try:
        fit_each_group(data, order, bounds, alpha, fits)
    except NotFiniteError:
        raise data.not_finite() from None
    return fits


def fit_each_group(
    data: Data, order: Indices | None, bounds: Indices, alpha: float, fits: ManyFits
) -> None:
    """Fill `fits` from the rows order[bounds[g]:bounds[g + 1]] for each g."""
    alpha = check_number("alpha", alpha)
    require_gram_memory(data.design.p)
    weights = data.weights if order is None or data.weights is None else data.weights[order]
    with serial_blas(data.design.p > _COLUMNS_WITHOUT_BLAS):
        fit_groups(data.design, data.y, weights, order, bounds, alpha, fits)
