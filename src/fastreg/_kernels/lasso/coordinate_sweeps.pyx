"""Cyclic coordinate descent, on the residual or on the Gram matrix.

A cycle is one sweep of the working set, a few over its non-zero coefficients, and an Anderson
extrapolation of those (Bertrand and Massias, 2021), kept if it lowers the objective.
"""
from libc.math cimport copysign, fabs, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastreg._kernels.cholesky cimport back_solve, cholesky, forward_solve
from fastreg._kernels.lasso.column_store cimport Column, add_column, column_dot
from fastreg._kernels.lasso.descent_simd cimport prefetch
from fastreg._kernels.lasso.penalty cimport clip, excess_pull, term_change
from fastreg._kernels.lasso.working_set cimport (
    Coordinate, add_columns, column_at, estimate_rounding, refresh_pull,
)
from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport INTERRUPTED, OK, OUT_OF_MEMORY, interrupted

cdef enum:
    DEPTH = 6  # sweeps per extrapolation
    AHEAD = 4  # columns

# A violation of optimality counts as none below this share of the L1 penalty plus this multiple of
# the rounding.
cdef double RELATIVE_TOLERANCE = 1e-9
cdef double ROUNDING_TOLERANCE = 16


cdef inline void move(WorkingSet* work, Py_ssize_t slot, double new) noexcept nogil:
    cdef double change = new - work.coef[slot]
    work.coef[slot] = work.coordinates[slot].settled = new
    if work.X:
        add_column(column_at(work, slot), -change, work.weights, work.residual)
        work.offset += change * work.coordinates[slot].mean
    else:
        fr_axpy(work.size, -change, work.gram + slot * work.ld, work.pull)


cdef inline void fetch(Column x) noexcept nogil:
    """Sparse columns are too short and scattered for the processor to foresee."""
    cdef Py_ssize_t at
    for at in range(0, min(x.count + 7, 64) if x.rows else 0, 8):
        prefetch(x.values + at)
        prefetch(x.rows + at)


cdef double sweep(WorkingSet* work, const Py_ssize_t* slots, Py_ssize_t count,
                  double* changes) noexcept nogil:
    """Minimise over each slot in turn. Returns the worst violation met, over its column's norm."""
    cdef Py_ssize_t k, slot
    cdef const Coordinate* c
    cdef double b, pull, excess, new, worst = 0
    for k in range(count):
        slot = slots[k] if slots else k
        c, b = work.coordinates + slot, work.coef[slot]
        if slots and work.X and k + AHEAD < count:
            fetch(column_at(work, slots[k + AHEAD]))
        if work.X:
            work.pull[slot] = (column_dot(column_at(work, slot), work.residual)
                               + work.offset * work.weight * c.mean)
        pull, new = work.pull[slot], b
        excess = fabs(excess_pull(&c.term, b, pull))
        if excess > c.rounding:
            if excess > ROUNDING_TOLERANCE * c.rounding + RELATIVE_TOLERANCE * c.term.l1:
                worst = max(worst, excess * excess / (c.curvature + c.term.l2))
            pull += c.curvature * b
            new = copysign(max(fabs(pull) - c.term.l1, 0), pull) / (c.curvature + c.term.l2)
            new = clip(new, c.term.lower, c.term.upper) + 0.0  # never a negative zero
            move(work, slot, new)
        if changes:
            changes[k] = new - b
    return sqrt(worst)


cdef bint mixture(const WorkingSet* work, const Py_ssize_t* slots, Py_ssize_t count,
                  const double* changes, double* scaled, double* shares) noexcept nogil:
    """The shares, adding up to one, of the sweeps' changes whose mixture is shortest."""
    cdef double products[DEPTH * DEPTH]
    cdef Py_ssize_t i, j, k
    cdef double total = 0
    for j in range(DEPTH):
        for k in range(count):
            scaled[k] = changes[j * count + k] * work.coordinates[slots[k]].curvature
        for i in range(j + 1):
            products[j * DEPTH + i] = fr_dot(count, changes + i * count, scaled)
        products[j * DEPTH + j] *= 1 + 1e-13
        shares[j] = 1
    if cholesky(DEPTH, products, DEPTH, NULL, NULL) != OK:
        return False
    forward_solve(DEPTH, products, DEPTH, shares)
    back_solve(DEPTH, products, DEPTH, shares)
    for j in range(DEPTH):
        total += shares[j]
    for j in range(DEPTH):
        shares[j] /= total
    return total > 0


