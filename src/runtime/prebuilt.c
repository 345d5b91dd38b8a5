#include "runtime/prebuilt.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/embedded.h"
#include "graph/weights.h"
#include "runtime/exported.def"
#include "runtime/library.h"
#include "runtime/message.h"

/* The version changes with the meaning of the tables; a hash of their declarations follows it. */
#define MARK "frit's exported library, version "
#define VERSION "1"

struct frit_prebuilt {
    const frit_variant *variant;
    int symbol_count;     /* of the library */
    const int *tags;      /* for each of those, the program's; or -1 if it is bound */
    const int64_t *fixed; /* the sizes of those that are bound */
};

/* ---- Opening ---- */

const char *frit_prebuilt_format(frit_arena *arena) {
#define FRIT_ABI(...) #__VA_ARGS__
    static const char abi[] =
#include "backend/abi.def"
        ;
#undef FRIT_ABI
    return frit_format(arena, MARK VERSION " (%016" PRIx64 ")",
                       frit_hash_string(frit_hash_string(0, abi), frit_text_of_exported));
}

static bool holds(frit_bytes file, const char *text) {
    return memmem(file.data, file.length, text, strlen(text));
}

bool frit_is_prebuilt(frit_bytes file) {
    return holds(file, MARK);
}

/* The loader knows libraries by name, and would give one that has since been exported over. So the
 * file's inode is spelled into its path, with a "./" or a ".//" for each bit. */
static const char *name_of(frit_arena *arena, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) frit_raise_file(frit_arena_error(arena), "read", path);
    frit_text name = {.arena = arena};
    frit_text_print(&name, "%s", *path == '/' ? "/" : "");
    for (ino_t bits = status.st_ino; bits; bits >>= 1)
        frit_text_print(&name, bits & 1 ? ".//" : "./");
    frit_text_print(&name, "./%s", path);
    return name.bytes;
}

static const frit_exported *load(frit_arena *arena, const char *name) {
    const frit_exported *exported;
    frit_library_find(arena, frit_library_load(arena, name), "frit_library", (void *)&exported);
    return exported;
}

/* Loading a library runs its code, so it is judged as a file first. */
const char *frit_prebuilt_open(frit_arena *arena, const char *path) {
    frit_error *error = frit_arena_error(arena);
    frit_bytes file = frit_file_map(arena, path);
    if (!frit_is_prebuilt(file) || !frit_is_whole_library(file))
        frit_raise(error, FRIT_ERROR_FORMAT,
                   "%s: it is cut short, or is not a library that `frit export --shared` built",
                   path);
    if (!holds(file, frit_prebuilt_format(arena)))
        frit_raise(error, FRIT_ERROR_UNSUPPORTED,
                   "%s: a frit with another format for libraries exported it; export its .weights "
                   "file again, with --shared",
                   path);
    const char *name = name_of(arena, path);
    load(arena, name);
    return name;
}

void frit_prebuilt_check(frit_arena *arena, const char *name, frit_bytes weights,
                         const char *path) {
    char message[FRIT_MESSAGE_SIZE] = "";
    load(arena, name)->check_weights(message, weights.data, weights.length);
    frit_file_evict(weights, weights);
    if (*message) frit_raise(frit_arena_error(arena), FRIT_ERROR_FORMAT, "%s: %s", path, message);
}

/* ---- Running ---- */

static void gather_sizes(const frit_prebuilt *prebuilt, const int64_t *sizes, int64_t *own) {
    for (int i = 0; i < prebuilt->symbol_count; i++)
        own[i] = prebuilt->tags[i] < 0 ? prebuilt->fixed[i] : sizes[prebuilt->tags[i]];
}

void frit_prebuilt_measure(const frit_prebuilt *prebuilt, const int64_t *sizes, frit_needs *needs) {
    int64_t own[prebuilt->symbol_count + 1];
    gather_sizes(prebuilt, sizes, own);
    prebuilt->variant->measure(own, needs);
}

typedef struct routine {
    frit_entry_function *entry;
    frit_call *call;
} routine;

static void enter(void *data) {
    const routine *taken = data;
    taken->entry(taken->call);
}

static void take(const frit_prebuilt *prebuilt, frit_team *team, frit_entry_function *entry,
                 frit_error *error) {
    int64_t own[prebuilt->symbol_count + 1], *sizes = team->call.sizes;
    gather_sizes(prebuilt, sizes, own);
    team->call.sizes = own;
    frit_team_gather(team, enter, &(routine){entry, &team->call});
    char message[FRIT_MESSAGE_SIZE];
    *message = '\0';
    if (team->call.fault) prebuilt->variant->explain_fault(message, &team->call);
    team->call.sizes = sizes;
    for (int i = 0; i < prebuilt->symbol_count; i++)
        if (prebuilt->tags[i] >= 0) sizes[prebuilt->tags[i]] = own[i];
    if (team->call.fault) frit_raise(error, FRIT_ERROR_FAULT, "%s", message);
}

