"""The coordinate-descent driver.

A round admits the columns that violate optimality to the working set, minimises over that set,
and screens the other columns again. The minimum comes from sweeps or from the exact active-set
method, whichever is expected to be quicker. Sweeps that have taken as long as the exact method
would hand over to it, so that correlated columns cost at most twice the better choice.
"""
from libc.math cimport INFINITY, copysign, fabs, isfinite, isinf, sqrt
from libc.string cimport memcpy, memset

from fastreg._kernels.gram cimport mirror
from fastreg._kernels.lasso.active_set cimport (
    close_active_set, exact_nanoseconds, open_active_set, reset_active_set, solve_exactly,
)
from fastreg._kernels.lasso.column_store cimport column_dot, total_weight
from fastreg._kernels.lasso.coordinate_sweeps cimport Sweeps, run_sweeps, sweep_nanoseconds
from fastreg._kernels.lasso.penalty cimport Term, clip, excess_pull, term_change, term_of
from fastreg._kernels.lasso.screening cimport close_screen, keep_best, nominate, open_screen, scan
from fastreg._kernels.lasso.working_set cimport (
    Coordinate, add_columns, admit, close_working_set, column_at, cover, cover_nanoseconds, evict,
    open_working_set, settle, weigh,
)
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport NOT_FINITE, OK, OUT_OF_MEMORY

cdef enum:
    SWEEPS_PER_ITERATION = 32
    FEWEST_ADMITTED = 32
    CROWD = 4  # times as many as would be admitted
    MOST_STAGES = 40
    MOST_EXACT_SLOTS = 12000  # whose Gram matrix and factor take about 2 GB

cdef double ALWAYS_EXACT = 200e3  # nanoseconds
cdef double TYPICAL_SWEEPS = 40  # to full accuracy
cdef double ROUGH_FORCING = 0.01  # while columns are still being admitted
cdef double STAGE = 0.6  # the ratio of one L1 penalty to the last, on the way to a distant one
cdef double IDLE_PULL = 0.8  # as a share of the L1 penalty: below it a column loses its slot


cdef Status open_quadratic(Descent* descent, Py_ssize_t p, double* G, Py_ssize_t ld,
                           const double* linear) noexcept nogil:
    mirror(p, 0, G, ld)
    return open_symmetric(descent, p, G, ld, linear)


cdef Status open_symmetric(Descent* descent, Py_ssize_t p, const double* G, Py_ssize_t ld,
                           const double* linear) noexcept nogil:
    cdef Py_ssize_t j
    cdef WorkingSet* work = &descent.work
    memset(descent, 0, sizeof(Descent))
    if open_working_set(work, p, NULL) != OK or open_active_set(&descent.active, p) != OK:
        return OUT_OF_MEMORY
    work.size, work.covered, work.gram, work.ld = p, p, <double*> G, ld
    memcpy(work.linear, linear, p * sizeof(double))
    memset(work.coordinates, 0, p * sizeof(Coordinate))
    for j in range(p):
        if not isfinite(G[j * ld + j] + linear[j]):
            return NOT_FINITE
        work.coordinates[j].column, work.coordinates[j].position = j, -1
        if G[j * ld + j] > 0:
            work.coordinates[j].curvature = G[j * ld + j]
            work.scale = max(work.scale, fabs(linear[j]) / sqrt(G[j * ld + j]))
    return OK


cdef Status open_descent(Descent* descent, const ColumnStore* X) noexcept nogil:
    memset(descent, 0, sizeof(Descent))
    if open_working_set(&descent.work, X.p, X) != OK or open_active_set(&descent.active, X.p) != OK:
        return OUT_OF_MEMORY
    return open_screen(&descent.screen, &descent.work)


cdef void close_descent(Descent* descent) noexcept nogil:
    close_working_set(&descent.work)
    close_active_set(&descent.active)
    close_screen(&descent.screen)
    memset(descent, 0, sizeof(Descent))


cdef Status admit_nonzero(Descent* descent, const double* coef) noexcept nogil:
    cdef Py_ssize_t j, count = 0
    for j in range(descent.work.p):
        if coef[j] != 0 and descent.work.slot_of[j] < 0:
            descent.screen.nominees[count] = j
            count += 1
    return admit(&descent.work, descent.screen.nominees, count)


