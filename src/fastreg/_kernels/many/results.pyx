"""The results of many fits, and the last steps of those that the batches leave to a System."""
import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, fabs, sqrt
from libc.string cimport memset

from fastreg._kernels.cholesky cimport forward_solve
from fastreg._kernels.design cimport doubles
from fastreg._kernels.linear.minimum_norm cimport shorten
from fastreg._kernels.linear.normal_equations cimport is_dependent, null_vector
from fastreg._kernels.simd cimport fr_dot

cnp.import_array()

cdef double NEGLIGIBLE = 1e-12  # of the offsets that a null vector's intercept is the sum of


cdef fr_fits fits_of(object result, double alpha, double min_rows) except *:
    return fr_fits(
        result.coef.shape[1], result.fit_intercept, alpha, min_rows, doubles(result.coef),
        doubles(result.intercept), doubles(result.se), doubles(result.intercept_se),
        <int32_t*> cnp.PyArray_DATA(result.rank), <int32_t*> cnp.PyArray_DATA(result.nobs),
    )


cdef object aligned_zeros(Py_ssize_t threads, Py_ssize_t size):
    memory = np.zeros(threads * size + 8)
    cdef Py_ssize_t skip = -<size_t> doubles(memory) % 64 // 8
    return memory[skip : skip + threads * size]


cdef void find_errors(System* system, const fr_fits* fits, Py_ssize_t index, double rows,
                      double residual_norm, double* v) noexcept nogil:
    """A variance is ‖R⁻ᵀa‖² for the combination a of the shifted unit-norm columns."""
    cdef Py_ssize_t j, p = fits.p, lead = system.lead, size = system.size
    cdef double* se = fits.se + index * p
    cdef double freedom = rows - lead - fits.rank[index], intercept_se = 0
    for j in range(p):
        se[j] = NAN
        if not is_dependent(system, j):
            memset(v, 0, size * sizeof(double))
            v[lead + j] = 1
            forward_solve(size, system.R, system.ld, v)
            se[j] = sqrt(fr_dot(size, v, v)) / system.norm[lead + j]
            freedom += fits.alpha * se[j] * se[j]
    if lead:
        v[0] = 1 / system.norm[0]
        for j in range(p):
            v[1 + j] = 0 if is_dependent(system, j) else -system.shift[j] / system.norm[1 + j]
        forward_solve(size, system.R, system.ld, v)
        intercept_se = sqrt(fr_dot(size, v, v))
    cdef double sigma = residual_norm / sqrt(freedom) if freedom > FR_LEAST_FREEDOM else NAN
    for j in range(p):
        se[j] *= sigma
    fits.intercept_se[index] = intercept_se * sigma


cdef bint note_tie(System* system, const fr_fits* fits, Py_ssize_t index,
                   const double* v) noexcept nogil:
    """Whether a null vector ties several columns. Those then have no standard error."""
    cdef Py_ssize_t j, columns = 0, p = fits.p
    cdef double offsets = 0
    for j in range(p):
        if v[j]:
            columns += 1
            offsets += fabs(v[j]) * (
                fabs(system.shift[j]) + system.norm[system.lead + j] / system.norm[0]
            )
            if fits.se:
                fits.se[index * p + j] = NAN
    if fits.se and columns > 1 and fabs(v[p]) > NEGLIGIBLE * offsets:
        fits.intercept_se[index] = NAN
    return columns > 1


cdef void finish_fit(System* system, const fr_fits* fits, Py_ssize_t index, double rows,
                     double residual_norm, double* scratch) noexcept nogil:
    cdef Py_ssize_t j, p = fits.p
    cdef bint tied = False
    cdef double* v = scratch
    fits.rank[index] = p
    for j in range(p):
        fits.rank[index] -= is_dependent(system, j)
    if fits.se:
        find_errors(system, fits, index, rows, residual_norm, scratch)
    for j in range(p):
        if is_dependent(system, j):
            v[p] = null_vector(system, j, v)
            tied |= note_tie(system, fits, index, v)
    if tied:
        shorten(system, fits.coef + index * p, fits.intercept + index, scratch)
