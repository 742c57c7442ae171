"""Least squares and ridge for tall X, in the cheapest of three ways that is accurate.

1. One pass for the Gram matrix, and Cholesky.
2. If the error bound is too wide, refinement with double-double residuals: a pass per step.
3. If that cannot converge, the Gram matrix and Cholesky in double-double.
"""
from collections import namedtuple

import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastreg._kernels.cholesky cimport CHOLESKY_PANEL, back_solve, forward_solve
from fastreg._kernels.columns cimport column_ranges
from fastreg._kernels.design cimport Design, Matrix, Panel, dense_matrix, doubles, panel_of
from fastreg._kernels.double_double cimport Pair, accumulate, accumulate_product, exact_sum
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.linear.normal_equations cimport (
    close_system, factor_precisely, factor_quickly, factor_totals, is_dependent, null_vector,
    open_system, open_system_for,
)
from fastreg._kernels.linear.residuals cimport Residuals, residual_sums
from fastreg._kernels.linear.totals cimport Totals, view_totals
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, check

cnp.import_array()

# X[:, columns]·values + intercept is zero. `sizes` are the column_sizes of all X.
NullVector = namedtuple("NullVector", "columns values intercept sizes")

cdef enum:
    SMALL_ELEMENTS = 32768  # up to this size of X, every digit is worth its cost
    MOST_REFINEMENTS = 6

cdef double REFINABLE = 1e-4  # the worst contraction worth iterating with
cdef double STRAINED = 1e-8  # beyond this, even double-double normal equations lose digits
cdef double FACTOR_ERROR = 2e-11  # for each column, as the bound outgrows the actual error
# Bounds on the error of a large fit: of the coefficients as a whole, and of each one relative to
# itself or to its standard error. Actual errors are some ten times smaller.
cdef double OVERALL_ERROR = 1e-11
cdef double SINGLE_ERROR = 1e-8


cdef inline bint is_small(const System* system) noexcept nogil:
    return system.data.X.n * system.data.X.p <= SMALL_ELEMENTS


cdef double add_step(System* system, double* step, double* coef, double* intercept) noexcept nogil:
    """Add a step given for the shifted unit-norm columns, and return its length."""
    cdef Py_ssize_t j, lead = system.lead, p = system.data.X.p
    cdef double length = sqrt(fr_dot(system.size, step, step))
    if not isfinite(length):
        return length
    for j in range(system.size):
        step[j] = step[j] / system.norm[j] if step[j] else 0
    for j in range(p):
        coef[j] += step[lead + j]
    if lead:
        intercept[0] += step[0] - fr_dot(p, system.shift, step + 1)
    return length


cdef bint is_accurate(const System* system, Py_ssize_t target, const double* coef,
                      double step_length) noexcept nogil:
    cdef const double* projected = system.R + (system.size + target) * system.ld
    cdef double norm = system.norm[system.size + target], part
    cdef double error = system.contraction * step_length, size = norm, smallest = INFINITY
    cdef Py_ssize_t j
    for j in range(system.data.X.p):
        part = fabs(coef[j]) * system.norm[system.lead + j]
        size = max(size, part)
        if part > error:  # anything less is zero, as nearly as the data can say
            smallest = min(smallest, part)
    if is_small(system):
        return error <= 1e-6 * DBL_EPSILON * size or step_length <= 4 * DBL_EPSILON * size
    cdef double unexplained = max(1 - fr_dot(system.size, projected, projected), 0)
    cdef double standard_error = norm * sqrt(unexplained / system.data.X.n)
    return error <= min(OVERALL_ERROR * size, SINGLE_ERROR * max(smallest, standard_error))


cdef void find_step(System* system, const double* hi, const double* lo, const double* coef,
                    double* step) noexcept nogil:
    """Solve for the correction, given one target's residual sums."""
    cdef Py_ssize_t j, lead = system.lead
    cdef Pair gradient, total = exact_sum(hi[1], lo[1])
    if lead:
        step[0] = total.hi
    for j in range(system.data.X.p):
        gradient = Pair(hi[2 + j], lo[2 + j])
        if lead:
            accumulate_product(&gradient.hi, &gradient.lo, -system.shift[j], total.hi)
            accumulate(&gradient.hi, &gradient.lo, 0, -system.shift[j] * total.lo)
        if system.penalty:
            accumulate_product(&gradient.hi, &gradient.lo, -system.penalty[j], coef[j])
        step[lead + j] = gradient.hi + gradient.lo
        if coef[j] == 0 and system.R[(lead + j) * (system.ld + 1)] > 1 - 4 * DBL_EPSILON:
            step[lead + j] = 0  # a penalised constant, whose gradient is only rounding
    for j in range(system.size):
        step[j] = step[j] / system.norm[j] if system.norm[j] else 0
    forward_solve(system.size, system.R, system.ld, step)
    back_solve(system.size, system.R, system.ld, step)


