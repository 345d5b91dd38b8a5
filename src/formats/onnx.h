/* Reading ONNX models. */
#ifndef FRIT_FORMATS_ONNX_H
#define FRIT_FORMATS_ONNX_H

#include "base/file.h"
#include "graph/graph.h"

/* Reads a model into a graph, and its large tensors into graph->weights, which must not be NULL.
 * The model is `contents`, or if that is NULL the file at `path`. With no path, it can have no
 * external data. */
void frit_onnx_import(frit_graph *graph, const char *path, const frit_bytes *contents);

#endif
