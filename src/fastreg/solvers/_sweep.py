"""Least squares on changing sets of columns, from the triangular factor of them all."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from fastreg._types import Floats, Mask
from fastreg.solvers._factorization import Factorization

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
        self._sweep_chosen()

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
        for j in np.flatnonzero(self._swept & ~self._chosen):
            self._toggle(j)
        self._sweep_chosen()

    def changes(self, groups: list[slice]) -> tuple[Floats, Floats]:
        """By how much `move` of each group would change the rank, and the sum of squares."""
        firsts = np.array([group.start for group in groups], np.intp)
        vectors, inside = self._vectors[firsts], self._chosen[firsts]
        norms = np.einsum("jk,jk->j", vectors, vectors)
        ranks = (norms > self._tolerance**2).astype(float)
        parts = np.where(inside, vectors @ self._y, vectors @ self._residual)
        squares = parts**2 / np.where(ranks, norms, np.inf)
        has_aliases = bool((self._chosen != self._swept).any())
        for i, group in enumerate(groups):
            if group.stop - group.start > 1 or (has_aliases and inside[i]):
                parts = self._lost(group) if inside[i] else self._gained(group)
                ranks[i], squares[i] = len(parts), parts @ parts
        return np.where(inside, -ranks, ranks), np.where(inside, squares, -squares)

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

    def _sweep_chosen(self) -> None:
        for j in np.flatnonzero(self._chosen & ~self._swept):
            if self._vectors[j] @ self._vectors[j] > self._tolerance**2:
                self._toggle(j)

    def _toggle(self, j: int | np.intp) -> None:
        vector = self._vectors[j]
        inverse = vector / (vector @ vector)
        if self._swept[j]:
            others = np.where(self._swept, self._vectors @ vector, -(self._columns @ vector))
            self._residual += (self._y @ vector) * inverse
        else:
            others = np.where(self._swept, self._vectors @ self._columns[j], self._vectors @ vector)
            self._residual -= (self._residual @ vector) * inverse
        self._vectors -= others[:, None] * inverse
        self._vectors[j] = inverse
        self._swept[j] = not self._swept[j]
