# Penalised least squares along a path of penalties.
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.lasso.column_store cimport ColumnStore
from fastreg._kernels.lasso.penalty cimport Penalty
from fastreg._kernels.threads cimport Status

cdef enum:
    # What is recorded for each penalty:
    INTERCEPT  # only for a fit on rows
    GAP
    ITERATIONS
    CONVERGED
    LEAST_PIVOT  # of the active columns' correlation matrix
    OUTCOMES


cdef struct PathJob:
    # Minimise ½Σw(y - intercept - X·coef)² + penalty, from the rows …
    const ColumnStore* X
    const double* y
    const double* weights
    # … or, if X is NULL, from the Gram matrix of [X Y], of which y is column `target`.
    const double* gram
    Py_ssize_t p, ld, target

    Penalty penalty  # its l1 and l2 are multiplied by each of the alphas
    const double* alphas
    Py_ssize_t count, max_iter
    double* coefs  # count x p; the first row holds the warm start
    double* outcomes  # count x OUTCOMES
    double largest_l1  # found instead if count is 0, with one row of coefs as scratch
    void* progress  # a Python object, or NULL


cdef Status trace_path(PathJob* job) noexcept nogil

# For the columns of [X Y], with an intercept: a shift near their means, the means' excess over it,
# and the cross-products about the means. `raw` is a square one larger, and starts with Σw.
cdef Status sum_moments(const Regression* data, double* shift, double* excess, double* scatter,
                        double* raw) noexcept nogil
