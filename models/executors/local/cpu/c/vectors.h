/* Vectors as wide as a kernel's registers. The kernel defines LANES, and TARGET for its instructions. */

#include <stdint.h>

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t integers __attribute__((vector_size(4 * LANES), aligned(4)));

#define INLINE TARGET static inline __attribute__((always_inline))

INLINE floats filled(float value) { return value - (floats){0}; }

/* `condition` is the result of comparing vectors. */
INLINE floats choose(integers condition, floats if_true, floats if_false) {
    return (floats)((condition & (integers)if_true) | (~condition & (integers)if_false));
}

/* Levels off at e^-87 and e^87, and passes on a NaN. */
INLINE floats exponential(floats x) {
    const float rounder = 12582912.0f; /* Adding it leaves the nearest integer in the lowest bits. */
    x = choose(x < -87.0f, filled(-87.0f), x);
    x = choose(x > 87.0f, filled(87.0f), x);
    floats doublings = x * 1.44269504f + rounder;
    floats rest = x - (doublings - rounder) * 0.693147181f;
    floats series = 1.0f / 24 + rest * (1.0f / 120 + rest * (1.0f / 720));
    series = 1.0f + rest * (1.0f + rest * (1.0f / 2 + rest * (1.0f / 6 + rest * series)));
    return series * (floats)((((integers)doublings + 127) & 255) << 23);
}
