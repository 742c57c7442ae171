"""Count and sample the slopes between pairs of points that lie in an interval, in O(n log n).

Order the points by y - t·x. As t rises, two of them change places just when t passes the slope
between them. So a merge sort from the order at one t to the order at a higher one meets each slope
in between as an inversion (Dillencourt, Mount and Netanyahu, 1992).
"""
import numpy as np

from libc.math cimport INFINITY, fma
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from fastreg._kernels.design cimport doubles
from fastreg._kernels.double_double cimport Pair, exact_sum
from fastreg._kernels.robust.splitmix cimport next_bits, next_fraction
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport OK, Status, check, parallel_for, threads_for

cdef extern from * nogil:
    int __ATOMIC_RELAXED
    int64_t __atomic_fetch_add(int64_t* value, int64_t amount, int order)
    bint unlikely(bint condition)

cdef enum:
    RUN = 16  # points sorted by insertion
    TILE = 512  # points that one task sorts whole
    BUFFER = 256


cdef struct Item:
    double key  # the high part of y - t·x
    Py_ssize_t point


cdef struct Sort:
    Py_ssize_t n, width
    const double* x
    const double* y
    double slope, spacing
    Item* items
    Item* spare
    double* low  # the low part of each point's key
    double* sample
    int64_t capacity, sampled, crossings


cdef struct Tally:
    # One task's inversions. Of every `spacing` in a row, one at a random place is sampled.
    int64_t seen, chosen
    double stratum
    uint64_t random
    int buffered
    double buffer[BUFFER]


cdef inline void choose_next(const Sort* job, Tally* tally) noexcept nogil:
    if job.spacing == 1:
        tally.chosen += 1
    else:
        tally.chosen = <int64_t> min(
            (tally.stratum + next_fraction(&tally.random)) * job.spacing, 4e18
        )
        tally.stratum += 1


cdef void open_tally(const Sort* job, Tally* tally, Py_ssize_t start) noexcept nogil:
    tally.seen, tally.chosen, tally.stratum, tally.buffered = 0, -1, 0, 0
    tally.random = start + job.width
    tally.random = next_bits(&tally.random)
    choose_next(job, tally)


cdef void flush(Sort* job, Tally* tally) noexcept nogil:
    cdef int64_t at = __atomic_fetch_add(&job.sampled, tally.buffered, __ATOMIC_RELAXED)
    if at + tally.buffered <= job.capacity:
        memcpy(job.sample + at, tally.buffer, tally.buffered * sizeof(double))
    tally.buffered = 0


cdef Status close_tally(Sort* job, Tally* tally) noexcept nogil:
    flush(job, tally)
    __atomic_fetch_add(&job.crossings, tally.seen, __ATOMIC_RELAXED)
    return OK


cdef void sample_passed(Sort* job, Tally* tally, int64_t seen, const Item* end,
                        Py_ssize_t point) noexcept nogil:
    """`point` has just passed items that stop at `end`, which brought the count to `seen`."""
    cdef Py_ssize_t other
    while tally.chosen < seen:
        other = end[tally.chosen - seen].point
        tally.buffer[tally.buffered] = (
            (job.y[point] - job.y[other]) / (job.x[point] - job.x[other])
        )
        tally.buffered += 1
        if tally.buffered == BUFFER:
            flush(job, tally)
        choose_next(job, tally)


cdef inline bint passes(const Sort* job, const Item* later, const Item* earlier) noexcept nogil:
    if unlikely(later.key == earlier.key):
        return job.x[later.point] > job.x[earlier.point] and (
            job.low[later.point] <= job.low[earlier.point]
        )
    return later.key < earlier.key


