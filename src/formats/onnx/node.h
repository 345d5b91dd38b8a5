/* One ONNX node, as the rule for its operator sees it. Whatever the rule does not ask for, be it an
 * input or an attribute, and any output that it does not give, makes the node refused afterwards.
 */
#ifndef FRIT_FORMATS_ONNX_NODE_H
#define FRIT_FORMATS_ONNX_NODE_H

#include "formats/onnx/importer.h"

typedef struct frit_onnx_node frit_onnx_node;

typedef struct frit_onnx_operator {
    const char *name;
    frit_value (*rule)(frit_onnx_node *node); /* returns the first output */
    unsigned dtypes;                          /* the kinds that the first input may have */
    frit_primitive primitive;                 /* for a rule that serves several operators */
} frit_onnx_operator;

/* The operators of each topic, up to a row with no name. */
extern const frit_onnx_operator frit_onnx_arithmetic[], frit_onnx_activations[],
    frit_onnx_reductions[], frit_onnx_sources[], frit_onnx_movements[], frit_onnx_gathers[],
    frit_onnx_layers[], frit_onnx_resizes[];
extern const frit_onnx_operator frit_onnx_parts[], frit_onnx_selections[], frit_onnx_suppression[];
extern const frit_onnx_operator frit_onnx_branches[], frit_onnx_loops[], frit_onnx_scans[],
    frit_onnx_cells[];
extern const frit_onnx_operator frit_onnx_quantization[], frit_onnx_integer_products[],
    frit_onnx_gguf[], frit_onnx_attention[], frit_onnx_states[], frit_onnx_fusions[],
    frit_preview_attention[], frit_microsoft_quantization[], frit_microsoft_integer_products[],
    frit_microsoft_block_weights[], frit_microsoft_attention[], frit_microsoft_rotation[],
    frit_microsoft_fusions[], frit_microsoft_cells[];
extern const frit_onnx_operator frit_onnx_containers[], frit_onnx_draws[], frit_onnx_grams[],
    frit_onnx_optimizers[], frit_onnx_recurrences[], frit_onnx_experts[], frit_onnx_packing[],
    frit_onnx_patterns[], frit_onnx_signals[], frit_onnx_losses[], frit_onnx_regions[],
    frit_onnx_pools[], frit_onnx_normalizations[];

struct frit_onnx_node {
    frit_importer *importer;
    frit_graph *graph;
    int64_t opset; /* of its own domain */
    const Frit__Onnx__Node *source;
    const frit_onnx_operator *op;
    int input_count, output_count;
    bool *input_used, *attribute_used;
    const frit_value *stand_ins; /* for the inputs, where one rule applies another; or NULL */
    int list_length; /* if a rule sets it, what a run must find in a list of no fixed length */
    frit_value *outputs;
    frit_onnx_binding *others; /* for the outputs that are not tensors */
    frit_dtype half;           /* of the inputs that the rule sees as float32, if there are any */
};

#define FRIT_ONNX_INVALID(node, ...) frit_graph_fail((node)->graph, FRIT_ERROR_FORMAT, __VA_ARGS__)
#define FRIT_ONNX_UNSUPPORTED(node, ...)                                                           \
    frit_graph_fail((node)->graph, FRIT_ERROR_UNSUPPORTED, __VA_ARGS__)

/* What the standard operator `name` gives for the node's attributes and these inputs, of which any
 * may be NULL. Their dtypes are not held to those that the operator lists. */
frit_value frit_onnx_apply(const frit_onnx_node *node, const char *name, int count,
                           const frit_value *inputs);

/* ---- Inputs and outputs ---- */

bool frit_onnx_has_input(const frit_onnx_node *node, int index);
bool frit_onnx_has_output(const frit_onnx_node *node, int index);
frit_value frit_onnx_input(frit_onnx_node *node, int index);

/* Gives an output after the first, if it is wanted. It is rounded as the first is. */
void frit_onnx_give(frit_onnx_node *node, int index, frit_value value);

/* An input or an output that may also be a sequence or an empty optional. The second returns the
 * node's first output, if that is a tensor. */
frit_onnx_binding frit_onnx_any_input(frit_onnx_node *node, int index);
frit_value frit_onnx_give_any(frit_onnx_node *node, int index, frit_onnx_binding contents);

/* An input that must have the dtype of `like`. */
frit_value frit_onnx_input_like(frit_onnx_node *node, int index, frit_value like);

/* These give NULL for an input that is absent. */
frit_value frit_onnx_optional_input(frit_onnx_node *node, int index);
frit_value frit_onnx_optional_input_like(frit_onnx_node *node, int index, frit_value like);

/* An input with one element, as a value of rank 0. */
frit_value frit_onnx_scalar_input(frit_onnx_node *node, int index, frit_dtype dtype);

/* A list of integers as extents, of which those that depend on data are read in each run, and must
 * not be negative. extents.h has more of this kind. */
frit_extents frit_onnx_extents_input(frit_onnx_node *node, int index);

/* x plus a value that must broadcast to it; or x itself, if that is NULL. */
frit_value frit_onnx_add_bias(const frit_onnx_node *node, frit_value x, frit_value bias);

/* ---- Attributes ---- */

/* NULL if it is absent. */
const Frit__Onnx__Attribute *frit_onnx_attribute(frit_onnx_node *node, const char *name, int kind);

enum {
    FRIT_ONNX_REAL = 1,
    FRIT_ONNX_INTEGER = 2,
    FRIT_ONNX_TEXT = 3,
    FRIT_ONNX_TENSOR = 4,
    FRIT_ONNX_GRAPH = 5,
    FRIT_ONNX_REALS = 6,
    FRIT_ONNX_INTEGERS = 7,
    FRIT_ONNX_TEXTS = 8,
    FRIT_ONNX_SPARSE_TENSOR = 11,
    FRIT_ONNX_TYPE = 13,
};

int64_t frit_onnx_integer(frit_onnx_node *node, const char *name, int64_t otherwise);
int64_t frit_onnx_required_integer(frit_onnx_node *node, const char *name);
/* One that must be 0 or 1. Other engines disagree on what any other number means. */
bool frit_onnx_flag(frit_onnx_node *node, const char *name, bool otherwise);

/* One that must be from 1 to 2^48. With 0 for `otherwise`, it must also be there. */
int64_t frit_onnx_count(frit_onnx_node *node, const char *name, int64_t otherwise);

double frit_onnx_real(frit_onnx_node *node, const char *name, double otherwise);
frit_integers frit_onnx_integers(frit_onnx_node *node, const char *name); /* empty if absent */
const char *frit_onnx_text(frit_onnx_node *node, const char *name);       /* NULL if absent */
const Frit__Onnx__Graph *frit_onnx_subgraph(frit_onnx_node *node, const char *name);
frit_dtype frit_onnx_dtype_attribute(frit_onnx_node *node, const char *name, frit_dtype otherwise);

/* Refuses an integer attribute that is present with any other value. */
void frit_onnx_refuse_unless(frit_onnx_node *node, const char *name, int64_t value);

/* Which of `choices`, a list that ends in NULL, a text attribute is; 0 if it is absent. */
int frit_onnx_choice(frit_onnx_node *node, const char *name, const char *const *choices);
int frit_onnx_required_choice(frit_onnx_node *node, const char *name, const char *const *choices);

/* ---- Lists ---- */

/* One that was an attribute before opset `since`, and is input `index` from then on; or empty. */
frit_extents frit_onnx_moved_extents(frit_onnx_node *node, const char *name, int since, int index);

void frit_onnx_check_length(const frit_onnx_node *node, const char *name, int length, int wanted);

#endif
