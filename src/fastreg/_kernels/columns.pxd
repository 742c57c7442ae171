from fastreg._kernels.design cimport Matrix
from fastreg._kernels.threads cimport Status

# Each column's highest value, then each one's lowest, over the rows of positive weight. A sparse
# column's range always includes zero. NOT_FINITE if any value at all is NaN or infinite.
cdef Status column_ranges(const Matrix* X, const double* weights, double* ranges) noexcept nogil
