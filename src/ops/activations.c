#include "ops/activations.h"

#include <math.h>

#include "ops/complex.h"
#include "ops/composite.h"
#include "ops/pointwise.h"

static void relu(const frit_composition *c) {
    frit_op_yield(c, frit_op_with_scalar(c->region, FRIT_OP_MAXIMUM, c->inputs[0], 0));
}

frit_value frit_op_relu(frit_graph *graph, frit_value x) {
    return frit_op_composite(graph, "relu", relu, 1, &x, (frit_attributes){0});
}

/* x/2 * (curve + 1), for a curve that rises from -1 to 1. */
static frit_value gate(frit_graph *graph, frit_value x, frit_value curve) {
    return frit_op_mul(graph, frit_op_with_scalar(graph, FRIT_OP_MUL, x, 0.5),
                       frit_op_with_scalar(graph, FRIT_OP_ADD, curve, 1));
}

frit_value frit_op_gelu_curve(frit_graph *graph, frit_value x) {
    return frit_op_unary(graph, FRIT_OP_ERF, frit_op_with_scalar(graph, FRIT_OP_MUL, x, M_SQRT1_2));
}

frit_value frit_op_gelu_tanh_curve(frit_graph *graph, frit_value x) {
    frit_value factor =
        frit_op_with_scalar(graph, FRIT_OP_MUL, frit_op_mul(graph, x, x), FRIT_GELU_CUBIC);
    factor = frit_op_with_scalar(graph, FRIT_OP_ADD, factor, FRIT_GELU_LINEAR);
    return frit_op_unary(graph, FRIT_OP_TANH, frit_op_mul(graph, x, factor));
}

static void gelu(const frit_composition *c) {
    frit_op_yield(c, gate(c->region, c->inputs[0], frit_op_gelu_curve(c->region, c->inputs[0])));
}

static void gelu_tanh(const frit_composition *c) {
    frit_op_yield(c,
                  gate(c->region, c->inputs[0], frit_op_gelu_tanh_curve(c->region, c->inputs[0])));
}

frit_value frit_op_gelu(frit_graph *graph, frit_value x) {
    const frit_value *real = frit_op_promote(graph, FRIT_F32, 1, &x);
    return frit_op_composite(graph, "gelu", gelu, 1, real, (frit_attributes){0});
}

frit_value frit_op_gelu_tanh(frit_graph *graph, frit_value x) {
    frit_op_refuse_complex(graph, "gelu_tanh", 1, &x);
    const frit_value *real = frit_op_promote(graph, FRIT_F32, 1, &x);
    return frit_op_composite(graph, "gelu_tanh", gelu_tanh, 1, real, (frit_attributes){0});
}
