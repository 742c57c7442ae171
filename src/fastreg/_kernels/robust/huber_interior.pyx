"""A primal-dual interior-point method for Huber's objective, for where Newton's is slow.

With about as many inliers as unknowns the problem is nearly a linear programme, and Newton's steps
pass one kink at a time. Here each row has its score t between -ε and ε and the parts of its
residual beyond the band, and the optimum is the limit μ → 0 of

    r = σ·t + above - below      above·(ε - t) = below·(ε + t) = μ
    Aᵀ·w·t = alpha·coef          Σw·t² + spare = Σw      spare·σ = SCALE_SHARE·Σw·μ
"""
from libc.math cimport INFINITY, fabs, hypot, isfinite
from libc.stdlib cimport free, malloc

from fastreg._kernels.passes cimport ADD, MAXIMUM, Block, spare_column
from fastreg._kernels.robust.huber_system cimport (
    Huber, add_products, factor_system, huber_pass, least_scale, load_block, solve_both,
)
from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef double SCALE_SHARE = 0.1
cdef double LAST_GAP = 1e-15  # the mean of the products above, over y's spread
cdef double GOOD_GAP = 1e-10
cdef double FARTHEST = 1e60  # residual, over y's spread; beyond it only the sign matters


cdef struct Row:
    double above, below
    double room_above, room_below  # ε - t and ε + t, each to full precision
    double change  # of t; until the step is known, its part that does not depend on the step


cdef struct Path:
    HuberSystem* system
    Row* rows
    const double* x
    const double* step
    double mu
    bint started


cdef inline double score_of(const Row* row) noexcept nogil:
    return (row.room_below - row.room_above) / 2


cdef inline double give_of(const Row* row, double scale) noexcept nogil:
    """The change of the residual that a unit change of t takes."""
    return scale + row.above / row.room_above + row.below / row.room_below


cdef inline double part_change(double part, double room, double more, double mu) noexcept nogil:
    return (mu - part * (room + more)) / room


cdef void start_row(Row* row, double r, double mu, double epsilon) noexcept nogil:
    """The solution of the row's own equations for σ = 0."""
    cdef double least = mu / epsilon, length = hypot(least, r) + fabs(r)
    cdef double large = (least + length) / 2, small = (least + least * (least / length)) / 2
    row.above, row.below = large if r > 0 else small, small if r > 0 else large
    row.room_above, row.room_below = mu / row.above, mu / row.below


cdef Status add_block(void* job, Block* block, double* sums) noexcept nogil:
    cdef Path* path = <Path*> job
    cdef HuberSystem* system = path.system
    cdef Py_ssize_t i, size = system.size
    cdef double* y = spare_column(block, 0)
    cdef double* weight = spare_column(block, 1)
    cdef double* eta = spare_column(block, 2)
    cdef double* pull = spare_column(block, 3)
    cdef double* cross = spare_column(block, 4)
    cdef double r, t, give, scale = path.x[size], far = FARTHEST * system.spread
    cdef Row* row
    load_block(system, block, path.x)
    for i in range(block.count):
        row, r = path.rows + block.start + i, min(max(y[i] - eta[i], -far), far)
        if not path.started:
            start_row(row, r, system.problem.epsilon * system.spread, system.problem.epsilon)
        t, give = score_of(row), give_of(row, scale)
        row.change = (r - scale * t - path.mu / row.room_above + path.mu / row.room_below) / give
        system.curvature[block.start + i] = weight[i] / give
        pull[i], cross[i] = weight[i] * (t + row.change), weight[i] / give * t
        sums[2 * size] += weight[i] * t * (t + 2 * row.change)
        sums[2 * size + 1] += cross[i] * t
    for i in range(block.count, block.rows):
        pull[i] = cross[i] = 0
    add_products(system, block, pull, sums)
    add_products(system, block, cross, sums + size)
    return OK


cdef Status measure_block(void* job, Block* block, double* largest) noexcept nogil:
    """Finish each row's change, and find the largest share of a positive value that one uses up."""
    cdef Path* path = <Path*> job
    cdef Py_ssize_t i, size = path.system.size
    cdef double* weight = spare_column(block, 1)
    cdef double* moved = spare_column(block, 2)
    cdef double change
    cdef Row* row
    load_block(path.system, block, path.step)
    for i in range(block.count):
        row = path.rows + block.start + i
        row.change -= (moved[i] + score_of(row) * path.step[size]) / give_of(row, path.x[size])
        change = row.change
        if weight[i]:
            largest[0] = max(
                largest[0], change / row.room_above, -change / row.room_below,
                -part_change(row.above, row.room_above, -change, path.mu) / row.above,
                -part_change(row.below, row.room_below, change, path.mu) / row.below,
            )
    return OK


