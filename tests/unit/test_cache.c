/* The system compiler and the cache, mostly with code written here. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/identity.h"
#include "runtime/library.h"
#include "runtime/threads.h"
#include "support/sandbox.h"

typedef struct request {
    frit_code code;
    frit_arena *work;
    int answer;
} request;

static const char *loaded; /* the path of the last library */

static void call_answer(void *data) {
    request *asked = data;
    frit_choices choices = {.settings.target = frit_target_native()};
    void *library = frit_library_of_code(asked->work, &choices, &asked->code);
    int (*answer)(void);
    frit_library_find(asked->work, library, "answer", (void *)&answer);
    asked->answer = answer();
    Dl_info place;
    assert_true(dladdr(dlsym(library, "answer"), &place));
    loaded = frit_format(sandbox.arena, "%s", place.dli_fname);
}

/* What the code's answer() returns; or 0 on failure. */
static int answer_of(frit_code code) {
    request asked = {code, frit_arena_child(sandbox.arena), 0};
    frit_error_clear(&sandbox.error);
    frit_try(&sandbox.error, call_answer, &asked);
    frit_arena_free(asked.work);
    assert_int_equal(files_in(sandbox.temporary), 0);
    return asked.answer;
}

#define ANSWER "__attribute__((visibility(\"default\"))) int answer(void)"

static int padded_answer(const char *expression, int padding) {
    frit_arena *arena = sandbox.arena;
    frit_code code = {.prelude = "int part(void);\n"};
    FRIT_PUSH(arena, &code.parts,
              frit_format(arena, "int part(void) { return %s; }%*s\n", expression, padding, ""));
    FRIT_PUSH(arena, &code.parts,
              frit_format(arena, ANSWER " { return part(); }%*s\n", padding, ""));
    return answer_of(code);
}

static int answer(const char *expression) {
    return padded_answer(expression, 0);
}

/* ---- Keys ---- */

static void a_warm_start_spawns_nothing(void **state) {
    (void)state;
    mode_t mask = umask(0);
    assert_int_equal(answer("42"), 42);
    umask(mask);
    assert_int_equal(new_calls(), 1);
    assert_int_equal(answer("42"), 42);
    assert_int_equal(new_calls(), 0);
    assert_int_equal(files_in(sandbox.cache), 1);
    assert_mentions(loaded, sandbox.cache);
    assert_int_equal(status_of(sandbox.cache).st_mode & 0777, 0700);
    assert_int_equal(status_of(loaded).st_mode & 0777, 0600);
}

static void the_key_covers_source_flags_and_compiler(void **state) {
    (void)state;
    setenv("CC", frit_format(sandbox.arena, " %s  -DN=1 ", in_sandbox("compiler")), 1);
    assert_int_equal(answer("N"), 1);
    assert_int_equal(answer("-N"), -1);
    setenv("CC", frit_format(sandbox.arena, "%s -DN=2", in_sandbox("compiler")), 1);
    assert_int_equal(answer("N"), 2);
    write_compiler("exec cc \"$@\" -UN -DN=3");
    assert_int_equal(answer("N"), 3);
    assert_int_equal(files_in(sandbox.cache), 4);
}

static void code_does_not_depend_on_weights(void **state) {
    (void)state;
    frit_options *options = frit_options_new();
    frit_options_set_cache(options, in_sandbox("chosen"));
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
    assert_int_equal(files_in(in_sandbox("chosen")), 2); /* the entry, and a note */
    frit_options_free(options);
}

