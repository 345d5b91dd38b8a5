/* Which values get a buffer. All the rest are computed inside their consumers.
 *
 * A walk from the outputs finds how each value is wanted. One that is wanted by one stored value,
 * each element once, fuses for free. One that would be computed repeatedly is stored, unless a
 * second walk, from the inputs, finds that computing it costs no more than loading it. */
#include "graph/weights.h"
#include "schedule/scheduler.h"

enum {
    MAX_FUSED_OPS = 384,  /* in one stored value; this also bounds the recursion over elements */
    FUNCTION_OPS = 32,    /* what a math function counts as, among those */
    MAX_INLINE_TERMS = 4, /* a reduction this short is written out like pointwise arithmetic */
    MAX_COPIES = 16,      /* of one op, when such reductions nest */
    MAX_RESHAPES = 6,     /* on the way to one load: each may double the size of its address */
    MAX_INLINE_PARTS = 2, /* an inline concat computes all its operands at every position */
    MAX_CHEAP_OPS = 4,
    MAX_CHEAP_READS = 8, /* of one element, by overlapping windows or a broadcast of repeats */
    COSTLY = MAX_CHEAP_OPS + 1,
};

typedef struct demand {
    frit_value root; /* the stored value that it would be computed in */
    const frit_node
        *path; /* the nearest node that moves coordinates: equal paths, equal elements */
    int copies, reshapes;
    bool repeated;   /* some element is wanted more than once */
    bool in_memory;  /* it is needed in memory, or views of it are */
    bool overlapped; /* many windows read each element, through views and pads alone */
    bool when_running;
    bool wide; /* some consumer should not have to widen it as it reads */
} demand;

typedef struct record {
    demand wanted;
    bool pinned; /* stored however cheap it is */
    int fused_ops;
    /* What computing one element takes, down to the stored values. */
    int cost, streams;
    bool follows_reduction;
} record;

int64_t frit_reduced_terms(const frit_node *node) {
    int64_t terms = 1;
    for (int i = 0; i < node->attributes.axes.count; i++) {
        frit_expr extent = node->operands[0]->type.shape[node->attributes.axes.items[i]];
        if (!frit_expr_is_constant(extent) ||
            __builtin_mul_overflow(terms, extent->number.integer, &terms))
            return INT64_MAX;
    }
    return terms;
}

bool frit_reduction_is_short(const frit_node *node) {
    return frit_reduced_terms(node) <= MAX_INLINE_TERMS;
}

static bool needs_loops(const frit_node *node) {
    if (frit_node_family(node) == FRIT_FAMILY_REDUCE) return !frit_reduction_is_short(node);
    return frit_node_family(node) == FRIT_FAMILY_CONTRACT || frit_goes_in_order(node);
}

/* Whether a node has a value for kernels to compute. Those of the host and of regions are simply
 * there. */
static bool is_computed(const frit_node *node) {
    return node->result_count && frit_node_family(node) != FRIT_FAMILY_HOST && !node->region;
}

/* ---- Frozen values ---- */

static bool are_constant(frit_extents extents) {
    for (int i = 0; i < extents.count; i++)
        if (!frit_expr_is_constant(extents.items[i])) return false;
    return true;
}

static bool is_frozen(const frit_scheduler *scheduler, const frit_node *node) {
    const frit_attributes *attributes = &node->attributes;
    if (node->op == FRIT_OP_INPUT || !frit_type_is_static(node->results->type)) return false;
    if (node->op == FRIT_OP_EXTENT) return frit_expr_is_constant(attributes->value);
    if (node->op == FRIT_OP_WEIGHT)
        return frit_weight_is_frozen(scheduler->graph->weights, attributes->name);
    for (int i = 0; i < node->operand_count; i++)
        if (!frit_facts_of(scheduler, node->operands[i])->frozen) return false;
    return are_constant(attributes->starts) && are_constant(attributes->low);
}

