/* From the command line to a request. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const char help[] =
    "frit compiles tensor programs to native code and runs them.\n"
    "\n"
    "Usage:\n"
    "  frit run MODEL [NAME=FILE.npy ...] [-o DIR]  run it, and summarize or save its outputs\n"
    "  frit show MODEL [--stage STAGE]              print it after a stage of compiling\n"
    "  frit check MODEL [NAME=FILE.npy ...]         compare compiled code with the evaluator\n"
    "  frit profile MODEL [NAME=FILE.npy ...]       time each kernel against the machine's limits\n"
    "  frit export MODEL -o DIR                     write it as C that needs no frit\n"
    "  frit convert MODEL -o FILE                   save it as *.safetensors, or as *.frit\n"
    "  frit ops [--from SOURCE]                     list the ops of the text form\n"
    "  frit cache [clear] [--json]                  show the cache of compiled code, or empty it\n"
    "\n"
    "MODEL is an ONNX file, frit's text form (*.frit), or that with its weights (*.safetensors);\n"
    "or the model.weights or model.so of an export.\n"
    "\n"
    "Compiling (run, show, check, profile, export):\n"
    "  --shape NAME=SIZE  fix a symbolic extent, such as batch=8; may be repeated\n"
    "  --limit NAME=SIZE  state a symbolic extent's largest size; may be repeated\n"
    "  --strict           round every multiplication and addition on its own\n"
    "  --tf32             let cuBLASLt and cuDNN round float32 factors to TF32\n"
    "  --target TARGET    native (default), avx512, avx2, neon, portable or portable512; may\n"
    "                     be repeated, or be a list such as avx2,portable, to have the best\n"
    "  --disable NAME     switch an optimization off: simplify, winograd, inline, join, rows,\n"
    "                     split, layout, prepare, tile, vectorize, reuse or libraries;\n"
    "                     may be repeated\n"
    "  --device DEVICE    cpu (default), cuda, opencl; or reference: slow, but needs no compiler\n"
    "Running (run, check, profile):\n"
    "  --random           make up the inputs that were not given, as check and profile do\n"
    "  --threads COUNT    by default $FRIT_THREADS, or else every processor\n"
    "For one command:\n"
    "  -o, --output DIR   run: write each output to DIR/OUTPUT.npy\n"
    "  --stage STAGE      show: graph (default), decomposed, simplified, plan, kernels or source\n"
    "  --tolerance ERROR  check: the error allowed, relative to a tensor's largest value\n"
    "  --runs COUNT       profile: how many runs to time; by default a second's worth\n"
    "  --trace FILE       profile: also write a trace for Perfetto, as JSON\n"
    "  --prefix NAME      export: what its names start with, in place of model\n"
    "  --shared           export: also build model.so, which frit loads with no compiler\n"
    "  --from SOURCE      ops: spell those of thunder, tenferro, burn-base, burn-float or tvm\n"
    "Others:\n"
    "  -h, --help         print this text\n"
    "  --version          print frit's version\n"
    "\n"
    "Examples:\n"
    "  frit run model.onnx pixels=cat.npy -o results\n"
    "  frit run model.onnx --random --shape batch=8\n"
    "  frit show model.onnx --stage source\n"
    "  frit export model.onnx -o out --target avx512,avx2,portable\n"
    "\n"
    "Code is built by $CC (default cc) and kept in $FRIT_CACHE_DIR (default ~/.cache/frit).\n"
    "The exit status is 0 for success, 1 for a failure and 2 for a wrong command line.\n";

static const char *const commands[] = {
    [RUN] = "run",       [SHOW] = "show",       [CHECK] = "check", [PROFILE] = "profile",
    [EXPORT] = "export", [CONVERT] = "convert", [OPS] = "ops",     [CACHE] = "cache"};

enum { MOST_RUNS = 1000 };

enum {
    RUNNING = 1 << RUN | 1 << CHECK | 1 << PROFILE,
    COMPILING = RUNNING | 1 << SHOW | 1 << EXPORT,
    ANY = COMPILING | 1 << CONVERT | 1 << OPS | 1 << CACHE,
};

/* An option's id, name, argument, and the commands that take it. */
#define OPTIONS(X)                                                                                 \
    X(DEVICE, "device", required_argument, RUNNING | 1 << SHOW)                                    \
    X(DISABLE, "disable", required_argument, COMPILING)                                            \
    X(FROM, "from", required_argument, 1 << OPS)                                                   \
    X(HELP, "help", no_argument, ANY)                                                              \
    X(JSON, "json", no_argument, 1 << CACHE)                                                       \
    X(LIMIT, "limit", required_argument, COMPILING)                                                \
    X(OUTPUT, "output", required_argument, 1 << RUN | 1 << EXPORT | 1 << CONVERT)                  \
    X(PREFIX, "prefix", required_argument, 1 << EXPORT)                                            \
    X(RANDOM, "random", no_argument, RUNNING)                                                      \
    X(RUNS, "runs", required_argument, 1 << PROFILE)                                               \
    X(SHAPE, "shape", required_argument, COMPILING)                                                \
    X(SHARED, "shared", no_argument, 1 << EXPORT)                                                  \
    X(STAGE, "stage", required_argument, 1 << SHOW)                                                \
    X(STRICT, "strict", no_argument, COMPILING)                                                    \
    X(TARGET, "target", required_argument, COMPILING)                                              \
    X(TF32, "tf32", no_argument, COMPILING)                                                        \
    X(THREADS, "threads", required_argument, RUNNING)                                              \
    X(TOLERANCE, "tolerance", required_argument, 1 << CHECK)                                       \
    X(TRACE, "trace", required_argument, 1 << PROFILE)                                             \
    X(VERSION, "version", no_argument, ANY)

