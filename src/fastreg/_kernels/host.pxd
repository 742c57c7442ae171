# What the program around a fit asks of it, thread by thread. threads.pyx obeys.

# A fit with a positive limit is embedded: it uses at most that many threads, and leaves signals to
# its host, so that it never takes the GIL. Zero is an ordinary fit.
cdef int thread_limit() noexcept nogil

# Set the calling thread's limit, and return the one before.
cdef int swap_thread_limit(int limit) noexcept nogil
