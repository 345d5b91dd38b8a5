/* A library is built in a temporary folder and copied into the cache. It is loaded from the cache
 * if that works, so that debuggers find it later, and otherwise from where it was built: the disk
 * may be full, read-only or closed to code, or another process may just have cleared the cache.
 *
 * A note is an entry under the identity of a plan, which holds the key of its library. */
#include "runtime/library.h"

#include <dlfcn.h>
#include <fenv.h>
#include <string.h>

#include "runtime/cache.h"
#include "runtime/identity.h"
#include "runtime/private_folder.h"

static void unload(void *library) {
    (void)dlclose(library);
}

/* A library may change the floating-point modes as it loads, if $CC has -ffast-math. */
static void *try_loading(frit_arena *arena, const char *path) {
    fenv_t modes;
    (void)fegetenv(&modes);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    (void)fesetenv(&modes);
    if (library) frit_arena_defer(arena, unload, library);
    return library;
}

void *frit_library_load(frit_arena *arena, const char *path) {
    void *library = try_loading(arena, path);
    if (!library)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "cannot load compiled code: %s",
                   dlerror());
    return library;
}

/* Its folders and files go with `work`. */
typedef struct workshop {
    frit_arena *work;
    frit_compiler compiler;
    frit_cache cache;
    bool has_grown; /* the cache */
} workshop;

static workshop open_workshop(frit_arena *arena, const frit_choices *choices,
                              const frit_target *target) {
    workshop shop = {.work = frit_arena_child(arena)};
    shop.compiler = frit_compiler_find(shop.work, target);
    shop.compiler.interrupt = choices->interrupt;
    shop.cache = frit_cache_open(shop.work, choices->cache);
    return shop;
}

static void close_workshop(const workshop *shop) {
    if (shop->has_grown) (void)frit_cache_trim(&shop->cache, shop->cache.limit);
    frit_arena_free(shop->work);
}

static void keep(workshop *shop, const char *key, frit_bytes contents) {
    frit_cache_keep(&shop->cache, key, contents);
    shop->has_grown = true;
}

static const char *key_of(const workshop *shop, const frit_code *code) {
    frit_words texts = {0};
    FRIT_PUSH(shop->work, &texts, shop->compiler.identity);
    FRIT_PUSH(shop->work, &texts, code->prelude);
    for (int i = 0; i < code->parts.count; i++) FRIT_PUSH(shop->work, &texts, code->parts.items[i]);
    return frit_cache_key(shop->work, "so", texts.count, texts.items);
}

typedef struct building {
    workshop *shop;
    const frit_code *code;
    const char *key, *path;
} building;

/* The loader takes two paths that are spelled alike for one library, so the key is in the name. */
static void build_and_keep(void *data) {
    building *job = data;
    frit_arena *work = job->shop->work;
    job->path = frit_compiler_build(work, &job->shop->compiler, job->code,
                                    frit_private_folder_new(work), job->key);
    keep(job->shop, job->key, frit_file_map(work, job->path));
}

/* A failure closes the workshop, since its folder must not wait for the caller's arena. */
static const char *build(workshop *shop, const frit_code *code, const char *key) {
    frit_error *error = frit_arena_error(shop->work);
    building job = {shop, code, key, NULL};
    if (frit_try(error, build_and_keep, &job)) return job.path;
    frit_arena_free(shop->work);
    frit_raise_again(error);
}

static void *load_kept(frit_arena *arena, const workshop *shop, const char *key) {
    if (!frit_cache_find(&shop->cache, key).data) return NULL;
    return try_loading(arena, frit_cache_path(&shop->cache, key));
}

static void *provide(frit_arena *arena, workshop *shop, const frit_code *code, const char *key) {
    void *library = load_kept(arena, shop, key);
    if (library) return library;
    const char *built = build(shop, code, key);
    library = load_kept(arena, shop, key);
    return library ? library : frit_library_load(arena, built);
}

void *frit_library_of_code(frit_arena *arena, const frit_choices *choices, const frit_code *code) {
    workshop shop = open_workshop(arena, choices, choices->settings.target);
    void *library = provide(arena, &shop, code, key_of(&shop, code));
    close_workshop(&shop);
    return library;
}

void *frit_library_of_plan(frit_arena *arena, const frit_choices *choices, const frit_plan *plan) {
    workshop shop = open_workshop(arena, choices, choices->settings.target);
    const char *texts[] = {shop.compiler.identity, frit_plan_identity(plan)};
    const char *note = texts[1] ? frit_cache_key(shop.work, "note", 2, texts) : NULL;
    const char *key = note ? frit_cache_find(&shop.cache, note).data : NULL;
    void *library = key ? load_kept(arena, &shop, key) : NULL;
    if (!library) {
        frit_code code = frit_generate_c(frit_lower(plan));
        key = key_of(&shop, &code);
        library = provide(arena, &shop, &code, key);
        if (note) keep(&shop, note, (frit_bytes){key, strlen(key)});
    }
    close_workshop(&shop);
    return library;
}

frit_bytes frit_library_bytes(frit_arena *arena, const frit_choices *choices,
                              const frit_target *target, const frit_code *code) {
    workshop shop = open_workshop(arena, choices, target);
    const char *key = key_of(&shop, code);
    frit_bytes bytes = frit_cache_find(&shop.cache, key);
    if (!bytes.data) bytes = frit_file_map(shop.work, build(&shop, code, key));
    bytes.data = FRIT_COPY(arena, char, bytes.data, bytes.length);
    close_workshop(&shop);
    return bytes;
}

/* ISO C has no cast from dlsym's result to a function pointer, so its bytes are copied. */
void frit_library_find(frit_arena *arena, void *library, const char *name, void *function_pointer) {
    void *address = dlsym(library, name);
    if (!address)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "compiled code lacks %s", name);
    memcpy(function_pointer, &address, sizeof address);
}
