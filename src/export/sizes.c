/* What runtime/sizes.c does in frit, as generated code: no kernel sees sizes that break a
 * requirement or overflow. There is also a bound on the workspace. That can shrink as a size grows,
 * so the bound comes from arithmetic on intervals, and not from measuring at the largest sizes. */
#include "runtime/sizes.h"

#include <inttypes.h>

#include "export/shipment.h"
#include "graph/readings.h"
#include "runtime/program.h"
#include "scalar/interval.h"
#include "scalar/rewrite.h"

/* ---- The bound ---- */

typedef struct bound {
    frit_expr_list levels; /* as in a pile */
    frit_expr buffers, scratch;
} bound;

static frit_interval up_to_itself(frit_survey *survey, frit_expr leaf) {
    (void)survey;
    return (frit_interval){frit_expr_index(leaf->pool, 0), leaf};
}

/* Its symbols stand for the largest sizes. */
static bound bound_of(const frit_module *module) {
    frit_survey survey = {{.arena = module->arena}, up_to_itself};
    const frit_pile *pile = &module->run.largest;
    bound most = {.buffers = frit_interval_of(&survey, pile->bytes).high,
                  .scratch =
                      frit_interval_of(&survey, frit_most_scratch(module, &module->run)).high};
    for (int i = 0; i < pile->levels.count; i++)
        FRIT_PUSH(module->arena, &most.levels,
                  frit_interval_of(&survey, pile->levels.items[i]).high);
    return most;
}

int64_t frit_stated_limit(const frit_graph *graph, frit_expr symbol) {
    int64_t limit = -1;
    for (int i = 0; i < graph->requirements.count; i++) {
        frit_expr condition = graph->requirements.items[i].condition;
        if (condition->op != FRIT_SCALAR_LE || condition->operands[0] != symbol) continue;
        frit_expr largest = condition->operands[1];
        if (frit_expr_is_constant(largest) && (limit < 0 || largest->number.integer < limit))
            limit = largest->number.integer;
    }
    return limit;
}

/* Each level in turn becomes a number. */
static bool evaluate(frit_rewriter *levels, frit_expr a, const int64_t *sizes, int64_t *value) {
    return frit_expr_evaluate(frit_rewrite(levels, a), sizes, value) && *value <= FRIT_MAX_ELEMENTS;
}

static bool raise_to_most(const frit_module *module, const int64_t *sizes, frit_room_needed *most) {
    bound own = bound_of(module);
    frit_rewriter levels = frit_rewriter_new(module->arena, NULL, NULL);
    int64_t level, buffers, scratch;
    for (int i = 0; i < own.levels.count; i++) {
        if (!evaluate(&levels, own.levels.items[i], sizes, &level)) return false;
        frit_rewriter_map(&levels, frit_expr_register(module->pool, i, FRIT_INDEX, 1),
                          frit_expr_index(module->pool, level));
    }
    if (!evaluate(&levels, own.buffers, sizes, &buffers) ||
        !evaluate(&levels, own.scratch, sizes, &scratch))
        return false;
    if (buffers > most->buffers) most->buffers = buffers;
    if (scratch > most->scratch) most->scratch = scratch;
    return true;
}

bool frit_most_for_runs(const frit_shipment *shipment, frit_room_needed *most) {
    const frit_graph *graph = shipment->graph;
    frit_expr_list symbols = graph->pool->symbols;
    int64_t *sizes = FRIT_NEW(shipment->arena, int64_t, symbols.count);
    for (int tag = 0; tag < symbols.count; tag++) {
        if (frit_symbol_is_read(graph, symbols.items[tag])) continue;
        sizes[tag] = frit_stated_limit(graph, symbols.items[tag]);
        if (sizes[tag] < 0) return false;
    }
    for (int i = 0; i < shipment->editions.count; i++)
        if (!raise_to_most(shipment->editions.items[i].module, sizes, most)) return false;
    return true;
}

/* ---- Code ---- */

/* The values, each a name or a number, joined by commas. */
static const char *compute(frit_function *function, int count, const frit_expr *values) {
    frit_text list = {.arena = function->text.arena};
    frit_c_start_statement(function);
    for (int i = 0; i < count; i++) frit_listing_count(&function->listing, values[i]);
    for (int i = 0; i < count; i++)
        frit_text_print(
            &list, "%s%s", i ? ", " : "",
            (values[i]->count ? frit_c_named_value : frit_c_value)(function, values[i]));
    return frit_text_string(&list);
}

static void open_function(frit_function *function, const char *signature) {
    frit_text_print(&function->text, "static %s {\n    int overflowed = 0;\n", signature);
}

static void close_function(frit_function *function, const char *result) {
    frit_text_print(&function->text, "    return %s;\n}\n\n", result);
}

static void write_bound(frit_function *function, const frit_shipment *shipment) {
    open_function(function,
                  "int raise_to_most(const int64_t *size, int64_t *buffers, int64_t *scratch)");
    for (int i = 0; i < shipment->editions.count; i++) {
        bound most = bound_of(shipment->editions.items[i].module);
        frit_c_line(function, "{");
        function->indent++;
        frit_c_levels(function, &(frit_pile){.levels = most.levels});
        const char *buffers = compute(function, 1, &most.buffers);
        frit_c_line(function, "if (%s > *buffers) *buffers = %s;", buffers, buffers);
        const char *scratch = compute(function, 1, &most.scratch);
        frit_c_line(function, "if (%s > *scratch) *scratch = %s;", scratch, scratch);
        function->indent--;
        frit_c_line(function, "}");
    }
    close_function(function, "overflowed");
}

