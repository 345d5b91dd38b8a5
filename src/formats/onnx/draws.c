/* Random operators. Each node has a generator of its own, whose state is a weight that every run
 * moves on. So a model keeps its inputs, and its code does not depend on any seed. */
#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "formats/onnx/node.h"
#include "ops/axes.h"
#include "ops/constants.h"
#include "ops/named.h"
#include "ops/norms.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

/* The bits of the attribute, which is of the given kind; or else from the system. */
static uint64_t read_seed(frit_onnx_node *node, int kind) {
    const Frit__Onnx__Attribute *given = frit_onnx_attribute(node, "seed", kind);
    uint64_t seed = 0;
    if (given && kind == FRIT_ONNX_INTEGER) return (uint64_t)given->integer;
    if (given) {
        memcpy(&seed, &given->real, sizeof given->real);
    } else if (getentropy(&seed, sizeof seed) != 0) {
        frit_graph_fail(node->graph, FRIT_ERROR_FILE, "the system gives no seed: %s",
                        strerror(errno));
    }
    return seed;
}

/* A loop that is written out has a generator for each iteration, and no two may draw alike. */
static frit_value new_state(frit_onnx_node *node, int seed_kind) {
    uint64_t seed = read_seed(node, seed_kind) + node->importer->repetition;
    frit_tensor state = {FRIT_U64, 1, {2}, (uint64_t[]){seed, 0}};
    frit_value weight = frit_onnx_new_weight(node->importer, "random state", state);
    frit_onnx_know_nothing(node->importer, weight);
    return weight;
}

/* Builds a random op whose first operand is the state, and moves that on. */
static frit_value draw(frit_graph *graph, const char *op, int count, const frit_value *operands,
                       frit_attributes attributes) {
    frit_value_list results = frit_build_named(graph, op, count, operands, &attributes);
    frit_emit_node(graph, FRIT_OP_WRITE, 2, (frit_value[]){results.items[1], operands[0]}, NULL,
                   NULL);
    return results.items[0];
}

/* The shape and dtype of what is drawn: by default those of the input, if there is one. */
static frit_attributes read_form(frit_onnx_node *node) {
    frit_attributes form = {.given = FRIT_HAS(SHAPE) | FRIT_HAS(DTYPE), .dtype = FRIT_F32};
    if (node->op->dtypes) {
        form.shape = frit_shape_of(frit_onnx_input(node, 0));
        form.dtype = frit_onnx_input(node, 0)->type.dtype;
    } else if (frit_onnx_attribute(node, "shape", FRIT_ONNX_INTEGERS)) {
        form.shape = frit_extents_from(node->graph, frit_onnx_integers(node, "shape"));
    } else {
        FRIT_ONNX_INVALID(node, "the attribute shape is missing");
    }
    form.dtype = frit_onnx_dtype_attribute(node, "dtype", form.dtype);
    return form;
}

/* From a distribution with two parameters, whose defaults are 0 and 1. */
static frit_value draw_floats(frit_onnx_node *node, const char *op, const char *first,
                              const char *second) {
    frit_number parameters[] = {{.real = frit_onnx_real(node, first, 0)},
                                {.real = frit_onnx_real(node, second, 1)}};
    frit_value operands[] = {new_state(node, FRIT_ONNX_REAL),
                             frit_op_scalar(node->graph, FRIT_F32, parameters[0]),
                             frit_op_scalar(node->graph, FRIT_F32, parameters[1])};
    bool is_standard = parameters[0].real == 0 && parameters[1].real == 1;
    return draw(node->graph, op, is_standard ? 1 : 3, operands, read_form(node));
}

static frit_value normal(frit_onnx_node *node) {
    return draw_floats(node, "random_normal", "mean", "scale");
}

static frit_value uniform(frit_onnx_node *node) {
    return draw_floats(node, "random_uniform", "low", "high");
}

