/* blockᵀ·block by register tiles. Each entry of a tile is a dot product that runs down the rows,
 * so narrow blocks fill the vectors as well as wide ones. */
#include "block.h"
#include "vector.h"

#define TILE (REGISTERS == 32 ? 5 : 3)
#define BAND 45 /* columns that stay in the second-level cache; a multiple of TILE */

/* The tiles share out the fetching of the next block, so that memory works while they compute. */
typedef struct {
    fr_ahead rest;
    ptrdiff_t done, step; /* bytes: of the current run, and per turn of a tile's loop */
    int streams;
} fetcher;

INLINE fetcher share_out(fr_ahead ahead, ptrdiff_t m, ptrdiff_t rows) {
    ptrdiff_t strips = (m + TILE - 1) / TILE, tiles = strips * (strips + 1) / 2;
    ptrdiff_t tiles_per_run = ahead.runs && tiles > ahead.runs ? tiles / ahead.runs : 1;
    ptrdiff_t turns = tiles_per_run * (rows / FR_PADDING);
    return (fetcher){ahead, 0, (ahead.bytes + turns - 1) / turns, tiles < ahead.runs ? 2 : 1};
}

/* gram[i, j] += a[:, i]·b[:, j] for i < TILE and j < width; on the diagonal, for i <= j. */
INLINE void tile(int width, int diagonal, const double *a, const double *b,
                 ptrdiff_t ld, ptrdiff_t rows, double *gram, ptrdiff_t m, fetcher *fetch) {
    const char *next = fetch->rest.runs > 0 ? fetch->rest.start + fetch->done : (const char *)a;
    ptrdiff_t step = fetch->rest.runs > 0 ? fetch->step : 0;
    ptrdiff_t second = fetch->streams == 2 && fetch->rest.runs > 1 ? fetch->rest.stride : 0;
    fetch->done += step * (rows / FR_PADDING);
    if (fetch->done >= fetch->rest.bytes) {
        fetch->done = 0;
        fetch->rest.start += fetch->streams * fetch->rest.stride;
        fetch->rest.runs -= fetch->streams;
    }

    /* Constant bounds throughout, or the compiler keeps the sums on the stack. */
    vec sum[TILE][TILE];
    UNROLL for (int k = 0; k < TILE * TILE; k++) sum[k / TILE][k % TILE] = splat(0);
    ptrdiff_t row = 0;
    do {
        __builtin_prefetch(next, 0, 2);
        __builtin_prefetch(next + second, 0, 2);
        next += step;
        UNROLL for (int part = 0; part < FR_PADDING; part += LANES) {
            vec left[TILE];
            UNROLL for (int i = 0; i < TILE; i++)
                left[i] = load(a + (diagonal && i >= width ? 0 : i) * ld + row + part);
            UNROLL for (int j = 0; j < TILE; j++) {
                if (j >= width) continue;
                vec right = diagonal ? left[j] : load(b + j * ld + row + part);
                UNROLL for (int i = 0; i < TILE; i++) {
                    if (!diagonal || i <= j) sum[j][i] = multiply_add(left[i], right, sum[j][i]);
                }
            }
        }
    } while ((row += FR_PADDING) < rows);

    UNROLL for (int first = 0; first < TILE * TILE; first += LANES) {
        vec group[LANES];
        UNROLL for (int k = 0; k < LANES; k++) {
            int at = first + k;
            group[k] = at < TILE * TILE ? sum[at / TILE][at % TILE] : splat(0);
        }
        vec entries = totals(group);
        UNROLL for (int k = 0; k < LANES; k++) {
            int i = (first + k) % TILE, j = (first + k) / TILE;
            if (j < width && (!diagonal || i <= j)) gram[j * m + i] += entries[k];
        }
    }
}

/* A band's share of columns first … first + width - 1, which stay in the first-level cache. */
INLINE void strip(int width, ptrdiff_t top, ptrdiff_t first, const double *block, ptrdiff_t ld,
                  ptrdiff_t rows, ptrdiff_t m, double *gram, fetcher *fetch) {
    const double *columns = block + first * ld;
    gram += first * m;
    if (first < top + BAND) tile(width, 1, columns, columns, ld, rows, gram + first, m, fetch);
    for (ptrdiff_t i = top; i < first && i < top + BAND; i += TILE)
        tile(width, 0, block + i * ld, columns, ld, rows, gram + i, m, fetch);
}

void FR_BUILD(fr_gram)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                       double *gram, fr_ahead ahead) {
    fetcher fetch = share_out(ahead, m, rows);
    for (ptrdiff_t top = 0; top < m; top += BAND) {
        ptrdiff_t j = top;
        for (; j + TILE <= m; j += TILE) strip(TILE, top, j, block, ld, rows, m, gram, &fetch);
        UNROLL for (int width = 1; width < TILE; width++) {
            if (m - j == width) strip(width, top, j, block, ld, rows, m, gram, &fetch);
        }
    }
}
