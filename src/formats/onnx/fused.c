/* The operators that ONNX Runtime's optimizer makes out of a few standard ones. frit fuses for
 * itself, so here they are taken apart again. */
#include <math.h>
#include <string.h>

#include "formats/onnx/node.h"
#include "ops/activations.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/norms.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

static frit_value plus_input(frit_onnx_node *node, frit_value x, int index) {
    return frit_onnx_add_bias(node, x, frit_onnx_input_like(node, index, x));
}

static frit_value plus_optional(frit_onnx_node *node, frit_value x, int index) {
    return frit_onnx_add_bias(node, x, frit_onnx_optional_input_like(node, index, x));
}

/* ---- Activations ---- */

static frit_value gelu(frit_onnx_node *node) {
    return frit_op_gelu(node->graph, frit_onnx_input(node, 0));
}

static frit_value bias_gelu(frit_onnx_node *node) {
    return frit_op_gelu(node->graph, plus_input(node, frit_onnx_input(node, 0), 1));
}

static frit_value fast_gelu(frit_onnx_node *node) {
    return frit_op_gelu_tanh(node->graph, plus_optional(node, frit_onnx_input(node, 0), 1));
}

static frit_value quick_gelu(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return BOTH(MUL, x, OF(SIGMOID, WITH(MUL, x, frit_onnx_real(node, "alpha", 1.702))));
}

static frit_value bias_add(frit_onnx_node *node) {
    return plus_input(node, plus_input(node, frit_onnx_input(node, 0), 1), 2);
}

static frit_value bias_split_gelu(frit_onnx_node *node) {
    frit_value x = plus_input(node, frit_onnx_input(node, 0), 1);
    int last = frit_axis_resolve(node->graph, node->op->name, -1, x->type.rank);
    frit_expr half = frit_expr_over(x->type.shape[last], 2);
    frit_value halves =
        frit_op_split(node->graph, x, last, (frit_extents){2, (frit_expr[]){half, half}});
    return BOTH(MUL, halves, frit_op_gelu(node->graph, halves + 1));
}

/* ---- Products ---- */

enum { MOST_PARAMETERS = 3 };

/* The standard operator that `activation` names, with these as its alpha, beta and gamma. NaN
 * leaves one at its default. */
static frit_value activated(frit_onnx_node *node, frit_value x,
                            const float values[MOST_PARAMETERS]) {
    static const char *const names[] = {"",     "Relu",     "LeakyRelu", "ThresholdedRelu",
                                        "Elu",  "Selu",     "Sigmoid",   "HardSigmoid",
                                        "Tanh", "Softplus", "Softsign",  "HardSwish",
                                        "Clip", NULL};
    static char *const parameters[MOST_PARAMETERS] = {"alpha", "beta", "gamma"};
    const char *name = names[frit_onnx_choice(node, "activation", names)];
    if (!*name) return x;
    if (strcmp(name, "Clip") == 0) {
        if (isnan(values[0]) || isnan(values[1])) FRIT_ONNX_INVALID(node, "Clip needs two bounds");
        return frit_op_clamp(node->graph, x, like(x, values[0]), like(x, values[1]));
    }
    Frit__Onnx__Attribute attributes[MOST_PARAMETERS], *list[MOST_PARAMETERS];
    Frit__Onnx__Node source = {.attributes = list};
    for (int i = 0; i < MOST_PARAMETERS; i++) {
        attributes[i] = (Frit__Onnx__Attribute){
            .name = parameters[i], .kind = FRIT_ONNX_REAL, .real = values[i]};
        if (!isnan(values[i])) list[source.n_attributes++] = &attributes[i];
    }
    frit_onnx_node activation = *node;
    activation.source = &source;
    activation.attribute_used = (bool[MOST_PARAMETERS]){0};
    return frit_onnx_apply(&activation, name, 1, &x);
}

static frit_value as_standard(frit_onnx_node *node) {
    frit_value inputs[3];
    for (int i = 0; i < FRIT_COUNT(inputs); i++) inputs[i] = frit_onnx_optional_input(node, i);
    return frit_onnx_apply(node, node->op->name + strlen("Fused"), FRIT_COUNT(inputs), inputs);
}

