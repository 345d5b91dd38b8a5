/* Putting steps in order. A value with a custom rule comes from that rule's `put_grad`s, and not
 * from its own node. */
#include "derive/engine.h"

typedef struct visit {
    frit_derived_step step;
    frit_node_list before; /* those yet to be visited */
} visit;

typedef struct walk {
    const frit_scope *scope;
    frit_table uses;          /* by value: the puts that use its cotangent */
    frit_table entered, left; /* sets of nodes */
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
    FRIT_EACH(const use, known, *uses)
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

static frit_derived_step step_of_put(frit_arena *arena, const frit_node *put) {
    frit_node_list gets = frit_rule_gets(arena, put);
    frit_value *ruled = FRIT_NEW(arena, frit_value, gets.count);
    for (int i = 0; i < gets.count; i++) ruled[i] = gets.items[i]->operands[0];
    return (frit_derived_step){put, 1, gets.count, FRIT_COPY(arena, frit_value, put->operands, 1),
                               ruled};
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
static void refuse_loop(const walk *w) {
    for (int at = w->stack.count - 1; at >= 0; at--)
        if (w->stack.items[at].step.node->op == FRIT_OP_PUT_GRAD)
            frit_refuse_node(w->scope, w->stack.items[at].step.node,
                             "the gradient uses a cotangent that it adds to; to change the "
                             "cotangent of x, write the rule for `clone x`");
}

static void enter(walk *w, const frit_node *node) {
    if (node->id < w->scope->first_id || frit_table_find_pointer(&w->left, node)) return;
    if (frit_table_find_pointer(&w->entered, node)) refuse_loop(w);
    frit_table_put_pointer(&w->entered, node, node);
    FRIT_PUSH(w->scope->scratch, &w->stack, visit_of(w, node));
}

static void walk_from(walk *w, const frit_node *root) {
    for (enter(w, root); w->stack.count;) {
        visit *top = &w->stack.items[w->stack.count - 1];
        if (top->before.count-- > 0) {
            enter(w, *top->before.items++);
            continue;
        }
        frit_table_put_pointer(&w->left, top->step.node, top->step.node);
        FRIT_PUSH(w->scope->scratch, &w->path.steps, top->step);
        w->stack.count--;
    }
}

frit_path frit_steps_before(const frit_scope *scope, frit_values outputs) {
    frit_table empty = {.arena = scope->scratch};
    walk w = {.scope = scope, .uses = empty, .entered = empty, .left = empty, .path.values = empty};
    index_puts(&w);
    for (int i = 0; i < outputs.count; i++)
        if (outputs.items[i]) walk_from(&w, outputs.items[i]->node);
    return w.path;
}
