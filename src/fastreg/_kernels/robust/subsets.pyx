"""Draw many small subsets of the rows, and fit least squares to each."""
import numpy as np

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from numpy.random cimport bitgen_t

from fastreg._kernels.design cimport (
    Design, Panel, dense_matrix, doubles, list_dense_columns, load_rows, panel_of, stored_row,
)
from fastreg._kernels.simd cimport FR_PADDING, fr_axpy, fr_dot
from fastreg._kernels.sizes cimport cache_aligned, ceil_div, round_up
from fastreg._kernels.threads cimport OK, Status, check, parallel_for, threads_for

cnp.import_array()

cdef enum:
    GATHERED_ROWS = 64

cdef double DEPENDENT = 1e-11  # the share of a column that those before it leave unexplained


cdef inline Py_ssize_t draw_up_to(bitgen_t* bits, uint32_t last) noexcept nogil:
    cdef uint32_t value, mask = last
    cdef int step
    for step in range(5):
        mask |= mask >> (1 << step)
    while last:
        value = bits.next_uint32(bits.state) & mask
        if value <= last:
            return value
    return 0


def draw_subsets(bit_generator, Py_ssize_t n, Py_ssize_t size, Py_ssize_t count, bint shuffle):
    """`count` sets of `size` distinct rows out of n.

    With `shuffle` each is the head of RandomState.permutation(n); otherwise it is made of calls of
    RandomState.randint(n), with repeats passed over.
    """
    cdef bitgen_t* bits = <bitgen_t*> PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    subsets = np.empty((count, size), np.intp)
    memory = np.zeros(n, np.intp if shuffle else np.uint8)
    cdef Py_ssize_t* rows = <Py_ssize_t*> cnp.PyArray_DATA(subsets)
    cdef Py_ssize_t* order = <Py_ssize_t*> cnp.PyArray_DATA(memory)
    cdef char* taken = <char*> order
    cdef Py_ssize_t i, j, _
    with bit_generator.lock, nogil:
        for _ in range(count):
            if shuffle:
                for i in range(n):
                    order[i] = i
                for i in range(n - 1, 0, -1):
                    j = draw_up_to(bits, i)
                    order[i], order[j] = order[j], order[i]
                memcpy(rows, order, size * sizeof(Py_ssize_t))
            else:
                i = 0
                while i < size:
                    rows[i] = j = draw_up_to(bits, n - 1)
                    i += not taken[j]
                    taken[j] = True
                for i in range(size):
                    taken[rows[i]] = False
            rows += size
    return subsets


cdef void gather_rows(const Matrix* X, const Py_ssize_t* dense_columns, const Py_ssize_t* rows,
                      Py_ssize_t count, double* out, Py_ssize_t ld) noexcept nogil:
    cdef Py_ssize_t stored[GATHERED_ROWS]
    cdef Py_ssize_t i, j, at, row, part, start = 0, c = X.n_dense - 1
    cdef Matrix chosen = X[0]
    chosen.rows = stored
    while start < count:
        part = min(<Py_ssize_t> GATHERED_ROWS, count - start)
        for i in range(part):
            stored[i] = stored_row(X, rows[start + i])
        load_rows(&chosen, 0, part, NULL, out + start, ld)
        start += part
    if X.indptr == NULL:
        return
    for j in range(X.p - 1, -1, -1):  # spread the dense columns out to their places
        if c >= 0 and dense_columns[c] == j:
            if c < j:
                memcpy(out + j * ld, out + c * ld, ld * sizeof(double))
            c -= 1
        else:
            memset(out + j * ld, 0, ld * sizeof(double))
    for i in range(count):
        row = stored_row(X, rows[i])
        for at in range(X.indptr[row], X.indptr[row + 1]):
            out[X.indices[at] * ld + i] = X.values[at]


cdef struct Fits:
    const Matrix* X
    const Matrix* Y
    const double* weights
    const char* aliased
    const Py_ssize_t* dense_columns
    const Py_ssize_t* subsets
    bint fit_intercept
    Py_ssize_t count, size, per_task, ld, worker_size
    double* workers
    double* coef
    double* intercept
    char* singular


cdef void prepare_column(const Fits* job, const double* root, double total, double* column,
                         double* mean, double* unit, double* negligible) noexcept nogil:
    """Centre and weigh a column, and scale it so that its squares stay in range."""
    cdef Py_ssize_t i
    cdef double first = column[0] if job.fit_intercept else 0, largest = 0, excess = 0
    for i in range(job.size):  # taking off one of its own values leaves a constant exactly zero
        column[i] = (column[i] - first) * root[i]
        largest = max(largest, fabs(column[i]))
    unit[0] = 1 / largest if largest > 1e-300 else 1
    if job.fit_intercept:
        excess = fr_dot(job.ld, root, column) / total
    for i in range(job.size):
        column[i] = (column[i] - excess * root[i]) * unit[0]
    mean[0] = first + excess
    negligible[0] = DEPENDENT + DBL_EPSILON * fabs(first) * sqrt(total) * unit[0]


