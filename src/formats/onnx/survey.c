/* What can be told of a model before anything is built: the order of each graph's nodes, and that
 * nothing is missing, circular or too large. Each graph and function is visited once. */
#include <string.h>

#include "formats/onnx/importer.h"

typedef struct use {
    const char *name, *origin;
} use;

typedef struct outline {
    const int *order;     /* NULL while it is being surveyed */
    FRIT_LIST(use) outer; /* the names that it takes from the graphs around it */
    int depth;            /* of the subgraphs and calls in it */
    int64_t size, called; /* its nodes once calls are expanded, and those of them from functions */
} outline;

typedef struct missing_operator {
    const char *name; /* with its domain */
    const char *first_origin;
    int node_count;
} missing_operator;

typedef struct survey {
    frit_importer *importer;
    frit_table missing_by_name;
    FRIT_LIST(const missing_operator *) missing;
} survey;

/* ---- Operators ---- */

static const char *qualified_name(const frit_importer *importer, const Frit__Onnx__Node *source) {
    frit_text text = {.arena = importer->scratch};
    frit_text_name(&text, source->op);
    frit_text_print(&text, " of %s", frit_onnx_quote(importer, frit_onnx_domain(source->domain)));
    return frit_text_string(&text);
}

static void note_missing(survey *job, const Frit__Onnx__Node *source) {
    const frit_importer *importer = job->importer;
    const char *name = qualified_name(importer, source);
    missing_operator *entry = frit_table_find_name(&job->missing_by_name, name);
    if (!entry) {
        entry = FRIT_NEW(importer->scratch, missing_operator, 1);
        *entry = (missing_operator){.name = name, .first_origin = importer->graph->origin};
        frit_table_put_name(&job->missing_by_name, name, entry);
        FRIT_PUSH(importer->scratch, &job->missing, entry);
    }
    entry->node_count++;
}

static const char *list_missing(const survey *job, bool with_nodes) {
    frit_text list = {.arena = job->importer->scratch};
    for (int i = 0; i < job->missing.count; i++) {
        const missing_operator *entry = job->missing.items[i];
        frit_text_print(&list, "\n  %s", entry->name);
        if (!with_nodes) continue;
        frit_text_print(&list, ", at %s", entry->first_origin);
        if (entry->node_count > 1) frit_text_print(&list, " and %d more", entry->node_count - 1);
    }
    return frit_text_string(&list);
}

static void refuse_missing(const survey *job) {
    int count = job->missing.count;
    if (!count) return;
    const char *list = list_missing(job, true);
    bool fits = strlen(job->importer->path) + strlen(list) + 64 < FRIT_MESSAGE_SIZE;
    job->importer->graph->origin = NULL;
    frit_graph_fail(job->importer->graph, FRIT_ERROR_UNSUPPORTED, "%d unsupported operator%s:%s",
                    count, count == 1 ? "" : "s", fits ? list : list_missing(job, false));
}

/* ---- Names ---- */

typedef struct visit {
    const char *origin;
    FRIT_LIST(const char *) needs; /* its inputs, and what its subgraphs take from outside */
    int next_need;
    enum { UNSEEN, OPEN, PLACED } state;
} visit;

/* One graph being surveyed. */
typedef struct walk {
    frit_importer *importer;
    outline *outline;
    visit *visits;        /* by node */
    visit given;          /* stands for the inputs, the initializers and the outer names */
    frit_table producers; /* a visit, by name */
    int *stack, *order;
    int placed;
} walk;

static void define(walk *w, const char *name, const visit *producer) {
    frit_graph *graph = w->importer->graph;
    if (!*name) frit_graph_fail(graph, FRIT_ERROR_FORMAT, "an input or initializer has no name");
    if (frit_table_find_name(&w->producers, name))
        frit_graph_fail(graph, FRIT_ERROR_FORMAT, "the value %s is defined twice",
                        frit_onnx_quote(w->importer, name));
    frit_table_put_name(&w->producers, name, producer);
}

/* Older exporters list every initializer among the inputs too. */
static void define_given(walk *w, const Frit__Onnx__Graph *source) {
    frit_table initializers = {.arena = w->importer->scratch};
    for (size_t i = 0, dense = source->n_initializers; i < dense + source->n_sparse_initializers;
         i++) {
        const char *name = i < dense ? source->initializers[i]->name
                                     : source->sparse_initializers[i - dense]->values->name;
        define(w, name, &w->given);
        frit_table_put_name(&initializers, name, source);
    }
    for (size_t i = 0; i < source->n_inputs; i++)
        if (!frit_table_find_name(&initializers, source->inputs[i]->name))
            define(w, source->inputs[i]->name, &w->given);
}

static const visit *producer_of(walk *w, const char *name, const char *origin) {
    const visit *producer = frit_table_find_name(&w->producers, name);
    if (producer) return producer;
    FRIT_PUSH(w->importer->scratch, &w->outline->outer, (use){name, origin});
    frit_table_put_name(&w->producers, name, &w->given);
    return &w->given;
}

