"""Solvers for compiled code: `from fastreg.cython_api cimport ols`. The .pxd documents them."""
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, isfinite
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport FLOAT64, Matrix, Panel, dense_matrix
from fastreg._kernels.glm.family cimport (
    FR_BINOMIAL, FR_CLOGLOG, FR_GAMMA, FR_GAUSSIAN, FR_IDENTITY, FR_LOG, FR_LOGIT,
    FR_NEGATIVE_BINOMIAL, FR_POISSON, FR_PROBIT, FR_TWEEDIE, fr_family,
)
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.host cimport swap_thread_limit
from fastreg._kernels.threads cimport OK as KERNEL_OK, OUT_OF_MEMORY as KERNEL_OUT_OF_MEMORY, Status
from fastreg._kernels.whole_fits cimport (
    INFINITE_OPTIMUM, POOR_CONDITION, UNFINISHED, Request, WholeFit, fit_elastic_net, fit_glm,
    fit_huber, fit_ridge,
)

cdef extern from * nogil:
    "static _Thread_local int fr_chosen_threads = 1;"
    int fr_chosen_threads

cdef enum:
    MOST_COLUMNS = 16384  # for methods that may form a p x p matrix


cdef struct Call:
    # The request points into the fields before it.
    Panel columns, response
    Matrix X, Y
    Request request
    double weight  # Σw


cdef const char* status_message(int status) noexcept nogil:
    if status == OK:
        return "The fit is at the optimum."
    if status == NOT_CONVERGED:
        return "The fit did not reach the optimum. Raise max_iter, or the penalty."
    if status == SEPARATED:
        return "Some responses are predicted perfectly, so the optimum is infinite. Add a penalty."
    if status == ILL_CONDITIONED:
        return "Columns are nearly dependent, or of extreme size. Rescale them, or add a penalty."
    if status == BAD_SIZE:
        return "n or p is out of range, a stride is not a multiple of 8 bytes, or an array is NULL."
    if status == BAD_PARAMETER:
        return "A parameter is out of range, or the link does not suit the family."
    if status == BAD_WEIGHTS:
        return "Weights must be zero or more, and not all zero."
    if status == BAD_RESPONSE:
        return "y is outside the family's range, or all at one end of it."
    if status == NOT_FINITE:
        return "The data hold NaN, infinity, or values that overflow. Drop or rescale them."
    if status == OUT_OF_MEMORY:
        return "There is not enough memory for this fit. Use fewer columns."
    return "This is not a status of fastreg."


cdef int set_threads(int count) noexcept nogil:
    global fr_chosen_threads
    if count < 1:
        return BAD_PARAMETER
    fr_chosen_threads = count
    return OK


cdef bint all_finite(Py_ssize_t n, const double* values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n if values else 0):
        if not isfinite(values[i]):
            return False
    return True


cdef int open_call(Call* call, Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride,
                   Py_ssize_t column_stride, const double* y, const double* weights,
                   bint fit_intercept) noexcept nogil:
    cdef Py_ssize_t i
    if not (0 < n <= INT_MAX and 0 < p <= INT_MAX and X and y) or (row_stride | column_stride) & 7:
        return BAD_SIZE
    if not (all_finite(n, y) and all_finite(n, weights)):
        return NOT_FINITE
    call.weight = 0 if weights else n
    for i in range(n if weights else 0):
        if weights[i] < 0:
            return BAD_WEIGHTS
        call.weight += weights[i]
    call.columns = Panel(<const char*> X, row_stride, column_stride, 0, p, FLOAT64)
    call.response = Panel(<const char*> y, 8, 8, 0, 1, FLOAT64)
    call.X, call.Y = dense_matrix(&call.columns, n), dense_matrix(&call.response, n)
    memset(&call.request, 0, sizeof(Request))
    call.request.data, call.request.y = Regression(&call.X, &call.Y, weights, fit_intercept), y
    return OK if call.weight > 0 else BAD_WEIGHTS


cdef int set_penalty(Call* call, double alpha, double unit, double l1_ratio,
                     Py_ssize_t max_iter) noexcept nogil:
    call.request.l1, call.request.l2 = alpha * unit * l1_ratio, alpha * unit * (1 - l1_ratio)
    call.request.max_iter = min(max_iter, <Py_ssize_t> 1 << 30)
    cdef bint valid = 0 <= alpha * unit < INFINITY and 0 <= l1_ratio <= 1 and max_iter > 0
    return OK if valid else BAD_PARAMETER


