"""Huber's objective for the Newton loop.

Outliers have no curvature, so a step can be blind to them. They are given a share of the curvature
of reweighted least squares, which falls tenfold with each full step and rises with each cut one.
"""
from libc.math cimport INFINITY, sqrt
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from fastreg._kernels.newton cimport (
    BAD_START, CONVERGED, Objective, Point, Search, minimize, new_search,
)
from fastreg._kernels.passes cimport ADD, Block, spare_column
from fastreg._kernels.robust.huber_system cimport (
    add_products, factor_system, huber_pass, least_scale, load_block, solve_both,
)
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport NOT_FINITE, NOT_POSITIVE_DEFINITE, OK

cdef extern from "robust.h" nogil:
    void fr_huber_terms(ptrdiff_t rows, const double* y, const double* weight, double scale,
                        double epsilon, double damping, double* eta, double* cross,
                        double* curvature, double* sums)

cdef enum:
    MOST_STEPS = 30
    MOST_CUTS = 4


cdef struct Course:
    HuberSystem* system
    Objective objective
    const double* x  # being evaluated
    double scale  # its σ
    double damping, trial_damping
    double reach  # the factor by which a step may change σ
    bint at_reach  # whether the last one did
    double decrement, contraction  # of the last step, over σ·Σw; and over the one before
    Py_ssize_t steps, cuts, trials  # the last counts the points tried for the present step


cdef Status add_block(void* job, Block* block, double* sums) noexcept nogil:
    cdef Course* course = <Course*> job
    cdef HuberSystem* system = course.system
    cdef Py_ssize_t size = system.size
    cdef double* score = spare_column(block, 2)
    cdef double* cross = spare_column(block, 3)
    cdef double* curvature = spare_column(block, 4)
    load_block(system, block, course.x)
    fr_huber_terms(block.rows, spare_column(block, 0), spare_column(block, 1), course.x[size],
                   system.problem.epsilon, course.trial_damping, score, cross, curvature,
                   sums + 2 * size)
    memcpy(system.curvature + block.start, curvature, block.count * sizeof(double))
    add_products(system, block, score, sums)
    add_products(system, block, cross, sums + size)
    return OK


cdef Status evaluate(void* context, Point* point, bint curvature) noexcept nogil:
    cdef Course* course = <Course*> context
    cdef HuberSystem* system = course.system
    cdef Py_ssize_t j, size = system.size
    cdef double scale = point.x[size], alpha = system.problem.alpha
    cdef const double* totals = system.sums + 2 * size
    course.x, course.scale, course.trials = point.x, scale, course.trials + 1
    if course.trials > 1:
        course.trial_damping = min(1.0, course.damping * 10 * course.trials)
    elif course.steps >= 0:
        course.trial_damping = max(1e-10, course.damping / 10)
    cdef Status status = huber_pass(system, add_block, course, ADD, 3)
    point.value = (system.total_weight * scale + totals[0]) / 2
    point.magnitude = totals[3]
    point.gradient[0], point.gradient[size] = -system.sums[0], (system.total_weight - totals[1]) / 2
    for j in range(1, size):
        point.gradient[j] = alpha * point.x[j] - system.sums[j]
        point.value += alpha * point.x[j] * point.x[j] / 2
    return status


cdef Status prepare(void* context) noexcept nogil:
    cdef Course* course = <Course*> context
    cdef bint cut = course.trials > 1
    course.steps, course.cuts = course.steps + 1, course.cuts + cut
    course.damping, course.trials = course.trial_damping, 0
    if cut:
        course.reach = max(course.reach / 4, 2.0)
    elif course.at_reach:
        course.reach = min(course.reach * 4, 1e3)
    if course.cuts >= MOST_CUTS:
        return NOT_POSITIVE_DEFINITE  # too few inliers, in effect
    # Close to the optimum few rows change sides, and the last factor serves as long as it is fast.
    cdef double slowest = min(0.02 * course.system.gaussian.objective.curvature_cost, 0.1)
    if course.system.gaussian.direct and not cut and course.damping < 0.05 and (
        course.decrement < 1e-2 and course.contraction < slowest
    ):
        return OK
    return factor_system(course.system)


cdef Status solve(void* context, const Point* point, const double* gradient,
                  double* step) noexcept nogil:
    """While no row changes sides, the least value for a given σ is slope·σ + bend·σ₀²/σ."""
    cdef Course* course = <Course*> context
    cdef HuberSystem* system = course.system
    cdef Py_ssize_t j, size = system.size
    cdef const double* cross = system.sums + size
    cdef const double* level = system.solved  # the step for a fixed σ
    cdef const double* drift = system.solved + size  # and its change with σ
    cdef double scale = point.x[size], unit = scale * system.total_weight
    cdef Status status = solve_both(system, gradient, cross, unit)
    cdef double pull = gradient[size] + fr_dot(size, cross, level)
    cdef double bend = max(system.sums[2 * size + 2] + fr_dot(size, cross, drift), 0) * scale / 2
    cdef double slope = pull + bend, gain = -fr_dot(size, gradient, level)
    cdef double ratio = sqrt(bend / slope) if slope > 0 else INFINITY if pull else 1
    # σ may not fall far while the coefficients are off the optimum for its present value.
    cdef double least = max(1 / course.reach, min(1.0, gain / (pull * scale)) if pull > 0 else 0)
    course.at_reach = not least < ratio < course.reach
    ratio = max(min(max(ratio, least), course.reach), least_scale(system) / scale)
    step[size] = (ratio - 1) * scale
    for j in range(size):
        step[j] = min(ratio, 1.0) * level[j] + step[size] * drift[j]

    cdef double decrement = -fr_dot(size + 1, gradient, step) / unit
    course.decrement, course.contraction = decrement, decrement / course.decrement
    # The loop measures decrements against value / n. That must be a row's σ, not an outlier's loss.
    course.objective.n = point.value / unit * system.problem.X.n
    return status


cdef bint is_credible(const Course* course) noexcept nogil:
    """Where σ has all but vanished, damping or rounding can hide the pull of the outliers."""
    cdef const HuberSystem* system = course.system
    cdef const double* totals = system.sums + 2 * system.size
    if course.scale > 1e-8 * system.spread or totals[1] <= 1.000001 * totals[2] * course.scale:
        return True  # in the second case, there are none
    return course.damping <= 1e-3 and system.gaussian.hessian.least_pivot > 1e-12


cdef Status huber_newton(HuberSystem* system, bint near, double tolerance, double* x,
                         Progress* progress) noexcept nogil:
    cdef double damping = 1e-3 if near else 1
    cdef Course course = Course(
        system, Objective(NULL, system.size + 1, 1, NULL, 1, True, False, evaluate, prepare, solve,
                          NULL),
        x, 0, damping, damping, 4, False, INFINITY, 0, -1, 0, 0,
    )
    course.objective.context = &course
    cdef Py_ssize_t allowed = min(progress.max_iter - progress.n_iter, <Py_ssize_t> MOST_STEPS)
    cdef Search search = new_search(tolerance, allowed + 1)
    x[system.size] = max(x[system.size], least_scale(system))
    cdef Status status = minimize(&course.objective, &search, x)
    progress.n_iter += max(course.steps, 0)
    progress.converged = status == OK and search.outcome == CONVERGED and is_credible(&course)
    if status == NOT_POSITIVE_DEFINITE:
        return OK
    return NOT_FINITE if status == OK and search.outcome == BAD_START else status
