/* The kernel for x86 processors that have AVX-512 VNNI. native.py calls it through ctypes.
 *
 * One instruction multiplies a quad of one token's inputs by the weights of 16 outputs, and adds into 32 bits. The
 * sums of a tile stay in registers from the first input to the last.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include "activations.h"

#define TARGET __attribute__((target("avx2,fma,avx512f,avx512vnni")))
#define LANES 16
#define EXPORTED(name) vnni_##name
#include "vectors.h"

enum {
    TILE = 12,  /* The most tokens in a tile. Their sums take 24 of the 32 registers. */
    GROUP = 16, /* A tile's tokens take turns, each with this many levels. */
    TOP_LEVEL = 255,
    BLOCK_BYTES = BLOCK,
};

int vnni_supported(void) { return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("fma"); }

/* Rounds the token at `place` in a tile of `count`. `range` gets its step, and the value of level 0. */
AVX2 static void quantize(const __m256 *values, int64_t width, uint8_t *tile, int64_t place, int64_t count,
                          float range[2]) {
    __m256 lows = values[0], highs = values[0], poison = _mm256_setzero_ps();
    for (int64_t i = 0; i < width / 8; i++) {
        lows = _mm256_min_ps(lows, values[i]);
        highs = _mm256_max_ps(highs, values[i]);
        poison += values[i] * 0.0f; /* Minimum and maximum drop a NaN, which must reach the result. */
    }
    float low = 0, high = 0, not_a_number = 0;
    for (int lane = 0; lane < 8; lane++) {
        low = lows[lane] < low ? lows[lane] : low;
        high = highs[lane] > high ? highs[lane] : high;
        not_a_number += poison[lane];
    }
    /* Zero must be a level. Beside a massive activation all else rounds to it, and any offset there would add up. */
    float step = (high - low) / (TOP_LEVEL - 1) + 1e-30f, inverse_step = 1 / step;
    low = __builtin_floorf(low * inverse_step) * step;
    range[0] = step + not_a_number;
    range[1] = low;
    for (int64_t group = 0; group < width / GROUP; group++) {
        __m128i words[2];
        round_to_words((values[2 * group] - low) * inverse_step, (values[2 * group + 1] - low) * inverse_step, words);
        _mm_storeu_si128((__m128i *)tile + group * count + place, _mm_packus_epi16(words[0], words[1]));
    }
}

/* Integer sums of one tile. At each BLOCK of inputs it fetches `lines` more cache lines from `ahead`. */
INLINE void multiply_tile(const int count, const uint8_t *tile, int64_t blocks, const uint8_t *panel,
                          const uint8_t *ahead, int lines, integers sums[][2]) {
    const int32_t *quads = (const int32_t *)tile;
    const integers *weights = (const integers *)panel;
    const int groups = BLOCK / GROUP;
    integers left[TILE], right[TILE];
#pragma GCC unroll 12
    for (int token = 0; token < count; token++) left[token] = right[token] = (integers){0};
    for (int64_t group = 0; group < blocks * groups; group++, quads += 4 * count) {
        for (int line = group % groups; line < lines; line += groups, ahead += LINE) __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 4
        for (int step = 0; step < 4; step++, weights += 2) {
            integers left_weights = weights[0], right_weights = weights[1];
#pragma GCC unroll 12
            for (int token = 0; token < count; token++) {
                integers quad = quads[4 * token + step] + (integers){0};
                /* With the intrinsic, GCC copies each sum to another register and back. */
                __asm__("vpdpbusd %2, %1, %0" : "+v"(left[token]) : "v"(quad), "v"(left_weights));
                __asm__("vpdpbusd %2, %1, %0" : "+v"(right[token]) : "v"(quad), "v"(right_weights));
            }
        }
    }
#pragma GCC unroll 12
    for (int token = 0; token < count; token++) {
        sums[token][0] = left[token];
        sums[token][1] = right[token];
    }
}

#include "attention.h"
#include "product.h"

#else

int vnni_supported(void) { return 0; }

#endif
