/* What the parts of the engine share.
 *
 *     order.c    lists the steps before some outputs
 *     paths.c    keeps those that lie between some inputs and some outputs
 *     sweeps.c   carries tangents forward along them, or cotangents back
 *     steps.c    takes one step: by the op's rule, by transposing that, or through its region
 *     control.c  takes the step of a branch or a loop
 *     custom.c   the rules that users write
 *
 * Reverse mode linearizes one step at a time, and transposes what that built by a sweep of its own.
 * So a cotangent is always summed in the same order, whatever else varies. Here NULL is zero. */
#ifndef FRIT_DERIVE_ENGINE_H
#define FRIT_DERIVE_ENGINE_H

#include "derive/derive.h"
#include "derive/rules.h"
#include "graph/control.h"

/* What a graph remembers from one derivative to the next. */
struct frit_derivation {
    frit_table rules, reaches;     /* by composite, region or control node */
    struct frit_pullback *reverse; /* the last reverse sweep */
    int host_depth;                /* how many of the host's rules are running */
};

frit_derivation *frit_derivation_of(frit_graph *graph);

/* The nodes that a sweep walks: those of the graph that it builds in, or those of a region. */
typedef struct frit_scope {
    frit_graph *graph;
    frit_arena *scratch;
    const frit_node *owner; /* the composite, for a region */
    frit_value *images;     /* a region's values as they are in the graph, by id */
    frit_node_list puts;    /* the custom rules that hold */

    /* To transpose: the op whose rule built linear steps, and the first of those nodes. */
    const frit_node *linearized;
    int first_id;
} frit_scope;

static inline frit_value frit_image(const frit_scope *scope, frit_value value) {
    return scope->images ? scope->images[value->id] : value;
}

static inline bool frit_can_vary(frit_value value) {
    return frit_dtype_is(value->type.dtype, FRIT_FRACTIONS);
}

/* ---- Paths ---- */

/* An op, from its operands to its results; or a `put_grad`, from its x to the values whose
 * cotangents it uses. Values that are off the path are NULL. */
typedef struct frit_derived_step {
    const frit_node *node;
    int in_count, out_count;
    frit_value *in, *out;
} frit_derived_step;

typedef struct frit_path {
    FRIT_LIST(frit_derived_step) steps; /* from the inputs on */
    frit_table values;                  /* all that vary with an input and matter to an output */
} frit_path;

/* All steps before the outputs, in an order that depends on nothing else. It has no `values`. */
frit_path frit_steps_before(const frit_scope *scope, frit_values outputs);

/* For each output of one of a node's regions, the inputs that it varies with. */
const bool *frit_region_reaches(frit_graph *graph, const frit_node *node, const frit_graph *region);

/* Raises if a step has no derivative. */
frit_path frit_path_between(const frit_scope *scope, frit_values inputs, frit_values outputs);

/* ---- Refusals ---- */

const char *frit_node_text(frit_arena *arena, const frit_node *node); /* "exp at model.frit:4" */

/* These raise "cannot differentiate OP at ORIGIN: PROBLEM". */
_Noreturn void frit_refuse_node(const frit_scope *scope, const frit_node *node,
                                const char *problem);
_Noreturn void frit_refuse_nonlinear(const frit_scope *scope);
void frit_check_step(const frit_scope *scope, const frit_derived_step *step);
void frit_check_weights(const frit_scope *scope, const frit_path *all, frit_values inputs);

/* ---- Sweeps. Lists may hold NULLs, which stand for no value. ---- */

frit_value *frit_sweep_forward(const frit_scope *scope, frit_values outputs, frit_values inputs,
                               const frit_value *tangents);

/* `totals` gets the cotangents of the values on the path. It may hold those of earlier sweeps from
 * the same outputs and cotangents, which are not built again. */
frit_value *frit_sweep_back(const frit_scope *scope, frit_values outputs,
                            const frit_value *cotangents, frit_values inputs, frit_table *totals);

/* `images` are what a rule of `node` built from the results of `unknowns`, a new `exogenous_like`.
 * Applies the adjoint of that map to `g`, and raises if it is not linear. */
frit_value *frit_transpose(const frit_scope *scope, const frit_node *node,
                           const frit_node *unknowns, frit_values images, const frit_value *g);

/* ---- Steps ---- */

/* These write a tangent for each of the step's `out`, or a cotangent for each of its `in`. */
void frit_step_forward(const frit_scope *scope, const frit_derived_step *step,
                       const frit_value *tangents, frit_value *results);
void frit_step_back(const frit_scope *scope, const frit_derived_step *step,
                    const frit_value *cotangents, frit_value *results);

/* NULL for a composite that goes through its region, and for any other op that has no rule. */
const frit_derivative *frit_rule_of(frit_graph *graph, const frit_node *node);
const frit_derivative *frit_composite_rule(frit_graph *graph, const frit_node *node);
const frit_derivative *frit_pointwise_rule(const frit_node *node);
const frit_derivative *frit_linear_rule(const frit_node *node);
const frit_derivative *frit_combining_rule(const frit_node *node);
const frit_derivative *frit_external_rule(const frit_node *node);

frit_value frit_scatter_onto(frit_value x, frit_value indices, frit_value updates, int64_t axis,
                             const char *combine);

/* Builds a node again without the effects that the original has had. */
frit_node_rule frit_drop_effect;

/* ---- Branches and loops ---- */

/* For each result, the operands that it varies with. */
const bool *frit_control_reaches(frit_graph *graph, const frit_node *node);

/* Each writes at least those of the results, or of the operands, for which `wanted` is not NULL. */
void frit_control_forward(const frit_scope *scope, const frit_primal *p, const frit_value *tangents,
                          const frit_value *wanted, frit_value *results);
void frit_control_back(const frit_scope *scope, const frit_primal *p, const frit_value *cotangents,
                       const frit_value *wanted, frit_value *results);

/* ---- Custom rules ---- */

/* Raises unless the rules of a region are for its outputs, which alone have images so far. */
void frit_rules_check_region(const frit_scope *scope);

/* The `get_grad`s that a `put_grad` uses. */
frit_node_list frit_rule_gets(frit_arena *arena, const frit_node *put);

/* What it puts, given a cotangent for each of those. */
frit_value frit_rule_apply(const frit_scope *scope, const frit_node *put,
                           const frit_value *cotangents);

#endif
