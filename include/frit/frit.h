/* frit, an embeddable tensor compiler. Build or load a graph, compile it to a program, and run the
 * program through a context:
 *
 *     frit_graph *graph = frit_graph_load("model.onnx");
 *     frit_program *program = frit_compile(graph, NULL);
 *     if (!program) fprintf(stderr, "%s\n", frit_graph_error(graph));
 *     frit_graph_free(graph);
 *
 *     frit_context *context = frit_context_new(program);
 *     frit_set_input(context, "x", FRIT_F32, 2, (int64_t[]){1, 768}, NULL, x);
 *     if (frit_run(context) != FRIT_OK) fprintf(stderr, "%s\n", frit_context_error(context));
 *     const float *y = frit_output_data(context, 0);
 *
 * Errors. The library never aborts or prints. A failure leaves a message in the handle that was
 * used; the message is "" if there was none. Every function accepts NULL handles and NULL values,
 * and then fails or does nothing. A query with a bad index gives NULL, -1 or FRIT_NO_DTYPE.
 *
 * Ownership. Strings and arrays that are passed in are copied, except the data bound to a context.
 * What is returned belongs to the handle that returned it, unless there is a function to free it.
 * Handles may be freed in any order: each keeps alive what it needs.
 *
 * Threads. Any number of threads may use one program at once, each through its own context. If
 * it writes weights, their runs take turns. Any other handle is for one thread at a time, unless
 * all of them pass it as `const`. */
#ifndef FRIT_FRIT_H
#define FRIT_FRIT_H

#include "frit/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, as "MAJOR.MINOR.PATCH". */
FRIT_API const char *frit_version(void);

FRIT_API const char *frit_dtype_name(frit_dtype dtype); /* "f32"; NULL if it is no dtype */
FRIT_API size_t frit_dtype_size(frit_dtype dtype);      /* in bytes, rounded up; or 0 */
FRIT_API int frit_dtype_bits(frit_dtype dtype);         /* below 8 if it is packed; or 0 */
FRIT_API frit_dtype frit_dtype_from_name(const char *name);

/* Converts `count` dense elements as the op `convert` does, for dtypes that the caller's language
 * lacks. The two arrays must be aligned for their dtypes, and must not overlap. */
FRIT_API frit_status frit_convert_elements(frit_dtype from, const void *source, frit_dtype to,
                                           void *destination, int64_t count);

/* ---- Graphs ----
 *
 * The first error in loading or building a graph sticks: later calls do nothing and return NULL, so
 * they nest without checks, and frit_compile() fails with that error. */

/* These three return NULL only if there is no memory; ask frit_graph_status() how it went. */
FRIT_API frit_graph *frit_graph_new(void);

/* Reads frit's text form if `path` ends in ".frit", a program with its weights if it ends in
 * ".safetensors" or ".weights", and otherwise an ONNX model. The weights may be mapped from the
 * files, which must not be written in place while the weights are in use.
 *
 * A path that ends in ".so" is a library of frit_export(), with its ".weights" file beside it.
 * Loading it runs its code. frit_compile() then needs no C compiler, if the graph is left as it is.
 */
FRIT_API frit_graph *frit_graph_load(const char *path);

/* Reads frit's text form. Messages call it `source_name`, which may be NULL. */
FRIT_API frit_graph *frit_graph_parse(const char *text, const char *source_name);

/* The same into a graph that exists, so that the text can use the ops registered with it. */
FRIT_API frit_status frit_graph_read(frit_graph *graph, const char *text, const char *source_name);

/* Reads an ONNX model from memory, of which the graph has no more need afterwards; or if `bytes` is
 * NULL, from `path`. External data lies beside `path`, which may be NULL if there is none.
 *
 * Inputs that the graph already has take the place of the model's own. That is how to give an input
 * another shape, the items "x[0]", "x[1]"... of a sequence, or an optional input. */
FRIT_API frit_status frit_graph_read_onnx(frit_graph *graph, const void *bytes, size_t length,
                                          const char *path);

FRIT_API void frit_graph_free(frit_graph *graph);
FRIT_API frit_status frit_graph_status(const frit_graph *graph);
FRIT_API const char *frit_graph_error(const frit_graph *graph);

