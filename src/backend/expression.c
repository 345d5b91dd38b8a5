/* Expressions as C. Every text is a primary expression or is in parentheses, but for a whole sum
 * of indices, which `operand` encloses. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "backend/emitter.h"

enum { LONGEST_INLINE = 72 }; /* characters; a longer text gets a name */

#define TEXT(...) frit_format(function->text.arena, __VA_ARGS__)

frit_function frit_function_new(frit_prelude *prelude, const frit_module *module) {
    return (frit_function){
        .prelude = prelude, .module = module, .text = {.arena = module->arena}, .indent = 1};
}

void frit_c_line(frit_function *function, const char *format, ...) {
    frit_text_print(&function->text, "%*s", 4 * function->indent, "");
    va_list arguments;
    va_start(arguments, format);
    frit_text_print_list(&function->text, format, arguments);
    va_end(arguments);
    frit_text_print(&function->text, "\n");
}

void frit_c_start_statement(frit_function *function) {
    function->listing = frit_listing_new(&function->text, 0);
}

frit_expr frit_c_alone(frit_function *function, frit_expr a) {
    frit_c_start_statement(function);
    frit_listing_count(&function->listing, a);
    return a;
}

const char *frit_c_lone_value(frit_function *function, frit_expr a) {
    return frit_c_value(function, frit_c_alone(function, a));
}

static const char *type_of(frit_function *function, frit_expr a) {
    return frit_c_type(function->prelude, a->dtype, a->lanes);
}

static const char *name_of(const frit_function *function, frit_expr a) {
    return frit_table_find_pointer(&function->listing.names, a);
}

static const char *operand(frit_function *function, frit_expr a) {
    const char *text = frit_c_value(function, a);
    return frit_scalar_ops[a->op].infix && !name_of(function, a) ? TEXT("(%s)", text) : text;
}

/* ---- Leaves ---- */

/* Exact, and free of the locale's decimal point. */
static const char *real_text(frit_function *function, frit_dtype dtype, double value) {
    const char *suffix = dtype == FRIT_F32 ? "f" : "", *sign = signbit(value) ? "-" : "";
    if (!isfinite(value) && frit_is_on_gpu(function))
        return TEXT("(%s)%s%s", frit_c_element_type(dtype), sign,
                    isnan(value) ? "NAN" : "INFINITY");
    if (isnan(value)) return TEXT("__builtin_nan%s(\"\")", suffix);
    if (isinf(value)) return TEXT("%s__builtin_inf%s()", sign, suffix);
    if (value == floor(value) && fabs(value) < 1e9)
        return TEXT("%s%.0f.0%s", sign, fabs(value), suffix);
    int exponent;
    uint64_t digits = (uint64_t)ldexp(frexp(fabs(value), &exponent), 53);
    int zeros = __builtin_ctzll(digits);
    return TEXT("%s0x%" PRIx64 "p%d%s", sign, digits >> zeros, exponent - 53 + zeros, suffix);
}

static const char *constant_text(frit_function *function, frit_expr a) {
    int64_t value = a->number.integer;
    if (frit_dtype_is(a->dtype, FRIT_FLOATS)) return real_text(function, a->dtype, a->number.real);
    if (a->dtype == FRIT_U64) return TEXT("UINT64_C(%" PRIu64 ")", (uint64_t)value);
    if (value == INT64_MIN) return "INT64_MIN";
    return TEXT(a->dtype == FRIT_U32 ? "%" PRId64 "u" : "%" PRId64, value);
}

/* A GPU's kernel has each size that it uses as a parameter. */
static const char *size_text(frit_function *function, frit_expr a) {
    if (!frit_is_on_gpu(function))
        return TEXT(a->op == FRIT_SCALAR_SYMBOL ? "size[%d]" : "call->capacities[%d]", a->tag);
    int number = 0;
    while (number < function->numbers.count && function->numbers.items[number] != a) number++;
    if (number == function->numbers.count) FRIT_PUSH(function->text.arena, &function->numbers, a);
    return TEXT("n%d", number);
}

/* ---- Memory ---- */

