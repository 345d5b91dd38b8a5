/* A run's inputs: read from .npy files, or made up. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* ---- From files ---- */

/* The inputs that have no file in `inputs`, or all of them if that is NULL, each with its type. */
static char *list_inputs(const frit_graph *graph, const input *inputs) {
    char *list = NULL;
    size_t length;
    FILE *stream = allocated(open_memstream(&list, &length));
    for (int i = 0; i < frit_graph_input_count(graph); i++) {
        if (inputs && inputs[i].file) continue;
        char type[256];
        frit_value_type_text(frit_graph_input(graph, i), type, sizeof type);
        fputs("\n  ", stream);
        print_name(stream, frit_graph_input_name(graph, i));
        fprintf(stream, ": %s", type);
    }
    return allocated(fclose(stream) == 0 ? list : NULL);
}

/* Names and paths may both hold '=', so the longest name that fits is the one meant. */
static int input_named_by(const frit_graph *graph, const char *argument) {
    int found = -1;
    size_t longest = 0;
    for (int i = 0; i < frit_graph_input_count(graph); i++) {
        const char *name = frit_graph_input_name(graph, i);
        size_t length = strlen(name);
        if (length < longest || strncmp(argument, name, length) != 0) continue;
        if (argument[length] != '=') continue;
        found = i;
        longest = length;
    }
    if (found < 0)
        fail("the model has no input '%.*s'; it takes%s%s", (int)strcspn(argument, "="), argument,
             frit_graph_input_count(graph) ? ":" : " none", list_inputs(graph, NULL));
    return found;
}

input *read_inputs(const request *asked, const frit_graph *graph) {
    int count = frit_graph_input_count(graph);
    input *inputs = allocate((size_t)count, sizeof *inputs);
    for (int i = 0; i < asked->input_count; i++) {
        int index = input_named_by(graph, asked->inputs[i]);
        const char *name = frit_graph_input_name(graph, index);
        if (inputs[index].file) fail_usage("the input '%s' is given twice", name);
        const char *path = asked->inputs[i] + strlen(name) + 1;
        if (!*path) fail_usage("the input '%s' needs the name of a file", name);
        frit_npy *file = inputs[index].file = allocated(frit_npy_new());
        if (frit_npy_read(file, path) != FRIT_OK) fail("%s", frit_npy_error(file));
    }
    if (asked->input_count < count && !asked->random)
        fail("give these inputs as NAME=FILE.npy, or have --random make them up:%s",
             list_inputs(graph, inputs));
    return inputs;
}

void free_inputs(input *inputs, int count) {
    for (int i = 0; i < count; i++) {
        frit_npy_free(inputs[i].file);
        free(inputs[i].data);
        free(inputs[i].shape);
    }
    free(inputs);
}

/* ---- Made up ---- */

/* An extent is the symbol itself if it follows that symbol while the others stand still. They stand
 * in the middle of its range, which no sum, product, minimum or maximum with them then follows. */
static bool extent_is_symbol(frit_value value, int axis, int symbol, int symbol_count) {
    int64_t *sizes = allocate((size_t)symbol_count, sizeof *sizes);
    for (int other = 0; other < symbol_count; other++) sizes[other] = 2;
    bool follows = true;
    for (sizes[symbol] = 1; sizes[symbol] <= 3; sizes[symbol]++)
        follows &= frit_value_extent(value, axis, sizes) == sizes[symbol];
    free(sizes);
    return follows;
}

/* The size that some file gives a symbol, or -1. */
static int64_t size_in_files(const frit_graph *graph, const input *inputs, int symbol) {
    for (int i = 0; i < frit_graph_input_count(graph); i++)
        for (int axis = 0; axis < frit_npy_rank(inputs[i].file); axis++)
            if (extent_is_symbol(frit_graph_input(graph, i), axis, symbol,
                                 frit_graph_symbol_count(graph)))
                return frit_npy_shape(inputs[i].file)[axis];
    return -1;
}

static int64_t *choose_sizes(const frit_graph *graph, const input *inputs) {
    int count = frit_graph_symbol_count(graph);
    int64_t *sizes = allocate((size_t)count, sizeof *sizes);
    for (int symbol = 0; symbol < count; symbol++) {
        if (frit_graph_symbol_depends_on_data(graph, symbol)) continue;
        sizes[symbol] = size_in_files(graph, inputs, symbol);
        if (sizes[symbol] >= 0) continue;
        sizes[symbol] = 1;
        show_progress(NULL);
        fputs("frit: using --shape ", stderr);
        print_name(stderr, frit_graph_symbol_name(graph, symbol));
        fputs("=1 for the random inputs\n", stderr);
    }
    return sizes;
}

