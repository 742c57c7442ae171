/* Run-time choice between the builds of each inner loop.
 *
 * Every .c file here is compiled once per instruction set, and names its functions FR_BUILD(name).
 * Its header declares them with FR_DECLARE and defines name(...) as FR_CHOSEN(name)(...), so that
 * callers see one ordinary function. */
#ifndef FR_DISPATCH_H
#define FR_DISPATCH_H

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define FR_JOIN_(name, suffix) name##_##suffix
#define FR_JOIN(name, suffix) FR_JOIN_(name, suffix)
#define FR_BUILD(name) FR_JOIN(name, FR_SUFFIX)
#define FR_DECLARE(type, name, parameters) \
    type name##_baseline parameters, name##_avx2 parameters, name##_avx512 parameters

enum { FR_BASELINE, FR_AVX2, FR_AVX512 };

#ifdef FR_X86_BUILDS
static inline int fr_best_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return FR_BASELINE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl")
               ? FR_AVX512
               : FR_AVX2;
}
#define FR_CHOSEN(name) \
    (fr_level() == FR_AVX512 ? name##_avx512 : fr_level() == FR_AVX2 ? name##_avx2 : name##_baseline)
#else
static inline int fr_best_level(void) { return FR_BASELINE; }
#define FR_CHOSEN(name) name##_baseline
#endif

static inline const char *fr_level_name(int level) {
    return level == FR_AVX512 ? "avx512" : level == FR_AVX2 ? "avx2" : "baseline";
}

/* The best level that the processor has, or a lower one named by FASTREG_SIMD. */
static inline int fr_level(void) {
    static int chosen = -1;
    if (__builtin_expect(chosen < 0, 0)) {
        const char *forced = getenv("FASTREG_SIMD");
        int level = fr_best_level();
        for (int lower = 0; forced && lower < level; lower++)
            if (!strcmp(forced, fr_level_name(lower))) level = lower;
        chosen = level;
    }
    return chosen;
}

#endif
