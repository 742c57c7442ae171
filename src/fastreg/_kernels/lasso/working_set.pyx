"""The working set: its columns, its residual and its Gram matrix."""
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy, memmove, memset

from fastreg._kernels.gram cimport mirror
from fastreg._kernels.lasso.column_store cimport (
    add_column, centred_squares, column_dot, is_dense, load_columns, sparse_column,
)
from fastreg._kernels.lasso.descent_simd cimport fr_add_columns, fr_cross, fr_subtract_dots
from fastreg._kernels.simd cimport FR_PADDING, fr_dot
from fastreg._kernels.sizes cimport cache_aligned, ceil_div, round_up
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, parallel_for, threads_for

cdef enum:
    SLOTS = 64  # per task
    ROWS = 512  # per task
    DOTS = 32  # per task
    STRIP = 96  # new columns of the Gram matrix at a time, which stay in the second-level cache


cdef Status open_working_set(WorkingSet* work, Py_ssize_t p, const ColumnStore* X) noexcept nogil:
    work.p, work.X, work.stale = p, X, True
    work.coordinates = <Coordinate*> malloc((p + 1) * sizeof(Coordinate))
    work.coef = <double*> calloc(3 * p + 1, sizeof(double))
    if work.coordinates == NULL or work.coef == NULL:
        return OUT_OF_MEMORY
    work.pull, work.linear = work.coef + p, work.coef + 2 * p
    if X == NULL:
        return OK
    work.copy_ld = round_up(X.n, FR_PADDING) | FR_PADDING
    work.slot_of = <Py_ssize_t*> malloc((p + 1) * sizeof(Py_ssize_t))
    work.residual = <double*> malloc(X.n * sizeof(double))
    if work.slot_of == NULL or work.residual == NULL:
        return OUT_OF_MEMORY
    memset(work.slot_of, -1, p * sizeof(Py_ssize_t))
    return OK


cdef void close_working_set(WorkingSet* work) noexcept nogil:
    free(work.coordinates)
    free(work.coef)
    if work.X:
        free(work.gram)
        free(work.slot_of)
        free(work.residual)
        free(work.copy_memory)


cdef struct Job:
    WorkingSet* work
    Py_ssize_t first, stop
    const double* factors
    double* out


