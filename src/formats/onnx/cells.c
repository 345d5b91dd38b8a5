/* RNN, GRU and LSTM. The products with the input are one product before the loop. */
#include <math.h>
#include <strings.h>

#include "formats/onnx/extents.h"
#include "formats/onnx/quantized.h"
#include "graph/control.h"
#include "ops/activations.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/checks.h"
#include "ops/creation.h"
#include "ops/elementary.h"
#include "ops/products.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

enum { X, W, R, BIAS, LENGTHS, FIRST_STATE, PEEPHOLES = FIRST_STATE + 2, MOST_ACTIVATIONS = 3 };

/* ---- Activations ---- */

typedef enum function {
    RELU,
    TANH,
    SIGMOID,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID
} function;

typedef struct activation {
    const char *name;
    function function;
    int parameters;
    double alpha, beta;
} activation;

/* clang-format off */
static const activation activations[] = {
    {"Relu",            RELU,             0, 0,     0},
    {"Tanh",            TANH,             0, 0,     0},
    {"Sigmoid",         SIGMOID,          0, 0,     0},
    {"Softsign",        SOFTSIGN,         0, 0,     0},
    {"Softplus",        SOFTPLUS,         0, 0,     0},
    {"LeakyRelu",       LEAKY_RELU,       1, 0.01F, 0},
    {"ThresholdedRelu", THRESHOLDED_RELU, 1, 1,     0},
    {"Elu",             ELU,              1, 1,     0},
    {"Affine",          AFFINE,           2, 1,     0},
    {"ScaledTanh",      SCALED_TANH,      2, 1,     1},
    {"HardSigmoid",     HARD_SIGMOID,     2, 0.2F,  0.5},
};
/* clang-format on */

static frit_value plus(frit_value x, frit_value y) {
    return frit_op_add(x->node->graph, x, y);
}

static frit_value times(frit_value x, frit_value y) {
    return frit_op_mul(x->node->graph, x, y);
}

static frit_value held(frit_value x, double low, double high) {
    return WITH(MINIMUM, WITH(MAXIMUM, x, low), high);
}

static frit_value activate(activation f, frit_value x) {
    frit_graph *graph = x->node->graph;
    frit_value scaled = WITH(MUL, x, f.alpha), is_negative = WITH(LESS, x, 0);
    switch (f.function) {
    case RELU: return frit_op_relu(graph, x);
    case TANH: return OF(TANH, x);
    case SIGMOID: return OF(SIGMOID, x);
    case SOFTSIGN: return frit_op_div(graph, x, WITH(ADD, OF(ABS, x), 1));
    case SOFTPLUS: return frit_op_logaddexp(graph, x, frit_op_scalar_like(graph, x, 0));
    case LEAKY_RELU: return frit_op_where(graph, is_negative, scaled, x);
    case THRESHOLDED_RELU:
        return frit_op_where(graph, WITH(LESS, x, f.alpha), frit_op_scalar_like(graph, x, 0), x);
    case ELU:
        return frit_op_where(graph, is_negative, WITH(MUL, OF(EXPM1, WITH(MINIMUM, x, 0)), f.alpha),
                             x);
    case AFFINE: return WITH(ADD, scaled, f.beta);
    case SCALED_TANH: return WITH(MUL, OF(TANH, WITH(MUL, x, f.beta)), f.alpha);
    default: return held(WITH(ADD, scaled, f.beta), 0, 1);
    }
}

static activation activation_named(frit_onnx_node *node, ProtobufCBinaryData given) {
    frit_text name = {.arena = node->importer->scratch};
    if (given.len) frit_text_append(&name, (const char *)given.data, given.len);
    for (int i = 0; i < FRIT_COUNT(activations); i++)
        if (strcasecmp(activations[i].name, frit_text_string(&name)) == 0) return activations[i];
    FRIT_ONNX_UNSUPPORTED(node, "the activation %s is not supported",
                          frit_onnx_quote(node->importer, frit_text_string(&name)));
}

/* Each activation that has a parameter takes the next one that is listed. */
static void read_activations(frit_onnx_node *node, int count, activation *chosen) {
    const Frit__Onnx__Attribute *names = frit_onnx_attribute(node, "activations", FRIT_ONNX_TEXTS),
                                *alphas =
                                    frit_onnx_attribute(node, "activation_alpha", FRIT_ONNX_REALS),
                                *betas =
                                    frit_onnx_attribute(node, "activation_beta", FRIT_ONNX_REALS);
    if (names && names->n_texts < (size_t)count)
        FRIT_ONNX_INVALID(node, "it has %zu activations, but needs %d", names->n_texts, count);
    size_t alpha = 0, beta = 0;
    for (int i = 0; names && i < count; i++) {
        activation *f = &chosen[i];
        *f = activation_named(node, names->texts[i]);
        if (f->parameters > 0 && alphas && alpha < alphas->n_reals)
            f->alpha = alphas->reals[alpha++];
        if (f->parameters > 1 && betas && beta < betas->n_reals) f->beta = betas->reals[beta++];
    }
}

