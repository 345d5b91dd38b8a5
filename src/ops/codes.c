#include "ops/codes.h"

#include <math.h>

#include "base/narrow_float.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/reductions.h"
#include "ops/shapes.h"

/* In the narrowest unsigned dtype that holds them. */
static frit_value lowest_bits(frit_graph *graph, frit_value x, int bits) {
    x = frit_op_convert(graph, x, frit_dtype_of(FRIT_KIND_UNSIGNED, (bits + 7) / 8));
    return bits < 8 ? frit_op_with_scalar(graph, FRIT_OP_AND, x, (1 << bits) - 1) : x;
}

/* ---- Float4 ---- */

/* Its magnitude is the number of midpoints that x has passed, where a tie goes to the even code.
 * NaN is below none of them, and has no sign. */
static frit_value encode_float4(frit_graph *graph, frit_value x) {
    frit_float_format format = frit_float_format_of(FRIT_F4E2M1);
    if (!frit_dtype_is(x->type.dtype, FRIT_FLOATS)) x = frit_op_convert(graph, x, FRIT_F32);
    frit_dtype integer = frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[x->type.dtype].size);
    frit_value size = frit_op_unary(graph, FRIT_OP_ABS, x),
               bits = frit_op_reinterpret(graph, x, integer);
    frit_value code = frit_op_scalar_like(graph, bits, format.largest);
    for (uint32_t below = 0; below < format.largest; below++) {
        double midpoint =
            (frit_float_decode(FRIT_F4E2M1, below) + frit_float_decode(FRIT_F4E2M1, below + 1)) / 2;
        frit_primitive stays = below % 2 ? FRIT_OP_LESS : FRIT_OP_LESS_EQUAL;
        code = frit_op_sub(graph, code, frit_op_with_scalar(graph, stays, size, midpoint));
    }
    frit_value negative =
        frit_op_binary(graph, FRIT_OP_AND, frit_op_with_scalar(graph, FRIT_OP_LESS, bits, 0),
                       frit_op_binary(graph, FRIT_OP_EQUAL, x, x));
    code = frit_op_where(graph, negative, frit_op_with_scalar(graph, FRIT_OP_OR, code, format.sign),
                         code);
    return frit_op_convert(graph, code, FRIT_U8);
}

/* With its fields in the places of an E4M3's, only the bias differs. */
static frit_value decode_float4(frit_graph *graph, frit_value codes) {
    frit_float_format from = frit_float_format_of(FRIT_F4E2M1),
                      to = frit_float_format_of(FRIT_F8E4M3);
    frit_value sign = frit_op_with_scalar(graph, FRIT_OP_AND, codes, from.sign);
    frit_value magnitude = frit_op_with_scalar(graph, FRIT_OP_AND, codes, from.largest);
    frit_value placed =
        frit_op_binary(graph, FRIT_OP_OR, frit_op_with_scalar(graph, FRIT_OP_SHIFT_LEFT, sign, 4),
                       frit_op_with_scalar(graph, FRIT_OP_SHIFT_LEFT, magnitude,
                                           to.fraction_bits - from.fraction_bits));
    return frit_op_with_scalar(graph, FRIT_OP_MUL, frit_op_decode(graph, placed, FRIT_F8E4M3),
                               ldexp(1, to.bias - from.bias));
}

/* ---- Codes ---- */

frit_value frit_op_encode(frit_graph *graph, frit_value x, frit_dtype dtype) {
    if (!frit_dtype_is_packed(dtype))
        return frit_op_reinterpret(graph, frit_op_convert(graph, x, dtype), FRIT_U8);
    x = frit_op_widen_narrow(graph, x);
    if (dtype == FRIT_F4E2M1) return encode_float4(graph, x);
    if (frit_dtype_is(x->type.dtype, FRIT_FLOATS)) {
        x = frit_op_convert(graph, x, FRIT_I32);
        x = frit_op_clamp(graph, x, frit_op_scalar(graph, FRIT_I32, frit_number_lowest(dtype)),
                          frit_op_scalar(graph, FRIT_I32, frit_number_highest(dtype)));
    }
    return lowest_bits(graph, x, frit_dtypes[dtype].bits);
}

frit_value frit_op_decode(frit_graph *graph, frit_value codes, frit_dtype dtype) {
    if (dtype == FRIT_F4E2M1) return decode_float4(graph, codes);
    if (!frit_dtype_is_packed(dtype))
        return frit_op_widen_narrow(graph, frit_op_reinterpret(graph, codes, dtype));
    frit_value x = frit_op_convert(graph, codes, frit_dtypes[dtype].wide);
    double sign = -(double)frit_number_lowest(dtype).integer; /* its bit, which this extends */
    return frit_op_with_scalar(graph, FRIT_OP_SUB, frit_op_with_scalar(graph, FRIT_OP_XOR, x, sign),
                               sign);
}

/* ---- Words ---- */

/* Shifts each element by `bits` times its place along `axis`. */
static frit_value shift_by_place(frit_graph *graph, frit_primitive shift, frit_value x, int bits,
                                 int axis) {
    frit_value places = frit_op_iota(graph, (frit_extents){1, x->type.shape + axis}, 0);
    places = frit_op_with_scalar(graph, FRIT_OP_MUL, frit_op_convert(graph, places, x->type.dtype),
                                 bits);
    return frit_op_binary(
        graph, shift, x,
        frit_op_broadcast(graph, places, frit_shape_of(x), frit_axes_range(graph, axis, axis + 1)));
}

frit_value frit_op_pack_codes(frit_graph *graph, frit_value codes, int bits, frit_dtype word,
                              int axis) {
    frit_expr per_word = frit_expr_index(graph->pool, frit_dtypes[word].bits / bits);
    frit_value fields =
        frit_op_convert(graph, frit_op_cut_blocks(graph, codes, axis, per_word), word);
    fields = shift_by_place(graph, FRIT_OP_SHIFT_LEFT, fields, bits, axis + 1);
    return frit_op_reduce(graph, FRIT_OP_REDUCE_SUM, fields,
                          frit_axes_range(graph, axis + 1, axis + 2), false);
}

frit_value frit_op_unpack_codes(frit_graph *graph, frit_value words, int bits, int axis,
                                frit_expr count) {
    frit_expr per_word = frit_expr_index(graph->pool, frit_dtypes[words->type.dtype].bits / bits);
    frit_value fields = frit_op_stretch_blocks(graph, words, axis, per_word);
    fields = shift_by_place(graph, FRIT_OP_SHIFT_RIGHT, fields, bits, axis + 1);
    return frit_op_join_blocks(graph, lowest_bits(graph, fields, bits), axis, count);
}
