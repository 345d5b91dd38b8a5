/* What each op of a prologue or an epilogue does. A rule returns whether its step has passed. */
#include "jit/trace.h"

#include <math.h>
#include <string.h>

typedef bool rule(frit_trace_state *state, const frit_trace_step *step);

#define ASK(callback, ...) FRIT_ASK(state->host, callback, __VA_ARGS__)
#define HOW (frit_trace_ops[step->op].how)
#define X (state->operands[0])
#define Y (state->operands[1])

/* ---- Guards of tensors and sizes ---- */

static bool evaluates_to(const frit_trace_state *state, frit_expr expression, int64_t wanted) {
    int64_t value;
    return frit_expr_evaluate(expression, state->sizes, &value) && value == wanted;
}

static bool bind(frit_trace_state *state, frit_expr symbol, int64_t size) {
    state->sizes[symbol->tag] = size;
    return size >= 0 && size <= FRIT_MAX_ELEMENTS;
}

static bool check_tensor(frit_trace_state *state, const frit_trace_step *step) {
    frit_object_tensor x = {0};
    frit_type type = step->type;
    if (!ASK(describe, X, &x) || x.dtype != type.dtype || x.rank != type.rank ||
        !x.requires_grad == step->requires_grad || (step->plain && x.is_subtype) ||
        strcmp(x.device ? x.device : "cpu", step->device) != 0)
        return false;
    for (int axis = 0; axis < type.rank; axis++)
        if (step->binds >> axis & 1 && !bind(state, type.shape[axis], x.shape[axis])) return false;
    for (int axis = 0; axis < type.rank; axis++)
        if (!evaluates_to(state, type.shape[axis], x.shape[axis])) return false;
    return true;
}

static int64_t stride_of(const frit_object_tensor *x, int axis) {
    if (x->is_strided) return x->strides[axis];
    int64_t stride = frit_dtypes[x->dtype].size;
    while (++axis < x->rank) stride *= x->shape[axis];
    return stride;
}

/* The axes from `dense` on are one run of `bytes` in both. */
static bool same_from(const frit_object_tensor *x, const char *a, const frit_object_tensor *y,
                      const char *b, int axis, int dense, size_t bytes) {
    if (axis == dense) return memcmp(a, b, bytes) == 0;
    int64_t a_step = stride_of(x, axis), b_step = stride_of(y, axis);
    for (int64_t i = 0; i < x->shape[axis]; i++)
        if (!same_from(x, a + i * a_step, y, b + i * b_step, axis + 1, dense, bytes)) return false;
    return true;
}

static bool same_elements(const frit_object_tensor *x, const frit_object_tensor *y) {
    if (x->dtype != y->dtype || x->rank != y->rank ||
        memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) != 0)
        return false;
    int64_t count = frit_element_count(x->rank, x->shape), bytes = frit_dtypes[x->dtype].size;
    if (count <= 0) return count == 0;
    if (!x->is_strided && !y->is_strided)
        return memcmp(x->data, y->data, frit_dtype_bytes(x->dtype, count)) == 0;
    if (frit_dtype_is_packed(x->dtype) && !(x->is_strided && y->is_strided)) return false;
    int dense = x->rank;
    while (dense && stride_of(x, dense - 1) == bytes && stride_of(y, dense - 1) == bytes)
        bytes *= x->shape[--dense];
    return same_from(x, x->data, y, y->data, 0, dense, (size_t)bytes);
}

static bool check_elements(frit_trace_state *state, const frit_trace_step *step) {
    (void)step;
    frit_object_tensor x = {0}, y = {0};
    frit_object first = ASK(elements, X, &x), second = first ? ASK(elements, Y, &y) : NULL;
    bool same = second && same_elements(&x, &y);
    frit_object_release(state->host, first);
    frit_object_release(state->host, second);
    return same;
}

static bool check_size(frit_trace_state *state, const frit_trace_step *step) {
    int64_t size;
    double parts[2];
    if (ASK(kind, X) != FRIT_OBJECT_INTEGER || !ASK(number, X, &size, parts) || size == INT64_MIN)
        return false;
    if (step->binds) return bind(state, step->expression, step->is_negated ? -size : size);
    return evaluates_to(state, step->expression, size);
}

static bool require(frit_trace_state *state, const frit_trace_step *step) {
    return evaluates_to(state, step->expression, true);
}

static bool check_apart(frit_trace_state *state, const frit_trace_step *step) {
    for (int i = 0; i < step->operand_count; i++) {
        uintptr_t span[2];
        if (!ASK(span, state->operands[i], span)) return false;
        state->spans[i] = (frit_span){span[0], span[1]};
        for (int written = 0; written < i && written < step->number; written++)
            if (frit_spans_overlap(state->spans[written], state->spans[i])) return false;
    }
    return true;
}

/* ---- Other guards ---- */

static bool check_none(frit_trace_state *state, const frit_trace_step *step) {
    (void)step;
    return ASK(kind, X) == FRIT_OBJECT_NONE;
}

static bool has_length(frit_trace_state *state, int64_t wanted) {
    int64_t length;
    return ASK(length, X, &length) && length == wanted;
}

static bool check_length(frit_trace_state *state, const frit_trace_step *step) {
    return has_length(state, step->number);
}

