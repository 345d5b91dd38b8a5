/* The real outputs are compared first. Only if they differ is the graph compiled again, with every
 * value made an output, to find the first op that differs. */
#include "runtime/compare.h"

#include <inttypes.h>
#include <math.h>

#include "graph/numeral.h"
#include "runtime/message.h"

/* ---- Two tensors ---- */

typedef struct difference {
    int64_t wrong, first_wrong; /* elements that are past the limit */
    double largest, limit;      /* among finite floats */
} difference;

static int parts_of(frit_dtype dtype) {
    return frit_dtype_is(dtype, FRIT_KIND_COMPLEX) ? 2 : 1;
}

/* Each part of a complex element counts as a number. */
static int64_t number_count(const frit_tensor *tensor) {
    return frit_element_count(tensor->rank, tensor->shape) * parts_of(tensor->dtype);
}

static frit_number number_at(const frit_tensor *tensor, int64_t index) {
    return frit_number_load(frit_dtype_part(tensor->dtype), tensor->data, index);
}

static bool holds_floats(const frit_tensor *tensor) {
    return frit_dtype_is_real(frit_dtype_part(tensor->dtype));
}

static double largest_magnitude(const frit_tensor *tensor) {
    double largest = 0;
    for (int64_t i = 0, count = number_count(tensor); i < count; i++) {
        double magnitude = fabs(number_at(tensor, i).real);
        if (isfinite(magnitude) && magnitude > largest) largest = magnitude;
    }
    return largest;
}

/* The least difference may tip a narrow float's rounding, so it gets its last place. */
static double default_tolerance(frit_dtype dtype) {
    if (frit_dtype_is_narrow(dtype)) return ldexp(1, -frit_dtypes[dtype].fraction_bits);
    return frit_dtype_part(dtype) == FRIT_F64 ? 1e-10 : 1e-4;
}

static bool floats_agree(double got, double wanted, difference *found) {
    if (!isfinite(got) || !isfinite(wanted)) return got == wanted || (isnan(got) && isnan(wanted));
    found->largest = fmax(found->largest, fabs(got - wanted));
    return got == wanted || fabs(got - wanted) <= found->limit;
}

static difference subtract(const frit_tensor *got, const frit_tensor *wanted, double tolerance) {
    if (!frit_tensors_alike(got, wanted)) return (difference){.wrong = 1};
    bool floats = holds_floats(wanted);
    int parts = parts_of(wanted->dtype);
    if (tolerance < 0) tolerance = default_tolerance(wanted->dtype);
    difference found = {.limit = floats ? tolerance * largest_magnitude(wanted) : 0};
    for (int64_t i = 0, count = number_count(got); i < count; i += parts) {
        bool agrees = true;
        for (int part = 0; part < parts; part++) {
            frit_number a = number_at(got, i + part), b = number_at(wanted, i + part);
            agrees &= floats ? floats_agree(a.real, b.real, &found) : a.integer == b.integer;
        }
        if (!agrees && !found.wrong++) found.first_wrong = i / parts;
    }
    return found;
}

static const char *element_text(frit_arena *arena, const frit_tensor *tensor, int64_t index) {
    frit_element_room element = {0};
    frit_element_copy(tensor->dtype, &element, 0, tensor->data, index);
    frit_text text = {.arena = arena};
    frit_numeral_print(&text, tensor->dtype, &element);
    return text.bytes;
}

static const char *position_text(frit_arena *arena, const frit_tensor *tensor, int64_t index) {
    const char *text = "";
    for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->shape[axis--])
        text = frit_format(arena, "%s%" PRId64 "%s", axis ? "," : "", index % tensor->shape[axis],
                           text);
    return text;
}

static const char *verdict(frit_arena *arena, const frit_tensor *got, const frit_tensor *wanted,
                           difference found) {
    if (!frit_tensors_alike(got, wanted))
        return frit_format(arena, "the type is %s, not %s", frit_tensor_type_text(arena, got),
                           frit_tensor_type_text(arena, wanted));
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%s %s", frit_tensor_type_text(arena, wanted),
                    found.wrong ? "differs" : "agrees");
    if (found.wrong)
        frit_text_print(&text, " in %" PRId64 " of %" PRId64 " elements, first at [%s]: %s, not %s",
                        found.wrong, frit_element_count(got->rank, got->shape),
                        position_text(arena, got, found.first_wrong),
                        element_text(arena, got, found.first_wrong),
                        element_text(arena, wanted, found.first_wrong));
    if (holds_floats(wanted))
        frit_text_print(&text, " (largest difference %.3g, limit %.3g)", found.largest,
                        found.limit);
    return text.bytes;
}

/* ---- Two runs ---- */

typedef struct comparison {
    frit_context *context; /* the user's, which has the inputs and takes the errors */
    frit_arena *arena;
    double tolerance;
    frit_arena *kept; /* has the verdicts */
    frit_comparison *found;
} comparison;

static const frit_program *compile_for(const comparison *job, const frit_graph *graph,
                                       frit_place device) {
    frit_choices choices = job->context->program->choices;
    choices.device = device;
    choices.threads = job->context->threads;
    return frit_program_in(job->arena, graph, &choices);
}

static void run(void *context) {
    frit_context_run(context);
}

