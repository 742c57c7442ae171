from fastreg._kernels.linear.normal_equations cimport System


# Move coef and the intercept to the shortest coef that predicts the same, unless its terms would be
# so large that their rounding swamps the predictions. With k dependent columns among p, scratch
# holds (k + 3)·p values.
cdef void shorten(System* system, double* coef, double* intercept, double* scratch) noexcept nogil
