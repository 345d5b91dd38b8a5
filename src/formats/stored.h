/* A program with its weights, as one safetensors file. See docs/stored-programs.md. */
#ifndef FRIT_FORMATS_STORED_H
#define FRIT_FORMATS_STORED_H

#include "formats/safetensors.h"
#include "graph/graph.h"

/* Reads into an empty graph that has no weights yet. Returns the file, which its weights keep. */
frit_bytes frit_stored_load(frit_graph *graph, const char *path);

/* Adds the tensors of any safetensors file, or else none of them. */
void frit_stored_load_weights(frit_weights *weights, frit_error *error, const char *path);

/* Only reads the graph, and raises on the arena's error. */
void frit_stored_save(frit_arena *arena, const frit_graph *graph, const char *path);

/* The first half of that: it adds the metadata to `file`, and returns the tensors. */
frit_named_tensors frit_stored_describe(frit_arena *arena, frit_safetensors *file,
                                        const frit_graph *graph, bool with_unread);

#endif
