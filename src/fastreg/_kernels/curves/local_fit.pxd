# What the smoothers of one and of several predictors share: csrc/smoothing.h, and the local solve.
from libc.math cimport fabs
from libc.stddef cimport ptrdiff_t

from fastreg._kernels.cholesky cimport cholesky, forward_solve
from fastreg._kernels.simd cimport fr_dot


cdef extern from "smoothing.h" nogil:
    enum: FR_GAUSSIAN, FR_EPANECHNIKOV, FR_TRICUBE, FR_BOX, FR_NODES, FR_CELL_NODES, FR_LEAF
    ctypedef struct fr_points:
        const double* x
        const double* w
        const double* wy
        ptrdiff_t n
        double origin, scale, shift
    void fr_summarise(int count, const fr_points* points, const double* transform, double* out)
    void fr_cell_moments(const fr_points* points, double* moments, double* counts)
    void fr_line_sums(int kernel, int degree, int count, const fr_points* points, double offset,
                      double root, double* sums)
    void fr_chebyshev_series(ptrdiff_t n, const double* t, double origin, double scale,
                             const double* coef, double* out)
    void fr_box_distances(ptrdiff_t n, ptrdiff_t p, const double* low, const double* high,
                          const double* anchor, const double* beyond, const double* scale,
                          double* out)
    void fr_leaf_basis(int kernel, int degree, ptrdiff_t p, const double* leaf,
                       const double* squares, double shift, double limit, const double* centre,
                       const double* scale, double* basis, ptrdiff_t ld, double* weight)
    void fr_basis_sums(ptrdiff_t rows, ptrdiff_t m, const double* basis, ptrdiff_t ld,
                       const double* weight, double* sums)
    double fr_least(ptrdiff_t n, const double* values)


cdef enum:
    TRUSTED_REACH = 8  # Gaussian bandwidths from the nearest point, past which no slope is used


cdef struct LocalFit:
    double value
    double precision  # the weight at the target that would move the value halfway to its response
    int degree  # the one that was used


cdef inline bint is_unresolved(void* diagonal, const double* R, Py_ssize_t ld, Py_ssize_t j,
                               double pivot) noexcept nogil:
    return not pivot > 1e-11 * (<double*> diagonal)[j]


cdef inline LocalFit solve_local(Py_ssize_t p, Py_ssize_t terms, double* sums, Py_ssize_t ld,
                                 double* response, double* target, double* scratch) noexcept nogil:
    """The fit of the highest degree that the points determine at the target; -1 if there is none.

    The terms of p predictors are in order of degree, so that each lower degree has a leading block
    of the same factor. `target` holds their values there. All arrays are overwritten.
    """
    cdef LocalFit fit = LocalFit(0, 0, -1)
    cdef Py_ssize_t i, j
    cdef double size, missed
    for j in range(terms):
        scratch[j] = sums[j * ld + j]
    cholesky(terms, sums, ld, is_unresolved, scratch)
    for j in range(terms):
        scratch[j] = target[j]
    forward_solve(terms, sums, ld, response)
    forward_solve(terms, sums, ld, target)
    for j in range(terms):
        if sums[j * ld + j] == 0:  # harmless only if the target obeys the same dependence
            missed, size = scratch[j], fabs(scratch[j])
            for i in range(j):
                missed -= sums[j * ld + i] * target[i]
                size += fabs(sums[j * ld + i] * target[i])
            if not fabs(missed) <= 1e-6 * size:
                break
        if j == 0 or j == p or j == terms - 1:
            fit = LocalFit(fr_dot(j + 1, target, response), 1 / fr_dot(j + 1, target, target),
                           fit.degree + 1)
    return fit
