/* blockᵀ·block by register tiles. Each entry of a tile is a dot product that runs down the rows,
 * so narrow blocks fill the vectors as well as wide ones. */
#include "block.h"
#include "vector.h"

#define TILE (REGISTERS == 32 ? 5 : 3)

/* gram[i, j] += a[:, i]·b[:, j] for i < height and j < width; on the diagonal, for i <= j. */
INLINE void tile(int height, int width, int diagonal, const double *a, const double *b,
                 ptrdiff_t ld, ptrdiff_t rows, double *gram, ptrdiff_t m) {
    vec sum[TILE * TILE + LANES] = {0};
    for (ptrdiff_t row = 0; row < rows; row += LANES) {
        vec left[TILE];
        UNROLL for (int i = 0; i < height; i++) left[i] = load(a + i * ld + row);
        int at = 0;
        UNROLL for (int j = 0; j < width; j++) {
            vec right = diagonal ? left[j] : load(b + j * ld + row);
            int used = diagonal ? j + 1 : height;
            UNROLL for (int i = 0; i < used; i++, at++)
                sum[at] = multiply_add(left[i], right, sum[at]);
        }
    }
    double entries[TILE * TILE + LANES];
    int count = diagonal ? width * (width + 1) / 2 : height * width, at = 0;
    UNROLL for (int k = 0; k < count; k += LANES) store(entries + k, totals(sum + k));
    UNROLL for (int j = 0; j < width; j++) {
        int used = diagonal ? j + 1 : height;
        UNROLL for (int i = 0; i < used; i++) gram[j * m + i] += entries[at++];
    }
}

/* Columns first … first + width - 1 of the upper triangle. They stay in the first-level cache. */
INLINE void strip(int width, ptrdiff_t first, const double *block, ptrdiff_t ld, ptrdiff_t rows,
                  ptrdiff_t m, double *gram) {
    const double *columns = block + first * ld;
    gram += first * m;
    tile(width, width, 1, columns, columns, ld, rows, gram + first, m);
    for (ptrdiff_t i = 0; i < first; i += TILE)
        tile(TILE, width, 0, block + i * ld, columns, ld, rows, gram + i, m);
}

void FR_BUILD(fr_gram)(const double *block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                       double *gram) {
    ptrdiff_t j = 0;
    for (; j + TILE <= m; j += TILE) strip(TILE, j, block, ld, rows, m, gram);
    if (m - j == 1) strip(1, j, block, ld, rows, m, gram);
    if (m - j == 2) strip(2, j, block, ld, rows, m, gram);
    if (TILE > 3 && m - j == 3) strip(3, j, block, ld, rows, m, gram);
    if (TILE > 4 && m - j == 4) strip(4, j, block, ld, rows, m, gram);
}