FRIT_API int frit_graph_input_count(const frit_graph *graph);
FRIT_API const char *frit_graph_input_name(const frit_graph *graph, int index);
FRIT_API frit_value frit_graph_input(const frit_graph *graph, int index);

/* 1 if a run changes the input's memory, and 0 if not. */
FRIT_API int frit_graph_input_is_written(const frit_graph *graph, int index);

FRIT_API int frit_graph_output_count(const frit_graph *graph);
FRIT_API const char *frit_graph_output_name(const frit_graph *graph, int index);
FRIT_API frit_value frit_graph_output(const frit_graph *graph, int index);

/* The symbols are the named extents, such as `batch`, whose sizes each run takes from its inputs'
 * shapes or from data. Where a function takes `sizes`, that is one for each symbol, in order. */
FRIT_API int frit_graph_symbol_count(const frit_graph *graph);
FRIT_API const char *frit_graph_symbol_name(const frit_graph *graph, int index);

/* 1 for a symbol that a run reads from a tensor, as for `dynamic_truncate`, or that is an
 * allowance, and for an output whose shape uses one that is read; 0 for others. */
FRIT_API int frit_graph_symbol_depends_on_data(const frit_graph *graph, int index);
FRIT_API int frit_graph_output_depends_on_data(const frit_graph *graph, int index);

/* ---- Programs and ops as data ----
 *
 * A graph's program is its inputs, its effects and outputs, the ops that those need, and its
 * requirements. Origins, the wording of failed requirements, and the data of weights are no part
 * of it. */

/* These two return a new graph, as frit_graph_new() does, that shares the original's weights. The
 * first has the same program. The second has only the op that defines `value`, with its operands
 * as the inputs x0, x1... and its results as the outputs y0, y1... */
FRIT_API frit_graph *frit_graph_copy(const frit_graph *graph);
FRIT_API frit_graph *frit_graph_of_op(frit_value value);

/* The halves of a joint program, cut at its `exogenous_like`, likewise as new graphs. The forward
 * half has the joint's inputs, and the outputs that need no cotangent followed by "saved0",
 * "saved1"... The backward half takes "cotangent0"..., and then what it needs of the forward's
 * inputs and outputs, under their names there. It gives the other outputs. */
FRIT_API frit_graph *frit_graph_forward_half(const frit_graph *joint);
FRIT_API frit_graph *frit_graph_backward_half(const frit_graph *joint);

/* 1 if the programs are the same, with floats compared by their bits; 0 if not, or on failure. */
FRIT_API int frit_graph_equal(const frit_graph *graph, const frit_graph *other);

/* Equal programs have one hash, in every process that runs this version of frit; 0 on failure. */
FRIT_API uint64_t frit_graph_hash(const frit_graph *graph);

/* Writes the text form as snprintf() would, and returns its whole length, or -1 on failure. */
FRIT_API int frit_graph_text(const frit_graph *graph, char *buffer, size_t size);

/* Writes the program and the graph's weights if `path` ends in ".safetensors", or the text
 * form alone if it ends in ".frit". State that only another program uses and writes is left out. An
 * old file is replaced whole or not at all, and may be the one that the graph was loaded from. A
 * failure does not stick. */
FRIT_API frit_status frit_graph_save(frit_graph *graph, const char *path);

/* ---- Values: the tensors of a graph, valid as long as it is ---- */

FRIT_API frit_dtype frit_value_dtype(frit_value value);
FRIT_API int frit_value_rank(frit_value value);

/* The extent of an axis, given the sizes of the symbols of the value's graph. `sizes` may be NULL,
 * and then an extent that is not a constant gives -1, as does one that no tensor can have. */
FRIT_API int64_t frit_value_extent(frit_value value, int axis, const int64_t *sizes);

/* These write "2*batch" and "f32[2*batch,768]" as snprintf() would: they return the whole length,
 * and cut the text to fit in `size` bytes with its terminator. They return -1 on failure. */
FRIT_API int frit_value_extent_text(frit_value value, int axis, char *buffer, size_t size);
FRIT_API int frit_value_type_text(frit_value value, char *buffer, size_t size);

/* ---- Building ---- */

/* Says where the ops built from now on come from, for messages: "encoder.c:40", or NULL. */
FRIT_API void frit_graph_set_origin(frit_graph *graph, const char *origin);

