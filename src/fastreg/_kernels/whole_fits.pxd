# Whole fits without Python, for fastreg.cython_api: what the solver layer does around the kernels.
# The arguments are checked. x receives the intercept and p coefficients, and has room for one more.
from fastreg._kernels.glm.family cimport fr_family
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.threads cimport Status


cdef enum Doubt:
    NO_DOUBT
    UNFINISHED
    INFINITE_OPTIMUM
    POOR_CONDITION


cdef struct Request:
    Regression data
    const double* y  # the one column of data.Y
    double l1, l2  # the penalty is l1·‖coef‖₁ + l2·‖coef‖² / 2, on half the squares or deviance
    Py_ssize_t max_iter
    const double* offset
    fr_family family
    double epsilon
    Doubt doubt  # out


ctypedef Status (*WholeFit)(Request* request, double* x) noexcept nogil

cdef Status fit_ridge(Request* request, double* x) noexcept nogil
cdef Status fit_elastic_net(Request* request, double* x) noexcept nogil
cdef Status fit_glm(Request* request, double* x) noexcept nogil
cdef Status fit_huber(Request* request, double* x) noexcept nogil  # the last of x is the scale
