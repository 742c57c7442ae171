"""Among solutions that fit equally well, the shortest, for callers without Python."""
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from fastreg._kernels.linear.normal_equations cimport is_dependent, null_vector
from fastreg._kernels.simd cimport fr_axpy, fr_dot

cdef enum:
    ROUNDS = 3

cdef double ROUNDING = 1e-13  # of the predictions, relative to their terms
# How much larger than the given solution's the terms of the shortest may be.
cdef double GROWTH_OF_SPREAD = 1e10, GROWTH_OF_OFFSET = 1e3
GROWTH = GROWTH_OF_SPREAD, GROWTH_OF_OFFSET


cdef void project_out(Py_ssize_t p, const double* basis, Py_ssize_t count,
                      double* v) noexcept nogil:
    """Gram-Schmidt, twice over."""
    cdef const double* direction
    cdef Py_ssize_t k
    for k in range(2 * count):
        direction = basis + k % count * p
        fr_axpy(p, -fr_dot(p, direction, v), direction, v)


cdef void scale_to_unit_length(Py_ssize_t p, double* v) noexcept nogil:
    cdef double largest = 0, length
    cdef Py_ssize_t j
    for j in range(p):
        largest = max(largest, fabs(v[j]))
    for j in range(p):
        v[j] /= largest
    length = sqrt(fr_dot(p, v, v))
    for j in range(p):
        v[j] /= length


cdef double terms(const System* system, const double* coef, double spread,
                  double offset) noexcept nogil:
    """Σ |coef|·(spread·the column's norm about its shift + offset·the norm of that shift)"""
    cdef Py_ssize_t j, lead = system.lead
    cdef double total = 0
    offset *= system.norm[0] if lead else 0
    for j in range(system.size - lead):
        total += fabs(coef[j]) * (spread * system.norm[lead + j] + offset * fabs(system.shift[j]))
    return total


cdef double find_unmet(System* system, const double* given, const double* found, double* unmet,
                       double* v) noexcept nogil:
    """What the kept columns of `found`, and its intercept, lack for predicting as `given` does."""
    cdef Py_ssize_t j, p = system.size - system.lead
    cdef double intercept = 0
    memcpy(unmet, given, p * sizeof(double))
    fr_axpy(p, -1, found, unmet)
    for j in range(p):
        if is_dependent(system, j) and unmet[j]:
            intercept -= unmet[j] * null_vector(system, j, v)
            fr_axpy(p, -unmet[j], v, unmet)
    return intercept


cdef void shorten(System* system, double* coef, double* intercept, double* scratch) noexcept nogil:
    cdef Py_ssize_t j, _, k = 0, p = system.size - system.lead
    cdef double* found = scratch
    cdef double* unmet = found + p
    cdef double* v = unmet + p
    cdef double* basis = v + p
    for j in range(p):
        if is_dependent(system, j):
            null_vector(system, j, basis + k * p)
            project_out(p, basis, k, basis + k * p)
            scale_to_unit_length(p, basis + k * p)
            k += 1
        found[j], unmet[j] = 0, coef[j]
    if k == 0:
        return
    # Refined, since a large coefficient's rounding spills into the small ones. What the last round
    # leaves unmet is made up on the kept columns, at some cost in length.
    cdef double change = 0
    for _ in range(ROUNDS):
        project_out(p, basis, k, unmet)
        fr_axpy(p, 1, unmet, found)
        change = find_unmet(system, coef, found, unmet, v)
        if terms(system, unmet, 1, 0) <= ROUNDING * terms(system, found, 1, 0):
            break
    else:
        fr_axpy(p, 1, unmet, found)
    if terms(system, found, 1, 1) <= terms(system, coef, GROWTH_OF_SPREAD, GROWTH_OF_OFFSET):
        memcpy(coef, found, p * sizeof(double))
        intercept[0] += change
