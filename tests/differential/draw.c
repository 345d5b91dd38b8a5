#include "draw.h"

#include "graph/weights.h"
#include "ops/named.h"

const char *new_name(drawing *d, const char *stem) {
    return frit_format(d->arena, "s%d_%s%d", d->seed, stem, d->names++);
}

frit_expr constant(const drawing *d, int64_t value) {
    return frit_expr_index(d->graph->pool, value);
}

frit_expr_list shape_of(const drawing *d, frit_value x) {
    int rank = x->type.rank;
    return (frit_expr_list){FRIT_COPY(d->arena, frit_expr, x->type.shape, rank), rank, rank};
}

frit_value apply(drawing *d, const char *op, int count, const frit_value *operands,
                 frit_attributes attributes) {
    frit_value_list results = frit_build_named(d->graph, op, count, operands, &attributes);
    return results.count ? results.items[0] : NULL;
}

frit_value apply_to(drawing *d, const char *op, frit_value x, frit_attributes attributes) {
    return apply(d, op, 1, &x, attributes);
}

frit_value converted(drawing *d, frit_value x, frit_dtype dtype) {
    if (x->type.dtype == dtype) return x;
    return frit_emit(d->graph, FRIT_OP_CONVERT, 1, &x, &(frit_attributes){.dtype = dtype});
}

/* ---- Extents ---- */

int64_t size_in(const drawing *d, frit_expr extent, int round) {
    int64_t size;
    FRIT_ASSERT(d->graph->error, frit_expr_evaluate(extent, d->batch->sizes[round].items, &size));
    return size;
}

int64_t smallest_size(const drawing *d, frit_expr extent) {
    int64_t smallest = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++)
        if (size_in(d, extent, round) < smallest) smallest = size_in(d, extent, round);
    return smallest;
}

int64_t volume(const drawing *d, frit_extents shape) {
    int64_t product = 1;
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t largest = 1;
        for (int round = 0; round < ROUNDS; round++)
            if (size_in(d, shape.items[axis], round) > largest)
                largest = size_in(d, shape.items[axis], round);
        product *= largest;
    }
    return product;
}

frit_expr new_symbol(drawing *d, const int64_t sizes[ROUNDS]) {
    frit_expr symbol = frit_expr_symbol(d->graph->pool, new_name(d, "n"));
    for (int round = 0; round < ROUNDS; round++)
        FRIT_PUSH(d->arena, &d->batch->sizes[round], sizes[round]);
    FRIT_PUSH(d->arena, &d->symbols, symbol);
    return symbol;
}

/* An expression of a new symbol, whose sizes are chosen so that the expression has these. The
 * compiler then knows bounds or factors of the extent, as it does after a slice or a reshape. */
static frit_expr draw_formula(drawing *d, const int64_t wanted[ROUNDS]) {
    enum { AT_MOST, AT_LEAST, CLIPPED, LESS, MORE, QUOTIENT, REMAINDER, MULTIPLE };
    int64_t least = INT64_MAX, most = 0, factor = 8, sizes[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        if (wanted[round] < least) least = wanted[round];
        if (wanted[round] > most) most = wanted[round];
        while (wanted[round] % factor) factor /= 2;
    }
    int form = between(d->dice, AT_MOST, MULTIPLE), small = between(d->dice, 0, 3);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t size = wanted[round], spare = between(d->dice, 0, small);
        sizes[round] = (int64_t[]){[AT_MOST] = size + small + (size == most ? spare : 0),
                                   [AT_LEAST] = size == least ? size / (spare + 1) : size,
                                   [CLIPPED] = size ? size + small : spare,
                                   [LESS] = size + small,
                                   [MORE] = size - least,
                                   [QUOTIENT] = size * (small + 1) + spare,
                                   [REMAINDER] = size + (most + 1) * spare,
                                   [MULTIPLE] = size / factor}[form];
    }
    frit_expr symbol = new_symbol(d, sizes);
    switch (form) {
    case AT_MOST: return frit_expr_plus(frit_expr_min(symbol, constant(d, most + small)), -small);
    case AT_LEAST: return frit_expr_max(symbol, constant(d, least));
    case CLIPPED: return frit_expr_max(frit_expr_plus(symbol, -small), constant(d, 0));
    case LESS: return frit_expr_plus(symbol, -small);
    case MORE: return frit_expr_plus(symbol, least);
    case QUOTIENT: return frit_expr_over(symbol, small + 1);
    case REMAINDER: return frit_expr_modulo(symbol, most + 1);
    default: return frit_expr_times(symbol, factor);
    }
}

frit_expr new_extent(drawing *d, const int64_t sizes[ROUNDS]) {
    frit_expr extent = chance(d->dice, 50) ? new_symbol(d, sizes) : draw_formula(d, sizes);
    FRIT_PUSH(d->arena, &d->extents, extent);
    return extent;
}

frit_expr draw_stretching(drawing *d, frit_expr extent) {
    int64_t sizes[ROUNDS];
    int stretched = between(d->dice, 0, ROUNDS - 1);
    for (int round = 0; round < ROUNDS; round++)
        sizes[round] = round == stretched ? 1 : size_in(d, extent, round);
    return new_extent(d, sizes);
}

