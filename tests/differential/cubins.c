/* The CUDA source of the graphs that run on OpenCL, built by NVRTC. */
#include "device.h"
#include "device/nvrtc.h"
#include "runtime/pipeline.h"

static void ask_version(void *arena) {
    frit_nvrtc_identity(arena, 0);
}

bool has_nvrtc(void) {
    frit_error error = {0};
    frit_arena *arena = frit_arena_new(&error);
    bool answers = arena && frit_try(&error, ask_version, arena);
    frit_arena_free(arena);
    return answers;
}

void build_cubins(frit_arena *arena, const frit_graph *graph, const frit_settings *settings) {
    frit_choices choices = {.settings = *settings};
    choices.settings.target = &frit_cuda_target;
    choices.settings.disabled |= 1U << FRIT_OPTIMIZE_LIBRARIES;
    frit_code code = frit_pipeline_run(arena, graph, &choices, FRIT_STAGE_SOURCE).code;
    for (int architecture = 80; architecture <= 90; architecture += 10)
        FRIT_ASSERT(graph->error, frit_nvrtc_build(arena, architecture, code.device_source).length);
}
