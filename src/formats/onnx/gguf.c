/* DequantizePacked: the block formats of GGUF. Each is read into codes, and the scales and offsets
 * that runs of them share. All values here have an axis of blocks, and one within the block. */
#include <string.h>

#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/bitcast.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* The numbers are codes * scales - offsets. The offsets may be NULL. */
typedef struct decoded {
    frit_value codes, scales, offsets;
} decoded;

/* ---- Fields ---- */

static frit_expr index_of(frit_value x, int64_t value) {
    return frit_expr_index(x->node->graph->pool, value);
}

static int64_t width_of(frit_value x) {
    return x->type.shape[1]->number.integer;
}

static frit_value part(frit_value x, int start, int count) {
    return frit_op_slice_axis(x->node->graph, x, 1, index_of(x, start), index_of(x, count), 1);
}

static frit_value joined(frit_value first, frit_value second) {
    return frit_op_concat(first->node->graph, 2, (frit_value[]){first, second}, 1);
}

static frit_value float_at(frit_value bytes, int start, frit_dtype dtype) {
    frit_value field = part(bytes, start, frit_dtypes[dtype].size);
    return as_dtype(frit_op_bitcast(bytes->node->graph, field, dtype), FRIT_F32);
}

static frit_value half_at(frit_value bytes, int start) {
    return float_at(bytes, start, FRIT_F16);
}

/* The fields of `bits` bits. Each `group` bytes give all their lowest ones, then the next, and so
 * on. */
static frit_value fields(frit_value bytes, int bits, int group) {
    frit_graph *graph = bytes->node->graph;
    frit_expr planes = index_of(bytes, 8 / bits);
    frit_value groups = frit_op_group_axis(graph, bytes, 1, width_of(bytes) / group);
    frit_value plane =
        frit_op_iota(graph, (frit_extents){2, (frit_expr[]){planes, index_of(bytes, 1)}}, 0);
    frit_value shifted = BOTH(SHIFT_RIGHT, frit_op_stretch_blocks(graph, groups, 1, planes),
                              WITH(MUL, as_dtype(plane, FRIT_U8), bits));
    frit_expr shape[] = {bytes->type.shape[0], frit_expr_times(planes, width_of(bytes))};
    return frit_op_reshape(graph, WITH(AND, shifted, (1 << bits) - 1), (frit_extents){2, shape});
}

/* `low`, which has so many bits, with `high` above them. */
static frit_value topped(frit_value low, int bits, frit_value high) {
    return BOTH(OR, low, WITH(SHIFT_LEFT, high, bits));
}

static frit_value less(frit_value codes, int middle) {
    return WITH(SUB, as_dtype(codes, FRIT_I8), middle);
}

static frit_value looked_up(frit_value nibbles, const int8_t table[16]) {
    frit_graph *graph = nibbles->node->graph;
    frit_value levels = frit_op_literal(graph, &(frit_tensor){FRIT_I8, 1, {16}, (void *)table});
    return frit_op_take(graph, levels, as_dtype(nibbles, FRIT_I32), 0);
}

static frit_value times_half_at(frit_value codes, frit_value bytes, int start) {
    return BOTH(MUL, half_at(bytes, start), as_dtype(codes, FRIT_F32));
}

/* ---- Blocks with one scale ---- */

static frit_value nibbles_at(frit_value b, int start) {
    return fields(part(b, start, 16), 4, 16);
}

static frit_value five_bits_at(frit_value b, int start) {
    return topped(nibbles_at(b, start + 4), 4, fields(part(b, start, 4), 1, 1));
}

static decoded q4_0(frit_value b) {
    return (decoded){less(nibbles_at(b, 2), 8), half_at(b, 0), NULL};
}

static decoded q4_1(frit_value b) {
    return (decoded){nibbles_at(b, 4), half_at(b, 0), OF(NEG, half_at(b, 2))};
}

static decoded q5_0(frit_value b) {
    return (decoded){less(five_bits_at(b, 2), 16), half_at(b, 0), NULL};
}

static decoded q5_1(frit_value b) {
    return (decoded){five_bits_at(b, 4), half_at(b, 0), OF(NEG, half_at(b, 2))};
}

/* Q8_1 keeps a sum after the scale, which decoding has no use for. */
static decoded q8(frit_value b) {
    return (decoded){as_dtype(part(b, (int)width_of(b) - 32, 32), FRIT_I8), half_at(b, 0), NULL};
}

static decoded q8_k(frit_value b) {
    return (decoded){as_dtype(part(b, 4, 256), FRIT_I8), float_at(b, 0, FRIT_F32), NULL};
}

static decoded q1_0(frit_value b) {
    return (decoded){less(WITH(MUL, fields(part(b, 2, 16), 1, 1), 2), 1), half_at(b, 0), NULL};
}

static decoded q2_0(frit_value b) {
    return (decoded){less(fields(part(b, 2, 16), 2, 1), 1), half_at(b, 0), NULL};
}

static decoded tq2_0(frit_value b) {
    return (decoded){less(fields(part(b, 0, 64), 2, 32), 1), half_at(b, 64), NULL};
}

static const int8_t uneven_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                       1,    13,   25,  38,  53,  69,  89,  113};

static decoded iq4_nl(frit_value b) {
    return (decoded){looked_up(nibbles_at(b, 2), uneven_levels), half_at(b, 0), NULL};
}

