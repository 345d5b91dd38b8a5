/* The counts are of what a plan asks for: neither the padding of a tile nor a second reading of a
 * panel adds to them. */
#include "schedule/account.h"

#include <math.h>

#include "graph/externals.h"

typedef struct audit {
    const frit_plan *plan;
    const int64_t *sizes; /* NULL if they are not known */
    bool lists_views;
    frit_table *first_writers; /* by node */
    const frit_step *step;
    frit_account account;
    frit_arena *arena;  /* for one step */
    frit_table touched; /* how many elements, by whole buffer */
    FRIT_LIST(const frit_buffer *) buffers;
} audit;

static double size_of(const audit *job, frit_expr extent) {
    int64_t size;
    return frit_expr_evaluate(extent, job->sizes, &size) ? (double)size : 0;
}

/* The iterations of those counters whose bits are in `variables`. */
static double iterations(const audit *job, const frit_axes *counters, uint64_t variables) {
    double count = 1;
    for (int i = 0; i < counters->count; i++)
        if (counters->items[i]->variables & variables)
            count *= size_of(job, counters->items[i]->extent);
    return count;
}

/* ---- Flops and bytes ---- */

typedef enum access { READ, WRITTEN, ACCESS_COUNT } access;

static void touch(audit *job, const frit_buffer *buffer, access how, double elements) {
    double *count = frit_table_find_pointer(&job->touched, buffer->whole);
    if (!count) {
        count = FRIT_NEW(job->arena, double, ACCESS_COUNT);
        frit_table_put_pointer(&job->touched, buffer->whole, count);
        FRIT_PUSH(job->arena, &job->buffers, buffer->whole);
    }
    count[how] += elements;
}

static void add_flops(audit *job, frit_dtype dtype, double count) {
    if (!frit_dtype_is(dtype, FRIT_FLOATS)) return;
    job->account.flops += count;
    job->account.single_flops += dtype == FRIT_F64 ? 2 * count : count;
}

static int flops_of(frit_scalar_op op) {
    switch (op) {
    case FRIT_SCALAR_MULADD:
    case FRIT_SCALAR_FMA: return 2;
    case FRIT_SCALAR_ADD:
    case FRIT_SCALAR_SUB:
    case FRIT_SCALAR_MUL:
    case FRIT_SCALAR_DIV:
    case FRIT_SCALAR_MIN:
    case FRIT_SCALAR_MAX:
    case FRIT_SCALAR_SQRT: return 1;
    default: return frit_scalar_is_function(op);
    }
}

/* Each part of an expression is needed once for each value of the counters in it. */
static void count_parts(audit *job, const frit_nest *nest, frit_table *seen, frit_expr a,
                        bool per_result) {
    if (!a || frit_table_find_pointer(seen, a)) return;
    frit_table_put_pointer(seen, a, a);
    double terms = iterations(job, &nest->reduced, a->variables);
    double results = iterations(job, &nest->axes, a->variables);
    if (a->op == FRIT_SCALAR_LOAD)
        touch(job, frit_plan_buffer_of(job->plan, a), READ, results * terms);
    if (per_result) results = iterations(job, &nest->axes, UINT64_MAX);
    add_flops(job, a->dtype, flops_of(a->op) * results * terms);
    for (int i = 0; i < a->count; i++) count_parts(job, nest, seen, a->operands[i], per_result);
}

static void count_nest(audit *job, const frit_nest *nest) {
    frit_table seen = {.arena = job->arena};
    double results = iterations(job, &nest->axes, UINT64_MAX);
    double terms = results * iterations(job, &nest->reduced, UINT64_MAX);
    bool reduces = nest->kind == FRIT_NEST_REDUCE || nest->kind == FRIT_NEST_PRODUCT;
    if (nest->kind == FRIT_NEST_PRODUCT)
        add_flops(job, nest->total->dtype, (nest->tile.pairs ? 4 : 2) * terms);
    if (nest->kind == FRIT_NEST_REDUCE || nest->kind == FRIT_NEST_SCAN)
        add_flops(job, nest->total->dtype, terms);
    count_parts(job, nest, &seen, nest->term, false);
    count_parts(job, nest, &seen, nest->factor, false);
    for (int i = 0; i < nest->stores.count; i++) {
        const frit_store *store = &nest->stores.items[i];
        count_parts(job, nest, &seen, store->value, true);
        touch(job, store->buffer, WRITTEN, reduces ? results : terms);
    }
    for (int i = 0; i < nest->host.buffers.count; i++)
        if (!nest->host.buffers.items[i]->is_room)
            touch(job, nest->host.buffers.items[i], READ, INFINITY);
}

