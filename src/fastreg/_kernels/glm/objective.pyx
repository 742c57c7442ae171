"""Newton steps for a generalised linear model: by Cholesky, conjugate gradients or descent."""
from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.blas cimport trsm
from fastreg._kernels.glm.family cimport FR_GAUSSIAN, FR_IDENTITY, fr_is_bounded, fr_is_convex
from fastreg._kernels.glm.sums cimport (
    DIAGONAL, HESSIAN, INFORMATION, NO_CURVATURE, Curvature, assemble_hessian, count_moves,
    count_parameters, count_sums, glm_sums, hessian_product, place, row_cost,
)
from fastreg._kernels.hessian cimport (
    close_hessian, factor_hessian, hessian_condition, newton_step, open_hessian,
)
from fastreg._kernels.lasso.descent cimport Descent, close_descent, descend, open_quadratic
from fastreg._kernels.lasso.penalty cimport Penalty
from fastreg._kernels.newton cimport Point
from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport (
    INTERRUPTED, NOT_FINITE, NOT_POSITIVE_DEFINITE, OK, OUT_OF_MEMORY, interrupted,
)

cdef enum:
    MOST_PRODUCTS = 2000  # for one step

cdef double MOST_PROMISED = 1e4  # by one coordinate, as a multiple of the value
cdef double TRIFLING_NANOSECONDS = 20e3
cdef double PIVOT_OPTIMISM = 1e4  # how far the condition may exceed one over the least pivot
cdef double DATA_ROUNDING = 1e-12  # a column that varies less, for its size, may be a constant
# The preconditioner takes this share of the loss's diagonal. With all of it, wide problems would
# lose the cluster of eigenvalues that their penalty gives them (Hsia, Chiang and Lin, 2018).
cdef double DIAGONAL_SHARE = 0.01


cdef double hessian_cost(const Glm* model) noexcept nogil:
    cdef double size = count_parameters(model), n = model.X.n
    cdef double reading = 0.7 * (model.X.n_dense + model.X.sparse_per_row)
    cdef double time = n * (reading + row_cost(model, HESSIAN)) + size * size * (5 + 0.01 * size)
    if time < TRIFLING_NANOSECONDS:
        return 1
    reading -= 0.5 * model.X.n_dense  # products need no copy
    return time / (n * (reading + row_cost(model, NO_CURVATURE)) + 5 * size)


cdef Status choose_steps(GlmObjective* glm, bint direct) noexcept nogil:
    cdef Py_ssize_t size = glm.objective.size
    cdef Py_ssize_t n_sums = count_sums(&glm.model, HESSIAN if direct else DIAGONAL)
    cdef Py_ssize_t rest = 0 if direct else glm.model.k * glm.model.X.n
    glm.direct = direct
    use_rows(glm, &glm.model, glm.multiplier)
    free(glm.sums)
    glm.sums = <double*> malloc((n_sums + 4 * size + rest) * sizeof(double))
    if glm.sums == NULL:
        return OUT_OF_MEMORY
    glm.work = glm.sums + n_sums
    glm.by_row = NULL if direct else glm.work + 4 * size
    return open_hessian(&glm.hessian, size) if direct else OK


cdef Status evaluate(void* context, Point* point, bint with_curvature) noexcept nogil:
    cdef GlmObjective* glm = <GlmObjective*> context
    cdef Py_ssize_t j, size = glm.objective.size
    cdef Curvature curvature = NO_CURVATURE
    cdef double* by_row = NULL
    cdef Status status = OK
    if with_curvature:
        # Once the products have cost more than a few Hessians, more of them are a bad bet. A wide
        # problem then does better in the basis of its rows.
        if glm.least_pivot and glm.model.X.n < glm.model.X.p and (
            glm.products > min(200 + glm.model.X.n, 2 * hessian_cost(&glm.model))
        ):
            return NOT_POSITIVE_DEFINITE
        if not glm.direct and size <= MOST_DIRECT and glm.products > 2 * hessian_cost(&glm.model):
            status = choose_steps(glm, True)
        curvature, by_row = HESSIAN if glm.direct else DIAGONAL, glm.by_row
    if status == OK:
        status = glm_sums(&glm.model, point.x, curvature, by_row, glm.sums)
    if status != OK:
        return status
    point.value, point.magnitude = glm.multiplier * glm.sums[0], glm.multiplier * glm.sums[1]
    for j in range(size):
        if glm.l2[j] == INFINITY:
            point.gradient[j] = 0 * glm.sums[2 + j]  # NaN in X must still show
        else:
            point.gradient[j] = glm.multiplier * glm.sums[2 + j] + glm.l2[j] * point.x[j]
            point.value += 0.5 * glm.l2[j] * point.x[j] * point.x[j]
    return OK


