/* The two halves of a joint program. */
#include "api/handles.h"
#include "graph/rebuild.h"
#include "graph/verify.h"
#include "transform/joint.h"

typedef struct request {
    frit_graph *half;
    const frit_graph *joint;
    bool is_backward;
} request;

static void build_half(void *data) {
    const request *asked = data;
    frit_require_whole(asked->half->error, asked->joint, "the joint program");
    frit_arena *scratch = frit_arena_child(asked->half->arena);
    frit_graph *whole = frit_graph_clone(asked->joint, scratch, 0, NULL);
    frit_graph_verify(whole);
    frit_half_graphs halves = frit_joint_halves(whole);
    frit_graph_clone_into(asked->half, asked->is_backward ? halves.backward : halves.forward, 0,
                          NULL);
    frit_arena_free(scratch);
}

static frit_graph *half_of(const frit_graph *joint, bool is_backward) {
    frit_graph *half = frit_graph_new();
    if (joint) frit_graph_set_weights(half, joint->weights);
    frit_graph_change(half, build_half, &(request){half, joint, is_backward});
    return half;
}

frit_graph *frit_graph_forward_half(const frit_graph *joint) {
    return half_of(joint, false);
}

frit_graph *frit_graph_backward_half(const frit_graph *joint) {
    return half_of(joint, true);
}
