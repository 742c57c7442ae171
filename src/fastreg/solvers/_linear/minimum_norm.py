"""Among solutions that fit equally well, the shortest."""

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fastreg._kernels.linear.minimum_norm import GROWTH
from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats, Indices

_ROUNDING = 1e-14  # of a sum, relative to its terms; correcting less would only add noise


def graded_qr(A: Floats) -> tuple[Floats, Floats, Indices]:
    """A[:, order] = Q·R, accurate in every row even if the rows differ hugely in size.

    That takes sorted rows as well as pivoting (Cox and Higham, 1998).
    """
    rows = np.argsort(-np.abs(A).max(axis=1), kind="stable")
    Q, R, order = qr(A[rows], mode="economic", pivoting=True, overwrite_a=True, check_finite=False)
    return Q[np.argsort(rows)], R, order


def shorten(coef: Floats, intercept: Floats, null_vectors: list, penalty: Floats | None) -> None:
    """Move a solution that is zero at the aliased columns to the shortest that fits as well.

    coef has a row per target. It and the intercepts are changed in place. A penalty too small
    to have broken the tie still weighs the columns.
    """
    p = coef.shape[1]
    scale = (
        np.sqrt(penalty / penalty.max()) if penalty is not None and penalty.all() else np.ones(p)
    )
    ties = [vector for vector in null_vectors if len(vector.columns) > 1]  # others are constants
    if not ties:
        return
    columns = np.concatenate([tie.columns for tie in ties])
    owners = np.concatenate([np.full(len(tie.columns), tie.columns[-1]) for tie in ties])
    _, group_of = connected_components(coo_array((np.ones(len(owners)), (owners, columns)), (p, p)))
    groups: dict[int, list] = {}
    for tie in ties:
        groups.setdefault(group_of[tie.columns[-1]], []).append(tie)
    with serial_blas(len(columns) > 1000):
        for group in groups.values():
            _shorten_group(coef, intercept, group, scale)


def _shorten_group(coef: Floats, intercept: Floats, ties: list, scale: Floats) -> None:
    # Each aliased column is a combination of kept ones, so b fits as well as the given solution
    # exactly if Aᵀb equals that solution on the kept columns, where A = [I; combinations].
    aliased = np.array([tie.columns[-1] for tie in ties])
    kept = np.unique(np.concatenate([tie.columns[:-1] for tie in ties]))
    columns = np.r_[kept, aliased]
    A = np.eye(len(columns), len(kept))
    for row, (support, values, _, _) in enumerate(ties, len(kept)):
        A[row, np.searchsorted(kept, support[:-1])] = -values[:-1]
    Q, R, order = graded_qr(A / scale[columns, None])
    shortest = np.zeros((len(columns), len(coef)))
    for _ in range(2):  # refined, since a large coefficient's rounding spills into the small ones
        unmet = coef[:, kept].T - A.T @ shortest
        unmet[np.abs(unmet) < _ROUNDING * (np.abs(A.T) @ np.abs(shortest))] = 0
        step = Q @ solve_triangular(R, unmet[order], trans="T", check_finite=False)
        shortest += step / scale[columns, None]
    # If a column in tiny units is tied to huge ones, the shortest solution has terms so large
    # that their rounding would swamp the predictions. The given solution then stays.
    sizes = ties[0].sizes[:, columns]
    tolerable = np.abs(coef[:, columns]) @ (GROWTH @ sizes)
    sound = ~(sizes.sum(axis=0) @ np.abs(shortest) > tolerable)
    coef[np.ix_(sound, columns)] = shortest.T[sound]
    intercept += coef[:, aliased] @ [tie.intercept for tie in ties]