/* Around the widths of vectors and register tiles, and past blocks of depth and of rows. */
static const int64_t sizes[] = {1,   2,   3,   4,   5,    6,    7,    8,     9,    13, 15,
                                16,  17,  24,  31,  32,   33,   48,   64,    67,   97, 128,
                                131, 257, 613, 768, 1031, 2053, 4099, 16411, 70001};

int64_t draw_size(drawing *d, int64_t limit) {
    int fitting = 1;
    while (fitting < FRIT_COUNT(sizes) && sizes[fitting] <= limit) fitting++;
    if (chance(d->dice, 8)) return chance(d->dice, 25) ? 0 : 1;
    int lowest = fitting > 4 && chance(d->dice, 60) ? fitting - 4 : 0;
    return sizes[between(d->dice, lowest, fitting - 1)];
}

frit_expr draw_extent(drawing *d, int64_t limit) {
    if (!d->symbolic || chance(d->dice, 55)) return constant(d, draw_size(d, limit));
    if (d->extents.count > 0 && chance(d->dice, 50)) {
        frit_expr old = d->extents.items[between(d->dice, 0, d->extents.count - 1)];
        if (volume(d, (frit_extents){1, &old}) <= limit) return old;
    }
    int64_t drawn[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) drawn[round] = draw_size(d, limit);
    if (chance(d->dice, 30)) drawn[ROUNDS - 1] = chance(d->dice, 30) ? 0 : 1;
    return new_extent(d, drawn);
}

/* Axes take their turns in any order. Each but the last leaves room for the rest. */
frit_expr_list draw_shape(drawing *d, int rank, int64_t limit) {
    frit_expr_list shape = {FRIT_NEW(d->arena, frit_expr, rank), rank, rank};
    integer_list order = draw_permutation(d, rank);
    for (int i = 0; i < rank; i++) {
        int64_t share = limit;
        for (int later = i + 1; later < rank; later++) share /= share > 400 ? 12 : 3;
        frit_expr extent = shape.items[order.items[i]] = draw_extent(d, share);
        limit /= volume(d, (frit_extents){1, &extent});
    }
    return shape;
}

integer_list draw_permutation(drawing *d, int count) {
    integer_list order = {FRIT_NEW(d->arena, int64_t, count), count, count};
    for (int i = 0; i < count; i++) {
        int other = between(d->dice, 0, i);
        order.items[i] = order.items[other];
        order.items[other] = i;
    }
    return order;
}

integer_list draw_axes(drawing *d, int rank, int count) {
    integer_list axes = {0};
    for (int axis = 0; axis < rank; axis++)
        if (between(d->dice, 1, rank - axis) <= count - axes.count)
            FRIT_PUSH(d->arena, &axes, axis);
    return axes;
}

/* Complex values make long formulas, so a real graph has them only where it needs them. */
frit_dtype draw_dtype(drawing *d, unsigned kinds) {
    if (frit_dtype_is(d->dtype, FRIT_ANY) && kinds & FRIT_ANY) kinds &= FRIT_ANY;
    frit_dtype dtype = chance(d->dice, 85) ? d->dtype : FRIT_NO_DTYPE;
    while (!frit_dtype_is(dtype, kinds))
        dtype = (frit_dtype)between(d->dice, FRIT_BOOL, LAST_DRAWN_DTYPE);
    return dtype;
}

/* ---- Leaves ---- */

recipe draw_recipe(drawing *d, data_style style) {
    return (recipe){.seed = roll(d->dice), .style = style};
}

static frit_tensor filled(frit_arena *arena, frit_dtype dtype, frit_expr_list shape, recipe how) {
    int64_t extents[FRIT_MAX_RANK];
    for (int axis = 0; axis < shape.count; axis++)
        extents[axis] = shape.items[axis]->number.integer;
    frit_tensor tensor = frit_tensor_new(arena, dtype, shape.count, extents);
    fill_tensor(&tensor, how, 0);
    return tensor;
}

frit_value add_leaf(drawing *d, leaf_kind kind, frit_dtype dtype, frit_expr_list shape,
                    recipe how) {
    frit_graph *graph = d->graph;
    frit_attributes attributes = {.dtype = dtype, .shape = as_extents(shape)};
    if (!frit_type_is_static((frit_type){dtype, shape.count, shape.items})) kind = LEAF_INPUT;
    if (kind == LEAF_LITERAL && volume(d, attributes.shape) <= FRIT_MAX_LITERAL) {
        attributes.values = filled(d->arena, dtype, shape, how).data;
        return frit_emit(graph, FRIT_OP_LITERAL, 0, NULL, &attributes);
    }
    if (kind == LEAF_INPUT || kind == LEAF_LITERAL) {
        attributes.name = new_name(d, "input");
        leaf input = {frit_emit(graph, FRIT_OP_INPUT, 0, NULL, &attributes), how};
        FRIT_PUSH(d->arena, &d->batch->inputs, input);
        return input.value;
    }
    attributes.name = new_name(d, kind == LEAF_FROZEN ? "frozen" : "replaceable");
    frit_tensor data = filled(frit_weights_arena(graph->weights, graph->error), dtype, shape, how);
    frit_weights_insert(graph->weights, graph->error, attributes.name, &data)->replaceable =
        kind == LEAF_REPLACEABLE;
    leaf weight = {frit_emit(graph, FRIT_OP_WEIGHT, 0, NULL, &attributes), how};
    if (kind == LEAF_REPLACEABLE) FRIT_PUSH(d->arena, &d->batch->replaceable, weight);
    return weight.value;
}

