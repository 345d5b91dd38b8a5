/* What each op gives, refuses and leaves to be checked at run time. */
#include <string.h>

#include "support/graph_text.h"

/* The operands are %a, %b and %c, all declared before line 6, where the op is. */
static const char *program(frit_arena *arena, const char *types, const char *operation) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%%sizes = input bool[n,m]\n");
    for (int i = 0; i < 3; i++) {
        int length = (int)strcspn(types, " ");
        if (length > 0) frit_text_print(&text, "%%%c = input %.*s", 'a' + i, length, types);
        frit_text_print(&text, "\n");
        types += length + (types[length] == ' ');
    }
    if (strncmp(operation, "check", 5) == 0)
        return frit_format(arena, "%s%s\n", text.bytes, operation);
    return frit_format(arena, "%s%%y = %s\noutput %%y\n", text.bytes, operation);
}

static int column_of(const char *operation) {
    return strncmp(operation, "check", 5) == 0 ? 1 : 6;
}

#define NO_BATCH "left_batch=[] right_batch=[] "
#define MATMUL "dot %a, %b " NO_BATCH "left_sum=[1] right_sum=[0]"
#define ONES_16 "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"

/* clang-format off */
static const struct { const char *operands, *operation, *type; } typings[] = {
    {"", "weight f32[2,3]", "f32[2,3]"},
    {"", "literal u8[2] [1,2]", "u8[2]"},
    {"", "iota shape=[n,3] axis=1", "i64[n,3]"},
    {"", "extent value=n - 5", "i64[]"},
    {"f32[n,3]", "convert %a dtype=u8", "u8[n,3]"},
    {"f32[n,3] f32[n,3]", "less %a, %b", "bool[n,3]"},
    {"bool[n] i8[n] i8[n]", "where %a, %b, %c", "i8[n]"},
    {"f32[n,6]", "reshape %a shape=[2,3*n]", "f32[2,3*n]"},
    {"f32[0,6]", "reshape %a shape=[n,0]", "f32[n,0]"},
    {"f32[n,2,3]", "transpose %a axes=[2,0,1]", "f32[3,n,2]"},
    {"f32[1,n]", "broadcast %a shape=[m,4,n] axes=[0,2]", "f32[m,4,n]"},
    {"f32[n,7]", "slice %a shape=[n,4] starts=[n - 1,0] steps=[-1,2]", "f32[n,4]"},
    {"f32[n]", "slice %a shape=[min(n,512)] starts=[0] steps=[1]", "f32[min(n, 512)]"},
    {"f32[3,3]", "slice %a shape=[0,2] starts=[9,9] steps=[1,1]", "f32[0,2]"},
    {"f32[n,10]", "unfold %a axes=[1] window=[3] steps=[2] dilations=[2]", "f32[n,3,3]"},
    {"f32[5,2]", "unfold %a axes=[1,0] window=[5,5] steps=[2,1] dilations=[1,1]", "f32[1,0,5,5]"},
    {"f32[n]", "unfold %a axes=[0] window=[3] steps=[1] dilations=[1]", "f32[max(n - 2, 0),3]"},
    {"f32[n,5] f32[]", "pad %a, %b low=[1,-2] high=[2,-3]", "f32[n + 3,0]"},
    {"f32[n,2] f32[n,m] f32[n,1]", "concat %a, %b, %c axis=1", "f32[n,m + 3]"},
    {"f32[2,n,3] i32[4,m]", "take %a, %b axis=1", "f32[2,4,m,3]"},
    {"f32[2,n,3] i64[]", "take %a, %b axis=0", "f32[n,3]"},
    {"f32[2,n,3]", "reduce_sum %a axes=[0,2]", "f32[n]"},
    {"f32[2,n,3,4] f32[4,5,n]", "dot %a, %b left_batch=[1] right_batch=[2] left_sum=[3] right_sum=[0]",
     "f32[n,2,3,5]"},
};

