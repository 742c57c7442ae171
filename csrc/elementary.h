/* exp and log on a `vec`, to about one unit in the last place. Overflow, zero, infinity and NaN
 * give what libm gives, but exp has no subnormal results. */
#ifndef FR_ELEMENTARY_H
#define FR_ELEMENTARY_H

#include <float.h>
#include <math.h>

#include "vector.h"

#define LN2_HIGH 0x1.62e42feep-1 /* short enough for its product with an exponent to be exact */
#define LN2_LOW 0x1.a39ef35793c76p-33
#define ROUNDER 0x1.8p52 /* adding it leaves the nearest integer in the low bits */

typedef uint64_t uvec __attribute__((vector_size(8 * LANES)));

INLINE vec vector_abs(vec x) { return (vec)((ivec)x & INT64_MAX); }

/* x·2^k for whole numbers |k| < 2044. */
INLINE vec scale_by_power_of_two(vec x, vec k) {
#if LANES == 8
    return _mm512_scalef_pd(x, k);
#else
    vec half = k * 0.5 + ROUNDER, rest = k - (half - ROUNDER) + ROUNDER;
    return x * (vec)(((uvec)half + 1023) << 52) * (vec)(((uvec)rest + 1023) << 52);
#endif
}

/* e^r - 1, where x = k·ln 2 + r and |r| <= ln 2 / 2, by Taylor's series to r^13. */
INLINE vec reduced_expm1(vec x, vec *k) {
    static const double inverse_factorial[] = {
        1. / 2,     1. / 6,      1. / 24,      1. / 120,      1. / 720,       1. / 5040,
        1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800,
    };
    *k = multiply_add(x, splat(0x1.71547652b82fep0), splat(ROUNDER)) - ROUNDER;
    vec r = multiply_add(*k, splat(-LN2_LOW), multiply_add(*k, splat(-LN2_HIGH), x)), r2 = r * r;
    vec even = splat(inverse_factorial[10]), odd = splat(inverse_factorial[11]);
    UNROLL for (int j = 8; j >= 0; j -= 2) {
        even = multiply_add(even, r2, splat(inverse_factorial[j]));
        odd = multiply_add(odd, r2, splat(inverse_factorial[j + 1]));
    }
    return multiply_add(multiply_add(odd, r, even), r2, r);
}

/* Results under 2^-1021 become zero: subnormal numbers would slow down all that follows. */
INLINE vec vector_exp(vec x) {
    ivec vanishes = x < -707.7;
    vec k, excess = reduced_expm1(choose(vanishes, splat(0), choose(x > 710, splat(710), x)), &k);
    return choose(vanishes, splat(0), scale_by_power_of_two(1 + excess, k));
}

INLINE vec vector_expm1(vec x) {
    vec k, excess = reduced_expm1(choose(x < -40, splat(-40), choose(x > 710, splat(710), x)), &k);
    vec half = scale_by_power_of_two(splat(0.5), k);
    return choose(k == 0, excess, 2 * multiply_add(half, excess, half - 0.5));
}

/* log((1 + s) / (1 - s)) / s - 2 for |s| <= 0.172. */
INLINE vec atanh_series(vec s) {
    vec z = s * s, z2 = z * z, even = splat(2. / 19), odd = splat(2. / 21);
    UNROLL for (int j = 15; j >= 3; j -= 4) {
        even = multiply_add(even, z2, splat(2. / j));
        odd = multiply_add(odd, z2, splat(2. / (j + 2)));
    }
    return z * multiply_add(odd, z, even);
}

INLINE vec vector_log(vec x) {
    /* x = 2^k·(1 + f) with 1 + f between 1/√2 and √2. */
    ivec subnormal = x < DBL_MIN;
    uvec bits = (uvec)choose(subnormal, x * 0x1p54, x);
    uvec biased = (bits + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52;
    vec f = (vec)(bits - ((biased - 1023) << 52)) - 1, s = f / (2 + f);
    vec k = (vec)(biased | 0x4330000000000000) -
            choose(subnormal, splat(0x1p52 + 1023 + 54), splat(0x1p52 + 1023));
    vec small = multiply_add(s, atanh_series(s) - f, k * LN2_LOW); /* as 2s = f - s·f */
    vec result = multiply_add(k, splat(LN2_HIGH), f + small);
    result = choose(x < INFINITY, result, x);
    return choose(x <= 0, choose(x == 0, splat(-INFINITY), splat(NAN)), result);
}

INLINE vec vector_log1p(vec x) {
    vec u = 1 + x, lost = x - (u - 1);
    return vector_log(u) + choose((u > 0) & (x < 0x1p53), lost / u, splat(0));
}

#endif
