"""Where a generalised linear fit starts, and how it takes its steps."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isfinite, log, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport (
    Design, Matrix, doubles, list_dense_columns, load_rows, stored_row,
)
from fastreg._kernels.glm.family cimport FR_PREDICTOR, family_of, fr_family_values
from fastreg._kernels.glm.objective cimport (
    MOST_DIRECT, GlmObjective, close_objective, covariance_root, has_doubtful_rank, hessian_cost,
    open_objective, use_rows,
)
from fastreg._kernels.glm.sums cimport NO_CURVATURE, count_parameters, glm_sums, place
from fastreg._kernels.newton cimport BAD_START, CONVERGED, STALLED, Objective, minimize, new_search
from fastreg._kernels.simd cimport FR_PADDING, fr_dot, fr_sum
from fastreg._kernels.threads cimport (
    NOT_FINITE, NOT_POSITIVE_DEFINITE, OK, OUT_OF_MEMORY, check,
)

cnp.import_array()

OUTCOMES = ("converged", "out of iterations", "diverging", "stalled", "bad start")

cdef enum:
    MEDIAN_ROWS = 7
    RUN = 8  # consecutive rows in a sample: a cache line of a column
    SAMPLE_ITERATIONS = 12
    MOST_FOR_RANK = 2000  # unpenalised parameters whose Hessian is formed just to know the rank

cdef double SAMPLE_PIVOT = 1e-6  # a sample with a smaller one has missed something
# A negligible decrement: relative to a row's loss, and to all of it, where rounding sets in.
cdef double NEGLIGIBLE = 1e-9
cdef double NEGLIGIBLE_SHARE = 1e-12


cdef Status estimate_medians(const Glm* model, double* shift) noexcept nogil:
    cdef const Matrix* X = model.X
    cdef Py_ssize_t rows[MEDIAN_ROWS]
    cdef Py_ssize_t a, b, c, i, stop, count = 0
    for a in range(MEDIAN_ROWS):
        i, stop = X.n * a // MEDIAN_ROWS, X.n * (a + 1) // MEDIAN_ROWS
        while model.weights and i < stop and model.weights[i] == 0:
            i += 1
        if i < stop:
            rows[count] = stored_row(X, i)
            count += 1
    cdef double* values = <double*> malloc((X.n_dense + 1) * (FR_PADDING + 1) * sizeof(double))
    if values == NULL:
        return OUT_OF_MEMORY
    cdef Py_ssize_t* columns = <Py_ssize_t*> (values + X.n_dense * FR_PADDING)
    cdef double* v
    cdef Matrix sample = X[0]
    sample.rows = rows
    load_rows(&sample, 0, count, NULL, values, FR_PADDING)
    list_dense_columns(X, columns)
    for c in range(X.n_dense if count else 0):
        v = values + c * FR_PADDING
        for a in range(count // 2 + 1):
            for b in range(a + 1, count):
                v[a], v[b] = min(v[a], v[b]), max(v[a], v[b])
        shift[columns[c]] = v[count // 2]
    free(values)
    return OK


cdef double weighted_sum(Py_ssize_t n, const double* weights, const double* x) noexcept nogil:
    return fr_dot(n, weights, x) if weights else fr_sum(n, x)


cdef double null_intercepts(const Glm* model, double* intercepts) noexcept nogil:
    cdef Py_ssize_t c, i, n = model.X.n
    cdef double mean, total = fr_sum(n, model.weights) if model.weights else n
    memset(intercepts, 0, model.k * sizeof(double))
    for i in range(n if model.k > 1 else 0):
        intercepts[<Py_ssize_t> model.y[i]] += model.weights[i] if model.weights else 1
    if model.k > 1:
        for c in range(model.k):  # a class without weight starts low, and sinks from there
            intercepts[c] = log(max(intercepts[c] / total, 1e-12))
    else:
        mean = weighted_sum(n, model.weights, model.y) / total
        fr_family_values(&model.family, FR_PREDICTOR, 1, NULL, &mean, intercepts)
        if model.offset:
            intercepts[0] -= weighted_sum(n, model.weights, model.offset) / total
    return total


cdef Status null_loss(Glm model, const double* intercepts, double* loss) noexcept nogil:
    cdef Matrix no_columns = Matrix(model.X.n, 0, 0, 0, NULL, NULL, NULL, NULL, 0, NULL)
    cdef double* sums = <double*> malloc((2 + model.k) * sizeof(double))
    if sums == NULL:
        return OUT_OF_MEMORY
    model.X = &no_columns
    cdef Status status = glm_sums(&model, intercepts, NO_CURVATURE, NULL, sums)
    loss[0] = sums[0]
    free(sums)
    return status


cdef Py_ssize_t sample_size(const Glm* model) noexcept nogil:
    """Enough rows for a fair Hessian, or zero if that is most of them."""
    cdef Py_ssize_t count = max(50 * count_parameters(model), model.X.n // 40, 2000) // RUN * RUN
    return count if 4 * count <= model.X.n else 0


cdef bint prefers_hessian(const Glm* model) noexcept nogil:
    cdef double cost = hessian_cost(model), share = sample_size(model) / <double> model.X.n
    return count_parameters(model) <= MOST_DIRECT and (cost <= 30 or 0 < share * cost <= 30)


cdef Status fit_sample(GlmObjective* glm, double* x, bint* usable) noexcept nogil:
    """Fit some rows to within their sampling error, and leave their Hessian prepared."""
    cdef Glm whole = glm.model, part = glm.model
    cdef Py_ssize_t i, row = 0, count = sample_size(&whole)
    cdef double* y = <double*> malloc(4 * count * sizeof(double))
    if y == NULL:
        return OUT_OF_MEMORY
    cdef double* weights = y + count
    cdef double* offset = weights + count
    cdef Py_ssize_t* rows = <Py_ssize_t*> (offset + count)
    cdef double spacing = whole.X.n / <double> count
    cdef uint64_t state = 0
    for i in range(count):
        if i % RUN == 0:  # anywhere in its stratum, lest the rows have a period
            state = state * 6364136223846793005ULL + 1442695040888963407ULL
            row = <Py_ssize_t> (i * spacing) + (state >> 33) % <uint64_t> (RUN * (spacing - 1))
        rows[i], y[i] = stored_row(whole.X, row), whole.y[row]
        weights[i] = whole.weights[row] if whole.weights else 1
        offset[i] = whole.offset[row] if whole.offset else 0
        row += 1
    cdef Matrix X = whole.X[0]
    X.n, X.rows = count, rows
    part.X, part.y, part.weights = &X, y, weights
    if whole.offset:
        part.offset = offset

    cdef Search search = new_search(sqrt(0.2 * glm.objective.size), SAMPLE_ITERATIONS)
    cdef Objective unchanged = glm.objective
    cdef double least_pivot = glm.least_pivot
    use_rows(glm, &part, spacing)
    glm.least_pivot, glm.objective.curvature_cost, glm.objective.moves_rows = 0, 1, NULL
    cdef Status status = minimize(&glm.objective, &search, x)
    use_rows(glm, &whole, 1)
    glm.objective = unchanged
    usable[0] = status == OK and search.outcome == CONVERGED
    glm.least_pivot = SAMPLE_PIVOT
    if usable[0] and not glm.objective.l1:
        usable[0] = not has_doubtful_rank(glm)
    glm.least_pivot = 0 if usable[0] else least_pivot
    free(y)
    return OK if status == NOT_FINITE else status


cdef void move_origin(const Glm* model, double sign, double* x) noexcept nogil:
    cdef Py_ssize_t c, p = model.X.p
    for c in range(model.k):
        x[c] += sign * fr_dot(p, model.shift, x + model.k + c * p)


cdef void tidy_start(const GlmObjective* glm, double* x) noexcept nogil:
    """Zero the held parameters, and centre over the classes those that have no L1 penalty."""
    cdef Py_ssize_t c, j, k = glm.model.k
    cdef double mean
    for j in range(-1, glm.model.X.p):
        mean = 0
        if k > 1 and not (glm.objective.l1 and glm.objective.l1[place(&glm.model, 0, j)]):
            for c in range(k):
                mean += x[place(&glm.model, c, j)] / k
        for c in range(k):
            x[place(&glm.model, c, j)] -= mean
            if glm.l2[place(&glm.model, c, j)] == INFINITY:
                x[place(&glm.model, c, j)] = 0


cdef void start_cold(const GlmObjective* glm, const double* intercepts, double* x) noexcept nogil:
    memset(x, 0, glm.objective.size * sizeof(double))
    memcpy(x, intercepts, glm.model.k * sizeof(double))
    tidy_start(glm, x)


cdef void set_limits(Search* search, double baseline, double total_weight, double n,
                     bint watch) noexcept nogil:
    search.ceiling = 1.2 * baseline if isfinite(baseline) else 1e308
    search.negligible = baseline if 0 < baseline < total_weight else total_weight
    search.negligible *= max(NEGLIGIBLE / n, NEGLIGIBLE_SHARE) if watch else 0


cdef Status search_from_best_start(GlmObjective* glm, GlmFit* fit, double* intercepts,
                                   double* x) noexcept nogil:
    cdef Search* search = &fit.search
    cdef double baseline = 0, total = null_intercepts(&glm.model, intercepts)
    cdef bint sampled = not fit.warm and glm.direct and sample_size(&glm.model) > 0
    cdef bint usable = False
    if not fit.penalty.fit_intercept:
        memset(intercepts, 0, glm.model.k * sizeof(double))
    cdef Status status = null_loss(glm.model, intercepts, &baseline)
    set_limits(search, baseline, total, glm.objective.n, fit.watch)
    if status == OK and sampled:
        start_cold(glm, intercepts, x)
        status = fit_sample(glm, x, &usable)
    if status == OK and (sampled or fit.warm):
        tidy_start(glm, x)
        search.prepared = usable and glm.objective.curvature_cost > 1
        status = minimize(&glm.objective, search, x)
        if search.outcome != BAD_START and (search.outcome != STALLED or fit.warm):
            return status
    if status != OK:
        return status
    start_cold(glm, intercepts, x)
    search.prepared, search.ceiling = False, 1e308
    return minimize(&glm.objective, search, x)


cdef double penalty_of(const GlmObjective* glm, const double* x) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(glm.objective.size):
        if x[j]:
            total += 0.5 * glm.l2[j] * x[j] * x[j]
            total += glm.objective.l1[j] * fabs(x[j]) if glm.objective.l1 else 0
    return total


cdef Status solve_glm(Glm model, GlmFit* fit, double* x) noexcept nogil:
    cdef Py_ssize_t j, p = model.X.p, size = count_parameters(&model)
    cdef double* shift = <double*> calloc(p + model.k, sizeof(double))
    if shift == NULL:
        return OUT_OF_MEMORY
    model.shift = shift
    cdef bint direct = size <= MOST_FOR_RANK and p < model.X.n
    for j in range(p if fit.penalty.l2 else 0):
        direct &= not 0 < fit.penalty.l2[j] < INFINITY
    direct |= fit.penalty.l1 != NULL or fit.eta != NULL or prefers_hessian(&model)
    cdef GlmObjective glm
    cdef Status status = open_objective(&glm, &model, &fit.penalty, direct)
    glm.least_pivot = fit.least_pivot
    if status == OK and fit.penalty.fit_intercept:
        status = estimate_medians(&model, shift)
    if status == OK:
        if fit.warm:
            move_origin(&model, 1, x)
        status = search_from_best_start(&glm, fit, shift + p, x)
        fit.loss = max(fit.search.value - penalty_of(&glm, x), 0)
    if status == OK and fit.eta and fit.search.outcome != BAD_START:
        status = covariance_root(&glm, x, &fit.loss, fit.eta, fit.covariance_root)
        for j in range(size if status == OK else 0):
            move_origin(&model, -1, fit.covariance_root + j * size)
    if status == OK:
        move_origin(&model, -1, x)
    close_objective(&glm)
    free(shift)
    return status


def suits_columns(Design design, Py_ssize_t k):
    """Whether an L1 fit is quicker by proximal.pyx, which needs no Hessian, than by `solve`."""
    if k * design.p > MOST_FOR_RANK:
        return True
    cdef Glm model
    model.X, model.k = design.matrix(), k
    return k == 1 and hessian_cost(&model) > (12 if sample_size(&model) else 4)


def solve(Design design, y, weights, offset, tuple family, Py_ssize_t k, bint fit_intercept, l1, l2,
          start, double tolerance, Py_ssize_t max_iter, double least_pivot, bint watch,
          bint inference):
    """(x, an index of OUTCOMES, iterations, loss, linear predictors, covariance root).

    The last two are None without `inference`. The result is None if the rank is in doubt.
    """
    cdef Glm model
    model.X, model.family, model.k = design.matrix(), family_of(family), k
    model.y, model.weights, model.offset = doubles(y), doubles(weights), doubles(offset)
    cdef cnp.npy_intp size = count_parameters(&model)
    x = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, False)
    if start is not None:
        x[:] = start
    eta = root = None
    if inference:
        eta, root = np.zeros((k, design.n)), np.zeros((size, size), order="F")
    cdef GlmFit fit
    fit.penalty = GlmPenalty(doubles(l1), doubles(l2), fit_intercept)
    fit.search, fit.least_pivot = new_search(tolerance, max_iter), least_pivot
    fit.warm, fit.watch = start is not None, watch
    fit.eta, fit.covariance_root = doubles(eta), doubles(root)
    cdef double* parameters = doubles(x)
    cdef Status status
    with serial_blas(size > 64 or k > 1 and design.n * size > 1 << 16), nogil:
        status = solve_glm(model, &fit, parameters)
    if status == NOT_POSITIVE_DEFINITE:
        return None
    check(status)
    return x, fit.search.outcome, fit.search.n_iter, fit.loss, eta, root
