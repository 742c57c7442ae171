"""A generalised linear model whose rows lie elsewhere, in partitions.

The objective is an ordinary one without rows, to whose sums those of the partitions are added.
"""
import numpy as np

from fastreg._kernels.threads import serial_blas

from libc.math cimport INFINITY
from libc.string cimport memset

from fastreg._kernels.design cimport FLOAT64, Design, Matrix, Panel, dense_matrix, doubles
from fastreg._kernels.glm.family cimport family_of
from fastreg._kernels.glm.fit cimport (
    move_origin, null_intercepts, penalty_of, set_limits, start_cold, tidy_start,
)
from fastreg._kernels.glm.objective cimport (
    GlmObjective, GlmPenalty, close_objective, hessian_cost, open_objective,
)
from fastreg._kernels.glm.sums cimport (
    HESSIAN, NO_CURVATURE, Curvature, Glm, count_moves, count_parameters, count_sums, glm_sums,
)
from fastreg._kernels.newton cimport BAD_START, Objective, Point, Search, minimize, new_search
from fastreg._kernels.simd cimport fr_axpy
from fastreg._kernels.threads cimport INTERRUPTED, NOT_POSITIVE_DEFINITE, OK, Status, check

cdef double PASS_OVERHEAD = 4  # scheduling and reading make a pass this much dearer than in memory


cdef Glm model_of(const Matrix* X, problem, shift) except *:
    return Glm(X, doubles(problem.data.y), doubles(problem.data.weights), doubles(problem.offset),
               doubles(shift), family_of(problem.family.code), problem.k)


def sums_of(problem, shift, x, bint with_hessian):
    """The sums of a GlmProblem with dense rows, at parameters x whose intercepts are at `shift`."""
    cdef Glm model = model_of((<Design?> problem.data.design).matrix(), problem, shift)
    cdef Curvature curvature = HESSIAN if with_hessian else NO_CURVATURE
    sums = np.empty(count_sums(&model, curvature))
    cdef const double* at = doubles(x)
    cdef double* out = doubles(sums)
    with serial_blas(), nogil:
        status = glm_sums(&model, at, curvature, NULL, out)
    check(status)
    return sums


def sums_and_loss(problem, shift, x, other):
    """The sums at x with the Hessian, and the loss at other parameters, from one reading."""
    return sums_of(problem, shift, x, True), sums_of(problem, shift, other, False)[0]


def moves_of(problem, shift, x, step):
    """The number of its linear predictors that the step moves."""
    cdef Glm model = model_of((<Design?> problem.data.design).matrix(), problem, shift)
    cdef const double* at = doubles(x)
    cdef const double* change = doubles(step)
    cdef double count = 0
    with serial_blas(), nogil:
        status = count_moves(&model, at, change, &count)
    check(status)
    return count


cdef struct Remote:
    GlmObjective glm  # first, so that its callbacks and ours can share one context
    Objective local
    void* requests


cdef class Requests:
    """Asks the partitions, and keeps the last answer and any error."""
    cdef object problem, shift, asked, answer, error
    cdef Py_ssize_t size

    cdef object vector(self, const double* values):
        return np.frombuffer((<const char*> values)[:self.size * sizeof(double)])

    cdef object sums(self, const double* x, bint with_hessian):
        at = self.vector(x)
        if self.asked != (at.tobytes(), with_hessian):
            self.answer = self.problem.add_up(sums_of, self.shift, at, with_hessian)
            self.asked = at.tobytes(), with_hessian
        return self.answer

    cdef double loss_beside(self, const double* x, other) except? -1:
        """The loss at other parameters. The same pass answers the first request at x."""
        at = self.vector(x)
        self.answer, loss = self.problem.add_up(sums_and_loss, self.shift, at, other)
        self.asked = at.tobytes(), True
        return loss


cdef Status evaluate(void* context, Point* point, bint with_hessian) noexcept with gil:
    cdef Remote* remote = <Remote*> context
    cdef Requests requests = <Requests> remote.requests
    try:
        sums = requests.sums(point.x, with_hessian)
    except BaseException as error:
        requests.error = error
        return INTERRUPTED
    cdef Status status = remote.local.evaluate(context, point, with_hessian)  # the penalty
    cdef const double* added = doubles(sums)
    cdef Py_ssize_t j
    fr_axpy(len(sums), 1, added, remote.glm.sums)
    point.value += added[0]
    point.magnitude += added[1]
    for j in range(requests.size):
        point.gradient[j] += added[2 + j] * (remote.glm.l2[j] < INFINITY)
    return status


cdef Status moves_rows(void* context, const double* x, const double* step,
                       bint* moves) noexcept with gil:
    cdef Requests requests = <Requests> (<Remote*> context).requests
    try:
        arguments = requests.shift, requests.vector(x), requests.vector(step)
        moves[0] = requests.problem.add_up(moves_of, *arguments) > 0
    except BaseException as error:
        requests.error = error
        return INTERRUPTED
    return OK


def solve(problem, shift, start, double least_pivot, bint watch):
    """As glm.solve, without inference, for a problem that can `add_up` a function of its parts.

    Its own y, weights and offset are a few rows that have the weighted means of all.
    """
    cdef Py_ssize_t n = problem.data.design.n, p = problem.data.design.p
    cdef Panel unread = Panel(NULL, 0, 0, 0, p, FLOAT64)
    cdef Matrix X = dense_matrix(&unread, len(problem.data.y))
    cdef Glm model = model_of(&X, problem, shift)
    cdef Requests requests = Requests()
    requests.problem, requests.shift, requests.size = problem, shift, count_parameters(&model)
    result, memory = np.zeros(requests.size), np.zeros(model.k)
    cdef double* x = doubles(result)
    cdef double* intercepts = doubles(memory)
    cdef double weight = null_intercepts(&model, intercepts)
    if not problem.fit_intercept:
        memset(intercepts, 0, model.k * sizeof(double))
    X.n = n
    cdef double curvature_cost = max(hessian_cost(&model) / PASS_OVERHEAD, 1)
    X.n = 0

    cdef GlmPenalty penalty = GlmPenalty(doubles(problem.l1), doubles(problem.l2),
                                         problem.fit_intercept)
    cdef Search search = new_search(problem.working_tolerance(), problem.max_iter)
    cdef Remote remote
    cdef GlmObjective* glm = &remote.glm
    cdef Status status = open_objective(glm, &model, &penalty, True)
    try:
        check(status)
        remote.local, remote.requests = glm.objective, <void*> requests
        glm.least_pivot = least_pivot
        glm.objective.evaluate, glm.objective.n = evaluate, n
        glm.objective.curvature_cost = curvature_cost
        if glm.objective.moves_rows:
            glm.objective.moves_rows = moves_rows
        start_cold(glm, intercepts, x)
        if start is None:
            set_limits(&search, requests.sums(x, True)[0], weight, n, watch)
        else:
            cold = result.copy()
            result[:] = start
            move_origin(&model, 1, x)
            tidy_start(glm, x)
            set_limits(&search, requests.loss_beside(x, cold), weight, n, watch)
            status = minimize(&glm.objective, &search, x)
        if status == OK and search.outcome == BAD_START:
            start_cold(glm, intercepts, x)
            search.ceiling = 1e308
            status = minimize(&glm.objective, &search, x)
        if requests.error is not None:
            raise requests.error
        if status == NOT_POSITIVE_DEFINITE:
            return None
        check(status)
        loss = max(search.value - penalty_of(glm, x), 0)
        move_origin(&model, -1, x)
        return result, search.outcome, search.n_iter, loss
    finally:
        close_objective(glm)
