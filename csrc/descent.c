/* Inner loops of coordinate descent. */
#include "descent.h"

#include <math.h>

#include "vector.h"

#define FLOATS (2 * LANES)
#define PARTS (FR_SKETCH_PADDING / FLOATS)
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
    /* Adding 1.5·2⁵² leaves the nearest integer in the low bits. The high half of a word is read
     * with the low half as its fraction, which saves a shift. */
    double inverse = 32767 / largest, rounder = 0x1.8p52;
    typedef int32_t narrow __attribute__((vector_size(4 * LANES)));
    for (ptrdiff_t i = 0; i < words; i += LANES) {
        ivec first = (ivec)(load(x + i) * inverse + rounder) & 0xffff;
        vec fraction = ((vec)(first | (ivec)splat(rounder)) - rounder) * 0x1p-16;
        ivec second = (ivec)((load(x + words + i) * inverse - fraction) + rounder) & 0xffff;
        narrow both = __builtin_convertvector(first | second << 16, narrow);
        memcpy(sketch + i, &both, sizeof both);
    }
    return largest / 32767;
}

double FR_BUILD(fr_sketch_dot)(ptrdiff_t words, const int32_t *sketch, const float *v) {
    double sum = 0;
    for (ptrdiff_t i = 0; i < words;) {
        ptrdiff_t stop = i + LONGEST_SUM * FR_SKETCH_PADDING;
        stop = stop < words ? stop : words;
        fvec low[PARTS] = {0}, high[PARTS] = {0};
        for (; i < stop; i += FR_SKETCH_PADDING) {
            __builtin_prefetch(sketch + i + 512);
            UNROLL for (int k = 0; k < PARTS; k++) {
                wvec both;
                fvec first, second;
                memcpy(&both, sketch + i + k * FLOATS, sizeof both);
                memcpy(&first, v + i + k * FLOATS, sizeof first);
                memcpy(&second, v + words + i + k * FLOATS, sizeof second);
                low[k] += __builtin_convertvector((wvec)((uvec)both << 16), fvec) * first;
                high[k] += __builtin_convertvector(both, fvec) * second;
            }
        }
        float lanes[FLOATS];
        fvec all = low[0] + high[0];
        UNROLL for (int k = 1; k < PARTS; k++) all += low[k] + high[k];
        memcpy(lanes, &all, sizeof all);
        sum += total(load_floats(lanes) + load_floats(lanes + LANES));
    }
    return sum * 0x1p-16;
}

#define LEFT (REGISTERS == 32 ? 4 : 3)
#define RIGHT (REGISTERS == 32 ? 6 : 4)
#define CACHED_ROWS 1024

/* Columns past the edge repeat the last one, and are not stored. */
INLINE void cross_tile(ptrdiff_t rows, const double *a, ptrdiff_t left, const double *b,
                       ptrdiff_t right, ptrdiff_t ld, double *out, ptrdiff_t ld_out,
                       ptrdiff_t ahead) {
    const double *x[LEFT], *y[RIGHT];
    vec sum[RIGHT * LEFT];
    UNROLL for (int i = 0; i < LEFT; i++) x[i] = a + (i < left ? i : left - 1) * ld;
    UNROLL for (int j = 0; j < RIGHT; j++) y[j] = b + (j < right ? j : right - 1) * ld;
    UNROLL for (int k = 0; k < RIGHT * LEFT; k++) sum[k] = splat(0);
    ptrdiff_t row = 0;
    do {
        vec held[LEFT];
        __builtin_prefetch(a + ahead + row, 0, 2);
        UNROLL for (int i = 0; i < LEFT; i++) held[i] = load(x[i] + row);
        UNROLL for (int j = 0; j < RIGHT; j++) {
            vec other = load(y[j] + row);
            UNROLL for (int i = 0; i < LEFT; i++)
                sum[j * LEFT + i] = multiply_add(held[i], other, sum[j * LEFT + i]);
        }
    } while ((row += LANES) < rows);
    double entries[RIGHT * LEFT];
    UNROLL for (int first = 0; first < RIGHT * LEFT; first += LANES) {
        vec group[LANES];
        UNROLL for (int k = 0; k < LANES; k++) group[k] = sum[first + k];
        store(entries + first, totals(group));
    }
    for (int j = 0; j < RIGHT && j < right; j++)
        for (int i = 0; i < LEFT && i < left; i++) out[j * ld_out + i] += entries[j * LEFT + i];
}