#define AS_ID(id, name, argument, takers) id,
#define AS_LONG_OPTION(id, name, argument, takers) {name, argument, NULL, id},
#define AS_TAKERS(id, name, argument, takers) takers,

typedef enum option_id { OPTIONS(AS_ID) OPTION_COUNT } option_id;
static const struct option long_options[OPTION_COUNT + 1] = {OPTIONS(AS_LONG_OPTION)};
static const unsigned option_takers[OPTION_COUNT] = {OPTIONS(AS_TAKERS)};

static int64_t parse_count(const char *option, const char *text, int64_t most) {
    char *end;
    errno = 0;
    long long count = strtoll(text, &end, 10);
    if (end == text || *end || count < 0)
        fail_usage("--%s needs a whole number of 0 or more, not '%s'", option, text);
    if (errno || count > most) fail_usage("%s is too large for --%s", text, option);
    return count;
}

static double parse_tolerance(const char *text) {
    char *end;
    double tolerance = strtod(text, &end);
    if (end == text || *end || !isfinite(tolerance) || tolerance < 0)
        fail_usage("--tolerance needs a number of 0 or more, not '%s'", text);
    return tolerance;
}

/* Leaves NAME alone in `binding`, and returns SIZE. */
static int64_t cut_size(const char *option, char *binding) {
    char *equals = strrchr(binding, '=');
    if (!equals || equals == binding) fail_usage("--%s needs NAME=SIZE, not '%s'", option, binding);
    *equals = '\0';
    return parse_count(option, equals + 1, INT64_MAX);
}

static void add_targets(request *asked, const char *more) {
    char *earlier = asked->targets;
    asked->targets = earlier ? format_text("%s,%s", earlier, more) : format_text("%s", more);
    free(earlier);
    frit_options_set_target(asked->options, asked->targets);
}

