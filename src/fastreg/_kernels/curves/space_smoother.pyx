"""Local polynomial fits on several predictors, over leaves of close points with bounding boxes.

Distances are measured from the anchor, the target's projection on the box around all points, so
that a remote target does not round their differences away.
"""
import numpy as np

from libc.math cimport INFINITY, exp
from libc.string cimport memset

from fastreg._kernels.curves.local_fit cimport (
    FR_GAUSSIAN, FR_LEAF, TRUSTED_REACH, LocalFit, fr_basis_sums, fr_box_distances, fr_leaf_basis,
    fr_least, solve_local,
)
from fastreg._kernels.design cimport doubles
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.sizes cimport cache_aligned, ceil_div, round_up
from fastreg._kernels.threads cimport OK, Status, check, parallel_for, threads_for

cdef enum:
    ROWS = 4 * FR_LEAF  # of the basis, summed at a time
    LD = ROWS + 8
    PER_TASK = 8


cdef struct Smoother:
    Py_ssize_t p, n_leaves, n_boxes, terms, m, room
    const double* leaves  # as in csrc/smoothing.h
    const double* boxes  # 2 x p x n_boxes: the low corners, then the high ones
    const double* scale  # 1 / bandwidth
    int kernel, degree
    double cutoff
    const double* anchors  # m x p
    const double* beyond  # m x p: (target - anchor)·scale; NULL to leave each point out in turn
    double* values
    double* precisions
    double* scratch  # `room` for each worker


cdef inline const double* leaf_at(const Smoother* s, Py_ssize_t k) noexcept nogil:
    return s.leaves + k * (s.p + 2) * FR_LEAF


cdef double measure(const Smoother* s, Py_ssize_t k, const double* anchor, const double* beyond,
                    Py_ssize_t skip, double* squares) noexcept nogil:
    """Fill in leaf k's squared distances, and return the least."""
    cdef const double* leaf = leaf_at(s, k)
    cdef Py_ssize_t i
    squares += k * FR_LEAF
    fr_box_distances(FR_LEAF, s.p, leaf, leaf, anchor, beyond, s.scale, squares)
    if k == s.n_leaves - 1:
        for i in range(FR_LEAF):
            if leaf[s.p * FR_LEAF + i] == 0:  # padding
                squares[i] = INFINITY
    if 0 <= skip - k * FR_LEAF < FR_LEAF:
        squares[skip - k * FR_LEAF] = INFINITY
    return fr_least(FR_LEAF, squares)


cdef inline Py_ssize_t position(const double* values, Py_ssize_t n, double wanted) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n - 1 and values[i] != wanted:
        i += 1
    return i


cdef LocalFit fit_at(const Smoother* s, const double* anchor, const double* beyond, Py_ssize_t skip,
                     double* bounds) noexcept nogil:
    cdef Py_ssize_t j, k, at, rows = 0, p = s.p, terms = s.terms
    cdef double* squares = bounds + s.n_boxes
    cdef double* weight = squares + s.n_leaves * FR_LEAF
    cdef double* basis = weight + LD
    cdef double* sums = basis + (terms + 1) * LD
    cdef double* target = sums + (terms + 1) * (terms + 1)
    cdef double* centre = target + terms
    cdef bint gaussian = s.kernel == FR_GAUSSIAN
    cdef double outside = fr_dot(p, beyond, beyond), limit = 2 * s.cutoff if gaussian else 1
    cdef int degree = s.degree

    fr_box_distances(s.n_boxes, p, s.boxes, s.boxes + p * s.n_boxes, anchor, beyond, s.scale,
                     bounds)
    cdef Py_ssize_t best = position(bounds, s.n_leaves, fr_least(s.n_boxes, bounds))
    cdef double least = measure(s, best, anchor, beyond, skip, squares)
    for k in range(s.n_leaves):
        if bounds[k] <= least + (limit if gaussian else 0) or bounds[k] + outside <= limit:
            bounds[k] = measure(s, k, anchor, beyond, skip, squares)
            if bounds[k] < least:
                best, least = k, bounds[k]
    cdef const double* nearest = leaf_at(s, best) + position(squares + best * FR_LEAF, FR_LEAF,
                                                             least)
    if gaussian and least + outside > TRUSTED_REACH * TRUSTED_REACH:
        degree, terms = 0, 1

    # Centred on the nearest point, which then cannot swamp the others in the higher sums.
    for j in range(p):
        centre[j] = nearest[j * FR_LEAF]
    cdef double shift = -least if gaussian else outside
    memset(sums, 0, (terms + 1) * (terms + 1) * sizeof(double))
    for k in range(s.n_leaves):
        if bounds[k] + shift <= limit and bounds[k] <= least + limit:
            fr_leaf_basis(s.kernel, degree, p, leaf_at(s, k), squares + k * FR_LEAF, shift, limit,
                          centre, s.scale, basis + rows, LD, weight + rows)
            rows += FR_LEAF
        if rows == ROWS or (rows and k == s.n_leaves - 1):
            fr_basis_sums(rows, terms + 1, basis, LD, weight, sums)
            rows = 0

    target[0], at = 1, p + 1
    for j in range(p if degree else 0):
        target[1 + j] = (anchor[j] - centre[j]) * s.scale[j] + beyond[j]
    for j in range(p if degree > 1 else 0):
        for k in range(j, p):
            target[at] = target[1 + j] * target[1 + k]
            at += 1
    cdef LocalFit fit = solve_local(p, terms, sums, terms + 1, sums + terms * (terms + 1), target,
                                    basis)
    if fit.degree < 0:
        fit.value = nearest[(p + 1) * FR_LEAF]
    elif gaussian:
        fit.precision *= exp(-0.5 * (least + outside))
    return fit


cdef Status fit_targets(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Smoother* s = <const Smoother*> job
    cdef double* zeros = s.scratch + worker * s.room
    cdef Py_ssize_t i
    cdef LocalFit fit
    for i in range(index * PER_TASK, min((index + 1) * PER_TASK, s.m)):
        fit = fit_at(s, s.anchors + i * s.p, s.beyond + i * s.p if s.beyond else zeros,
                     -1 if s.beyond else i, zeros + round_up(s.p, 8))
        s.values[i], s.precisions[i] = fit.value, fit.precision if fit.degree == s.degree else 0
    return OK


def smooth(leaves, boxes, scale, int kernel, int degree, Py_ssize_t terms, double cutoff, anchors,
           beyond):
    """The fits at the targets, and their precisions."""
    cdef Py_ssize_t m = len(anchors), p = len(scale), n_leaves = len(leaves)
    cdef Py_ssize_t n_boxes = boxes.shape[2]
    cdef Py_ssize_t room = 2 * p + 8 + n_boxes + n_leaves * FR_LEAF + (terms + 2) * (LD + terms + 1)
    cdef int threads = threads_for(1.0 * m * n_leaves * FR_LEAF * (p + terms))
    values, precisions, scratch = np.empty(m), np.empty(m), np.zeros(threads * (room + 8) + 8)
    cdef double* aligned = cache_aligned(doubles(scratch))
    cdef Smoother s = Smoother(p, n_leaves, n_boxes, terms, m, round_up(room, 8), doubles(leaves),
                               doubles(boxes), doubles(scale), kernel, degree, cutoff,
                               doubles(anchors), doubles(beyond), doubles(values),
                               doubles(precisions), aligned)
    with nogil:
        status = parallel_for(ceil_div(m, PER_TASK), threads, fit_targets, &s)
    check(status)
    return values, precisions
