/* Summaries of a moving window, by the two-stack method: a suffix of the older rows is merged with
 * the newer ones. Each row is merged at most three times, and each window twice more. */
#include "summary.h"

static void load_tile(fr_series *series, ptrdiff_t start, double *rows) {
    ptrdiff_t m = series->m, size = fr_line(m, 1);
    ptrdiff_t count = series->n - start < FR_TILE ? series->n - start : FR_TILE;
    series->load(series->source, start, count, series->block);
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec probe = splat(0), v[LANES];
        for (ptrdiff_t j = 0; j < m; j += LANES) {
            UNROLL for (int k = 0; k < LANES; k++) {
                v[k] = load(series->block + (j + k) * FR_TILE + i);
                probe += v[k] - v[k];
            }
            transpose(v);
            UNROLL for (int k = 0; k < LANES; k++)
                store(LINE(rows + (i + k) * size, FR_MEAN) + j, v[k]);
        }
        for (ptrdiff_t k = 0; k < LANES && i + k < count; k++) {
            double *row = rows + (i + k) * size;
            double weight = series->weights ? series->weights[start + i + k] : 1;
            if (probe[k] != 0) {
                weight = 0;
                for (ptrdiff_t j = 0; j < m; j++)
                    series->saw_infinity |= isinf(LINE(row, FR_MEAN)[j]);
            }
            row[FR_WEIGHT] = weight;
            row[FR_ROWS] = row[FR_DISCOUNTED_ROWS] = weight > 0;
            row[FR_DECAY] = series->decays ? series->decays[start + i + k] : 1;
        }
    }
}

INLINE const double *row_at(fr_series *series, ptrdiff_t m, size_t i) {
    size_t start = i - i % FR_TILE, slot = i / FR_TILE % FR_TILES;
    double *rows = series->rows + slot * FR_TILE * fr_line(m, 1);
    if (__builtin_expect(series->tile_ends[slot] != (ptrdiff_t)(start + FR_TILE), 0)) {
        load_tile(series, start, rows);
        series->tile_ends[slot] = start + FR_TILE;
    }
    return rows + i % FR_TILE * fr_line(m, 1);
}

/* Put the rows before window->pivot - known in front of their suffix, one at a time. The results
 * go `stride` apart. */
INLINE void extend_suffix(layout shape, fr_series *series, fr_window *window, ptrdiff_t known,
                          ptrdiff_t count, const double *suffix, double *out, ptrdiff_t stride) {
    for (ptrdiff_t k = 1; k <= count; k++, suffix = out, out += stride)
        merge(shape, EARLIER_ROW, out, suffix, row_at(series, shape.m, window->pivot - known - k),
              window->scratch);
}

static void append(layout shape, double *summary, const double *later, double *scratch) {
    merge(shape, LATER_SUMMARY, summary, summary, later, scratch);
}

/* The summary of the `length` > 0 rows before the pivot. For one pivot, lengths only fall. */
INLINE const double *suffix_of(layout shape, fr_series *series, fr_window *window,
                               ptrdiff_t length) {
    ptrdiff_t size = fr_summary_size(shape.m, shape.precise), run = (ptrdiff_t)1 << window->level;
    ptrdiff_t wanted = (length - 1) >> window->level, rest = length - wanted * run;
    if (wanted != window->current_checkpoint) {
        double *empty = window->checkpoints;
        for (ptrdiff_t c = 0; window->current_checkpoint < 0 && c < wanted; c++) {
            double *next = window->checkpoints + (c + 1) * size;
            extend_suffix(shape, series, window, c * run, run, empty, next, 0);
            append(shape, next, next - size, window->scratch);
        }
        extend_suffix(shape, series, window, wanted * run, rest,
                      window->checkpoints + wanted * size, window->run, size);
        window->current_checkpoint = wanted;
    }
    return window->run + (rest - 1) * size;
}

INLINE void summarise(layout shape, fr_series *series, fr_window *window, ptrdiff_t last,
                      double *out) {
    ptrdiff_t start = series->starts ? series->starts[last] : last + 1 - series->length;
    if (start < 0) start = 0;
    if (start > window->pivot || window->stop == 0) {
        window->pivot = window->boundary = window->stop = start > 0 ? last + 1 : 0;
        window->current_checkpoint = -1;
        clear(shape, window->settled);
        clear(shape, window->recent);
        clear(shape, window->checkpoints);
    }
    for (; window->stop <= last; window->stop++) {
        if (window->stop - window->boundary == window->stretch) {
            append(shape, window->settled, window->recent, window->scratch);
            clear(shape, window->recent);
            window->boundary = window->stop;
        }
        merge(shape, LATER_ROW, window->recent, window->recent,
              row_at(series, shape.m, window->stop), window->scratch);
    }
    const double *older = window->settled;
    if (start < window->pivot) {
        older = suffix_of(shape, series, window, window->pivot - start);
        if (window->boundary > window->pivot) {
            merge(shape, LATER_SUMMARY, out, older, window->settled, window->scratch);
            older = out;
        }
    }
    merge(shape, LATER_SUMMARY, out, older, window->recent, window->scratch);
}

INLINE void fit_windows(ptrdiff_t m, fr_series *series, fr_window *window, const fr_fits *fits,
                        ptrdiff_t first, ptrdiff_t stop, double *batch) {
    ptrdiff_t size = fr_summary_size(m, 0);
    for (; first < stop; first += FR_BATCH) {
        ptrdiff_t count = stop - first < FR_BATCH ? stop - first : FR_BATCH;
        for (ptrdiff_t k = 0; k < count; k++)
            summarise((layout){m, series->centred, 0}, series, window, first + k, batch + k * size);
        FR_BUILD(fr_solve_batch)(fits, first, count, batch, batch + FR_BATCH * size);
    }
}

void FR_BUILD(fr_fit_windows)(fr_series *series, fr_window *window, const fr_fits *fits,
                              ptrdiff_t first, ptrdiff_t stop, double *scratch) {
#define FIT(m) fit_windows(m, series, window, fits, first, stop, scratch)
    WITH_KNOWN_WIDTH(series->m, FIT)
}

void FR_BUILD(fr_summarise_precisely)(fr_series *series, fr_window *window, ptrdiff_t last,
                                      double *summary) {
    summarise((layout){series->m, series->centred, 1}, series, window, last, summary);
}

INLINE double predict(ptrdiff_t p, const double *x, const double *coef, double intercept) {
    for (ptrdiff_t j = 0; j < p; j++) intercept += x[j] * coef[j];
    return intercept;
}

INLINE void apply_fits(ptrdiff_t m, fr_series *series, const fr_fits *fits, ptrdiff_t first,
                       ptrdiff_t stop, double *residuals, double *predictions) {
    ptrdiff_t p = m - 1;
    for (ptrdiff_t i = first; i < stop; i++) {
        const double *coef = fits->coef + i * p, *row = LINE(row_at(series, m, i), FR_MEAN);
        residuals[i] = row[p] - predict(p, row, coef, fits->intercept[i]);
        if (i + 1 < series->n)
            predictions[i + 1] =
                predict(p, LINE(row_at(series, m, i + 1), FR_MEAN), coef, fits->intercept[i]);
    }
}

void FR_BUILD(fr_apply_fits)(fr_series *series, const fr_fits *fits, ptrdiff_t first,
                             ptrdiff_t stop, double *residuals, double *predictions) {
#define APPLY(m) apply_fits(m, series, fits, first, stop, residuals, predictions)
    WITH_KNOWN_WIDTH(series->m, APPLY)
}
