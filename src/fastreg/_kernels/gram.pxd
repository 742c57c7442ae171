# Gram matrices of [X E], where E is the first `extra` spare columns of each block.
from fastreg._kernels.design cimport Matrix
from fastreg._kernels.passes cimport Block
from fastreg._kernels.threads cimport Status

cdef enum:
    BLAS_GRAM_COLUMNS = 448  # from here on dsyrk is level with the SIMD kernel

# For a pass: the number of sums, and the cost per row.
cdef Py_ssize_t gram_size(const Matrix* X, Py_ssize_t extra) noexcept nogil
cdef double gram_cost(const Matrix* X, Py_ssize_t extra) noexcept nogil

# sums += [block E]ᵀ·diag(root_weights²)·[block E]. root_weights is padded, or NULL for ones. The
# dense columns and E are left multiplied by it.
cdef Status block_gram(Block* block, Py_ssize_t extra, const double* root_weights,
                       double* sums) noexcept nogil

# Arrange those sums as the upper triangle of a column-major square matrix with p + extra columns:
# the first `lead` columns of E, then X, then the rest of E.
cdef Status assemble_gram(const Matrix* X, Py_ssize_t extra, Py_ssize_t lead, const double* sums,
                          double* out) noexcept nogil

# Copy the upper triangle's columns from `first` on into the lower triangle.
cdef void mirror(Py_ssize_t size, Py_ssize_t first, double* G, Py_ssize_t ld) noexcept nogil


cdef struct Regression:
    const Matrix* X
    const Matrix* Y  # dense; one column per target
    const double* weights  # or NULL
    bint fit_intercept


# The weighted Gram matrix of [1 X Y], arranged as above; without the 1 if there is no intercept.
# `shift` (in) has a value for each column of X and Y. `rounding` (out) is the error to expect in
# an entry, relative to the norms of its two columns.
cdef Status regression_gram(const Regression* data, const double* shift, double* gram,
                            double* rounding) noexcept nogil

# The same in double-double, with the columns of X and Y multiplied by `unit` after the shift and
# the roots of the weights by `root_unit`. The units are powers of two.
cdef Status precise_regression_gram(const Regression* data, const double* shift,
                                    const double* unit, double root_unit, double* hi,
                                    double* lo) noexcept nogil
