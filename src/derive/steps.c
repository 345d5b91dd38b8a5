/* Differentiating one step: by the op's rule, by transposing that rule, or through its region. */
#include "derive/engine.h"
#include "graph/rebuild.h"
#include "ops/complex.h"
#include "ops/halves.h"

const frit_derivative *frit_rule_of(frit_graph *graph, const frit_node *node) {
    static const frit_derivative constant = {.is_constant = true};
    const frit_derivative *linear = frit_linear_rule(node);
    if (linear) return linear;
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_POINTWISE: return frit_pointwise_rule(node);
    case FRIT_FAMILY_SCATTER:
    case FRIT_FAMILY_SCAN:
    case FRIT_FAMILY_REDUCE: return frit_combining_rule(node);
    case FRIT_FAMILY_HOST: return frit_external_rule(node);
    case FRIT_FAMILY_REGION: return frit_composite_rule(graph, node);
    case FRIT_FAMILY_CONTROL: return NULL;
    default: return &constant;
    }
}

static frit_primal primal_of(const frit_scope *scope, const frit_node *node) {
    frit_value *in = FRIT_NEW(scope->scratch, frit_value, node->operand_count);
    frit_value *out = FRIT_NEW(scope->scratch, frit_value, node->result_count);
    for (int i = 0; i < node->operand_count; i++) in[i] = frit_image(scope, node->operands[i]);
    for (int r = 0; r < node->result_count; r++) out[r] = frit_image(scope, &node->results[r]);
    return (frit_primal){scope->graph, node, &node->attributes, node->operand_count, in, out, NULL};
}

/* ---- Building an op again ---- */

static const frit_node *emit_again(frit_graph *graph, const frit_node *node,
                                   const frit_value *operands);

bool frit_drop_effect(frit_graph *into, const frit_node *node, const frit_value *operands,
                      frit_value *results, void *data) {
    (void)data;
    if (!frit_node_is_ordered(node) || node->op == FRIT_OP_PUT_GRAD ||
        node->op == FRIT_OP_READ_EXTENT)
        return false;
    const frit_node *copy = node->region ? emit_again(into, node, operands) : NULL;
    for (int r = 0; copy && r < copy->result_count; r++) results[r] = &copy->results[r];
    return true;
}

/* A composite's checks and prints have been done by the original. */
static const frit_node *emit_again(frit_graph *graph, const frit_node *node,
                                   const frit_value *operands) {
    const frit_graph *region = node->region;
    if (region && frit_node_is_ordered(node))
        region = frit_regions_rebuild(region, frit_drop_effect, NULL);
    return frit_emit_node(graph, node->op, node->operand_count, operands, &node->attributes,
                          region);
}

frit_value frit_tangent_of_product(frit_primal *p, int operand, frit_value t, int result) {
    frit_value *operands = FRIT_COPY(p->graph->arena, frit_value, p->in, p->count);
    operands[operand] = t;
    return &emit_again(p->graph, p->node, operands)->results[result];
}

/* ---- Regions ---- */

/* Builds the region's values in the graph. Those that it yields are the composite's own results,
 * and the others merge with the composite's when it is inlined. */
static frit_scope open_region(const frit_scope *outer, const frit_primal *p) {
    const frit_graph *region = p->node->region;
    frit_arena *scratch = outer->scratch;
    frit_value *images = FRIT_NEW(scratch, frit_value, region->value_count);
    frit_scope inner = {p->graph, scratch, p->node, images, region->puts, outer->linearized, 0};
    for (int r = 0; r < region->outputs.count; r++)
        images[region->outputs.items[r].value->id] = p->out[r];
    frit_rules_check_region(&inner);
    for (int i = 0; i < p->count; i++) images[region->inputs.items[i].value->id] = p->in[i];
    frit_node_list order = frit_graph_order(region, scratch);
    for (int at = p->count; at < order.count; at++) {
        const frit_node *node = order.items[at], *copy = NULL;
        for (int r = 0; r < node->result_count; r++) {
            if (images[node->results[r].id]) continue;
            if (!copy) copy = emit_again(p->graph, node, primal_of(&inner, node).in);
            images[node->results[r].id] = &copy->results[r];
        }
    }
    return inner;
}

