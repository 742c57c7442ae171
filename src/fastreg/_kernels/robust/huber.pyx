"""Where a Huber fit starts, and which method takes it from there."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport Design, Matrix, doubles, stored_row
from fastreg._kernels.glm.fit cimport estimate_medians
from fastreg._kernels.glm.sums cimport Glm
from fastreg._kernels.hessian cimport hessian_condition
from fastreg._kernels.passes cimport ADD, Block, spare_column
from fastreg._kernels.robust.huber_interior cimport huber_interior
from fastreg._kernels.robust.huber_newton cimport huber_newton
from fastreg._kernels.robust.huber_system cimport (
    HuberSystem, close_huber, huber_pass, load_block, open_huber,
)
from fastreg._kernels.robust.splitmix cimport next_below
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, check

cnp.import_array()

cdef enum:
    TYPICAL_ROWS = 31
    RUN = 8  # consecutive rows in a sample: a cache line of a column

cdef double TOLERANCE = 1e-9  # standard errors
cdef double WARM_TOLERANCE = 3e-8  # so that a finished fit needs no further step


cdef int compare(const void* a, const void* b) noexcept nogil:
    return ((<double*> a)[0] > (<double*> b)[0]) - ((<double*> a)[0] < (<double*> b)[0])


cdef double typical(const Huber* problem, double centre, bint deviation) noexcept nogil:
    """A median from a few rows: of y, or of its distances from the centre that are not zero."""
    cdef double values[TYPICAL_ROWS]
    cdef Py_ssize_t i, k, count = 0, n = problem.X.n
    cdef double value
    for k in range(TYPICAL_ROWS):
        for i in range(n * k // TYPICAL_ROWS, n * (k + 1) // TYPICAL_ROWS):
            value = fabs(problem.y[i] - centre) if deviation else problem.y[i]
            if (not problem.weights or problem.weights[i]) and (value or not deviation):
                if isfinite(value):
                    values[count] = value
                    count += 1
                    break
    qsort(values, count, sizeof(double), compare)
    return values[(count - 1) // 2] if count else (fabs(centre) or 1)


cdef void start_cold(const HuberSystem* system, double* x) noexcept nogil:
    memset(x, 0, system.size * sizeof(double))
    x[system.size] = system.spread


cdef Status fit_sample(const HuberSystem* whole, double* x, bint* near) noexcept nogil:
    """Fit a small share of the rows, if there are many, to within its sampling error."""
    cdef Huber problem = whole.problem
    cdef Py_ssize_t i, row = 0, n = problem.X.n
    cdef Py_ssize_t count = max(30 * whole.size, n // 32, 1000) // RUN * RUN
    if 4 * count > n:
        return OK
    cdef double* y = <double*> malloc(3 * count * sizeof(double))
    if y == NULL:
        return OUT_OF_MEMORY
    cdef double* weights = y + count
    cdef Py_ssize_t* rows = <Py_ssize_t*> (weights + count)
    cdef uint64_t random = 0
    for i in range(count):
        if i % RUN == 0:  # anywhere in its stratum, lest the rows have a period
            row = i * n // count + next_below(&random, RUN * (n // count - 1))
        rows[i], y[i] = stored_row(problem.X, row), problem.y[row]
        weights[i] = (problem.weights[row] if problem.weights else 1) * n / count
        row += 1
    cdef Matrix X = problem.X[0]
    X.n, X.rows = count, rows
    problem.X, problem.y, problem.weights = &X, y, weights
    cdef HuberSystem part
    cdef Progress progress = Progress(0, 20, False)
    cdef Status status = open_huber(&part, problem, whole.shift, whole.centre, whole.spread)
    if status == OK and part.total_weight > 0:
        status = huber_newton(&part, False, 0.1 * sqrt(whole.size), x, &progress)
    close_huber(&part)
    free(y)
    near[0] = progress.converged
    if not near[0]:
        start_cold(whole, x)
    return status


cdef Status search(HuberSystem* system, HuberFit* fit, double* x, double* saved) noexcept nogil:
    cdef Progress* progress = &fit.progress
    cdef Py_ssize_t size = system.size
    cdef bint near = fit.warm
    cdef Status status = OK
    if not fit.warm:
        start_cold(system, x)
        status = fit_sample(system, x, &near)
    if status == OK:
        status = huber_newton(system, near, WARM_TOLERANCE if fit.warm else TOLERANCE, x, progress)
    if status != OK or progress.converged or progress.n_iter >= progress.max_iter:
        return status

    if fit.warm:
        start_cold(system, x)
    status = huber_interior(system, x, progress)
    if status != OK or not progress.converged or x[size] < 1e-8 * system.spread:
        return status
    memcpy(saved, x, (size + 1) * sizeof(double))  # Newton's method now knows the inliers
    status = huber_newton(system, True, TOLERANCE, x, progress)
    if not progress.converged:
        memcpy(x, saved, (size + 1) * sizeof(double))
        progress.converged = True
    return status


cdef struct Marking:
    const HuberSystem* system
    const double* x
    char* outliers


cdef Status mark_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Marking* job = <Marking*> pointer
    cdef const double* y = spare_column(block, 0)
    cdef const double* eta = spare_column(block, 2)
    cdef char* outliers = job.outliers + block.start
    cdef double band = job.system.problem.epsilon * job.x[job.system.size]
    cdef Py_ssize_t i
    load_block(job.system, block, job.x)
    for i in range(block.count):
        outliers[i] = fabs(y[i] - eta[i]) > band
    return OK


cdef Status solve_huber(Huber problem, HuberFit* fit, double* x) noexcept nogil:
    cdef Py_ssize_t p = problem.X.p
    cdef double* shift = <double*> calloc(2 * p + 2, sizeof(double))
    if shift == NULL:
        return OUT_OF_MEMORY
    cdef double centre = typical(&problem, 0, False) if problem.fit_intercept else 0
    cdef HuberSystem system
    cdef Marking marking = Marking(&system, x, fit.outliers)
    cdef double spread = typical(&problem, centre, True)
    cdef Status status = open_huber(&system, problem, shift, centre, spread)
    cdef Glm model = system.gaussian.model
    model.weights = problem.weights
    if status == OK and problem.fit_intercept:
        status = estimate_medians(&model, shift)
    if fit.warm:
        x[0] = x[0] - centre + fr_dot(p, shift, x + 1) if problem.fit_intercept else 0
    if status == OK:
        status = search(&system, fit, x, shift + p)
    if status == OK and fit.outliers:
        status = huber_pass(&system, mark_block, &marking, ADD, 1)
    if status == OK:
        x[0] += centre - fr_dot(p, shift, x + 1)
        if system.gaussian.direct:
            fit.full_rank = system.gaussian.hessian.least_pivot > 1e-9 and (
                not fit.progress.n_iter
                or hessian_condition(&system.gaussian.hessian, shift + p) < 1e13
            )
        else:  # beside a curvature of 1/σ, iterations do not see the penalty
            fit.full_rank = problem.alpha > 0 and x[p + 1] > 1e-4 * spread
    close_huber(&system)
    free(shift)
    return status


def solve(Design design, y, weights, double epsilon, double alpha, bint fit_intercept, start,
          Py_ssize_t max_iter):
    """(x, outliers, converged, iterations, full rank). y must be contiguous."""
    x, outliers = np.zeros(design.p + 2), np.empty(design.n, np.bool_)
    if start is not None:
        x[:] = start
    cdef Huber problem = Huber(design.matrix(), doubles(y), doubles(weights), epsilon, alpha,
                               fit_intercept)
    cdef HuberFit fit = HuberFit(Progress(0, max_iter, False), start is not None,
                                 <char*> cnp.PyArray_DATA(outliers), True)
    cdef double* parameters = doubles(x)
    with serial_blas(design.p > 64), nogil:
        status = solve_huber(problem, &fit, parameters)
    check(status)
    return x, outliers, fit.progress.converged, fit.progress.n_iter, fit.full_rank
