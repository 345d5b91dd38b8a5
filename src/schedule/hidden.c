/* Columns that a mask hides. Where a banded product's result is set to -inf by a mask, as the
 * scores of causal attention are, each band stops at the last column that one of its rows can see.
 * The kernel finds that from the mask's data, so a mask may be computed, stored or given.
 *
 * That is sound if nothing comes of the columns beyond it. So their value is followed through the
 * step: -inf, then 0 after `exp`, until reductions and products ignore it. */
#include <math.h>

#include "schedule/scheduler.h"

typedef enum beyond { UNKNOWN, MINUS_INFINITY, ZERO } beyond;

/* A buffer whose last positions along one axis are not computed. */
typedef struct shortened {
    const frit_buffer *buffer;
    int axis;
    beyond value;
} shortened;

typedef struct trail {
    const frit_plan *plan;
    frit_expr columns; /* their extent */
    FRIT_LIST(shortened) buffers;
    frit_expr counter; /* of the columns, in the current nest */
    frit_table values; /* of that nest's expressions */
} trail;

static const shortened *find(const trail *path, frit_expr load) {
    for (int i = 0; i < path->buffers.count; i++)
        if (path->buffers.items[i].buffer->id == load->tag) return &path->buffers.items[i];
    return NULL;
}

/* ---- Values beyond the last column that is seen ---- */

static beyond value_of_constant(frit_expr a) {
    if (!frit_expr_is_constant(a) || !frit_dtype_is(a->dtype, FRIT_FLOATS)) return UNKNOWN;
    return a->number.real == -INFINITY ? MINUS_INFINITY : a->number.real == 0 ? ZERO : UNKNOWN;
}

static beyond value_of(trail *path, frit_expr a);

/* The value of `a`, if what it is combined with is one number for the whole row. Where that is not
 * finite, as when a row sees nothing, the row's first columns show it. */
static beyond beside(trail *path, frit_expr a, frit_expr other) {
    return frit_expr_uses(other, path->counter) ? UNKNOWN : value_of(path, a);
}

static beyond compute(trail *path, frit_expr a) {
    const frit_expr *parts = a->operands;
    switch (a->op) {
    case FRIT_SCALAR_LOAD: return find(path, a) ? find(path, a)->value : UNKNOWN;
    case FRIT_SCALAR_SUB:
        return beside(path, parts[0], parts[1]) == MINUS_INFINITY ? MINUS_INFINITY : UNKNOWN;
    case FRIT_SCALAR_EXP: return value_of(path, parts[0]) == MINUS_INFINITY ? ZERO : UNKNOWN;
    case FRIT_SCALAR_MUL:
        if (beside(path, parts[1], parts[0]) == ZERO) return ZERO;
        return beside(path, parts[0], parts[1]) == ZERO ? ZERO : UNKNOWN;
    case FRIT_SCALAR_DIV: return beside(path, parts[0], parts[1]) == ZERO ? ZERO : UNKNOWN;
    case FRIT_SCALAR_SELECT:
        return value_of(path, parts[1]) == value_of(path, parts[2]) ? value_of(path, parts[1])
                                                                    : UNKNOWN;
    default: return value_of_constant(a);
    }
}

static beyond value_of(trail *path, frit_expr a) {
    if (!frit_table_find_pointer(&path->values, a)) {
        beyond value = compute(path, a);
        frit_table_put_pointer(&path->values, a, FRIT_COPY(path->plan->arena, beyond, &value, 1));
    }
    return *(const beyond *)frit_table_find_pointer(&path->values, a);
}

/* ---- Following them ---- */

/* The one counter by which a nest reads the columns of shortened buffers, or NULL. */
static frit_expr find_columns(const trail *path, const frit_nest *nest, bool *agree) {
    frit_expr counter = NULL;
    for (int i = 0; i < nest->loads.count; i++) {
        frit_expr load = nest->loads.items[i];
        const shortened *source = find(path, load);
        if (!source) continue;
        frit_expr at = load->operands[source->axis + 1];
        *agree &= at->op == FRIT_SCALAR_VARIABLE && at->extent == path->columns &&
                  (!counter || at == counter) && frit_expr_is(load->operands[0], true);
        counter = at;
    }
    return counter;
}

static bool shorten(trail *path, const frit_store *store, frit_expr counter, beyond value) {
    int axis = frit_store_axis(store, counter);
    FRIT_PUSH(path->plan->arena, &path->buffers, (shortened){store->buffer, axis, value});
    return axis >= 0 && store->buffer->storage == FRIT_IN_SCRATCH;
}

static bool ignores_the_rest(trail *path, const frit_nest *nest) {
    if (nest->kind == FRIT_NEST_PRODUCT && !frit_expr_is_constant(nest->reduced.items[0]))
        return false;
    beyond term = value_of(path, nest->term);
    return (nest->combine == FRIT_OP_ADD && term == ZERO) ||
           (nest->combine == FRIT_OP_MAXIMUM && term == MINUS_INFINITY);
}

