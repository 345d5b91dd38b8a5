#include "runtime/pipeline.h"

#include <inttypes.h>
#include <string.h>

#include "derive/derive.h"
#include "device/methods.h"
#include "graph/print.h"
#include "graph/readings.h"
#include "graph/verify.h"
#include "runtime/message.h"
#include "schedule/schedule.h"
#include "transform/transform.h"

static const char *const stage_names[] = {
    [FRIT_STAGE_GRAPH] = "graph",           [FRIT_STAGE_DECOMPOSED] = "decomposed",
    [FRIT_STAGE_SIMPLIFIED] = "simplified", [FRIT_STAGE_PLAN] = "plan",
    [FRIT_STAGE_KERNELS] = "kernels",       [FRIT_STAGE_SOURCE] = "source",
};

frit_pipeline_stage frit_stage_named(frit_arena *arena, const char *name) {
    return (frit_pipeline_stage)frit_choose(arena, "stage", name, FRIT_COUNT(stage_names),
                                            frit_string_at, stage_names);
}

static const char *symbol_name(const void *pool, int tag) {
    return ((const frit_pool *)pool)->symbols.items[tag]->name;
}

/* A limit is a requirement, which is checked like any other, and which ceilings heed. */
static void require_limit(frit_graph *copy, const frit_graph *graph, const frit_choices *choices,
                          frit_binding limit) {
    frit_choose(copy->arena, "symbol", limit.symbol, graph->pool->symbols.count, symbol_name,
                graph->pool);
    frit_expr size = NULL;
    for (int i = 0; i < choices->bindings.count; i++)
        if (strcmp(choices->bindings.items[i].symbol, limit.symbol) == 0)
            size = frit_expr_index(copy->pool, choices->bindings.items[i].size);
    if (!size) size = frit_expr_symbol(copy->pool, limit.symbol);
    if (frit_symbol_is_read(copy, size) && frit_extent_awaits(copy, size) < 0)
        frit_raise(copy->error, FRIT_ERROR_ARGUMENT,
                   "only a branch or a loop knows %s, so it can have no limit but its own bound",
                   frit_quoted(copy->arena, limit.symbol));
    frit_graph_require(copy, frit_expr_le(size, frit_expr_index(copy->pool, limit.size)),
                       "%s is past its stated limit of %" PRId64,
                       frit_quoted(copy->arena, limit.symbol), limit.size);
}

static frit_graph *bound_copy(frit_arena *arena, const frit_graph *graph,
                              const frit_choices *choices) {
    for (int i = 0; i < choices->bindings.count; i++)
        frit_choose(arena, "symbol", choices->bindings.items[i].symbol, graph->pool->symbols.count,
                    symbol_name, graph->pool);
    frit_graph *copy =
        frit_graph_clone(graph, arena, choices->bindings.count, choices->bindings.items);
    for (int i = 0; i < choices->limits.count; i++)
        require_limit(copy, graph, choices, choices->limits.items[i]);
    frit_graph_verify(copy);
    return copy;
}

frit_pipeline frit_pipeline_run(frit_arena *arena, const frit_graph *graph,
                                const frit_choices *choices, frit_pipeline_stage last) {
    const frit_settings *settings = &choices->settings;
    bool simplify = frit_enabled(settings, FRIT_OPTIMIZE_SIMPLIFY);
    bool winograd = frit_enabled(settings, FRIT_OPTIMIZE_WINOGRAD) && !settings->strict &&
                    !frit_target_is_gpu(settings->target);
    bool offers = frit_enabled(settings, FRIT_OPTIMIZE_LIBRARIES) && !settings->strict &&
                  settings->target == &frit_cuda_target;

    frit_pipeline made = {.graph = bound_copy(arena, graph, choices)};
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_settle_derivatives(made.graph);
    int requirements = made.graph->requirements.count;
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_decompose(made.graph);
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_lift_written_weights(made.graph);
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_split_complex(made.graph);
    if (last >= FRIT_STAGE_SIMPLIFIED && simplify) made.graph = frit_prune_control(made.graph);
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_sink_frozen(made.graph);
    if (last >= FRIT_STAGE_DECOMPOSED) made.graph = frit_widen(made.graph);
    if (last >= FRIT_STAGE_SIMPLIFIED && winograd) made.graph = frit_use_winograd(made.graph);
    if (last >= FRIT_STAGE_SIMPLIFIED && simplify) made.graph = frit_simplify(made.graph);
    if (last >= FRIT_STAGE_SIMPLIFIED && simplify) made.graph = frit_hoist_invariants(made.graph);
    if (last >= FRIT_STAGE_PLAN && offers)
        made.graph = frit_offer_to_libraries(made.graph, frit_has_provider);
    /* Those that the passes add follow from the program's own, and code need not check them. */
    if (last >= FRIT_STAGE_PLAN) made.graph->requirements.count = requirements;
    if (last >= FRIT_STAGE_PLAN) made.plan = frit_schedule(arena, made.graph, settings);
    if (last >= FRIT_STAGE_KERNELS) made.module = frit_lower(made.plan);
    if (last >= FRIT_STAGE_SOURCE) made.code = frit_generate_c(made.module);
    return made;
}

static void print_code(frit_text *text, const frit_code *code) {
    if (code->device_source) {
        frit_text_print(text, "%s", code->device_source);
        return;
    }
    frit_text_print(text, "%s", code->prelude);
    for (int i = 0; i < code->parts.count; i++) frit_text_print(text, "%s", code->parts.items[i]);
}

void frit_pipeline_show(frit_text *text, const frit_graph *graph, const frit_choices *choices,
                        const char *stage) {
    frit_arena *work = frit_arena_child(text->arena);
    frit_pipeline_stage last = frit_stage_named(work, stage);
    frit_pipeline made = frit_pipeline_run(work, graph, choices, last);
    switch (last) {
    case FRIT_STAGE_PLAN: frit_plan_print(text, made.plan); break;
    case FRIT_STAGE_KERNELS: frit_module_print(text, made.module); break;
    case FRIT_STAGE_SOURCE: print_code(text, &made.code); break;
    default: frit_graph_print(text, made.graph); break;
    }
    frit_arena_free(work);
}
