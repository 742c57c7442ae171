# The design matrix as kernels see it: borrowed memory that is never changed or copied whole.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t

from fastreg._kernels.simd cimport fr_rows


cdef enum Kind:
    FLOAT64
    FLOAT32
    INT64
    INT32
    INT8
    UINT8


cdef struct Panel:
    # Columns first … first + width - 1, with any strides (in bytes).
    const char* data
    Py_ssize_t row_stride, column_stride
    Py_ssize_t first, width
    Kind kind


cdef struct Matrix:
    # n x p. Each column lies in one dense panel, or else in the compressed rows.
    Py_ssize_t n, p
    Py_ssize_t n_dense, n_panels
    const Panel* panels
    const Py_ssize_t* indptr  # NULL if every column is dense
    const int* indices  # ascending within a row
    const double* values
    double sparse_per_row  # on average
    const Py_ssize_t* rows  # if not NULL, row i is stored row rows[i]


cdef class Design:
    cdef readonly Py_ssize_t n, p
    cdef readonly object source
    cdef readonly object rows
    cdef Matrix _matrix
    cdef Panel _only_panel
    cdef object _storage
    cdef const Matrix* matrix(self) except NULL


cdef inline Py_ssize_t stored_row(const Matrix* X, Py_ssize_t i) noexcept nogil:
    return X.rows[i] if X.rows else i


cdef inline Matrix dense_matrix(const Panel* panel, Py_ssize_t n) noexcept nogil:
    return Matrix(n, panel.width, panel.width, 1, panel, NULL, NULL, NULL, 0, NULL)


cdef inline void set_compressed(Matrix* X, tuple arrays) noexcept:
    """Borrow (indptr, indices, values)."""
    X.indptr = <Py_ssize_t*> cnp.PyArray_DATA(<cnp.ndarray> arrays[0])
    X.indices, X.values = <int*> cnp.PyArray_DATA(<cnp.ndarray> arrays[1]), doubles(arrays[2])
    X.sparse_per_row = X.indptr[X.n] / <double> max(X.n, 1)


cdef inline bint has_contiguous_columns(const Panel* panel) noexcept nogil:
    return panel.kind <= FLOAT32 and panel.row_stride == (4 if panel.kind == FLOAT32 else 8)


cdef inline bint has_contiguous_rows(const Panel* panel) noexcept nogil:
    cdef Py_ssize_t size = 4 if panel.kind == FLOAT32 else 8
    return panel.kind <= FLOAT32 and panel.column_stride == size and panel.width > 1


cdef inline fr_rows rows_of(const Panel* panel, const Py_ssize_t* index, Py_ssize_t start,
                            Py_ssize_t count, const double* shift) noexcept nogil:
    """Such rows: those that `index` lists, or if it is NULL those from `start` on."""
    return fr_rows(panel.data + (0 if index else start * panel.row_stride), panel.row_stride,
                   <const ptrdiff_t*> index, panel.kind == FLOAT32, False, count, panel.width,
                   shift)


cdef inline double* doubles(object array) noexcept:
    """The data of a contiguous float64 array, or NULL for None. Far cheaper than a memoryview."""
    return NULL if array is None else <double*> cnp.PyArray_DATA(<cnp.ndarray> array)


# A one- or two-dimensional array of a type in DTYPES, as the columns from `first` on.
cdef Panel panel_of(cnp.ndarray array, Py_ssize_t first) except *

# out[c·ld + i] = X[start + i, j] - shift[j] for the c-th dense column j, in float64, padded with
# zeros to a multiple of FR_PADDING rows. `shift` may be NULL.
cdef void load_rows(const Matrix* X, Py_ssize_t start, Py_ssize_t count, const double* shift,
                    double* out, Py_ssize_t ld) noexcept nogil

# The column of X behind each dense column, in order.
cdef void list_dense_columns(const Matrix* X, Py_ssize_t* out) noexcept nogil

# A panel of width one for each dense column, in order.
cdef void list_column_panels(const Matrix* X, Panel* out) noexcept nogil
