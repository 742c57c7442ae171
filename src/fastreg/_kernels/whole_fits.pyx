"""Each solver from checked arguments to its answer, dependent columns included."""
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastreg._kernels.cholesky cimport inverse_norm
from fastreg._kernels.design cimport Panel
from fastreg._kernels.glm.family cimport FR_BINOMIAL, FR_DEVIANCE, fr_family_values
from fastreg._kernels.glm.fit cimport GlmFit, solve_glm
from fastreg._kernels.glm.sums cimport Glm
from fastreg._kernels.lasso.column_store cimport (
    ColumnStore, Source, close_store, matrix_source, open_store,
)
from fastreg._kernels.lasso.elastic_net cimport (
    CONVERGED as PATH_CONVERGED, INTERCEPT, LEAST_PIVOT as ACTIVE_PIVOT, OUTCOMES, PathJob,
    sum_moments, trace_path,
)
from fastreg._kernels.linear.least_squares cimport solve_least_squares
from fastreg._kernels.linear.minimum_norm cimport shorten
from fastreg._kernels.linear.normal_equations cimport (
    System, close_system, is_dependent, open_system,
)
from fastreg._kernels.newton cimport BAD_START, CONVERGED, DIVERGING, new_search
from fastreg._kernels.robust.huber cimport HuberFit, solve_huber
from fastreg._kernels.robust.huber_system cimport Huber
from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport NOT_FINITE, NOT_POSITIVE_DEFINITE, OK, OUT_OF_MEMORY

cdef enum:
    FEW_COLUMNS = 64  # their Gram matrix is cheap, however few the rows
    MOST_FOR_GRAM = 256

cdef double TOLERANCE = 1e-9  # standard errors
cdef double DOUBTFUL_PIVOT = 1e-8  # of a Hessian, relative; below it the rank needs a look
# Beyond this condition of XᵀX, Newton's steps are mostly rounding. The least pivot is no guide to
# it: for powers of x, it understates the condition ten thousand times.
cdef double WORST_CONDITION = 1e14
cdef double SOUND_PIVOT = 1e-9  # of the lasso's selected columns; less leaves under five digits
cdef double EXTREME_NORM = 1e100
cdef double PERFECT = 1e-4  # unit deviance


cdef double* repeated(Py_ssize_t count, double value) noexcept nogil:
    cdef double* values = <double*> malloc(count * sizeof(double))
    cdef Py_ssize_t j
    for j in range(count if values else 0):
        values[j] = value
    return values


cdef Status factor(System* system, const Regression* data, const double* penalty,
                   bint accurate_factor, double* x) noexcept nogil:
    """Close the system whatever the status."""
    cdef Status status = open_system(system, data, penalty)
    return solve_least_squares(system, accurate_factor, x + 1, x) if status == OK else status


cdef Status take_shortest(System* system, double* x) noexcept nogil:
    cdef Py_ssize_t j, k = 0, p = system.size - system.lead
    for j in range(p):
        k += is_dependent(system, j)
    if k == 0:
        return OK
    cdef double* scratch = <double*> malloc((k + 3) * p * sizeof(double))
    if scratch == NULL:
        return OUT_OF_MEMORY
    shorten(system, x + 1, x, scratch)
    free(scratch)
    return OK


cdef Status fit_ridge(Request* request, double* x) noexcept nogil:
    cdef double* penalty = repeated(request.data.X.p, request.l2)
    if penalty == NULL:
        return OUT_OF_MEMORY
    cdef System system
    cdef Status status = factor(&system, &request.data, penalty if request.l2 else NULL, False, x)
    if status == OK:
        status = take_shortest(&system, x)
    close_system(&system)
    free(penalty)
    return status


