"""Gram matrices: the block step, and the fused pass over [1 X Y].

With D dense and extra columns, the sums are their D x D products; then, if X has sparse columns,
p x D products of those with the dense ones, and their own packed upper triangle.
"""
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastreg._kernels.cholesky cimport rank_update
from fastreg._kernels.design cimport FLOAT32, Panel, list_dense_columns, load_rows, stored_row
from fastreg._kernels.double_double cimport accumulate_product
from fastreg._kernels.passes cimport (
    ADD, ADD_PAIRS, BLOCK_ROWS, Pass, block_vector, chunk_rows, run_pass, spare_column,
)
from fastreg._kernels.simd cimport (
    fr_ahead, fr_axpy, fr_gram, fr_precise_gram, fr_scale_rows, fr_sqrt,
)
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef extern from "dispatch.h" nogil:
    int FR_BASELINE
    int fr_level()


cdef inline Py_ssize_t triangle(Py_ssize_t j) noexcept nogil:
    return j * (j + 1) // 2


cdef Py_ssize_t gram_size(const Matrix* X, Py_ssize_t extra) noexcept nogil:
    cdef Py_ssize_t width = X.n_dense + extra
    return width * width + (X.p * width + triangle(X.p) if X.indptr else 0)


cdef double gram_cost(const Matrix* X, Py_ssize_t extra) noexcept nogil:
    cdef double width = X.n_dense + extra, entries = X.sparse_per_row
    return 0.02 * width * (width + 10) + entries * (4 + 0.5 * width + entries)


