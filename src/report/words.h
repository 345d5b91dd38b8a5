/* Users' names, and the ops that they came with, as text that any report can hold. */
#ifndef FRIT_REPORT_WORDS_H
#define FRIT_REPORT_WORDS_H

#include "graph/graph.h"

/* One line of UTF-8: the bytes of control characters, and those that are not UTF-8, become \xHH. */
const char *frit_legible(frit_arena *arena, const char *string);

/* The same, with entities for what HTML and Graphviz's labels take for markup. */
const char *frit_markup(frit_arena *arena, const char *string);

/* Only the entities, for text that is frit's own. */
void frit_print_as_markup(frit_text *text, const char *string);

typedef struct frit_origin {
    const char *ops;   /* "dot, add" */
    const char *place; /* "model.frit:3", or NULL */
} frit_origin;

typedef FRIT_LIST(frit_origin) frit_origins;

frit_origins frit_origins_of(frit_arena *arena, frit_node_list ops);

/* The distinct ops, wherever they came from. */
const char *frit_op_names(frit_arena *arena, frit_node_list ops);

#endif