/* A tensor that is given for each run. A type reads "f32[batch,768]", or "f32[]" for rank 0. */
FRIT_API frit_value frit_input(frit_graph *graph, const char *name, const char *type);

/* A tensor that frit_compile() finds by name among the graph's weights. If it is already there,
 * `type` may be NULL. */
FRIT_API frit_value frit_weight(frit_graph *graph, const char *name, const char *type);

/* A weight with the type of `like`, for state such as an optimizer's. Unless the graph's weights
 * already have this name, it is added to them, as zeros. */
FRIT_API frit_value frit_weight_like(frit_graph *graph, const char *name, frit_value like);

/* A constant of at most 256 elements, dense and row-major, that becomes part of the code. */
FRIT_API frit_value frit_literal(frit_graph *graph, frit_dtype dtype, int rank,
                                 const int64_t *shape, const void *data);

/* A literal of rank 0. A float dtype rounds `number`; any other must hold it exactly. */
FRIT_API frit_value frit_scalar(frit_graph *graph, frit_dtype dtype, double number);

FRIT_API void frit_output(frit_graph *graph, const char *name, frit_value value);

/* Builds any op of the catalogue that has one result. `attributes` is written as in the text form,
 * "axes=[0,2] keep_axes=true", or is NULL. */
FRIT_API frit_value frit_apply(frit_graph *graph, const char *op, int operand_count,
                               const frit_value *operands, const char *attributes);

/* For C: frit_apply() with the operands listed, as in FRIT_APPLY(graph, "take", "axis=0", x, i). */
#define FRIT_APPLY(graph, op, attributes, ...)                                                     \
    frit_apply(graph, op, (int)(sizeof((frit_value[]){__VA_ARGS__}) / sizeof(frit_value)),         \
               (frit_value[]){__VA_ARGS__}, attributes)

/* As frit_apply(), for an op with any number of results, which must be `result_count`. */
FRIT_API frit_status frit_apply_many(frit_graph *graph, const char *op, int operand_count,
                                     const frit_value *operands, const char *attributes,
                                     int result_count, frit_value *results);

/* The same where that number is not known. Returns it, or -1, and points `*results` at a list that
 * is valid as long as the graph. */
FRIT_API int frit_apply_listed(frit_graph *graph, const char *op, int operand_count,
                               const frit_value *operands, const char *attributes,
                               const frit_value **results);

/* As frit_apply_many(), for an op that owns regions: two for `branch`, and one for `while`, `loop`
 * and `composite`. Each is another graph, whose inputs and outputs count by their order. It is
 * copied, and is not changed. Its symbols and weights are those of `graph` that have their names.
 */
FRIT_API frit_status frit_apply_regions(frit_graph *graph, const char *op, int operand_count,
                                        const frit_value *operands, const char *attributes,
                                        int region_count, frit_graph *const *regions,
                                        int result_count, frit_value *results);

/* Short for frit_apply() with the op of the same name. Operands broadcast and promote by NumPy's
 * rules. */
