/* Which values the forward half saves for the backward one.
 *
 * What cannot be computed again is tied to the source, and what the cotangents meet, to the sink.
 * Between them each value is an edge that costs its bytes. A minimum cut is then the cheapest set
 * to save, and all beyond it is computed again. */
#include <math.h>

#include "transform/cut.h"
#include "transform/joint.h"

enum {
    GUESSED_SIZE = 1024, /* of every symbol */
    MOST_SHRINKING = 4,  /* of a reduction that is computed again */
};

/* Of equal sizes, a view's operand is the one to save: the view would be a copy. */
#define VIEW_SURCHARGE (1.0 / 64)

typedef enum stage { CONSTANT, FORWARD, BACKWARD } stage;

typedef struct cutting {
    frit_joint joint;
    frit_arena *arena;
    int64_t *sizes;   /* by symbol */
    stage *stages;    /* by node: the earliest half that can compute it */
    bool *is_forward; /* by node: the forward half computes it in any case */
    bool *is_changed; /* by value: the forward half writes to it */
} cutting;

/* ---- Which half each node belongs to ---- */

static void find_exogenous(frit_joint *joint) {
    for (int i = 0; i < joint->order.count; i++) {
        const frit_node *node = joint->order.items[i];
        if (node->op != FRIT_OP_EXOGENOUS_LIKE) continue;
        joint->graph->origin = node->origin;
        if (joint->exogenous)
            frit_graph_fail(joint->graph, FRIT_ERROR_ARGUMENT,
                            "exogenous_like: a program is cut at one, so give it all the values");
        joint->exogenous = node;
    }
    joint->graph->origin = NULL;
    if (!joint->exogenous)
        frit_graph_fail(joint->graph, FRIT_ERROR_ARGUMENT,
                        "there is nowhere to cut: no output or effect needs an `exogenous_like`");
}

static void find_stages(cutting *job) {
    for (int i = 0; i < job->joint.order.count; i++) {
        const frit_node *node = job->joint.order.items[i];
        stage *own = &job->stages[node->id];
        if (node->op == FRIT_OP_INPUT || node->op == FRIT_OP_WEIGHT) *own = FORWARD;
        if (node == job->joint.exogenous) *own = BACKWARD;
        for (int j = 0; j < node->operand_count; j++) {
            stage other = job->stages[node->operands[j]->node->id];
            if (other > *own) *own = other;
        }
    }
}

/* Effects keep their order, so all from the first that needs a cotangent are the backward's. */
static void divide_effects(cutting *job) {
    frit_graph *graph = job->joint.graph;
    bool is_past = false;
    for (int i = 0; i < graph->effects.count; i++) {
        const frit_node *node = graph->effects.items[i];
        is_past |= job->stages[node->id] == BACKWARD;
        if (is_past && node->op == FRIT_OP_READ_EXTENT) {
            graph->origin = node->origin;
            frit_graph_fail(graph, FRIT_ERROR_UNSUPPORTED,
                            "the backward half cannot read an extent from data");
        }
        job->stages[node->id] = is_past ? BACKWARD : FORWARD;
        if (is_past) continue;
        job->joint.forward_effects++;
        job->is_forward[node->id] = true;
        if (node->op == FRIT_OP_WRITE) job->is_changed[node->operands[1]->id] = true;
    }
}

/* A gradient that is zero needs no cotangent, so constants too are the backward half's. */
static void divide_outputs(cutting *job) {
    frit_joint *joint = &job->joint;
    for (int i = 0; i < joint->exogenous->operand_count; i++) {
        int id = joint->exogenous->operands[i]->node->id;
        job->stages[id] = FORWARD;
        job->is_forward[id] = true;
    }
    for (int i = 0; i < joint->graph->outputs.count; i++) {
        frit_value value = joint->graph->outputs.items[i].value;
        joint->is_backward_output[i] = job->stages[value->node->id] != FORWARD;
        if (!joint->is_backward_output[i]) job->is_forward[value->node->id] = true;
    }
    for (int i = joint->order.count - 1; i >= 0; i--) {
        const frit_node *node = joint->order.items[i];
        for (int j = 0; j < node->operand_count && job->is_forward[node->id]; j++)
            job->is_forward[node->operands[j]->node->id] = true;
    }
}

/* The caller already holds the outputs, and the inputs that have not been written. */
static void find_kept(cutting *job) {
    const frit_graph *graph = job->joint.graph;
    frit_table inputs = {.arena = job->arena};
    for (int i = 0; i < graph->inputs.count; i++) {
        frit_port port = graph->inputs.items[i];
        frit_table_put_name(&inputs, port.name, port.value);
        if (!job->is_changed[port.value->id]) job->joint.kept_as[port.value->id] = port.name;
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        frit_port port = graph->outputs.items[i];
        const char **name = &job->joint.kept_as[port.value->id];
        if (!*name && !job->joint.is_backward_output[i] &&
            !frit_table_find_name(&inputs, port.name))
            *name = port.name;
    }
}

/* ---- Costs ---- */