static void gather_facts(frit_scheduler *scheduler) {
    for (int n = 0; n < scheduler->order.count; n++) {
        const frit_node *node = scheduler->order.items[n];
        for (int i = 0; i < node->operand_count; i++) {
            frit_facts_of(scheduler, node->operands[i])->uses++;
            frit_facts_of(scheduler, node->operands[i])->consumer = node;
        }
        for (int i = 0; i < node->result_count; i++)
            frit_facts_of(scheduler, &node->results[i])->stored = !is_computed(node);
        if (!is_computed(node)) continue;
        /* An output is written by every run, so nothing that reads it can be prepared. */
        frit_facts *facts = frit_facts_of(scheduler, node->results);
        facts->frozen = frit_may(scheduler, FRIT_OPTIMIZE_PREPARE) && !facts->output &&
                        is_frozen(scheduler, node);
    }
}

/* ---- From the outputs ---- */

static frit_expr element_count(frit_value value) {
    return frit_expr_product(value->node->graph->pool, value->type.rank, value->type.shape);
}

static bool keeps_element_count(const frit_node *node) {
    return element_count(node->results) == element_count(node->operands[0]);
}

/* Whether a view reads each element so often that not even a cheap op should be done again. */
static bool reads_often(const frit_scheduler *scheduler, const frit_node *view) {
    return frit_plan_estimate(scheduler->plan, element_count(view->results)) >
           MAX_CHEAP_READS * frit_plan_estimate(scheduler->plan, element_count(view->operands[0]));
}

/* Whether it repeats each element of a short list, which is then broadcast: a statistic for each
 * channel of a group, say. In place, its vectors would be gathered, and again for every row. */
static bool is_list_of_repeats(const frit_scheduler *scheduler, frit_value value) {
    const frit_node *consumer = frit_facts_of(scheduler, value)->consumer;
    if (value->node->op != FRIT_OP_RESHAPE || !consumer || consumer->op != FRIT_OP_BROADCAST)
        return false;
    const frit_node *repeat = value->node->operands[0]->node;
    return repeat->op == FRIT_OP_BROADCAST && !keeps_element_count(repeat) &&
           reads_often(scheduler, consumer);
}

static bool rereads(const frit_node *node, int operand) {
    switch (node->op) {
    case FRIT_OP_BROADCAST:
    case FRIT_OP_UNFOLD: return !keeps_element_count(node);
    case FRIT_OP_PAD:
    case FRIT_OP_SCATTER: return operand == 1;
    case FRIT_OP_TAKE:
        return operand == 1 && element_count(node->results) != element_count(node->operands[1]);
    case FRIT_OP_CONCAT:
    case FRIT_OP_DOT: return true;
    default: return false;
    }
}

/* Whether it joins two halves element by element, as for a complex output. One loop computes both,
 * so what they share, through any reshapes, is computed once. */
static bool makes_pairs(const frit_node *node) {
    if (!node || node->op != FRIT_OP_CONCAT || node->operand_count != 2) return false;
    int last = node->results->type.rank - 1;
    return node->attributes.axis == last && frit_expr_is(node->operands[0]->type.shape[last], 1) &&
           frit_expr_is(node->operands[1]->type.shape[last], 1);
}

/* Whether it comes with a load, so that it is its operand that is better stored. */
static bool is_free(const frit_scheduler *scheduler, const frit_node *node) {
    bool widens_half = node->op == FRIT_OP_CONVERT && node->attributes.dtype == FRIT_F32 &&
                       frit_dtype_is_half(node->operands[0]->type.dtype);
    return frit_node_family(node) == FRIT_FAMILY_VIEW || frit_widens_to_word(node) ||
           (widens_half && frit_is_for_gpu(scheduler->plan));
}

