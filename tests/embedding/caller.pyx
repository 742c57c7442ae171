# cython: language_level=3, boundscheck=False, wraparound=False
"""An extension from outside fastreg, which calls it without the GIL."""
import numpy as np

from cython.parallel cimport prange, threadid

from fastreg cimport cython_api as api

STATUSES = {
    api.OK: "ok", api.NOT_CONVERGED: "not converged", api.SEPARATED: "separated",
    api.ILL_CONDITIONED: "ill conditioned", api.BAD_SIZE: "bad size",
    api.BAD_PARAMETER: "bad parameter", api.BAD_WEIGHTS: "bad weights",
    api.BAD_RESPONSE: "bad response", api.NOT_FINITE: "not finite",
}
SOLVERS = ["ols", "ridge", "elastic_net", "glm", "huber"]
FAMILIES = {
    "gaussian": api.GAUSSIAN, "binomial": api.BINOMIAL, "poisson": api.POISSON,
    "gamma": api.GAMMA, "tweedie": api.TWEEDIE, "negative_binomial": api.NEGATIVE_BINOMIAL,
}
LINKS = {
    "logit": api.LOGIT, "probit": api.PROBIT, "cloglog": api.CLOGLOG, "log": api.LOG,
    "identity": api.IDENTITY,
}


cdef struct Call:
    int solver, family, link
    Py_ssize_t n, p, row_stride, column_stride, max_iter
    const char* X
    const double* y
    const double* weights
    const double* offset
    double alpha, l1_ratio, parameter, epsilon
    bint fit_intercept


cdef int solve(const Call* c, double* out) noexcept nogil:
    """`out` receives the scale, the intercept and the coefficients."""
    cdef const double* X = <const double*> c.X
    cdef double* intercept = out + 1 if c.fit_intercept else NULL
    if c.solver == 0:
        return api.ols(c.n, c.p, X, c.row_stride, c.column_stride, c.y, c.weights, out + 2,
                       intercept)
    if c.solver == 1:
        return api.ridge(c.n, c.p, X, c.row_stride, c.column_stride, c.y, c.weights, c.alpha,
                         out + 2, intercept)
    if c.solver == 2:
        return api.elastic_net(c.n, c.p, X, c.row_stride, c.column_stride, c.y, c.weights, c.alpha,
                               c.l1_ratio, c.max_iter, out + 2, intercept)
    if c.solver == 3:
        return api.glm(c.n, c.p, X, c.row_stride, c.column_stride, c.y, c.weights, c.offset,
                       c.family, c.link, c.parameter, c.alpha, c.l1_ratio, c.max_iter, out + 2,
                       intercept)
    return api.huber(c.n, c.p, X, c.row_stride, c.column_stride, c.y, c.weights, c.epsilon,
                     c.alpha, c.max_iter, out + 2, intercept, out)


cdef const double* data_of(array):
    return NULL if array is None else <const double*> <size_t> array.ctypes.data


cdef class Problem:
    cdef Call call
    cdef object borrowed

    def __init__(self, solver, X, y, sample_weight=None, offset=None, fit_intercept=True,
                 alpha=0.0, l1_ratio=0.0, family="gaussian", link="identity", parameter=0.0,
                 epsilon=1.35, max_iter=1000):
        self.borrowed = X, y, sample_weight, offset
        self.call = Call(
            SOLVERS.index(solver), FAMILIES[family], LINKS[link], X.shape[0], X.shape[1],
            X.strides[0], X.strides[1], max_iter, <const char*> data_of(X), data_of(y),
            data_of(sample_weight), data_of(offset), alpha, l1_ratio, parameter, epsilon,
            fit_intercept,
        )

    def fit(self, int threads=1):
        """The status, and the scale, intercept and coefficients."""
        cdef double[::1] out = np.zeros(self.call.p + 2)
        with nogil:
            api.set_threads(threads)
            status = solve(&self.call, &out[0])
            api.set_threads(1)
        return STATUSES[status], out.base

    def fit_windows(self, Py_ssize_t count, Py_ssize_t rows):
        """In parallel, fits to `rows` rows from each of the first `count`. Also who made each."""
        cdef double[:, ::1] out = np.zeros((count, self.call.p + 2))
        cdef int[:, ::1] outcome = np.zeros((2, count), np.intc)
        cdef Py_ssize_t first
        for first in prange(count, nogil=True, num_threads=4, schedule="static", chunksize=1):
            outcome[0, first] = solve_window(self.call, first, rows, &out[first, 0])
            outcome[1, first] = threadid()
        return out.base, *outcome.base

    def fit_once_the_gil_is_taken(self, double[::1] flags):
        """Set flags[0], wait for `hold_the_gil` to answer, fit, and let it go."""
        cdef double[::1] out = np.zeros(self.call.p + 2)
        with nogil:
            flags[0] = 1
            wait_for(&flags[1])
            status = solve(&self.call, &out[0])
            flags[2] = 1
        return STATUSES[status]


cdef int solve_window(Call call, Py_ssize_t first, Py_ssize_t rows, double* out) noexcept nogil:
    call.n, call.X, call.y = rows, call.X + first * call.row_stride, call.y + first
    return solve(&call, out)


cdef extern from "<unistd.h>" nogil:
    int usleep(unsigned microseconds)


cdef bint wait_for(volatile double* flag) noexcept nogil:
    cdef int _
    for _ in range(1000):
        if flag[0] == 0:
            usleep(20_000)
    return flag[0] != 0


def hold_the_gil(double[::1] flags):
    """Whether a fit finished while this thread kept the GIL."""
    with nogil:
        wait_for(&flags[0])
    usleep(110_000)  # long enough for an ordinary fit to look for signals
    flags[1] = 1
    return wait_for(&flags[2])


def message(int status):
    return api.status_message(status).decode()
