/* Branches and loops. */
#include "graph/control.h"
#include "eval/family.h"
#include "graph/readings.h"

static bool is_true(const frit_tensor *condition) {
    return frit_number_load(condition->dtype, condition->data, 0).integer != 0;
}

static void copy_elements(const frit_tensor *to, int64_t to_start, const frit_tensor *from,
                          int64_t from_start, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        frit_element_copy(to->dtype, to->data, to_start + i, from->data, from_start + i);
}

static void copy_tensor(const frit_tensor *to, const frit_tensor *from) {
    copy_elements(to, 0, from, 0, frit_tensor_count(to));
}

/* ---- One run of a region ---- */

typedef struct visit {
    const frit_application *application;
    const frit_graph *region;
    int64_t *sizes; /* a copy, for those that the region reads */
} visit;

static void check_guards(const visit *job, int reading) {
    const frit_application *application = job->application;
    for (int i = 0; i < job->region->requirements.count; i++) {
        frit_requirement each = job->region->requirements.items[i];
        if (!frit_region_guards(application->node, job->region, each.condition) ||
            frit_extent_awaits(job->region, each.condition) != reading)
            continue;
        int64_t holds;
        if (frit_expr_evaluate(each.condition, job->sizes, &holds) && holds) continue;
        frit_node check = frit_guard_node(application->node, each);
        frit_raise_check_fault(frit_arena_error(application->scratch), &check);
    }
}

static void check_after_reading(const frit_node *node, const frit_tensor *results, void *data) {
    (void)results;
    const visit *job = data;
    if (node->op == FRIT_OP_READ_EXTENT)
        check_guards(job, frit_extent_awaits(job->region, node->attributes.value));
}

static void learn(void *data, frit_expr symbol, int64_t size) {
    const visit *job = data;
    const frit_host *host = job->application->host;
    job->sizes[symbol->tag] = size;
    if (host && host->inner_sizes) host->inner_sizes[symbol->tag] = size;
}

/* The outputs share no memory with the inputs. */
static const frit_tensor *run(const frit_application *application, frit_arena *arena,
                              const frit_graph *region, const frit_tensor *inputs) {
    visit job = {application, region,
                 FRIT_COPY(arena, int64_t, application->sizes, region->pool->symbols.count)};
    frit_host host = application->host ? *application->host : (frit_host){0};
    host.learn = learn;
    host.learner = &job;
    check_guards(&job, -1);
    frit_evaluation inner = {.arena = arena,
                             .sizes = job.sizes,
                             .observe = check_after_reading,
                             .data = &job,
                             .host = &host};
    frit_tensor *outputs = FRIT_NEW(arena, frit_tensor, region->outputs.count);
    frit_evaluate(&inner, region, inputs, outputs);
    for (int i = 0; i < region->outputs.count; i++)
        outputs[i].data = frit_duplicate(arena, outputs[i].data, frit_tensor_bytes(&outputs[i]), 1);
    return outputs;
}

/* ---- The ops ---- */

static void evaluate_branch(const frit_application *application) {
    const frit_node *node = application->node;
    const frit_graph *taken =
        is_true(application->operands) ? node->region : node->region->otherwise;
    const frit_tensor *outputs =
        run(application, application->scratch, taken, application->operands + 1);
    for (int r = 0; r < node->result_count; r++) copy_tensor(&application->results[r], &outputs[r]);
}

static frit_tensor slice_of(frit_arena *arena, const frit_tensor *whole, int64_t place) {
    frit_tensor slice = frit_tensor_new(arena, whole->dtype, whole->rank - 1, whole->shape + 1);
    int64_t count = frit_tensor_count(&slice);
    copy_elements(&slice, 0, whole, place * count, count);
    return slice;
}

/* The results hold the carried values. Returns the next condition of a `while`. */
static bool iterate(const frit_application *application, int64_t place) {
    const frit_node *node = application->node;
    frit_arena *arena = frit_arena_child(application->scratch);
    int carried = frit_carried_count(node), count = node->region->inputs.count;
    frit_tensor *inputs =
        FRIT_COPY(arena, frit_tensor, application->operands + frit_first_passed(node), count);
    for (int i = 0; i < count; i++) {
        if (i < carried) inputs[i] = application->results[i];
        if (frit_input_is_sliced(node, i)) inputs[i] = slice_of(arena, &inputs[i], place);
    }
    const frit_tensor *outputs = run(application, arena, node->region, inputs);
    bool goes_on = node->op == FRIT_OP_WHILE && is_true(outputs);
    for (int r = 0; r < node->result_count; r++) {
        const frit_tensor *output = &outputs[frit_first_yielded(node) + r];
        int64_t size = frit_tensor_count(output);
        copy_elements(&application->results[r], r < carried ? 0 : place * size, output, 0, size);
    }
    frit_arena_free(arena);
    return goes_on;
}

void frit_evaluate_control(const frit_application *application) {
    const frit_node *node = application->node;
    for (int r = 0; r < frit_carried_count(node); r++)
        copy_tensor(&application->results[r], &application->operands[frit_first_passed(node) + r]);
    if (node->op == FRIT_OP_BRANCH) {
        evaluate_branch(application);
    } else if (node->op == FRIT_OP_WHILE) {
        for (bool goes_on = is_true(application->operands); goes_on;)
            goes_on = iterate(application, 0);
    } else {
        int64_t length = frit_evaluate_extent(application, node->attributes.length);
        for (int64_t i = 0; i < length; i++)
            iterate(application, node->attributes.descending ? length - 1 - i : i);
    }
}
