"""Factor the normal equations, and decide the rank.

A column is dependent if what the earlier columns leave of it is no more than the rounding of the
data explains: with x_j ≈ Σ c_k·x_k, the rounding of x_j plus Σ |c_k|·(the rounding of x_k).
The rule does not depend on units, and on offsets only as far as they cost the data digits.
"""
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.cholesky cimport (
    back_solve, cholesky, forward_solve, inverse_norm, precise_back_solve, precise_cholesky,
    precise_forward_solve,
)
from fastreg._kernels.columns cimport column_ranges
from fastreg._kernels.design cimport FLOAT32, Matrix
from fastreg._kernels.double_double cimport Pair, accumulate, accumulate_product, exact_sum
from fastreg._kernels.gram cimport precise_regression_gram, regression_gram
from fastreg._kernels.passes cimport estimate_means
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef double VALUE_ROUNDING = 2 * DBL_EPSILON  # relative to the values, offset included
cdef double SPREAD_ROUNDING = 64 * DBL_EPSILON  # relative to their spread; covers 15-digit text
cdef double NEARLY_DEPENDENT = 1e-3  # relative residual
cdef double PRECISE_ROUNDING = 1e-30
cdef double SAFE_SQUARES = 1e200  # sums of squares beyond this or its inverse need rescaling


cdef Status open_system(System* system, const Regression* data,
                        const double* penalty) noexcept nogil:
    system.data, system.penalty, system.lead = data, penalty, data.fit_intercept
    system.size = system.lead + data.X.p
    cdef Py_ssize_t ld = system.size + data.Y.p
    system.ld = ld
    system.R = <double*> malloc((ld * (ld + 6) + 1) * sizeof(double))
    if system.R == NULL:
        return OUT_OF_MEMORY
    system.shift = system.R + ld * ld
    system.norm = system.shift + ld
    system.tolerance = system.norm + ld
    system.rounding = system.tolerance + ld
    system.float32_rounding = system.rounding + ld
    system.scratch = system.float32_rounding + ld
    return OK


cdef void close_system(System* system) noexcept nogil:
    free(system.R)
    system.R = NULL


cdef void measure_columns(System* system, const double* unit) noexcept nogil:
    """Set the norms and the rounding of the columns from the Gram matrix in R."""
    cdef const Matrix* X = system.data.X
    cdef Py_ssize_t j, k, at
    cdef double magnitude
    for j in range(system.ld):
        system.norm[j] = sqrt(system.R[j * (system.ld + 1)])
        system.rounding[j] = SPREAD_ROUNDING * system.norm[j]
        system.float32_rounding[j] = 0
    for k in range(X.n_panels):
        for j in range(X.panels[k].first, X.panels[k].first + X.panels[k].width):
            at = system.lead + j
            magnitude = system.norm[at]
            if system.lead:
                magnitude += fabs(system.shift[j]) * (unit[j] if unit else 1) * system.norm[0]
            system.rounding[at] += VALUE_ROUNDING * magnitude
            if X.panels[k].kind == FLOAT32:
                system.float32_rounding[at] = FLT_EPSILON * magnitude
    system.coarsest_rounding = 0


cdef bint within_rounding(void* context, const double* R, Py_ssize_t ld, Py_ssize_t j,
                          double pivot) noexcept nogil:
    cdef System* system = <System*> context
    cdef double norm = system.norm[j], spread = norm * norm, size = norm
    cdef double tolerance = system.rounding[j], float32_tolerance = system.float32_rounding[j]
    cdef double* c = system.scratch
    cdef Py_ssize_t k
    system.tolerance[j] = 0
    if norm == 0:
        return True
    cdef double coarsest = max(system.coarsest_rounding, tolerance / norm)
    if not pivot > max(NEARLY_DEPENDENT, 100 * coarsest) ** 2 * spread:
        memcpy(c, R + j * ld, j * sizeof(double))
        back_solve(j, R, ld, c)
        for k in range(j):
            size += fabs(c[k]) * system.norm[k]
            tolerance += fabs(c[k]) * system.rounding[k]
            float32_tolerance += fabs(c[k]) * system.float32_rounding[k]
        # A float32 column that varies only in its last bits is kept, as it would be in float64.
        if system.lead and j:
            spread -= R[j * ld] ** 2
        tolerance = max(tolerance, min(float32_tolerance, NEARLY_DEPENDENT * sqrt(max(spread, 0))))
        system.tolerance[j] = tolerance / norm
        if not pivot > tolerance * tolerance + 4 * system.gram_rounding * size * size:
            return True
    system.coarsest_rounding = coarsest
    return False