cdef void fit_subset(const Fits* job, Py_ssize_t s, double* A) noexcept nogil:
    """Modified Gram-Schmidt on [X Y] in column order: X = QR, with ones on R's diagonal."""
    cdef Py_ssize_t i, j, t, p = job.X.p, k = job.Y.p, width = p + k, ld = job.ld
    cdef const Py_ssize_t* rows = job.subsets + s * job.size
    cdef double* root = A + width * ld
    cdef double* mean = root + ld
    cdef double* unit = mean + width
    cdef double* negligible = unit + width
    cdef double* R = negligible + width  # row-major
    cdef double* coef
    cdef double squares, inverse, total = 0
    gather_rows(job.X, job.dense_columns, rows, job.size, A, ld)
    gather_rows(job.Y, NULL, rows, job.size, A + p * ld, ld)
    for i in range(ld):
        root[i] = 0 if i >= job.size else sqrt(job.weights[rows[i]]) if job.weights else 1
        total += root[i] * root[i]
    for j in range(width):
        prepare_column(job, root, total, A + j * ld, mean + j, unit + j, negligible + j)

    job.singular[s] = False
    for j in range(p):
        squares = fr_dot(ld, A + j * ld, A + j * ld)
        if job.aliased[j] or squares <= negligible[j] * negligible[j]:
            job.singular[s] |= not job.aliased[j]
            memset(R + j * width, 0, width * sizeof(double))
            continue
        inverse = 1 / squares
        for t in range(j + 1, width):
            R[j * width + t] = inverse * fr_dot(ld, A + j * ld, A + t * ld)
        for t in range(j + 1, width):
            fr_axpy(ld, -R[j * width + t], A + j * ld, A + t * ld)

    for t in range(k):
        coef = job.coef + (s * k + t) * p
        for j in range(p - 1, -1, -1):
            coef[j] = R[j * width + p + t] - fr_dot(p - 1 - j, R + j * width + j + 1, coef + j + 1)
        for j in range(p):
            coef[j] *= unit[j] / unit[p + t]
        job.intercept[s * k + t] = mean[p + t] - fr_dot(p, mean, coef)


cdef Status fit_some(void* pointer, Py_ssize_t index, int worker) noexcept nogil:
    cdef Fits* job = <Fits*> pointer
    cdef Py_ssize_t s
    for s in range(index * job.per_task, min((index + 1) * job.per_task, job.count)):
        fit_subset(job, s, job.workers + worker * job.worker_size)
    return OK


def fit_subsets(Design design, cnp.ndarray y, weights, bint fit_intercept, cnp.ndarray subsets,
                cnp.ndarray aliased):
    """(coef, intercept, singular) for each row of `subsets`; coef is subsets x targets x p.

    The columns marked `aliased` get zero. So does any other that depends on those before it
    within a subset, which is then singular.
    """
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, design.n)
    cdef Py_ssize_t count = cnp.PyArray_DIM(subsets, 0), size = cnp.PyArray_DIM(subsets, 1)
    cdef Py_ssize_t width = design.p + Y.p, ld = round_up(size, FR_PADDING)
    cdef Py_ssize_t worker_size = ((width + 1) * ld + (design.p + 3) * width + 31) // 16 * 16
    cdef double each = width * (20 + 2 * size + width * (3 + 0.1 * ld))
    cdef int threads = min(threads_for(count * each), count)
    workers, dense_columns = np.empty(threads * worker_size + 8), np.empty(design.p, np.intp)
    coef, intercept = np.empty((count, Y.p, design.p)), np.empty((count, Y.p))
    singular = np.empty(count, np.bool_)
    cdef Fits job = Fits(
        design.matrix(), &Y, doubles(weights), <char*> cnp.PyArray_DATA(aliased),
        <Py_ssize_t*> cnp.PyArray_DATA(dense_columns), <Py_ssize_t*> cnp.PyArray_DATA(subsets),
        fit_intercept, count, size, <Py_ssize_t> (1 + 30e3 / each), ld, worker_size,
        cache_aligned(doubles(workers)), doubles(coef), doubles(intercept),
        <char*> cnp.PyArray_DATA(singular),
    )
    list_dense_columns(job.X, <Py_ssize_t*> job.dense_columns)
    with nogil:
        status = parallel_for(ceil_div(count, job.per_task), threads, fit_some, &job)
    check(status)
    return coef, intercept, singular