static int buffer_number(frit_function *function, int id) {
    FRIT_ASSERT(frit_arena_error(function->text.arena), id >= 0);
    for (int i = 0; i < function->buffers.count; i++)
        if (function->buffers.items[i].buffer->id == id) return i;
    FRIT_PUSH(function->text.arena, &function->buffers,
              (frit_named_buffer){function->module->buffers.items[id], false});
    return function->buffers.count - 1;
}

const char *frit_c_element(frit_function *function, frit_expr load) {
    const char *address = frit_c_value(function, load->operands[1]);
    return TEXT("b%d[%s]", buffer_number(function, load->tag), address);
}

/* One step from a narrow integer toward `to`, or from a wide type toward a narrow `to`. gcc goes
 * lane by lane unless each conversion at most doubles or halves the width. */
static frit_dtype next_dtype(frit_dtype from, frit_dtype to) {
    int size = frit_dtypes[from].size, wanted = frit_dtypes[to].size;
    if (frit_dtype_is(from, FRIT_FLOATS)) return wanted < 4 ? FRIT_I32 : to;
    if (frit_dtype_is(to, FRIT_FLOATS) && size < 4) wanted = 8;
    if (wanted > 2 * size) return frit_dtype_of(FRIT_KIND_SIGNED, 2 * size);
    return 2 * wanted < size ? frit_dtype_of(FRIT_KIND_SIGNED, size / 2) : to;
}

static const char *converted(frit_function *function, const char *vector, frit_dtype from,
                             frit_dtype to, int lanes) {
    while (from != to) {
        from = next_dtype(from, to);
        vector = TEXT("__builtin_convertvector(%s, %s)", vector,
                      frit_c_type(function->prelude, from, lanes));
    }
    return vector;
}

static frit_dtype in_memory(frit_dtype dtype) {
    return dtype == FRIT_BOOL ? FRIT_U8 : dtype;
}

static const char *load_text(frit_function *function, frit_expr a) {
    const char *element = frit_c_element(function, a);
    if (a->dtype == FRIT_BOOL) element = TEXT("(%s != 0)", element);
    return frit_expr_is(a->operands[0], true)
               ? element
               : TEXT("(%s ? %s : 0)", operand(function, a->operands[0]), element);
}

/* A vector of bools as integers as wide as the lanes that it chooses among. */
static const char *mask_for(frit_function *function, const char *bools, frit_dtype dtype,
                            int lanes) {
    return converted(function, bools, frit_mask_dtype(function->prelude, lanes),
                     frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[dtype].size), lanes);
}

/* On a GPU, where a vector is whole and aligned. Its index counts vectors: given the address of a
 * scalar, NVRTC may forget the alignment and move the lanes one by one. */
static const char *vector_in_memory(frit_function *function, frit_expr a) {
    frit_storage storage = function->module->buffers.items[a->tag]->storage;
    const char *space = storage == FRIT_IN_SHARED    ? "IN_SHARED "
                        : storage == FRIT_IN_PRIVATE ? ""
                                                     : "IN_DEVICE ";
    const char *address = operand(function, a->operands[1]);
    return TEXT("((%s%s *)b%d)[%s >> %d]", space, type_of(function, a),
                buffer_number(function, a->tag), address, __builtin_ctz((unsigned)a->lanes));
}

static const char *load_vector_text(frit_function *function, frit_expr a) {
    if (frit_is_on_gpu(function)) return vector_in_memory(function, a);
    frit_expr count = a->operands[0], guard = NULL;
    bool masked = count->lanes > 1;
    if (!masked && count->op == FRIT_SCALAR_SELECT && frit_expr_is(count->operands[2], 0)) {
        guard = count->operands[0];
        count = count->operands[1];
    }
    bool whole = frit_expr_is(count, a->lanes);
    const char *helper = frit_c_helper(function->prelude,
                                       whole    ? "load"
                                       : masked ? "load_where"
                                                : "load_some",
                                       in_memory(a->dtype), a->lanes);
    const char *element = frit_c_element(function, a);
    const char *which = frit_c_value(function, count);
    if (masked) which = mask_for(function, which, in_memory(a->dtype), a->lanes);
    const char *text =
        whole ? TEXT("%s(&%s)", helper, element) : TEXT("%s(&%s, %s)", helper, element, which);
    if (a->dtype == FRIT_BOOL)
        text = TEXT("(%s)(%s != 0)", type_of(function, a),
                    converted(function, text, FRIT_U8, frit_mask_dtype(function->prelude, a->lanes),
                              a->lanes));
    return guard ? TEXT("(%s ? %s : (%s){0})", operand(function, guard), text, type_of(function, a))
                 : text;
}

