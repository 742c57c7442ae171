"""The functions of a family, row by row, for Python callers.

A family's code is (distribution, link, parameter), with the numbers of the tables here.
"""
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free

from fastreg._kernels.design cimport doubles
from fastreg._kernels.simd cimport FR_PADDING
from fastreg._kernels.sizes cimport ceil_div, round_up
from fastreg._kernels.threads cimport (
    OK, OUT_OF_MEMORY, Status, Task, check, parallel_for, threads_for,
)

cnp.import_array()

DISTRIBUTIONS = {
    "gaussian": FR_GAUSSIAN, "binomial": FR_BINOMIAL, "poisson": FR_POISSON, "gamma": FR_GAMMA,
    "tweedie": FR_TWEEDIE, "negative_binomial": FR_NEGATIVE_BINOMIAL,
}
LINKS = {
    "identity": FR_IDENTITY, "log": FR_LOG, "logit": FR_LOGIT, "probit": FR_PROBIT,
    "cloglog": FR_CLOGLOG, "cauchit": FR_CAUCHIT, "inverse": FR_INVERSE,
    "inverse_square": FR_INVERSE_SQUARE, "sqrt": FR_SQRT,
}
FUNCTIONS = {
    "mean": FR_MEAN, "slope": FR_SLOPE, "fisher_weight": FR_FISHER_WEIGHT, "deviance": FR_DEVIANCE,
    "predictor": FR_PREDICTOR, "variance": FR_VARIANCE,
}

cdef enum:
    STRIP = 64  # rows
    TASK_ROWS = 128 * STRIP


cdef struct Job:
    Py_ssize_t n
    const double* x
    const double* y
    double* out
    fr_family family
    int function
    Py_ssize_t k  # classes


cdef cnp.ndarray contiguous(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


def is_bounded(tuple code):
    """Whether some linear predictors give no valid mean."""
    cdef fr_family family = family_of(code)
    return fr_is_bounded(&family)


cdef run(Job* job, Task task, double nanoseconds_per_row):
    cdef Py_ssize_t tasks = ceil_div(job.n, TASK_ROWS)
    with nogil:
        status = parallel_for(tasks, threads_for(nanoseconds_per_row * job.n), task, job)
    check(status)


cdef Status evaluate_rows(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef Py_ssize_t start = index * TASK_ROWS
    fr_family_values(&job.family, job.function, min(<Py_ssize_t> TASK_ROWS, job.n - start),
                     job.y + start if job.y else NULL, job.x + start, job.out + start)
    return OK


def evaluate(tuple code, str function, x, y=None):
    """One of FUNCTIONS at each x, in the shape of x."""
    cdef cnp.ndarray values = contiguous(x)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(values)
    if y is not None:
        y = contiguous(y)
        if y.size != n:
            raise ValueError(f"There are {y.size} responses for {n} predictions.")
    out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(values), cnp.PyArray_DIMS(values), cnp.NPY_DOUBLE, 0)
    cdef Job job = Job(n, doubles(values), doubles(y), doubles(out), family_of(code),
                       FUNCTIONS[function], 1)
    run(&job, evaluate_rows, 3)
    return out


cdef Status logistic_rows(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef Py_ssize_t start = index * TASK_ROWS
    fr_logistic(min(<Py_ssize_t> TASK_ROWS, job.n - start), job.x + start, job.out + 2 * start)
    return OK


cdef Status softmax_rows(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef Py_ssize_t i, c, count, k = job.k, start = index * TASK_ROWS
    cdef Py_ssize_t stop = min(start + TASK_ROWS, job.n)
    cdef double* strip = <double*> calloc(k * STRIP, sizeof(double))
    if strip == NULL:
        return OUT_OF_MEMORY
    while start < stop:
        count = min(<Py_ssize_t> STRIP, stop - start)
        for c in range(k):
            for i in range(count):
                strip[c * STRIP + i] = job.x[(start + i) * k + c]
        fr_softmax(k, STRIP, round_up(count, FR_PADDING), strip, NULL, NULL, NULL)
        for c in range(k):
            for i in range(count):
                job.out[(start + i) * k + c] = strip[c * STRIP + i]
        start += count
    free(strip)
    return OK


def class_probabilities(scores):
    """The softmax of each row. A vector holds the second of two classes' log odds."""
    cdef cnp.ndarray values = contiguous(scores)
    cdef bint has_columns = cnp.PyArray_NDIM(values) == 2
    cdef cnp.npy_intp[2] shape = [len(values), cnp.PyArray_DIM(values, 1) if has_columns else 2]
    out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, False)
    cdef Job job
    job.n, job.k, job.x, job.out = shape[0], shape[1], doubles(values), doubles(out)
    if has_columns:
        run(&job, softmax_rows, 4 * job.k)
    else:
        run(&job, logistic_rows, 3)
    return out


def response_range(y, weights):
    """The least and greatest of a contiguous y, then the same over the rows of positive weight.

    The first two are NaN if any value is.
    """
    cdef const double* values = doubles(y)
    cdef const double* w = doubles(weights)
    cdef double low = INFINITY, high = -INFINITY, least = INFINITY, greatest = -INFINITY
    cdef bint any_nan = False
    cdef Py_ssize_t i, n = len(y)
    for i in range(n):
        low, high = min(low, values[i]), max(high, values[i])
        any_nan |= values[i] != values[i]
    if w == NULL:
        least, greatest = low, high
    for i in range(n if w else 0):
        if w[i] > 0:
            least, greatest = min(least, values[i]), max(greatest, values[i])
    if any_nan:
        low = high = INFINITY - INFINITY
    return low, high, least, greatest
