#include "runtime/library.h"

#include <dlfcn.h>
#include <string.h>

#include "runtime/cache.h"

static void unload(void *library) {
    (void)dlclose(library);
}

void *frit_library_load(frit_arena *arena, const frit_choices *choices, const frit_code *code) {
    frit_arena *work = frit_arena_child(arena);
    const char *path = frit_cache_provide(work, choices->cache, choices->settings.target, code);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "cannot load compiled code: %s",
                   dlerror());
    frit_arena_defer(arena, unload, library);
    frit_arena_free(work);
    return library;
}

/* ISO C has no cast from dlsym's result to a function pointer, so its bytes are copied. */
void frit_library_find(frit_arena *arena, void *library, const char *name, void *function_pointer) {
    void *address = dlsym(library, name);
    if (!address)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER, "compiled code lacks %s", name);
    memcpy(function_pointer, &address, sizeof address);
}
