#include "formats/stored.h"

#include <string.h>

#include "base/replace.h"
#include "derive/named.h"
#include "formats/safetensors.h"
#include "graph/control.h"
#include "graph/parse.h"
#include "graph/print.h"
#include "graph/weights.h"
#include "runtime/message.h"

/* The metadata. The last two keys end with the name of a weight. */
#define VERSION "1"
#define VERSION_KEY "frit.version"
#define PROGRAM_KEY "frit.program"
#define REPLACEABLE_KEY "frit.replaceable.%s"
#define TYPE_KEY "frit.type.%s" /* for a dtype that the format lacks, which is stored as bytes */

/* Notes in `read` the weights that the graph reads. Returns the name of one that is missing, or
 * NULL. */
static const char *find_weights(frit_table *read, const frit_graph *graph,
                                const frit_weights *weights) {
    frit_node_list nodes = frit_graph_order(graph, read->arena);
    const char *missing = NULL;
    for (int i = 0; i < nodes.count && !missing; i++) {
        const frit_node *node = nodes.items[i];
        FRIT_EACH_REGION(region, node) {
            if (!missing) missing = find_weights(read, region, weights);
        }
        if (node->op != FRIT_OP_WEIGHT) continue;
        const frit_weight_entry *entry = frit_weights_find(weights, node->attributes.name);
        if (!entry) return node->attributes.name;
        frit_table_put_pointer(read, entry, entry);
    }
    return missing;
}

/* ---- Loading ---- */

typedef struct loading {
    frit_error *error;
    const char *path;
    frit_weights *weights;
    frit_arena *storage, *scratch; /* the first stays with the weights */
    frit_bytes contents;
    frit_graph *graph; /* NULL if only the weights are wanted */
    const char *program;
} loading;

static void check_version(const loading *job, const frit_safetensors_reader *file) {
    const char *version = frit_safetensors_get(file, VERSION_KEY);
    if (version && strcmp(version, VERSION) != 0)
        frit_raise(
            job->error, FRIT_ERROR_UNSUPPORTED,
            "it is in version %s of frit's stored form, and this frit reads version " VERSION,
            frit_quoted(job->scratch, version));
    if (job->graph && (!version || !job->program))
        frit_raise(job->error, FRIT_ERROR_FORMAT,
                   "it holds tensors but no program: its metadata lacks \"%s\"",
                   job->program ? VERSION_KEY : PROGRAM_KEY);
}

static frit_tensor with_type(const loading *job, frit_named_tensor stored, const char *text) {
    frit_graph *graph = frit_graph_create(job->scratch, frit_pool_new(job->scratch));
    frit_type type = frit_parse_type(graph, text);
    int64_t shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < type.rank && axis < FRIT_MAX_RANK; axis++)
        shape[axis] =
            frit_expr_is_constant(type.shape[axis]) ? type.shape[axis]->number.integer : -1;
    frit_tensor tensor = frit_tensor_describe(job->error, type.dtype, type.rank, shape);
    if (frit_tensor_bytes(&tensor) != frit_tensor_bytes(&stored.tensor))
        frit_raise(job->error, FRIT_ERROR_FORMAT, "tensor %s has %zu bytes, but %s takes %zu",
                   frit_quoted(job->scratch, stored.name), frit_tensor_bytes(&stored.tensor),
                   frit_tensor_type_text(job->scratch, &tensor), frit_tensor_bytes(&tensor));
    tensor.data = stored.tensor.data;
    return tensor;
}

static bool is_replaceable(const loading *job, const frit_safetensors_reader *file,
                           const char *name) {
    const char *value =
        frit_safetensors_get(file, frit_format(job->scratch, REPLACEABLE_KEY, name));
    return value && strcmp(value, "true") == 0;
}

/* Data stays in the mapping, unless it will be written or may be an impure bool. */
static bool stays_mapped(const frit_tensor *tensor, bool replaceable) {
    return !replaceable && tensor->dtype != FRIT_BOOL;
}

static void settle_data(const loading *job, frit_tensor *tensor, bool replaceable) {
    if (stays_mapped(tensor, replaceable)) return;
    size_t bytes = frit_tensor_bytes(tensor);
    uint8_t *copy = memcpy(frit_allocate_data(job->storage, bytes), tensor->data, bytes);
    for (size_t i = 0; tensor->dtype == FRIT_BOOL && i < bytes; i++) copy[i] = copy[i] != 0;
    tensor->data = copy;
}

