/* The files of an export. All are drafted before any is moved into place, and each can tell whether
 * the others are its own, so an export that is cut short cannot pass for a whole one. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/replace.h"
#include "export/shipment.h"
#include "runtime/prebuilt.h"

#define SEAL "/* Written by frit, which knows it by this: %016" PRIx64 " */"

static const char *const names[FRIT_ARTICLE_COUNT] = {[FRIT_WEIGHTS_FILE] = "model.weights",
                                                      [FRIT_LIBRARY_FILE] = "model.so",
                                                      [FRIT_EXAMPLE_FILE] = "main.c",
                                                      [FRIT_HEADER_FILE] = "model.h",
                                                      [FRIT_SOURCE_FILE] = "model.c"};

static const char *path_of(frit_arena *arena, const char *folder, frit_article_kind kind) {
    return frit_format(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                       names[kind]);
}

/* Line by line, since a checkout on Windows changes their ends. */
static const char *seal_of(frit_arena *arena, const char *text, const char *end) {
    uint64_t hash = 0;
    for (const char *line = text, *next; line < end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        if (!next) next = end;
        hash =
            frit_hash_bytes(hash, line, (size_t)(next - line - (next > line && next[-1] == '\r')));
    }
    return frit_format(arena, SEAL, hash);
}

frit_article frit_sealed(frit_arena *arena, const char *text) {
    size_t length = strlen(text);
    const char *line = frit_format(arena, "%s\n", seal_of(arena, text, text + length));
    const frit_bytes parts[] = {{line, strlen(line)}, {text, length}};
    return (frit_article){2, FRIT_COPY(arena, frit_bytes, parts, 2)};
}

static bool is_sealed(frit_arena *arena, frit_bytes file) {
    const char *line_end = memchr(file.data, '\n', file.length);
    if (!line_end) return false;
    const char *seal = seal_of(arena, line_end + 1, file.data + file.length);
    return (size_t)(line_end - file.data) >= strlen(seal) &&
           memcmp(file.data, seal, strlen(seal)) == 0;
}

static bool may_replace(frit_arena *arena, const char *path, frit_article_kind kind) {
    if (access(path, F_OK) != 0) return true;
    frit_bytes file = frit_file_map(arena, path);
    if (!file.length) return true;
    if (kind == FRIT_WEIGHTS_FILE) return frit_is_exported_weights(file);
    return kind == FRIT_LIBRARY_FILE ? frit_is_prebuilt(file) : is_sealed(arena, file);
}

void frit_folder_check(frit_arena *arena, const char *folder, bool shared) {
    for (frit_article_kind kind = 0; kind < FRIT_ARTICLE_COUNT; kind++) {
        const char *path = path_of(arena, folder, kind);
        if (kind == FRIT_EXAMPLE_FILE || (kind == FRIT_LIBRARY_FILE && !shared)) continue;
        if (!may_replace(arena, path, kind))
            frit_raise(frit_arena_error(arena), FRIT_ERROR_FILE,
                       "%s has been edited, or frit did not write it; move or remove it first",
                       path);
    }
}

static size_t length_of(frit_article article) {
    size_t length = 0;
    for (int i = 0; i < article.count; i++) length += article.parts[i].length;
    return length;
}

static bool is_there_already(frit_arena *arena, const char *path, frit_article article) {
    if (access(path, F_OK) != 0) return false;
    frit_bytes file = frit_file_map(arena, path);
    if (file.length != length_of(article)) return false;
    for (int i = 0; i < article.count; file.data += article.parts[i++].length)
        if (memcmp(file.data, article.parts[i].data, article.parts[i].length) != 0) return false;
    return true;
}

void frit_folder_fill(frit_text *report, const char *folder, const frit_article *articles) {
    frit_arena *arena = frit_arena_child(report->arena);
    if (!frit_make_folder(arena, folder, 0777))
        frit_raise_file(frit_arena_error(arena), "make", folder);
    frit_draft *drafts[FRIT_ARTICLE_COUNT] = {0};
    for (frit_article_kind kind = 0; kind < FRIT_ARTICLE_COUNT; kind++) {
        frit_article article = articles[kind];
        const char *path = path_of(arena, folder, kind);
        if (!article.count) continue;
        if (is_there_already(arena, path, article)) {
            frit_text_print(report, "%s: unchanged\n", path);
        } else if (kind == FRIT_EXAMPLE_FILE && !may_replace(arena, path, kind)) {
            frit_text_print(report, "%s: yours, so it is left as it is\n", path);
        } else {
            drafts[kind] = frit_file_draft(arena, path, article.count, article.parts);
            frit_text_print(report, "%s: %zu bytes\n", path, length_of(article));
        }
    }
    for (frit_article_kind kind = 0; kind < FRIT_ARTICLE_COUNT; kind++)
        if (drafts[kind]) frit_draft_commit(drafts[kind]);
    frit_arena_free(arena);
}
