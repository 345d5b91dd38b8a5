/* Tensors whose data is in another file. A model may name any file, so only those in its own folder
 * are read. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "formats/onnx/importer.h"

static const char *entry(const Frit__Onnx__Tensor *stored, const char *key) {
    for (size_t i = 0; i < stored->n_external; i++)
        if (strcmp(stored->external[i]->key, key) == 0) return stored->external[i]->value;
    return NULL;
}

static size_t size_entry(const frit_importer *importer, const Frit__Onnx__Tensor *stored,
                         const char *key, size_t otherwise) {
    const char *digits = entry(stored, key);
    if (!digits) return otherwise;
    char *end;
    errno = 0;
    long long size = strtoll(digits, &end, 10);
    if (errno || end == digits || *end || size < 0)
        frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                        "the %s of its external data, %s, is not a size", key,
                        frit_onnx_quote(importer, digits));
    return (size_t)size;
}

static const char *folder_of(const frit_importer *importer, const char *path) {
    return dirname(FRIT_COPY(importer->scratch, char, path, strlen(path) + 1));
}

static const char *resolve(const frit_importer *importer, const char *path) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        frit_graph_fail(importer->graph, FRIT_ERROR_FILE, "cannot read its external data in %s: %s",
                        frit_onnx_quote(importer, path), strerror(errno));
    return frit_format(importer->scratch, "%s", resolved);
}

static bool is_inside(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

static _Noreturn void refuse_escape(const frit_importer *importer, const char *location) {
    frit_graph_fail(importer->graph, FRIT_ERROR_FORMAT,
                    "its external data, %s, is outside the model's folder",
                    frit_onnx_quote(importer, location));
}

/* A link may also lead to the folder that the model's own link leads to, as in Hugging Face's
 * cache, where both are links into a folder of blobs. */
static const char *locate(const frit_importer *importer, const char *location) {
    if (!importer->has_path)
        frit_graph_fail(importer->graph, FRIT_ERROR_FILE,
                        "its data is in the file %s, which only a model with a path can have",
                        frit_onnx_quote(importer, location));
    if (*location == '/' || strstr(frit_format(importer->scratch, "/%s/", location), "/../"))
        refuse_escape(importer, location);
    const char *folder = folder_of(importer, importer->path);
    const char *path = resolve(importer, frit_format(importer->scratch, "%s/%s", folder, location));
    if (!is_inside(path, resolve(importer, folder)) &&
        !is_inside(path, folder_of(importer, resolve(importer, importer->path))))
        refuse_escape(importer, location);
    return path;
}

static frit_bytes map_once(frit_importer *importer, const char *location) {
    frit_bytes *file = frit_table_find_name(&importer->files, location);
    if (!file) {
        file = FRIT_NEW(importer->scratch, frit_bytes, 1);
        *file = frit_file_map(importer->storage, locate(importer, location));
        frit_table_put_name(&importer->files, location, file);
    }
    return *file;
}

const void *frit_onnx_external_data(frit_importer *importer, const Frit__Onnx__Tensor *stored,
                                    size_t bytes, frit_bytes *mapping) {
    frit_graph *graph = importer->graph;
    const char *location = entry(stored, "location");
    if (!location || !*location)
        frit_graph_fail(graph, FRIT_ERROR_FORMAT, "its external data has no location");
    size_t offset = size_entry(importer, stored, "offset", 0);
    size_t length = size_entry(importer, stored, "length", bytes);
    if (length != bytes)
        frit_graph_fail(graph, FRIT_ERROR_FORMAT,
                        "its external data has %zu bytes, but its shape needs %zu", length, bytes);
    frit_bytes file = *mapping = map_once(importer, location);
    if (offset > file.length || bytes > file.length - offset)
        frit_graph_fail(
            graph, FRIT_ERROR_FORMAT,
            "%s is cut short: it has %zu bytes, and the tensor takes %zu from offset %zu",
            frit_onnx_quote(importer, location), file.length, bytes, offset);
    return file.data + offset;
}
