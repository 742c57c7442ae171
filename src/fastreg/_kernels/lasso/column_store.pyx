"""X by columns: compressed sparse columns, and a 16-bit sketch of the dense ones.

The sketch is a quarter of X. It shows which columns cannot enter a fit, so that only the others
are ever copied in full.
"""
import numpy as np

from fastreg._kernels.storage import compressed_arrays

cimport numpy as cnp
from libc.math cimport isfinite, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from fastreg._kernels.design cimport (
    dense_matrix, doubles, list_column_panels, load_rows, panel_of, stored_row,
)
from fastreg._kernels.lasso.descent_simd cimport (
    FR_SKETCH_PADDING, fr_centred_squares, fr_sketch, prefetch,
)
from fastreg._kernels.passes cimport estimate_means
from fastreg._kernels.simd cimport fr_sum
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport NOT_FINITE, OK, OUT_OF_MEMORY, parallel_for, threads_for

cnp.import_array()

cdef enum:
    STRIP_DOUBLES = 131072  # a strip of this size stays in the second-level cache
    SPARSE_STRIP = 2048  # columns
    GATHERED_ROWS = 128
    BAND = 4096  # columns transposed at a time
    AHEAD = 8  # rows


cdef object design_source(Design design, Source* source):
    if design.rows is not None or not design.is_sparse or design.source.format != "csc":
        source[0] = matrix_source(design.matrix())
        return design
    X = design.source
    starts, rows, values = compressed_arrays(X)
    source[0] = Source(design.n, design.p, NULL, Compressed(
        <Py_ssize_t*> cnp.PyArray_DATA(starts), <int*> cnp.PyArray_DATA(rows), doubles(values)
    ))
    full = np.flatnonzero(2 * np.diff(starts) > design.n)  # these must be dense, to be shifted
    if len(full) == 0:
        return starts, rows, values
    cdef Py_ssize_t k, count = len(full)
    dense = X[:, full].toarray(order="F")
    memory = np.empty(sizeof(Matrix) + count * sizeof(Panel), np.uint8)
    cdef Matrix* part = <Matrix*> cnp.PyArray_DATA(memory)
    cdef Panel* panels = <Panel*> (part + 1)
    for k in range(count):
        panels[k] = panel_of(dense[:, k], full[k])
    part[0] = dense_matrix(panels, design.n)
    part.p, part.n_dense, part.n_panels, source.X = design.p, count, count, part
    return starts, rows, values, dense, memory


cdef double total_weight(Py_ssize_t n, const double* weights) noexcept nogil:
    return fr_sum(n, weights) if weights else n


cdef double centred_squares(Column x, const double* weights, double weight,
                            double* mean) noexcept nogil:
    cdef Py_ssize_t at
    cdef double weighted, total = 0, squares = 0
    if x.rows == NULL:
        squares = fr_centred_squares(x.count, x.values, weights, weight, mean)
        return 0 if squares < 1e-28 * weight * mean[0] * mean[0] else squares
    for at in range(x.count):
        weighted = weights[x.rows[at]] * x.values[at] if weights else x.values[at]
        total += weighted
        squares += weighted * x.values[at]
    mean[0] = total / weight
    total = squares - total * mean[0]
    return 0 if total < 1e-13 * squares else total


cdef struct Transposition:
    const Matrix* X
    Py_ssize_t width, bands, tasks
    Py_ssize_t* ends  # moves from the start of each column to its end
    int* rows
    double* values