/* Each holds for the first sizes of n and m, and fails for the second. */
static const struct { const char *operands, *operation, *type; int64_t good[2], bad[2]; } undecided[] = {
    {"", "iota shape=[n - 2] axis=0", "i64[n - 2]", {2}, {1}},
    {"f32[n]", "reshape %a shape=[2,m]", "f32[2,m]", {6, 3}, {7, 3}},
    {"f32[n]", "broadcast %a shape=[m] axes=[0]", "f32[m]", {1, 3}, {2, 3}},
    {"f32[n]", "broadcast %a shape=[m] axes=[0]", "f32[m]", {3, 3}, {0, 3}},
    {"f32[n]", "slice %a shape=[2] starts=[1] steps=[3]", "f32[2]", {5}, {4}},
    {"f32[9]", "slice %a shape=[m] starts=[n] steps=[-2]", "f32[m]", {4, 3}, {3, 3}},
    {"f32[9]", "slice %a shape=[m] starts=[n] steps=[-2]", "f32[m]", {99, 0}, {9, 1}},
    {"f32[0]", "unfold %a axes=[0] window=[n] steps=[1] dilations=[1]", "f32[max(-n + 1, 0),n]", {1}, {0}},
    {"f32[n] f32[]", "pad %a, %b low=[-2] high=[-1]", "f32[n - 3]", {3}, {2}},
    {"f32[n,2] f32[4,1]", "concat %a, %b axis=1", "f32[4,3]", {4}, {1}},
    {"f32[m,2] f32[n,1]", "concat %a, %b axis=1", "f32[m,3]", {4, 4}, {4, 1}},
    {"f32[2,n] f32[m,3]", MATMUL, "f32[2,3]", {4, 4}, {4, 5}},
    {"f32[n] f32[4]", "dot %a, %b left_batch=[0] right_batch=[0] left_sum=[] right_sum=[]", "f32[4]", {4}, {1}},
};

typedef struct refusal { const char *operands, *operation, *message; } refusal;