/* The format asks for sorted nodes, but tools that edit models do not all keep to it. */
static void place(walk *w, int root) {
    w->stack[0] = root;
    for (int top = 0; top >= 0;) {
        visit *current = &w->visits[w->stack[top]];
        if (current->next_need == current->needs.count) {
            current->state = PLACED;
            w->order[w->placed++] = w->stack[top--];
            continue;
        }
        current->state = OPEN;
        const char *name = current->needs.items[current->next_need++];
        const visit *producer = producer_of(w, name, current->origin);
        if (producer->state == UNSEEN) w->stack[++top] = (int)(producer - w->visits);
        if (producer->state != OPEN) continue;
        w->importer->graph->origin = current->origin;
        frit_graph_fail(w->importer->graph, FRIT_ERROR_FORMAT,
                        "the graph has a cycle through the value %s",
                        frit_onnx_quote(w->importer, name));
    }
}

static void refuse_outer_names(const frit_importer *importer, const outline *closed) {
    if (!closed->outer.count) return;
    importer->graph->origin = closed->outer.items[0].origin;
    frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                    "no input, initializer or node defines the value %s",
                    frit_onnx_quote(importer, closed->outer.items[0].name));
}

/* ---- Graphs ---- */

static const outline *outline_of(survey *job, const Frit__Onnx__Graph *source, const char *within,
                                 int depth);

static void add_inner(const frit_importer *importer, outline *around, const outline *inner,
                      bool is_called) {
    if (around->depth <= inner->depth) around->depth = inner->depth + 1;
    around->size += inner->size;
    around->called += is_called ? inner->size : inner->called;
    if (around->called > FRIT_ONNX_MOST_EXPANDED)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "the model's functions expand to more than %d nodes",
                        FRIT_ONNX_MOST_EXPANDED);
}

static void survey_node(survey *job, walk *w, const Frit__Onnx__Node *source, visit *node,
                        const char *within, int depth) {
    frit_importer *importer = job->importer;
    for (size_t i = 0; i < source->n_outputs; i++)
        if (*source->outputs[i]) define(w, source->outputs[i], node);
    for (size_t i = 0; i < source->n_inputs; i++)
        if (*source->inputs[i]) FRIT_PUSH(importer->scratch, &node->needs, source->inputs[i]);
    for (size_t i = 0; i < source->n_attributes; i++) {
        if (!source->attributes[i]->graph) continue;
        const outline *inner = outline_of(job, source->attributes[i]->graph, within, depth + 1);
        add_inner(importer, w->outline, inner, false);
        for (int j = 0; j < inner->outer.count; j++)
            FRIT_PUSH(importer->scratch, &node->needs, inner->outer.items[j].name);
    }
    const frit_onnx_function *function = frit_onnx_function_for(importer, source);
    if (function) {
        const outline *inner = outline_of(job, &function->body, within, depth + 1);
        if (!inner->order)
            frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT, "the function %s calls itself",
                            qualified_name(importer, source));
        refuse_outer_names(importer, inner);
        add_inner(importer, w->outline, inner, true);
    } else if (!frit_onnx_has_rule(source)) {
        note_missing(job, source);
    }
}

static void survey_graph(survey *job, outline *made, const Frit__Onnx__Graph *source,
                         const char *within, int depth) {
    frit_importer *importer = job->importer;
    int count = (int)source->n_nodes;
    walk w = {.importer = importer,
              .outline = made,
              .visits = FRIT_NEW(importer->scratch, visit, count),
              .given = {.state = PLACED},
              .producers = {.arena = importer->scratch},
              .stack = FRIT_NEW(importer->scratch, int, count),
              .order = FRIT_NEW(importer->scratch, int, count + 1)};
    define_given(&w, source);
    for (int i = 0; i < count; i++) {
        const char *origin = frit_onnx_origin(importer, source, i, within);
        importer->graph->origin = w.visits[i].origin = origin;
        survey_node(job, &w, source->nodes[i], &w.visits[i], within ? within : origin, depth);
    }
    for (int i = 0; i < count; i++)
        if (w.visits[i].state == UNSEEN) place(&w, i);
    for (size_t i = 0; i < source->n_outputs; i++) {
        const char *name = source->outputs[i]->name;
        producer_of(&w, name,
                    frit_format(importer->scratch, "output %s%s%s", frit_onnx_quote(importer, name),
                                within ? " within " : "", within ? within : ""));
    }
    made->size += count;
    made->order = w.order;
}

static const outline *outline_of(survey *job, const Frit__Onnx__Graph *source, const char *within,
                                 int depth) {
    frit_importer *importer = job->importer;
    outline *found = frit_table_find_pointer(&importer->outlines, source);
    if (depth + (found ? found->depth : 0) > FRIT_ONNX_MOST_NESTED)
        frit_graph_fail(importer->graph, FRIT_ERROR_UNSUPPORTED,
                        "subgraphs and functions nest more than %d deep", FRIT_ONNX_MOST_NESTED);
    if (found) return found;
    found = FRIT_NEW(importer->scratch, outline, 1);
    frit_table_put_pointer(&importer->outlines, source, found);
    const char *origin = importer->graph->origin;
    survey_graph(job, found, source, within, depth);
    importer->graph->origin = origin;
    return found;
}

void frit_onnx_survey(frit_importer *importer) {
    survey job = {.importer = importer, .missing_by_name = {.arena = importer->scratch}};
    const outline *whole = outline_of(&job, importer->source, NULL, 0);
    refuse_missing(&job);
    refuse_outer_names(importer, whole);
}

const int *frit_onnx_order(const frit_importer *importer, const Frit__Onnx__Graph *source) {
    const outline *found = frit_table_find_pointer(&importer->outlines, source);
    return found->order;
}
