/* What a branch or a loop asks of its operands and regions, and the types that it gives. */
#include "graph/control.h"

#include <inttypes.h>

#include "graph/readings.h"

#define REFUSE(graph, ...) frit_raise((graph)->error, FRIT_ERROR_ARGUMENT, __VA_ARGS__)

int frit_carried_count(const frit_node *node) {
    if (node->op == FRIT_OP_WHILE) return node->region->outputs.count - 1;
    return node->op == FRIT_OP_LOOP ? (int)node->attributes.carried : 0;
}

static frit_type input_type(const frit_graph *region, int input) {
    return region->inputs.items[input].value->type;
}

static frit_type output_type(const frit_graph *region, int output) {
    return region->outputs.items[output].value->type;
}

bool frit_input_is_sliced(const frit_node *node, int input) {
    return node->op == FRIT_OP_LOOP && input >= node->attributes.carried &&
           node->operands[input]->type.rank > input_type(node->region, input).rank;
}

bool frit_region_guards(const frit_node *node, const frit_graph *region, frit_expr condition) {
    return node->op == FRIT_OP_BRANCH || frit_extent_awaits(region, condition) >= 0;
}

frit_node frit_guard_node(const frit_node *node, frit_requirement requirement) {
    return (frit_node){.op = FRIT_OP_CHECK,
                       .attributes = {.given = FRIT_HAS(MESSAGE), .message = requirement.message},
                       .origin = node->origin};
}

frit_expr frit_known_condition(frit_value condition) {
    const frit_node *node = condition->node;
    frit_pool *pool = node->graph->pool;
    if (node->op == FRIT_OP_EXTENT)
        return frit_expr_ne(node->attributes.value, frit_expr_index(pool, 0));
    if (node->op != FRIT_OP_LITERAL) return NULL;
    return frit_expr_bool(
        pool, frit_number_load(condition->type.dtype, node->attributes.values, 0).integer != 0);
}

/* ---- Checks ---- */

static frit_expr are_alike(frit_pool *pool, frit_type a, frit_type b) {
    frit_expr alike = frit_expr_bool(pool, a.dtype == b.dtype && a.rank == b.rank);
    for (int axis = 0; axis < a.rank && a.rank == b.rank; axis++)
        alike = frit_expr_and(alike, frit_expr_eq(a.shape[axis], b.shape[axis]));
    return alike;
}

static void check_condition(frit_graph *graph, const char *role, frit_type type) {
    if (type.rank || (type.dtype != FRIT_BOOL && type.dtype != FRIT_I64))
        REFUSE(graph, "%s is %s, and should be bool[] or i64[]", role,
               frit_type_text(graph->arena, type));
}

static void check_input(frit_graph *graph, const frit_node *node, const frit_graph *region,
                        int input) {
    int operand = input + frit_first_passed(node);
    frit_type given = node->operands[operand]->type, taken = input_type(region, input);
    const char *text = frit_type_text(graph->arena, given);
    if (frit_input_is_sliced(node, input)) {
        frit_infer_require(graph, node, frit_expr_eq(given.shape[0], node->attributes.length),
                           frit_format(graph->arena, "operand %d is %s, and should have %s slices",
                                       operand, text,
                                       frit_expr_text(graph->arena, node->attributes.length)));
        given = (frit_type){given.dtype, given.rank - 1, given.shape + 1};
    }
    if (!frit_type_equal(given, taken))
        REFUSE(graph, "operand %d is %s, and the region takes %s", operand, text,
               frit_type_text(graph->arena, taken));
}

/* A region's memory cannot grow while it runs. */
static void check_bounded(frit_graph *graph, const frit_node *reading) {
    frit_expr most = frit_extent_ceiling(reading->graph, reading->attributes.value);
    if (most->range.min >= FRIT_MAX_ELEMENTS)
        frit_raise(
            graph->error, FRIT_ERROR_UNSUPPORTED,
            "an extent that its region reads from data needs a bound, and that of %s has none",
            reading->origin ? reading->origin : reading->attributes.value->name);
}

static void check_ports(frit_graph *graph, const frit_node *node, const frit_graph *region) {
    int passed = node->operand_count - frit_first_passed(node);
    if (region->inputs.count != passed)
        REFUSE(graph, "it passes %d operand%s, and the region takes %d", passed,
               passed == 1 ? "" : "s", region->inputs.count);
    for (int i = 0; i < passed; i++) check_input(graph, node, region, i);
    for (int i = 0; i < region->readings.count; i++)
        check_bounded(graph, region->readings.items[i]);
    for (int i = 0; i < region->outputs.count; i++)
        if (frit_value_awaits(region->outputs.items[i].value))
            REFUSE(graph, "output %d is %s, whose extent the region reads and keeps to itself", i,
                   frit_type_text(graph->arena, output_type(region, i)));
}

