/* Merging summaries, by the update of Chan, Golub and LeVeque (1979): with d the difference of the
 * means, the scatter is the sum of both plus d·dᵀ·W₁W₂/(W₁ + W₂).
 *
 * Rounding the scalars in it is like changing weights in their last bit, which keeps every linear
 * relation between the columns. So they are plain doubles even in a precise summary. */
#ifndef FR_SUMMARY_H
#define FR_SUMMARY_H

#include <math.h>

#include "elementary.h"
#include "many_fits.h"
#include "pair.h"

/* Constant where a function is inlined, as far as the caller can make it. */
typedef struct {
    ptrdiff_t m;
    int centred, precise;
} layout;

enum { EARLIER_ROW, LATER_ROW, LATER_SUMMARY };

/* CALL(m), with a constant for each m up to 8 so that the loops over columns are unrolled. */
#define WITH_KNOWN_WIDTH(m, CALL) \
    switch (m) {                  \
        case 2: CALL(2); break;   \
        case 3: CALL(3); break;   \
        case 4: CALL(4); break;   \
        case 5: CALL(5); break;   \
        case 6: CALL(6); break;   \
        case 7: CALL(7); break;   \
        case 8: CALL(8); break;   \
        default: CALL(m);         \
    }

#define LINE(summary, line) ((summary) + fr_line(m, line))

INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec unit_of(vec extent) { return (vec)FR_UNIT_BITS((ivec)(extent + FR_LEAST_EXTENT)); }

INLINE void clear(layout shape, double *summary) {
    memset(summary, 0, fr_summary_size(shape.m, shape.precise) * sizeof(double));
    summary[FR_DECAY] = 1;
}

INLINE void normalise(vec *hi, vec *lo) {
    vec rest = *lo;
    *lo = splat(0);
    add(hi, lo, rest, splat(0));
}

/* (hi, lo) += (a, a_lo)·(b, b_lo) */
INLINE void add_product(vec *hi, vec *lo, vec a, vec a_lo, vec b, vec b_lo) {
    vec product = a * b, error = product_error(a, b, product);
    add(hi, lo, product, multiply_add(a, b_lo, multiply_add(a_lo, b, error)));
}

/* The lines of scratch that a merge uses: d, and what turns each part's units into the new ones. */
enum { GAP, GAP_LOW, OWN_SCALE, OTHER_SCALE };

INLINE void merge_scatter(layout shape, int kind, double *out, const double *own, double own_decay,
                          const double *other, double gap_weight,
                          const double *scratch) {
    ptrdiff_t m = shape.m;
    const double *gap = LINE(scratch, GAP), *gap_low = LINE(scratch, GAP_LOW);
    for (ptrdiff_t i = 0; i < m; i++)
        for (ptrdiff_t j = 0; j <= i; j += LANES) {
            ptrdiff_t at = fr_line(m, FR_SCATTER + i) + j, low = at + m * fr_width(m);
            if (!shape.precise) {
                vec sum = load(own + at) * own_decay;
                if (kind == LATER_SUMMARY) sum += load(other + at);
                store(out + at, multiply_add(splat(gap[i]), load(gap + j) * gap_weight, sum));
                continue;
            }
            vec hi = splat(0), lo = hi, scale;
            add_product(&hi, &lo, splat(gap[i]), splat(gap_low[i]), load(gap + j),
                        load(gap_low + j));
            scale = load(LINE(scratch, OWN_SCALE) + j) * own_decay * LINE(scratch, OWN_SCALE)[i];
            add_product(&hi, &lo, load(own + at), load(own + low), scale, splat(0));
            if (kind == LATER_SUMMARY) {
                scale = load(LINE(scratch, OTHER_SCALE) + j) * LINE(scratch, OTHER_SCALE)[i];
                add(&hi, &lo, load(other + at) * scale, load(other + low) * scale);
            }
            normalise(&hi, &lo);
            store(out + at, hi);
            store(out + low, lo);
        }
}

