/* int8 matrix products for x86 processors that have AVX2 but no VNNI.
 *
 * AVX2 multiplies bytes into 16-bit sums, and widening those to 32 bits costs a second multiplication. Libraries
 * widen after every one. Here four are added first, which cannot overflow: activations are at most LEVELS, and
 * native.py scales the weights so that the eight that share a 16-bit lane sum to at most LEVELS on either side
 * of zero. That takes 5 multiplications where the libraries take 8.
 *
 * native.py calls these functions through ctypes. A token's result never depends on the other tokens.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include "activations.h"

enum {
    LEVELS = 181,         /* The square root of the largest 16-bit integer. */
    PANEL = 16,           /* Outputs in one step of the product. */
    TOKENS_AT_ONCE = 128, /* Their levels then stay in the L2 cache. */
};

int avx2_supported(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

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
AVX2 void avx2_linear(const float *inputs, int64_t tokens, int64_t width, int64_t how, const float *gain, float epsilon,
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
            quantize(prepared, width, LEVELS, own_levels + (token - first) * GROUP, count * GROUP, ranges + 2 * token);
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

int avx2_supported(void) { return 0; }

#endif
