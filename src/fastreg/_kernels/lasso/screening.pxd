# The optimality conditions of the columns outside the working set.
from fastreg._kernels.lasso.penalty cimport Penalty
from fastreg._kernels.lasso.working_set cimport WorkingSet
from fastreg._kernels.threads cimport Status


cdef struct Screen:
    # A column's pull is within `doubt` of `estimate`, at the residual `seen`.
    double* estimate
    double* doubt
    double* seen
    float* rounded
    bint current  # whether the estimates belong to the loss now set
    # From `nominate`:
    Py_ssize_t* nominees
    double* scores


cdef Status open_screen(Screen* screen, const WorkingSet* work) noexcept nogil
cdef void close_screen(Screen* screen) noexcept nogil

# Bring the bounds to the settled residual, and tighten those that do not prove a column out.
cdef Status scan(Screen* screen, const WorkingSet* work, const Penalty* penalty) noexcept nogil

# List the columns whose estimates, widened by their doubt if `cautious`, violate optimality.
# Returns their number. A score is the violation over the column's norm.
cdef Py_ssize_t nominate(Screen* screen, const WorkingSet* work, const Penalty* penalty,
                         bint cautious) noexcept nogil

# Keep the `most` items with the highest scores, in their order. `scores` has room for 2·count.
cdef Py_ssize_t keep_best(Py_ssize_t* items, double* scores, Py_ssize_t count,
                          Py_ssize_t most) noexcept nogil
