/* Generated code, compiled if need be and loaded. */
#ifndef FRIT_RUNTIME_LIBRARY_H
#define FRIT_RUNTIME_LIBRARY_H

#include "runtime/pipeline.h"

/* The library stays loaded until the arena is freed. */
void *frit_library_load(frit_arena *arena, const frit_choices *choices, const frit_code *code);

/* Sets a pointer to a function. */
void frit_library_find(frit_arena *arena, void *library, const char *name, void *function_pointer);

#endif
