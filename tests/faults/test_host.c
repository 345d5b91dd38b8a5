/* What frit takes from its host's settings, and what it leaves alone. */
#include <dirent.h>
#include <fenv.h>
#include <float.h>
#include <locale.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/threads.h"
#include "support/sandbox.h"
#include "support/wrap.h"

/* ---- Processors, on a machine of 16 whose files are these ---- */

static const char *const *machine; /* paths and contents by turns, and then NULL */

WRAP(bool, frit_read_short_file, const char *path, char *text, size_t size) {
    if (!machine) return __real_frit_read_short_file(path, text, size);
    const char *const *file = machine;
    while (*file && strcmp(*file, path) != 0) file += 2;
    return snprintf(text, size, "%s", *file ? file[1] : "") > 0;
}

WRAP(int, sched_getaffinity, pid_t process, size_t size, cpu_set_t *set) {
    if (!machine) return __real_sched_getaffinity(process, size, set);
    CPU_ZERO(set);
    for (int i = 0; i < 16; i++) CPU_SET(2 * i, set);
    return 0;
}

#define PROCESSORS_WITH(groups, ...)                                                               \
    (machine = (const char *[]){"/proc/self/cgroup", groups, __VA_ARGS__, NULL},                   \
     frit_usable_processors())
#define AT(name) ("/sys/fs/cgroup/" name)

static void the_thread_count_obeys_quotas(void **state) {
    (void)state;
    assert_int_equal(PROCESSORS_WITH("", AT("cpu.max"), "100000 100000\n"), 16);
    assert_int_equal(PROCESSORS_WITH("0::/\n", AT("cpu.max"), "max 100000\n"), 16);
    assert_int_equal(PROCESSORS_WITH("0::/\n", AT("cpu.max"), "1000 100000\n"), 1);
    assert_int_equal(PROCESSORS_WITH("0::/\n", AT("cpu.max"), "250000 100000\n"), 3);
    assert_int_equal(PROCESSORS_WITH("0::/\n", AT("cpu.max"), "6400000 100000\n"), 16);
    assert_int_equal(PROCESSORS_WITH("0::/a/b:c\n", AT("a/b:c/cpu.max"), "200000 50000\n"), 4);
    assert_int_equal(PROCESSORS_WITH("0::/a/b\n", AT("a/b/cpu.max"), "800000 100000\n",
                                     AT("a/cpu.max"), "200000 100000\n"),
                     2);
    const char old[] = "3:cpuset:/other\n2:cpuacct,cpu:/docker/1\n0::/\n";
    assert_int_equal(PROCESSORS_WITH(old, AT("cpu/cpu.cfs_quota_us"), "500000\n",
                                     AT("cpu/cpu.cfs_period_us"), "100000\n"),
                     5);
    assert_int_equal(PROCESSORS_WITH(old, AT("cpu/docker/1/cpu.cfs_quota_us"), "-1\n",
                                     AT("cpu/docker/1/cpu.cfs_period_us"), "100000\n",
                                     AT("cpu/other/cpu.cfs_quota_us"), "100000\n",
                                     AT("cpu/other/cpu.cfs_period_us"), "100000\n"),
                     16);
    machine = NULL;
}

static void the_thread_count_obeys_affinity(void **state) {
    (void)state;
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    unsetenv("FRIT_THREADS");
    assert_true(!sched_getaffinity(0, sizeof all, &all) && !sched_setaffinity(0, sizeof one, &one));
    frit_context *context = context_for("%x = input f32[]\noutput %x\n", "reference");
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(frit_context_threads(context), 1);
    frit_context_free(context);
}

/* ---- Rest ---- */

/* How often each other thread has had a processor; or NULL if one has it now, or wants it. */
static const char *turns_of_other_threads(void) {
    frit_text turns = {.arena = sandbox.arena};
    bool asleep = true;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *each; threads && (each = readdir(threads));) {
        char status[8192];
        if (*each->d_name == '.' || strtol(each->d_name, NULL, 10) == getpid()) continue;
        assert_true(frit_read_short_file(
            frit_format(sandbox.arena, "/proc/self/task/%s/status", each->d_name), status,
            sizeof status));
        asleep &= strstr(status, "State:\tS") != NULL;
        frit_text_print(&turns, "%s", strstr(status, "voluntary_ctxt_switches"));
    }
    if (threads) closedir(threads);
    return asleep ? frit_text_string(&turns) : NULL;
}

