/*  equation = term {"," term} ["->" term]
 *  term     = {label} ["..." {label}]
 *  label    = an ASCII letter, or any character beyond ASCII
 *
 * White space may stand between any of these. */
#include "ops/einsum/equation.h"

#include <stdlib.h>
#include <string.h>

#include "ops/shapes.h"

#define REFUSE(in, ...) frit_graph_fail((in)->graph, FRIT_ERROR_ARGUMENT, "einsum: " __VA_ARGS__)

typedef struct label {
    int id;
    const char *name;  /* as it is written */
    const char *title; /* for messages */
    int uses;          /* among the operands */
    frit_expr extent;
    int source; /* the operand that gave the extent */
} label;

/* A term as it is written. */
typedef struct term {
    frit_labels labels;
    int ellipsis; /* how many labels come before it, or -1 if there is none */
    const char *text;
} term;

typedef struct reader {
    frit_graph *graph;
    frit_arena *arena;
    const frit_value *operands;
    const char *at;
    FRIT_LIST(label *) labels;
    frit_table by_name;
    frit_labels ellipsis; /* its axes, from the last backwards */
} reader;

static int add_label(reader *in, const char *name, const char *title) {
    label added = {.id = in->labels.count, .name = name, .title = title};
    FRIT_PUSH(in->arena, &in->labels, FRIT_COPY(in->arena, label, &added, 1));
    return added.id;
}

static const char *quoted(const reader *in, const char *from, size_t length) {
    frit_text text = {.arena = in->arena};
    frit_text_quote(&text, frit_format(in->arena, "%.*s", (int)length, from));
    return frit_text_string(&text);
}

/* ---- The text ---- */

static bool accept(reader *in, const char *token) {
    in->at += strspn(in->at, " \t\r\n");
    if (strncmp(in->at, token, strlen(token)) != 0) return false;
    in->at += strlen(token);
    return true;
}