cdef double move_rows(Path* path, double length) noexcept nogil:
    """Returns Σw·(above·room_above + below·room_below)."""
    cdef const Huber* problem = &path.system.problem
    cdef double weight, products = 0
    cdef Py_ssize_t i
    cdef Row* row
    for i in range(problem.X.n):
        row, weight = path.rows + i, problem.weights[i] if problem.weights else 1
        if weight:
            row.above += length * part_change(row.above, row.room_above, -row.change, path.mu)
            row.below += length * part_change(row.below, row.room_below, row.change, path.mu)
            row.room_above -= length * row.change
            row.room_below += length * row.change
            products += weight * (row.above * row.room_above + row.below * row.room_below)
    return products


cdef Status find_step(Path* path, double spare, double* step) noexcept nogil:
    cdef HuberSystem* system = path.system
    cdef Py_ssize_t j, size = system.size
    cdef double* gradient = system.sums
    cdef const double* cross = system.sums + size
    cdef const double* level = system.solved
    cdef const double* drift = system.solved + size
    cdef double scale = path.x[size], total = system.total_weight
    cdef Status status = huber_pass(system, add_block, path, ADD, 15)
    for j in range(size):
        gradient[j] = (system.problem.alpha * path.x[j] if j else 0) - gradient[j]
    if status == OK:
        status = factor_system(system)
    if status == OK:
        status = solve_both(system, gradient, cross, INFINITY)
    if status != OK:
        return status
    cdef double pull = (total - system.sums[2 * size] - SCALE_SHARE * total * path.mu / scale) / 2
    cdef double bend = max(system.sums[2 * size + 1] + fr_dot(size, cross, drift), 0)
    step[size] = -(pull + fr_dot(size, cross, level)) / (bend + spare / scale / 2)
    for j in range(size):
        step[j] = level[j] + step[size] * drift[j]
    return huber_pass(system, measure_block, path, MAXIMUM, 15)


cdef double covering_scale(const Path* path, double gap) noexcept nogil:
    """A σ whose band holds the rows with no residual but what the gap leaves them."""
    cdef double excess = 0
    cdef Py_ssize_t i
    for i in range(path.system.problem.X.n):
        if max(path.rows[i].above, path.rows[i].below) < 1e3 * gap:
            excess = max(excess, fabs(path.rows[i].above - path.rows[i].below))
    return path.x[path.system.size] + 2 * excess


cdef Status huber_interior(HuberSystem* system, double* x, Progress* progress) noexcept nogil:
    cdef Py_ssize_t size = system.size, n = system.problem.X.n
    cdef Row* rows = <Row*> malloc(n * sizeof(Row) + (size + 1) * sizeof(double))
    if rows == NULL:
        return OUT_OF_MEMORY
    cdef double* step = <double*> (rows + n)
    cdef Path path = Path(system, rows, x, step, 0, False)
    cdef double share = SCALE_SHARE * system.total_weight, spare = share * system.problem.epsilon
    cdef double gap = system.problem.epsilon * system.spread, more, length = 0.7
    cdef double unmet = 1  # the share of the first error in the equations that is left
    cdef Status status = OK
    x[size] = system.spread
    while progress.n_iter < progress.max_iter and gap > LAST_GAP * system.spread:
        path.mu = gap * max(0.03, (1 - length) * (1 - length))
        status = find_step(&path, spare, step)
        if status != OK or not isfinite(step[size]):
            break
        more = part_change(spare, x[size], step[size], share * path.mu)
        length = 0.99 / max(0.99, system.sums[0], -step[size] / x[size], -more / spare)
        if length < 0.1 and gap <= GOOD_GAP * system.spread:  # rounding has taken over
            break
        fr_axpy(size + 1, length, step, x)
        spare += length * more
        gap = (move_rows(&path, length) + spare * x[size]) / (2 * system.total_weight + share)
        unmet *= 1 - length
        path.started = True
        progress.n_iter += 1
    progress.converged = gap <= GOOD_GAP * system.spread and unmet <= 1e-8
    if progress.converged:
        x[size] = max(covering_scale(&path, gap), least_scale(system))
    free(rows)
    return status
