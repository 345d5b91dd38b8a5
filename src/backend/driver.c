/* The entry points. Steps are rows of a table and not lines of code, so that a long program is no
 * burden to the C compiler. Only the numbers that depend on sizes are computed by each run. */
#include "backend/emitter.h"
#include "graph/readings.h"

static const char interpreter[] =
    "enum { WORKSPACE, PREPARED, INPUT, OUTPUT, CONSTANT };\n\n"
    "/* Counts of tasks, offsets and slots are given by their place in a list of numbers.\n"
    " * A step with no kernel calls the host, and its number of tasks says which call.\n"
    " * One with -1 tasks is a branch or a loop, which takes steps of its own. */\n"
    "typedef struct step { frit_kernel_function *kernel; int tasks, arguments; } step;\n"
    "typedef struct argument { int storage, number; } argument;\n\n"
    "static void *locate(const frit_call *call, int storage, int64_t number) {\n"
    "    switch (storage) {\n"
    "    case WORKSPACE: return call->workspace + number;\n"
    "    case PREPARED: return call->prepared + number;\n"
    "    case INPUT: return call->inputs[number];\n"
    "    case OUTPUT: return call->outputs[number];\n"
    "    default: return call->constants[number];\n"
    "    }\n"
    "}\n\n"
    "__attribute__((unused)) static void copy_bytes(void *to, const void *from, int64_t bytes) {\n"
    "    if (to != from && bytes > 0) __builtin_memcpy(to, from, (uint64_t)bytes);\n"
    "}\n\n"
    "static void take_steps(frit_call *call, const step *next, const argument *from, const int64_t "
    "*numbers) {\n"
    "    void *buffers[MOST_ARGUMENTS];\n"
    "    for (; next->tasks >= 0 && !call->fault; next++) {\n"
    "        for (int i = 0; i < next->arguments; i++, from++)\n"
    "            buffers[i] = locate(call, from->storage, numbers[from->number]);\n"
    "        if (!next->kernel) call->host(call, numbers[next->tasks], buffers);\n"
    "        else if (numbers[next->tasks] < 0) next->kernel(call, buffers, 0, 0, 0);\n"
    "        else call->parallel(call, next->kernel, buffers, numbers[next->tasks]);\n"
    "    }\n"
    "}\n\n";

typedef struct numbers {
    frit_expr_list items;
    frit_table places;
} numbers;

static int place_of(numbers *list, frit_expr number) {
    frit_arena *arena = list->places.arena;
    if (!frit_table_find_pointer(&list->places, number)) {
        frit_table_put_pointer(&list->places, number, FRIT_COPY(arena, int, &list->items.count, 1));
        FRIT_PUSH(arena, &list->items, number);
    }
    return *(const int *)frit_table_find_pointer(&list->places, number);
}

static void write_numbers(frit_function *function, const numbers *list) {
    frit_text values = {.arena = function->text.arena};
    bool all_known = true;
    frit_c_start_statement(function);
    for (int i = 0; i < list->items.count; i++)
        frit_listing_count(&function->listing, list->items.items[i]);
    for (int i = 0; i < list->items.count; i++) {
        all_known &= frit_expr_is_constant(list->items.items[i]);
        frit_text_print(&values, "%s%s,", i % 8 ? " " : "\n        ",
                        frit_c_value(function, list->items.items[i]));
    }
    frit_c_line(function, "%sconst int64_t numbers[] = {%s 0};", all_known ? "static " : "",
                frit_text_string(&values));
}

static void write_arguments(frit_text *text, numbers *list, const frit_module *module,
                            const frit_launch *launch) {
    static const char *const storages[] = {[FRIT_IN_WORKSPACE] = "WORKSPACE",
                                           [FRIT_IN_PREPARED] = "PREPARED",
                                           [FRIT_IN_INPUT] = "INPUT",
                                           [FRIT_IN_OUTPUT] = "OUTPUT",
                                           [FRIT_IN_CONSTANT] = "CONSTANT"};
    frit_text_print(text, "       ");
    for (int i = 0; i < launch->arguments.count; i++) {
        const frit_buffer *buffer = launch->arguments.items[i]->whole;
        frit_expr number =
            buffer->offset ? buffer->offset : frit_expr_index(module->pool, buffer->slot);
        frit_text_print(text, " {%s, %d},", storages[buffer->storage], place_of(list, number));
    }
    frit_text_print(text, "\n");
}

