"""An active-set method: the finish that makes the selected variables those of the true optimum.

The objective is quadratic for as long as each active coefficient keeps its sign and the others
are held. A round solves for the minimum of that quadratic, drops the coefficients that would cross
zero or a bound, and then activates those that violate optimality.

Rounds start bold, dropping all that cross at once. Should that fail to lower the objective, they
turn careful and stop at the first crossing, which always lowers it (Lawson and Hanson, 1974). A
dependent column enters with a tiny pivot: the step then runs along the null direction until
another coefficient leaves.
"""
from libc.math cimport fabs, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastreg._kernels.lasso.penalty cimport clip, excess_pull, term_change
from fastreg._kernels.lasso.screening cimport keep_best
from fastreg._kernels.lasso.updated_factor cimport (
    DEPENDENT, INDEFINITE, Extension, close_factor, extend_factor, open_factor, shrink_factor,
    solve_factor,
)
from fastreg._kernels.lasso.working_set cimport Coordinate, estimate_rounding, refresh_pull
from fastreg._kernels.simd cimport fr_axpy
from fastreg._kernels.threads cimport INTERRUPTED, OK, OUT_OF_MEMORY, interrupted

cdef enum:
    FEWEST_ENTRANTS = 8
    EXCHANGES_PER_ITERATION = 64
    EASY_ROUNDS = 4
    MOST_UNCHECKED = 16
    NEAR_ROUNDING = 1024  # violations within this multiple of the rounding may be noise


cdef Status open_active_set(ActiveSet* active, Py_ssize_t p) noexcept nogil:
    active.pieces = <Piece*> malloc((p + 1) * sizeof(Piece))
    active.listed = <Py_ssize_t*> malloc((p + 1) * sizeof(Py_ssize_t))
    active.scratch = <double*> malloc((4 * p + 1) * sizeof(double))
    if active.pieces == NULL or active.listed == NULL or active.scratch == NULL:
        return OUT_OF_MEMORY
    return open_factor(&active.factor, p)


cdef void close_active_set(ActiveSet* active) noexcept nogil:
    free(active.pieces)
    free(active.listed)
    free(active.scratch)
    close_factor(&active.factor)


