"""Local polynomial fits on one sorted predictor, each in O(log n) time.

A binary tree over the points holds, for each run of them, weights at FR_NODES Chebyshev nodes that
sum every polynomial of degree < FR_NODES as the points do. The sums of the bounded kernels are such
polynomials on each side of the target. A Gaussian is one to 1e-13 on a run of half-width r ≤ 0.7
at distance d if 2(dr/2)¹⁶/16!, times the run's share of the weight, is that small.
"""
import numpy as np

from libc.math cimport INFINITY, exp, fabs, nextafter, sqrt

from fastreg._kernels.curves.local_fit cimport (
    FR_GAUSSIAN, FR_LEAF, FR_NODES, FR_TRICUBE, TRUSTED_REACH, LocalFit, fr_chebyshev_series,
    fr_line_sums, fr_points, fr_summarise, solve_local,
)
from fastreg._kernels.design cimport doubles
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport OK, Status, check, parallel_for, threads_for

cdef enum:
    SUBTREE = 256  # leaves per task
    PENDING = 48  # runs of points per call of the inner loop


def chebyshev_nodes(count):
    """Nodes from 0 to 1, and the matrix that turns values there into Chebyshev coefficients."""
    nodes = -np.cos(np.pi * np.arange(count) / (count - 1))
    halves = np.r_[0.5, np.ones(count - 2), 0.5]
    values = np.cos(np.outer(np.arange(count), np.arccos(nodes)))
    return (nodes + 1) / 2, 2 / (count - 1) * np.outer(halves, halves) * values


LEAF, _NODES = FR_LEAF, chebyshev_nodes(FR_NODES)
cdef const double* NODES = doubles(_NODES[0])
cdef const double* TRANSFORM = doubles(_NODES[1])


cdef struct Line:
    Py_ssize_t n, leaves
    const double* x
    const double* w
    const double* wy
    double* tree  # leaves a … b - 1 are summarised at 2a if there is one, and else at 2·middle - 1


