/* A graph for Graphviz. With a plan, each step is a box around its ops. An op that several steps
 * compute is drawn in each, and an edge between boxes stands for a stored tensor. */
#include "graph/numeral.h"
#include "report/report.h"
#include "report/words.h"
#include "schedule/account.h"

#define SOURCE_STYLE ", fillcolor=\"#eceef1\""

/* The nodes that are drawn in one box, each with its name in the drawing. */
typedef struct box {
    frit_node_list nodes;
    frit_table names;
} box;

typedef struct drawing {
    frit_text *text;
    frit_arena *arena;
    const frit_account *fusions; /* by step of the run */
    FRIT_LIST(box *) boxes;
    frit_table homes;                    /* by node, the name of its first drawing */
    frit_table weights_behind, prepared; /* by node: its first weight; and itself, if it is so */
    frit_table copies;                   /* by output's port, the name of the copy that writes it */
    frit_text links;                     /* the edges that are not between ops, which go last too */
    int count;                           /* of the names so far */
} drawing;

static const char *new_name(drawing *on) {
    return frit_format(on->arena, "n%d", on->count++);
}

/* Even in an HTML label, Graphviz replaces \N and the like, and takes \\ for a backslash. */
static const char *label(const drawing *on, const char *string) {
    frit_text text = {.arena = on->arena};
    for (const char *at = frit_markup(on->arena, string); *at; at++)
        frit_text_print(&text, *at == '\\' ? "\\\\" : "%c", *at);
    return text.length ? text.bytes : " ";
}

/* ---- Nodes ---- */

/* The one number that a node stands for, or NULL. It is written in its users, with no edge. */
static const frit_node *scalar_behind(const frit_node *node) {
    if (node->op == FRIT_OP_BROADCAST) node = node->operands[0]->node;
    return node->op == FRIT_OP_LITERAL && !node->results[0].type.rank ? node : NULL;
}

static const char *title_of(const drawing *on, const frit_node *node) {
    bool has_name = node->attributes.name && *node->attributes.name;
    frit_text title = {.arena = on->arena};
    frit_text_print(&title, "%s", has_name ? node->attributes.name : frit_ops[node->op].name);
    bool has_numbers = node->op == FRIT_OP_LITERAL && scalar_behind(node);
    for (int i = 0; i < node->operand_count; i++)
        has_numbers |= scalar_behind(node->operands[i]->node) != NULL;
    for (int i = 0; has_numbers && i < (node->operand_count ? node->operand_count : 1); i++) {
        const frit_node *scalar =
            scalar_behind(node->operand_count ? node->operands[i]->node : node);
        frit_text_print(&title, i ? ", " : " ");
        if (scalar) frit_numeral_print(&title, scalar->attributes.dtype, scalar->attributes.values);
        if (!scalar) frit_text_print(&title, "\xc2\xb7"); /* a middle dot */
    }
    return title.bytes;
}

static void draw_shape(const drawing *on, const char *name, const char *title, const char *note,
                       const char *style) {
    frit_text_print(on->text, "%s [label=<%s", name, label(on, title));
    if (*note)
        frit_text_print(on->text, "<br/><font point-size=\"9\" color=\"#5d6675\">%s</font>",
                        label(on, note));
    frit_text_print(on->text, ">%s];\n", style);
}

static const char *style_of(const frit_node *node) {
    if (node->op == FRIT_OP_INPUT) return ", fillcolor=\"#fdf0c2\"";
    if (frit_node_family(node) == FRIT_FAMILY_SOURCE) return SOURCE_STYLE;
    return frit_node_family(node) == FRIT_FAMILY_VIEW ? ", style=\"rounded,dashed\"" : "";
}

static void draw_node(drawing *on, box *within, const frit_node *node) {
    const char *name = new_name(on);
    frit_text types = {.arena = on->arena};
    for (int i = 0; i < node->result_count; i++)
        frit_text_print(&types, "%s%s", i ? ", " : "",
                        frit_type_text(on->arena, node->results[i].type));
    draw_shape(on, name, title_of(on, node), frit_text_string(&types), style_of(node));
    FRIT_PUSH(on->arena, &within->nodes, node);
    frit_table_put_pointer(&within->names, node, name);
    if (!frit_table_find_pointer(&on->homes, node)) frit_table_put_pointer(&on->homes, node, name);
}

static box *new_box(drawing *on) {
    box *made = FRIT_NEW(on->arena, box, 1);
    made->names.arena = on->arena;
    FRIT_PUSH(on->arena, &on->boxes, made);
    return made;
}

