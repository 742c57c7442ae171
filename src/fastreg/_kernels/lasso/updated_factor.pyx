"""A Cholesky factor that grows by blocks and shrinks by Givens rotations."""
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.cholesky cimport cholesky, rank_update
from fastreg._kernels.lasso.descent_simd cimport (
    FR_SIDES, fr_add_columns, fr_forward_solves, fr_rotate, fr_subtract_dots,
)
from fastreg._kernels.simd cimport FR_PADDING, fr_axpy, fr_dot
from fastreg._kernels.sizes cimport cache_aligned, ceil_div
from fastreg._kernels.threads cimport (
    INTERRUPTED, OK, OUT_OF_MEMORY, interrupted, parallel_for, threads_for,
)

cdef double SOUND_PIVOT = 1e-10  # relative to the diagonal

cdef enum:
    BLOCK = 192  # columns per step of a substitution
    PARTS = 2  # tasks per step
    REMOVED_AT_ONCE = 32
    MEMBERS_PER_GAP = 16  # with fewer, the factor is compacted


cdef Status open_factor(UpdatedFactor* factor, Py_ssize_t most) noexcept nogil:
    memset(factor, 0, sizeof(UpdatedFactor))
    factor.members = <Py_ssize_t*> malloc((2 * most + 1) * sizeof(Py_ssize_t))
    factor.ridge = <double*> malloc((most + 1) * sizeof(double))
    factor.rows, factor.damping = factor.members + most, 2
    return OK if factor.members and factor.ridge else OUT_OF_MEMORY


cdef void close_factor(UpdatedFactor* factor) noexcept nogil:
    free(factor.members)
    free(factor.ridge)
    free(factor.L)


cdef void compact(UpdatedFactor* factor, double* L, Py_ssize_t ld) noexcept nogil:
    """Copy the members' rows and columns to L, which may be the factor's own."""
    cdef Py_ssize_t i, j
    cdef const double* column
    for j in range(factor.size):
        column = factor.L + factor.rows[j] * factor.ld
        for i in range(j, factor.size):
            L[j * ld + i] = column[factor.rows[i]]
    for j in range(factor.size):
        factor.rows[j] = j
    factor.extent = factor.size