/* Memory for a result is planned whether or not a region runs. */
static frit_type checked_result(frit_graph *graph, const frit_node *node, frit_type type) {
    const char *text = frit_type_text(graph->arena, type);
    if (type.rank > FRIT_MAX_RANK)
        frit_raise(graph->error, FRIT_ERROR_UNSUPPORTED, "a result has more than %d axes",
                   FRIT_MAX_RANK);
    for (int axis = 0; axis < type.rank; axis++)
        frit_infer_require(graph, node,
                           frit_expr_le(frit_expr_index(graph->pool, 0), type.shape[axis]),
                           frit_format(graph->arena, "%s has a negative extent", text));
    frit_infer_check_size(graph, type);
    return type;
}

/* ---- Results ---- */

/* Extents may differ if the symbols say which region is taken. */
static frit_type either_type(frit_graph *graph, const frit_node *node, int result) {
    frit_type a = output_type(node->region, result),
              b = output_type(node->region->otherwise, result);
    frit_expr taken = frit_known_condition(node->operands[0]);
    bool may_differ = taken && a.dtype == b.dtype && a.rank == b.rank;
    if (!may_differ)
        frit_infer_require(
            graph, node, are_alike(graph->pool, a, b),
            frit_format(graph->arena, "output %d is %s in one region, and %s in the other", result,
                        frit_type_text(graph->arena, a), frit_type_text(graph->arena, b)));
    frit_expr *shape = FRIT_COPY(graph->arena, frit_expr, a.shape, a.rank);
    for (int axis = 0; axis < a.rank && may_differ; axis++)
        shape[axis] = frit_expr_select(taken, a.shape[axis], b.shape[axis]);
    return (frit_type){a.dtype, a.rank, shape};
}

static frit_type carried_type(frit_graph *graph, const frit_node *node, int result) {
    frit_type before = input_type(node->region, result);
    frit_type after = output_type(node->region, result + frit_first_yielded(node));
    frit_infer_require(graph, node, are_alike(graph->pool, before, after),
                       frit_format(graph->arena, "carried value %d starts as %s, and becomes %s",
                                   result, frit_type_text(graph->arena, before),
                                   frit_type_text(graph->arena, after)));
    return before;
}

static frit_type stacked_type(frit_graph *graph, const frit_node *node, int result) {
    frit_type slice = output_type(node->region, result);
    frit_expr *shape = FRIT_NEW(graph->arena, frit_expr, slice.rank + 1);
    shape[0] = node->attributes.length;
    for (int axis = 0; axis < slice.rank; axis++) shape[axis + 1] = slice.shape[axis];
    return (frit_type){slice.dtype, slice.rank + 1, shape};
}

static void check_counts(frit_graph *graph, const frit_node *node) {
    const frit_graph *region = node->region;
    int outputs = region->outputs.count - frit_first_yielded(node);
    if (node->op == FRIT_OP_BRANCH && region->otherwise->outputs.count != outputs)
        REFUSE(graph, "one region has %d output%s, and the other %d", outputs,
               outputs == 1 ? "" : "s", region->otherwise->outputs.count);
    if (outputs < 0) REFUSE(graph, "the region must give the next condition");
    int64_t carried =
        node->op == FRIT_OP_LOOP ? node->attributes.carried : frit_carried_count(node);
    if (carried < 0 || carried > region->inputs.count || carried > outputs)
        REFUSE(graph, "it cannot carry %" PRId64 " of %d inputs to %d outputs", carried,
               region->inputs.count, outputs);
}

frit_types frit_infer_control(frit_graph *graph, const frit_node *node) {
    check_counts(graph, node);
    FRIT_EACH_REGION(region, node) check_ports(graph, node, region);
    if (node->op == FRIT_OP_LOOP) {
        checked_result(graph, node, (frit_type){FRIT_I64, 1, &node->attributes.length});
    } else {
        check_condition(graph, "the condition", node->operands[0]->type);
    }
    if (node->op == FRIT_OP_WHILE)
        check_condition(graph, "the next condition", output_type(node->region, 0));
    int count = node->region->outputs.count - frit_first_yielded(node);
    frit_type *types = FRIT_NEW(graph->arena, frit_type, count);
    for (int r = 0; r < count; r++)
        types[r] = checked_result(graph, node,
                                  node->op == FRIT_OP_BRANCH     ? either_type(graph, node, r)
                                  : r < frit_carried_count(node) ? carried_type(graph, node, r)
                                                                 : stacked_type(graph, node, r));
    return (frit_types){count, types};
}