/* out = the summary `own` with `other`, which is as `kind` says. out may be own. */
INLINE void merge(layout shape, int kind, double *out, const double *own, const double *other,
                  double *scratch) {
    ptrdiff_t m = shape.m;
    double own_decay = kind == EARLIER_ROW ? 1 : other[FR_DECAY];
    double other_decay = kind == EARLIER_ROW ? own[FR_DECAY] : 1;
    double own_weight = own[FR_WEIGHT] * own_decay, other_weight = other[FR_WEIGHT] * other_decay;
    double weight = own_weight + other_weight;
    /* The new mean is a step from that of the heavier part, so that the lighter rounds nothing. */
    int from_own = own_weight >= other_weight;
    double lighter = from_own ? other_weight : own_weight;
    double share = shape.centred && lighter > 0 ? lighter / weight : 0;
    double row_weight = kind == LATER_SUMMARY ? 0 : other_weight;
    double gap_weight = shape.centred ? lighter * (1 - share) : row_weight;
    double step = from_own ? share : -share;

    for (ptrdiff_t j = 0; j < m; j += LANES) {
        vec zero = splat(0), gap = zero, gap_low = zero;
        vec mean = load(LINE(own, FR_MEAN) + j), mean_low = load(LINE(own, FR_MEAN_LOW) + j);
        vec other_mean = load(LINE(other, FR_MEAN) + j);
        vec other_low = kind == LATER_SUMMARY ? load(LINE(other, FR_MEAN_LOW) + j) : zero;
        vec own_extent = load(LINE(own, FR_EXTENT) + j), extent;
        vec other_extent = kind == LATER_SUMMARY ? load(LINE(other, FR_EXTENT) + j) : zero;
        if (gap_weight > 0 && shape.precise) {
            gap = other_mean, gap_low = other_low;
            add(&gap, &gap_low, -mean, -mean_low);
            normalise(&gap, &gap_low);
        } else if (gap_weight > 0) {
            gap = (other_mean - mean) + (other_low - mean_low);
        }
        if (shape.centred && !from_own) mean = other_mean, mean_low = other_low;

        if (shape.precise) {
            vec root = splat(sqrt(gap_weight));
            vec moved = zero, moved_low = zero, hi = zero, lo = zero;
            extent = larger(own_extent * sqrt(own_decay), other_extent);
            extent = larger(extent, vector_abs(gap) * root);
            vec unit = unit_of(extent), old_unit = unit_of(own_extent);
            store(LINE(scratch, OWN_SCALE) + j, own_decay > 0 ? unit / old_unit : zero);
            store(LINE(scratch, OTHER_SCALE) + j, unit / unit_of(other_extent));
            add_product(&moved, &moved_low, gap * unit, gap_low * unit, splat(step), zero);
            add(&mean, &mean_low, moved / unit, moved_low / unit);
            normalise(&mean, &mean_low);
            add_product(&hi, &lo, gap * unit, gap_low * unit, root, zero);
            gap = hi;
            store(LINE(scratch, GAP_LOW) + j, lo);
        } else {
            extent = larger(larger(own_extent, other_extent), vector_abs(gap));
            vec moved = multiply_add(gap, splat(step), mean_low), sum = mean + moved;
            mean_low = moved - (sum - mean);
            mean = sum;
        }
        store(LINE(scratch, GAP) + j, gap);
        store(LINE(out, FR_MEAN) + j, mean);
        store(LINE(out, FR_MEAN_LOW) + j, mean_low);
        store(LINE(out, FR_EXTENT) + j, extent);
    }
    out[FR_WEIGHT] = weight;
    out[FR_ROWS] = own[FR_ROWS] + other[FR_ROWS];
    out[FR_DISCOUNTED_ROWS] =
        own[FR_DISCOUNTED_ROWS] * own_decay + other[FR_DISCOUNTED_ROWS] * other_decay;
    out[FR_DECAY] = own[FR_DECAY] * other[FR_DECAY];
    merge_scatter(shape, kind, out, own, own_decay, other, gap_weight, scratch);
}

#endif
