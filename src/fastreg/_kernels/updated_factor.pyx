"""A Cholesky factor that grows by blocks and shrinks by Givens rotations."""
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove

from fastreg._kernels.blas cimport trsm_lower
from fastreg._kernels.cholesky cimport cholesky, rank_update
from fastreg._kernels.descent_simd cimport fr_rotate
from fastreg._kernels.simd cimport FR_PADDING, fr_axpy, fr_dot
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, parallel_for, threads_for

cdef double SOUND_PIVOT = 1e-10  # relative to the diagonal

cdef enum:
    STRIP = 96  # new members per task
    FEW = 3  # new members, for which BLAS's packing of L does not pay
    REMOVED_AT_ONCE = 32


cdef Status reserve(UpdatedFactor* factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j, ld = (size + size // 2 + 2 * FR_PADDING) // FR_PADDING * FR_PADDING
    if size <= factor.ld:
        return OK
    ld |= FR_PADDING
    cdef double* L = <double*> malloc(ld * ld * sizeof(double))
    if L == NULL:
        return OUT_OF_MEMORY
    for j in range(factor.size):
        memcpy(L + j * (ld + 1), factor.L + j * (factor.ld + 1),
               (factor.size - j) * sizeof(double))
    free(factor.L)
    factor.L, factor.ld = L, ld
    return OK


cdef void forward(const UpdatedFactor* factor, double* b) noexcept nogil:
    cdef Py_ssize_t j
    cdef const double* column
    for j in range(factor.size):
        if b[j] != 0:
            column = factor.L + j * (factor.ld + 1)
            b[j] /= column[0]
            fr_axpy(factor.size - j - 1, -b[j], column + 1, b + j + 1)


cdef void solve_factor(const UpdatedFactor* factor, double* b) noexcept nogil:
    cdef Py_ssize_t j
    cdef const double* column
    forward(factor, b)
    for j in range(factor.size - 1, -1, -1):
        column = factor.L + j * (factor.ld + 1)
        b[j] = (b[j] - fr_dot(factor.size - j - 1, column + 1, b + j + 1)) / column[0]


cdef struct Border:
    UpdatedFactor* factor
    Py_ssize_t count, ld
    const double* gram
    double* columns  # L⁻¹ times the Gram matrix between the old members and each new one
    double* diagonal


cdef Status solve_border(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Border* border = <Border*> job
    cdef UpdatedFactor* f = border.factor
    cdef Py_ssize_t i, c, first = index * STRIP, size = f.size
    cdef Py_ssize_t stop = min(first + STRIP, border.count)
    cdef const double* source
    for c in range(first, stop):
        source = border.gram + f.members[size + c] * border.ld
        for i in range(size):
            border.columns[c * size + i] = source[f.members[i]]
        if stop - first <= FEW:
            forward(f, border.columns + c * size)
    if stop - first > FEW and size:
        trsm_lower(size, stop - first, f.L, f.ld, border.columns + first * size, size)
    return OK


cdef bint is_unsound(void* job, const double* R, Py_ssize_t ld, Py_ssize_t j,
                     double pivot) noexcept nogil:
    return not pivot > SOUND_PIVOT * (<Border*> job).diagonal[j]


cdef inline double lift(const UpdatedFactor* factor, Py_ssize_t position) noexcept nogil:
    return factor.damping * DBL_EPSILON * sqrt(position + 1)


cdef Status extend_factor(UpdatedFactor* factor, Py_ssize_t count, const double* gram,
                          Py_ssize_t ld, bint insist, Extension* outcome) noexcept nogil:
    cdef Py_ssize_t i, c, kept = 0, size = factor.size
    cdef Py_ssize_t* members = factor.members + size
    cdef double* ridge = factor.ridge + size
    outcome[0] = SOUND
    if count == 0:
        return OK
    cdef double* corner = <double*> malloc(count * (count + size + 2) * sizeof(double))
    if corner == NULL or reserve(factor, size + count) != OK:
        free(corner)
        return OUT_OF_MEMORY
    cdef Border border = Border(factor, count, ld, gram, corner + count * (count + 2),
                                corner + count * count)
    cdef Py_ssize_t* sound = <Py_ssize_t*> (border.diagonal + count)
    for c in range(count):
        for i in range(c + 1):
            corner[c * count + i] = gram[members[c] * ld + members[i]]
        corner[c * count + c] += ridge[c] + lift(factor, size + c) * corner[c * count + c]
        border.diagonal[c] = corner[c * count + c]

    cdef Status status = parallel_for((count + STRIP - 1) // STRIP,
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
            kept += 1
    cdef double* rows = factor.L + size
    for i in range(size):
        for c in range(kept):
            rows[i * factor.ld + c] = border.columns[sound[c] * size + i]
    for i in range(kept):
        for c in range(i, kept):
            rows[(size + i) * factor.ld + c] = corner[sound[c] * count + sound[i]]
    factor.size += kept
    free(corner)
    return status


cdef inline void close_gaps(const double* column, Py_ssize_t size, const Py_ssize_t* gaps,
                            Py_ssize_t count, double* out) noexcept nogil:
    """Copy the runs of a column that follow each of these gaps, end to end."""
    cdef Py_ssize_t k, length
    for k in range(count):
        length = (gaps[k + 1] if k + 1 < count else size) - gaps[k] - 1
        memmove(out, column + gaps[k] + 1, length * sizeof(double))
        out += length


cdef void remove_some(UpdatedFactor* factor, const Py_ssize_t* gaps, Py_ssize_t count,
                      double* orphans) noexcept nogil:
    # Without their rows, the removed members' columns are orphans. One sweep rotates them into the
    # later columns, which move up to their new places.
    cdef Py_ssize_t j, k, new, length, passed = 0, size = factor.size, left = size - count
    cdef double* old
    cdef double* column
    cdef double* orphan
    cdef double radius
    for j in range(size):
        old, new = factor.L + j * factor.ld, j - passed
        if passed < count and j == gaps[passed]:
            close_gaps(old, size, gaps + passed, count - passed, orphans + passed * left + new)
            passed += 1
            continue
        column, length = factor.L + new * (factor.ld + 1), gaps[passed] if passed < count else size
        length -= j
        if passed:
            memcpy(column, old + j, length * sizeof(double))
            factor.members[new], factor.ridge[new] = factor.members[j], factor.ridge[j]
        close_gaps(old, size, gaps + passed, count - passed, column + length)
        for k in range(passed):
            orphan = orphans + k * left + new
            radius = sqrt(column[0] * column[0] + orphan[0] * orphan[0])
            fr_rotate(left - new, column[0] / radius, orphan[0] / radius, column, orphan)
    factor.size = left


cdef Status shrink_factor(UpdatedFactor* factor, const Py_ssize_t* positions,
                          Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t some = min(count, <Py_ssize_t> REMOVED_AT_ONCE)
    cdef double* orphans = <double*> malloc((some * factor.size + 1) * sizeof(double))
    if orphans == NULL:
        return OUT_OF_MEMORY
    while count:
        some = min(count, some)
        count -= some
        remove_some(factor, positions + count, some, orphans)
    free(orphans)
    return OK
