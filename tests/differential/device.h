/* The ways to compile and run a graph under test. All of them raise on the graph's error. */
#ifndef DIFFERENTIAL_DEVICE_H
#define DIFFERENTIAL_DEVICE_H

#include "graph/graph.h"
#include "target/settings.h"

typedef struct run {
    const int64_t *sizes; /* by the tags of the graph as it was given */
    const frit_tensor *inputs;
    const frit_tensor *outputs;
    int threads;
} run;

typedef struct device device;

struct device {
    void (*run)(const device *self, const run *request); /* NULL if it was only compiled */
    bool words_faults;                                   /* as the evaluator does */
    void *state;
};

/* Through the public API, on the CPU or on the evaluator. It lasts as long as the arena. */
device open_library(frit_arena *arena, frit_graph *graph, const frit_settings *settings,
                    bool reference);

/* Generates the source, and has gcc and clang find nothing to warn of. For a target that this
 * processor lacks, it goes on to build the source, and NEON can then be run under qemu. */
device open_source(frit_arena *arena, const frit_graph *graph, const frit_settings *settings);

/* Has NVRTC build the graph's CUDA source for sm_80 and sm_90. */
bool has_nvrtc(void);
void build_cubins(frit_arena *arena, const frit_graph *graph, const frit_settings *settings);

typedef enum reach { REACH_NATIVE, REACH_EMULATED, REACH_COMPILED, REACH_NONE } reach;

reach reach_of(const frit_target *target);

const char *optimization_name(frit_optimization optimization);

#endif
