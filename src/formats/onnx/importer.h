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
        1 << 16, /* data this large stays in its file, or in the weights' arena */
};

typedef struct frit_importer {
    frit_graph *graph;
    frit_arena *scratch; /* freed when the import ends */
    frit_arena *storage; /* the weights' */
    const char *path;
    frit_bytes file; /* empty unless data was lifted from it */
    const Frit__Onnx__Graph *source;
    int64_t opset;       /* of the standard domain */
    frit_table bindings; /* by the name of a value */
    frit_table files;    /* the mapped external data, by location */
    frit_table known;    /* the elements of small values, by value */
} frit_importer;

/* Where a named value comes from: an input, an initializer or a node. */
typedef struct frit_onnx_binding {
    frit_value value; /* NULL until it has been built */
    const Frit__Onnx__Tensor *initializer;
    int producer; /* a node's index, or -1 */
} frit_onnx_binding;

/* ---- file.c ---- */

/* Parses the file at `path`, and sets `source` and `opset`. */
void frit_onnx_read_file(frit_importer *importer);

bool frit_onnx_is_standard(const char *domain);

/* ---- lift.c ---- */

/* The message in a file, less its initializers' large raw data; or `file` itself if it has none. */
frit_bytes frit_onnx_lift_data(frit_arena *arena, frit_bytes file);

/* ---- names.c ---- */

const char *frit_onnx_quote(const frit_importer *importer, const char *name);

/* For messages: `node "/fc/Gemm" (Gemm)`. It lives as long as the graph. */
const char *frit_onnx_origin(const frit_importer *importer, int node);

/* Raises if the name is empty or taken. */
frit_onnx_binding *frit_onnx_bind(frit_importer *importer, const char *name);

/* Raises if nothing has this name. */
frit_onnx_binding *frit_onnx_binding_of(const frit_importer *importer, const char *name);

/* An initializer is read when it is first asked for. */
frit_value frit_onnx_value(frit_importer *importer, const char *name);

/* Binds the nodes' outputs, and returns the nodes' indices with producers before consumers. */
const int *frit_onnx_order(frit_importer *importer);

/* ---- tensors.c ---- */

/* Raises if frit lacks this element type. */
frit_dtype frit_onnx_dtype(const frit_importer *importer, int64_t element_type);

/* A literal if the tensor is small and cannot be a parameter, and otherwise a weight of this name.
 */
frit_value frit_onnx_constant(frit_importer *importer, const char *name, frit_tensor tensor);

/* The same for an initializer, whose data is left in its file if it is large. */
frit_value frit_onnx_initializer(frit_importer *importer, const char *name,
                                 const Frit__Onnx__Tensor *stored);

/* The data lasts until the import ends, and as long as the weights if it is large. */
frit_tensor frit_onnx_tensor(frit_importer *importer, const Frit__Onnx__Tensor *stored);

/* ---- external.c ---- */

/* The mapped bytes of a tensor that is stored in another file. They may be misaligned. */
const void *frit_onnx_external_data(frit_importer *importer, const Frit__Onnx__Tensor *stored,
                                    size_t bytes, frit_bytes *mapping);

/* ---- known.c ---- */

/* A value's elements in row-major order, where they follow from shapes and literals alone. Integers
 * are indices, and so are floats that were converted from symbolic integers. */
typedef struct frit_known {
    int count;
    const frit_expr *elements; /* NULL if they are not known */
    frit_value obstacle;       /* in that case, the value that could not be worked out */
} frit_known;

frit_known frit_onnx_known(frit_importer *importer, frit_value value);

/* ---- operators.c ---- */

/* Raises, listing them all, if some nodes have operators that frit lacks. */
void frit_onnx_check_operators(frit_importer *importer);

void frit_onnx_import_node(frit_importer *importer, int index);

#endif
