/* Reading a prologue or an epilogue.
 *
 *     statement = [values "="] word [operands] {word "=" attribute}
 *     operand   = "%" name | "$" digits */
#include <string.h>

#include "graph/reader.h"
#include "jit/trace.h"
#include "runtime/message.h"

#define MANY INT_MAX
const frit_trace_op frit_trace_ops[] = {
#define FRIT_TRACE_OP(rule, name, family, fewest, most, results, how, form, meaning)               \
    {{name, family, form, meaning, fewest, most}, results, how},
#include "jit/trace_ops.def"
#undef FRIT_TRACE_OP
};

const int frit_trace_op_count = FRIT_COUNT(frit_trace_ops);

typedef struct parser {
    frit_reader in;
    frit_trace trace;
    frit_table registers; /* by name; a deleted one is negative */
    int line;
    bool has_returned;
} parser;

/* ---- Operands ---- */

static int *register_named(parser *p) {
    const char *name = frit_read_value_name(&p->in);
    int *place = frit_table_find_name(&p->registers, name);
    if (!place || *place < 0)
        frit_reader_fail(&p->in, "%%%s %s", name, place ? "has been deleted" : "is not defined");
    return place;
}

static int read_operand(parser *p, bool deletes) {
    if (deletes || !frit_reader_accept(&p->in, "$")) {
        int *place = register_named(p), found = *place;
        if (deletes) *place = -1;
        return found;
    }
    int64_t index = frit_read_digits(&p->in);
    if (index >= p->trace.constant_count)
        frit_reader_fail(&p->in, "there is no constant $%lld", (long long)index);
    return (int)index;
}

static void read_operands(parser *p, frit_trace_step *step, bool deletes) {
    FRIT_LIST(int) operands = {0};
    int next = frit_reader_peek(&p->in);
    for (bool more = next == '%' || next == '$'; more; more = frit_reader_accept(&p->in, ","))
        FRIT_PUSH(p->in.arena, &operands, read_operand(p, deletes));
    step->operands = operands.items;
    step->operand_count = operands.count;
    if (operands.count > p->trace.most_operands) p->trace.most_operands = operands.count;
}

/* ---- Attributes ---- */

/* Symbols are numbered as they are met, so the next to be bound is known. */
static bool binds(parser *p, frit_expr extent) {
    bool is_new = extent->op == FRIT_SCALAR_SYMBOL && extent->tag == p->trace.symbol_count;
    p->trace.symbol_count += is_new;
    return is_new;
}

static void read_type(parser *p, frit_trace_step *step) {
    step->type = frit_read_type(&p->in);
    for (int axis = 0; axis < step->type.rank; axis++)
        step->binds |= (uint32_t)binds(p, step->type.shape[axis]) << axis;
}

static void read_size(parser *p, frit_trace_step *step) {
    step->expression = frit_read_extent(&p->in);
    frit_expr negative = frit_expr_times(step->expression, -1);
    step->is_negated = binds(p, negative);
    if (step->is_negated) step->expression = negative;
    step->binds = step->is_negated || binds(p, step->expression);
}

static bool read_flag(frit_reader *in) {
    bool flag;
    frit_read_numeral(in, FRIT_BOOL, &flag);
    return flag;
}

static int read_relation(frit_reader *in) {
    static const char *const names[] = {"<",  "<=", "==",       "!=",   ">",
                                        ">=", "is", "instance", "lacks"};
    return frit_choose(in->arena, "relation", frit_read_name(in, "a relation"), FRIT_COUNT(names),
                       frit_string_at, names);
}

static void read_attribute(parser *p, frit_trace_step *step, const char *name) {
    frit_reader *in = &p->in;
    if (strcmp(name, "type") == 0) read_type(p, step);
    if (strcmp(name, "size") == 0) read_size(p, step);
    if (strcmp(name, "condition") == 0) step->expression = frit_read_condition(in);
    if (strcmp(name, "device") == 0) step->device = frit_read_name(in, "a device");
    if (strcmp(name, "text") == 0) frit_read_name(in, "a string");
    if (strcmp(name, "length") == 0) step->number = frit_read_digits(in);
    if (strcmp(name, "relation") == 0) step->number = read_relation(in);
    if (strcmp(name, "truth") == 0) step->number = read_flag(in);
    if (strcmp(name, "requires_grad") == 0) step->requires_grad = read_flag(in);
    if (strcmp(name, "plain") == 0) step->plain = read_flag(in);
    if (strcmp(name, "signed_zero") == 0) step->signed_zero = read_flag(in);
}

