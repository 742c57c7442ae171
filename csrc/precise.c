#include "precise.h"

#include <math.h>

#include "block.h"
#include "pair.h"

/* (*to_hi, *to_lo) += the total of all lanes of (hi, lo). */
INLINE void add_total(double *to_hi, double *to_lo, vec hi, vec lo) {
    UNROLL for (int width = LANES; width > 1; width /= 2) {
        vec odd = SHUFFLE(hi, hi, ODD);
        hi = SHUFFLE(hi, hi, EVEN);
        lo = fold(lo, lo);
        add(&hi, &lo, odd, splat(0));
    }
    add(&hi, &lo, splat(*to_hi), splat(*to_lo));
    *to_hi = hi[0];
    *to_lo = lo[0];
}

/* (hi, lo) += a·b, where hi is so large that it changes by less than a factor of two. Then the
 * change is an exact difference, and the two-sum is not needed. */
INLINE void add_small_product(vec *hi, vec *lo, vec a, vec b) {
    vec sum = multiply_add(a, b, *hi);
#ifdef FUSED
    *lo += multiply_add(a, b, *hi - sum);
#else
    *lo += (a * b + (*hi - sum)) + product_error(a, b, a * b);
#endif
    *hi = sum;
}

/* `height` entries of one column. By Cauchy-Schwarz no partial sum exceeds the product of the two
 * norms, so a sum that starts from four times that stays within a factor of two. */
INLINE void gram_strip(int height, const double *a, ptrdiff_t ld, const double *a_norms,
                       const double *b, double b_norm, ptrdiff_t rows, double *hi, double *lo) {
    vec sum[4], error[4] = {0};
    UNROLL for (int k = 0; k < height; k++) sum[k] = splat(4 * a_norms[k] * b_norm);
    for (ptrdiff_t row = 0; row < rows; row += LANES) {
        UNROLL for (int k = 0; k < height; k++)
            add_small_product(sum + k, error + k, load(a + k * ld + row), load(b + row));
    }
    UNROLL for (int k = 0; k < height; k++)
        add_total(hi + k, lo + k, sum[k] - 4 * a_norms[k] * b_norm, error[k]);
}

void FR_BUILD(fr_precise_gram)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                               double *norms, double *hi, double *lo) {
    for (ptrdiff_t j = 0; j < m; j++)
        norms[j] = sqrt(FR_BUILD(fr_dot)(rows, block + j * ld, block + j * ld));
    for (ptrdiff_t i = 0; i < m; i += 4) {
        for (ptrdiff_t j = i; j < m; j++) {
            const double *b = block + j * ld;
            double *to_hi = hi + j * m, *to_lo = lo + j * m;
            if (i + 3 <= j)
                gram_strip(4, block + i * ld, ld, norms + i, b, norms[j], rows, to_hi + i, to_lo + i);
            else
                for (ptrdiff_t k = i; k <= j; k++)
                    gram_strip(1, block + k * ld, ld, norms + k, b, norms[j], rows, to_hi + k,
                               to_lo + k);
        }
    }
}

void FR_BUILD(fr_precise_residual)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                                   const double *v, double intercept, const double *y, double *hi,
                                   double *lo) {
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec sum = y ? load(y + i) : splat(0), error = splat(0);
        add(&sum, &error, splat(-intercept), splat(0));
        for (ptrdiff_t j = 0; j < m; j++) {
            if (v[j] == 0) continue;
            vec x = load(block + j * ld + i), factor = splat(-v[j]), product = x * factor;
            add(&sum, &error, product, product_error(x, factor, product));
        }
        vec rest = splat(0);
        add(&sum, &rest, error, splat(0));
        store(hi + i, sum);
        store(lo + i, rest);
    }
}

void FR_BUILD(fr_precise_weigh)(ptrdiff_t rows, const double *weight, double *hi, double *lo) {
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec w = load(weight + i), x = load(hi + i), product = w * x;
        vec error = multiply_add(w, load(lo + i), product_error(w, x, product));
        store(hi + i, choose(w == 0, w, product));
        store(lo + i, choose(w == 0, w, error));
    }
}

INLINE void add_product(vec *hi, vec *lo, vec a, vec a_lo, int has_a_lo, vec b, vec b_lo) {
    vec product = a * b, error = multiply_add(a, b_lo, product_error(a, b, product));
    add(hi, lo, product, has_a_lo ? multiply_add(a_lo, b, error) : error);
}

void FR_BUILD(fr_precise_dot)(ptrdiff_t n, const double *a_hi, const double *a_lo,
                              const double *b_hi, const double *b_lo, double *hi, double *lo) {
    vec sum = splat(0), error = splat(0), none = splat(0);
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES)
        add_product(&sum, &error, load(a_hi + i), a_lo ? load(a_lo + i) : none, a_lo != NULL,
                    load(b_hi + i), load(b_lo + i));
    int rest = n - i;
    if (rest)
        add_product(&sum, &error, load_first(a_hi + i, rest),
                    a_lo ? load_first(a_lo + i, rest) : none, 1, load_first(b_hi + i, rest),
                    load_first(b_lo + i, rest));
    add_total(hi, lo, sum, error);
}
