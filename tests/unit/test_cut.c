/* Minimum cuts, against trying every cut; and a program cut in two. */
#include <math.h>

#include "support/api.h"
#include "transform/cut.h"

enum { VERTICES = 10, EDGES = 24 };

typedef struct link {
    int from, to;
    double capacity;
} link;

static int roll(uint32_t *state, int sides) {
    *state = *state * 1664525 + 1013904223;
    return (int)((*state >> 16) % (uint32_t)sides);
}

/* `beyond` has a bit for each vertex on the sink's side. */
static double cost_of(const link *links, unsigned beyond) {
    double cost = 0;
    for (int i = 0; i < EDGES; i++)
        if (!(beyond >> links[i].from & 1) && beyond >> links[i].to & 1) cost += links[i].capacity;
    return cost;
}

/* Minimum cuts are closed under intersection, so the smallest side is also the first. */
static unsigned best_cut(const link *links) {
    unsigned best = 1 << FRIT_CUT_SINK;
    for (unsigned beyond = best; beyond < 1 << VERTICES; beyond += 1 << FRIT_CUT_FIRST_VERTEX)
        if (cost_of(links, beyond) < cost_of(links, best)) best = beyond;
    return best;
}

static void random_networks_are_cut_at_least_cost_and_nearest_the_sink(void **state) {
    (void)state;
    frit_error error = {0};
    uint32_t dice = 1;
    for (int trial = 0; trial < 1000; trial++) {
        frit_arena *arena = frit_arena_new(&error);
        frit_flow *flow = frit_flow_new(arena, VERTICES);
        link links[EDGES];
        for (link *l = links; l < links + EDGES; l++) {
            l->from = roll(&dice, VERTICES);
            if (l->from == FRIT_CUT_SINK) l->from = FRIT_CUT_SOURCE;
            l->to = 1 + (l->from + roll(&dice, VERTICES - 2)) % (VERTICES - 1);
            l->capacity = roll(&dice, 8);
            if (l->from != FRIT_CUT_SOURCE && l->capacity == 7) l->capacity = INFINITY;
            frit_flow_connect(flow, l->from, l->to, l->capacity);
        }
        const bool *is_beyond = frit_flow_cut(flow);
        unsigned beyond = 0;
        for (int i = 0; i < VERTICES; i++) beyond |= (unsigned)is_beyond[i] << i;
        assert_int_equal(beyond, best_cut(links));
        frit_arena_free(arena);
    }
}

/* Chains that a little flow joins, or leaves, at every step: a method that takes a pass, or walks
 * the chain, for each of those would not finish. */
static void long_chains_are_cut(void **state) {
    (void)state;
    enum { LENGTH = 200000, FIRST = FRIT_CUT_FIRST_VERTEX, LAST = FIRST + LENGTH - 1 };
    for (int joins = 0; joins < 2; joins++) {
        frit_error error = {0};
        frit_arena *arena = frit_arena_new(&error);
        frit_flow *flow = frit_flow_new(arena, LAST + 1);
        for (int i = FIRST; i < LAST; i++) {
            frit_flow_connect(flow, i, i + 1, INFINITY);
            frit_flow_connect(flow, joins ? FRIT_CUT_SOURCE : i, joins ? i : FRIT_CUT_SINK, 1);
        }
        frit_flow_connect(flow, FRIT_CUT_SOURCE, FIRST, joins ? 0 : LENGTH / 2.0 + 0.5);
        frit_flow_connect(flow, LAST, FRIT_CUT_SINK, LENGTH);
        const bool *is_beyond = frit_flow_cut(flow);
        assert_true(is_beyond[FIRST] && is_beyond[LAST]);
        frit_arena_free(arena);
    }
}

static void assert_program(frit_graph *graph, const char *body) {
    frit_graph *expected = graph_for(body);
    if (!frit_graph_equal(graph, expected)) fail_msg("%s", frit_show(graph, NULL, "graph"));
    frit_graph_free(graph);
    frit_graph_free(expected);
}

static void effects_keep_their_order_across_the_halves(void **state) {
    (void)state;
    frit_graph *joint = graph_for("%x = input f32[n,m]\n%y = reduce_sum %x axes=[1]\n"
                                  "print %x message=first\n%g = exogenous_like %y\n"
                                  "print %g message=second\nprint %y message=third\n"
                                  "%m = extent value=m\noutput %m\n");
    frit_graph *forward = frit_graph_forward_half(joint),
               *backward = frit_graph_backward_half(joint);
    frit_graph_free(joint);
    assert_program(forward, "%x = input f32[n,m]\nprint %x message=first\n"
                            "%saved0 = reduce_sum %x axes=[1]\noutput %saved0\n"
                            "%saved1 = zeros shape=[m,0] dtype=bool\noutput %saved1\n");
    assert_program(backward, "%cotangent0 = input f32[n]\n%saved0 = input f32[n]\n"
                             "%saved1 = input bool[m,0]\n"
                             "print %cotangent0 message=second\nprint %saved0 message=third\n"
                             "%m = extent value=m\noutput %m\n");
    forward = frit_graph_forward_half(NULL);
    assert_string_equal(frit_graph_error(forward), "the joint program is NULL");
    frit_graph_free(forward);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_are_cut_at_least_cost_and_nearest_the_sink),
        cmocka_unit_test(long_chains_are_cut),
        cmocka_unit_test(effects_keep_their_order_across_the_halves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
