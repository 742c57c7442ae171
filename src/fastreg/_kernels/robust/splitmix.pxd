# SplitMix64 (Steele, Lea and Flood, 2014). Its whole state is one integer, so each task of a
# parallel loop can have a stream of its own, whichever thread runs it.
from libc.stdint cimport uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline Py_ssize_t next_below(uint64_t* state, Py_ssize_t n) noexcept nogil:
    """An integer from 0 to n - 1, for n under 2³²."""
    return ((next_bits(state) >> 32) * <uint64_t> n) >> 32


cdef inline double next_fraction(uint64_t* state) noexcept nogil:
    return <long long> (next_bits(state) >> 11) * (1.0 / 9007199254740992.0)
