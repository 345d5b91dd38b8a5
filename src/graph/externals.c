#include "graph/externals.h"

#include "graph/print.h"

/* ---- Lists of types ---- */

void frit_types_append(frit_arena *arena, frit_pool *pool, frit_expr_list *list, frit_type type) {
    FRIT_PUSH(arena, list, frit_expr_index(pool, type.dtype));
    FRIT_PUSH(arena, list, frit_expr_index(pool, type.rank));
    for (int axis = 0; axis < type.rank; axis++) FRIT_PUSH(arena, list, type.shape[axis]);
}

frit_types frit_types_unpack(frit_arena *arena, frit_extents list) {
    FRIT_LIST(frit_type) types = {0};
    for (int at = 0; at < list.count;) {
        frit_type type = {(frit_dtype)list.items[at]->number.integer,
                          (int)list.items[at + 1]->number.integer, &list.items[at + 2]};
        FRIT_PUSH(arena, &types, type);
        at += 2 + type.rank;
    }
    return (frit_types){types.count, types.items};
}

frit_extents frit_types_seen(frit_arena *arena, const frit_node *node) {
    if (node->attributes.given & FRIT_HAS(SEEN)) return node->attributes.seen;
    frit_expr_list list = {0};
    for (int i = 0; i < node->operand_count; i++)
        frit_types_append(arena, node->graph->pool, &list, node->operands[i]->type);
    for (int i = 0; i < node->result_count; i++)
        frit_types_append(arena, node->graph->pool, &list, node->results[i].type);
    return (frit_extents){list.count, list.items};
}

/* ---- Shape rules ---- */

void frit_invocation_refuse(frit_invocation *call, const char *message) {
    if (!call->failed)
        frit_error_set(call->error, call->graph ? FRIT_ERROR_ARGUMENT : FRIT_ERROR_FAULT, "%s",
                       message);
    call->failed = true;
}

static frit_extents ask_rule(frit_graph *graph, const frit_external *external, int operand_count,
                             const frit_value *operands) {
    frit_invocation call = {.error = graph->error, .graph = graph};
    external->rule(&call, operand_count, operands, external->data);
    if (!call.declared.count) frit_invocation_refuse(&call, "its shape rule declared no result");
    if (call.failed)
        frit_graph_fail(graph, graph->error->status, "%s: %s", external->name,
                        graph->error->message);
    return (frit_extents){call.declared.count, call.declared.items};
}

/* The function trusts its rule, so no text may give it results of other types. */
static void check_stated_types(frit_graph *graph, const frit_external *external,
                               const frit_node *node) {
    const char *origin = graph->origin;
    graph->origin = node->origin;
    frit_attributes stated = {.given = FRIT_HAS(TYPES), .types = node->attributes.types};
    frit_attributes ruled = stated;
    ruled.types = ask_rule(graph, external, node->operand_count, node->operands);
    if (!frit_attributes_equal(&stated, &ruled)) {
        frit_text text = {.arena = graph->arena};
        frit_attributes_print(&text, &ruled);
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: the stated types differ from its rule's%s",
                        external->name, text.bytes);
    }
    graph->origin = origin;
}

/* ---- Registering ---- */

static frit_external *entry_for(frit_graph *graph, const char *name) {
    frit_externals *externals = graph->externals;
    frit_external *entry = frit_table_find_name(&externals->by_name, name);
    if (entry) return entry;
    entry = FRIT_NEW(graph->arena, frit_external, 1);
    entry->name = frit_format(graph->arena, "%s", name);
    frit_table_put_name(&externals->by_name, entry->name, entry);
    FRIT_PUSH(graph->arena, &externals->entries, entry);
    return entry;
}

static void check_name(const frit_graph *graph, const char *name) {
    if (frit_is_word(name)) return;
    frit_text quoted = {.arena = graph->arena};
    frit_text_quote(&quoted, name);
    frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "the name of an external op must be a word, not %s",
                    quoted.bytes);
}

void frit_external_register(frit_graph *graph, frit_external external) {
    check_name(graph, external.name);
    frit_external *entry = entry_for(graph, external.name);
    if (entry->function)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "the external op %s is already registered",
                        entry->name);
    external.name = entry->name;
    for (int i = 0; i < entry->unchecked.count; i++)
        check_stated_types(graph, &external, entry->unchecked.items[i]);
    *entry = external;
}

void frit_external_set_gradient(frit_graph *graph, const char *name, frit_gradient_rule *gradient) {
    check_name(graph, name);
    frit_external *entry = entry_for(graph, name);
    if (!entry->function || entry->gradient)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "the external op %s %s", name,
                        entry->gradient ? "already has a gradient rule" : "is not registered");
    entry->gradient = gradient;
}

void frit_external_note_use(const frit_node *node) {
    frit_external *entry = entry_for(node->graph, node->attributes.name);
    if (!entry->function) FRIT_PUSH(node->graph->arena, &entry->unchecked, node);
}

void frit_externals_copy(frit_graph *into, const frit_graph *graph) {
    for (int i = 0; i < graph->externals->entries.count; i++)
        if (graph->externals->entries.items[i]->function &&
            !frit_external_find(into, graph->externals->entries.items[i]->name))
            frit_external_register(into, *graph->externals->entries.items[i]);
}

const frit_external *frit_external_find(const frit_graph *graph, const char *name) {
    const frit_external *entry = frit_table_find_name(&graph->externals->by_name, name);
    return entry && entry->function ? entry : NULL;
}

const frit_external *frit_external_of(frit_error *error, const frit_node *node) {
    const frit_external *external = frit_external_find(node->graph, node->attributes.name);
    if (external) return external;
    frit_raise(error, FRIT_ERROR_ARGUMENT, "%s%sthe external op %s is not registered",
               FRIT_ORIGIN(node->origin), node->attributes.name);
}

/* ---- Building ---- */

const frit_node *frit_emit_external(frit_graph *graph, int operand_count,
                                    const frit_value *operands, frit_attributes attributes) {
    check_name(graph, attributes.name);
    frit_external *entry = entry_for(graph, attributes.name);
    bool is_stated = attributes.given & FRIT_HAS(TYPES);
    if (!is_stated && !entry->function)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "external: %s is not registered, so its `types` are needed", entry->name);
    if (!is_stated) attributes.types = ask_rule(graph, entry, operand_count, operands);
    const frit_node *node =
        frit_emit_node(graph, FRIT_OP_EXTERNAL, operand_count, operands, &attributes, NULL);
    if (is_stated && entry->function) check_stated_types(graph, entry, node);
    return node;
}