static const char *identity_of(const char *literal, frit_settings settings, bool replaceable) {
    frit_graph *graph = graph_for(frit_format(
        sandbox.arena,
        "%%w = weight f32[]\n%%c = literal f32[] %s\n%%y = mul %%w, %%c\noutput %%y\n", literal));
    frit_weights_add(frit_graph_weights(graph), "w", FRIT_F32, 0, NULL, FLOATS(1));
    if (replaceable) frit_weights_make_replaceable(frit_graph_weights(graph), "w");
    frit_arena *work = frit_arena_child(sandbox.arena);
    frit_choices choices = {.settings = settings};
    const char *identity =
        frit_plan_identity(frit_pipeline_run(work, graph, &choices, FRIT_STAGE_PLAN).plan);
    assert_non_null(identity);
    identity = frit_format(sandbox.arena, "%s", identity);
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

/* ---- The compiler ---- */

static void large_code_is_compiled_in_units(void **state) {
    (void)state;
    assert_int_equal(padded_answer("7", 20000), 7);
    assert_int_equal(new_calls(), frit_usable_processors() > 1 ? 3 : 1);
    assert_int_equal(files_in(sandbox.cache), 1);
}

static void much_code_that_runs_once_is_optimized_less(void **state) {
    (void)state;
    frit_arena *arena = sandbox.arena;
    write_compiler(
        "case \"$*\" in *-O1*) level=1;; *) level=2;; esac; exec cc -DLEVEL=$level \"$@\"");
    for (int padding = 0; padding <= 10000; padding += 10000) {
        frit_code code = {.prelude = "int part(void);\n", .runs_once = (bool[]){true, false}};
        FRIT_PUSH(arena, &code.parts,
                  frit_format(arena, "int part(void) { return LEVEL; }%*s\n", padding, ""));
        FRIT_PUSH(arena, &code.parts, ANSWER " { return 10 * part() + LEVEL; }\n");
        assert_int_equal(answer_of(code), padding ? 12 : 22);
    }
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

static void expect_compiler_error(int got, const char *message) {
    assert_int_equal(got, 0);
    assert_int_equal(sandbox.error.status, FRIT_ERROR_COMPILER);
    assert_mentions(sandbox.error.message, message);
    assert_int_equal(files_in(sandbox.cache), 0);
}

static void a_failing_compiler_is_quoted_and_leaves_nothing(void **state) {
    (void)state;
    expect_compiler_error(answer("no_such_name"), "no_such_name");
    expect_compiler_error(padded_answer("no_such_name", 20000), "failed with status 1:\n");
    write_compiler("mktemp; kill -9 $$");
    expect_compiler_error(answer("1"), "was killed by signal 9");
    write_compiler("exit 1");
    expect_compiler_error(answer("1"), "printed nothing; is the disk of TMPDIR full?");
    write_compiler("exit 0");
    expect_compiler_error(answer("1"), "wrote no library");
}

static void the_host_may_ignore_its_children(void **state) {
    (void)state;
    signal(SIGCHLD, SIG_IGN);
    write_compiler("cc \"$@\"; truncate --size 5000 \"$TMPDIR\"/*.so; kill -9 $$");
    expect_compiler_error(answer("42"), "only part of one");
    write_compiler("exec cc \"$@\"");
    assert_int_equal(answer("42"), 42);
    signal(SIGCHLD, SIG_DFL);
}

/* They all inherit one end of a pipe, which closes only when the last of them has gone. */
static void a_compiler_that_hangs_is_killed_with_its_stages(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    setenv("FRIT_COMPILER_TIMEOUT", "1", 1);
    write_compiler("trap '' TERM; mktemp; (sleep 300; true) & sleep 300; true");
    expect_compiler_error(padded_answer("1", 20000), "stopped after 1 s; FRIT_COMPILER_TIMEOUT");
    close(ends[1]);
    assert_int_equal(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 100000), 1);
    close(ends[0]);

    setenv("FRIT_COMPILER_TIMEOUT", "soon", 1);
    assert_int_equal(answer("1"), 0);
    assert_mentions(sandbox.error.message, "FRIT_COMPILER_TIMEOUT must be a number from 1");
}

/* ---- Damage and trust ---- */

static void expect_rebuilt(void) {
    new_calls();
    assert_int_equal(answer("42"), 42);
    assert_int_equal(new_calls(), 1);
}

static void flip_bit(const char *path, off_t offset) {
    int descriptor = open(path, O_RDWR);
    char byte = 0;
    assert_int_equal(pread(descriptor, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(descriptor, &byte, 1, offset), 1);
    close(descriptor);
}

static void a_damaged_entry_is_rebuilt(void **state) {
    (void)state;
    answer("42");
    const char *entry = loaded;
    const off_t size = status_of(entry).st_size;
    const off_t lengths[] = {0, 5, 4096, size - 1, size + 1, (off_t)1 << 32};
    for (int i = 0; i < FRIT_COUNT(lengths); i++) {
        assert_int_equal(truncate(entry, lengths[i]), 0);
        expect_rebuilt();
    }
    const off_t offsets[] = {0, size / 2, size - 1};
    for (int i = 0; i < FRIT_COUNT(offsets); i++) {
        flip_bit(entry, offsets[i]);
        expect_rebuilt();
    }
    answer("43");
    assert_int_equal(rename(loaded, entry), 0);
    expect_rebuilt();
    assert_true(remove(entry) == 0 && mkfifo(entry, 0600) == 0);
    expect_rebuilt();
    assert_true(remove(entry) == 0 && mkdir(entry, 0700) == 0);
    expect_rebuilt();
}

/* Moves the only entry with this extension out of the cache, and returns where it was. */
static const char *take_out(const char *extension, const char *name) {
    glob_t found;
    assert_int_equal(
        glob(frit_format(sandbox.arena, "%s/*.%s", sandbox.cache, extension), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = frit_format(sandbox.arena, "%s", found.gl_pathv[0]);
    globfree(&found);
    assert_int_equal(rename(path, in_sandbox(name)), 0);
    return path;
}

static void a_note_leads_only_to_its_own_whole_entry(void **state) {
    (void)state;
    assert_true(one_plus(10) == 11);
    const char *entry = take_out("so", "library");
    take_out("note", "note of 10");
    assert_int_equal(rename(in_sandbox("library"), entry), 0);
    assert_true(one_plus(20) == 21);
    assert_int_equal(rename(in_sandbox("note of 10"), take_out("note", "note of 20")), 0);
    assert_true(one_plus(20) == 21 && one_plus(10) == 11);
    assert_int_equal(new_calls(), 2);

    assert_int_equal(truncate(entry, 4096), 0);
    assert_true(one_plus(10) == 11);
    assert_int_equal(new_calls(), 1);
    write_compiler("exec cc \"$@\" # another");
    assert_true(one_plus(10) == 11);
    assert_int_equal(new_calls(), 1);
}

static void what_others_can_write_is_not_loaded(void **state) {
    (void)state;
    const char *cache = sandbox.cache;
    answer("42");
    assert_int_equal(chmod(loaded, 0620), 0);
    expect_rebuilt();
    assert_int_equal(rename(loaded, in_sandbox("elsewhere")), 0);
    assert_int_equal(symlink(in_sandbox("elsewhere"), loaded), 0);
    expect_rebuilt();
    assert_int_equal(chmod(cache, 0755), 0);
    assert_true(answer("42") == 42 && new_calls() == 0);
    assert_int_equal(chmod(cache, 0757), 0);
    assert_int_equal(answer("42"), 0);
    assert_int_equal(sandbox.error.status, FRIT_ERROR_FILE);
    assert_mentions(sandbox.error.message, "other users can write to it");

    /* Only root can give a folder away, and anyone else finds "/" in other hands. */
    assert_int_equal(chmod(cache, 0700), 0);
    assert_int_equal(geteuid() == 0 ? chown(cache, 1, 1) : setenv("FRIT_CACHE_DIR", "/", 1), 0);
    assert_int_equal(answer("42"), 0);
    assert_mentions(sandbox.error.message, "another user owns it");
}

static void the_folder_follows_the_environment(void **state) {
    (void)state;
    setenv("FRIT_CACHE_DIR", in_sandbox("compiler"), 1);
    assert_int_equal(answer("1"), 0);
    assert_mentions(sandbox.error.message, "it is not a folder");
    setenv("FRIT_CACHE_DIR", "", 1);
    setenv("XDG_CACHE_HOME", in_sandbox("xdg"), 1);
    setenv("HOME", in_sandbox("home"), 1);
    answer("1");
    assert_mentions(loaded, "/xdg/frit/");
    unsetenv("XDG_CACHE_HOME");
    answer("1");
    assert_mentions(loaded, "/home/.cache/frit/");
    setenv("TMPDIR", in_sandbox("absent"), 1);
    assert_true(answer("1") == 1 && answer("2") == 0);
    assert_mentions(sandbox.error.message, "TMPDIR can name another folder");
    unsetenv("HOME");
    assert_int_equal(answer("1"), 0);
    assert_mentions(sandbox.error.message, "set FRIT_CACHE_DIR");
}

/* ---- Many processes ---- */

enum { PROCESSES = 8 };

static bool gets_its_sums(int number) {
    return one_plus(number % 2) == (float)(1 + number % 2) && one_plus(5) == 6;
}

static void run_processes(bool while_clearing) {
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0) _exit(!gets_its_sums(i));
    for (int ended = 0, status; ended < PROCESSES;) {
        frit_options *options = frit_options_new();
        if (while_clearing) assert_int_equal(frit_cache_clear(options), FRIT_OK);
        frit_options_free(options);
        pid_t child = waitpid(-1, &status, while_clearing ? WNOHANG : 0);
        assert_true(child == 0 || (child > 0 && status == 0));
        ended += child > 0;
        usleep(200);
    }
    assert_int_equal(files_in(sandbox.temporary), 0);
}

static void processes_can_fill_the_cache_at_once(void **state) {
    (void)state;
    run_processes(false);
    assert_int_equal(files_in(sandbox.cache), 6); /* three programs, each with its note */
    new_calls();
    assert_true(gets_its_sums(0) && gets_its_sums(1));
    assert_int_equal(new_calls(), 0);
}

static void the_cache_can_be_cleared_while_processes_fill_it(void **state) {
    (void)state;
    run_processes(true);
}

/* ---- Size ---- */

/* A library of about 300 KiB, three of which fit in a MiB. */
static const char *large_entry(int number) {
    frit_code code = {.prelude = ""};
    FRIT_PUSH(sandbox.arena, &code.parts,
              frit_format(sandbox.arena, "char large[300000] = {%d};" ANSWER "{ return *large; }",
                          number));
    setenv("CC", "cc -Wl,-z,max-page-size=4096", 1);
    assert_int_equal(answer_of(code), number);
    return loaded;
}

static void set_time(const char *path, time_t seconds) {
    const struct timespec times[] = {{.tv_sec = seconds}, {.tv_sec = seconds}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void what_was_used_longest_ago_makes_room(void **state) {
    (void)state;
    setenv("FRIT_CACHE_MIB", "1", 1);
    const char *entries[5];
    for (int i = 1; i <= 3; i++) set_time(entries[i] = large_entry(i), i);
    large_entry(1);
    entries[4] = large_entry(4);
    for (int i = 1; i <= 4; i++) assert_int_equal(status_of(entries[i]).st_size > 0, i != 2);

    setenv("FRIT_CACHE_MIB", "0", 1);
    assert_true(one_plus(1) == 2);
    assert_int_equal(files_in(sandbox.cache), 0);
    setenv("FRIT_CACHE_MIB", "1G", 1);
    assert_true(one_plus(1) == -1);
    assert_mentions(sandbox.error.message, "FRIT_CACHE_MIB must be a number from 0");
}

static void clearing_takes_entries_and_drafts_and_nothing_else(void **state) {
    (void)state;
    frit_options *options = frit_options_new();
    const char *folder;
    int64_t entries, bytes, limit;
    assert_int_equal(frit_cache_clear(options), FRIT_OK);
    assert_int_equal(frit_cache_measure(options, &folder, &entries, &bytes, &limit), FRIT_OK);
    assert_string_equal(folder, sandbox.cache);
    assert_true(entries == 0 && bytes == 0 && limit == 256 << 20);
    assert_int_equal(status_of(sandbox.cache).st_mode, 0);

    answer("42");
    assert_int_equal(truncate(loaded, 5000), 0);
    write_file(frit_format(sandbox.arena, "%s.draft", loaded), "");
    write_file(frit_format(sandbox.arena, "%s/frit-mine.so", sandbox.cache), "the user's");
    frit_cache_measure(options, NULL, &entries, &bytes, NULL);
    assert_true(entries == 2 && bytes == 3 * 4096);
    assert_int_equal(frit_cache_clear(options), FRIT_OK);
    assert_int_equal(files_in(sandbox.cache), 1);

    assert_int_equal(chmod(sandbox.cache, 0777), 0);
    assert_int_equal(frit_cache_clear(options), FRIT_ERROR_FILE);
    assert_mentions(frit_options_error(options), "other users can write to it");
    assert_int_equal(frit_cache_measure(NULL, &folder, NULL, NULL, NULL), FRIT_ERROR_ARGUMENT);
    frit_options_free(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_warm_start_spawns_nothing),
        SANDBOXED(the_key_covers_source_flags_and_compiler),
        SANDBOXED(code_does_not_depend_on_weights),
        SANDBOXED(an_identity_covers_all_that_shapes_the_code),
        SANDBOXED(large_code_is_compiled_in_units),
        SANDBOXED(much_code_that_runs_once_is_optimized_less),
        SANDBOXED(a_missing_compiler_names_the_cure),
        SANDBOXED(a_failing_compiler_is_quoted_and_leaves_nothing),
        SANDBOXED(the_host_may_ignore_its_children),
        SANDBOXED(a_compiler_that_hangs_is_killed_with_its_stages),
        SANDBOXED(a_damaged_entry_is_rebuilt),
        SANDBOXED(a_note_leads_only_to_its_own_whole_entry),
        SANDBOXED(what_others_can_write_is_not_loaded),
        SANDBOXED(the_folder_follows_the_environment),
        SANDBOXED(processes_can_fill_the_cache_at_once),
        SANDBOXED(the_cache_can_be_cleared_while_processes_fill_it),
        SANDBOXED(what_was_used_longest_ago_makes_room),
        SANDBOXED(clearing_takes_entries_and_drafts_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
