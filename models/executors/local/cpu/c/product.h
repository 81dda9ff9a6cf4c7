/* An int8 matrix product, around a kernel's own `quantize` and `multiply_tile`.
 *
 * A tile is up to TILE tokens by one panel of outputs. A short pass would wait for memory, so each panel is fetched a
 * little at a time while the one before it is in use. A token's result never depends on the other tokens.
 */

#include <stdatomic.h>

enum {
    PANEL = 2 * LANES,    /* Outputs in a tile. */
    TOKENS_AT_ONCE = 192, /* Each panel is read from memory once for this many. */
};

/* result[tokens, outputs] = the prepared inputs times the weights, plus `residual` unless it is null.
 * native.py has the same fields. */
typedef struct {
    int64_t tokens, width, outputs, preparation, threads;
    int64_t gated; /* Each panel is gates and then values, and gives half as many results: SiLU(gate) * value. */
    const float *inputs, *gain, *residual;
    const uint8_t *weights;
    const float *steps, *totals; /* Each output's step, and the sum of its weights. */
    uint8_t *levels;             /* Scratch space: 2 * width bytes for each token. */
    float *ranges;               /* Scratch space: each token's step and lowest value. */
    float *result;
    float epsilon;
} Product;

static inline int64_t tiles_of(const Product *product) { return (product->tokens + TILE - 1) / TILE; }

/* Tokens are shared evenly among the tiles. */
static inline int64_t first_token(const Product *product, int64_t tile) {
    return product->tokens * tile / tiles_of(product);
}

static inline uint8_t *levels_from(const Product *product, int64_t token) {
    return product->levels + token * (product->width / BLOCK) * BLOCK_BYTES;
}

/* Sums can stay in registers only if their number is a constant, so each `count` gets its own copy of the loop. */
TARGET static void multiply_any_tile(int count, const uint8_t *levels, int64_t blocks, const uint8_t *weights,
                                     const uint8_t *ahead, int lines, integers sums[][2]) {
#define COPY_FOR(tokens) \
    if (tokens <= TILE && count == tokens) multiply_tile(tokens, levels, blocks, weights, ahead, lines, sums)
    COPY_FOR(1); COPY_FOR(2); COPY_FOR(3); COPY_FOR(4); COPY_FOR(5); COPY_FOR(6);
    COPY_FOR(7); COPY_FOR(8); COPY_FOR(9); COPY_FOR(10); COPY_FOR(11); COPY_FOR(12);
}

/* Where a token's results for the panel from `output` go. */
static inline int64_t place_of(const Product *product, int64_t token, int64_t output) {
    return (token * product->outputs + output) >> product->gated;
}

INLINE void store_token(const Product *product, int64_t token, int64_t output, const integers sums[2]) {
    const floats *steps = (const floats *)(product->steps + output);
    const floats *totals = (const floats *)(product->totals + output);
    const float *range = product->ranges + 2 * token;
    floats values[2];
    for (int half = 0; half < 2; half++)
        values[half] = __builtin_convertvector(sums[half], floats) * steps[half] * range[0] + totals[half] * range[1];
    if (product->gated) values[0] = values[0] / (1.0f + exponential(-values[0])) * values[1];
    int64_t at = place_of(product, token, output);
    for (int half = 0; half < 2 - product->gated; half++, at += LANES) {
        if (product->residual) values[half] += *(const floats *)(product->residual + at);
        *(floats *)(product->result + at) = values[half];
    }
}

/* The panel from `output`, for the tiles between `bounds`. Meanwhile it fetches the weights from `next_output`. */
TARGET static void multiply_panel(const Product *product, const int64_t *bounds, int tiles, int64_t output,
                                  int64_t next_output) {
    int64_t width = product->width, blocks = width / BLOCK;
    const uint8_t *weights = product->weights + output * width, *ahead = product->weights + next_output * width;
    int lines_left = next_output < product->outputs ? BLOCK * PANEL / LINE : 0;
    for (int tile = 0; tile < tiles; tile++) {
        int64_t first = bounds[tile], end = bounds[tile + 1];
        int lines = (lines_left + tiles - tile - 1) / (tiles - tile);
        for (int64_t token = first; token < end; token++) /* Their rows are too far apart for the processor to guess. */
            __builtin_prefetch(product->result + place_of(product, token, output), 1);
        integers sums[TILE][2];
        multiply_any_tile(end - first, levels_from(product, first), blocks, weights, ahead, lines, sums);
        for (int64_t token = first; token < end; token++) store_token(product, token, output, sums[token - first]);
        ahead += lines * LINE * blocks;
        lines_left -= lines;
    }
}

/* Threads claim panels as they go, so a busy core takes fewer. Each claims its next one early, to fetch it. */
TARGET static void multiply_tiles(const Product *product, int64_t first_tile, int tiles) {
    int64_t width = product->width, bounds[tiles + 1];
    for (int tile = 0; tile <= tiles; tile++) bounds[tile] = first_token(product, first_tile + tile);
    atomic_long unclaimed = 0;
#pragma omp parallel num_threads(product->threads)
    {
        __m256 prepared[width / 8];
#pragma omp for schedule(dynamic, 2)
        for (int64_t token = bounds[0]; token < bounds[tiles]; token++) {
            int64_t tile = ((token + 1) * tiles_of(product) - 1) / product->tokens - first_tile;
            int64_t first = bounds[tile], count = bounds[tile + 1] - first;
            const float *row = product->inputs + token * width;
            prepare(row, width, product->preparation, product->gain, product->epsilon, prepared);
            quantize(prepared, width, levels_from(product, first), token - first, count, product->ranges + 2 * token);
        }
        for (int64_t output = atomic_fetch_add(&unclaimed, PANEL), next; output < product->outputs; output = next) {
            next = atomic_fetch_add(&unclaimed, PANEL);
            multiply_panel(product, bounds, tiles, output, next);
        }
    }
}

TARGET void EXPORTED(product)(const Product *product) {
    int64_t tiles = tiles_of(product), batches = (product->tokens + TOKENS_AT_ONCE - 1) / TOKENS_AT_ONCE;
    for (int64_t batch = 0; batch < batches; batch++) {
        int64_t first_tile = tiles * batch / batches;
        multiply_tiles(product, first_tile, tiles * (batch + 1) / batches - first_tile);
    }
}
