/* Showing and clearing the cache of compiled code. */
#include <inttypes.h>
#include <jansson.h>

#include "cli.h"

typedef struct usage {
    const char *folder;
    int64_t entries, bytes, limit;
} usage;

static void print_json(usage now) {
    json_error_t problem;
    json_t *object = json_pack_ex(&problem, 0, "{s:s, s:I, s:I, s:I}", "folder", now.folder,
                                  "entries", (json_int_t)now.entries, "bytes",
                                  (json_int_t)now.bytes, "limit", (json_int_t)now.limit);
    if (!object) fail("cannot name %s in JSON: %s", now.folder, problem.text);
    if (json_dumpf(object, stdout, 0) == 0) putchar('\n');
    json_decref(object);
}

static void print_table(usage now) {
    fputs("folder:  ", stdout);
    print_name(stdout, now.folder);
    printf("\nentries: %" PRId64 "\nsize:    %.1f MiB of at most %" PRId64 " MiB\n", now.entries,
           (double)now.bytes / (1 << 20), now.limit >> 20);
}

void manage_cache(const request *asked) {
    usage now;
    if (asked->clears) frit_cache_clear(asked->options);
    if (frit_cache_measure(asked->options, &now.folder, &now.entries, &now.bytes, &now.limit))
        fail("%s", frit_options_error(asked->options));
    (asked->json ? print_json : print_table)(now);
}
