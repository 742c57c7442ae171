# The coefficients that a descent may move, in slots, with what it takes to move them: a Gram
# matrix, or columns of X and the residual, or both.
from fastreg._kernels.lasso.column_store cimport Column, ColumnStore
from fastreg._kernels.lasso.penalty cimport Term
from fastreg._kernels.threads cimport Status


cdef struct Coordinate:
    Term term
    double curvature, norm  # of the loss, and its root
    double rounding  # of its pull
    Py_ssize_t column  # of X
    Column sparse  # if it is
    Py_ssize_t copy  # where the dense column lies in `copies`, or -1
    double mean  # of the shifted column under the current weights; zero without an intercept
    double start, settled  # the coefficient when the loss was set, and in the residual
    Py_ssize_t position  # in the active set, or -1


cdef struct WorkingSet:
    Py_ssize_t p, size
    Coordinate* coordinates
    double* coef
    double* pull  # the loss's negative gradient
    bint stale  # whether `pull` lags behind `coef`
    Py_ssize_t unchecked  # refreshes since the active coefficients' pulls were recomputed
    double scale  # about the norm of the response

    # For the first `covered` slots, pull = linear - gram·coef.
    Py_ssize_t covered, ld
    double* gram
    double* linear

    # A loss on rows. Each row's negative gradient is residual + offset·weights.
    const ColumnStore* X  # NULL for a quadratic, whose slots are its columns
    Py_ssize_t* slot_of  # for each column, or -1
    const double* weights
    double weight, offset, first_offset
    double* residual
    double* copies
    void* copy_memory
    Py_ssize_t n_copies, copy_capacity, copy_ld


cdef inline Column column_at(const WorkingSet* work, Py_ssize_t slot) noexcept nogil:
    cdef const Coordinate* c = work.coordinates + slot
    if c.copy < 0:
        return c.sparse
    return Column(work.X.n, NULL, work.copies + c.copy * work.copy_ld)


cdef Status open_working_set(WorkingSet* work, Py_ssize_t p, const ColumnStore* X) noexcept nogil
cdef void close_working_set(WorkingSet* work) noexcept nogil

# Take the mean and curvature of the slots from `first` on under the current weights.
cdef Status weigh(WorkingSet* work, Py_ssize_t first) noexcept nogil

# Give these columns slots, with zero coefficients. `columns` is reordered.
cdef Status admit(WorkingSet* work, Py_ssize_t* columns, Py_ssize_t count) noexcept nogil

# Free a slot whose coefficient is zero everywhere. Later slots may move.
cdef void evict(WorkingSet* work, Py_ssize_t slot) noexcept nogil

# out += Σ factors[slot]·weights·column, where weights is NULL for ones.
cdef Status add_columns(const WorkingSet* work, const double* factors, const double* weights,
                        double* out) noexcept nogil

# Bring the residual up to date with the coefficients, and fold the offset into it.
cdef Status settle(WorkingSet* work) noexcept nogil

# Extend the Gram matrix to every slot. The residual must be settled.
cdef Status cover(WorkingSet* work) noexcept nogil
cdef double cover_nanoseconds(const WorkingSet* work) noexcept nogil

# Recompute the pulls from the Gram matrix. With `held_only`, those in the active set may stay.
cdef Status refresh_pull(WorkingSet* work, bint held_only) noexcept nogil

# Bound the rounding that the present coefficients put in each pull.
cdef void estimate_rounding(WorkingSet* work) noexcept nogil
