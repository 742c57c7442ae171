"""The linear system of a Huber step."""
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastreg._kernels.glm.family cimport FR_GAUSSIAN, FR_IDENTITY, fr_family
from fastreg._kernels.glm.objective cimport (
    MOST_DIRECT, GlmPenalty, close_objective, hessian_cost, open_objective,
)
from fastreg._kernels.glm.sums cimport Glm
from fastreg._kernels.newton cimport Objective, Point
from fastreg._kernels.passes cimport (
    Pass, block_matvec, block_rmatvec, block_vector, entries_per_row, run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef double DIRECT_COST = 40  # in passes; two iterative solves take about as long


cdef Status open_huber(HuberSystem* system, Huber problem, const double* shift, double centre,
                       double spread) noexcept nogil:
    cdef Py_ssize_t i, n = problem.X.n, size = 1 + problem.X.p
    memset(system, 0, sizeof(HuberSystem))
    system.problem, system.shift, system.size = problem, shift, size
    system.centre, system.spread = centre, spread
    system.curvature = <double*> malloc((n + 4 * size + 4) * sizeof(double))
    if system.curvature == NULL:
        return OUT_OF_MEMORY
    system.solved = system.curvature + n
    system.sums = system.solved + 2 * size
    cdef double total = 0 if problem.weights else n
    for i in range(n if problem.weights else 0):
        total += problem.weights[i]
    system.total_weight = total
    for i in range(size):
        system.solved[i] = problem.alpha
    # The model's response is never used, so any finite values will do.
    cdef Glm model = Glm(problem.X, system.curvature, system.curvature, NULL, shift,
                         fr_family(FR_GAUSSIAN, FR_IDENTITY, 0), 1)
    cdef GlmPenalty penalty = GlmPenalty(NULL, system.solved, problem.fit_intercept)
    cdef bint direct = size <= MOST_DIRECT and hessian_cost(&model) <= DIRECT_COST
    return open_objective(&system.gaussian, &model, &penalty, direct)


cdef void close_huber(HuberSystem* system) noexcept nogil:
    close_objective(&system.gaussian)
    free(system.curvature)


cdef Status huber_pass(HuberSystem* system, BlockTask task, void* job, Merge merge,
                       double cost) noexcept nogil:
    cdef const Matrix* X = system.problem.X
    cdef Pass plan = Pass(X, system.shift, 5, 0, 2 * system.size + 4, merge,
                          cost + 0.4 * entries_per_row(X))
    return run_pass(plan, task, job, system.sums)


cdef void load_block(const HuberSystem* system, Block* block, const double* x) noexcept nogil:
    cdef double* y = spare_column(block, 0)
    cdef const double* raw = system.problem.y + block.start
    cdef double centre = system.centre
    cdef Py_ssize_t i
    for i in range(block.count):
        y[i] = raw[i] - centre
    for i in range(block.count, block.rows):
        y[i] = 0
    block_vector(block, system.problem.weights, spare_column(block, 1))
    block_matvec(block, x + 1, x[0], spare_column(block, 2))


cdef void add_products(const HuberSystem* system, Block* block, const double* r,
                       double* sums) noexcept nogil:
    cdef double* ones = spare_column(block, 0)
    if system.problem.fit_intercept:
        block_vector(block, NULL, ones)
        sums[0] += fr_dot(block.rows, ones, r)
    block_rmatvec(block, r, sums + 1)


cdef Status factor_system(HuberSystem* system) noexcept nogil:
    cdef Objective* gaussian = &system.gaussian.objective
    cdef Point origin = Point(system.solved, system.solved + system.size, 0, 0)
    memset(origin.x, 0, system.size * sizeof(double))
    cdef Status status = gaussian.evaluate(gaussian.context, &origin, True)
    return gaussian.prepare(gaussian.context) if status == OK else status


cdef Status solve_both(HuberSystem* system, const double* first, const double* second,
                       double value) noexcept nogil:
    cdef Objective* gaussian = &system.gaussian.objective
    cdef Point point = Point(NULL, NULL, value, 0)
    cdef Status status = gaussian.solve(gaussian.context, &point, first, system.solved)
    if status != OK:
        return status
    return gaussian.solve(gaussian.context, &point, second, system.solved + system.size)
