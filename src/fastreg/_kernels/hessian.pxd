# A dense Hessian and the Newton step from it.
from fastreg._kernels.threads cimport Status


cdef struct Hessian:
    Py_ssize_t size
    double* H  # column-major; the caller fills the upper triangle
    double* R  # its Cholesky factor
    double least_pivot  # the least share of a diagonal entry that earlier columns leave unexplained


cdef Status open_hessian(Hessian* hessian, Py_ssize_t size) noexcept nogil
cdef void close_hessian(Hessian* hessian) noexcept nogil

# Factor H, inflating its diagonal as far as it takes to be positive definite. A parameter whose row
# and column are zero stays where it is. NOT_FINITE if the diagonal is.
cdef Status factor_hessian(Hessian* hessian) noexcept nogil

# An estimate of the condition of the factored H, scaled to a unit diagonal. It can be many orders
# above what the pivots suggest. `scratch` holds `size` doubles.
cdef double hessian_condition(Hessian* hessian, double* scratch) noexcept nogil

# step = -H⁻¹·gradient
cdef void newton_step(const Hessian* hessian, const double* gradient, double* step) noexcept nogil
