"""Lasso and elastic-net paths, several at a time, and the cross-products that tall ones need."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport isfinite, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport Design, Matrix, Panel, dense_matrix, doubles, panel_of
from fastreg._kernels.gram cimport BLAS_GRAM_COLUMNS, mirror, regression_gram
from fastreg._kernels.lasso.active_set cimport least_pivot
from fastreg._kernels.lasso.column_store cimport (
    Source, close_store, design_source, mean_square, open_store,
)
from fastreg._kernels.lasso.descent cimport (
    Descent, close_descent, descend, duality_gap, intercept_change, largest_l1, open_descent,
    open_symmetric, set_loss,
)
from fastreg._kernels.passes cimport estimate_means
from fastreg._kernels.threads cimport (
    INTERRUPTED, NOT_FINITE, OK, OUT_OF_MEMORY, check, parallel_for, threads_for,
)

cnp.import_array()

cdef double LARGEST_PENALTY = 1e290  # infinity would turn a zero coefficient's cost into NaN


cdef Status report(void* progress) noexcept with gil:
    advance, errors = <object> progress
    try:
        advance(1)
    except BaseException as error:
        errors.append(error)
        return INTERRUPTED
    return OK


cdef Status open_rows(Descent* descent, const PathJob* job, double* level) noexcept nogil:
    """`level` is taken from y, so that a large offset costs no digits."""
    cdef Py_ssize_t i, heaviest = 0, n = job.X.n
    cdef Status status = open_descent(descent, job.X)
    cdef double* pull = <double*> malloc(n * sizeof(double))
    if status == OK and pull:
        for i in range(n if job.weights else 0):
            heaviest = i if job.weights[i] > job.weights[heaviest] else heaviest
        level[0] = job.y[heaviest] if job.X.fit_intercept else 0
        for i in range(n):
            pull[i] = (job.y[i] - level[0]) * (job.weights[i] if job.weights else 1)
        status = set_loss(descent, job.weights, pull, NULL)
    free(pull)
    return status if pull else OUT_OF_MEMORY


cdef void drop_wild_start(const Descent* descent, const PathJob* job) noexcept nogil:
    """A start far larger than y would leave its rounding in the residual."""
    cdef Py_ssize_t j
    cdef double squares = 0
    for j in range(job.p):
        squares += job.coefs[j] * job.coefs[j] * mean_square(job.X, j)
    if not sqrt(squares * descent.work.weight) < 100 * descent.work.scale:
        memset(job.coefs, 0, job.p * sizeof(double))


cdef Status trace_path(PathJob* job) noexcept nogil:
    cdef Descent descent
    cdef Penalty penalty = job.penalty
    cdef Py_ssize_t k, p = job.p
    cdef double level = 0, squares = 0
    cdef double* coef
    cdef double* outcome
    cdef Status status
    if job.X:
        status = open_rows(&descent, job, &level)
        drop_wild_start(&descent, job)
    else:
        squares = job.gram[job.target * (job.ld + 1)]
        status = open_symmetric(&descent, p, job.gram, job.ld, job.gram + job.target * job.ld)
    if status == OK and job.count == 0:
        status = largest_l1(&descent, &penalty, job.coefs, &job.largest_l1)
    for k in range(job.count):
        coef, outcome = job.coefs + k * p, job.outcomes + k * OUTCOMES
        penalty.l1 = min(job.penalty.l1 * job.alphas[k], LARGEST_PENALTY)
        penalty.l2 = min(job.penalty.l2 * job.alphas[k], LARGEST_PENALTY)
        if k:
            memcpy(coef, coef - p, p * sizeof(double))
        if status == OK:
            status = descend(&descent, &penalty, 0, job.max_iter, coef)
        if status != OK:
            break
        outcome[<int> INTERCEPT] = level + intercept_change(&descent) if job.X else 0
        outcome[<int> GAP] = duality_gap(&descent, &penalty, squares)
        outcome[<int> ITERATIONS], outcome[<int> CONVERGED] = descent.n_iter, descent.converged
        outcome[<int> LEAST_PIVOT] = least_pivot(&descent.active, &descent.work)
        if job.progress:
            status = report(job.progress)
    close_descent(&descent)
    return status


cdef class Columns:
    """A design opened for coordinate descent on its rows."""
    cdef ColumnStore store
    cdef readonly object weights
    cdef object borrowed

    def __init__(self, Design design, weights, bint fit_intercept):
        cdef Source source
        cdef const double* w = doubles(weights)
        self.weights, self.borrowed = weights, design_source(design, &source)
        with nogil:
            status = open_store(&self.store, &source, w, fit_intercept)
        check(status)

    def __dealloc__(self):
        close_store(&self.store)

    def variance(self):
        out = np.empty(self.store.p)
        memcpy(doubles(out), self.store.variance, self.store.p * sizeof(double))
        return out


cdef class Path:
    """One target's path, to be traced by `trace`. All arrays are contiguous float64.

    The problem is Columns with the vector y as `target`, or the symmetric Gram matrix of [X Y]
    with the index of y. `terms` are the L1 and L2 factors and the bounds, each None or p values.
    Without `alphas`, only `largest_l1` is found.
    """
    cdef PathJob job
    cdef readonly object coefs, outcomes
    cdef object borrowed

    def __init__(self, problem, target, Py_ssize_t p, alphas, double l1, double l2, tuple terms,
                 start, Py_ssize_t max_iter):
        cdef PathJob* job = &self.job
        if isinstance(problem, Columns):
            job.X, job.y = &(<Columns> problem).store, doubles(target)
            job.weights = doubles((<Columns> problem).weights)
        else:
            job.gram, job.ld, job.target = doubles(problem), len(problem), target
        job.penalty = Penalty(l1, l2, doubles(terms[0]), doubles(terms[1]), doubles(terms[2]),
                              doubles(terms[3]))
        job.p, job.max_iter = p, max_iter
        job.alphas, job.count = doubles(alphas), 0 if alphas is None else len(alphas)
        self.coefs = np.zeros((max(job.count, 1), p))
        self.outcomes = np.empty((job.count, <int> OUTCOMES))
        if start is not None:
            self.coefs[0] = start
        job.coefs, job.outcomes = doubles(self.coefs), doubles(self.outcomes)
        self.borrowed = problem, target, alphas, terms

    @property
    def largest_l1(self):
        return self.job.largest_l1


cdef Status trace_one(void* jobs, Py_ssize_t index, int worker) noexcept nogil:
    return trace_path((<PathJob**> jobs)[index])


def trace(list paths, advance=None):
    """Trace the paths side by side, calling advance(1) after each penalty."""
    cdef Py_ssize_t k, count = len(paths)
    cdef double nanoseconds = 0
    cdef PathJob* job
    memory, progress = np.empty(count, np.uintp), (advance, [])
    cdef PathJob** jobs = <PathJob**> cnp.PyArray_DATA(memory)
    for k in range(count):
        jobs[k] = job = &(<Path?> paths[k]).job
        job.progress = NULL if advance is None else <void*> progress
        nanoseconds += (3.0 + job.count) * job.p * (100 + (job.X.n if job.X else job.p))
    with serial_blas(nanoseconds > 5e4), nogil:
        status = parallel_for(count, threads_for(nanoseconds), trace_one, jobs)
    for k in range(count):
        (<Path> paths[k]).borrowed = None
    if progress[1]:
        raise progress[1][0]
    check(status)


cdef Status centre(Py_ssize_t size, const double* raw, double* excess,
                   double* scatter) noexcept nogil:
    """Eliminate the leading column of ones from a Gram matrix."""
    cdef Py_ssize_t i, j
    cdef const double* column
    for j in range(size):
        column = raw + (j + 1) * (size + 1)
        excess[j] = column[0] / raw[0]
        for i in range(j + 1):
            scatter[j * size + i] = column[i + 1] - column[0] * excess[i]
        if not isfinite(scatter[j * size + j]):
            return NOT_FINITE
    mirror(size, 0, scatter, size)
    for j in range(size):  # a constant leaves only rounding
        if scatter[j * size + j] <= 1e-13 * raw[(j + 1) * (size + 2)]:
            memset(scatter + j * size, 0, size * sizeof(double))
            for i in range(size):
                scatter[i * size + j] = 0
    return OK


cdef Status sum_moments(const Regression* data, double* shift, double* excess, double* scatter,
                        double* raw) noexcept nogil:
    cdef double rounding
    cdef Status status = estimate_means(data.X, data.weights, shift)
    if status == OK:
        status = estimate_means(data.Y, data.weights, shift + data.X.p)
    if status == OK:
        status = regression_gram(data, shift, raw, &rounding)
    return centre(data.X.p + data.Y.p, raw, excess, scatter) if status == OK else status


def moments(Design design, y, weights):
    """For the columns of [X y]: Σw, a shift near their means, the means' excess over it, and the
    weighted cross-products about the means."""
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, design.n)
    cdef Regression data = Regression(design.matrix(), &Y, doubles(weights), True)
    cdef Py_ssize_t size = design.p + Y.p
    arrays = np.empty(size), np.empty(size), np.empty((size, size)), np.empty((size + 1, size + 1))
    cdef double* shift = doubles(arrays[0])
    cdef double* excess = doubles(arrays[1])
    cdef double* scatter = doubles(arrays[2])
    cdef double* raw = doubles(arrays[3])
    with serial_blas(size + 1 >= BLAS_GRAM_COLUMNS), nogil:
        status = sum_moments(&data, shift, excess, scatter, raw)
    check(status)
    return raw[0], arrays[0], arrays[1], arrays[2]
