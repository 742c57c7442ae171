"""Fits inside a host that has threads of its own: compiled code, or a Dask worker."""

cdef extern from * nogil:
    "static _Thread_local int fr_thread_limit;"
    int fr_thread_limit


cdef int thread_limit() noexcept nogil:
    return fr_thread_limit


cdef int swap_thread_limit(int limit) noexcept nogil:
    global fr_thread_limit
    cdef int before = fr_thread_limit
    fr_thread_limit = limit
    return before


def call_on_one_thread(function, *arguments):
    """function(*arguments), whose kernels start no threads."""
    cdef int before = swap_thread_limit(1)
    try:
        return function(*arguments)
    finally:
        swap_thread_limit(before)
