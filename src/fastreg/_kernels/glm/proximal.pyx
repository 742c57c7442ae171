"""L1-penalised generalised linear models with many columns: proximal Newton over `descend`.

The linear predictors are carried from step to step, so the line search never reads X. Several
classes take turns on the joint quadratic model, each with a working set of its own.
"""
import numpy as np

from fastreg._kernels.threads import serial_blas

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport Design, Matrix, doubles
from fastreg._kernels.glm.family cimport (
    family_of, fr_family, fr_family_terms, fr_is_bounded, fr_is_convex, fr_softmax,
)
from fastreg._kernels.glm.fit cimport null_intercepts, set_limits
from fastreg._kernels.glm.sums cimport Glm, has_moved
from fastreg._kernels.lasso.column_store cimport (
    ColumnStore, Source, close_store, design_source, open_store,
)
from fastreg._kernels.lasso.descent cimport (
    Descent, close_descent, descend, intercept_change, open_descent, predictor_change, set_loss,
)
from fastreg._kernels.lasso.penalty cimport Penalty, Term, term_change, term_of
from fastreg._kernels.newton cimport BAD_START, Objective, Point, Search, minimize, new_search
from fastreg._kernels.simd cimport FR_PADDING, fr_axpy, fr_dot
from fastreg._kernels.sizes cimport round_up
from fastreg._kernels.threads cimport OK, Status, check

cdef enum:
    MOST_TURNS = 200  # of each class, in one step
    MOST_ITERATIONS = 100000  # of one descent

cdef double ROUGH_FORCING = 0.1
cdef double FINE_FORCING = 0.003


cdef struct Rows:
    # Vectors of rows are padded to `ld`, and most come in k, one after another.
    fr_family family
    Py_ssize_t n, ld, p, k, size
    Penalty penalty
    Descent* descents
    double exact_share  # a step that gains less than this share of the value may be the last
    const double* y
    const double* weights
    const double* offset
    # The last step leads from `origin`, and changes the predictors `eta` there by `delta`.
    double* origin
    double* step
    Py_ssize_t pilot  # the parameter that it changes most, for its size
    double* eta
    double* delta
    # At the point last evaluated:
    double* gradient
    double* curvature  # with k > 1, the probabilities
    # Scratch: four single vectors of rows, and p values.
    double* scratch
    double* start


cdef inline double share_of_step(const Rows* rows, const double* x) noexcept nogil:
    cdef Py_ssize_t j = rows.pilot
    return (x[j] - rows.origin[j]) / rows.step[j] if rows.step[j] else 0


cdef void advance(Rows* rows, const double* x) noexcept nogil:
    """Make x, which lies along the last step, the origin."""
    fr_axpy(rows.k * rows.ld, share_of_step(rows, x), rows.delta, rows.eta)
    memcpy(rows.origin, x, rows.size * sizeof(double))
    memset(rows.step, 0, rows.size * sizeof(double))
    memset(rows.delta, 0, rows.k * rows.ld * sizeof(double))


cdef void take_terms(Rows* rows, double share, double* sums) noexcept nogil:
    """The derivatives at eta + share·delta; `sums` gets the loss and the magnitude."""
    cdef Py_ssize_t count = rows.k * rows.ld
    cdef double* eta = rows.scratch if rows.k == 1 else rows.curvature
    memcpy(eta, rows.eta, count * sizeof(double))
    fr_axpy(count, share, rows.delta, eta)
    if rows.k > 1:
        sums[0] = sums[1] = fr_softmax(rows.k, rows.ld, rows.ld, eta, rows.y, rows.weights,
                                       rows.gradient)
        return
    if rows.offset:
        fr_axpy(rows.n, 1, rows.offset, eta)
    sums[0] = sums[1] = sums[2] = 0
    fr_family_terms(&rows.family, not fr_is_convex(&rows.family), rows.ld, rows.y, rows.weights,
                    eta, rows.gradient, rows.curvature, sums)


