"""Totals: summing them, and adding those of different rows."""
import numpy as np

from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.stdlib cimport free, malloc

from fastreg._kernels.columns cimport column_ranges
from fastreg._kernels.design cimport FLOAT32, Design, Matrix, Panel, dense_matrix, doubles, panel_of
from fastreg._kernels.double_double cimport Pair, accumulate, accumulate_pairs, exact_sum
from fastreg._kernels.gram cimport precise_regression_gram
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY, check

cdef double PRECISE_ROUNDING = 1e-30


cdef inline int exponent_for(double magnitude) noexcept nogil:
    """An e, as large as is safe, with 2^e·magnitude < 1."""
    cdef int exponent
    frexp(max(magnitude, 1e-301), &exponent)
    return -exponent


cdef void normalise(Totals* totals) noexcept nogil:
    cdef Py_ssize_t at
    cdef Pair entry
    for at in range(totals.ld * totals.ld):
        entry = exact_sum(totals.hi[at], totals.lo[at])
        totals.hi[at], totals.lo[at] = entry.hi, entry.lo


cdef Status frame_columns(Totals* totals, Py_ssize_t first, const Matrix* X, const double* weights,
                          double* ranges) noexcept nogil:
    """Choose shifts and exponents for the columns of X, which start at column `first`."""
    cdef Py_ssize_t j, k
    cdef double high, low, shift
    cdef Status status = column_ranges(X, weights, ranges)
    for j in range(X.p if status == OK else 0):
        # Differences are exact between numbers within a factor of two. A column with a wider
        # range has no offset to speak of.
        high, low, shift = ranges[j], ranges[X.p + j], 0
        if totals.lead and (0 < high / 2 <= low or high <= low / 2 < 0):
            shift = low + (high - low) / 2
        totals.shift[first + j], totals.is_float32[first + j] = shift, False
        totals.exponent[first + j] = exponent_for(max(high - shift, shift - low))
    for k in range(X.n_panels):
        for j in range(X.panels[k].width):
            totals.is_float32[first + X.panels[k].first + j] = X.panels[k].kind == FLOAT32
    return status


cdef Status sum_totals(const Regression* data, Totals* totals) noexcept nogil:
    cdef Py_ssize_t i, j, lead = totals.lead
    cdef double* scratch = <double*> malloc((2 * totals.ld + 1) * sizeof(double))
    if scratch == NULL:
        return OUT_OF_MEMORY
    cdef double heaviest = 0
    for i in range(data.X.n if data.weights else 0):
        heaviest = max(heaviest, data.weights[i])
    cdef int root_exponent = exponent_for(sqrt(heaviest)) if data.weights else 0
    if lead:
        totals.shift[0] = totals.exponent[0] = totals.is_float32[0] = 0
    cdef Status status = frame_columns(totals, lead, data.X, data.weights, scratch)
    if status == OK:
        status = frame_columns(totals, lead + totals.p, data.Y, data.weights, scratch)
    if status == OK:
        for j in range(totals.ld):
            scratch[j] = ldexp(1, <int> totals.exponent[j])
            totals.exponent[j] += root_exponent
        status = precise_regression_gram(data, totals.shift + lead, scratch + lead,
                                         ldexp(1, root_exponent), totals.hi, totals.lo)
        normalise(totals)
    totals.rounding[0] = PRECISE_ROUNDING
    free(scratch)
    return status


cdef void lower_exponent(Totals* totals, Py_ssize_t j, double exponent) noexcept nogil:
    """Make column j's exponent at most `exponent`."""
    if exponent >= totals.exponent[j]:
        return
    cdef double factor = ldexp(1, <int> (exponent - totals.exponent[j]))
    cdef Py_ssize_t i, at
    totals.exponent[j] = exponent
    for i in range(totals.ld + 1):  # down column j and along row j: the diagonal twice
        at = j * totals.ld + i if i <= j else (i - 1) * totals.ld + j
        totals.hi[at] *= factor
        totals.lo[at] *= factor


cdef void penalise(Totals* totals, const double* penalty) noexcept nogil:
    cdef Py_ssize_t j, at
    cdef Pair entry
    for j in range(totals.lead, totals.lead + totals.p):
        if penalty[j - totals.lead]:
            at = j * (totals.ld + 1)
            lower_exponent(totals, j, exponent_for(sqrt(penalty[j - totals.lead])))
            entry = exact_sum(totals.hi[at],
                              ldexp(penalty[j - totals.lead], 2 * <int> totals.exponent[j]))
            entry = exact_sum(entry.hi, entry.lo + totals.lo[at])
            totals.hi[at], totals.lo[at] = entry.hi, entry.lo


cdef void move_shift(Totals* totals, Py_ssize_t j, double shift) noexcept nogil:
    """Change column j's shift, which adds a multiple of the first column, the ones, to it."""
    cdef Pair step = exact_sum(totals.shift[j], -shift)
    cdef Py_ssize_t i, at, ones
    if step.hi == 0:
        return
    lower_exponent(totals, j, exponent_for(fabs(step.hi)) + totals.exponent[0])
    cdef int scale = <int> (totals.exponent[j] - totals.exponent[0])
    step, totals.shift[j] = Pair(ldexp(step.hi, scale), ldexp(step.lo, scale)), shift
    # The diagonal gains step·(ones·column j) twice: as it was before, and as it is after.
    at, ones = j * (totals.ld + 1), j * totals.ld
    accumulate_pairs(totals.hi + at, totals.lo + at, step, Pair(totals.hi[ones], totals.lo[ones]))
    for i in range(totals.ld):
        at, ones = max(i, j) * totals.ld + min(i, j), i * totals.ld
        accumulate_pairs(totals.hi + at, totals.lo + at, step,
                         exact_sum(totals.hi[ones], totals.lo[ones]))


def totals_of(Design design, y, weights, bint fit_intercept):
    """The memory of the Totals of these rows."""
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, design.n)
    cdef Regression data = Regression(design.matrix(), &Y, doubles(weights), fit_intercept)
    cdef Py_ssize_t ld = fit_intercept + design.p + Y.p
    memory = np.empty(totals_size(ld))
    cdef Totals totals = view_totals(doubles(memory), fit_intercept, design.p, ld)
    with nogil:
        status = sum_totals(&data, &totals)
    check(status)
    return memory


def shift_totals(memory, Py_ssize_t ld, shift):
    """Change the shifts of all columns, in place. There must be an intercept."""
    cdef Totals totals = view_totals(doubles(memory), 1, 0, ld)
    cdef Py_ssize_t j
    for j in range(1, ld):
        move_shift(&totals, j, doubles(shift)[j])
    normalise(&totals)


def add_totals(memory, other_memory, Py_ssize_t ld):
    """Add the other totals, which have the same shifts, to the first. Both are changed."""
    cdef Totals totals = view_totals(doubles(memory), 0, 0, ld)
    cdef Totals other = view_totals(doubles(other_memory), 0, 0, ld)
    cdef Py_ssize_t j
    for j in range(ld):
        lower_exponent(&totals, j, other.exponent[j])
        lower_exponent(&other, j, totals.exponent[j])
        totals.is_float32[j] = max(totals.is_float32[j], other.is_float32[j])
    for j in range(ld * ld):
        accumulate(totals.hi + j, totals.lo + j, other.hi[j], other.lo[j])
    totals.rounding[0] = max(totals.rounding[0], other.rounding[0])
    normalise(&totals)
