"""A fit for each group of rows: in batches where that is provably accurate, or else one by one."""
import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport free, malloc

from fastreg._kernels.design cimport (
    Design, Matrix, Panel, dense_matrix, doubles, load_rows, panel_of, stored_row,
)
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.linear.least_squares cimport solve_least_squares
from fastreg._kernels.linear.normal_equations cimport System, close_system, open_system
from fastreg._kernels.linear.residuals cimport Residuals, residual_sums
from fastreg._kernels.many.results cimport (
    FR_BATCH, FR_STRETCH, FR_UNPROVEN, aligned_zeros, finish_fit, fits_of, fr_fits, fr_solve_batch,
    fr_summary_size, fr_width,
)
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, Status, check, parallel_for, threads_for

cnp.import_array()

cdef extern from "many_fits.h" nogil:
    void fr_summarise_block(double* block, ptrdiff_t ld, ptrdiff_t count, ptrdiff_t m,
                            const double* weights, bint centred, bint append, double* summary,
                            double* scratch)
    void fr_prefetch(const void* address)

cdef enum:
    LD = FR_STRETCH + 8
    MOST_BATCHED_COLUMNS = 64
    LARGE_ELEMENTS = 1 << 19  # a group with more is fitted by itself, on all threads
    TASK_ELEMENTS = 1 << 15


cdef struct Groups:
    const Matrix* X
    const Matrix* Y
    const double* weights  # in the order of the groups
    const double* penalty
    const Py_ssize_t* bounds  # of each group, among the rows as X and Y give them
    Py_ssize_t count, per_task
    fr_fits fits
    double* memory
    Py_ssize_t memory_per_thread


cdef inline bint is_large(const Groups* job, Py_ssize_t g) noexcept nogil:
    return (job.bounds[g + 1] - job.bounds[g]) * job.X.p > LARGE_ELEMENTS


cdef Status fit_alone(const Groups* job, Py_ssize_t g, double* scratch) noexcept nogil:
    cdef Py_ssize_t i, start = job.bounds[g], n = job.bounds[g + 1] - start, p = job.X.p
    cdef const double* weights = job.weights + start if job.weights else NULL
    cdef Py_ssize_t* rows = <Py_ssize_t*> malloc(n * sizeof(Py_ssize_t))
    if rows == NULL:
        return OUT_OF_MEMORY
    for i in range(n):
        rows[i] = stored_row(job.X, start + i)
    cdef Matrix X = job.X[0], Y = job.Y[0]
    X.n = Y.n = n
    X.rows = Y.rows = rows
    cdef Regression data = Regression(&X, &Y, weights, job.fits.fit_intercept)
    cdef double* coef = job.fits.coef + g * p
    cdef double* intercept = job.fits.intercept + g
    cdef System system
    cdef Status status = open_system(&system, &data, job.penalty)
    if status == OK:
        status = solve_least_squares(&system, job.fits.se != NULL, coef, intercept)
    if status == OK and job.fits.se:
        status = residual_sums(Residuals(&X, &Y, weights, 1, coef, intercept, False, NULL), scratch)
    if status == OK:
        finish_fit(&system, &job.fits, g, job.fits.nobs[g], sqrt(scratch[0] + scratch[p + 2]),
                   scratch)
    close_system(&system)
    free(rows)
    return status