static const refusal mistakes[] = {
    {"f32[2]", "add %a", "add: takes 2 operands, not 1"},
    {"f32[2]", "neg %a, %a", "neg: takes 1 operand, not 2"},
    {"", "concat axis=0", "concat: takes at least 1 operand"},
    {"f32[2]", "transpose %a", "transpose: needs the attribute axes"},
    {"f32[2]", "neg %a axis=0", "neg: takes no attribute axis"},
    {"", "input f32[2,-1]", "input: the extent -1 of axis 1 is negative"},
    {"", "weight f32[n]", "weight: \"y\" needs a shape without symbols, unlike f32[n]"},
    {"", "iota shape=[] axis=0", "iota: i64[] has no axis 0"},
    {"f32[2,3] f32[4]", "add %a, %b", "add: f32[2,3] and f32[4] differ"},
    {"f32[n] f32[m]", "add %a, %b", "add: f32[n] and f32[m] differ"},
    {"f32[2] f64[2]", "less %a, %b", "less: f32[2] and f64[2] differ"},
    {"i32[2]", "exp %a", "exp: not defined for i32[2]"},
    {"u8[2] f32[2]", "where %a, %b, %b", "where: the condition is u8[2], and should be bool[2]"},
    {"bool[] f32[2]", "where %a, %b, %b", "where: the condition is bool[], and should be bool[2]"},
    {"bool[2] f32[2] i8[2]", "where %a, %b, %c", "where: f32[2] and i8[2] differ"},
    {"f32[6]", "reshape %a shape=[2,4]", "reshape: f32[6] and f32[2,4] differ in their number of elements"},
    {"f32[6]", "reshape %a shape=[-2,-3]", "reshape: the extent -2 of axis 0 is negative"},
    {"f32[2,3]", "transpose %a axes=[0]", "transpose: axes has length 1, and should have 2"},
    {"f32[2,3]", "transpose %a axes=[1,1]", "transpose: axis 1 of f32[2,3] is named twice"},
    {"f32[2,3]", "transpose %a axes=[0,-1]", "transpose: f32[2,3] has no axis -1"},
    {"f32[2]", "broadcast %a shape=[2,3] axes=[1]", "broadcast: axis 0 of f32[2] does not stretch to axis 1 of f32[2,3]"},
    {"f32[2]", "broadcast %a shape=[2] axes=[]", "broadcast: axes has length 0, and should have 1"},
    {"f32[2]", "broadcast %a shape=[2] axes=[1]", "broadcast: f32[2] has no axis 1"},
    {"f32[2,2]", "broadcast %a shape=[2,2] axes=[1,0]", "broadcast: axes must increase"},
    {"f32[4]", "slice %a shape=[] starts=[0] steps=[1]", "slice: shape has length 0, and should have 1"},
    {"f32[4]", "slice %a shape=[1] starts=[] steps=[1]", "slice: starts has length 0, and should have 1"},
    {"f32[4]", "slice %a shape=[1] starts=[0] steps=[]", "slice: steps has length 0, and should have 1"},
    {"f32[4]", "slice %a shape=[1] starts=[0] steps=[0]", "slice: a step cannot be 0"},
    {"f32[4]", "slice %a shape=[1] starts=[0] steps=[-9223372036854775808]", "slice: a step cannot be -9223372036854775808"},
    {"f32[4]", "slice %a shape=[2] starts=[1] steps=[3]", "slice: 2 elements from 1 in steps of 3 leave axis 0 of f32[4]"},
    {"f32[4]", "slice %a shape=[2] starts=[-1] steps=[1]", "slice: 2 elements from -1 in steps of 1 leave axis 0 of f32[4]"},
    {"f32[4]", "slice %a shape=[2] starts=[4] steps=[-1]", "slice: 2 elements from 4 in steps of -1 leave axis 0 of f32[4]"},
    {"f32[4]", "slice %a shape=[2] starts=[0] steps=[-1]", "slice: 2 elements from 0 in steps of -1 leave axis 0 of f32[4]"},
    {"f32[4]", "unfold %a axes=[1] window=[1] steps=[1] dilations=[1]", "unfold: f32[4] has no axis 1"},
    {"f32[4]", "unfold %a axes=[0] window=[] steps=[1] dilations=[1]", "unfold: window has length 0, and should have 1"},
    {"f32[4]", "unfold %a axes=[0] window=[1] steps=[] dilations=[1]", "unfold: steps has length 0, and should have 1"},
    {"f32[4]", "unfold %a axes=[0] window=[1] steps=[1] dilations=[]", "unfold: dilations has length 0, and should have 1"},
    {"f32[4]", "unfold %a axes=[0] window=[0] steps=[1] dilations=[1]", "unfold: the window 0 is less than 1"},
    {"f32[4]", "unfold %a axes=[0] window=[1] steps=[-1] dilations=[1]", "unfold: a step cannot be -1"},
    {"f32[4]", "unfold %a axes=[0] window=[1] steps=[1] dilations=[0]", "unfold: a dilation cannot be 0"},
    {"f32[4] f64[]", "pad %a, %b low=[0] high=[0]", "pad: f32[4] and f64[] differ in dtype"},
    {"f32[4] f32[1]", "pad %a, %b low=[0] high=[0]", "pad: the fill is f32[1], and should have rank 0"},
    {"f32[4] f32[]", "pad %a, %b low=[] high=[0]", "pad: low has length 0, and should have 1"},
    {"f32[4] f32[]", "pad %a, %b low=[0] high=[]", "pad: high has length 0, and should have 1"},
    {"f32[4] f32[]", "pad %a, %b low=[-3] high=[-2]", "pad: the extent -1 of axis 0 is negative"},
    {"f32[]", "concat %a axis=0", "concat: f32[] has no axis 0"},
    {"f32[2] i8[2]", "concat %a, %b axis=0", "concat: f32[2] and i8[2] differ in dtype"},
    {"f32[2] f32[2,1]", "concat %a, %b axis=0", "concat: f32[2] and f32[2,1] differ in rank"},
    {"f32[2,3] f32[2,4]", "concat %a, %b axis=0", "concat: axis 1 of f32[2,3] and axis 1 of f32[2,4] differ"},
    {"f32[2] i64[]", "take %a, %b axis=1", "take: f32[2] has no axis 1"},
    {"f32[2] u8[3]", "take %a, %b axis=0", "take: the indices are u8[3], and should be i32 or i64"},
    {"bool[2]", "reduce_sum %a axes=[0]", "reduce_sum: not defined for bool[2]"},
    {"f32[2,3]", "reduce_max %a axes=[1,0]", "reduce_max: axes must increase"},
    {"f32[2,3]", "reduce_min %a axes=[2]", "reduce_min: f32[2,3] has no axis 2"},
    {"f32[2,3] f64[3,2]", MATMUL, "dot: f32[2,3] and f64[3,2] differ in dtype"},
    {"f32[2,3] f32[4,2]", MATMUL, "dot: axis 1 of f32[2,3] and axis 0 of f32[4,2] differ"},
    {"f32[2]", "dot %a, %a " NO_BATCH "left_sum=[0] right_sum=[]", "dot: right_sum has length 0, and should have 1"},
    {"f32[2]", "dot %a, %a left_batch=[0] right_batch=[] left_sum=[] right_sum=[]", "dot: right_batch has length 0, and should have 1"},
    {"f32[2]", "dot %a, %a left_batch=[0] right_batch=[0] left_sum=[0] right_sum=[0]", "dot: axis 0 of f32[2] is named twice"},
    {"f32[2]", "check %a message=no", "check: not defined for f32[2]"},
    {"f32[2]", "composite %a, %a name=f {\n%p = input f32[2]\noutput %p\n}", "composite: the number of operands is 2, and the region takes 1"},
    {"f32[2]", "composite %a name=f {\n%p = input f32[n]\noutput %p\n}", "composite: operand 0 is f32[2], and the region takes f32[n]"},
};

