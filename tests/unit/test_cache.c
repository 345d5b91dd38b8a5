/* The system compiler and the cache, with code written here. Each test has a folder of its own, and
 * a CC that counts its calls and passes them on to `cc`. */
#include <dirent.h>
#include <dlfcn.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/cache.h"
#include "runtime/identity.h"
#include "runtime/pipeline.h"
#include "runtime/threads.h"
#include "support/api.h"

static frit_error error;
static frit_arena *arena;
static const char *root, *cache;

static const char *in_root(const char *name) {
    return frit_format(arena, "%s/%s", root, name);
}

static void write_compiler(const char *script) {
    FILE *file = fopen(in_root("compiler"), "w");
    assert_non_null(file);
    fprintf(file, "#!/bin/sh\nprintf x >> %s\n%s\n", in_root("calls"), script);
    fclose(file);
    assert_int_equal(chmod(in_root("compiler"), 0700), 0);
}

static struct stat status_of(const char *path) {
    struct stat status = {0};
    (void)stat(path, &status);
    return status;
}

/* The compiler's calls since this was last asked. */
static int new_calls(void) {
    int calls = (int)status_of(in_root("calls")).st_size;
    (void)unlink(in_root("calls"));
    return calls;
}

static int files_in(const char *path) {
    DIR *folder = opendir(path);
    assert_non_null(folder);
    int count = -2;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int set_up(void **state) {
    (void)state;
    arena = frit_arena_new(&error);
    root = mkdtemp((char *)frit_format(arena, "/tmp/frit-test-XXXXXX"));
    cache = in_root("a b;$(c)/cache");
    write_compiler("exec cc \"$@\"");
    return setenv("CC", in_root("compiler"), 1) || setenv("FRIT_CACHE_DIR", cache, 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    int failure = nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    frit_arena_free(arena);
    return failure;
}

typedef struct request {
    frit_arena *work;
    frit_code code;
    const char *path;
} request;

static void provide(void *data) {
    request *asked = data;
    const char *path = frit_cache_provide(asked->work, NULL, frit_target_native(), &asked->code,
                                          (frit_interrupt){0});
    asked->path = frit_format(arena, "%s", path);
}

/* The cache's entry for a library whose answer() returns the expression, or NULL. */
static const char *entry_with(const char *expression, const char *padding) {
    request asked = {frit_arena_child(arena), {.prelude = "int part(void);\n"}, NULL};
    FRIT_PUSH(arena, &asked.code.parts,
              frit_format(arena, "int part(void) { return %s; }%s\n", expression, padding));
    FRIT_PUSH(
        arena, &asked.code.parts,
        frit_format(
            arena,
            "__attribute__((visibility(\"default\"))) int answer(void) { return part(); }%s\n",
            padding));
    frit_error_clear(&error);
    frit_try(&error, provide, &asked);
    frit_arena_free(asked.work);
    return asked.path;
}

static const char *entry_for(const char *expression) {
    return entry_with(expression, "");
}

static int answer_of(const char *path) {
    assert_string_equal(error.message, "");
    void *library = dlopen(path, RTLD_NOW), *address = dlsym(library, "answer");
    int (*answer)(void);
    assert_non_null(address);
    memcpy(&answer, &address, sizeof answer);
    int value = answer();
    dlclose(library);
    return value;
}

static void a_warm_start_spawns_nothing(void **state) {
    (void)state;
    mode_t mask = umask(0);
    const char *entry = entry_for("42");
    umask(mask);
    assert_int_equal(answer_of(entry), 42);
    assert_int_equal(new_calls(), 1);
    assert_string_equal(entry_for("42"), entry);
    assert_int_equal(new_calls(), 0);
    assert_int_equal(files_in(cache), 1);
    assert_int_equal(status_of(cache).st_mode & 0777, 0700);
    assert_int_equal(status_of(entry).st_mode & 0777, 0700);
}

static void the_key_covers_source_flags_and_compiler(void **state) {
    (void)state;
    setenv("CC", frit_format(arena, " %s  -DN=1 ", in_root("compiler")), 1);
    assert_int_equal(answer_of(entry_for("N")), 1);
    assert_int_equal(answer_of(entry_for("-N")), -1);
    setenv("CC", frit_format(arena, "%s -DN=2", in_root("compiler")), 1);
    assert_int_equal(answer_of(entry_for("N")), 2);
    write_compiler("exec cc \"$@\" -UN -DN=3");
    assert_int_equal(answer_of(entry_for("N")), 3);
    assert_int_equal(files_in(cache), 4);
}

static void large_code_is_compiled_in_units(void **state) {
    (void)state;
    assert_int_equal(answer_of(entry_with("7", frit_format(arena, "%20000s", ""))), 7);
    assert_int_equal(new_calls(), frit_usable_processors() > 1 ? 3 : 1);
    assert_int_equal(files_in(cache), 1);
}

static void much_code_that_runs_once_is_optimized_less(void **state) {
    (void)state;
    write_compiler(
        "case \"$*\" in *-O1*) level=1;; *) level=2;; esac; exec cc -DLEVEL=$level \"$@\"");
    for (int padding = 0; padding <= 10000; padding += 10000) {
        request asked = {arena, {.prelude = "", .runs_once = (bool[]){true, false}}, NULL};
        FRIT_PUSH(arena, &asked.code.parts,
                  frit_format(arena, "int part(void) { return LEVEL; }%*s\n", padding, ""));
        FRIT_PUSH(arena, &asked.code.parts,
                  "int part(void);\n__attribute__((visibility(\"default\")))\n"
                  "int answer(void) { return 10 * part() + LEVEL; }\n");
        frit_error_clear(&error);
        frit_try(&error, provide, &asked);
        assert_int_equal(answer_of(asked.path), padding ? 12 : 22);
    }
}

static void expect_rebuilt(void) {
    new_calls();
    assert_int_equal(answer_of(entry_for("42")), 42);
    assert_int_equal(new_calls(), 1);
}

static void a_damaged_entry_is_rebuilt(void **state) {
    (void)state;
    const char *entry = entry_for("42");
    const off_t lengths[] = {0, 5, 4096, status_of(entry).st_size - 1};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(truncate(entry, lengths[i]), 0);
        expect_rebuilt();
    }
    FILE *file = fopen(entry, "r+");
    assert_true(file && fputs("damage", file) >= 0);
    fclose(file);
    expect_rebuilt();
    assert_int_equal(rename(entry_for("43"), entry), 0);
    expect_rebuilt();
}

static void what_others_can_write_is_not_loaded(void **state) {
    (void)state;
    const char *entry = entry_for("42");
    assert_int_equal(chmod(entry, 0720), 0);
    expect_rebuilt();
    assert_int_equal(chmod(cache, 0755), 0);
    assert_string_equal(entry_for("42"), entry);
    assert_int_equal(chmod(cache, 0757), 0);
    assert_null(entry_for("42"));
    assert_int_equal(error.status, FRIT_ERROR_FILE);
    assert_mentions(error.message, "other users can write to it");

    /* Only root can give a folder away, and anyone else finds "/" in other hands. */
    assert_int_equal(chmod(cache, 0700), 0);
    assert_int_equal(geteuid() == 0 ? chown(cache, 1, 1) : setenv("FRIT_CACHE_DIR", "/", 1), 0);
    assert_null(entry_for("42"));
    assert_mentions(error.message, "another user owns it");
}

static void the_folder_follows_the_environment(void **state) {
    (void)state;
    setenv("FRIT_CACHE_DIR", in_root("compiler"), 1);
    assert_null(entry_for("1"));
    assert_mentions(error.message, "it is not a folder");
    setenv("FRIT_CACHE_DIR", "", 1);
    setenv("XDG_CACHE_HOME", in_root("xdg"), 1);
    setenv("HOME", in_root("home"), 1);
    assert_mentions(entry_for("1"), "/xdg/frit/");
    unsetenv("XDG_CACHE_HOME");
    assert_mentions(entry_for("1"), "/home/.cache/frit/");
    unsetenv("HOME");
    assert_null(entry_for("1"));
    assert_mentions(error.message, "set FRIT_CACHE_DIR");
}

static void expect_compiler_error(const char *entry, const char *message) {
    assert_null(entry);
    assert_int_equal(error.status, FRIT_ERROR_COMPILER);
    assert_mentions(error.message, message);
    assert_int_equal(files_in(cache), 0);
}

static void a_failing_compiler_is_quoted_and_leaves_nothing(void **state) {
    (void)state;
    expect_compiler_error(entry_for("no_such_name"), "no_such_name");
    expect_compiler_error(entry_with("no_such_name", frit_format(arena, "%20000s", "")),
                          "failed with status 1:\n");
    write_compiler("kill -9 $$");
    expect_compiler_error(entry_for("1"), "was killed by signal 9");
    write_compiler("exit 0");
    expect_compiler_error(entry_for("1"), "wrote no library");
}

static void the_host_may_ignore_its_children(void **state) {
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    const char *entry = entry_for("42");
    signal(SIGCHLD, SIG_DFL);
    assert_int_equal(answer_of(entry), 42);
}

static void processes_can_fill_the_cache_at_once(void **state) {
    (void)state;
    pid_t children[4];
    for (int i = 0; i < 4; i++)
        if ((children[i] = fork()) == 0) _exit(answer_of(entry_for("42")));
    for (int i = 0, status; i < 4; i++) {
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 42);
    }
    assert_int_equal(files_in(cache), 1);
}

