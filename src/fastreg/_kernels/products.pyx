"""Products of a whole design, for Python callers."""
import numpy as np

from fastreg._kernels.storage import compressed_arrays
from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport isfinite

from fastreg._kernels.design cimport Design, Matrix, doubles, set_compressed
from fastreg._kernels.gram cimport BLAS_GRAM_COLUMNS, block_gram, gram_cost, gram_size, mirror
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matmul, block_rmatmul, block_vector, entries_per_row, run_pass,
    run_product_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_axpy, fr_dot, fr_sum
from fastreg._kernels.threads cimport OK, Status, check

cnp.import_array()


cdef struct Prediction:
    Py_ssize_t k
    const double* coef
    const double* intercept
    double* out


cdef cnp.ndarray as_doubles(values):
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef Status predict_block(void* pointer, Block* block, double* squares) noexcept nogil:
    cdef Prediction* job = <Prediction*> pointer
    cdef Py_ssize_t i, t, k = job.k
    cdef double* products = spare_column(block, 0)
    cdef double* out = job.out + block.start * k
    cdef double level
    block_matmul(block, k, job.coef, products)
    for t in range(k):
        squares[0] += fr_dot(block.count, products + t * block.ld, products + t * block.ld)
    if k == 1:
        level = job.intercept[0]
        for i in range(block.count):
            out[i] = products[i] + level
    else:
        for i in range(block.count):
            for t in range(k):
                out[i * k + t] = products[t * block.ld + i] + job.intercept[t]
    return OK


def predict(Design design, coef, intercept, shift=None):
    """((X - shift)·coefᵀ + intercept, whether X is surely finite).

    coef has p values or k rows of them, and intercept one value or k.
    """
    cdef cnp.ndarray slopes = as_doubles(coef), starts = as_doubles(intercept)
    cdef int dimensions = cnp.PyArray_NDIM(slopes)
    if not 1 <= dimensions <= 2 or cnp.PyArray_DIM(slopes, dimensions - 1) != design.p:
        raise ValueError(f"X has {design.p} columns, but coef has shape {np.shape(coef)}.")
    cdef Py_ssize_t k = cnp.PyArray_DIM(slopes, 0) if dimensions == 2 else 1
    if cnp.PyArray_SIZE(starts) != k:
        starts = np.full(k, starts)
    cdef Matrix stored = Matrix(design.n, design.p, 0, 0, NULL, NULL, NULL, NULL, 0, NULL)
    cdef const Matrix* X = &stored
    if shift is not None or design._storage is not None or not design.is_sparse:
        X = design.matrix()
    elif design.source.format == "csr":  # unshifted, it needs no layout
        arrays = compressed_arrays(design.source)
        set_compressed(&stored, arrays)
    else:
        arrays, stored.n, stored.p = compressed_arrays(design.source), design.p, design.n
        set_compressed(&stored, arrays)
        out = np.add(multiply_transposed(X, slopes, None).T, starts, order="C")
        return out, isfinite(fr_sum(out.size, doubles(out))) != 0

    cdef cnp.npy_intp[2] shape = [design.n, k]
    out = cnp.PyArray_EMPTY(dimensions, shape, cnp.NPY_DOUBLE, False)
    cdef Prediction job = Prediction(k, doubles(slopes), doubles(starts), doubles(out))
    cdef Pass plan = Pass(X, doubles(shift), k, 0, 1, ADD, k * (1 + 0.1 * entries_per_row(X)))
    cdef double squares
    with serial_blas(k > 1 and design.n * design.p * k > 1 << 18), nogil:
        status = run_product_pass(plan, k, predict_block, &job, &squares)
    check(status)
    return out, isfinite(squares) != 0


cdef struct Vectors:
    Py_ssize_t k
    const double* values


cdef Status add_products(void* job, Block* block, double* sums) noexcept nogil:
    cdef Vectors* vectors = <Vectors*> job
    cdef Py_ssize_t t
    for t in range(vectors.k):
        block_vector(block, vectors.values + t * block.X.n, spare_column(block, t))
    block_rmatmul(block, vectors.k, spare_column(block, 0), sums)
    return OK


cdef multiply_transposed(const Matrix* X, vectors, shift):
    out = np.empty((*vectors.shape[:vectors.ndim - 1], X.p))
    cdef Py_ssize_t k = vectors.size // X.n
    cdef Vectors job = Vectors(k, doubles(vectors))
    cdef Pass plan = Pass(X, doubles(shift), k, 0, k * X.p, ADD, 0.2 * k * entries_per_row(X))
    cdef double* to = doubles(out)
    with serial_blas(k > 1 and X.n * X.n_dense * k > 1 << 18), nogil:
        status = run_product_pass(plan, k, add_products, &job, to)
    check(status)
    return out


def rmatvec(Design design, vectors, shift=None):
    """vectors·(X - shift), for one vector or rows of them. Only dense columns are ever shifted."""
    return multiply_transposed(design.matrix(), as_doubles(vectors), shift)


cdef struct Standardisation:
    const double* shift
    const double* factor


cdef Status add_row_products(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Standardisation* job = <Standardisation*> pointer
    cdef Py_ssize_t i
    for i in range(block.X.p if job.shift else 0):
        fr_axpy(block.count, -1, job.shift + block.start, block.columns + i * block.ld)
    if job.factor:
        block_vector(block, job.factor, spare_column(block, 0))
    return block_gram(block, 0, spare_column(block, 0) if job.factor else NULL, sums)


def row_products(Design transposed, shift, factor):
    """A·Aᵀ for A = (X - shift)·diag(factor), from the dense Xᵀ. Either vector may be None."""
    cdef const Matrix* X = transposed.matrix()
    out = np.empty((X.p, X.p))
    cdef Standardisation job = Standardisation(doubles(shift), doubles(factor))
    cdef Pass plan = Pass(X, NULL, 1, 0, gram_size(X, 0), ADD, gram_cost(X, 0))
    cdef double* sums = doubles(out)
    with serial_blas(X.p >= BLAS_GRAM_COLUMNS), nogil:
        status = run_pass(plan, add_row_products, &job, sums)
        mirror(X.p, 0, sums, X.p)
    check(status)
    return out
