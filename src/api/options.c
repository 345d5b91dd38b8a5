/* Choices about compiling, checked as they are made. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "export/export.h"
#include "runtime/message.h"
#include "runtime/threads.h"

frit_choices frit_default_choices(void) {
    return (frit_choices){.settings.target = frit_target_native()};
}

frit_choices frit_choices_of(frit_error *error, const frit_options *options) {
    if (!options) return frit_default_choices();
    if (options->error.status != FRIT_OK) frit_raise_from(error, &options->error);
    return options->choices;
}

frit_options *frit_options_new(void) {
    frit_options *options = calloc(1, sizeof *options);
    if (!options) return NULL;
    options->choices = frit_default_choices();
    options->arena = frit_arena_new(&options->error);
    if (options->arena) return options;
    free(options);
    return NULL;
}

void frit_options_free(frit_options *options) {
    if (options) frit_arena_free(options->arena);
    free(options);
}

const char *frit_options_error(const frit_options *options) {
    return options ? options->error.message : "the handle of the options is NULL";
}

typedef struct request {
    frit_options *options;
    const char *name;
    int64_t number;
} request;

static frit_status change(void (*body)(void *data), frit_options *options, const char *name,
                          int64_t number) {
    if (!options) return FRIT_ERROR_ARGUMENT;
    if (options->error.status == FRIT_OK)
        frit_try(&options->error, body, &(request){options, name, number});
    return options->error.status;
}

static const char *target_name(const void *targets, int index) {
    return index ? ((const frit_target *)targets)[index - 1].name : "native";
}

/* The first that runs here, or else the first. */
static const frit_target *best_of(unsigned targets) {
    for (int i = 0; i < frit_target_count; i++)
        if (targets >> i & 1 && frit_target_runs_here(&frit_targets[i])) return &frit_targets[i];
    return &frit_targets[__builtin_ctz(targets)];
}

static void settle_target(frit_choices *choices) {
    choices->settings.target = choices->device.driver ? choices->device.driver->target
                               : choices->targets     ? best_of(choices->targets)
                                                      : frit_target_native();
}

static void set_device(void *data) {
    const request *asked = data;
    asked->options->choices.device = frit_place_named(asked->options->arena, asked->name);
    settle_target(&asked->options->choices);
}

frit_status frit_options_set_device(frit_options *options, const char *device) {
    return change(set_device, options, device, 0);
}

static void set_target(void *data) {
    const request *asked = data;
    frit_options *options = asked->options;
    unsigned targets = 0;
    char *rest = asked->name ? (char *)frit_format(options->arena, "%s", asked->name) : NULL;
    do {
        int index = frit_choose(options->arena, "target", strsep(&rest, ","), 1 + frit_target_count,
                                target_name, frit_targets);
        targets |= 1u << (index ? index - 1 : frit_target_native() - frit_targets);
        if (rest) rest += strspn(rest, " ");
    } while (rest);
    options->choices.targets = asked->name && strcmp(asked->name, "native") != 0 ? targets : 0;
    settle_target(&options->choices);
}

frit_status frit_options_set_target(frit_options *options, const char *target) {
    return change(set_target, options, target, 0);
}

static void set_strict(void *data) {
    const request *asked = data;
    asked->options->choices.settings.strict = asked->number != 0;
}

frit_status frit_options_set_strict(frit_options *options, int strict) {
    return change(set_strict, options, NULL, strict);
}

static void set_tf32(void *data) {
    const request *asked = data;
    asked->options->choices.settings.tf32 = asked->number != 0;
}

frit_status frit_options_set_tf32(frit_options *options, int allowed) {
    return change(set_tf32, options, NULL, allowed);
}

static void disable(void *data) {
#define NAME(id, name) name,
    static const char *const names[] = {FRIT_OPTIMIZATIONS(NAME)};
#undef NAME
    const request *asked = data;
    int optimization = frit_choose(asked->options->arena, "optimization", asked->name,
                                   FRIT_COUNT(names), frit_string_at, names);
    asked->options->choices.settings.disabled |= 1u << optimization;
}

frit_status frit_options_disable(frit_options *options, const char *optimization) {
    return change(disable, options, optimization, 0);
}

static void set_size(const request *asked, frit_binding_list *sizes) {
    frit_options *options = asked->options;
    frit_require_given(&options->error, asked->name, "the name of a symbol");
    if (asked->number < 0 || asked->number > FRIT_MAX_ELEMENTS)
        frit_raise(&options->error, FRIT_ERROR_ARGUMENT,
                   "the size of \"%s\" must be from 0 to 2^48, not %" PRId64, asked->name,
                   asked->number);
    for (int i = 0; i < sizes->count; i++) {
        frit_binding *earlier = &sizes->items[i];
        if (strcmp(earlier->symbol, asked->name) != 0) continue;
        earlier->size = asked->number;
        return;
    }
    frit_binding binding = {frit_format(options->arena, "%s", asked->name), asked->number};
    FRIT_PUSH(options->arena, sizes, binding);
}

static void bind_symbol(void *data) {
    const request *asked = data;
    set_size(asked, &asked->options->choices.bindings);
}

frit_status frit_options_bind(frit_options *options, const char *symbol, int64_t size) {
    return change(bind_symbol, options, symbol, size);
}

static void limit_symbol(void *data) {
    const request *asked = data;
    set_size(asked, &asked->options->choices.limits);
}

frit_status frit_options_limit(frit_options *options, const char *symbol, int64_t largest) {
    return change(limit_symbol, options, symbol, largest);
}

static void set_cache(void *data) {
    const request *asked = data;
    frit_options *options = asked->options;
    if (asked->name && !*asked->name)
        frit_raise(&options->error, FRIT_ERROR_ARGUMENT, "the path of the cache is empty");
    options->choices.cache = asked->name ? frit_format(options->arena, "%s", asked->name) : NULL;
}

frit_status frit_options_set_cache(frit_options *options, const char *folder) {
    return change(set_cache, options, folder, 0);
}

static void set_threads(void *data) {
    const request *asked = data;
    frit_options *options = asked->options;
    options->choices.threads =
        asked->number ? frit_thread_count(&options->error, (int)asked->number) : 0;
}

frit_status frit_options_set_threads(frit_options *options, int threads) {
    return change(set_threads, options, NULL, threads);
}

static void set_prefix(void *data) {
    const request *asked = data;
    asked->options->choices.prefix =
        asked->name ? frit_export_prefix(asked->options->arena, asked->name) : NULL;
}

frit_status frit_options_set_prefix(frit_options *options, const char *prefix) {
    return change(set_prefix, options, prefix, 0);
}

static void set_shared(void *data) {
    const request *asked = data;
    asked->options->choices.shared = asked->number != 0;
}

frit_status frit_options_set_shared(frit_options *options, int shared) {
    return change(set_shared, options, NULL, shared);
}

frit_status frit_options_set_interrupt(frit_options *options, int (*interrupt)(void *data),
                                       void *data) {
    if (!options) return FRIT_ERROR_ARGUMENT;
    options->choices.interrupt = (frit_interrupt){interrupt, data};
    return options->error.status;
}
