#include "jit/words.h"

#include <string.h>

#include "derive/named.h"
#include "graph/parse.h"

enum { WORD_BYTES = 4 };

int frit_words_of(frit_dtype dtype, const void *element, int64_t words[FRIT_MOST_WORDS]) {
    uint32_t pieces[FRIT_MOST_WORDS] = {0};
    int bytes = frit_dtypes[dtype].size, count = (bytes + WORD_BYTES - 1) / WORD_BYTES;
    memcpy(pieces, element, bytes);
    for (int i = 0; i < count; i++) words[i] = pieces[i];
    return count;
}

static frit_value apply(frit_graph *graph, const char *op, const char *attributes, int count,
                        const frit_value *operands) {
    frit_attributes parsed = frit_parse_attributes(graph, attributes);
    return frit_build_op(graph, op, count, operands, &parsed).items[0];
}

static frit_value as(frit_graph *graph, const char *op, const char *dtype, frit_value x) {
    return apply(graph, op, frit_format(graph->arena, "dtype=%s", dtype), 1, &x);
}

static frit_value next_word(frit_graph *graph, const char *dtype) {
    const char *name = frit_format(graph->arena, "w%d", graph->inputs.count);
    frit_expr shape[] = {frit_expr_symbol(graph->pool, name), frit_expr_index(graph->pool, 0)};
    frit_emit(graph, FRIT_OP_INPUT, 0, NULL,
              &(frit_attributes){.name = name, .dtype = FRIT_BOOL, .shape = {2, shape}});
    frit_value size = apply(graph, "extent", frit_format(graph->arena, "value=%s", name), 0, NULL);
    return as(graph, "convert", dtype, size);
}

static frit_value next_part(frit_graph *graph, frit_dtype dtype) {
    if (dtype == FRIT_BOOL) return next_word(graph, "bool");
    const char *bits = frit_format(graph->arena, "u%d", 8 * frit_dtypes[dtype].size);
    frit_value whole = next_word(graph, bits);
    if (frit_dtypes[dtype].size > WORD_BYTES) {
        frit_value high = next_word(graph, bits);
        frit_value width = apply(graph, "literal", "dtype=u64 shape=[] values=32", 0, NULL);
        high = apply(graph, "shift_left", "", 2, (frit_value[]){high, width});
        whole = apply(graph, "or", "", 2, (frit_value[]){whole, high});
    }
    return as(graph, "bitcast", frit_dtypes[dtype].name, whole);
}

frit_value frit_words_input(frit_graph *graph, frit_dtype dtype) {
    frit_dtype part = frit_dtype_part(dtype);
    frit_value real = next_part(graph, part);
    if (part == dtype) return real;
    return apply(graph, "complex", "", 2, (frit_value[]){real, next_part(graph, part)});
}
