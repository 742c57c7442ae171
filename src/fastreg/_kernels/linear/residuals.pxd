from fastreg._kernels.design cimport Matrix
from fastreg._kernels.threads cimport Status


cdef struct Residuals:
    # r = y - intercept - X·coef for k sets of coefficients, computed in double-double.
    const Matrix* X
    const Matrix* Y  # k columns, or NULL for zeros
    const double* weights  # or NULL
    Py_ssize_t k
    const double* coef  # k x p
    const double* intercept
    bint gradient  # whether Σwr and XᵀWr are wanted
    double* out  # k x n, or NULL


# Each set gets p + 2 sums: Σwr², Σwr, XᵀWr. All k sets' high parts come first, then the low parts.
cdef Status residual_sums(Residuals job, double* sums) noexcept nogil
