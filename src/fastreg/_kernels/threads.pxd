# Status codes, the one parallel loop, and Ctrl-C. No other module touches OpenMP.

cdef enum Status:
    OK = 0
    OUT_OF_MEMORY
    INTERRUPTED
    NOT_FINITE  # the input holds NaN or infinity
    NOT_POSITIVE_DEFINITE

# `worker` is below the loop's thread count, and no two running tasks share one.
ctypedef Status (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

# The threads worth starting for work that takes one core this long. Always 1 inside a parallel
# loop and in a forked child. Only scheduling may depend on it, never the order of a sum.
cdef int threads_for(double nanoseconds) noexcept nogil

# Run tasks 0 … count - 1, handed out in order. After a failure the rest are skipped.
cdef Status parallel_for(Py_ssize_t count, int threads, Task task, void* job) noexcept nogil

# Whether to give up and return INTERRUPTED. Costs about 30 ns, on any thread.
cdef bint interrupted() noexcept nogil

# Raise the exception that a status stands for. Every kernel's status must end here.
cdef int check(Status status) except -1
