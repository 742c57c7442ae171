# The coordinate-descent driver: minimise a convex quadratic plus a Penalty.
# It calls BLAS, so large problems run under threads.serial_blas.
from fastreg._kernels.lasso.active_set cimport ActiveSet
from fastreg._kernels.lasso.column_store cimport ColumnStore
from fastreg._kernels.lasso.penalty cimport Penalty
from fastreg._kernels.lasso.screening cimport Screen
from fastreg._kernels.lasso.working_set cimport WorkingSet
from fastreg._kernels.threads cimport Status


cdef struct Descent:
    # The outcome of the last `descend`:
    bint converged
    Py_ssize_t n_iter
    # Private:
    WorkingSet work
    ActiveSet active
    Screen screen
    double expected_sweeps  # to full accuracy, judging by the last attempt; zero before any
    double last_l1
    bint fleeting  # whether the loss is a Newton step, whose Gram matrix would serve only once


# The loss ½bᵀGb - linearᵀb. The upper triangle of the column-major G is mirrored in place, and G
# must outlive the Descent. An intercept is a column whose penalty factors are zero.
cdef Status open_quadratic(Descent* descent, Py_ssize_t p, double* G, Py_ssize_t ld,
                           const double* linear) noexcept nogil

# The same for a G that has both triangles, and is only read.
cdef Status open_symmetric(Descent* descent, Py_ssize_t p, const double* G, Py_ssize_t ld,
                           const double* linear) noexcept nogil

# A loss on the rows of X, to be given by `set_loss`.
cdef Status open_descent(Descent* descent, const ColumnStore* X) noexcept nogil

# Call it whatever the status of the opening.
cdef void close_descent(Descent* descent) noexcept nogil

# The loss Σ ½·weights·δ² - pull·δ, where δ = X·(b - start) + δ₀ is the change of the linear
# predictor, and δ₀ is free if the store has an intercept. So `pull` is each row's negative
# gradient at `start`, and least squares has start = NULL (zeros) and pull = weights·y.
# `weights` (NULL for ones; zeros are fine) is borrowed until the next call. The working set
# survives from call to call.
cdef Status set_loss(Descent* descent, const double* weights, const double* pull,
                     const double* start) noexcept nogil

# Minimise loss + penalty. `coef` holds the warm start, and receives the result. Calls with one
# penalty after another reuse the factorisation.
# With forcing = 0 the result is the optimum. With 0 < forcing < 1, for a Newton step, every column
# is checked at the start, and the worst violation of optimality is cut by about that factor.
# An iteration is one change of the active set, or a few dozen sweeps.
cdef Status descend(Descent* descent, const Penalty* penalty, double forcing, Py_ssize_t max_iter,
                    double* coef) noexcept nogil

# For a loss on rows, after `descend`: δ₀, and the n values of δ (from the working set alone).
cdef double intercept_change(const Descent* descent) noexcept nogil
cdef Status predictor_change(Descent* descent, double* out) noexcept nogil

# The least l1 at which no penalised coefficient leaves zero. `coef` is scratch for p values.
cdef Status largest_l1(Descent* descent, const Penalty* penalty, double* coef,
                       double* l1) noexcept nogil

# After `descend` on least squares, a bound on the objective's distance from its minimum. A
# quadratic needs `squares`, its residual sum of squares at b = 0.
cdef double duality_gap(const Descent* descent, const Penalty* penalty,
                        double squares) noexcept nogil