/* Whether a nest has a loop in common with the one before it, whole or in bands. */
static bool shares_loop(const frit_nest *nest, frit_expr counter) {
    return nest && counter->tag < nest->shared.loops + (nest->shared.band > 0);
}

/* A loop that is shared with a neighbour must go to its end, since that may need every column. */
static bool can_stop_early(trail *path, const frit_nest *nest, const frit_nest *next,
                           frit_expr counter) {
    path->counter = counter;
    path->values = (frit_table){.arena = path->plan->arena};
    if (counter->tag >= FRIT_FIRST_REDUCED_TAG) return ignores_the_rest(path, nest);
    bool can =
        nest->kind == FRIT_NEST_MAP && !shares_loop(nest, counter) && !shares_loop(next, counter);
    for (int i = 0; i < nest->stores.count && can; i++)
        can = shorten(path, &nest->stores.items[i], counter,
                      value_of(path, nest->stores.items[i].value));
    return can;
}

/* ---- The mask ---- */

static bool loads_before_the_step(const frit_plan *plan, frit_expr a, const frit_step *step) {
    frit_expr_list parts = {0};
    frit_expr_collect(plan->arena, a, FRIT_SCALAR_REGISTER, &parts);
    if (parts.count) return false;
    frit_expr_collect(plan->arena, a, FRIT_SCALAR_LOAD, &parts);
    for (int i = 0; i < parts.count; i++) {
        frit_nest_list writers = frit_plan_buffer_of(plan, parts.items[i])->writers;
        for (int w = 0; w < writers.count; w++)
            if (writers.items[w]->step == step) return false;
    }
    return true;
}

/* A condition, known before the step, under which a value is -inf if the rest of it is finite. */
static frit_expr when_hidden(const frit_plan *plan, frit_expr a, const frit_step *step) {
    frit_expr never = frit_expr_bool(plan->pool, false);
    const frit_expr *parts = a->operands;
    if (loads_before_the_step(plan, a, step)) return frit_expr_eq(a, frit_expr_real(a, -INFINITY));
    if (a->op == FRIT_SCALAR_MULADD) return when_hidden(plan, parts[2], step);
    if (a->op == FRIT_SCALAR_ADD)
        return frit_expr_or(when_hidden(plan, parts[0], step), when_hidden(plan, parts[1], step));
    if (a->op != FRIT_SCALAR_SELECT || !loads_before_the_step(plan, parts[0], step)) return never;
    return frit_expr_select(parts[0], when_hidden(plan, parts[1], step),
                            when_hidden(plan, parts[2], step));
}

/* Whether a product gives floats, has one axis of columns, and shares bands of its rows with the
 * next nest. */
static bool may_be_masked(const frit_nest *nest, frit_sharing shared) {
    return nest->kind == FRIT_NEST_PRODUCT && nest->stores.count == 1 && shared.band &&
           frit_dtype_is(nest->stores.items->value->dtype, FRIT_FLOATS) &&
           nest->tile.batch_axes == shared.loops &&
           nest->axes.count == shared.loops + nest->tile.row_axes + 1;
}

/* Tries the first of a step's last nests. */
static bool try_mask(const frit_plan *plan, frit_nest *const *nests, int count) {
    frit_nest *first = nests[0];
    frit_sharing shared = nests[1]->shared;
    if (!may_be_masked(first, shared)) return false;
    frit_expr *stops = FRIT_NEW(plan->arena, frit_expr, count);
    stops[0] = first->axes.items[first->axes.count - 1];
    frit_expr hidden = when_hidden(plan, first->stores.items->value, first->step);
    trail path = {.plan = plan, .columns = stops[0]->extent};
    bool can = frit_expr_uses(hidden, stops[0]) &&
               frit_expr_uses(hidden, first->axes.items[shared.loops]) &&
               shorten(&path, first->stores.items, stops[0], MINUS_INFINITY);
    for (int n = 1; n < count && can; n++) {
        stops[n] = find_columns(&path, nests[n], &can);
        if (can && stops[n])
            can = !frit_shares_less(frit_nests_shared(nests, n + 1), shared) &&
                  can_stop_early(&path, nests[n], n + 1 < count ? nests[n + 1] : NULL, stops[n]);
    }
    if (!can) return false;
    first->hidden = hidden;
    for (int n = 0; n < count; n++) nests[n]->stops_early = stops[n];
    return true;
}

void frit_find_hidden_columns(const frit_plan *plan, const frit_step *step) {
    for (int n = 0; n + 1 < step->nests.count && !plan->settings.strict; n++)
        if (try_mask(plan, step->nests.items + n, step->nests.count - n)) return;
}