cdef int run(Call* call, WholeFit fit, double* coef, double* intercept,
             double* scale) noexcept nogil:
    cdef Py_ssize_t p = call.X.p
    if coef == NULL or p > MOST_COLUMNS and not (fit == fit_elastic_net and call.request.l1):
        return BAD_SIZE
    cdef double* x = <double*> calloc(p + 2, sizeof(double))
    if x == NULL:
        return OUT_OF_MEMORY
    cdef int outer_limit = swap_thread_limit(fr_chosen_threads)
    cdef Status status = fit(&call.request, x)
    swap_thread_limit(outer_limit)
    cdef bint usable = status == KERNEL_OK and all_finite(p + 2, x)
    if usable:
        memcpy(coef, x + 1, p * sizeof(double))
        if intercept:
            intercept[0] = x[0]
        if scale:
            scale[0] = x[p + 1]
    free(x)
    if not usable:
        return OUT_OF_MEMORY if status == KERNEL_OUT_OF_MEMORY else NOT_FINITE
    if call.request.doubt == INFINITE_OPTIMUM:
        return SEPARATED
    if call.request.doubt == POOR_CONDITION:
        return ILL_CONDITIONED
    return NOT_CONVERGED if call.request.doubt == UNFINISHED else OK


cdef int ols(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, double* coef, double* intercept,
) noexcept nogil:
    return ridge(n, p, X, row_stride, column_stride, y, weights, 0, coef, intercept)


cdef int ridge(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, double alpha, double* coef, double* intercept,
) noexcept nogil:
    cdef Call call
    return (open_call(&call, n, p, X, row_stride, column_stride, y, weights, intercept != NULL)
            or set_penalty(&call, alpha, 1, 0, 1)
            or run(&call, fit_ridge, coef, intercept, NULL))


cdef int elastic_net(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, double alpha, double l1_ratio, Py_ssize_t max_iter,
    double* coef, double* intercept,
) noexcept nogil:
    cdef Call call
    return (open_call(&call, n, p, X, row_stride, column_stride, y, weights, intercept != NULL)
            or set_penalty(&call, alpha, call.weight, l1_ratio, max_iter)
            or run(&call, fit_elastic_net, coef, intercept, NULL))


cdef int set_family(Request* request, int family, int link, double parameter) noexcept nogil:
    if family == BINOMIAL and LOGIT <= link <= CLOGLOG:
        link = FR_LOGIT if link == LOGIT else FR_PROBIT if link == PROBIT else FR_CLOGLOG
        request.family = fr_family(FR_BINOMIAL, link, 0)
    elif family == GAUSSIAN and link == IDENTITY:
        request.family = fr_family(FR_GAUSSIAN, FR_IDENTITY, 0)
    elif link != LOG:
        return BAD_PARAMETER
    elif family == POISSON or family == TWEEDIE and parameter == 1:
        request.family = fr_family(FR_POISSON, FR_LOG, 1)
    elif family == GAMMA or family == TWEEDIE and parameter == 2:
        request.family = fr_family(FR_GAMMA, FR_LOG, 2)
    elif family == TWEEDIE and 1 < parameter < INFINITY:
        request.family = fr_family(FR_TWEEDIE, FR_LOG, parameter)
    elif family == NEGATIVE_BINOMIAL and 0 < parameter < INFINITY:
        request.family = fr_family(FR_NEGATIVE_BINOMIAL, FR_LOG, parameter)
    else:
        return BAD_PARAMETER
    return OK


cdef int check_response(const Request* request) noexcept nogil:
    cdef int family = request.family.distribution
    cdef bint positive = family != FR_NEGATIVE_BINOMIAL and request.family.parameter >= 2
    cdef bint above_zero = False, below_top = False
    cdef double y, top = 1 if family == FR_BINOMIAL else INFINITY
    cdef Py_ssize_t i
    if not all_finite(request.data.X.n, request.offset):
        return NOT_FINITE
    if family == FR_GAUSSIAN:
        return OK
    for i in range(request.data.X.n):
        y = request.y[i]
        if y < 0 or y > top or positive and y == 0:
            return BAD_RESPONSE
        if request.data.weights == NULL or request.data.weights[i]:
            above_zero |= y > 0
            below_top |= y < top
    return OK if above_zero and below_top or not request.data.fit_intercept else BAD_RESPONSE


cdef int glm(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, const double* offset, int family, int link,
    double parameter, double alpha, double l1_ratio, Py_ssize_t max_iter, double* coef,
    double* intercept,
) noexcept nogil:
    cdef Call call
    cdef int status = open_call(&call, n, p, X, row_stride, column_stride, y, weights,
                                intercept != NULL)
    call.request.offset = offset
    return (status
            or set_penalty(&call, alpha, call.weight, l1_ratio, max_iter)
            or set_family(&call.request, family, link, parameter)
            or check_response(&call.request)
            or run(&call, fit_glm, coef, intercept, NULL))


cdef int huber(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, double epsilon, double alpha, Py_ssize_t max_iter,
    double* coef, double* intercept, double* scale,
) noexcept nogil:
    cdef Call call
    if not 1 <= epsilon < INFINITY:
        return BAD_PARAMETER
    cdef int status = open_call(&call, n, p, X, row_stride, column_stride, y, weights,
                                intercept != NULL)
    call.request.epsilon = epsilon
    return (status
            or set_penalty(&call, alpha, 1, 0, max_iter)
            or run(&call, fit_huber, coef, intercept, scale))
