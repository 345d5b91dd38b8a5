/* A row of the table of named ops, and the call that its builder is given. A topic keeps its rows
 * beside its code, and has a line in topics.def. */
#ifndef FRIT_OPS_ROWS_H
#define FRIT_OPS_ROWS_H

#include "ops/axes.h"
#include "ops/composite.h"

typedef struct named_op named_op;

typedef struct call {
    frit_graph *graph;
    const named_op *op;
    int count;
    const frit_value *in;
    frit_attributes a; /* fields that were not given are zero */
    int result_count;  /* 1, unless the builder changes it */
} call;

struct named_op {
    const char *name, *signature;
    int fewest, most; /* operands */
    frit_attribute_set required, optional;
    frit_value (*build)(call *c); /* returns the first result, if there is one */
    const char *meaning;
    frit_primitive primitive;
    frit_value (*unary)(frit_graph *graph, frit_value x);
    frit_value (*binary)(frit_graph *graph, frit_value x, frit_value y);
    frit_meaning *region; /* if it builds a composite, all of whose results are the op's */
    bool keeps_halves;    /* it is given 16-bit floats as they are, and not as float32 */
};

#define HAS(id) FRIT_HAS(id)
#define GIVEN(c, id) ((c)->a.given & HAS(id))
#define USE(text, least, many, needs, may, builder)                                                \
    .signature = (text), .fewest = (least), .most = (many), .required = (needs),                   \
    .optional = (may), .build = (builder)

static inline frit_value results_of(call *c, const frit_node *node) {
    c->result_count = node->result_count;
    return node->results;
}

static inline int rank_of(const call *c) {
    return c->in[0]->type.rank;
}

static inline int axis_or_last(const call *c) {
    return frit_axis_resolve(c->graph, c->op->name, GIVEN(c, AXIS) ? c->a.axis : -1, rank_of(c));
}

static inline frit_integers axes_or_all(const call *c) {
    if (GIVEN(c, AXES)) return frit_axes_sorted(c->graph, c->op->name, c->a.axes, rank_of(c));
    return frit_axes_range(c->graph, 0, rank_of(c));
}

typedef struct frit_op_rows {
    int count;
    const named_op *items;
} frit_op_rows;

#define FRIT_TOPIC(rows) extern const frit_op_rows rows;
#include "ops/topics.def"
#undef FRIT_TOPIC

named_op frit_primitive_row(frit_primitive primitive);

#endif
