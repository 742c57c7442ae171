# Cholesky factorisation A = RᵀR in column order, able to skip dependent columns.
# Matrices are column-major, and only their upper triangles are used.
from fastreg._kernels.threads cimport Status

# Whether column j depends on the kept columns before it. R is complete up to column j, apart from
# R[j, j], whose square would be `pivot`.
ctypedef bint (*DependenceTest)(void* context, const double* R, Py_ssize_t ld, Py_ssize_t j,
                                double pivot) noexcept nogil

cdef enum:
    CHOLESKY_PANEL = 128  # larger matrices use BLAS and threads

# c += alpha·aᵀa on all threads, where a is inner x size.
cdef Status rank_update(Py_ssize_t size, Py_ssize_t inner, double alpha, const double* a,
                        Py_ssize_t lda, double* c, Py_ssize_t ldc) noexcept nogil

# Overwrite A with R. A dependent column gets a zero row. Without a test, a pivot that is not
# positive gives NOT_POSITIVE_DEFINITE.
cdef Status cholesky(Py_ssize_t size, double* A, Py_ssize_t ld, DependenceTest is_dependent,
                     void* context) noexcept nogil

# b = R⁻ᵀb and b = R⁻¹b, with zeros at the dependent columns.
cdef void forward_solve(Py_ssize_t size, const double* R, Py_ssize_t ld, double* b) noexcept nogil
cdef void back_solve(Py_ssize_t size, const double* R, Py_ssize_t ld, double* b) noexcept nogil

# An estimate of ‖(RᵀR)⁻¹‖₂ over the kept columns. `scratch` holds `size` doubles.
cdef double inverse_norm(Py_ssize_t size, const double* R, Py_ssize_t ld,
                         double* scratch) noexcept nogil

# The same factorisation and solves in double-double, on (hi, lo) pairs of arrays.
cdef Status precise_cholesky(Py_ssize_t size, double* hi, double* lo, Py_ssize_t ld,
                             DependenceTest is_dependent, void* context) noexcept nogil
# The forward solve finds entries first … stop - 1, given those before them.
cdef void precise_forward_solve(Py_ssize_t first, Py_ssize_t stop, const double* hi,
                                const double* lo, Py_ssize_t ld, double* b_hi,
                                double* b_lo) noexcept nogil
cdef void precise_back_solve(Py_ssize_t size, const double* hi, const double* lo, Py_ssize_t ld,
                             double* b_hi, double* b_lo) noexcept nogil
