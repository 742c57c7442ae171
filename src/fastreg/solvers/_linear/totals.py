"""Sums that stand in for rows: batches and partitions are summed apart and then added."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastreg._kernels.linear.least_squares import solve_totals
from fastreg._kernels.linear.totals import add_totals, shift_totals, totals_of
from fastreg._kernels.threads import NotFiniteError
from fastreg._types import Floats
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import require_gram_memory
from fastreg.solvers._linear.tall import LeastSquaresFit, finish_fit

_FLOAT64_ROUNDING = 16 * np.finfo(float).eps
_LARGEST_EXPONENT = 1000


@dataclass(eq=False)
class Totals:
    """The cross-products of [1 X Y] over `n` rows, in double-double, so that adding loses nothing.

    X has p columns and Y has k. `memory` is laid out as the kernel's Totals.
    """

    n: int
    p: int
    k: int
    has_ones: bool
    memory: Floats

    @classmethod
    def of(cls, data: Data, has_ones: bool = True) -> "Totals":
        n, p = data.design.n, data.design.p
        require_gram_memory(p + data.y.size // n)
        try:
            memory = totals_of(data.design, data.y, data.weights, has_ones)
        except NotFiniteError:
            raise data.not_finite() from None
        return cls(n, p, data.y.size // n, has_ones, memory)

    @classmethod
    def from_factor(
        cls, n: int, p: int, factor: Floats, shift: Floats, penalty: Floats | None
    ) -> "Totals":
        """From a fit's [R QᵀY], where RᵀR includes the penalty. Good to float64's precision."""
        largest = np.abs(factor).max(axis=0)
        exponent = np.where(largest > 0, -np.frexp(largest)[1], _LARGEST_EXPONENT)
        scaled, lead = np.ldexp(factor, exponent), len(factor) - p
        gram = np.einsum("ij,ik->jk", scaled, scaled)
        if penalty is not None:
            at = np.arange(lead, lead + p)
            gram[at, at] = (gram[at, at] - np.ldexp(penalty, 2 * exponent[at])).clip(0)
        return cls._from_gram(n, p, gram, shift, exponent)

    @classmethod
    def from_moments(
        cls, n: int, p: int, weight: float, shift: Floats, excess: Floats, scatter: Floats
    ) -> "Totals":
        """From the fields of Moments. Good to float64's precision."""
        root = np.r_[1, excess] * np.sqrt(weight)
        gram = np.outer(root, root)
        gram[1:, 1:] += scatter
        norms = np.sqrt(gram.diagonal())
        exponent = np.where(norms > 0, -np.frexp(norms)[1], _LARGEST_EXPONENT)
        return cls._from_gram(
            n, p, np.ldexp(gram, np.add.outer(exponent, exponent)), shift, exponent
        )

    @classmethod
    def _from_gram(cls, n: int, p: int, gram: Floats, shift: Floats, exponent: Any) -> "Totals":
        lead = len(gram) - len(shift)
        parts = [np.tril(gram), 0 * gram, np.zeros(lead), shift, exponent, 0 * exponent]
        memory = np.concatenate([*map(np.ravel, parts), [_FLOAT64_ROUNDING]])
        return cls(n, p, len(shift) - p, bool(lead), memory)

    @property
    def _size(self) -> int:
        return self.has_ones + self.p + self.k

    def _parts(self) -> tuple[Floats, Floats]:
        """Views of (hi, lo), transposed, and of (shift, exponent, is_float32)."""
        size = self._size
        grams, columns = np.split(self.memory[:-1], [2 * size * size])
        return grams.reshape(2, size, size), columns.reshape(3, size)

    def _shifted(self, shift: Floats) -> "Totals":
        moved = replace(self, memory=self.memory.copy())
        if self.has_ones:
            shift_totals(moved.memory, self._size, np.ascontiguousarray(shift))
        return moved

    def _log_weight(self) -> float:
        (hi, _), (_, exponent, _) = self._parts()
        return np.log2(hi[0, 0]) - 2 * exponent[0] if self.has_ones else 0.0

    def weight(self) -> float:
        """Σw, which needs the ones."""
        (hi, _), (_, exponent, _) = self._parts()
        return np.ldexp(hi[0, 0], -2 * int(exponent[0]))

    def __add__(self, other: "Totals") -> "Totals":
        shift = max(self, other, key=Totals._log_weight)._parts()[1][0]
        total = self._shifted(shift)
        add_totals(total.memory, other._shifted(shift).memory, self._size)
        total.n += other.n
        return total

    def about_means(self) -> tuple[float, Floats, Floats, Floats]:
        """(Σw, shift, excess, cross-products about the means) of [X Y]. Means: shift + excess."""
        (hi, _), (shift, exponent, _) = self._parts()
        excess = np.ldexp(hi[:, 0] / hi[0, 0], (exponent[0] - exponent).astype(int))
        (hi, _), (shift, exponent, _) = self._shifted(shift + excess)._parts()
        gram = np.ldexp(hi + np.tril(hi, -1).T, -np.add.outer(exponent, exponent).astype(int))
        weight, root = gram[0, 0], gram[1:, 0] / np.sqrt(gram[0, 0])
        return weight, shift[1:], gram[1:, 0] / weight, gram[1:, 1:] - np.outer(root, root)

    def variances(self) -> Floats:
        weight, _, _, scatter = self.about_means()
        return np.diagonal(scatter)[: self.p] / weight

    def solve(self, penalty: Floats | None, fit_intercept: bool) -> Any:
        """What the least-squares kernel returns, with the factor."""
        if fit_intercept or not self.has_ones:
            memory = self.memory.copy()
        else:
            grams, columns = self._shifted(np.zeros(self._size))._parts()
            memory = np.r_[grams[:, 1:, 1:].ravel(), columns[:, 1:].ravel(), self.memory[-1]]
        return solve_totals(memory, fit_intercept, self.p, self.k, penalty)

    def fit_ridge(
        self, alpha: float, fit_intercept: bool, factors: Floats | None, positive: bool
    ) -> LeastSquaresFit:
        """What `fit_ridge` gives on the rows, with a row of coefficients for each target."""
        penalty = alpha * (np.ones(self.p) if factors is None else factors) if alpha else None
        return finish_fit(self.solve(penalty, fit_intercept), penalty, positive)
