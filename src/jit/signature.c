#include "jit/signature.h"

#include <string.h>

#include "derive/named.h"
#include "graph/parse.h"
#include "graph/readings.h"
#include "jit/stream.h"
#include "ops/axes.h"
#include "ops/weak.h"
#include "runtime/sizes.h"

enum { WAYS = 4 }; /* the slots in which one signature may be */

/* ---- Trying an op out ---- */

static void refuse_if_unfit(frit_error *error, const char *op) {
    static const struct {
        const char *op, *reason;
    } unfit[] = {
        {"input", "an array is made from its data"},
        {"weight", "an array is made from its data"},
        {"copy", "an array never changes"},
        {"write", "an array never changes"},
        {"print", "an array can be read"},
        {"read_extent", "an array can be read"},
        {"external", "an array can be read"},
        {"get_grad", "a custom rule belongs to a graph"},
        {"put_grad", "a custom rule belongs to a graph"},
        {"exogenous_like", "a joint program is a graph"},
    };
    for (int i = 0; i < FRIT_COUNT(unfit); i++)
        if (strcmp(unfit[i].op, op) == 0)
            frit_raise(error, FRIT_ERROR_ARGUMENT, "%s: it is only for graphs, since %s", op,
                       unfit[i].reason);
}

static const frit_dtype *settled_dtypes(frit_arena *arena, const frit_application *use) {
    frit_dtype *dtypes = FRIT_NEW(arena, frit_dtype, use->count);
    int *is_weak = FRIT_NEW(arena, int, use->count), any = 0;
    for (int i = 0; i < use->count; i++) {
        dtypes[i] = use->operands[i]->dtype;
        any |= is_weak[i] = use->operands[i]->is_weak;
    }
    if (any) frit_weak_settle(use->op, use->count, is_weak, dtypes);
    return dtypes;
}

static frit_value stand_in(frit_graph *graph, frit_dtype dtype, const frit_array *array) {
    frit_attributes attributes = {
        .name = frit_format(graph->arena, "x%d", graph->inputs.count),
        .dtype = dtype,
        .shape = frit_extents_from(graph, (frit_integers){array->rank, array->shape})};
    return frit_emit(graph, FRIT_OP_INPUT, 0, NULL, &attributes);
}

static void survey(frit_signature *signature, const frit_graph *graph) {
    frit_node_list nodes = frit_graph_order(graph, graph->arena);
    for (int i = 0; i < nodes.count; i++) {
        const frit_node *node = nodes.items[i];
        frit_family family = frit_node_family(node);
        if (node->region) survey(signature, node->region);
        signature->is_view &=
            node->region || family == FRIT_FAMILY_VIEW || family == FRIT_FAMILY_SOURCE;
        signature->may_fault |= frit_node_is_ordered(node) || family == FRIT_FAMILY_GATHER ||
                                family == FRIT_FAMILY_SCATTER;
    }
}

static void describe_results(frit_signature *signature, frit_graph *graph, frit_value_list values) {
    frit_tensor *results = FRIT_NEW(graph->arena, frit_tensor, values.count);
    for (int i = 0; i < values.count; i++) {
        frit_type type = values.items[i]->type;
        bool awaits = frit_value_awaits(values.items[i]);
        results[i] = awaits ? (frit_tensor){type.dtype, type.rank, {0}, NULL}
                            : frit_type_at_sizes(type, NULL);
        signature->is_urgent |= awaits;
        frit_graph_add_output(graph, "y", values.items[i]);
    }
    signature->results = results;
    signature->result_count = values.count;
    signature->is_urgent |= !values.count;
}

/* ---- The relative form ---- */

frit_extents frit_attribute_numbers(const frit_attributes *attributes, frit_attribute id) {
    bool holds_types = frit_attribute_infos[id].kind == FRIT_HOLDS_TYPES;
    return holds_types ? (frit_extents){0} : frit_attribute_extents(attributes, id);
}

static void mix(frit_signature *signature, int64_t word) {
    for (int half = 0; half < 2; half++)
        signature->form[half] = frit_hash_word(signature->form[half], (uint64_t)word);
}

static int64_t class_of_extent(int64_t extent) {
    return extent < 2 ? extent : 2;
}

