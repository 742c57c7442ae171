/* Inner loops in double-double arithmetic: a number is an unevaluated sum hi + lo, good to about
 * 30 digits. Blocks are as in block.h. Sums are returned without normalising hi against lo. */
#ifndef FR_PRECISE_H
#define FR_PRECISE_H

#include "dispatch.h"

/* The upper triangle of (hi, lo) += blockᵀ·block. `norms` is scratch for m doubles. */
FR_DECLARE(void, fr_precise_gram,
           (const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, double *norms,
            double *hi, double *lo));
#define fr_precise_gram(...) FR_CHOSEN(fr_precise_gram)(__VA_ARGS__)

/* (hi, lo) = y - intercept - block·v, normalised. y may be NULL, for zeros. */
FR_DECLARE(void, fr_precise_residual,
           (const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, const double *v,
            double intercept, const double *y, double *hi, double *lo));
#define fr_precise_residual(...) FR_CHOSEN(fr_precise_residual)(__VA_ARGS__)

/* (hi, lo) *= weight, row by row. A zero weight gives zero whatever it multiplies. */
FR_DECLARE(void, fr_precise_weigh, (ptrdiff_t rows, const double *weight, double *hi, double *lo));
#define fr_precise_weigh(...) FR_CHOSEN(fr_precise_weigh)(__VA_ARGS__)

/* (*hi, *lo) += a·b for vectors of any length. a_lo may be NULL, for zeros. */
FR_DECLARE(void, fr_precise_dot,
           (ptrdiff_t n, const double *a_hi, const double *a_lo, const double *b_hi,
            const double *b_lo, double *hi, double *lo));
#define fr_precise_dot(...) FR_CHOSEN(fr_precise_dot)(__VA_ARGS__)

#endif
