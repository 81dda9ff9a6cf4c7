/* int8 matrix products for x86 processors that have AVX-512 VNNI.
 *
 * One instruction multiplies a quad of one token's inputs by the weights of 16 outputs, and adds into 32 bits. The
 * sums of a tile, which is a few tokens by one panel of outputs, stay in registers from the first input to the last.
 * A short pass would wait for memory, so each panel is fetched a little at a time while the one before it is in use.
 *
 * native.py calls these functions through ctypes. A token's result never depends on the other tokens.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include <stdatomic.h>

#include "activations.h"

#define VNNI __attribute__((target("avx2,fma,avx512f,avx512vnni")))

enum {
    LEVELS = 255,
    PANEL = 32,         /* Outputs in a tile: two registers for each token. */
    TILE = 12,          /* The most tokens in a tile. Their sums take 24 of the 32 registers. */
    TILES_AT_ONCE = 16, /* Each panel is read from memory once for this many. */
    LINE = 64,          /* Bytes in a cache line. */
};

int vnni_supported(void) { return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("fma"); }

/* Integer sums of one tile. At each GROUP of inputs it fetches `lines` more cache lines from `ahead`. */
VNNI static inline __attribute__((always_inline)) void multiply_tokens(
    const int count, const uint8_t *levels, int64_t width, const __m512i *weights, const int8_t *ahead, int lines,
    __m512i sums[][2]) {
    const int32_t *quads = (const int32_t *)levels;
    __m512i left[TILE], right[TILE];
#pragma GCC unroll 12
    for (int token = 0; token < count; token++) left[token] = right[token] = _mm512_setzero_si512();
    for (int64_t group = 0; group < width / GROUP; group++, quads += 4 * count) {
        for (int line = 0; line < lines; line++, ahead += LINE) __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 4
        for (int step = 0; step < 4; step++, weights += 2) {
            __m512i left_weights = _mm512_loadu_si512(weights), right_weights = _mm512_loadu_si512(weights + 1);
#pragma GCC unroll 12
            for (int token = 0; token < count; token++) {
                __m512i quad = _mm512_set1_epi32(quads[4 * token + step]);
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

/* Sums can stay in registers only if their number is a constant, so each `count` gets its own copy of the loop. */
VNNI static void multiply_tile(int count, const uint8_t *levels, int64_t width, const __m512i *weights,
                               const int8_t *ahead, int lines, __m512i sums[][2]) {
#define COPY_FOR(tokens) case tokens: multiply_tokens(tokens, levels, width, weights, ahead, lines, sums); break
    switch (count) {
        COPY_FOR(1); COPY_FOR(2); COPY_FOR(3); COPY_FOR(4); COPY_FOR(5); COPY_FOR(6);
        COPY_FOR(7); COPY_FOR(8); COPY_FOR(9); COPY_FOR(10); COPY_FOR(11); COPY_FOR(12);
    }
}

/* One product, with the arguments of avx2_linear. */
typedef struct {
    int64_t tokens, tiles, width, outputs;
    const int8_t *weights;
    const float *scales, *totals, *residual, *ranges;
    const uint8_t *levels;
    float *result;
} Product;

/* Tokens are shared evenly among the tiles. */
static inline int64_t first_token(const Product *product, int64_t tile) {
    return product->tokens * tile / product->tiles;
}

/* Turns a tile's sums into the results for `count` tokens from `first`, and the PANEL outputs from `output`. */
VNNI static void store_tile(const Product *product, int64_t first, int64_t count, int64_t output, __m512i sums[][2]) {
    for (int half = 0; half < 2; half++) {
        int64_t column = output + 16 * half;
        __m512 scales = _mm512_loadu_ps(product->scales + column), totals = _mm512_loadu_ps(product->totals + column);
        for (int64_t token = first; token < first + count; token++) {
            int64_t at = token * product->outputs + column;
            const float *range = product->ranges + 2 * token;
            __m512 value = _mm512_cvtepi32_ps(sums[token - first][half]) * scales * range[0] + totals * range[1];
            if (product->residual) value += _mm512_loadu_ps(product->residual + at);
            _mm512_storeu_ps(product->result + at, value);
        }
    }
}

/* The PANEL outputs from `output`, for some tiles. Meanwhile it fetches the weights from `next_output`. */
VNNI static void multiply_panel(const Product *product, int64_t first_tile, int64_t end_tile, int64_t output,
                                int64_t next_output) {
    int64_t width = product->width;
    const __m512i *weights = (const __m512i *)(product->weights + output * width);
    const int8_t *ahead = product->weights + next_output * width;
    int lines_left = next_output < product->outputs ? GROUP * PANEL / LINE : 0;
    for (int64_t tile = first_tile; tile < end_tile; tile++) {
        int64_t first = first_token(product, tile), count = first_token(product, tile + 1) - first;
        int lines = (lines_left + end_tile - tile - 1) / (end_tile - tile);
        __m512i sums[TILE][2];
        multiply_tile(count, product->levels + first * width, width, weights, ahead, lines, sums);
        store_tile(product, first, count, output, sums);
        ahead += lines * LINE * (width / GROUP);
        lines_left -= lines;
    }
}

/* As avx2_linear. Each tile's levels are stored together. A thread claims its next panel early, to fetch it. */
VNNI void vnni_linear(const float *inputs, int64_t tokens, int64_t width, int64_t how, const float *gain, float epsilon,
                      const int8_t *weights, const float *scales, const float *totals, int64_t outputs,
                      const float *residual, float *result, uint8_t *levels, float *ranges, int64_t threads) {
    int64_t row_length = how == SILU_GATE ? 2 * width : width;
    int64_t tiles = (tokens + TILE - 1) / TILE;
    int64_t batches = (tiles + TILES_AT_ONCE - 1) / TILES_AT_ONCE;
    const Product product = {tokens, tiles, width, outputs, weights, scales, totals, residual, ranges, levels, result};
    for (int64_t batch = 0; batch < batches; batch++) {
        int64_t first_tile = tiles * batch / batches, end_tile = tiles * (batch + 1) / batches;
        atomic_long unclaimed = 0;
#pragma omp parallel num_threads(threads)
        {
            __m256 prepared[width / 8];
#pragma omp for schedule(dynamic, 2)
            for (int64_t token = first_token(&product, first_tile); token < first_token(&product, end_tile); token++) {
                int64_t tile = ((token + 1) * tiles - 1) / tokens;
                int64_t first = first_token(&product, tile), count = first_token(&product, tile + 1) - first;
                uint8_t *own_levels = levels + first * width + (token - first) * GROUP;
                prepare(inputs + token * row_length, width, how, gain, epsilon, prepared);
                quantize(prepared, width, LEVELS, own_levels, count * GROUP, ranges + 2 * token);
            }
            for (int64_t output = atomic_fetch_add(&unclaimed, PANEL), next; output < outputs; output = next) {
                next = atomic_fetch_add(&unclaimed, PANEL);
                multiply_panel(&product, first_tile, end_tile, output, next);
            }
        }
    }
}

#else

int vnni_supported(void) { return 0; }

#endif
