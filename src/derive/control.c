/* The derivatives of branches and loops, which are branches and loops over their regions'.
 *
 * Each runs the region again, without its effects. Reverse mode through a loop first records the
 * carried values of every iteration, and then takes the iterations in the opposite order. */
#include "graph/control.h"

#include "derive/engine.h"
#include "ops/creation.h"
#include "ops/pointwise.h"

/* ---- What varies with what ---- */

/* Whether, in one run of a region, a result varies with an input. */
static bool reaches_once(frit_graph *graph, const frit_node *node, int result, int input) {
    size_t place = (size_t)(frit_first_yielded(node) + result) * node->region->inputs.count + input;
    FRIT_EACH_REGION(region, node) {
        if (frit_region_reaches(graph, node, region)[place]) return true;
    }
    return false;
}

/* For each input, whether one of these results varies with it, after any number of iterations. */
static bool *behind(frit_graph *graph, frit_arena *arena, const frit_node *node,
                    const frit_value *results) {
    int carried = frit_carried_count(node), count = node->region->inputs.count;
    bool *matters = FRIT_NEW(arena, bool, count);
    FRIT_LIST(int) pending = {0};
    for (int r = 0; r < node->result_count; r++) {
        if (results[r]) FRIT_PUSH(arena, &pending, r);
        if (results[r] && r < carried) matters[r] = true;
    }
    while (pending.count) {
        int r = pending.items[--pending.count];
        for (int i = 0; i < count; i++) {
            if (matters[i] || !reaches_once(graph, node, r, i)) continue;
            matters[i] = true;
            if (i < carried) FRIT_PUSH(arena, &pending, i);
        }
    }
    return matters;
}

const bool *frit_control_reaches(frit_graph *graph, const frit_node *node) {
    frit_table *known = &frit_derivation_of(graph)->reaches;
    bool *reaches = frit_table_find_pointer(known, node);
    if (reaches) return reaches;
    reaches = FRIT_NEW(graph->arena, bool, (size_t)node->operand_count * node->result_count);
    for (int r = 0; r < node->result_count; r++) {
        frit_arena *scratch = frit_arena_child(graph->arena);
        frit_value *one = FRIT_NEW(scratch, frit_value, node->result_count);
        one[r] = &node->results[r];
        const bool *matters = behind(graph, scratch, node, one);
        for (int i = 0; i < node->region->inputs.count; i++)
            reaches[(size_t)r * node->operand_count + frit_first_passed(node) + i] = matters[i];
        frit_arena_free(scratch);
    }
    frit_table_put_pointer(known, node, reaches);
    return reaches;
}

/* One derivative of a control node. */
typedef struct derivation {
    const frit_scope *scope;
    const frit_primal *p;
    const frit_value *passed; /* the operands that are the regions' inputs */
    int count, carried;       /* of those */
    bool *is_active;          /* by input: it varies with those given, and matters */
    const frit_value *seeds;  /* the tangents of `passed`, or the cotangents of the results */
    frit_value *found;
} derivation;

static derivation derivation_of(const frit_scope *scope, const frit_primal *p,
                                const frit_value *operands, const frit_value *results) {
    const frit_node *node = p->node;
    int first = frit_first_passed(node);
    derivation d = {.scope = scope,
                    .p = p,
                    .passed = p->in + first,
                    .count = p->count - first,
                    .carried = frit_carried_count(node),
                    .is_active = behind(p->graph, scope->scratch, node, results)};
    const bool *reaches = frit_control_reaches(p->graph, node);
    for (int i = 0; i < d.count; i++) {
        bool varies = operands[first + i];
        for (int j = 0; j < p->count && i < d.carried; j++)
            varies |= operands[j] && reaches[(size_t)i * p->count + j];
        d.is_active[i] &= varies;
        if (d.is_active[i] && !frit_can_vary(d.passed[i]))
            frit_refuse_node(scope, node, "it carries the bits of a value that varies");
    }
    return d;
}

/* ---- Bodies ---- */

/* An active value gets an input of its own, even if another operand is the same. */
static frit_value enter(const derivation *d, frit_body *body, int input, frit_value value) {
    if (frit_input_is_sliced(d->p->node, input)) return frit_body_slice(body, value);
    return (d->is_active[input] ? frit_body_pass : frit_body_capture)(body, value);
}

static bool repeat_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                        frit_value *results, void *data) {
    into->origin = node->origin;
    return frit_drop_effect(into, node, operands, results, data);
}

static frit_value *repeat(frit_body *body, const frit_graph *region, const frit_value *inputs) {
    frit_value *outputs = FRIT_NEW(body->owner->arena, frit_value, region->outputs.count);
    frit_graph_inline(body->graph, region, inputs, outputs, repeat_node, NULL);
    return outputs;
}

static frit_values active_among(const derivation *d, const frit_value *values) {
    frit_value_list active = {0};
    for (int i = 0; i < d->count; i++)
        if (d->is_active[i]) FRIT_PUSH(d->scope->scratch, &active, values[i]);
    return (frit_values){active.count, active.items};
}

