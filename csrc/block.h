/* Inner loops on a block: m columns of doubles, `ld` apart, each padded with zeros to `rows`,
 * a multiple of FR_PADDING. Vectors with one entry per row are padded likewise. */
#ifndef FR_BLOCK_H
#define FR_BLOCK_H

#include "dispatch.h"

#define FR_PADDING 8

/* `count` contiguous rows of m floats or doubles, less `shift` unless that is NULL. Row i begins
 * stride·(index ? index[i] : i) bytes after `start`. If `transposed`, these rows are columns of
 * X, so that the shift has a value for each. */
typedef struct {
    const char *start;
    ptrdiff_t stride;
    const ptrdiff_t *index;
    int is_float, transposed;
    ptrdiff_t count, m;
    const double *shift;
} fr_rows;

/* out = start + x·v and out += xᵀ·r, without a copy. Both spoil the padding that `out` needs. */
FR_DECLARE(void, fr_dot_rows, (const fr_rows *x, const double *v, double start, double *out));
#define fr_dot_rows(...) FR_CHOSEN(fr_dot_rows)(__VA_ARGS__)
FR_DECLARE(void, fr_combine_rows, (const fr_rows *x, const double *r, double *out));
#define fr_combine_rows(...) FR_CHOSEN(fr_combine_rows)(__VA_ARGS__)

/* block = x, which is not transposed. Padding is not set. */
FR_DECLARE(void, fr_pack_rows, (const fr_rows *x, double *block, ptrdiff_t ld));
#define fr_pack_rows(...) FR_CHOSEN(fr_pack_rows)(__VA_ARGS__)

/* The same from contiguous columns, `stride` bytes apart. */
FR_DECLARE(void, fr_pack_columns,
           (const char *source, ptrdiff_t stride, int is_float, ptrdiff_t count, ptrdiff_t m,
            const double *shift, double *block, ptrdiff_t ld));
#define fr_pack_columns(...) FR_CHOSEN(fr_pack_columns)(__VA_ARGS__)

/* block[i, j] *= factor[i] */
FR_DECLARE(void, fr_scale_rows,
           (double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, const double *factor));
#define fr_scale_rows(...) FR_CHOSEN(fr_scale_rows)(__VA_ARGS__)

/* out = start + block·v */
FR_DECLARE(void, fr_matvec,
           (const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, const double *v,
            double start, double *out));
#define fr_matvec(...) FR_CHOSEN(fr_matvec)(__VA_ARGS__)

/* out += blockᵀ·r */
FR_DECLARE(void, fr_rmatvec,
           (const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, const double *r,
            double *out));
#define fr_rmatvec(...) FR_CHOSEN(fr_rmatvec)(__VA_ARGS__)

/* Memory that will be read next: `runs` stretches of `bytes` bytes, `stride` apart. */
typedef struct {
    const char *start;
    ptrdiff_t stride, bytes, runs;
} fr_ahead;

/* The upper triangle of gram (m x m, column-major) += blockᵀ·block, while prefetching `ahead`. */
FR_DECLARE(void, fr_gram,
           (const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, double *gram,
            fr_ahead ahead));
#define fr_gram(...) FR_CHOSEN(fr_gram)(__VA_ARGS__)

/* Widen *highest and *negated_lowest to cover x over the rows of positive weight. Both become
 * infinite if any x is not finite. */
FR_DECLARE(void, fr_extend_range,
           (ptrdiff_t rows, const double *x, const double *weight, double *highest,
            double *negated_lowest));
#define fr_extend_range(...) FR_CHOSEN(fr_extend_range)(__VA_ARGS__)

/* Σx, a·b, y += alpha·x and out = √x for vectors of any length, without BLAS's cost per call. */
FR_DECLARE(double, fr_sum, (ptrdiff_t n, const double *x));
#define fr_sum(...) FR_CHOSEN(fr_sum)(__VA_ARGS__)
FR_DECLARE(double, fr_dot, (ptrdiff_t n, const double *a, const double *b));
#define fr_dot(...) FR_CHOSEN(fr_dot)(__VA_ARGS__)
FR_DECLARE(void, fr_axpy, (ptrdiff_t n, double alpha, const double *x, double *y));
#define fr_axpy(...) FR_CHOSEN(fr_axpy)(__VA_ARGS__)
FR_DECLARE(void, fr_sqrt, (ptrdiff_t n, const double *x, double *out));
#define fr_sqrt(...) FR_CHOSEN(fr_sqrt)(__VA_ARGS__)

#endif
