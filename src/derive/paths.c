/* Finding the steps between inputs and outputs, before anything is built. */
#include "derive/engine.h"

static bool has(const frit_table *set, const void *member) {
    return member && frit_table_find_pointer(set, member);
}

static void include(frit_table *set, const void *member) {
    if (member) frit_table_put_pointer(set, member, member);
}

/* ---- Putting the steps in order. A value with a custom rule comes from that rule's `put_grad`s,
 * and not from its own node. ---- */

typedef struct visit {
    frit_step step;
    frit_node_list before; /* those yet to be visited */
} visit;

typedef struct walk {
    const frit_scope *scope;
    frit_table uses; /* by value: the puts that use its cotangent */
    frit_table entered, left;
    FRIT_LIST(visit) stack;
    frit_path path;
} walk;

typedef struct use {
    const frit_node *put, *get;
} use;

typedef FRIT_LIST(use) use_list;

/* Code that builds an op with its rule may run twice on one operand, and then the rule must count
 * once; or an op may take one value twice, and then both puts count. Only a shared get tells. */
static void check_distinct(const walk *w, const use_list *uses, use next) {
    for (const use *known = uses->items; known < uses->items + uses->count; known++)
        if (known->put != next.put && known->get != next.get &&
            known->put->operands[0] == next.put->operands[0])
            frit_refuse_node(w->scope, next.put,
                             "another `get_grad` of that value has a put on this x; equal ops are "
                             "one value, so state its rule once, with one `get_grad`");
}

static void index_puts(walk *w) {
    frit_arena *arena = w->scope->scratch;
    for (int at = 0; at < w->scope->puts.count; at++) {
        frit_node_list gets = frit_rule_gets(arena, w->scope->puts.items[at]);
        for (int i = 0; i < gets.count; i++) {
            use next = {w->scope->puts.items[at], gets.items[i]};
            use_list *uses = frit_table_find_pointer(&w->uses, next.get->operands[0]);
            if (uses) check_distinct(w, uses, next);
            if (!uses) uses = FRIT_NEW(arena, use_list, 1);
            FRIT_PUSH(arena, uses, next);
            frit_table_put_pointer(&w->uses, next.get->operands[0], uses);
        }
    }
}

static frit_step step_of_put(frit_arena *arena, const frit_node *put) {
    frit_node_list gets = frit_rule_gets(arena, put);
    frit_value *ruled = FRIT_NEW(arena, frit_value, gets.count);
    for (int i = 0; i < gets.count; i++) ruled[i] = gets.items[i]->operands[0];
    return (frit_step){put, 1, gets.count, FRIT_COPY(arena, frit_value, put->operands, 1), ruled};
}

static visit visit_of(const walk *w, const frit_node *node) {
    frit_arena *arena = w->scope->scratch;
    visit v = {.step = {node, node->operand_count, node->result_count,
                        FRIT_COPY(arena, frit_value, node->operands, node->operand_count),
                        FRIT_NEW(arena, frit_value, node->result_count)}};
    if (node->op == FRIT_OP_PUT_GRAD) v.step = step_of_put(arena, node);
    for (int r = 0; r < node->result_count; r++) {
        const use_list *uses = frit_table_find_pointer(&w->uses, &node->results[r]);
        if (!uses) v.step.out[r] = &node->results[r];
        for (int i = 0; uses && i < uses->count; i++)
            FRIT_PUSH(arena, &v.before, uses->items[i].put);
    }
    for (int i = 0; i < v.step.in_count; i++) FRIT_PUSH(arena, &v.before, v.step.in[i]->node);
    return v;
}

/* Only a custom rule can close a loop, so the newest on the stack is to blame. */
static _Noreturn void refuse_loop(const walk *w) {
    int at = w->stack.count - 1;
    while (w->stack.items[at].step.node->op != FRIT_OP_PUT_GRAD) at--;
    frit_refuse_node(w->scope, w->stack.items[at].step.node,
                     "the gradient uses a cotangent that it adds to; to change the cotangent of "
                     "x, write the rule for `clone x`");
}

static void enter(walk *w, const frit_node *node) {
    if (node->id < w->scope->first_id || has(&w->left, node)) return;
    if (has(&w->entered, node)) refuse_loop(w);
    include(&w->entered, node);
    FRIT_PUSH(w->scope->scratch, &w->stack, visit_of(w, node));
}