FRIT_API frit_value frit_neg(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_abs(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_sqrt(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_exp(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_log(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_tanh(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_relu(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_gelu(frit_graph *graph, frit_value x);
FRIT_API frit_value frit_sum(frit_graph *graph, frit_value x);     /* of all elements */
FRIT_API frit_value frit_mean(frit_graph *graph, frit_value x);    /* of all elements */
FRIT_API frit_value frit_softmax(frit_graph *graph, frit_value x); /* along the last axis */
FRIT_API frit_value frit_add(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_sub(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_mul(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_div(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_maximum(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_minimum(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_matmul(frit_graph *graph, frit_value x, frit_value y);
FRIT_API frit_value frit_where(frit_graph *graph, frit_value condition, frit_value x, frit_value y);

/* The op `einsum`, with an equation such as "ij,jk->ik" in UTF-8. To give the order of its
 * contractions too, use frit_apply(). */
FRIT_API frit_value frit_einsum(frit_graph *graph, const char *equation, int operand_count,
                                const frit_value *operands);

/* ---- Derivatives ----
 *
 * Each is built at once, as ordinary values of the graph, and so can be differentiated in turn. The
 * `inputs` are any float or complex values: inputs, weights, or those computed from them. A result
 * has the type of the value that it belongs to, and is NULL on failure. */

/* The gradient of a real `loss` of rank 0. For a complex x it is d/d(re x) + i d/d(im x). Asking
 * for one input after another gives the same values as asking for all at once. */
FRIT_API frit_value frit_grad(frit_graph *graph, frit_value loss, frit_value x);
FRIT_API frit_status frit_grad_many(frit_graph *graph, frit_value loss, int count,
                                    const frit_value *inputs, frit_value *gradients);

/* Reverse mode: from a cotangent for each output, one for each input. */
FRIT_API frit_status frit_vjp(frit_graph *graph, int output_count, const frit_value *outputs,
                              const frit_value *cotangents, int input_count,
                              const frit_value *inputs, frit_value *results);

/* Forward mode: from a tangent for each input, one for each output. */
FRIT_API frit_status frit_jvp(frit_graph *graph, int output_count, const frit_value *outputs,
                              int input_count, const frit_value *inputs, const frit_value *tangents,
                              frit_value *results);

/* ---- The catalogue ----
 *
 * The ops are numbered densely from 0, primitives first. That index is an op's kind: it selects its
 * descriptor, and suits tables of one's own. Names are permanent and numbers may differ between
 * versions of frit, so look each up once, and store names. The strings are static. */

FRIT_API int frit_op_count(void);
FRIT_API int frit_op_index(const char *name); /* -1 if there is no such op */
FRIT_API const char *frit_op_name(int index);
FRIT_API const char *frit_op_family(int index);    /* "pointwise", "view", ..., "composition" */
FRIT_API const char *frit_op_signature(int index); /* its operands and attributes */
FRIT_API const char *frit_op_meaning(int index);
FRIT_API int frit_op_fewest_operands(int index);
FRIT_API int frit_op_most_operands(int index); /* INT_MAX if there is no limit */
FRIT_API int frit_op_is_host_only(int index);  /* it runs between kernels, or in a trace */

/* Whether a primitive computes on elements of this dtype as they are, with no promotion. It is -1
 * for a composition, which takes what its parts do. */
FRIT_API int frit_op_takes(int index, frit_dtype dtype);

/* The dtype of the result: "same" as that computed on; its "real" or "complex" counterpart; "bool";
 * "i64"; "stated" by an attribute; "none", with no tensor; or "composed", as its parts have it. */
FRIT_API const char *frit_op_dtype_policy(int index);

/* The entries of other systems' catalogues, each with frit's spelling of it, in the notation of
 * docs/coming-from.md. The sources are "thunder", "tenferro", "burn-base", "burn-float", "tvm". */
FRIT_API int frit_spelling_count(void);
FRIT_API const char *frit_spelling_source(int index);
FRIT_API const char *frit_spelling_name(int index);
FRIT_API const char *frit_spelling_text(int index);

/* ---- Weights: named tensors that graphs and programs share ----
 *
 * A weight is frozen, so that compiling may fold and pack it, unless it is made replaceable.
 *
 * A graph may `copy` to a weight, as a training step does. Compiling it then makes that weight
 * replaceable, and each run that succeeds changes it, so no other program may use it meanwhile. */

FRIT_API frit_weights *frit_weights_new(void); /* NULL if there is no memory */
FRIT_API void frit_weights_free(frit_weights *weights);
FRIT_API const char *frit_weights_error(const frit_weights *weights); /* of the last change */

/* Every graph has weights, empty at first or read with the model. Do not free them. */
FRIT_API frit_weights *frit_graph_weights(const frit_graph *graph);

/* Has the graph use these weights in place of its own. They may be another graph's. */
FRIT_API void frit_graph_set_weights(frit_graph *graph, frit_weights *weights);

/* Adds a copy of a dense, row-major tensor under a new name. */
FRIT_API frit_status frit_weights_add(frit_weights *weights, const char *name, frit_dtype dtype,
                                      int rank, const int64_t *shape, const void *data);

/* Adds all the tensors of any safetensors file under their names, or else none of them. They are
 * mapped, as by frit_graph_load(). */
FRIT_API frit_status frit_weights_load(frit_weights *weights, const char *path);

/* Allowed until a program is compiled with this weight. */
FRIT_API frit_status frit_weights_make_replaceable(frit_weights *weights, const char *name);

/* Copies new data of the same dtype and shape over a replaceable weight. Every program that shares
 * it sees the data from its next run; none may be running now. */
FRIT_API frit_status frit_weights_replace(frit_weights *weights, const char *name, frit_dtype dtype,
                                          int rank, const int64_t *shape, const void *data);

FRIT_API int frit_weights_count(const frit_weights *weights);
FRIT_API int frit_weights_index(const frit_weights *weights, const char *name);
FRIT_API const char *frit_weights_name(const frit_weights *weights, int index);
FRIT_API frit_dtype frit_weights_dtype(const frit_weights *weights, int index);
FRIT_API int frit_weights_rank(const frit_weights *weights, int index);
FRIT_API const int64_t *frit_weights_shape(const frit_weights *weights, int index);

/* A weight that a GPU has written is brought back by this, so ask again after such a run. If the
 * device fails it gives NULL, and frit_weights_error() has the cause. */
FRIT_API const void *frit_weights_data(const frit_weights *weights, int index);

/* ---- Options ----
 *
 * The first error sticks, and frit_compile() and frit_show() fail with it. The message for a wrong
 * name lists the right ones. */

FRIT_API frit_options *frit_options_new(void); /* NULL if there is no memory */
FRIT_API void frit_options_free(frit_options *options);
FRIT_API const char *frit_options_error(const frit_options *options);

/* "cpu", the default; "reference", the evaluator, which is slow and needs no C compiler; or a GPU,
 * as frit_gpu_open() names it. */
FRIT_API frit_status frit_options_set_device(frit_options *options, const char *device);

/* "native", the default; or "avx512", "avx2", "neon", "portable" or "portable512". The code for any
 * target can be shown, but compiling refuses one that this processor cannot run. Of a list
 * such as "avx512,avx2,portable", an export has all, and compiling takes the best that runs here.
 */
FRIT_API frit_status frit_options_set_target(frit_options *options, const char *target);

/* If not 0, every multiplication and addition is rounded on its own. */
FRIT_API frit_status frit_options_set_strict(frit_options *options, int strict);

/* If not 0, large float32 products and convolutions on CUDA may round their factors to TF32, which
 * has 10 bits after the point. It is off at first, and has no effect if `strict` is on. */
FRIT_API frit_status frit_options_set_tf32(frit_options *options, int allowed);

/* Switches off one optimization: "simplify", "winograd", "inline", "join", "rows", "split",
 * "layout", "prepare", "tile", "vectorize", "reuse" or "libraries". */
FRIT_API frit_status frit_options_disable(frit_options *options, const char *optimization);

/* Makes a symbol a constant, so that the code is specialised on its size. */
FRIT_API frit_status frit_options_bind(frit_options *options, const char *symbol, int64_t size);

/* States a symbol's largest size; a run at a larger one fails. For a symbol that is read from data,
 * this is a bound by which memory can be planned. */
FRIT_API frit_status frit_options_limit(frit_options *options, const char *symbol, int64_t largest);

/* Where compiled code is kept. The default, or NULL, is $FRIT_CACHE_DIR, else
 * $XDG_CACHE_HOME/frit, else ~/.cache/frit. */
FRIT_API frit_status frit_options_set_cache(frit_options *options, const char *folder);

/* The threads that prepare the weights, and that each new context uses: from 1 to 1024; or 0 for
 * the default, which is $FRIT_THREADS, else the processors that this process may use. */
FRIT_API frit_status frit_options_set_threads(frit_options *options, int threads);

/* What an export's names start with: "model" by default, or for NULL. */
FRIT_API frit_status frit_options_set_prefix(frit_options *options, const char *prefix);

/* If not 0, an export also has the library model.so, which $CC or `cc` builds. */
FRIT_API frit_status frit_options_set_shared(frit_options *options, int shared);

/* While frit waits for the C compiler, it calls interrupt(data) about once a millisecond. If that
 * does not return 0, the compiler is stopped, and compiling fails with FRIT_ERROR_COMPILER. */
FRIT_API frit_status frit_options_set_interrupt(frit_options *options, int (*interrupt)(void *data),
                                                void *data);

/* ---- The cache ----
 *
 * These two act on the cache that the options choose, and their errors stick there. */

/* Gives its folder, valid as long as the options; its entries, and the bytes that they take; and
 * the bytes that it is kept to, which $FRIT_CACHE_MIB sets. Any of the pointers may be NULL. */
FRIT_API frit_status frit_cache_measure(frit_options *options, const char **folder,
                                        int64_t *entries, int64_t *bytes, int64_t *limit);

/* Removes its entries, and no other file. Programs that use them go on running. */
FRIT_API frit_status frit_cache_clear(frit_options *options);

/* ---- Compiling ----
 *
 * `options` may be NULL. These three return NULL on failure, with the status and message in the
 * graph. Their own failures do not stick: the next call on the graph starts afresh. */

/* Generates C and builds it with $CC or `cc`, unless the cache already holds it. */
FRIT_API frit_program *frit_compile(frit_graph *graph, const frit_options *options);

/* The program as text after a stage: "graph", "decomposed", "simplified", "plan", "kernels" or
 * "source". It needs no C compiler. The text is valid until the next frit_show() or export. */
FRIT_API const char *frit_show(frit_graph *graph, const frit_options *options, const char *stage);

/* Likewise, but as a drawing in Graphviz's language, for a stage up to "plan". That of the plan has
 * a box around the ops of each kernel. This counts as a frit_show(). */
FRIT_API const char *frit_draw(frit_graph *graph, const frit_options *options, const char *stage);

/* Writes the program as C that needs no frit: model.c, model.h, model.weights and an example
 * main.c, in a folder that is made if need be. A failure leaves the old files, and does not stick.
 * `*report`, if `report` is not NULL, gets a line for each file, valid until the next frit_show()
 * or export. */
FRIT_API frit_status frit_export(frit_graph *graph, const frit_options *options, const char *folder,
                                 const char **report);

FRIT_API void frit_program_free(frit_program *program);

/* The program's own copy of its graph, without the symbols that were bound. Ask it for the inputs,
 * outputs, symbols and weights; do not change or free it. */
FRIT_API const frit_graph *frit_program_graph(const frit_program *program);

/* The bytes of workspace that a context needs at these sizes (NULL if there are no symbols) on this
 * many threads (0 for its own count), or -1 if the program cannot run at them. It is 0 on the
 * reference device. Give 0 for a symbol that depends on data: there is room for any size of it,
 * and the result is -1 if it has no bound. */
FRIT_API int64_t frit_program_workspace_size(const frit_program *program, const int64_t *sizes,
                                             int threads);

/* ---- Running ----
 *
 * A context holds the bindings, the workspace, the thread count and the error of its last call.
 * Errors do not stick. On the CPU, a run at sizes that the context has seen allocates nothing. */

FRIT_API frit_context *frit_context_new(const frit_program *program); /* NULL if no memory */
FRIT_API void frit_context_free(frit_context *context);
FRIT_API frit_status frit_context_status(const frit_context *context);
FRIT_API const char *frit_context_error(const frit_context *context);

/* From 1 to 1024, or 0 for the program's own count. Results do not depend on it. The forked child
 * of a process that has had threads runs on one thread, whatever the count. */
FRIT_API frit_status frit_context_set_threads(frit_context *context, int threads);
FRIT_API int frit_context_threads(const frit_context *context);

/* Binds the caller's memory to an input, by name or by index, for all later runs. It is read by
 * each run, and must stay valid until the last. A failed call leaves the input unbound.
 *
 * `strides` gives the step in bytes along each axis, of any sign, or is NULL for dense row-major
 * data. Data that is dense, row-major and aligned for its dtype is used in place; any other is
 * copied through the context. `data` may be NULL if there are no elements. Elements of 4 or 2 bits
 * are packed if `strides` is NULL, and otherwise each is the lowest bits of a byte of its own. */
FRIT_API frit_status frit_set_input(frit_context *context, const char *name, frit_dtype dtype,
                                    int rank, const int64_t *shape, const int64_t *strides,
                                    const void *data);
FRIT_API frit_status frit_set_input_at(frit_context *context, int index, frit_dtype dtype, int rank,
                                       const int64_t *shape, const int64_t *strides,
                                       const void *data);

/* The same for an input that the program may write; one that it does write must be bound by these.
 * It changes only when a run succeeds. It must not overlap an output or another written input, and
 * strides that make its own elements overlap or interleave are refused. */
FRIT_API frit_status frit_set_writable_input(frit_context *context, const char *name,
                                             frit_dtype dtype, int rank, const int64_t *shape,
                                             const int64_t *strides, void *data);
FRIT_API frit_status frit_set_writable_input_at(frit_context *context, int index, frit_dtype dtype,
                                                int rank, const int64_t *shape,
                                                const int64_t *strides, void *data);

/* Likewise has an output written to the caller's memory; one that is not bound is kept in the
 * context. An output may overlap inputs, and is then written after they have been read. Outputs
 * that share memory are written in the graph's order. Strides that make an output's own elements
 * overlap or interleave are refused, as is an output whose shape depends on data.
 *
 * An output that is an input with more joined on along a symbolic axis, such as a key-value cache,
 * may be bound with that input to the start of one row-major array that is longer along the axis.
 * Then neither is copied, and only what is new is written. So it is with an output that is simply
 * an input, or a scatter into one, and is bound to its memory. docs/sizes.md has the details. */
FRIT_API frit_status frit_set_output(frit_context *context, const char *name, frit_dtype dtype,
                                     int rank, const int64_t *shape, const int64_t *strides,
                                     void *data);
FRIT_API frit_status frit_set_output_at(frit_context *context, int index, frit_dtype dtype,
                                        int rank, const int64_t *shape, const int64_t *strides,
                                        void *data);

/* Unbinds every input and output. The context keeps its memory. */
FRIT_API void frit_context_unbind(frit_context *context);

/* The shape that an output has for the inputs that are bound, without running; valid until an input
 * is next bound. NULL if the inputs are missing or do not fit the program. A shape that depends on
 * data is that of the last run, and is NULL unless one has succeeded at these inputs' shapes. */
FRIT_API const int64_t *frit_output_shape(frit_context *context, int index);

/* After a failure, the outputs hold nothing of use, and the context can run again. */
FRIT_API frit_status frit_run(frit_context *context);

/* Where the last run wrote an output, or NULL if it failed. Memory of the context is dense,
 * row-major, aligned to 64 bytes, and valid until the next run, of which it may be an input. */
FRIT_API const void *frit_output_data(const frit_context *context, int index);

/* Runs the program and the evaluator on the bound inputs, and compares their outputs. Integers,
 * bools, NaNs and infinities must match exactly. Other floats may differ by `tolerance` times the
 * largest finite magnitude in the evaluator's tensor; a negative tolerance asks for the default,
 * 1e-4 for f32 and c64, 1e-10 for f64 and c128, and one unit in the last place for shorter floats.
 *
 * If they differ it returns FRIT_ERROR_MISMATCH, and the message names the first op that differs,
 * with its origin. Either way `*report`, if `report` is not NULL, gets a line for each output,
 * valid until the next check or profile, or "" if it did not get that far. Written inputs are
 * compared too. No bound memory or weight is changed, and nothing is printed. */
FRIT_API frit_status frit_context_check(frit_context *context, double tolerance,
                                        const char **report);

/* Times each kernel over `runs` runs on the bound inputs: from 1 to 1000, or 0 for as many as fit
 * in about a second. It also measures the machine's peak, with code that it compiles, and its
 * memory bandwidth, over 256 MiB to 1 GiB; or on a GPU, the rate of a copy within 256 MiB of the
 * device's memory. No bound memory or weight is changed, and nothing is printed.
 *
 * `*report`, if `report` is not NULL, gets the table of `frit profile`, which is for people and may
 * change between versions. It is valid until the next check or profile, and is "" after a failure.
 */
FRIT_API frit_status frit_context_profile(frit_context *context, int runs, const char **report);

/* What the last check or profile found, in UTF-8: as "text", or as the "json" of docs/cli.md; and a
 * profile also as a "trace", or as "html", one page that needs no other file. It is valid until the
 * next check or profile. NULL on failure, as when that call failed, other than by a mismatch. */
FRIT_API const char *frit_context_report(frit_context *context, const char *format);

#ifdef __cplusplus
}
#endif

#endif
