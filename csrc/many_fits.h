/* Many small least-squares fits, each from a summary of its rows.
 *
 * A summary describes the m columns of [X y] by their weighted means and their centred sums of
 * products (the scatter); without an intercept the means stay zero. Summaries are only ever merged,
 * never subtracted, so a row leaves no trace in the summaries that it is not part of. A precise
 * summary holds its scatter in double-double and in the units of fr_unit, so that none overflows.
 *
 * All memory handed to these functions starts as zeros, and is aligned to 64 bytes. */
#ifndef FR_MANY_FITS_H
#define FR_MANY_FITS_H

#include <stdint.h>

#include "block.h"

/* The scalars that a summary starts with. FR_ROWS counts the rows of positive weight, and
 * FR_DISCOUNTED_ROWS does so with each row decayed like its weight. FR_DECAY multiplies the
 * weights of all earlier rows. */
enum { FR_WEIGHT, FR_ROWS, FR_DISCOUNTED_ROWS, FR_DECAY, FR_SCALARS };

/* Then come lines of fr_width(m) values: the means in two parts; the extents, which are zero
 * exactly for constant columns; and the lower triangle of the scatter (and then its low parts). */
enum { FR_MEAN, FR_MEAN_LOW, FR_EXTENT, FR_SCATTER };

static inline ptrdiff_t fr_width(ptrdiff_t m) { return (m + FR_PADDING - 1) & -FR_PADDING; }
static inline ptrdiff_t fr_line(ptrdiff_t m, ptrdiff_t line) {
    return FR_PADDING + line * fr_width(m);
}
static inline ptrdiff_t fr_summary_size(ptrdiff_t m, int precise) {
    return fr_line(m, FR_SCATTER + (precise ? 2 * m : m));
}

/* A power of two near 1 / extent, as the bits of the double. */
#define FR_LEAST_EXTENT 1e-300
#define FR_UNIT_BITS(extent_bits) (0x7fe0000000000000 - ((extent_bits) & 0x7ff0000000000000))
static inline double fr_unit(double extent) {
    union { double value; int64_t bits; } x = {extent + FR_LEAST_EXTENT};
    x.bits = FR_UNIT_BITS(x.bits);
    return x.value;
}

/* More rows than FR_STRETCH are summed in stretches of that many, or of their root. */
enum { FR_BATCH = 8, FR_STRETCH = 256, FR_UNPROVEN = -1 };
#define FR_LEAST_FREEDOM 1e-6 /* with fewer residual degrees of freedom, standard errors are NaN */

/* What is asked of every fit, and the results with a row for each. The errors may be NULL. */
typedef struct {
    ptrdiff_t p;
    int fit_intercept;
    double alpha, min_rows;
    double *coef, *intercept, *se, *intercept_se;
    int32_t *rank, *nobs;
} fr_fits;

/* Solve `count` fits from `first` on, from a batch of FR_BATCH summaries, one in each lane. A fit
 * whose accuracy or rank cannot be proven gets the rank FR_UNPROVEN, and one with too few rows NaN.
 * `scratch` is as large as two batches. */
FR_DECLARE(void, fr_solve_batch,
           (const fr_fits *fits, ptrdiff_t first, ptrdiff_t count, const double *batch,
            double *scratch));
#define fr_solve_batch(...) FR_CHOSEN(fr_solve_batch)(__VA_ARGS__)

/* Summarise a block, which is overwritten, or `append` it to the summary. The weights may be
 * NULL. `scratch` is as large as two summaries and two columns. */
FR_DECLARE(void, fr_summarise_block,
           (double *block, ptrdiff_t ld, ptrdiff_t count, ptrdiff_t m, const double *weights,
            int centred, int append, double *summary, double *scratch));
#define fr_summarise_block(...) FR_CHOSEN(fr_summarise_block)(__VA_ARGS__)

/* Fetch into the outer caches. The compiler drops a function that does nothing but prefetch. */
static inline void fr_prefetch(const void *address) {
    __builtin_prefetch(address, 0, 2);
    __asm__ volatile("");
}

enum { FR_TILE = 64, FR_TILES = 8 };

/* The rows of a series, of which the last few tiles are kept. A row is the first line of a summary
 * and the scalars before it. Its weight is zero if it holds NaN. */
typedef struct {
    void (*load)(void *source, ptrdiff_t start, ptrdiff_t count, double *block); /* ld = FR_TILE */
    void *source;
    ptrdiff_t n, m;
    int centred, saw_infinity;
    const double *weights, *decays; /* for each row, or NULL */
    const ptrdiff_t *starts;        /* of the window that ends at each row, or NULL */
    ptrdiff_t length;               /* of every window, if there are no starts */
    double *block, *rows;
    ptrdiff_t tile_ends[FR_TILES];
} fr_series;

/* A window that moves forwards in amortised constant time per row. A suffix summarises the rows
 * from its start to `pivot`, `settled` the whole stretches from there to `boundary`, and `recent`
 * the rest, to `stop`. Every 2^level-th suffix is kept as a checkpoint, and so is the run of
 * suffixes after one checkpoint. */
typedef struct {
    ptrdiff_t level, stretch, pivot, boundary, stop, current_checkpoint;
    double *settled, *recent, *checkpoints, *run, *scratch; /* scratch holds a summary */
} fr_window;

/* Fit the windows that end at rows first … stop - 1. `scratch` is as large as three batches. */
FR_DECLARE(void, fr_fit_windows,
           (fr_series *series, fr_window *window, const fr_fits *fits, ptrdiff_t first,
            ptrdiff_t stop, double *scratch));
#define fr_fit_windows(...) FR_CHOSEN(fr_fit_windows)(__VA_ARGS__)

/* The precise summary of the window that ends at row `last`. */
FR_DECLARE(void, fr_summarise_precisely,
           (fr_series *series, fr_window *window, ptrdiff_t last, double *summary));
#define fr_summarise_precisely(...) FR_CHOSEN(fr_summarise_precisely)(__VA_ARGS__)

/* For fits first … stop - 1: the residual of the last row, and the prediction of the next. */
FR_DECLARE(void, fr_apply_fits,
           (fr_series *series, const fr_fits *fits, ptrdiff_t first, ptrdiff_t stop,
            double *residuals, double *predictions));
#define fr_apply_fits(...) FR_CHOSEN(fr_apply_fits)(__VA_ARGS__)

#endif