/* Returns whether they are those of the op's form, which has at most one that must be given. */
static bool read_attributes(parser *p, frit_trace_step *step, const char *signature) {
    frit_reader *in = &p->in;
    char *form = (char *)frit_format(in->arena, " %s", signature);
    while (frit_reader_sees_word(in)) {
        const char *name = frit_read_word(in, "an attribute");
        char *listed = strstr(form, frit_format(in->arena, " %s=", name));
        if (!listed) return false;
        *strchr(listed, '=') = ' ';
        frit_reader_expect(in, "=");
        read_attribute(p, step, name);
    }
    if (in->pool->symbols.count > p->trace.symbol_count)
        frit_reader_fail(in, "nothing before gives %s its size",
                         in->pool->symbols.items[p->trace.symbol_count]->name);
    return !strstr(form, "=..");
}

/* ---- Statements ---- */

static int read_op(frit_reader *in) {
    const char *name = frit_read_word(in, "an op");
    for (int op = 0; op < frit_trace_op_count; op++)
        if (strcmp(frit_trace_ops[op].is.name, name) == 0) return op;
    frit_reader_fail(in, "a trace has no op named %s", name);
}

static bool has_its_form(const frit_trace_op *op, const frit_trace_step *step) {
    bool is_dict = strcmp(op->is.name, "pack_dict") == 0;
    bool has_pairs = is_dict || strcmp(op->is.name, "pack_record") == 0;
    return step->operand_count >= op->is.fewest && step->operand_count <= op->is.most &&
           (op->result_count == MANY || op->result_count == step->result_count) &&
           (!has_pairs || step->operand_count % 2 == !is_dict);
}

static void read_statement(parser *p) {
    frit_reader *in = &p->in;
    frit_trace *trace = &p->trace;
    FRIT_LIST(const char *) names = {0};
    for (bool more = frit_reader_peek(in) == '%'; more; more = frit_reader_accept(in, ","))
        FRIT_PUSH(in->arena, &names, frit_read_value_name(in));
    if (names.count) frit_reader_expect(in, "=");

    frit_trace_step step = {
        .op = read_op(in), .line = p->line, .result_count = names.count, .device = "cpu"};
    const frit_trace_op *op = &frit_trace_ops[step.op];
    const char *name = op->is.name;
    read_operands(p, &step, strcmp(name, "del") == 0);
    if (!read_attributes(p, &step, op->is.signature) || !has_its_form(op, &step))
        frit_reader_fail(in, "its form is `%s %s`", name, op->is.signature);
    if (strcmp(name, "unpack_trivial") == 0) step.number = trace->argument_count++;
    p->has_returned = strcmp(name, "return") == 0;
    FRIT_PUSH(in->arena, &trace->steps, step);
    for (int i = 0; i < names.count; i++, trace->register_count++)
        frit_table_put_name(&p->registers, names.items[i],
                            FRIT_COPY(in->arena, int, &trace->register_count, 1));
}

static void read_lines(void *data) {
    parser *p = data;
    for (frit_reader *in = &p->in; frit_reader_peek(in) != FRIT_END_OF_TEXT;) {
        if (frit_reader_accept(in, "\n")) {
            p->line++;
            continue;
        }
        if (p->has_returned) frit_reader_fail(in, "nothing can follow `return`");
        read_statement(p);
        if (frit_reader_peek(in) != FRIT_END_OF_TEXT && frit_reader_peek(in) != '\n')
            frit_reader_expected(in, "the end of the line");
    }
    if (!p->has_returned) frit_reader_fail(&p->in, "the trace does not end in `return`");
}

frit_trace frit_trace_parse(frit_arena *arena, const char *name, const char *text,
                            int constant_count) {
    parser p = {.in = {.arena = arena,
                       .pool = frit_pool_new(arena),
                       .status = FRIT_ERROR_FORMAT,
                       .at = text,
                       .end = text + strlen(text)},
                .trace = {.constant_count = constant_count, .register_count = constant_count},
                .registers = {.arena = arena},
                .line = 1};
    if (!frit_try(frit_arena_error(arena), read_lines, &p))
        frit_raise_within(frit_arena_error(arena), "%s:%d: ", name, p.line);
    return p.trace;
}
