"""Ridge's leave-one-out residuals for many penalties, in one pass.

With √W·X = U·S·Vᵀ after centring, ridge gives back the share c = alpha / (s² + alpha) of each
direction that least squares fits. So row i's residual is r_i + Σ u_ik·c_k·(Uᵀy)_k, one less its
leverage is (1 - h_i) + Σ u_ik²·c_k, where r and h are those of least squares, and the
leave-one-out residual is their ratio. In this form nothing cancels as the leverage nears one.
"""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.string cimport memcpy

from fastreg._kernels.blas cimport gemm
from fastreg._kernels.design cimport Design, doubles
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matmul, block_vector, entries_per_row, run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot, fr_matvec, fr_scale_rows, fr_sqrt
from fastreg._kernels.threads cimport OK, Status, check

cnp.import_array()

cdef double LEVERAGE_ROUNDING = 1e-12

cdef enum:  # the spare columns; U, U², the denominators and the residuals follow
    ROOT_WEIGHTS, SLACK, RESIDUAL, SCORES


cdef struct Job:
    Py_ssize_t rank, n_alphas, k
    const double* basis  # rank x p: the unweighted U is block·basisᵀ - centre
    const double* centre
    const double* y  # k x n, centred
    const double* weights
    double intercept_leverage  # per unit of weight
    bint interpolates  # whether every h is known to be one
    const double* projection  # k x rank: Uᵀy
    const double* shares  # n_alphas x rank
    const double* returned  # k x n_alphas x rank: shares·Uᵀy
    double* out  # k x n_alphas x n, or NULL


cdef void load_scores(Job* job, Block* block, double* U, double* squares) noexcept nogil:
    """U, its squares, and the slack 1 - h."""
    cdef Py_ssize_t i, j, ld = block.ld
    cdef double* roots = spare_column(block, ROOT_WEIGHTS)
    cdef double* slack = spare_column(block, SLACK)
    cdef double centre, u
    block_vector(block, job.weights, roots)
    for i in range(block.rows):
        slack[i] = 1 - roots[i] * job.intercept_leverage
    fr_sqrt(block.rows, roots, roots)
    block_matmul(block, job.rank, job.basis, U)
    for j in range(job.rank):
        centre = job.centre[j]
        for i in range(block.rows):
            u = (U[j * ld + i] - centre) * roots[i]
            U[j * ld + i], squares[j * ld + i] = u, u * u
            slack[i] -= u * u
    for i in range(block.rows):
        if slack[i] < LEVERAGE_ROUNDING or (job.interpolates and roots[i] > 0):
            slack[i] = 0


cdef Status add_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef Py_ssize_t i, a, t, ld = block.ld, rows = block.rows, rank = job.rank, count = job.n_alphas
    cdef double* slack = spare_column(block, SLACK)
    cdef double* residual = spare_column(block, RESIDUAL)
    cdef double* U = spare_column(block, SCORES)
    cdef double* squares = U + rank * ld
    cdef double* denominators = squares + rank * ld
    cdef double* errors = denominators + count * ld
    cdef double* error
    load_scores(job, block, U, squares)
    gemm(False, False, rows, count, rank, 1, squares, ld, job.shares, rank, 0, denominators, ld)
    for t in range(job.k):
        block_vector(block, job.y + t * block.X.n, residual)
        fr_scale_rows(residual, ld, rows, 1, spare_column(block, ROOT_WEIGHTS))
        fr_matvec(U, ld, rows, rank, job.projection + t * rank, 0, errors)
        for i in range(rows):
            residual[i] = residual[i] - errors[i] if slack[i] else 0
        gemm(False, False, rows, count, rank, 1, U, ld, job.returned + t * count * rank, rank, 0,
             errors, ld)
        for a in range(count):
            error = errors + a * ld
            for i in range(block.count):
                error[i] = (residual[i] + error[i]) / (slack[i] + denominators[a * ld + i])
            sums[t * count + a] += fr_dot(block.count, error, error)
            if job.out:
                memcpy(job.out + (t * count + a) * block.X.n + block.start, error,
                       block.count * sizeof(double))
    return OK


def leave_one_out(Design design, shift, basis, centre, y, weights, double intercept_leverage,
                  bint interpolates, projection, shares, bint keep):
    """(Σw·residual², k x n_alphas; √w·residual, k x n_alphas x n, if `keep`).

    The arrays are C-contiguous, in the shapes that Job gives.
    """
    cdef Py_ssize_t k = len(y), count = len(shares), rank = len(basis)
    returned = np.ascontiguousarray(projection[:, None] * shares)
    sums, out = np.empty((k, count)), np.empty((k, count, design.n)) if keep else None
    cdef Job job = Job(rank, count, k, doubles(basis), doubles(centre), doubles(y),
                       doubles(weights), intercept_leverage, interpolates, doubles(projection),
                       doubles(shares), doubles(returned), doubles(out))
    cdef double cost = 0.04 * rank * (entries_per_row(design.matrix()) + (k + 1) * count) + count
    cdef Pass plan = Pass(design.matrix(), doubles(shift), SCORES + 2 * (rank + count), 0,
                          k * count, ADD, cost)
    cdef double* to = doubles(sums)
    with serial_blas(design.n * cost > 2e4), nogil:
        status = run_pass(plan, add_block, &job, to)
    check(status)
    return sums, out
