/* Families and links: what a row's response y and linear predictor η contribute to a likelihood.
 * The loss of a row is its weight times half its unit deviance. */
#ifndef FR_FAMILY_H
#define FR_FAMILY_H

#include "dispatch.h"

enum { FR_GAUSSIAN, FR_BINOMIAL, FR_POISSON, FR_GAMMA, FR_TWEEDIE, FR_NEGATIVE_BINOMIAL };

/* Under the links before FR_IDENTITY, η has no units. The others are powers of the mean. */
enum {
    FR_LOGIT, FR_PROBIT, FR_CLOGLOG, FR_CAUCHIT, FR_LOG,
    FR_IDENTITY, FR_INVERSE, FR_INVERSE_SQUARE, FR_SQRT
};

typedef struct {
    int distribution, link;
    double parameter; /* Tweedie's power, or the negative binomial's θ */
} fr_family;

/* Whether the loss is convex in η for every response. */
static inline int fr_is_convex(const fr_family *family) {
    int link = family->link;
    switch (family->distribution) {
    case FR_GAUSSIAN: return link == FR_IDENTITY;
    case FR_BINOMIAL: return link <= FR_IDENTITY && link != FR_CAUCHIT;
    case FR_POISSON: return link == FR_LOG || link == FR_IDENTITY || link == FR_SQRT;
    case FR_GAMMA: return link == FR_LOG || link == FR_INVERSE;
    case FR_TWEEDIE: return link == FR_LOG && family->parameter > 1 && family->parameter < 2;
    default: return link == FR_LOG;
    }
}

/* Whether some values of η give no valid mean. */
static inline int fr_is_bounded(const fr_family *family) {
    if (family->link == FR_LOG) return family->distribution == FR_BINOMIAL;
    return family->link > FR_IDENTITY - (family->distribution != FR_GAUSSIAN);
}

/* For padded vectors: each row's derivative of the loss in η, and its curvature: the second
 * derivative, or with `expected` its expectation, the Fisher weight. Adds to sums[0] the loss,
 * which is not finite if an η is out of bounds; to sums[1] Σ curvature·(η² + 1), without the 1 if
 * η has units; and to sums[2] the derivatives. */
FR_DECLARE(void, fr_family_terms,
           (const fr_family *family, int expected, ptrdiff_t rows, const double *y,
            const double *weight, const double *eta, double *gradient, double *curvature,
            double *sums));
#define fr_family_terms(...) FR_CHOSEN(fr_family_terms)(__VA_ARGS__)

/* One function of n values x, unpadded. Only the deviance reads y. */
enum {
    FR_MEAN,          /* μ(η) */
    FR_SLOPE,         /* dμ/dη */
    FR_FISHER_WEIGHT, /* (dμ/dη)² / V(μ), of η */
    FR_DEVIANCE,      /* of y and η */
    FR_PREDICTOR,     /* η(μ) */
    FR_VARIANCE       /* V(μ) */
};
FR_DECLARE(void, fr_family_values,
           (const fr_family *family, int function, ptrdiff_t n, const double *y, const double *x,
            double *out));
#define fr_family_values(...) FR_CHOSEN(fr_family_values)(__VA_ARGS__)

/* The pairs (1 - μ, μ) under the logit link, for n values of η, unpadded. */
FR_DECLARE(void, fr_logistic, (ptrdiff_t n, const double *eta, double *out));
#define fr_logistic(...) FR_CHOSEN(fr_logistic)(__VA_ARGS__)

/* The multinomial family, on k padded columns `ld` apart. Overwrites the predictors with the class
 * probabilities. Unless `label` is NULL, also gives the derivatives and returns the loss. */
FR_DECLARE(double, fr_softmax,
           (ptrdiff_t k, ptrdiff_t ld, ptrdiff_t rows, double *eta, const double *label,
            const double *weight, double *gradient));
#define fr_softmax(...) FR_CHOSEN(fr_softmax)(__VA_ARGS__)

#endif
