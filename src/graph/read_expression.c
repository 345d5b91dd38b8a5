/* Extents and conditions, by precedence climbing. */
#include <string.h>

#include "graph/reader.h"

/* A level of a printed expression takes two at most: an operator's right side, and a bracket. */
enum { MOST_NESTED = 2 * FRIT_MAX_EXPR_DEPTH };

typedef struct infix {
    const char *spelling;
    frit_scalar_op op;
    int precedence;    /* C's */
    frit_dtype takes;  /* FRIT_NO_DTYPE for either, if both sides agree */
    bool turned_round; /* a > b is b < a */
} infix;

/* A spelling comes before any that it starts with. */
static const infix infixes[] = {
    {"|", FRIT_SCALAR_OR, 1, FRIT_BOOL, false},
    {"^", FRIT_SCALAR_XOR, 2, FRIT_BOOL, false},
    {"&", FRIT_SCALAR_AND, 3, FRIT_BOOL, false},
    {"==", FRIT_SCALAR_EQ, 4, FRIT_NO_DTYPE, false},
    {"!=", FRIT_SCALAR_NE, 4, FRIT_NO_DTYPE, false},
    {"<=", FRIT_SCALAR_LE, 5, FRIT_INDEX, false},
    {"<", FRIT_SCALAR_LT, 5, FRIT_INDEX, false},
    {">=", FRIT_SCALAR_LE, 5, FRIT_INDEX, true},
    {">", FRIT_SCALAR_LT, 5, FRIT_INDEX, true},
    {"+", FRIT_SCALAR_ADD, 6, FRIT_INDEX, false},
    {"-", FRIT_SCALAR_SUB, 6, FRIT_INDEX, false},
    {"*", FRIT_SCALAR_MUL, 7, FRIT_INDEX, false},
    {"/", FRIT_SCALAR_DIV, 7, FRIT_INDEX, false},
    {"%", FRIT_SCALAR_REM, 7, FRIT_INDEX, false},
};

static const frit_scalar_op functions[] = {FRIT_SCALAR_MIN, FRIT_SCALAR_MAX, FRIT_SCALAR_STRETCH,
                                           FRIT_SCALAR_SELECT, FRIT_SCALAR_NOT};

static frit_expr read_expression(frit_reader *in, int precedence, frit_dtype wanted);

static const char *noun(frit_dtype dtype) {
    return dtype == FRIT_BOOL ? "a condition" : "an extent";
}

static frit_expr checked(frit_reader *in, const char *start, frit_expr a, frit_dtype wanted) {
    if (wanted == FRIT_NO_DTYPE || a->dtype == wanted) return a;
    in->mark = start;
    frit_reader_fail(in, "expected %s, found %s", noun(wanted), noun(a->dtype));
}

static frit_expr read_next_argument(frit_reader *in, frit_dtype wanted) {
    frit_reader_expect(in, ",");
    return read_expression(in, 0, wanted);
}

static frit_expr read_arguments(frit_reader *in, frit_scalar_op op) {
    if (op == FRIT_SCALAR_NOT) return frit_expr_unary(op, frit_read_condition(in));
    if (op == FRIT_SCALAR_SELECT) {
        frit_expr condition = frit_read_condition(in);
        frit_expr a = read_next_argument(in, FRIT_NO_DTYPE);
        return frit_expr_select(condition, a, read_next_argument(in, a->dtype));
    }
    frit_expr a = frit_read_extent(in);
    return frit_expr_binary(op, a, read_next_argument(in, FRIT_INDEX));
}

static frit_expr read_call(frit_reader *in, const char *name) {
    for (int i = 0; i < FRIT_COUNT(functions); i++) {
        if (strcmp(frit_scalar_ops[functions[i]].name, name) != 0) continue;
        frit_reader_open(in, "(");
        frit_expr result = read_arguments(in, functions[i]);
        frit_reader_close(in, ")");
        return result;
    }
    frit_reader_fail(in, "there is no function named %s", name);
}

/* primary = digits | "(" expression ")" | word "(" arguments ")" | "true" | "false" | name */
static frit_expr read_primary(frit_reader *in) {
    if (frit_reader_sees_digit(in)) return frit_expr_index(in->pool, frit_read_digits(in));
    int next = frit_reader_peek(in);
    if (next == '(') {
        frit_reader_open(in, "(");
        frit_expr inner = read_expression(in, 0, FRIT_NO_DTYPE);
        frit_reader_close(in, ")");
        return inner;
    }
    const char *name = frit_read_name(in, "an extent");
    if (next == '"') return frit_expr_symbol(in->pool, name);
    if (frit_reader_peek(in) == '(') return read_call(in, name);
    if (strcmp(name, "true") == 0) return frit_expr_bool(in->pool, true);
    if (strcmp(name, "false") == 0) return frit_expr_bool(in->pool, false);
    return frit_expr_symbol(in->pool, name);
}

/* signed = ["-"] primary */
static frit_expr read_signed(frit_reader *in) {
    if (!frit_reader_accept(in, "-")) return read_primary(in);
    if (frit_reader_sees_digit(in)) return frit_expr_index(in->pool, frit_read_negated_digits(in));
    const char *start = in->at;
    return frit_expr_times(checked(in, start, read_primary(in), FRIT_INDEX), -1);
}

/* The next operator, if it binds more tightly than `precedence`. */
static const infix *accept_infix(frit_reader *in, int precedence) {
    for (int i = 0; i < FRIT_COUNT(infixes); i++)
        if (infixes[i].precedence > precedence && frit_reader_accept(in, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

/* expression = signed {infix signed} */
static frit_expr read_expression(frit_reader *in, int precedence, frit_dtype wanted) {
    frit_reader_peek(in);
    if (++in->expressions > MOST_NESTED) frit_raise_too_deep(frit_arena_error(in->arena));
    const char *start = in->at;
    frit_expr left = read_signed(in);
    for (const infix *found; (found = accept_infix(in, precedence));) {
        checked(in, start, left, found->takes);
        frit_expr right = read_expression(in, found->precedence, left->dtype);
        in->mark = start;
        left = found->turned_round ? frit_expr_binary(found->op, right, left)
                                   : frit_expr_binary(found->op, left, right);
    }
    in->expressions--;
    return checked(in, start, left, wanted);
}

frit_expr frit_read_extent(frit_reader *in) {
    return read_expression(in, 0, FRIT_INDEX);
}

frit_expr frit_read_condition(frit_reader *in) {
    return read_expression(in, 0, FRIT_BOOL);
}
