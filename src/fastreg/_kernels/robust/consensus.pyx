"""RANSAC's passes: the inliers of a batch of candidates, and the medians behind its threshold."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport NAN, isfinite
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from fastreg._kernels.design cimport (
    Design, Matrix, Panel, dense_matrix, doubles, load_rows, panel_of,
)
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matmul, entries_per_row, run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, Status, check

cdef extern from "robust.h" nogil:
    double fr_mark_inliers(ptrdiff_t rows, ptrdiff_t targets, ptrdiff_t ld, const double* y,
                           const double* products, const double* intercept, bint squared,
                           double threshold, double* inlier)
    void fr_inlier_sums(ptrdiff_t rows, const double* inlier, const double* y,
                        const double* products, double intercept, double centre, double* sums)
    ptrdiff_t fr_values_between(ptrdiff_t n, const double* y, bint distances, double centre,
                                double low, double high, ptrdiff_t* below, double* out)

cdef extern from * nogil:
    int __ATOMIC_RELAXED
    Py_ssize_t __atomic_load_n(Py_ssize_t* value, int order)
    Py_ssize_t __atomic_fetch_add(Py_ssize_t* value, Py_ssize_t amount, int order)

cnp.import_array()

cdef enum:
    GROUP = 8  # candidates in one matrix product


cdef struct Vote:
    const Matrix* Y
    Py_ssize_t count
    const double* coef
    const double* intercept
    const double* centre
    bint squared
    double threshold
    Py_ssize_t most_outliers
    Py_ssize_t* outliers  # of each candidate so far, on all threads
    char* mask


cdef void tally(const Vote* job, Block* block, Py_ssize_t candidate, const double* products,
                double* sums) noexcept nogil:
    cdef Py_ssize_t i, t, k = job.Y.p, ld = block.ld
    cdef double* inlier = spare_column(block, 0)
    cdef const double* y = spare_column(block, 1)
    cdef const double* intercept = job.intercept + candidate * k
    cdef double inliers = fr_mark_inliers(block.rows, k, ld, y, products, intercept, job.squared,
                                          job.threshold, inlier)
    sums[3 * job.count * k + candidate] += inliers
    if job.most_outliers < block.X.n - 1:  # otherwise the threads need not tell each other
        __atomic_fetch_add(job.outliers + candidate, block.count - <Py_ssize_t> inliers,
                           __ATOMIC_RELAXED)
    for t in range(k):
        fr_inlier_sums(block.rows, inlier, y + t * ld, products + t * ld, intercept[t],
                       job.centre[t], sums + 3 * (candidate * k + t))
    cdef char* mask = job.mask + block.start
    for i in range(block.count if job.mask else 0):
        mask[i] = <char> <int> inlier[i]


cdef Status vote_on_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Vote* job = <Vote*> pointer
    cdef Py_ssize_t group[GROUP]
    cdef Py_ssize_t i, t, size, candidate = 0, k = job.Y.p, ld = block.ld, width = k * block.X.p
    cdef double* y = spare_column(block, 1)
    cdef double* products = y + k * ld
    load_rows(job.Y, block.start, block.count, NULL, y, ld)
    for t in range(k):
        sums[0] += fr_dot(block.count, y + t * ld, y + t * ld)
        for i in range(block.count, block.rows):
            y[t * ld + i] = NAN  # padding is never an inlier
    while candidate < job.count:
        size = 0
        while candidate < job.count and size < GROUP:
            if __atomic_load_n(job.outliers + candidate, __ATOMIC_RELAXED) <= job.most_outliers:
                memcpy(block.scratch + size * width, job.coef + candidate * width,
                       width * sizeof(double))
                group[size] = candidate
                size += 1
            candidate += 1
        block_matmul(block, size * k, block.scratch, products)
        sums[0] += fr_dot(block.count if size else 0, products, products)
        for i in range(size):
            tally(job, block, group[i], products + i * k * ld, sums + 1)
    return OK


cdef double mean_r2(const double* sums, Py_ssize_t k, double inliers) noexcept:
    cdef double spread, total = 0
    cdef Py_ssize_t t
    for t in range(k):
        spread = sums[3 * t + 2] - sums[3 * t + 1] * sums[3 * t + 1] / inliers
        total += 1 - sums[3 * t] / spread if spread > 0 else sums[3 * t] == 0
    return total / k


def count_inliers(Design design, cnp.ndarray y, centre, cnp.ndarray coef, intercept, bint squared,
                  double threshold, Py_ssize_t at_least, cnp.ndarray mask=None):
    """([(inliers, R² on them) for each candidate], whether X and y are surely finite).

    coef is candidates x targets x p, and `centre` is near each target's typical value. A candidate
    is dropped, with (0, 0), once it cannot have `at_least` inliers. When that happens depends on
    the threads, but whether it does is the same. `mask` receives a lone candidate's inliers.
    """
    cdef const Matrix* X = design.matrix()
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, X.n)
    cdef Py_ssize_t c, inliers, count = cnp.PyArray_DIM(coef, 0), k = Y.p
    cdef Py_ssize_t group = min(count, <Py_ssize_t> GROUP), n_sums = 1 + count * (3 * k + 1)
    outliers, totals = np.zeros(count, np.intp), np.empty(n_sums)
    cdef Vote job = Vote(
        &Y, count, doubles(coef), doubles(intercept), doubles(centre), squared, threshold,
        X.n - at_least, <Py_ssize_t*> cnp.PyArray_DATA(outliers), NULL,
    )
    if mask is not None:
        job.mask = <char*> cnp.PyArray_DATA(mask)
    cdef Pass plan = Pass(X, NULL, 1 + (1 + group) * k, group * k * X.p, n_sums, ADD,
                          1 + count * k * (0.4 + 0.05 * entries_per_row(X)))
    cdef double* sums = doubles(totals)
    with serial_blas(X.n * X.p * group * k > 1 << 18), nogil:
        status = run_pass(plan, vote_on_block, &job, sums)
    check(status)
    results = []
    for c in range(count):
        inliers = <Py_ssize_t> sums[1 + 3 * count * k + c]
        if inliers < max(at_least, 1):
            results.append((0, 0.0))
        else:
            results.append((inliers, mean_r2(sums + 1 + 3 * c * k, k, inliers)))
    return results, isfinite(sums[0]) != 0


def values_between(cnp.ndarray values, centre, double low, double high):
    """(the number of values below `low`, those from there to `high`), of a contiguous vector.

    Unless `centre` is None, each value's distance from it takes its place.
    """
    cdef ptrdiff_t below, kept, n = cnp.PyArray_SIZE(values)
    between = np.empty(n)  # few of its pages are touched
    cdef const double* y = doubles(values)
    cdef double* out = doubles(between)
    cdef bint distances = centre is not None
    cdef double origin = centre if distances else 0
    with nogil:
        kept = fr_values_between(n, y, distances, origin, low, high, &below, out)
    return below, between[:kept]