static bool stays_in_step(const frit_buffer *buffer) {
    return buffer->storage == FRIT_IN_SCRATCH || buffer->storage == FRIT_IN_SHARED ||
           buffer->storage == FRIT_IN_PRIVATE;
}

static void count_bytes(audit *job) {
    for (int i = 0; i < job->buffers.count; i++) {
        const frit_buffer *buffer = job->buffers.items[i];
        if (stays_in_step(buffer)) continue;
        const double *touched = frit_table_find_pointer(&job->touched, buffer);
        double elements = 1;
        for (int axis = 0; axis < buffer->shape.count; axis++)
            elements *= size_of(job, buffer->shape.items[axis]);
        /* What a step reads of an input was there before it; of another buffer, it may be its own.
         */
        double moved = buffer->storage == FRIT_IN_INPUT
                           ? fmin(touched[READ], elements) + fmin(touched[WRITTEN], elements)
                           : fmin(touched[READ] + touched[WRITTEN], elements);
        job->account.bytes += moved * frit_dtypes[buffer->dtype].size;
    }
}

/* ---- Loops ---- */

static const char *extent_text(const audit *job, frit_expr extent) {
    if (job->sizes || frit_expr_is_constant(extent))
        return frit_format(job->arena, "%.0f", size_of(job, extent));
    return frit_format(job->arena, "(%s)", frit_expr_text(job->arena, extent));
}

static void print_extents(const audit *job, frit_text *text, const char *before,
                          const frit_axes *counters) {
    for (int i = 0; i < counters->count; i++) {
        if (!counters->items[i]->extent) continue;
        frit_text_print(text, "%s%s", before, extent_text(job, counters->items[i]->extent));
        before = "x";
    }
}

static const char *kind_of(const frit_nest *nest) {
    switch (nest->kind) {
    case FRIT_NEST_REDUCE: return "reduce";
    case FRIT_NEST_PRODUCT: return "product";
    case FRIT_NEST_SERIAL: return "serial";
    case FRIT_NEST_SORT: return "sort";
    case FRIT_NEST_SCAN: return "scan";
    case FRIT_NEST_CHECK: return "check";
    case FRIT_NEST_HOST: return "host";
    default:
        return nest->stores.count && nest->stores.items->buffer->packing.width ? "pack" : "map";
    }
}

static const char *describe_offer(const audit *job, const frit_attributes *offer) {
    frit_text text = {.arena = job->plan->arena};
    frit_types seen = frit_types_unpack(job->arena, offer->seen);
    frit_text_print(&text, "library %s of", offer->name);
    for (int i = 0; i < seen.count - 1; i++)
        for (int axis = 0; axis < seen.items[i].rank; axis++)
            frit_text_print(&text, "%s%s",
                            axis ? "x"
                            : i  ? ", "
                                 : " ",
                            extent_text(job, seen.items[i].shape[axis]));
    return frit_text_string(&text);
}

static const char *describe_loops(const audit *job) {
    const frit_host_call *call = &job->step->nests.items[0]->host;
    if (frit_call_is_offer(call)) return describe_offer(job, &call->node->attributes);
    frit_text text = {.arena = job->plan->arena};
    for (int n = 0; n < job->step->nests.count; n++) {
        const frit_nest *nest = job->step->nests.items[n];
        frit_text_print(&text, "%s%s", n ? ", " : "", kind_of(nest));
        print_extents(job, &text, " ", &nest->axes);
        print_extents(job, &text, " over ", &nest->reduced);
        if (nest->kind == FRIT_NEST_PRODUCT)
            frit_text_print(&text, " in %dx%d tiles", nest->tile.rows,
                            nest->tile.vectors * nest->tile.lanes);
    }
    return frit_text_string(&text);
}

/* ---- Ops ---- */

static void note_writers(audit *job, int count, frit_step *const *steps) {
    for (int s = count - 1; s >= 0; s--) {
        const frit_step *step = steps[s];
        for (int n = 0; n < step->nests.count; n++)
            for (int i = 0; i < step->nests.items[n]->stores.count; i++)
                frit_table_put_pointer(job->first_writers,
                                       step->nests.items[n]->stores.items[i].buffer->node, step);
    }
}

/* The operand of a concat that a part of its buffer holds; NULL for any other buffer. */
static frit_value part_held(const frit_buffer *buffer) {
    const frit_node *node = buffer->node;
    if (node->op != FRIT_OP_CONCAT || buffer->storage != FRIT_IN_WHOLE) return NULL;
    int64_t axis = node->attributes.axis;
    frit_expr start = frit_expr_index(node->graph->pool, 0);
    for (int i = 0; i < node->operand_count; i++) {
        frit_expr extent = node->operands[i]->type.shape[axis];
        if (start == buffer->origin.items[axis] && extent == buffer->shape.items[axis])
            return node->operands[i];
        start = frit_expr_add(start, extent);
    }
    return NULL;
}

