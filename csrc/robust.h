/* Inner loops of the robust fits, on padded vectors as in block.h. */
#ifndef FR_ROBUST_H
#define FR_ROBUST_H

#include "dispatch.h"

/* inlier[i] = 1 if the absolute or squared residuals y - (products + intercept), added over the
 * targets, are at most the threshold, and otherwise 0. Returns the number of ones. */
FR_DECLARE(double, fr_mark_inliers,
           (ptrdiff_t rows, ptrdiff_t targets, ptrdiff_t ld, const double *y,
            const double *products, const double *intercept, int squared, double threshold,
            double *inlier));
#define fr_mark_inliers(...) FR_CHOSEN(fr_mark_inliers)(__VA_ARGS__)

/* sums += Σ residual², Σ(y - centre) and Σ(y - centre)² over the inliers, for one target. */
FR_DECLARE(void, fr_inlier_sums,
           (ptrdiff_t rows, const double *inlier, const double *y, const double *products,
            double intercept, double centre, double *sums));
#define fr_inlier_sums(...) FR_CHOSEN(fr_inlier_sums)(__VA_ARGS__)

/* Copy the values from low to high to `out`, which has room for n, and return their number; count
 * those under low in *below. The values are y, or with `distances` |y - centre|. */
FR_DECLARE(ptrdiff_t, fr_values_between,
           (ptrdiff_t n, const double *y, int distances, double centre, double low, double high,
            ptrdiff_t *below, double *out));
#define fr_values_between(...) FR_CHOSEN(fr_values_between)(__VA_ARGS__)

/* With r = y - eta and the score t = r / scale clipped to ±epsilon: eta becomes w·t, `cross` becomes
 * curvature·t for the inliers, and `curvature` is w / scale for them and damping·w·epsilon / |r| for
 * the outliers. sums += Σw·t·(2r - t·scale), Σw·t², Σcross·t, and the inliers' Σcurvature·y². */
FR_DECLARE(void, fr_huber_terms,
           (ptrdiff_t rows, const double *y, const double *weight, double scale, double epsilon,
            double damping, double *eta, double *cross, double *curvature, double *sums));
#define fr_huber_terms(...) FR_CHOSEN(fr_huber_terms)(__VA_ARGS__)

#endif
