/* Single sweeps over a block or a vector. */
#include <math.h>

#include "block.h"
#include "vector.h"

void FR_BUILD(fr_scale_rows)(double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                             const double *factor) {
    for (ptrdiff_t j = 0; j < m; j++, block += ld)
        for (ptrdiff_t i = 0; i < rows; i += LANES)
            store(block + i, load(block + i) * load(factor + i));
}

INLINE void matvec_strip(int height, const double *block, ptrdiff_t ld, ptrdiff_t m,
                         const double *v, double start, double *out) {
    vec sum[8];
    UNROLL for (int k = 0; k < height; k++) sum[k] = splat(start);
    for (ptrdiff_t j = 0; j < m; j++, block += ld) {
        UNROLL for (int k = 0; k < height; k++)
            sum[k] = multiply_add(load(block + k * LANES), splat(v[j]), sum[k]);
    }
    UNROLL for (int k = 0; k < height; k++) store(out + k * LANES, sum[k]);
}

void FR_BUILD(fr_matvec)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                         const double *v, double start, double *out) {
    ptrdiff_t i = 0;
    for (; i + 8 * LANES <= rows; i += 8 * LANES)
        matvec_strip(8, block + i, ld, m, v, start, out + i);
    for (; i < rows; i += LANES) matvec_strip(1, block + i, ld, m, v, start, out + i);
}

void FR_BUILD(fr_rmatvec)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                          const double *r, double *out) {
    ptrdiff_t j = 0;
    for (; j + 8 <= m; j += 8) {
        vec sum[8] = {0};
        for (ptrdiff_t i = 0; i < rows; i += LANES) {
            UNROLL for (int k = 0; k < 8; k++)
                sum[k] = multiply_add(load(block + (j + k) * ld + i), load(r + i), sum[k]);
        }
        UNROLL for (int k = 0; k < 8; k += LANES)
            store(out + j + k, load(out + j + k) + totals(sum + k));
    }
    for (; j < m; j++) out[j] += FR_BUILD(fr_dot)(rows, block + j * ld, r);
}

void FR_BUILD(fr_extend_range)(ptrdiff_t rows, const double *x, const double *weight,
                               double *highest, double *negated_lowest) {
    vec high = splat(*highest), low = splat(*negated_lowest), zero = splat(0);
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec value = load(x + i);
        ivec counts = load(weight + i) > 0;
        high = choose(counts & (value > high), value, high);
        low = choose(counts & (-value > low), -value, low);
        zero += value - value;
    }
    for (int k = 0; k < LANES; k++) {
        *highest = fmax(*highest, zero[k] == 0 ? high[k] : INFINITY);
        *negated_lowest = fmax(*negated_lowest, zero[k] == 0 ? low[k] : INFINITY);
    }
}

/* a·b, or without `has_b` Σa. */
INLINE double dot(ptrdiff_t n, const double *a, int has_b, const double *b) {
    vec sum[4] = {0}, one = splat(1);
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        UNROLL for (int k = 0; k < 4; k++) {
            ptrdiff_t at = i + k * LANES;
            sum[k] = multiply_add(load(a + at), has_b ? load(b + at) : one, sum[k]);
        }
    }
    for (; i + LANES <= n; i += LANES)
        sum[0] = multiply_add(load(a + i), has_b ? load(b + i) : one, sum[0]);
    double rest = 0;
    for (; i < n; i++) rest += a[i] * (has_b ? b[i] : 1);
    return n < LANES ? rest : rest + total((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

double FR_BUILD(fr_sum)(ptrdiff_t n, const double *x) { return dot(n, x, 0, NULL); }

double FR_BUILD(fr_dot)(ptrdiff_t n, const double *a, const double *b) { return dot(n, a, 1, b); }

void FR_BUILD(fr_axpy)(ptrdiff_t n, double alpha, const double *x, double *y) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store(y + i, multiply_add(splat(alpha), load(x + i), load(y + i)));
    for (; i < n; i++) y[i] += alpha * x[i];
}

void FR_BUILD(fr_sqrt)(ptrdiff_t n, const double *x, double *out) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = sqrt(x[i]);
}
