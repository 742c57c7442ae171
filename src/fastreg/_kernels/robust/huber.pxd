# Huber regression with its scale. Large fits call BLAS, and run under threads.serial_blas.
from fastreg._kernels.robust.huber_newton cimport Progress
from fastreg._kernels.robust.huber_system cimport Huber
from fastreg._kernels.threads cimport Status


cdef struct HuberFit:
    Progress progress  # in: zero steps, and their limit
    bint warm  # whether x holds a start
    char* outliers  # n flags, or NULL
    bint full_rank  # out: false if rounding may have decided how collinear columns share their part


# Minimise Σw·[σ + σ·H(r/σ)] + alpha·‖coef‖². x is the intercept, p coefficients and σ.
cdef Status solve_huber(Huber problem, HuberFit* fit, double* x) noexcept nogil
