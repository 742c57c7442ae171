# Families and links. csrc/family.h documents these.
from libc.stddef cimport ptrdiff_t


cdef extern from "family.h" nogil:
    enum:
        FR_GAUSSIAN, FR_BINOMIAL, FR_POISSON, FR_GAMMA, FR_TWEEDIE, FR_NEGATIVE_BINOMIAL
    enum:
        FR_LOGIT, FR_PROBIT, FR_CLOGLOG, FR_CAUCHIT, FR_LOG
        FR_IDENTITY, FR_INVERSE, FR_INVERSE_SQUARE, FR_SQRT
    enum:
        FR_MEAN, FR_SLOPE, FR_FISHER_WEIGHT, FR_DEVIANCE, FR_PREDICTOR, FR_VARIANCE

    ctypedef struct fr_family:
        int distribution
        int link
        double parameter

    bint fr_is_convex(const fr_family* family)
    bint fr_is_bounded(const fr_family* family)
    void fr_family_terms(const fr_family* family, bint expected, ptrdiff_t rows, const double* y,
                         const double* weight, const double* eta, double* gradient,
                         double* curvature, double* sums)
    void fr_family_values(const fr_family* family, int function, ptrdiff_t n, const double* y,
                          const double* x, double* out)
    void fr_logistic(ptrdiff_t n, const double* eta, double* out)
    double fr_softmax(ptrdiff_t k, ptrdiff_t ld, ptrdiff_t rows, double* eta, const double* label,
                      const double* weight, double* gradient)


cdef inline fr_family family_of(tuple code) except *:
    return fr_family(code[0], code[1], code[2])
