#include "sandbox.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

sandbox_state sandbox;

int open_sandbox(void **state) {
    (void)state;
    frit_error_clear(&sandbox.error);
    sandbox.arena = frit_arena_new(&sandbox.error);
    sandbox.root = mkdtemp((char *)frit_format(sandbox.arena, "/tmp/frit-test-XXXXXX"));
    sandbox.cache = in_sandbox("a b;$(c)/cache");
    sandbox.temporary = in_sandbox("d e;$(f)");
    write_compiler("exec cc \"$@\"");
    return mkdir(sandbox.temporary, 0700) || setenv("TMPDIR", sandbox.temporary, 1) ||
           setenv("CC", in_sandbox("compiler"), 1) || setenv("FRIT_CACHE_DIR", sandbox.cache, 1) ||
           unsetenv("FRIT_CACHE_MIB") || unsetenv("FRIT_COMPILER_TIMEOUT");
}

int close_sandbox(void **state) {
    (void)state;
    remove_tree(sandbox.root);
    frit_arena_free(sandbox.arena);
    return 0;
}

const char *in_sandbox(const char *name) {
    return frit_format(sandbox.arena, "%s/%s", sandbox.root, name);
}

void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

struct stat status_of(const char *path) {
    struct stat status = {0};
    (void)stat(path, &status);
    return status;
}

int files_in(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return 0;
    int count = -2;
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

void write_compiler(const char *script) {
    write_file(in_sandbox("compiler"), frit_format(sandbox.arena, "#!/bin/sh\nprintf x >> %s\n%s\n",
                                                   in_sandbox("calls"), script));
    assert_int_equal(chmod(in_sandbox("compiler"), 0700), 0);
}

int new_calls(void) {
    int calls = (int)status_of(in_sandbox("calls")).st_size;
    (void)unlink(in_sandbox("calls"));
    return calls;
}

float one_plus(int number) {
    frit_graph *graph = frit_graph_new();
    frit_value x = frit_input(graph, "x", "f32[]");
    frit_output(graph, "y", frit_add(graph, x, frit_scalar(graph, FRIT_F32, number)));
    frit_program *program = frit_compile(graph, NULL);
    frit_error_set(&sandbox.error, frit_graph_status(graph), "%s", frit_graph_error(graph));
    frit_context *context = frit_context_new(program);
    const float one = 1;
    frit_set_input(context, "x", FRIT_F32, 0, NULL, NULL, &one);
    float sum = frit_run(context) == FRIT_OK ? *(const float *)frit_output_data(context, 0) : -1;
    frit_context_free(context);
    frit_program_free(program);
    frit_graph_free(graph);
    return sum;
}