cdef void prefetch(const Matrix* X, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef const Panel* panel
    cdef const char* row
    cdef Py_ssize_t i, k
    for k in range(X.n_panels):
        panel = X.panels + k
        for i in range(start, min(stop, X.n)):
            row = panel.data + X.rows[i] * panel.row_stride
            fr_prefetch(row)
            if panel.width > 1:
                fr_prefetch(row + (panel.width - 1) * panel.column_stride)


cdef void summarise(const Groups* job, Py_ssize_t g, double* summary, double* block,
                    double* scratch) noexcept nogil:
    cdef Py_ssize_t count, start = job.bounds[g], stop = job.bounds[g + 1], p = job.X.p
    while start < stop:
        count = min(stop - start, FR_STRETCH)
        load_rows(job.X, start, count, NULL, block, LD)
        load_rows(job.Y, start, count, NULL, block + p * LD, LD)
        if job.X.rows:
            prefetch(job.X, start + count, start + 2 * count)
            prefetch(job.Y, start + count, start + 2 * count)
        fr_summarise_block(block, LD, count, p + 1, job.weights + start if job.weights else NULL,
                           job.fits.fit_intercept, start > job.bounds[g], summary, scratch)
        start += count


cdef void leave_unproven(const Groups* job, Py_ssize_t g) noexcept nogil:
    """Count the rows of a group that no batch has summarised, in the way that a batch would."""
    cdef Py_ssize_t i, used = job.bounds[g + 1] - job.bounds[g]
    if job.weights:
        for i in range(job.bounds[g], job.bounds[g + 1]):
            used -= job.weights[i] == 0
    job.fits.nobs[g] = used
    job.fits.rank[g] = FR_UNPROVEN if used else 0
    for i in range(job.X.p):
        job.fits.coef[g * job.X.p + i] = NAN
        if job.fits.se:
            job.fits.se[g * job.X.p + i] = job.fits.intercept_se[g] = NAN
    job.fits.intercept[g] = NAN


cdef inline bint is_batched(const Matrix* X) noexcept nogil:
    return X.p <= MOST_BATCHED_COLUMNS and X.indptr == NULL


cdef Status fit_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Groups* job = <Groups*> context
    cdef Py_ssize_t g, count, size = fr_summary_size(job.X.p + 1, False)
    cdef Py_ssize_t first = task * job.per_task, stop = min(first + job.per_task, job.count)
    cdef double* scratch = job.memory + worker * job.memory_per_thread
    cdef double* batch = scratch + 2 * FR_BATCH * size + 2 * LD
    cdef Status status = OK
    while first < stop and status == OK:
        count = min(stop - first, FR_BATCH)
        if is_batched(job.X):
            for g in range(first, first + count):
                if not is_large(job, g):
                    summarise(job, g, batch + (g - first) * size, batch + FR_BATCH * size, scratch)
            fr_solve_batch(&job.fits, first, count, batch, scratch)
        for g in range(first, first + count):
            if is_large(job, g) or not is_batched(job.X):
                leave_unproven(job, g)
            if job.fits.rank[g] == FR_UNPROVEN and status == OK and not is_large(job, g):
                status = fit_alone(job, g, scratch)
        first += count
    return status


def fit_groups(Design design, cnp.ndarray y, weights, order, bounds, double alpha, result):
    """Fill `result` with a fit of the rows order[bounds[g]:bounds[g + 1]] for each group g.

    `order` may be None for the rows as they lie. The weights are already in that order.
    """
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix X = design.matrix()[0], Y = dense_matrix(&targets, design.n)
    if order is not None:
        X.rows = Y.rows = <Py_ssize_t*> cnp.PyArray_DATA(order)
    penalty = np.full(X.p, alpha) if alpha else None
    cdef Groups job
    job.X, job.Y, job.weights, job.penalty = &X, &Y, doubles(weights), doubles(penalty)
    job.bounds, job.count = <Py_ssize_t*> cnp.PyArray_DATA(bounds), len(bounds) - 1
    job.fits = fits_of(result, alpha, 1)

    cdef Py_ssize_t g, m = X.p + 1
    cdef double elements = m * (X.n + 16.0 * job.count)
    cdef int threads = threads_for(elements * (1 + m / 32.0))
    job.per_task = max(1, <Py_ssize_t> (job.count * <double> TASK_ELEMENTS / elements))
    if job.count >= 4 * FR_BATCH * threads and is_batched(&X):
        job.per_task = fr_width(job.per_task)
    job.memory_per_thread = fr_summary_size(m, False)
    if is_batched(&X):
        job.memory_per_thread = 3 * FR_BATCH * job.memory_per_thread + (m + 2) * LD
    memory = aligned_zeros(threads, job.memory_per_thread)
    job.memory = doubles(memory)
    cdef Status status
    with nogil:
        status = parallel_for((job.count - 1) // job.per_task + 1, threads, fit_some, &job)
        for g in range(job.count):
            if status == OK and job.fits.rank[g] == FR_UNPROVEN:
                status = fit_alone(&job, g, job.memory)
    check(status)
