/* The optimizers of the training domain. After the rate and the step count, the inputs are all the
 * parameters, then all their gradients, then each kind of state. The outputs leave out the
 * gradients. */
#include <math.h>

#include "formats/onnx/node.h"
#include "ops/shorthand.h"

enum { MOST_STATES = 2 };

/* What there is of one parameter. An optimizer replaces `x` and `states`. */
typedef struct update {
    frit_onnx_node *node;
    frit_value rate, count, x, gradient, states[MOST_STATES];
} update;

static frit_value blend(frit_value a, double a_share, frit_value b, double b_share) {
    return BOTH(ADD, WITH(MUL, a, a_share), WITH(MUL, b, b_share));
}

static frit_value update_all(frit_onnx_node *node, int state_count, void (*step)(update *)) {
    int count = (node->input_count - 2) / (2 + state_count);
    if (count < 1 || node->output_count != count * (1 + state_count))
        FRIT_ONNX_INVALID(node, "each parameter needs %d inputs and %d outputs", 2 + state_count,
                          1 + state_count);
    frit_value rate = frit_onnx_scalar_input(node, 0, frit_onnx_input(node, 0)->type.dtype);
    frit_value steps = frit_onnx_scalar_input(node, 1, FRIT_I64);
    for (int i = 0; i < count; i++) {
        frit_value x = frit_onnx_input(node, 2 + i);
        update u = {node,
                    as_dtype(rate, x->type.dtype),
                    as_dtype(steps, x->type.dtype),
                    x,
                    blend(x, frit_onnx_real(node, "norm_coefficient", 0),
                          frit_onnx_input_like(node, 2 + count + i, x), 1),
                    {0}};
        for (int s = 0; s < state_count; s++)
            u.states[s] = frit_onnx_input_like(node, 2 + (2 + s) * count + i, x);
        step(&u);
        node->outputs[i] = u.x;
        for (int s = 0; s < state_count; s++) node->outputs[(1 + s) * count + i] = u.states[s];
    }
    return node->outputs[0];
}

static void descend(update *u, frit_value rate, frit_value direction) {
    u->x = BOTH(SUB, u->x, BOTH(MUL, rate, direction));
}

static frit_value over_root(const update *u, frit_value x, frit_value squares) {
    return BOTH(DIV, x, WITH(ADD, OF(SQRT, squares), frit_onnx_real(u->node, "epsilon", 1e-6)));
}

static void adagrad_step(update *u) {
    frit_value decay = WITH(MUL, u->count, frit_onnx_real(u->node, "decay_factor", 0));
    u->states[0] = BOTH(ADD, u->states[0], BOTH(MUL, u->gradient, u->gradient));
    descend(u, BOTH(DIV, u->rate, WITH(ADD, decay, 1)), over_root(u, u->gradient, u->states[0]));
}

/* 1 - base^count, or 1 before the first step. */
static frit_value correction(const update *u, double base) {
    frit_value rest = BOTH(SUB, like(u->count, 1), BOTH(POW, like(u->count, base), u->count));
    return override(rest, WITH(LESS_EQUAL, u->count, 0), 1);
}

static void adam_step(update *u) {
    double alpha = frit_onnx_real(u->node, "alpha", 0.9);
    double beta = frit_onnx_real(u->node, "beta", 0.999);
    u->states[0] = blend(u->states[0], alpha, u->gradient, 1 - alpha);
    u->states[1] = blend(u->states[1], beta, BOTH(MUL, u->gradient, u->gradient), 1 - beta);
    frit_value rate =
        BOTH(DIV, BOTH(MUL, u->rate, OF(SQRT, correction(u, beta))), correction(u, alpha));
    descend(u, rate, over_root(u, u->states[0], u->states[1]));
    u->x = WITH(MUL, u->x, 1 - frit_onnx_real(u->node, "norm_coefficient_post", 0));
}

static void momentum_step(update *u) {
    double alpha = frit_onnx_real(u->node, "alpha", NAN),
           beta = frit_onnx_real(u->node, "beta", NAN);
    if (isnan(alpha + beta)) FRIT_ONNX_INVALID(u->node, "it needs the attributes alpha and beta");
    frit_value share = override(like(u->x, beta), WITH(LESS_EQUAL, u->count, 0), 1);
    u->states[0] = blend(u->states[0], alpha, BOTH(MUL, share, u->gradient), 1);
    bool looks_ahead =
        frit_onnx_required_choice(u->node, "mode", (const char *[]){"standard", "nesterov", NULL});
    descend(u, u->rate, looks_ahead ? blend(u->gradient, 1, u->states[0], alpha) : u->states[0]);
}

static frit_value adagrad(frit_onnx_node *node) {
    return update_all(node, 1, adagrad_step);
}

static frit_value adam(frit_onnx_node *node) {
    return update_all(node, 2, adam_step);
}

static frit_value momentum(frit_onnx_node *node) {
    return update_all(node, 1, momentum_step);
}

/* clang-format off */
const frit_onnx_operator frit_onnx_optimizers[] = {
    {"Adagrad",  adagrad,  FRIT_FLOATS, 0},
    {"Adam",     adam,     FRIT_FLOATS, 0},
    {"Momentum", momentum, FRIT_FLOATS, 0},
    {0},
};
/* clang-format on */
