/* By pushing and relabelling. The source floods its neighbours, and whatever a vertex holds runs
 * downhill, where a height is at most the distance to the sink. When nothing more can arrive, the
 * vertices that can still reach the sink are its side of the cut.
 *
 * Each round measures the distances afresh and starts from the highest vertex, so that flows merge
 * on their way down. A round takes linear time, and programs need few of them. */
#include "transform/cut.h"

#include <math.h>

/* Edges come in pairs: e ^ 1 is the way back. */
typedef struct edge {
    int to, next; /* the next edge from the same vertex, or -1 */
    double room;
} edge;

typedef struct vertex {
    int first_edge;
    int height; /* the number of vertices, if the sink is out of reach */
    double held;
    bool is_queued;
} vertex;

struct frit_flow {
    frit_arena *arena;
    int count;
    vertex *vertices;
    FRIT_LIST(edge) edges;
    int *ring; /* the queue, with room for each vertex once */
    int head, queued;
};

frit_flow *frit_flow_new(frit_arena *arena, int count) {
    frit_flow *flow = FRIT_NEW(arena, frit_flow, 1);
    *flow = (frit_flow){.arena = arena,
                        .count = count,
                        .vertices = FRIT_NEW(arena, vertex, count),
                        .ring = FRIT_NEW(arena, int, count)};
    for (int i = 0; i < count; i++) flow->vertices[i].first_edge = -1;
    return flow;
}

static void add_edge(frit_flow *flow, int from, int to, double room) {
    FRIT_PUSH(flow->arena, &flow->edges, (edge){to, flow->vertices[from].first_edge, room});
    flow->vertices[from].first_edge = flow->edges.count - 1;
}

void frit_flow_connect(frit_flow *flow, int from, int to, double capacity) {
    if (from == FRIT_CUT_SOURCE) {
        flow->vertices[to].held += capacity;
        return;
    }
    add_edge(flow, from, to, capacity);
    add_edge(flow, to, from, 0);
}

static void enqueue(frit_flow *flow, int at) {
    vertex *v = &flow->vertices[at];
    if (at == FRIT_CUT_SINK || v->is_queued || v->height == flow->count) return;
    v->is_queued = true;
    flow->ring[(flow->head + flow->queued++) % flow->count] = at;
}

static int dequeue(frit_flow *flow) {
    int at = flow->ring[flow->head];
    flow->head = (flow->head + 1) % flow->count;
    flow->queued--;
    flow->vertices[at].is_queued = false;
    return at;
}

/* Sets the heights to the distances, and queues the vertices that reach the sink, farthest first.
 * Returns whether any of them holds something. */
static bool begin_round(frit_flow *flow, int *found) {
    vertex *vertices = flow->vertices;
    const edge *edges = flow->edges.items;
    while (flow->queued) dequeue(flow);
    for (int i = 0; i < flow->count; i++) vertices[i].height = flow->count;
    vertices[FRIT_CUT_SINK].height = 0;
    found[0] = FRIT_CUT_SINK;
    int count = 1;
    bool can_flow = false;
    for (int i = 0; i < count; i++)
        for (int e = vertices[found[i]].first_edge; e >= 0; e = edges[e].next) {
            vertex *above = &vertices[edges[e].to];
            if (edges[e ^ 1].room == 0 || above->height < flow->count) continue;
            above->height = vertices[found[i]].height + 1;
            can_flow |= above->held > 0;
            found[count++] = edges[e].to;
        }
    while (count) enqueue(flow, found[--count]);
    return can_flow;
}

/* Pushes what a vertex holds downhill, and lifts it if some is left. Returns the edges seen. */
static int discharge(frit_flow *flow, int at) {
    vertex *v = &flow->vertices[at];
    edge *edges = flow->edges.items;
    int seen = 0, lifted = flow->count;
    for (int e = v->first_edge; e >= 0 && v->held > 0; e = edges[e].next, seen++) {
        vertex *next = &flow->vertices[edges[e].to];
        if (edges[e].room > 0 && next->height < v->height) {
            double amount = fmin(v->held, edges[e].room);
            v->held -= amount;
            next->held += amount;
            edges[e].room -= amount;
            edges[e ^ 1].room += amount;
            enqueue(flow, edges[e].to);
        }
        if (edges[e].room > 0 && next->height < lifted) lifted = next->height + 1;
    }
    if (v->held > 0) {
        v->height = lifted;
        enqueue(flow, at);
    }
    return seen;
}

const bool *frit_flow_cut(frit_flow *flow) {
    int *found = FRIT_NEW(flow->arena, int, flow->count);
    while (begin_round(flow, found))
        for (int64_t work = 0; flow->queued && work < 4 * (int64_t)flow->edges.count;)
            work += discharge(flow, dequeue(flow));
    bool *is_beyond = FRIT_NEW(flow->arena, bool, flow->count);
    for (int i = 0; i < flow->count; i++) is_beyond[i] = flow->vertices[i].height < flow->count;
    return is_beyond;
}
