"""Design: X in whatever form the caller holds it, and nothing of the model."""
import numpy as np

from libc.limits cimport INT_MAX
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from fastreg._kernels.simd cimport FR_PADDING, fr_pack_columns, fr_pack_rows

cnp.import_array()

DTYPES = frozenset(map(np.dtype, ["float64", "float32", "int64", "int32", "int8", "uint8", "bool"]))

ctypedef fused stored:
    double
    float
    int64_t
    int32_t
    int8_t
    uint8_t


cdef class Design:
    """A design matrix, without the intercept.

    `source` is an aligned two-dimensional array of a type in DTYPES, a canonical float64 CSR or
    CSC array, or a list of blocks side by side: one- and two-dimensional such arrays and Factors.
    `solvers._conversion.as_design` brings what users pass into one of these forms.
    """

    def __init__(self, source, Py_ssize_t n, Py_ssize_t p):
        self.source, self.n, self.p = source, n, p

    @property
    def is_sparse(self):
        """Whether the source is a SciPy sparse array."""
        return not (cnp.PyArray_Check(self.source) or isinstance(self.source, list))

    cdef const Matrix* matrix(self) except NULL:
        # Laid out on first use: solvers that read a CSC source by columns never need rows.
        if self._storage is not None:
            return &self._matrix
        if cnp.PyArray_Check(self.source):
            self._only_panel = panel_of(self.source, 0)
            self._matrix = dense_matrix(&self._only_panel, self.n)
            self._storage = self.source
            return &self._matrix

        from fastreg._kernels.storage import split
        dense, sparse = split(self.source, self.n, self.p)
        panel_memory = np.empty(len(dense) * sizeof(Panel), np.uint8)
        cdef Panel* panels = <Panel*> cnp.PyArray_DATA(panel_memory)
        cdef Matrix X = Matrix(self.n, self.p, 0, len(dense), panels, NULL, NULL, NULL, 0, NULL)
        for k, (first, array) in enumerate(dense):
            panels[k] = panel_of(array, first)
            X.n_dense += panels[k].width
        if sparse is not None:
            set_compressed(&X, sparse)
        if self._storage is None:  # unless another thread has done the same meanwhile
            self._matrix, self._storage = X, (dense, sparse, panel_memory)
        return &self._matrix

    def take(self, rows):
        """The given rows (indices or a mask), sharing this design's memory."""
        if self.rows is None and getattr(rows, "dtype", None) == "?" and rows.shape == (self.n,):
            rows = np.flatnonzero(rows)
        else:
            rows = (np.arange(self.n) if self.rows is None else self.rows)[rows]
        cdef Design view = Design(self.source, len(rows), self.p)
        view._matrix = self.matrix()[0]
        view._matrix.n = view.n
        view._matrix.rows = <Py_ssize_t*> cnp.PyArray_DATA(rows)
        view.rows, view._storage = rows, self
        return view

    def toarray(self):
        """A new dense float64 copy, in Fortran order."""
        cdef const Matrix* X = self.matrix()
        cdef Py_ssize_t i, at, row, done = 0
        cdef double[::1, :] out = np.zeros((X.n, X.p), order="F")
        if X.n_dense == X.p:  # as many rows as need no padding go straight to their places
            done = X.n // FR_PADDING * FR_PADDING
            load_rows(X, 0, done, NULL, doubles(out.base), X.n)
        dense = np.empty((X.n_dense, X.n - done + FR_PADDING))
        columns = np.empty(X.n_dense, np.intp)
        load_rows(X, done, X.n - done, NULL, doubles(dense), X.n - done + FR_PADDING)
        list_dense_columns(X, <Py_ssize_t*> cnp.PyArray_DATA(columns))
        out.base[done:, columns] = dense[:, :X.n - done].T
        if X.indptr:
            for i in range(X.n):
                row = stored_row(X, i)
                for at in range(X.indptr[row], X.indptr[row + 1]):
                    out[i, X.indices[at]] = X.values[at]
        return out.base


cdef inline bint holds_doubles(array, int dimensions) noexcept:
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_NDIM(array) == dimensions
        and cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISBEHAVED_RO(array)
    )


def plain_design(X):
    """The Design of a float64 array that needs no checks or conversion; otherwise None."""
    if not (holds_doubles(X, 2) and 0 < cnp.PyArray_SIZE(X) <= INT_MAX):
        return None
    cdef Design design = Design.__new__(Design)
    design.source, design.n, design.p = X, cnp.PyArray_DIM(X, 0), cnp.PyArray_DIM(X, 1)
    return design