static const refusal excesses[] = {
    {"", "input f32[16777216,n,16777217]", "input: f32[16777216,n,16777217] has more than 2^48 elements"},
    {"f32[281474976710656]", "concat %a, %a axis=0", "concat: f32[562949953421312] has more than 2^48 elements"},
    {"i64[" ONES_16 "]", "take %a, %a axis=0", "take: the result has more than 16 axes"},
    {"f32[]", "reshape %a shape=[1," ONES_16 "]", "reshape: the result has more than 16 axes"},
};
/* clang-format on */

static const char *output_type(const frit_graph *graph) {
    return frit_type_text(graph->arena, graph->outputs.items[0].value->type);
}

GRAPH_TEST(test_types) {
    for (int i = 0; i < FRIT_COUNT(typings); i++) {
        const frit_graph *graph =
            graph_from_text(arena, program(arena, typings[i].operands, typings[i].operation));
        assert_string_equal(output_type(graph), typings[i].type);
        if (graph->requirements.count > 0) fail_msg("%s", graph->requirements.items[0].message);
    }
}

static bool meets_requirements(const frit_graph *graph, const int64_t *sizes) {
    int64_t holds = true;
    for (int i = 0; i < graph->requirements.count && holds; i++)
        assert_true(frit_expr_evaluate(graph->requirements.items[i].condition, sizes, &holds));
    return holds;
}

GRAPH_TEST(test_requirements) {
    for (int i = 0; i < FRIT_COUNT(undecided); i++) {
        const frit_graph *graph =
            graph_from_text(arena, program(arena, undecided[i].operands, undecided[i].operation));
        assert_string_equal(output_type(graph), undecided[i].type);
        assert_true(meets_requirements(graph, undecided[i].good));
        assert_false(meets_requirements(graph, undecided[i].bad));
        assert_memory_equal(graph->requirements.items[0].message, "t.frit:6: ", 10);
    }
}

static void assert_refused(frit_arena *arena, refusal row, frit_status status) {
    assert_text_refused(
        arena, program(arena, row.operands, row.operation), status,
        frit_format(arena, "t.frit:6:%d: %s", column_of(row.operation), row.message));
}

GRAPH_TEST(test_mistakes) {
    for (int i = 0; i < FRIT_COUNT(mistakes); i++)
        assert_refused(arena, mistakes[i], FRIT_ERROR_ARGUMENT);
}

GRAPH_TEST(test_limits) {
    for (int i = 0; i < FRIT_COUNT(excesses); i++)
        assert_refused(arena, excesses[i], FRIT_ERROR_UNSUPPORTED);
}

/* Each round appends the pairs of what came before, so its extent holds the last one twice. */
static void double_an_extent(void *arena) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%%0 = input f32[n]\n");
    for (int i = 0; i < 60; i++)
        frit_text_print(&text,
                        "%%u%d = unfold %%%d axes=[0] window=[2] steps=[7] dilations=[1]\n"
                        "%%s%d = reduce_sum %%u%d axes=[1]\n%%%d = concat %%%d, %%s%d axis=0\n",
                        i, i, i, i, i + 1, i, i);
    graph_from_text(arena, text.bytes);
}

GRAPH_TEST(test_extents_cannot_grow_without_bound) {
    frit_error *error = frit_arena_error(arena);
    assert_false(frit_try(error, double_an_extent, arena));
    assert_int_equal(error->status, FRIT_ERROR_UNSUPPORTED);
    assert_non_null(strstr(error->message, "the extent of axis 0 has more than 100000 terms"));
    frit_error_clear(error);
}

/* ---- Every op ---- */

/* A value for each attribute, such that any op suits operands of shape [1]. */
static const char *const plain_attributes[FRIT_ATTRIBUTE_COUNT] = {
    [FRIT_ATTRIBUTE_NAME] = "f",          [FRIT_ATTRIBUTE_DTYPE] = "i8",
    [FRIT_ATTRIBUTE_SHAPE] = "[1]",       [FRIT_ATTRIBUTE_VALUE] = "1",
    [FRIT_ATTRIBUTE_AXIS] = "0",          [FRIT_ATTRIBUTE_AXES] = "[0]",
    [FRIT_ATTRIBUTE_STARTS] = "[0]",      [FRIT_ATTRIBUTE_WINDOW] = "[1]",
    [FRIT_ATTRIBUTE_STEPS] = "[1]",       [FRIT_ATTRIBUTE_DILATIONS] = "[1]",
    [FRIT_ATTRIBUTE_LOW] = "[1]",         [FRIT_ATTRIBUTE_HIGH] = "[1]",
    [FRIT_ATTRIBUTE_LEFT_BATCH] = "[]",   [FRIT_ATTRIBUTE_RIGHT_BATCH] = "[]",
    [FRIT_ATTRIBUTE_LEFT_SUM] = "[0]",    [FRIT_ATTRIBUTE_RIGHT_SUM] = "[0]",
    [FRIT_ATTRIBUTE_MESSAGE] = "failed",  [FRIT_ATTRIBUTE_COMBINE] = "max",
    [FRIT_ATTRIBUTE_DESCENDING] = "true",
};

