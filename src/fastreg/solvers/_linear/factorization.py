"""The triangular factor of a tall least-squares problem, for inference and for many penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._kernels.linear.least_squares import least_squares
from fastreg._kernels.threads import NotFiniteError, serial_blas
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._input import Data
from fastreg.solvers._linear.covariance import Root


@dataclass(eq=False)
class Factorization:
    """√W·[1, X - shift] = Q·R, with the 1 only if there is an intercept.

    R is square and upper triangular, with a zero row for each aliased column: one that depends
    on those before it. `coef` is the solution that is zero at those columns, `projection` is
    Qᵀ√W(y - y_shift) with a column per target, and `null_vectors` is as the kernel gives them.
    """

    coef: Floats
    intercept: float | Floats
    aliased: list[int]
    null_vectors: list
    R: Floats
    projection: Floats
    shift: Floats
    y_shift: Floats

    @classmethod
    def of(cls, solution: Any) -> "Factorization":
        """From what the kernel returns."""
        coef, intercept, null_vectors, (factor, shift, _) = solution
        aliased = [int(vector.columns[-1]) for vector in null_vectors]
        R, projection = factor[:, : len(factor)], factor[:, len(factor) :]
        p = coef.shape[-1]
        return cls(coef, intercept, aliased, null_vectors, R, projection, shift[:p], shift[p:])

    def constant_columns(self) -> list[int]:
        """The aliased columns that depend on the intercept alone, or are zero."""
        return [vector.columns[0] for vector in self.null_vectors if len(vector.columns) == 1]

    def centred(self) -> tuple[Floats, Floats, Floats, Floats]:
        """R and the projection for centred data, and by how much the means exceed the shifts."""
        if len(self.R) == len(self.shift):
            return self.R, self.projection, np.zeros_like(self.shift), np.zeros_like(self.y_shift)
        x_excess, y_excess = self.R[0, 1:] / self.R[0, 0], self.projection[0] / self.R[0, 0]
        return self.R[1:, 1:], self.projection[1:], x_excess, y_excess

    def covariance_root(self) -> Floats:
        """A with A·Aᵀ = ([1 X]ᵀW[1 X])⁻¹, with zeros for the aliased columns."""
        return self.root().unshifted()

    def root(self) -> Root:
        """The same for the shifted columns."""
        from scipy.linalg.lapack import dtrtri

        dependent = np.flatnonzero(np.diagonal(self.R) == 0)
        R = self.R.copy(order="F")
        R[:, dependent] = 0
        R[dependent, dependent] = 1
        with serial_blas(len(R) > 64):
            root = dtrtri(R, overwrite_c=True)[0] if len(R) else R
        root[dependent, dependent] = 0
        return Root(root, self.shift)


def require_gram_memory(p: int) -> None:
    require_memory(
        40.0 * p * p, f"A direct solve for {p:,} columns", "Use fewer columns, or sparse input."
    )


def factorize(data: Data, fit_intercept: bool, penalty: Floats | None = None) -> Factorization:
    """Solve and factor, whatever the shape of X. A `penalty` is added to the diagonal of RᵀR."""
    require_gram_memory(data.design.p)
    try:
        return Factorization.of(
            least_squares(data.design, data.y, data.weights, penalty, fit_intercept, True, True)
        )
    except NotFiniteError:
        raise data.not_finite() from None