cdef double ridge_product(const Rows* rows, const double* a, const double* b) noexcept nogil:
    cdef Py_ssize_t c, j, at
    cdef double total = 0
    for c in range(rows.k if rows.penalty.l2 else 0):
        at = rows.k + c * rows.p
        for j in range(rows.p):
            if a[at + j]:
                total += rows.penalty.l2_factor[j] * a[at + j] * b[at + j]
    return total


cdef void report_slope(const Rows* rows, const Point* point) noexcept nogil:
    """A stand-in for the gradient that has the same product with the step."""
    cdef double slope = (fr_dot(rows.k * rows.ld, rows.gradient, rows.delta)
                         + ridge_product(rows, rows.step, point.x))
    memset(point.gradient, 0, rows.size * sizeof(double))
    if rows.step[rows.pilot]:
        point.gradient[rows.pilot] = slope / rows.step[rows.pilot]


cdef Status evaluate(void* context, Point* point, bint curvature) noexcept nogil:
    cdef Rows* rows = <Rows*> context
    cdef double sums[3]
    take_terms(rows, share_of_step(rows, point.x), sums)
    point.value, point.magnitude = sums[0] + ridge_product(rows, point.x, point.x) / 2, sums[1]
    report_slope(rows, point)
    return OK


cdef Status prepare(void* context) noexcept nogil:
    return OK


cdef Status improve(Rows* rows, Py_ssize_t c, const double* weights, const double* pull,
                    double forcing, double exact_gain, double* target, double* gain) noexcept nogil:
    """Descend on predictor c; all the way if that gains too little to be sure of the rest."""
    cdef Descent* descent = rows.descents + c
    cdef double* coef = target + rows.k + c * rows.p
    cdef double* change = rows.scratch
    cdef Py_ssize_t i
    memcpy(rows.start, coef, rows.p * sizeof(double))
    cdef Status status = set_loss(descent, weights, pull, rows.start)
    while status == OK:
        status = descend(descent, &rows.penalty, forcing, MOST_ITERATIONS, coef)
        if status == OK:
            status = predictor_change(descent, change)
        gain[0] = 0
        for i in range(rows.n):
            gain[0] += weights[i] * change[i] * change[i]
        if forcing == 0 or gain[0] >= exact_gain:
            break
        forcing = 0
    target[c] += intercept_change(descent)
    fr_axpy(rows.n, 1, change, rows.delta + c * rows.ld)
    return status


cdef double shifted_penalty(const Rows* rows, const Term* term, const double* b,
                            double shift) noexcept nogil:
    cdef Py_ssize_t c
    cdef double change = 0
    for c in range(rows.k):
        change += term_change(term, b[c * rows.p], b[c * rows.p] - shift)
    return change


cdef void centre_classes(const Rows* rows, double* coef) noexcept nogil:
    """Shift each column's coefficients alike to their least penalty; the loss does not notice.

    No turn of one class can make that move. The best shift is a kink or a stationary point.
    """
    cdef Py_ssize_t c, j, nonzero, k = rows.k, p = rows.p
    cdef double mean, best, least, shift, change
    cdef Term term
    for j in range(p):
        mean, nonzero = 0, 0
        for c in range(k):
            mean += coef[c * p + j]
            nonzero += coef[c * p + j] != 0
        if nonzero == 0 or 2 * nonzero <= k and not rows.penalty.l2:
            continue
        term, mean = term_of(&rows.penalty, j), mean / k
        best, least = 0 if term.l1 else mean, 0
        for c in range(2 * k + 1 if term.l1 else 0):
            if c >= k and not term.l2:
                break
            shift = coef[c * p + j] if c < k else mean + term.l1 * (2 * c - 3 * k) / (k * term.l2)
            change = shifted_penalty(rows, &term, coef + j, shift)
            if change < least - 1e-13 * term.l1 * fabs(shift):
                best, least = shift, change
        for c in range(k):
            coef[c * p + j] -= best