/* Whether a result's derivative takes part: one that is carried may be needed on the way. */
static bool takes_part(const derivation *d, const frit_value *wanted, int result) {
    return result < d->carried ? d->is_active[result] : wanted[result] != NULL;
}

static frit_value or_zeros(frit_value value, frit_value like) {
    return value ? value : frit_zeros_like(like);
}

/* ---- Forward mode ---- */

static frit_body forward_body(const derivation *d, const frit_graph *region,
                              const frit_value *wanted) {
    frit_arena *scratch = d->scope->scratch;
    frit_body body = frit_body_new(d->p->graph);
    frit_value *inputs = FRIT_NEW(scratch, frit_value, d->count);
    frit_value *tangents = FRIT_NEW(scratch, frit_value, d->count);
    for (int i = 0; i < d->carried; i++) inputs[i] = frit_body_carry(&body, d->passed[i]);
    for (int i = 0; i < d->carried; i++)
        if (d->is_active[i])
            tangents[i] = frit_body_carry(&body, or_zeros(d->seeds[i], d->passed[i]));
    for (int i = d->carried; i < d->count; i++) {
        inputs[i] = enter(d, &body, i, d->passed[i]);
        if (d->is_active[i]) tangents[i] = enter(d, &body, i, d->seeds[i]);
    }
    const frit_value *outputs = repeat(&body, region, inputs);
    int first = frit_first_yielded(d->p->node);
    for (int i = 0; i < first + d->carried; i++) frit_body_yield(&body, outputs[i]);
    frit_value_list varying = {0};
    for (int r = 0; r < d->p->node->result_count; r++)
        if (takes_part(d, wanted, r)) FRIT_PUSH(scratch, &varying, outputs[first + r]);
    frit_value_list found =
        frit_derive_jvp(body.graph, (frit_values){varying.count, varying.items},
                        active_among(d, inputs), active_among(d, tangents).items);
    for (int i = 0; i < found.count; i++) frit_body_yield(&body, found.items[i]);
    return body;
}

void frit_control_forward(const frit_scope *scope, const frit_primal *p, const frit_value *tangents,
                          const frit_value *wanted, frit_value *results) {
    derivation d = derivation_of(scope, p, tangents, wanted);
    d.seeds = tangents + frit_first_passed(p->node);
    frit_body bodies[2], *body = bodies;
    FRIT_EACH_REGION(region, p->node) *body++ = forward_body(&d, region, wanted);
    frit_value next = frit_emit_like(p->node, p->in[0], bodies)->results + d.carried;
    for (int r = 0; r < p->node->result_count; r++)
        if (takes_part(&d, wanted, r)) results[r] = next++;
}

/* ---- Reverse mode ---- */

/* The cotangents of the active inputs in one run of a region, from those of its outputs. */
static const frit_value *pull_back(const derivation *d, frit_body *body, const frit_graph *region,
                                   const frit_value *inputs, const frit_value *cotangents) {
    const frit_value *outputs = repeat(body, region, inputs);
    frit_value_list owners = {0}, given = {0};
    for (int r = 0; r < region->outputs.count; r++) {
        if (!cotangents[r]) continue;
        FRIT_PUSH(d->scope->scratch, &owners, outputs[r]);
        FRIT_PUSH(d->scope->scratch, &given, cotangents[r]);
    }
    return frit_derive_vjp(body->graph, (frit_values){owners.count, owners.items}, given.items,
                           active_among(d, inputs))
        .items;
}

static frit_body branch_body(const derivation *d, const frit_graph *region) {
    frit_body body = frit_body_new(d->p->graph);
    frit_value *inputs = FRIT_NEW(d->scope->scratch, frit_value, d->count);
    frit_value *cotangents = FRIT_NEW(d->scope->scratch, frit_value, region->outputs.count);
    for (int i = 0; i < d->count; i++) inputs[i] = enter(d, &body, i, d->passed[i]);
    for (int r = 0; r < region->outputs.count; r++)
        if (d->seeds[r]) cotangents[r] = frit_body_capture(&body, d->seeds[r]);
    const frit_value *found = pull_back(d, &body, region, inputs, cotangents);
    for (int i = 0; i < d->count; i++)
        if (d->is_active[i]) frit_body_yield(&body, *found++);
    return body;
}

static void branch_back(const derivation *d) {
    frit_body then = branch_body(d, d->p->node->region);
    frit_body otherwise = branch_body(d, d->p->node->region->otherwise);
    frit_value next = frit_emit_branch(d->p->in[0], &then, &otherwise)->results;
    for (int i = 0; i < d->count; i++)
        if (d->is_active[i]) d->found[1 + i] = next++;
}

