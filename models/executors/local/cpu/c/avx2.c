/* The kernel for x86 processors that have AVX2 but no VNNI. native.py calls it through ctypes.
 *
 * AVX2 multiplies bytes into 16-bit lanes, and widening those to 32 bits costs a second multiplication. Libraries
 * widen after every one. Here a whole BLOCK is added up first, which takes 17 multiplications where they take 32.
 *
 * A lane takes one pair from each quad of the block. As vectors, its inputs and its weights are each scaled to a length
 * of at most LONGEST, so by the Cauchy-Schwarz inequality their product fits. Sums may wrap round on the way there.
 * The widening also multiplies by the block's own step, so quiet blocks are rounded as finely as loud ones.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include "activations.h"

#define TARGET AVX2
#define LANES 8
#define EXPORTED(name) avx2_##name
#include "vectors.h"

enum {
    TILE = 6,            /* The most tokens in a tile. Their sums take 12 of the 16 registers. */
    LONGEST = 181 - 3,   /* The square root of the largest 16-bit integer, less what rounding can add. */
    LARGEST_PAIR = 127,  /* A pair's two products saturate if its inputs' magnitudes add up to over 128. */
    WEIGHT_OFFSET = 128, /* Weights are stored with this added, since one factor must be unsigned. */
};

/* One token's inputs in one BLOCK. */
typedef struct {
    int32_t quads[BLOCK / 4];
    int32_t starts; /* For each of the two lanes, the sum that cancels WEIGHT_OFFSET. */
    int32_t steps;  /* The block's step as a multiple of the token's, twice over. */
} Block;

enum { BLOCK_BYTES = sizeof(Block) };

int avx2_supported(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

/* The finest step at which a block cannot overflow. Not finite if an input is not. */
INLINE float finest_step(const __m256 values[8]) {
    __m256 squares = _mm256_setzero_ps(), pairs = squares, largests = squares;
    for (int i = 0; i < 8; i++) {
        __m256 sizes = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), values[i]);
        squares += sizes * sizes;
        largests = _mm256_max_ps(largests, sizes);
        pairs = _mm256_max_ps(pairs, sizes + _mm256_permute_ps(sizes, 0xB1));
    }
    float first_lane = squares[0] + squares[1] + squares[4] + squares[5];
    float second_lane = squares[2] + squares[3] + squares[6] + squares[7];
    float step = __builtin_sqrtf(first_lane > second_lane ? first_lane : second_lane) / LONGEST;
    float largest = 1e-30f;
    for (int i = 0; i < 8; i++) {
        step = pairs[i] / LARGEST_PAIR > step ? pairs[i] / LARGEST_PAIR : step;
        largest = largests[i] > largest ? largests[i] : largest;
    }
    /* A massive activation fills its block with one magnitude. Off a level, all of it would round the same way. */
    return largest / __builtin_floorf(largest / step) + (first_lane + second_lane) * 0.0f;
}

INLINE void round_block(const __m256 values[8], float step, int multiple, Block *block) {
    float inverse_step = 1 / (step * multiple);
    __m128i starts = _mm_setzero_si128();
    for (int i = 0; i < 4; i++) {
        __m128i words[2];
        round_to_words(values[2 * i] * inverse_step, values[2 * i + 1] * inverse_step, words);
        __m128i levels = _mm_packs_epi16(words[0], words[1]);
        _mm_storeu_si128((__m128i *)block->quads + i, levels);
        starts = _mm_sub_epi16(starts, _mm_maddubs_epi16(_mm_set1_epi8((char)WEIGHT_OFFSET), levels));
    }
    starts = _mm_add_epi16(starts, _mm_srli_si128(starts, 8));
    block->starts = _mm_cvtsi128_si32(_mm_add_epi16(starts, _mm_srli_si128(starts, 4)));
    block->steps = multiple << 16 | multiple;
}

/* Rounds the token at `place` in a tile of `count`. `range` gets its step, and the value of level 0. */
TARGET static void quantize(const __m256 *values, int64_t width, uint8_t *tile, int64_t place, int64_t count,
                            float range[2]) {
    int64_t blocks = width / BLOCK;
    float finest[blocks], coarsest = 0, not_a_number = 0;
    for (int64_t block = 0; block < blocks; block++) {
        finest[block] = finest_step(values + 8 * block);
        coarsest = finest[block] > coarsest ? finest[block] : coarsest;
        not_a_number += finest[block];
    }
    int most = INT16_MAX / blocks; /* No larger multiple, or the 32-bit sums could overflow. */
    float step = coarsest / most + 1e-20f;
    range[0] = step + not_a_number * 0.0f;
    range[1] = 0;
    for (int64_t block = 0; block < blocks; block++) {
        float needed = finest[block] / step;
        round_block(values + 8 * block, step, needed < most ? (int)needed + 1 : most,
                    (Block *)tile + block * count + place);
    }
}

/* Integer sums of one tile. At each BLOCK of inputs it fetches `lines` more cache lines from `ahead`. */
INLINE void multiply_tile(const int count, const uint8_t *tile, int64_t blocks, const uint8_t *panel,
                          const uint8_t *ahead, int lines, integers sums[][2]) {
    const Block *inputs = (const Block *)tile;
    const __m256i *weights = (const __m256i *)panel;
    memset(sums, 0, count * sizeof sums[0]);
    for (int64_t block = 0; block < blocks; block++, inputs += count) {
        for (int line = 0; line < lines; line++, ahead += LINE) __builtin_prefetch(ahead, 0, 2);
        __m256i left[TILE], right[TILE];
#pragma GCC unroll 6
        for (int token = 0; token < count; token++) left[token] = right[token] = _mm256_set1_epi32(inputs[token].starts);
#pragma GCC unroll 4
        for (int step = 0; step < BLOCK / 4; step++, weights += 2) {
            __m256i left_weights = _mm256_loadu_si256(weights), right_weights = _mm256_loadu_si256(weights + 1);
#pragma GCC unroll 6
            for (int token = 0; token < count; token++) {
                __m256i quad, products;
                /* With intrinsics, GCC reorders the additions and runs out of registers. */
                __asm__("vpbroadcastd %6, %2\n"
                        "vpmaddubsw %2, %4, %3\n"
                        "vpmaddubsw %2, %5, %2\n"
                        "vpaddw %3, %0, %0\n"
                        "vpaddw %2, %1, %1"
                        : "+x"(left[token]), "+x"(right[token]), "=&x"(quad), "=&x"(products)
                        : "x"(left_weights), "x"(right_weights), "m"(inputs[token].quads[step]));
            }
        }
#pragma GCC unroll 6
        for (int token = 0; token < count; token++) {
            __m256i steps = _mm256_set1_epi32(inputs[token].steps);
            sums[token][0] += (integers)_mm256_madd_epi16(left[token], steps);
            sums[token][1] += (integers)_mm256_madd_epi16(right[token], steps);
        }
    }
}

#include "attention.h"
#include "product.h"

#else

int avx2_supported(void) { return 0; }

#endif
