/* The rules for writes to inputs, calls to the host, and extents that depend on data. */
#include <string.h>

#include "frit/host.h"
#include "graph/externals.h"
#include "rules.h"

static const frit_attributes none = {0};

/* An input that `x` may well be computed from, or else a new one that it is made to depend on. */
static frit_value input_like(drawing *d, frit_value *x) {
    for (int i = d->graph->inputs.count - 1; i >= d->first_input; i--) {
        frit_value input = d->graph->inputs.items[i].value;
        if (frit_type_equal(input->type, (*x)->type)) return input;
    }
    frit_value input =
        add_leaf(d, LEAF_INPUT, (*x)->type.dtype, shape_of(d, *x), draw_recipe(d, d->style));
    *x = apply(d, frit_is_complex(*x) ? "add" : "maximum", 2, (frit_value[]){input, *x}, none);
    return input;
}

/* A copy goes through a view at times: one that is undone, or one that makes it a scatter. */
frit_value draw_write(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    frit_value input = input_like(d, &x);
    if (strcmp(r->op, "copy") == 0 && chance(d->dice, 50)) {
        x = apply_to(d, "transpose", x, none);
        input = apply_to(d, "transpose", input, none);
        frit_expr_list shape = shape_of(d, x);
        if (shape.count) shape.items[0] = frit_expr_over(shape.items[0], 2);
        frit_attributes half = {.given = HAS(SHAPE), .shape = as_extents(shape)};
        if (chance(d->dice, 50)) {
            x = apply_to(d, "slice", x, half);
            input = apply_to(d, "slice", input, half);
        }
    }
    return apply(d, r->op, 2, (frit_value[]){x, input}, none);
}

frit_value draw_use(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 0);
    apply_to(d, r->op, x, none);
    return NULL;
}

static frit_value reduced(drawing *d, frit_value x, frit_attributes along) {
    return apply_to(d, frit_is_complex(x) ? "sum" : "max", x, along);
}

frit_value draw_item(drawing *d, const rule *r) {
    frit_attributes keep = {.given = HAS(KEEP_AXES), .keep_axes = true};
    return apply_to(d, r->op, reduced(d, draw_operand(d, r->kinds, 0), keep), none);
}

/* ---- The one external op, whose result is its operand. The oracle and host/host.c know that. ----
 */

static void same_type(frit_invocation *call, int count, const frit_value *operands, void *data) {
    (void)count, (void)data;
    frit_invocation_add_result(call, frit_type_text(call->graph->arena, operands[0]->type));
}

static void same_elements(frit_invocation *call, void *data) {
    (void)data;
    size_t bytes = frit_tensor_bytes(&call->tensors[1]);
    if (bytes) memcpy(frit_invocation_data(call, 1), frit_invocation_data(call, 0), bytes);
}

frit_value draw_external(drawing *d, const rule *r) {
    if (!frit_external_find(d->graph, "same"))
        frit_external_register(
            d->graph,
            (frit_external){.name = "same", .rule = same_type, .function = same_elements});
    frit_attributes name = {.given = HAS(NAME), .name = "same"};
    return apply_to(d, r->op, draw_operand(d, r->kinds, 0), name);
}

/* ---- Extents that depend on data ---- */

/* The last `size` positions along an axis, by `compress` or by `nonzero`. */
static frit_value masked(drawing *d, const rule *r, frit_value x, frit_value size,
                         frit_attributes along) {
    frit_attributes line = {.given = HAS(SHAPE), .shape = {1, &x->type.shape[along.axis]}};
    frit_value countdown = apply_to(d, "flip", apply(d, "iota", 0, NULL, line), none);
    frit_value mask = apply(d, "less", 2, (frit_value[]){countdown, size}, none);
    if (strcmp(r->op, "compress") == 0) return apply(d, r->op, 2, (frit_value[]){x, mask}, along);
    frit_value found =
        apply_to(d, r->op, mask, (frit_attributes){.given = HAS(NAME), .name = along.name});
    line.shape.items = found->type.shape;
    along.given = HAS(AXIS);
    return apply(d, "take", 2, (frit_value[]){x, apply_to(d, "reshape", found, line)}, along);
}

/* The size is the extent of an input, so that the batch knows what will be read. */
static frit_value truncated(drawing *d, const rule *r, frit_value x, int axis) {
    frit_expr bound = x->type.shape[axis];
    int64_t sizes[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        sizes[round] = between(d->dice, 0, (int)size_in(d, bound, round) + 1);
    frit_attributes asked = {.given = HAS(VALUE), .value = new_symbol(d, sizes)};
    frit_value size = apply(d, "extent", 0, NULL, asked);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t most = size_in(d, bound, round);
        FRIT_PUSH(d->arena, &d->batch->sizes[round], sizes[round] < most ? sizes[round] : most);
    }
    frit_attributes along = {
        .given = HAS(AXIS) | HAS(NAME), .axis = axis, .name = new_name(d, "kept")};
    if (strcmp(r->op, "dynamic_truncate") == 0)
        return apply(d, r->op, 2, (frit_value[]){x, size}, along);
    if (strcmp(r->op, "read_extent") != 0) return masked(d, r, x, size, along);
    frit_expr_list shape = shape_of(d, x);
    shape.items[axis] = frit_expr_symbol(d->graph->pool, along.name);
    frit_attributes reading = {
        .given = HAS(VALUE) | HAS(BOUND), .value = shape.items[axis], .bound = bound};
    apply_to(d, r->op, size, reading);
    return apply_to(d, "slice", x,
                    (frit_attributes){.given = HAS(SHAPE), .shape = as_extents(shape)});
}

/* No input can have the extent that is read, so the result is padded back before other rules see
 * it. On the way there is something of that extent to be stored. */
frit_value draw_truncation(drawing *d, const rule *r) {
    frit_value x = draw_operand(d, r->kinds, 1);
    int axis = between(d->dice, 0, x->type.rank - 1);
    frit_value kept = truncated(d, r, x, axis);
    frit_attributes along = {.given = HAS(AXIS) | HAS(KEEP_AXES), .axis = axis, .keep_axes = true};
    kept = apply(d, "mul", 2, (frit_value[]){kept, apply_to(d, "abs", kept, none)}, none);
    kept = apply(d, "sub", 2, (frit_value[]){kept, reduced(d, kept, along)}, none);
    frit_expr_list high = shape_of(d, x);
    for (int i = 0; i < high.count; i++)
        high.items[i] = frit_expr_sub(high.items[i], kept->type.shape[i]);
    return apply_to(d, "pad", kept,
                    (frit_attributes){.given = HAS(HIGH), .high = as_extents(high)});
}
