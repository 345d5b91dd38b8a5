/* Generated source, built by compilers other than the library's and run by host/host.c. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "device.h"
#include "eval/eval.h"
#include "runtime/pipeline.h"
#include "runtime/sizes.h"

typedef FRIT_LIST(const char *) words;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct source {
    frit_arena *arena;
    frit_error *error;
    const frit_graph *graph;
    const frit_target *target;
    frit_pipeline made;
    char *folder;
    words files; /* in the folder, to be removed with it */
    const char *code, *binary, *request, *reply;
} source;

reach reach_of(const frit_target *target) {
    if (frit_target_is_gpu(target) || frit_target_runs_here(target)) return REACH_NATIVE;
    if (target->instructions == FRIT_NEON) return REACH_EMULATED;
#ifdef __x86_64__
    return REACH_COMPILED;
#else
    return REACH_NONE;
#endif
}

/* ---- Files and processes ---- */

static void remove_folder(void *state) {
    const source *self = state;
    for (int i = 0; i < self->files.count; i++) (void)unlink(self->files.items[i]);
    (void)rmdir(self->folder);
}

static void make_folder(source *self) {
    const char *parent = getenv("TMPDIR");
    self->folder = (char *)frit_format(self->arena, "%s/frit-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(self->folder)) frit_raise_file(self->error, "create", self->folder);
    frit_arena_defer(self->arena, remove_folder, self);
}

static const char *name_file(source *self, const char *name) {
    const char *path = frit_format(self->arena, "%s/%s", self->folder, name);
    FRIT_PUSH(self->arena, &self->files, path);
    return path;
}

static void write_file(const source *self, const char *path, const frit_text *text) {
    FILE *file = fopen(path, "w");
    if (!file) frit_raise_file(self->error, "write", path);
    bool written = fwrite(text->bytes, 1, text->length, file) == text->length;
    if (fclose(file) != 0 || !written) frit_raise_file(self->error, "write", path);
}

/* With its standard input and output from and to files, if they are not NULL. */
static void execute(const source *self, const char *const *command, const char *input,
                    const char *output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input, O_RDONLY, 0);
    if (output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t process;
    errno = posix_spawnp(&process, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno) frit_raise_file(self->error, "run", command[0]);
    int status;
    if (waitpid(process, &status, 0) < 0 || status != 0)
        frit_raise(self->error, FRIT_ERROR_COMPILER, "%s failed", command[0]);
}

/* ---- Compiling ---- */

static void compile(const source *self, const char *const *compiler, const char *const *job) {
    const char *const *pieces[] = {compiler, frit_code_flags, self->target->compiler_flags,
                                   WORDS("-Wall", "-Wextra", "-Werror", self->code), job};
    words command = {0};
    for (int i = 0; i < FRIT_COUNT(pieces); i++)
        for (const char *const *word = pieces[i]; *word; word++)
            FRIT_PUSH(self->arena, &command, *word);
    FRIT_PUSH(self->arena, &command, NULL);
    execute(self, command.items, NULL, NULL);
}

static void write_code(source *self) {
    frit_text text = {.arena = self->arena};
    frit_text_print(&text, "%s", self->made.code.prelude);
    for (int i = 0; i < self->made.code.parts.count; i++)
        frit_text_print(&text, "%s", self->made.code.parts.items[i]);
    write_file(self, self->code, &text);
}

/* ---- Running ---- */

static void put_number(frit_text *request, int64_t number) {
    frit_text_append(request, (const char *)&number, sizeof number);
}

static void put_block(frit_text *request, const void *bytes, size_t length) {
    put_number(request, (int64_t)length);
    if (length) frit_text_append(request, bytes, length);
}

static void put_tensors(frit_text *request, int count, const frit_tensor *tensors) {
    put_number(request, count);
    for (int i = 0; i < count; i++)
        put_block(request, tensors[i].data, frit_tensor_bytes(&tensors[i]));
}

/* For each call to the host, the bytes that it copies. */
static void put_calls(frit_text *request, const source *self, const int64_t *sizes) {
    frit_node_list nodes = self->made.plan->calls;
    int64_t *lengths = FRIT_NEW(request->arena, int64_t, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        if (nodes.items[i]->op != FRIT_OP_EXTERNAL) continue;
        frit_tensor result = frit_type_at_sizes(nodes.items[i]->results->type, sizes);
        lengths[i] = (int64_t)frit_tensor_bytes(&result);
    }
    put_block(request, lengths, nodes.count * sizeof *lengths);
}

/* The pipeline works on a copy of the graph, whose symbols have tags of their own. */
static void put_sizes(frit_text *request, const source *self, const int64_t *given) {
    frit_expr_list symbols = self->made.graph->pool->symbols;
    int64_t *sizes = FRIT_NEW(request->arena, int64_t, symbols.count);
    for (int tag = 0; tag < symbols.count; tag++)
        sizes[tag] = given[frit_expr_symbol(self->graph->pool, symbols.items[tag]->name)->tag];
    put_block(request, sizes, symbols.count * sizeof *sizes);
    put_calls(request, self, sizes);
}

static void put_constants(frit_text *request, const source *self) {
    frit_node_list nodes = self->made.plan->constants;
    frit_evaluation evaluation = {.arena = request->arena};
    frit_tensor *constants = FRIT_NEW(request->arena, frit_tensor, nodes.count);
    for (int i = 0; i < nodes.count; i++)
        frit_evaluate_node(&evaluation, nodes.items[i], NULL, &constants[i]);
    put_tensors(request, nodes.count, constants);
}

static void run_emulated(const device *opened, const run *request) {
    const source *self = opened->state;
    frit_text message = {.arena = frit_arena_child(self->arena)};
    put_number(&message, request->threads);
    put_sizes(&message, self, request->sizes);
    put_tensors(&message, self->graph->inputs.count, request->inputs);
    put_constants(&message, self);
    put_tensors(&message, self->graph->outputs.count, request->outputs);
    write_file(self, self->request, &message);

    execute(self, WORDS("qemu-aarch64", self->binary), self->request, self->reply);

    frit_bytes reply = frit_file_map(message.arena, self->reply);
    size_t offset = 0;
    for (int i = 0, count = self->graph->outputs.count; i < count + self->graph->inputs.count;
         i++) {
        const frit_tensor *tensor = i < count ? &request->outputs[i] : &request->inputs[i - count];
        size_t length = frit_tensor_bytes(tensor);
        FRIT_ASSERT(self->error, offset + length <= reply.length);
        if (length) memcpy(tensor->data, reply.data + offset, length);
        offset += length;
    }
    frit_arena_free(message.arena);
}

static const char headers[] = FRIT_SOURCE_DIR "/src";
static const char host[] = FRIT_SOURCE_DIR "/tests/differential/host/host.c";

device open_source(frit_arena *arena, const frit_graph *graph, const frit_settings *settings) {
    source *self = FRIT_NEW(arena, source, 1);
    *self =
        (source){.arena = arena, .error = graph->error, .graph = graph, .target = settings->target};
    self->made =
        frit_pipeline_run(arena, graph, &(frit_choices){.settings = *settings}, FRIT_STAGE_SOURCE);
    make_folder(self);
    self->code = name_file(self, "code.c");
    self->binary = name_file(self, "binary");
    self->request = name_file(self, "request");
    self->reply = name_file(self, "reply");
    write_code(self);

    if (reach_of(self->target) == REACH_EMULATED) {
        compile(self, WORDS("clang", "--target=aarch64-linux-gnu"), WORDS("-fsyntax-only"));
        compile(self, WORDS("aarch64-linux-gnu-gcc", "-static", "-I", headers),
                WORDS(host, "-lm", "-o", self->binary));
        return (device){run_emulated, false, self};
    }
    const char *const *build = WORDS("-c", "-o", self->binary), *const *read =
                                                                    WORDS("-fsyntax-only");
    const char *const *job = reach_of(self->target) == REACH_COMPILED ? build : read;
    compile(self, WORDS("gcc"), job);
    compile(self, WORDS("clang"), job);
    return (device){0};
}
