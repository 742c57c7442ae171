"""Lay out a sparse array or a list of blocks as dense panels plus compressed rows."""
import numpy as np

from fastreg._factor import Factor

from libc.stdint cimport int32_t, int64_t

from fastreg._kernels.design cimport doubles

ctypedef fused index:
    int32_t
    int64_t


cdef bint ascends(const index* starts, Py_ssize_t runs, const index* indices, Py_ssize_t stored,
                  index limit) noexcept nogil:
    cdef Py_ssize_t i, count = starts[runs]
    cdef index outside = 0, falls = 0
    if starts[0] != 0 or count != stored:
        return False
    for i in range(runs):
        outside |= starts[i] > starts[i + 1]
    for i in range(count):
        outside |= (indices[i] < 0) | (indices[i] >= limit)
    for i in range(1, count):
        falls += indices[i] <= indices[i - 1]
    for i in range(0 if outside else runs):  # a run may begin below the end of the last
        if 0 < starts[i] < starts[i + 1]:
            falls -= indices[starts[i]] <= indices[starts[i] - 1]
    return not (outside or falls)


def is_canonical(X):
    """Whether a CSR or CSC array is well formed and contiguous, with ascending indices."""
    starts, indices = X.indptr, X.indices
    cdef Py_ssize_t runs, limit, stored = len(indices)
    runs, limit = X.shape if X.format == "csr" else X.shape[::-1]
    if starts.dtype != indices.dtype or len(starts) != runs + 1 or len(X.data) != stored:
        return False
    if not (starts.flags.carray and indices.flags.carray):
        return False
    if starts.dtype == np.int32:
        return ascends(<int32_t*> doubles(starts), runs, <int32_t*> doubles(indices), stored, limit)
    return starts.dtype == np.int64 and ascends(
        <int64_t*> doubles(starts), runs, <int64_t*> doubles(indices), stored, limit
    )


def compressed_arrays(X):
    """(indptr, indices, values) of a CSR or CSC array, in the types that kernels read."""
    return (
        np.ascontiguousarray(X.indptr, np.intp),
        np.ascontiguousarray(X.indices, np.intc),
        np.ascontiguousarray(X.data),
    )


def split(source, n, p):
    """([(first column, dense array), ...], (indptr, indices, values) or None)"""
    return _split_blocks(source, n) if isinstance(source, list) else _split_sparse(source, n, p)


def _split_sparse(source, n, p):
    # Only dense columns can be shifted. One that is at most half full does not need it, since
    # its mean is no larger than its deviation.
    rows = source.tocsr()
    full = np.flatnonzero(_count_columns(rows.indices.astype(np.intc, copy=False), p) > n / 2)
    dense = []
    if len(full):
        columns = rows[:, full].toarray(order="F")
        starts = np.flatnonzero(np.diff(full, prepend=-2) > 1)
        dense = list(zip(full[starts], np.split(columns, starts[1:], axis=1), strict=True))
        if len(full) == p:
            return dense, None
        rows = rows.copy()
        rows.data[np.isin(rows.indices, full, kind="table")] = 0
        rows.eliminate_zeros()
    return dense, compressed_arrays(rows)


cdef _count_columns(const int[:] indices, Py_ssize_t p):
    cdef Py_ssize_t[::1] counts = np.zeros(p, np.intp)
    cdef Py_ssize_t at
    for at in range(indices.shape[0]):
        counts[indices[at]] += 1
    return counts.base


def _split_blocks(blocks, n):
    dense, factors, first = [], [], 0
    for block in blocks:
        if isinstance(block, Factor):
            factors.append((first, block))
            first += block.n_columns
        else:
            dense.append((first, block))
            first += 1 if block.ndim == 1 else block.shape[1]
    return dense, _compress(factors, n) if factors else None


cdef _compress(list factors, Py_ssize_t n):
    cdef Py_ssize_t[::1] ends = np.zeros(n + 2, np.intp)
    cdef const int[:] codes
    cdef const double[:] entries
    cdef Py_ssize_t i, at
    cdef int first
    cdef bint has_entries
    for _, factor in factors:
        codes = factor.codes
        for i in range(n):
            ends[i + 2] += codes[i] >= 0
    for i in range(n):
        ends[i + 2] += ends[i + 1]

    # ends[i + 1] moves from the start of row i to its end.
    cdef int[::1] indices = np.empty(ends[n + 1], np.intc)
    cdef double[::1] values = np.empty(ends[n + 1])
    for first, factor in factors:
        codes, entries, has_entries = factor.codes, factor.values, factor.values is not None
        for i in range(n):
            if codes[i] >= 0:
                at = ends[i + 1]
                indices[at] = first + codes[i]
                values[at] = entries[i] if has_entries else 1
                ends[i + 1] = at + 1
    return ends.base, indices.base, values.base