static bool check_type(frit_trace_state *state, const frit_trace_step *step) {
    (void)step;
    frit_object type = ASK(get, FRIT_ACCESS_TYPE, X, NULL);
    bool same = type && ASK(compare, type, FRIT_RELATION_IS, Y);
    frit_object_release(state->host, type);
    return same;
}

static bool check_instance(frit_trace_state *state, const frit_trace_step *step) {
    for (int i = 1; i < step->operand_count; i++)
        if (ASK(compare, X, FRIT_RELATION_INSTANCE, state->operands[i])) return true;
    return false;
}

static bool same_real(double a, double b, bool signed_zero) {
    if (isnan(a) || isnan(b)) return isnan(a) && isnan(b);
    return a == b && (!signed_zero || !signbit(a) == !signbit(b));
}

static bool check_number(frit_trace_state *state, const frit_trace_step *step) {
    frit_object_kind kind = ASK(kind, X);
    if (kind < FRIT_OBJECT_BOOL || kind > FRIT_OBJECT_COMPLEX || kind != ASK(kind, Y)) return false;
    if (kind < FRIT_OBJECT_REAL) return ASK(compare, X, FRIT_RELATION_EQUAL, Y);
    int64_t unused;
    double a[2] = {0}, b[2] = {0};
    return ASK(number, X, &unused, a) && ASK(number, Y, &unused, b) &&
           same_real(a[0], b[0], step->signed_zero) && same_real(a[1], b[1], step->signed_zero);
}

static bool check_truth(frit_trace_state *state, const frit_trace_step *step) {
    int64_t integer = 0;
    double parts[2] = {0};
    return ASK(number, X, &integer, parts) &&
           (integer || parts[0] != 0 || parts[1] != 0) == step->number;
}

static bool check_equal(frit_trace_state *state, const frit_trace_step *step) {
    return (int)ASK(kind, X) == HOW && ASK(compare, X, FRIT_RELATION_EQUAL, Y);
}

static bool check_compare(frit_trace_state *state, const frit_trace_step *step) {
    return ASK(compare, X, (frit_relation)step->number, Y);
}

/* ---- Unpacking and packing ---- */

static bool give(frit_trace_state *state, frit_object result) {
    return (state->registers[state->used++] = result) != NULL;
}

static bool give_held(frit_trace_state *state, frit_object result) {
    if (result && state->host->hold) state->host->hold(state->host->data, result);
    return give(state, result);
}

static bool argument(frit_trace_state *state, const frit_trace_step *step) {
    return give_held(state, state->arguments[step->number]);
}

static bool ambient(frit_trace_state *state, const frit_trace_step *step) {
    return give_held(state, state->ambient[HOW]);
}

static bool unpack_sequence(frit_trace_state *state, const frit_trace_step *step) {
    bool found = has_length(state, step->result_count);
    for (int i = 0; found && i < step->result_count; i++) found = give(state, ASK(element, X, i));
    return found;
}

static bool get(frit_trace_state *state, const frit_trace_step *step) {
    int count = step->operand_count;
    return give(state, ASK(get, (frit_access)HOW, count > 0 ? X : NULL, count > 1 ? Y : NULL));
}

static bool make(frit_trace_state *state, const frit_trace_step *step) {
    return give(state, ASK(make, (frit_object_kind)HOW, step->operand_count, state->operands));
}

static bool set(frit_trace_state *state, const frit_trace_step *step) {
    return ASK(set, (frit_access)HOW, X, Y, state->operands[2]);
}

static bool nothing(frit_trace_state *state, const frit_trace_step *step) {
    (void)state;
    (void)step;
    return true;
}

static bool forget(frit_trace_state *state, const frit_trace_step *step) {
    for (int i = 0; i < step->operand_count; i++) {
        state->registers[step->operands[i]] = NULL;
        frit_object_release(state->host, state->operands[i]);
    }
    return true;
}

/* ---- Running ---- */

static rule *const rules[] = {
#define FRIT_TRACE_OP(rule, ...) rule,
#include "jit/trace_ops.def"
#undef FRIT_TRACE_OP
};

frit_trace_state frit_trace_state_new(frit_arena *arena, const frit_object_host *host,
                                      const frit_trace *trace, const frit_object *constants) {
    frit_object *registers = FRIT_NEW(arena, frit_object, trace->register_count);
    for (int i = 0; i < trace->constant_count; i++) registers[i] = constants[i];
    return (frit_trace_state){.host = host,
                              .trace = trace,
                              .registers = registers,
                              .operands = FRIT_NEW(arena, frit_object, trace->most_operands),
                              .sizes = FRIT_NEW(arena, int64_t, trace->symbol_count),
                              .spans = FRIT_NEW(arena, frit_span, trace->most_operands),
                              .used = trace->constant_count};
}

const frit_trace_step *frit_trace_run(frit_trace_state *state) {
    const frit_trace *trace = state->trace;
    for (int at = 0; at < trace->steps.count; at++) {
        const frit_trace_step *step = &trace->steps.items[at];
        for (int i = 0; i < step->operand_count; i++)
            state->operands[i] = state->registers[step->operands[i]];
        if (!rules[step->op](state, step)) return step;
    }
    return NULL;
}

void frit_trace_clear(frit_trace_state *state) {
    while (state->used > state->trace->constant_count)
        frit_object_release(state->host, state->registers[--state->used]);
}
