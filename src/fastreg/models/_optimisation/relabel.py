"""Keep interchangeable components of a model in the order of their starting values.

A sum of exponentials or peaks fits equally well with two of its terms exchanged, and a long search
may end with them so. Whoever started the slow decay first expects to find it first.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fastreg.models._optimisation.objective import Function, Vector

_MAX_PARAMETERS = 24  # the number of exchanges grows as the fourth power


def relabel(f: Function, x: Vector, start: Vector, ceiling: float) -> NDArray[np.intp]:
    """Return an order of `x` that is nearer to that of `start`, and keeps f below `ceiling`."""
    p = len(x)
    order = np.arange(p)
    exchanges = list(_exchanges(p)) if p <= _MAX_PARAMETERS else []
    for _ in range(p):
        agreement = (_contrasts(x[order]) * _contrasts(start)).tolist()
        scores = [sum(agreement[i][j] for i, j in pairs) for pairs in exchanges]
        for k in np.argsort(scores)[: min(4 * p * p, sum(score < 0 for score in scores))]:
            trial = order.copy()
            for i, j in exchanges[k]:
                trial[i], trial[j] = order[j], order[i]
            if f(x[trial]) <= ceiling:
                order = trial
                break
        else:
            break
    return order


def _contrasts(x: Vector) -> Vector:
    """Return each parameter's excess over each other, between -1 and 1 whatever their units."""
    return np.subtract.outer(x, x) / (np.add.outer(np.abs(x), np.abs(x)) + np.finfo(float).tiny)


def _exchanges(p: int) -> Iterator[list[tuple[int, int]]]:
    """Yield the pairs of positions that exchange two components of two to four parameters.

    Components are listed one after another (a1, k1, a2, k2) or role by role (a1, a2, k1, k2).
    """
    for i, j in combinations(range(p), 2):
        for size in (2, 3, 4):
            for stride in (1, *range(j - i + 1, p)):
                if j + (size - 1) * stride < p and (stride > 1 or size <= j - i):
                    yield [(i + k * stride, j + k * stride) for k in range(size)]
