/* The derivatives of users' scalar ops, in which a branch that is not taken counts for nothing.
 *
 * In reverse mode that branch would get a cotangent of 0, and 0 times a slope that is NaN or
 * infinite is NaN. So the slope of the whole formula is found in forward mode, where a choice drops
 * the other branch's tangent, and both modes then multiply by it. The slope is a formula again, and
 * so the same holds at every order. */
#include "derive/derive.h"
#include "derive/rules.h"
#include "graph/rebuild.h"
#include "ops/composite.h"
#include "ops/shapes.h"
#include "ops/shorthand.h"

/* ---- Telling a formula from another composite of that name ---- */

static bool keeps_places(const frit_node *node);

static bool is_pointwise(const frit_node *node) {
    const frit_graph *region = node->region;
    frit_arena *scratch = frit_arena_child(region->arena);
    frit_node_list order = frit_graph_order(region, scratch);
    bool holds = node->result_count == 1 && !region->puts.count;
    for (int at = 0; at < order.count && holds; at++) holds = keeps_places(order.items[at]);
    frit_arena_free(scratch);
    return holds;
}

static bool keeps_places(const frit_node *node) {
    if (node->op == FRIT_OP_COMPOSITE) return is_pointwise(node);
    frit_integers axes = node->attributes.axes;
    if (node->op == FRIT_OP_BROADCAST)
        return !axes.count || axes.items[0] == node->results->type.rank - axes.count;
    return frit_node_family(node) == FRIT_FAMILY_POINTWISE ||
           frit_node_family(node) == FRIT_FAMILY_SOURCE;
}

/* ---- Holding still ---- */

/* Forward mode has a leak of its own: where max(x, 0) chooses the 0, its tangent of 0 meets the
 * infinite slope of a sqrt after it. So each step is held still where nothing chosen varies. */
typedef struct watch {
    frit_value always;  /* the literal `true` */
    frit_value *varies; /* by id in the formula: where the value does; NULL for nowhere */
} watch;

static frit_value either(const watch *w, frit_value a, frit_value b) {
    if (!a || b == w->always) return b;
    return !b || a == w->always || a == b ? a : BOTH(OR, a, b);
}

static frit_value where_it_varies(const watch *w, const frit_node *node,
                                  const frit_value *operands) {
    if (!frit_dtype_is(node->results->type.dtype, FRIT_FRACTIONS)) return NULL;
    if (node->op == FRIT_OP_WHERE) {
        frit_value a = w->varies[node->operands[1]->id], b = w->varies[node->operands[2]->id];
        frit_value never = like(w->always, false);
        return a == b ? a : choose(operands[0], a ? a : never, b ? b : never);
    }
    frit_value any = NULL;
    for (int i = 0; i < node->operand_count; i++)
        any = either(w, any, w->varies[node->operands[i]->id]);
    return any;
}

static bool hold_still(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    const watch *w = data;
    if (!node->operand_count) return false;
    frit_value varies = w->varies[node->results->id] = where_it_varies(w, node, operands);
    if (!varies || varies == w->always || node->op == FRIT_OP_WHERE) return false;
    const frit_node *step = frit_emit_node(into, node->op, node->operand_count, operands,
                                           &node->attributes, node->region);
    *results = choose(varies, step->results, frit_op_stop_gradient(into, step->results));
    return true;
}

/* ---- The rule ---- */

static frit_value slope_of(const frit_primal *p, int operand) {
    const frit_graph *formula = p->node->region;
    frit_composition c = frit_composition_begin(p->graph, p->count, p->in, p->attributes);
    watch w = {frit_op_scalar(c.region, FRIT_BOOL, (frit_number){.integer = true}),
               FRIT_NEW(p->graph->arena, frit_value, formula->value_count)};
    w.varies[formula->inputs.items[operand].value->id] = w.always;
    frit_value x = c.inputs[operand], y;
    frit_graph_inline(c.region, formula, c.inputs, &y, hold_still, &w);
    frit_value ones = frit_op_broadcast_to(c.region, like(x, 1), frit_shape_of(x));
    frit_values outputs = {1, &y}, inputs = {1, &x};
    frit_op_yield(&c, *frit_derive_jvp(c.region, outputs, inputs, &ones).items); /* or refuses */
    if (!w.varies[formula->outputs.items[0].value->id]) return NULL;
    const frit_node *slope =
        frit_emit_node(p->graph, FRIT_OP_COMPOSITE, p->count, p->in, p->attributes, c.region);
    return slope->results;
}

static frit_value formula(frit_primal *p, int operand, frit_value t, int result) {
    frit_value slope = slope_of(p, operand);
    return slope ? as_dtype(BOTH(MUL, t, slope), p->out[result]->type.dtype) : NULL;
}

static bool is_formula(const frit_node *node) {
    return is_pointwise(node) && !frit_node_has_complex(node);
}

static const frit_derivative rows[] = {
    {"formula", .tangent = formula, .recognizes = is_formula},
};

const frit_derivative_rows frit_formula_derivatives = {FRIT_COUNT(rows), rows};
