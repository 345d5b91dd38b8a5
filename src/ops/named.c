/* Finding a named op and calling it. The table has the primitives, in the catalogue's order, and
 * then the rows of each topic. */
#include "ops/named.h"

#include <string.h>

#include "ops/halves.h"
#include "ops/refusal.h"
#include "ops/rows.h"
#include "ops/shapes.h"

static const frit_op_rows *const topics[] = {
#define FRIT_TOPIC(rows) &rows,
#include "ops/topics.def"
#undef FRIT_TOPIC
};

static named_op op_at(int index) {
    if (index < FRIT_OP_COUNT) return frit_primitive_row((frit_primitive)index);
    const frit_op_rows *const *topic = topics;
    for (index -= FRIT_OP_COUNT; index >= (*topic)->count; topic++) index -= (*topic)->count;
    return (*topic)->items[index];
}

int frit_named_op_count(void) {
    int count = FRIT_OP_COUNT;
    for (int i = 0; i < FRIT_COUNT(topics); i++) count += topics[i]->count;
    return count;
}

frit_op_description frit_named_op(int index) {
    static const char *const families[FRIT_FAMILY_COUNT] = {
        [FRIT_FAMILY_SOURCE] = "source",  [FRIT_FAMILY_POINTWISE] = "pointwise",
        [FRIT_FAMILY_VIEW] = "view",      [FRIT_FAMILY_JOIN] = "join",
        [FRIT_FAMILY_GATHER] = "gather",  [FRIT_FAMILY_SCATTER] = "scatter",
        [FRIT_FAMILY_SCAN] = "scan",      [FRIT_FAMILY_SORT] = "sort",
        [FRIT_FAMILY_REDUCE] = "reduce",  [FRIT_FAMILY_CONTRACT] = "contract",
        [FRIT_FAMILY_EFFECT] = "effect",  [FRIT_FAMILY_HOST] = "host",
        [FRIT_FAMILY_REGION] = "region",  [FRIT_FAMILY_DERIVATIVE] = "derivative",
        [FRIT_FAMILY_CONTROL] = "control"};
    named_op op = op_at(index);
    const char *family = index < FRIT_OP_COUNT ? families[frit_ops[index].family] : "composition";
    return (frit_op_description){op.name, family, op.signature, op.meaning, op.fewest, op.most};
}

static named_op op_named(const frit_graph *graph, const char *name) {
    for (int index = 0; index < frit_named_op_count(); index++)
        if (strcmp(op_at(index).name, name) == 0) return op_at(index);
    frit_text quoted = {.arena = graph->arena};
    frit_text_quote(&quoted, name);
    frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "there is no op named %s; `frit ops` lists them",
                    frit_text_string(&quoted));
}

static _Noreturn void misused(const call *c, const char *problem) {
    frit_graph_fail(c->graph, FRIT_ERROR_ARGUMENT, "%s: %s; its form is `%s %s`", c->op->name,
                    problem, c->op->name, c->op->signature);
}

/* Copies the given attributes alone. Where an op takes `axes`, `axis=k` stands for `axes=[k]`. */
static void take_attributes(call *c, const frit_attributes *from) {
    frit_attribute_set accepted = c->op->required | c->op->optional;
    c->a.given = from->given;
    FRIT_EACH_ATTRIBUTE(id, from->given) {
        memcpy(frit_attribute_field(&c->a, id), frit_attribute_field(from, id),
               frit_attribute_infos[id].size);
    }
    if (GIVEN(c, AXIS) && !GIVEN(c, AXES) && accepted & HAS(AXES)) {
        c->a.axes = frit_integers_filled(c->graph, 1, c->a.axis);
        c->a.axis = 0;
        c->a.given ^= HAS(AXIS) | HAS(AXES);
    }
}

static const char *first_name(frit_attribute_set set) {
    return frit_attribute_infos[frit_attribute_next(set, 0)].name;
}

static void check_call(const call *c) {
    frit_arena *arena = c->graph->arena;
    frit_attribute_set unknown = c->a.given & ~(c->op->required | c->op->optional);
    frit_attribute_set missing = c->op->required & ~c->a.given;
    if (c->count < c->op->fewest || c->count > c->op->most)
        misused(
            c, frit_format(arena, "it was given %d operand%s", c->count, c->count == 1 ? "" : "s"));
    if (unknown) misused(c, frit_format(arena, "it has no attribute `%s`", first_name(unknown)));
    if (missing) misused(c, frit_format(arena, "it needs the attribute `%s`", first_name(missing)));
}

/* Returns the 16-bit float that the results are to be rounded to, if there is one. */
static frit_dtype widen_operands(call *c) {
    frit_dtype half = c->op->keeps_halves ? FRIT_NO_DTYPE : frit_half_among(c->count, c->in);
    frit_value *wide = FRIT_NEW(c->graph->arena, frit_value, c->count);
    for (int i = 0; i < c->count; i++) wide[i] = frit_op_from_half(c->graph, c->in[i], half);
    c->in = wide;
    return GIVEN(c, DTYPE) ? FRIT_NO_DTYPE : half;
}

typedef struct building {
    call call;
    frit_value_list results;
} building;

static void build(void *data) {
    building *job = data;
    call *c = &job->call;
    frit_dtype half = widen_operands(c);
    frit_value first = c->op->build(c);
    if (c->op->region) c->result_count = first->node->result_count;
    for (int i = 0; i < c->result_count; i++)
        FRIT_PUSH(c->graph->arena, &job->results, frit_op_to_half(c->graph, first + i, half));
}

frit_value_list frit_build_named(frit_graph *graph, const char *name, int operand_count,
                                 const frit_value *operands, const frit_attributes *attributes) {
    named_op op = op_named(graph, name);
    building job = {.call = {graph, &op, operand_count, operands, {0}, 1}};
    if (attributes) take_attributes(&job.call, attributes);
    check_call(&job.call);
    if (op.primitive == FRIT_OP_EXTERNAL) {
        build(&job); /* its refusals are in the host's words */
    } else {
        frit_answer_for(graph, (frit_use){op.name, operand_count, operands}, build, &job);
    }
    return job.results;
}
