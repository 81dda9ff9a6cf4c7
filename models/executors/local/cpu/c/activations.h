/* The float32 steps before a token's inputs are rounded for an int8 product: they are normalised, and rotated. */

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))

enum {
    BLOCK = 64, /* Inputs that one Hadamard matrix rotates. */
    LINE = 64,  /* Bytes in a cache line. */
};

enum Preparation { ALREADY_ROTATED, ROTATE, RMS_NORM };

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

AVX2 static void prepare(const float *row, int64_t width, int how, const float *gain, float epsilon, __m256 *prepared) {
    float norm = how == RMS_NORM ? inverse_rms(row, width, epsilon) : 1;
    for (int64_t start = 0; start < width; start += BLOCK) {
        __m256 block[8];
        for (int i = 0; i < 8; i++) {
            int64_t at = start + 8 * i;
            block[i] = _mm256_loadu_ps(row + at);
            if (how == RMS_NORM) block[i] = block[i] * norm * _mm256_loadu_ps(gain + at);
        }
        if (how != ALREADY_ROTATED) rotate(block);
        memcpy(prepared + start / 8, block, sizeof block);
    }
}

/* Rounds sixteen values to 16-bit integers, and returns the first eight and the last eight. */
AVX2 static inline void round_to_words(__m256 first, __m256 second, __m128i words[2]) {
    __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(first), _mm256_cvtps_epi32(second));
    packed = _mm256_permute4x64_epi64(packed, 0xD8);
    words[0] = _mm256_castsi256_si128(packed);
    words[1] = _mm256_extracti128_si256(packed, 1);
}
