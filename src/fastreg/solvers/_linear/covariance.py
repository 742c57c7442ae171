"""A covariance matrix held as its root, and its products with the rows of a design."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.quadratic_forms import quadratic_forms
from fastreg._kernels.storage import split
from fastreg._types import Floats, Mask


class Root(NamedTuple):
    """A, where A·Aᵀ is the covariance of the coefficients of z = [1, x - shift].

    The 1 is there if A has a row more than `shift` has entries. Products with z stay accurate
    where x is far from zero, and cost no more for a factor of many levels than for one of few.
    """

    A: Floats
    shift: Floats

    @classmethod
    def centred(cls, A: Floats, means: Floats, design: Design) -> "Root":
        """From the root for [1, x - means]. Only a design's dense columns can be shifted."""
        sparse = cls._sparse_part(design)
        shift = means if sparse is None else np.where(sparse[0], means, 0)
        return cls(cls(A, means - shift).unshifted(), shift)

    @property
    def lead(self) -> int:
        return len(self.A) - len(self.shift)

    def unshifted(self) -> Floats:
        """The root for the coefficients of [1, x]."""
        if not self.lead:
            return self.A
        root = self.A.copy()
        root[0] -= np.einsum("j,jk->k", self.shift, root[1:])
        return root

    def variances(self, design: Design) -> Floats:
        """‖Aᵀz‖² for each row."""
        basis, rest = self.A, None
        if (sparse := self._sparse_part(design)) is not None:
            Q = self._dense_span(sparse[0])
            basis = self.A @ Q
            outside = (self.A - basis @ Q.T)[self.lead :]
            rest = outside @ outside.T
        slopes, constants = self._slopes_and_constants(basis)
        return quadratic_forms(design, self.shift, slopes, constants, rest)

    def whitened(self, design: Design, scale: Floats) -> "WhitenedRows":
        """The rows scale·Aᵀz."""
        sparse = self._sparse_part(design)
        if sparse is None:
            basis, lift, parts = self.A, np.eye(self.A.shape[1]), []
        else:
            is_dense, rows = sparse
            Q = self._dense_span(is_dense)
            basis = self.A @ Q
            basis[self.lead :][~is_dense] = 0
            lift, parts = np.vstack([Q.T, self.A[self.lead :]]), [rows.multiply(scale[:, None])]
        dense = np.zeros((design.n, basis.shape[1]))
        if basis.size:
            dense, _ = products.predict(design, *self._slopes_and_constants(basis), self.shift)
            dense *= scale[:, None]
        return WhitenedRows([dense, *(part.tocsr() for part in parts)], lift)

    def _slopes_and_constants(self, basis: Floats) -> tuple[Floats, Floats]:
        constants = basis[0].copy() if self.lead else np.zeros(basis.shape[1])
        return np.ascontiguousarray(basis[self.lead :].T), constants

    def _dense_span(self, is_dense: Mask) -> Floats:
        """Orthonormal columns that span the rows of A for the 1 and the dense columns."""
        return np.linalg.qr(self.A[np.r_[np.ones(self.lead, bool), is_dense]].T)[0]

    @staticmethod
    def _sparse_part(design: Design) -> tuple[Mask, Any] | None:
        """Which columns are dense, and a CSR array of the other entries; None if there are none."""
        if isinstance(design.source, np.ndarray):
            return None
        panels, compressed = split(design.source, design.n, design.p)
        if compressed is None:
            return None
        from scipy.sparse import csr_array

        is_dense = np.zeros(design.p, bool)
        for first, panel in panels:
            is_dense[first : first + (panel.shape[1] if panel.ndim == 2 else 1)] = True
        starts, columns, values = compressed
        return is_dense, csr_array((values, columns, starts[: design.n + 1]), (design.n, design.p))


class WhitenedRows(NamedTuple):
    """U = [parts side by side]·lift, where a part is a dense or a CSR array."""

    parts: list[Any]
    lift: Floats

    def combined(self, combine: Callable[[Any], Any]) -> "WhitenedRows":
        """The linear combinations of the rows that `combine` forms of any array's."""
        return self._replace(parts=[combine(part) for part in self.parts])

    def toarray(self) -> Floats:
        return np.hstack([_dense(part) for part in self.parts]) @ self.lift

    def gram(self, lag_weights: Floats | tuple[()] = ()) -> Floats:
        """UᵀU, plus lag_weights[l - 1] times the products of rows that are l apart."""
        total = self._products(0)
        for lag, weight in enumerate(lag_weights, 1):
            lagged = weight * self._products(lag)
            total += lagged + lagged.T
        return self.lift.T @ total @ self.lift

    def _products(self, lag: int) -> Floats:
        early = [part[:-lag] for part in self.parts] if lag else self.parts
        late = [part[lag:] for part in self.parts] if lag else self.parts
        return np.block([[_dense(a.T @ b) for b in late] for a in early])


def _dense(array: Any) -> Floats:
    return array if isinstance(array, np.ndarray) else array.toarray()