/* The values of those ports for which `chosen` is not NULL. */
static frit_values ports(frit_arena *arena, int count, const frit_port *all,
                         const frit_value *chosen) {
    frit_value *values = FRIT_NEW(arena, frit_value, count);
    for (int i = 0; i < count; i++) values[i] = chosen[i] ? all[i].value : NULL;
    return (frit_values){count, values};
}

static frit_value *region_forward(const frit_scope *outer, const frit_primal *p,
                                  const frit_value *tangents, const frit_value *wanted) {
    const frit_graph *region = p->node->region;
    frit_scope inner = open_region(outer, p);
    return frit_sweep_forward(
        &inner, ports(inner.scratch, region->outputs.count, region->outputs.items, wanted),
        ports(inner.scratch, p->count, region->inputs.items, tangents), tangents);
}

static frit_value *region_back(const frit_scope *outer, const frit_primal *p,
                               const frit_value *cotangents, const frit_value *wanted) {
    const frit_graph *region = p->node->region;
    frit_scope inner = open_region(outer, p);
    return frit_sweep_back(
        &inner, ports(inner.scratch, region->outputs.count, region->outputs.items, cotangents),
        cotangents, ports(inner.scratch, p->count, region->inputs.items, wanted),
        &(frit_table){.arena = inner.scratch});
}

static frit_value *only(frit_arena *arena, int count, int index, frit_value value) {
    frit_value *values = FRIT_NEW(arena, frit_value, count);
    values[index] = value;
    return values;
}

frit_value frit_tangent_by_region(frit_primal *p, int operand, frit_value t, int result) {
    frit_scope scope = {.graph = p->graph, .scratch = frit_arena_child(p->graph->arena)};
    frit_value *wanted = only(scope.scratch, p->node->result_count, result, p->out[result]);
    t = region_forward(&scope, p, only(scope.scratch, p->count, operand, t), wanted)[result];
    frit_arena_free(scope.scratch);
    return t;
}

/* ---- One operand, by a rule ---- */

/* The formula for a primitive of 16-bit floats is computed in float32, and rounded once. */
static frit_value tangent_of(const frit_derivative *rule, frit_primal *p, int operand, frit_value t,
                             int result) {
    frit_dtype half = t->type.dtype;
    if (p->node->region || rule->cotangent || !frit_dtype_is_half(half))
        return rule->tangent(p, operand, t, result);
    frit_value in[3], out = frit_op_from_half(p->graph, p->out[0], half);
    for (int i = 0; i < p->count; i++) in[i] = frit_op_from_half(p->graph, p->in[i], half);
    frit_primal wide = {p->graph, p->node, p->attributes, p->count, in, &out, NULL};
    t = rule->tangent(&wide, operand, frit_op_from_half(p->graph, t, half), result);
    return t ? frit_op_to_half(p->graph, t, half) : NULL;
}

static const frit_node *unknowns_like(frit_graph *graph, int count, const frit_value *values) {
    return frit_emit_node(graph, FRIT_OP_EXOGENOUS_LIKE, count, values, NULL, NULL);
}

static frit_value cotangent_of(const frit_scope *scope, const frit_derivative *rule, frit_primal *p,
                               int operand, const frit_value *cotangents) {
    if (rule->cotangent) return rule->cotangent(p, operand, cotangents);
    if (rule->is_symmetric) {
        frit_value g = tangent_of(rule, p, operand, frit_op_conj(p->graph, cotangents[0]), 0);
        return g ? frit_op_conj(p->graph, g) : NULL;
    }
    const frit_node *unknown = unknowns_like(p->graph, 1, &p->in[operand]);
    int count = p->node->result_count;
    frit_value *images = FRIT_NEW(scope->scratch, frit_value, count);
    for (int r = 0; r < count; r++)
        if (cotangents[r]) images[r] = tangent_of(rule, p, operand, unknown->results, r);
    return *frit_transpose(scope, p->node, unknown, (frit_values){count, images}, cotangents);
}

/* ---- Users' rules, which are written for reverse mode. Forward mode transposes them. ---- */

static frit_value users_cotangent(const frit_scope *scope, const frit_node *node, int operand,
                                  const frit_value *cotangents) {
    if (node->op == FRIT_OP_PUT_GRAD) return frit_rule_apply(scope, node, cotangents);
    frit_primal p = primal_of(scope, node);
    return frit_external_rule(node)->cotangent(&p, operand, cotangents);
}

