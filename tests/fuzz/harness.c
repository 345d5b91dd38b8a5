#include "fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "support/wrap.h"

static frit_bytes current;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    current = (frit_bytes){(const char *)data, size};
    fuzz(current);
    return 0;
}

uint64_t awkward_number(unsigned *seed) {
    static const int powers[] = {4, 8, 16, 31, 32, 48, 62, 63};
    if (rand_r(seed) % 2) return (uint64_t)(rand_r(seed) % 13 - 4);
    uint64_t power = (uint64_t)1 << powers[rand_r(seed) % FRIT_COUNT(powers)];
    power -= (uint64_t)(rand_r(seed) % 2);
    return rand_r(seed) % 3 ? power : -power;
}

/* ---- Memory whose ends the sanitizer knows, as it does not those in an arena or a mapping ---- */

/* A request for very much fails, as it would under a cap on memory. */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

WRAP(frit_bytes, frit_file_map, frit_arena *arena, const char *path) {
    (void)arena, (void)path;
    return current;
}

WRAP(void, frit_file_evict, frit_bytes file, frit_bytes part) {
    (void)file, (void)part;
}

/* Weak, since a build without the sanitizer lacks it. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);

enum { FENCE = 32 };

static void *fenced(char *memory, size_t bytes) {
    if (__asan_poison_memory_region) __asan_poison_memory_region(memory + bytes, FENCE);
    return memory;
}

WRAP(void *, frit_allocate, frit_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return __real_frit_allocate(arena, count, size);
    return fenced(__real_frit_allocate(arena, bytes + FENCE, 1), bytes);
}

WRAP(void *, frit_allocate_data, frit_arena *arena, size_t bytes) {
    if (bytes > PTRDIFF_MAX) return __real_frit_allocate_data(arena, bytes);
    return fenced(__real_frit_allocate_data(arena, bytes + FENCE), bytes);
}

WRAP(void *, frit_duplicate, frit_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = __wrap_frit_allocate(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

/* ---- Judging ---- */

/* gcc cannot give libFuzzer coverage, and there it keeps an input that sets a new one of these. */
#ifndef __clang__
__attribute__((used, section("__libfuzzer_extra_counters")))
#endif
static uint8_t outcomes[1 << 12];

/* Words between spaces, and outside quotes, are mostly frit's own and not the input's. */
static void note_outcome(const char *text) {
    uint64_t hash = 0;
    bool is_quoted = false;
    for (const char *at = text; (at = strpbrk(at, " \"")); at++) {
        size_t length = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_");
        is_quoted ^= *at == '"';
        if (!is_quoted && at[1 + length] == ' ') hash = frit_hash_bytes(hash, at + 1, length);
    }
    outcomes[hash % sizeof outcomes] = 1;
}

void require(bool condition, const char *what, const char *detail) {
    if (condition) return;
    fprintf(stderr, "FAILED: %s\n%s\n", what, detail);
    abort();
}

bool judge(frit_status status, const char *message) {
    require(status != FRIT_ERROR_INTERNAL, "frit blames itself", message);
    require((status == FRIT_OK) == !*message, "only a failure has a message", message);
    note_outcome(message);
    return status == FRIT_OK;
}

static char *text_of(const frit_graph *graph) {
    int length = frit_graph_text(graph, NULL, 0);
    require(length > 0, "a graph can be printed", "");
    char *text = malloc((size_t)length + 1);
    frit_graph_text(graph, text, (size_t)length + 1);
    return text;
}

static void read_back(const frit_graph *graph) {
    char *text = text_of(graph);
    note_outcome(text);
    frit_graph *again = frit_graph_parse(text, NULL);
    if (frit_graph_status(again) != FRIT_OK) fputs(text, stderr);
    require(frit_graph_status(again) == FRIT_OK, "what is printed can be read",
            frit_graph_error(again));
    char *reprinted = text_of(again);
    if (strcmp(text, reprinted) != 0) fputs(text, stderr);
    require(strcmp(text, reprinted) == 0, "it is then printed alike", reprinted);
    free(reprinted);
    free(text);
    frit_graph_free(again);
}

void touch(frit_dtype dtype, int rank, const int64_t *shape, const void *data) {
    uint64_t bits = (uint64_t)frit_dtype_bits(dtype);
    for (int axis = 0; axis < rank; axis++) bits *= (uint64_t)shape[axis];
    const volatile char *bytes = data;
    if (bits) (void)(bytes[0] + bytes[(bits - 1) / 8]);
}

void judge_graph(frit_graph *graph) {
    if (judge(frit_graph_status(graph), frit_graph_error(graph))) {
        const frit_weights *weights = frit_graph_weights(graph);
        for (int i = 0; i < frit_weights_count(weights); i++)
            touch(frit_weights_dtype(weights, i), frit_weights_rank(weights, i),
                  frit_weights_shape(weights, i), frit_weights_data(weights, i));
        read_back(graph);
    }
    frit_graph_free(graph);
}