cdef Status set_loss(Descent* descent, const double* weights, const double* pull,
                     const double* start) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Py_ssize_t i, slot, n = work.X.n
    cdef Coordinate* c
    cdef double total = 0, size = 0
    for i in range(n):
        total, size = total + pull[i], size + fabs(pull[i])
    work.weights, work.weight = weights, max(total_weight(n, weights), 1e-300)
    if not isfinite(size * size + work.weight):
        return NOT_FINITE
    memcpy(work.residual, pull, n * sizeof(double))
    work.first_offset = total / work.weight if work.X.fit_intercept else 0
    work.offset, work.scale = -work.first_offset, size / sqrt(work.weight)
    work.covered, work.stale, descent.screen.current = 0, True, False
    reset_active_set(&descent.active, work)
    cdef Status status = weigh(work, 0)
    if status == OK and start:
        status = admit_nonzero(descent, start)
    for slot in range(work.size):
        c = work.coordinates + slot
        work.coef[slot] = c.settled = c.start = start[c.column] if start else 0
    return status


cdef void set_terms(WorkingSet* work, const Penalty* penalty) noexcept nogil:
    cdef Py_ssize_t slot
    cdef Coordinate* c
    cdef double b
    for slot in range(work.size):
        c, b = work.coordinates + slot, work.coef[slot]
        c.term = term_of(penalty, c.column)
        c.norm = sqrt(c.curvature)
        if c.curvature == 0:  # the loss says nothing of this coefficient
            b = clip(0 if c.term.l1 + c.term.l2 > 0 else b, c.term.lower, c.term.upper)
            work.stale |= b != work.coef[slot]
            work.coef[slot] = c.term.lower = c.term.upper = b


cdef void store_coefficients(const WorkingSet* work, double* coef) noexcept nogil:
    cdef Py_ssize_t slot
    memset(coef, 0, work.p * sizeof(double))  # a column that has lost its slot had fallen to zero
    for slot in range(work.size):
        coef[work.coordinates[slot].column] = work.coef[slot]


cdef Status load_coefficients(Descent* descent, const Penalty* penalty,
                              double* coef) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Py_ssize_t j, slot
    cdef Term term
    for j in range(work.p if penalty.lower or penalty.upper else 0):
        term = term_of(penalty, j)
        coef[j] = clip(coef[j], term.lower, term.upper)
    cdef Status status = admit_nonzero(descent, coef) if work.X else OK
    for slot in range(work.size):
        work.stale |= work.coef[slot] != coef[work.coordinates[slot].column]
        work.coef[slot] = coef[work.coordinates[slot].column]
    set_terms(work, penalty)
    return settle(work) if work.X and status == OK else status


cdef void evict_idle(Descent* descent) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Py_ssize_t slot
    cdef Coordinate* c
    for slot in range(work.size - 1, -1, -1):
        c = work.coordinates + slot
        if work.coef[slot] == 0 and c.start == 0 and c.position < 0 and (
            excess_pull(&c.term, 0, work.pull[slot] / IDLE_PULL) == 0
        ):
            descent.screen.estimate[c.column] = work.pull[slot]
            descent.screen.doubt[c.column] = INFINITY
            evict(work, slot)


cdef Status minimise(Descent* descent, Sweeps* sweeps, Py_ssize_t* budget,
                     bint* exact) noexcept nogil:
    """Minimise over the working set, as far as `sweeps` asks; `exact` if all the way."""
    cdef WorkingSet* work = &descent.work
    cdef bint rough = sweeps.forcing > 0
    cdef double each, exact_time, expected, done = 0, most = SWEEPS_PER_ITERATION * budget[0]
    cdef Status status = OK
    sweeps.solved, exact[0] = False, not rough
    while status == OK and not sweeps.solved and done < most:
        each = sweep_nanoseconds(work)
        exact_time = cover_nanoseconds(work) + exact_nanoseconds(&descent.active, work)
        expected = descent.expected_sweeps or TYPICAL_SWEEPS
        expected = max(done, expected / 5 if rough and descent.fleeting else expected)
        if work.X and work.size > MOST_EXACT_SLOTS:
            exact_time = INFINITY
        if exact_time < max(ALWAYS_EXACT, expected * each):
            break
        sweeps.most = min(most - done, max(done, 16), exact_time / each - done + 1)
        status = run_sweeps(work, sweeps)
        sweeps.forcing = 0
        done += sweeps.done
    budget[0] -= ceil_div(<Py_ssize_t> done, SWEEPS_PER_ITERATION)
    if done:  # a failure says that it takes longer still
        descent.expected_sweeps = done * (5 if rough else 1) * (1 if sweeps.solved else 4)
    if status == OK and not sweeps.solved and budget[0] > 0:
        exact[0] = True
        status = settle(work) if work.X else OK
        if status == OK:
            status = cover(work)
        if status == OK:
            status = solve_exactly(&descent.active, work, budget, &sweeps.solved)
    return settle(work) if work.X and status == OK else status