cdef inline Py_ssize_t middle(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Cuts at multiples of SUBTREE for as long as it can."""
    if b - a > SUBTREE:
        return a + ceil_div(b - a, SUBTREE) // 2 * SUBTREE
    return (a + b) // 2


cdef inline double* summary(const Line* line, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return line.tree + 2 * FR_NODES * (2 * a if b - a == 1 else 2 * middle(a, b) - 1)


cdef inline double run_width(const Line* line, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return line.x[min(b * FR_LEAF, line.n) - 1] - line.x[a * FR_LEAF]


cdef inline fr_points stand_ins(const Line* line, Py_ssize_t a, Py_ssize_t b, double origin,
                                double scale, double shift) noexcept nogil:
    cdef const double* w = summary(line, a, b)
    return fr_points(NODES, w, w + FR_NODES, FR_NODES, 0, run_width(line, a, b) * scale,
                     (line.x[a * FR_LEAF] - origin) * scale + shift)


cdef inline fr_points own_points(const Line* line, Py_ssize_t first, Py_ssize_t stop, double origin,
                                 double scale, double shift) noexcept nogil:
    return fr_points(line.x + first, line.w + first, line.wy + first, stop - first, origin, scale,
                     shift)


cdef void summarise(const Line* line, Py_ssize_t a, Py_ssize_t b, Py_ssize_t done) noexcept nogil:
    """Fill the tree above leaves a … b - 1. Subtrees of up to `done` leaves are ready."""
    if b - a <= done:
        return
    cdef fr_points parts[2]
    cdef Py_ssize_t m = middle(a, b)
    cdef double origin = line.x[a * FR_LEAF], width = run_width(line, a, b)
    cdef double scale = 2 / width if width > 1e-307 else 0
    if b - a == 1:
        parts[0] = own_points(line, a * FR_LEAF, min(b * FR_LEAF, line.n), origin, scale, -1)
    else:
        summarise(line, a, m, done)
        summarise(line, m, b, done)
        parts[0] = stand_ins(line, a, m, origin, scale, -1)
        parts[1] = stand_ins(line, m, b, origin, scale, -1)
    fr_summarise(min(b - a, 2), parts, TRANSFORM, summary(line, a, b))


cdef Status summarise_subtree(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Line* line = <const Line*> job
    summarise(line, index * SUBTREE, min((index + 1) * SUBTREE, line.leaves), 0)
    return OK


cdef Line as_line(x, w, wy, tree):
    return Line(len(x), ceil_div(len(x), LEAF), doubles(x), doubles(w), doubles(wy), doubles(tree))


def build_tree(x, w, wy):
    """The summaries of ascending, distinct x with weights w and weighted responses wy."""
    tree = np.empty((2 * ceil_div(len(x), LEAF) - 1, 2, FR_NODES))
    cdef Line line = as_line(x, w, wy, tree)
    with nogil:
        status = parallel_for(ceil_div(line.leaves, SUBTREE), threads_for(8.0 * line.n),
                              summarise_subtree, &line)
        if status == OK:
            summarise(&line, 0, line.leaves, SUBTREE)
    check(status)
    return tree


cdef struct Smoother:
    Line line
    int kernel, degree
    double bandwidth, cutoff
    Py_ssize_t m, per_task
    const double* targets  # ascending; NULL for each point in turn, left out of its own fit
    double* values
    double* precisions


cdef struct Window:
    # Positions u count bandwidths from the nearest point, and the target lies at -offset. With the
    # second nearest as `root`, these two drop out of the higher sums, and cannot swamp the rest.
    const Smoother* smoother
    Py_ssize_t first, stop, skip
    double origin, scale, offset, root
    double needed  # the decay at the farthest of the points that the degree needs
    int degree, count
    fr_points pending[PENDING]
    double sums[12]


cdef inline double decay(const Window* window, double x) noexcept nogil:
    """-log of the Gaussian at x, relative to the nearest point."""
    cdef double u = (x - window.origin) * window.scale
    return u * (0.5 * u + window.offset)


cdef inline void flush(Window* window) noexcept nogil:
    fr_line_sums(window.smoother.kernel, window.degree, window.count, window.pending, window.offset,
                 window.root, window.sums)
    window.count = 0


cdef inline void add(Window* window, fr_points points) noexcept nogil:
    window.pending[window.count] = points
    window.count += 1
    if window.count == PENDING:
        flush(window)


cdef inline bint can_summarise(const Window* window, Py_ssize_t first,
                               Py_ssize_t stop) noexcept nogil:
    cdef const double* x = window.smoother.line.x
    cdef double low = (x[first] - window.origin) * window.scale + window.offset
    cdef double r = 0.5 * (x[stop - 1] - x[first]) * window.scale, least = 0
    if first <= window.skip < stop or stop - first <= FR_NODES:
        return False
    if window.smoother.kernel != FR_GAUSSIAN:
        return window.first <= first and stop <= window.stop and not (
            window.smoother.kernel == FR_TRICUBE and low < 0 < low + 2 * r
        )
    if not x[first] <= window.origin <= x[stop - 1]:
        least = decay(window, x[first] if x[first] > window.origin else x[stop - 1])
    least = max(least - window.needed, 0)
    return r <= 0.7 + least / 24 and fabs(low + r) * r <= 1.4 + least / 3


cdef void gather(Window* window, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef const Line* line = &window.smoother.line
    cdef Py_ssize_t first = max(a * FR_LEAF, window.first), stop = min(b * FR_LEAF, window.stop)
    if first >= stop:
        return
    if can_summarise(window, a * FR_LEAF, min(b * FR_LEAF, line.n)):
        add(window, stand_ins(line, a, b, window.origin, window.scale, 0))
    elif b - a > 1:
        gather(window, a, middle(a, b))
        gather(window, middle(a, b), b)
    else:
        if first <= window.skip < stop:
            add(window, own_points(line, first, window.skip, window.origin, window.scale, 0))
            first = window.skip + 1
        add(window, own_points(line, first, stop, window.origin, window.scale, 0))


cdef inline Py_ssize_t count_below(const double* x, Py_ssize_t n, double anchor,
                                   double limit) noexcept nogil:
    """The number of ascending x with x - anchor < limit."""
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n // 2
        first += half if x[first + half - 1] - anchor < limit else 0
        n -= half
    return first + (x[first] - anchor < limit)


cdef LocalFit fit_at(const Smoother* s, double anchor, double past, Py_ssize_t skip) noexcept nogil:
    """The fit at anchor + past, a sum that is never rounded, without the point `skip`."""
    cdef Window window
    cdef const double* x = s.line.x
    cdef Py_ssize_t k, n = s.line.n, found = 0
    cdef Py_ssize_t right = skip + 1 if skip >= 0 else count_below(x, n, anchor, past)
    cdef Py_ssize_t left = skip - 1 if skip >= 0 else right - 1
    cdef Py_ssize_t nearest[3]
    cdef double target[3]
    cdef double scratch[3]
    cdef double limit, reach, h = s.bandwidth
    while found <= s.degree and (left >= 0 or right < n):
        if right == n or (left >= 0 and past - (x[left] - anchor) <= (x[right] - anchor) - past):
            nearest[found], left = left, left - 1
        else:
            nearest[found], right = right, right + 1
        found += 1
    window.smoother, window.skip, window.count, window.degree = s, skip, 0, s.degree
    window.origin, window.scale = x[nearest[0]], 1 / h
    window.offset = max(-1e100, min(((window.origin - anchor) - past) * window.scale, 1e100))
    window.root = (x[nearest[found > 1]] - window.origin) * window.scale
    if s.kernel == FR_GAUSSIAN:
        if fabs(window.offset) > TRUSTED_REACH:
            window.degree, found = 0, 1
        window.needed = decay(&window, x[nearest[found - 1]])
        limit = 2 * min(window.needed + s.cutoff, 500)  # clear of underflow
        # The roots of u·(u + 2·offset) = limit, without cancellation.
        reach = fabs(window.offset) + sqrt(window.offset * window.offset + limit)
        window.first = count_below(x, n, window.origin,
                                   -h * (reach if window.offset > 0 else limit / reach))
        window.stop = count_below(x, n, window.origin,
                                  h * (limit / reach if window.offset > 0 else reach))
    else:
        window.first = count_below(x, n, anchor, -h)
        window.stop = count_below(x, n, anchor, nextafter(h, INFINITY))
    for k in range(12):
        window.sums[k] = 0
    gather(&window, 0, s.line.leaves)
    flush(&window)
    target[0], target[1] = 1, -window.offset
    target[2] = window.offset * (window.offset + window.root)
    cdef LocalFit fit = solve_local(1, window.degree + 1, window.sums, 3, window.sums + 9, target,
                                    scratch)
    if fit.degree < 0:
        fit.value = s.line.wy[nearest[0]] / s.line.w[nearest[0]]
    elif s.kernel == FR_GAUSSIAN and skip >= 0:
        fit.precision *= exp(-0.5 * window.offset * window.offset)
    return fit


cdef bint interpolate(const Smoother* s, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Read many close targets off the curve's Chebyshev series, if that converges to 12 digits."""
    cdef double values[FR_NODES]
    cdef double coef[FR_NODES]
    cdef double low = s.targets[first], width = s.targets[stop - 1] - low, size = 0
    cdef LocalFit fit
    cdef int k, degree = 0
    for k in range(FR_NODES):
        fit = fit_at(s, low, NODES[k] * width, -1)
        if k and fit.degree != degree:
            return False
        values[k], degree, size = fit.value, fit.degree, max(size, fabs(fit.value))
    for k in range(FR_NODES):
        coef[k] = fr_dot(FR_NODES, TRANSFORM + k * FR_NODES, values)
    if not fabs(coef[FR_NODES - 2]) + fabs(coef[FR_NODES - 1]) <= 1e-12 * size:
        return False
    fr_chebyshev_series(stop - first, s.targets + first, low, 2 / width, coef, s.values + first)
    return True


cdef void fit_range(const Smoother* s, Py_ssize_t first, Py_ssize_t stop, int tries) noexcept nogil:
    cdef Py_ssize_t i
    cdef double width = s.targets[stop - 1] - s.targets[first]
    if tries and stop - first > 1.25 * FR_NODES and width > 1e-300:
        if not interpolate(s, first, stop):
            i = first + count_below(s.targets + first, stop - first, s.targets[first], width / 2)
            fit_range(s, first, i, tries - 1)
            fit_range(s, i, stop, tries - 1)
        return
    for i in range(first, stop):
        if i > first and s.targets[i] == s.targets[i - 1]:
            s.values[i] = s.values[i - 1]
        else:
            s.values[i] = fit_at(s, s.targets[i], 0, -1).value


cdef Status fit_targets(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Smoother* s = <const Smoother*> job
    cdef Py_ssize_t i, first = index * s.per_task, stop = min(first + s.per_task, s.m)
    cdef LocalFit fit
    if s.targets == NULL:
        for i in range(first, stop):
            fit = fit_at(s, s.line.x[i], 0, i)
            s.values[i], s.precisions[i] = fit.value, fit.precision if fit.degree == s.degree else 0
    elif s.kernel != FR_GAUSSIAN:
        fit_range(s, first, stop, 0)
    else:
        while first < stop:
            i = first + count_below(s.targets + first, stop - first, s.targets[first], s.bandwidth)
            fit_range(s, first, i, 4)
            first = i
    return OK


def smooth(x, w, wy, tree, int kernel, int degree, double bandwidth, double cutoff, targets):
    """(fits at ascending targets, None), or for None (leave-one-out fits, their precisions).

    The Gaussian ignores points that weigh under e^-cutoff of those that the fit needs.
    """
    cdef Py_ssize_t m = len(x if targets is None else targets)
    values, precisions = np.empty(m), np.empty(m) if targets is None else None
    cdef Smoother s = Smoother(as_line(x, w, wy, tree), kernel, degree, bandwidth, cutoff, m,
                               min(max(m // 8, 64), 16384), doubles(targets), doubles(values),
                               doubles(precisions))
    cdef double solves = m  # the other targets cost only the terms of a series
    if kernel == FR_GAUSSIAN and s.targets and m:
        solves = min(solves, FR_NODES * (1 + (s.targets[m - 1] - s.targets[0]) / bandwidth))
    cdef int threads = threads_for(500.0 * solves + 15.0 * m)
    with nogil:
        status = parallel_for(ceil_div(m, s.per_task), threads, fit_targets, &s)
    check(status)
    return values, precisions
