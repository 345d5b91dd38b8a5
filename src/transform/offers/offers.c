/* The pass, and the composite that stands for a match. */
#include "transform/offers/offers.h"

#include "graph/control.h"
#include "graph/externals.h"
#include "ops/arrangements.h"
#include "ops/axes.h"
#include "ops/composite.h"
#include "ops/pointwise.h"
#include "ops/shapes.h"
#include "transform/transform.h"

enum { OWN_NESTING = 3 }; /* attention holds products, and a convolution's region is a composite */

static frit_graph *offer_within(const frit_graph *graph, bool (*has_library)(frit_offer_kind),
                                frit_offer_kind end);

/* Gives the type of the result as the library sees it. */
static frit_type fill_region(const frit_composition *c, const frit_match *match,
                             frit_extents shape) {
    frit_graph *region = c->region;
    frit_value seen[FRIT_MAX_OFFERED];
    for (int i = 0; i < c->count; i++)
        seen[i] = frit_op_widen_narrow(region,
                                       frit_op_untranspose(region, c->inputs[i], match->orders[i]));
    frit_value result =
        frit_op_convert(region, match->meaning(c->count, seen, c->attributes), match->dtype);
    frit_value stored = frit_op_transpose(region, result, match->orders[c->count]);
    frit_op_yield(c, frit_op_reshape(region, stored, shape));
    return result->type;
}

static frit_value emit_offer(const frit_offering *offering, const frit_match *match,
                             frit_extents shape) {
    frit_graph *graph = offering->into;
    frit_value stored[FRIT_MAX_OFFERED];
    frit_expr_list seen = {0};
    frit_attributes a = match->attributes;
    for (int i = 0; i <= match->count; i++)
        a.axes = frit_integers_join(graph, a.axes, match->orders[i]);
    for (int i = 0; i < match->count; i++) {
        stored[i] = frit_op_transpose(graph, match->operands[i], match->orders[i]);
        frit_types_append(graph->arena, graph->pool, &seen, match->operands[i]->type);
    }
    frit_composition c = frit_composition_begin(graph, match->count, stored, &match->attributes);
    frit_types_append(graph->arena, graph->pool, &seen, fill_region(&c, match, shape));
    frit_graph *region = frit_simplify(frit_decompose(c.region));
    a.given |= FRIT_HAS(NAME) | FRIT_HAS(SEEN) | FRIT_HAS(AXES);
    a.name = frit_offer_name(match->kind);
    a.seen = (frit_extents){seen.count, seen.items};
    if (match->kind == FRIT_OFFER_ATTENTION)
        region = offer_within(region, offering->has_library, FRIT_OFFER_ATTENTION);
    return frit_emit_node(graph, FRIT_OP_COMPOSITE, match->count, stored, &a, region)->results;
}

/* The result has the shape that it is bound for, so that it can be an output with no copy. */
static frit_value replacement(const frit_offering *offering, frit_value value,
                              const frit_match *match) {
    frit_graph *graph = offering->into;
    frit_destination wanted = frit_destination_of(offering, value);
    frit_extents stored = frit_extents_at(graph, value, match->order);
    frit_value result = emit_offer(
        offering, match, frit_integers_equal(wanted.order, match->order) ? wanted.shape : stored);
    return frit_op_widen_narrow(
        graph, frit_op_untranspose(graph, frit_op_reshape(graph, result, stored), match->order));
}

typedef struct pass {
    frit_offering offering;
    frit_offer_kind end; /* of the kinds that are looked for */
    bool has_offered;
} pass;

static frit_value offered(pass *job, frit_value value) {
    static frit_matcher *const matchers[] = {frit_match_product, frit_match_convolution,
                                             frit_match_attention};
    for (int kind = (int)job->end - 1; kind >= 0; kind--) {
        frit_match match;
        if (!matchers[kind](&job->offering, value, &match) || !job->offering.has_library(kind))
            continue;
        job->has_offered = true;
        return replacement(&job->offering, value, &match);
    }
    return NULL;
}

static const frit_graph *offered_regions(const pass *job, const frit_graph *region) {
    if (!region) return NULL;
    frit_graph *first = offer_within(region, job->offering.has_library, job->end);
    first->otherwise = offered_regions(job, region->otherwise);
    return first;
}

static bool offer_node(frit_graph *into, const frit_node *node, const frit_value *operands,
                       frit_value *results, void *data) {
    pass *job = data;
    job->offering.into = into;
    frit_value other = node->result_count == 1 ? offered(job, node->results) : NULL;
    if (other) {
        results[0] = other;
    } else {
        frit_emit_with_region(into, node, operands, offered_regions(job, node->region), results);
    }
    for (int r = 0; r < node->result_count; r++)
        job->offering.copies[node->results[r].id] = results[r];
    return true;
}

static frit_graph *offer_within(const frit_graph *graph, bool (*has_library)(frit_offer_kind),
                                frit_offer_kind end) {
    frit_arena *scratch = frit_arena_child(graph->arena);
    pass job = {{.copies = FRIT_NEW(scratch, frit_value, graph->value_count),
                 .uses = frit_find_uses(graph, scratch),
                 .is_frozen = frit_find_frozen(graph, scratch),
                 .has_library = has_library},
                end,
                false};
    frit_graph *made = frit_graph_rebuild(graph, offer_node, &job);
    frit_arena_free(scratch);
    return job.has_offered ? frit_simplify(made) : made;
}

frit_graph *frit_offer_to_libraries(frit_graph *graph, bool (*has_library)(frit_offer_kind)) {
    if (graph->nesting + OWN_NESTING > FRIT_MAX_NESTING ||
        !frit_has_node(graph, frit_is_worth_a_call))
        return graph;
    return offer_within(graph, has_library, FRIT_OFFER_KIND_COUNT);
}