cdef Status descend_on_gram(const Regression* data, PathJob* job, double* x) noexcept nogil:
    cdef Py_ssize_t j, p = data.X.p, size = p + 1
    cdef double* means = <double*> malloc(2 * (size + 1) * (size + 1) * sizeof(double))
    if means == NULL:
        return OUT_OF_MEMORY
    cdef double* excess = means + size
    cdef double* gram = excess + size
    cdef double* raw = gram + size * size
    cdef Regression centred = Regression(data.X, data.Y, data.weights, True)
    cdef Status status = sum_moments(&centred, means, excess, gram, raw)
    if status == OK:
        fr_axpy(size, 1, excess, means)
        for j in range(0 if data.fit_intercept else size):
            fr_axpy(size, raw[0] * means[j], means, gram + j * size)
        job.gram, job.ld, job.target = gram, size, p
        status = trace_path(job)
        x[0] = means[p] - fr_dot(p, means, x + 1)
    free(means)
    return status


cdef Status descend_on_rows(const Regression* data, PathJob* job, double* x) noexcept nogil:
    cdef Source source = matrix_source(data.X)
    cdef ColumnStore store
    cdef Status status = open_store(&store, &source, data.weights, data.fit_intercept)
    if status == OK:
        job.X = &store
        status = trace_path(job)
        x[0] = job.outcomes[<int> INTERCEPT]
    close_store(&store)
    return status


cdef Status fit_elastic_net(Request* request, double* x) noexcept nogil:
    if request.l1 == 0:
        return fit_ridge(request, x)
    cdef Py_ssize_t n = request.data.X.n, p = request.data.X.p
    cdef double outcomes[OUTCOMES]
    cdef double one = 1
    cdef PathJob job
    cdef Status status
    memset(&job, 0, sizeof(PathJob))
    memset(x, 0, (p + 1) * sizeof(double))
    job.y, job.weights, job.p, job.max_iter = request.y, request.data.weights, p, request.max_iter
    job.penalty.l1, job.penalty.l2, job.alphas, job.count = request.l1, request.l2, &one, 1
    job.coefs, job.outcomes = x + 1, &outcomes[0]
    if p <= FEW_COLUMNS or p <= min(n, <Py_ssize_t> MOST_FOR_GRAM):
        status = descend_on_gram(&request.data, &job, x)
    else:
        status = descend_on_rows(&request.data, &job, x)
    if status == OK and not outcomes[<int> PATH_CONVERGED]:
        request.doubt = UNFINISHED
    elif status == OK and outcomes[<int> ACTIVE_PIVOT] < SOUND_PIVOT:
        request.doubt = POOR_CONDITION
    return status


cdef Status find_separation(Request* request, const double* l2, const double* x) noexcept nogil:
    """There is separation if the rows that x does not fit perfectly leave some direction free.

    A wild value in X makes a fit diverge for a while too, but its column is determined by the rest.
    """
    cdef Regression imperfect = request.data
    cdef Py_ssize_t i, j, left = 0, n = imperfect.X.n, p = imperfect.X.p
    cdef double* eta = <double*> malloc((2 * n + p + 1) * sizeof(double))
    if eta == NULL:
        return OUT_OF_MEMORY
    cdef double* weights = eta + n
    cdef const Panel* X = imperfect.X.panels
    cdef double top = 1 if request.family.distribution == FR_BINOMIAL else INFINITY
    for i in range(n):
        eta[i] = x[0] + (request.offset[i] if request.offset else 0)
        for j in range(p):
            eta[i] += x[1 + j] * (<double*> (X.data + i * X.row_stride + j * X.column_stride))[0]
    fr_family_values(&request.family, FR_DEVIANCE, n, request.y, eta, weights)
    for i in range(n):
        weights[i] = 0 < request.y[i] < top or not weights[i] < PERFECT
        weights[i] *= imperfect.weights == NULL or imperfect.weights[i] > 0
        left += weights[i] > 0
    imperfect.weights = weights
    cdef System system
    cdef Status status = OK
    if left:
        status = factor(&system, &imperfect, NULL, False, weights + n)
        for j in range(p if status == OK else 0):
            left *= l2[j] == INFINITY or not is_dependent(&system, j)
        close_system(&system)
    request.doubt = NO_DOUBT if left else INFINITE_OPTIMUM
    free(eta)
    return status


