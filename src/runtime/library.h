/* Generated code, compiled if need be and loaded. */
#ifndef FRIT_RUNTIME_LIBRARY_H
#define FRIT_RUNTIME_LIBRARY_H

#include "runtime/pipeline.h"

/* A library stays loaded until the arena is freed. A plan is lowered only if the cache does not
 * know it. */
void *frit_library_load(frit_arena *arena, const char *path);
void *frit_library_of_code(frit_arena *arena, const frit_choices *choices, const frit_code *code);
void *frit_library_of_plan(frit_arena *arena, const frit_choices *choices, const frit_plan *plan);

/* The file of a library, which is not loaded. */
frit_bytes frit_library_bytes(frit_arena *arena, const frit_choices *choices,
                              const frit_target *target, const frit_code *code);

/* Sets a pointer to a function. */
void frit_library_find(frit_arena *arena, void *library, const char *name, void *function_pointer);

#endif