cdef Status reserve(UpdatedFactor* factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t room = (factor.size + count) * 3 // 2
    cdef Py_ssize_t ld = (room // FR_PADDING + 2) * FR_PADDING | FR_PADDING
    if factor.extent + count <= factor.ld:
        return OK
    cdef double* L = <double*> malloc(ld * ld * sizeof(double))
    if L == NULL:
        return OUT_OF_MEMORY
    compact(factor, L, ld)
    free(factor.L)
    factor.L, factor.ld = L, ld
    return OK


cdef struct Substitution:
    # The rectangle of L below the diagonal block of columns first … stop - 1.
    const UpdatedFactor* factor
    double* b
    Py_ssize_t first, stop
    const double* columns[BLOCK]
    double negated[BLOCK]


cdef inline void choose_block(Substitution* job, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t j
    job.first, job.stop = first, min(first + BLOCK, job.factor.extent)
    for j in range(first, job.stop):
        job.columns[j - first] = job.factor.L + j * job.factor.ld + job.stop


cdef Status eliminate_below(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Substitution* job = <Substitution*> pointer
    cdef Py_ssize_t rows = job.factor.extent - job.stop
    cdef Py_ssize_t share = (rows // PARTS // FR_PADDING + 1) * FR_PADDING, start = index * share
    if start < rows:
        fr_add_columns(min(share, rows - start), BLOCK, &job.columns[0], start, &job.negated[0],
                       NULL, job.b + job.stop + start)
    return OK


cdef Status substitute_from_below(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Substitution* job = <Substitution*> pointer
    cdef Py_ssize_t start = index * (BLOCK // PARTS)
    fr_subtract_dots(job.factor.extent - job.stop, BLOCK // PARTS, &job.columns[start],
                     job.b + job.stop, job.b + job.first + start)
    return OK


cdef Status substitute(const UpdatedFactor* factor, double* b) noexcept nogil:
    cdef Substitution job
    cdef Py_ssize_t j, block, size = factor.extent, blocks = ceil_div(size, BLOCK), zeros = 0
    cdef int threads = threads_for(0.3 * size * BLOCK)  # for each step
    cdef const double* column
    cdef Status status = OK
    job.factor, job.b = factor, b
    while zeros < size and b[zeros] == 0:
        zeros += 1
    for block in range(zeros // BLOCK, blocks):
        choose_block(&job, block * BLOCK)
        for j in range(job.first, job.stop):
            column = factor.L + j * (factor.ld + 1)
            b[j] *= 1 / column[0]
            job.negated[j - job.first] = -b[j]
            fr_axpy(job.stop - j - 1, -b[j], column + 1, b + j + 1)
        if job.stop < size and status == OK:
            status = parallel_for(PARTS, threads, eliminate_below, &job)
    for block in range(blocks - 1, -1, -1):
        choose_block(&job, block * BLOCK)
        if job.stop < size and status == OK:
            status = parallel_for(PARTS, threads, substitute_from_below, &job)
        for j in range(job.stop - 1, job.first - 1, -1):
            column = factor.L + j * (factor.ld + 1)
            b[j] = (b[j] - fr_dot(job.stop - j - 1, column + 1, b + j + 1)) * (1 / column[0])
    return status


cdef Status solve_factor(const UpdatedFactor* factor, double* b) noexcept nogil:
    cdef Py_ssize_t i
    if factor.extent == factor.size:
        return substitute(factor, b)
    cdef double* spread = <double*> calloc(factor.extent, sizeof(double))
    if spread == NULL:
        return OUT_OF_MEMORY
    for i in range(factor.size):
        spread[factor.rows[i]] = b[i]
    cdef Status status = substitute(factor, spread)
    for i in range(factor.size):
        b[i] = spread[factor.rows[i]]
    free(spread)
    return status


cdef struct Border:
    UpdatedFactor* factor
    Py_ssize_t count, ld
    const double* gram
    double* columns  # L⁻¹ times the Gram matrix between the old members and each new one
    double* diagonal


cdef Status solve_border(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Border* border = <Border*> job
    cdef UpdatedFactor* f = border.factor
    cdef Py_ssize_t i, c, first = index * FR_SIDES, size = f.extent
    cdef Py_ssize_t count = min(<Py_ssize_t> FR_SIDES, border.count - first)
    cdef const double* source
    cdef void* memory = calloc(size * FR_SIDES + FR_PADDING, sizeof(double))
    cdef double* sides = cache_aligned(memory)
    if memory == NULL:
        return OUT_OF_MEMORY
    for c in range(count):
        source = border.gram + f.members[f.size + first + c] * border.ld
        for i in range(f.size):
            sides[f.rows[i] * FR_SIDES + c] = source[f.members[i]]
    fr_forward_solves(size, f.L, f.ld, sides)
    for c in range(count):
        for i in range(size):
            border.columns[(first + c) * size + i] = sides[i * FR_SIDES + c]
    free(memory)
    return OK


cdef bint is_unsound(void* job, const double* R, Py_ssize_t ld, Py_ssize_t j,
                     double pivot) noexcept nogil:
    return not pivot > SOUND_PIVOT * (<Border*> job).diagonal[j]


cdef inline double lift(const UpdatedFactor* factor, Py_ssize_t position) noexcept nogil:
    return factor.damping * DBL_EPSILON * sqrt(position + 1)


cdef Status extend_factor(UpdatedFactor* factor, Py_ssize_t count, const double* gram,
                          Py_ssize_t ld, bint insist, Extension* outcome) noexcept nogil:
    cdef Py_ssize_t i, c, kept = 0
    cdef Py_ssize_t* members = factor.members + factor.size
    cdef double* ridge = factor.ridge + factor.size
    outcome[0] = SOUND
    if count == 0:
        return OK
    if reserve(factor, count) != OK:
        return OUT_OF_MEMORY
    cdef Py_ssize_t size = factor.extent
    cdef double* corner = <double*> malloc(count * (count + size + 2) * sizeof(double))
    if corner == NULL:
        return OUT_OF_MEMORY
    cdef Border border = Border(factor, count, ld, gram, corner + count * (count + 2),
                                corner + count * count)
    cdef Py_ssize_t* sound = <Py_ssize_t*> (border.diagonal + count)
    for c in range(count):
        for i in range(c + 1):
            corner[c * count + i] = gram[members[c] * ld + members[i]]
        corner[c * count + c] += ridge[c] + lift(factor, size + c) * corner[c * count + c]
        border.diagonal[c] = corner[c * count + c]

    cdef Status status = parallel_for(ceil_div(count, FR_SIDES) if size else 0,
                                      threads_for(0.04 * size * size * count), solve_border,
                                      &border)
    if status == OK and size:
        status = rank_update(count, size, -1, border.columns, size, corner, count)
    if insist and not corner[0] > SOUND_PIVOT * border.diagonal[0]:
        outcome[0] = DEPENDENT
        if not corner[0] > 0.5 * lift(factor, size) * border.diagonal[0]:
            outcome[0], corner[0] = INDEFINITE, 0
        corner[0] = sqrt(corner[0])
    elif status == OK:
        status = cholesky(count, corner, count, is_unsound, &border)

    for c in range(0 if status != OK else count if outcome[0] == SOUND else 1):
        if corner[c * count + c] != 0:
            sound[kept], members[kept], ridge[kept] = c, members[c], ridge[c]
            factor.rows[factor.size + kept] = size + kept
            kept += 1
    cdef double* rows = factor.L + size
    for i in range(size):
        for c in range(kept):
            rows[i * factor.ld + c] = border.columns[sound[c] * size + i]
    for i in range(kept):
        for c in range(i, kept):
            rows[(size + i) * factor.ld + c] = corner[sound[c] * count + sound[i]]
    factor.size, factor.extent = factor.size + kept, size + kept
    free(corner)
    return status


cdef void remove_some(UpdatedFactor* factor, const Py_ssize_t* gaps, Py_ssize_t count,
                      double* orphans) noexcept nogil:
    # One sweep rotates the removed members' columns into the later ones.
    cdef Py_ssize_t j, k, row, new, passed = 0, extent = factor.extent
    cdef double* column
    cdef double* orphan
    cdef double radius
    for j in range(gaps[0], factor.size):
        row, new = factor.rows[j], j - passed
        column = factor.L + row * (factor.ld + 1)
        if passed < count and j == gaps[passed]:
            memcpy(orphans + passed * extent + row, column, (extent - row) * sizeof(double))
            column[0], passed = INFINITY, passed + 1
            continue
        factor.members[new], factor.ridge[new] = factor.members[j], factor.ridge[j]
        factor.rows[new] = row
        for k in range(passed):
            orphan = orphans + k * extent + row
            radius = sqrt(column[0] * column[0] + orphan[0] * orphan[0])
            fr_rotate(extent - row, column[0] / radius, orphan[0] / radius, column, orphan)
    factor.size -= count
    factor.extent = factor.rows[factor.size - 1] + 1 if factor.size else 0


cdef Status shrink_factor(UpdatedFactor* factor, const Py_ssize_t* positions,
                          Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t some = min(count, <Py_ssize_t> REMOVED_AT_ONCE)
    cdef double* orphans = <double*> malloc((some * factor.extent + 1) * sizeof(double))
    if orphans == NULL:
        return OUT_OF_MEMORY
    while count and not interrupted():
        some = min(count, some)
        count -= some
        remove_some(factor, positions + count, some, orphans)
    free(orphans)
    if (factor.extent - factor.size) * MEMBERS_PER_GAP > factor.size:
        compact(factor, factor.L, factor.ld)
    return INTERRUPTED if count else OK