/* ---- One step. Its values are the body's. ---- */

typedef struct step {
    frit_expr hidden;
    const activation *f;
    double clip;
    bool has_option;  /* GRU's linear_before_reset, or LSTM's input_forget */
    frit_value given; /* the input's product, with the biases that can be added to it */
    frit_value weights, late_bias, peepholes;
    frit_value states[2]; /* which the step replaces */
} step;

static frit_value gates_of(const step *s, frit_value x, int axis, int first, int count) {
    return frit_op_slice_axis(x->node->graph, x, axis, frit_expr_times(s->hidden, first),
                              frit_expr_times(s->hidden, count), 1);
}

static frit_value recur(const step *s, frit_value h, int first, int count) {
    return frit_op_contract(h->node->graph, h, 1, gates_of(s, s->weights, 0, first, count), 1);
}

static frit_value gate(const step *s, int which, frit_value sum) {
    return activate(s->f[which], isinf(s->clip) ? sum : held(sum, -s->clip, s->clip));
}

static frit_value rest_of(frit_value share) {
    return WITH(ADD, OF(NEG, share), 1);
}

static void step_rnn(step *s) {
    s->states[0] = gate(s, 0, plus(s->given, recur(s, s->states[0], 0, 1)));
}

static void step_gru(step *s) {
    frit_value h = s->states[0], products = recur(s, h, 0, s->has_option ? 3 : 2);
    frit_value open =
        gate(s, 0, plus(gates_of(s, s->given, 1, 0, 2), gates_of(s, products, 1, 0, 2)));
    frit_value update = gates_of(s, open, 1, 0, 1), reset = gates_of(s, open, 1, 1, 1);
    frit_value recalled = s->has_option
                              ? times(reset, plus(gates_of(s, products, 1, 2, 1), s->late_bias))
                              : plus(recur(s, times(reset, h), 2, 1), s->late_bias);
    frit_value fresh = gate(s, 1, plus(gates_of(s, s->given, 1, 2, 1), recalled));
    s->states[0] = plus(times(rest_of(update), fresh), times(update, h));
}

static frit_value lstm_gate(const step *s, frit_value sums, int which, frit_value cell) {
    frit_value sum = gates_of(s, sums, 1, which, 1);
    if (s->peepholes) sum = plus(sum, times(gates_of(s, s->peepholes, 0, which, 1), cell));
    return gate(s, 0, sum);
}

static void step_lstm(step *s) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    frit_value sums = plus(s->given, recur(s, s->states[0], 0, 4)), cell = s->states[1];
    frit_value input = lstm_gate(s, sums, INPUT, cell);
    frit_value forget = s->has_option ? rest_of(input) : lstm_gate(s, sums, FORGET, cell);
    cell = plus(times(forget, cell), times(input, gate(s, 1, gates_of(s, sums, 1, CELL, 1))));
    s->states[0] = times(lstm_gate(s, sums, OUTPUT, cell), activate(s->f[2], cell));
    s->states[1] = cell;
}

/* ---- A layer ---- */

typedef struct cell {
    void (*step)(step *s);
    int gates, late_gates; /* the second biases of the last `late_gates` are added in the step */
    int states, activations;
    function defaults[MOST_ACTIVATIONS];
    const char *option;
} cell;

typedef struct layer {
    frit_onnx_node *node;
    const cell *cell;
    step common;
    frit_value x; /* [steps, batch, width] */
    int directions;
    bool is_batch_first;
} layer;

static frit_value shaped_input(const layer *l, int index, int rank, const frit_expr *shape) {
    frit_onnx_node *node = l->node;
    const char *name = frit_onnx_quote(node->importer,
                                       node->source->inputs[index < node->input_count ? index : 0]);
    return frit_op_conform(
        node->graph, node->op->name, name, frit_onnx_input(node, index),
        (frit_type){index == LENGTHS ? FRIT_I32 : l->x->type.dtype, rank, shape});
}

static frit_value part_along(frit_value x, int axis, int direction) {
    frit_graph *graph = x->node->graph;
    x = frit_op_slice_axis(graph, x, axis, frit_expr_index(graph->pool, direction),
                           frit_expr_index(graph->pool, 1), 1);
    return frit_op_squeeze(graph, x, frit_axes_range(graph, axis, axis + 1));
}

