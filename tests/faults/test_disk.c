/* Each call that changes the disk fails in turn, or ends the process. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "frit/npy.h"
#include "support/sandbox.h"
#include "support/wrap.h"

enum { KILLED = -1 };

static struct {
    int reason;     /* an errno, or KILLED; 0 for a sound disk */
    int calls_left; /* that succeed; it goes below 0 */
} disk;

static void (*before_loading)(const char *path);

static bool fails(void) {
    if (!disk.reason || disk.calls_left-- > 0) return false;
    if (disk.reason == KILLED) raise(SIGKILL);
    errno = disk.reason;
    return true;
}

WRAP(int, mkdir, const char *path, mode_t mode) {
    return access(path, F_OK) != 0 && fails() ? -1 : __real_mkdir(path, mode);
}

WRAP(int, mkostemp, char *pattern, int flags) {
    return fails() ? -1 : __real_mkostemp(pattern, flags);
}

/* The last write that succeeds is cut short, as on a disk that fills. */
WRAP(ssize_t, write, int descriptor, const void *bytes, size_t length) {
    if (fails()) return -1;
    return __real_write(descriptor, bytes,
                        disk.reason && !disk.calls_left ? (length + 1) / 2 : length);
}

WRAP(int, fsync, int descriptor) {
    (void)descriptor;
    return fails() ? -1 : 0;
}

WRAP(int, rename, const char *from, const char *to) {
    return fails() ? -1 : __real_rename(from, to);
}

WRAP(void *, dlopen, const char *path, int flags) {
    if (before_loading) before_loading(path);
    return __real_dlopen(path, flags);
}

