# Scalar double-double arithmetic: a Pair is the unevaluated sum hi + lo, good to about 31 digits.
from libc.math cimport fma, sqrt


cdef struct Pair:
    double hi
    double lo


cdef inline Pair exact_sum(double a, double b) noexcept nogil:
    cdef Pair s
    s.hi = a + b
    cdef double taken = s.hi - a
    s.lo = (a - (s.hi - taken)) + (b - taken)
    return s


cdef inline void accumulate(double* hi, double* lo, double x, double x_lo) noexcept nogil:
    cdef Pair s = exact_sum(hi[0], x)
    hi[0] = s.hi
    lo[0] += s.lo + x_lo


cdef inline void accumulate_product(double* hi, double* lo, double a, double b) noexcept nogil:
    cdef double product = a * b
    accumulate(hi, lo, product, fma(a, b, -product))


cdef inline void accumulate_pairs(double* hi, double* lo, Pair a, Pair b) noexcept nogil:
    accumulate_product(hi, lo, a.hi, b.hi)
    lo[0] += a.hi * b.lo + a.lo * b.hi


cdef inline Pair quotient(Pair a, Pair b) noexcept nogil:
    cdef double q = a.hi / b.hi
    return exact_sum(q, (fma(-q, b.hi, a.hi) + a.lo - q * b.lo) / b.hi)


cdef inline Pair square_root(Pair a) noexcept nogil:
    cdef double root = sqrt(a.hi)
    return exact_sum(root, (fma(-root, root, a.hi) + a.lo) / (2 * root))
