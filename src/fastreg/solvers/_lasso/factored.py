"""The elastic net on a triangular factor, for columns too collinear for a Gram matrix.

This is the active-set method of the kernel, but each round takes a QR factorisation, so that it
loses digits with the condition number and not with its square.
"""

from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._linear.factorization import Factorization

_ROUNDING = 16 * np.finfo(float).eps


def polish(
    factors: Factorization, target: int, start: Floats, l1: Any, l2: Any, lower: Any, upper: Any
) -> tuple[Floats, float]:
    """The (coef, intercept) within the bounds that minimise ½·squares + Σ l1·|b| + ½·Σ l2·b².

    `start` is near it, and its non-zero columns are independent.
    """
    R, projection, x_excess, y_excess = factors.centred()
    p = len(R)
    A = np.vstack([R, np.diag(np.sqrt(np.broadcast_to(l2, p)))])
    y = np.r_[projection[:, target], np.zeros(p)]
    norms = np.linalg.norm(A, axis=0)
    norms[factors.constant_columns()] = np.inf
    limits = np.broadcast_to(lower, p), np.broadcast_to(upper, p)
    with serial_blas(p > 16):
        coef = _descend(A, y, norms, start.copy(), np.broadcast_to(l1, p), *limits)
    level = factors.y_shift[target] + y_excess[target]
    return coef, float(level - coef @ (factors.shift + x_excess))


def _descend(
    A: Floats, y: Floats, norms: Floats, b: Floats, l1: Floats, lower: Floats, upper: Floats
) -> Floats:
    side = np.sign(b) * (l1 > 0)
    free = (b != 0) & (lower < b) & (b < upper) & (norms < np.inf)
    barred = ~(norms < np.inf)
    for _ in range(20 * len(b) + 100):
        Q, T = qr(A[:, free], mode="economic", check_finite=False)
        pivots = np.diagonal(T)
        np.fill_diagonal(T, np.where(pivots == 0, _ROUNDING * norms[free], pivots))
        rest = y - A[:, ~free] @ b[~free]
        fitted = Q.T @ rest - solve_triangular(T, (l1 * side)[free], "T", check_finite=False)
        goal = b.copy()
        goal[free] = solve_triangular(T, fitted, check_finite=False)

        low = np.where(side > 0, np.maximum(lower, 0), lower)
        high = np.where(side < 0, np.minimum(upper, 0), upper)
        edge = np.clip(goal, low, high)
        if (crossing := np.flatnonzero(edge != goal)).size:
            shares = (edge - b)[crossing] / (goal - b)[crossing]
            first = crossing[shares.argmin()]
            b = np.clip(b + shares.min() * (goal - b), low, high)
            b[first], free[first] = edge[first], False
            barred[first] |= shares.min() == 0  # only rounding had called it in
            continue

        b, pull = goal, A.T @ (rest - Q @ fitted)
        rising = np.where(b < upper, pull - np.where(b < 0, -l1, l1), 0)
        falling = np.where(b > lower, np.where(b > 0, l1, -l1) - pull, 0)
        excess = np.where(free | barred, 0, np.maximum(rising, falling)) / norms
        entrant = excess.argmax()
        if not excess[entrant] > _ROUNDING * np.linalg.norm(rest):
            break
        heading = np.sign(b[entrant]) or (1 if rising[entrant] > falling[entrant] else -1)
        free[entrant], side[entrant] = True, heading * (l1[entrant] > 0)
    return b
