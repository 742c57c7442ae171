# The double-double Gram matrix of some rows: all that least squares needs of them, and addable.
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.threads cimport Status


cdef struct Totals:
    # Column j is 2^exponent[j]·√w·(v - shift[j]), for the columns v of [1 X Y], the 1 only with
    # an intercept. The exponents keep the sums in range whatever the magnitude of the data.
    Py_ssize_t lead, p, ld  # ld columns in all
    double* hi  # upper triangles
    double* lo
    double* shift
    double* exponent
    double* is_float32
    double* rounding  # one value: the error of an entry, relative to the norms of its columns


cdef inline Py_ssize_t totals_size(Py_ssize_t ld) noexcept nogil:
    return 2 * ld * ld + 3 * ld + 1


cdef inline Totals view_totals(double* memory, Py_ssize_t lead, Py_ssize_t p,
                               Py_ssize_t ld) noexcept nogil:
    cdef double* rest = memory + 2 * ld * ld
    return Totals(lead, p, ld, memory, memory + ld * ld, rest, rest + ld, rest + 2 * ld,
                  rest + 3 * ld)


# Two passes: one for the ranges of the columns, one for the sums.
cdef Status sum_totals(const Regression* data, Totals* totals) noexcept nogil

# Add p penalties to the diagonal.
cdef void penalise(Totals* totals, const double* penalty) noexcept nogil
