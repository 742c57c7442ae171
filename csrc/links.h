/* Links. Each gives the logarithms of μ and 1 - μ directly, so that no tail is lost to rounding. */
#ifndef FR_LINKS_H
#define FR_LINKS_H

#include "elementary.h"
#include "family.h"

#define LOG_ROOT_TWO_PI 0.91893853320467274178
#define PI 3.14159265358979323846
#define ROOT_HALF 0.70710678118654752440

typedef struct {
    vec value, first, second; /* a function of η and its derivatives */
} Curve;

typedef struct {
    Curve mu, log_mu, log_rest; /* rest = 1 - μ */
    ivec valid;
} Mean;

/* a·b, where a zero annuls even an infinity. */
INLINE vec times(vec a, vec b) { return choose(a == 0, a, a * b); }

INLINE Curve log_of(Curve f) {
    vec first = f.first / f.value;
    return (Curve){vector_log(f.value), first, f.second / f.value - first * first};
}

INLINE Curve choose_curve(ivec mask, Curve yes, Curve no) {
    return (Curve){choose(mask, yes.value, no.value), choose(mask, yes.first, no.first),
                   choose(mask, yes.second, no.second)};
}

/* log(1 + x) for 0 <= x <= 1, with one division. */
INLINE vec log1p_of_fraction(vec x) {
    ivec high = x > 0.4142;
    vec s = choose(high, x - 1, x) / (x + choose(high, splat(3), splat(2)));
    vec start = choose(high, splat(LN2_HIGH + LN2_LOW), splat(0));
    return start + multiply_add(s, atanh_series(s), 2 * s);
}

INLINE Mean logit_mean(vec eta, vec odds) {
    ivec positive = eta > 0;
    vec large = 1 / (1 + odds), small = odds * large;
    vec mu = choose(positive, large, small), rest = choose(positive, small, large);
    vec slope = small * large, excess = log1p_of_fraction(odds);
    return (Mean){{mu, slope, slope * (rest - mu)},
                  {choose(positive, splat(0), eta) - excess, rest, -slope},
                  {choose(positive, -eta, splat(0)) - excess, -mu, -slope},
                  eta == eta};
}

INLINE Mean probit_mean(vec eta) {
    vec a = vector_abs(eta), log_density = -0.5 * a * a - LOG_ROOT_TWO_PI, tail = a;
    vec density = vector_exp(log_density), z = 1 / (a * a);
    for (int k = 0; k < LANES; k++) tail[k] = 0.5 * erfc(a[k] * ROOT_HALF);
    /* Far out, the tail underflows, but its ratio to the density has an asymptotic series. */
    ivec far = a > 35, positive = eta > 0;
    vec series = 1 - z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z * (1 - 9 * z * (1 - 11 * z)))));
    vec hazard = choose(far, a / series, density / tail), ratio = density / (1 - tail);
    vec sign = choose(positive, splat(1), splat(-1));
    Curve small = {log_density - vector_log(hazard), -sign * hazard, hazard * (a - hazard)};
    Curve large = {vector_log1p(-tail), sign * ratio, -ratio * (a + ratio)};
    return (Mean){{choose(positive, 1 - tail, tail), density, -eta * density},
                  choose_curve(positive, large, small),
                  choose_curve(positive, small, large),
                  eta == eta};
}

INLINE Mean cloglog_mean(vec eta) {
    vec t = vector_exp(eta), rest = vector_exp(-t), mu = -vector_expm1(-t), slope = times(rest, t);
    vec first = slope / mu;
    Curve log_mu = {choose(t > 1, vector_log1p(-rest), vector_log(mu)), first,
                    times(first, 1 - t - first)};
    return (Mean){{mu, slope, times(slope, 1 - t)},
                  choose_curve(eta < -40, (Curve){eta, splat(1), splat(0)}, log_mu),
                  {-t, -t, -t},
                  eta == eta};
}

