# The one door to SciPy's BLAS. Matrices are column-major. Sizes are narrowed to BLAS's 32-bit
# integers here: Design refuses more columns than fit, and rows arrive in blocks.
# Callers with large operands run under threads.serial_blas.
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrsm


cdef inline void gemm(bint transpose_a, bint transpose_b, Py_ssize_t rows, Py_ssize_t columns,
                      Py_ssize_t inner, double alpha, const double* a, Py_ssize_t lda,
                      const double* b, Py_ssize_t ldb, double beta, double* c,
                      Py_ssize_t ldc) noexcept nogil:
    """c = alpha·op(a)·op(b) + beta·c, where c is rows x columns."""
    cdef char op_a = b"T" if transpose_a else b"N"
    cdef char op_b = b"T" if transpose_b else b"N"
    cdef int m = rows, n = columns, k = inner
    cdef int ld_a = max(lda, 1), ld_b = max(ldb, 1), ld_c = max(ldc, 1)
    dgemm(&op_a, &op_b, &m, &n, &k, &alpha, <double*> a, &ld_a, <double*> b, &ld_b, &beta, c, &ld_c)


cdef inline void syrk(Py_ssize_t size, Py_ssize_t inner, double alpha, const double* a,
                      Py_ssize_t lda, double* c, Py_ssize_t ldc) noexcept nogil:
    """The upper triangle of c += alpha·aᵀa, where a is inner x size."""
    cdef int n = size, k = inner, ld_a = max(lda, 1), ld_c = max(ldc, 1)
    cdef double one = 1
    dsyrk(b"U", b"T", &n, &k, &alpha, <double*> a, &ld_a, &one, c, &ld_c)


cdef inline void trsm(bint transpose, Py_ssize_t size, Py_ssize_t columns, const double* r,
                      Py_ssize_t ldr, double* b, Py_ssize_t ldb) noexcept nogil:
    """b = op(r)⁻¹·b, where r is upper triangular and b is size x columns."""
    cdef char op = b"T" if transpose else b"N"
    cdef int m = size, n = columns, ld_r = max(ldr, 1), ld_b = max(ldb, 1)
    cdef double one = 1
    dtrsm(b"L", b"U", &op, b"N", &m, &n, &one, <double*> r, &ld_r, b, &ld_b)