static double elements_of(const cutting *job, frit_value value) {
    double count = 1;
    for (int axis = 0; axis < value->type.rank; axis++) {
        int64_t extent;
        bool is_known = frit_expr_evaluate(value->type.shape[axis], job->sizes, &extent);
        count *= is_known && extent > 0 ? (double)extent : 1;
    }
    return fmin(count, (double)FRIT_MAX_ELEMENTS);
}

static double cost_of_saving(const cutting *job, frit_value value) {
    if (job->joint.kept_as[value->id]) return 0;
    double bytes = elements_of(job, value) * frit_dtypes[value->type.dtype].bits / 8;
    return bytes + (frit_node_family(value->node) == FRIT_FAMILY_VIEW ? VIEW_SURCHARGE : 0);
}

static bool is_cheap(const cutting *job, const frit_node *node) {
    switch (frit_node_family(node)) {
    case FRIT_FAMILY_SOURCE:
    case FRIT_FAMILY_POINTWISE:
    case FRIT_FAMILY_VIEW:
    case FRIT_FAMILY_JOIN:
    case FRIT_FAMILY_GATHER: return true;
    case FRIT_FAMILY_REDUCE:
        return elements_of(job, node->operands[0]) <=
               MOST_SHRINKING * elements_of(job, node->results);
    default: return false;
    }
}

/* Costly work that only the backward half needs is left to it, with all that follows from it. */
static void leave_to_backward(cutting *job) {
    for (int i = 0; i < job->joint.order.count; i++) {
        const frit_node *node = job->joint.order.items[i];
        if (!job->is_forward[node->id] && !is_cheap(job, node)) job->stages[node->id] = BACKWARD;
    }
    find_stages(job);
}

static bool must_be_given(const cutting *job, frit_value value) {
    return value->node->op == FRIT_OP_INPUT || job->is_changed[value->id] ||
           !is_cheap(job, value->node);
}

/* ---- The network: a vertex for each node, and then one for each value ---- */

static int vertex_of_node(const cutting *job, const frit_node *node) {
    return job->stages[node->id] == BACKWARD ? FRIT_CUT_SINK : FRIT_CUT_FIRST_VERTEX + node->id;
}

static int vertex_of_value(frit_value value) {
    return FRIT_CUT_FIRST_VERTEX + value->node->graph->node_count + value->id;
}

static int maker_of(const cutting *job, frit_value value) {
    return must_be_given(job, value) ? FRIT_CUT_SOURCE : vertex_of_node(job, value->node);
}

static void connect_node(const cutting *job, frit_flow *flow, const frit_node *node) {
    for (int i = 0; i < frit_operands_read(node); i++)
        frit_flow_connect(flow, vertex_of_value(node->operands[i]), vertex_of_node(job, node),
                          INFINITY);
    for (int i = 0; i < node->result_count && job->stages[node->id] != BACKWARD; i++) {
        frit_value value = &node->results[i];
        frit_flow_connect(flow, maker_of(job, value), vertex_of_value(value),
                          cost_of_saving(job, value));
    }
}

static void choose_saved(cutting *job) {
    const frit_graph *graph = job->joint.graph;
    frit_node_list order = job->joint.order;
    frit_flow *flow =
        frit_flow_new(job->arena, FRIT_CUT_FIRST_VERTEX + graph->node_count + graph->value_count);
    for (int i = 0; i < order.count; i++) connect_node(job, flow, order.items[i]);
    for (int i = 0; i < graph->outputs.count; i++)
        if (job->joint.is_backward_output[i])
            frit_flow_connect(flow, vertex_of_value(graph->outputs.items[i].value), FRIT_CUT_SINK,
                              INFINITY);

    const bool *is_beyond = frit_flow_cut(flow);
    for (int i = 0; i < order.count; i++) {
        const frit_node *node = order.items[i];
        for (int j = 0; j < node->result_count && job->stages[node->id] != BACKWARD; j++)
            job->joint.is_saved[node->results[j].id] = !is_beyond[maker_of(job, &node->results[j])];
    }
}

frit_joint frit_joint_cut(frit_graph *graph) {
    frit_arena *arena = graph->arena;
    cutting job = {.joint = {.graph = graph,
                             .order = frit_graph_order(graph, arena),
                             .is_backward_output = FRIT_NEW(arena, bool, graph->outputs.count),
                             .kept_as = FRIT_NEW(arena, const char *, graph->value_count),
                             .is_saved = FRIT_NEW(arena, bool, graph->value_count)},
                   .arena = arena,
                   .sizes = FRIT_NEW(arena, int64_t, graph->pool->symbols.count),
                   .stages = FRIT_NEW(arena, stage, graph->node_count),
                   .is_forward = FRIT_NEW(arena, bool, graph->node_count),
                   .is_changed = FRIT_NEW(arena, bool, graph->value_count)};
    for (int i = 0; i < graph->pool->symbols.count; i++) job.sizes[i] = GUESSED_SIZE;
    find_exogenous(&job.joint);
    find_stages(&job);
    divide_effects(&job);
    divide_outputs(&job);
    find_kept(&job);
    leave_to_backward(&job);
    choose_saved(&job);
    return job.joint;
}