void frit_prebuilt_run(const frit_prebuilt *prebuilt, frit_team *team, frit_error *error) {
    take(prebuilt, team, prebuilt->variant->run, error);
}

/* ---- Making a program ---- */

static bool is_chosen(const frit_choices *choices, const char *name) {
    const frit_target *target = frit_target_named(name);
    return !choices->targets || (target && choices->targets >> (target - frit_targets) & 1);
}

static const frit_variant *choose_variant(frit_arena *arena, const frit_exported *exported,
                                          const frit_choices *choices) {
    frit_error *error = frit_arena_error(arena);
    if (choices->settings.disabled || choices->limits.count ||
        (choices->settings.strict && !exported->is_strict))
        frit_raise(error, FRIT_ERROR_ARGUMENT,
                   "a library is compiled already, so strictness, limits and switching off "
                   "optimizations must be chosen when it is exported");
    frit_text names = {.arena = arena};
    for (const frit_variant *variant = exported->variants; variant->run; variant++) {
        if (is_chosen(choices, variant->target) && variant->runs_here()) return variant;
        frit_text_print(&names, "%s%s", names.length ? ", " : "", variant->target);
    }
    frit_raise(error, FRIT_ERROR_UNSUPPORTED, "the library has code for %s, and none of it %s",
               frit_text_string(&names),
               choices->targets ? "is for the chosen target and runs here"
                                : "runs on this processor");
}

static void match_symbols(frit_prebuilt *prebuilt, frit_arena *arena, const frit_symbol *symbols,
                          frit_expr_list own, const frit_choices *choices) {
    while (symbols[prebuilt->symbol_count].name) prebuilt->symbol_count++;
    int *tags = FRIT_NEW(arena, int, prebuilt->symbol_count);
    int64_t *fixed = FRIT_NEW(arena, int64_t, prebuilt->symbol_count);
    for (int i = 0; i < prebuilt->symbol_count; i++) {
        tags[i] = own.count - 1;
        while (tags[i] >= 0 && strcmp(own.items[tags[i]]->name, symbols[i].name) != 0) tags[i]--;
        for (int j = 0; j < choices->bindings.count; j++)
            if (strcmp(choices->bindings.items[j].symbol, symbols[i].name) == 0)
                fixed[i] = choices->bindings.items[j].size;
    }
    prebuilt->tags = tags;
    prebuilt->fixed = fixed;
}

static void *find_constant(frit_arena *arena, const frit_constant *constant,
                           const frit_weights *weights) {
    if (!constant->weight) return (void *)constant->literal;
    const frit_weight_entry *entry = frit_weights_find(weights, constant->weight);
    FRIT_ASSERT(frit_arena_error(arena), entry);
    if (constant->is_frozen && entry->replaceable)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT,
                   "weight %s is frozen in the library; make it replaceable before exporting",
                   frit_quoted(arena, constant->weight));
    return frit_weight_tensor(entry).data;
}

static void prepare(frit_native *native, frit_arena *arena, const frit_graph *copy, int threads) {
    const frit_variant *variant = native->prebuilt->variant;
    native->constants = FRIT_NEW(arena, void *, variant->constant_count);
    for (int i = 0; i < variant->constant_count; i++)
        native->constants[i] = find_constant(arena, &variant->constants[i], copy->weights);
    frit_arena *work = frit_arena_child(arena);
    int64_t *sizes = FRIT_NEW(work, int64_t, copy->pool->symbols.count);
    frit_needs needs = {0};
    variant->measure(FRIT_NEW(work, int64_t, native->prebuilt->symbol_count), &needs);
    native->prepared = frit_allocate_data(arena, (size_t)needs.prepared);
    frit_team team = {
        .call = {.sizes = sizes, .constants = native->constants, .prepared = native->prepared}};
    frit_team_equip(&team, work, threads, needs.prepare_workspace, needs.prepare_scratch);
    take(native->prebuilt, &team, variant->prepare, frit_arena_error(arena));
    frit_arena_free(work);
    for (int i = 0; i < variant->constant_count; i++) {
        const frit_constant *constant = &variant->constants[i];
        const frit_weight_source *source =
            constant->weight ? frit_weights_find(copy->weights, constant->weight)->source : NULL;
        if (source && !constant->kept) frit_file_evict(source->file, source->part);
    }
}

frit_native *frit_prebuilt_create(frit_arena *arena, const frit_graph *copy,
                                  const frit_choices *choices) {
    const frit_exported *exported = load(arena, choices->library);
    frit_prebuilt *prebuilt = FRIT_NEW(arena, frit_prebuilt, 1);
    prebuilt->variant = choose_variant(arena, exported, choices);
    match_symbols(prebuilt, arena, exported->symbols, copy->pool->symbols, choices);
    frit_native *native = FRIT_NEW(arena, frit_native, 1);
    native->prebuilt = prebuilt;
    prepare(native, arena, copy, choices->threads);
    return native;
}
