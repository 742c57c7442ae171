from fastreg._kernels.robust.huber_newton cimport Progress
from fastreg._kernels.robust.huber_system cimport HuberSystem
from fastreg._kernels.threads cimport Status

# Move x to the optimum in some 25 steps, however few the inliers. Takes five values per row.
cdef Status huber_interior(HuberSystem* system, double* x, Progress* progress) noexcept nogil
