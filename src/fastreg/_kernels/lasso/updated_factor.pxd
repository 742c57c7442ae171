# A Cholesky factor L·Lᵀ of some rows and columns of a Gram matrix, as they come and go.
from fastreg._kernels.threads cimport Status


cdef struct UpdatedFactor:
    # L has `extent` rows, for `size` members. A removed member's row stays for a while, with an
    # infinite diagonal, which takes it out of every solve.
    Py_ssize_t size, extent, ld
    double* L  # column-major, so that rotations run down its columns
    Py_ssize_t* rows  # of L, for each position
    Py_ssize_t* members  # the row and column of the Gram matrix at each position
    double* ridge  # added to the diagonal there
    # The diagonal is also raised by this many roundings, which keeps the factor that of a positive
    # definite matrix. It only shortens steps in directions that the Gram matrix cannot resolve.
    double damping


cdef enum Extension:
    SOUND
    DEPENDENT  # one member was appended, with a tiny pivot
    INDEFINITE  # none was: the factor needs more damping


cdef Status open_factor(UpdatedFactor* factor, Py_ssize_t most) noexcept nogil
cdef void close_factor(UpdatedFactor* factor) noexcept nogil

# Append the `count` members that stand, with their ridges, after the present ones. Those that
# depend on earlier ones are left out. But with `insist` a dependent first one is appended alone.
cdef Status extend_factor(UpdatedFactor* factor, Py_ssize_t count, const double* gram,
                          Py_ssize_t ld, bint insist, Extension* outcome) noexcept nogil

# Remove the members at these ascending positions.
cdef Status shrink_factor(UpdatedFactor* factor, const Py_ssize_t* positions,
                          Py_ssize_t count) noexcept nogil

# b = (L·Lᵀ)⁻¹·b
cdef Status solve_factor(const UpdatedFactor* factor, double* b) noexcept nogil
