from fastreg._kernels.design cimport Matrix

# out[j·ld + i] = X[rows[i], j], sparse columns included, where ld is a multiple of FR_PADDING of at
# least `count`. `dense_columns` is from list_dense_columns.
cdef void gather_rows(const Matrix* X, const Py_ssize_t* dense_columns, const Py_ssize_t* rows,
                      Py_ssize_t count, double* out, Py_ssize_t ld) noexcept nogil