void FR_BUILD(fr_cross)(ptrdiff_t rows, const double *a, ptrdiff_t left, const double *b,
                        ptrdiff_t right, ptrdiff_t ld, double *out, ptrdiff_t ld_out) {
    for (ptrdiff_t j = 0; j < right; j++) memset(out + j * ld_out, 0, left * sizeof(double));
    for (ptrdiff_t row = 0; row < rows; row += CACHED_ROWS) {
        ptrdiff_t count = rows - row < CACHED_ROWS ? rows - row : CACHED_ROWS;
        for (ptrdiff_t i = 0; i < left; i += LEFT)
            for (ptrdiff_t j = 0; j < right; j += RIGHT) /* each fetches one of a's next columns */
                cross_tile(count, a + i * ld + row, left - i, b + j * ld + row, right - j, ld,
                           out + j * ld_out + i, ld_out, (LEFT + j / RIGHT % LEFT) * ld);
    }
}

#define DEPTH (REGISTERS == 32 ? 8 : 4) /* columns of L per sweep down the right-hand sides */

void FR_BUILD(fr_forward_solves)(ptrdiff_t size, const double *L, ptrdiff_t ld, double *b) {
    for (ptrdiff_t first = 0; first < size; first += DEPTH, L += DEPTH * ld) {
        ptrdiff_t stop = first + DEPTH < size ? first + DEPTH : size;
        for (double *side = b; side < b + FR_SIDES; side += 2 * LANES) {
            for (ptrdiff_t i = first; i < stop; i++) {
                for (int half = 0; half < 2 * LANES; half += LANES) {
                    vec x = load(side + i * FR_SIDES + half);
                    for (ptrdiff_t j = first; j < i; j++)
                        x -= L[(j - first) * ld + i] * load(side + j * FR_SIDES + half);
                    store(side + i * FR_SIDES + half, x * (1 / L[(i - first) * ld + i]));
                }
            }
            if (stop == size) continue;
            vec known[2 * DEPTH];
            UNROLL for (int k = 0; k < 2 * DEPTH; k++)
                known[k] = -load(side + (first + k / 2) * FR_SIDES + k % 2 * LANES);
            for (ptrdiff_t i = stop; i < size; i++) {
                double *row = side + i * FR_SIDES;
                vec x = load(row), y = load(row + LANES);
                __builtin_prefetch(L + (DEPTH + i % DEPTH) * ld + i, 0, 2);
                UNROLL for (int k = 0; k < DEPTH; k++) {
                    x = multiply_add(splat(L[k * ld + i]), known[2 * k], x);
                    y = multiply_add(splat(L[k * ld + i]), known[2 * k + 1], y);
                }
                store(row, x);
                store(row + LANES, y);
            }
        }
    }
}

void FR_BUILD(fr_add_columns)(ptrdiff_t n, ptrdiff_t count, const double *const *columns,
                              ptrdiff_t start, const double *factors, const double *w, double *y) {
    for (ptrdiff_t first = 0; first < count; first += 8) {
        const double *x[8];
        double factor[8];
        UNROLL for (int k = 0; k < 8; k++) {
            x[k] = columns[first + k < count ? first + k : first] + start;
            factor[k] = first + k < count ? factors[first + k] : 0;
        }
        ptrdiff_t i = 0;
        for (; i + LANES <= n; i += LANES) {
            vec sum = splat(0);
            UNROLL for (int k = 0; k < 8; k++)
                sum = multiply_add(splat(factor[k]), load(x[k] + i), sum);
            store(y + i, load(y + i) + (w ? sum * load(w + i) : sum));
        }
        for (; i < n; i++) {
            double sum = 0;
            UNROLL for (int k = 0; k < 8; k++) sum += factor[k] * x[k][i];
            y[i] += w ? sum * w[i] : sum;
        }
    }
}

void FR_BUILD(fr_subtract_dots)(ptrdiff_t n, ptrdiff_t count, const double *const *columns,
                                const double *v, double *out) {
    for (ptrdiff_t first = 0; first < count; first += 8) {
        const double *x[8];
        vec sum[8];
        UNROLL for (int k = 0; k < 8; k++) {
            x[k] = columns[first + k < count ? first + k : first];
            sum[k] = splat(0);
        }
        ptrdiff_t i = 0;
        for (; i + LANES <= n; i += LANES) {
            UNROLL for (int k = 0; k < 8; k++)
                sum[k] = multiply_add(load(x[k] + i), load(v + i), sum[k]);
        }
        if (i < n) {
            vec last = load_first(v + i, n - i);
            UNROLL for (int k = 0; k < 8; k++)
                sum[k] = multiply_add(load_first(x[k] + i, n - i), last, sum[k]);
        }
        UNROLL for (int k = 0; k < 8; k++) {
            if (first + k < count) out[first + k] -= total(sum[k]);
        }
    }
}
