/* int8 matrix products for x86 processors that have AVX2 but no VNNI, and the float32 steps that feed them.
 *
 * AVX2 multiplies bytes into 16-bit sums, and widening those to 32 bits costs a second multiplication. Libraries
 * widen after every one. Here four are added first, which cannot overflow: activations are at most LEVELS, and
 * native.py scales the weights so that the eight that share a 16-bit lane sum to at most LEVELS on either side
 * of zero. That takes 5 multiplications where the libraries take 8.
 *
 * native.py calls these functions through ctypes. A token's result never depends on the other tokens.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))

enum {
    LEVELS = 181, /* The square root of the largest 16-bit integer. */
    BLOCK = 64,   /* Inputs that one Hadamard matrix rotates. */
    GROUP = 16,   /* Inputs in one step of the product. */
    PANEL = 16,   /* Outputs in one step of the product. */
    TOKENS_AT_ONCE = 128, /* Their levels then stay in the L2 cache. */
};

enum Preparation { ALREADY_ROTATED, ROTATE, RMS_NORM, SILU_GATE };

int supported(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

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

/* Rounds one token to levels 0 to LEVELS, a GROUP at every `stride` bytes. `range` gets its step and lowest value. */
AVX2 static void quantize(const __m256 *values, int64_t width, uint8_t *levels, int64_t stride, float range[2]) {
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
    float step = (high - low) / (LEVELS - 1) + 1e-30f, inverse_step = 1 / step;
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

/* Integer sums of one PANEL of outputs for `count` tokens. Weights stay in registers while the tokens pass. */
AVX2 static void multiply_panel(const uint8_t *levels, int64_t count, int64_t width, const __m256i *weights,
                                __m256i sums[][2]) {
    const __m256i ones = _mm256_set1_epi16(1);
    memset(sums, 0, count * sizeof sums[0]);
    for (int64_t group = 0; group < width / GROUP; group++, weights += 8) {
        __m256i held[8];
        for (int i = 0; i < 8; i++) held[i] = _mm256_loadu_si256(weights + i);
        for (int line = 0; line < 4; line++) __builtin_prefetch(weights + 128 + 2 * line);
        const int32_t *quads = (const int32_t *)(levels + group * count * GROUP);
        for (int64_t token = 0; token < count; token++, quads += 4) {
            __m256i left = _mm256_setzero_si256(), right = left;
            for (int step = 0; step < 4; step++) {
                __m256i quad = _mm256_set1_epi32(quads[step]);
                left = _mm256_add_epi16(left, _mm256_maddubs_epi16(quad, held[2 * step]));
                right = _mm256_add_epi16(right, _mm256_maddubs_epi16(quad, held[2 * step + 1]));
            }
            sums[token][0] = _mm256_add_epi32(sums[token][0], _mm256_madd_epi16(left, ones));
            sums[token][1] = _mm256_add_epi32(sums[token][1], _mm256_madd_epi16(right, ones));
        }
    }
}

/* result[tokens, outputs] = prepared inputs times the weights, plus `residual` unless it is null.
 *
 * `scales` and `totals` hold each output's step and the sum of its weights. `levels` (tokens * width bytes) and
 * `ranges` (2 * tokens) are scratch space. Threads claim panels as they go, so a busy core takes fewer of them.
 */
AVX2 void linear(const float *inputs, int64_t tokens, int64_t width, int64_t how, const float *gain, float epsilon,
                 const int8_t *weights, const float *scales, const float *totals, int64_t outputs,
                 const float *residual, float *result, uint8_t *levels, float *ranges, int64_t threads) {
    int64_t row_length = how == SILU_GATE ? 2 * width : width;
    int64_t batches = (tokens + TOKENS_AT_ONCE - 1) / TOKENS_AT_ONCE;
#pragma omp parallel num_threads(threads)
    for (int64_t batch = 0; batch < batches; batch++) {
        int64_t first = tokens * batch / batches, count = tokens * (batch + 1) / batches - first;
        uint8_t *own_levels = levels + first * width;
        __m256 prepared[width / 8];
#pragma omp for schedule(dynamic, 4)
        for (int64_t token = first; token < first + count; token++) {
            prepare(inputs + token * row_length, width, how, gain, epsilon, prepared);
            quantize(prepared, width, own_levels + (token - first) * GROUP, count * GROUP, ranges + 2 * token);
        }
        __m256i sums[TOKENS_AT_ONCE][2];
#pragma omp for schedule(dynamic, 8) nowait
        for (int64_t output = 0; output < outputs; output += PANEL) {
            multiply_panel(own_levels, count, width, (const __m256i *)(weights + output * width), sums);
            for (int64_t token = first; token < first + count; token++) {
                for (int half = 0; half < 2; half++) {
                    int64_t column = output + 8 * half, at = token * outputs + column;
                    __m256 value = _mm256_cvtepi32_ps(sums[token - first][half]) * _mm256_loadu_ps(scales + column);
                    value = value * ranges[2 * token] + _mm256_loadu_ps(totals + column) * ranges[2 * token + 1];
                    if (residual) value += _mm256_loadu_ps(residual + at);
                    _mm256_storeu_ps(result + at, value);
                }
            }
        }
    }
}

#else

int supported(void) { return 0; }

#endif
