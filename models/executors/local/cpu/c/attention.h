/* Causal attention over a tree of spans, which reads each span's keys and values where they lie.
 *
 * Each lane of a vector is one query, and keys are taken in blocks by their position. So a query's result is the same,
 * to the bit, however its text was cut into spans, and whatever else is in the pass.
 */

enum {
    QUERIES = 2 * LANES, /* In one task. They share a span and a key-value head. */
    KEYS = 32,           /* In one block. */
    AT_ONCE = 4,         /* Keys, or channels of the values, in one step of a loop. */
};

#define UNSEEN -1e30f

/* attention.py lays out these three. */
typedef struct {
    int64_t parent, start; /* Its parent's index, and its first token's position. */
    int64_t head_stride;   /* Floats from one head to the next. The values' heads follow the keys'. */
    const float *keys;
} Span;

/* Queries that are next to each other in a span. They count through each token's group of heads. */
typedef struct {
    int64_t span, first, count;
    int64_t row; /* Of the span's first token. */
} Task;

typedef struct {
    int64_t heads, key_heads, head_size, window, task_count, threads;
    int64_t token_stride; /* Floats from one token's queries to the next one's. */
    const float *queries;
    const Span *spans;
    const Task *tasks;
    float *result; /* [rows, heads, head size] */
    float scale;
} Attention;

/* What a task's queries have made of the keys so far: the softmax is kept up to date block by block. */
typedef struct {
    integers positions[2];
    floats highest[2], total[2];
} Softmax;

INLINE void score_block(const floats queries[][2], const float *keys[KEYS], int64_t head_size, floats scores[][2]) {
    for (int key = 0; key < KEYS; key += AT_ONCE) {
        floats sums[AT_ONCE][2] = {0};
        for (int64_t channel = 0; channel < head_size; channel++) {
            for (int i = 0; i < AT_ONCE; i++) {
                sums[i][0] += queries[channel][0] * keys[key + i][channel];
                sums[i][1] += queries[channel][1] * keys[key + i][channel];
            }
        }
        for (int i = 0; i < AT_ONCE; i++) scores[key + i][0] = sums[i][0], scores[key + i][1] = sums[i][1];
    }
}

/* Turns the scores of the block from position `start` into weights. `kept` is what earlier weights shrink by. */
INLINE void weigh_block(Softmax *softmax, int start, int window, floats scores[][2], floats kept[2]) {
    for (int half = 0; half < 2; half++) {
        floats highest = softmax->highest[half], total = filled(0);
        for (int key = 0; key < KEYS; key++) {
            integers distance = softmax->positions[half] - (start + key);
            floats score = choose((distance >= 0) & (distance < window), scores[key][half], filled(UNSEEN));
            highest = choose(score > highest, score, highest);
            scores[key][half] = score;
        }
        for (int key = 0; key < KEYS; key++) {
            floats below = scores[key][half] - highest;
            /* A weight that is too small to count would make denormal numbers, which are slow. */
            total += scores[key][half] = choose((below < -50.0f) | (highest == UNSEEN), filled(0), exponential(below));
        }
        floats fallen = softmax->highest[half] - highest;
        kept[half] = choose(fallen < -50.0f, filled(0), exponential(fallen));
        softmax->total[half] = softmax->total[half] * kept[half] + total;
        softmax->highest[half] = highest;
    }
}

INLINE void mix_block(const floats weights[][2], const float *values[KEYS], const floats kept[2], int64_t head_size,
                      floats mixed[][2]) {
    for (int64_t channel = 0; channel < head_size; channel += AT_ONCE) {
        floats sums[AT_ONCE][2];
        for (int i = 0; i < AT_ONCE; i++)
            sums[i][0] = mixed[channel + i][0] * kept[0], sums[i][1] = mixed[channel + i][1] * kept[1];
        for (int key = 0; key < KEYS; key++) {
            for (int i = 0; i < AT_ONCE; i++) {
                sums[i][0] += weights[key][0] * values[key][channel + i];
                sums[i][1] += weights[key][1] * values[key][channel + i];
            }
        }
        for (int i = 0; i < AT_ONCE; i++) mixed[channel + i][0] = sums[i][0], mixed[channel + i][1] = sums[i][1];
    }
}

TARGET static void attend(const Attention *attention, const Task *task, int64_t key_head) {
    int64_t head_size = attention->head_size, group = attention->heads / attention->key_heads;
    const Span *span = attention->spans + task->span;
    floats queries[head_size][2] __attribute__((aligned(LINE))), mixed[head_size][2] __attribute__((aligned(LINE)));
    Softmax softmax = {.highest = {filled(UNSEEN), filled(UNSEEN)}};
    int32_t *positions = (int32_t *)softmax.positions;
    float *results[QUERIES];
    memset(mixed, 0, sizeof mixed);
    for (int lane = 0; lane < QUERIES; lane++) { /* Spare lanes repeat the last query. */
        int64_t number = task->first + (lane < task->count ? lane : task->count - 1);
        int64_t token = number / group, head = key_head * group + number % group;
        const float *query = attention->queries + (task->row + token) * attention->token_stride + head * head_size;
        for (int64_t channel = 0; channel < head_size; channel++)
            ((float *)queries[channel])[lane] = query[channel] * attention->scale;
        positions[lane] = span->start + token;
        results[lane] = attention->result + ((task->row + token) * attention->heads + head) * head_size;
    }
    int64_t last = positions[QUERIES - 1], out_of_sight = positions[0] - attention->window;
    /* From the last key to the first, since a span knows only its parent. */
    for (int64_t start = last - last % KEYS; start >= 0 && start + KEYS - 1 > out_of_sight; start -= KEYS) {
        const float *keys[KEYS], *values[KEYS];
        for (int key = KEYS - 1; key >= 0; key--) {
            int64_t position = start + key < last ? start + key : last;
            while (position < span->start) span = attention->spans + span->parent;
            keys[key] = span->keys + key_head * span->head_stride + (position - span->start) * head_size;
            values[key] = keys[key] + attention->key_heads * span->head_stride;
        }
        floats scores[KEYS][2] __attribute__((aligned(LINE))), kept[2];
        score_block(queries, keys, head_size, scores);
        weigh_block(&softmax, start, attention->window, scores, kept);
        mix_block(scores, values, kept, head_size, mixed);
    }
    for (int lane = 0; lane < task->count; lane++) {
        float share = 1 / ((float *)softmax.total)[lane];
        for (int64_t channel = 0; channel < head_size; channel++)
            results[lane][channel] = ((float *)mixed[channel])[lane] * share;
    }
}

TARGET void EXPORTED(attention)(const Attention *attention) {
#pragma omp parallel for collapse(2) schedule(dynamic) num_threads(attention->threads)
    for (int64_t key_head = 0; key_head < attention->key_heads; key_head++)
        for (int64_t task = 0; task < attention->task_count; task++) attend(attention, attention->tasks + task, key_head);
}