static void store_vector(frit_function *function, frit_expr place, const char *element,
                         const char *value) {
    frit_expr count = place->operands[0];
    bool whole = frit_expr_is(count, place->lanes);
    if (place->dtype == FRIT_BOOL)
        value = converted(function, TEXT("-(%s)", value),
                          frit_mask_dtype(function->prelude, place->lanes), FRIT_U8, place->lanes);
    const char *helper = frit_c_helper(function->prelude, whole ? "store" : "store_some",
                                       in_memory(place->dtype), place->lanes);
    frit_c_line(function, "%s(&%s, %s%s);", helper, element, value,
                whole ? "" : TEXT(", %s", frit_c_value(function, count)));
}

void frit_c_store(frit_function *function, frit_expr place, const char *value) {
    if (place->op == FRIT_SCALAR_REGISTER) {
        frit_c_line(function, "r%d = %s;", place->tag, value);
        return;
    }
    bool is_vector = place->op == FRIT_SCALAR_LOAD_VECTOR, on_gpu = frit_is_on_gpu(function);
    const char *element =
        (is_vector && on_gpu ? vector_in_memory : frit_c_element)(function, place);
    int number = buffer_number(function, place->tag);
    function->buffers.items[number].written = true;
    if (is_vector && !on_gpu) {
        store_vector(function, place, element, value);
    } else if (is_vector || frit_expr_is(place->operands[0], true)) {
        frit_c_line(function, "%s = %s;", element, value);
    } else {
        frit_c_line(function, "if (%s) %s = %s;", frit_c_value(function, place->operands[0]),
                    element, value);
    }
}

/* ---- Operators ---- */

static const char *list_text(frit_function *function, frit_expr a,
                             const char *(*each)(frit_function *, frit_expr)) {
    frit_text text = {.arena = function->text.arena};
    for (int i = 0; i < a->count; i++) {
        const char *item = each(function, a->operands[i]);
        frit_text_print(&text, "%s%s", i ? ", " : "", item);
    }
    return text.bytes;
}

static const char *call_text(frit_function *function, frit_expr a) {
    const char *helper =
        frit_c_helper(function->prelude, frit_scalar_ops[a->op].name, a->dtype, a->lanes);
    return TEXT("%s(%s)", helper, list_text(function, a, frit_c_value));
}

static const char *checked_text(frit_function *function, frit_expr a) {
    if (a->op != FRIT_SCALAR_ADD && a->op != FRIT_SCALAR_MUL) return call_text(function, a);
    return TEXT("frit_%s(%s, &overflowed)", a->op == FRIT_SCALAR_ADD ? "sum" : "product",
                list_text(function, a, frit_c_value));
}

/* An index is a sum of products, each with its constant last, so only factors need parentheses. A
 * factor always has 64 bits: a constant comes first only in a choice or a division. */
