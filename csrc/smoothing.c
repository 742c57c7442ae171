#include "smoothing.h"

#include "elementary.h"

typedef struct {
    vec u, w, wy;
} lanes;

/* Points i, i + 1, … Lanes past the end are all zero. */
INLINE lanes load_points(const fr_points *points, ptrdiff_t i) {
    static const double lane[] = {0, 1, 2, 3, 4, 5, 6, 7};
    ptrdiff_t rest = points->n - i;
    vec scale = splat(points->scale), shift = splat(points->shift);
    if (rest >= LANES)
        return (lanes){multiply_add(load(points->x + i) - points->origin, scale, shift),
                       load(points->w + i), load(points->wy + i)};
    vec u = multiply_add(load_first(points->x + i, rest) - points->origin, scale, shift);
    return (lanes){choose(load(lane) < (double)rest, u, splat(0)), load_first(points->w + i, rest),
                   load_first(points->wy + i, rest)};
}

INLINE void chebyshev(int count, vec u, vec *T) {
    T[0] = splat(1), T[1] = u;
    UNROLL for (int k = 2; k < count; k++) T[k] = multiply_add(u + u, T[k - 1], -T[k - 2]);
}

void FR_BUILD(fr_summarise)(int count, const fr_points *points, const double *transform,
                            double *out) {
    vec sum[2 * FR_NODES] = {0}, T[FR_NODES];
    for (; count--; points++)
        for (ptrdiff_t i = 0; i < points->n; i += LANES) {
            lanes at = load_points(points, i);
            chebyshev(FR_NODES, at.u, T);
            UNROLL for (int k = 0; k < FR_NODES; k++) {
                sum[k] = multiply_add(at.w, T[k], sum[k]);
                sum[FR_NODES + k] = multiply_add(at.wy, T[k], sum[FR_NODES + k]);
            }
        }
    double moments[2 * FR_NODES];
    UNROLL for (int k = 0; k < 2 * FR_NODES; k += LANES) store(moments + k, totals(sum + k));
    for (int j = 0; j < 2 * FR_NODES; j += LANES) {
        vec value = {0};
        UNROLL for (int k = 0; k < FR_NODES; k++)
            value = multiply_add(load(transform + k * FR_NODES + j % FR_NODES),
                                 splat(moments[j / FR_NODES * FR_NODES + k]), value);
        store(out + j, value);
    }
}

void FR_BUILD(fr_cell_moments)(const fr_points *points, double *moments, double *counts) {
    const fr_points own = *points;
    for (ptrdiff_t i = 0; i < own.n; i += LANES) {
        vec u = load_points(&own, i).u, whole = (u + ROUNDER) - ROUNDER, T[FR_CELL_NODES];
        whole = choose(whole > u, whole - 1, whole);
        ivec cells = (ivec)(whole + ROUNDER) & INT32_MAX;
        chebyshev(FR_CELL_NODES, 2 * (u - whole) - 1, T);
        UNROLL for (int k = 0; k < FR_CELL_NODES; k += LANES) transpose(T + k);
        UNROLL for (int j = 0; j < LANES; j++) {
            if (i + j >= own.n) break;
            double *to = moments + 2 * FR_CELL_NODES * cells[j];
            vec w = splat(own.w[i + j]), wy = splat(own.wy[i + j]);
            counts[cells[j]] += w[0] > 0;
            UNROLL for (int k = 0; k < FR_CELL_NODES; k += LANES, to += LANES) {
                store(to, multiply_add(w, T[k + j], load(to)));
                store(to + FR_CELL_NODES, multiply_add(wy, T[k + j], load(to + FR_CELL_NODES)));
            }
        }
    }
}

/* Of a kernel with bounded support, given the distance and its square. */
INLINE vec bounded_kernel(int kernel, vec distance, vec square) {
    if (kernel == FR_BOX) return splat(1);
    vec rest = 1 - (kernel == FR_TRICUBE ? square * distance : square);
    rest = choose(rest > 0, rest, splat(0));
    return kernel == FR_TRICUBE ? rest * rest * rest : rest;
}

INLINE void line_sums(int kernel, int degree, int count, const fr_points *points, double offset,
                      double root, double *sums) {
    vec sum[12] = {0};
    for (; count--; points++)
        for (ptrdiff_t i = 0; i < points->n; i += LANES) {
            lanes at = load_points(points, i);
            vec d = at.u + offset, basis[] = {splat(1), at.u, at.u * (at.u - root)};
            vec k = kernel == FR_GAUSSIAN ? vector_exp(at.u * (-0.5 * at.u - offset))
                                          : bounded_kernel(kernel, vector_abs(d), d * d);
            UNROLL for (int a = 0; a <= degree; a++) {
                vec weighted = k * basis[a], left = weighted * at.w;
                UNROLL for (int b = a; b <= degree; b++)
                    sum[3 * b + a] = multiply_add(left, basis[b], sum[3 * b + a]);
                sum[9 + a] = multiply_add(weighted, at.wy, sum[9 + a]);
            }
        }
    UNROLL for (int a = 0; a <= degree; a++) {
        UNROLL for (int b = a; b <= degree; b++) sums[3 * b + a] += total(sum[3 * b + a]);
        sums[9 + a] += total(sum[9 + a]);
    }
}