cdef Status weigh_slots(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef WorkingSet* work = (<Job*> pointer).work
    cdef Py_ssize_t slot, first = (<Job*> pointer).first + index * SLOTS
    cdef Coordinate* c
    for slot in range(first, min(first + SLOTS, work.size)):
        c = work.coordinates + slot
        c.curvature = centred_squares(column_at(work, slot), work.weights, work.weight, &c.mean)
        if not work.X.fit_intercept:
            c.curvature += work.weight * c.mean * c.mean
            c.mean = 0
    return OK


cdef double count_entries(const WorkingSet* work, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t slot
    cdef double entries = 0
    for slot in range(first, work.size):
        entries += column_at(work, slot).count
    return entries


cdef Status weigh(WorkingSet* work, Py_ssize_t first) noexcept nogil:
    cdef Job job = Job(work, first, 0, NULL, NULL)
    return parallel_for(ceil_div(work.size - first, SLOTS),
                        threads_for(0.7 * count_entries(work, first)), weigh_slots, &job)


cdef Status admit(WorkingSet* work, Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j, k, capacity, padding, first = work.size, dense = 0
    cdef Coordinate* c
    cdef void* grown
    for k in range(count):
        j, c = columns[k], work.coordinates + work.size
        memset(c, 0, sizeof(Coordinate))
        c.column, c.copy, c.position = j, -1, -1
        if is_dense(work.X, j):
            c.copy, columns[dense] = work.n_copies + dense, j
            dense += 1
        else:
            c.sparse = sparse_column(work.X, j)
        work.slot_of[j], work.coef[work.size], work.pull[work.size] = work.size, 0, 0
        work.size += 1
    if work.n_copies + dense > work.copy_capacity:
        capacity = min(work.X.n_dense, 2 * (work.n_copies + dense))
        padding = <char*> work.copies - <char*> work.copy_memory
        grown = realloc(work.copy_memory, capacity * work.copy_ld * sizeof(double) + 64)
        if grown == NULL:
            return OUT_OF_MEMORY
        work.copy_memory, work.copies, work.copy_capacity = grown, cache_aligned(grown), capacity
        if <char*> work.copies != <char*> grown + padding:
            memmove(work.copies, <char*> grown + padding,
                    work.n_copies * work.copy_ld * sizeof(double))
    cdef Status status = OK
    if dense:
        status = load_columns(work.X, columns, dense, work.copies + work.n_copies * work.copy_ld,
                              work.copy_ld)
        work.n_copies += dense
    return weigh(work, first) if status == OK else status


cdef void move_slot(WorkingSet* work, Py_ssize_t old, Py_ssize_t new) noexcept nogil:
    cdef Py_ssize_t i, ld = work.ld
    cdef Coordinate* c = work.coordinates + new
    if old == new:
        return
    c[0], work.coef[new], work.pull[new] = work.coordinates[old], work.coef[old], work.pull[old]
    work.linear[new], work.slot_of[c.column] = work.linear[old], new
    if c.copy >= 0:
        if work.X.n_dense == work.p:  # the copies then lie in slot order, for BLAS
            memcpy(work.copies + new * work.copy_ld, work.copies + old * work.copy_ld,
                   work.copy_ld * sizeof(double))
            c.copy = new
    if old < work.covered:
        memcpy(work.gram + new * ld, work.gram + old * ld, work.covered * sizeof(double))
        work.gram[new * ld + new] = work.gram[old * ld + old]
        for i in range(old):
            work.gram[i * ld + new] = work.gram[new * ld + i]


cdef void evict(WorkingSet* work, Py_ssize_t slot) noexcept nogil:
    if work.coordinates[slot].copy >= 0:
        if work.X.n_dense < work.p:  # dense columns among sparse ones are few, and stay
            return
        work.n_copies -= 1
    work.slot_of[work.coordinates[slot].column] = -1
    if slot < work.covered:
        move_slot(work, work.covered - 1, slot)
        work.covered -= 1
        slot = work.covered
    work.size -= 1
    move_slot(work, work.size, slot)


cdef struct Combination:
    # out += weights·Σ factors[k]·columns[k]
    Py_ssize_t rows, count
    const double** columns
    double* factors
    const double* weights
    double* out


cdef inline bint open_combination(Combination* terms, Py_ssize_t most) noexcept nogil:
    terms.factors = <double*> malloc((most + 1) * (sizeof(double) + sizeof(double*)))
    terms.columns, terms.count = <const double**> (terms.factors + most), 0
    return terms.factors != NULL


cdef inline void add_term(Combination* terms, const double* column, double factor) noexcept nogil:
    terms.columns[terms.count], terms.factors[terms.count] = column, factor
    terms.count += 1


cdef Status combine_rows(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Combination* terms = <Combination*> pointer
    cdef Py_ssize_t share = ceil_div(terms.rows, FR_PADDING * row_tasks(terms)) * FR_PADDING
    cdef Py_ssize_t start = index * share
    if start < terms.rows:
        fr_add_columns(min(share, terms.rows - start), terms.count, terms.columns, start,
                       terms.factors, terms.weights + start if terms.weights else NULL,
                       terms.out + start)
    return OK


cdef inline Py_ssize_t row_tasks(const Combination* terms) noexcept nogil:
    return 2 * ceil_div(terms.rows, 2 * ROWS)


cdef Status combine(Combination* terms) noexcept nogil:
    """Add the terms up, and free them."""
    cdef Status status = parallel_for(row_tasks(terms) if terms.count else 0,
                                      threads_for(0.5 * terms.count * terms.rows), combine_rows,
                                      terms)
    free(terms.factors)
    return status


cdef Status add_columns(const WorkingSet* work, const double* factors, const double* weights,
                        double* out) noexcept nogil:
    cdef Py_ssize_t slot
    cdef Combination terms = Combination(work.X.n, 0, NULL, NULL, weights, out)
    if not open_combination(&terms, work.size):
        return OUT_OF_MEMORY
    for slot in range(work.size):
        if factors[slot] != 0 and work.coordinates[slot].copy >= 0:
            add_term(&terms, column_at(work, slot).values, factors[slot])
        elif factors[slot] != 0:
            add_column(column_at(work, slot), factors[slot], weights, out)
    return combine(&terms)


cdef Status settle(WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t i, slot
    cdef Coordinate* c
    cdef double* factors = <double*> malloc((work.size + 1) * sizeof(double))
    if factors == NULL:
        return OUT_OF_MEMORY
    for slot in range(work.size):
        c = work.coordinates + slot
        factors[slot], c.settled = c.settled - work.coef[slot], work.coef[slot]
        work.offset -= factors[slot] * c.mean
    cdef Status status = add_columns(work, factors, work.weights, work.residual)
    free(factors)
    for i in range(work.X.n if work.offset != 0 else 0):
        work.residual[i] += work.offset * work.weights[i] if work.weights else work.offset
    work.offset = 0
    return status


cdef Status multiply_tile(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef WorkingSet* work = job.work
    cdef Py_ssize_t top = index * SLOTS
    fr_cross(round_up(work.X.n, FR_PADDING), work.copies + top * work.copy_ld,
             min(<Py_ssize_t> SLOTS, job.stop - top), job.factors, job.stop - job.first,
             work.copy_ld, work.gram + job.first * work.ld + top, work.ld)
    return OK


cdef Status multiply_dense(WorkingSet* work) noexcept nogil:
    """The upper part of the new columns of XᵀWX, a strip at a time."""
    cdef Py_ssize_t slot, n = work.X.n, ld = work.copy_ld
    cdef Job job = Job(work, 0, work.covered, NULL, NULL)
    cdef void* memory = NULL
    cdef double* weighted = NULL
    cdef Status status = OK
    if work.weights:
        memory = malloc(min(work.size - work.covered, STRIP) * ld * sizeof(double) + 64)
        weighted = cache_aligned(memory)
        if memory == NULL:
            return OUT_OF_MEMORY
    while job.stop < work.size and status == OK:
        job.first, job.stop = job.stop, min(job.stop + STRIP, work.size)
        job.factors = weighted if weighted else work.copies + job.first * ld
        for slot in range(job.stop - job.first if weighted else 0):
            memset(weighted + slot * ld, 0, ld * sizeof(double))
            add_column(column_at(work, job.first + slot), 1, work.weights, weighted + slot * ld)
        status = parallel_for(ceil_div(job.stop, SLOTS),
                              threads_for(n * job.stop * (0.5 + 0.04 * (job.stop - job.first))),
                              multiply_tile, &job)
    free(memory)
    return status


cdef Status multiply_column(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef WorkingSet* work = (<Job*> pointer).work
    cdef Py_ssize_t i, slot = work.covered + index
    cdef double* spread = (<Job*> pointer).out + worker * work.X.n
    cdef Column x = column_at(work, slot)
    add_column(x, 1, work.weights, spread)
    for i in range(slot + 1):
        work.gram[slot * work.ld + i] = column_dot(column_at(work, i), spread)
    for i in range(x.count):
        spread[x.rows[i] if x.rows else i] = 0
    return OK


cdef Status multiply_sparse(WorkingSet* work) noexcept nogil:
    cdef int threads = threads_for(cover_nanoseconds(work))
    cdef double* spread = <double*> calloc(threads * work.X.n, sizeof(double))
    cdef Job job = Job(work, 0, 0, NULL, spread)
    if spread == NULL:
        return OUT_OF_MEMORY
    cdef Status status = parallel_for(work.size - work.covered, threads, multiply_column, &job)
    free(spread)
    return status


cdef double cover_nanoseconds(const WorkingSet* work) noexcept nogil:
    if work.covered == work.size:
        return 0
    cdef double products = 0.5 * (work.size - work.covered) * (work.size + work.covered + 1)
    if work.X.n_dense == work.p:
        return products * (6 + 0.03 * work.X.n)
    return products * (12 + 0.6 * count_entries(work, 0) / work.size)


cdef Status cover(WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t i, j, ld, size = work.size
    cdef double* grown
    cdef Coordinate* c = work.coordinates
    if work.covered == size:
        return OK
    if size > work.ld:
        ld = round_up(min(size + size // 2 + 32, work.p), FR_PADDING) | FR_PADDING
        grown = <double*> malloc(ld * ld * sizeof(double))
        if grown == NULL:
            return OUT_OF_MEMORY
        for j in range(work.covered):
            memcpy(grown + j * ld, work.gram + j * work.ld, work.covered * sizeof(double))
        free(work.gram)
        work.gram, work.ld = grown, ld

    cdef Status status = multiply_dense(work) if work.X.n_dense == work.p else multiply_sparse(work)
    if status != OK:
        return status
    for j in range(work.covered, size):
        for i in range(j):
            work.gram[j * work.ld + i] -= work.weight * c[j].mean * c[i].mean
        work.gram[j * work.ld + j] = c[j].curvature
    mirror(size, work.covered, work.gram, work.ld)
    for j in range(work.covered, size):
        work.pull[j] = column_dot(column_at(work, j), work.residual)
        work.linear[j] = work.pull[j] + fr_dot(size, work.gram + j * work.ld, work.coef)
    work.covered = size
    return OK


cdef void estimate_rounding(WorkingSet* work) noexcept nogil:
    cdef Py_ssize_t slot
    cdef Coordinate* c
    cdef double squares = 0
    for slot in range(work.size):
        squares += work.coef[slot] * work.coef[slot] * work.coordinates[slot].curvature
    cdef double scale = work.scale + sqrt(squares)
    for slot in range(work.size):
        c = work.coordinates + slot
        c.rounding = 4 * DBL_EPSILON * (scale * c.norm + c.term.l1
                                        + c.term.l2 * fabs(work.coef[slot]))


cdef Status pull_by_dots(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Combination* terms = <Combination*> pointer
    cdef Py_ssize_t first = index * DOTS
    fr_subtract_dots(terms.rows, min(<Py_ssize_t> DOTS, terms.count - first), terms.columns + first,
                     terms.weights, terms.factors + first)
    return OK


cdef Status refresh_pull(WorkingSet* work, bint held_only) noexcept nogil:
    cdef Py_ssize_t j, k = 0, nonzero = 0, held = 0
    cdef Combination terms = Combination(work.size, 0, NULL, NULL, NULL, work.pull)
    if not open_combination(&terms, work.size):
        return OUT_OF_MEMORY
    for j in range(work.size):
        nonzero += work.coef[j] != 0
        held += work.coordinates[j].position < 0
    work.stale = False
    if not held_only or nonzero <= held:
        work.unchecked = 0
        memcpy(work.pull, work.linear, work.size * sizeof(double))
        for j in range(work.size):
            if work.coef[j] != 0:
                add_term(&terms, work.gram + j * work.ld, -work.coef[j])
        return combine(&terms)

    work.unchecked, terms.weights = work.unchecked + 1, work.coef
    for j in range(work.size):
        if work.coordinates[j].position < 0:
            add_term(&terms, work.gram + j * work.ld, work.linear[j])
    cdef Status status = parallel_for(ceil_div(held, DOTS), threads_for(0.5 * work.size * held),
                                      pull_by_dots, &terms)
    for j in range(work.size):
        if work.coordinates[j].position < 0:
            work.pull[j] = terms.factors[k]
            k += 1
    free(terms.factors)
    return status
