/* Inner loops of kernel matrices. */
#ifndef FR_PAIRWISE_H
#define FR_PAIRWISE_H

#include "dispatch.h"

enum { FR_GROUP = 16 };

/* out[i·ld + j] = Σ (a[i] - b[j])², or with `absolute` Σ |a[i] - b[j]|. a is rows x p, row-major.
 * b is `groups` blocks of p x FR_GROUP, each holding the coordinates of FR_GROUP points. */
FR_DECLARE(void, fr_distances,
           (int absolute, ptrdiff_t rows, ptrdiff_t groups, ptrdiff_t p, const double *a,
            const double *b, double *out, ptrdiff_t ld));
#define fr_distances(...) FR_CHOSEN(fr_distances)(__VA_ARGS__)

/* x[j] = exp(min(factor·x[j] + shift + shifts[j], 0)) for j < n, a multiple of 8. shifts may be
 * NULL. Values under 1e-100 become zero, which keeps a factorisation clear of slow subnormals. */
FR_DECLARE(void, fr_decay,
           (ptrdiff_t n, double factor, double shift, const double *shifts, double *x));
#define fr_decay(...) FR_CHOSEN(fr_decay)(__VA_ARGS__)

#endif
