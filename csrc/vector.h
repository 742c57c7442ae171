/* `vec`: as many doubles as the instruction set being compiled for holds in a register.
 * Arithmetic and comparison operators work on it, also with a scalar on one side. */
#ifndef FR_VECTOR_H
#define FR_VECTOR_H

#include <stdint.h>

#include "dispatch.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 8
#define REGISTERS 32
#define EVEN 0, 2, 4, 6, 8, 10, 12, 14
#define ODD 1, 3, 5, 7, 9, 11, 13, 15
#define FUSED _mm512_fmadd_pd
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 4
#define REGISTERS 16
#define EVEN 0, 2, 4, 6
#define ODD 1, 3, 5, 7
#define FUSED _mm256_fmadd_pd
#else
#define LANES 2
#define EVEN 0, 2
#define ODD 1, 3
#if defined(__aarch64__)
#include <arm_neon.h>
#define REGISTERS 32
#define FUSED(a, b, c) (vec) vfmaq_f64((float64x2_t)(c), (float64x2_t)(a), (float64x2_t)(b))
#else
#define REGISTERS 16
#endif
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef int64_t ivec __attribute__((vector_size(8 * LANES)));

#if defined(__clang__)
#define SHUFFLE(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define SHUFFLE(a, b, order) __builtin_shuffle(a, b, (ivec){order})
#endif

INLINE vec splat(double x) { return x - (vec){0}; }

INLINE vec load(const double *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE vec load_floats(const float *from) {
#if LANES == 8
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif LANES == 4
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (vec){from[0], from[1]};
#endif
}

/* The first 0 < count < LANES values, then zeros. No other memory is touched. */
INLINE vec load_first(const double *from, int count) {
#if LANES == 8
    return _mm512_maskz_loadu_pd((1 << count) - 1, from);
#elif LANES == 4
    return _mm256_maskload_pd(from, (__m256i)((ivec){0, 1, 2, 3} < count));
#else
    return (void)count, (vec){from[0], 0};
#endif
}

INLINE vec load_first_floats(const float *from, int count) {
#if LANES == 8
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1 << count) - 1, from));
#elif LANES == 4
    __m128i wanted = _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3));
    return _mm256_cvtps_pd(_mm_maskload_ps(from, wanted));
#else
    return (void)count, (vec){from[0], 0};
#endif
}

INLINE void store(double *to, vec v) { memcpy(to, &v, sizeof v); }

/* a·b + c, with one rounding where FUSED is defined. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#ifdef FUSED
    return FUSED(a, b, c);
#else
    return a * b + c;
#endif
}

/* Lane by lane, `yes` where the comparison `mask` holds and `no` elsewhere. */
INLINE vec choose(ivec mask, vec yes, vec no) {
#if LANES == 4
    return _mm256_blendv_pd(no, yes, (vec)mask);
#else
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
#endif
}

/* The sums of neighbouring lanes of a, then of b. */
INLINE vec fold(vec a, vec b) { return SHUFFLE(a, b, EVEN) + SHUFFLE(a, b, ODD); }

INLINE double total(vec v) {
    UNROLL for (int width = LANES; width > 1; width /= 2) v = fold(v, v);
    return v[0];
}

/* Lane k of the result is total(v[k]). */
INLINE vec totals(const vec v[LANES]) {
#if LANES == 8
    return fold(fold(fold(v[0], v[1]), fold(v[2], v[3])), fold(fold(v[4], v[5]), fold(v[6], v[7])));
#elif LANES == 4
    vec a = _mm256_unpacklo_pd(v[0], v[1]) + _mm256_unpackhi_pd(v[0], v[1]);
    vec b = _mm256_unpacklo_pd(v[2], v[3]) + _mm256_unpackhi_pd(v[2], v[3]);
    return _mm256_blend_pd(a, b, 0xc) + _mm256_permute2f128_pd(a, b, 0x21);
#else
    return fold(v[0], v[1]);
#endif
}

INLINE void transpose(vec v[LANES]) {
#if LANES == 4 /* AVX2 has no one instruction for SHUFFLE */
    vec a = _mm256_unpacklo_pd(v[0], v[1]), b = _mm256_unpackhi_pd(v[0], v[1]);
    vec c = _mm256_unpacklo_pd(v[2], v[3]), d = _mm256_unpackhi_pd(v[2], v[3]);
    v[0] = _mm256_permute2f128_pd(a, c, 0x20), v[1] = _mm256_permute2f128_pd(b, d, 0x20);
    v[2] = _mm256_permute2f128_pd(a, c, 0x31), v[3] = _mm256_permute2f128_pd(b, d, 0x31);
#else
    UNROLL for (int width = LANES; width > 1; width /= 2) {
        vec next[LANES];
        UNROLL for (int k = 0; k < LANES / 2; k++) {
            next[k] = SHUFFLE(v[2 * k], v[2 * k + 1], EVEN);
            next[k + LANES / 2] = SHUFFLE(v[2 * k], v[2 * k + 1], ODD);
        }
        UNROLL for (int k = 0; k < LANES; k++) v[k] = next[k];
    }
#endif
}

#endif