/* Floats, and the parts of complex numbers, are uniform in [-1, 1]. The rest are 0 or 1, which
 * suits masks and nearly any index. */
static void *random_data(frit_dtype dtype, int64_t count, int seed) {
    enum { BATCH = 256 };
    unsigned short state[3] = {0x330e, (unsigned short)seed, 0x1234};
    frit_dtype drawn = is_complex(dtype) ? FRIT_C128 : FRIT_F64;
    char *data = allocate((size_t)count, frit_dtype_size(dtype));
    for (int64_t first = 0; first < count; first += BATCH) {
        double numbers[2 * BATCH];
        for (int i = 0; i < (is_complex(dtype) ? 2 * BATCH : BATCH); i++) {
            numbers[i] = 2 * erand48(state) - 1;
            if (is_whole(dtype)) numbers[i] = numbers[i] > 0;
        }
        frit_convert_elements(drawn, numbers, dtype, data + first * frit_dtype_bits(dtype) / 8,
                              count - first < BATCH ? count - first : BATCH);
    }
    return data;
}

static void bind_random(frit_context *context, int index, frit_value value, const int64_t *sizes,
                        input *made) {
    frit_dtype dtype = frit_value_dtype(value);
    int rank = frit_value_rank(value);
    int64_t *shape = made->shape = allocate((size_t)rank, sizeof *shape);
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = frit_value_extent(value, axis, sizes);
        if (shape[axis] < 0) fail("no input can have these sizes; choose others with --shape");
    }
    made->data = random_data(dtype, element_count(rank, shape), index);
    if (frit_set_writable_input_at(context, index, dtype, rank, shape, NULL, made->data) != FRIT_OK)
        fail("%s", frit_context_error(context));
}

/* A file cannot name the dtypes that are only for storage. It has a byte for each element, and
 * giving strides tells frit so. */
static void bind_file(frit_context *context, int index, frit_dtype wanted, const input *given) {
    const frit_npy *file = given->file;
    frit_dtype dtype = frit_npy_dtype(file);
    int rank = frit_npy_rank(file);
    const int64_t *shape = frit_npy_shape(file);
    bool is_raw = dtype == FRIT_U8 && is_for_storage(wanted);
    int64_t *strides = allocate((size_t)rank, sizeof *strides);
    for (int axis = 0; axis < rank; axis++)
        strides[axis] = element_count(rank - axis - 1, shape + axis + 1);
    if (is_raw) dtype = wanted;
    const int64_t *steps = is_raw ? strides : NULL;
    frit_status status =
        given->data
            ? frit_set_writable_input_at(context, index, dtype, rank, shape, steps, given->data)
            : frit_set_input_at(context, index, dtype, rank, shape, steps, frit_npy_data(file));
    if (status != FRIT_OK) fail("%s", frit_context_error(context));
    free(strides);
}

/* The file itself is never changed. */
static void copy_file(input *given) {
    int rank = frit_npy_rank(given->file);
    given->shape = allocate((size_t)rank, sizeof *given->shape);
    for (int axis = 0; axis < rank; axis++) given->shape[axis] = frit_npy_shape(given->file)[axis];
    size_t count = (size_t)element_count(rank, given->shape);
    size_t size = frit_dtype_size(frit_npy_dtype(given->file));
    given->data = allocate(count, size);
    if (count) memcpy(given->data, frit_npy_data(given->file), count * size);
}

void bind_inputs(frit_context *context, const frit_graph *graph, input *inputs) {
    int count = frit_graph_input_count(graph);
    for (int i = 0; i < count; i++) {
        if (!inputs[i].file) continue;
        if (frit_graph_input_is_written(graph, i)) copy_file(&inputs[i]);
        bind_file(context, i, frit_value_dtype(frit_graph_input(graph, i)), &inputs[i]);
    }
    int64_t *sizes = NULL;
    for (int i = 0; i < count; i++) {
        if (inputs[i].file) continue;
        if (!sizes) sizes = choose_sizes(graph, inputs);
        show_progress("making up the inputs");
        bind_random(context, i, frit_graph_input(graph, i), sizes, &inputs[i]);
    }
    free(sizes);
}
