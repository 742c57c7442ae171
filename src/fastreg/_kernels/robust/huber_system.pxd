# Huber's problem, and the linear system that both of its methods solve for a step.
#
# x holds the intercept (at the shift, and less `centre`), p coefficients and the scale σ. The
# objective is half of Σw·[σ + σ·H(r/σ)] + alpha·‖coef‖². With A = [1 X] and a curvature h for each
# row, the system is M = AᵀhA + alpha, bordered by a row and a column for σ. M is the Hessian of a
# Gaussian model with weights h, so that model's direct and iterative solves serve here.
from fastreg._kernels.design cimport Matrix
from fastreg._kernels.glm.objective cimport GlmObjective
from fastreg._kernels.passes cimport Block, BlockTask, Merge
from fastreg._kernels.threads cimport Status


cdef struct Huber:
    const Matrix* X
    const double* y
    const double* weights  # or NULL
    double epsilon, alpha
    bint fit_intercept


cdef struct HuberSystem:
    Huber problem
    const double* shift
    double centre, spread  # of y, roughly and robustly
    double total_weight
    Py_ssize_t size  # 1 + p
    double* curvature  # h
    double* sums  # of the last pass: two vectors of `size`, then four numbers
    double* solved  # two vectors of `size`
    GlmObjective gaussian


cdef inline double least_scale(const HuberSystem* system) noexcept nogil:
    """The σ that stands for zero: its band still holds the rounding of the residuals."""
    return 1e-13 * system.spread


# Close it whatever the status.
cdef Status open_huber(HuberSystem* system, Huber problem, const double* shift, double centre,
                       double spread) noexcept nogil
cdef void close_huber(HuberSystem* system) noexcept nogil

# A pass into system.sums, whose task has five spare columns.
cdef Status huber_pass(HuberSystem* system, BlockTask task, void* job, Merge merge,
                       double cost) noexcept nogil

# The block's y - centre, its weights, and its linear predictor for x, in spare columns 0, 1 and 2.
cdef void load_block(const HuberSystem* system, Block* block, const double* x) noexcept nogil

# sums += Aᵀ·r, where r is padded with zeros. Overwrites spare column 0.
cdef void add_products(const HuberSystem* system, Block* block, const double* r,
                       double* sums) noexcept nogil

# Make M that of the present curvatures.
cdef Status factor_system(HuberSystem* system) noexcept nogil

# system.solved = -M⁻¹·first, then -M⁻¹·second. An iterative solve is the more accurate, the further
# its energy is below `value`.
cdef Status solve_both(HuberSystem* system, const double* first, const double* second,
                       double value) noexcept nogil
