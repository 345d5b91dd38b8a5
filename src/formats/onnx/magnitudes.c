/* A bound for a size that is computed from extents by way of floats, such as ceil(length * 0.7),
 * which arithmetic on integer intervals cannot follow. */
#include <math.h>

#include "formats/onnx/extents.h"
#include "formats/onnx/known.h"

enum { FARTHEST = 12, PARTS = 1024 /* that a factor is rounded up to */ };

/* No element's magnitude is more than factor * extent + rest. `rest` is infinite if that is not
 * known, and `extent` is NULL if it is not needed. */
typedef struct magnitude {
    frit_expr extent;
    double factor, rest;
} magnitude;

static const magnitude unknown = {.rest = INFINITY};

static magnitude scaled(magnitude a, double by) {
    return (magnitude){a.extent, a.factor * by, a.rest * by};
}

static magnitude sum(magnitude a, magnitude b) {
    if (!a.extent || !b.extent || a.extent == b.extent)
        return (magnitude){a.extent ? a.extent : b.extent, a.factor + b.factor, a.rest + b.rest};
    return (magnitude){frit_expr_add(a.extent, b.extent), fmax(a.factor, b.factor),
                       a.rest + b.rest};
}

/* The magnitude of a literal of one element, however it is spread; NaN for any other value. */
static double literal_size(frit_value value) {
    while (frit_node_family(value->node) == FRIT_FAMILY_VIEW) value = value->node->operands[0];
    const frit_attributes *given = &value->node->attributes;
    if (value->node->op != FRIT_OP_LITERAL ||
        frit_attributes_value_count(given, value->node->graph->error) != 1)
        return NAN;
    frit_number number = frit_number_load(given->dtype, given->values, 0);
    return fabs(frit_dtype_is_real(given->dtype) ? number.real : (double)number.integer);
}

static magnitude of_extents(frit_pool *pool, frit_known known) {
    for (int i = 0; i < known.count; i++)
        if (known.elements[i]->range.min < 0) return unknown;
    return (magnitude){frit_expr_largest(pool, known.count, known.elements), 1, 0};
}

static magnitude magnitude_of(frit_importer *importer, frit_value value, int distance);

static magnitude before_rounding(frit_importer *importer, const frit_node *node, int distance) {
    if (!node->operand_count) return unknown;
    magnitude first = magnitude_of(importer, node->operands[0], distance);
    frit_value last = node->operands[node->operand_count - 1];
    switch (node->op) {
    case FRIT_OP_FLOOR:
    case FRIT_OP_CEIL:
    case FRIT_OP_ROUND_EVEN: return sum(first, (magnitude){.rest = 1});
    case FRIT_OP_ADD:
    case FRIT_OP_SUB:
    case FRIT_OP_MAXIMUM:
    case FRIT_OP_MINIMUM: return sum(first, magnitude_of(importer, last, distance));
    case FRIT_OP_MUL:
        return first.extent ? scaled(first, literal_size(last))
                            : scaled(magnitude_of(importer, last, distance), first.rest);
    case FRIT_OP_DIV: return scaled(first, 1 / literal_size(last));
    case FRIT_OP_CONVERT: return first;
    default: return frit_node_family(node) == FRIT_FAMILY_VIEW ? first : unknown;
    }
}

/* A signed integer that wraps only becomes smaller. */
static magnitude magnitude_of(frit_importer *importer, frit_value value, int distance) {
    frit_dtype dtype = value->type.dtype;
    bool is_real = dtype == FRIT_F32 || dtype == FRIT_F64;
    if (distance > FARTHEST || !(is_real || frit_dtype_is(dtype, FRIT_KIND_SIGNED))) return unknown;
    if (!isnan(literal_size(value))) return (magnitude){.rest = literal_size(value)};
    const frit_known *known = recall(importer, value);
    if (dtype == FRIT_I64 && known && known->elements && !known->proviso)
        return of_extents(importer->graph->pool, *known);
    return scaled(before_rounding(importer, value->node, distance + 1), is_real ? 1 + 0x1p-22 : 1);
}

frit_expr frit_onnx_bound_by_magnitude(frit_importer *importer, frit_value size) {
    magnitude most = magnitude_of(importer, size, 0);
    if (!most.extent || !(most.factor <= PARTS && most.rest <= INT32_MAX)) return NULL;
    frit_expr parts = frit_expr_times(most.extent, (int64_t)ceil(most.factor * PARTS));
    return frit_expr_plus(frit_expr_over_up(parts, PARTS), (int64_t)ceil(most.rest));
}
