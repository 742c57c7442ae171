"""Matrices of a kernel between the rows of two float64 arrays, or of two CSR arrays."""

from typing import Any, NamedTuple

import numpy as np

from fastreg._kernels.curves import pairwise
from fastreg._kernels.curves.pairwise import GROUP, Measure
from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._conversion import is_sparse

KERNELS = (
    *("linear", "poly", "polynomial", "rbf", "laplacian", "precomputed"),
    *("sigmoid", "cosine", "chi2", "additive_chi2"),
)
# ‖a‖² + ‖b‖² - 2a·b is the faster way to a distance on many columns, but it cancels: the kernel
# is off by the rounding of gamma·‖a‖².
_COLUMNS_FOR_PRODUCTS = 24
_LARGEST_CANCELLATION = 100


class Kernel(NamedTuple):
    """One of KERNELS with its parameters, or a function of two rows with its keyword arguments."""

    name: Any
    gamma: float
    degree: float
    coef0: float
    options: dict[str, Any]


def as_rows(design: Design, sparse: bool, copy: bool) -> Any:
    """A float64 CSR array, or an array in C order."""
    if sparse:
        from scipy.sparse import csr_array

        return csr_array(design.source if design.is_sparse else design.toarray(), copy=copy)
    if type(design.source) is np.ndarray:
        return design.source.astype(np.float64, order="C", copy=copy)
    return np.ascontiguousarray(design.toarray())


def empty_matrix(m: int, n: int) -> Floats:
    """Rows that have room to end on a whole group, and do not compete for the same cache sets."""
    ld = -(-n // GROUP) * GROUP + 8
    memory = np.empty(m * ld + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + m * ld].reshape(m, ld)[:, :n]


def squared_norms(A: Any) -> Floats:
    return A.multiply(A).sum(axis=1) if is_sparse(A) else np.einsum("ij,ij->i", A, A)


def _padded(values: Floats) -> Floats:
    return np.concatenate([values, np.zeros((-len(values) % GROUP, *values.shape[1:]))])


def _compressed(A: Any) -> tuple[Any, ...]:
    return A.indptr.astype(np.int64), A.indices.astype(np.int64), np.ascontiguousarray(A.data)


def _products(out: Floats, A: Any, B: Any, lower: bool, *decay: Any) -> None:
    if is_sparse(A):
        transposed = B.T.tocsr()
        for top in range(0, len(out), 256):
            out[top : top + 256] = (A[top : top + 256] @ transposed).toarray()
        pairwise.fill(out, Measure.GIVEN, None, None, 0, lower, *decay)
    else:
        with serial_blas(out.size * A.shape[1] > 1 << 18):
            pairwise.fill(out, Measure.PRODUCTS, A, B, A.shape[1], lower, *decay)


def _decays(out: Floats, A: Any, B: Any, lower: bool, gamma: float, measure: Measure) -> None:
    p = A.shape[1]
    if measure == Measure.SQUARES and (is_sparse(A) or min(p, len(out)) >= _COLUMNS_FOR_PRODUCTS):
        left, right = A, B
        for is_centred in (False,) if is_sparse(A) else (False, True):
            if is_centred:
                centre = B.mean(axis=0)
                right = B - centre
                left = right if A is B else A - centre
            b = gamma * squared_norms(right)
            a = b if A is B else gamma * squared_norms(left)
            if max(a.max(), b.max()) < _LARGEST_CANCELLATION:
                return _products(out, left, right, lower, 2 * gamma, -a, _padded(-b))
    if is_sparse(A):
        return pairwise.fill(out, measure, _compressed(A), _compressed(B), p, lower, -gamma)
    groups = _padded(B).reshape(-1, GROUP, p).transpose(0, 2, 1).copy()
    pairwise.fill(out, measure, A, groups, p, lower, -gamma)


def _power(block: Floats, degree: float) -> None:
    if degree in range(3, 9):  # several times faster than pow
        base = block.copy()
        for _ in range(int(degree) - 1):
            block *= base
    else:
        block **= degree


def _chi2(out: Floats, A: Floats, B: Floats) -> None:
    if is_sparse(A) or A.min() < 0 or B.min() < 0:
        raise ValueError("The chi2 kernels need X to be dense, without negative values.")
    for row, a in zip(out, A, strict=True):
        row[:] = -np.sum((a - B) ** 2 / np.where(a + B > 0, a + B, 1), axis=1)


def fill_kernel(out: Floats, kernel: Kernel, A: Any, B: Any, lower: bool = False) -> None:
    """Fill an `empty_matrix`, or with `lower` at least its lower triangle, from `as_rows`."""
    name = kernel.name
    if name in ("rbf", "laplacian"):
        measure = Measure.SQUARES if name == "rbf" else Measure.ABSOLUTES
        _decays(out, A, B, lower, kernel.gamma, measure)
        if lower:
            np.fill_diagonal(out, 1)
        return
    if name in ("chi2", "additive_chi2"):
        _chi2(out, A, B)
    elif not callable(name) and name != "precomputed":
        _products(out, A, B, lower)
    if name == "cosine":
        a, b = (np.sqrt(np.where(s > 0, s, 1)) for s in (squared_norms(A), squared_norms(B)))
    height = max(1, 2**15 // out.shape[1])
    for top in range(0, len(out), height):
        rows = slice(top, top + height)
        columns = slice(0, top + height if lower else None)
        block = out[rows, columns]
        with np.errstate(all="ignore"):
            if callable(name):
                for i, j in np.ndindex(block.shape):
                    pair = (A[[top + i]], B[[j]]) if is_sparse(A) else (A[top + i], B[j])
                    block[i, j] = 0 if lower and j > top + i else name(*pair, **kernel.options)
            elif name == "precomputed":
                block[:] = A[rows, columns].toarray() if is_sparse(A) else A[rows, columns]
            elif name == "cosine":
                block /= a[rows, None] * b[columns]
            elif name == "chi2":
                np.exp(kernel.gamma * block, out=block)
            elif name in ("poly", "polynomial", "sigmoid"):
                block *= kernel.gamma
                block += kernel.coef0
                np.tanh(block, out=block) if name == "sigmoid" else _power(block, kernel.degree)
        if lower:
            square = block[:, top:]
            square[~np.tri(len(square), dtype=bool)] = 0  # tiles leave parts of it unset
        if not np.isfinite(block).all():
            raise ValueError(
                f"The kernel {name!r} is NaN or infinite for some rows of X. Rescale X, or change "
                "the kernel's parameters."
            )
