/* Expressions as text: extents for the text form, and the rest for dumps. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "scalar/build.h"
#include "scalar/listing.h"

typedef enum precedence { LOOSEST, BITWISE, COMPARISON, SUM, PRODUCT, TIGHTEST } precedence;

typedef struct printer {
    frit_text *text;
    const frit_table *names; /* of parts that were printed before; may be NULL */
} printer;

static void print(printer out, frit_expr a, precedence context);

static precedence precedence_of(frit_expr a) {
    switch (a->op) {
    case FRIT_SCALAR_ADD:
    case FRIT_SCALAR_SUB: return SUM;
    case FRIT_SCALAR_MUL:
    case FRIT_SCALAR_DIV:
    case FRIT_SCALAR_REM: return PRODUCT;
    default:
        return frit_scalar_compares(a->op)    ? COMPARISON
               : frit_scalar_ops[a->op].infix ? BITWISE
                                              : TIGHTEST;
    }
}

static void print_constant(frit_text *text, frit_expr a) {
    if (frit_dtype_is_real(a->dtype)) {
        frit_text_print(text, "%.*g", a->dtype == FRIT_F64 ? 17 : 9, a->number.real);
    } else if (a->dtype == FRIT_BOOL) {
        frit_text_print(text, a->number.integer ? "true" : "false");
    } else {
        frit_text_print(text, a->dtype == FRIT_U64 ? "%" PRIu64 : "%" PRId64, a->number.integer);
    }
}

static void print_symbol(frit_text *text, const char *name) {
    bool reserved = strcmp(name, "true") == 0 || strcmp(name, "false") == 0;
    (reserved ? frit_text_quote : frit_text_name)(text, name);
}

/* The constant that an index is, or is multiplied by; 1 if there is none. The lowest integer has no
 * magnitude in 64 bits, so it is printed like any other operand. */
static int64_t coefficient_of(frit_expr a) {
    frit_expr last = a->op == FRIT_SCALAR_MUL ? a->operands[1] : a;
    bool has_one =
        a->dtype == FRIT_INDEX && frit_expr_is_constant(last) && !frit_expr_is(last, INT64_MIN);
    return has_one ? last->number.integer : 1;
}

/* Prints a term without its sign: `12*n`. */
static void print_magnitude(printer out, frit_expr term) {
    long long magnitude = llabs(coefficient_of(term));
    if (frit_expr_is_constant(term)) {
        frit_text_print(out.text, "%lld", magnitude);
        return;
    }
    if (magnitude != 1) frit_text_print(out.text, "%lld*", magnitude);
    print(out, term->operands[0], TIGHTEST);
}

static void print_infix(printer out, frit_expr a) {
    frit_expr left = a->operands[0], right = a->operands[1];
    precedence own = precedence_of(a);
    if (a->op == FRIT_SCALAR_MUL && coefficient_of(a) != 1) {
        if (coefficient_of(a) < 0) frit_text_print(out.text, "-");
        print_magnitude(out, a);
        return;
    }
    print(out, left, own >= SUM ? own : COMPARISON + (own == COMPARISON));
    if (a->op == FRIT_SCALAR_ADD && coefficient_of(right) < 0) {
        frit_text_print(out.text, " - ");
        print_magnitude(out, right);
        return;
    }
    bool tight = a->op == FRIT_SCALAR_MUL || a->op == FRIT_SCALAR_DIV;
    frit_text_print(out.text, tight ? "%s" : " %s ", frit_scalar_ops[a->op].infix);
    print(out, right, own + 1);
}

static void print_list(printer out, const frit_expr *items, int count) {
    for (int i = 0; i < count; i++) {
        if (i) frit_text_print(out.text, ", ");
        print(out, items[i], LOOSEST);
    }
}

static void print_load(printer out, frit_expr a) {
    frit_text_print(out.text, "b%d[", a->tag);
    print_list(out, a->operands + 1, a->count - 1);
    if (a->op == FRIT_SCALAR_LOAD_VECTOR || !frit_expr_is(a->operands[0], true)) {
        frit_text_print(out.text, a->op == FRIT_SCALAR_LOAD ? " if " : " count ");
        print(out, a->operands[0], LOOSEST);
    }
    frit_text_print(out.text, "]");
}

