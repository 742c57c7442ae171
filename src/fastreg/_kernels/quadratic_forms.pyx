"""A quadratic form of each row of a design: leverages and the variances of predictions."""
import numpy as np

from fastreg._kernels.threads import serial_blas

cimport numpy as cnp

from fastreg._kernels.design cimport Design, Matrix, doubles, stored_row
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matmul, entries_per_row, run_pass, spare_column,
)
from fastreg._kernels.threads cimport OK, Status, check

cnp.import_array()


cdef struct Form:
    Py_ssize_t k
    const double* basis
    const double* constants
    const double* rest
    double* out


cdef double sparse_form(const Matrix* X, Py_ssize_t row, const double* rest) noexcept nogil:
    cdef Py_ssize_t a, b
    cdef double total = 0
    for a in range(X.indptr[row], X.indptr[row + 1]):
        for b in range(X.indptr[row], X.indptr[row + 1]):
            total += X.values[a] * X.values[b] * rest[X.indices[a] * X.p + X.indices[b]]
    return total


cdef Status add_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Form* form = <Form*> pointer
    cdef double* out = form.out + block.start
    cdef double* products
    cdef double constant
    cdef Py_ssize_t i, t
    block_matmul(block, form.k, form.basis, spare_column(block, 0))
    for t in range(form.k):
        products, constant = spare_column(block, t), form.constants[t]
        for i in range(block.count):
            out[i] += (products[i] + constant) * (products[i] + constant)
    for i in range(block.count if form.rest and block.X.indptr else 0):
        out[i] += sparse_form(block.X, stored_row(block.X, block.start + i), form.rest)
    return OK


def quadratic_forms(Design design, shift, basis, constants, rest):
    """‖basis·(x - shift) + constants‖² + sᵀ·rest·s for each row x, whose sparse entries are s.

    The arrays are contiguous: basis is k x p, and rest p x p or None.
    """
    out = np.zeros(design.n)
    cdef const Matrix* X = design.matrix()
    cdef Form form = Form(len(basis), doubles(basis), doubles(constants), doubles(rest),
                          doubles(out))
    cdef double cost = form.k * (1 + 0.1 * entries_per_row(X)) + X.sparse_per_row ** 2
    cdef Pass plan = Pass(X, doubles(shift), form.k, 0, 0, ADD, cost)
    cdef double unused
    with serial_blas(design.n * design.p * form.k > 1 << 18), nogil:
        status = run_pass(plan, add_block, &form, &unused)
    check(status)
    return out
