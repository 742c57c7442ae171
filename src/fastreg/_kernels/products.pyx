"""Products of a whole design, for Python callers."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp
from libc.math cimport isfinite

from fastreg._kernels.design cimport Design, Matrix, Panel, dense_matrix, doubles, panel_of
from fastreg._kernels.gram cimport BLAS_GRAM_COLUMNS, Regression, regression_gram
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matmul, block_rmatvec, block_vector, entries_per_row, run_pass,
    spare_column,
)
from fastreg._kernels.simd cimport fr_dot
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
    block_matmul(block, k, job.coef, products)
    for t in range(k):
        squares[0] += fr_dot(block.count, products + t * block.ld, products + t * block.ld)
    if k == 1:
        for i in range(block.count):
            out[i] = products[i] + job.intercept[0]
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
    cdef cnp.npy_intp[2] shape = [design.n, k]
    out = cnp.PyArray_EMPTY(dimensions, shape, cnp.NPY_DOUBLE, False)

    cdef const Matrix* X = design.matrix()
    cdef Prediction job = Prediction(k, doubles(slopes), doubles(starts), doubles(out))
    cdef Pass plan = Pass(X, doubles(shift), k, 0, 1, ADD, k * (1 + 0.1 * entries_per_row(X)))
    cdef double squares
    with serial_blas(k > 1 and design.n * design.p * k > 1 << 18), nogil:
        status = run_pass(plan, predict_block, &job, &squares)
    check(status)
    return out, isfinite(squares) != 0


cdef Status add_products(void* vector, Block* block, double* sums) noexcept nogil:
    block_vector(block, <const double*> vector, spare_column(block, 0))
    block_rmatvec(block, spare_column(block, 0), sums)
    return OK


def rmatvec(Design design, vector, shift=None):
    """(X - shift)ᵀ·vector. As everywhere, the shift applies to the dense columns only."""
    vector, out = as_doubles(vector), np.empty(design.p)
    cdef const Matrix* X = design.matrix()
    cdef Pass plan = Pass(X, doubles(shift), 1, 0, X.p, ADD, 0.2 * entries_per_row(X))
    cdef double* r = doubles(vector)
    cdef double* to = doubles(out)
    with nogil:
        status = run_pass(plan, add_products, r, to)
    check(status)
    return out


def cross_products(Design design):
    """The upper triangle of XᵀX, in Fortran order."""
    out, shift = np.empty((design.p, design.p), order="F"), np.zeros(design.p)
    cdef Panel no_columns = panel_of(np.empty((design.n, 0)), 0)
    cdef Matrix Y = dense_matrix(&no_columns, design.n)
    cdef Regression data = Regression(design.matrix(), &Y, NULL, False)
    cdef double* zeros = doubles(shift)
    cdef double* to = doubles(out)
    cdef double rounding
    with serial_blas(design.p >= BLAS_GRAM_COLUMNS), nogil:
        status = regression_gram(&data, zeros, to, &rounding)
    check(status)
    return out