cdef void hold(Hessian* hessian, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t i
    memset(hessian.H + j * hessian.size, 0, j * sizeof(double))
    for i in range(j, hessian.size):
        hessian.H[i * hessian.size + j] = 0


cdef Status form_hessian(GlmObjective* glm) noexcept nogil:
    cdef Py_ssize_t i, j, size = glm.objective.size
    cdef double* H = glm.hessian.H
    cdef Status status = assemble_hessian(&glm.model, glm.sums + 2 + size, H)
    for j in range(size):
        for i in range(j + 1 if glm.multiplier != 1 else 0):
            H[j * size + i] *= glm.multiplier
        H[j * (size + 1)] += glm.l2[j]
    for j in range(size):
        if glm.l2[j] == INFINITY:
            hold(&glm.hessian, j)
    return status


cdef void stiffen_class_sums(GlmObjective* glm) noexcept nogil:
    """The loss ignores a change common to all classes, and without L1 the optimum sums to zero.

    Curvature along that sum thus changes no step, and makes the Hessian definite.
    """
    cdef const Glm* model = &glm.model
    cdef Py_ssize_t a, b, j, size = glm.objective.size
    cdef double* H = glm.hessian.H
    cdef double stiffness
    for j in range(-1, model.X.p):
        if glm.objective.l1 and glm.objective.l1[place(model, 0, j)]:
            continue
        stiffness = INFINITY
        for a in range(model.k):
            stiffness = min(stiffness, H[place(model, a, j) * (size + 1)])
        for a in range(model.k):
            for b in range(a + 1):
                H[place(model, a, j) * size + place(model, b, j)] += stiffness


cdef bint has_doubtful_rank(GlmObjective* glm) noexcept nogil:
    cdef const Glm* model = &glm.model
    cdef const double* R = glm.hessian.R
    cdef Py_ssize_t j, at
    for j in range(model.X.p):
        at = place(model, 0, j)
        if glm.l2[at] != INFINITY and (
            R[at * (glm.hessian.size + 1)] <= DATA_ROUNDING * abs(model.shift[j]) * R[0]
        ):
            return True
    return glm.hessian.least_pivot < glm.least_pivot or not (
        hessian_condition(&glm.hessian, glm.work) * glm.least_pivot < PIVOT_OPTIMISM
    )


cdef Status prepare(void* context) noexcept nogil:
    cdef GlmObjective* glm = <GlmObjective*> context
    if not glm.direct:
        return OK
    cdef Status status = form_hessian(glm)
    if status == OK and glm.model.k > 1:
        stiffen_class_sums(glm)
    if status != OK or glm.objective.l1:
        return status
    status = factor_hessian(&glm.hessian)
    if glm.least_pivot and (status == NOT_FINITE or status == OK and has_doubtful_rank(glm)):
        return NOT_POSITIVE_DEFINITE
    glm.least_pivot = 0
    return status


cdef void precondition(const GlmObjective* glm, const double* r, double* z) noexcept nogil:
    """z = M⁻¹r, where M is diagonal once the columns are centred with the working weights."""
    cdef const Glm* model = &glm.model
    cdef Py_ssize_t c, j, at, k = model.k, p = model.X.p, size = glm.objective.size
    cdef const double* totals = glm.sums + 2 + size
    cdef const double* squares = totals + size - k
    cdef double inverse, mean, diagonal, common
    for c in range(k):
        inverse = 1 / totals[c] if totals[c] > 0 and glm.l2[c] == 0 else 0
        z[c] = r[c] * inverse / DIAGONAL_SHARE
        for at in range(k + c * p, k + (c + 1) * p):
            mean = totals[at] * inverse
            diagonal = glm.l2[at] + DIAGONAL_SHARE * max(squares[at] - mean * totals[at],
                                                         1e-12 * squares[at])
            z[at] = (r[at] - mean * r[c]) / diagonal if diagonal > 0 else 0
            z[c] -= mean * z[at]
    for j in range(-1, p if k > 1 else -1):  # keep the sum over the classes at zero
        common = 0
        for c in range(k):
            common += z[place(model, c, j)]
        common /= k
        for c in range(k):
            z[place(model, c, j)] -= common


cdef Status conjugate_gradients(GlmObjective* glm, double value, const double* gradient,
                                double* step) noexcept nogil:
    cdef Py_ssize_t j, _, size = glm.objective.size
    cdef double* residual = glm.work
    cdef double* z = residual + size
    cdef double* direction = z + size
    cdef double* product = direction + size
    cdef double first = 0, before = INFINITY, now, curvature, length, forcing = 0
    cdef double decrement = 0, recent = 0
    cdef Status status
    for j in range(size):
        step[j], direction[j], residual[j] = 0, 0, -gradient[j]
    for _ in range(MOST_PRODUCTS):
        precondition(glm, residual, z)
        now = fr_dot(size, residual, z)
        first = first or now
        # The error's energy is the sum of the gains to come, which the recent ones estimate.
        if not now > 0 or now <= forcing * first and recent <= 3 * forcing * decrement:
            break
        length = now / before
        for j in range(size):
            direction[j] = z[j] + length * direction[j]
        status = hessian_product(&glm.model, glm.by_row, direction, product)
        if status != OK or interrupted():
            return status or INTERRUPTED
        glm.products += 1
        for j in range(size):
            product[j] = 0 if glm.l2[j] == INFINITY else product[j] + glm.l2[j] * direction[j]
        curvature = fr_dot(size, direction, product)
        if not curvature > 0:
            break
        length, before = now / curvature, now
        fr_axpy(size, length, direction, step)
        fr_axpy(size, -length, product, residual)
        decrement += length * now
        recent = 0.3 * recent + length * now
        forcing = min(max(sqrt(decrement / value), 1e-4), 0.05)
    return OK


cdef Status proximal_step(GlmObjective* glm, const Point* point, const double* gradient,
                          double* step) noexcept nogil:
    cdef Py_ssize_t j, size = glm.objective.size
    cdef double* linear = glm.work
    cdef const double* column
    cdef const double* x = point.x
    cdef double* diagonal
    # A stale Hessian may be all but flat where the gradient now is steep. The huge gain that this
    # promises would make every other coordinate's look like rounding.
    for j in range(size if point.value > 0 else 0):
        diagonal = glm.hessian.H + j * (size + 1)
        diagonal[0] = max(diagonal[0], gradient[j] * gradient[j] / (MOST_PROMISED * point.value))
    for j in range(size):  # H·x - gradient, from the upper triangle
        column = glm.hessian.H + j * size
        step[j], linear[j] = x[j], fr_dot(j + 1, column, x) - gradient[j]
        fr_axpy(j, x[j], column, linear)
    cdef Penalty penalty = Penalty(1, 0, glm.objective.l1, NULL, NULL, NULL)
    cdef Descent descent
    cdef Status status = open_quadratic(&descent, size, glm.hessian.H, size, linear)
    if status == OK:
        status = descend(&descent, &penalty, 0, 1000 + 20 * size, step)
    close_descent(&descent)
    fr_axpy(size, -1, x, step)
    return status


cdef Status solve(void* context, const Point* point, const double* gradient,
                  double* step) noexcept nogil:
    cdef GlmObjective* glm = <GlmObjective*> context
    if not glm.direct:
        return conjugate_gradients(glm, point.value, gradient, step)
    if glm.objective.l1:
        return proximal_step(glm, point, gradient, step)
    newton_step(&glm.hessian, gradient, step)
    return OK


cdef Status moves_rows(void* context, const double* x, const double* step,
                       bint* moves) noexcept nogil:
    cdef double count = 0
    cdef Status status = count_moves(&(<GlmObjective*> context).model, x, step, &count)
    moves[0] = count > 0
    return status


cdef void use_rows(GlmObjective* glm, const Glm* model, double multiplier) noexcept nogil:
    glm.model, glm.multiplier, glm.objective.n = model[0], multiplier, model.X.n
    glm.objective.curvature_cost = hessian_cost(model) if glm.direct else 1
    glm.objective.exact = fr_is_convex(&model.family)


cdef Status open_objective(GlmObjective* glm, const Glm* model, const GlmPenalty* penalty,
                           bint direct) noexcept nogil:
    cdef Py_ssize_t c, j, size = count_parameters(model)
    memset(glm, 0, sizeof(GlmObjective))
    glm.model, glm.multiplier, glm.hessian.least_pivot = model[0], 1, 1
    glm.l2 = <double*> malloc(2 * size * sizeof(double))
    if glm.l2 == NULL:
        return OUT_OF_MEMORY
    cdef double* l1 = glm.l2 + size
    for c in range(model.k):
        l1[c], glm.l2[c] = 0, 0 if penalty.fit_intercept else INFINITY
        for j in range(model.X.p):
            glm.l2[place(model, c, j)] = penalty.l2[j] if penalty.l2 else 0
        if penalty.l1:
            memcpy(l1 + place(model, c, 0), penalty.l1, model.X.p * sizeof(double))
    if penalty.l1 == NULL:
        l1 = NULL
    glm.objective = Objective(glm, size, 0, l1, 1, True, fr_is_bounded(&model.family), evaluate,
                              prepare, solve, moves_rows)
    if model.family.distribution == FR_GAUSSIAN and model.family.link == FR_IDENTITY:
        glm.objective.moves_rows = NULL
    return choose_steps(glm, direct)


cdef void close_objective(GlmObjective* glm) noexcept nogil:
    close_hessian(&glm.hessian)
    free(glm.l2)
    free(glm.sums)
    glm.l2 = glm.sums = NULL


cdef Status covariance_root(GlmObjective* glm, const double* x, double* loss, double* eta,
                            double* A) noexcept nogil:
    cdef Py_ssize_t j, size = glm.objective.size
    cdef double* R = glm.hessian.R
    cdef Status status = glm_sums(&glm.model, x, INFORMATION, eta, glm.sums)
    if status == OK:
        loss[0], status = glm.sums[0], form_hessian(glm)
    for j in range(-1, glm.model.X.p if glm.model.k > 1 else -1):
        hold(&glm.hessian, place(&glm.model, 0, j))
    if status == OK:
        status = factor_hessian(&glm.hessian)
    if status != OK:
        return status
    memset(A, 0, size * size * sizeof(double))
    for j in range(size):
        A[j * (size + 1)] = R[j * (size + 1)] != 0
        R[j * (size + 1)] = R[j * (size + 1)] or 1
    trsm(False, size, size, R, size, A, size)
    return OK