/* Runs an action in a child whose disk fails after some calls. Returns whether it got that far. */
static bool meets_failure(void (*action)(void), int reason, int calls) {
    enum { UNTOUCHED = 100, TOUCHED };
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        disk.reason = reason;
        disk.calls_left = calls;
        action();
        _exit(disk.calls_left < 0 ? TOUCHED : UNTOUCHED);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (reason == KILLED && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return true;
    assert_true(WIFEXITED(status));
    assert_in_range(WEXITSTATUS(status), UNTOUCHED, TOUCHED);
    return WEXITSTATUS(status) == TOUCHED;
}

/* ---- The cache ---- */

static void compile_and_run(void) {
    assert_true(one_plus(2) == 3);
}

static void compiling_goes_on_when_the_disk_fills(void **state) {
    (void)state;
    int calls = 0;
    for (; meets_failure(compile_and_run, ENOSPC, calls); calls++) {
        assert_in_range(files_in(sandbox.cache), 0, 1); /* the library; and no draft */
        assert_int_equal(files_in(sandbox.temporary), 0);
        new_calls();
        int kept = files_in(sandbox.cache);
        compile_and_run();
        assert_int_equal(new_calls(), 1 - kept);
        remove_tree(sandbox.cache);
    }
    assert_true(calls >= 8);
    print_message("the disk filled at each of %d calls\n", calls);
}

static void a_read_only_cache_gives_what_it_has(void **state) {
    (void)state;
    assert_true(meets_failure(compile_and_run, EROFS, 0));
    assert_int_equal(status_of(sandbox.cache).st_mode, 0);
    assert_true(one_plus(7) == 8);
    assert_true(meets_failure(compile_and_run, EROFS, 0));
    compile_and_run();
    assert_int_equal(new_calls(), 4);
    assert_false(meets_failure(compile_and_run, EROFS, 0));
    assert_int_equal(new_calls(), 0);
}

static void a_process_that_is_killed_spoils_nothing(void **state) {
    (void)state;
    frit_options *options = frit_options_new();
    int calls = 0;
    for (; meets_failure(compile_and_run, KILLED, calls); calls++) {
        compile_and_run();
        assert_int_equal(frit_cache_clear(options), FRIT_OK);
        assert_int_equal(files_in(sandbox.cache), 0);
        remove_tree(sandbox.cache);
    }
    assert_true(calls >= 8);
    print_message("compiling was killed at each of %d calls\n", calls);
    frit_options_free(options);
}

static void evict(const char *path) {
    if (strstr(path, sandbox.cache)) assert_int_equal(remove(path), 0);
}

static void an_entry_may_go_just_before_it_is_loaded(void **state) {
    (void)state;
    compile_and_run();
    before_loading = evict;
    compile_and_run();
    before_loading = NULL;
    assert_int_equal(new_calls(), 2);
}

/* What a user who can write the folder above the cache could do, once the entry has been checked.
 */
static void swap_folder(const char *path) {
    before_loading = NULL;
    assert_int_equal(rename(sandbox.cache, in_sandbox("moved")), 0);
    assert_int_equal(mkdir(sandbox.cache, 0700), 0);
    const char *planted = frit_format(sandbox.arena, "%s%s", sandbox.cache, strrchr(path, '/'));
    assert_int_equal(rename(in_sandbox("other.so"), planted), 0);
}

static void copy_aside(const char *path) {
    before_loading = NULL;
    assert_int_equal(link(path, in_sandbox("other.so")), 0);
}

static void a_folder_that_is_swapped_in_is_not_loaded_from(void **state) {
    (void)state;
    assert_int_equal(chmod(sandbox.root, 0777), 0);
    before_loading = copy_aside;
    assert_true(one_plus(7) == 8);
    compile_and_run();
    before_loading = swap_folder;
    compile_and_run();
    assert_null(before_loading);
    assert_int_equal(new_calls(), 2);
}

/* ---- Saving ---- */

static const char *saved; /* the file, in a folder of its own */
static float number;      /* that it holds */

static frit_status save_npy(void) {
    frit_npy *npy = frit_npy_new();
    frit_status status = frit_npy_write(npy, saved, FRIT_F32, SHAPE(1), &number);
    frit_error_set(&sandbox.error, status, "%s", frit_npy_error(npy));
    frit_npy_free(npy);
    return status;
}

static frit_status save_graph(void) {
    frit_graph *graph = frit_graph_new();
    frit_weights_add(frit_graph_weights(graph), "w", FRIT_F32, SHAPE(1), &number);
    frit_value w = frit_weight(graph, "w", NULL);
    frit_output(graph, "y", frit_mul(graph, w, frit_scalar(graph, FRIT_F32, number)));
    frit_status status = frit_has_extension(saved, ".c")
                             ? frit_export(graph, NULL, in_sandbox("out"), NULL)
                             : frit_graph_save(graph, saved);
    frit_error_set(&sandbox.error, status, "%s", frit_graph_error(graph));
    frit_graph_free(graph);
    return status;
}

static void save(void) {
    frit_status status = frit_has_extension(saved, ".npy") ? save_npy() : save_graph();
    assert_int_equal(status, disk.calls_left < 0 ? FRIT_ERROR_FILE : FRIT_OK);
    if (status != FRIT_OK) assert_mentions(sandbox.error.message, "No space left on device");
}

static bool holds(frit_bytes wanted) {
    frit_bytes got = frit_file_map(sandbox.arena, saved);
    return got.length == wanted.length && memcmp(got.data, wanted.data, got.length) == 0;
}

static int interrupt_saving(const char *name, int reason) {
    remove_tree(in_sandbox("out"));
    assert_int_equal(mkdir(in_sandbox("out"), 0700), 0);
    saved = frit_format(sandbox.arena, "%s/%s", in_sandbox("out"), name);
    for (int calls = 0;; calls++) {
        number = 3;
        save();
        frit_bytes mapped = frit_file_map(sandbox.arena, saved);
        frit_bytes old = {FRIT_COPY(sandbox.arena, char, mapped.data, mapped.length),
                          mapped.length};
        int files = files_in(in_sandbox("out"));
        number = 5;
        bool failed = meets_failure(save, reason, calls);
        assert_int_equal(holds(old), failed);
        if (reason != KILLED) assert_int_equal(files_in(in_sandbox("out")), files);
        if (!failed) return calls;
    }
}

static void a_save_that_is_interrupted_leaves_the_old_file(void **state) {
    (void)state;
    const char *const names[] = {"a.frit", "a.safetensors", "a.npy", "model.c"};
    int all = 0;
    for (int i = 0; i < 2 * FRIT_COUNT(names); i++) {
        int calls = interrupt_saving(names[i / 2], i % 2 ? KILLED : ENOSPC);
        assert_true(calls >= 3);
        all += calls;
    }
    print_message("%d saves failed or were killed\n", all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(compiling_goes_on_when_the_disk_fills),
        SANDBOXED(a_read_only_cache_gives_what_it_has),
        SANDBOXED(a_process_that_is_killed_spoils_nothing),
        SANDBOXED(an_entry_may_go_just_before_it_is_loaded),
        SANDBOXED(a_folder_that_is_swapped_in_is_not_loaded_from),
        SANDBOXED(a_save_that_is_interrupted_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
