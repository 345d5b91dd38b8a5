/* Leaves the narrow dtypes nothing to do but to be moved and converted.
 *
 * An op that computes with 16-bit floats becomes the float32 op between conversions, so its result
 * is still rounded. A tensor of a packed dtype becomes its codes, one in each u8: sources are
 * unpacked, and outputs packed. */
#include "graph/control.h"
#include "ops/codes.h"
#include "ops/halves.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"
#include "transform/transform.h"

static frit_expr element_count(frit_graph *into, frit_type type) {
    return frit_expr_product(into->pool, type.rank, type.shape);
}

static frit_value declare_codes(frit_graph *into, const frit_node *node) {
    frit_type type = node->results->type;
    int bits = frit_dtypes[type.dtype].bits;
    frit_expr count = element_count(into, type), byte_count = frit_expr_over_up(count, 8 / bits);
    frit_attributes bytes = node->attributes;
    bytes.dtype = FRIT_U8;
    bytes.shape = (frit_extents){1, &byte_count};
    frit_value codes =
        frit_op_unpack_codes(into, frit_emit(into, node->op, 0, NULL, &bytes), bits, 0, count);
    return frit_op_reshape(into, codes, frit_shape_of(node->results));
}

static frit_value packed(frit_graph *into, frit_value codes, frit_dtype dtype) {
    frit_expr count = element_count(into, codes->type);
    codes = frit_op_reshape(into, codes, (frit_extents){1, &count});
    return frit_op_pack_codes(into, codes, frit_dtypes[dtype].bits, FRIT_U8, 0);
}

/* The elements of a value that was of `dtype`, in a dtype that can be computed with. */
static frit_value read_wide(frit_graph *into, frit_value x, frit_dtype dtype) {
    if (frit_dtype_is_packed(dtype)) return frit_op_decode(into, x, dtype);
    return frit_op_convert(into, x, frit_dtypes[dtype].wide);
}

static frit_value write_narrow(frit_graph *into, frit_value x, frit_dtype dtype) {
    if (x->type.dtype == FRIT_BOOL) x = frit_op_convert(into, x, FRIT_F32);
    if (frit_dtype_is_packed(dtype)) return frit_op_encode(into, x, dtype);
    return frit_op_convert(into, x, dtype);
}

static frit_value convert(frit_graph *into, const frit_node *node, frit_value x) {
    frit_dtype from = node->operands[0]->type.dtype, to = node->attributes.dtype;
    if (from == to) return x;
    x = read_wide(into, x, from);
    return frit_dtype_is_narrow(to) ? write_narrow(into, x, to) : frit_op_convert(into, x, to);
}

static bool computes(const frit_node *node) {
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_POINTWISE: return node->op != FRIT_OP_WHERE && node->op != FRIT_OP_BITCAST;
    case FRIT_FAMILY_SCATTER:
        return frit_combiner_named(node->attributes.combine) != FRIT_COMBINE_SET;
    case FRIT_FAMILY_SCAN:
    case FRIT_FAMILY_SORT:
    case FRIT_FAMILY_REDUCE:
    case FRIT_FAMILY_CONTRACT: return true;
    default: return false;
    }
}

static frit_value compute_wide(frit_graph *into, const frit_node *node,
                               const frit_value *operands) {
    frit_dtype half = operands[0]->type.dtype;
    frit_value *wide = FRIT_NEW(into->arena, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        wide[i] = frit_op_from_half(into, operands[i], half);
    return frit_op_to_half(
        into, frit_emit(into, node->op, node->operand_count, wide, &node->attributes), half);
}

/* A region is passed the codes as they are. */
static frit_value take_codes(frit_graph *into, const frit_node *input) {
    frit_attributes codes = input->attributes;
    codes.dtype = FRIT_U8;
    return frit_emit(into, FRIT_OP_INPUT, 0, NULL, &codes);
}

/* `owner` is the node whose region this is, or NULL. */
static bool widen_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *owner) {
    if (node->region) {
        frit_emit_with_region(into, node, operands,
                              frit_regions_rebuild(node->region, widen_node, (void *)node),
                              results);
    } else if (frit_op_is_declaration(node->op) && frit_dtype_is_packed(node->attributes.dtype)) {
        results[0] = (owner && node->op == FRIT_OP_INPUT ? take_codes : declare_codes)(into, node);
    } else if (node->op == FRIT_OP_CONVERT) {
        results[0] = convert(into, node, operands[0]);
    } else if (computes(node) && frit_dtype_is_half(operands[0]->type.dtype)) {
        results[0] = compute_wide(into, node, operands);
    } else {
        return false;
    }
    return true;
}

frit_graph *frit_widen(const frit_graph *graph) {
    frit_graph *wide = frit_graph_rebuild(graph, widen_node, NULL);
    for (int i = 0; i < wide->outputs.count; i++) {
        frit_dtype dtype = graph->outputs.items[i].value->type.dtype;
        frit_value *output = &wide->outputs.items[i].value;
        if (frit_dtype_is_packed(dtype)) *output = packed(wide, *output, dtype);
    }
    return wide;
}