cdef inline void gather_row(Block* block, Py_ssize_t i, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(width):
        block.row[c] = block.columns[c * block.ld + i]


cdef void add_sparse_products(Block* block, Py_ssize_t width, const double* root_weights,
                              double* cross) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef double* own = cross + X.p * width
    cdef double* column
    cdef Py_ssize_t i, row, at, earlier, first
    cdef double root, value
    for i in range(block.count):
        row, root = stored_row(X, block.start + i), root_weights[i] if root_weights else 1
        first = X.indptr[row]
        gather_row(block, i, width)
        for at in range(first, X.indptr[row + 1]):
            value = root * X.values[at]
            fr_axpy(width, value, block.row, cross + X.indices[at] * width)
            value *= root
            column = own + triangle(X.indices[at])
            for earlier in range(first, at + 1):
                column[X.indices[earlier]] += value * X.values[earlier]


cdef fr_ahead next_block(const Block* block) noexcept nogil:
    """Where the following rows lie, if X is one contiguous array of floats."""
    cdef const Matrix* X = block.X
    cdef Py_ssize_t start = block.start + block.count, count = min(block.count, X.n - start)
    if X.n_panels != 1 or X.rows or X.panels.kind > FLOAT32 or count == 0:
        return fr_ahead(NULL, 0, 0, 0)
    cdef const Panel* panel = X.panels
    cdef Py_ssize_t size = 4 if panel.kind == FLOAT32 else 8, run = 8 * count
    cdef const char* first = panel.data + start * panel.row_stride
    if panel.row_stride == size:
        return fr_ahead(first, panel.column_stride, size * count, panel.width)
    if panel.column_stride == size and 0 < panel.row_stride <= 2 * size * panel.width:
        return fr_ahead(first, run, run, (panel.row_stride + 7) // 8)
    return fr_ahead(NULL, 0, 0, 0)


cdef Status block_gram(Block* block, Py_ssize_t extra, const double* root_weights,
                       double* sums) noexcept nogil:
    cdef Py_ssize_t width = block.X.n_dense + extra
    if root_weights:
        fr_scale_rows(block.columns, block.ld, block.rows, width, root_weights)
    if block.X.indptr:
        add_sparse_products(block, width, root_weights, sums + width * width)
    if width >= BLAS_GRAM_COLUMNS:
        return rank_update(width, block.rows, 1, block.columns, block.ld, sums, width)
    fr_gram(block.columns, block.ld, block.rows, width, sums, next_block(block))
    return OK


cdef inline double* upper(double* matrix, Py_ssize_t size, Py_ssize_t i,
                          Py_ssize_t j) noexcept nogil:
    return matrix + max(i, j) * size + min(i, j)


cdef Status assemble_gram(const Matrix* X, Py_ssize_t extra, Py_ssize_t lead, const double* sums,
                          double* out) noexcept nogil:
    cdef Py_ssize_t i, j, width = X.n_dense + extra, size = X.p + extra
    cdef Py_ssize_t* place = <Py_ssize_t*> malloc((width + 1) * sizeof(Py_ssize_t))
    if place == NULL:
        return OUT_OF_MEMORY
    list_dense_columns(X, place)
    for j in range(X.n_dense):
        place[j] += lead
    for j in range(extra):
        place[X.n_dense + j] = j if j < lead else X.p + j

    memset(out, 0, size * size * sizeof(double))
    for j in range(width):
        for i in range(j + 1):
            upper(out, size, place[i], place[j])[0] = sums[j * width + i]
    sums += width * width
    for j in range(X.p if X.indptr else 0):  # these sums are zero where column j is dense
        for i in range(width):
            upper(out, size, place[i], lead + j)[0] += sums[j * width + i]
        fr_axpy(j + 1, 1, sums + X.p * width + triangle(j), out + (lead + j) * size + lead)
    free(place)
    return OK


cdef void mirror(Py_ssize_t size, Py_ssize_t first, double* G, Py_ssize_t ld) noexcept nogil:
    cdef Py_ssize_t i, j, stop = first
    while stop < size:
        first, stop = stop, min(stop + 16, size)
        for i in range(stop):
            for j in range(max(first, i + 1), stop):
                G[i * ld + j] = G[j * ld + i]


cdef struct RegressionJob:
    const Regression* data
    const double* shift
    const double* unit
    double root_unit


cdef inline Py_ssize_t count_extra(const Regression* data) noexcept nogil:
    return data.fit_intercept + data.Y.p


cdef double* load_extra(const RegressionJob* job, Block* block) noexcept nogil:
    """Fill the spare columns with [1 Y], and return the roots of the weights or NULL."""
    cdef const Regression* data = job.data
    cdef double* root_weights = spare_column(block, count_extra(data))
    if data.fit_intercept:
        block_vector(block, NULL, spare_column(block, 0))
    load_rows(data.Y, block.start, block.count, job.shift + data.X.p,
              spare_column(block, data.fit_intercept), block.ld)
    if data.weights == NULL:
        return NULL
    block_vector(block, data.weights, root_weights)
    fr_sqrt(block.rows, root_weights, root_weights)
    return root_weights


cdef Status add_regression_block(void* job, Block* block, double* sums) noexcept nogil:
    cdef RegressionJob* regression = <RegressionJob*> job
    return block_gram(block, count_extra(regression.data), load_extra(regression, block), sums)


cdef Status regression_gram(const Regression* data, const double* shift, double* gram,
                            double* rounding) noexcept nogil:
    cdef const Matrix* X = data.X
    cdef Py_ssize_t extra = count_extra(data)
    cdef RegressionJob job = RegressionJob(data, shift, NULL, 1)
    cdef Pass plan = Pass(X, shift, extra + 1, 0, gram_size(X, extra), ADD, gram_cost(X, extra))
    cdef double* sums = <double*> malloc((plan.n_sums + 1) * sizeof(double))
    if sums == NULL:
        return OUT_OF_MEMORY
    cdef Status status = run_pass(plan, add_regression_block, &job, sums)
    if status == OK:
        status = assemble_gram(X, extra, data.fit_intercept, sums, gram)
    free(sums)
    # Errors add up like a random walk along the longest chain of additions.
    # A dense column adds once for each block, and a well-filled sparse one for each entry.
    cdef double fill = min(16 * X.sparse_per_row / max(X.p - X.n_dense, 1), 1)
    cdef double chain = chunk_rows(plan) * max(fill, 1.0 / BLOCK_ROWS)
    rounding[0] = DBL_EPSILON * (3 + sqrt(chain) / 4)
    if fr_level() == FR_BASELINE:  # with two lanes, the chains within a block are longer
        rounding[0] *= 2
    return status


cdef void add_precise_sparse_products(Block* block, Py_ssize_t width, const double* root_weights,
                                      const double* unit, double* hi, double* lo) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, c, row, at, earlier, to
    cdef double root
    cdef double* entries
    for i in range(block.count):
        row, root = stored_row(X, block.start + i), root_weights[i] if root_weights else 1
        gather_row(block, i, width)
        entries = block.scratch - X.indptr[row]
        for at in range(X.indptr[row], X.indptr[row + 1]):
            entries[at] = root * X.values[at] * unit[X.indices[at]]
            to = X.indices[at] * width
            for c in range(width):
                accumulate_product(hi + to + c, lo + to + c, entries[at], block.row[c])
            for earlier in range(X.indptr[row], at + 1):
                to = X.p * width + triangle(X.indices[at]) + X.indices[earlier]
                accumulate_product(hi + to, lo + to, entries[at], entries[earlier])


cdef inline void multiply(double* values, Py_ssize_t count, double factor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] *= factor


cdef Status add_precise_block(void* job, Block* block, double* sums) noexcept nogil:
    cdef RegressionJob* regression = <RegressionJob*> job
    cdef const Regression* data = regression.data
    cdef Py_ssize_t c, extra = count_extra(data), width = data.X.n_dense + extra
    cdef double* lo = sums + gram_size(data.X, extra)
    cdef double* root_weights = load_extra(regression, block)
    if root_weights:
        multiply(root_weights, block.rows, regression.root_unit)
        fr_scale_rows(block.columns, block.ld, block.rows, width, root_weights)
    for c in range(data.X.n_dense):
        multiply(block.columns + c * block.ld, block.rows, regression.unit[block.dense_columns[c]])
    for c in range(data.Y.p):
        multiply(spare_column(block, data.fit_intercept + c), block.rows,
                 regression.unit[data.X.p + c])
    fr_precise_gram(block.columns, block.ld, block.rows, width, block.row, sums, lo)
    if data.X.indptr:
        add_precise_sparse_products(block, width, root_weights, regression.unit,
                                    sums + width * width, lo + width * width)
    return OK


cdef Status precise_regression_gram(const Regression* data, const double* shift,
                                    const double* unit, double root_unit, double* hi,
                                    double* lo) noexcept nogil:
    cdef const Matrix* X = data.X
    cdef Py_ssize_t extra = count_extra(data), size = gram_size(X, extra)
    cdef RegressionJob job = RegressionJob(data, shift, unit, root_unit)
    cdef Pass plan = Pass(X, shift, extra + 1, X.p, 2 * size, ADD_PAIRS, 5 * gram_cost(X, extra))
    cdef double* sums = <double*> malloc((plan.n_sums + 1) * sizeof(double))
    if sums == NULL:
        return OUT_OF_MEMORY
    cdef Status status = run_pass(plan, add_precise_block, &job, sums)
    if status == OK:
        status = assemble_gram(X, extra, data.fit_intercept, sums, hi)
    if status == OK:
        status = assemble_gram(X, extra, data.fit_intercept, sums + size, lo)
    free(sums)
    return status
