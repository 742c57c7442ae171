"""Make singular subsets regular, by trading their redundant rows for ones that raise the rank.

With dummy columns nearly every small subset is singular, so drawing whole subsets again would not
do (Koller and Stahel, 2017, "Nonsingular subsampling for regression S estimators"). For each column
j that the rows so far leave undetermined there is a null vector v, with v[j] = 1 and zeros after
it. A row x raises the rank if v·(x - origin) is not zero; the origin is the subset's first row, or
zero without an intercept.
"""
import numpy as np

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport (
    Design, Matrix, Panel, doubles, list_column_panels, list_dense_columns,
)
from fastreg._kernels.robust.splitmix cimport next_below, next_bits
from fastreg._kernels.robust.subsets cimport gather_rows
from fastreg._kernels.threads cimport (
    INTERRUPTED, OK, Status, check, interrupted, parallel_for, threads_for,
)

cnp.import_array()

cdef enum:
    BATCH = 8  # rows tested at a time
    SURVEY_BATCHES = 32  # a column that so many miss is rare
    MOST_BATCHES = 2048
    POOLED = 64  # rows kept for each rare column

cdef double CANCELLED = 1e-10


cdef struct Search:
    const Matrix* X
    const Py_ssize_t* dense_columns
    const Panel* columns  # if X is dense, a panel for each
    bint fit_intercept
    char* aliased
    Py_ssize_t* pool
    Py_ssize_t pooled
    bint surveying  # whether this search may add to `aliased` and `pool`
    Py_ssize_t* subsets
    Py_ssize_t size, worker_size
    double* workers


cdef struct Span:
    double* vectors  # p x p; a determined column's vector has a zero in place of the one
    double* origin
    double* batch
    Py_ssize_t* listed  # ascending: the columns outside which a product has only zero terms
    Py_ssize_t n_listed
    Py_ssize_t rows[BATCH]
    uint64_t random


cdef inline bint is_open(const Search* job, const Span* span, Py_ssize_t j) noexcept nogil:
    return span.vectors[j * job.X.p + j] != 0


cdef double departure(const Search* job, const Span* span, Py_ssize_t j,
                      Py_ssize_t i) noexcept nogil:
    """v·(x - origin) for column j and row i of the batch, or zero if rounding explains it."""
    cdef const double* v = span.vectors + j * job.X.p
    cdef double term, total = 0, terms = 0, offsets = 0
    cdef Py_ssize_t c, k
    for k in range(span.n_listed):
        c = span.listed[k]
        if c > j:
            break
        term = v[c] * (span.batch[c * BATCH + i] - span.origin[c])
        total += term
        terms += fabs(term)
    if not fabs(total) > CANCELLED * terms:
        return 0
    for c in range(j + 1):
        offsets += fabs(v[c] * span.origin[c])
    return total if fabs(total) > CANCELLED * terms + 4 * DBL_EPSILON * offsets else 0