void FR_BUILD(fr_line_sums)(int kernel, int degree, int count, const fr_points *points,
                            double offset, double root, double *sums) {
    if (degree == 0) line_sums(kernel, 0, count, points, offset, root, sums);
    else if (degree == 1) line_sums(kernel, 1, count, points, offset, root, sums);
    else line_sums(kernel, 2, count, points, offset, root, sums);
}

void FR_BUILD(fr_chebyshev_series)(ptrdiff_t n, const double *t, double origin, double scale,
                                   const double *coef, double *out) {
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        ptrdiff_t rest = n - i;
        vec at = rest < LANES ? load_first(t + i, rest) : load(t + i), T[FR_NODES], sum = {0};
        chebyshev(FR_NODES, (at - origin) * scale - 1, T);
        UNROLL for (int k = 0; k < FR_NODES; k++) sum = multiply_add(T[k], splat(coef[k]), sum);
        if (rest < LANES) memcpy(out + i, &sum, rest * sizeof(double));
        else store(out + i, sum);
    }
}

void FR_BUILD(fr_box_distances)(ptrdiff_t n, ptrdiff_t p, const double *low, const double *high,
                                const double *anchor, const double *beyond, const double *scale,
                                double *out) {
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        vec sum = {0};
        for (ptrdiff_t j = 0; j < p; j++) {
            vec d = load(low + j * n + i) - anchor[j];
            if (low != high) {
                vec top = load(high + j * n + i) - anchor[j];
                d = choose(d > 0, d, choose(top < 0, top, splat(0)));
            }
            d *= scale[j];
            sum = multiply_add(d, d - 2 * beyond[j], sum);
        }
        store(out + i, sum);
    }
}

void FR_BUILD(fr_leaf_basis)(int kernel, int degree, ptrdiff_t p, const double *leaf,
                             const double *squares, double shift, double limit,
                             const double *centre, const double *scale, double *basis,
                             ptrdiff_t ld, double *weight) {
    for (int i = 0; i < FR_LEAF; i += LANES) {
        vec square = load(squares + i) + shift, distance = square;
        if (kernel == FR_TRICUBE)
            for (int j = 0; j < LANES; j++) distance[j] = sqrt(square[j]);
        vec k = kernel == FR_GAUSSIAN ? vector_exp(-0.5 * square)
                                      : bounded_kernel(kernel, distance, square);
        store(weight + i, choose(square <= limit, k * load(leaf + p * FR_LEAF + i), splat(0)));
        store(basis + i, splat(1));
    }
    double *linear = basis + ld, *to = linear;
    for (ptrdiff_t j = 0; degree > 0 && j < p; j++, to += ld) {
        vec from = splat(centre[j]), unit = splat(scale[j]);
        for (int i = 0; i < FR_LEAF; i += LANES)
            store(to + i, (load(leaf + j * FR_LEAF + i) - from) * unit);
    }
    for (ptrdiff_t j = 0; degree > 1 && j < p; j++)
        for (ptrdiff_t k = j; k < p; k++, to += ld)
            for (int i = 0; i < FR_LEAF; i += LANES)
                store(to + i, load(linear + j * ld + i) * load(linear + k * ld + i));
    memcpy(to, leaf + (p + 1) * FR_LEAF, FR_LEAF * sizeof(double));
}

INLINE void basis_strip(int width, ptrdiff_t rows, const double *left, const double *right,
                        ptrdiff_t ld, const double *weight, double *sums, ptrdiff_t m) {
    vec sum[4][2] = {0};
    for (ptrdiff_t i = 0; i < rows; i += 2 * LANES) {
        UNROLL for (int half = 0; half < 2; half++) {
            ptrdiff_t at = i + half * LANES;
            vec weighted = load(left + at) * load(weight + at);
            UNROLL for (int k = 0; k < width; k++)
                sum[k][half] = multiply_add(weighted, load(right + k * ld + at), sum[k][half]);
        }
    }
    UNROLL for (int k = 0; k < width; k++) sums[k * m] += total(sum[k][0] + sum[k][1]);
}

void FR_BUILD(fr_basis_sums)(ptrdiff_t rows, ptrdiff_t m, const double *basis, ptrdiff_t ld,
                             const double *weight, double *sums) {
    for (ptrdiff_t a = 0; a + 1 < m; a++)
        for (ptrdiff_t b = a; b < m; b += 4) {
            const double *left = basis + a * ld, *right = basis + b * ld;
            double *to = sums + b * m + a;
            if (m - b == 1) basis_strip(1, rows, left, right, ld, weight, to, m);
            else if (m - b == 2) basis_strip(2, rows, left, right, ld, weight, to, m);
            else if (m - b == 3) basis_strip(3, rows, left, right, ld, weight, to, m);
            else basis_strip(4, rows, left, right, ld, weight, to, m);
        }
}

double FR_BUILD(fr_least)(ptrdiff_t n, const double *values) {
    vec least = load(values);
    for (ptrdiff_t i = LANES; i < n; i += LANES)
        least = choose(load(values + i) < least, load(values + i), least);
    double result = least[0];
    UNROLL for (int k = 1; k < LANES; k++) result = least[k] < result ? least[k] : result;
    return result;
}