static demand demand_on_operand(const frit_scheduler *scheduler, const frit_node *node, demand own,
                                int operand) {
    frit_family family = frit_node_family(node);
    bool keeps_place =
        family == FRIT_FAMILY_POINTWISE || (node->op == FRIT_OP_RESHAPE && makes_pairs(own.path));
    if (!keeps_place) own.path = node;
    own.in_memory = node->region || (own.in_memory && is_free(scheduler, node));
    own.overlapped &= is_free(scheduler, node) || node->op == FRIT_OP_PAD;
    own.overlapped |= node->op == FRIT_OP_UNFOLD && reads_often(scheduler, node);
    if (family == FRIT_FAMILY_REDUCE && !needs_loops(node))
        own.copies *= (int)frit_reduced_terms(node);
    own.reshapes += node->op == FRIT_OP_RESHAPE;
    own.repeated |= rereads(node, operand);
    own.wide = (own.wide || rereads(node, operand)) && !(node->op == FRIT_OP_TAKE && operand == 0);
    if (node->op == FRIT_OP_CONCAT && frit_facts_of(scheduler, node->results)->stored) {
        if (!makes_pairs(node)) own.root = node->operands[operand]; /* a stage of its own */
        own.repeated = false;
    }
    if (family == FRIT_FAMILY_CONTRACT && frit_product_is_tiled(scheduler, node)) {
        /* The tile reads its left operand in place. The right one is computed as it is packed. */
        own.in_memory = own.repeated = own.wide = operand == 0;
        own.when_running &= operand == 0 || !frit_facts_of(scheduler, node->operands[1])->frozen;
    }
    return own;
}

static void merge_demand(demand *into, demand more) {
    if (into->path || into->root) {
        more.repeated |= into->repeated || into->root != more.root || into->path != more.path;
        more.in_memory |= into->in_memory;
        more.overlapped |= into->overlapped;
        more.when_running |= into->when_running;
        more.wide |= into->wide;
        if (into->copies > more.copies) more.copies = into->copies;
        if (into->reshapes > more.reshapes) more.reshapes = into->reshapes;
    }
    *into = more;
}

/* Some ops are expanded into many when kernels are made. */
static int depth_of_op(const frit_node *node) {
    if (frit_node_family(node) != FRIT_FAMILY_POINTWISE) return 1;
    if (node->op == FRIT_OP_CONVERT && (frit_dtype_is_narrow(node->operands[0]->type.dtype) ||
                                        frit_dtype_is_narrow(node->attributes.dtype)))
        return FRIT_CONVERSION_DEPTH;
    return frit_ops[node->op].traits & FRIT_INEXACT ? FUNCTION_OPS : 1;
}

/* Whether it makes floats from something narrower, and perhaps scales and shifts them. */
static bool widens(const frit_node *node) {
    while (node->op == FRIT_OP_MUL || node->op == FRIT_OP_SUB) node = node->operands[0]->node;
    frit_dtype to = node->results->type.dtype;
    return node->op == FRIT_OP_CONVERT && frit_dtype_is(to, FRIT_FLOATS) &&
           frit_dtypes[node->operands[0]->type.dtype].size < frit_dtypes[to].size;
}

static void decide(frit_scheduler *scheduler, record *records, frit_value value) {
    frit_facts *facts = frit_facts_of(scheduler, value);
    record *own = &records[value->id];
    demand wanted = own->wanted;
    frit_family family = frit_node_family(value->node);
    if (family == FRIT_FAMILY_SOURCE) return;
    bool computes = !is_free(scheduler, value->node);
    /* Weights stay narrow, however many products and lookups use them. */
    if (facts->frozen && !wanted.wide && widens(value->node))
        wanted.repeated = wanted.when_running = false;
    int *fused_ops = wanted.root ? &records[wanted.root->id].fused_ops : &own->fused_ops;
    bool is_needed = facts->output || (!wanted.root && !wanted.in_memory) ||
                     needs_loops(value->node) ||
                     (computes && (wanted.in_memory || (facts->frozen && wanted.when_running)));
    bool is_too_much = *fused_ops >= MAX_FUSED_OPS || wanted.reshapes >= MAX_RESHAPES ||
                       (computes && wanted.copies > MAX_COPIES) ||
                       (computes && wanted.overlapped && value->node->op != FRIT_OP_PAD) ||
                       is_list_of_repeats(scheduler, value);
    bool is_in_parts = value->node->op == FRIT_OP_CONCAT &&
                       (wanted.repeated || value->node->operand_count > MAX_INLINE_PARTS);
    own->pinned =
        is_needed || is_in_parts || is_too_much || !frit_may(scheduler, FRIT_OPTIMIZE_INLINE);
    /* A pad only adds a guard, so it is its operand that should not be computed again. */
    facts->stored = own->pinned || (computes && wanted.repeated && value->node->op != FRIT_OP_PAD);
    if (!facts->stored) *fused_ops += (computes ? wanted.copies : 1) * depth_of_op(value->node);
}