def is_plain_vector(y, Py_ssize_t n):
    """Whether y is a float64 array of shape (n,) that needs no conversion."""
    return holds_doubles(y, 1) and cnp.PyArray_DIM(y, 0) == n


cdef Panel panel_of(cnp.ndarray array, Py_ssize_t first) except *:
    cdef int number = cnp.PyArray_TYPE(array), size = cnp.PyArray_ITEMSIZE(array)
    cdef bint has_columns = cnp.PyArray_NDIM(array) == 2
    cdef Kind kind
    if number == cnp.NPY_DOUBLE:
        kind = FLOAT64
    elif number == cnp.NPY_FLOAT:
        kind = FLOAT32
    elif number == cnp.NPY_INT8:
        kind = INT8
    elif array.dtype in DTYPES:
        kind = INT64 if size == 8 else INT32 if size == 4 else UINT8
    else:
        raise TypeError(f"A design cannot hold {array.dtype}.")
    return Panel(
        <const char*> cnp.PyArray_DATA(array),
        cnp.PyArray_STRIDE(array, 0),
        cnp.PyArray_STRIDE(array, 1) if has_columns else 0,
        first,
        cnp.PyArray_DIM(array, 1) if has_columns else 1,
        kind,
    )


cdef void load_strided(const stored* data, const Panel* panel, const Py_ssize_t* index,
                       Py_ssize_t count, const double* shift, double* out,
                       Py_ssize_t ld) noexcept nogil:
    cdef Py_ssize_t i, j, step = panel.row_stride
    cdef const char* column
    cdef double centre
    for j in range(panel.width):
        column = <const char*> data + j * panel.column_stride
        centre = shift[j] if shift else 0
        for i in range(count):
            out[j * ld + i] = (<stored*> (column + step * (index[i] if index else i)))[0] - centre


cdef void load_panel(const Panel* panel, const Py_ssize_t* index, Py_ssize_t start,
                     Py_ssize_t count, const double* shift, double* out,
                     Py_ssize_t ld) noexcept nogil:
    cdef const char* data = panel.data + (0 if index else start * panel.row_stride)
    cdef bint is_float = panel.kind == FLOAT32
    cdef fr_rows rows
    if panel.kind == INT64:
        load_strided(<const int64_t*> data, panel, index, count, shift, out, ld)
    elif panel.kind == INT32:
        load_strided(<const int32_t*> data, panel, index, count, shift, out, ld)
    elif panel.kind == INT8:
        load_strided(<const int8_t*> data, panel, index, count, shift, out, ld)
    elif panel.kind == UINT8:
        load_strided(<const uint8_t*> data, panel, index, count, shift, out, ld)
    elif has_contiguous_columns(panel) and not index:
        fr_pack_columns(data, panel.column_stride, is_float, count, panel.width, shift, out, ld)
    elif has_contiguous_rows(panel):
        rows = rows_of(panel, index, start, count, shift)
        fr_pack_rows(&rows, out, ld)
    elif is_float:
        load_strided(<const float*> data, panel, index, count, shift, out, ld)
    else:
        load_strided(<const double*> data, panel, index, count, shift, out, ld)


cdef void load_rows(const Matrix* X, Py_ssize_t start, Py_ssize_t count, const double* shift,
                    double* out, Py_ssize_t ld) noexcept nogil:
    cdef Py_ssize_t i, k, column = 0
    cdef const Panel* panel
    for k in range(X.n_panels):
        panel = X.panels + k
        load_panel(panel, X.rows + start if X.rows else NULL, start, count,
                   shift + panel.first if shift else NULL, out + column * ld, ld)
        column += panel.width
    i = count
    while i % FR_PADDING:
        for column in range(X.n_dense):
            out[column * ld + i] = 0
        i += 1


cdef void list_dense_columns(const Matrix* X, Py_ssize_t* out) noexcept nogil:
    cdef Py_ssize_t j, k
    for k in range(X.n_panels):
        for j in range(X.panels[k].width):
            out[j] = X.panels[k].first + j
        out += X.panels[k].width


cdef void list_column_panels(const Matrix* X, Panel* out) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef const Panel* panel
    for k in range(X.n_panels):
        panel = X.panels + k
        for j in range(panel.width):
            out[j] = Panel(panel.data + j * panel.column_stride, panel.row_stride,
                           panel.column_stride, panel.first + j, 1, panel.kind)
        out += panel.width