cdef void reset_active_set(ActiveSet* active, WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    active.factor.size = active.factor.extent = 0
    for slot in range(work.size):
        work.coordinates[slot].position = -1


cdef inline Piece piece_towards(const Coordinate* c, double side) noexcept nogil:
    if c.term.l1 == 0:
        return Piece(c.term.lower, c.term.upper, 0, 0)
    cdef double speck = c.rounding / (c.curvature + c.term.l2)
    if side > 0:
        return Piece(max(c.term.lower, 0), c.term.upper, c.term.l1,
                     speck if c.term.lower <= 0 else 0)
    return Piece(c.term.lower, min(c.term.upper, 0), -c.term.l1,
                 speck if c.term.upper >= 0 else 0)


cdef inline bint is_free(const Coordinate* c, double b) noexcept nogil:
    return b != 0 and c.term.lower < b < c.term.upper


cdef inline double balance(const ActiveSet* active, const WorkingSet* work,
                           Py_ssize_t slot) noexcept nogil:
    """The pull at which an active coefficient is at rest."""
    return active.pieces[slot].slope + work.coordinates[slot].term.l2 * work.coef[slot]


cdef void renumber(ActiveSet* active, WorkingSet* work, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, active.factor.size):
        work.coordinates[active.factor.members[i]].position = i


cdef Status activate(ActiveSet* active, WorkingSet* work, Py_ssize_t count, bint insist,
                     Extension* outcome) noexcept nogil:
    """Activate the listed slots, but for dependent ones."""
    cdef Py_ssize_t k, size = active.factor.size
    for k in range(count):
        active.factor.members[size + k] = active.listed[k]
        active.factor.ridge[size + k] = work.coordinates[active.listed[k]].term.l2
    cdef Status status = extend_factor(&active.factor, count, work.gram, work.ld, insist, outcome)
    renumber(active, work, size)
    return status


cdef Status hold(ActiveSet* active, WorkingSet* work, Py_ssize_t count) noexcept nogil:
    """Drop the listed positions."""
    cdef Py_ssize_t k
    if count == 0:
        return OK
    for k in range(count):
        work.coordinates[active.factor.members[active.listed[k]]].position = -1
    cdef Status status = shrink_factor(&active.factor, active.listed, count)
    renumber(active, work, active.listed[0])
    return status


cdef bint ridge_has_changed(const ActiveSet* active, const WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    cdef const Coordinate* c
    for slot in range(work.size):
        c = work.coordinates + slot
        if c.position >= 0 and c.term.l2 != active.factor.ridge[c.position]:
            return True
    return False


cdef Status adopt_coefficients(ActiveSet* active, WorkingSet* work) noexcept nogil:
    """Make the free coefficients the active ones."""
    cdef Py_ssize_t i, slot, count = 0
    cdef const Coordinate* c = work.coordinates
    cdef Extension outcome
    if ridge_has_changed(active, work):
        reset_active_set(active, work)
    for slot in range(work.size):  # slots move between calls
        active.pieces[slot] = piece_towards(c + slot, work.coef[slot])
        if c[slot].position >= 0:
            active.factor.members[c[slot].position] = slot
    for i in range(active.factor.size):
        slot = active.factor.members[i]
        active.listed[count] = i
        count += not is_free(c + slot, work.coef[slot])
    cdef Status status = hold(active, work, count)
    count = 0
    for slot in range(work.size):
        active.listed[count] = slot
        count += c[slot].position < 0 and is_free(c + slot, work.coef[slot])
    return activate(active, work, count, False, &outcome) if status == OK else status


cdef inline double room(const Piece* piece, double b, double step) noexcept nogil:
    """The share of the step that stays inside the piece, or 2 for all of it."""
    if b + step < piece.lower:
        return (piece.lower - b) / step
    if b + step > piece.upper:
        return (piece.upper - b) / step
    return 1 if fabs(b + step) < piece.speck and step * b < 0 else 2


cdef Status minimise_active(ActiveSet* active, WorkingSet* work, bint careful) noexcept nogil:
    """Reach the minimum over the active coefficients, dropping those that leave their pieces."""
    cdef Py_ssize_t i, slot, count
    cdef const Py_ssize_t* members = active.factor.members
    cdef double* step = active.scratch
    cdef double* b = work.coef
    cdef double share, limit, excess, edge
    cdef Piece* piece
    cdef Status status = OK
    while status == OK:
        for i in range(active.factor.size):
            step[i] = work.pull[members[i]] - balance(active, work, members[i])
        status = solve_factor(&active.factor, step)
        if status != OK:
            break
        share = 2
        for i in range(active.factor.size):
            share = min(share, room(active.pieces + members[i], b[members[i]], step[i]))
        # Entrants that head the wrong way go first, since they distort the step.
        limit = share if careful or share == 0 else 1
        share = 1 if share > 1 else share if careful else 0

        count = 0
        for i in range(active.factor.size):
            slot, piece = members[i], active.pieces + members[i]
            active.listed[count] = i
            count += room(piece, b[slot], step[i]) <= min(limit, 1)
            if share > 0:
                excess = work.pull[slot] - balance(active, work, slot)
                b[slot] = clip(b[slot] + share * step[i], piece.lower, piece.upper)
                work.pull[slot] = balance(active, work, slot) + (1 - share) * excess
        if count == 0:
            break
        for i in range(count):
            slot = members[active.listed[i]]
            piece = active.pieces + slot
            edge = piece.upper if step[active.listed[i]] > 0 else piece.lower
            if b[slot] != edge:
                fr_axpy(work.size, b[slot] - edge, work.gram + slot * work.ld, work.pull)
                b[slot] = edge
        status = INTERRUPTED if interrupted() else hold(active, work, count)
    return status


cdef Py_ssize_t list_entrants(ActiveSet* active, const WorkingSet* work, double looseness,
                              Py_ssize_t most, double* worst) noexcept nogil:
    """List held slots that violate optimality, the worst first. `worst` is the greatest violation
    of any slot, as a multiple of its rounding."""
    cdef Py_ssize_t k, slot, best = 0, count = 0
    cdef double* scores = active.scratch
    cdef double excess
    cdef const Coordinate* c
    worst[0] = 0
    for slot in range(work.size):
        c = work.coordinates + slot
        excess = excess_pull(&c.term, work.coef[slot], work.pull[slot])
        if fabs(excess) > looseness * c.rounding:
            worst[0] = max(worst[0], fabs(excess) / c.rounding)
            if c.position < 0:
                active.listed[count] = slot
                scores[count] = fabs(excess) / sqrt(c.curvature + c.term.l2)
                active.pieces[slot] = piece_towards(c, work.coef[slot] or excess)
                count += 1
    count = keep_best(active.listed, scores, count, most)
    for k in range(count):
        best = k if scores[k] > scores[best] else best
    if best:
        active.listed[0], active.listed[best] = active.listed[best], active.listed[0]
    return count


cdef double objective_change(const WorkingSet* work, const double* coef,
                             const double* pull) noexcept nogil:
    cdef Py_ssize_t slot
    cdef double change = 0
    for slot in range(work.size):
        if work.coef[slot] != coef[slot]:
            change += term_change(&work.coordinates[slot].term, coef[slot], work.coef[slot])
            change -= 0.5 * (pull[slot] + work.pull[slot]) * (work.coef[slot] - coef[slot])
    return change


cdef Status solve_exactly(ActiveSet* active, WorkingSet* work, Py_ssize_t* budget,
                          bint* solved) noexcept nogil:
    cdef double* old_coef = active.scratch + 2 * work.p
    cdef double* old_pull = active.scratch + 3 * work.p
    cdef Py_ssize_t count, before, rounds = 0, exchanges = 0
    cdef Py_ssize_t most = max(<Py_ssize_t> FEWEST_ENTRANTS, active.factor.size // 4)
    cdef double worst, looseness = 1
    cdef bint singular, careful = False
    cdef Extension outcome
    cdef Status status = refresh_pull(work, False) if work.stale else OK
    estimate_rounding(work)
    if status == OK:
        status = adopt_coefficients(active, work)
    solved[0] = False
    while status == OK:
        estimate_rounding(work)
        count = list_entrants(active, work, looseness, most, &worst)
        # The active pulls are assumed to balance, but checked after any trouble, and now and then.
        if worst == 0 and work.unchecked > (0 if careful or exchanges or rounds > EASY_ROUNDS
                                            else MOST_UNCHECKED):
            status = refresh_pull(work, False)
            continue
        solved[0] = worst == 0
        if solved[0] or budget[0] <= 0:
            break
        looseness *= 2 if worst < NEAR_ROUNDING else 1
        before = active.factor.size
        if rounds == 0 and before:  # who should enter shows only once the active ones are at rest
            count = 0
        status = activate(active, work, count, True, &outcome)
        singular = outcome == DEPENDENT
        if status == OK and outcome == INDEFINITE:
            active.factor.damping *= 4
            reset_active_set(active, work)
            status, budget[0] = adopt_coefficients(active, work), budget[0] - 1
            continue
        memcpy(old_coef, work.coef, work.size * sizeof(double))
        memcpy(old_pull, work.pull, work.size * sizeof(double))
        if status == OK:
            status = minimise_active(active, work, careful or singular)
        if status == OK:
            status = INTERRUPTED if interrupted() else refresh_pull(work, True)
        if not objective_change(work, old_coef, old_pull) < 0 and rounds:
            careful = True
        if count:
            most = max(<Py_ssize_t> FEWEST_ENTRANTS, most // 2, 3 * (active.factor.size - before))
        rounds, exchanges = rounds + 1, exchanges + singular
        budget[0] -= not singular or exchanges % EXCHANGES_PER_ITERATION == 0
    return status


cdef double least_pivot(const ActiveSet* active, const WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    cdef const Coordinate* c
    cdef double root, least = 1
    for slot in range(work.size):
        c = work.coordinates + slot
        if c.position >= 0:
            root = active.factor.L[active.factor.rows[c.position] * (active.factor.ld + 1)]
            least = min(least, root * root / (c.curvature + c.term.l2))
    return least


cdef double exact_nanoseconds(const ActiveSet* active, const WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    cdef double size = 0, kept = 0
    for slot in range(work.size):
        size += work.coef[slot] != 0
        kept += work.coef[slot] != 0 and work.coordinates[slot].position >= 0
    if ridge_has_changed(active, work):
        kept = 0
    return (size * size * size - kept * kept * kept) / 100 + (
        5 * (size * size - kept * kept) + 3 * size * work.size
    )
