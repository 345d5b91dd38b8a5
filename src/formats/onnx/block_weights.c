/* Weights of 2, 4 or 8 bits with a scale for each block, as a product's factor or as a table. */
#include <inttypes.h>

#include "formats/onnx/quantized.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/codes.h"
#include "ops/places.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static int read_bits(frit_onnx_node *node) {
    int64_t bits = frit_onnx_integer(node, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        FRIT_ONNX_UNSUPPORTED(node, "bits=%" PRId64 " is not supported", bits);
    return (int)bits;
}

/* The first `count` codes in the bytes along the last axis. */
static frit_value unpacked(frit_onnx_node *node, const char *role, frit_value bytes, int bits,
                           frit_expr count) {
    frit_graph *graph = node->graph;
    int last = bytes->type.rank - 1;
    frit_op_require_dtype(graph, node->op->name, role, bytes, FRIT_U8);
    frit_op_insist(graph, node->op->name, role, bytes, last >= 0, "have an axis");
    return frit_op_unpack_codes(graph, bytes, bits, last, count);
}

/* With no zero points, unsigned codes count from the middle of their range. */
static frit_value from_middle(frit_value codes, int bits) {
    codes = as_dtype(codes, FRIT_I8);
    return bits == 8 ? WITH(XOR, codes, INT8_MIN) : WITH(SUB, codes, 1 << (bits - 1));
}

static frit_value dequantize_blocks(frit_onnx_node *node, frit_quantized x, int axis,
                                    int64_t length) {
    x.scale = frit_onnx_spread_blocks(node, as_dtype(x.scale, FRIT_F32), x.codes, axis, length);
    if (x.zero)
        x.zero = frit_onnx_spread_blocks(node, as_dtype(x.zero, FRIT_F32), x.codes, axis, length);
    return frit_onnx_dequantize(x);
}

/* ---- MatMulNBits ---- */

static frit_expr size_attribute(frit_onnx_node *node, const char *name) {
    return frit_expr_index(node->graph->pool, frit_onnx_count(node, name, 0));
}

/* Older files have these inputs flat. */
static frit_value matrix_input(frit_onnx_node *node, int index, const char *role, frit_expr rows,
                               frit_expr columns) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, index);
    frit_expr count = frit_expr_product(graph->pool, x->type.rank, x->type.shape);
    frit_op_require(graph, node->op->name, role, x,
                    frit_expr_eq(count, frit_expr_mul(rows, columns)),
                    "agree with N, K, bits and block_size");
    return frit_op_reshape(graph, x, (frit_extents){2, (frit_expr[]){rows, columns}});
}

static frit_value zero_points(frit_onnx_node *node, frit_expr rows, frit_expr blocks, int bits) {
    const char *role = "the zero points";
    if (is_real(frit_onnx_input(node, 3))) return matrix_input(node, 3, role, rows, blocks);
    return unpacked(node, role,
                    matrix_input(node, 3, role, rows, frit_expr_over_up(blocks, 8 / bits)), bits,
                    blocks);
}

/* `accuracy_level` only permits less than float32. */
static frit_value matmul_bits(frit_onnx_node *node) {
    frit_onnx_attribute(node, "accuracy_level", FRIT_ONNX_INTEGER);
    frit_onnx_refuse_unless(node, "weight_prepacked", 0);
    int bits = read_bits(node);
    frit_expr rows = size_attribute(node, "N"), depth = size_attribute(node, "K"),
              block = size_attribute(node, "block_size"), blocks = frit_block_count(depth, block);
    frit_expr bytes = frit_expr_over_up(frit_expr_mul(blocks, block), 8 / bits);
    frit_quantized w = {
        .codes = unpacked(node, "B", matrix_input(node, 1, "B", rows, bytes), bits, depth)};
    w.scale = matrix_input(node, 2, "the scales", rows, blocks);
    if (frit_onnx_has_input(node, 3)) {
        w.zero = zero_points(node, rows, blocks, bits);
    } else {
        w.codes = from_middle(w.codes, bits);
    }
    frit_value y = frit_op_contract(node->graph, frit_onnx_input(node, 0), -1,
                                    dequantize_blocks(node, w, 1, block->number.integer), 1);
    return frit_onnx_add_bias(node, y, frit_onnx_optional_input_like(node, 5, y));
}

/* ---- MatMulBnb4, whose codes select levels, and whose blocks run on from row to row ---- */

static frit_value levels_of(frit_onnx_node *node) {
    static const float levels[][16] = {
        {0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5F, 1.F / 6, 0.25F, /* FP4 */
         0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5F, -1.F / 6, -0.25F},
        {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, /* NF4 */
         -0.091050036F, 0, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F,
         0.72295684F, 1}};
    int64_t kind = frit_onnx_required_integer(node, "quant_type");
    if (kind != 0 && kind != 1) FRIT_ONNX_INVALID(node, "quant_type cannot be %" PRId64, kind);
    return frit_op_literal(node->graph, &(frit_tensor){FRIT_F32, 1, {16}, (void *)levels[kind]});
}

