/* Passes, as text in and text out. The evaluator confirms that each result means the same. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "eval/eval.h"
#include "graph/parse.h"
#include "graph/rebuild.h"
#include "graph/verify.h"
#include "support/graph_text.h"
#include "transform/transform.h"

enum { SIZE = 3 }; /* of every symbol */

static frit_tensor awkward_tensor(frit_arena *arena, frit_type type, int offset) {
    static const double reals[] = {-0.0, 1.5, NAN, -2, INFINITY, 0, 3, -INFINITY, 0.25, -5, 7};
    int64_t shape[FRIT_MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        shape[axis] =
            frit_expr_is_constant(type.shape[axis]) ? type.shape[axis]->number.integer : SIZE;
    frit_tensor tensor = frit_tensor_new(arena, type.dtype, type.rank, shape);
    for (int64_t i = 0; i < frit_element_count(type.rank, shape); i++) {
        frit_number number = {.integer = ((i + offset) % 3) - 1};
        if (frit_dtype_is(type.dtype, FRIT_FLOATS))
            number.real = reals[(i + offset) % FRIT_COUNT(reals)];
        frit_number_store(type.dtype, tensor.data, i, number);
    }
    return tensor;
}

static frit_tensor *evaluate(frit_arena *arena, const frit_graph *graph) {
    frit_tensor *inputs = FRIT_NEW(arena, frit_tensor, graph->inputs.count);
    frit_tensor *outputs = FRIT_NEW(arena, frit_tensor, graph->outputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = awkward_tensor(arena, graph->inputs.items[i].value->type, i);
    frit_evaluation evaluation = {.arena = arena, .sizes = (const int64_t[]){SIZE, SIZE}};
    frit_evaluate(&evaluation, graph, inputs, outputs);
    return outputs;
}

static void assert_same_tensor(frit_arena *arena, const frit_tensor *a, const frit_tensor *b) {
    assert_string_equal(frit_tensor_type_text(arena, a), frit_tensor_type_text(arena, b));
    for (int64_t i = 0; i < frit_element_count(a->rank, a->shape); i++) {
        frit_number x = frit_number_load(a->dtype, a->data, i);
        frit_number y = frit_number_load(b->dtype, b->data, i);
        if (!(frit_dtype_is(a->dtype, FRIT_FLOATS) && isnan(x.real) && isnan(y.real)))
            assert_int_equal(x.integer, y.integer);
    }
}

typedef frit_graph *pass(const frit_graph *graph);

static const frit_graph *assert_text(frit_arena *arena, pass *run, const char *before,
                                     const char *after) {
    const frit_graph *graph = run(graph_from_text(arena, before));
    frit_graph_verify(graph);
    assert_string_equal(graph_to_text(graph), graph_to_text(graph_from_text(arena, after)));
    assert_string_equal(graph_to_text(run(graph)), graph_to_text(graph));
    assert_int_equal(frit_graph_order(graph, arena).count, graph->node_count);
    return graph;
}

static const frit_graph *assert_pass(frit_arena *arena, pass *run, const char *before,
                                     const char *after) {
    const frit_graph *graph = assert_text(arena, run, before, after);
    const frit_tensor *expected = evaluate(arena, graph_from_text(arena, before));
    const frit_tensor *actual = evaluate(arena, graph);
    for (int i = 0; i < graph->outputs.count; i++)
        assert_same_tensor(arena, &actual[i], &expected[i]);
    return graph;
}

/* Both bodies follow `start`. The output is %y, or %x if the second body is NULL. */
static void assert_becomes(frit_arena *arena, const char *start, const char *before,
                           const char *after) {
    assert_pass(arena, frit_simplify, frit_format(arena, "%s%s\noutput %%y", start, before),
                after ? frit_format(arena, "%s%s\noutput %%y", start, after)
                      : frit_format(arena, "%soutput y = %%x", start));
}

static void assert_vanishes(frit_arena *arena, const char *start, const char *body) {
    assert_becomes(arena, start, body, NULL);
}

static void assert_stays(frit_arena *arena, const char *start, const char *body) {
    assert_becomes(arena, start, body, body);
}

GRAPH_TEST(test_decompose) {
    const frit_graph *graph = assert_pass(arena, frit_decompose,
                                          "%x = input f32[n]\n"
                                          "%a, %b = composite %x name=outer {\n"
                                          "  %p = input f32[n]\n"
                                          "  %q = composite %p, %p name=inner {\n"
                                          "    %r = input f32[n]\n"
                                          "    %s = input f32[n]\n"
                                          "    %t = sub %r, %s\n"
                                          "    output %t\n"
                                          "  }\n"
                                          "  output %q\n"
                                          "  output %p\n"
                                          "}\n"
                                          "%y = mul %a, %b\n"
                                          "output %y\n",
                                          "%x = input f32[n]\n"
                                          "%a = sub %x, %x\n"
                                          "%y = mul %a, %x\n"
                                          "output %y\n");
    const frit_node *product = graph->outputs.items[0].value->node;
    assert_string_equal(product->origin, "t.frit:14");
    assert_string_equal(product->operands[0]->node->origin, "t.frit:3");
}

/* ---- Folding ---- */

#define PAIR "%a = literal f32[2] [1,-0]\n"

GRAPH_TEST(test_literals_fold) {
    assert_becomes(arena, PAIR,
                   "%b = neg %a\n%c = concat %a, %b axis=0\n%d = div %c, %c\n"
                   "%y = equal %d, %d",
                   "%y = literal bool[4] [true,false,true,false]");
    assert_becomes(arena, "", "%i = iota shape=[4] axis=0\n%y = reduce_sum %i axes=[0]",
                   "%y = literal i64[] 6");
    assert_becomes(arena, "", "%y = extent value=2*3", "%y = literal i64[] 6");
    assert_becomes(arena, PAIR, "%y = broadcast %a shape=[1,2] axes=[1]",
                   "%y = literal f32[1,2] [1,-0]");
    assert_becomes(arena, PAIR "%k = literal f32[] 3\n",
                   "%b = broadcast %k shape=[2] axes=[]\n%y = mul %a, %b",
                   "%y = literal f32[2] [3,-0]");
}

GRAPH_TEST(test_what_is_large_symbolic_or_opaque_does_not_fold) {
    assert_stays(arena, "", "%y = iota shape=[257] axis=0");
    assert_stays(arena, PAIR, "%y = broadcast %a shape=[2,2] axes=[1]");
    assert_stays(arena, "%x = input f32[n]\n", "%y = extent value=n");
    assert_stays(arena, "%x = input f32[n]\n" PAIR,
                 "%y = slice %a shape=[1] starts=[n % 2] steps=[1]");
    const char *weighted = "%w = weight f32[]\n%y = neg %w\noutput %y";
    assert_text(arena, frit_simplify, weighted, weighted);
}

GRAPH_TEST(test_faults_are_left_for_the_run) {
    assert_becomes(arena, PAIR, "%i = literal i32[] -2\n%y = take %a, %i axis=0",
                   "%y = literal f32[] 1");
    const char *taking = PAIR "%i = literal i32[] 2\n%y = take %a, %i axis=0\noutput %y";
    assert_text(arena, frit_simplify, taking, taking);
    const char *failing = "%c = literal bool[2] [true,false]\ncheck %c message=no";
    assert_text(arena, frit_simplify, failing, failing);
    assert_vanishes(arena, "%x = input f32[]\n",
                    "%c = literal bool[] true\ncheck %c message=no\n%y = reshape %x shape=[]");
}

/* ---- Views and joins ---- */

#define CUBE "%x = input f32[n,2,6]\n"
#define FILL "%x = input f32[n]\n%s = input f32[]\n%f = broadcast %s shape=[n,4] axes=[]\n"

GRAPH_TEST(test_idle_ops_vanish) {
    assert_vanishes(arena, CUBE, "%y = reshape %x shape=[n,2,6]");
    assert_vanishes(arena, CUBE, "%y = transpose %x axes=[0,1,2]");
    assert_vanishes(arena, CUBE, "%y = broadcast %x shape=[n,2,6] axes=[0,1,2]");
    assert_vanishes(arena, CUBE, "%y = slice %x shape=[n,2,6] starts=[0,0,0] steps=[1,1,1]");
    assert_vanishes(arena, CUBE, "%y = unfold %x axes=[] window=[] steps=[] dilations=[]");
    assert_vanishes(arena, CUBE, "%z = literal f32[] 0\n%y = pad %x, %z low=[0,0,0] high=[0,0,0]");
    assert_vanishes(arena, CUBE, "%y = concat %x axis=1");
    assert_vanishes(arena, CUBE, "%y = convert %x dtype=f32");
    assert_vanishes(arena, "%x = input f32[1,4,1]\n", "%y = transpose %x axes=[2,1,0]");
}

GRAPH_TEST(test_ops_that_only_look_idle_stay) {
    assert_stays(arena, "%x = input f32[n,n]\n", "%y = transpose %x axes=[1,0]");
    assert_stays(arena, CUBE, "%y = slice %x shape=[n,2,6] starts=[0,1,0] steps=[1,-1,1]");
    assert_stays(arena, CUBE, "%z = literal f32[] 0\n%y = pad %x, %z low=[0,1,0] high=[0,-1,0]");
    assert_stays(arena, CUBE, "%y = reduce_sum %x axes=[]");
    assert_stays(arena, CUBE, "%i = convert %x dtype=i8\n%y = convert %i dtype=f32");
}

GRAPH_TEST(test_halves_that_were_widened_are_not_rounded_again) {
    const char *start = "%x = input f16[n,2]\n%w = convert %x dtype=f32\n";
    assert_vanishes(arena, start, "%y = convert %w dtype=f16");
    assert_becomes(arena, start, "%t = transpose %w axes=[1,0]\n%y = convert %t dtype=f16",
                   "%y = transpose %x axes=[1,0]");
    assert_stays(arena, start, "%y = convert %w dtype=bf16");
    assert_stays(arena, CUBE, "%h = convert %x dtype=f16\n%y = convert %h dtype=f32");
}

GRAPH_TEST(test_views_merge) {
    assert_becomes(arena, CUBE, "%a = reshape %x shape=[12*n]\n%y = reshape %a shape=[n,12]",
                   "%y = reshape %x shape=[n,12]");
    assert_becomes(arena, CUBE, "%a = transpose %x axes=[1,0,2]\n%y = transpose %a axes=[0,2,1]",
                   "%y = transpose %x axes=[1,2,0]");
    assert_vanishes(arena, CUBE, "%a = transpose %x axes=[1,2,0]\n%y = transpose %a axes=[2,0,1]");
    assert_becomes(arena, "%x = input f32[n,1]\n",
                   "%a = broadcast %x shape=[n,2,4] axes=[0,2]\n"
                   "%y = broadcast %a shape=[5,n,2,1,4] axes=[1,2,4]",
                   "%y = broadcast %x shape=[5,n,2,1,4] axes=[1,4]");
    assert_becomes(arena, "%x = input f32[11]\n",
                   "%a = slice %x shape=[5] starts=[9] steps=[-2]\n"
                   "%y = slice %a shape=[2] starts=[4] steps=[-3]",
                   "%y = slice %x shape=[2] starts=[1] steps=[6]");
    assert_stays(arena, "%x = input f32[11]\n",
                 "%a = slice %x shape=[1] starts=[9] steps=[281474976710656]\n"
                 "%y = slice %a shape=[0] starts=[281474976710656] steps=[2]");
}

GRAPH_TEST(test_views_of_a_fill_are_fills) {
    assert_becomes(arena, FILL, "%y = reshape %f shape=[2,2*n]",
                   "%y = broadcast %s shape=[2,2*n] axes=[]");
    assert_becomes(arena, FILL,
                   "%t = transpose %f axes=[1,0]\n"
                   "%y = unfold %t axes=[0] window=[2] steps=[1] dilations=[1]",
                   "%y = broadcast %s shape=[3,n,2] axes=[]");
}

GRAPH_TEST(test_concat_drops_empty_operands) {
    const char *start = "%x = input f32[n,2]\n%e = input f32[n,0]\n%k = input f32[3,0]\n";
    assert_becomes(arena, start, "%y = concat %e, %x, %e, %x axis=1", "%y = concat %x, %x axis=1");
    assert_vanishes(arena, start, "%y = concat %x, %e axis=1");
    assert_vanishes(arena, "%x = input f32[0]\n", "%y = concat %x, %x axis=0");
    assert_becomes(arena, start, "%y = concat %x, %k axis=1",
                   "require n == 3 \"t.frit:5: concat: axis 0 of f32[n,2] and axis 0 of f32[3,0] "
                   "differ\"\n"
                   "%y = slice %x shape=[3,2] starts=[0,0] steps=[1,1]");
}

/* ---- Pointwise ---- */

/* %x is an input, and %k a constant of the same type. */
static const char *with_constant(frit_arena *arena, const char *dtype, const char *constant) {
    return frit_format(arena,
                       "%%x = input %s[n,4]\n%%scalar = literal %s[] %s\n"
                       "%%k = broadcast %%scalar shape=[n,4] axes=[]\n",
                       dtype, dtype, constant);
}

GRAPH_TEST(test_neutral_operands_vanish) {
    /* clang-format off */
    static const char *const cases[][3] = {
        {"f32", "1", "%y = mul %x, %k"}, {"f64", "1", "%y = mul %k, %x"},
        {"f32", "1", "%y = div %x, %k"}, {"f32", "1", "%y = pow %x, %k"},
        {"f32", "0", "%y = sub %x, %k"}, {"i32", "0", "%y = add %k, %x"},
        {"i8", "1", "%y = div_trunc %x, %k"}, {"u8", "0", "%y = xor %x, %k"},
        {"u8", "255", "%y = and %x, %k"}, {"i64", "-1", "%y = and %k, %x"},
        {"bool", "true", "%y = and %x, %k"}, {"bool", "false", "%y = or %k, %x"},
    };
    /* clang-format on */
    for (int i = 0; i < FRIT_COUNT(cases); i++)
        assert_vanishes(arena, with_constant(arena, cases[i][0], cases[i][1]), cases[i][2]);
    assert_vanishes(arena, "%x = input f32[2]\n", "%k = literal f32[2] [1,1]\n%y = mul %x, %k");
}

GRAPH_TEST(test_rules_keep_nan_infinity_and_signed_zero) {
    /* clang-format off */
    static const char *const cases[][3] = {
        {"f32", "0", "%y = add %x, %k"}, {"f32", "-0", "%y = sub %x, %k"},
        {"f32", "0", "%y = mul %x, %k"}, {"f32", "0", "%y = sub %k, %x"},
        {"f32", "1", "%y = div %k, %x"}, {"f32", "2", "%y = pow %k, %x"},
        {"f32", "0.5", "%y = pow %x, %k"}, {"i32", "1", "%y = and %x, %k"},
        {"i32", "1", "%y = or %x, %k"}, {"f32", "3", "%a = add %x, %k\n%y = add %a, %k"},
    };
    /* clang-format on */
    for (int i = 0; i < FRIT_COUNT(cases); i++)
        assert_stays(arena, with_constant(arena, cases[i][0], cases[i][1]), cases[i][2]);
    assert_stays(arena, "%x = input f32[3]\n", "%k = literal f32[3] [1,1,2]\n%y = mul %x, %k");
}

GRAPH_TEST(test_small_powers_multiply) {
    assert_becomes(arena, with_constant(arena, "f32", "2"), "%y = pow %x, %k", "%y = mul %x, %x");
    assert_becomes(arena, with_constant(arena, "f32", "3"), "%y = pow %x, %k",
                   "%s = mul %x, %x\n%y = mul %s, %x");
}

GRAPH_TEST(test_decided_conditions) {
    const char *yes = with_constant(arena, "bool", "true");
    const char *no = with_constant(arena, "bool", "false");
    assert_vanishes(arena, yes, "%z = not %x\n%y = where %k, %x, %z");
    assert_vanishes(arena, no, "%z = not %x\n%y = where %k, %z, %x");
    assert_becomes(arena, yes, "%y = or %x, %k", "%y = broadcast %scalar shape=[n,4] axes=[]");
    assert_becomes(arena, no, "%y = and %k, %x", "%y = broadcast %scalar shape=[n,4] axes=[]");
}

GRAPH_TEST(test_computing_comes_before_broadcasting) {
    const char *start = "%row = input f32[1,m]\n%column = input f32[n]\n%s = input f32[]\n"
                        "%r = broadcast %row shape=[n,2,m] axes=[1,2]\n"
                        "%c = broadcast %column shape=[n,2,m] axes=[0]\n"
                        "%f = broadcast %s shape=[n,2,m] axes=[]\n";
    assert_becomes(arena, start, "%y = convert %f dtype=i8",
                   "%t = convert %s dtype=i8\n%y = broadcast %t shape=[n,2,m] axes=[]");
    assert_becomes(arena, start, "%y = sub %f, %c",
                   "%b = broadcast %s shape=[n] axes=[]\n%t = sub %b, %column\n"
                   "%y = broadcast %t shape=[n,2,m] axes=[0]");
    assert_becomes(arena, start, "%y = less %r, %c",
                   "%flat = reshape %row shape=[m]\n%a = broadcast %flat shape=[n,m] axes=[1]\n"
                   "%b = broadcast %column shape=[n,m] axes=[0]\n%t = less %a, %b\n"
                   "%y = broadcast %t shape=[n,2,m] axes=[0,2]");
}

/* n and m may each be 1 at run time, so neither can stand for the other. */
GRAPH_TEST(test_extents_that_may_stretch_still_do) {
    const char *start = "%p = input f32[n]\n%q = input f32[m]\n";
    assert_stays(arena, start,
                 "%a = broadcast %p shape=[stretch(n,m)] axes=[0]\n"
                 "%b = broadcast %q shape=[stretch(n,m)] axes=[0]\n%y = add %a, %b");
    assert_becomes(arena, start, "%a = broadcast %p shape=[m] axes=[0]\n%y = neg %a",
                   "%a = neg %p\n%y = broadcast %a shape=[m] axes=[0]");
}

/* ---- Faults ---- */

#define TAKEN                                                                                      \
    "%x = input bool[2]\n%i = input i64[2]\n%t = take %x, %i axis=0\n"                             \
    "%yes = literal bool[2] [true,true]\n"

GRAPH_TEST(test_no_rule_discards_a_take) {
    assert_stays(arena, TAKEN, "%z = not %t\n%y = where %yes, %x, %z");
    assert_stays(arena, TAKEN, "%y = or %t, %yes");
    assert_stays(arena, TAKEN, "%f = reduce_max %t axes=[0]\n%y = pad %x, %f low=[0] high=[0]");
    assert_stays(arena, TAKEN,
                 "%e = slice %t shape=[0] starts=[0] steps=[1]\n%y = concat %x, %e axis=0");
    assert_stays(arena, TAKEN,
                 "%z = composite %x, %i name=f {\n%p = input bool[2]\n%q = input i64[2]\n"
                 "%r = take %p, %q axis=0\noutput %r\n}\n%y = where %yes, %x, %z");
    assert_becomes(arena, TAKEN, "%a = not %t\n%b = xor %t, %x\n%y = where %yes, %a, %b",
                   "%y = not %t");
}

GRAPH_TEST(test_many_takes_are_told_apart) {
    frit_text text = {.arena = arena};
    frit_text_print(&text, "%s%%0 = not %%t\n", TAKEN);
    for (int i = 0; i < 70; i++) frit_text_print(&text, "%%%d = take %%%d, %%i axis=0\n", i + 1, i);
    assert_stays(arena, text.bytes, "%y = where %yes, %69, %70");
}

/* ---- Random programs, dense in what the rules look for ---- */

typedef struct generator {
    frit_graph *graph;
    frit_value_list values;
    uint64_t seed;
} generator;

static int draw(generator *g, int bound) {
    return (int)(frit_hash_word(0, ++g->seed) % (uint64_t)bound);
}

/* A list of one-character items, each drawn from `choices`. */
static const char *draw_list(generator *g, int length, const char *choices) {
    frit_text text = {.arena = g->graph->arena};
    for (int i = 0; i < length; i++) {
        char item = choices[draw(g, (int)strlen(choices))];
        frit_text_print(&text, item == '-' ? "%c1," : "%c,", item);
    }
    return frit_text_string(&text);
}

/* Attributes that may or may not suit an operand of this rank. */
static frit_attributes draw_attributes(generator *g, frit_primitive op, int rank) {
    const char *lists[6];
    lists[0] = draw_list(g, op == FRIT_OP_SLICE ? rank : draw(g, 4), "1122233nn0");
    lists[1] = draw_list(g, rank, "012");
    lists[2] = draw_list(g, rank, "0012");
    lists[3] = draw_list(g, rank, "112-");
    lists[4] = draw_list(g, rank, "00001-");
    lists[5] = draw_list(g, rank, "00001");
    frit_attributes attributes = frit_parse_attributes(
        g->graph, frit_format(g->graph->arena,
                              "shape=[%s] axes=[%s] starts=[%s] steps=[%s] low=[%s] high=[%s]",
                              lists[0], lists[1], lists[2], lists[3], lists[4], lists[5]));
    static const float constants[64] = {1, 1, -0.0F, 2, 0, 0, 0, NAN, 1, 5};
    attributes.values = constants + draw(g, 8);
    attributes.dtype = FRIT_F32;
    attributes.axis = draw(g, 2);
    return attributes;
}

static void forget_requirements(frit_graph *graph) {
    graph->requirements.count = 0;
    graph->required = (frit_table){.arena = graph->arena};
}

static bool holds_at_size(const frit_graph *graph) {
    int64_t holds = true;
    for (int i = 0; i < graph->requirements.count && holds; i++)
        frit_expr_evaluate(graph->requirements.items[i].condition, &(int64_t){SIZE}, &holds);
    return holds;
}

static void add_random_node(void *data) {
    static const frit_primitive ops[] = {
        FRIT_OP_LITERAL,   FRIT_OP_BROADCAST, FRIT_OP_BROADCAST, FRIT_OP_BROADCAST, FRIT_OP_RESHAPE,
        FRIT_OP_TRANSPOSE, FRIT_OP_SLICE,     FRIT_OP_SLICE,     FRIT_OP_PAD,       FRIT_OP_CONCAT,
        FRIT_OP_NEG,       FRIT_OP_ADD,       FRIT_OP_SUB,       FRIT_OP_MUL,       FRIT_OP_DIV,
        FRIT_OP_LESS,      FRIT_OP_WHERE,     FRIT_OP_AND};
    generator *g = data;
    frit_primitive op = ops[draw(g, FRIT_COUNT(ops))];
    int count = op == FRIT_OP_CONCAT ? 1 + draw(g, 3) : frit_ops[op].operand_count;
    frit_value operands[3];
    for (int i = 0; i < 3; i++) operands[i] = g->values.items[draw(g, g->values.count)];
    frit_attributes attributes = draw_attributes(g, op, operands[0]->type.rank);
    int known = g->graph->node_count;
    forget_requirements(g->graph);
    frit_value value = frit_emit(g->graph, op, count, operands, &attributes);
    if (g->graph->node_count > known && holds_at_size(g->graph))
        FRIT_PUSH(g->graph->arena, &g->values, value);
}

/* Most draws are refused, or do not hold at SIZE. All the rest are outputs. */
static const frit_graph *random_graph(frit_arena *arena, uint64_t seed) {
    generator g = {.graph = graph_from_text(arena, "%x = input f32[n,3]\noutput %x"), .seed = seed};
    FRIT_PUSH(arena, &g.values, g.graph->outputs.items[0].value);
    for (int i = 0; i < 400; i++) {
        if (frit_try(g.graph->error, add_random_node, &g)) continue;
        assert_int_equal(g.graph->error->status, FRIT_ERROR_ARGUMENT);
        frit_error_clear(g.graph->error);
    }
    for (int i = 1; i < g.values.count; i++)
        frit_graph_add_output(g.graph, frit_format(arena, "y%d", i), g.values.items[i]);
    forget_requirements(g.graph);
    return frit_graph_rebuild(g.graph, NULL, NULL);
}

GRAPH_TEST(test_random_programs_keep_their_meaning) {
    uint64_t count = getenv("FRIT_TEST_FULL") ? 1000 : 60;
    for (uint64_t seed = 0; seed < count; seed++) {
        frit_arena *own = frit_arena_child(arena);
        const frit_graph *graph = random_graph(own, seed << 32);
        const char *text = graph_to_text(graph);
        const frit_graph *bound = frit_graph_clone(graph, own, 1, &(frit_binding){"n", SIZE});
        const frit_graph *forms[] = {graph_from_text(own, text), frit_simplify(graph), bound,
                                     frit_simplify(bound)};
        assert_string_equal(graph_to_text(forms[0]), text);
        const frit_tensor *expected = evaluate(own, graph);
        for (int form = 0; form < FRIT_COUNT(forms); form++) {
            frit_graph_verify(forms[form]);
            assert_true(holds_at_size(forms[form]));
            const frit_tensor *actual = evaluate(own, forms[form]);
            for (int i = 0; i < graph->outputs.count; i++)
                assert_same_tensor(own, &actual[i], &expected[i]);
        }
        frit_arena_free(own);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decompose),
        cmocka_unit_test(test_literals_fold),
        cmocka_unit_test(test_what_is_large_symbolic_or_opaque_does_not_fold),
        cmocka_unit_test(test_faults_are_left_for_the_run),
        cmocka_unit_test(test_idle_ops_vanish),
        cmocka_unit_test(test_ops_that_only_look_idle_stay),
        cmocka_unit_test(test_halves_that_were_widened_are_not_rounded_again),
        cmocka_unit_test(test_views_merge),
        cmocka_unit_test(test_views_of_a_fill_are_fills),
        cmocka_unit_test(test_concat_drops_empty_operands),
        cmocka_unit_test(test_neutral_operands_vanish),
        cmocka_unit_test(test_rules_keep_nan_infinity_and_signed_zero),
        cmocka_unit_test(test_small_powers_multiply),
        cmocka_unit_test(test_decided_conditions),
        cmocka_unit_test(test_computing_comes_before_broadcasting),
        cmocka_unit_test(test_extents_that_may_stretch_still_do),
        cmocka_unit_test(test_no_rule_discards_a_take),
        cmocka_unit_test(test_many_takes_are_told_apart),
        cmocka_unit_test(test_random_programs_keep_their_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
