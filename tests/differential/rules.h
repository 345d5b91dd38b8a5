/* How to draw each named op: operands and attributes that are valid in every round. */
#ifndef DIFFERENTIAL_RULES_H
#define DIFFERENTIAL_RULES_H

#include "draw.h"

typedef struct rule rule;

struct rule {
    const char *op;
    frit_value (*draw)(drawing *d, const rule *r); /* returns the first result, if there is one */
    unsigned kinds;                                /* of the main operand */
    int weight;                                    /* how often it is drawn */
};

/* The rule for an entry of the table of named ops. Raises if there is none. */
rule find_rule(frit_error *error, int op);

/* In rules_math.c. */
frit_value draw_of_fraction(drawing *d, const rule *r);
frit_value draw_of_large(drawing *d, const rule *r);
frit_value draw_of_leaves(drawing *d, const rule *r);
frit_value draw_zeta(drawing *d, const rule *r);
frit_value draw_sign(drawing *d, const rule *r);
frit_value draw_convert_checked(drawing *d, const rule *r);
frit_value draw_bitcast(drawing *d, const rule *r);
frit_value draw_shift(drawing *d, const rule *r);

/* In rules_shapes.c. */
frit_value draw_reshape(drawing *d, const rule *r);
frit_value draw_transpose(drawing *d, const rule *r);
frit_value draw_broadcast(drawing *d, const rule *r);
frit_value draw_slice(drawing *d, const rule *r);
frit_value draw_unfold(drawing *d, const rule *r);
frit_value draw_pad(drawing *d, const rule *r);
frit_value draw_concat(drawing *d, const rule *r);
frit_value draw_take(drawing *d, const rule *r);
frit_value draw_squeeze(drawing *d, const rule *r);
frit_value draw_unsqueeze(drawing *d, const rule *r);
frit_value draw_expand(drawing *d, const rule *r);
frit_value draw_split(drawing *d, const rule *r);

/* In rules_order.c. */
const char *draw_combiner(drawing *d, frit_dtype dtype, bool may_set);
frit_value draw_scatter(drawing *d, const rule *r);
frit_value draw_scan(drawing *d, const rule *r);
frit_value draw_argsort(drawing *d, const rule *r);

/* In rules_composed.c, up to a row with no op. */
extern const rule composed_rules[];

/* In rules_quantized.c. */
frit_value draw_quantized(drawing *d, const rule *r);

/* In rules_sums.c. */
frit_value draw_reduce(drawing *d, const rule *r);
frit_value draw_reduction(drawing *d, const rule *r);
frit_value draw_softmax(drawing *d, const rule *r);
frit_value draw_norm(drawing *d, const rule *r);
frit_value draw_batch_norm(drawing *d, const rule *r);
frit_value draw_dot(drawing *d, const rule *r);
frit_value draw_matmul(drawing *d, const rule *r);
frit_value draw_einsum(drawing *d, const rule *r);
frit_value draw_conv(drawing *d, const rule *r);
frit_value draw_pool(drawing *d, const rule *r);

/* In rules_derivatives.c. Adds a vjp or a jvp of the last float, and at times one of that. */
void draw_derivatives(drawing *d);

/* In rules_control.c. */
frit_value draw_branch(drawing *d, const rule *r);
frit_value draw_while(drawing *d, const rule *r);
frit_value draw_loop(drawing *d, const rule *r);

/* In rules_effects.c. */
frit_value draw_write(drawing *d, const rule *r);
frit_value draw_use(drawing *d, const rule *r);
frit_value draw_item(drawing *d, const rule *r);
frit_value draw_external(drawing *d, const rule *r);
frit_value draw_truncation(drawing *d, const rule *r);

#define HAS(id) FRIT_HAS(id)

#endif
