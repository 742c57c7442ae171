"""Least squares on changing sets of columns, from the triangular factor of them all."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from fastreg._kernels.linear.sweep import single_changes, sweep_chosen
from fastreg._types import Floats, Mask
from fastreg.solvers._linear.factorization import Factorization

_DEPENDENT = 1e-7  # R's tolerance. It is used only if some of the columns are known to be aliased.


class Sweep:
    """The sweep operator on the root of the Gram matrix, which does not square its condition.

    Row j of `_vectors` is column j's residual on the swept columns or, once j is swept, its dual
    vector: orthogonal to the other swept columns, and within their span. Either way it is the
    direction that the fit gains or loses with column j. A move costs O(p²), and none of the rows.
    """

    def __init__(self, factors: Factorization, squares: float, chosen: Mask) -> None:
        """`squares` is the residual sum of squares of all columns. An intercept always stays."""
        R, projection, _, _ = factors.centred()
        independent = np.diagonal(R) != 0
        norms = np.linalg.norm(R, axis=0)
        norms[factors.constant_columns()] = np.inf
        self._columns = np.ascontiguousarray((R[independent] / norms).T)
        self._y = projection[independent, 0]
        self._least_squares = squares
        self._tolerance = _DEPENDENT if factors.aliased else 0.0
        self._lead = len(factors.R) - len(R)

        first = int(np.argmin(np.append(chosen & independent, False)))  # these start out swept
        self._vectors, self._residual = self._columns.copy(), self._y.copy()
        self._vectors[:, :first] = self._residual[:first] = 0
        if first:
            self._vectors[:first, :first] = dtrtri(self._columns[:first, :first].T)[0]
        self._chosen, self._swept = chosen.copy(), np.arange(len(R)) < first
        sweep_chosen(self._vectors, self._columns, *self._state())

    @property
    def rank(self) -> int:
        return self._lead + int(np.count_nonzero(self._swept))

    @property
    def squares(self) -> float:
        """The residual sum of squares."""
        return self._least_squares + float(self._residual @ self._residual)

    def move(self, columns: slice) -> None:
        """Add the columns, or remove them if they are in the model."""
        self._chosen[columns] ^= True
        sweep_chosen(self._vectors, self._columns, *self._state())

    def changes(self, groups: list[slice]) -> tuple[Floats, Floats]:
        """By how much `move` of each group would change the rank, and the sum of squares."""
        ranks, squares, left = single_changes(groups, self._vectors, *self._state())
        for i in left:
            sign = -1 if self._chosen[groups[i].start] else 1
            parts = self._lost(groups[i]) if sign < 0 else self._gained(groups[i])
            ranks[i], squares[i] = sign * len(parts), -sign * (parts @ parts)
        return ranks, squares

    def _gained(self, group: slice) -> Floats:
        """The coordinates of y in the directions that these columns would add."""
        if not self._tolerance:
            return self._residual @ np.linalg.qr(self._vectors[group].T)[0]
        _, sizes, directions = np.linalg.svd(self._vectors[group], full_matrices=False)
        return directions[sizes > self._tolerance] @ self._residual

    def _lost(self, group: slice) -> Floats:
        """The coordinates of y in the directions that only these columns provide."""
        freed = np.linalg.qr(self._vectors[group][self._swept[group]].T)[0]
        waiting = self._chosen & ~self._swept
        waiting[group] = False
        if not (freed.size and waiting.any()):
            return self._y @ freed
        _, sizes, directions = np.linalg.svd(self._columns[waiting] @ freed)
        return directions[np.count_nonzero(sizes > self._tolerance) :] @ (self._y @ freed)

    def _state(self) -> tuple[Floats, Floats, Mask, Mask, float]:
        return self._y, self._residual, self._swept, self._chosen, self._tolerance
