# The passes of a generalised linear model. All their sums can be added across parts of the rows.
#
# A row has k linear predictors: one, or one per class. The parameters x are the k intercepts, at
# the shift, and then k sets of p coefficients.
from libc.math cimport fabs

from fastreg._kernels.design cimport Matrix
from fastreg._kernels.glm.family cimport FR_IDENTITY, fr_family
from fastreg._kernels.threads cimport Status


cdef struct Glm:
    const Matrix* X
    const double* y  # with k > 1, the class, from 0
    const double* weights  # or NULL
    const double* offset  # or NULL; always with k > 1
    const double* shift  # of the columns
    fr_family family  # the binomial with the logit link if k > 1
    Py_ssize_t k


cdef enum Curvature:
    NO_CURVATURE
    DIAGONAL  # for each predictor Σh, then each one's Xᵀh, then each one's Σh·x²
    HESSIAN  # for `assemble_hessian`
    INFORMATION  # the same for the Hessian's expectation


cdef inline Py_ssize_t count_parameters(const Glm* model) noexcept nogil:
    return model.k * (1 + model.X.p)


cdef inline Py_ssize_t place(const Glm* model, Py_ssize_t c, Py_ssize_t j) noexcept nogil:
    """The parameter of predictor c for column j, or for the intercept if j is -1."""
    return c if j < 0 else model.k + c * model.X.p + j


cdef Py_ssize_t count_sums(const Glm* model, Curvature curvature) noexcept nogil

# In nanoseconds per row, without reading X.
cdef double row_cost(const Glm* model, Curvature curvature) noexcept nogil

# The sums are the loss, newton.Point's magnitude, the gradient, and the curvature. Unless NULL,
# `by_row` (k x n) receives the linear predictors with INFORMATION, and otherwise what
# `hessian_product` needs: the curvatures, or with k > 1 the probabilities.
cdef Status glm_sums(const Glm* model, const double* x, Curvature curvature, double* by_row,
                     double* sums) noexcept nogil

# The upper triangle of the Hessian, from the curvature's part of the sums.
cdef Status assemble_hessian(const Glm* model, const double* sums, double* H) noexcept nogil

# out = H·v
cdef Status hessian_product(const Glm* model, const double* by_row, const double* v,
                            double* out) noexcept nogil


cdef inline bint has_moved(const fr_family* family, double eta, double change) noexcept nogil:
    """Whether a linear predictor changes in its first three digits."""
    return fabs(change) > 1e-3 * ((family.link < FR_IDENTITY) + fabs(eta))


# The number of linear predictors that the step moves.
cdef Status count_moves(const Glm* model, const double* x, const double* step,
                        double* count) noexcept nogil