static frit_value matmul_levels(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_onnx_attribute(node, "training_mode", FRIT_ONNX_INTEGER);
    frit_expr shape[] = {size_attribute(node, "N"), size_attribute(node, "K")};
    frit_expr block = size_attribute(node, "block_size"), count = frit_expr_mul(shape[0], shape[1]);
    frit_expr one = frit_expr_index(graph->pool, 1), two = frit_expr_index(graph->pool, 2);
    frit_value bytes = matrix_input(node, 1, "B", frit_expr_over_up(count, 2), one);
    frit_value high_first = frit_op_flip(graph, unpacked(node, "B", bytes, 4, two), 1);
    frit_value codes = frit_op_join_blocks(graph, high_first, 0, count);
    frit_quantized w = {.codes =
                            frit_op_take(graph, levels_of(node), as_dtype(codes, FRIT_I32), 0)};
    w.scale = frit_onnx_input(node, 2);
    frit_value matrix = frit_op_reshape(graph, dequantize_blocks(node, w, 0, block->number.integer),
                                        (frit_extents){2, shape});
    return frit_op_contract(graph, frit_onnx_input(node, 0), -1, matrix,
                            frit_onnx_integer(node, "transB", 1) != 0);
}

/* ---- GatherBlockQuantized ---- */

static frit_quantized table_of_bytes(frit_onnx_node *node, frit_quantized table, int bits) {
    int last = table.codes->type.rank - 1;
    table.codes = unpacked(node, "the data", table.codes, bits,
                           frit_expr_times(table.codes->type.shape[last], 8 / bits));
    if (table.zero) {
        table.zero =
            unpacked(node, "the zero points", table.zero, bits, table.scale->type.shape[last]);
    } else {
        table.codes = from_middle(table.codes, bits);
    }
    return table;
}

/* Float codes may have one block along the axis, and share scales along the others. */
static frit_value table_of_floats(frit_onnx_node *node, frit_quantized table, int axis,
                                  int64_t length) {
    if (!length) return frit_onnx_dequantize(table);
    frit_extents shape =
        frit_extents_with(node->graph, table.codes, axis, table.scale->type.shape[axis]);
    table.scale = frit_op_fit(node->graph, node->op->name, "the scales", table.scale, shape);
    return dequantize_blocks(node, table, axis, length);
}

static frit_value read_table(frit_onnx_node *node) {
    frit_quantized table = {.codes = frit_onnx_input(node, 0)};
    table.scale = frit_onnx_input(node, 2);
    if (frit_onnx_has_input(node, 3)) table.zero = frit_onnx_input_like(node, 3, table.codes);
    int rank = table.codes->type.rank, bits = read_bits(node);
    int axis = frit_axis_resolve(node->graph, node->op->name,
                                 frit_onnx_integer(node, "quantize_axis", 1), rank);
    int64_t length = frit_onnx_integer(node, "block_size", 128);
    frit_op_insist(node->graph, node->op->name, "the scales", table.scale,
                   is_real(table.scale) && table.scale->type.rank == rank,
                   "be floats with the rank of the data");
    if (frit_dtype_is_real(table.codes->type.dtype))
        return table_of_floats(node, table, axis, length);
    if (table.codes->type.dtype == FRIT_U8) table = table_of_bytes(node, table, bits);
    return dequantize_blocks(node, table, axis, length);
}

/* An index out of range gives zeros. */
static frit_value gather_blocks(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value table = read_table(node), indices = frit_onnx_input(node, 1);
    int axis = frit_axis_resolve(graph, node->op->name, frit_onnx_integer(node, "gather_axis", 0),
                                 table->type.rank);
    frit_op_require_indices(graph, node->op->name, indices);
    indices = choose(WITH(LESS, indices, 0),
                     BOTH(ADD, indices, frit_op_extent(graph, table->type.shape[axis])), indices);
    return as_dtype(frit_op_take_bounded(graph, table, indices, axis, FRIT_BOUNDS_DROP),
                    frit_onnx_input(node, 2)->type.dtype);
}

/* clang-format off */
const frit_onnx_operator frit_microsoft_block_weights[] = {
    {"MatMulNBits",          matmul_bits,   FRIT_FLOATS,                            0},
    {"MatMulBnb4",           matmul_levels, FRIT_FLOATS,                            0},
    {"GatherBlockQuantized", gather_blocks, FRIT_KIND_UNSIGNED | FRIT_KIND_STORAGE, 0},
    {0},
};
/* clang-format on */
