# The pass: walk X once in row blocks, on all threads, and add up what a task makes of each block.
# Blocks and the order of additions depend on the shapes alone, so the thread count changes no bit.
from fastreg._kernels.design cimport Matrix
from fastreg._kernels.simd cimport fr_rows
from fastreg._kernels.threads cimport Status

cdef enum:
    BLOCK_ROWS = 512


cdef struct Block:
    # Rows start … start + count - 1. The dense columns are a shifted float64 copy, which the task
    # may overwrite, padded with zeros to `rows`. The spare columns follow them.
    const Matrix* X
    Py_ssize_t start, count, rows, ld
    double* columns
    double* spare
    const Py_ssize_t* dense_columns  # the column of X behind each dense column
    double* row  # scratch for the functions here: one value per dense or spare column
    double* scratch  # the task's own
    fr_rows uncopied  # if its `start` is not NULL, it stands in for the dense columns


ctypedef Status (*BlockTask)(void* job, Block* block, double* sums) noexcept nogil

cdef enum Merge:
    ADD
    ADD_PAIRS  # double-double: the first half of the sums is hi, the second lo
    MAXIMUM  # the sums start from -infinity


cdef struct Pass:
    const Matrix* X
    const double* shift  # subtracted from the dense columns; p values, or NULL
    Py_ssize_t spare  # columns
    Py_ssize_t scratch  # doubles
    Py_ssize_t n_sums
    Merge merge
    double cost  # of the task, in nanoseconds per row


cdef Status run_pass(Pass plan, BlockTask task, void* job, double* sums) noexcept nogil

# The same for a task that reads X only through the products below, with up to k vectors at once.
# Contiguous rows or columns then need no copy.
cdef Status run_product_pass(Pass plan, Py_ssize_t k, BlockTask task, void* job,
                             double* sums) noexcept nogil

# The rows that one accumulator takes in, which bounds the rounding of the sums.
cdef Py_ssize_t chunk_rows(Pass plan) noexcept nogil

# Near the weighted column means, from a few rows; zero for sparse columns, and exact for constant
# ones. Shifting by it keeps large offsets from cancelling in sums of products.
cdef Status estimate_means(const Matrix* X, const double* weights, double* shift) noexcept nogil


cdef inline double* spare_column(const Block* block, Py_ssize_t k) noexcept nogil:
    return block.spare + k * block.ld


cdef inline double entries_per_row(const Matrix* X) noexcept nogil:
    """Dense and sparse entries, the latter at their higher cost. A product takes 0.2 ns each."""
    return X.n_dense + 8 * X.sparse_per_row


# out = the block's rows of a vector (ones if NULL), padded with zeros.
cdef void block_vector(const Block* block, const double* vector, double* out) noexcept nogil

# out = start + block·v, where v has p values. The padding receives `start`.
cdef void block_matvec(Block* block, const double* v, double start, double* out) noexcept nogil

# out += blockᵀ·r, where out has p values. The padding of r must be finite.
cdef void block_rmatvec(Block* block, const double* r, double* out) noexcept nogil

# The same for k vectors at once: those with p values are p apart, the others `block.ld` apart.
cdef void block_matmul(Block* block, Py_ssize_t k, const double* V, double* out) noexcept nogil
cdef void block_rmatmul(Block* block, Py_ssize_t k, const double* R, double* out) noexcept nogil

# The entries of v that belong to the dense columns, contiguous.
cdef const double* dense_part(Block* block, const double* v) noexcept nogil