INLINE Mean cauchit_mean(vec eta) {
    vec tail = vector_abs(eta), share = 1 / (1 + eta * eta), density = share / PI;
    for (int k = 0; k < LANES; k++) tail[k] = atan2(1, tail[k]) / PI;
    ivec positive = eta > 0;
    Curve mu = {choose(positive, 1 - tail, tail), density, -2 * times(density, eta * share)};
    Curve rest = {choose(positive, tail, 1 - tail), -density, -mu.second};
    Mean m = {mu, log_of(mu), log_of(rest), eta == eta};
    m.log_mu.value = choose(positive, vector_log1p(-tail), m.log_mu.value);
    m.log_rest.value = choose(positive, m.log_rest.value, vector_log1p(-tail));
    return m;
}

INLINE Curve power_curve(vec mu, vec eta, double power) {
    vec first = power * mu / eta;
    return (Curve){mu, first, (power - 1) * first / eta};
}

/* What the logit and log links compute first. A loop of its own for it halves the chains of
 * dependent instructions, so that the processor can overlap more rows. */
INLINE vec exponential_of(int link, vec eta) {
    return link == FR_LOGIT ? vector_exp(-vector_abs(eta)) : link == FR_LOG ? vector_exp(eta) : eta;
}

/* The mean under `link`, with the parts that `distribution` reads. */
INLINE Mean mean_of(int distribution, int link, vec eta, vec exponential) {
    Mean m = {.valid = eta > 0};
    vec mu = eta;
    switch (link) {
    case FR_LOGIT: return logit_mean(eta, exponential);
    case FR_PROBIT: return probit_mean(eta);
    case FR_CLOGLOG: return cloglog_mean(eta);
    case FR_CAUCHIT: return cauchit_mean(eta);
    case FR_LOG:
        mu = exponential;
        m = (Mean){.mu = {mu, mu, mu}, .log_mu = {eta, splat(1), splat(0)}, .valid = eta == eta};
        break;
    case FR_IDENTITY: m.mu = (Curve){eta, splat(1), splat(0)}; break;
    case FR_INVERSE: m.mu = power_curve(1 / eta, eta, -1); break;
    case FR_INVERSE_SQUARE:
        for (int k = 0; k < LANES; k++) mu[k] = 1 / sqrt(eta[k]);
        m.mu = power_curve(mu, eta, -0.5);
        break;
    default: m.mu = (Curve){eta * eta, 2 * eta, splat(2)};
    }
    if (distribution == FR_GAUSSIAN) {
        if (link == FR_IDENTITY || link == FR_INVERSE) m.valid = eta == eta;
        return m;
    }
    if (link != FR_LOG) m.log_mu = log_of(m.mu);
    if (distribution == FR_BINOMIAL) {
        vec rest = link == FR_LOG ? -vector_expm1(eta) : 1 - m.mu.value;
        m.log_rest = log_of((Curve){rest, -m.mu.first, -m.mu.second});
        m.valid &= rest > 0;
    }
    return m;
}

/* Newton's method on log Φ, which is concave, from a point below the root. */
static vec normal_quantile(vec mu) {
    vec target = vector_log(choose(mu > 0.5, 1 - mu, mu)), eta = target;
    for (int k = 0; k < LANES; k++) eta[k] = -sqrt(-2 * target[k]);
    for (int step = 0; step < 7; step++) {
        Curve log_mu = probit_mean(eta).log_mu;
        eta += (target - log_mu.value) / log_mu.first;
    }
    eta = choose(target == -INFINITY, target, eta);
    return choose(mu > 0.5, -eta, eta);
}

INLINE vec predictor_of(int link, vec mu) {
    switch (link) {
    case FR_LOGIT: return vector_log(mu / (1 - mu));
    case FR_PROBIT: return normal_quantile(mu);
    case FR_CLOGLOG: return vector_log(-vector_log1p(-mu));
    case FR_CAUCHIT:
        for (int k = 0; k < LANES; k++)
            mu[k] = mu[k] > 0.5 ? 1 / tan(PI * (1 - mu[k])) : -1 / tan(PI * mu[k]);
        return mu;
    case FR_LOG: return vector_log(mu);
    case FR_IDENTITY: return mu;
    case FR_INVERSE: return 1 / mu;
    case FR_INVERSE_SQUARE: return 1 / (mu * mu);
    default:
        for (int k = 0; k < LANES; k++) mu[k] = sqrt(mu[k]);
        return mu;
    }
}

#endif
