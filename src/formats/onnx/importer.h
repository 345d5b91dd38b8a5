/* The state that the parts of the ONNX importer share. */
#ifndef FRIT_FORMATS_ONNX_IMPORTER_H
#define FRIT_FORMATS_ONNX_IMPORTER_H

#include "base/file.h"
#include "formats/onnx/schema.pb-c.h"
#include "graph/graph.h"

enum {
    FRIT_ONNX_OLDEST_OPSET = 7,
    FRIT_ONNX_NEWEST_OPSET = 29,
    FRIT_ONNX_KEPT_BYTES =
        1 << 16,                /* data this large stays in its file, or in the weights' arena */
    FRIT_ONNX_MOST_NESTED = 24, /* subgraphs and calls; it leaves room for composites' regions */
    FRIT_ONNX_MOST_EXPANDED = 1 << 20, /* nodes of a file; and from functions and subgraphs */
};

/* One import of a graph or of a function's body. */
typedef struct frit_onnx_scope {
    const Frit__Onnx__Graph *source;
    const struct frit_onnx_scope *outer;  /* whose names it sees; NULL for a function's body */
    frit_table bindings;                  /* by the name of a value */
    const Frit__Onnx__Node *call;         /* of the function that it lies in, or NULL */
    const Frit__Onnx__Function *function; /* that function */
    const char *within; /* the origin of the node of the model's graph that it lies in, or NULL */
} frit_onnx_scope;

typedef struct frit_onnx_nesting frit_onnx_nesting;

typedef struct frit_importer {
    frit_graph *graph; /* that is being built: the root, or a region */
    frit_graph *root;
    frit_onnx_nesting *nesting; /* NULL outside regions */
    int64_t inner_nodes; /* imported for subgraphs so far; a body may be imported many times */
    frit_arena *scratch; /* freed when the import ends */
    frit_arena *storage; /* the weights' */
    const char *path;    /* or, for messages, what stands for it */
    bool has_path;
    frit_bytes file; /* empty unless data was lifted from it */
    const Frit__Onnx__Model *model;
    const Frit__Onnx__Graph *source; /* the model's own graph */
    frit_onnx_scope top, *scope;     /* that graph's, and the current one */
    frit_table functions;            /* by domain, name and overload */
    frit_table outlines;             /* what the survey found, by graph */
    frit_table constants;            /* their values, by initializer or Constant node */
    frit_table files;                /* the mapped external data, by location */
    frit_table known;                /* the elements of small values, by value */
    int made_count;                  /* of the weights that no value of the model names */
    uint64_t repetition; /* tells apart the iterations of loops that are written out; or 0 */
} frit_importer;

typedef struct frit_onnx_sequence frit_onnx_sequence;

/* Where a named value comes from: an input, an initializer or a node. */
typedef struct frit_onnx_binding {
    frit_value value; /* NULL until it has been built */
    const Frit__Onnx__Tensor *initializer;
    const Frit__Onnx__SparseTensor *sparse; /* if the initializer is only its values */
    const frit_onnx_sequence *sequence;     /* in place of `value` */
    bool is_none;     /* an empty optional; any other optional is bound as its element is */
    bool is_left_out; /* it is an input of a function, which the call does not give */
} frit_onnx_binding;

typedef struct frit_onnx_function {
    const Frit__Onnx__Function *source;
    Frit__Onnx__Graph body;
} frit_onnx_function;

/* ---- file.c ---- */

/* Parses `contents`, or if that is NULL the file at `path`, and sets `model` and `source`. */
void frit_onnx_read_file(frit_importer *importer, const frit_bytes *contents);

/* The standard domain has two spellings, of which this gives "ai.onnx". */
const char *frit_onnx_domain(const char *spelling);

/* The version of a domain in the current scope, or 0. Raises if frit does not read it. */
int64_t frit_onnx_opset(const frit_importer *importer, const char *domain);

/* ---- lift.c ---- */

/* The message in a file, less its initializers' large raw data; or `file` itself if it has none. */
frit_bytes frit_onnx_lift_data(frit_arena *arena, frit_bytes file);

/* Raises if a file's subgraphs nest too deep or it has too many nodes, before it is parsed. */
void frit_onnx_check_limits(const frit_importer *importer, frit_bytes file);

/* ---- survey.c ---- */

/* Raises if a value is missing or circular, if the functions recurse or are too large, or, listing
 * them all, if some nodes have operators that frit lacks. */
void frit_onnx_survey(frit_importer *importer);

/* The indices of a surveyed graph's nodes, with producers before consumers. */
const int *frit_onnx_order(const frit_importer *importer, const Frit__Onnx__Graph *source);

/* ---- functions.c ---- */

void frit_onnx_list_functions(frit_importer *importer);

/* The model's function that a node calls, or NULL. */
const frit_onnx_function *frit_onnx_function_for(const frit_importer *importer,
                                                 const Frit__Onnx__Node *node);

/* The node with the attributes that it refers to, and without the inputs that are left out. */
const Frit__Onnx__Node *frit_onnx_resolve(const frit_importer *importer,
                                          const Frit__Onnx__Node *node);

void frit_onnx_call(frit_importer *importer, const Frit__Onnx__Node *call,
                    const frit_onnx_function *function);

/* ---- names.c ---- */

const char *frit_onnx_quote(const frit_importer *importer, const char *name);

