/* Summaries of blocks, and fits from summaries with one problem in each lane. */
#include <float.h>

#include "summary.h"

/* Bounds on the error of a fit: of the coefficients as a whole, of each one relative to itself or
 * to its standard error, and of the residual sum of squares. Actual errors are far smaller. */
#define OVERALL_ERROR 1e-10
#define SINGLE_ERROR 1e-8
#define SQUARES_ERROR 1e-8
#define SAFE_SQUARES 1e100 /* no product below leaves the range of doubles */

INLINE void gather(const double *from, ptrdiff_t stride, ptrdiff_t count, vec *to) {
    for (ptrdiff_t j = 0; j < count; j += LANES) {
        vec v[LANES];
        UNROLL for (int k = 0; k < LANES; k++) v[k] = load(from + k * stride + j);
        transpose(v);
        UNROLL for (int k = 0; k < LANES; k++) to[j + k] = v[k];
    }
}

INLINE vec roots_of(vec v) {
    double values[LANES];
    store(values, v);
    for (int k = 0; k < LANES; k++) values[k] = sqrt(values[k]);
    return load(values);
}

INLINE ivec is_safe(vec squares) { return (squares > 1 / SAFE_SQUARES) & (squares < SAFE_SQUARES); }

/* Overwrite A = L·D·Lᵀ with L and D, and set the inverses of D: zero for an `absent` column. */
INLINE void factor(ptrdiff_t m, vec *A, const vec *absent, vec *inverse, vec *row) {
    ptrdiff_t width = fr_width(m);
    for (ptrdiff_t i = 0; i < m; i++) {
        vec *L = A + i * width, pivot = L[i];
        for (ptrdiff_t j = 0; j < i; j++) {
            vec entry = L[j];
            for (ptrdiff_t k = 0; k < j; k++)
                entry = multiply_add(-row[k], A[j * width + k], entry);
            row[j] = entry;
            L[j] = entry * inverse[j];
            pivot = multiply_add(-entry, L[j], pivot);
        }
        L[i] = pivot;
        if (i < m - 1) inverse[i] = choose((ivec)absent[i], splat(0), 1 / pivot);
    }
}

/* v = L⁻¹v, where v is zero before `first`. Returns vᵀD⁻¹v. */
INLINE vec forward(ptrdiff_t first, ptrdiff_t p, const vec *L, const vec *inverse, vec *v) {
    vec form = splat(0);
    for (ptrdiff_t i = first; i < p; i++) {
        vec entry = v[i];
        for (ptrdiff_t k = first; k < i; k++)
            entry = multiply_add(-L[i * fr_width(p + 1) + k], v[k], entry);
        v[i] = entry;
        form = multiply_add(entry * inverse[i], entry, form);
    }
    return form;
}

INLINE void solve_lanes(ptrdiff_t m, const fr_fits *fits, ptrdiff_t first, ptrdiff_t count,
                        const double *batch, vec *restrict summary) {
    ptrdiff_t p = m - 1, width = fr_width(m), size = fr_summary_size(m, 0);
    vec *mean = LINE(summary, FR_MEAN), *absent = LINE(summary, FR_EXTENT);
    vec *A = LINE(summary, FR_SCATTER), *squares = LINE(summary, FR_MEAN_LOW);
    vec *inverse = summary + size, *v = inverse + width;
    vec *coef = v + width, *variance = coef + width;
    gather(batch, size, FR_SCALARS, summary);
    gather(LINE(batch, FR_MEAN), size, m, mean);
    gather(LINE(batch, FR_EXTENT), size, m, absent);
    for (ptrdiff_t i = 0; i < m; i++)
        gather(LINE(batch, FR_SCATTER + i), size, i + 1, A + i * width);

    vec zero = splat(0), one = splat(1), rank = zero, weight = summary[FR_WEIGHT];
    ivec proven = is_safe(weight);
    for (ptrdiff_t j = 0; j < m; j++) {
        squares[j] = A[j * width + j] += j < p ? fits->alpha : 0;
        ivec constant = (absent[j] == 0) & (squares[j] == 0);
        absent[j] = (vec)constant;
        proven &= constant | is_safe(squares[j]);
    }
    factor(m, A, absent, inverse, v);

    /* `condition` is the trace of the inverse of A scaled to a unit diagonal, and `length` the
     * squared length of y and of the coefficients in those units. */
    vec condition = zero, length = squares[p], offsets = zero, trace = zero, intercept = mean[p];
    vec residual = A[p * width + p];
    for (ptrdiff_t j = 0; j < p; j++) {
        for (ptrdiff_t i = j; i < p; i++) v[i] = i == j ? one : zero;
        variance[j] = forward(j, p, A, inverse, v);
        vec b = zero;
        for (ptrdiff_t i = j; i < p; i++) b = multiply_add(v[i], A[p * width + i], b);
        coef[j] = b;
        proven &= (ivec)absent[j] | (inverse[j] > 0);
        rank += choose((ivec)absent[j], zero, one);
        trace += variance[j];
        condition = multiply_add(squares[j], variance[j], condition);
        offsets = multiply_add(mean[j] * variance[j], mean[j], offsets);
        length = multiply_add(squares[j] * b, b, length);
        residual = multiply_add(-fits->alpha * b, b, residual);
        intercept = multiply_add(-mean[j], b, intercept);
    }
    /* Errors are squared here. That of a sum grows like the root of its number of steps, and long
     * sums are taken in stretches. */
    vec rows = summary[FR_DISCOUNTED_ROWS];
    vec steps = choose(rows < FR_STRETCH, rows, FR_STRETCH + 2 * roots_of(rows));
    vec rounding = DBL_EPSILON * DBL_EPSILON * (4 + steps / 4);
    proven &= rounding * condition * condition < OVERALL_ERROR * OVERALL_ERROR;
    /* A fit of the rows counts a column as dependent if the rounding of its offset explains it. */
    proven &= offsets * weight < 1e-3 / (DBL_EPSILON * DBL_EPSILON * p);
    vec error = rounding * condition * length / (SINGLE_ERROR * SINGLE_ERROR);
    ivec below_noise = error * rows <= residual;
    for (ptrdiff_t j = 0; j < p; j++)
        proven &= below_noise | (error * variance[j] <= coef[j] * coef[j]);

    ivec enough = summary[FR_ROWS] >= fits->min_rows;
    vec missing = choose(enough, zero, splat(NAN));
    if (fits->se) {
        proven &= rounding * length * length <= SQUARES_ERROR * SQUARES_ERROR * residual * residual;
        vec freedom = rows - (rank + (double)fits->fit_intercept) + fits->alpha * trace;
        vec noise = choose(freedom > FR_LEAST_FREEDOM, residual / freedom, splat(NAN)) + missing;
        vec spread = fits->fit_intercept ? 1 / weight + forward(0, p, A, inverse, mean) : zero;
        variance[p] = spread * noise;
        for (ptrdiff_t j = 0; j < p; j++)
            variance[j] = choose((ivec)absent[j], splat(NAN), variance[j] * noise);
        for (ptrdiff_t j = 0; j < m; j++) variance[j] = roots_of(variance[j]);
        for (ptrdiff_t k = 0; k < count; k++) {
            for (ptrdiff_t j = 0; j < p; j++) fits->se[(first + k) * p + j] = variance[j][k];
            fits->intercept_se[first + k] = variance[p][k];
        }
    }
    for (ptrdiff_t j = 0; j < p; j++) coef[j] += missing;
    intercept += missing;
    rank = choose(enough, choose(proven, rank, splat(FR_UNPROVEN)), zero);
    for (ptrdiff_t k = 0; k < count; k++) {
        for (ptrdiff_t j = 0; j < p; j++) fits->coef[(first + k) * p + j] = coef[j][k];
        fits->intercept[first + k] = intercept[k];
        fits->rank[first + k] = rank[k];
        fits->nobs[first + k] = summary[FR_ROWS][k];
    }
}

