"""The functions of a family, row by row, for Python callers.

A family's code is (distribution, link, parameter), with the numbers of the tables here.
"""
cimport numpy as cnp
from libc.math cimport INFINITY

from fastreg._kernels.design cimport doubles
from fastreg._kernels.simd cimport FR_PADDING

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


cdef cnp.ndarray contiguous(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


def is_bounded(tuple code):
    """Whether some linear predictors give no valid mean."""
    cdef fr_family family = family_of(code)
    return fr_is_bounded(&family)


def evaluate(tuple code, str function, x, y=None):
    """One of FUNCTIONS at each x, in the shape of x."""
    cdef fr_family family = family_of(code)
    cdef cnp.ndarray values = contiguous(x)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(values)
    cdef int which = FUNCTIONS[function]
    if y is not None:
        y = contiguous(y)
        if y.size != n:
            raise ValueError(f"There are {y.size} responses for {n} predictions.")
    out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(values), cnp.PyArray_DIMS(values), cnp.NPY_DOUBLE, 0)
    fr_family_values(&family, which, n, doubles(y), doubles(values), doubles(out))
    return out


def class_probabilities(scores):
    """The softmax of each row. A vector holds the second of two classes' log odds."""
    cdef cnp.ndarray values = contiguous(scores)
    cdef Py_ssize_t i, c, count, start = 0, n = len(values)
    cdef Py_ssize_t given = cnp.PyArray_DIM(values, 1) if cnp.PyArray_NDIM(values) == 2 else 1
    cdef Py_ssize_t k = max(given, 2)
    cdef cnp.npy_intp[2] shape = [n, k]
    cdef cnp.npy_intp[2] strip_shape = [k, STRIP]
    out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, False)
    memory = cnp.PyArray_ZEROS(2, strip_shape, cnp.NPY_DOUBLE, False)
    cdef const double* eta = doubles(values)
    cdef double* strip = doubles(memory)
    cdef double* to = doubles(out)
    while start < n:
        count = min(<Py_ssize_t> STRIP, n - start)
        for i in range(count):
            strip[i] = 0
            for c in range(given):
                strip[(k - given + c) * STRIP + i] = eta[(start + i) * given + c]
        fr_softmax(k, STRIP, (count + FR_PADDING - 1) // FR_PADDING * FR_PADDING, strip, NULL, NULL,
                   NULL)
        for i in range(count):
            for c in range(k):
                to[(start + i) * k + c] = strip[c * STRIP + i]
        start += count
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