cdef void normalise_factor(System* system) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double inverse
    cdef double* column
    for j in range(system.ld):
        column = system.R + j * system.ld
        inverse = 1 / system.norm[j] if system.norm[j] else 0
        for i in range(min(j + 1, system.size)):
            column[i] *= inverse


cdef Status factor_quickly(System* system) noexcept nogil:
    cdef const Regression* data = system.data
    cdef Py_ssize_t j, ld = system.ld
    cdef Status status = OK
    cdef double square
    system.contraction = INFINITY
    if data.fit_intercept:
        status = estimate_means(data.X, data.weights, system.shift)
        if status == OK:
            status = estimate_means(data.Y, data.weights, system.shift + data.X.p)
    else:
        memset(system.shift, 0, ld * sizeof(double))
    if status == OK:
        status = regression_gram(data, system.shift, system.R, &system.gram_rounding)
    if status != OK:
        return status

    for j in range(data.X.p if system.penalty else 0):
        system.R[(system.lead + j) * (ld + 1)] += system.penalty[j]
    for j in range(ld):
        square = system.R[j * (ld + 1)]
        if not (square == 0 or 1 / SAFE_SQUARES < square < SAFE_SQUARES):
            return OK
    measure_columns(system, NULL)
    status = cholesky(system.size, system.R, ld, within_rounding, system)
    if status == OK:
        for j in range(system.size, ld):
            forward_solve(system.size, system.R, ld, system.R + j * ld)
        normalise_factor(system)
        system.contraction = (system.gram_rounding * sqrt(<double> system.size)
                              * inverse_norm(system.size, system.R, ld, system.scratch))
    return status


cdef inline double inverse_power_of_two(double magnitude) noexcept nogil:
    cdef int exponent
    frexp(magnitude, &exponent)
    return ldexp(1, -max(exponent, -1000))


cdef Status choose_shifts_and_units(System* system, const Matrix* X, const double* penalty,
                                    double weight_unit, double* shift,
                                    double* unit) noexcept nogil:
    cdef Py_ssize_t j
    cdef double high, low, extent
    cdef double* ranges = <double*> malloc((2 * X.p + 1) * sizeof(double))
    if ranges == NULL:
        return OUT_OF_MEMORY
    cdef Status status = column_ranges(X, system.data.weights, ranges)
    for j in range(X.p if status == OK else 0):
        # Differences are exact between numbers within a factor of two. A column with a wider
        # range has no offset to speak of.
        high, low = ranges[j], ranges[X.p + j]
        if system.lead and (0 < high / 2 <= low or high <= low / 2 < 0):
            shift[j] = shift[j] if low <= shift[j] <= high else low
        else:
            shift[j] = 0
        extent = max(high - shift[j], shift[j] - low)
        if penalty:
            extent = max(extent, sqrt(penalty[j]) * sqrt(weight_unit))
        unit[j] = inverse_power_of_two(extent)
    free(ranges)
    return status


cdef double weight_unit_of(const Regression* data) noexcept nogil:
    cdef double heaviest = 0
    cdef Py_ssize_t i
    if data.weights == NULL:
        return 1
    for i in range(data.X.n):
        heaviest = max(heaviest, data.weights[i])
    return inverse_power_of_two(sqrt(max(heaviest, 1e-300))) ** 2