/* A context that has run the program on the user's inputs, or holds the fault that stopped it. */
static const frit_context *run_aside(const comparison *job, const frit_program *program) {
    frit_error *error = &job->context->error;
    frit_context *aside = frit_context_aside(job->context, program, job->arena);
    if (!frit_try(&aside->error, run, aside) && aside->error.status != FRIT_ERROR_FAULT)
        frit_raise_from(error, &aside->error);
    return aside;
}

typedef struct results {
    const frit_tensor *got, *wanted;               /* the outputs */
    const frit_tensor *got_inputs, *wanted_inputs; /* after the run */
} results;

static results run_both(const comparison *job, const frit_program *program) {
    frit_error *error = &job->context->error;
    const frit_context *compiled = run_aside(job, program);
    const frit_context *reference =
        run_aside(job, compile_for(job, program->graph, (frit_place){.is_reference = true}));
    if (compiled->ran && reference->ran)
        return (results){compiled->outputs.tensors, reference->outputs.tensors,
                         compiled->inputs.tensors, reference->inputs.tensors};
    if (!compiled->ran && !reference->ran)
        frit_raise(error, FRIT_ERROR_FAULT, "%s", compiled->error.message);
    frit_raise(error, FRIT_ERROR_MISMATCH, "only %s fails: %s",
               compiled->ran ? "the evaluator" : "the compiled code",
               (compiled->ran ? reference : compiled)->error.message);
}

/* ---- Finding the op ---- */

static const char *node_text(frit_arena *arena, const frit_node *node) {
    const char *name =
        node->op == FRIT_OP_COMPOSITE ? node->attributes.name : frit_ops[node->op].name;
    return node->origin ? frit_format(arena, "%s at %s", name, node->origin) : name;
}

/* A copy of the graph whose outputs are all the values that it computes, in order. */
static frit_graph *expose_values(frit_arena *arena, const frit_graph *graph) {
    frit_graph *exposed = frit_graph_clone(graph, arena, 0, NULL);
    frit_node_list order = frit_graph_order(exposed, arena);
    exposed->outputs.count = 0;
    for (int i = 0; i < order.count; i++) {
        const frit_node *node = order.items[i];
        if (node->op == FRIT_OP_INPUT || node->op == FRIT_OP_WEIGHT) continue;
        for (int j = 0; j < node->result_count; j++)
            frit_graph_add_output(exposed, frit_format(arena, "v%d_%d", i, j), &node->results[j]);
    }
    return exposed;
}

static _Noreturn void blame(const comparison *job, const char *noun, const frit_port *port) {
    frit_error *error = &job->context->error;
    frit_arena *arena = job->arena;
    const frit_graph *exposed = expose_values(arena, job->context->program->graph);
    results values = {0};
    if (exposed->outputs.count)
        values = run_both(job, compile_for(job, exposed, job->context->program->choices.device));
    for (int i = 0; i < exposed->outputs.count; i++) {
        difference found = subtract(&values.got[i], &values.wanted[i], job->tolerance);
        if (found.wrong)
            frit_raise(error, FRIT_ERROR_MISMATCH, "the first op that differs is %s: %s",
                       node_text(arena, exposed->outputs.items[i].value->node),
                       verdict(arena, &values.got[i], &values.wanted[i], found));
    }
    frit_raise(error, FRIT_ERROR_MISMATCH,
               "%s %s differs, but no op does when every value is stored: the cause is in "
               "the fusion of %s, or of the ops before it",
               noun, frit_quoted(arena, port->name), node_text(arena, port->value->node));
}

static bool judge(const comparison *job, const frit_port *port, const frit_tensor *got,
                  const frit_tensor *wanted) {
    difference found = subtract(got, wanted, job->tolerance);
    frit_verdict judged = {.name = port->name,
                           .text = verdict(job->kept, got, wanted, found),
                           .holds_floats = holds_floats(wanted),
                           .wrong = found.wrong,
                           .largest = found.largest,
                           .limit = found.limit};
    FRIT_PUSH(job->kept, &job->found->verdicts, judged);
    return !found.wrong;
}

void frit_context_compare(frit_arena *arena, frit_context *context, double tolerance,
                          frit_comparison *found) {
    if (!context->program->native)
        frit_raise(&context->error, FRIT_ERROR_ARGUMENT,
                   "the reference device is the evaluator, so there is nothing to compare");
    if (isnan(tolerance)) frit_raise(&context->error, FRIT_ERROR_ARGUMENT, "the tolerance is NaN");
    frit_context_size(context);

    comparison job = {context, frit_arena_child(arena), tolerance, arena, found};
    results both = run_both(&job, context->program);
    const frit_side *inputs = &context->inputs, *outputs = &context->outputs;
    int output = -1, input = -1; /* the first of each that differs */
    for (int i = 0; i < outputs->count; i++)
        if (!judge(&job, &outputs->ports[i], &both.got[i], &both.wanted[i]) && output < 0)
            output = i;
    for (int i = 0; i < inputs->count; i++)
        if (inputs->sockets[i].written &&
            !judge(&job, &inputs->ports[i], &both.got_inputs[i], &both.wanted_inputs[i]) &&
            input < 0)
            input = i;
    if (output >= 0) blame(&job, outputs->noun, &outputs->ports[output]);
    if (input >= 0) {
        const frit_port *port = &inputs->ports[input];
        blame(&job, inputs->noun,
              &(frit_port){port->name, frit_last_write(port->value)->operands[0]});
    }
    frit_arena_free(job.arena);
}