cdef void list_support(const Search* job, Span* span, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t c
    span.n_listed = 0
    for c in range(j + 1):
        span.listed[span.n_listed] = c
        span.n_listed += span.vectors[j * job.X.p + c] != 0


cdef bint take_in(const Search* job, Span* span, Py_ssize_t i) noexcept nogil:
    """Make the null vectors orthogonal to row i of the batch. False if they are already."""
    cdef Py_ssize_t c, j, pivot = -1, p = job.X.p
    cdef double value, before, pivot_value = 0
    cdef double* v
    span.n_listed = 0
    for c in range(p):
        span.listed[span.n_listed] = c
        span.n_listed += span.batch[c * BATCH + i] != span.origin[c]
    for j in range(p):
        value = departure(job, span, j, i) if is_open(job, span, j) else 0
        if value and pivot < 0:
            pivot, pivot_value = j, value
        elif value:
            v, value = span.vectors + j * p, value / pivot_value
            for c in range(pivot + 1):
                before = v[c]
                v[c] -= value * span.vectors[pivot * p + c]
                v[c] = v[c] if fabs(v[c]) > CANCELLED * fabs(before) else 0
    if pivot >= 0:
        span.vectors[pivot * p + pivot] = 0
    return pivot >= 0


cdef inline void load(const Search* job, Span* span, Py_ssize_t count) noexcept nogil:
    gather_rows(job.X, job.dense_columns, span.rows, count, span.batch, BATCH)


cdef void load_listed(const Search* job, Span* span, Py_ssize_t count) noexcept nogil:
    if job.columns == NULL or 4 * span.n_listed > job.X.p:
        load(job, span, count)
        return
    cdef Matrix column = job.X[0]
    cdef Py_ssize_t k
    column.n_dense = column.n_panels = 1
    for k in range(span.n_listed):
        column.panels = job.columns + span.listed[k]
        gather_rows(&column, NULL, span.rows, count, span.batch + span.listed[k] * BATCH, BATCH)


cdef Status pool_rare_rows(Search* job, Span* span, Py_ssize_t j) noexcept nogil:
    """Pool a sample of all the rows that determine column j, or mark it aliased if none does."""
    cdef Py_ssize_t* sample = job.pool + job.pooled
    cdef Py_ssize_t i, count, slot, start = 0, found = 0
    while start < job.X.n:
        count = min(<Py_ssize_t> BATCH, job.X.n - start)
        for i in range(count):
            span.rows[i] = start + i
        load_listed(job, span, count)
        for i in range(count):
            if departure(job, span, j, i):
                slot = found if found < POOLED else next_below(&span.random, found + 1)
                found += 1
                if slot < POOLED:
                    sample[slot] = start + i
        start += count
        if start % 4096 == 0 and interrupted():
            return INTERRUPTED
    job.aliased[j] = found == 0
    for i in range(POOLED if found else 0):
        sample[i] = sample[i % found]
        job.pooled += 1
    return OK


cdef Py_ssize_t find_row(const Search* job, Span* span, Py_ssize_t j,
                         Py_ssize_t batches) noexcept nogil:
    """The place in the batch of a random row that determines column j, or -1."""
    cdef Py_ssize_t i, attempt
    for attempt in range(batches):
        for i in range(BATCH):
            if job.pooled and attempt % 2:
                span.rows[i] = job.pool[next_below(&span.random, job.pooled)]
            else:
                span.rows[i] = next_below(&span.random, job.X.n)
        load_listed(job, span, BATCH)
        for i in range(BATCH):
            if departure(job, span, j, i):
                load(job, span, BATCH)
                return i
    return -1


cdef Status complete_subset(void* pointer, Py_ssize_t s, int worker) noexcept nogil:
    cdef Search* job = <Search*> pointer
    cdef Py_ssize_t i, j, count, p = job.X.p, start = 0, kept = job.fit_intercept
    cdef Py_ssize_t* rows = job.subsets + s * job.size
    cdef Span span
    span.vectors = job.workers + worker * job.worker_size
    span.origin, span.batch = span.vectors + p * p, span.vectors + p * (p + 1)
    span.listed = <Py_ssize_t*> (span.batch + p * BATCH)
    memset(span.vectors, 0, p * (p + 1) * sizeof(double))
    for j in range(p):
        span.vectors[j * p + j] = not job.aliased[j]
    span.random = s
    for i in range(job.size):
        span.random = next_bits(&span.random) + rows[i]

    while start < job.size:  # bring the rows that raise the rank to the front
        count = min(<Py_ssize_t> BATCH, job.size - start)
        memcpy(span.rows, rows + start, count * sizeof(Py_ssize_t))
        load(job, &span, count)
        for j in range(p if job.fit_intercept and start == 0 else 0):
            span.origin[j] = span.batch[j * BATCH]
        for i in range(count):
            if take_in(job, &span, i):
                rows[kept], rows[start + i] = rows[start + i], rows[kept]
                kept += 1
        start += count

    for j in range(p):
        if kept == job.size or not is_open(job, &span, j):
            continue
        list_support(job, &span, j)
        i = find_row(job, &span, j, SURVEY_BATCHES if job.surveying else MOST_BATCHES)
        if i < 0 and job.surveying:
            if pool_rare_rows(job, &span, j) != OK:
                return INTERRUPTED
            if not job.aliased[j]:
                i, span.rows[0] = 0, job.pool[job.pooled - 1]
                load(job, &span, 1)
        if i < 0:
            span.vectors[j * p + j] = 0
        else:
            take_in(job, &span, i)
            rows[kept] = span.rows[i]
            kept += 1
    return OK


cdef Py_ssize_t search(Design design, bint fit_intercept, cnp.ndarray subsets, cnp.ndarray aliased,
                       cnp.ndarray pool, bint surveying) except -1:
    cdef Py_ssize_t p = design.p, count = cnp.PyArray_DIM(subsets, 0)
    cdef Py_ssize_t worker_size = p * (p + 2 + BATCH) + 16
    cdef int threads = min(threads_for(count * p * (100.0 + p * p)), count)
    workers, dense_columns = np.empty(threads * worker_size), np.empty(p, np.intp)
    panel_memory = np.empty(p * sizeof(Panel), np.uint8)
    cdef Panel* columns = NULL
    if design.matrix().indptr == NULL:
        columns = <Panel*> cnp.PyArray_DATA(panel_memory)
        list_column_panels(design.matrix(), columns)
    cdef Search job = Search(
        design.matrix(), <Py_ssize_t*> cnp.PyArray_DATA(dense_columns), columns, fit_intercept,
        <char*> cnp.PyArray_DATA(aliased), <Py_ssize_t*> cnp.PyArray_DATA(pool),
        0 if surveying else cnp.PyArray_SIZE(pool), surveying,
        <Py_ssize_t*> cnp.PyArray_DATA(subsets), cnp.PyArray_DIM(subsets, 1), worker_size,
        doubles(workers),
    )
    list_dense_columns(job.X, <Py_ssize_t*> job.dense_columns)
    with nogil:
        status = parallel_for(count, threads, complete_subset, &job)
    check(status)
    return job.pooled


def survey(Design design, bint fit_intercept, subset):
    """(aliased, pool), learnt by completing one subset.

    `aliased` marks the columns that depend on earlier ones in all of X. The pool holds rows that
    determine columns which random rows seldom do.
    """
    aliased, pool = np.zeros(design.p, np.bool_), np.empty(design.p * POOLED, np.intp)
    pooled = search(design, fit_intercept, np.array([subset]), aliased, pool, True)
    return aliased, pool[:pooled]


def complete_subsets(Design design, bint fit_intercept, subsets, aliased, pool):
    """Give each row of `subsets` the rank of X, in place."""
    search(design, fit_intercept, subsets, aliased, pool, False)