static void write_step(frit_text *text, numbers *list, const frit_function *function,
                       const frit_launch *launch) {
    const frit_module *module = function->module;
    const frit_kernel *kernel = launch->kernel;
    frit_expr tasks;
    if (frit_call_is_reading(kernel->host)) {
        tasks = frit_expr_index(module->pool, 1);
        frit_text_print(text, "        {read_%d%s", kernel->host->number, function->prelude->scope);
    } else if (kernel->host && kernel->host->region_count) {
        tasks = frit_expr_index(module->pool, -1);
        frit_text_print(text, "        {control_%d%s", kernel->host->number,
                        function->prelude->scope);
    } else if (kernel->host) {
        tasks = frit_expr_index(module->pool, kernel->host->number);
        frit_text_print(text, "        {0");
    } else {
        tasks = frit_divide_up(frit_counter_extent(kernel->row), kernel->rows_per_task);
        frit_text_print(text, "        {frit_kernel_%d%s", launch->number,
                        function->prelude->scope);
    }
    frit_text_print(text, ", %d, %d},\n", place_of(list, tasks), launch->arguments.count);
}

static void write_table(frit_function *function, const frit_launch *launches, int count) {
    frit_arena *arena = function->text.arena;
    frit_text steps = {.arena = arena}, arguments = {.arena = arena};
    numbers list = {.places = {.arena = arena}};
    for (int i = 0; i < count; i++) {
        write_step(&steps, &list, function, &launches[i]);
        write_arguments(&arguments, &list, function->module, &launches[i]);
    }
    frit_c_line(function, "if (!call->fault) {");
    function->indent++;
    frit_c_line(function, "static const step steps[] = {\n%s        {0, -1, 0}};",
                frit_text_string(&steps));
    frit_c_line(function, "static const argument arguments[] = {\n%s        {0, 0}};",
                frit_text_string(&arguments));
    write_numbers(function, &list);
    frit_c_line(function, "take_steps(call, steps, arguments, numbers);");
    function->indent--;
    frit_c_line(function, "}");
}

void frit_c_fetch(frit_function *function, frit_dtype dtype, const char *name,
                  const char *address) {
    const char *type = frit_c_element_type(dtype);
    if (frit_drives_gpu(function)) {
        frit_c_line(function, "%s %s = 0;", type, name);
        frit_c_line(function, "call->gpu->fetch(call, &%s, %s, sizeof %s);", name, address, name);
    } else {
        frit_c_line(function, "%s %s = *(const %s *)%s;", type, name, type, address);
    }
}

void frit_c_levels(frit_function *function, const frit_pile *pile) {
    frit_expr_list levels = pile->levels;
    frit_c_start_statement(function);
    for (int i = 0; i < levels.count; i++) frit_listing_count(&function->listing, levels.items[i]);
    for (int i = 0; i < levels.count; i++)
        frit_c_line(function, "const int64_t r%d = %s;", pile->first_level + i,
                    frit_c_value(function, levels.items[i]));
}

void frit_c_open_entry(frit_function *function, const char *name, const char *parameters) {
    const char *scope = function->prelude->scope;
    frit_text_print(&function->text, "%s void frit_entry_%s%s(%s) {\n",
                    *scope ? "static" : "__attribute__((visibility(\"default\")))", name, scope,
                    parameters);
}

void frit_c_open_step(frit_function *function, const char *stem, int number) {
    frit_text_print(&function->text,
                    "static void %s_%d%s(frit_call *call, void *const *buffers, char *scratch, "
                    "int64_t first, int64_t last) {\n",
                    stem, number, function->prelude->scope);
    frit_c_line(function, "(void)scratch, (void)first, (void)last;");
}

void frit_c_own_steps(frit_function *function, frit_launches launches) {
    for (int i = 0; i < launches.count; i++) {
        const frit_host_call *call = launches.items[i].kernel->host;
        if (frit_call_is_reading(call)) frit_c_reading(function, call);
        if (call && call->region_count) frit_c_control(function, &launches.items[i]);
    }
}

