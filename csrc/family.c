/* Distributions: half the unit deviance and its derivatives, given the mean from a link. */
#include "family.h"

#include "links.h"

/* Where the loss is nearly linear, this share of its slope stands in for the curvature, so that
 * Newton steps stay finite. */
#define LEAST_CURVATURE 1e-9

typedef struct {
    Curve loss;
    vec fisher;
} Terms;

/* y / μ - 1 */
INLINE vec relative_excess(vec y, vec mu) {
    return choose(mu < INFINITY, (y - mu) * (1 / mu), splat(-1));
}

/* log(y / μ) for y > 0, accurate also where y is close to μ, or μ overflows or underflows. A row
 * with a wild x can have such a mean at the optimum, if its loss grows only linearly. */
INLINE vec log_ratio(vec y, Mean m) {
    vec ratio = y * (1 / m.mu.value), excess = relative_excess(y, m.mu.value);
    ivec usual = (ratio > 1e-300) & (ratio < 1e300);
    vec lost = choose(vector_abs(excess) < 0.01, excess - (ratio - 1), splat(0));
    return vector_log(choose(usual, ratio, y)) + choose(usual, lost, -m.log_mu.value);
}

INLINE Terms binomial_terms(vec y, Mean m, int has_fractions) {
    Curve a = m.log_mu, b = m.log_rest;
    vec rest = 1 - y;
    if (has_fractions) a.value -= vector_log(y), b.value -= vector_log(rest);
    return (Terms){{-times(y, a.value) - times(rest, b.value),
                    -times(y, a.first) - times(rest, b.first),
                    -times(y, a.second) - times(rest, b.second)},
                   times(a.first, -b.first)};
}

/* These three are differentiated in log μ. */
INLINE Terms tweedie_terms(vec y, Mean m, double power) {
    double a = 2 - power, b = 1 - power;
    vec own = vector_exp(a * m.log_mu.value), cross = times(y, vector_exp(b * m.log_mu.value));
    vec r = log_ratio(y, m);
    vec loss = cross * vector_expm1(b * r) / b - own * vector_expm1(a * r) / a;
    vec saturated = choose(y > 0, vector_exp(a * (r + m.log_mu.value)) / (a * b), splat(0));
    loss = choose((y > 0) & (vector_abs(r) < 20), loss, saturated + own / a - cross / b);
    return (Terms){{loss, own - cross, a * own - b * cross}, own};
}

INLINE Terms negative_binomial_terms(vec y, Mean m, double theta) {
    ivec huge = m.mu.value > 1e200;
    vec mu = choose(huge, splat(1e200), m.mu.value), inverse = 1 / (mu + theta);
    vec excess = (y - mu) * inverse, fisher = theta * (mu * inverse);
    vec growth = vector_log((y + theta) * choose(huge, splat(1), inverse));
    growth = choose(excess < -0.5, growth - choose(huge, m.log_mu.value, splat(0)),
                    vector_log1p(excess));
    return (Terms){{times(y, log_ratio(y, m)) - (y + theta) * growth, -theta * excess,
                    fisher * (y + theta) * inverse},
                   fisher};
}

INLINE Terms positive_terms(int distribution, double parameter, vec y, Mean m) {
    vec mu = m.mu.value;
    switch (distribution) {
    case FR_POISSON: return (Terms){{times(y, log_ratio(y, m)) - (y - mu), mu - y, mu}, mu};
    case FR_GAMMA: {
        vec excess = relative_excess(y, mu);
        return (Terms){{excess - log_ratio(y, m), -excess, y * (1 / mu)}, splat(1)};
    }
    case FR_TWEEDIE: return tweedie_terms(y, m, parameter);
    default: return negative_binomial_terms(y, m, parameter);
    }
}

INLINE Terms terms_of(fr_family family, vec y, Mean m, int has_fractions) {
    Terms t;
    if (family.distribution == FR_GAUSSIAN) {
        vec excess = m.mu.value - y, fisher = m.mu.first * m.mu.first;
        t = (Terms){{0.5 * excess * excess, excess * m.mu.first, fisher + excess * m.mu.second},
                    fisher};
    } else if (family.distribution == FR_BINOMIAL) {
        t = binomial_terms(y, m, has_fractions);
    } else {
        t = positive_terms(family.distribution, family.parameter, y, m);
        if (family.link != FR_LOG) {
            vec square = m.log_mu.first * m.log_mu.first;
            t.loss.second = t.loss.second * square + t.loss.first * m.log_mu.second;
            t.loss.first *= m.log_mu.first;
            t.fisher *= square;
        }
    }
    t.loss.value = choose(m.valid, t.loss.value, splat(INFINITY));
    return t;
}

INLINE vec variance_of(fr_family family, vec mu) {
    switch (family.distribution) {
    case FR_GAUSSIAN: return splat(1);
    case FR_BINOMIAL: return mu * (1 - mu);
    case FR_POISSON: return mu;
    case FR_GAMMA: return mu * mu;
    case FR_TWEEDIE: return vector_exp(family.parameter * vector_log(mu));
    default: return mu + mu * mu / family.parameter;
    }
}

