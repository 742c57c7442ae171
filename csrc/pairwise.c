#include "pairwise.h"

#include "elementary.h"

#define HEIGHT (REGISTERS / 4 - 2)

INLINE void distance_tile(int absolute, int height, ptrdiff_t p, const double *a, const double *b,
                          double *out, ptrdiff_t ld) {
    vec sum[HEIGHT][2] = {0};
    for (ptrdiff_t k = 0; k < p; k++) {
        UNROLL for (int i = 0; i < height; i++) {
            UNROLL for (int j = 0; j < 2; j++) {
                vec d = load(b + k * FR_GROUP + j * LANES) - a[i * p + k];
                sum[i][j] = absolute ? sum[i][j] + vector_abs(d) : multiply_add(d, d, sum[i][j]);
            }
        }
    }
    UNROLL for (int i = 0; i < height; i++) {
        UNROLL for (int j = 0; j < 2; j++) store(out + i * ld + j * LANES, sum[i][j]);
    }
}

INLINE void distances(int absolute, ptrdiff_t rows, ptrdiff_t groups, ptrdiff_t p, const double *a,
                      const double *b, double *out, ptrdiff_t ld) {
    for (; groups--; b += p * FR_GROUP, out += FR_GROUP)
        for (int j = 0; j < FR_GROUP; j += 2 * LANES) {
            ptrdiff_t i = 0;
            for (; i + HEIGHT <= rows; i += HEIGHT)
                distance_tile(absolute, HEIGHT, p, a + i * p, b + j, out + i * ld + j, ld);
            for (; i < rows; i++)
                distance_tile(absolute, 1, p, a + i * p, b + j, out + i * ld + j, ld);
        }
}

void FR_BUILD(fr_distances)(int absolute, ptrdiff_t rows, ptrdiff_t groups, ptrdiff_t p,
                            const double *a, const double *b, double *out, ptrdiff_t ld) {
    if (absolute) distances(1, rows, groups, p, a, b, out, ld);
    else distances(0, rows, groups, p, a, b, out, ld);
}

void FR_BUILD(fr_decay)(ptrdiff_t n, double factor, double shift, const double *shifts, double *x) {
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        vec power = multiply_add(load(x + j), splat(factor), splat(shift));
        if (shifts) power += load(shifts + j);
        power = choose(power > 0, splat(0), power);
        store(x + j, choose(power < -230, splat(0), vector_exp(power)));
    }
}
