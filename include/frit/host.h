/* Where a running program calls its host: external ops, for what frit does not generate, and the
 * printer. Callbacks run on the thread that called frit_run(), so on several at once if several
 * contexts run. They must return, and must not use the context that is running. */
#ifndef FRIT_HOST_H
#define FRIT_HOST_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- External ops ----
 *
 * An external op is a pure function of one or more operands, with one or more results and at most
 * 64 of both together. Equal calls are made once, and one whose results are not used is not made.
 */

/* Registers an op with one graph, which then builds it by `name`, a word of letters, digits and
 * underscores. It hides any op of the catalogue that has the same name. `data` is passed to both
 * callbacks, and must stay valid while the graph is built and while its programs run. */
FRIT_API frit_status frit_graph_add_external(frit_graph *graph, const char *name,
                                             frit_shape_rule *rule,
                                             frit_external_function *function, void *data);

/* For a shape rule: declares the next result. Its type, such as "f32[2*n,4]", may use the extents
 * that frit_value_extent_text() gives for the operands. A bad type fails the call. */
FRIT_API void frit_invocation_add_result(frit_invocation *call, const char *type);

/* Lets derivatives pass through a registered op. Given a cotangent for each result, the rule builds
 * in `graph`, and returns, that of operand number `operand`. It may use any op, this one too, and
 * is passed the op's `data`. A result that is no float or complex number has the cotangent NULL. To
 * return NULL is an error. */
FRIT_API frit_status frit_graph_add_gradient_rule(frit_graph *graph, const char *name,
                                                  frit_gradient_rule *rule);

/* ---- Printing ---- */

/* Has each `print` op call `printer`, with its tensor at index 0 and its message, which may be "".
 * With no printer, as at first, the op does nothing. */
FRIT_API void frit_context_set_printer(frit_context *context, frit_printer *printer, void *data);

/* ---- Inside a callback ---- */

/* The tensors of a call are its operands and then its results. They are dense, row-major, aligned
 * for their dtype, and valid until the callback returns. Operands must not be changed; results
 * overlap nothing, and every element must be written. A shape rule has no tensors. */
FRIT_API int frit_invocation_operand_count(const frit_invocation *call);
FRIT_API int frit_invocation_result_count(const frit_invocation *call);
FRIT_API frit_dtype frit_invocation_dtype(const frit_invocation *call, int index);
FRIT_API int frit_invocation_rank(const frit_invocation *call, int index);
FRIT_API const int64_t *frit_invocation_shape(const frit_invocation *call, int index);
FRIT_API void *frit_invocation_data(const frit_invocation *call, int index);

/* Once the callback returns, building fails with FRIT_ERROR_ARGUMENT, or the run with
 * FRIT_ERROR_FAULT. The first message counts, and gets the op's origin and name before it. */
FRIT_API void frit_invocation_fail(frit_invocation *call, const char *message);

#ifdef __cplusplus
}
#endif

#endif
