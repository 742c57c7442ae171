# Counts of tasks, padded lengths and aligned addresses. No size is negative.


cdef inline Py_ssize_t ceil_div(Py_ssize_t size, Py_ssize_t each) noexcept nogil:
    return (size + each - 1) // each


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return ceil_div(size, step) * step


cdef inline double* cache_aligned(void* memory) noexcept nogil:
    """The first whole cache line, in memory that has 64 bytes to spare."""
    return <double*> ((<size_t> memory + 63) // 64 * 64)
