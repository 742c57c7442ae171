# Cyclic coordinate descent on a working set, with Anderson extrapolation.
from fastreg._kernels.lasso.working_set cimport WorkingSet
from fastreg._kernels.threads cimport Status


cdef struct Sweeps:
    # Stop once no violation of optimality, over its column's norm, exceeds `target`, or `forcing`
    # times the worst of the first sweep.
    double target, forcing
    double most  # sweeps
    # Out:
    double done
    bint solved


cdef Status run_sweeps(WorkingSet* work, Sweeps* sweeps) noexcept nogil

# About how long a sweep takes.
cdef double sweep_nanoseconds(const WorkingSet* work) noexcept nogil
