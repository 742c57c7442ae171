"""Factor the normal equations, and decide the rank.

A column is dependent if what the earlier columns leave of it is no more than the rounding of the
data explains: with x_j ≈ Σ c_k·x_k, the rounding of x_j plus Σ |c_k|·(the rounding of x_k).
The rule does not depend on units, and on offsets only as far as they cost the data digits.
"""
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, ldexp, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.cholesky cimport (
    back_solve, cholesky, forward_solve, inverse_norm, precise_back_solve, precise_cholesky,
    precise_forward_solve,
)
from fastreg._kernels.design cimport FLOAT32, Matrix
from fastreg._kernels.double_double cimport Pair, accumulate, accumulate_pairs
from fastreg._kernels.gram cimport regression_gram
from fastreg._kernels.linear.totals cimport penalise, sum_totals, totals_size, view_totals
from fastreg._kernels.passes cimport estimate_means
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef double VALUE_ROUNDING = 2 * DBL_EPSILON  # relative to the values, offset included
cdef double SPREAD_ROUNDING = 64 * DBL_EPSILON  # relative to their spread; covers 15-digit text
cdef double NEARLY_DEPENDENT = 1e-3  # relative residual
cdef double SAFE_SQUARES = 1e200  # sums of squares beyond this or its inverse need rescaling


cdef Status open_system(System* system, const Regression* data,
                        const double* penalty) noexcept nogil:
    system.data, system.penalty, system.lead = data, penalty, data.fit_intercept
    system.size = system.lead + data.X.p
    return allocate(system, system.size + data.Y.p)


cdef Status open_system_for(System* system, const Totals* totals,
                            const double* penalty) noexcept nogil:
    system.data, system.penalty, system.lead = NULL, penalty, totals.lead
    system.size = totals.lead + totals.p
    return allocate(system, totals.ld)


cdef Status allocate(System* system, Py_ssize_t ld) noexcept nogil:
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


cdef inline void measure(System* system, Py_ssize_t j, double square, double shift,
                         bint is_float32) noexcept nogil:
    """Set column j's norm and rounding. `shift` is in the column's unit."""
    cdef double norm = sqrt(square)
    system.norm[j] = norm
    cdef double magnitude = norm + fabs(shift) * system.norm[0] if norm else 0
    system.rounding[j] = SPREAD_ROUNDING * norm + VALUE_ROUNDING * magnitude
    system.float32_rounding[j] = FLT_EPSILON * magnitude if is_float32 else 0


cdef void measure_columns(System* system) noexcept nogil:
    cdef const Matrix* X = system.data.X
    cdef Py_ssize_t j, k, lead = system.lead, step = system.ld + 1
    for j in range(system.ld):
        measure(system, j, system.R[j * step], system.shift[j - lead] if j >= lead else 0, False)
    for k in range(X.n_panels):
        if X.panels[k].kind == FLOAT32:
            for j in range(X.panels[k].first, X.panels[k].first + X.panels[k].width):
                measure(system, lead + j, system.R[(lead + j) * step], system.shift[j], True)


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
    measure_columns(system)
    system.coarsest_rounding = 0
    status = cholesky(system.size, system.R, ld, within_rounding, system)
    if status == OK:
        for j in range(system.size, ld):
            forward_solve(system.size, system.R, ld, system.R + j * ld)
        normalise_factor(system)
        system.contraction = (system.gram_rounding * sqrt(<double> system.size)
                              * inverse_norm(system.size, system.R, ld, system.scratch))
    return status


cdef double solve_precisely(System* system, Totals* totals, Py_ssize_t column,
                            double* coef) noexcept nogil:
    """Solve for the target in this column, and return the intercept."""
    cdef Py_ssize_t j, ld = system.ld
    cdef double* b_hi = system.scratch
    cdef double* b_lo = totals.lo + column * ld
    cdef int scale
    precise_forward_solve(0, system.size, totals.hi, totals.lo, ld, totals.hi + column * ld, b_lo)
    memcpy(b_hi, totals.hi + column * ld, system.size * sizeof(double))
    precise_back_solve(system.size, totals.hi, totals.lo, ld, b_hi, b_lo)
    cdef Pair b, intercept = Pair(totals.shift[column], 0)
    for j in range(system.size):
        scale = <int> (totals.exponent[j] - totals.exponent[column])
        b = Pair(ldexp(b_hi[j], scale), ldexp(b_lo[j], scale))
        if j < system.lead:
            accumulate(&intercept.hi, &intercept.lo, b.hi, b.lo)
        else:
            coef[j - system.lead] = b.hi
            accumulate_pairs(&intercept.hi, &intercept.lo, b, Pair(-totals.shift[j], 0))
    return intercept.hi + intercept.lo


cdef Status factor_totals(System* system, Totals* totals, double* coef,
                          double* intercept) noexcept nogil:
    cdef Py_ssize_t j, ld = system.ld, size = system.size
    if system.penalty:
        penalise(totals, system.penalty)
    for j in range(ld):
        measure(system, j, totals.hi[j * (ld + 1)],
                ldexp(totals.shift[j], <int> (totals.exponent[j] - totals.exponent[0])),
                totals.is_float32[j] != 0)
    system.gram_rounding, system.coarsest_rounding = totals.rounding[0], 0
    cdef Status status = precise_cholesky(size, totals.hi, totals.lo, ld, within_rounding, system)
    if status != OK:
        return status
    for j in range(ld - size):
        intercept[j] = solve_precisely(system, totals, size + j, coef + j * totals.p)
    memcpy(system.R, totals.hi, ld * ld * sizeof(double))
    memcpy(system.shift, totals.shift + system.lead, (ld - system.lead) * sizeof(double))
    normalise_factor(system)
    for j in range(ld):
        system.norm[j] = ldexp(system.norm[j], -<int> totals.exponent[j])
    cdef double condition = size * inverse_norm(size, system.R, ld, system.scratch)
    system.contraction = max(DBL_EPSILON * sqrt(condition), system.gram_rounding * condition)
    return OK


cdef Status factor_precisely(System* system, double* coef, double* intercept) noexcept nogil:
    cdef double* memory = <double*> malloc(totals_size(system.ld) * sizeof(double))
    if memory == NULL:
        return OUT_OF_MEMORY
    cdef Totals totals = view_totals(memory, system.lead, system.data.X.p, system.ld)
    cdef Status status = sum_totals(system.data, &totals)
    if status == OK:
        status = factor_totals(system, &totals, coef, intercept)
    free(memory)
    return status


cdef double null_vector(System* system, Py_ssize_t j, double* v) noexcept nogil:
    cdef Py_ssize_t k, lead = system.lead, at = lead + j
    cdef double* c = system.scratch
    memcpy(c, system.R + at * system.ld, at * sizeof(double))
    back_solve(at, system.R, system.ld, c)
    # Parts that rounding explains are dropped: on a column in tiny units they would be huge.
    cdef double negligible = system.tolerance[at]
    if system.gram_rounding >= DBL_EPSILON:
        negligible = max(negligible, system.contraction * sqrt(fr_dot(at, c, c)))
    memset(v, 0, (system.size - lead) * sizeof(double))
    v[j] = 1
    for k in range(j):
        if fabs(c[lead + k]) > negligible:
            v[k] = -c[lead + k] * (system.norm[at] / system.norm[lead + k])
    if not lead:
        return 0
    return -c[0] * system.norm[at] / system.norm[0] - fr_dot(j + 1, v, system.shift)