/* What is computed once from frozen weights is drawn as a source, named after one of them. */
static void draw_prepared(drawing *on, const frit_node *node) {
    const frit_node *weight = frit_table_find_pointer(&on->weights_behind, node);
    const char *name = new_name(on), *type = frit_type_text(on->arena, node->results[0].type);
    draw_shape(on, name, weight ? weight->attributes.name : "constant",
               frit_format(on->arena, "prepared as %s", type), SOURCE_STYLE);
    frit_table_put_pointer(&on->homes, node, name);
}

/* Draws it here if no step has. */
static const char *home_of(drawing *on, const frit_node *node) {
    const char *home = frit_table_find_pointer(&on->homes, node);
    if (home) return home;
    if (frit_table_find_pointer(&on->prepared, node)) {
        draw_prepared(on, node);
    } else {
        draw_node(on, new_box(on), node);
    }
    return frit_table_find_pointer(&on->homes, node);
}

/* ---- Steps ---- */

static void open_cluster(drawing *on, const char *title, const char *style) {
    frit_text_print(on->text, "subgraph cluster_%s {\nlabel=<%s>; style=rounded; %s;\n",
                    new_name(on), title, style);
}

static const char *colours_of(frit_nest_kind kind) {
    switch (kind) {
    case FRIT_NEST_PRODUCT: return "color=\"#2667c9\"; bgcolor=\"#e9f0fb\"";
    case FRIT_NEST_REDUCE: return "color=\"#bd5a0c\"; bgcolor=\"#fcf0e4\"";
    case FRIT_NEST_MAP: return "color=\"#13805f\"; bgcolor=\"#e6f5ef\"";
    default: return "color=\"#7a6f9b\"; bgcolor=\"#f1eff7\"";
    }
}

/* A line for each nest. */
static const char *heading_of(const drawing *on, int step, const char *loops) {
    frit_text heading = {.arena = on->arena};
    frit_text_print(&heading, "<b>step %d</b><br align=\"left\"/>", step);
    int depth = 0;
    for (const char *at = label(on, loops); *at; at++) {
        depth += (*at == '(') - (*at == ')');
        bool ends_line = depth == 0 && at[0] == ',' && at[1] == ' ';
        frit_text_print(&heading, ends_line ? "<br align=\"left\"/>" : "%c", *at);
        at += ends_line;
    }
    return frit_format(on->arena, "%s<br align=\"left\"/>", heading.bytes);
}

/* Returns the name of what it drew for a step that has no ops, and so copies; or NULL. */
static const char *draw_step(drawing *on, int number) {
    const frit_account *fusion = &on->fusions[number];
    open_cluster(on, heading_of(on, number, fusion->loops), colours_of(fusion->kind));
    box *within = new_box(on);
    for (int i = 0; i < fusion->ops.count; i++)
        if (!scalar_behind(fusion->ops.items[i])) draw_node(on, within, fusion->ops.items[i]);
    const char *copy = within->nodes.count ? NULL : new_name(on);
    if (copy) frit_text_print(on->text, "%s [label=copy];\n", copy);
    frit_text_print(on->text, "}\n");
    return copy;
}

/* A copy into an input stands for the last write to that. */
static void link_store(drawing *on, const char *copy, const frit_plan *plan,
                       const frit_buffer *to) {
    bool is_input = to->storage == FRIT_IN_INPUT && to->node->op == FRIT_OP_INPUT;
    const frit_node *write = is_input ? frit_last_write(to->node->results) : NULL;
    if (to->storage == FRIT_IN_OUTPUT)
        frit_table_put_pointer(&on->copies, &plan->graph->outputs.items[to->slot], copy);
    frit_text_print(&on->links, "%s -> %s;\n", home_of(on, write ? write : to->node), copy);
}

static void link_copy(drawing *on, const char *copy, const frit_plan *plan, const frit_step *step) {
    for (int n = 0; n < step->nests.count; n++)
        for (int i = 0; i < step->nests.items[n]->stores.count; i++)
            link_store(on, copy, plan, step->nests.items[n]->stores.items[i].buffer->whole);
}

/* ---- Graphs ---- */

static void draw_graph(drawing *on, const frit_graph *graph, const frit_plan *plan,
                       const char *owner);

static void draw_region(drawing *on, const frit_node *owner, int index, const frit_graph *graph,
                        const frit_plan *plan) {
    const char *name = home_of(on, owner);
    const char *title = owner->op == FRIT_OP_COMPOSITE ? "if no library does it"
                        : index                        ? "else"
                                                       : frit_ops[owner->op].name;
    open_cluster(on, frit_format(on->arena, "<b>%s</b>", title),
                 "color=\"#5d6675\"; bgcolor=white; style=\"rounded,dashed\"");
    draw_graph(on, graph, plan, name);
    frit_text_print(on->text, "}\n");
}