static void apply_option(request *asked, option_id id, char *value) {
    switch (id) {
    case DEVICE: frit_options_set_device(asked->options, value); break;
    case DISABLE: frit_options_disable(asked->options, value); break;
    case FROM: asked->source = value; break;
    case HELP: fputs(help, stdout); finish();
    case JSON: asked->json = true; break;
    case LIMIT: frit_options_limit(asked->options, value, cut_size("limit", value)); break;
    case OUTPUT: asked->destination = value; break;
    case PREFIX: frit_options_set_prefix(asked->options, value); break;
    case RANDOM: asked->random = true; break;
    case RUNS: asked->runs = (int)parse_count("runs", value, MOST_RUNS); break;
    case SHAPE: frit_options_bind(asked->options, value, cut_size("shape", value)); break;
    case SHARED: frit_options_set_shared(asked->options, true); break;
    case STAGE: asked->stage = value; break;
    case STRICT: frit_options_set_strict(asked->options, true); break;
    case TF32: frit_options_set_tf32(asked->options, true); break;
    case TARGET: add_targets(asked, value); break;
    case THREADS:
        frit_options_set_threads(asked->options, (int)parse_count("threads", value, INT_MAX));
        break;
    case TOLERANCE: asked->tolerance = parse_tolerance(value); break;
    case TRACE: asked->trace = value; break;
    case VERSION: printf("frit %s\n", frit_version()); finish();
    case OPTION_COUNT: break;
    }
    if (*frit_options_error(asked->options)) fail_usage("%s", frit_options_error(asked->options));
}

/* getopt_long() takes any unique prefix, which a later option could make mean something else. */
static void refuse_abbreviation(const char *word, const char *name) {
    int length = (int)strcspn(word, "=");
    if (length != (int)strlen(name) + 2)
        fail_usage("unknown option %.*s; write --%s in full", length, word, name);
}

/* Returns a bit for each option that was given, and leaves the other words from `optind` on. */
static unsigned parse_options(request *asked, int count, char **arguments) {
    unsigned given = 0;
    for (;;) {
        int index = -1, code = getopt_long(count, arguments, ":ho:", long_options, &index);
        if (code == -1) return given;
        if (code == ':') fail_usage("%s needs a value", arguments[optind - 1]);
        if (code == '?' && optopt > OPTION_COUNT) fail_usage("unknown option -%c", optopt);
        if (code == '?') fail_usage("unknown option %s", arguments[optind - 1]);
        if (index >= 0)
            refuse_abbreviation(arguments[optind - 1 - (optarg == arguments[optind - 1])],
                                long_options[index].name);
        option_id id = code == 'h' ? HELP : code == 'o' ? OUTPUT : (option_id)code;
        apply_option(asked, id, optarg);
        given |= 1U << id;
    }
}

static command command_named(const char *name) {
    for (int i = 0; i < COUNT(commands); i++)
        if (strcmp(commands[i], name) == 0) return (command)i;
    fail_usage("unknown command '%s'; the commands are run, show, check, profile, export, convert, "
               "ops and cache",
               name);
}

static void parse_words(request *asked, int count, char **words) {
    const char *name = commands[asked->command];
    if (asked->command == CACHE) {
        asked->clears = count && strcmp(*words, "clear") == 0;
        words += asked->clears;
        count -= asked->clears;
    } else if (asked->command != OPS) {
        if (!count) fail_usage("%s needs a MODEL", name);
        asked->model = *words++;
        count--;
    }
    for (int i = 0; i < count; i++) {
        if (!(RUNNING >> asked->command & 1)) fail_usage("%s does not take '%s'", name, words[i]);
        if (!strchr(words[i], '=')) fail_usage("an input is NAME=FILE.npy, not '%s'", words[i]);
    }
    asked->inputs = words;
    asked->input_count = count;
}

request parse_arguments(int count, char **arguments) {
    request asked = {.options = allocated(frit_options_new()), .stage = "graph", .tolerance = -1};
    unsigned given = parse_options(&asked, count, arguments);
    if (optind >= count)
        fail_usage("a command is needed: run, show, check, profile, export, convert, ops or cache");
    asked.command = command_named(arguments[optind]);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (given >> id & 1 && !(option_takers[id] >> asked.command & 1))
            fail_usage("%s does not take --%s", commands[asked.command], long_options[id].name);
    if (asked.command == CONVERT && (!asked.destination || !*asked.destination))
        fail_usage("convert needs -o FILE");
    if (asked.command == EXPORT && !asked.destination) fail_usage("export needs -o DIR");
    if (asked.destination && !*asked.destination) fail_usage("-o needs the name of a folder");
    if (asked.trace && !*asked.trace) fail_usage("--trace needs the name of a file");
    parse_words(&asked, count - optind - 1, arguments + optind + 1);
    asked.random |= asked.command == CHECK || asked.command == PROFILE;
    return asked;
}