static frit_value fused_gemm(frit_onnx_node *node) {
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    float values[MOST_PARAMETERS];
    for (int i = 0; i < MOST_PARAMETERS; i++)
        values[i] = (float)frit_onnx_real(node, names[i], NAN);
    return activated(node, as_standard(node), values);
}

static frit_value fused_conv(frit_onnx_node *node) {
    const Frit__Onnx__Attribute *given =
        frit_onnx_attribute(node, "activation_params", FRIT_ONNX_REALS);
    float values[MOST_PARAMETERS];
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        values[i] = given && i < given->n_reals ? given->reals[i] : NAN;
    return activated(node, plus_optional(node, as_standard(node), 3), values);
}

/* Transposing the batch takes the first axis to just before the last. */
static frit_value factor(frit_onnx_node *node, frit_value x, const char *turns_batch,
                         const char *turns) {
    int last = x->type.rank - 1;
    if (frit_onnx_integer(node, turns_batch, 0) && last > 0)
        x = frit_op_move_axis(node->graph, x, 0, last - 1);
    if (frit_onnx_integer(node, turns, 0) && last > 0)
        x = frit_op_move_axis(node->graph, x, last - 1, last);
    return x;
}

static frit_value fused_matmul(frit_onnx_node *node) {
    frit_value a = factor(node, frit_onnx_input(node, 0), "transBatchA", "transA");
    frit_value b = factor(node, frit_onnx_input_like(node, 1, a), "transBatchB", "transB");
    return WITH(MUL, frit_op_matmul(node->graph, a, b), frit_onnx_real(node, "alpha", 1));
}

/* ---- Normalizations ---- */

static frit_integers last_axis(frit_onnx_node *node, frit_value x) {
    return frit_axes_resolve(node->graph, node->op->name, (frit_integers){1, (int64_t[]){-1}},
                             x->type.rank);
}

static double read_epsilon(frit_onnx_node *node) {
    return frit_onnx_real(node, "epsilon", 1e-12);
}

/* The scale is input `place`, and the bias may follow it. */
static frit_value normalized(frit_onnx_node *node, frit_value x, int place) {
    frit_value operands[] = {x, frit_onnx_input(node, place),
                             frit_onnx_optional_input(node, place + 1)};
    return frit_op_layer_norm(node->graph, operands[2] ? 3 : 2, operands, last_axis(node, x),
                              read_epsilon(node));
}

static frit_value skipped_sum(frit_onnx_node *node, int bias) {
    frit_value sum = plus_optional(node, plus_input(node, frit_onnx_input(node, 0), 1), bias);
    frit_onnx_give(node, 3, sum);
    return sum;
}

static frit_value skip_layer_norm(frit_onnx_node *node) {
    return normalized(node, skipped_sum(node, 4), 2);
}

static frit_value skip_rms_norm(frit_onnx_node *node) {
    frit_value sum = skipped_sum(node, 3);
    return frit_op_rms_norm(node->graph, 2, (frit_value[]){sum, frit_onnx_input(node, 2)},
                            last_axis(node, sum), read_epsilon(node));
}

static frit_value rms_norm(frit_onnx_node *node) {
    frit_value x = frit_onnx_input(node, 0);
    return frit_onnx_apply(node, "RMSNormalization", 2,
                           (frit_value[]){x, frit_onnx_input(node, 1)});
}

static frit_value looked_up(frit_onnx_node *node, int place, frit_value indices) {
    frit_value table = frit_onnx_input(node, place);
    frit_op_insist(node->graph, node->op->name, "each table", table,
                   is_real(table) && table->type.rank == 2, "be a matrix of floats");
    return frit_op_take(node->graph, as_dtype(table, frit_dtypes[table->type.dtype].wide), indices,
                        0);
}