static void walk_from(walk *w, const frit_node *root) {
    for (enter(w, root); w->stack.count;) {
        visit *top = &w->stack.items[w->stack.count - 1];
        if (top->before.count-- > 0) {
            enter(w, *top->before.items++);
            continue;
        }
        include(&w->left, top->step.node);
        FRIT_PUSH(w->scope->scratch, &w->path.steps, top->step);
        w->stack.count--;
    }
}

static frit_path steps_before(const frit_scope *scope, frit_values outputs) {
    frit_table empty = {.arena = scope->scratch};
    walk w = {.scope = scope, .uses = empty, .entered = empty, .left = empty, .path.values = empty};
    index_puts(&w);
    for (int i = 0; i < outputs.count; i++)
        if (outputs.items[i]) walk_from(&w, outputs.items[i]->node);
    return w.path;
}

/* ---- What varies with what ---- */

static frit_path narrowed(const frit_scope *scope, frit_path path, frit_values inputs,
                          frit_values outputs);

/* For each result of a composite, the operands that it varies with in its region. */
static const bool *reaches_of(frit_graph *graph, const frit_node *node) {
    frit_table *known = &frit_derivation_of(graph)->reaches;
    bool *reaches = frit_table_find_pointer(known, node);
    if (reaches) return reaches;
    int count = node->operand_count;
    frit_scope inner = {.graph = graph,
                        .scratch = frit_arena_child(graph->arena),
                        .owner = node,
                        .puts = node->region->puts};
    frit_value *inputs = FRIT_NEW(inner.scratch, frit_value, count);
    for (int i = 0; i < count; i++) inputs[i] = node->region->inputs.items[i].value;
    reaches = FRIT_NEW(graph->arena, bool, (size_t)node->result_count *count);
    for (int r = 0; r < node->result_count; r++) {
        frit_values output = {1, &node->region->outputs.items[r].value};
        frit_path path =
            narrowed(&inner, steps_before(&inner, output), (frit_values){count, inputs}, output);
        for (int i = 0; i < count; i++)
            reaches[(size_t)r * count + i] = has(&path.values, inputs[i]);
    }
    frit_arena_free(inner.scratch);
    frit_table_put_pointer(known, node, reaches);
    return reaches;
}

/* An integer is constant almost everywhere, unless it holds the bits of a float that varies. Those
 * are followed, as are the floats that are only stored, so that their use can be refused. */
static bool primitive_follows(const frit_node *node, frit_value result, int operand) {
    if (frit_op_takes_indices(node->op) && operand == 1) return false;
    if (node->op == FRIT_OP_LDEXP && operand == 1) return false;
    if (frit_can_vary(result) || frit_dtype_is_real(result->type.dtype)) return true;
    if (result->type.dtype == FRIT_BOOL || node->op == FRIT_OP_ARGSORT) return false;
    return node->op == FRIT_OP_BITCAST || !frit_can_vary(node->operands[operand]);
}

/* In what should be linear every use counts, so that a step that is flat can be refused. */
static bool follows(const frit_scope *scope, const frit_step *step, int r, int i) {
    const frit_node *node = step->node;
    if (scope->linearized || node->op == FRIT_OP_PUT_GRAD) return true;
    const frit_derivative *rule = frit_rule_of(scope->graph, node);
    if (rule && rule->is_constant) return false;
    if (!node->region) return primitive_follows(node, step->out[r], i);
    if (rule) return frit_can_vary(step->out[r]) && frit_can_vary(step->in[i]);
    return reaches_of(scope->graph, node)[(size_t)r * step->in_count + i];
}

static void mark_varying(const frit_scope *scope, frit_step *step, frit_table *varying) {
    for (int i = 0; i < step->in_count; i++)
        if (!has(varying, step->in[i])) step->in[i] = NULL;
    for (int r = 0; r < step->out_count; r++) {
        bool varies = false;
        for (int i = 0; i < step->in_count && step->out[r] && !varies; i++)
            varies = step->in[i] && follows(scope, step, r, i);
        if (varies) include(varying, step->out[r]);
        if (!varies) step->out[r] = NULL;
    }
}

/* Returns whether the step is on the path. */
static bool mark_mattering(const frit_scope *scope, frit_step *step, frit_table *mattering) {
    bool is_kept = false;
    for (int r = 0; r < step->out_count; r++)
        if (!has(mattering, step->out[r])) step->out[r] = NULL;
    for (int i = 0; i < step->in_count; i++) {
        bool matters = false;
        for (int r = 0; r < step->out_count && step->in[i] && !matters; r++)
            matters = step->out[r] && follows(scope, step, r, i);
        if (matters) include(mattering, step->in[i]);
        if (!matters) step->in[i] = NULL;
        is_kept |= matters;
    }
    return is_kept;
}