cdef Status refine(System* system, double* coef, double* intercept, bint* finite) noexcept nogil:
    cdef const Regression* data = system.data
    cdef Py_ssize_t t, _, p = data.X.p, k = data.Y.p
    cdef double* sums = <double*> malloc(2 * k * (p + 2) * sizeof(double))
    if sums == NULL:
        return OUT_OF_MEMORY
    cdef Residuals job = Residuals(data.X, data.Y, data.weights, k, coef, intercept, True, NULL)
    cdef double length
    cdef bint accurate
    cdef Status status = OK
    for _ in range(MOST_REFINEMENTS):
        status, accurate = residual_sums(job, sums), True
        for t in range(k if status == OK else 0):
            find_step(system, sums + t * (p + 2), sums + (k + t) * (p + 2), coef + t * p,
                      system.scratch)
            length = add_step(system, system.scratch, coef + t * p, intercept + t)
            finite[0] &= isfinite(length) != 0
            accurate &= is_accurate(system, t, coef + t * p, length)
        if accurate or not finite[0]:
            break
    free(sums)
    return status


cdef Status solve_quickly(System* system, double* coef, double* intercept,
                          bint* solved) noexcept nogil:
    cdef Py_ssize_t j, t, p = system.data.X.p
    cdef double norm, length
    cdef bint accurate = True
    for t in range(system.data.Y.p):
        norm = system.norm[system.size + t]
        for j in range(system.size):
            system.scratch[j] = norm * system.R[(system.size + t) * system.ld + j]
        back_solve(system.size, system.R, system.ld, system.scratch)
        for j in range(p):
            coef[t * p + j] = 0
        intercept[t] = system.shift[p + t]
        length = add_step(system, system.scratch, coef + t * p, intercept + t)
        accurate &= is_accurate(system, t, coef + t * p, length + norm)
    return OK if accurate else refine(system, coef, intercept, solved)


cdef Status confirm_constants(System* system, const Matrix* X, Py_ssize_t first,
                              bint* confirmed) noexcept nogil:
    """A norm of zero may mean values whose squares underflow."""
    cdef Py_ssize_t j
    cdef bint any_zero = False
    for j in range(X.p):
        any_zero |= system.norm[system.lead + first + j] == 0
    if not any_zero:
        return OK
    cdef double* ranges = <double*> malloc(2 * X.p * sizeof(double))
    if ranges == NULL:
        return OUT_OF_MEMORY
    cdef Status status = column_ranges(X, system.data.weights, ranges)
    for j in range(X.p):
        if system.norm[system.lead + first + j] == 0:
            confirmed[0] &= ranges[j] == ranges[X.p + j] == system.shift[first + j]
    free(ranges)
    return status


cdef Status confirm_dependence(System* system, bint* confirmed) noexcept nogil:
    """float64 sums cannot tell dependent from nearly so. Exact residuals can."""
    cdef const Regression* data = system.data
    cdef Py_ssize_t i, j, t, p = data.X.p, k = 0
    cdef const double* norm = system.norm + system.lead
    for j in range(p):
        k += is_dependent(system, j) and norm[j] > 0
    if k == 0 or k > 8 + p // 8:  # with so many, starting again in double-double is cheaper
        confirmed[0] &= k == 0
        return OK
    cdef double* vectors = <double*> malloc(k * (3 * p + 6) * sizeof(double))
    if vectors == NULL:
        return OUT_OF_MEMORY
    cdef double* intercepts = vectors + k * p
    cdef double* allowed = intercepts + k
    cdef double* sums = allowed + k
    t = 0
    for j in range(p):
        if is_dependent(system, j) and norm[j] > 0:
            intercepts[t] = null_vector(system, j, vectors + t * p)
            allowed[t] = (system.tolerance[system.lead + j] * norm[j]) ** 2
            for i in range(p if system.penalty else 0):
                allowed[t] -= system.penalty[i] * vectors[t * p + i] ** 2
            t += 1
    cdef Status status = residual_sums(
        Residuals(data.X, NULL, data.weights, k, vectors, intercepts, False, NULL), sums
    )
    for t in range(k):
        confirmed[0] &= sums[t * (p + 2)] <= allowed[t]
    free(vectors)
    return status


