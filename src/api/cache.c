/* Measuring and clearing the cache. */
#include "runtime/cache.h"

#include <errno.h>

#include "api/handles.h"

typedef struct request {
    frit_options *options;
    frit_arena *work;
    const char *folder;
    int64_t entries, bytes, limit;
} request;

static frit_status attempt(void (*body)(void *data), request *asked) {
    if (!asked->options) return FRIT_ERROR_ARGUMENT;
    frit_error *error = &asked->options->error;
    if (error->status == FRIT_OK) frit_try(error, body, asked);
    frit_arena_free(asked->work);
    return error->status;
}

static frit_cache open_cache(request *asked) {
    asked->work = frit_arena_child(asked->options->arena);
    return frit_cache_open_existing(asked->work, asked->options->choices.cache);
}

static void measure(void *data) {
    request *asked = data;
    frit_cache cache = open_cache(asked);
    int64_t entries, bytes = frit_cache_usage(&cache, &entries);
    if (bytes < 0) frit_raise_file(&asked->options->error, "read", cache.name);
    asked->folder = frit_format(asked->options->arena, "%s", cache.name);
    asked->entries = entries;
    asked->bytes = bytes;
    asked->limit = cache.limit;
}

frit_status frit_cache_measure(frit_options *options, const char **folder, int64_t *entries,
                               int64_t *bytes, int64_t *limit) {
    request asked = {.options = options, .folder = ""};
    frit_status status = attempt(measure, &asked);
    if (folder) *folder = asked.folder;
    if (entries) *entries = asked.entries;
    if (bytes) *bytes = asked.bytes;
    if (limit) *limit = asked.limit;
    return status;
}

static void clear(void *data) {
    request *asked = data;
    frit_cache cache = open_cache(asked);
    errno = frit_cache_trim(&cache, 0);
    if (errno) frit_raise_file(&asked->options->error, "clear", cache.name);
}

frit_status frit_cache_clear(frit_options *options) {
    return attempt(clear, &(request){.options = options});
}
