# Fit a generalised linear model. Large ones call BLAS, and run under threads.serial_blas.
from fastreg._kernels.glm.objective cimport GlmObjective, GlmPenalty
from fastreg._kernels.glm.sums cimport Glm
from fastreg._kernels.newton cimport Search
from fastreg._kernels.threads cimport Status


cdef struct GlmFit:
    GlmPenalty penalty
    Search search  # from new_search; holds the outcome afterwards
    bint warm  # whether x holds a start. One worse than the intercept alone is dropped.
    bint watch  # whether to stop at signs of an infinite optimum, with the outcome DIVERGING
    double least_pivot  # NOT_POSITIVE_DEFINITE if the first Hessian has a smaller relative pivot
    # Unless NULL, these receive what objective.covariance_root gives, for the unshifted X:
    double* eta
    double* covariance_root
    double loss  # the result: half the deviance


# Set the search's ceiling and negligible decrement from the loss of the intercepts alone.
cdef void set_limits(Search* search, double baseline, double total_weight, double n,
                     bint watch) noexcept nogil

# A shift for the dense columns from a few rows of X, by the model's weights. One wild value among
# them would spoil a mean. The other entries are left alone.
cdef Status estimate_medians(const Glm* model, double* shift) noexcept nogil

# The intercepts that fit the mean response, roughly if there is an offset. Returns Σw.
cdef double null_intercepts(const Glm* model, double* intercepts) noexcept nogil

# Make the intercepts those at the model's shift (sign 1), or at zero again (sign -1).
cdef void move_origin(const Glm* model, double sign, double* x) noexcept nogil

# Make x a valid start: from what it holds, or from these intercepts alone.
cdef void tidy_start(const GlmObjective* glm, double* x) noexcept nogil
cdef void start_cold(const GlmObjective* glm, const double* intercepts, double* x) noexcept nogil

cdef double penalty_of(const GlmObjective* glm, const double* x) noexcept nogil

# x has k intercepts and then k x p coefficients. The model's shift is ignored. The response must
# be in the family's range. NaN or infinity in X gives NOT_FINITE or the outcome BAD_START.
# An L1 fit forms the Hessian: with many columns, use proximal.pyx.
cdef Status solve_glm(Glm model, GlmFit* fit, double* x) noexcept nogil
