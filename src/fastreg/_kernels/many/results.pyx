"""The results of many fits, and the last steps of those that the batches leave to a System."""
import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, fabs, sqrt
from libc.string cimport memset

from fastreg._kernels.cholesky cimport forward_solve
from fastreg._kernels.design cimport doubles
from fastreg._kernels.linear.normal_equations cimport is_dependent, null_vector
from fastreg._kernels.simd cimport fr_axpy, fr_dot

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


cdef void project_out(Py_ssize_t p, const double* basis, Py_ssize_t count,
                      double* v) noexcept nogil:
    """Gram-Schmidt, twice over, on p coefficients that an intercept follows along."""
    cdef const double* direction
    cdef Py_ssize_t k
    for k in range(2 * count):
        direction = basis + k % count * (p + 1)
        fr_axpy(p + 1, -fr_dot(p, direction, v), direction, v)


cdef void scale_to_unit_length(Py_ssize_t p, double* v) noexcept nogil:
    cdef double largest = 0, length
    cdef Py_ssize_t j
    for j in range(p):
        largest = max(largest, fabs(v[j]))
    for j in range(p + 1):
        v[j] /= largest
    length = sqrt(fr_dot(p, v, v))
    for j in range(p + 1):
        v[j] /= length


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
    cdef Py_ssize_t j, ties = 0, p = fits.p
    cdef double* coef = fits.coef + index * p
    cdef double* v = scratch
    fits.rank[index] = p
    for j in range(p):
        fits.rank[index] -= is_dependent(system, j)
    if fits.se:
        find_errors(system, fits, index, rows, residual_norm, scratch)
    for j in range(p):
        if is_dependent(system, j):
            v[p] = null_vector(system, j, v)
            if note_tie(system, fits, index, v):
                project_out(p, scratch, ties, v)
                scale_to_unit_length(p, v)
                ties += 1
                v += p + 1
    if ties:
        v[p] = fits.intercept[index]
        for j in range(p):
            v[j] = coef[j]
        project_out(p, scratch, ties, v)
        fits.intercept[index] = v[p]
        for j in range(p):
            coef[j] = v[j]