static const char *index_text(frit_function *function, frit_expr a) {
    frit_expr left = a->operands[0], right = a->operands[1];
    if (function->checks_overflow) return checked_text(function, a);
    if (a->op == FRIT_SCALAR_ADD || a->op == FRIT_SCALAR_MUL) {
        const char *first = left->op == a->op || left->op == FRIT_SCALAR_MUL
                                ? frit_c_value(function, left)
                                : operand(function, left);
        if (a->op == FRIT_SCALAR_ADD && frit_expr_is_constant(right) && right->number.integer < 0 &&
            right->number.integer > INT64_MIN)
            return TEXT("%s - %" PRId64, first, -right->number.integer);
        return TEXT("%s %s %s", first, frit_scalar_ops[a->op].infix,
                    right->op == FRIT_SCALAR_MUL ? frit_c_value(function, right)
                                                 : operand(function, right));
    }
    int64_t divisor = frit_expr_is_constant(right) ? right->number.integer : 0;
    bool is_power = divisor > 0 && (divisor & (divisor - 1)) == 0;
    if (!divisor && frit_is_on_gpu(function) && left->range.min >= 0 && right->range.min >= 0 &&
        (right->range.min == 0 || left->range.max > UINT32_MAX || right->range.max > UINT32_MAX))
        return TEXT("%s(%s)",
                    frit_c_helper(function->prelude,
                                  a->op == FRIT_SCALAR_DIV ? "quotient" : "leftover", a->dtype, 1),
                    list_text(function, a, frit_c_value));
    if (!is_power && (left->range.min < 0 || right->range.min <= 0)) return call_text(function, a);
    const char *first = operand(function, left);
    /* A GPU divides 32 bits several times as fast as 64. */
    if (!is_power && frit_is_on_gpu(function) && left->range.max <= UINT32_MAX &&
        right->range.max <= UINT32_MAX)
        return TEXT("(int64_t)((uint32_t)%s %s (uint32_t)%s)", first, frit_scalar_ops[a->op].infix,
                    operand(function, right));
    if (!is_power)
        return TEXT("%s %s %s", first, frit_scalar_ops[a->op].infix, operand(function, right));
    return a->op == FRIT_SCALAR_DIV ? TEXT("%s >> %d", first, __builtin_ctzll((uint64_t)divisor))
                                    : TEXT("%s & %" PRId64, first, divisor - 1);
}

/* Signed arithmetic must not overflow in C, and narrow scalars widen to int. */
static const char *wrapping_type(frit_function *function, frit_expr a) {
    int size = frit_dtypes[a->dtype].size;
    return frit_c_type(function->prelude,
                       frit_dtype_of(FRIT_KIND_UNSIGNED, a->lanes == 1 && size < 4 ? 4 : size),
                       a->lanes);
}

/* GCC 12 takes 0.0 - x for -x if x cannot be -0, as after `abs` or a cast from an integer, and so
 * gives -0 for 0 - 0. It does not look into a compound literal for that. */
static const char *infix_operand(frit_function *function, frit_expr a, int side) {
    frit_expr x = a->operands[side];
    bool hides = (a->op == FRIT_SCALAR_ADD || a->op == FRIT_SCALAR_SUB) &&
                 !frit_is_on_gpu(function) && frit_expr_is_constant(x) &&
                 frit_dtype_is(x->dtype, FRIT_FLOATS) && x->number.real == 0;
    const char *text = operand(function, x);
    return hides ? TEXT("(%s){%s}", type_of(function, x), text) : text;
}

static const char *infix_text(frit_function *function, frit_expr a) {
    if (a->dtype == FRIT_INDEX) return index_text(function, a);
    const char *left = infix_operand(function, a, 0), *right = infix_operand(function, a, 1);
    const char *infix = frit_scalar_ops[a->op].infix;
    frit_dtype from = a->operands[0]->dtype;
    if (a->dtype == FRIT_BOOL && from != FRIT_BOOL && a->lanes > 1)
        return TEXT("__builtin_convertvector(%s %s %s, %s)", left, infix, right,
                    type_of(function, a));
    if (!frit_dtype_is(a->dtype, FRIT_INTEGERS)) return TEXT("%s %s %s", left, infix, right);
    bool wraps = a->op == FRIT_SCALAR_ADD || a->op == FRIT_SCALAR_SUB || a->op == FRIT_SCALAR_MUL ||
                 a->op == FRIT_SCALAR_SHIFT_LEFT;
    const char *as = wraps ? wrapping_type(function, a) : type_of(function, a);
    return TEXT("(%s)((%s)%s %s (%s)%s)", type_of(function, a), as, left, infix, as, right);
}

static const char *negation_text(frit_function *function, frit_expr a) {
    const char *x = operand(function, a->operands[0]);
    if (a->op == FRIT_SCALAR_NOT)
        return a->dtype == FRIT_BOOL && a->lanes == 1 ? TEXT("(!%s)", x)
                                                      : TEXT("((%s)~%s)", type_of(function, a), x);
    if (frit_dtype_is(a->dtype, FRIT_FLOATS)) return TEXT("(-%s)", x);
    return TEXT("((%s)-(%s)%s)", type_of(function, a), wrapping_type(function, a), x);
}

