"""The Newton loop.

The gradient is always exact. A Hessian that is dear is kept for as long as it serves, and
corrected meanwhile by limited-memory BFGS updates.
"""
from libc.math cimport INFINITY, fabs, isfinite, log
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport INTERRUPTED, NOT_FINITE, OK, OUT_OF_MEMORY, interrupted

cdef enum:
    MEMORY = 12  # BFGS pairs
    MOST_TRIALS = 40  # in a line search
    MOST_BLOCKED = 12  # successive steps that the bounds cut short
    MOST_SLOW = 4  # steps that gain little on one Hessian
    MOST_IDLE = 4  # steps that gain nothing, close to the optimum

cdef double SUFFICIENT_DECREASE = 1e-4
cdef double ROUNDING = 1e-29  # of the decrement, relative to the magnitude
cdef double SETTLED = 1e-4  # a relative change of x that cannot be the start of a long way


cdef struct State:
    Objective* objective
    Point here, trial
    double* step
    double* scratch
    double* moves  # MEMORY changes of x, in a ring
    double* changes  # and those of the gradient
    Py_ssize_t pairs  # since the ring was emptied
    double decrement, length  # of the step, and the share of it that was taken
    bint fresh  # whether the Hessian is that of the present point
    bint blocked  # whether the last line search went out of bounds
    Py_ssize_t reuses, slow  # steps on the present Hessian: all, and those that gained little


cdef double l1_change(const Objective* objective, const double* x, const double* step,
                      double length) noexcept nogil:
    cdef double total = 0, moved
    cdef Py_ssize_t j
    for j in range(objective.size if objective.l1 else 0):
        moved = length * step[j]
        if x[j] * (x[j] + moved) > 0:  # without the rounding of x + moved
            total += objective.l1[j] * (moved if x[j] > 0 else -moved)
        elif moved:
            total += objective.l1[j] * (fabs(x[j] + moved) - fabs(x[j]))
    return total


cdef Status evaluate(Objective* objective, Point* point, bint curvature) noexcept nogil:
    cdef Status status = objective.evaluate(objective.context, point, curvature)
    cdef Py_ssize_t j
    for j in range(objective.size if objective.l1 else 0):
        if point.x[j]:
            point.value += objective.l1[j] * fabs(point.x[j])
    return INTERRUPTED if status == OK and interrupted() else status


cdef Status find_step(State* s) noexcept nogil:
    """The two-loop recursion of L-BFGS around the objective's own solve."""
    cdef Objective* objective = s.objective
    cdef Py_ssize_t k, at, size = objective.size, oldest = max(s.pairs - MEMORY, 0)
    cdef double share[MEMORY]
    cdef double curvature[MEMORY]
    memcpy(s.scratch, s.here.gradient, size * sizeof(double))
    for k in range(s.pairs - 1, oldest - 1, -1):
        at = k % MEMORY
        curvature[at] = fr_dot(size, s.moves + at * size, s.changes + at * size)
        share[at] = fr_dot(size, s.moves + at * size, s.scratch) / curvature[at]
        fr_axpy(size, -share[at], s.changes + at * size, s.scratch)
    cdef Status status = objective.solve(objective.context, &s.here, s.scratch, s.step)
    for k in range(oldest, s.pairs):
        at = k % MEMORY
        fr_axpy(size, -share[at] - fr_dot(size, s.changes + at * size, s.step) / curvature[at],
                s.moves + at * size, s.step)
    s.decrement = -fr_dot(size, s.here.gradient, s.step) - l1_change(objective, s.here.x, s.step, 1)
    return status


cdef void remember_step(State* s) noexcept nogil:
    cdef Py_ssize_t j, size = s.objective.size, at = s.pairs % MEMORY * size
    for j in range(size):
        s.scratch[j] = s.trial.gradient[j] - s.here.gradient[j]
    if not fr_dot(size, s.scratch, s.step) > 1e-3 * s.length * s.decrement:
        return
    for j in range(size):
        s.moves[at + j], s.changes[at + j] = s.length * s.step[j], s.scratch[j]
    s.pairs += 1


cdef Status search_line(State* s, bint curvature) noexcept nogil:
    """Shorten the step until the trial point is better. Its length is zero if none is."""
    cdef Objective* objective = s.objective
    cdef Py_ssize_t j, attempt, size = objective.size
    cdef double rise, slope
    cdef double noise = 1e-9 * s.here.value + 1e-20 * s.here.magnitude
    cdef Status status
    s.length, s.blocked = 1, False
    for attempt in range(MOST_TRIALS):
        for j in range(size):
            s.trial.x[j] = s.here.x[j] + s.length * s.step[j]
        status = evaluate(objective, &s.trial, curvature and attempt == 0)
        if status != OK:
            return status
        rise = s.trial.value - s.here.value
        slope = (fr_dot(size, s.trial.gradient, s.step)
                 + l1_change(objective, s.here.x, s.step, s.length) / s.length)
        if not (isfinite(rise) and isfinite(slope)):
            s.blocked = True
            s.length *= 0.5 if attempt < 4 else 0.1
        # Where rounding hides the change of the value, the slope still shows an overshoot.
        elif (rise <= -SUFFICIENT_DECREASE * s.length * s.decrement
              or rise <= noise and slope <= 0.8 * s.decrement):
            return evaluate(objective, &s.trial, True) if curvature and attempt else OK
        else:  # to the minimum of a parabola
            s.length *= min(max(0.5 / (1 + rise / (s.length * s.decrement)), 0.1), 0.5)
    s.length = 0
    return OK


