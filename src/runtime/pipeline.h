/* The way from a graph to source text. */
#ifndef FRIT_RUNTIME_PIPELINE_H
#define FRIT_RUNTIME_PIPELINE_H

#include "backend/code.h"
#include "graph/rebuild.h"
#include "runtime/compiler.h"
#include "runtime/place.h"

typedef FRIT_LIST(frit_binding) frit_binding_list;

/* All that a user can choose about compiling. */
typedef struct frit_choices {
    frit_place device;
    frit_settings settings;
    frit_binding_list bindings, limits;
    const char *cache; /* NULL for the default */
    int threads;       /* 0 for the default */
    unsigned targets;  /* a bit for each of frit_targets that was named; `settings` has the best */
    const char *library; /* that has the graph's code already, or NULL */
    const char *prefix;  /* of an export's names; NULL for the default */
    bool shared;         /* an export also has a library */
    frit_interrupt interrupt;
} frit_choices;

typedef enum frit_pipeline_stage {
    FRIT_STAGE_GRAPH,
    FRIT_STAGE_DECOMPOSED,
    FRIT_STAGE_SIMPLIFIED,
    FRIT_STAGE_PLAN,
    FRIT_STAGE_KERNELS,
    FRIT_STAGE_SOURCE,
} frit_pipeline_stage;

frit_pipeline_stage frit_stage_named(frit_arena *arena,
                                     const char *name); /* raises if there is none */

/* What the stages have made so far. */
typedef struct frit_pipeline {
    frit_graph *graph;
    frit_plan *plan;
    frit_module *module;
    frit_code code;
} frit_pipeline;

/* Takes a copy of the graph through the stages up to `last`, all in `arena`. Copies that are made
 * with the same choices give their symbols the same tags. */
frit_pipeline frit_pipeline_run(frit_arena *arena, const frit_graph *graph,
                                const frit_choices *choices, frit_pipeline_stage last);

/* Prints the program as it is after the stage of this name. */
void frit_pipeline_show(frit_text *text, const frit_graph *graph, const frit_choices *choices,
                        const char *stage);

#endif