static const char *cast_text(frit_function *function, frit_expr a) {
    frit_expr from = a->operands[0];
    const char *x = operand(function, from), *type = type_of(function, a);
    if (a->op == FRIT_SCALAR_CAST && from->dtype == FRIT_F16)
        return TEXT("%s(%s)", frit_c_helper(function->prelude, "widen", a->dtype, a->lanes), x);
    if (a->op == FRIT_SCALAR_CAST && a->lanes > 1)
        return converted(function, x, from->dtype, a->dtype, a->lanes);
    if (frit_is_on_gpu(function) && a->op == FRIT_SCALAR_CAST && frit_dtype_is_half(a->dtype))
        return TEXT("narrow_to_%s(%s)", frit_dtypes[a->dtype].name, x);
    if (frit_is_on_gpu(function))
        return a->op == FRIT_SCALAR_CAST
                   ? TEXT("((%s)%s)", type, x)
                   : TEXT("%s(%s)", frit_c_bitcaster(function->prelude, from->dtype, a->dtype), x);
    /* GCC 12 forgets this rounding if it vectorizes it together with a cast back. */
    if (from->dtype == FRIT_F64 && a->dtype == FRIT_F32)
        return TEXT("((volatile float){(float)%s})", x);
    if (a->op == FRIT_SCALAR_CAST || a->lanes > 1) return TEXT("((%s)%s)", type, x);
    return TEXT("(union { %s from; %s to; }){%s}.to", type_of(function, from), type, x);
}

static const char *select_text(frit_function *function, frit_expr a) {
    const char *condition = operand(function, a->operands[0]);
    const char *chosen = frit_c_value(function, a->operands[1]),
               *other = frit_c_value(function, a->operands[2]);
    if (a->operands[0]->lanes == 1)
        return TEXT("(%s ? (%s)(%s) : %s)", condition, type_of(function, a), chosen, other);
    frit_dtype dtype =
        a->dtype == FRIT_BOOL ? frit_mask_dtype(function->prelude, a->lanes) : a->dtype;
    condition = mask_for(function, condition, dtype, a->lanes);
    return TEXT("%s(%s, %s, %s)", frit_c_helper(function->prelude, "select", dtype, a->lanes),
                condition, chosen, other);
}

static const char *lane_value(frit_function *function, frit_expr scalar) {
    return scalar->dtype == FRIT_BOOL ? TEXT("-%s", operand(function, scalar))
                                      : frit_c_value(function, scalar);
}

static const char *splat_text(frit_function *function, frit_expr a) {
    frit_dtype dtype =
        a->dtype == FRIT_BOOL ? frit_mask_dtype(function->prelude, a->lanes) : a->dtype;
    const char *helper = frit_c_helper(function->prelude, "splat", dtype, a->lanes);
    return TEXT("%s(%s)", helper, lane_value(function, a->operands[0]));
}

/* The positions count through the first source, and on through the second. */
static const char *shuffle_text(frit_function *function, const frit_expr sources[2],
                                const int *positions) {
    frit_expr a = sources[0];
    frit_dtype integers = a->dtype == FRIT_BOOL
                              ? frit_mask_dtype(function->prelude, a->lanes)
                              : frit_dtype_of(FRIT_KIND_SIGNED, frit_dtypes[a->dtype].size);
    frit_text lanes = {.arena = function->text.arena};
    for (int lane = 0; lane < a->lanes; lane++) frit_text_print(&lanes, ", %d", positions[lane]);
    const char *left = frit_c_named_value(function, sources[0]);
    const char *right = frit_c_named_value(function, sources[1]);
    return TEXT("SHUFFLE(%s, %s, %s%s)", frit_c_type(function->prelude, integers, a->lanes), left,
                right, lanes.bytes);
}

static const char *weave_text(frit_function *function, frit_expr a) {
    int *positions = FRIT_NEW(function->text.arena, int, a->lanes);
    int block = a->tag / 2, first = a->tag % 2 * block;
    for (int lane = 0; lane < a->lanes; lane++)
        positions[lane] = first + lane + (lane & block ? a->lanes - block : 0);
    return shuffle_text(function, a->operands, positions);
}

