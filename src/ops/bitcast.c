/* x becomes a flat run of unsigned words: one for each element, each part of a complex one, or each
 * byte of packed ones. Those are cut or joined into words of the other size, and read back. */
#include "ops/bitcast.h"

#include "ops/axes.h"
#include "ops/codes.h"
#include "ops/complex.h"
#include "ops/indexing.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

static frit_dtype word_dtype(frit_dtype dtype) {
    return frit_dtype_of(FRIT_KIND_UNSIGNED, frit_dtypes[frit_dtype_part(dtype)].size);
}

static frit_value flattened(frit_graph *graph, frit_value x) {
    return frit_op_reshape(graph, x, frit_extents_filled(graph, 1, -1));
}

static frit_value to_words(frit_graph *graph, frit_value x) {
    frit_dtype dtype = x->type.dtype;
    x = flattened(graph, x);
    if (frit_dtype_is_packed(dtype))
        return frit_op_pack_codes(graph, frit_op_encode(graph, x, dtype), frit_dtypes[dtype].bits,
                                  FRIT_U8, 0);
    if (frit_is_complex(x)) {
        x = frit_op_unsqueeze(graph, x, frit_axes_range(graph, 1, 2));
        frit_value parts[] = {frit_op_real(graph, x), frit_op_imag(graph, x)};
        x = flattened(graph, frit_op_concat(graph, 2, parts, 1));
    }
    return frit_op_reinterpret(graph, x, word_dtype(dtype));
}

static frit_value from_words(frit_graph *graph, frit_value words, frit_dtype dtype,
                             frit_expr count) {
    if (frit_dtype_is_packed(dtype)) {
        frit_value codes = frit_op_unpack_codes(graph, words, frit_dtypes[dtype].bits, 0, count);
        return frit_op_convert(graph, frit_op_decode(graph, codes, dtype), dtype);
    }
    frit_value x = frit_op_reinterpret(graph, words, frit_dtype_part(dtype));
    if (x->type.dtype == dtype) return x;
    x = frit_op_reshape(graph, x,
                        (frit_extents){2, (frit_expr[]){count, frit_expr_index(graph->pool, 2)}});
    frit_value real = frit_op_component(graph, x, 0);
    return frit_op_complex(graph, real, frit_op_component(graph, x, 1));
}

static frit_value regrouped(frit_graph *graph, frit_value words, frit_dtype word) {
    int from = frit_dtypes[words->type.dtype].bits, to = frit_dtypes[word].bits;
    if (from == to) return words;
    if (from < to) return frit_op_pack_codes(graph, words, from, word, 0);
    return frit_op_unpack_codes(graph, words, to, 0,
                                frit_expr_times(words->type.shape[0], from / to));
}

static frit_extents scaled_shape(frit_graph *graph, frit_value x, frit_dtype dtype) {
    int from = frit_dtypes[x->type.dtype].bits, to = frit_dtypes[dtype].bits,
        last = x->type.rank - 1;
    if (from == to) return frit_shape_of(x);
    frit_expr bits = frit_expr_times(x->type.shape[last], from);
    frit_graph_require(graph,
                       frit_expr_eq(frit_expr_modulo(bits, to), frit_expr_index(graph->pool, 0)),
                       "bitcast: the last axis of %s does not hold a whole number of %s",
                       frit_type_text(graph->arena, x->type), frit_dtypes[dtype].name);
    return frit_extents_with(graph, x, last, frit_expr_over(bits, to));
}

static bool is_one_word(frit_dtype dtype) {
    return frit_dtypes[dtype].bits == frit_dtypes[word_dtype(dtype)].bits;
}

frit_value frit_op_bitcast(frit_graph *graph, frit_value x, frit_dtype dtype) {
    frit_dtype from = x->type.dtype;
    bool resizes = frit_dtypes[from].bits != frit_dtypes[dtype].bits;
    bool is_refused = from == FRIT_BOOL || dtype == FRIT_BOOL || (resizes && x->type.rank == 0);
    if (is_refused || (!resizes && is_one_word(from) && is_one_word(dtype)))
        return frit_emit(graph, FRIT_OP_BITCAST, 1, &x, &(frit_attributes){.dtype = dtype});
    frit_extents shape = scaled_shape(graph, x, dtype);
    frit_value words = regrouped(graph, to_words(graph, x), word_dtype(dtype));
    frit_expr count = frit_expr_product(graph->pool, shape.count, shape.items);
    return frit_op_reshape(graph, from_words(graph, words, dtype, count), shape);
}
