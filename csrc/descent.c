/* Inner loops of coordinate descent. */
#include "descent.h"

#include <math.h>

#include "vector.h"

#define FLOATS (2 * LANES)
#define LONGEST_SUM 64 /* additions in single precision, which bounds their rounding */

typedef float fvec __attribute__((vector_size(8 * LANES)));
typedef int32_t wvec __attribute__((vector_size(8 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(8 * LANES)));

void FR_BUILD(fr_weighted_axpy)(ptrdiff_t n, double alpha, const double *w, const double *x,
                                double *y) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES)
        store(y + i, multiply_add(alpha * load(w + i), load(x + i), load(y + i)));
    for (; i < n; i++) y[i] += alpha * w[i] * x[i];
}

void FR_BUILD(fr_rotate)(ptrdiff_t n, double c, double s, double *x, double *y) {
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        vec a = load(x + i), b = load(y + i);
        store(x + i, multiply_add(splat(c), a, s * b));
        store(y + i, multiply_add(splat(c), b, -s * a));
    }
    for (; i < n; i++) {
        double a = x[i], b = y[i];
        x[i] = c * a + s * b;
        y[i] = c * b - s * a;
    }
}

/* Σw(x - centre), or with `squared` Σw(x - centre)². */
INLINE double power_sum(int squared, ptrdiff_t n, const double *x, const double *w, double centre) {
    vec sum[4] = {0};
    ptrdiff_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        UNROLL for (int k = 0; k < 4; k++) {
            vec value = load(x + i + k * LANES) - centre;
            vec weighted = w ? value * load(w + i + k * LANES) : value;
            sum[k] = squared ? multiply_add(weighted, value, sum[k]) : sum[k] + weighted;
        }
    }
    double rest = 0;
    for (; i < n; i++) rest += (w ? w[i] : 1) * (x[i] - centre) * (squared ? x[i] - centre : 1);
    return rest + total((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

double FR_BUILD(fr_centred_squares)(ptrdiff_t n, const double *x, const double *w, double weight,
                                    double *mean) {
    *mean = power_sum(0, n, x, w, 0) / weight;
    return power_sum(1, n, x, w, *mean);
}

double FR_BUILD(fr_sketch)(ptrdiff_t words, const double *x, int32_t *sketch) {
    vec high[2] = {0};
    for (ptrdiff_t i = 0; i < words; i += LANES) {
        UNROLL for (int k = 0; k < 2; k++) {
            vec size = (vec)((ivec)load(x + k * words + i) & INT64_MAX);
            high[k] = choose(size > high[k], size, high[k]);
        }
    }
    double largest = 1e-290;
    for (int k = 0; k < 2 * LANES; k++) {
        double size = high[k / LANES][k % LANES];
        largest = size > largest ? size : largest;
    }
    /* Adding 1.5·2⁵² leaves the nearest integer in the low bits. */
    double inverse = 32767 / largest, rounder = 0x1.8p52;
    typedef int32_t narrow __attribute__((vector_size(4 * LANES)));
    for (ptrdiff_t i = 0; i < words; i += LANES) {
        ivec first = (ivec)(load(x + i) * inverse + rounder) & 0xffff;
        ivec second = (ivec)(load(x + words + i) * inverse + rounder) & 0xffff;
        narrow both = __builtin_convertvector(first | second << 16, narrow);
        memcpy(sketch + i, &both, sizeof both);
    }
    return largest / 32767;
}

double FR_BUILD(fr_sketch_dot)(ptrdiff_t words, const int32_t *sketch, const float *v) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < words;) {
        ptrdiff_t stop = i + LONGEST_SUM * FLOATS < words ? i + LONGEST_SUM * FLOATS : words;
        fvec low = {0}, high = {0};
        for (; i < stop; i += FLOATS) {
            wvec both;
            fvec first, second;
            __builtin_prefetch(sketch + i + 512);
            memcpy(&both, sketch + i, sizeof both);
            memcpy(&first, v + i, sizeof first);
            memcpy(&second, v + words + i, sizeof second);
            low += __builtin_convertvector((wvec)((uvec)both << 16) >> 16, fvec) * first;
            high += __builtin_convertvector(both >> 16, fvec) * second;
        }
        float lanes[FLOATS];
        low += high;
        memcpy(lanes, &low, sizeof low);
        sum += total(load_floats(lanes) + load_floats(lanes + LANES));
    }
    return sum;
}