cdef Status transpose_bands(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    # A band of columns at a time, so that the places being written stay in cache.
    cdef Transposition job = (<Transposition*> pointer)[0]
    cdef const Matrix* X = job.X
    cdef Py_ssize_t i, j, at, stop, to, band, first = index * job.bands // job.tasks
    cdef Py_ssize_t* cursors = <Py_ssize_t*> calloc(X.n + AHEAD, sizeof(Py_ssize_t))
    if cursors == NULL:
        return OUT_OF_MEMORY
    for i in range(X.n):
        at, stop = X.indptr[stored_row(X, i)], X.indptr[stored_row(X, i) + 1]
        while at < stop and X.indices[at] < first * job.width:
            at += 1
        cursors[i] = at
    for band in range(first, (index + 1) * job.bands // job.tasks):
        for i in range(X.n):
            prefetch(X.indices + cursors[i + AHEAD])
            prefetch(X.values + cursors[i + AHEAD])
            at, stop = cursors[i], X.indptr[stored_row(X, i) + 1]
            while at < stop and X.indices[at] < (band + 1) * job.width:
                j = X.indices[at]
                to, job.ends[j] = job.ends[j], job.ends[j] + 1
                job.rows[to], job.values[to] = i, X.values[at]
                at += 1
            cursors[i] = at
    free(cursors)
    return OK


cdef Status transpose(ColumnStore* store) noexcept nogil:
    cdef const Matrix* X = store.X
    cdef Py_ssize_t i, j, at, row, count = 0
    for i in range(X.n):
        row = stored_row(X, i)
        count += X.indptr[row + 1] - X.indptr[row]
    store.transposed = malloc((X.p + 2) * sizeof(Py_ssize_t) + count * 12)
    if store.transposed == NULL:
        return OUT_OF_MEMORY
    cdef double* values = <double*> store.transposed
    cdef Py_ssize_t* starts = <Py_ssize_t*> (values + count)
    cdef int* rows = <int*> (starts + X.p + 2)
    memset(starts, 0, (X.p + 2) * sizeof(Py_ssize_t))
    for i in range(X.n):
        row = stored_row(X, i)
        for at in range(X.indptr[row], X.indptr[row + 1]):
            starts[X.indices[at] + 2] += 1
    for j in range(X.p):
        starts[j + 2] += starts[j + 1]
    store.compressed = Compressed(starts, rows, values)
    cdef Py_ssize_t bands = 1 + min(X.p // BAND, count // (3 * X.n))
    cdef Transposition job = Transposition(X, X.p // bands + 1, bands,
                                           min(bands, threads_for(10.0 * count)), starts + 1, rows,
                                           values)
    return parallel_for(job.tasks, job.tasks, transpose_bands, &job)


cdef struct Survey:
    ColumnStore* store
    const double* weights
    double weight
    Py_ssize_t width, ld
    double* strips  # one for each thread


cdef inline bint record(const Survey* survey, Py_ssize_t j, Column x) noexcept nogil:
    """Fill in the moments of column j, and return whether it is finite."""
    cdef ColumnStore* store = survey.store
    cdef double mean, squares = centred_squares(x, survey.weights, survey.weight, &mean)
    store.mean[j], store.variance[j] = store.shift[j] + mean, squares / survey.weight
    store.length[j] = sqrt(fr_dot(x.count, x.values, x.values) if survey.weights
                           else squares + survey.weight * mean * mean)
    return isfinite(store.length[j] + squares)


cdef Status survey_sparse(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Survey* survey = <Survey*> job
    cdef ColumnStore* store = survey.store
    cdef Py_ssize_t j
    for j in range(index * SPARSE_STRIP, min((index + 1) * SPARSE_STRIP, store.p)):
        if not (is_dense(store, j) or record(survey, j, sparse_column(store, j))):
            return NOT_FINITE
    return OK


cdef inline bint follows(const Panel* a, const Panel* b) noexcept nogil:
    return (
        b.data == a.data + a.column_stride and b.first == a.first + 1 and b.kind == a.kind
        and b.row_stride == a.row_stride and b.column_stride == a.column_stride
    )


cdef Status survey_dense(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Survey* survey = <Survey*> job
    cdef ColumnStore* store = survey.store
    cdef Py_ssize_t c, j, first = index * survey.width, stop = first
    cdef Py_ssize_t last = min(first + survey.width, store.n_dense)
    cdef double* strip = survey.strips + worker * survey.width * survey.ld
    cdef Panel run
    cdef Matrix part = store.X[0]
    part.panels, part.n_panels = &run, 1
    while stop < last:  # a run of evenly spaced columns is loaded at once
        first, run = stop, store.panels[stop]
        stop += 1
        while stop < last and follows(store.panels + stop - 1, store.panels + stop):
            stop += 1
        run.width = part.n_dense = stop - first
        load_rows(&part, 0, store.n, store.shift, strip, survey.ld)
        for c in range(run.width):
            j = run.first + c
            if not record(survey, j, Column(store.n, NULL, strip + c * survey.ld)):
                return NOT_FINITE
            store.step[j] = fr_sketch(store.words, strip + c * survey.ld,
                                      store.sketch + (first + c) * store.words)
    return OK


cdef Status sketch_dense(Survey* survey) noexcept nogil:
    cdef ColumnStore* store = survey.store
    cdef const Matrix* X = store.X
    cdef Py_ssize_t c, count = X.n_dense, padding = 2 * FR_SKETCH_PADDING
    store.words = ceil_div(X.n, padding) * FR_SKETCH_PADDING
    survey.ld = 2 * store.words + 8
    survey.width = max(min(STRIP_DOUBLES // survey.ld, 128), min(X.n_dense // 32, 32), 8) // 8 * 8
    survey.width = min(survey.width, X.n_dense)
    cdef int threads = threads_for(1.5 * X.n * X.n_dense)
    store.panels = <Panel*> malloc(X.n_dense * sizeof(Panel))
    store.place = <Py_ssize_t*> malloc(X.p * sizeof(Py_ssize_t))
    store.sketch = <int32_t*> malloc(X.n_dense * store.words * sizeof(int32_t))
    survey.strips = <double*> calloc(threads * survey.width * survey.ld, sizeof(double))
    cdef Status status = OUT_OF_MEMORY
    if store.panels and store.place and store.sketch and survey.strips:
        memset(store.place, -1, X.p * sizeof(Py_ssize_t))
        list_column_panels(X, store.panels)
        for c in range(count):
            store.place[store.panels[c].first] = c
        status = estimate_means(X, survey.weights, store.shift) if store.fit_intercept else OK
    if status == OK:
        status = parallel_for(ceil_div(count, survey.width), threads, survey_dense, survey)
    free(survey.strips)
    return status


cdef Status open_store(ColumnStore* store, const Source* source, const double* weights,
                       bint fit_intercept) noexcept nogil:
    cdef Py_ssize_t p = source.p
    memset(store, 0, sizeof(ColumnStore))
    store.n, store.p, store.fit_intercept = source.n, p, fit_intercept
    store.X, store.n_dense = source.X, source.X.n_dense if source.X else 0
    store.mean = <double*> calloc(5 * p + 1, sizeof(double))
    if store.mean == NULL:
        return OUT_OF_MEMORY
    store.variance, store.shift = store.mean + p, store.mean + 2 * p
    store.length, store.step = store.mean + 3 * p, store.mean + 4 * p

    cdef Survey survey = Survey(store, weights, total_weight(source.n, weights), 0, 0, NULL)
    cdef Status status = sketch_dense(&survey) if store.n_dense else OK
    if status != OK or store.n_dense == p:
        return status
    if source.compressed.starts:
        store.compressed = source.compressed
    else:
        status = transpose(store)
    if status != OK:
        return status
    return parallel_for(ceil_div(p, SPARSE_STRIP),
                        threads_for(store.compressed.starts[p] + 10.0 * p), survey_sparse, &survey)


cdef void close_store(ColumnStore* store) noexcept nogil:
    free(store.mean)
    free(store.panels)
    free(store.place)
    free(store.sketch)
    free(store.transposed)
    memset(store, 0, sizeof(ColumnStore))


cdef struct Gather:
    Matrix chosen
    const double* shift
    double* out
    Py_ssize_t ld


cdef Status gather_rows(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Gather* gather = <Gather*> job
    cdef Py_ssize_t start = index * GATHERED_ROWS
    load_rows(&gather.chosen, start, min(<Py_ssize_t> GATHERED_ROWS, gather.chosen.n - start),
              gather.shift, gather.out + start, gather.ld)
    return OK


cdef Status load_columns(const ColumnStore* store, const Py_ssize_t* wanted, Py_ssize_t count,
                         double* out, Py_ssize_t ld) noexcept nogil:
    cdef Py_ssize_t c
    cdef Panel* panels = <Panel*> malloc((count + 1) * sizeof(Panel))
    if panels == NULL:
        return OUT_OF_MEMORY
    for c in range(count):
        panels[c] = store.panels[store.place[wanted[c]]]
    cdef Gather gather = Gather(store.X[0], store.shift, out, ld)
    gather.chosen.panels, gather.chosen.n_panels, gather.chosen.n_dense = panels, count, count
    cdef Status status = parallel_for(ceil_div(store.n, GATHERED_ROWS),
                                      threads_for(5.0 * store.n * count), gather_rows, &gather)
    free(panels)
    return status