/* The same loop, which also stacks what each iteration starts from. A pass later merges the two. */
static frit_value record(const derivation *d) {
    const frit_node *node = d->p->node;
    frit_graph *region = frit_graph_rebuild(node->region, frit_drop_effect, NULL);
    for (int i = 0; i < d->carried; i++)
        frit_graph_add_output(region, region->inputs.items[i].name, region->inputs.items[i].value);
    return frit_emit_node(d->p->graph, node->op, d->count, d->passed, &node->attributes, region)
               ->results +
           node->result_count;
}

static bool is_summed(const derivation *d, int input) {
    return input >= d->carried && !frit_input_is_sliced(d->p->node, input);
}

/* It carries the cotangents of the carried values, and the sums of those of the invariant ones. */
static frit_value *carry_back(const derivation *d, frit_body *body) {
    frit_value *states = FRIT_NEW(d->scope->scratch, frit_value, d->count);
    for (int i = 0; i < d->count; i++) {
        frit_value x = d->passed[i];
        if (d->is_active[i] && i < d->carried)
            states[i] = frit_body_carry(body, or_zeros(d->seeds[i], d->p->out[i]));
        if (d->is_active[i] && is_summed(d, i))
            states[i] =
                frit_body_carry(body, frit_op_zeros(body->owner, frit_dtypes[x->type.dtype].wide,
                                                    frit_shape_of(x)));
    }
    return states;
}

static frit_body loop_body(const derivation *d) {
    const frit_node *node = d->p->node;
    frit_body body = frit_body_new(d->p->graph);
    const frit_value *states = carry_back(d, &body);
    frit_value *inputs = FRIT_NEW(d->scope->scratch, frit_value, d->count);
    frit_value *cotangents = FRIT_NEW(d->scope->scratch, frit_value, node->result_count);
    frit_value recorded = record(d);
    for (int i = 0; i < d->count; i++)
        inputs[i] = i < d->carried ? frit_body_slice(&body, recorded + i)
                                   : enter(d, &body, i, d->passed[i]);
    for (int r = 0; r < node->result_count; r++)
        if (takes_part(d, d->seeds, r))
            cotangents[r] = r < d->carried ? states[r] : frit_body_slice(&body, d->seeds[r]);
    const frit_value *found = pull_back(d, &body, node->region, inputs, cotangents);
    frit_value_list stacked = {0};
    for (int i = 0; i < d->count; i++) {
        if (!d->is_active[i]) continue;
        frit_value g = *found++;
        if (is_summed(d, i))
            g = frit_op_add(body.graph, states[i],
                            frit_op_convert(body.graph, g, states[i]->type.dtype));
        if (states[i]) frit_body_yield(&body, g);
        if (!states[i]) FRIT_PUSH(d->scope->scratch, &stacked, g);
    }
    for (int i = 0; i < stacked.count; i++) frit_body_yield(&body, stacked.items[i]);
    return body;
}

static void loop_back(const derivation *d) {
    const frit_node *node = d->p->node;
    frit_body body = loop_body(d);
    frit_value state =
        frit_emit_loop(&body, node->attributes.length, !node->attributes.descending)->results;
    frit_value stacked = state + body.carried;
    for (int i = 0; i < d->count; i++)
        if (d->is_active[i])
            d->found[i] =
                frit_op_convert(d->p->graph, frit_input_is_sliced(node, i) ? stacked++ : state++,
                                d->passed[i]->type.dtype);
}

typedef struct request {
    const frit_scope *scope;
    const frit_primal *p;
    const frit_value *cotangents, *wanted;
    frit_value *results;
} request;

static void go_back(void *data) {
    const request *asked = data;
    derivation d = derivation_of(asked->scope, asked->p, asked->wanted, asked->cotangents);
    d.seeds = asked->cotangents;
    d.found = asked->results;
    (asked->p->node->op == FRIT_OP_BRANCH ? branch_back : loop_back)(&d);
}

/* To be one node whichever inputs vary, it serves all operands; those not used are pruned later. */
static bool go_back_for_all(request asked) {
    const frit_primal *p = asked.p;
    frit_value *all = FRIT_NEW(asked.scope->scratch, frit_value, p->count);
    for (int i = 0; i < p->count; i++)
        if (frit_can_vary(p->in[i])) all[i] = p->in[i];
    asked.wanted = all;
    frit_error *error = p->graph->error;
    if (frit_try(error, go_back, &asked)) return true;
    if (error->status != FRIT_ERROR_ARGUMENT) frit_raise_again(error);
    frit_error_clear(error);
    return false;
}

void frit_control_back(const frit_scope *scope, const frit_primal *p, const frit_value *cotangents,
                       const frit_value *wanted, frit_value *results) {
    if (p->node->op == FRIT_OP_WHILE)
        frit_refuse_node(scope, p->node,
                         "reverse mode has to know the number of iterations; count them first for "
                         "a `loop` of that length, or use forward mode or `stop_gradient`");
    request asked = {scope, p, cotangents, wanted, results};
    if (scope->linearized || !go_back_for_all(asked)) go_back(&asked);
}
