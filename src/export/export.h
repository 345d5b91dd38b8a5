/* A program as a folder of C that needs no frit. See docs/export.md. */
#ifndef FRIT_EXPORT_EXPORT_H
#define FRIT_EXPORT_EXPORT_H

#include "runtime/pipeline.h"

/* The prefix as names have it. Raises if they cannot start so. */
const char *frit_export_prefix(frit_arena *arena, const char *prefix);

/* Only reads the graph. It works in the report's arena, and raises on its error. */
void frit_export_folder(frit_text *report, const frit_graph *graph, const frit_choices *choices,
                        const char *folder);

#endif