static frit_value bernoulli(frit_onnx_node *node) {
    frit_value operands[] = {new_state(node, FRIT_ONNX_REAL), frit_onnx_input(node, 0)};
    return draw(node->graph, "random_bernoulli", 2, operands, read_form(node));
}

/* The input holds the logarithms of the weights. */
static frit_value multinomial(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value weights =
        frit_op_softmax(graph, frit_onnx_input(node, 0), frit_integers_filled(graph, 1, -1));
    frit_attributes how = {
        .given = FRIT_HAS(K) | FRIT_HAS(REPLACEMENT),
        .k = frit_expr_index(graph->pool, frit_onnx_integer(node, "sample_size", 1)),
        .replacement = true};
    frit_value operands[] = {new_state(node, FRIT_ONNX_REAL), weights};
    frit_dtype dtype = frit_onnx_dtype_attribute(node, "dtype", FRIT_I32);
    if (dtype != FRIT_I32 && dtype != FRIT_I64)
        FRIT_ONNX_INVALID(node, "dtype must be int32 or int64");
    return frit_op_convert(graph, draw(graph, "random_multinomial", 2, operands, how), dtype);
}

/* The share that is dropped, or NULL if the node is known not to be training. */
static frit_value dropout_ratio(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_onnx_attribute(node, "ratio", FRIT_ONNX_REAL); /* before there was a training mode */
    frit_value ratio = frit_onnx_has_input(node, 1)
                           ? frit_op_convert(graph, frit_onnx_input(node, 1), FRIT_F64)
                           : frit_op_scalar(graph, FRIT_F64, (frit_number){.real = 0.5});
    if (!frit_onnx_has_input(node, 2)) return NULL;
    frit_value training = frit_onnx_scalar_input(node, 2, FRIT_BOOL);
    frit_known known = frit_onnx_known(node->importer, training);
    if (known.elements && frit_expr_is(known.elements[0], false)) return NULL;
    return frit_op_where(graph, training, frit_op_reshape(graph, ratio, (frit_extents){0}),
                         frit_op_scalar_like(graph, ratio, 0));
}

static frit_value dropout(frit_onnx_node *node) {
    frit_graph *graph = node->graph;
    frit_value x = frit_onnx_input(node, 0), ratio = dropout_ratio(node);
    frit_value kept = frit_op_scalar(graph, FRIT_BOOL, (frit_number){.integer = 1});
    frit_onnx_attribute(node, "seed", FRIT_ONNX_INTEGER);
    if (ratio) {
        frit_value state = new_state(node, FRIT_ONNX_INTEGER);
        frit_attributes form = {.given = FRIT_HAS(SHAPE), .shape = frit_shape_of(x)};
        frit_value_list dropped =
            frit_build_named(graph, "random_bernoulli", 2, (frit_value[]){state, ratio}, &form);
        kept = frit_op_unary(graph, FRIT_OP_NOT, dropped.items[0]);
        x = draw(graph, "dropout", 3, (frit_value[]){state, x, ratio}, (frit_attributes){0});
    }
    if (node->opset < 10)
        kept = frit_op_convert(graph, kept, node->half ? node->half : x->type.dtype);
    if (frit_onnx_has_output(node, 1))
        node->outputs[1] = frit_op_broadcast_to(graph, kept, frit_shape_of(x));
    return x;
}

/* clang-format off */
const frit_onnx_operator frit_onnx_draws[] = {
    {"RandomNormal",      normal,      0,           0},
    {"RandomNormalLike",  normal,      FRIT_EVERY,  0},
    {"RandomUniform",     uniform,     0,           0},
    {"RandomUniformLike", uniform,     FRIT_EVERY,  0},
    {"Bernoulli",         bernoulli,   FRIT_ANY,    0},
    {"Multinomial",       multinomial, FRIT_FLOATS, 0},
    {"Dropout",           dropout,     FRIT_FLOATS | FRIT_KIND_STORAGE, 0},
    {0},
};
/* clang-format on */
