# The elastic-net penalty with bounds: Σ l1·l1_factor[j]·|b[j]| + ½·l2·l2_factor[j]·b[j]².
from libc.math cimport INFINITY, fabs


cdef struct Penalty:
    double l1, l2
    # p values each. NULL stands for ones, ones, -infinity and infinity.
    const double* l1_factor
    const double* l2_factor
    const double* lower
    const double* upper


cdef struct Term:
    # The penalty of one coefficient.
    double l1, l2, lower, upper


cdef inline Term term_of(const Penalty* penalty, Py_ssize_t j) noexcept nogil:
    cdef Term term
    term.l1 = penalty.l1 * penalty.l1_factor[j] if penalty.l1_factor else penalty.l1
    term.l2 = penalty.l2 * penalty.l2_factor[j] if penalty.l2_factor else penalty.l2
    term.lower = penalty.lower[j] if penalty.lower else -INFINITY
    term.upper = penalty.upper[j] if penalty.upper else INFINITY
    return term


cdef inline double clip(double b, double lower, double upper) noexcept nogil:
    return min(max(b, lower), upper)


cdef inline double term_change(const Term* term, double old, double new) noexcept nogil:
    """The penalty at `new` less that at `old`, without cancellation."""
    return term.l1 * (fabs(new) - fabs(old)) + 0.5 * term.l2 * (new - old) * (new + old)


cdef inline double excess_pull(const Term* term, double b, double pull) noexcept nogil:
    """What the penalty and bounds leave of `pull`, the loss's negative derivative at b.

    It is zero where the optimality condition holds, and else has the sign of the way down.
    """
    cdef double rise = pull - term.l2 * b - (term.l1 if b >= 0 else -term.l1)
    cdef double fall = pull - term.l2 * b - (term.l1 if b > 0 else -term.l1)
    if rise > 0 and b < term.upper:
        return rise
    return fall if fall < 0 and b > term.lower else 0
