/* Inner loops of kernel regression. Distances are in bandwidths. */
#ifndef FR_SMOOTHING_H
#define FR_SMOOTHING_H

#include "dispatch.h"

enum { FR_GAUSSIAN, FR_EPANECHNIKOV, FR_TRICUBE, FR_BOX };
enum { FR_NODES = 16, FR_CELL_NODES = 8, FR_LEAF = 64 };

/* n points on a line at u = (x - origin)·scale + shift, with weights w and weighted responses wy. */
typedef struct {
    const double *x, *w, *wy;
    ptrdiff_t n;
    double origin, scale, shift;
} fr_points;

/* For points with -1 <= u <= 1, and T the first FR_NODES Chebyshev polynomials:
 * out = transform·Σ w·T(u), then transform·Σ wy·T(u). transform is square and column-major. */
FR_DECLARE(void, fr_summarise,
           (int count, const fr_points *points, const double *transform, double *out));
#define fr_summarise(...) FR_CHOSEN(fr_summarise)(__VA_ARGS__)

/* A point belongs to cell floor(u) >= 0. Each cell has 2·FR_CELL_NODES moments, to which are added
 * w·T(v) and wy·T(v), where v runs from -1 to 1 across the cell; and a count. */
FR_DECLARE(void, fr_cell_moments, (const fr_points *points, double *moments, double *counts));
#define fr_cell_moments(...) FR_CHOSEN(fr_cell_moments)(__VA_ARGS__)

/* Add the normal equations of the basis 1, u, u·(u - root), up to `degree`, for a target at
 * u = -offset. sums is 3 x 4, column-major: an upper triangle, then the right-hand side.
 * All points lie within the kernel's support; the Gaussian is scaled to be 1 at u = 0. */
FR_DECLARE(void, fr_line_sums,
           (int kernel, int degree, int count, const fr_points *points, double offset, double root,
            double *sums));
#define fr_line_sums(...) FR_CHOSEN(fr_line_sums)(__VA_ARGS__)

/* out = Σ coef[k]·T_k((t - origin)·scale - 1) over FR_NODES terms. */
FR_DECLARE(void, fr_chebyshev_series,
           (ptrdiff_t n, const double *t, double origin, double scale, const double *coef,
            double *out));
#define fr_chebyshev_series(...) FR_CHOSEN(fr_chebyshev_series)(__VA_ARGS__)

/* For n boxes (a multiple of 8) with p rows of `low` and of `high` corners, or points if the two
 * are the same: the squared distance from the target anchor + beyond / scale, less ‖beyond‖². */
FR_DECLARE(void, fr_box_distances,
           (ptrdiff_t n, ptrdiff_t p, const double *low, const double *high, const double *anchor,
            const double *beyond, const double *scale, double *out));
#define fr_box_distances(...) FR_CHOSEN(fr_box_distances)(__VA_ARGS__)

/* A leaf is p rows of FR_LEAF coordinates, a row of weights and a row of responses. Fill `basis`
 * with the monomials of (x - centre)·scale up to `degree`, then the response, in columns `ld`
 * apart; and `weight` with the weights times the kernel at squared distance squares + shift,
 * or zero where that exceeds `limit`. */
FR_DECLARE(void, fr_leaf_basis,
           (int kernel, int degree, ptrdiff_t p, const double *leaf, const double *squares,
            double shift, double limit, const double *centre, const double *scale, double *basis,
            ptrdiff_t ld, double *weight));
#define fr_leaf_basis(...) FR_CHOSEN(fr_leaf_basis)(__VA_ARGS__)

/* The upper triangle of sums (m x m, column-major) += basisᵀ·diag(weight)·basis, apart from its
 * last entry. rows is a multiple of FR_LEAF. */
FR_DECLARE(void, fr_basis_sums,
           (ptrdiff_t rows, ptrdiff_t m, const double *basis, ptrdiff_t ld, const double *weight,
            double *sums));
#define fr_basis_sums(...) FR_CHOSEN(fr_basis_sums)(__VA_ARGS__)

/* The least of n values (a multiple of 8). */
FR_DECLARE(double, fr_least, (ptrdiff_t n, const double *values));
#define fr_least(...) FR_CHOSEN(fr_least)(__VA_ARGS__)

#endif