cdef void insert_run(Sort* job, Tally* tally, Item* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, to
    cdef Item item
    for i in range(1, count):
        item, to = items[i], i
        while to and passes(job, &item, items + to - 1):
            items[to] = items[to - 1]
            to -= 1
        items[to] = item
        tally.seen += i - to
        if tally.chosen < tally.seen:
            sample_passed(job, tally, tally.seen, items + i + 1, item.point)


cdef void merge(Sort* job, Tally* tally, Py_ssize_t start, Py_ssize_t width) noexcept nogil:
    if start + width >= job.n:
        return
    cdef Item* right = job.items + start + width
    cdef Item* right_end = job.items + min(start + 2 * width, job.n)
    cdef Py_ssize_t middle, stay = 0, bound = width
    while stay < bound:  # late in the search most of the left run stays where it is
        middle = (stay + bound) // 2
        if passes(job, right, job.items + start + middle):
            bound = middle
        else:
            stay = middle + 1
    cdef Item* out = job.items + start + stay
    cdef Item* left = job.spare + start
    cdef Item* left_end = left + (width - stay)
    cdef int64_t passed, seen = tally.seen
    memcpy(left, out, (width - stay) * sizeof(Item))
    while left < left_end and right < right_end:
        passed = passes(job, right, left)
        out[0] = left[(right - left) & -passed]  # both lie in one array; a branch would be guessed
        seen += (left_end - left) & -passed
        if tally.chosen < seen:
            sample_passed(job, tally, seen, left_end, right.point)
        out += 1
        right += passed
        left += 1 - passed
    memcpy(out, left, (left_end - left) * sizeof(Item))
    tally.seen = seen


cdef inline Pair key_of(double slope, double x, double y) noexcept nogil:
    if slope == INFINITY:
        return Pair(-x, y)
    cdef double product = slope * x
    cdef Pair difference = exact_sum(y, -product)
    return exact_sum(difference.hi, difference.lo - fma(slope, x, -product))


cdef Status sort_tile(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Sort* job = <Sort*> pointer
    cdef Py_ssize_t i, width = RUN, start = index * TILE, stop = min(start + TILE, job.n)
    cdef Pair key
    cdef Tally tally
    open_tally(job, &tally, start)
    for i in range(start, stop):
        key = key_of(job.slope, job.x[i], job.y[i])
        job.items[i].key, job.items[i].point, job.low[i] = key.hi, i, key.lo
    i = start
    while i < stop:
        insert_run(job, &tally, job.items + i, min(width, stop - i))
        i += width
    while width < stop - start:
        i = start
        while i < stop:
            merge(job, &tally, i, width)
            i += 2 * width
        width *= 2
    return close_tally(job, &tally)


cdef Status merge_pair(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Sort* job = <Sort*> pointer
    cdef Tally tally
    open_tally(job, &tally, 2 * index * job.width + 1)
    merge(job, &tally, 2 * index * job.width, job.width)
    return close_tally(job, &tally)


def raise_slope(points, double slope, double spacing, Py_ssize_t capacity):
    """(the points in their order at `slope`, the number of slopes passed, a sample of those).

    `points` is 2 x n, and in its order at a lower slope; at -∞ that is by x, and then y. One slope
    in `spacing` is sampled, and the sample is None if that makes more than `capacity`. Its order
    depends on the threads, but its members do not.
    """
    cdef Py_ssize_t i, n = points.shape[1]
    items, moved, sample = np.empty(4 * n), np.empty((2, n)), np.empty(capacity)
    cdef const double* x = doubles(points)
    cdef Item* order = <Item*> doubles(items)
    cdef double* out = doubles(moved)
    cdef Sort job = Sort(n, TILE, x, x + n, slope, spacing, order, order + n, out, doubles(sample),
                         capacity, 0, 0)
    with nogil:
        status = parallel_for(ceil_div(n, TILE), threads_for(60.0 * n), sort_tile, &job)
        while job.width < n and status == OK:
            status = parallel_for((n + job.width - 1) // (2 * job.width), threads_for(3.0 * n),
                                  merge_pair, &job)
            job.width *= 2
        for i in range(n if status == OK else 0):
            out[i], out[n + i] = x[order[i].point], x[n + order[i].point]
    check(status)
    return moved, job.crossings, sample[:job.sampled] if job.sampled <= capacity else None
