#include "jit/numbers.h"

#include <string.h>

#include "derive/named.h"
#include "graph/parse.h"
#include "runtime/context.h"

enum { WORD_BYTES = 4, PAGE_WORDS = 32, PAGE_BYTES = WORD_BYTES * PAGE_WORDS };

void frit_numbers_clear(frit_numbers *numbers) {
    numbers->words.count = numbers->places.count = 0;
    memset(numbers->has, 0, sizeof numbers->has);
}

void frit_numbers_add(frit_arena *arena, frit_numbers *numbers, frit_dtype dtype,
                      const void *element) {
    uint32_t pieces[sizeof(frit_element_room) / WORD_BYTES] = {0};
    int bytes = frit_dtypes[dtype].size, count = (bytes + WORD_BYTES - 1) / WORD_BYTES;
    memcpy(pieces, element, bytes);
    while (numbers->words.count % count) FRIT_PUSH(arena, &numbers->words, 0);
    FRIT_PUSH(arena, &numbers->places, (int)frit_numbers_extent(numbers, dtype));
    for (int i = 0; i < count; i++) FRIT_PUSH(arena, &numbers->words, pieces[i]);
    numbers->has[dtype] = true;
}

/* ---- In graphs ---- */

static frit_value apply(frit_graph *graph, const char *op, const char *attributes, int count,
                        const frit_value *operands) {
    frit_attributes parsed = frit_parse_attributes(graph, attributes);
    return frit_build_op(graph, op, count, operands, &parsed).items[0];
}

frit_value frit_numbers_read(frit_value vector, int place) {
    frit_graph *graph = vector->node->graph;
    const char *box = frit_format(graph->arena, "starts=[%d] shape=[1]", place);
    return apply(graph, "reshape", "shape=[]", 1,
                 (frit_value[]){apply(graph, "slice", box, 1, &vector)});
}

/* ---- The scribe ---- */

static frit_value next_size(frit_graph *graph) {
    const char *name = frit_format(graph->arena, "w%d", graph->inputs.count);
    frit_expr shape[] = {frit_expr_symbol(graph->pool, name), frit_expr_index(graph->pool, 0)};
    frit_emit(graph, FRIT_OP_INPUT, 0, NULL,
              &(frit_attributes){.name = name, .dtype = FRIT_BOOL, .shape = {2, shape}});
    return apply(graph, "extent", frit_format(graph->arena, "value=%s", name), 0, NULL);
}

static frit_graph *scribe_graph(frit_arena *arena) {
    frit_graph *graph = frit_graph_create(arena, frit_pool_new(arena));
    frit_value places = apply(graph, "iota", frit_format(arena, "shape=[%d]", PAGE_WORDS), 0, NULL);
    frit_value page = next_size(graph);
    for (int i = 1; i < PAGE_WORDS; i++) {
        frit_value place = apply(graph, "extent", frit_format(arena, "value=%d", i), 0, NULL);
        frit_value is_there = apply(graph, "equal", "", 2, (frit_value[]){places, place});
        page = apply(graph, "where", "", 3, (frit_value[]){is_there, next_size(graph), page});
    }
    frit_graph_add_output(graph, "page", apply(graph, "convert", "dtype=u32", 1, &page));
    return graph;
}

static frit_context *scribe_of(frit_depot *depot, frit_arena *work, const frit_choices *choices) {
    if (depot->scribe) return depot->scribe;
    frit_program *program = frit_program_in(depot->arena, scribe_graph(work), choices);
    return depot->scribe = frit_context_in(depot->arena, program);
}

typedef struct page {
    frit_context *scribe;
    char *address;
    const uint32_t *words;
    int count;
} page;

static void write_page(void *data) {
    const page *given = data;
    frit_context *scribe = given->scribe;
    for (int i = 0; i < PAGE_WORDS; i++) {
        int64_t shape[] = {i < given->count ? given->words[i] : 0, 0};
        frit_context_bind(scribe, &scribe->inputs, i,
                          &(frit_given_tensor){FRIT_BOOL, 2, shape, .on_device = true});
    }
    frit_given_tensor room = {FRIT_U32, 1, (int64_t[]){PAGE_WORDS}, .data = given->address,
                              .on_device = true};
    frit_context_bind(scribe, &scribe->outputs, 0, &room);
    frit_context_run(scribe);
}

static void set_up(frit_arena *owner, frit_number_table *table, int count, frit_device *device) {
    size_t pages = ((size_t)count + PAGE_WORDS - 1) / PAGE_WORDS;
    table->words = FRIT_NEW(owner, uint32_t, count);
    table->address = frit_device_allocate(owner, device, pages * PAGE_BYTES);
}

void frit_numbers_send(frit_arena *owner, frit_number_table *table, const frit_numbers *numbers,
                       frit_depot *depot, const frit_choices *choices) {
    frit_context *scribe = scribe_of(depot, owner, choices);
    int total = numbers->words.count;
    if (!table->address) set_up(owner, table, total, depot->queue.device);
    for (int first = 0; first < total; first += PAGE_WORDS) {
        int count = total - first < PAGE_WORDS ? total - first : PAGE_WORDS;
        size_t bytes = (size_t)count * WORD_BYTES;
        page next = {scribe, table->address + (size_t)first * WORD_BYTES,
                     numbers->words.items + first, count};
        if (table->is_written && memcmp(table->words + first, next.words, bytes) == 0) continue;
        if (!frit_try(&scribe->error, write_page, &next))
            frit_raise_from(frit_arena_error(owner), &scribe->error);
        memcpy(table->words + first, next.words, bytes);
    }
    table->is_written = true;
}
