/* Derivatives of a graph that has been drawn, which become further values of it. */
#include <string.h>

#include "derive/derive.h"
#include "graph/readings.h"
#include "rules.h"

enum { MOST_INPUTS = 3 };

typedef struct request {
    drawing *d;
    bool is_reverse;
    frit_value y;
    frit_value_list xs, seeds, results;
} request;

static bool is_float(frit_value x) {
    return frit_dtype_is(x->type.dtype, FRIT_FLOATS);
}

static bool is_listed(frit_value_list list, frit_value x) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == x) return true;
    return false;
}

/* Goes back from y by floats, mostly as far as a leaf. */
static frit_value draw_ancestor(drawing *d, frit_value y) {
    for (int misses = 0; y->node->operand_count && misses < 8;) {
        frit_value x = y->node->operands[between(d->dice, 0, y->node->operand_count - 1)];
        bool goes_on = frit_dtype_is(x->type.dtype, FRIT_FRACTIONS);
        misses += !goes_on;
        if (goes_on) y = x;
        if (goes_on && chance(d->dice, 5)) break;
    }
    return y;
}

/* Its seed is an input, and no input can have an extent that depends on data. */
static bool suits(const drawing *d, frit_value x) {
    return is_float(x) && !frit_is_literal(x) && !frit_value_awaits(x) &&
           x->type.rank <= MOST_AXES && volume(d, frit_shape_of(x)) <= 4 * d->budget;
}

static frit_value draw_like(drawing *d, frit_value x) {
    return draw_leaf(d, x->type.dtype, shape_of(d, x));
}

static void differentiate(void *data) {
    request *r = data;
    frit_values y = {1, &r->y}, xs = {r->xs.count, r->xs.items};
    r->results = r->is_reverse ? frit_derive_vjp(r->d->graph, y, r->seeds.items, xs)
                               : frit_derive_jvp(r->d->graph, y, xs, r->seeds.items);
}

/* Only a bitcast, a `while` or an external op on the way may have it refused. */
static void add_derivative(drawing *d, frit_value y) {
    request r = {d, chance(d->dice, 70), y, {0}, {0}, {0}};
    for (int i = 0; i < MOST_INPUTS; i++) {
        frit_value x = draw_ancestor(d, y);
        if (x != y && suits(d, x) && !is_listed(r.xs, x)) FRIT_PUSH(d->arena, &r.xs, x);
    }
    if (!r.xs.count) return;
    for (int i = 0; i < (r.is_reverse ? 1 : r.xs.count); i++)
        FRIT_PUSH(d->arena, &r.seeds, draw_like(d, r.is_reverse ? y : r.xs.items[i]));
    frit_error *error = d->graph->error;
    if (!frit_try(error, differentiate, &r)) {
        if (!strstr(error->message, "`stop_gradient`"))
            frit_raise_within(error, "in a derivative: ");
        frit_error_clear(error);
    }
    for (int i = 0; i < r.results.count; i++) add_candidate(d, r.results.items[i]);
}

void draw_derivatives(drawing *d) {
    for (int orders = chance(d->dice, 15) ? 2 : 1; orders > 0; orders--) {
        int last = d->values.count - 1;
        while (last >= 0 && !is_float(d->values.items[last].value)) last--;
        if (last >= 0) add_derivative(d, d->values.items[last].value);
    }
}
