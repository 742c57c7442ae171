"""Safe screening: bounds on the pull of every column outside the working set.

When the residual moves from v to c·v + d, a column's pull moves to c times the old one, give or
take ‖x‖·‖d‖. Only a column whose bound then reaches its penalty is multiplied out, from its sketch
if it is dense.
"""
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from fastreg._kernels.lasso.column_store cimport (
    ColumnStore, column_dot, is_dense, mean_square, sparse_column,
)
from fastreg._kernels.lasso.descent_simd cimport fr_sketch_dot
from fastreg._kernels.lasso.penalty cimport Term, term_of
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, parallel_for, threads_for

cdef double SKETCH_ERROR = 0.7  # in steps: half of one, and the rounding of the sum


cdef Status open_screen(Screen* screen, const WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t p = work.p
    screen.estimate = <double*> calloc(4 * p + work.X.n, sizeof(double))
    screen.rounded = <float*> calloc(2 * work.X.words + 1, sizeof(float))
    screen.nominees = <Py_ssize_t*> malloc((p + 1) * sizeof(Py_ssize_t))
    if screen.estimate == NULL or screen.rounded == NULL or screen.nominees == NULL:
        return OUT_OF_MEMORY
    screen.doubt, screen.scores = screen.estimate + p, screen.estimate + 2 * p
    screen.seen = screen.estimate + 4 * p
    return OK


cdef void close_screen(Screen* screen) noexcept nogil:
    free(screen.estimate)
    free(screen.rounded)
    free(screen.nominees)


cdef struct Scan:
    Screen* screen
    const WorkingSet* work
    const Penalty* penalty
    Py_ssize_t width
    double factor, drift, largest, total


cdef inline double violation(const Penalty* penalty, Py_ssize_t j, double estimate,
                             double doubt) noexcept nogil:
    """The most by which column j, at zero, may violate optimality; not positive if it cannot."""
    cdef Term term = term_of(penalty, j)
    cdef double pull = fabs(estimate)
    if term.upper <= 0 or term.lower >= 0:
        pull = estimate if term.upper > 0 else -estimate if term.lower < 0 else -INFINITY
    return pull + doubt - term.l1


cdef Status scan_columns(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Scan* job = <Scan*> pointer
    cdef const ColumnStore* X = job.work.X
    cdef double* estimate = job.screen.estimate
    cdef double* doubt = job.screen.doubt
    cdef Py_ssize_t j
    for j in range(index * job.width, min((index + 1) * job.width, X.p)):
        if job.work.slot_of[j] >= 0:
            continue
        if job.screen.current:
            estimate[j] *= job.factor
            doubt[j] = fabs(job.factor) * doubt[j] + job.drift * X.length[j]
            if violation(job.penalty, j, estimate[j], doubt[j]) <= 0:
                continue
        if is_dense(X, j):
            estimate[j] = job.largest * X.step[j] * fr_sketch_dot(
                X.words, X.sketch + X.place[j] * X.words, job.screen.rounded
            )
            doubt[j] = SKETCH_ERROR * X.step[j] * job.total
        else:
            estimate[j], doubt[j] = column_dot(sparse_column(X, j), job.work.residual), 0
    return OK


cdef Status scan(Screen* screen, const WorkingSet* work, const Penalty* penalty) noexcept nogil:
    cdef const ColumnStore* X = work.X
    cdef const double* v = work.residual
    cdef Py_ssize_t i, n = X.n
    cdef double entries = 0.15 * n * X.n_dense + 10.0 * X.p
    if X.n_dense < X.p:
        entries += X.compressed.starts[X.p]
    cdef Scan job = Scan(screen, work, penalty, 1 + <Py_ssize_t> (3e4 * X.p / entries), 0, 0, 0, 0)
    cdef double squares = fr_dot(n, screen.seen, screen.seen)
    job.factor = fr_dot(n, screen.seen, v) / squares if squares > 0 else 0
    for i in range(n):
        screen.seen[i] = v[i] - job.factor * screen.seen[i]
    job.drift = sqrt(fr_dot(n, screen.seen, screen.seen))
    memcpy(screen.seen, v, n * sizeof(double))
    for i in range(n if X.n_dense else 0):
        job.largest, job.total = max(job.largest, fabs(v[i])), job.total + fabs(v[i])
    for i in range(n if job.largest > 0 else 0):
        screen.rounded[i] = v[i] / job.largest
    cdef Status status = parallel_for(ceil_div(X.p, job.width), threads_for(entries),
                                      scan_columns, &job)
    screen.current = True
    return status


cdef Py_ssize_t nominate(Screen* screen, const WorkingSet* work, const Penalty* penalty,
                         bint cautious) noexcept nogil:
    cdef const ColumnStore* X = work.X
    cdef Py_ssize_t j, count = 0
    cdef double excess, squares
    cdef Penalty terms = penalty[0]
    for j in range(X.p):
        excess = violation(&terms, j, screen.estimate[j], screen.doubt[j] if cautious else 0)
        if excess > 0 and work.slot_of[j] < 0:
            squares = mean_square(X, j)
            screen.nominees[count] = j
            screen.scores[count] = excess / sqrt(work.weight * squares) if squares > 0 else 0
            count += screen.scores[count] > 4 * DBL_EPSILON * work.scale
    return count


cdef double nth_highest(double* values, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """The value that has `rank` others above it, by Hoare's method."""
    cdef Py_ssize_t i, j, low = 0, high = count - 1
    cdef double pivot
    while low < high:
        i, j, pivot = low, high, values[rank]
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]


cdef Py_ssize_t keep_best(Py_ssize_t* items, double* scores, Py_ssize_t count,
                          Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t k, ties = most, kept = 0
    if count <= most:
        return count
    memcpy(scores + count, scores, count * sizeof(double))
    cdef double least = nth_highest(scores + count, count, most - 1)
    for k in range(count):
        ties -= scores[k] > least
    for k in range(count):
        ties -= scores[k] == least
        if scores[k] > least or scores[k] == least and ties >= 0:
            items[kept], scores[kept] = items[k], scores[k]
            kept += 1
    return kept