cdef Status descend_on_rows(Descent* descent, const Penalty* penalty, double forcing,
                            Py_ssize_t* budget) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Screen* screen = &descent.screen
    cdef Py_ssize_t k, count, admitted
    cdef Sweeps sweeps
    cdef bint crowded, exact = False, scanned = not screen.current
    evict_idle(descent)
    # Dense columns are copied and sparse ones borrowed, so the latter are admitted more freely.
    cdef Py_ssize_t most = max(8 * FEWEST_ADMITTED, work.size)
    if work.X.n_dense == work.p:
        most = max(<Py_ssize_t> FEWEST_ADMITTED, work.size // 8)
    cdef Status status = scan(screen, work, penalty) if scanned else OK
    while status == OK:
        count = nominate(screen, work, penalty, scanned)
        descent.converged = exact and count == 0
        if descent.converged or budget[0] <= 0:
            break
        # On correlated columns, a lower penalty makes nearly all of them violate optimality, but
        # only until the working set has taken up the slack.
        crowded = not scanned and work.size > 0 and count > CROWD * most
        admitted = 0 if crowded else keep_best(screen.nominees, screen.scores, count, most)
        sweeps.target, sweeps.forcing = 0, forcing or (ROUGH_FORCING if count else 0)
        if 0 < admitted < count:
            sweeps.forcing = max(sweeps.forcing, 0.1)
        for k in range(admitted):
            sweeps.target = max(sweeps.target, sweeps.forcing * screen.scores[k])
        status = admit(work, screen.nominees, admitted)
        if status == OK:
            set_terms(work, penalty)
            status = minimise(descent, &sweeps, budget, &exact)
        descent.converged = sweeps.solved
        if status != OK or forcing > 0 and admitted == count:
            break
        exact &= sweeps.solved
        most *= 2 if 0 < admitted < count else 1
        status, scanned = scan(screen, work, penalty), True
    return status


cdef inline double entry_l1(const Penalty* penalty, Py_ssize_t j, double pull,
                            double doubt) noexcept nogil:
    """At most the l1 below which column j leaves zero; 0 if it is not penalised."""
    cdef Term term = term_of(penalty, j)
    cdef double factor = penalty.l1_factor[j] if penalty.l1_factor else 1
    term.l1 = 0
    return (fabs(excess_pull(&term, 0, pull)) - doubt) / factor if factor > 0 else 0


cdef Status approach(Descent* descent, const Penalty* penalty, Py_ssize_t* budget) noexcept nogil:
    """Come down to a distant penalty in stages. A leap would copy many columns in vain."""
    cdef WorkingSet* work = &descent.work
    cdef Screen* screen = &descent.screen
    cdef Penalty stage = penalty[0]
    cdef Py_ssize_t k, j, count, _
    cdef double entry
    cdef Status status = OK if screen.current else scan(screen, work, penalty)
    stage.l1 = INFINITY
    for _ in range(MOST_STAGES):
        count, entry = nominate(screen, work, penalty, False), 0
        for k in range(count):
            j = screen.nominees[k]
            entry = max(entry, entry_l1(penalty, j, screen.estimate[j], 0))
        stage.l1 = STAGE * min(entry, stage.l1)
        if status != OK or count <= FEWEST_ADMITTED or not STAGE * stage.l1 > penalty.l1:
            break
        set_terms(work, &stage)
        status = descend_on_rows(descent, &stage, ROUGH_FORCING, budget)
        if status == OK:
            status = scan(screen, work, penalty)
    set_terms(work, penalty)
    return status


cdef Status descend(Descent* descent, const Penalty* penalty, double forcing, Py_ssize_t max_iter,
                    double* coef) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Py_ssize_t budget = max_iter
    cdef Sweeps sweeps = Sweeps(0, forcing, 0, 0, False)
    cdef bint exact, distant = penalty.l1 > 0 and not 0 < STAGE * descent.last_l1 < penalty.l1
    cdef Status status = load_coefficients(descent, penalty, coef)
    descent.fleeting, descent.last_l1 = forcing > 0, penalty.l1
    if status == OK and work.X and work.X.n_dense == work.p and distant and forcing == 0:
        status = approach(descent, penalty, &budget)
    if status == OK and work.X:
        status = descend_on_rows(descent, penalty, forcing, &budget)
    elif status == OK:
        status = minimise(descent, &sweeps, &budget, &exact)
        descent.converged = sweeps.solved
    descent.n_iter = min(max_iter, max_iter - budget)
    store_coefficients(work, coef)
    return status


cdef double intercept_change(const Descent* descent) noexcept nogil:
    cdef const WorkingSet* work = &descent.work
    cdef const Coordinate* c
    cdef Py_ssize_t slot
    cdef double change = work.first_offset
    for slot in range(work.size):
        c = work.coordinates + slot
        change -= (work.coef[slot] - c.start) * (work.X.shift[c.column] + c.mean)
    return change


cdef Status predictor_change(Descent* descent, double* out) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Py_ssize_t i, slot
    cdef double* steps = descent.active.scratch
    cdef double level = work.first_offset
    for slot in range(work.size):
        steps[slot] = work.coef[slot] - work.coordinates[slot].start
        level -= steps[slot] * work.coordinates[slot].mean
    for i in range(work.X.n):
        out[i] = level
    return add_columns(work, steps, NULL, out)


cdef Status largest_l1(Descent* descent, const Penalty* penalty, double* coef,
                       double* l1) noexcept nogil:
    cdef WorkingSet* work = &descent.work
    cdef Screen* screen = &descent.screen
    cdef Py_ssize_t j, slot
    cdef Penalty trial = penalty[0]
    cdef bint rounded = False  # whether the pulls carry the rounding of a solve
    trial.l1, trial.l2, l1[0] = 1e200, 0, 0
    memset(coef, 0, work.p * sizeof(double))
    cdef Status status = descend(descent, &trial, 0, 1000, coef)
    if work.X and status == OK:  # the columns that may be the first need their exact pulls
        screen.current, trial.l1 = False, 0
        status = scan(screen, work, &trial)
        for j in range(work.p):
            if work.slot_of[j] < 0:
                trial.l1 = max(trial.l1, entry_l1(penalty, j, screen.estimate[j], screen.doubt[j]))
        trial.l1 *= 0.999
        if status == OK:
            status = admit(work, screen.nominees, nominate(screen, work, &trial, True))
    for slot in range(work.size if status == OK else 0):
        if work.X:
            work.pull[slot] = column_dot(column_at(work, slot), work.residual)
        if work.coef[slot] == 0 and work.coordinates[slot].curvature > 0:
            l1[0] = max(l1[0], entry_l1(penalty, work.coordinates[slot].column, work.pull[slot], 0))
        rounded |= work.coef[slot] != 0
    l1[0] *= 1 + 1e-9 * rounded
    return status


cdef inline bint is_unbounded(const Term* term, double pull) noexcept nogil:
    """Whether the penalty's conjugate is infinite at `pull`."""
    return term.l2 == 0 and fabs(pull) > term.l1 and isinf(term.upper if pull > 0 else term.lower)


cdef double fenchel_gap(const Term* term, double b, double pull) noexcept nogil:
    cdef double best = max(fabs(pull) - term.l1, 0)
    if best > 0:
        best = 0 if is_unbounded(term, pull) else copysign(best, pull) / term.l2
    best = clip(best, term.lower, term.upper)
    return max(pull * (best - b) - term_change(term, b, best), 0)


cdef double duality_gap(const Descent* descent, const Penalty* penalty,
                        double squares) noexcept nogil:
    # The dual point is the residual, shrunk until it is feasible. No shrinking helps a column
    # without any penalty, which counts with what a step of its own would gain.
    cdef const WorkingSet* work = &descent.work
    cdef const Coordinate* c
    cdef Py_ssize_t i, j, slot
    cdef Term term
    cdef double pull, shrink = 1, gap = 0
    for j in range(work.p if work.X and not descent.converged else 0):
        term, pull = term_of(penalty, j), descent.screen.estimate[j]
        if work.slot_of[j] < 0 and is_unbounded(&term, pull):
            shrink = min(shrink, term.l1 / fabs(pull))
        elif work.slot_of[j] < 0:
            gap += fenchel_gap(&term, 0, pull)
    for slot in range(work.size):
        c, pull = work.coordinates + slot, work.pull[slot]
        if is_unbounded(&c.term, pull) and c.term.l1 > 1e6 * c.rounding:
            shrink = min(shrink, c.term.l1 / fabs(pull))
    for slot in range(work.size):
        c, pull = work.coordinates + slot, shrink * work.pull[slot]
        if is_unbounded(&c.term, pull):
            gap += 0.5 * (fabs(pull) - c.term.l1) ** 2 / c.curvature
            pull = copysign(c.term.l1, pull)
        gap += fenchel_gap(&c.term, work.coef[slot], pull)
        squares -= 0 if work.X else work.coef[slot] * (work.linear[slot] + work.pull[slot])
    if work.X:
        squares = 0
        for i in range(work.X.n):
            if work.residual[i] != 0:
                squares += work.residual[i] ** 2 / (work.weights[i] if work.weights else 1)
    return gap + 0.5 * (1 - shrink) ** 2 * max(squares, 0)
