/* From the command line to a request. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { MOST_RUNS = 1000 };

typedef enum option_id {
#define OPTION(id, name, value, takers, meaning) id,
#include "options.def"
    OPTION_COUNT
} option_id;

static const struct option long_options[OPTION_COUNT + 1] = {
#define OPTION(id, name, value, takers, meaning)                                                   \
    {name, sizeof(value) > 1 ? required_argument : no_argument, NULL, id},
#include "options.def"
};

static const unsigned option_takers[OPTION_COUNT] = {
#define OPTION(id, name, value, takers, meaning) takers,
#include "options.def"
};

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
    case DOT: asked->dot = true; break;
    case FROM: asked->source = value; break;
    case HTML: asked->page = value; break;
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
    case HELP:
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

/* getopt_long() leaves in `optopt` the id of a long option that it knows, or the byte of a short
 * one. Only for a long one is `word` sure to be the one at fault. */
static _Noreturn void refuse_option(const char *word) {
    unsigned char byte = (unsigned char)optopt;
    if (!byte) fail_usage("unknown option %s", word);
    if (byte < OPTION_COUNT) fail_usage("--%s takes no value", long_options[byte].name);
    fail_usage(isascii(byte) ? "unknown option -%c" : "unknown option -\\x%02x", byte);
}

/* Returns a bit for each option that was given, and leaves the other words from `optind` on. */
static unsigned parse_options(request *asked, int count, char **arguments) {
    unsigned given = 0;
    unsetenv("POSIXLY_CORRECT"); /* which would end the options at the command's name */
    for (;;) {
        int index = -1, code = getopt_long(count, arguments, ":ho:", long_options, &index);
        if (code == -1) return given;
        if (code == ':') fail_usage("%s needs a value", arguments[optind - 1]);
        if (code == '?') refuse_option(arguments[optind - 1]);
        if (index >= 0)
            refuse_abbreviation(arguments[optind - 1 - (optarg == arguments[optind - 1])],
                                long_options[index].name);
        option_id id = code == 'h' ? HELP : code == 'o' ? OUTPUT : (option_id)code;
        apply_option(asked, id, optarg);
        given |= 1U << id;
    }
}

static const char *list_commands(void) {
    static char list[128];
    char *end = list;
    for (command each = 0; each < COMMAND_COUNT; each++)
        end = stpcpy(stpcpy(end, each ? ", " : ""), command_name(each));
    return list;
}

static command command_named(const char *name) {
    for (command each = 0; each < COMMAND_COUNT; each++)
        if (strcmp(command_name(each), name) == 0) return each;
    fail_usage("unknown command '%s'; the commands are %s", name, list_commands());
}

static void parse_words(request *asked, int count, char **words) {
    const char *name = command_name(asked->command);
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

static void check_options(const request *asked, unsigned given) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if (given >> id & 1 && !(option_takers[id] >> asked->command & 1))
            fail_usage("%s does not take --%s", command_name(asked->command),
                       long_options[id].name);
    if (asked->command == CONVERT && (!asked->destination || !*asked->destination))
        fail_usage("convert needs -o FILE");
    if (asked->command == EXPORT && !asked->destination) fail_usage("export needs -o DIR");
    if (asked->destination && !*asked->destination) fail_usage("-o needs the name of a folder");
    if (asked->trace && !*asked->trace) fail_usage("--trace needs the name of a file");
    if (asked->page && !*asked->page) fail_usage("--html needs the name of a file");
    if (asked->command == SHOW && asked->json && given != 1U << JSON)
        fail_usage("show --json describes the model as it is stored, and takes no other option");
}

/* The library knows the stages, and an empty graph lets it judge one before any model is read. */
static void check_stage(const request *asked) {
    frit_graph *empty = allocated(frit_graph_new());
    (asked->dot ? frit_draw : frit_show)(empty, NULL, asked->stage);
    if (frit_graph_status(empty) == FRIT_ERROR_ARGUMENT) fail_usage("%s", frit_graph_error(empty));
    frit_graph_free(empty);
}

request parse_arguments(int count, char **arguments) {
    request asked = {.options = allocated(frit_options_new()), .tolerance = -1};
    unsigned given = parse_options(&asked, count, arguments);
    if (optind < count && strcmp(arguments[optind], "help") == 0) given |= 1U << HELP, optind++;
    if (optind >= count && given >> HELP & 1) print_overview();
    if (optind >= count) fail_usage("a command is needed: %s", list_commands());
    asked.command = command_named(arguments[optind]);
    if (given >> HELP & 1) print_help(asked.command);
    check_options(&asked, given);
    parse_words(&asked, count - optind - 1, arguments + optind + 1);
    if (asked.stage) check_stage(&asked);
    if (!asked.stage) asked.stage = asked.dot ? "plan" : "graph";
    asked.random |= asked.command == CHECK || asked.command == PROFILE;
    return asked;
}