/* The second output counts the ones in each row of the mask. */
static frit_value embed_layer_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_onnx_attribute(node, "mask_index_type", FRIT_ONNX_INTEGER);
    frit_value words = frit_onnx_input(node, 0), mask = frit_onnx_optional_input(node, 7),
               positions = frit_onnx_optional_input(node, 8);
    frit_op_insist(graph, node->op->name, "input_ids", words, words->type.rank == 2, "have rank 2");
    if (!positions) positions = frit_op_count_along(graph, words->type.shape[1], 1, 2);
    frit_value sum = looked_up(node, 2, words);
    sum = BOTH(ADD, sum, looked_up(node, 3, positions));
    if (frit_onnx_has_input(node, 1))
        sum = BOTH(ADD, sum, looked_up(node, 4, frit_onnx_input(node, 1)));
    if (!mask) mask = frit_op_zeros(graph, FRIT_I32, frit_shape_of(words));
    frit_onnx_give(node, 1,
                   frit_op_reduce(graph, FRIT_OP_REDUCE_SUM,
                                  as_dtype(WITH(EQUAL, mask, 1), FRIT_I32), last_axis(node, mask),
                                  false));
    frit_dtype dtype = frit_onnx_input(node, 2)->type.dtype;
    frit_onnx_give(node, 2, as_dtype(sum, dtype));
    return as_dtype(normalized(node, sum, 5), dtype);
}

static frit_value group_norm(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0);
    frit_op_insist(graph, node->op->name, "X", x, x->type.rank == 4, "have rank 4");
    int64_t groups = frit_onnx_count(node, "groups", 0);
    int channel = frit_onnx_flag(node, "channels_last", true) ? 3 : 1;
    frit_value grouped = frit_op_group_axis(graph, x, channel, groups);
    frit_integers kept = {2, (int64_t[]){0, channel}};
    grouped = frit_op_layer_norm(graph, 1, &grouped, frit_axes_except(graph, kept, 5),
                                 frit_onnx_real(node, "epsilon", 1e-5));
    frit_value y = frit_op_reshape(graph, grouped, frit_shape_of(x));
    for (int i = 1; i <= 2; i++)
        y = frit_op_binary(graph, i == 1 ? FRIT_OP_MUL : FRIT_OP_ADD, y,
                           frit_op_broadcast(graph, frit_onnx_input(node, i), frit_shape_of(x),
                                             frit_axes_range(graph, channel, channel + 1)));
    return frit_onnx_required_integer(node, "activation") ? BOTH(MUL, y, OF(SIGMOID, y)) : y;
}

/* clang-format off */
const frit_onnx_operator frit_microsoft_fusions[] = {
    {"Gelu",                             gelu,             FRIT_FLOATS,      0},
    {"BiasGelu",                         bias_gelu,        FRIT_FLOATS,      0},
    {"FastGelu",                         fast_gelu,        FRIT_FLOATS,      0},
    {"QuickGelu",                        quick_gelu,       FRIT_FLOATS,      0},
    {"BiasAdd",                          bias_add,         FRIT_FLOATS,      0},
    {"BiasSplitGelu",                    bias_split_gelu,  FRIT_FLOATS,      0},
    {"FusedMatMul",                      fused_matmul,     FRIT_FLOATS,      0},
    {"FusedGemm",                        fused_gemm,       FRIT_FLOATS,      0},
    {"FusedConv",                        fused_conv,       FRIT_FLOATS,      0},
    {"SkipLayerNormalization",           skip_layer_norm,  FRIT_FLOATS,      0},
    {"SkipSimplifiedLayerNormalization", skip_rms_norm,    FRIT_FLOATS,      0},
    {"EmbedLayerNormalization",          embed_layer_norm, FRIT_KIND_SIGNED, 0},
    {"GroupNorm",                        group_norm,       FRIT_FLOATS,      0},
    {0},
};
/* clang-format on */

/* ONNX Runtime keeps this one in the standard domain. */
const frit_onnx_operator frit_onnx_fusions[] = {{"SimplifiedLayerNormalization", rms_norm, 0, 0},
                                                {0}};