static void a_missing_compiler_names_the_cure(void **state) {
    (void)state;
    frit_graph *graph = graph_for("%x = input f32[3]\n%y = neg %x\noutput %y\n");
    setenv("CC", "no-such-compiler -O1", 1);
    assert_null(frit_compile(graph, NULL));
    assert_int_equal(frit_graph_status(graph), FRIT_ERROR_COMPILER);
    assert_mentions(frit_graph_error(graph),
                    "there is no C compiler \"no-such-compiler\", which CC names");
    assert_mentions(frit_graph_error(graph), "--device reference");
    assert_non_null(frit_show(graph, NULL, "source"));
    frit_program_free(must_compile(graph, "reference"));
    frit_graph_free(graph);
}

static void code_does_not_depend_on_weights(void **state) {
    (void)state;
    frit_options *options = frit_options_new();
    frit_options_set_cache(options, in_root("chosen"));
    for (int i = 1; i <= 2; i++) {
        frit_graph *graph = graph_for("%w = weight f32[]\n%y = neg %w\noutput %y\n");
        frit_weights_add(frit_graph_weights(graph), "w", FRIT_F32, 0, NULL, FLOATS((float)i));
        frit_program *program = frit_compile(graph, options);
        assert_string_equal(frit_graph_error(graph), "");
        assert_int_equal(new_calls() > 0, i == 1);
        frit_context *context = frit_context_new(program);
        assert_done(context, frit_run(context));
        assert_floats(frit_output_data(context, 0), (float)-i);
        frit_context_free(context);
        frit_program_free(program);
        frit_graph_free(graph);
    }
    assert_int_equal(files_in(in_root("chosen")), 2); /* the entry, and a note */
    frit_options_free(options);
}