static void print_call(printer out, frit_expr a) {
    frit_text_print(out.text, "%s",
                    a->op == FRIT_SCALAR_CAST ? frit_dtypes[a->dtype].name
                                              : frit_scalar_ops[a->op].name);
    if (a->op == FRIT_SCALAR_LANE || a->op == FRIT_SCALAR_WEAVE)
        frit_text_print(out.text, "%d", a->tag);
    if (a->op == FRIT_SCALAR_BITCAST) frit_text_print(out.text, "_%s", frit_dtypes[a->dtype].name);
    frit_text_print(out.text, "(");
    print_list(out, a->operands, a->count);
    frit_text_print(out.text, ")");
}

static void print(printer out, frit_expr a, precedence context) {
    const char *name = out.names ? frit_table_find_pointer(out.names, a) : NULL;
    if (name) {
        frit_text_print(out.text, "%s", name);
        return;
    }
    switch (a->op) {
    case FRIT_SCALAR_CONSTANT: print_constant(out.text, a); return;
    case FRIT_SCALAR_SYMBOL: print_symbol(out.text, a->name); return;
    case FRIT_SCALAR_CAPACITY: frit_text_print(out.text, "capacity%d", a->tag); return;
    case FRIT_SCALAR_VARIABLE: frit_text_print(out.text, "i%d", a->tag); return;
    case FRIT_SCALAR_REGISTER: frit_text_print(out.text, "r%d", a->tag); return;
    case FRIT_SCALAR_LOAD:
    case FRIT_SCALAR_LOAD_VECTOR: print_load(out, a); return;
    default: break;
    }
    bool enclosed = precedence_of(a) < context;
    if (enclosed) frit_text_print(out.text, "(");
    (frit_scalar_ops[a->op].infix ? print_infix : print_call)(out, a);
    if (enclosed) frit_text_print(out.text, ")");
}

void frit_expr_print(frit_text *text, frit_expr a) {
    print((printer){text, NULL}, a, LOOSEST);
}

const char *frit_expr_text(frit_arena *arena, frit_expr a) {
    frit_text text = {.arena = arena};
    frit_expr_print(&text, a);
    return frit_text_string(&text);
}

frit_listing frit_listing_new(frit_text *text, int indent) {
    frit_table empty = {.arena = text->arena};
    return (frit_listing){text, indent, empty, empty, empty};
}

/* Short sums read better in place, however often they occur. */
static bool deserves_name(frit_expr a) {
    bool is_sum = a->dtype == FRIT_INDEX && (a->op == FRIT_SCALAR_ADD || a->op == FRIT_SCALAR_MUL);
    if (a->op == FRIT_SCALAR_SPLAT) return a->operands[0]->count > 0;
    return a->count > 0 && !(is_sum && a->depth <= 3);
}

void frit_listing_count(frit_listing *listing, frit_expr a) {
    if (frit_table_find_pointer(&listing->seen, a)) {
        if (deserves_name(a)) frit_table_put_pointer(&listing->shared, a, a);
        return;
    }
    frit_table_put_pointer(&listing->seen, a, a);
    for (int i = 0; i < a->count; i++) frit_listing_count(listing, a->operands[i]);
}

static const char *text_with_names(const frit_listing *listing, frit_expr a) {
    frit_text text = {.arena = listing->text->arena};
    print((printer){&text, &listing->names}, a, LOOSEST);
    return text.bytes;
}

static void name_shared_parts(frit_listing *listing, frit_expr a) {
    if (frit_table_find_pointer(&listing->names, a)) return;
    for (int i = 0; i < a->count; i++) name_shared_parts(listing, a->operands[i]);
    if (!frit_listing_is_shared(listing, a)) return;
    const char *name = frit_format(listing->text->arena, "t%zu", listing->names.count);
    frit_text_print(listing->text, "%*s%s = %s\n", listing->indent, "", name,
                    text_with_names(listing, a));
    frit_table_put_pointer(&listing->names, a, name);
}

const char *frit_listing_expr(frit_listing *listing, frit_expr a) {
    name_shared_parts(listing, a);
    return text_with_names(listing, a);
}
