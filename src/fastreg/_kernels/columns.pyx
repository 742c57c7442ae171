"""Summaries of each column, in one pass."""
import numpy as np

from libc.math cimport INFINITY, isfinite
from libc.stdlib cimport free, malloc

from fastreg._kernels.design cimport Design, doubles, stored_row
from fastreg._kernels.passes cimport (
    ADD, MAXIMUM, Block, Pass, block_rmatvec, block_vector, entries_per_row, estimate_means,
    run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot, fr_extend_range, fr_scale_rows, fr_sqrt
from fastreg._kernels.threads cimport NOT_FINITE, OK, OUT_OF_MEMORY, check


cdef Status extend_ranges(void* all_weights, Block* block, double* highest) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, j, at, row
    cdef double* weights = spare_column(block, 0)
    cdef double* negated_lowest = highest + X.p
    block_vector(block, <const double*> all_weights, weights)
    for i in range(X.n_dense):
        j = block.dense_columns[i]
        fr_extend_range(block.rows, block.columns + i * block.ld, weights, highest + j,
                        negated_lowest + j)
        if highest[j] == INFINITY:
            return NOT_FINITE
    for i in range(block.count if X.indptr else 0):
        row = stored_row(X, block.start + i)
        for at in range(X.indptr[row], X.indptr[row + 1]):
            j = X.indices[at]
            if not isfinite(X.values[at]):
                return NOT_FINITE
            if weights[i] > 0:
                highest[j] = max(highest[j], X.values[at], 0)
                negated_lowest[j] = max(negated_lowest[j], -X.values[at], 0)
    return OK


cdef Status column_ranges(const Matrix* X, const double* weights, double* ranges) noexcept nogil:
    cdef Py_ssize_t j
    cdef Pass plan = Pass(X, NULL, 1, 0, 2 * X.p, MAXIMUM, 0.3 * entries_per_row(X))
    cdef Status status = run_pass(plan, extend_ranges, <void*> weights, ranges)
    for j in range(X.p):
        if ranges[j] == -INFINITY:  # no entries
            ranges[j] = ranges[X.p + j] = 0
        ranges[X.p + j] *= -1
    return status


cdef Status add_moments(void* all_weights, Block* block, double* sums) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, at, row
    cdef double* weights = spare_column(block, 0)
    cdef double* squares = sums + X.p
    cdef double* column
    block_vector(block, <const double*> all_weights, weights)
    block_rmatvec(block, weights, sums)
    for i in range(block.count if X.indptr else 0):
        row = stored_row(X, block.start + i)
        for at in range(X.indptr[row], X.indptr[row + 1]):
            squares[X.indices[at]] += weights[i] * X.values[at] * X.values[at]
    fr_sqrt(block.rows, weights, weights)
    sums[2 * X.p] += fr_dot(block.rows, weights, weights)
    if all_weights:
        fr_scale_rows(block.columns, block.ld, block.rows, X.n_dense, weights)
    for i in range(X.n_dense):
        column = block.columns + i * block.ld
        squares[block.dense_columns[i]] += fr_dot(block.rows, column, column)
    return OK


cdef Status column_moments(const Matrix* X, const double* weights, double* moments) noexcept nogil:
    """The weighted means, then the variances (divisor Σw), which are exactly zero if constant."""
    cdef Py_ssize_t j, p = X.p
    cdef double excess, square
    cdef double* sums = <double*> malloc((2 * p + 1) * sizeof(double))
    if sums == NULL:
        return OUT_OF_MEMORY
    cdef Pass plan = Pass(X, moments, 1, 0, 2 * p + 1, ADD, 0.4 * entries_per_row(X) + 1)
    cdef Status status = estimate_means(X, weights, moments)
    if status == OK:
        status = run_pass(plan, add_moments, <void*> weights, sums)
    for j in range(p if status == OK else 0):
        excess, square = sums[j] / sums[2 * p], sums[p + j] / sums[2 * p]
        moments[j] += excess
        moments[p + j] = square - excess * excess
        if not isfinite(square):
            status = NOT_FINITE
        elif moments[p + j] < 1e-13 * square:  # an unshifted constant leaves only rounding
            moments[p + j] = 0
    free(sums)
    return status


def moments(Design design, weights=None):
    """The weighted means and variances (divisor Σw) of the columns, as the rows of an array."""
    out = np.empty((2, design.p))
    cdef const Matrix* X = design.matrix()
    cdef const double* w = doubles(weights)
    cdef double* to = doubles(out)
    with nogil:
        status = column_moments(X, w, to)
    check(status)
    return out