/* One direction's part of an input that has a row for each of some gates, and perhaps columns. */
static frit_value parameter(const layer *l, int index, int direction, int gates,
                            frit_expr columns) {
    frit_expr shape[] = {frit_expr_index(l->node->graph->pool, l->directions),
                         frit_expr_times(l->common.hidden, gates), columns};
    return part_along(shaped_input(l, index, columns ? 3 : 2, shape), 0, direction);
}

static frit_value initial_state(const layer *l, int which, int direction) {
    frit_graph *graph = l->node->graph;
    frit_expr batch = l->x->type.shape[1], hidden = l->common.hidden;
    if (!frit_onnx_has_input(l->node, FIRST_STATE + which))
        return frit_op_zeros(graph, l->x->type.dtype,
                             (frit_extents){2, (frit_expr[]){batch, hidden}});
    frit_expr shape[] = {batch, batch, hidden};
    shape[l->is_batch_first] = frit_expr_index(graph->pool, l->directions);
    return part_along(shaped_input(l, FIRST_STATE + which, 3, shape), l->is_batch_first, direction);
}

static void pass_parameters(const layer *l, int direction, frit_body *body, step *s) {
    frit_graph *graph = l->node->graph;
    int gates = l->cell->gates, early = gates - l->cell->late_gates;
    frit_value given =
        frit_op_contract(graph, l->x, 2, parameter(l, W, direction, gates, l->x->type.shape[2]), 1);
    frit_value zero = frit_op_scalar_like(graph, given, 0), late_bias = zero;
    if (frit_onnx_has_input(l->node, BIAS)) {
        frit_value biases = parameter(l, BIAS, direction, 2 * gates, NULL);
        frit_value second = frit_op_pad_axis(graph, gates_of(s, biases, 0, gates, early), zero, 0,
                                             frit_expr_index(graph->pool, 0),
                                             frit_expr_times(s->hidden, gates - early));
        given = plus(given, plus(gates_of(s, biases, 0, 0, gates), second));
        late_bias = gates_of(s, biases, 0, gates + early, gates - early);
    }
    s->given = frit_body_slice(body, given);
    s->late_bias = frit_body_capture(body, late_bias);
    s->weights = frit_body_capture(body, parameter(l, R, direction, gates, s->hidden));
    if (l->cell->states == 2 && frit_onnx_has_input(l->node, PEEPHOLES))
        s->peepholes = frit_body_capture(body, parameter(l, PEEPHOLES, direction, 3, NULL));
}

/* Whether each sample has a step at this place, as a column; NULL if all do. */
static frit_value find_present(const layer *l, frit_body *body) {
    frit_graph *graph = l->node->graph;
    if (!frit_onnx_has_input(l->node, LENGTHS)) return NULL;
    frit_value lengths = frit_op_unsqueeze(graph, shaped_input(l, LENGTHS, 1, l->x->type.shape + 1),
                                           frit_axes_range(graph, 1, 2));
    frit_onnx_check_sequence_lengths(l->node, lengths, l->x->type.shape[0]);
    frit_value places = frit_op_count_along(graph, l->x->type.shape[0], 0, 3);
    return frit_body_slice(body, frit_op_binary(graph, FRIT_OP_LESS, places, lengths));
}

/* Its results are the last states, and then the first state at every step. */
static const frit_node *run_direction(const layer *l, int direction, bool is_reversed) {
    frit_body body = frit_body_new(l->node->graph);
    step s = l->common;
    s.f += direction * l->cell->activations;
    frit_value before[2];
    for (int i = 0; i < l->cell->states; i++)
        before[i] = s.states[i] = frit_body_carry(&body, initial_state(l, i, direction));
    pass_parameters(l, direction, &body, &s);
    frit_value present = find_present(l, &body);
    l->cell->step(&s);
    for (int i = 0; i < l->cell->states; i++)
        frit_body_yield(&body, present ? frit_op_where(body.graph, present, s.states[i], before[i])
                                       : s.states[i]);
    frit_value h = s.states[0];
    frit_body_yield(
        &body,
        present ? frit_op_where(body.graph, present, h, frit_op_scalar_like(body.graph, h, 0)) : h);
    return frit_emit_loop(&body, l->x->type.shape[0], is_reversed);
}

static frit_value join_directions(const layer *l, const frit_node *const *loops, int result,
                                  int axis) {
    frit_graph *graph = l->node->graph;
    frit_value parts[2];
    for (int i = 0; i < l->directions; i++)
        parts[i] = frit_op_unsqueeze(graph, &loops[i]->results[result],
                                     frit_axes_range(graph, axis, axis + 1));
    return frit_op_concat(graph, l->directions, parts, axis);
}