cdef void solve_precisely(System* system, double* lo, const double* unit, Py_ssize_t target,
                          double* coef, double* intercept) noexcept nogil:
    cdef Py_ssize_t j, p = system.data.X.p, column = (system.size + target) * system.ld
    cdef double* b_hi = system.scratch
    cdef double* b_lo = lo + column
    cdef double ratio
    precise_forward_solve(0, system.size, system.R, lo, system.ld, system.R + column, b_lo)
    memcpy(b_hi, system.R + column, system.size * sizeof(double))
    precise_back_solve(system.size, system.R, lo, system.ld, b_hi, b_lo)
    cdef Pair start = Pair(system.shift[p + target], 0)
    if system.lead:
        accumulate(&start.hi, &start.lo, b_hi[0] / unit[p + target], b_lo[0] / unit[p + target])
    for j in range(p):
        ratio = unit[j] / unit[p + target]
        coef[j] = b_hi[system.lead + j] * ratio
        accumulate_product(&start.hi, &start.lo, -system.shift[j], coef[j])
        start.lo -= system.shift[j] * (b_lo[system.lead + j] * ratio)
    intercept[0] = start.hi + start.lo


cdef Status factor_precisely(System* system, double* coef, double* intercept) noexcept nogil:
    cdef const Regression* data = system.data
    cdef Py_ssize_t j, at, p = data.X.p, ld = system.ld
    cdef double* lo = <double*> malloc((ld * (ld + 1) + 1) * sizeof(double))
    if lo == NULL:
        return OUT_OF_MEMORY
    cdef double* unit = lo + ld * ld
    cdef double weight_unit = weight_unit_of(data), root = sqrt(weight_unit)
    cdef Pair entry
    cdef Status status = choose_shifts_and_units(system, data.X, system.penalty, weight_unit,
                                                 system.shift, unit)
    if status == OK:
        status = choose_shifts_and_units(system, data.Y, NULL, 1, system.shift + p, unit + p)
    if status == OK:
        status = precise_regression_gram(data, system.shift, unit, weight_unit, system.R, lo)
    if status == OK:
        for j in range(p if system.penalty else 0):
            at = (system.lead + j) * (ld + 1)
            accumulate(system.R + at, lo + at,
                       system.penalty[j] * unit[j] * weight_unit * unit[j], 0)
        for at in range(ld * ld):
            entry = exact_sum(system.R[at], lo[at])
            system.R[at], lo[at] = entry.hi, entry.lo
        system.gram_rounding = PRECISE_ROUNDING
        measure_columns(system, unit)
        status = precise_cholesky(system.size, system.R, lo, ld, within_rounding, system)
    if status == OK:
        for j in range(data.Y.p):
            solve_precisely(system, lo, unit, j, coef + j * p, intercept + j)
        normalise_factor(system)
        for j in range(ld):
            system.norm[j] /= root * (unit[j - system.lead] if j >= system.lead else 1)
        system.contraction = DBL_EPSILON * sqrt(
            system.size * inverse_norm(system.size, system.R, ld, system.scratch)
        )
    free(lo)
    return status


cdef double null_vector(System* system, Py_ssize_t j, double* v) noexcept nogil:
    cdef Py_ssize_t k, lead = system.lead, at = lead + j
    cdef double* c = system.scratch
    memcpy(c, system.R + at * system.ld, at * sizeof(double))
    back_solve(at, system.R, system.ld, c)
    # Parts that rounding explains are dropped: on a column in tiny units they would be huge.
    cdef double negligible = system.tolerance[at]
    if system.gram_rounding > PRECISE_ROUNDING:
        negligible = max(negligible, system.contraction * sqrt(fr_dot(at, c, c)))
    memset(v, 0, system.data.X.p * sizeof(double))
    v[j] = 1
    for k in range(j):
        if fabs(c[lead + k]) > negligible:
            v[k] = -c[lead + k] * (system.norm[at] / system.norm[lead + k])
    if not lead:
        return 0
    return -c[0] * system.norm[at] / system.norm[0] - fr_dot(j + 1, v, system.shift)
