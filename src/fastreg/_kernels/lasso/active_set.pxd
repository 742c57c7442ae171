# The exact minimum over a working set whose Gram matrix is complete.
from fastreg._kernels.lasso.updated_factor cimport UpdatedFactor
from fastreg._kernels.lasso.working_set cimport WorkingSet
from fastreg._kernels.threads cimport Status


cdef struct Piece:
    # The interval in which an active coefficient moves, and the L1 penalty's slope there.
    double lower, upper, slope
    double speck  # a coefficient smaller than this is a zero and its rounding


cdef struct ActiveSet:
    UpdatedFactor factor
    Piece* pieces  # by slot
    Py_ssize_t* listed
    double* scratch


cdef Status open_active_set(ActiveSet* active, Py_ssize_t p) noexcept nogil
cdef void close_active_set(ActiveSet* active) noexcept nogil

# Forget the factor, because the Gram matrix has changed.
cdef void reset_active_set(ActiveSet* active, WorkingSet* work) noexcept nogil

# Iterations are taken from `budget`.
cdef Status solve_exactly(ActiveSet* active, WorkingSet* work, Py_ssize_t* budget,
                          bint* solved) noexcept nogil

# The least share of an active column's squared norm that those before it leave unexplained.
cdef double least_pivot(const ActiveSet* active, const WorkingSet* work) noexcept nogil

# About how long that would take, apart from completing the Gram matrix.
cdef double exact_nanoseconds(const ActiveSet* active, const WorkingSet* work) noexcept nogil
