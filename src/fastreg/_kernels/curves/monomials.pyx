"""All products of `low` to `high` values of a row, by degree and then in lexicographic order.

The terms of one degree that start with value j are x[j] times a tail of the degree before.
"""
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from fastreg._kernels.design cimport Design, doubles
from fastreg._kernels.passes cimport ADD, BLOCK_ROWS, Block, Pass, run_pass
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport (
    OK, OUT_OF_MEMORY, Status, check, parallel_for, threads_for,
)

cdef extern from *:
    ctypedef long long int128 "__int128"

cdef enum:
    SPARSE_ROWS = 256  # per task
    NARROW = 64  # rows of up to this many terms are expanded a strip at a time, and transposed
    STRIP = 56
    CLAIMED = 1 << 20  # values per task


cdef struct Expansion:
    Py_ssize_t n, p, low, high, width
    bint distinct, bias, by_column
    double* out
    # Compressed rows, in and out:
    const int64_t* indptr
    const int64_t* indices
    const double* values
    const int64_t* out_indptr
    int64_t* out_indices


cdef inline int64_t count_terms(int64_t m, int64_t degree, bint distinct) noexcept nogil:
    """The number of products of exactly `degree` out of m values."""
    cdef int64_t k, count = 1, top = m if distinct else m + degree - 1
    if degree > top:
        return degree == 0
    if degree <= 2:
        return 1 if degree == 0 else top if degree == 1 else top * (top - 1) // 2
    for k in range(min(degree, top - degree)):
        count = <int64_t> (<int128> count * (top - k) // (k + 1))
    return count


cdef inline Py_ssize_t spare_terms(const Expansion* e, Py_ssize_t m) noexcept nogil:
    """Room for one of the degrees below `low`, which are computed but not returned."""
    return count_terms(m, e.low, e.distinct) if e.low > 1 else 0


cdef inline void expand(const Expansion* e, Py_ssize_t m, const double* x, Py_ssize_t x_ld,
                        Py_ssize_t rows, double* out, Py_ssize_t out_ld, double* spare,
                        Py_ssize_t* tails) noexcept nogil:
    """Expand `rows` rows at once. tails[j] counts the terms that start with value j or later."""
    cdef Py_ssize_t degree, i, j, k, run, size, ld, before_ld = 0
    cdef Py_ssize_t room = spare_terms(e, m) * rows
    cdef const double* before = NULL  # the end of the previous degree
    cdef const double* source
    cdef double* to
    cdef double value
    if e.bias:
        for i in range(rows):
            out[i] = 1
        out += out_ld
    if e.distinct and m < e.low:
        return
    for degree in range(1, (min(e.high, m) if e.distinct else e.high) + 1):
        to = out if degree >= e.low else spare + degree % 2 * room
        ld = out_ld if degree >= e.low else rows
        size = 0
        # Distinct values must leave enough others before them to reach the lowest degree.
        for j in range(max(e.low - degree, 0) if e.distinct else 0, m):
            run = 1 if degree == 1 else tails[j + e.distinct]
            source = before - run * before_ld
            if degree == 1:
                for i in range(rows):
                    to[i] = x[j * x_ld + i]
            elif out_ld == 1:
                value = x[j * x_ld]
                for k in range(run):
                    to[k] = value * source[k]
            else:
                for k in range(run):
                    for i in range(rows):
                        to[k * ld + i] = x[j * x_ld + i] * source[k * before_ld + i]
            to += run * ld
            tails[j] = run
        tails[m] = 0
        for j in range(m - 1, (max(e.low - degree, 0) if e.distinct else 0) - 1, -1):
            size += tails[j]
            tails[j] = size
        before, before_ld = to, ld
        if degree >= e.low:
            out = to


cdef Status expand_block(void* job, Block* block, double* squares) noexcept nogil:
    cdef const Expansion* e = <const Expansion*> job
    cdef Py_ssize_t i, j, top, rows
    cdef double strip[NARROW * STRIP]
    cdef double* out
    cdef Py_ssize_t* tails = <Py_ssize_t*> block.scratch
    cdef double* spare = block.scratch + e.p + 1
    for j in range(e.p):
        squares[0] += fr_dot(block.count, block.columns + j * block.ld,
                             block.columns + j * block.ld)
    if e.by_column:
        expand(e, e.p, block.columns, block.ld, block.count, e.out + block.start, e.n, spare, tails)
    elif e.width <= NARROW:
        top = 0
        while top < block.count:
            rows = min(<Py_ssize_t> STRIP, block.count - top)
            expand(e, e.p, block.columns + top, block.ld, rows, strip, STRIP, spare, tails)
            out = e.out + (block.start + top) * e.width
            for i in range(rows):
                for j in range(e.width):
                    out[i * e.width + j] = strip[j * STRIP + i]
            top += rows
    else:
        for i in range(block.count):
            expand(e, e.p, block.columns + i, block.ld, 1, e.out + (block.start + i) * e.width, 1,
                   spare, tails)
    return OK


cdef Status claim_pages(void* job, Py_ssize_t index, int worker) noexcept nogil:
    """Threads that fill columns would meet on every fresh page, and each would clear a copy."""
    cdef const Expansion* e = <const Expansion*> job
    cdef Py_ssize_t at
    for at in range(index * CLAIMED, min((index + 1) * CLAIMED, e.n * e.width), 512):
        e.out[at] = 0
    return OK


def expand_dense(Design design, Py_ssize_t low, Py_ssize_t high, bint distinct, bint bias, out):
    """Fill `out`, in C or Fortran order, and return the sum of the squares of X."""
    cdef Expansion e = Expansion(design.n, design.p, low, high, out.shape[1], distinct, bias,
                                 not out.flags.c_contiguous, doubles(out), NULL, NULL, NULL, NULL,
                                 NULL)
    cdef bint by_rows = not e.by_column and e.width > NARROW
    cdef Py_ssize_t rows = 1 if by_rows else min(e.n, <Py_ssize_t> BLOCK_ROWS)
    cdef Pass plan = Pass(design.matrix(), NULL, 0, e.p + 1 + 2 * rows * spare_terms(&e, e.p), 1,
                          ADD, 2.0 * e.width)
    cdef double squares
    cdef Py_ssize_t claims = e.n * e.width // CLAIMED if e.by_column else 0
    with nogil:
        status = parallel_for(claims, threads_for(1e6 * claims), claim_pages, &e)
        if status == OK:
            status = run_pass(plan, expand_block, &e, &squares)
    check(status)
    return squares


cdef int64_t* number_terms(const Expansion* e, const int64_t* columns, Py_ssize_t m,
                           Py_ssize_t degree, int64_t last, int64_t* out) noexcept nogil:
    """List the output columns of one degree, counting back from its `last` column."""
    cdef Py_ssize_t j
    if degree == 1:
        for j in range(m):
            out[j] = last - (e.p - 1 - columns[j])
        return out + m
    for j in range(m - degree + 1 if e.distinct else m):
        out = number_terms(e, columns + j + e.distinct, m - j - e.distinct, degree - 1,
                           last - count_terms(e.p - 1 - columns[j], degree, e.distinct), out)
    return out


cdef Status expand_sparse_rows(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Expansion* e = <const Expansion*> job
    cdef Py_ssize_t i, degree, m = 0, first = index * SPARSE_ROWS
    cdef Py_ssize_t stop = min(first + SPARSE_ROWS, e.n)
    cdef int64_t last
    cdef int64_t* numbers
    for i in range(first, stop):
        m = max(m, e.indptr[i + 1] - e.indptr[i])
    cdef Py_ssize_t room = 2 * spare_terms(e, m)
    cdef double* spare = <double*> malloc((room + m + 1) * sizeof(double))
    if spare == NULL:
        return OUT_OF_MEMORY
    for i in range(first, stop):
        m = e.indptr[i + 1] - e.indptr[i]
        expand(e, m, e.values + e.indptr[i], 1, 1, e.out + e.out_indptr[i], 1, spare,
               <Py_ssize_t*> (spare + room))
        numbers, last = e.out_indices + e.out_indptr[i], e.bias - 1
        if e.bias:
            numbers[0] = 0
            numbers += 1
        for degree in range(e.low, e.high + 1):
            last += count_terms(e.p, degree, e.distinct)
            numbers = number_terms(e, e.indices + e.indptr[i], m, degree, last, numbers)
    free(spare)
    return OK


def expand_sparse(Py_ssize_t p, Py_ssize_t low, Py_ssize_t high, bint distinct, bint bias, values,
                  indices, indptr, out, out_indices, out_indptr):
    """Fill the values and indices of compressed rows. All indices are int64."""
    cdef Expansion e = Expansion(
        len(indptr) - 1, p, low, high, 0, distinct, bias, False, doubles(out),
        <int64_t*> doubles(indptr), <int64_t*> doubles(indices), doubles(values),
        <int64_t*> doubles(out_indptr), <int64_t*> doubles(out_indices),
    )
    cdef int threads = threads_for(5.0 * len(out))
    with nogil:
        status = parallel_for(ceil_div(e.n, SPARSE_ROWS), threads, expand_sparse_rows, &e)
    check(status)
