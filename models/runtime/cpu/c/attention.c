/* Causal attention in float32, for x86 processors that have AVX-512.
 *
 * A row is one query head at one token. Rows that share a key-value head lie side by side in the lanes of two
 * registers, so keys and values are read as they are stored, and the softmax never crosses lanes. Keys are taken a
 * chunk at a time, with a running maximum and total, as in flash attention.
 *
 * native_attention.py calls these functions through ctypes.
 */

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define AVX512 __attribute__((target("avx512f")))

enum {
    ROWS = 32,  /* Rows that are worked on together. */
    TILE = 8,   /* Keys, or parts of a value, whose sums are in registers at once. */
    CHUNK = 64, /* Keys in one step of the softmax. */
};

/* One number for each row. */
typedef union {
    __m512 half[2];
    float row[ROWS];
} Lanes;

/* [heads, tokens, head size], of which the last is contiguous. */
typedef struct {
    const float *data;
    int64_t heads, tokens, head_stride, token_stride;
} Heads;

int attention_supported(void) { return __builtin_cpu_supports("avx512f"); }

/* For x of at most zero. A result too small to matter is zero, and a NaN stays one. */
AVX512 static inline __m512 exponential(__m512 x) {
    __mmask16 matters = _mm512_cmp_ps_mask(x, _mm512_set1_ps(-60.0f), _CMP_NLT_UQ);
    __m512 doublings = _mm512_roundscale_ps(x * 1.44269504f, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m512 rest = x - doublings * 0.693147181f;
    __m512 series = _mm512_set1_ps(1.0f);
    for (int term = 6; term >= 1; term--) series = 1.0f + series * rest * (1.0f / term);
    return _mm512_maskz_scalef_ps(matters, series, doublings);
}

/* sums[i] += factors[i][k * stride] * terms[k], over every k below `count`. */
AVX512 static inline void add_products(Lanes sums[TILE], const float *factors[TILE], int64_t stride, const Lanes *terms,
                                       int64_t count) {
    __m512 left[TILE], right[TILE];
    for (int i = 0; i < TILE; i++) left[i] = sums[i].half[0], right[i] = sums[i].half[1];
    for (int64_t k = 0; k < count; k++) {
        for (int i = 0; i < TILE; i++) {
            __m512 factor = _mm512_set1_ps(factors[i][k * stride]);
            left[i] = _mm512_fmadd_ps(factor, terms[k].half[0], left[i]);
            right[i] = _mm512_fmadd_ps(factor, terms[k].half[1], right[i]);
        }
    }
    for (int i = 0; i < TILE; i++) sums[i].half[0] = left[i], sums[i].half[1] = right[i];
}

/* The dot products of the rows' queries with `count` keys. A last tile that is not full repeats the last key. */
AVX512 static void score(const Lanes *queries, const float *keys, int64_t stride, int64_t count, int64_t head_size,
                         Lanes scores[CHUNK]) {
    memset(scores, 0, CHUNK * sizeof(Lanes));
    for (int64_t first = 0; first < count; first += TILE) {
        const float *tile[TILE];
        for (int i = 0; i < TILE; i++) tile[i] = keys + (first + i < count ? first + i : count - 1) * stride;
        add_products(scores + first, tile, 1, queries, head_size);
    }
}

/* Hides the keys that come after a row's position, or `window` or more before it. */
AVX512 static void mask(Lanes *scores, int64_t first_key, int64_t count, const int32_t positions[ROWS], int window) {
    const __m512 hidden = _mm512_set1_ps(-__builtin_inff());
    for (int half = 0; half < 2; half++) {
        __m512i own_positions = _mm512_loadu_si512(positions + 16 * half);
        for (int64_t key = 0; key < count; key++) {
            __m512i distance = _mm512_sub_epi32(own_positions, _mm512_set1_epi32(first_key + key));
            __mmask16 visible = _mm512_cmplt_epu32_mask(distance, _mm512_set1_epi32(window));
            scores[key].half[half] = _mm512_mask_mov_ps(hidden, visible, scores[key].half[half]);
        }
    }
}

/* Turns scores into weights against the highest score so far, and shrinks what was summed against a lower one. */
AVX512 static void weigh(Lanes *scores, int64_t count, Lanes *highest, Lanes *total, Lanes *mixed, int64_t head_size) {
    for (int half = 0; half < 2; half++) {
        __m512 top = highest->half[half];
        for (int64_t key = 0; key < count; key++) top = _mm512_max_ps(top, scores[key].half[half]);
        __m512 shrink = exponential(highest->half[half] - top), sum = total->half[half] * shrink;
        for (int64_t key = 0; key < count; key++) {
            scores[key].half[half] = exponential(scores[key].half[half] - top);
            sum += scores[key].half[half];
        }
        for (int64_t at = 0; at < head_size; at++) mixed[at].half[half] *= shrink;
        highest->half[half] = top;
        total->half[half] = sum;
    }
}

/* Attention for up to ROWS rows of one key-value head. Lanes past the last row repeat it. */
AVX512 static void attend_rows(const Heads *query, const Heads *key, const Heads *value, int64_t head_size, int window,
                               float scale, int64_t key_head, int64_t first_row, float *result) {
    int64_t group = query->heads / key->heads, last_row = query->tokens * group - 1;
    Lanes queries[head_size], mixed[head_size], scores[CHUNK], highest, total;
    int32_t positions[ROWS];
    float *results[ROWS];
    for (int lane = 0; lane < ROWS; lane++) {
        int64_t row = first_row + lane < last_row ? first_row + lane : last_row;
        int64_t token = row / group, head = key_head * group + row % group;
        const float *own_query = query->data + head * query->head_stride + token * query->token_stride;
        for (int64_t at = 0; at < head_size; at++) queries[at].row[lane] = own_query[at] * scale;
        positions[lane] = key->tokens - query->tokens + token;
        results[lane] = result + (token * query->heads + head) * head_size;
        highest.row[lane] = -__FLT_MAX__;
        total.row[lane] = 0;
    }
    memset(mixed, 0, sizeof mixed);
    int64_t end_key = positions[ROWS - 1] + 1;
    for (int64_t first = positions[0] < window ? 0 : positions[0] - window + 1; first < end_key; first += CHUNK) {
        int64_t count = end_key - first < CHUNK ? end_key - first : CHUNK;
        const float *keys = key->data + key_head * key->head_stride + first * key->token_stride;
        const float *values = value->data + key_head * value->head_stride + first * value->token_stride;
        score(queries, keys, key->token_stride, count, head_size, scores);
        mask(scores, first, count, positions, window);
        weigh(scores, count, &highest, &total, mixed, head_size);
        for (int64_t at = 0; at < head_size; at += TILE) {
            const float *tile[TILE];
            for (int i = 0; i < TILE; i++) tile[i] = values + at + i;
            add_products(mixed + at, tile, value->token_stride, scores, count);
        }
    }
    for (int lane = 0; lane < ROWS; lane++) {
        float share = 1 / total.row[lane];
        for (int64_t at = 0; at < head_size; at++) results[lane][at] = mixed[at].row[lane] * share;
    }
}

/* result[tokens, heads, head size]. The queries are those of the last tokens, and `head_size` is a multiple of TILE. */
AVX512 void attention(const Heads *query, const Heads *key, const Heads *value, int64_t head_size, int64_t window,
                      float scale, float *result, int64_t threads) {
    int64_t rows = query->tokens * query->heads / key->heads;
#pragma omp parallel for collapse(2) schedule(dynamic) num_threads(threads)
    for (int64_t key_head = 0; key_head < key->heads; key_head++) {
        for (int64_t row = 0; row < rows; row += ROWS) {
            attend_rows(query, key, value, head_size, window, scale, key_head, row, result);
        }
    }
}

#else

int attention_supported(void) { return 0; }

#endif
