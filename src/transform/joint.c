/* Building the two halves, once the cut is chosen. */
#include "transform/joint.h"

#include "derive/derive.h"
#include "ops/creation.h"
#include "transform/transform.h"

typedef struct halving {
    frit_joint joint;
    frit_graph *backward;
    frit_port_list outputs; /* of the forward half */
    frit_value *images;     /* in the backward half, by value */
    frit_value *memories;   /* likewise, of the inputs and weights as destinations */
    frit_table names;       /* that are taken */
    int saved_count;
} halving;

static void take_names(halving *job, frit_port_list ports) {
    for (int i = 0; i < ports.count; i++)
        frit_table_put_name(&job->names, ports.items[i].name, ports.items[i].value);
}

static const char *new_name(const halving *job, const char *stem, int number) {
    const char *name = frit_format(job->names.arena, "%s%d", stem, number);
    while (frit_table_find_name(&job->names, name))
        name = frit_format(job->names.arena, "%s_", name);
    return name;
}

static frit_value add_input(const halving *job, const char *name, frit_value like) {
    frit_attributes input = {.name = name, .dtype = like->type.dtype, .shape = frit_shape_of(like)};
    return frit_emit(job->backward, FRIT_OP_INPUT, 0, NULL, &input);
}

static frit_value memory_of(halving *job, frit_value value) {
    frit_value *memory = &job->memories[value->id];
    if (!*memory)
        *memory = frit_emit(job->backward, value->node->op, 0, NULL, &value->node->attributes);
    return *memory;
}

static frit_value save(halving *job, frit_value value) {
    const char *name = new_name(job, "saved", job->saved_count++);
    FRIT_PUSH(job->backward->arena, &job->outputs, (frit_port){name, value});
    return add_input(job, name, value);
}

static frit_value hand_over(halving *job, frit_value value) {
    const char *name = job->joint.kept_as[value->id];
    if (!name) return save(job, value);
    bool is_own_input = value->node->op == FRIT_OP_INPUT && name == value->node->attributes.name;
    return is_own_input ? memory_of(job, value) : add_input(job, name, value);
}

/* ---- The backward half ---- */

typedef struct uses {
    bool *computed; /* by node */
    bool *given;    /* by value */
} uses;

static void use(const frit_joint *joint, uses found, frit_value value) {
    if (joint->is_saved[value->id]) {
        found.given[value->id] = true;
    } else if (value->node != joint->exogenous) {
        found.computed[value->node->id] = true;
    }
}

static uses find_uses(const frit_joint *joint) {
    const frit_graph *graph = joint->graph;
    uses found = {FRIT_NEW(graph->arena, bool, graph->node_count),
                  FRIT_NEW(graph->arena, bool, graph->value_count)};
    for (int i = joint->forward_effects; i < graph->effects.count; i++)
        found.computed[graph->effects.items[i]->id] = true;
    for (int i = 0; i < graph->outputs.count; i++)
        if (joint->is_backward_output[i]) use(joint, found, graph->outputs.items[i].value);
    for (int i = joint->order.count - 1; i >= 0; i--) {
        const frit_node *node = joint->order.items[i];
        for (int j = 0; j < frit_operands_read(node) && found.computed[node->id]; j++)
            use(joint, found, node->operands[j]);
    }
    return found;
}

static void compute(halving *job, const frit_node *node) {
    frit_value *operands = FRIT_NEW(job->backward->arena, frit_value, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = i < frit_operands_read(node) ? job->images[node->operands[i]->id]
                                                   : memory_of(job, node->operands[i]);
    const frit_node *copy = frit_emit_node(job->backward, node->op, node->operand_count, operands,
                                           &node->attributes, node->region);
    for (int i = 0; i < node->result_count; i++)
        job->images[node->results[i].id] = &copy->results[i];
}

static void build_backward(halving *job) {
    const frit_joint *joint = &job->joint;
    for (int i = 0; i < joint->graph->requirements.count; i++)
        frit_graph_keep_requirement(job->backward, joint->graph->requirements.items[i]);
    for (int i = 0; i < joint->exogenous->result_count; i++) {
        frit_value cotangent = &joint->exogenous->results[i];
        job->images[cotangent->id] = add_input(job, new_name(job, "cotangent", i), cotangent);
    }
    uses found = find_uses(joint);
    for (int i = 0; i < joint->order.count; i++) {
        const frit_node *node = joint->order.items[i];
        job->backward->origin = node->origin;
        if (found.computed[node->id]) compute(job, node);
        for (const frit_definition *v = node->results; v < node->results + node->result_count; v++)
            if (found.given[v->id]) job->images[v->id] = hand_over(job, v);
    }
    job->backward->origin = NULL;
}

/* A run learns a symbol's size from an input. Where none has it, an empty tensor is saved. */
static void save_sizes(halving *job) {
    frit_graph *graph = job->joint.graph;
    frit_table known = {.arena = graph->arena};
    for (int i = 0; i < job->backward->inputs.count; i++) {
        frit_type type = job->backward->inputs.items[i].value->type;
        for (int axis = 0; axis < type.rank; axis++)
            frit_table_put_pointer(&known, type.shape[axis], type.shape[axis]);
    }
    frit_expr_list symbols = frit_graph_symbols(job->backward, graph->arena);
    for (int i = 0; i < symbols.count; i++) {
        frit_expr shape[] = {symbols.items[i], frit_expr_index(graph->pool, 0)};
        if (!frit_table_find_pointer(&known, symbols.items[i]))
            save(job, frit_op_zeros(graph, FRIT_BOOL, (frit_extents){2, shape}));
    }
}

frit_half_graphs frit_joint_halves(const frit_graph *whole) {
    frit_graph *graph = frit_decompose(frit_drop_custom_rules(whole));
    frit_arena *arena = graph->arena;
    halving job = {.joint = frit_joint_cut(graph),
                   .backward = frit_graph_create_region(graph),
                   .images = FRIT_NEW(arena, frit_value, graph->value_count),
                   .memories = FRIT_NEW(arena, frit_value, graph->value_count),
                   .names = {.arena = arena}};
    take_names(&job, graph->inputs);
    take_names(&job, graph->outputs);
    frit_port_list outputs = graph->outputs;
    for (int i = 0; i < outputs.count; i++)
        if (!job.joint.is_backward_output[i]) FRIT_PUSH(arena, &job.outputs, outputs.items[i]);
    build_backward(&job);
    for (int i = 0; i < outputs.count; i++)
        if (job.joint.is_backward_output[i])
            frit_graph_add_output(job.backward, outputs.items[i].name,
                                  job.images[outputs.items[i].value->id]);
    save_sizes(&job);

    graph->outputs = job.outputs;
    frit_graph_keep_effects(graph, job.joint.forward_effects);
    return (frit_half_graphs){graph, job.backward};
}