static layer layer_of(frit_onnx_node *node, const cell *kind, int directions) {
    frit_value x = frit_onnx_input(node, X), r = frit_onnx_input(node, R);
    if (x->type.rank != 3 || r->type.rank != 3) FRIT_ONNX_INVALID(node, "X and R must have 3 axes");
    layer l = {node, kind,       {.hidden = r->type.shape[2]},
               x,    directions, frit_onnx_flag(node, "layout", false)};
    if (l.is_batch_first) l.x = frit_op_move_axis(node->graph, x, 0, 1);
    const Frit__Onnx__Attribute *size = frit_onnx_attribute(node, "hidden_size", FRIT_ONNX_INTEGER);
    if (size)
        frit_graph_require(
            node->graph,
            frit_expr_eq(l.common.hidden, frit_expr_index(node->graph->pool, size->integer)),
            "hidden_size is not the last extent of R");
    activation *chosen = FRIT_NEW(node->importer->scratch, activation, 2 * MOST_ACTIVATIONS);
    for (int i = 0; i < directions * kind->activations; i++)
        chosen[i] = activations[kind->defaults[i % kind->activations]];
    read_activations(node, directions * kind->activations, chosen);
    l.common.f = chosen;
    l.common.clip = frit_onnx_real(node, "clip", INFINITY);
    if (!(l.common.clip > 0)) FRIT_ONNX_INVALID(node, "clip must be positive");
    l.common.has_option = kind->option && frit_onnx_integer(node, kind->option, 0);
    return l;
}

static frit_value recurrent(frit_onnx_node *node, const cell *kind) {
    enum { FORWARD, REVERSE, BOTH_WAYS };
    int way = frit_onnx_choice(node, "direction",
                               (const char *[]){"forward", "reverse", "bidirectional", NULL});
    layer l = layer_of(node, kind, way == BOTH_WAYS ? 2 : 1);
    const frit_node *loops[2];
    for (int i = 0; i < l.directions; i++)
        loops[i] = run_direction(&l, i, way == REVERSE || i == 1);
    for (int i = 0; i < kind->states; i++)
        frit_onnx_give(node, 1 + i, join_directions(&l, loops, i, l.is_batch_first));
    frit_value all = join_directions(&l, loops, kind->states, 1);
    return l.is_batch_first ? frit_op_move_axis(node->graph, all, 2, 0) : all;
}

static frit_value rnn(frit_onnx_node *node) {
    return recurrent(node, &(cell){step_rnn, 1, 0, 1, 1, {TANH}, NULL});
}

static frit_value gru(frit_onnx_node *node) {
    return recurrent(node, &(cell){step_gru, 3, 1, 1, 2, {SIGMOID, TANH}, "linear_before_reset"});
}

static frit_value lstm(frit_onnx_node *node) {
    return recurrent(node, &(cell){step_lstm, 4, 0, 2, 3, {SIGMOID, TANH, TANH}, "input_forget"});
}

/* ---- DynamicQuantizeLSTM, which is an LSTM on the numbers that its weights stand for ---- */

/* The scales and zeros are for each direction, or for each of its columns. */
static frit_value per_direction(frit_onnx_node *node, frit_value each) {
    if (!each) return NULL;
    frit_op_insist(node->graph, node->op->name, "each scale and zero point", each,
                   each->type.rank <= 2, "have at most 2 axes");
    int rank = each->type.rank;
    return rank ? frit_op_unsqueeze(node->graph, each, frit_axes_range(node->graph, 1, 4 - rank))
                : each;
}

static frit_value dequantized_weights(frit_onnx_node *node, int codes, int scale) {
    frit_quantized w = frit_onnx_quantized_input(node, codes, scale, scale + 1);
    if (w.codes->type.rank != 3) FRIT_ONNX_INVALID(node, "W and R must have 3 axes");
    w.scale = per_direction(node, w.scale);
    w.zero = per_direction(node, w.zero);
    return frit_op_move_axis(node->graph, frit_onnx_dequantize(w), 1, 2);
}

static frit_value quantized_lstm(frit_onnx_node *node) {
    enum { W_SCALE = PEEPHOLES + 1, R_SCALE = W_SCALE + 2 };
    frit_value inputs[W_SCALE];
    for (int i = 0; i < W_SCALE; i++) inputs[i] = frit_onnx_optional_input(node, i);
    inputs[W] = dequantized_weights(node, W, W_SCALE);
    inputs[R] = dequantized_weights(node, R, R_SCALE);
    frit_onnx_node plain = *node;
    plain.stand_ins = inputs;
    plain.input_count = W_SCALE;
    return lstm(&plain);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_cells[] = {
    {"RNN",  rnn,  FRIT_FLOATS, 0},
    {"GRU",  gru,  FRIT_FLOATS, 0},
    {"LSTM", lstm, FRIT_FLOATS, 0},
    {0},
};

const frit_onnx_operator frit_microsoft_cells[] = {
    {"DynamicQuantizeLSTM", quantized_lstm, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
