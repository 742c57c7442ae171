from fastreg._kernels.robust.huber_system cimport HuberSystem
from fastreg._kernels.threads cimport Status


cdef struct Progress:
    Py_ssize_t n_iter, max_iter  # the steps of all methods so far, and their limit
    bint converged


# Move x to within `tolerance` standard errors of the optimum; `near` says that it starts close.
# Gives up, unconverged, where the kinks keep cutting steps short.
cdef Status huber_newton(HuberSystem* system, bint near, double tolerance, double* x,
                         Progress* progress) noexcept nogil
