/* Copy rows of the caller's matrix into a block: widen, transpose and shift in one step. */
#include "block.h"
#include "vector.h"

INLINE vec load_some(const char *from, ptrdiff_t at, int is_float, int count) {
    if (is_float)
        return count == LANES ? load_floats((const float *)from + at)
                              : load_first_floats((const float *)from + at, count);
    return count == LANES ? load((const double *)from + at)
                          : load_first((const double *)from + at, count);
}

INLINE void pack_square(const char *const row[LANES], ptrdiff_t ahead, ptrdiff_t j, int is_float,
                        int width, const double *shift, double *to, ptrdiff_t ld) {
    vec v[LANES];
    UNROLL for (int k = 0; k < LANES; k++) {
        v[k] = load_some(row[k], j, is_float, width);
        __builtin_prefetch(row[k] + j * (is_float ? 4 : 8) + ahead, 0, 2);
    }
    transpose(v);
    UNROLL for (int k = 0; k < LANES; k++) {
        if (k < width) store(to + (j + k) * ld, shift ? v[k] - shift[j + k] : v[k]);
    }
}

INLINE void pack_rows(const char *source, ptrdiff_t stride, const ptrdiff_t *index, int is_float,
                      ptrdiff_t count, ptrdiff_t m, const double *shift, double *block,
                      ptrdiff_t ld) {
    /* The hardware does not foresee a walk along several rows at once. */
    ptrdiff_t ahead = index ? 0 : stride * (LANES + 4096 / (labs(stride) + 1));
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const char *row[LANES];
        UNROLL for (int k = 0; k < LANES; k++) {
            ptrdiff_t at = i + k < count ? i + k : i;
            row[k] = source + stride * (index ? index[at] : at);
            if (index && at + 16 < count) __builtin_prefetch(source + stride * index[at + 16]);
        }
        ptrdiff_t j = 0;
        for (; j + LANES <= m; j += LANES)
            pack_square(row, ahead, j, is_float, LANES, shift, block + i, ld);
        if (j < m) pack_square(row, ahead, j, is_float, (m - j) % LANES, shift, block + i, ld);
    }
}

void FR_BUILD(fr_pack_rows)(const char *source, ptrdiff_t stride, const ptrdiff_t *index,
                            int is_float, ptrdiff_t count, ptrdiff_t m, const double *shift,
                            double *block, ptrdiff_t ld) {
    if (is_float)
        pack_rows(source, stride, index, 1, count, m, shift, block, ld);
    else
        pack_rows(source, stride, index, 0, count, m, shift, block, ld);
}

INLINE void pack_columns(const char *source, ptrdiff_t stride, int is_float, ptrdiff_t count,
                         ptrdiff_t m, const double *shift, double *block, ptrdiff_t ld) {
    for (ptrdiff_t j = 0; j < m; j++, source += stride, block += ld) {
        vec centre = splat(shift ? shift[j] : 0);
        ptrdiff_t i = 0;
        for (; i + LANES <= count; i += LANES)
            store(block + i, load_some(source, i, is_float, LANES) - centre);
        if (i < count)
            store(block + i, load_some(source, i, is_float, (count - i) % LANES) - centre);
    }
}

void FR_BUILD(fr_pack_columns)(const char *source, ptrdiff_t stride, int is_float, ptrdiff_t count,
                               ptrdiff_t m, const double *shift, double *block, ptrdiff_t ld) {
    if (is_float)
        pack_columns(source, stride, 1, count, m, shift, block, ld);
    else
        pack_columns(source, stride, 0, count, m, shift, block, ld);
}