static frit_value draw_plain_leaf(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    static const leaf_kind kinds[] = {LEAF_INPUT,  LEAF_INPUT,  LEAF_INPUT,       LEAF_INPUT,
                                      LEAF_FROZEN, LEAF_FROZEN, LEAF_REPLACEABLE, LEAF_LITERAL};
    leaf_kind kind = ONE_OF(d->dice, kinds);
    return add_leaf(d, kind, dtype, shape, draw_recipe(d, d->style));
}

/* Some are stored with their axes in another order. */
frit_value draw_leaf(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    if (shape.count < 2 || chance(d->dice, 80)) return draw_plain_leaf(d, dtype, shape);
    integer_list axes = draw_permutation(d, shape.count);
    frit_expr_list stored = {FRIT_NEW(d->arena, frit_expr, shape.count), shape.count, shape.count};
    for (int i = 0; i < shape.count; i++) stored.items[axes.items[i]] = shape.items[i];
    frit_value x = draw_plain_leaf(d, dtype, stored);
    return frit_emit(d->graph, FRIT_OP_TRANSPOSE, 1, &x,
                     &(frit_attributes){.axes = as_integers(axes)});
}

/* ---- Operands ---- */

void add_candidate(drawing *d, frit_value x) {
    FRIT_PUSH(d->arena, &d->values, (candidate){x, .used = false});
}

static frit_value use(candidate *old) {
    old->used = true;
    return old->value;
}

frit_value draw_operand(drawing *d, unsigned kinds, int rank) {
    frit_dtype dtype = draw_dtype(d, kinds);
    for (int i = d->values.count - 1; i >= 0; i--) {
        frit_type type = d->values.items[i].value->type;
        if (type.rank < rank || chance(d->dice, frit_type_is_empty(type) ? 70 : 15)) continue;
        frit_value x = use(&d->values.items[i]);
        bool suits = frit_dtype_is(type.dtype, kinds) && chance(d->dice, 85);
        return suits ? x : converted(d, x, dtype);
    }
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5};
    int drawn = ONE_OF(d->dice, ranks);
    frit_expr_list shape = draw_shape(d, drawn > rank ? drawn : rank, d->budget);
    leaf_kind kind = chance(d->dice, 90) ? LEAF_INPUT : LEAF_FROZEN;
    frit_value x = add_leaf(d, kind, dtype, shape, draw_recipe(d, d->style));
    FRIT_PUSH(d->arena, &d->values, (candidate){x, .used = true});
    return x;
}

static bool broadcasts_to(frit_type type, frit_expr_list shape) {
    if (type.rank > shape.count) return false;
    for (int axis = 0; axis < type.rank; axis++) {
        frit_expr extent = type.shape[axis];
        if (extent != shape.items[shape.count - type.rank + axis] && !frit_expr_is(extent, 1))
            return false;
    }
    return true;
}

static frit_value draw_old_partner(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    integer_list order = draw_permutation(d, d->values.count);
    for (int i = 0; i < order.count; i++) {
        candidate *old = &d->values.items[order.items[i]];
        if (broadcasts_to(old->value->type, shape)) return converted(d, use(old), dtype);
    }
    return draw_leaf(d, dtype, shape);
}

static frit_value draw_smaller_partner(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    frit_expr_list smaller = {0};
    for (int axis = between(d->dice, 0, shape.count ? shape.count - 1 : 0); axis < shape.count;
         axis++) {
        frit_expr extent = shape.items[axis];
        if (chance(d->dice, 35)) {
            extent =
                d->symbolic && chance(d->dice, 50) ? draw_stretching(d, extent) : constant(d, 1);
        }
        FRIT_PUSH(d->arena, &smaller, extent);
    }
    return draw_leaf(d, dtype, smaller);
}

frit_value draw_partner(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    int kind = between(d->dice, 0, 99);
    if (kind < 35) return draw_old_partner(d, dtype, shape);
    if (kind < 60) return draw_leaf(d, dtype, shape);
    if (kind < 85) return draw_smaller_partner(d, dtype, shape);
    return add_leaf(d, LEAF_LITERAL, dtype, (frit_expr_list){0}, draw_recipe(d, DATA_NOTABLE));
}

frit_value draw_shaped(drawing *d, frit_dtype dtype, frit_expr_list shape) {
    if (chance(d->dice, 60)) return draw_leaf(d, dtype, shape);
    frit_attributes stretched = {.given = FRIT_HAS(SHAPE), .shape = as_extents(shape)};
    return apply_to(d, "broadcast", draw_partner(d, dtype, shape), stretched);
}
