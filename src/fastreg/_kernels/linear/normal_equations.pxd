# The factored normal equations of a least-squares or ridge problem, and its rank.
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.linear.totals cimport Totals
from fastreg._kernels.threads cimport Status


cdef struct System:
    # Columns are those of [1 X Y], shifted, the 1 only with an intercept. The first `size` are
    # the unknowns, and there are `ld` in all.
    const Regression* data  # or NULL, if the system comes from totals
    const double* penalty  # added to the diagonal; p values, or NULL
    Py_ssize_t lead, size, ld
    double* shift  # for each column of X and Y
    double* norm  # of each column, the penalty included
    double* R  # the Cholesky factor of the unit-norm columns; Y's columns hold QᵀY / ‖Y‖
    double* tolerance  # for a dependent column, the relative residual that rounding explains
    double contraction  # the relative error of a solve with R, or infinity if R is useless
    # Private:
    double* rounding
    double* float32_rounding
    double* scratch
    double gram_rounding, coarsest_rounding


cdef Status open_system(System* system, const Regression* data,
                        const double* penalty) noexcept nogil
cdef Status open_system_for(System* system, const Totals* totals,
                            const double* penalty) noexcept nogil
cdef void close_system(System* system) noexcept nogil

# One pass in float64. Its dependent columns are only suspects.
cdef Status factor_quickly(System* system) noexcept nogil

# In double-double, on data of any magnitude. Also solves: coef is k x p.
cdef Status factor_precisely(System* system, double* coef, double* intercept) noexcept nogil

# The same from totals, which it overwrites.
cdef Status factor_totals(System* system, Totals* totals, double* coef,
                          double* intercept) noexcept nogil

# For dependent column j of X: v and an intercept such that X·v + intercept ≈ 0 and v[j] = 1.
cdef double null_vector(System* system, Py_ssize_t j, double* v) noexcept nogil


cdef inline bint is_dependent(const System* system, Py_ssize_t j) noexcept nogil:
    """Whether column j of X depends on those before it."""
    return system.R[(system.lead + j) * (system.ld + 1)] == 0