/* The steps after one that reads an extent are a new table, whose numbers may use that extent. */
void frit_c_routine(frit_function *function, const frit_routine *routine, frit_launches launches) {
    frit_c_line(function, "const int64_t *size = call->sizes;");
    frit_c_guards(function, routine->plan, 0);
    frit_c_levels(function, &routine->epochs.items[0]);
    int first = 0;
    for (int end = 1; end <= launches.count; end++) {
        const frit_host_call *host = launches.items[end - 1].kernel->host;
        if (!frit_call_is_reading(host)) continue;
        write_table(function, launches.items + first, end - first);
        frit_c_line(function, "if (call->fault) return;");
        int epoch = frit_extent_epoch(routine->plan->graph, host->node->attributes.value);
        frit_c_guards(function, routine->plan, epoch);
        frit_c_levels(function, &routine->epochs.items[epoch]);
        first = end;
    }
    write_table(function, first ? launches.items + first : launches.items, launches.count - first);
    frit_text_print(&function->text, "}\n\n");
}

static void write_entry(frit_function *function, const char *name, const frit_routine *routine,
                        frit_launches launches) {
    frit_c_own_steps(function, launches);
    frit_c_open_entry(function, name, "frit_call *call");
    frit_c_routine(function, routine, launches);
}

frit_expr frit_most_scratch(const frit_module *module, const frit_routine *routine) {
    frit_expr *bytes = FRIT_NEW(module->arena, frit_expr, routine->kernels.count);
    for (int i = 0; i < routine->kernels.count; i++)
        bytes[i] = frit_extent_ceiling(module->graph, routine->kernels.items[i].scratch_bytes);
    return frit_expr_largest(module->pool, routine->kernels.count, bytes);
}

_Static_assert(sizeof(frit_call){0}.capacities == FRIT_MAX_CAPACITIES * sizeof(int64_t),
               "the ABI has all of a plan's capacities");

void frit_c_extensions(frit_function *function) {
    frit_extension_list list = function->module->extensions;
    frit_c_line(function, "static const frit_extension_entry extensions[] = {");
    FRIT_EACH(const frit_extension, each, list)
        frit_c_line(function, "    {%d, %d, %d, %d},", each->input->slot, each->output->slot,
                    each->axis, each->capacity->tag);
    frit_c_line(function, "    {0, 0, 0, 0}};");
    frit_c_line(function, "needs->extensions = extensions;");
    frit_c_line(function, "needs->extension_count = %d;", list.count);
}

static void write_measure(frit_function *function) {
    const frit_module *module = function->module;
    const struct {
        const char *field;
        frit_expr bytes;
    } needs[] = {
        {"prepared", module->prepared_bytes},
        {"prepare_workspace", module->prepare.largest.bytes},
        {"prepare_scratch", frit_most_scratch(module, &module->prepare)},
        {"workspace", module->run.largest.bytes},
        {"scratch", frit_most_scratch(module, &module->run)},
    };
    frit_c_open_entry(function, "measure", "const int64_t *size, frit_needs *needs");
    frit_c_levels(function, &module->run.largest); /* the sizes in `prepare` are constants */
    frit_c_start_statement(function);
    for (int i = 0; i < FRIT_COUNT(needs); i++)
        frit_listing_count(&function->listing, needs[i].bytes);
    for (int i = 0; i < FRIT_COUNT(needs); i++)
        frit_c_line(function, "needs->%s = %s;", needs[i].field,
                    frit_c_value(function, needs[i].bytes));
    frit_c_extensions(function);
    frit_text_print(&function->text, "}\n");
}

int frit_most_arguments(frit_launches launches, int most) {
    for (int i = 0; i < launches.count; i++) {
        const frit_launch *launch = &launches.items[i];
        if (launch->arguments.count > most) most = launch->arguments.count;
        for (int r = 0; r < FRIT_COUNT(launch->regions); r++)
            most = frit_most_arguments(launch->regions[r], most);
    }
    return most;
}

const char *frit_c_interpreter(frit_arena *arena, int most_arguments) {
    return frit_format(arena, "\nenum { MOST_ARGUMENTS = %d };\n%s", most_arguments, interpreter);
}

const char *frit_c_driver(frit_prelude *prelude, const frit_module *module, frit_launches prepare,
                          frit_launches run) {
    frit_function function = frit_function_new(prelude, module);
    write_entry(&function, "prepare", &module->prepare, prepare);
    write_entry(&function, "run", &module->run, run);
    write_measure(&function);
    if (module->run.epochs.count > 1 && !*prelude->scope) frit_c_measure_epoch(&function);
    return function.text.bytes;
}