/* Of all the steps before the outputs, those that lead there from the inputs. */
static frit_path narrowed(const frit_scope *scope, frit_path path, frit_values inputs,
                          frit_values outputs) {
    frit_step *steps = path.steps.items;
    frit_table varying = {.arena = scope->scratch};
    for (int i = 0; i < inputs.count; i++) include(&varying, inputs.items[i]);
    for (int at = 0; at < path.steps.count; at++) mark_varying(scope, &steps[at], &varying);

    for (int i = 0; i < outputs.count; i++)
        if (has(&varying, outputs.items[i])) include(&path.values, outputs.items[i]);
    int first = path.steps.count;
    for (int at = path.steps.count - 1; at >= 0; at--)
        if (mark_mattering(scope, &steps[at], &path.values)) steps[--first] = steps[at];
    if (first) path.steps.items += first, path.steps.count -= first;
    return path;
}

/* ---- Refusing ---- */

const char *frit_node_text(frit_arena *arena, const frit_node *node) {
    frit_text text = {.arena = arena};
    bool is_named = node->region || node->op == FRIT_OP_EXTERNAL;
    frit_text_name(&text, is_named ? node->attributes.name : frit_ops[node->op].name);
    if (node->origin) frit_text_print(&text, " at %s", node->origin);
    return text.bytes;
}

void frit_refuse_node(const frit_scope *scope, const frit_node *node, const char *problem) {
    const char *culprit = frit_node_text(scope->scratch, node);
    if (scope->owner)
        culprit = frit_format(scope->scratch, "%s, in %s", culprit,
                              frit_node_text(scope->scratch, scope->owner));
    frit_raise(scope->graph->error, FRIT_ERROR_ARGUMENT, "cannot differentiate %s: %s", culprit,
               problem);
}

static void check_step(const frit_scope *scope, const frit_step *step) {
    const frit_node *node = step->node;
    if (node->op == FRIT_OP_PUT_GRAD) return;
    const frit_derivative *rule = frit_rule_of(scope->graph, node);
    frit_value fixed = NULL;
    for (int r = 0; r < step->out_count; r++)
        if (step->out[r] && !frit_can_vary(step->out[r])) fixed = step->out[r];
    if (scope->linearized && (fixed || (rule && rule->is_constant))) frit_refuse_nonlinear(scope);
    if (!rule && !node->region)
        frit_refuse_node(scope, node, "it has no rule; write one, or use `stop_gradient`");
    if (fixed)
        frit_refuse_node(scope, node,
                         frit_format(scope->scratch,
                                     "no derivative passes through %s; write a rule, or use "
                                     "`stop_gradient`",
                                     frit_type_text(scope->scratch, fixed->type)));
}

void frit_refuse_nonlinear(const frit_scope *scope) {
    frit_refuse_node(&(frit_scope){.graph = scope->graph, .scratch = scope->scratch},
                     scope->linearized,
                     "forward mode needs a rule that is linear in the cotangents");
}

static void refuse_weights_within(const frit_scope *scope, const frit_node *node,
                                  const frit_table *names) {
    frit_node_list order = frit_graph_order(node->region, scope->scratch);
    for (int at = 0; at < order.count; at++) {
        const frit_node *inner = order.items[at];
        if (inner->region) refuse_weights_within(scope, inner, names);
        if (inner->op == FRIT_OP_WEIGHT && frit_table_find_name(names, inner->attributes.name))
            frit_refuse_node(scope, node,
                             "its region reads a weight that varies; make that an operand");
    }
}

/* Text can have a region read a weight by its name, which no path would see. */
static void check_weights(const frit_scope *scope, const frit_path *all, frit_values inputs) {
    frit_table names = {.arena = scope->scratch};
    for (int i = 0; i < inputs.count; i++)
        if (inputs.items[i] && inputs.items[i]->node->op == FRIT_OP_WEIGHT)
            frit_table_put_name(&names, inputs.items[i]->node->attributes.name, inputs.items[i]);
    for (int at = 0; at < all->steps.count && names.count; at++)
        if (all->steps.items[at].node->region)
            refuse_weights_within(scope, all->steps.items[at].node, &names);
}

frit_path frit_path_between(const frit_scope *scope, frit_values inputs, frit_values outputs) {
    frit_path path = steps_before(scope, outputs);
    check_weights(scope, &path, inputs);
    path = narrowed(scope, path, inputs, outputs);
    for (int at = 0; at < path.steps.count; at++) check_step(scope, &path.steps.items[at]);
    return path;
}
