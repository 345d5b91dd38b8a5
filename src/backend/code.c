/* Puts the source together. Kernels that read the same, as a network's layers do, are one function.
 */
#include <string.h>

#include "backend/emitter.h"

/* Not -fno-trapping-math: with it, GCC 12 takes a cast to an integer and back for `trunc`, which
 * keeps the sign of -0.5. */
const char *const frit_code_flags[] = {
    "-std=c11",   "-O2", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden",
    "-Wno-psabi", NULL};

typedef struct generation {
    const frit_module *module;
    frit_prelude prelude;
    frit_prelude device; /* with the kernels too; it has no target unless they are for a GPU */
    frit_table numbers;  /* of the functions so far, by their text */
    FRIT_LIST(const char *) definitions; /* of those functions, or of the kernels they launch */
    frit_code code;
} generation;

static int function_for(generation *state, frit_arena *temporary, frit_kernel_source source) {
    frit_arena *arena = state->module->arena;
    const char *text =
        frit_format(temporary, "%s%s%s", source.loops, source.offsets, source.passed);
    const int *known = frit_table_find_name(&state->numbers, text);
    if (known) return *known;
    int number = state->code.parts.count;
    frit_table_put_name(&state->numbers, frit_format(arena, "%s", text),
                        FRIT_COPY(arena, int, &number, 1));
    size_t start = state->device.text.length;
    FRIT_PUSH(arena, &state->code.parts,
              state->device.target ? frit_gpu_name_kernel(&state->device, source, number)
                                   : frit_c_name_kernel(&state->prelude, source, number));
    FRIT_PUSH(arena, &state->definitions,
              state->device.target ? frit_format(arena, "%s", state->device.text.bytes + start)
                                   : state->code.parts.items[number]);
    return number;
}

/* Most of a deep model's kernels are repeats, whose text is not kept. */
static frit_launch launch_of_kernel(generation *state, const frit_kernel *kernel) {
    frit_arena *temporary = frit_arena_child(state->module->arena);
    frit_kernel_source source =
        state->device.target
            ? frit_gpu_kernel(temporary, &state->prelude, &state->device, state->module, kernel)
            : frit_c_kernel(temporary, &state->prelude, state->module, kernel);
    int number = function_for(state, temporary, source);
    frit_arena_free(temporary);
    return (frit_launch){.kernel = kernel, .arguments = source.arguments, .number = number};
}

static frit_launches write_routine(generation *state, const frit_routine *routine);

static frit_launch launch_of(generation *state, const frit_kernel *kernel) {
    if (!kernel->host) return launch_of_kernel(state, kernel);
    frit_launch launch = {.kernel = kernel};
    for (int i = 0; i < kernel->host->buffers.count; i++)
        FRIT_PUSH(state->module->arena, &launch.arguments, kernel->host->buffers.items[i]);
    for (int r = 0; r < kernel->host->region_count; r++)
        launch.regions[r] = write_routine(state, &kernel->regions[r]);
    return launch;
}

static frit_launches write_routine(generation *state, const frit_routine *routine) {
    frit_launches launches = {0};
    for (int i = 0; i < routine->kernels.count; i++)
        FRIT_PUSH(state->module->arena, &launches, launch_of(state, &routine->kernels.items[i]));
    return launches;
}

static void mark_as_running(bool *runs_once, frit_launches run) {
    for (int i = 0; i < run.count; i++) {
        const frit_launch *launch = &run.items[i];
        if (!launch->kernel->host) runs_once[launch->number] = false;
        for (int r = 0; r < FRIT_COUNT(launch->regions); r++)
            mark_as_running(runs_once, launch->regions[r]);
    }
}

static const bool *find_parts_that_run_once(frit_arena *arena, int parts, frit_launches run) {
    bool *runs_once = FRIT_NEW(arena, bool, parts);
    for (int i = 0; i < parts - 1; i++) runs_once[i] = true;
    mark_as_running(runs_once, run);
    return runs_once;
}

static void note_sources(generation *state, const frit_routine *routine, frit_launches run) {
    frit_step **step = routine->plan->run.steps.items;
    for (int i = 0; i < run.count; step += !run.items[i++].kernel->next) {
        const frit_launch *launch = &run.items[i];
        const frit_host_call *call = launch->kernel->host;
        for (int r = 0; call && r < call->region_count; r++)
            note_sources(state, &launch->kernel->regions[r], launch->regions[r]);
        if (call) continue;
        frit_step_code *code = &state->code.steps[(*step)->number];
        const char *more = state->definitions.items[launch->number];
        code->source =
            code->kernels++ ? frit_format(state->module->arena, "%s%s", code->source, more) : more;
    }
}

static int most_arguments(frit_launches prepare, frit_launches run) {
    return frit_most_arguments(prepare, frit_most_arguments(run, 1));
}

frit_code frit_generate_c(const frit_module *module) {
    generation state = {.module = module, .numbers = {.arena = module->arena}};
    bool on_gpu = frit_target_is_gpu(module->target);
    state.prelude = on_gpu ? frit_prelude_for_launches(module->arena)
                           : frit_prelude_new(module->arena, module->target);
    if (on_gpu) state.device = frit_prelude_for_device(module->arena, module->target);
    frit_launches prepare = write_routine(&state, &module->prepare),
                  run = write_routine(&state, &module->run);
    frit_text driver = {.arena = module->arena};
    for (int i = 0; i < state.code.parts.count; i++)
        frit_text_print(&driver, "frit_kernel_function frit_kernel_%d;\n", i);
    frit_text_print(&driver, "%s%s",
                    frit_c_interpreter(module->arena, most_arguments(prepare, run)),
                    frit_c_driver(&state.prelude, module, prepare, run));
    FRIT_PUSH(module->arena, &state.code.parts, driver.bytes);
    state.code.prelude = state.prelude.text.bytes;
    state.code.runs_once = find_parts_that_run_once(module->arena, state.code.parts.count, run);
    state.code.steps = FRIT_NEW(module->arena, frit_step_code, module->run.plan->all_steps.count);
    note_sources(&state, &module->run, run);
    state.code.device_source = state.device.text.bytes;
    state.code.kernel_count = state.code.parts.count - 1;
    state.code.needs_f64 = on_gpu && strstr(state.code.device_source, "double");
    return state.code;
}

frit_section frit_generate_section(const frit_module *module, const char *scope) {
    generation state = {.module = module,
                        .prelude = frit_prelude_scoped(module->arena, module->target, scope),
                        .numbers = {.arena = module->arena}};
    frit_launches prepare = write_routine(&state, &module->prepare),
                  run = write_routine(&state, &module->run);
    const char *driver = frit_c_driver(&state.prelude, module, prepare, run);
    frit_text *text = &state.prelude.text;
    for (int i = 0; i < state.code.parts.count; i++)
        frit_text_print(text, "%s", state.code.parts.items[i]);
    frit_text_print(text, "%s", driver);
    return (frit_section){text->bytes, most_arguments(prepare, run)};
}