static void draw_steps(drawing *on, const frit_plan *plan) {
    for (int i = 0; i < plan->run.steps.count; i++) {
        const frit_step *step = plan->run.steps.items[i];
        const frit_host_call *call = &step->nests.items[0]->host;
        if (!call->region_count || frit_call_is_offer(call)) {
            const char *copy = draw_step(on, step->number);
            if (copy) link_copy(on, copy, plan, step);
        }
        for (int r = 0; r < call->region_count; r++)
            draw_region(on, call->node, r, call->regions[r]->graph, call->regions[r]);
    }
}

/* The outputs of a region lead to the op that owns it. */
static void draw_graph(drawing *on, const frit_graph *graph, const frit_plan *plan,
                       const char *owner) {
    if (plan) draw_steps(on, plan);
    frit_node_list order = frit_graph_order(graph, on->arena);
    for (int i = 0; i < order.count; i++) {
        const frit_node *node = order.items[i];
        if (plan ? node->op == FRIT_OP_INPUT : !scalar_behind(node)) home_of(on, node);
        if (plan || frit_node_family(node) != FRIT_FAMILY_CONTROL) continue;
        draw_region(on, node, 0, node->region, NULL);
        if (node->region->otherwise) draw_region(on, node, 1, node->region->otherwise, NULL);
    }
    for (int i = 0; i < graph->effects.count; i++) home_of(on, graph->effects.items[i]);
    for (int i = 0; i < graph->outputs.count; i++) {
        frit_port port = graph->outputs.items[i];
        const char *name = owner ? owner : new_name(on);
        if (!owner)
            draw_shape(on, name, port.name, "output", ", fillcolor=\"#fdf0c2\", penwidth=2");
        const char *copy = frit_table_find_pointer(&on->copies, &graph->outputs.items[i]);
        frit_text_print(&on->links, "%s -> %s%s;\n", copy ? copy : home_of(on, port.value->node),
                        name, owner ? " [style=dashed]" : "");
    }
}

static void note_prepared(drawing *on, const frit_plan *plan) {
    frit_node_list nodes = frit_graph_all_nodes(plan->graph, on->arena);
    for (int n = 0; n < nodes.count; n++) {
        const frit_node *node = nodes.items[n], *weight = node->op == FRIT_OP_WEIGHT ? node : NULL;
        for (int i = 0; i < node->operand_count && !weight; i++)
            weight = frit_table_find_pointer(&on->weights_behind, node->operands[i]->node);
        if (weight) frit_table_put_pointer(&on->weights_behind, node, weight);
    }
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->frozen && buffer->node->operand_count)
            frit_table_put_pointer(&on->prepared, buffer->node, buffer->node);
    }
}

static void draw_edges(drawing *on, const box *within) {
    for (int n = 0; n < within->nodes.count; n++) {
        const frit_node *node = within->nodes.items[n];
        for (int i = 0; i < node->operand_count; i++) {
            const frit_node *operand = node->operands[i]->node;
            if (scalar_behind(operand)) continue;
            const char *from = frit_table_find_pointer(&within->names, operand);
            if (!from) from = home_of(on, operand);
            frit_text_print(on->text, "%s -> %s;\n", from,
                            (const char *)frit_table_find_pointer(&within->names, node));
        }
    }
}

void frit_print_dot(frit_text *text, const frit_graph *graph, const frit_choices *choices,
                    const char *stage) {
    frit_arena *work = frit_arena_child(text->arena);
    frit_pipeline_stage last = frit_stage_named(work, stage);
    if (last > FRIT_STAGE_PLAN)
        frit_raise(frit_arena_error(work), FRIT_ERROR_ARGUMENT,
                   "the stage \"%s\" cannot be drawn; \"plan\" is the last that can", stage);
    frit_pipeline made = frit_pipeline_run(work, graph, choices, last);
    const frit_plan *plan = made.plan;
    drawing on = {.text = text,
                  .arena = work,
                  .homes.arena = work,
                  .weights_behind.arena = work,
                  .prepared.arena = work,
                  .copies.arena = work,
                  .links.arena = work};
    frit_text_print(text,
                    "digraph frit {\n"
                    "graph [fontname=Helvetica, fontsize=10, labeljust=l, "
                    "ranksep=0.3, newrank=true];\n"
                    "node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", "
                    "fillcolor=white, color=\"#5d6675\", height=0.3, margin=\"0.1,0.04\"];\n"
                    "edge [color=\"#5d6675\", arrowsize=0.6];\n");
    if (plan) on.fusions = frit_plan_fusions(plan);
    if (plan) note_prepared(&on, plan);
    draw_graph(&on, plan ? plan->graph : made.graph, plan, NULL);
    for (int i = 0; i < on.boxes.count; i++) draw_edges(&on, on.boxes.items[i]);
    frit_text_print(text, "%s}\n", frit_text_string(&on.links));
    frit_arena_free(work);
}