static void read_tensors(void *data) {
    loading *job = data;
    const frit_safetensors_reader *file = frit_safetensors_open(job->scratch, job->contents);
    job->program = frit_safetensors_get(file, PROGRAM_KEY);
    check_version(job, file);
    frit_named_tensors tensors = frit_safetensors_tensors(file);
    for (int i = 0; i < tensors.count; i++) {
        frit_named_tensor *stored = &tensors.items[i];
        if (frit_weights_find(job->weights, stored->name))
            frit_raise(job->error, FRIT_ERROR_ARGUMENT, "there is already a weight named %s",
                       frit_quoted(job->scratch, stored->name));
        const char *type =
            frit_safetensors_get(file, frit_format(job->scratch, TYPE_KEY, stored->name));
        if (type) stored->tensor = with_type(job, *stored, type);
        settle_data(job, &stored->tensor, is_replaceable(job, file, stored->name));
    }
    for (int i = 0; i < tensors.count; i++) {
        const frit_named_tensor *stored = &tensors.items[i];
        bool replaceable = is_replaceable(job, file, stored->name);
        frit_weight_entry *entry =
            stays_mapped(&stored->tensor, replaceable)
                ? frit_weights_insert_mapped(job->weights, job->error, stored->name, stored->tensor,
                                             job->contents, true)
                : frit_weights_insert(job->weights, job->error, stored->name, &stored->tensor);
        entry->replaceable = replaceable;
    }
}

static void read_program(const loading *job) {
    frit_graph *graph = job->graph;
    frit_parse_graph(graph, frit_format(graph->arena, "%s", job->path),
                     (frit_bytes){job->program, strlen(job->program)}, frit_build_op);
    const char *missing = find_weights(&(frit_table){.arena = job->scratch}, graph, job->weights);
    if (missing)
        frit_raise(job->error, FRIT_ERROR_FORMAT, "%s: it lacks the weight %s of its program",
                   job->path, frit_quoted(job->scratch, missing));
}

static void read_file(void *data) {
    loading *job = data;
    frit_arena *kept = frit_weights_arena(job->weights, job->error);
    job->scratch = frit_arena_child(kept);
    job->storage = frit_arena_child(kept);
    job->contents = frit_file_map(job->storage, job->path);
    if (!frit_try(job->error, read_tensors, job)) frit_raise_within(job->error, "%s: ", job->path);
    if (job->graph) read_program(job);
}

/* Weights outlive a failure, so it must leave them as they were. */
static frit_bytes load(loading job) {
    int count = job.weights->entries.count;
    bool done = frit_try(job.error, read_file, &job);
    frit_arena_free(job.scratch);
    if (done) return job.contents;
    frit_weights_keep_first(job.weights, count);
    frit_arena_free(job.storage);
    frit_raise_again(job.error);
}

frit_bytes frit_stored_load(frit_graph *graph, const char *path) {
    return load((loading){graph->error, path, graph->weights, .graph = graph});
}

void frit_stored_load_weights(frit_weights *weights, frit_error *error, const char *path) {
    load((loading){.error = error, .path = path, .weights = weights});
}

/* ---- Saving ---- */

static frit_named_tensor store_weight(frit_arena *arena, frit_safetensors *file,
                                      const frit_weight_entry *weight) {
    frit_weight_bring_home(frit_arena_error(arena), weight);
    frit_tensor tensor = frit_weight_tensor(weight);
    if (weight->replaceable && !weight->only_for_writing)
        frit_safetensors_set(file, frit_format(arena, REPLACEABLE_KEY, weight->name), "true");
    if (!frit_safetensors_dtype(tensor.dtype)) {
        frit_safetensors_set(file, frit_format(arena, TYPE_KEY, weight->name),
                             frit_tensor_type_text(arena, &tensor));
        tensor = (frit_tensor){FRIT_U8, 1, {(int64_t)frit_tensor_bytes(&tensor)}, tensor.data};
    }
    return (frit_named_tensor){weight->name, tensor};
}

frit_named_tensors frit_stored_describe(frit_arena *arena, frit_safetensors *file,
                                        const frit_graph *graph, bool with_unread) {
    const frit_weights *weights = graph->weights;
    frit_table read = {.arena = arena};
    const char *missing = find_weights(&read, graph, weights);
    if (missing)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT, "weight %s has no data to save",
                   frit_quoted(arena, missing));
    frit_text program = {.arena = arena};
    frit_graph_print(&program, graph);
    frit_safetensors_set(file, VERSION_KEY, VERSION);
    frit_safetensors_set(file, PROGRAM_KEY, frit_text_string(&program));
    frit_named_tensors tensors = {0};
    for (int i = 0; i < weights->entries.count; i++) {
        const frit_weight_entry *entry = weights->entries.items[i];
        if (frit_table_find_pointer(&read, entry) || (with_unread && !entry->only_for_writing))
            FRIT_PUSH(arena, &tensors, store_weight(arena, file, entry));
    }
    return tensors;
}

void frit_stored_save(frit_arena *arena, const frit_graph *graph, const char *path) {
    frit_safetensors *file = frit_safetensors_new(arena);
    frit_named_tensors tensors = frit_stored_describe(arena, file, graph, true);
    frit_file_replace(arena, path, 1 + tensors.count, frit_safetensors_lay_out(file, tensors));
}