static const char *plain_use(frit_arena *arena, frit_primitive op, const char *dtype) {
    const frit_op_info *info = &frit_ops[op];
    if (frit_op_is_declaration(op))
        return frit_format(arena, "%s %s[]%s", info->name, dtype,
                           op == FRIT_OP_LITERAL ? " 1" : "");
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%s", info->name);
    for (int i = 0; i < (info->operand_count == FRIT_MANY ? 1 : info->operand_count); i++) {
        bool other = op == FRIT_OP_WHERE
                         ? i == 0
                         : (op == FRIT_OP_PAD || frit_op_takes_indices(op)) && i == 1;
        frit_text_print(&text, other ? " %%b," : " %%a,");
    }
    FRIT_EACH_ATTRIBUTE(id, info->attributes) {
        assert_non_null(plain_attributes[id]);
        const char *value = op == FRIT_OP_BITCAST ? dtype : plain_attributes[id];
        if (id == FRIT_ATTRIBUTE_COMBINE && dtype[0] == 'c') value = "add"; /* it has no order */
        if (id == FRIT_ATTRIBUTE_COMBINE && op == FRIT_OP_SCATTER) value = "set";
        frit_text_print(&text, " %s=%s", frit_attribute_infos[id].name, value);
    }
    if (info->family == FRIT_FAMILY_REGION)
        frit_text_print(&text, " {\n%%p = input %s[1]\noutput %%p\n}", dtype);
    return text.bytes;
}

/* No complex dtype has parts of 16 bits. */
static bool takes(frit_primitive op, frit_dtype dtype) {
    return frit_dtype_is(dtype, frit_ops[op].dtypes) &&
           !(op == FRIT_OP_COMPLEX && frit_dtype_is_narrow(dtype));
}

GRAPH_TEST(test_every_op_is_typed_printed_and_read) {
    for (frit_primitive op = 0; op < FRIT_OP_COUNT; op++) {
        assert_int_equal(frit_primitive_named(frit_ops[op].name), op);
        if (frit_ops[op].family == FRIT_FAMILY_DERIVATIVE) continue; /* see test_derive.c */
        if (frit_ops[op].family == FRIT_FAMILY_CONTROL) continue;    /* and test_control.c */
        /* These need more than a plain use, and have test_effects.c. */
        if (op == FRIT_OP_WRITE || op == FRIT_OP_SINK || frit_ops[op].family == FRIT_FAMILY_HOST)
            continue;
        for (frit_dtype dtype = FRIT_BOOL; dtype < (frit_dtype)FRIT_DTYPE_COUNT; dtype++) {
            if (op == FRIT_OP_BITCAST && frit_dtype_is_packed(dtype)) continue; /* has no bytes */
            const char *name = frit_dtypes[dtype].name;
            const char *other = op == FRIT_OP_WHERE         ? "bool[1]"
                                : frit_op_takes_indices(op) ? "i64[1]"
                                                            : frit_format(arena, "%s[]", name);
            const char *text = program(arena, frit_format(arena, "%s[1] %s", name, other),
                                       plain_use(arena, op, name));
            if (takes(op, dtype)) {
                const char *printed = graph_to_text(graph_from_text(arena, text));
                assert_non_null(strstr(printed, frit_ops[op].name));
                assert_string_equal(graph_to_text(graph_from_text(arena, printed)), printed);
            } else {
                assert_text_refused(arena, text, FRIT_ERROR_ARGUMENT,
                                    frit_format(arena, "t.frit:6:%d: %s: not defined for %s[1]",
                                                column_of(frit_ops[op].name), frit_ops[op].name,
                                                name));
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_types),
        cmocka_unit_test(test_requirements),
        cmocka_unit_test(test_mistakes),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_extents_cannot_grow_without_bound),
        cmocka_unit_test(test_every_op_is_typed_printed_and_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