static void the_threads_of_an_idle_program_come_to_rest(void **state) {
    (void)state;
    frit_context *context = context_for("%x = input f32[1000000]\n%y = neg %x\noutput %y\n", "cpu");
    frit_context_set_threads(context, 2);
    frit_set_input(context, "x", FRIT_F32, SHAPE(1000000), NULL,
                   FRIT_NEW(sandbox.arena, float, 1000000));
    assert_done(context, frit_run(context));
#ifdef _OPENMP
    assert_true(files_in("/proc/self/task") > 1);
#endif
    bool rests = false;
    for (int tries = 0; tries < 1000 && !rests; tries++) {
        const char *before = turns_of_other_threads();
        usleep(100000);
        const char *after = turns_of_other_threads();
        rests = before && after && strcmp(before, after) == 0;
    }
    assert_true(rests);
    frit_context_free(context);
}

/* ---- Floating-point modes, and the locale ---- */

static bool keeps_subnormals(void) {
    volatile float smallest = FLT_MIN;
    return smallest / 4 * 4 == smallest;
}

/* Before its version 13, gcc has such a library flush subnormals to zero as it is loaded. */
static void floating_point_modes_are_left_alone(void **state) {
    (void)state;
    write_compiler("exec cc \"$@\" -ffast-math");
    assert_int_equal(fesetround(FE_TOWARDZERO), 0);
    float sum = one_plus(2);
    int rounding = fegetround();
    fesetround(FE_TONEAREST);
    assert_true(sum == 3 && rounding == FE_TOWARDZERO && keeps_subnormals());
}

/* localedef warns of the categories that are left out, so its status says nothing. */
static void use_decimal_comma(void) {
    write_file(in_sandbox("comma.txt"), "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                                        "grouping 3;3\nEND LC_NUMERIC\n");
    frit_text map = {.arena = sandbox.arena};
    frit_text_print(&map, "<code_set_name> ASCII\nCHARMAP\n");
    for (int i = 0; i < 128; i++) frit_text_print(&map, "<U%04X> \\x%02x\n", i, i);
    frit_text_print(&map, "END CHARMAP\n");
    write_file(in_sandbox("map.txt"), map.bytes);
    const char *words[] = {
        "localedef",           "--quiet",           "-c", "-i", in_sandbox("comma.txt"), "-f",
        in_sandbox("map.txt"), in_sandbox("comma"), NULL};
    pid_t child;
    assert_int_equal(posix_spawnp(&child, words[0], NULL, NULL, (char **)words, environ), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    setenv("LOCPATH", sandbox.root, 1);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    unsetenv("LOCPATH");
    assert_string_equal(localeconv()->decimal_point, ",");
}

static const char fractions[] = "%x = input f32[2]\n%c = literal f32[2] [0.5, 1234.25]\n"
                                "%p = mul %x, %c\n%y = layer_norm %p epsilon=0.125\n"
                                "%g = gelu %y\noutput %p\noutput %g\n";

static const char *all_stages(void) {
    const char *const stages[] = {"graph", "simplified", "plan", "kernels", "source"};
    frit_graph *graph = graph_for(fractions);
    frit_text text = {.arena = sandbox.arena};
    for (int i = 0; i < FRIT_COUNT(stages); i++)
        frit_text_print(&text, "%s", frit_show(graph, NULL, stages[i]));
    frit_graph_free(graph);
    return text.bytes;
}

static void the_locale_changes_nothing(void **state) {
    (void)state;
    const char *plain = all_stages();
    use_decimal_comma();
    assert_string_equal(all_stages(), plain);
    frit_context *context = context_for(fractions, "cpu");
    frit_set_input(context, "x", FRIT_F32, SHAPE(2), NULL, FLOATS(3, 2));
    assert_done(context, frit_run(context));
    assert_floats(frit_output_data(context, 0), 1.5f, 2468.5f);
    assert_string_equal(localeconv()->decimal_point, ",");
    frit_context_free(context);
    (void)setlocale(LC_NUMERIC, "C");
}

/* glibc never frees its copy of LOCPATH. */
const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
    return "leak:__argz_add_sep\n";
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_thread_count_obeys_quotas),
        SANDBOXED(the_thread_count_obeys_affinity),
        SANDBOXED(the_threads_of_an_idle_program_come_to_rest),
        SANDBOXED(the_locale_changes_nothing),
        SANDBOXED(floating_point_modes_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