static void a_note_leads_only_to_a_whole_entry_of_the_same_compiler(void **state) {
    (void)state;
    const frit_target *target = frit_target_native();
    const char *entry = entry_for("42");
    assert_null(frit_cache_recall(arena, NULL, target, "plan"));
    frit_cache_note(arena, NULL, target, "plan", entry_for("43"));
    frit_cache_note(arena, NULL, target, "plan", entry);
    assert_string_equal(frit_cache_recall(arena, NULL, target, "plan"), entry);
    assert_null(frit_cache_recall(arena, NULL, target, "another plan"));
    setenv("CC", "cc", 1);
    assert_null(frit_cache_recall(arena, NULL, target, "plan"));
    setenv("CC", in_root("compiler"), 1);
    assert_int_equal(truncate(entry, 4096), 0);
    assert_null(frit_cache_recall(arena, NULL, target, "plan"));
}

static const char *identity_of(const char *literal, frit_settings settings, bool replaceable) {
    frit_graph *graph = graph_for(frit_format(
        arena, "%%w = weight f32[]\n%%c = literal f32[] %s\n%%y = mul %%w, %%c\noutput %%y\n",
        literal));
    frit_weights_add(frit_graph_weights(graph), "w", FRIT_F32, 0, NULL, FLOATS(1));
    if (replaceable) frit_weights_make_replaceable(frit_graph_weights(graph), "w");
    frit_arena *work = frit_arena_child(arena);
    frit_choices choices = {.settings = settings};
    const char *identity =
        frit_plan_identity(frit_pipeline_run(work, graph, &choices, FRIT_STAGE_PLAN).plan);
    assert_non_null(identity);
    identity = frit_format(arena, "%s", identity);
    frit_arena_free(work);
    frit_graph_free(graph);
    return identity;
}

static void an_identity_covers_all_that_shapes_the_code(void **state) {
    (void)state;
    frit_settings plain = {.target = frit_target_named("portable")};
    const char *identities[] = {
        identity_of("3", plain, false),
        identity_of("3.0000002", plain, false),
        identity_of("3", plain, true),
        identity_of("3", (frit_settings){.target = frit_target_named("portable512")}, false),
        identity_of("3", (frit_settings){.target = plain.target, .strict = true}, false),
        identity_of(
            "3", (frit_settings){.target = plain.target, .disabled = 1 << FRIT_OPTIMIZE_VECTORIZE},
            false),
    };
    assert_string_equal(identity_of("3", plain, false), identities[0]);
    for (int i = 1; i < FRIT_COUNT(identities); i++)
        assert_string_not_equal(identities[i], identities[0]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_warm_start_spawns_nothing),
        TEST(the_key_covers_source_flags_and_compiler),
        TEST(large_code_is_compiled_in_units),
        TEST(much_code_that_runs_once_is_optimized_less),
        TEST(a_damaged_entry_is_rebuilt),
        TEST(what_others_can_write_is_not_loaded),
        TEST(the_folder_follows_the_environment),
        TEST(a_failing_compiler_is_quoted_and_leaves_nothing),
        TEST(the_host_may_ignore_its_children),
        TEST(processes_can_fill_the_cache_at_once),
        TEST(a_missing_compiler_names_the_cure),
        TEST(code_does_not_depend_on_weights),
        TEST(a_note_leads_only_to_a_whole_entry_of_the_same_compiler),
        TEST(an_identity_covers_all_that_shapes_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
