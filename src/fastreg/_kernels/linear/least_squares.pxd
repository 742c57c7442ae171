from fastreg._kernels.linear.normal_equations cimport System
from fastreg._kernels.threads cimport Status

# Minimise Σw(y - intercept - X·coef)² + Σ penalty·coef² for each target of an open system; coef
# is k x p. Dependent columns get zero. With `accurate_factor`, system.R is fit for standard errors.
cdef Status solve_least_squares(System* system, bint accurate_factor, double* coef,
                                double* intercept) noexcept nogil
