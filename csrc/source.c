/* Loops that read the caller's matrix, widening and shifting it as they go. */
#include "block.h"
#include "vector.h"

enum { FLOATS = 1, TRANSPOSED = 2 }; /* the bits of a form */
enum { AT_ONCE = REGISTERS / 4 };    /* rows in a combination */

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

/* The hardware does not foresee a walk along several rows at once. */
INLINE ptrdiff_t bytes_ahead(const fr_rows *x) {
    if (x->m > 1024) return 512;
    return x->index ? 0 : x->stride * (LANES + 4096 / (labs(x->stride) + 1));
}

/* `height` rows from the i-th on. Those past the end repeat the i-th. */
INLINE void find_rows(const fr_rows *x, ptrdiff_t i, int height, const char **row) {
    UNROLL for (int k = 0; k < height; k++) {
        ptrdiff_t at = i + k < x->count ? i + k : i;
        row[k] = x->start + x->stride * (x->index ? x->index[at] : at);
        if (x->index && at + 16 < x->count)
            __builtin_prefetch(x->start + x->stride * x->index[at + 16]);
    }
}

INLINE void pack_rows(fr_rows x, int is_float, double *block, ptrdiff_t ld) {
    ptrdiff_t ahead = bytes_ahead(&x), m = x.m;
    const double *shift = x.shift;
    for (ptrdiff_t i = 0; i < x.count; i += LANES) {
        const char *row[LANES];
        find_rows(&x, i, LANES, row);
        ptrdiff_t j = 0;
        for (; j + LANES <= m; j += LANES)
            pack_square(row, ahead, j, is_float, LANES, shift, block + i, ld);
        if (j < m) pack_square(row, ahead, j, is_float, (m - j) % LANES, shift, block + i, ld);
    }
}

void FR_BUILD(fr_pack_rows)(const fr_rows *x, double *block, ptrdiff_t ld) {
    if (x->is_float)
        pack_rows(*x, 1, block, ld);
    else
        pack_rows(*x, 0, block, ld);
}

/* Values j … j + width - 1 of a row, less their shift or the row's own. */
INLINE vec shifted(const fr_rows *x, int form, const char *row, vec own, ptrdiff_t j, int width) {
    vec value = load_some(row, j, form & FLOATS, width);
    if (form & TRANSPOSED) return value - own;
    return x->shift ? value - load_some((const char *)x->shift, j, 0, width) : value;
}

INLINE vec own_shift(const fr_rows *x, int form, ptrdiff_t i) {
    return splat(form & TRANSPOSED && x->shift && i < x->count ? x->shift[i] : 0);
}

INLINE void dot_rows(fr_rows x, int form, const double *v, double start, double *out) {
    ptrdiff_t ahead = bytes_ahead(&x), whole = x.m / LANES * LANES;
    for (ptrdiff_t i = 0; i < x.count; i += LANES) {
        const char *row[LANES];
        vec own[LANES], sum[LANES] = {0};
        find_rows(&x, i, LANES, row);
        UNROLL for (int k = 0; k < LANES; k++) own[k] = own_shift(&x, form, i + k);
        for (ptrdiff_t j = 0; j < whole; j += LANES) {
            UNROLL for (int k = 0; k < LANES; k++) {
                vec value = shifted(&x, form, row[k], own[k], j, LANES);
                sum[k] = multiply_add(value, load(v + j), sum[k]);
                __builtin_prefetch(row[k] + j * (form & FLOATS ? 4 : 8) + ahead, 0, 2);
            }
        }
        if (whole < x.m) {
            UNROLL for (int k = 0; k < LANES; k++) {
                vec value = shifted(&x, form, row[k], own[k], whole, x.m % LANES);
                sum[k] = multiply_add(value, load_first(v + whole, x.m % LANES), sum[k]);
            }
        }
        store(out + i, start + totals(sum));
    }
}

INLINE void add_rows(const fr_rows *x, int form, const char *const *row, const vec *own,
                     const vec *factor, ptrdiff_t j, int width, double *out) {
    vec sum = load(out + j); /* in the order of fr_matvec, so that a copy changes no bit */
    UNROLL for (int k = 0; k < AT_ONCE; k++)
        sum = multiply_add(shifted(x, form, row[k], own[k], j, width), factor[k], sum);
    store(out + j, sum);
}

INLINE void combine_rows(fr_rows x, int form, const double *r, double *out) {
    ptrdiff_t size = form & FLOATS ? 4 : 8;
    ptrdiff_t next_block = form & TRANSPOSED ? x.m * size : x.index ? 0 : x.count * x.stride;
    for (ptrdiff_t i = 0; i < x.count; i += AT_ONCE) {
        const char *row[AT_ONCE];
        vec own[AT_ONCE], factor[AT_ONCE];
        find_rows(&x, i, AT_ONCE, row);
        UNROLL for (int k = 0; k < AT_ONCE; k++) {
            own[k] = own_shift(&x, form, i + k);
            factor[k] = splat(i + k < x.count ? r[i + k] : 0);
        }
        ptrdiff_t j = 0;
        for (; j + LANES <= x.m; j += LANES) {
            add_rows(&x, form, row, own, factor, j, LANES, out);
            UNROLL for (int k = 0; k < AT_ONCE; k++)
                __builtin_prefetch(row[k] + j * size + next_block, 0, 2);
        }
        if (j < x.m) add_rows(&x, form, row, own, factor, j, x.m % LANES, out);
    }
}

#define FOR_EACH_FORM(function, x, ...) \
    UNROLL for (int form = 0; form < 4; form++) { \
        if (form == FLOATS * x->is_float + TRANSPOSED * x->transposed) \
            function(*x, form, __VA_ARGS__); \
    }

void FR_BUILD(fr_dot_rows)(const fr_rows *x, const double *v, double start, double *out) {
    FOR_EACH_FORM(dot_rows, x, v, start, out)
}

void FR_BUILD(fr_combine_rows)(const fr_rows *x, const double *r, double *out) {
    FOR_EACH_FORM(combine_rows, x, r, out)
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