INLINE void add_terms(fr_family family, int has_fractions, int expected, ptrdiff_t rows,
                      const double *y, const double *weight, const double *eta, double *gradient,
                      double *curvature, double *sums) {
    vec loss = splat(0), magnitude = splat(0), slope = splat(0);
    int has_units = family.link >= FR_IDENTITY;
    for (ptrdiff_t i = 0; i < rows; i += LANES)
        store(gradient + i, exponential_of(family.link, load(eta + i)));
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec w = load(weight + i), x = load(eta + i);
        Mean m = mean_of(family.distribution, family.link, x, load(gradient + i));
        Terms t = terms_of(family, load(y + i), m, has_fractions);
        vec least = LEAST_CURVATURE * (has_units ? t.fisher : vector_abs(t.loss.first));
        vec g = times(w, t.loss.first);
        vec h = times(w, expected ? t.fisher : choose(t.loss.second > least, t.loss.second, least));
        store(gradient + i, g);
        store(curvature + i, h);
        loss += times(w, t.loss.value);
        magnitude += times(h, multiply_add(x, x, splat(!has_units)));
        slope += g;
    }
    sums[0] += total(loss), sums[1] += total(magnitude), sums[2] += total(slope);
}

INLINE int any_fraction(ptrdiff_t rows, const double *y) {
    vec sum = splat(0);
    for (ptrdiff_t i = 0; i < rows; i += LANES) sum += load(y + i) * (1 - load(y + i));
    return total(sum) != 0;
}

void FR_BUILD(fr_family_terms)(const fr_family *family, int expected, ptrdiff_t rows,
                               const double *y, const double *weight, const double *eta,
                               double *gradient, double *curvature, double *sums) {
    int distribution = family->distribution, link = family->link;
    int has_fractions = distribution == FR_BINOMIAL && any_fraction(rows, y);
#define ADD_TERMS(...) \
    add_terms(__VA_ARGS__, expected, rows, y, weight, eta, gradient, curvature, sums)
    /* The usual models get loops of their own, free of what they do not use. */
    if (distribution == FR_BINOMIAL && link == FR_LOGIT && !has_fractions)
        ADD_TERMS((fr_family){FR_BINOMIAL, FR_LOGIT, 0}, 0);
    else if (distribution == FR_POISSON && link == FR_LOG)
        ADD_TERMS((fr_family){FR_POISSON, FR_LOG, 0}, 0);
    else if (distribution == FR_GAMMA && link == FR_LOG)
        ADD_TERMS((fr_family){FR_GAMMA, FR_LOG, 0}, 0);
    else
        ADD_TERMS(*family, has_fractions);
}

INLINE vec value_of(fr_family family, int function, vec y, vec x) {
    if (function == FR_PREDICTOR) return predictor_of(family.link, x);
    if (function == FR_VARIANCE) return variance_of(family, x);
    Mean m = mean_of(function <= FR_SLOPE ? FR_GAUSSIAN : family.distribution, family.link, x,
                     exponential_of(family.link, x));
    if (function <= FR_SLOPE) return function == FR_MEAN ? m.mu.value : m.mu.first;
    Terms t = terms_of(family, y, m, 1);
    if (function == FR_FISHER_WEIGHT) return t.fisher;
    return choose(t.loss.value < 0, splat(0), 2 * t.loss.value);
}

void FR_BUILD(fr_family_values)(const fr_family *family, int function, ptrdiff_t n,
                                const double *y, const double *x, double *out) {
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        int count = n - i < LANES ? n - i : LANES;
        vec response = splat(1);
        if (y) response = count == LANES ? load(y + i) : load_first(y + i, count);
        vec result = value_of(*family, function, response,
                              count == LANES ? load(x + i) : load_first(x + i, count));
        if (count == LANES)
            store(out + i, result);
        else
            memcpy(out + i, &result, count * sizeof(double));
    }
}

void FR_BUILD(fr_logistic)(ptrdiff_t n, const double *eta, double *out) {
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        vec x = n - i >= LANES ? load(eta + i) : load_first(eta + i, n - i);
        Mean m = logit_mean(x, exponential_of(FR_LOGIT, x));
        UNROLL for (int k = 0; k < LANES; k++) {
            if (i + k < n) out[2 * (i + k)] = m.log_mu.first[k], out[2 * (i + k) + 1] = m.mu.value[k];
        }
    }
}

double FR_BUILD(fr_softmax)(ptrdiff_t k, ptrdiff_t ld, ptrdiff_t rows, double *eta,
                            const double *label, const double *weight, double *gradient) {
    vec loss = splat(0);
    for (ptrdiff_t i = 0; i < rows; i += LANES) {
        vec y = label ? load(label + i) : splat(-1), top = load(eta + i);
        for (ptrdiff_t c = 1; c < k; c++) {
            vec x = load(eta + c * ld + i);
            top = choose(x > top, x, top);
        }
        /* The row's own class is kept apart: 1 - p and log p then stay accurate as p nears 1. */
        vec own = splat(0), others = splat(0), deficit = splat(0);
        for (ptrdiff_t c = 0; c < k; c++) {
            vec x = load(eta + c * ld + i) - top, e = vector_exp(x);
            ivec is_own = y == (double)c;
            own = choose(is_own, e, own);
            deficit = choose(is_own, x, deficit);
            others += choose(is_own, splat(0), e);
            store(eta + c * ld + i, e);
        }
        vec inverse = 1 / (own + others), w = label ? load(weight + i) : splat(0);
        for (ptrdiff_t c = 0; c < k; c++) {
            vec p = load(eta + c * ld + i) * inverse;
            store(eta + c * ld + i, p);
            if (label)
                store(gradient + c * ld + i, w * choose(y == (double)c, -others * inverse, p));
        }
        if (label) loss += times(w, vector_log1p((own - 1) + others) - deficit);
    }
    return total(loss);
}