/* For messages: `node "/fc/Gemm" (Gemm)`. It lives as long as the graph. */
const char *frit_onnx_origin(const frit_importer *importer, const Frit__Onnx__Graph *graph,
                             int node, const char *within);

/* Makes a scope the current one, and binds all its names to nothing yet. */
void frit_onnx_enter(frit_importer *importer, frit_onnx_scope *scope);

/* The innermost binding of a name, which the survey has shown to exist. */
frit_onnx_binding *frit_onnx_binding_of(const frit_importer *importer, const char *name);

/* An initializer is read when it is first asked for. */
frit_value frit_onnx_value(frit_importer *importer, const char *name);

/* What a name stands for, to be bound to another. */
frit_onnx_binding frit_onnx_contents(frit_importer *importer, const char *name);

/* The name for a weight that holds the value `name`, which several scopes may each define. */
const char *frit_onnx_weight_name(const frit_importer *importer, const char *name);

/* Imports the nodes of the current scope. */
void frit_onnx_import_nodes(frit_importer *importer);

/* Imports all of an inner scope, from one binding for each input, and gives one for each output. */
frit_onnx_binding *frit_onnx_import_scope(frit_importer *importer, frit_onnx_scope scope,
                                          const frit_onnx_binding *inputs);

/* The same for an attribute of a node in the current scope. Raises unless it has `count` inputs. */
frit_onnx_binding *frit_onnx_import_subgraph(frit_importer *importer,
                                             const Frit__Onnx__Graph *source, int count,
                                             const frit_onnx_binding *inputs);

/* The same for one iteration of a loop that is written out. */
frit_onnx_binding *frit_onnx_import_repetition(frit_importer *importer,
                                               const Frit__Onnx__Graph *source, int count,
                                               const frit_onnx_binding *inputs, int64_t number);

/* ---- bodies.c ---- */

/* The same contents as values of the current graph, where they are those of one around it. */
frit_onnx_binding frit_onnx_bring(frit_importer *importer, frit_onnx_binding binding);

/* ---- tensors.c ---- */

/* Raises if frit lacks this element type. */
frit_dtype frit_onnx_dtype(const frit_importer *importer, int64_t element_type);

/* A literal if the tensor is small and cannot be a parameter, and otherwise a weight of this name.
 */
frit_value frit_onnx_constant(frit_importer *importer, const char *name, frit_tensor tensor);

/* The same for an initializer, whose data is left in its file if it is large. */
frit_value frit_onnx_initializer(frit_importer *importer, const char *name,
                                 const Frit__Onnx__Tensor *stored);

/* A weight with a copy of the tensor, which a rule has made. Its name is the stem and a number. */
frit_value frit_onnx_new_weight(frit_importer *importer, const char *stem, frit_tensor tensor);

/* The data lasts until the import ends, and as long as the weights if it is large. */
frit_tensor frit_onnx_tensor(frit_importer *importer, const Frit__Onnx__Tensor *stored);

/* The same, with zeros in the places that are not listed. */
frit_tensor frit_onnx_sparse_tensor(frit_importer *importer,
                                    const Frit__Onnx__SparseTensor *stored);

/* ---- ports.c ---- */

/* The model's own. An input that the graph already has takes the place of the model's. */
void frit_onnx_import_inputs(frit_importer *importer);
void frit_onnx_import_outputs(frit_importer *importer);

/* ---- external.c ---- */

/* The mapped bytes of a tensor that is stored in another file. They may be misaligned. */
const void *frit_onnx_external_data(frit_importer *importer, const Frit__Onnx__Tensor *stored,
                                    size_t bytes, frit_bytes *mapping);

/* ---- known.c ---- */

/* One element of a value: its expression; or failing that, the element that it is a copy of. */
typedef struct frit_onnx_part {
    frit_expr known;
    frit_value source;
    int index;
} frit_onnx_part;

/* A value's elements in row-major order, where they follow from shapes and literals alone. Integers
 * are indices, and so are floats that were converted from symbolic integers. */
typedef struct frit_known {
    int count;
    const frit_expr *elements;         /* NULL unless all are known */
    const frit_onnx_part *parts;       /* NULL if the value is too large to follow */
    struct frit_onnx_proviso *proviso; /* known.c's own */
} frit_known;

frit_known frit_onnx_known(frit_importer *importer, frit_value value);

/* Notes that a region's input has the elements of a value outside it. */
void frit_onnx_know_alike(frit_importer *importer, frit_value input, frit_value original);

/* Notes that a weight's data is only that of the first run, so that nothing follows from it. */
void frit_onnx_know_nothing(frit_importer *importer, frit_value value);

/* A known number as an index; NULL for a float that is not whole. */
frit_expr frit_onnx_whole(frit_expr a);

/* For a value with one element; NULL if that is not known. */
frit_expr frit_onnx_known_scalar(frit_importer *importer, frit_value value);

/* Whether a bool is true at all sizes. It requires nothing, so it may be of a finished region. */
bool frit_onnx_is_always_true(frit_importer *importer, frit_value condition);

/* ---- operators.c ---- */

bool frit_onnx_has_rule(const Frit__Onnx__Node *source);

/* Builds a resolved node by its operator's rule, and binds its outputs. */
void frit_onnx_import_node(frit_importer *importer, const Frit__Onnx__Node *source);

#endif
