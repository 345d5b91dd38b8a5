/* Branches and loops: what their operands and results are, and how their regions are built.
 *
 *     branch  condition, x...             ->  what one of its two regions gives for x...
 *     while   condition, carried, x...    ->  carried; its region gives the next condition first
 *     loop    carried, x...               ->  carried, stacked
 *
 * An x of a `loop` that has one more axis than the region's input is taken a slice at a time.
 * A region keeps to itself the extents that it reads, and the requirements that wait for them. One
 * of a branch keeps all its requirements, which have to hold only if it is taken. */
#ifndef FRIT_GRAPH_CONTROL_H
#define FRIT_GRAPH_CONTROL_H

#include "graph/infer.h"
#include "graph/rebuild.h"

/* Loops `each` over the regions of any node: none, one, or the two of a branch. */
#define FRIT_EACH_REGION(each, node)                                                               \
    for (const frit_graph *each = (node)->region; each; each = each->otherwise)

static inline bool frit_node_is_control(const frit_node *node) {
    return frit_node_family(node) == FRIT_FAMILY_CONTROL;
}

/* The operand that is a region's first input, and the output that is the first result. */
static inline int frit_first_passed(const frit_node *node) {
    return node->op == FRIT_OP_BRANCH || node->op == FRIT_OP_WHILE;
}

static inline int frit_first_yielded(const frit_node *node) {
    return node->op == FRIT_OP_WHILE;
}

int frit_carried_count(const frit_node *node);
bool frit_input_is_sliced(const frit_node *node, int input);

/* Whether a region of the node checks this requirement of its own, when it runs. */
bool frit_region_guards(const frit_node *node, const frit_graph *region, frit_expr condition);

/* A `check` with that requirement's message, for reporting it. It is in no graph. */
frit_node frit_guard_node(const frit_node *node, frit_requirement requirement);

/* The truth of a condition that is a literal or an `extent`; otherwise NULL. */
frit_expr frit_known_condition(frit_value condition);

frit_types frit_infer_control(frit_graph *graph, const frit_node *node);

/* ---- Building, in body.c ---- */

/* A region that is being built, and the values of its owner that its inputs stand for. */
typedef struct frit_body {
    frit_graph *graph, *owner;
    frit_value_list operands;
    int carried;
    frit_table captured;
} frit_body;

frit_body frit_body_new(frit_graph *owner);

/* The second of a branch, once the first has all its inputs. */
frit_body frit_body_otherwise(const frit_body *first);

/* Each makes a new input. Those that are carried come first. */
frit_value frit_body_carry(frit_body *body, frit_value initial);
frit_value frit_body_pass(frit_body *body, frit_value value);
frit_value frit_body_slice(frit_body *body, frit_value whole);

/* An owner's value in the body, which is passed only once; a literal or an extent is made again. */
frit_value frit_body_capture(frit_body *body, frit_value value);

void frit_body_yield(frit_body *body, frit_value value);

/* Has the run fail with this message if it reaches the body, which yields zeros of these types. */
void frit_body_fail(frit_body *body, const char *message, frit_types types);

/* These leave out the inputs that are neither used nor carried. */
const frit_node *frit_emit_branch(frit_value condition, frit_body *then, frit_body *otherwise);
const frit_node *frit_emit_while(frit_value condition, frit_body *body);
const frit_node *frit_emit_loop(frit_body *body, frit_expr length, bool descending);

/* One of those with the op and attributes of `like`, from as many bodies as that has regions. */
const frit_node *frit_emit_like(const frit_node *like, frit_value condition, frit_body *bodies);

/* ---- Rewriting, in control_rewrite.c ---- */

/* A node's regions, each rebuilt through a rule, or each passed through a pass. */
const frit_graph *frit_regions_rebuild(const frit_graph *region, frit_node_rule *rule, void *data);

typedef frit_graph *frit_pass(frit_graph *graph);
const frit_graph *frit_regions_through(const frit_graph *region, frit_pass *pass);

/* A graph of primitives with the regions of its own nodes passed through `pass`. */
frit_graph *frit_graph_with_regions(frit_graph *graph, frit_pass *pass);

/* A view of a graph, for walking and inlining, that has other outputs. */
frit_graph frit_graph_part(const frit_graph *graph, frit_arena *arena, int count,
                           const frit_value *outputs);

typedef bool frit_body_rule(frit_body *body, const frit_node *node, const frit_value *operands,
                            frit_value *results, void *data);

/* How to build a control node again. Any field may be NULL. */
typedef struct frit_control_rewrite {
    /* By result. A carried value that is not kept stays as it started. */
    const bool *kept;
    /* What to use in place of an operand that is the same in each iteration; or NULL to pass it. */
    frit_value (*stand_in)(frit_body *body, frit_value original, void *data);
    frit_body_rule *rule; /* for the regions' nodes, as in frit_graph_rebuild() */
    void *data;
} frit_control_rewrite;

void frit_control_emit_again(frit_graph *into, const frit_node *node, const frit_value *operands,
                             frit_value *results, frit_control_rewrite how);

#endif
