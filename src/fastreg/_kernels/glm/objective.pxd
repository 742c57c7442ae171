# A penalised generalised linear model as an Objective for the Newton loop.
from fastreg._kernels.glm.sums cimport Glm
from fastreg._kernels.hessian cimport Hessian
from fastreg._kernels.newton cimport Objective
from fastreg._kernels.threads cimport Status

cdef enum:
    MOST_DIRECT = 6000  # parameters for which a Hessian is formed unasked


cdef struct GlmPenalty:
    # Σ l1·|b| + ½·l2·b² over the coefficients of each predictor. Each has p values, or is NULL.
    # An infinite l2 holds a column at zero.
    const double* l1
    const double* l2
    bint fit_intercept


cdef struct GlmObjective:
    Objective objective
    Glm model
    double multiplier  # of the loss, so that a sample can stand for all rows
    bint direct  # steps come from the Hessian, or else from conjugate gradients
    Hessian hessian
    # `prepare` gives NOT_POSITIVE_DEFINITE for a relative pivot below this, until one has passed.
    # Unless it is zero, so does a wide problem on which conjugate gradients are slow.
    double least_pivot
    double* l2  # for each parameter
    # Private:
    double* sums
    double* by_row
    double* work
    double products  # with the Hessian, so far


# A Hessian, factored, in units of one gradient.
cdef double hessian_cost(const Glm* model) noexcept nogil

# Close it whatever the status. An L1 penalty needs `direct`.
cdef Status open_objective(GlmObjective* glm, const Glm* model, const GlmPenalty* penalty,
                           bint direct) noexcept nogil
cdef void close_objective(GlmObjective* glm) noexcept nogil

# Make the objective that of `model`, which has the same columns and no more rows.
cdef void use_rows(GlmObjective* glm, const Glm* model, double multiplier) noexcept nogil

# Whether the factored Hessian falls short of `least_pivot`, or has a column that may be constant.
cdef bint has_doubtful_rank(GlmObjective* glm) noexcept nogil

# For a direct objective, in one pass: the loss, the linear predictors (k x n), and a square
# column-major A such that A·Aᵀ is the inverse of the Fisher information plus the L2 penalty. The
# rows of held parameters are zero, and with k > 1 the first class is held.
cdef Status covariance_root(GlmObjective* glm, const double* x, double* loss, double* eta,
                            double* A) noexcept nogil