cdef Status is_moving(State* s, bint* moving) noexcept nogil:
    cdef Objective* objective = s.objective
    cdef Py_ssize_t j
    moving[0] = False
    for j in range(objective.size if objective.moves_rows else 0):
        if fabs(s.step[j]) > SETTLED * fabs(s.here.x[j]):
            return objective.moves_rows(objective.context, s.here.x, s.step, moving)
    return OK


cdef bint needs_curvature(const State* s, double contraction, double goal) noexcept nogil:
    """Whether a new Hessian costs less than the steps that it would save."""
    cdef double cost = s.objective.curvature_cost
    if cost <= 1 or s.slow >= min(cost - 1, <double> MOST_SLOW):
        return True
    if contraction == INFINITY:  # the first step
        return s.fresh and cost < 3
    if s.reuses < cost / 4 - 1:
        return False
    return contraction >= 1 or log(goal / s.decrement) / log(contraction) > cost + 2


cdef Status adopt_curvature(State* s, Search* search) noexcept nogil:
    # Near the optimum, the pairs still tell how an inexact Hessian errs.
    if s.objective.exact or s.length < 1 or s.decrement > 0.01 * s.here.value:
        s.pairs = 0
    s.fresh, s.reuses, s.slow = True, 0, 0
    search.n_iter += 1
    return s.objective.prepare(s.objective.context)


cdef Status iterate(State* s, Search* search) noexcept nogil:
    cdef Objective* objective = s.objective
    cdef Py_ssize_t idle = 0, blocked = 0
    cdef double previous = 0, least = INFINITY, contraction, scale, goal, left
    cdef bint close, moving, curvature
    cdef Status status
    while True:
        status = find_step(s)
        if status != OK:
            return status
        if not isfinite(s.decrement):
            search.outcome = STALLED
            return OK
        scale = s.here.value / objective.n
        goal = search.tolerance ** 2 * scale + ROUNDING * s.here.magnitude
        contraction = s.decrement / previous if previous > 0 else INFINITY
        close = s.decrement <= 1e-6 * scale + 1e-20 * s.here.magnitude
        idle = idle + 1 if close and s.decrement > 0.9 * least else 0
        least, previous = min(least, s.decrement), s.decrement
        s.slow += not s.fresh and 0.25 < contraction < INFINITY

        # The share of the decrement that this step will leave, judging by the last one.
        left = max(contraction, 1e-6 if s.fresh and objective.exact else 1e-3)
        close = s.decrement * (1 if objective.bounded else min(left, 1)) <= goal
        close |= idle >= MOST_IDLE
        moving = False
        if close or contraction > 0.05 and s.decrement < search.negligible:
            status = is_moving(s, &moving)
            if status != OK:
                return status
        if close and not moving:
            search.outcome = CONVERGED
            if not objective.bounded and s.decrement > 0:
                fr_axpy(objective.size, 1, s.step, s.here.x)
                s.here.value -= s.decrement / 2
            return OK
        if moving and s.fresh and search.negligible:
            search.outcome = DIVERGING
            return OK

        curvature = moving or needs_curvature(s, contraction, goal)
        status = search_line(s, curvature and search.n_iter < search.max_iter)
        if status != OK:
            return status
        blocked = blocked + 1 if s.blocked and objective.bounded else 0
        if s.length == 0 and s.fresh and not s.pairs or blocked > MOST_BLOCKED:
            search.outcome = CONVERGED if close else STALLED
            return OK
        if s.length:
            if not (objective.l1 or curvature and objective.exact):
                remember_step(s)
            s.here, s.trial = s.trial, s.here
        if (curvature or s.length == 0) and search.n_iter >= search.max_iter:
            search.outcome = CONVERGED if close else OUT_OF_ITERATIONS
            return OK
        if s.length == 0:
            status = evaluate(objective, &s.here, True)
        if status == OK and (curvature or s.length == 0):
            status = adopt_curvature(s, search)
        else:
            s.fresh = False
            s.reuses += 1
            s.slow += s.length < 1
        if status != OK:
            return status


cdef Status minimize(Objective* objective, Search* search, double* x) noexcept nogil:
    cdef Py_ssize_t j, size = objective.size
    cdef double* memory = <double*> malloc(((5 + 2 * MEMORY) * size + 1) * sizeof(double))
    if memory == NULL:
        return OUT_OF_MEMORY
    cdef State s = State(
        objective, Point(x, memory, 0, 0), Point(memory + size, memory + 2 * size, 0, 0),
        memory + 3 * size, memory + 4 * size, memory + 5 * size, memory + (5 + MEMORY) * size,
        0, 0, 0, False, False, 0, 0,
    )
    search.outcome, search.n_iter = BAD_START, search.prepared
    cdef Status status = evaluate(objective, &s.here, not search.prepared)
    if status == OK and s.here.value <= search.ceiling:
        for j in range(size):
            if not isfinite(s.here.gradient[j]):
                status = NOT_FINITE
        if status == OK and not search.prepared:
            status = adopt_curvature(&s, search)
        if status == OK:
            status = iterate(&s, search)
    if s.here.x != x:
        memcpy(x, s.here.x, size * sizeof(double))
    search.value = s.here.value
    free(memory)
    return status
