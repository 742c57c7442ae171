/* Double-double arithmetic on vectors: a pair is the unevaluated sum hi + lo. */
#ifndef FR_PAIR_H
#define FR_PAIR_H

#include "vector.h"

/* a·b - product, exactly, where product is the rounded a·b. */
INLINE vec product_error(vec a, vec b, vec product) {
#ifdef FUSED
    return multiply_add(a, b, -product);
#else
    /* Dekker: halves of 26 bits multiply exactly. */
    vec a_big = a * 134217729.0, b_big = b * 134217729.0;
    vec a_top = a_big - (a_big - a), b_top = b_big - (b_big - b);
    vec a_rest = a - a_top, b_rest = b - b_top;
    return ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest;
#endif
}

/* (hi, lo) += (x, x_lo), by Knuth's two-sum. */
INLINE void add(vec *hi, vec *lo, vec x, vec x_lo) {
    vec sum = *hi + x, taken = sum - *hi;
    *lo += ((*hi - (sum - taken)) + (x - taken)) + x_lo;
    *hi = sum;
}

#endif
