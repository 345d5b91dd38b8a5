#include "runtime/library.h"

#include <dlfcn.h>
#include <string.h>

#include "runtime/cache.h"
#include "runtime/identity.h"

static void unload(void *library) {
    (void)dlclose(library);
}

void *frit_library_load(frit_arena *arena, const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "cannot load compiled code: %s",
                   dlerror());
    frit_arena_defer(arena, unload, library);
    return library;
}

void *frit_library_of_code(frit_arena *arena, const frit_choices *choices, const frit_code *code) {
    frit_arena *work = frit_arena_child(arena);
    void *library =
        frit_library_load(arena, frit_cache_provide(work, choices->cache, choices->settings.target,
                                                    code, choices->interrupt));
    frit_arena_free(work);
    return library;
}

void *frit_library_of_plan(frit_arena *arena, const frit_choices *choices, const frit_plan *plan) {
    const frit_target *target = choices->settings.target;
    const char *identity = frit_plan_identity(plan);
    const char *path =
        identity ? frit_cache_recall(plan->arena, choices->cache, target, identity) : NULL;
    if (path) return frit_library_load(arena, path);
    frit_code code = frit_generate_c(frit_lower(plan));
    path = frit_cache_provide(plan->arena, choices->cache, target, &code, choices->interrupt);
    if (identity) frit_cache_note(plan->arena, choices->cache, target, identity, path);
    return frit_library_load(arena, path);
}

/* ISO C has no cast from dlsym's result to a function pointer, so its bytes are copied. */
void frit_library_find(frit_arena *arena, void *library, const char *name, void *function_pointer) {
    void *address = dlsym(library, name);
    if (!address)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "compiled code lacks %s", name);
    memcpy(function_pointer, &address, sizeof address);
}
