/* Inner loops of the robust fits. */
#include "robust.h"

#include "elementary.h"

INLINE double mark_inliers(ptrdiff_t rows, ptrdiff_t targets, ptrdiff_t ld, const double *y,
                           const double *products, const double *intercept, int squared,
                           double threshold, double *inlier) {
    vec count = {0};
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec loss = {0};
        for (ptrdiff_t t = 0; t < targets; t++) {
            vec residual = load(y + t * ld + i) - (load(products + t * ld + i) + intercept[t]);
            loss += squared ? residual * residual : vector_abs(residual);
        }
        vec mark = choose(loss <= threshold, splat(1), splat(0));
        store(inlier + i, mark);
        count += mark;
    }
    return total(count);
}

double FR_BUILD(fr_mark_inliers)(ptrdiff_t rows, ptrdiff_t targets, ptrdiff_t ld, const double *y,
                                 const double *products, const double *intercept, int squared,
                                 double threshold, double *inlier) {
    if (targets == 1 && !squared)
        return mark_inliers(rows, 1, ld, y, products, intercept, 0, threshold, inlier);
    return mark_inliers(rows, targets, ld, y, products, intercept, squared, threshold, inlier);
}

void FR_BUILD(fr_inlier_sums)(ptrdiff_t rows, const double *inlier, const double *y,
                              const double *products, double intercept, double centre,
                              double *sums) {
    vec errors = {0}, values = {0}, squares = {0}, zero = {0};
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        ivec counts = load(inlier + i) > 0;
        vec residual = choose(counts, load(y + i) - (load(products + i) + intercept), zero);
        vec value = choose(counts, load(y + i) - centre, zero);
        errors = multiply_add(residual, residual, errors);
        values += value;
        squares = multiply_add(value, value, squares);
    }
    sums[0] += total(errors);
    sums[1] += total(values);
    sums[2] += total(squares);
}

ptrdiff_t FR_BUILD(fr_values_between)(ptrdiff_t n, const double *y, int distances, double centre,
                                      double low, double high, ptrdiff_t *below, double *out) {
    ptrdiff_t i = 0, under = 0, kept = 0;
#if LANES == 8 /* only AVX-512 can pack chosen lanes together */
    for (; i + LANES <= n; i += LANES) {
        vec value = distances ? vector_abs(load(y + i) - centre) : load(y + i);
        __mmask8 lower = _mm512_cmp_pd_mask(value, splat(low), _CMP_LT_OQ);
        __mmask8 inside = _mm512_cmp_pd_mask(value, splat(high), _CMP_LE_OQ) & ~lower;
        store(out + kept, _mm512_maskz_compress_pd(inside, value));
        under += __builtin_popcount(lower);
        kept += __builtin_popcount(inside);
    }
#endif
    for (; i < n; i++) {
        double value = out[kept] = distances ? fabs(y[i] - centre) : y[i];
        under += value < low;
        kept += (value <= high) & !(value < low);
    }
    *below = under;
    return kept;
}

void FR_BUILD(fr_huber_terms)(ptrdiff_t rows, const double *y, const double *weight, double scale,
                              double epsilon, double damping, double *eta, double *cross,
                              double *curvature, double *sums) {
    vec sum[4] = {0}, zero = {0};
    double inverse = 1 / scale, band = epsilon * scale;
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec w = load(weight + i), response = load(y + i), r = response - load(eta + i);
        ivec inside = vector_abs(r) <= band;
        vec t = choose(inside, r * inverse, choose(r > 0, splat(epsilon), splat(-epsilon)));
        vec stiffness = choose(inside, w * inverse, zero);
        store(eta + i, w * t);
        store(cross + i, stiffness * t);
        store(curvature + i, choose(inside, stiffness, w * (damping * epsilon) / vector_abs(r)));
        sum[0] += w * t * (2 * r - t * scale);
        sum[1] += w * t * t;
        sum[2] += stiffness * t * t;
        sum[3] += stiffness * response * response;
    }
    for (int k = 0; k < 4; k++) sums[k] += total(sum[k]);
}
