/* Inner loops of coordinate descent, on vectors of any length unless stated. */
#ifndef FR_DESCENT_H
#define FR_DESCENT_H

#include <stdint.h>

#include "dispatch.h"

#define FR_SKETCH_PADDING 16
#define FR_SIDES 16

/* y += alpha·w·x */
FR_DECLARE(void, fr_weighted_axpy,
           (ptrdiff_t n, double alpha, const double *w, const double *x, double *y));
#define fr_weighted_axpy(...) FR_CHOSEN(fr_weighted_axpy)(__VA_ARGS__)

/* (x, y) = (c·x + s·y, c·y - s·x) */
FR_DECLARE(void, fr_rotate, (ptrdiff_t n, double c, double s, double *x, double *y));
#define fr_rotate(...) FR_CHOSEN(fr_rotate)(__VA_ARGS__)

/* Returns Σw(x - mean)², where *mean = Σwx / weight. w is NULL for ones. */
FR_DECLARE(double, fr_centred_squares,
           (ptrdiff_t n, const double *x, const double *w, double weight, double *mean));
#define fr_centred_squares(...) FR_CHOSEN(fr_centred_squares)(__VA_ARGS__)

/* Round 2·words finite values to 16-bit multiples of a step, which is returned. Word i holds x[i]
 * in its low half and x[words + i] in the whole, as 16 bits and a fraction. `words` is a multiple
 * of FR_SKETCH_PADDING. */
FR_DECLARE(double, fr_sketch, (ptrdiff_t words, const double *x, int32_t *sketch));
#define fr_sketch(...) FR_CHOSEN(fr_sketch)(__VA_ARGS__)

/* The product of those multiples with v. Its rounding error is below 0.2·Σ|v|. */
FR_DECLARE(double, fr_sketch_dot, (ptrdiff_t words, const int32_t *sketch, const float *v));
#define fr_sketch_dot(...) FR_CHOSEN(fr_sketch_dot)(__VA_ARGS__)

/* out = aᵀb, for `left` and `right` columns that are `ld` apart and padded with zeros to `rows`, a
 * multiple of 8. With few columns in b, BLAS would spend half its time packing a. */
FR_DECLARE(void, fr_cross,
           (ptrdiff_t rows, const double *a, ptrdiff_t left, const double *b, ptrdiff_t right,
            ptrdiff_t ld, double *out, ptrdiff_t ld_out));
#define fr_cross(...) FR_CHOSEN(fr_cross)(__VA_ARGS__)

/* b = L⁻¹b, for a column-major lower triangle and a row-major b of FR_SIDES columns. */
FR_DECLARE(void, fr_forward_solves, (ptrdiff_t size, const double *L, ptrdiff_t ld, double *b));
#define fr_forward_solves(...) FR_CHOSEN(fr_forward_solves)(__VA_ARGS__)

/* y[i] += w[i]·Σ factors[k]·columns[k][start + i] for i < n. w is NULL for ones. */
FR_DECLARE(void, fr_add_columns,
           (ptrdiff_t n, ptrdiff_t count, const double *const *columns, ptrdiff_t start,
            const double *factors, const double *w, double *y));
#define fr_add_columns(...) FR_CHOSEN(fr_add_columns)(__VA_ARGS__)

/* out[k] -= columns[k]·v */
FR_DECLARE(void, fr_subtract_dots,
           (ptrdiff_t n, ptrdiff_t count, const double *const *columns, const double *v,
            double *out));
#define fr_subtract_dots(...) FR_CHOSEN(fr_subtract_dots)(__VA_ARGS__)

#endif