static void find_form(frit_signature *signature, frit_arena *arena, const frit_application *use,
                      frit_attributes attributes) {
    FRIT_LIST(int64_t) numbers = {0};
    for (int half = 0; half < 2; half++) signature->form[half] = frit_hash_string(half, use->op);
    mix(signature, use->count);
    for (int i = 0; i < use->count; i++) {
        const frit_array *operand = use->operands[i];
        mix(signature, signature->operand_dtypes[i]);
        mix(signature, operand->rank);
        for (int axis = 0; axis < operand->rank; axis++)
            mix(signature, class_of_extent(operand->shape[axis]));
    }
    frit_attribute_set given = attributes.given;
    FRIT_EACH_ATTRIBUTE(id, given) {
        frit_extents extents = frit_attribute_numbers(&attributes, id);
        mix(signature, id);
        mix(signature, extents.count);
        if (extents.count) attributes.given ^= (frit_attribute_set)1 << id;
        for (int i = 0; i < extents.count; i++) {
            int64_t number = extents.items[i]->number.integer;
            mix(signature, id == FRIT_ATTRIBUTE_SHAPE ? class_of_extent(number) : number < 0);
            FRIT_PUSH(arena, &numbers, number);
        }
    }
    for (int half = 0; half < 2; half++)
        signature->form[half] = frit_attributes_hash(signature->form[half], &attributes);
    signature->numbers = (frit_integers){numbers.count, numbers.items};
}

/* All that it points to is in the arena, or in `use`. */
static frit_signature try_out(frit_arena *arena, const frit_application *use) {
    const char *op = use->op;
    refuse_if_unfit(frit_arena_error(arena), op);
    frit_signature signature = {.operand_count = use->count,
                                .operand_dtypes = settled_dtypes(arena, use),
                                .is_view = true,
                                .is_derivative = strcmp(op, "grad") == 0 ||
                                                 strcmp(op, "vjp") == 0 || strcmp(op, "jvp") == 0,
                                .stops_derivatives = strcmp(op, "stop_gradient") == 0};
    frit_graph *graph = frit_graph_create(arena, frit_pool_new(arena));
    frit_attributes attributes = frit_parse_attributes(graph, use->attributes);
    if (graph->pool->symbols.count)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT, "%s: arrays have no symbols, such as %s", op,
                        frit_expr_text(arena, graph->pool->symbols.items[0]));
    frit_value *operands = FRIT_NEW(arena, frit_value, use->count);
    for (int i = 0; i < use->count; i++)
        operands[i] = stand_in(graph, signature.operand_dtypes[i], use->operands[i]);
    describe_results(&signature, graph,
                     frit_build_op(graph, op, use->count, operands, &attributes));
    survey(&signature, graph);
    signature.is_view = (signature.is_view || !use->count) && !signature.is_derivative &&
                        !signature.is_urgent && !signature.may_fault;
    find_form(&signature, arena, use, attributes);
    return signature;
}

/* ---- The table ---- */

static void write_key(frit_text *key, const frit_application *use) {
    key->length = 0;
    frit_text_append(key, use->op, strlen(use->op) + 1);
    frit_text_append(key, use->attributes, strlen(use->attributes) + 1);
    for (int i = 0; i < use->count; i++) {
        const frit_array *operand = use->operands[i];
        char head[] = {(char)operand->dtype, (char)operand->is_weak, (char)operand->rank};
        frit_text_append(key, head, sizeof head);
        frit_text_append(key, (const char *)operand->shape, operand->rank * sizeof(int64_t));
    }
}

static frit_signature *keep(frit_signatures *table, frit_signature draft) {
    frit_arena *arena = draft.arena = frit_arena_child(table->arena);
    draft.references = 1;
    draft.key = draft.op = FRIT_COPY(arena, char, table->key.bytes, table->key.length);
    draft.key_length = table->key.length;
    draft.attributes = draft.op + strlen(draft.op) + 1;
    draft.operand_dtypes = FRIT_COPY(arena, frit_dtype, draft.operand_dtypes, draft.operand_count);
    draft.results = FRIT_COPY(arena, frit_tensor, draft.results, draft.result_count);
    draft.numbers.items = FRIT_COPY(arena, int64_t, draft.numbers.items, draft.numbers.count);
    return FRIT_COPY(arena, frit_signature, &draft, 1);
}

void frit_signature_release(frit_signature *signature) {
    if (signature && !--signature->references) frit_arena_free(signature->arena);
}

frit_signature *frit_signature_of(frit_signatures *table, const frit_application *use) {
    frit_text *key = &table->key;
    key->arena = table->arena;
    write_key(key, use);
    uint64_t hash = frit_hash_bytes(0, key->bytes, key->length);
    frit_signature **slots = &table->slots[hash % (FRIT_SIGNATURE_SLOTS / WAYS) * WAYS];
    int way = 0;
    for (; way < WAYS && slots[way]; way++)
        if (slots[way]->hash == hash && slots[way]->key_length == key->length &&
            memcmp(slots[way]->key, key->bytes, key->length) == 0)
            return slots[way];

    frit_signature *found = keep(table, try_out(frit_arena_renew(&table->work, table->arena), use));
    found->hash = hash;
    if (way == WAYS) way = (int)(table->turn++ % WAYS);
    frit_signature_release(slots[way]);
    return slots[way] = found;
}