cdef Status extrapolate(WorkingSet* work, const Py_ssize_t* slots, Py_ssize_t count,
                        const double* changes, double* step, double* effect) noexcept nogil:
    cdef double shares[DEPTH]
    cdef Py_ssize_t i, j, k, slot, n = work.X.n if work.X else work.size
    cdef const Coordinate* c
    cdef double b, new, w, earlier, mean = 0, change = 0
    cdef Status status = OK
    if not mixture(work, slots, count, changes, step, shares):
        return OK
    memset(step, 0, work.size * sizeof(double))
    memset(effect, 0, n * sizeof(double))
    for k in range(count):
        slot, earlier = slots[k], 0
        c, b = work.coordinates + slot, work.coef[slot]
        new = b
        for j in range(1, DEPTH):
            earlier += shares[j - 1]
            new -= earlier * changes[j * count + k]
        new = clip(0 if c.term.l1 > 0 and new * b <= 0 else new, c.term.lower, c.term.upper)
        step[slot] = new - b
        change += term_change(&c.term, b, new)
        mean += step[slot] * c.mean

    if work.X:
        status = add_columns(work, step, NULL, effect)
        for i in range(n):
            w = work.weights[i] if work.weights else 1
            b = effect[i] - mean
            effect[i] = w * b
            change += b * (0.5 * effect[i] - work.residual[i] - work.offset * w)
    else:
        for k in range(count):
            fr_axpy(n, step[slots[k]], work.gram + slots[k] * work.ld, effect)
        change += 0.5 * fr_dot(n, step, effect) - fr_dot(n, step, work.pull)
    if change < 0:
        fr_axpy(n, -1, effect, work.residual if work.X else work.pull)
        for k in range(count):
            slot = slots[k]
            c = work.coordinates + slot
            work.coef[slot] = clip(work.coef[slot] + step[slot], c.term.lower, c.term.upper)
            work.coordinates[slot].settled = work.coef[slot]
    return status


cdef Status run_sweeps(WorkingSet* work, Sweeps* sweeps) noexcept nogil:
    cdef Py_ssize_t slot, count, depth, size = work.size
    cdef double worst
    cdef double* step = <double*> malloc(
        ((DEPTH + 2) * size + (work.X.n if work.X else size)) * sizeof(double)
    )
    if step == NULL:
        return OUT_OF_MEMORY
    cdef Py_ssize_t* slots = <Py_ssize_t*> (step + size)
    cdef double* changes = step + 2 * size
    cdef Status status = refresh_pull(work, False) if work.stale and work.X == NULL else OK
    work.stale, sweeps.done = True, 0
    while status == OK:
        estimate_rounding(work)
        worst = sweep(work, NULL, size, NULL)
        if sweeps.done == 0:
            sweeps.target = max(sweeps.target, sweeps.forcing * worst)
        sweeps.done += 1
        sweeps.solved = worst <= sweeps.target
        if sweeps.solved or sweeps.done >= sweeps.most:
            break
        count = 0
        for slot in range(size):
            slots[count] = slot
            count += work.coef[slot] != 0
        for depth in range(DEPTH):
            sweeps.done += 1
            if interrupted():
                status = INTERRUPTED
                break
            if sweep(work, slots, count, changes + depth * count) <= sweeps.target:
                break
        else:
            status = extrapolate(work, slots, count, changes, step, changes + DEPTH * size)
    free(step)
    return status


cdef double sweep_nanoseconds(const WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    cdef double each, total = 1
    for slot in range(work.size):
        if work.X == NULL:
            each = 0.5 * work.size if work.coef[slot] != 0 else 0
        else:
            each = column_at(work, slot).count * (2 if work.coordinates[slot].copy < 0 else 0.7)
        total += 25 + (each if work.coef[slot] != 0 else each / 4)
    return total
