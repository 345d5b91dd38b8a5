/* The graph of a seed: a few steps, each of which applies an op to values from the steps before. */
#include "batch.h"

#include "openings.h"
#include "ops/named.h"

enum {
    MOST_STEPS = 9,
    MOST_STEPS_AFTER_OPENING = 2,
    DIFFERENTIATED = 33 /* percent of the graphs */
};

enum { MOST_COMPLEX = 8000 }; /* elements; a complex function is some hundred real ops to bound */

static void draw_character(drawing *d) {
    static const int64_t budgets[] = {60, 200, 600, 600, 2000, 2000, 8000, 8000, 40000, 150000};
    static const data_style styles[] = {DATA_PLAIN, DATA_PLAIN, DATA_WHOLE, DATA_EXTREME};
    d->budget = ONE_OF(d->dice, budgets);
    d->style = ONE_OF(d->dice, styles);
    d->symbolic = chance(d->dice, 35);
    d->dtype = chance(d->dice, 75) ? FRIT_F32 : FRIT_F64;
    if (chance(d->dice, 12)) d->dtype = chance(d->dice, 50) ? FRIT_F16 : FRIT_BF16;
    if (chance(d->dice, 25)) d->dtype = (frit_dtype)between(d->dice, FRIT_BOOL, FRIT_U64);
    if (chance(d->dice, 15)) d->dtype = chance(d->dice, 60) ? FRIT_C64 : FRIT_C128;
    if (frit_dtype_is(d->dtype, FRIT_KIND_COMPLEX) && d->budget > MOST_COMPLEX)
        d->budget = MOST_COMPLEX;
    if (frit_dtype_is(d->dtype, FRIT_BITS) && chance(d->dice, 50)) d->style = DATA_EXTREME;
}

/* The ops with loops or views of their own weigh at least this. The catalogue's many others would
 * crowd them out, so every second graph keeps to them. */
enum { CORE_WEIGHT = 4 };

/* Ops that do not take the graph's dtype are drawn less. */
static rule draw_rule(drawing *d) {
    for (;;) {
        rule r = find_rule(d->graph->error, between(d->dice, 0, frit_named_op_count() - 1));
        int weight = frit_dtype_is(d->dtype, r.kinds) ? 4 * r.weight : r.weight;
        if ((d->seed % 2 || r.weight >= CORE_WEIGHT) && between(d->dice, 1, 64) <= weight) return r;
    }
}

/* A result that has grown too large is left out, and so is dead. */
static void take_step(drawing *d, rule r) {
    d->graph->origin = new_name(d, "step");
    frit_value first = r.draw(d, &r);
    for (int i = 0; first && i < first->node->result_count; i++) {
        frit_value value = &first->node->results[i];
        if (value->type.rank <= MOST_AXES && volume(d, frit_shape_of(value)) <= 4 * d->budget)
            add_candidate(d, value);
    }
}

/* The steps that follow may well hide an error in its result, so that is often an output too. */
static void take_opening(drawing *d, const opening *start) {
    take_step(d, start->rule);
    if (d->values.count && chance(d->dice, 50)) d->values.items[d->values.count - 1].wanted = true;
}

static bool is_told_by_an_input(const frit_graph *graph, frit_expr symbol) {
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_type type = graph->inputs.items[i].value->type;
        for (int axis = 0; axis < type.rank; axis++)
            if (type.shape[axis] == symbol) return true;
    }
    return false;
}

/* A run learns each symbol's size from an input. */
static void tell_symbols(drawing *d) {
    for (int i = 0; i < d->symbols.count; i++)
        if (!is_told_by_an_input(d->graph, d->symbols.items[i]))
            add_leaf(d, LEAF_INPUT, FRIT_BOOL, (frit_expr_list){&d->symbols.items[i], 1, 1},
                     (recipe){0});
}

static void add_outputs(drawing *d, int cut) {
    for (int i = 0; i < d->values.count; i++) {
        candidate each = d->values.items[i];
        bool is_end = !each.used || each.wanted || i == d->values.count - 1;
        int copies = cut == UNCUT ? is_end + chance(d->dice, 12) : i == cut;
        while (copies-- > 0) frit_graph_add_output(d->graph, new_name(d, "output"), each.value);
    }
}

/* A later step may have taken a value only for its shape, or for a result that was left out. */
static void keep_alive(drawing *d, frit_value value) {
    frit_arena *scratch = frit_arena_child(d->arena);
    frit_node_list order = frit_graph_order(d->graph, scratch);
    bool is_live = false;
    for (int at = 0; at < order.count; at++) is_live |= order.items[at] == value->node;
    frit_arena_free(scratch);
    if (!is_live) frit_graph_add_output(d->graph, new_name(d, "output"), value);
}

/* One step of each graph is the op that its seed numbers, so that consecutive seeds leave none out.
 */
bool batch_add(batch *into, int seed, int cut) {
    frit_graph *graph = into->graph;
    dice rolls = {(uint64_t)seed, 0};
    drawing d = {.batch = into,
                 .graph = graph,
                 .arena = graph->arena,
                 .dice = &rolls,
                 .seed = seed,
                 .first_input = graph->inputs.count};
    draw_character(&d);
    const opening *start = choose_opening(&d);
    if (start) take_opening(&d, start);
    int steps = between(&rolls, 1, start ? MOST_STEPS_AFTER_OPENING : MOST_STEPS);
    int numbered = between(&rolls, 0, steps - 1);
    frit_value its_value = NULL;
    for (int step = 0; step < steps || d.values.count == 0; step++) {
        if (cut != UNCUT && cut < d.values.count) break;
        take_step(&d, step == numbered ? find_rule(graph->error, seed % frit_named_op_count())
                                       : draw_rule(&d));
        if (step == numbered && d.values.count > 0)
            its_value = d.values.items[d.values.count - 1].value;
    }
    bool is_whole = cut == UNCUT || cut >= d.values.count;
    if (chance(&rolls, DIFFERENTIATED) && is_whole && (!start || start->may_be_differentiated))
        draw_derivatives(&d);
    tell_symbols(&d);
    add_outputs(&d, cut);
    if (cut == UNCUT && its_value) keep_alive(&d, its_value);
    return cut < d.values.count;
}
