/* The float32 steps that feed an int8 product: a token's inputs are normalised or gated, rotated, and rounded. */

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))

enum {
    BLOCK = 64, /* Inputs that one Hadamard matrix rotates. */
    GROUP = 16, /* Inputs in one step of a product. */
};

enum Preparation { ALREADY_ROTATED, ROTATE, RMS_NORM, SILU_GATE };

AVX2 static inline __m256 exponential(__m256 x) {
    x = _mm256_min_ps(_mm256_set1_ps(87.0f), _mm256_max_ps(_mm256_set1_ps(-87.0f), x));
    __m256 doublings = _mm256_round_ps(x * 1.44269504f, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m256 rest = x - doublings * 0.693147181f;
    __m256 series = _mm256_set1_ps(1.0f);
    for (int term = 6; term >= 1; term--) series = 1.0f + series * rest * (1.0f / term);
    __m256i exponent = _mm256_slli_epi32(_mm256_cvtps_epi32(doublings), 23);
    return (__m256)_mm256_add_epi32((__m256i)series, exponent);
}

/* The fast Walsh-Hadamard transform of BLOCK values: three rounds within each vector, then three across them. */
AVX2 static inline void rotate(__m256 block[8]) {
    for (int i = 0; i < 8; i++) {
        __m256 v = block[i] * 0.125f;
        v = _mm256_fmadd_ps(v, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1), _mm256_permute_ps(v, 0xB1));
        v = _mm256_fmadd_ps(v, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1), _mm256_permute_ps(v, 0x4E));
        block[i] = _mm256_fmadd_ps(v, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1), _mm256_permute2f128_ps(v, v, 1));
    }
    for (int stride = 1; stride < 8; stride *= 2) {
        for (int i = 0; i < 8; i++) {
            if (i & stride) continue;
            __m256 first = block[i], second = block[i + stride];
            block[i] = first + second;
            block[i + stride] = first - second;
        }
    }
}

AVX2 static float inverse_rms(const float *row, int64_t width, float epsilon) {
    __m256 squares = _mm256_setzero_ps();
    for (int64_t at = 0; at < width; at += 8) squares += _mm256_loadu_ps(row + at) * _mm256_loadu_ps(row + at);
    float total = 0;
    for (int lane = 0; lane < 8; lane++) total += squares[lane];
    return 1 / __builtin_sqrtf(total / width + epsilon);
}

/* One token's `width` inputs, normalised or gated, and rotated. With SILU_GATE, `row` holds gates, then values. */
AVX2 static void prepare(const float *row, int64_t width, int how, const float *gain, float epsilon, __m256 *prepared) {
    float norm = how == RMS_NORM ? inverse_rms(row, width, epsilon) : 1;
    for (int64_t start = 0; start < width; start += BLOCK) {
        __m256 block[8];
        for (int i = 0; i < 8; i++) {
            int64_t at = start + 8 * i;
            __m256 v = _mm256_loadu_ps(row + at);
            if (how == RMS_NORM) v = v * norm * _mm256_loadu_ps(gain + at);
            if (how == SILU_GATE) v = v / (1.0f + exponential(-v)) * _mm256_loadu_ps(row + width + at);
            block[i] = v;
        }
        if (how != ALREADY_ROTATED) rotate(block);
        memcpy(prepared + start / 8, block, sizeof block);
    }
}

/* Rounds one token to levels 0 to `top`, a GROUP at every `stride` bytes. `range` gets its step and lowest value. */
AVX2 static void quantize(const __m256 *values, int64_t width, int top, uint8_t *levels, int64_t stride,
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
    float step = (high - low) / (top - 1) + 1e-30f, inverse_step = 1 / step;
    low = __builtin_floorf(low * inverse_step) * step;
    range[0] = step + not_a_number;
    range[1] = low;
    for (int64_t group = 0; group < width / GROUP; group++) {
        __m256i first = _mm256_cvtps_epi32((values[2 * group] - low) * inverse_step);
        __m256i second = _mm256_cvtps_epi32((values[2 * group + 1] - low) * inverse_step);
        __m256i words = _mm256_permute4x64_epi64(_mm256_packs_epi32(first, second), 0xD8);
        __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
        _mm_storeu_si128((__m128i *)(levels + group * stride), bytes);
    }
}