static void walk_from_outputs(frit_scheduler *scheduler, record *records) {
    for (int n = scheduler->order.count - 1; n >= 0; n--) {
        const frit_node *node = scheduler->order.items[n];
        demand own = {.copies = 1, .when_running = true, .wide = true};
        if (is_computed(node)) {
            decide(scheduler, records, node->results);
            const frit_facts *facts = frit_facts_of(scheduler, node->results);
            own = facts->stored ? (demand){.root = node->results,
                                           .copies = 1,
                                           .when_running = !facts->frozen,
                                           .wide = true}
                                : records[node->results->id].wanted;
        }
        for (int i = 0; i < node->operand_count; i++)
            merge_demand(&records[node->operands[i]->id].wanted,
                         demand_on_operand(scheduler, node, own, i));
    }
}

/* ---- From the inputs ---- */

static int cost_of_op(const frit_plan *plan, const frit_node *node) {
    if (node->op == FRIT_OP_RESHAPE) return 1;
    if (frit_node_family(node) == FRIT_FAMILY_VIEW || frit_node_family(node) == FRIT_FAMILY_SOURCE)
        return 0;
    /* A change of width would narrow the vectors of every loop that it joined. */
    if (node->op == FRIT_OP_CONVERT && !frit_is_for_gpu(plan) &&
        frit_dtypes[node->operands[0]->type.dtype].size !=
            frit_dtypes[node->results->type.dtype].size)
        return COSTLY;
    return frit_ops[node->op].traits & FRIT_COSTLY ? COSTLY : 1;
}

static int capped(int64_t cost) {
    return cost > COSTLY ? COSTLY : (int)cost;
}

/* Streams are the tensors read that are as large as the result. */
static void measure(const frit_plan *plan, record *records, const frit_node *node) {
    record *own = &records[node->results->id];
    bool spreads = node->op == FRIT_OP_BROADCAST && !keeps_element_count(node);
    int64_t copies =
        frit_node_family(node) == FRIT_FAMILY_REDUCE ? capped(frit_reduced_terms(node)) : 1;
    own->cost = cost_of_op(plan, node);
    own->streams = node->op == FRIT_OP_INPUT || node->op == FRIT_OP_WEIGHT;
    for (int i = 0; i < node->operand_count; i++) {
        const record *operand = &records[node->operands[i]->id];
        own->cost = capped(own->cost + copies * (operand->cost + (copies > 1)));
        if (spreads) continue;
        own->streams = capped(own->streams + operand->streams);
        own->follows_reduction |= operand->follows_reduction;
    }
    if (frit_node_family(node) != FRIT_FAMILY_POINTWISE && node->op != FRIT_OP_RESHAPE &&
        node->op != FRIT_OP_TRANSPOSE && node->op != FRIT_OP_BROADCAST)
        own->follows_reduction = false;
}

/* What follows a reduction stays stored: in its epilogue it takes the place of the raw result. */
static void walk_from_inputs(frit_scheduler *scheduler, record *records) {
    for (int n = 0; n < scheduler->order.count; n++) {
        const frit_node *node = scheduler->order.items[n];
        for (int i = 0; i < node->result_count; i++) records[node->results[i].id].streams = 1;
        if (!is_computed(node)) continue;
        record *own = &records[node->results->id];
        frit_facts *facts = frit_facts_of(scheduler, node->results);
        measure(scheduler->plan, records, node);
        if (!own->pinned && own->cost <= MAX_CHEAP_OPS && own->streams <= 1 &&
            !own->follows_reduction)
            facts->stored = false;
        if (facts->stored) *own = (record){.streams = 1, .follows_reduction = needs_loops(node)};
    }
}

void frit_choose_stored(frit_scheduler *scheduler) {
    frit_arena *arena = frit_arena_child(scheduler->arena);
    record *records = FRIT_NEW(arena, record, scheduler->graph->value_count);
    gather_facts(scheduler);
    walk_from_outputs(scheduler, records);
    walk_from_inputs(scheduler, records);
    frit_store_crowded_values(scheduler);
    frit_arena_free(arena);
}