typedef struct search {
    frit_table seen;
    frit_node_list found;
} search;

/* A step holds what its stores need, back to the values that other steps have stored. */
static void find_ops(const audit *job, search *state, const frit_node *node) {
    const frit_step *writer = frit_table_find_pointer(job->first_writers, node);
    frit_family family = frit_node_family(node);
    if ((writer && writer != job->step) || family == FRIT_FAMILY_SOURCE ||
        family == FRIT_FAMILY_HOST || node->region || frit_table_find_pointer(&state->seen, node))
        return;
    frit_table_put_pointer(&state->seen, node, node);
    bool is_in_parts = writer && node->op == FRIT_OP_CONCAT;
    for (int i = 0; i < node->operand_count && !is_in_parts; i++)
        find_ops(job, state, node->operands[i]->node);
    if (family != FRIT_FAMILY_VIEW || job->lists_views)
        FRIT_PUSH(job->plan->arena, &state->found, node);
}

static frit_node_list ops_of(const audit *job) {
    search state = {.seen = {.arena = job->arena}};
    frit_arena *arena = job->plan->arena;
    for (int n = 0; n < job->step->nests.count; n++) {
        const frit_nest *nest = job->step->nests.items[n];
        if (nest->kind == FRIT_NEST_HOST) FRIT_PUSH(arena, &state.found, nest->host.node);
        if (nest->kind == FRIT_NEST_CHECK)
            FRIT_PUSH(arena, &state.found, job->plan->faults.items[nest->fault]);
        for (int i = 0; i < nest->stores.count; i++) {
            const frit_buffer *buffer = nest->stores.items[i].buffer;
            frit_value part = part_held(buffer);
            if (part) find_ops(job, &state, part->node);
            find_ops(job, &state, buffer->node);
        }
    }
    return state.found;
}

static frit_nest_kind main_kind(const frit_step *step) {
    const frit_nest *main = step->nests.items[0];
    for (int n = 1; n < step->nests.count; n++)
        if (main->kind == FRIT_NEST_MAP || step->nests.items[n]->kind == FRIT_NEST_PRODUCT)
            main = step->nests.items[n];
    return main->kind;
}

static frit_account account_of(audit job, const frit_step *step) {
    job.step = step;
    job.arena = job.touched.arena = frit_arena_child(job.plan->arena);
    for (int n = 0; n < step->nests.count && job.sizes; n++) count_nest(&job, step->nests.items[n]);
    count_bytes(&job);
    job.account.kind = main_kind(step);
    job.account.loops = describe_loops(&job);
    job.account.ops = ops_of(&job);
    frit_arena_free(job.arena);
    return job.account;
}

/* A library does the arithmetic of the steps that it stands for, which follow it. */
static void credit_library(const frit_plan *plan, frit_account *accounts, int step) {
    const frit_host_call *call = &plan->all_steps.items[step]->nests.items[0]->host;
    for (int s = step + 1; frit_call_is_offer(call) && s < call->next_step; s++) {
        if (frit_call_is_offer(&plan->all_steps.items[s]->nests.items[0]->host)) continue;
        accounts[step].flops += accounts[s].flops;
        accounts[step].single_flops += accounts[s].single_flops;
    }
}

static frit_account *accounts_of(audit job) {
    const frit_plan *plan = job.plan;
    int count = plan->all_steps.count;
    job.first_writers = &(frit_table){.arena = plan->arena};
    note_writers(&job, plan->all_steps.count, plan->all_steps.items);
    note_writers(&job, plan->prepare.steps.count, plan->prepare.steps.items);
    frit_account *accounts = FRIT_NEW(plan->arena, frit_account, count);
    for (int s = 0; s < count; s++) accounts[s] = account_of(job, plan->all_steps.items[s]);
    return accounts;
}

frit_account *frit_plan_accounts(const frit_plan *plan, const int64_t *sizes) {
    audit job = {.plan = plan, .sizes = sizes ? sizes : &(int64_t){0}};
    frit_account *accounts = accounts_of(job);
    for (int s = 0; s < plan->all_steps.count; s++) credit_library(plan, accounts, s);
    return accounts;
}

frit_account *frit_plan_fusions(const frit_plan *plan) {
    return accounts_of((audit){.plan = plan, .lists_views = true});
}
