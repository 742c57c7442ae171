# fastreg's solvers for compiled code. They never take the GIL, and any number of threads may call
# them at once. Signatures and constants in this file do not change between releases.
#
# All solvers start and end with the same arguments:
#
#   n, p        the rows and columns of X
#   X           only read; element (i, j) is i·row_stride + j·column_stride bytes from X
#   y           n contiguous values
#   weights     n contiguous values w, none negative; or NULL for ones
#   coef        out: p values. Dependent columns share the solution of least norm.
#   intercept   out: one value; or NULL to fit without an intercept
#
# They return a status. After a negative one the outputs are unchanged.

cdef enum:
    OK = 0
    # There is a result, but it is doubtful:
    NOT_CONVERGED = 1
    SEPARATED = 2  # some coefficients are infinite at the optimum, and merely large here
    ILL_CONDITIONED = 3  # columns are too nearly dependent, or too extreme, to trust the digits
    # There is no result:
    BAD_SIZE = -1  # n or p out of range, a stride that is no multiple of 8, or a NULL array
    BAD_PARAMETER = -2
    BAD_WEIGHTS = -3  # negative, or all zero
    BAD_RESPONSE = -4  # outside the family's range, or such that no intercept is finite
    NOT_FINITE = -5  # NaN or infinity in the data, or squares that overflow
    OUT_OF_MEMORY = -6

cdef enum:
    GAUSSIAN = 0
    BINOMIAL = 1
    POISSON = 2
    GAMMA = 3
    TWEEDIE = 4  # `parameter` is the power
    NEGATIVE_BINOMIAL = 5  # `parameter` is theta

cdef enum:
    LOGIT = 0
    PROBIT = 1
    CLOGLOG = 2
    LOG = 3
    IDENTITY = 4

# A sentence that explains a status. It is static: do not free it.
cdef const char* status_message(int status) noexcept nogil

# The most threads that later fits on the calling thread may use. It starts at 1.
cdef int set_threads(int count) noexcept nogil

# Minimise Σ w·r², where r = y - intercept - X·coef.
cdef int ols(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights,
    double* coef, double* intercept) noexcept nogil

# Minimise Σ w·r² + alpha·‖coef‖².
cdef int ridge(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights,
    double alpha,
    double* coef, double* intercept) noexcept nogil

# Minimise Σ w·r² / 2Σw + alpha·(l1_ratio·‖coef‖₁ + (1 - l1_ratio)·‖coef‖² / 2).
cdef int elastic_net(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights,
    double alpha, double l1_ratio, Py_ssize_t max_iter,
    double* coef, double* intercept) noexcept nogil

# Minimise deviance / 2Σw plus the same penalty. `offset` is n contiguous values, or NULL.
# BINOMIAL takes LOGIT, PROBIT or CLOGLOG, GAUSSIAN takes IDENTITY, and the others take LOG.
cdef int glm(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights, const double* offset,
    int family, int link, double parameter, double alpha, double l1_ratio, Py_ssize_t max_iter,
    double* coef, double* intercept) noexcept nogil

# Minimise Σ w·(σ + σ·H(r/σ)) + alpha·‖coef‖², where H(z) is z² up to |z| = epsilon and linear
# beyond. Unless it is NULL, `scale` receives σ.
cdef int huber(
    Py_ssize_t n, Py_ssize_t p, const double* X, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const double* y, const double* weights,
    double epsilon, double alpha, Py_ssize_t max_iter,
    double* coef, double* intercept, double* scale) noexcept nogil