void FR_BUILD(fr_solve_batch)(const fr_fits *fits, ptrdiff_t first, ptrdiff_t count,
                              const double *batch, double *scratch) {
    ptrdiff_t size = fr_summary_size(fits->p + 1, 0);
    for (; count > 0; first += LANES, count -= LANES, batch += LANES * size) {
#define SOLVE(m) solve_lanes(m, fits, first, count < LANES ? count : LANES, batch, (vec *)scratch)
        WITH_KNOWN_WIDTH(fits->p + 1, SOLVE)
    }
}

/* Centre a column and multiply it by the roots of the weights. Returns its extent. */
INLINE double centre(double *column, ptrdiff_t rows, const double *roots, double anchor,
                     double inverse_weight, double *mean, double *mean_low) {
    vec sum = splat(0), extent = sum;
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec root = load(roots + i), value = (load(column + i) - anchor) * root;
        sum = multiply_add(value, root, sum);
        extent += vector_abs(value);
        store(column + i, value);
    }
    double offset = total(sum) * inverse_weight;
    for (ptrdiff_t i = 0; i < rows; i += LANES)
        store(column + i, multiply_add(load(roots + i), splat(-offset), load(column + i)));
    *mean = anchor + offset;
    *mean_low = offset - (*mean - anchor);
    return total(extent);
}

void FR_BUILD(fr_summarise_block)(double *block, ptrdiff_t ld, ptrdiff_t count, ptrdiff_t m,
                                  const double *weights, int centred, int append, double *summary,
                                  double *scratch) {
    ptrdiff_t rows = fr_width(count), size = fr_summary_size(m, 0), heaviest = 0;
    double *part = append ? scratch : summary, *gram = scratch + size, *roots = gram + size;
    double weight = count, used = count;
    if (weights) {
        weight = used = 0;
        for (ptrdiff_t i = 0; i < count; i++) {
            weight += weights[i];
            used += weights[i] > 0;
            if (weights[i] > weights[heaviest]) heaviest = i;
        }
        for (ptrdiff_t i = 0; i < count; i++) roots[i] = sqrt(weights[i]);
    } else {
        for (ptrdiff_t i = 0; i < count; i++) roots[i] = 1;
    }
    store(roots + count, splat(0));
    for (ptrdiff_t i = count + LANES; i < rows; i += LANES) store(roots + i, splat(0));
    part[FR_WEIGHT] = weight;
    part[FR_ROWS] = part[FR_DISCOUNTED_ROWS] = used;
    part[FR_DECAY] = 1;
    double inverse_weight = centred && used ? 1 / weight : 0;
    for (ptrdiff_t j = 0; j < m; j++)
        LINE(part, FR_EXTENT)[j] =
            centre(block + j * ld, rows, roots, centred ? block[j * ld + heaviest] : 0,
                   inverse_weight, LINE(part, FR_MEAN) + j, LINE(part, FR_MEAN_LOW) + j);
    memset(gram, 0, m * m * sizeof(double));
    FR_BUILD(fr_gram)(block, ld, rows, m, gram, (fr_ahead){0});
    for (ptrdiff_t i = 0; i < m; i++)
        for (ptrdiff_t j = 0; j <= i; j += LANES)
            store(LINE(part, FR_SCATTER + i) + j, load(gram + i * m + j));
    if (append) merge((layout){m, centred, 0}, LATER_SUMMARY, summary, summary, part, gram);
}