static void add_users_tangents(const frit_scope *scope, const frit_derived_step *step, int operand,
                               frit_value t, frit_value *results) {
    frit_value_list wanted = {0};
    for (int r = 0; r < step->out_count; r++)
        if (step->out[r]) FRIT_PUSH(scope->scratch, &wanted, frit_image(scope, step->out[r]));
    const frit_node *unknowns = unknowns_like(scope->graph, wanted.count, wanted.items);
    frit_value *cotangents = FRIT_NEW(scope->scratch, frit_value, step->out_count);
    for (int r = 0, next = 0; r < step->out_count; r++)
        if (step->out[r]) cotangents[r] = &unknowns->results[next++];
    frit_value image = users_cotangent(scope, step->node, operand, cotangents);
    const frit_value *terms =
        frit_transpose(scope, step->node, unknowns, (frit_values){1, &image}, &t);
    for (int r = 0; r < step->out_count; r++)
        if (step->out[r]) results[r] = frit_add_tangents(results[r], *terms++);
}

/* ---- Whole steps ---- */

static void copy_values(frit_value *to, const frit_value *from, int count) {
    for (int i = 0; i < count; i++) to[i] = from[i];
}

static void linear_forward(const frit_scope *scope, const frit_primal *p,
                           const frit_value *tangents, frit_value *results) {
    frit_value *operands = FRIT_COPY(scope->scratch, frit_value, p->in, p->count);
    for (int i = 0; i < p->count; i++)
        if (frit_can_vary(p->in[i]))
            operands[i] = tangents[i] ? tangents[i] : frit_zeros_like(p->in[i]);
    const frit_node *copy = emit_again(p->graph, p->node, operands);
    for (int r = 0; r < copy->result_count; r++) results[r] = &copy->results[r];
}

void frit_step_forward(const frit_scope *scope, const frit_derived_step *step,
                       const frit_value *tangents, frit_value *results) {
    if (step->node->op == FRIT_OP_PUT_GRAD || step->node->op == FRIT_OP_EXTERNAL) {
        for (int i = 0; i < step->in_count; i++)
            if (tangents[i]) add_users_tangents(scope, step, i, tangents[i], results);
        return;
    }
    const frit_derivative *rule = frit_rule_of(scope->graph, step->node);
    frit_primal p = primal_of(scope, step->node);
    if (frit_node_is_control(step->node)) {
        frit_control_forward(scope, &p, tangents, step->out, results);
    } else if (rule && rule->is_linear) {
        linear_forward(scope, &p, tangents, results);
    } else if (rule && rule->tangent) {
        for (int r = 0; r < step->out_count; r++)
            for (int i = 0; i < p.count && step->out[r]; i++)
                if (tangents[i])
                    results[r] =
                        frit_add_tangents(results[r], tangent_of(rule, &p, i, tangents[i], r));
    } else {
        copy_values(results, region_forward(scope, &p, tangents, step->out), step->out_count);
    }
}

/* The tangent rule of a composite may build that composite, so it cannot serve to transpose one. */
static bool goes_back_by(const frit_scope *scope, const frit_derivative *rule,
                         const frit_node *node) {
    if (!rule) return false;
    return rule->cotangent || (rule->tangent && !(node->region && scope->linearized));
}

void frit_step_back(const frit_scope *scope, const frit_derived_step *step,
                    const frit_value *cotangents, frit_value *results) {
    if (step->node->op == FRIT_OP_PUT_GRAD) {
        results[0] = frit_rule_apply(scope, step->node, cotangents);
        return;
    }
    const frit_derivative *rule = frit_rule_of(scope->graph, step->node);
    frit_primal p = primal_of(scope, step->node);
    if (frit_node_is_control(step->node)) {
        frit_control_back(scope, &p, cotangents, step->in, results);
    } else if (goes_back_by(scope, rule, step->node)) {
        for (int i = 0; i < p.count; i++)
            if (step->in[i]) results[i] = cotangent_of(scope, rule, &p, i, cotangents);
    } else {
        copy_values(results, region_back(scope, &p, cotangents, step->in), p.count);
    }
}
