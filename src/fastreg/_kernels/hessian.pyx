"""Damped Cholesky factorisation of a Hessian."""
from libc.math cimport frexp, isfinite, ldexp
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastreg._kernels.cholesky cimport back_solve, cholesky, forward_solve, inverse_norm
from fastreg._kernels.threads cimport NOT_FINITE, OK, OUT_OF_MEMORY

cdef double ROUNDING = 4e-15  # a smaller relative pivot is noise
cdef double FIRST_DAMPING = 1e-13


cdef Status open_hessian(Hessian* hessian, Py_ssize_t size) noexcept nogil:
    hessian.size, hessian.least_pivot = size, 1
    hessian.H = <double*> malloc((2 * size * size + 1) * sizeof(double))
    hessian.R = hessian.H + size * size
    return OK if hessian.H else OUT_OF_MEMORY


cdef void close_hessian(Hessian* hessian) noexcept nogil:
    free(hessian.H)
    hessian.H = NULL


cdef bint is_negligible(void* context, const double* R, Py_ssize_t ld, Py_ssize_t j,
                        double pivot) noexcept nogil:
    cdef Hessian* hessian = <Hessian*> context
    cdef double diagonal = hessian.H[j * (ld + 1)]
    if diagonal <= 0:
        return True
    cdef double share = pivot / diagonal if pivot > ROUNDING * diagonal else 0
    hessian.least_pivot = min(hessian.least_pivot, share)
    return share == 0


cdef Status factor_hessian(Hessian* hessian) noexcept nogil:
    cdef Py_ssize_t j, size = hessian.size
    cdef double damping = 0
    cdef Status status
    for j in range(size):
        if not isfinite(hessian.H[j * (size + 1)]):
            return NOT_FINITE
    while damping < 1e6:
        for j in range(size):
            memcpy(hessian.R + j * size, hessian.H + j * size, (j + 1) * sizeof(double))
            hessian.R[j * (size + 1)] *= 1 + damping
        hessian.least_pivot = 1
        status = cholesky(size, hessian.R, size, is_negligible, hessian)
        if status != OK or hessian.least_pivot > 0:
            if damping:
                hessian.least_pivot = 0
            return status
        damping = max(100 * damping, FIRST_DAMPING)
    return NOT_FINITE


cdef void scale_factor(Hessian* hessian, int sign) noexcept nogil:
    """Multiply or divide each column of R by about its norm: a power of two, which is exact."""
    cdef Py_ssize_t i, j
    cdef int exponent
    cdef double scale
    for j in range(hessian.size):
        frexp(hessian.H[j * (hessian.size + 1)], &exponent)
        scale = ldexp(1, sign * (exponent // 2))
        for i in range(j + 1):
            hessian.R[j * hessian.size + i] *= scale


cdef double hessian_condition(Hessian* hessian, double* scratch) noexcept nogil:
    scale_factor(hessian, -1)
    cdef double condition = inverse_norm(hessian.size, hessian.R, hessian.size, scratch)
    scale_factor(hessian, 1)
    return condition


cdef void newton_step(const Hessian* hessian, const double* gradient, double* step) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(hessian.size):
        step[j] = -gradient[j]
    forward_solve(hessian.size, hessian.R, hessian.size, step)
    back_solve(hessian.size, hessian.R, hessian.size, step)
