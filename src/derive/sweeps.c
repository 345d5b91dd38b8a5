/* Carrying tangents forward along a path, and cotangents back. */
#include "derive/engine.h"
#include "graph/rebuild.h"
#include "ops/constants.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"

frit_value frit_zeros_like(frit_value x) {
    frit_graph *graph = x->node->graph;
    return frit_op_broadcast_to(graph, frit_op_scalar_like(graph, x, 0), frit_shape_of(x));
}

frit_value frit_add_tangents(frit_value a, frit_value b) {
    if (!a || !b) return a ? a : b;
    frit_graph *graph = a->node->graph;
    return frit_op_add(graph, a, frit_graph_respell(graph, b, frit_shape_of(a)));
}

/* ---- Tables of tangents or cotangents, by the values that they belong to ---- */

static void add_each(frit_table *sums, frit_values owners, const frit_value *terms) {
    for (int i = 0; i < owners.count; i++) {
        frit_value owner = owners.items[i];
        if (!owner || !terms[i]) continue;
        frit_graph *graph = terms[i]->node->graph;
        FRIT_ASSERT(graph->error, terms[i]->type.dtype == owner->type.dtype &&
                                      terms[i]->type.rank == owner->type.rank);
        frit_value term = frit_graph_respell(graph, terms[i], frit_shape_of(owner));
        frit_value sum = frit_add_tangents(frit_table_find_pointer(sums, owner), term);
        frit_table_put_pointer(sums, owner, sum);
    }
}

static frit_value *look_up(const frit_scope *scope, const frit_table *sums, frit_values owners) {
    frit_value *found = FRIT_NEW(scope->scratch, frit_value, owners.count);
    for (int i = 0; i < owners.count; i++)
        if (owners.items[i]) found[i] = frit_table_find_pointer(sums, owners.items[i]);
    return found;
}

static bool has_any(int count, const frit_value *values) {
    for (int i = 0; i < count; i++)
        if (values[i]) return true;
    return false;
}

/* What a step builds has the origin of the op that it differentiates. */
static void take_step(const frit_scope *scope, const frit_derived_step *step, bool is_back,
                      frit_table *sums) {
    frit_values in = {step->in_count, step->in}, out = {step->out_count, step->out};
    frit_values from = is_back ? out : in, to = is_back ? in : out;
    const frit_value *given = look_up(scope, sums, from);
    if (!has_any(from.count, given) || !has_any(to.count, to.items)) return;
    const char *origin = scope->graph->origin;
    if (step->node->origin) scope->graph->origin = step->node->origin;
    frit_value *results = FRIT_NEW(scope->scratch, frit_value, to.count);
    (is_back ? frit_step_back : frit_step_forward)(scope, step, given, results);
    add_each(sums, to, results);
    scope->graph->origin = origin;
}

/* ---- Sweeps ---- */

frit_value *frit_sweep_forward(const frit_scope *scope, frit_values outputs, frit_values inputs,
                               const frit_value *tangents) {
    frit_path path = frit_path_between(scope, inputs, outputs);
    frit_table sums = {.arena = scope->scratch};
    add_each(&sums, inputs, tangents);
    for (int at = 0; at < path.steps.count; at++)
        take_step(scope, &path.steps.items[at], false, &sums);
    return look_up(scope, &sums, outputs);
}

/* Keeps the values that are on the path, and whose cotangents are yet to be found. */
static void keep_open(const frit_path *path, const frit_table *totals, int count,
                      frit_value *values) {
    for (int i = 0; i < count; i++)
        if (values[i] && (!frit_table_find_pointer(&path->values, values[i]) ||
                          frit_table_find_pointer(totals, values[i])))
            values[i] = NULL;
}

frit_value *frit_sweep_back(const frit_scope *scope, frit_values outputs,
                            const frit_value *cotangents, frit_values inputs, frit_table *totals) {
    frit_path path = frit_path_between(scope, inputs, outputs);
    frit_value *seeded = FRIT_COPY(scope->scratch, frit_value, outputs.items, outputs.count);
    keep_open(&path, totals, outputs.count, seeded);
    for (int at = 0; at < path.steps.count; at++)
        keep_open(&path, totals, path.steps.items[at].in_count, path.steps.items[at].in);
    add_each(totals, (frit_values){outputs.count, seeded}, cotangents);
    for (int at = path.steps.count - 1; at >= 0; at--)
        take_step(scope, &path.steps.items[at], true, totals);
    return look_up(scope, totals, inputs);
}

/* ---- Transposing ---- */

static bool is_made_from(frit_arena *arena, frit_value value, const frit_node *source) {
    frit_table seen = {.arena = arena};
    frit_node_list pending = {0};
    for (FRIT_PUSH(arena, &pending, value->node); pending.count;) {
        const frit_node *node = pending.items[--pending.count];
        if (node == source) return true;
        if (node->id < source->id || frit_table_find_pointer(&seen, node)) continue;
        frit_table_put_pointer(&seen, node, node);
        for (int i = 0; i < node->operand_count; i++)
            FRIT_PUSH(arena, &pending, node->operands[i]->node);
    }
    return false;
}

/* The transpose of a linear map is its vjp, which is the same at every point. */
frit_value *frit_transpose(const frit_scope *scope, const frit_node *node,
                           const frit_node *unknowns, frit_values images, const frit_value *g) {
    frit_scope linear = {.graph = scope->graph,
                         .scratch = scope->scratch,
                         .linearized = node,
                         .first_id = unknowns->id};
    frit_value *inputs = FRIT_NEW(scope->scratch, frit_value, unknowns->result_count);
    for (int i = 0; i < unknowns->result_count; i++) inputs[i] = &unknowns->results[i];
    frit_value *results =
        frit_sweep_back(&linear, images, g, (frit_values){unknowns->result_count, inputs},
                        &(frit_table){.arena = scope->scratch});
    for (int i = 0; i < unknowns->result_count; i++)
        if (results[i] && is_made_from(scope->scratch, results[i], unknowns))
            frit_refuse_nonlinear(&linear);
    return results;
}
