"""Residuals and their products with X in double-double, free of cancellation."""
import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from fastreg._kernels.design cimport (
    Design, Panel, dense_matrix, doubles, load_rows, panel_of, stored_row,
)
from fastreg._kernels.double_double cimport Pair, accumulate_product, exact_sum
from fastreg._kernels.passes cimport (
    ADD_PAIRS, Block, Pass, block_vector, dense_part, entries_per_row, run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot, fr_precise_dot, fr_precise_residual, fr_precise_weigh
from fastreg._kernels.threads cimport OK, check

cnp.import_array()

cdef enum:  # the spare columns
    HI, LO, UNWEIGHTED, WEIGHTS, ONES, TARGETS


cdef void subtract_sparse(Block* block, const double* coef, double* hi, double* lo) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, at, row
    cdef Pair r
    for i in range(block.count):
        row, r = stored_row(X, block.start + i), Pair(hi[i], lo[i])
        for at in range(X.indptr[row], X.indptr[row + 1]):
            accumulate_product(&r.hi, &r.lo, X.values[at], -coef[X.indices[at]])
        r = exact_sum(r.hi, r.lo)
        hi[i], lo[i] = r.hi, r.lo


cdef void add_gradient(Block* block, const double* hi, const double* lo, double* to_hi,
                       double* to_lo) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, j, at, row
    for i in range(X.n_dense):
        j = block.dense_columns[i]
        fr_precise_dot(block.rows, block.columns + i * block.ld, NULL, hi, lo, to_hi + j, to_lo + j)
    for i in range(block.count if X.indptr else 0):
        row = stored_row(X, block.start + i)
        for at in range(X.indptr[row], X.indptr[row + 1]):
            j = X.indices[at]
            accumulate_product(to_hi + j, to_lo + j, X.values[at], hi[i])
            to_lo[j] += X.values[at] * lo[i]


cdef Status add_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Residuals* job = <Residuals*> pointer
    cdef Py_ssize_t t, p = job.X.p, low = job.k * (p + 2)
    cdef double* hi = spare_column(block, HI)
    cdef double* lo = spare_column(block, LO)
    cdef double* unweighted = spare_column(block, UNWEIGHTED) if job.weights else hi
    if job.Y:
        load_rows(job.Y, block.start, block.count, NULL, spare_column(block, TARGETS), block.ld)
    if job.weights:
        block_vector(block, job.weights, spare_column(block, WEIGHTS))
    block_vector(block, NULL, spare_column(block, ONES))
    for t in range(job.k):
        fr_precise_residual(block.columns, block.ld, block.rows, job.X.n_dense,
                            dense_part(block, job.coef + t * p), job.intercept[t],
                            spare_column(block, TARGETS + t) if job.Y else NULL, hi, lo)
        if job.X.indptr:
            subtract_sparse(block, job.coef + t * p, hi, lo)
        if job.out:
            memcpy(job.out + t * job.X.n + block.start, hi, block.count * sizeof(double))
        if job.weights:
            memcpy(unweighted, hi, block.rows * sizeof(double))
            fr_precise_weigh(block.rows, spare_column(block, WEIGHTS), hi, lo)
        sums[0] += fr_dot(block.count, hi, unweighted)
        if job.gradient:
            fr_precise_dot(block.rows, spare_column(block, ONES), NULL, hi, lo, sums + 1,
                           sums + low + 1)
            add_gradient(block, hi, lo, sums + 2, sums + low + 2)
        sums += p + 2
    return OK


cdef Status residual_sums(Residuals job, double* sums) noexcept nogil:
    cdef Py_ssize_t k = job.k
    cdef Pass plan = Pass(job.X, NULL, TARGETS + (k if job.Y else 0), 0, 2 * k * (job.X.p + 2),
                          ADD_PAIRS, k * (entries_per_row(job.X) + 3))
    return run_pass(plan, add_block, &job, sums)


def exact_residuals(Design design, cnp.ndarray y, coef, double intercept):
    """y - intercept - X·coef for one target, each correctly rounded."""
    coef = np.ascontiguousarray(coef, np.float64)
    out, sums = np.empty(design.n), np.empty(2 * (design.p + 2))
    cdef Panel panel = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&panel, design.n)
    cdef Residuals job = Residuals(design.matrix(), &Y, NULL, 1, doubles(coef), &intercept, False,
                                   doubles(out))
    cdef double* to = doubles(sums)
    with nogil:
        status = residual_sums(job, to)
    check(status)
    return out
