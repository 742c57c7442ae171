"""Kernel matrices, tile by tile, and the solve with one."""
from libc.math cimport fabs
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastreg._kernels.blas cimport gemm
from fastreg._kernels.cholesky cimport back_solve, cholesky, forward_solve
from fastreg._kernels.design cimport doubles
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport (
    NOT_POSITIVE_DEFINITE, OK, Status, check, parallel_for, threads_for,
)


cdef extern from "pairwise.h" nogil:
    enum: FR_GROUP
    void fr_distances(bint absolute, ptrdiff_t rows, ptrdiff_t groups, ptrdiff_t p, const double* a,
                      const double* b, double* out, ptrdiff_t ld)
    void fr_decay(ptrdiff_t n, double factor, double shift, const double* shifts, double* x)


cpdef enum Measure:
    PRODUCTS  # a·b, with both row-major
    SQUARES  # ‖a - b‖², with b in groups as in csrc/pairwise.h
    ABSOLUTES  # ‖a - b‖₁, likewise
    GIVEN  # already in the output


GROUP = FR_GROUP

cdef enum:
    TILE_ROWS = 192
    TILE_COLUMNS = 24 * FR_GROUP


cdef struct Compressed:
    const int64_t* indptr
    const int64_t* indices
    const double* values


cdef struct Pairs:
    Measure measure
    Py_ssize_t m, n, p, ld
    bint lower, decays
    const double* a
    const double* b
    double factor
    const double* a_shifts
    const double* b_shifts
    double* out
    Compressed sparse_a, sparse_b


cdef double sparse_distance(const Compressed* a, Py_ssize_t i, const Compressed* b, Py_ssize_t j,
                            bint absolute) noexcept nogil:
    cdef int64_t s = a.indptr[i], s_stop = a.indptr[i + 1]
    cdef int64_t t = b.indptr[j], t_stop = b.indptr[j + 1]
    cdef bint left, right
    cdef double d, total = 0
    while s < s_stop or t < t_stop:
        left = t == t_stop or (s < s_stop and a.indices[s] <= b.indices[t])
        right = s == s_stop or (t < t_stop and b.indices[t] <= a.indices[s])
        d = (a.values[s] if left else 0) - (b.values[t] if right else 0)
        total += fabs(d) if absolute else d * d
        s, t = s + left, t + right
    return total


cdef Status fill_tile(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Pairs* job = <const Pairs*> pointer
    cdef Py_ssize_t i, j, across = ceil_div(job.n, TILE_COLUMNS)
    cdef Py_ssize_t top = index // across * TILE_ROWS, left = index % across * TILE_COLUMNS
    cdef Py_ssize_t rows = min(<Py_ssize_t> TILE_ROWS, job.m - top)
    cdef Py_ssize_t columns = min(left + TILE_COLUMNS, top + rows if job.lower else job.n) - left
    cdef Py_ssize_t groups = ceil_div(columns, FR_GROUP)
    cdef double* out = job.out + top * job.ld + left
    if columns <= 0:
        return OK
    if job.sparse_a.indptr:
        for i in range(rows):
            for j in range(columns):
                out[i * job.ld + j] = sparse_distance(&job.sparse_a, top + i, &job.sparse_b,
                                                      left + j, job.measure == ABSOLUTES)
    elif job.measure == PRODUCTS:
        gemm(True, False, columns, rows, job.p, 1, job.b + left * job.p, job.p, job.a + top * job.p,
             job.p, 0, out, job.ld)
    elif job.measure != GIVEN:
        fr_distances(job.measure == ABSOLUTES, rows, groups, job.p, job.a + top * job.p,
                     job.b + left * job.p, out, job.ld)
    for i in range(rows if job.decays else 0):
        fr_decay(groups * FR_GROUP, job.factor, job.a_shifts[top + i] if job.a_shifts else 0,
                 job.b_shifts + left if job.b_shifts else NULL, out + i * job.ld)
    return OK


cdef Compressed compressed(rows):
    return Compressed(<int64_t*> doubles(rows[0]), <int64_t*> doubles(rows[1]), doubles(rows[2]))


def fill(out, Measure measure, a, b, Py_ssize_t p, bint lower, factor=None, a_shifts=None,
         b_shifts=None):
    """out[i, j] = measure(a[i], b[j]), or with a factor exp(factor·measure + the two shifts).

    With `lower`, only the lower triangle is needed. The rows of `out`, and b_shifts, have room to
    end on a whole GROUP. For distances, a and b may be (indptr, indices, values) in 64 bits.
    """
    cdef Pairs job
    job.measure, job.p, job.lower, job.out = measure, p, lower, doubles(out)
    job.m, job.n, job.ld = out.shape[0], out.shape[1], out.strides[0] // 8
    job.decays, job.factor = factor is not None, factor or 0
    job.a_shifts, job.b_shifts, job.sparse_a.indptr = doubles(a_shifts), doubles(b_shifts), NULL
    if isinstance(a, tuple):
        job.sparse_a, job.sparse_b = compressed(a), compressed(b)
    else:
        job.a, job.b = doubles(a), doubles(b)
    cdef Py_ssize_t tiles = ceil_div(job.m, TILE_ROWS) * ceil_div(job.n, TILE_COLUMNS)
    with nogil:
        status = parallel_for(tiles, threads_for((1 + 0.05 * p) * job.m * job.n), fill_tile, &job)
    check(status)


def solve(K, targets, floors):
    """Overwrite each row t of `targets` with K⁻¹t, and the lower triangle of K with its factor.

    Returns False, with the targets unchanged, unless every pivot is above its floor.
    """
    cdef Py_ssize_t j, n = len(K), ld = K.strides[0] // 8, k = len(targets)
    cdef double* R = doubles(K)
    cdef double* b = doubles(targets)
    cdef const double* least = doubles(floors)
    with nogil:
        status = cholesky(n, R, ld, NULL, NULL)
        for j in range(n):
            if status == OK and not R[j * ld + j] * R[j * ld + j] > least[j]:
                status = NOT_POSITIVE_DEFINITE
        for j in range(k if status == OK else 0):
            forward_solve(n, R, ld, b + j * n)
            back_solve(n, R, ld, b + j * n)
    check(OK if status == NOT_POSITIVE_DEFINITE else status)
    return status == OK