cdef Status solve_least_squares(System* system, bint accurate_factor, double* coef,
                                double* intercept) noexcept nogil:
    cdef const Regression* data = system.data
    cdef Status status = factor_quickly(system)
    cdef double allowed = REFINABLE
    if accurate_factor:
        allowed = 0 if is_small(system) else FACTOR_ERROR * system.size
    cdef bint solved = system.contraction < allowed
    if status == OK and solved:
        status = confirm_constants(system, data.X, 0, &solved)
    if status == OK and solved:
        status = confirm_constants(system, data.Y, data.X.p, &solved)
    if status == OK and solved:
        status = confirm_dependence(system, &solved)
    if status == OK and solved:
        status = solve_quickly(system, coef, intercept, &solved)
    if status != OK or solved:
        return status

    status = factor_precisely(system, coef, intercept)
    # The roots of the weights were rounded. Steps that overflow are simply not taken.
    if status == OK and (0 if data.weights else STRAINED) < system.contraction < REFINABLE:
        solved = True
        status = refine(system, coef, intercept, &solved)
    return status


cdef column_sizes(System* system):
    """For each column of X, its norm about the shift, and that of the shift."""
    cdef Py_ssize_t j, p = system.size - system.lead
    sizes = np.empty((2, p))
    for j in range(p):
        doubles(sizes)[j] = system.norm[system.lead + j]
        doubles(sizes)[p + j] = fabs(system.shift[j]) * system.norm[0] if system.lead else 0
    return sizes


cdef list null_vectors(System* system):
    cdef Py_ssize_t j, p = system.size - system.lead
    cdef double* v
    found, sizes = [], None
    for j in range(p):
        if is_dependent(system, j):
            vector = np.empty(p)
            v = doubles(vector)
            intercept = null_vector(system, j, v)
            support = np.flatnonzero(vector)
            sizes = column_sizes(system) if sizes is None else sizes
            found.append(NullVector(support, vector[support], intercept, sizes))
    return found


cdef tuple copy_factor(System* system):
    cdef Py_ssize_t i, j, size = system.size, ld = system.ld
    cdef cnp.npy_intp[3] shape = [size, ld, ld - system.lead]
    factor = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, True)
    shift = cnp.PyArray_EMPTY(1, shape + 2, cnp.NPY_DOUBLE, False)
    cdef double* R = doubles(factor)
    for j in range(ld):
        for i in range(min(j + 1, size)):
            R[j * size + i] = system.R[j * ld + i] * system.norm[j]
    memcpy(doubles(shift), system.shift, shape[2] * sizeof(double))
    return factor, shift, system.contraction


def least_squares(Design design, cnp.ndarray y, weights, penalty, bint fit_intercept,
                  bint want_factor=False, bint accurate_factor=False):
    """(coef, intercept, null vectors, factor) for one- or two-dimensional y.

    Each dependent column has coefficient zero and a NullVector, whose last column is
    that one. The factor, on request, is ([R QᵀY], the shifts of X and Y,
    the relative error of a solve with R).
    """
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, design.n)
    cdef Regression data = Regression(design.matrix(), &Y, doubles(weights), fit_intercept)
    cdef int several = cnp.PyArray_NDIM(y) == 2
    cdef cnp.npy_intp[2] shape = [Y.p, design.p]
    coef = cnp.PyArray_EMPTY(1 + several, shape + 1 - several, cnp.NPY_DOUBLE, False)
    intercepts = np.empty(Y.p) if several else None
    cdef double only_intercept
    cdef double* intercept = doubles(intercepts) if several else &only_intercept
    cdef double* slopes = doubles(coef)

    cdef System system
    check(open_system(&system, &data, doubles(penalty)))
    try:
        if system.ld > CHOLESKY_PANEL:
            with serial_blas(), nogil:
                status = solve_least_squares(&system, accurate_factor, slopes, intercept)
        else:
            with nogil:
                status = solve_least_squares(&system, accurate_factor, slopes, intercept)
        check(status)
        return (
            coef,
            intercepts if several else only_intercept,
            null_vectors(&system),
            copy_factor(&system) if want_factor else None,
        )
    finally:
        close_system(&system)


def solve_totals(memory, bint fit_intercept, Py_ssize_t p, Py_ssize_t k, penalty):
    """As `least_squares` with k targets and the factor, from totals, which it overwrites."""
    cdef Totals totals = view_totals(doubles(memory), fit_intercept, p, fit_intercept + p + k)
    coef, intercepts = np.empty((k, p)), np.empty(k)
    cdef double* slopes = doubles(coef)
    cdef double* intercept = doubles(intercepts)
    cdef System system
    check(open_system_for(&system, &totals, doubles(penalty)))
    try:
        with nogil:
            status = factor_totals(&system, &totals, slopes, intercept)
        check(status)
        return coef, intercepts, null_vectors(&system), copy_factor(&system)
    finally:
        close_system(&system)
