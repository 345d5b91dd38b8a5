/* The differential test: random graphs, compiled in many ways and held against the evaluator. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "search.h"

static const char usage[] =
    "differential [--seed FIRST] [--count N] [--print]\n"
    "             [--target NAME [--strict] [--off OPTIMIZATION]... [--cut VALUE]]\n"
    "\n"
    "Without --target, each batch of seeds gets the next of all targets and settings.\n"
    "The targets `cuda` and `opencl` run on those devices.\n"
    "The target `reference` runs the evaluator, and so tests only the test.\n"
    "--cut keeps each graph up to the value of that number; --print only prints the graphs.\n";

enum {
    BATCH = 12,      /* seeds in one program */
    FULL_PASSES = 4, /* over all the settings, under FRIT_TEST_FULL; otherwise there is one */
    GPU_TURNS = 2,   /* for a GPU, which has one pass under FRIT_TEST_FULL */
    MOST_FAILURES = 5,
    ALL_OFF = (1 << FRIT_OPTIMIZATION_COUNT) - 1,
    /* In percent: beyond these, the graphs would prove too little. */
    MOST_UNKNOWN = 5,
    MOST_NAN = 10,
    ENOUGH_OUTPUTS = 500, /* to judge those shares by */
};

typedef struct rota {
    frit_settings settings[2 * FRIT_OPTIMIZATION_COUNT + 16];
    int count;
} rota;

typedef struct request {
    trial trial; /* its target is NULL unless one was chosen */
    bool print;
} request;

/* ---- Arguments ---- */

static _Noreturn void refuse(const char *argument) {
    (void)fprintf(stderr, "cannot use %s\n\n%s", argument, usage);
    exit(2);
}

static int read_number(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > 1000000000) refuse(text);
    return (int)number;
}

static unsigned read_optimization(const char *name) {
    for (frit_optimization each = 0; each < FRIT_OPTIMIZATION_COUNT; each++)
        if (strcmp(name, optimization_name(each)) == 0) return 1U << each;
    refuse(name);
}

static void read_target(trial *t, const char *name) {
    t->reference = strcmp(name, "reference") == 0;
    bool native = t->reference || strcmp(name, "native") == 0;
    t->settings.target = native                        ? frit_target_native()
                         : strcmp(name, "cuda") == 0   ? &frit_cuda_target
                         : strcmp(name, "opencl") == 0 ? &frit_opencl_target
                                                       : frit_target_named(name);
    if (!t->settings.target) refuse(name);
}

static request read_arguments(int count, char **arguments) {
    static const struct option options[] = {
        {"seed", true, NULL, 's'},   {"count", true, NULL, 'n'},
        {"cut", true, NULL, 'c'},    {"target", true, NULL, 't'},
        {"off", true, NULL, 'o'},    {"strict", false, NULL, 'x'},
        {"print", false, NULL, 'p'}, {0}};
    request r = {.trial = {.cut = UNCUT}};
    for (int letter; (letter = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        switch (letter) {
        case 's': r.trial.first_seed = read_number(optarg); break;
        case 'n': r.trial.seed_count = read_number(optarg); break;
        case 'c': r.trial.cut = read_number(optarg); break;
        case 't': read_target(&r.trial, optarg); break;
        case 'o': r.trial.settings.disabled |= read_optimization(optarg); break;
        case 'x': r.trial.settings.strict = true; break;
        case 'p': r.print = true; break;
        default: refuse("that option");
        }
    }
    if (optind < count) refuse(arguments[optind]);
    bool has_settings = r.trial.settings.strict || r.trial.settings.disabled;
    if (has_settings && !r.trial.settings.target) refuse("--strict or --off without --target");
    return r;
}

/* ---- Settings ---- */

static void add_turn(rota *r, const frit_target *target, bool strict, unsigned disabled) {
    r->settings[r->count++] =
        (frit_settings){.target = target, .strict = strict, .disabled = disabled};
}

/* Every target with all optimizations on, strict and not; and the native one with each off, and
 * all. Those take turns at being strict. */
static rota all_settings(int pass) {
    rota r = {.count = 0};
    const frit_target *native = frit_target_native();
    for (int i = 0; i < frit_target_count; i++) {
        if (reach_of(&frit_targets[i]) == REACH_NONE) continue;
        add_turn(&r, &frit_targets[i], false, 0);
        if (reach_of(&frit_targets[i]) != REACH_COMPILED) add_turn(&r, &frit_targets[i], true, 0);
    }
    for (int each = 0; each < FRIT_OPTIMIZATION_COUNT; each++)
        add_turn(&r, native, (each + pass) % 2, 1U << each);
    add_turn(&r, native, pass % 2 == 0, ALL_OFF);
    add_turn(&r, native, false, 0);
    return r;
}

static void announce(const trial *t) {
    static const char *const notes[] = {[REACH_NATIVE] = "",
                                        [REACH_EMULATED] = "  (under qemu)",
                                        [REACH_COMPILED] =
                                            "  (compiled but NOT RUN: this processor lacks it)",
                                        [REACH_NONE] = "  (for another architecture)"};
    print_arguments(t);
    printf("%s\n", notes[reach_of(t->settings.target)]);
}

static bool report(const findings *found) {
    tally t = found->answers;
    if (t.outputs == 0) return true;
    double unknown = 100 * t.unknown / t.outputs, nan = 100 * t.nan / t.outputs;
    double exact = 100 * t.exact / t.outputs;
    printf("%.0f outputs: %.1f%% exact, %.1f%% bounded, %.1f%% NaN, %.1f%% unknown; %d faults\n",
           t.outputs, exact, 100 - exact - nan - unknown, nan, unknown, found->faults);
    bool telling = t.outputs < ENOUGH_OUTPUTS || (unknown <= MOST_UNKNOWN && nan <= MOST_NAN);
    if (!telling) printf("FAILED: too much is unknown or NaN\n");
    return telling;
}

int main(int count, char **arguments) {
    request asked = read_arguments(count, arguments);
    bool on_gpu = asked.trial.settings.target && frit_target_is_gpu(asked.trial.settings.target);
    int turns = all_settings(0).count, left = asked.trial.seed_count;
    if (left == 0 && on_gpu) left = BATCH * (getenv("FRIT_TEST_FULL") ? turns : GPU_TURNS);
    if (left == 0) left = BATCH * turns * (getenv("FRIT_TEST_FULL") ? FULL_PASSES : 1);

    if (asked.trial.settings.target == &frit_opencl_target && !has_nvrtc())
        printf("NVRTC is not installed, so the CUDA source of these graphs is NOT BUILT\n");

    findings found = {0};
    int failures = 0;
    trial t = asked.trial;
    for (int turn = 0; left > 0 && failures < MOST_FAILURES; turn++) {
        if (!asked.trial.settings.target)
            t.settings = all_settings(turn / turns).settings[turn % turns];
        t.seed_count = asked.print ? 1 : left < BATCH ? left : BATCH;
        if (asked.print) {
            print_program(t);
        } else {
            announce(&t);
            failures += !search_trial(t, &found);
        }
        t.first_seed += t.seed_count;
        left -= t.seed_count;
    }
    return report(&found) && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