cdef Status take_turns(Rows* rows, double forcing, double* target) noexcept nogil:
    """Block coordinate descent on the model whose row Hessians are w·(diag p - p·pᵀ)."""
    cdef Py_ssize_t _, c, i, at
    cdef double* weights = rows.scratch + rows.ld
    cdef double* pull = weights + rows.ld
    cdef double* mean = pull + rows.ld  # of delta, under p
    cdef const double* p = rows.curvature
    cdef double gain = 0, gains, before = INFINITY, total = 0
    cdef Status status
    memset(mean, 0, rows.n * sizeof(double))
    for _ in range(MOST_TURNS):
        gains = 0
        for c in range(rows.k):
            at = c * rows.ld
            for i in range(rows.n):
                weights[i] = rows.weights[i] * p[at + i]
                pull[i] = -rows.gradient[at + i] - weights[i] * (rows.delta[at + i] - mean[i])
                weights[i] *= max(1 - p[at + i], 1e-12)
            status = improve(rows, c, weights, pull, ROUGH_FORCING, 0, target, &gain)
            if status != OK:
                return status
            for i in range(rows.n):
                mean[i] += p[at + i] * rows.scratch[i]
            gains += gain
        centre_classes(rows, target + rows.k)
        total += gains
        # At the rate of the last turn, the way still to go is √gains / (1 - √(gains / before)).
        if not gains > (forcing * (1 - sqrt(min(gains / before, 0.9)))) ** 2 * total:
            break
        before = gains
    return OK


cdef Status solve(void* context, const Point* point, const double* unused,
                  double* step) noexcept nogil:
    cdef Rows* rows = <Rows*> context
    cdef Py_ssize_t j
    cdef double* pull = rows.scratch + rows.ld
    cdef double gain, change, largest = 0
    cdef Status status
    # Steps are solved more finely as they get shorter.
    cdef double last = fabs(fr_dot(rows.size, point.gradient, rows.step)) / point.value
    cdef double forcing = min(max(sqrt(last), FINE_FORCING), ROUGH_FORCING)
    if not rows.step[rows.pilot]:
        forcing = ROUGH_FORCING
    advance(rows, point.x)
    memcpy(step, point.x, rows.size * sizeof(double))
    if rows.k > 1:
        status = take_turns(rows, 3 * ROUGH_FORCING, step)
    else:
        for j in range(rows.n):
            pull[j] = -rows.gradient[j]
        status = improve(rows, 0, rows.curvature, pull, forcing, rows.exact_share * point.value,
                         step, &gain)
    for j in range(rows.size):
        rows.step[j] = step[j] = step[j] - point.x[j]
        if step[j]:
            change = fabs(step[j]) / (fabs(step[j]) + fabs(point.x[j]))
            if change > largest:
                rows.pilot, largest = j, change
    report_slope(rows, point)
    return status


cdef Status moves_rows(void* context, const double* x, const double* step,
                       bint* moves) noexcept nogil:
    cdef Rows* rows = <Rows*> context
    cdef Py_ssize_t c, i
    cdef double eta
    moves[0] = False
    for c in range(rows.k):
        for i in range(rows.n):
            eta = rows.eta[c * rows.ld + i] + (rows.offset[i] if rows.offset else 0)
            moves[0] |= rows.weights[i] > 0 and has_moved(&rows.family, eta,
                                                          rows.delta[c * rows.ld + i])
    return OK