/* The levels are twice those of float4, so the exponent's bias is one more than float32's. */
static decoded mxfp4(frit_value b) {
    static const int8_t levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    frit_value exponent = WITH(SUB, as_dtype(part(b, 0, 1), FRIT_F32), 128);
    return (decoded){looked_up(nibbles_at(b, 1), levels), BOTH(LDEXP, like(exponent, 1), exponent),
                     NULL};
}

/* ---- Blocks whose scales are themselves codes ---- */

static decoded q2_k(frit_value b) {
    frit_value both = fields(part(b, 0, 16), 4, 16);
    return (decoded){fields(part(b, 16, 64), 2, 32), times_half_at(part(both, 0, 16), b, 80),
                     times_half_at(part(both, 16, 16), b, 82)};
}

static decoded q3_k(frit_value b) {
    frit_value codes = topped(fields(part(b, 32, 64), 2, 32), 2, fields(part(b, 0, 32), 1, 32));
    frit_value scales = topped(fields(part(b, 96, 8), 4, 8), 4, fields(part(b, 104, 4), 2, 4));
    return (decoded){less(codes, 4), times_half_at(less(scales, 32), b, 108), NULL};
}

/* Eight scales (`which` is 0) or offsets (1) of 6 bits. Four are whole in their bytes, and the two
 * bits over in each go on top of the nibbles that hold the other four. */
static frit_value six_bits(frit_value b, int which) {
    frit_value own = part(b, 4 + 4 * which, 4),
               low = part(fields(part(b, 12, 4), 4, 4), 4 * which, 4);
    frit_value codes = joined(WITH(AND, own, 63), topped(low, 4, WITH(SHIFT_RIGHT, own, 6)));
    return times_half_at(codes, b, 2 * which);
}

static decoded q4_k(frit_value b) {
    return (decoded){fields(part(b, 16, 128), 4, 32), six_bits(b, 0), six_bits(b, 1)};
}

static decoded q5_k(frit_value b) {
    frit_value codes = topped(fields(part(b, 48, 128), 4, 32), 4, fields(part(b, 16, 32), 1, 32));
    return (decoded){codes, six_bits(b, 0), six_bits(b, 1)};
}

static decoded q6_k(frit_value b) {
    frit_value codes = topped(fields(part(b, 0, 128), 4, 64), 4, fields(part(b, 128, 64), 2, 32));
    return (decoded){less(codes, 32), times_half_at(as_dtype(part(b, 192, 16), FRIT_I8), b, 208),
                     NULL};
}

static decoded iq4_xs(frit_value b) {
    frit_value scales = topped(fields(part(b, 4, 4), 4, 1), 4, fields(part(b, 2, 2), 2, 1));
    return (decoded){looked_up(fields(part(b, 8, 128), 4, 16), uneven_levels),
                     times_half_at(less(scales, 32), b, 0), NULL};
}

/* ---- The operator ---- */

typedef struct format {
    const char *name;
    int elements, bytes; /* of a block */
    decoded (*read)(frit_value blocks);
} format;

static const format formats[] = {
    {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},     {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8},       {"gguf:q8_1", 32, 36, q8},
    {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},   {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},   {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq2_0", 256, 66, tq2_0},  {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},
};

static const format *read_format(frit_onnx_node *node) {
    const char *name = frit_onnx_text(node, "format");
    if (!name) FRIT_ONNX_INVALID(node, "the attribute format is missing");
    for (int i = 0; i < FRIT_COUNT(formats); i++)
        if (strcmp(formats[i].name, name) == 0) return &formats[i];
    FRIT_ONNX_UNSUPPORTED(node, "format=%s is not supported",
                          frit_onnx_quote(node->importer, name));
}

/* Each element fills as long a run as gives `shape`. */
static frit_value filling(frit_value x, const format *kind, frit_extents shape) {
    frit_graph *graph = x->node->graph;
    return frit_op_reshape(
        graph, frit_op_stretch_blocks(graph, x, 1, index_of(x, kind->elements / width_of(x))),
        shape);
}

static frit_value dequantize_packed(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    const format *kind = read_format(node);
    frit_dtype dtype = frit_onnx_dtype_attribute(node, "output_dtype", FRIT_F32);
    if (!frit_dtype_is(dtype, FRIT_FLOATS))
        FRIT_ONNX_INVALID(node, "output_dtype must be a float type");
    frit_integers sizes = frit_onnx_integers(node, "shape");
    int64_t count = frit_element_count(sizes.count, sizes.items);
    if (!sizes.count || count < 0 || sizes.items[sizes.count - 1] % kind->elements)
        FRIT_ONNX_INVALID(node, "shape must end in a multiple of %d", kind->elements);

    frit_value x = frit_onnx_input(node, 0);
    frit_expr blocks[] = {index_of(x, count / kind->elements), index_of(x, kind->bytes)};
    frit_op_require_dtype(graph, node->op->name, "x", x, FRIT_U8);
    frit_op_require_shape(graph, node->op->name, "x", x,
                          (frit_extents){1, (frit_expr[]){frit_expr_mul(blocks[0], blocks[1])}});
    decoded parts = kind->read(frit_op_reshape(graph, x, (frit_extents){2, blocks}));
    frit_extents shape = frit_extents_from(graph, sizes);
    frit_value y = as_dtype(frit_op_reshape(graph, parts.codes, shape), FRIT_F32);
    y = BOTH(MUL, y, filling(parts.scales, kind, shape));
    if (parts.offsets) y = BOTH(SUB, y, filling(parts.offsets, kind, shape));
    return as_dtype(y, dtype);
}

const frit_onnx_operator frit_onnx_gguf[] = {{"DequantizePacked", dequantize_packed, 0, 0}, {0}};
