# What grouped, stacked and rolling fits share. csrc/many_fits.h documents the inner loops.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t

from fastreg._kernels.linear.normal_equations cimport System


cdef extern from "many_fits.h" nogil:
    enum:
        FR_WEIGHT, FR_DISCOUNTED_ROWS, FR_MEAN, FR_MEAN_LOW, FR_EXTENT, FR_SCATTER, FR_BATCH
        FR_STRETCH, FR_UNPROVEN, FR_TILE, FR_TILES
    const double FR_LEAST_FREEDOM
    ptrdiff_t fr_width(ptrdiff_t m)
    ptrdiff_t fr_line(ptrdiff_t m, ptrdiff_t line)
    ptrdiff_t fr_summary_size(ptrdiff_t m, bint precise)
    double fr_unit(double extent)

    ctypedef struct fr_fits:
        ptrdiff_t p
        bint fit_intercept
        double alpha, min_rows
        double* coef
        double* intercept
        double* se
        double* intercept_se
        int32_t* rank
        int32_t* nobs

    void fr_solve_batch(const fr_fits* fits, ptrdiff_t first, ptrdiff_t count, const double* batch,
                        double* scratch)


# The arrays of a ManyFits, to be filled.
cdef fr_fits fits_of(object result, double alpha, double min_rows) except *

# `size` zeros for each thread, aligned to 64 bytes if size is a multiple of 8.
cdef object aligned_zeros(Py_ssize_t threads, Py_ssize_t size)

# Finish a fit whose coefficients the solved system has written: set its rank, move it to the
# shortest solution and, if wanted, find its standard errors. `rows` is the number of observations,
# `residual_norm` is √(Σw·residual²), and `scratch` is as large as a summary.
cdef void finish_fit(System* system, const fr_fits* fits, Py_ssize_t index, double rows,
                     double residual_norm, double* scratch) noexcept nogil