static void write_requirements(frit_function *function, const frit_graph *graph) {
    open_function(function, "const char *broken_rule(const int64_t *size, int epoch)");
    for (int i = 0; i < graph->requirements.count; i++) {
        const frit_requirement *rule = &graph->requirements.items[i];
        frit_c_line(function, "if (epoch == %d) {", frit_extent_epoch(graph, rule->condition));
        function->indent++;
        const char *holds = compute(function, 1, &rule->condition);
        frit_c_line(function, "if (overflowed) return OVERFLOWS;");
        frit_c_line(function, "if (!%s) return %s;", holds,
                    frit_c_string(function->text.arena, rule->message));
        function->indent--;
        frit_c_line(function, "}");
    }
    close_function(function, "NULL");
}

static void write_places(frit_text *text, frit_expr_list *extents, frit_type type) {
    frit_text_print(text, ", {%s", type.rank ? "" : "0");
    for (int axis = 0; axis < type.rank; axis++) {
        int place = 0;
        while (place < extents->count && extents->items[place] != type.shape[axis]) place++;
        if (place == extents->count) FRIT_PUSH(text->arena, extents, type.shape[axis]);
        frit_text_print(text, "%s%d", axis ? ", " : "", place);
    }
    frit_text_print(text, "}");
}

/* Returns the extents that the table refers to. */
static frit_expr_list write_ports(frit_text *text, const frit_shipment *shipment) {
    frit_expr_list extents = {0};
    frit_text_print(text, "static const frit_port ports[] = {\n");
    for (int i = 0; i < shipment->members.count; i++) {
        const frit_member *member = &shipment->members.items[i];
        frit_type type = member->port.value->type;
        frit_text_print(text, "    {%s, \"%s\", %d, %d, %d, %d",
                        frit_c_string(text->arena, member->port.name), frit_dtypes[type.dtype].name,
                        frit_dtypes[type.dtype].bits, frit_dtypes[frit_dtype_part(type.dtype)].size,
                        member->is_written, type.rank);
        write_places(text, &extents, type);
        write_places(text, &extents, frit_type_ceiling(shipment->graph, type));
        frit_text_print(text, "},\n");
    }
    frit_text_print(text, "    {0}};\n\nenum { PORT_COUNT = %d, EXTENT_COUNT = %d };\n\n",
                    shipment->members.count, extents.count);
    return extents;
}

static void write_extents(frit_function *function, const frit_graph *graph,
                          frit_expr_list extents) {
    open_function(function, "const char *find_extents(const int64_t *size, int64_t *extents)");
    frit_c_line(function, "const char *rule = broken_rule(size, 0);");
    frit_c_line(function, "if (rule) return rule;");
    frit_value_list shapes = frit_symbolic_shapes(graph);
    for (int i = 0; i < shapes.count; i++) {
        frit_type type = shapes.items[i]->type;
        const char *shape = compute(function, type.rank, type.shape);
        frit_c_line(function, "{ if (!is_shape(%d, (int64_t[]){%s})) return TOO_LARGE; }",
                    type.rank, shape);
    }
    for (int i = 0; i < extents.count; i++)
        frit_c_line(function, "extents[%d] = %s;", i, compute(function, 1, &extents.items[i]));
    close_function(function, "overflowed ? OVERFLOWS : NULL");
}

static void write_fault(frit_function *function, const frit_node *node) {
    frit_arena *arena = function->text.arena;
    const char *start =
        frit_format(arena, "%s%s%s: ", FRIT_ORIGIN(node->origin), frit_ops[node->op].name);
    if (node->op == FRIT_OP_CHECK) {
        frit_c_line(
            function, "say(message, %s);",
            frit_c_string(arena, frit_format(arena, "%s%s", start, node->attributes.message)));
    } else if (node->op == FRIT_OP_READ_EXTENT) {
        frit_expr symbol = node->attributes.value;
        frit_c_line(function, "say_symbols(message, broken_rule(size, %d), size, %d);",
                    frit_extent_epoch(function->module->graph, symbol), symbol->tag);
    } else {
        const frit_expr *extent = &node->operands[0]->type.shape[node->attributes.axis];
        frit_c_line(function, "say_index(message, %s, call->fault_value, %s);",
                    frit_c_string(arena, start), compute(function, 1, extent));
    }
}

static void write_faults(frit_function *function, const frit_edition *edition) {
    function->module = edition->module;
    open_function(function,
                  frit_format(function->text.arena,
                              "void explain_fault%s(char *message, const frit_call *call)",
                              edition->scope));
    frit_c_line(function, "const int64_t *size = call->sizes;");
    for (int i = 0; i < edition->plan->faults.count; i++) {
        frit_c_line(function, "if (call->fault == %d) {", i + 1);
        function->indent++;
        write_fault(function, edition->plan->faults.items[i]);
        function->indent--;
        frit_c_line(function, "}");
    }
    frit_text_print(&function->text, "}\n\n");
}

void frit_write_sizes(frit_text *text, const frit_shipment *shipment) {
    frit_prelude prelude = frit_prelude_scoped(text->arena, frit_target_named("portable"), "_any");
    frit_function function = frit_function_new(&prelude, shipment->editions.items[0].module);
    function.checks_overflow = true;
    write_requirements(&function, shipment->graph);
    write_extents(&function, shipment->graph, write_ports(text, shipment));
    write_bound(&function, shipment);
    for (int i = 0; i < shipment->editions.count; i++)
        write_faults(&function, &shipment->editions.items[i]);
    frit_text_print(text, "%s%s", frit_text_string(&prelude.text), function.text.bytes);
}