/* Whether a vector is made of the lanes of one or two others like it. */
static bool is_shuffle(frit_expr a, frit_expr sources[2], int *positions) {
    for (int lane = 0; lane < a->lanes; lane++) {
        frit_expr part = a->operands[lane];
        if (part->op != FRIT_SCALAR_LANE || part->operands[0]->lanes != a->lanes) return false;
        frit_expr source = part->operands[0];
        if (lane == 0) sources[0] = sources[1] = source;
        if (source != sources[0] && sources[1] == sources[0]) sources[1] = source;
        if (source != sources[0] && source != sources[1]) return false;
        positions[lane] = part->tag + (source == sources[0] ? 0 : a->lanes);
    }
    return true;
}

/* Left to find a shuffle by itself, gcc often moves the lanes one by one. */
static const char *vector_text(frit_function *function, frit_expr a) {
    frit_expr sources[2] = {NULL, NULL};
    int *positions = FRIT_NEW(function->text.arena, int, a->lanes);
    if (a->lanes > 1 && is_shuffle(a, sources, positions))
        return shuffle_text(function, sources, positions);
    return TEXT("(%s){%s}", type_of(function, a), list_text(function, a, lane_value));
}

static const char *made_of_lanes(frit_function *function, frit_expr a) {
    frit_text lanes = {.arena = function->text.arena};
    for (int lane = 0; lane < a->lanes; lane++) {
        const char *value = frit_c_value(function, frit_expr_lane(a, lane));
        frit_text_print(&lanes, "%s%s", lane ? ", " : "", value);
    }
    return TEXT("%s(%s)", frit_c_vector_maker(function->prelude, a->dtype, a->lanes), lanes.bytes);
}

static const char *lane_text(frit_function *function, frit_expr a) {
    const char *vector = frit_c_named_value(function, a->operands[0]);
    if (frit_is_on_gpu(function)) return TEXT("%s.lane[%d]", vector, a->tag);
    return TEXT(a->dtype == FRIT_BOOL ? "(%s[%d] != 0)" : "%s[%d]", vector, a->tag);
}

static const char *text_of(frit_function *function, frit_expr a) {
    if (frit_is_on_gpu(function) && (a->op == FRIT_SCALAR_SPLAT || a->op == FRIT_SCALAR_VECTOR))
        return made_of_lanes(function, a);
    switch (a->op) {
    case FRIT_SCALAR_CONSTANT: return constant_text(function, a);
    case FRIT_SCALAR_SYMBOL:
    case FRIT_SCALAR_CAPACITY: return size_text(function, a);
    case FRIT_SCALAR_VARIABLE: return TEXT("i%d", a->tag);
    case FRIT_SCALAR_REGISTER: return TEXT("r%d", a->tag);
    case FRIT_SCALAR_LOAD: return load_text(function, a);
    case FRIT_SCALAR_LOAD_VECTOR: return load_vector_text(function, a);
    case FRIT_SCALAR_NEG:
    case FRIT_SCALAR_NOT: return negation_text(function, a);
    case FRIT_SCALAR_CAST:
    case FRIT_SCALAR_BITCAST: return cast_text(function, a);
    case FRIT_SCALAR_SELECT: return select_text(function, a);
    case FRIT_SCALAR_SPLAT: return splat_text(function, a);
    case FRIT_SCALAR_VECTOR: return vector_text(function, a);
    case FRIT_SCALAR_WEAVE: return weave_text(function, a);
    case FRIT_SCALAR_LANE: return lane_text(function, a);
    default: return frit_scalar_ops[a->op].infix ? infix_text(function, a) : call_text(function, a);
    }
}

static const char *give_name(frit_function *function, frit_expr a, const char *text) {
    const char *name = TEXT("t%d", function->temporaries++);
    frit_c_line(function, "const %s %s = %s;", type_of(function, a), name, text);
    frit_table_put_pointer(&function->listing.names, a, name);
    return name;
}

const char *frit_c_value(frit_function *function, frit_expr a) {
    if (name_of(function, a)) return name_of(function, a);
    const char *text = text_of(function, a);
    bool stays = !frit_listing_is_shared(&function->listing, a) && strlen(text) <= LONGEST_INLINE;
    return stays ? text : give_name(function, a, text);
}

const char *frit_c_named_value(frit_function *function, frit_expr a) {
    const char *text = frit_c_value(function, a);
    return name_of(function, a) ? text : give_name(function, a, text);
}