/* In bytes, or 0 if no label starts here. */
static size_t label_length(const reader *in) {
    uint32_t code = (unsigned char)*in->at;
    if (code < 0x80) return (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    int length = frit_first_character(in->at, &code);
    if (!length) REFUSE(in, "the equation is not UTF-8");
    return (size_t)length;
}

static int read_label(reader *in, size_t length) {
    const char *name = frit_format(in->arena, "%.*s", (int)length, in->at);
    in->at += length;
    const label *known = frit_table_find_name(&in->by_name, name);
    if (known) return known->id;
    int id = add_label(in, name, frit_format(in->arena, "the label %s", name));
    frit_table_put_name(&in->by_name, name, in->labels.items[id]);
    return id;
}

static term read_term(reader *in) {
    term read = {.ellipsis = -1};
    const char *start = in->at;
    for (;;) {
        if (accept(in, "...")) {
            if (read.ellipsis >= 0)
                REFUSE(in, "the term %s has two ellipses",
                       quoted(in, start, (size_t)(in->at - start)));
            read.ellipsis = read.labels.count;
        } else if (label_length(in)) {
            FRIT_PUSH(in->arena, &read.labels, read_label(in, label_length(in)));
        } else {
            read.text = quoted(in, start, (size_t)(in->at - start));
            return read;
        }
    }
}

/* ---- The operands ---- */

static const char *operand_text(const reader *in, int operand) {
    return frit_format(in->arena, "operand %d, %s", operand,
                       frit_type_text(in->arena, in->operands[operand]->type));
}

/* The term's labels, with so many axes for its ellipsis. */
static frit_labels spelled_out(reader *in, term written, int ellipsis_axes) {
    while (in->ellipsis.count < ellipsis_axes) {
        const char *title =
            frit_format(in->arena, "axis -%d of the ellipsis", in->ellipsis.count + 1);
        FRIT_PUSH(in->arena, &in->ellipsis, add_label(in, NULL, title));
    }
    frit_labels labels = {0};
    for (int i = 0; i <= written.labels.count; i++) {
        for (int back = i == written.ellipsis ? ellipsis_axes : 0; back > 0; back--)
            FRIT_PUSH(in->arena, &labels, in->ellipsis.items[back - 1]);
        if (i < written.labels.count) FRIT_PUSH(in->arena, &labels, written.labels.items[i]);
    }
    return labels;
}

/* Between operands, an extent of 1 stretches. */
static void meet(const reader *in, label *met, int operand, frit_expr extent) {
    frit_expr one = frit_expr_index(in->graph->pool, 1), before = met->extent ? met->extent : one;
    frit_expr stretches = frit_expr_or(frit_expr_eq(before, one), frit_expr_eq(extent, one));
    frit_graph_require(in->graph, frit_expr_or(frit_expr_eq(before, extent), stretches),
                       "einsum: %s has the extent %s in %s, and %s in %s", met->title,
                       frit_expr_text(in->arena, before), operand_text(in, met->source),
                       frit_expr_text(in->arena, extent), operand_text(in, operand));
    met->extent = *frit_shape_meet(in->graph, "einsum", (frit_extents){1, &before},
                                   (frit_extents){1, &extent})
                       .items;
    if (met->extent != before) met->source = operand;
}

static frit_labels bind(reader *in, term written, int operand) {
    frit_type type = in->operands[operand]->type;
    int spare = type.rank - written.labels.count;
    if (spare < 0 || (spare > 0 && written.ellipsis < 0))
        REFUSE(in, "the term %s has %d label%s for %s", written.text, written.labels.count,
               written.labels.count == 1 ? "" : "s", operand_text(in, operand));
    frit_labels labels = spelled_out(in, written, spare);
    for (int axis = 0; axis < labels.count; axis++) {
        label *bound = in->labels.items[labels.items[axis]];
        frit_expr first = type.shape[frit_label_place(labels, bound->id, 0)];
        frit_graph_require(in->graph, frit_expr_eq(first, type.shape[axis]),
                           "einsum: %s has the extents %s and %s in %s", bound->title,
                           frit_expr_text(in->arena, first),
                           frit_expr_text(in->arena, type.shape[axis]), operand_text(in, operand));
        meet(in, bound, operand, type.shape[axis]);
        bound->uses++;
    }
    return labels;
}

/* ---- The output ---- */

static int by_name(const void *a, const void *b) {
    return strcmp(((const label *)a)->name, ((const label *)b)->name);
}

/* The ellipsis, and then the labels that are used once. UTF-8 sorts as its code points do. */
static term implicit_output(const reader *in) {
    label *once = FRIT_NEW(in->arena, label, in->labels.count);
    size_t count = 0;
    for (int id = 0; id < in->labels.count; id++)
        if (in->labels.items[id]->name && in->labels.items[id]->uses == 1)
            once[count++] = *in->labels.items[id];
    qsort(once, count, sizeof *once, by_name);
    term output = {.ellipsis = 0};
    for (size_t i = 0; i < count; i++) FRIT_PUSH(in->arena, &output.labels, once[i].id);
    return output;
}

static frit_labels bind_output(reader *in, term written) {
    frit_labels labels = spelled_out(in, written, in->ellipsis.count);
    for (int axis = 0; axis < labels.count; axis++)
        if (!in->labels.items[labels.items[axis]]->uses)
            REFUSE(in, "%s is in the output, but in no operand",
                   in->labels.items[labels.items[axis]]->title);
    if (labels.count > FRIT_MAX_RANK)
        frit_graph_fail(in->graph, FRIT_ERROR_UNSUPPORTED,
                        "einsum: the output would have %d axes, and a tensor has at most %d",
                        labels.count, FRIT_MAX_RANK);
    return labels;
}

frit_equation frit_equation_read(frit_graph *graph, const char *text, int count,
                                 const frit_value *operands) {
    frit_arena *arena = graph->arena;
    reader in = {graph, arena, operands, text, .by_name = {.arena = arena}};
    FRIT_LIST(term) terms = {0};
    do FRIT_PUSH(arena, &terms, read_term(&in));
    while (accept(&in, ","));
    bool is_explicit = accept(&in, "->");
    term output = read_term(&in);
    if (*in.at)
        REFUSE(&in, "%s is out of place at byte %td of the equation; labels are letters",
               quoted(&in, in.at, 1), in.at - text);
    if (terms.count != count)
        REFUSE(&in, "the equation has %d term%s for %d operand%s", terms.count,
               terms.count == 1 ? "" : "s", count, count == 1 ? "" : "s");

    frit_equation equation = {.terms = FRIT_NEW(arena, frit_labels, count)};
    for (int i = 0; i < count; i++) equation.terms[i] = bind(&in, terms.items[i], i);
    equation.output = bind_output(&in, is_explicit ? output : implicit_output(&in));
    equation.label_count = in.labels.count;
    equation.extents = FRIT_NEW(arena, frit_expr, in.labels.count);
    for (int id = 0; id < in.labels.count; id++) equation.extents[id] = in.labels.items[id]->extent;
    return equation;
}