cdef Status run_glm(Request* request, const double* l1, const double* l2, double least_pivot,
                    double* x) noexcept nogil:
    cdef Glm model = Glm(request.data.X, request.y, request.data.weights, request.offset, NULL,
                         request.family, 1)
    cdef GlmFit fit
    memset(&fit, 0, sizeof(GlmFit))
    fit.penalty.l1, fit.penalty.l2, fit.penalty.fit_intercept = l1, l2, request.data.fit_intercept
    fit.search, fit.least_pivot = new_search(TOLERANCE, request.max_iter), least_pivot
    fit.watch = request.l1 == request.l2 == 0
    cdef Status status = solve_glm(model, &fit, x)
    if status == OK and fit.search.outcome == DIVERGING:
        status = find_separation(request, l2, x)
        if status == OK and request.doubt == NO_DOUBT:
            fit.warm, fit.watch, fit.least_pivot = True, False, 0
            status = solve_glm(model, &fit, x)
            status = status or find_separation(request, l2, x)
    if status == OK and request.doubt == NO_DOUBT and fit.search.outcome != CONVERGED:
        request.doubt = UNFINISHED
    return NOT_FINITE if status == OK and fit.search.outcome == BAD_START else status


cdef bint defeats_newton(System* system) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(system.size - system.lead):
        if not (is_dependent(system, j)
                or 1 / EXTREME_NORM < system.norm[system.lead + j] < EXTREME_NORM):
            return True
    return inverse_norm(system.size, system.R, system.ld, system.scratch) > WORST_CONDITION


cdef Status run_glm_on_kept_columns(Request* request, double* l2, double* x) noexcept nogil:
    cdef Py_ssize_t j
    cdef System system
    cdef Status status = factor(&system, &request.data, l2 if request.l2 else NULL, True, x)
    for j in range(request.data.X.p if status == OK else 0):
        if is_dependent(&system, j):
            l2[j] = INFINITY
    if status == OK:
        status = run_glm(request, NULL, l2, 0, x)
    if status == OK:
        status = take_shortest(&system, x)
    if status == OK and defeats_newton(&system):
        request.doubt = POOR_CONDITION
    close_system(&system)
    return status


cdef Status fit_glm(Request* request, double* x) noexcept nogil:
    cdef double* l1 = repeated(request.data.X.p, request.l1)
    cdef double* l2 = repeated(request.data.X.p, request.l2)
    cdef Status status = OUT_OF_MEMORY
    if l1 and l2:
        status = run_glm(request, l1 if request.l1 else NULL, l2, DOUBTFUL_PIVOT, x)
    if status == NOT_POSITIVE_DEFINITE:
        status = run_glm_on_kept_columns(request, l2, x)
    free(l1)
    free(l2)
    return status


cdef Status fit_huber(Request* request, double* x) noexcept nogil:
    cdef const Regression* data = &request.data
    cdef HuberFit fit
    memset(&fit, 0, sizeof(HuberFit))
    fit.progress.max_iter = request.max_iter
    cdef Status status = solve_huber(
        Huber(data.X, request.y, data.weights, request.epsilon, request.l2, data.fit_intercept),
        &fit, x,
    )
    if not fit.progress.converged:
        request.doubt = UNFINISHED
    if status != OK or fit.full_rank:
        return status
    cdef double* unused = repeated(data.X.p + 1, 0)
    if unused == NULL:
        return OUT_OF_MEMORY
    cdef System system
    status = factor(&system, data, NULL, False, unused)
    if status == OK:
        status = take_shortest(&system, x)
    close_system(&system)
    cdef double* penalty = repeated(data.X.p, request.l2 * x[data.X.p + 1])  # the loss has 1/σ
    if status == OK and data.X.p < data.X.n:
        status = factor(&system, data, penalty, True, unused) if penalty else OUT_OF_MEMORY
        if status == OK and defeats_newton(&system):
            request.doubt = POOR_CONDITION
        close_system(&system)
    free(penalty)
    free(unused)
    return status
