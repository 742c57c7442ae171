# X by columns, for coordinate descent. Opened once per fit, then only read: threads may share it.
from libc.stdint cimport int32_t

from fastreg._kernels.design cimport Design, Matrix, Panel
from fastreg._kernels.lasso.descent_simd cimport fr_weighted_axpy
from fastreg._kernels.simd cimport fr_axpy, fr_dot
from fastreg._kernels.threads cimport Status


cdef struct Compressed:
    # Column j has the values starts[j] … starts[j + 1] - 1, in these rows.
    const Py_ssize_t* starts
    const int* rows
    const double* values


cdef struct Source:
    Py_ssize_t n, p
    const Matrix* X  # may be NULL if there are no dense columns
    Compressed compressed  # if `starts` is not NULL, it stands in for X's compressed rows


cdef struct ColumnStore:
    Py_ssize_t n, p
    bint fit_intercept
    double* mean  # weighted
    double* variance  # weighted, with divisor Σw; exactly zero for a constant column
    # Private:
    const Matrix* X
    Compressed compressed
    double* shift  # subtracted from a dense column
    double* length  # of the shifted column, unweighted
    double* step  # a dense column is within half a step of step·sketch
    Py_ssize_t n_dense
    Panel* panels  # one for each dense column
    Py_ssize_t* place  # among the dense columns, or -1
    int32_t* sketch  # `words` pairs of 16-bit integers for each dense column
    Py_ssize_t words
    void* transposed


cdef struct Column:
    Py_ssize_t count
    const int* rows  # NULL for a dense column
    const double* values


cdef inline Column sparse_column(const ColumnStore* store, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t first = store.compressed.starts[j]
    return Column(store.compressed.starts[j + 1] - first, store.compressed.rows + first,
                  store.compressed.values + first)


cdef inline bint is_dense(const ColumnStore* store, Py_ssize_t j) noexcept nogil:
    return store.n_dense > 0 and store.place[j] >= 0


cdef inline double mean_square(const ColumnStore* store, Py_ssize_t j) noexcept nogil:
    """Of what the intercept, if any, leaves of column j."""
    return store.variance[j] + (0 if store.fit_intercept else store.mean[j] * store.mean[j])


cdef inline double column_dot(Column x, const double* v) noexcept nogil:
    cdef Py_ssize_t at
    cdef double even = 0, odd = 0
    if x.rows == NULL:
        return fr_dot(x.count, x.values, v)
    for at in range(0, x.count - 1, 2):
        even += x.values[at] * v[x.rows[at]]
        odd += x.values[at + 1] * v[x.rows[at + 1]]
    if x.count & 1:
        even += x.values[x.count - 1] * v[x.rows[x.count - 1]]
    return even + odd


cdef inline void add_column(Column x, double factor, const double* weights,
                            double* v) noexcept nogil:
    """v += factor·weights·x, where weights is NULL for ones."""
    cdef Py_ssize_t at
    if x.rows == NULL and weights:
        fr_weighted_axpy(x.count, factor, weights, x.values, v)
    elif x.rows == NULL:
        fr_axpy(x.count, factor, x.values, v)
    elif weights:
        for at in range(x.count):
            v[x.rows[at]] += factor * weights[x.rows[at]] * x.values[at]
    else:
        for at in range(x.count):
            v[x.rows[at]] += factor * x.values[at]


# Σw(x - mean)², exactly zero for a constant, and the mean. `weight` is Σw.
cdef double centred_squares(Column x, const double* weights, double weight,
                            double* mean) noexcept nogil

# Σw, where weights is NULL for ones.
cdef double total_weight(Py_ssize_t n, const double* weights) noexcept nogil


cdef inline Source matrix_source(const Matrix* X) noexcept nogil:
    return Source(X.n, X.p, X, Compressed(NULL, NULL, NULL))


# The source of a design. A CSC array is borrowed as it is, without ever being laid out by rows.
# Keep the design and the returned object alive for as long as the source is used.
cdef object design_source(Design design, Source* source)

# One pass over X, which also finds NaN and infinity. `weights` may be NULL. Close the store
# whatever the status.
cdef Status open_store(ColumnStore* store, const Source* source, const double* weights,
                       bint fit_intercept) noexcept nogil
cdef void close_store(ColumnStore* store) noexcept nogil

# The shifted dense columns `wanted`, `ld` apart and padded with zeros.
cdef Status load_columns(const ColumnStore* store, const Py_ssize_t* wanted, Py_ssize_t count,
                         double* out, Py_ssize_t ld) noexcept nogil