cdef class ColumnSolver:
    """X by columns, with the working sets and the last solution, for one fit or a path of them."""

    cdef readonly object design, weights
    cdef readonly Py_ssize_t k
    cdef readonly bint fit_intercept
    cdef object storage, vectors, parameters
    cdef ColumnStore store
    cdef Rows rows

    def __init__(self, Design design, weights, Py_ssize_t k, bint fit_intercept):
        self.design, self.weights, self.k, self.fit_intercept = design, weights, k, fit_intercept
        cdef Source source
        cdef Rows* rows = &self.rows
        self.storage = design_source(design, &source)
        rows.n, rows.p, rows.k, rows.size = design.n, design.p, k, k * (design.p + 1)
        rows.ld = round_up(design.n, FR_PADDING)
        self.vectors, self.parameters = np.zeros((6 + 4 * k, rows.ld)), np.zeros((3, rows.size))
        self.vectors[1, :rows.n] = 1 if weights is None else weights
        rows.y, rows.weights = doubles(self.vectors[0]), doubles(self.vectors[1])
        rows.scratch, rows.eta = doubles(self.vectors[2]), doubles(self.vectors[6])
        rows.delta = rows.eta + k * rows.ld
        rows.gradient = rows.delta + k * rows.ld
        rows.curvature = rows.gradient + k * rows.ld
        rows.origin = doubles(self.parameters)
        rows.step, rows.start = rows.origin + rows.size, rows.origin + 2 * rows.size
        rows.descents = <Descent*> calloc(k, sizeof(Descent))
        if rows.descents == NULL:
            raise MemoryError
        cdef const double* w = doubles(weights)
        cdef Status status
        cdef Py_ssize_t c
        with nogil:
            status = open_store(&self.store, &source, w, fit_intercept)
        check(status)
        for c in range(k):
            check(open_descent(rows.descents + c, &self.store))

    def __dealloc__(self):
        cdef Py_ssize_t c
        for c in range(self.k if self.rows.descents else 0):
            close_descent(self.rows.descents + c)
        free(self.rows.descents)
        close_store(&self.store)

    def is_at(self, x):
        """Whether x is the last solution, whose predictors are known."""
        last = self.parameters[0].copy()
        last[:self.k] -= last[:self.k].mean() if self.k > 1 else 0
        return np.array_equal(x, last)

    cdef place(self, x, eta):
        self.parameters[:2], self.vectors[6:6 + 2 * self.k] = 0, 0
        self.parameters[0, :len(x)], self.vectors[6:6 + self.k, :self.rows.n] = x, eta

    def solve(self, y, offset, tuple family, l1, l2, start, eta, double tolerance,
              Py_ssize_t max_iter, bint watch):
        """As glm.solve. `eta` (k x n, without the offset) belongs to `start`, unless `is_at` it."""
        cdef Rows* rows = &self.rows
        cdef Matrix no_columns
        no_columns.n = rows.n
        rows.family, rows.offset, self.vectors[0, :rows.n] = family_of(family), doubles(offset), y
        cdef Glm model
        model.X, model.family, model.k = &no_columns, rows.family, self.k
        model.y, model.weights, model.offset = rows.y, rows.weights, rows.offset
        rows.penalty = Penalty(1, l2 is not None, doubles(l1), doubles(l2), NULL, NULL)
        rows.exact_share = 1e6 * tolerance * tolerance / rows.n
        if start is not None and eta is None:
            eta = self.vectors[6:6 + self.k, :rows.n].copy()

        null = np.zeros(self.k)
        cdef double sums[3]
        cdef double total = null_intercepts(&model, doubles(null))
        null[:] = null if self.fit_intercept else 0
        self.place(null, null[:, None])
        take_terms(rows, 0, sums)
        cdef Search search = new_search(tolerance, max_iter)
        set_limits(&search, sums[0], total, rows.n, watch)

        strengths = np.append(np.zeros(self.k), np.tile(l1, self.k))
        cdef Objective objective = Objective(
            rows, rows.size, rows.n, doubles(strengths), 1, self.k == 1,
            fr_is_bounded(&rows.family), evaluate, prepare, solve, moves_rows,
        )
        if start is not None:
            self.place(start, eta)
            x = self.run(&objective, &search)
        if search.outcome == BAD_START:
            self.place(null, null[:, None])
            search.ceiling = 1e308
            x = self.run(&objective, &search)
        take_terms(rows, 0, sums)
        return x, search.outcome, search.n_iter, max(sums[0], 0) if isfinite(sums[0]) else INFINITY

    cdef run(self, Objective* objective, Search* search):
        x = self.parameters[0].copy()
        cdef double* parameters = doubles(x)
        cdef Status status
        with serial_blas(), nogil:
            status = minimize(objective, search, parameters)
            advance(&self.rows, parameters)
        check(status)
        return x
