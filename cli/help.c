/* What --help prints. */
#include <string.h>

#include "cli.h"

enum { MARGIN = 21, WIDTH = 80 };

static const struct {
    const char *name, *arguments, *summary, *details, *examples;
} commands[COMMAND_COUNT] = {
    [RUN] = {"run", "MODEL [NAME=FILE.npy ...] [-o DIR]", "Run a model",
             "It prints a summary of each output, or with -o writes it to DIR/OUTPUT.npy.",
             "  frit run model.onnx pixels=cat.npy -o results\n"
             "  frit run model.onnx --random --shape batch=8\n"
             "  frit run model.onnx --random --json > outputs.json\n"},
    [SHOW] = {"show", "MODEL [--stage STAGE] [--dot]",
              "Print or draw a model after a stage of compiling",
              "It needs no C compiler. With --json it lists the inputs, outputs and weights.",
              "  frit show model.onnx --stage source\n"
              "  frit show model.onnx --dot | dot -Tsvg > model.svg\n"
              "  frit show model.onnx --json\n"},
    [CHECK] = {"check", "MODEL [NAME=FILE.npy ...]",
               "Compare compiled code with the reference evaluator",
               "It makes up the inputs that were not given. If the two differ, it names the first "
               "op that does and exits with 1.",
               "  frit check model.onnx --shape batch=2\n"
               "  frit check model.onnx pixels=cat.npy --tolerance 1e-5\n"},
    [PROFILE] = {"profile", "MODEL [NAME=FILE.npy ...]",
                 "Time each kernel against the machine's limits",
                 "It makes up the inputs that were not given.",
                 "  frit profile model.onnx --shape batch=8 --html profile.html\n"
                 "  frit profile model.onnx --threads 1 --runs 20 --json\n"},
    [EXPORT] = {"export", "MODEL -o DIR", "Write a model as C that needs no frit",
                "DIR gets model.c, model.h, model.weights and an example, main.c.",
                "  frit export model.onnx -o out --shape batch=1\n"
                "  frit export model.onnx -o out --target avx512,avx2,portable\n"},
    [CONVERT] = {"convert", "MODEL -o FILE", "Save a model as *.safetensors, or as *.frit",
                 "The first has the program and its weights, and the second only the program.",
                 "  frit convert model.onnx -o model.safetensors\n"},
    [OPS] = {"ops", "[--from SOURCE]", "List the ops of the text form",
             "Each has a line, with tabs between the fields.",
             "  frit ops | grep softmax\n"
             "  frit ops --from thunder --json\n"},
    [CACHE] = {"cache", "[clear]", "Show the cache of compiled code, or empty it",
               "It is in $FRIT_CACHE_DIR, by default ~/.cache/frit.",
               "  frit cache\n"
               "  frit cache clear\n"},
};

static const struct {
    const char *name, *value, *meaning;
    unsigned takers;
} options[] = {
#define OPTION(id, name, value, takers, meaning) {name, value, meaning, takers},
#include "options.def"
};

const char *command_name(command which) {
    return commands[which].name;
}

/* Fills lines, of which the first has come as far as `margin` already. */
static void print_wrapped(const char *words, int margin) {
    while ((int)strlen(words) > WIDTH - margin) {
        const char *space = memrchr(words, ' ', (size_t)(WIDTH - margin) + 1);
        printf("%.*s\n%*s", (int)(space - words), words, margin, "");
        words = space + 1;
    }
    puts(words);
}

void print_overview(void) {
    puts("frit compiles tensor programs to native code and runs them.\n\n"
         "Usage: frit COMMAND [MODEL] [OPTIONS]\n\nCommands:");
    for (command each = 0; each < COMMAND_COUNT; each++)
        printf("  %-9s%s\n", commands[each].name, commands[each].summary);
    puts("\n"
         "MODEL is an ONNX file, frit's text form (*.frit), that with its weights\n"
         "(*.safetensors), or the model.weights or model.so of an export.\n"
         "\n"
         "Examples:\n"
         "  frit run model.onnx pixels=cat.npy -o results\n"
         "  frit run model.onnx --random --shape batch=8\n"
         "  frit profile model.onnx --html profile.html\n"
         "  frit export model.onnx -o out\n"
         "\n"
         "'frit COMMAND --help' has a command's options, and 'frit --version' the version.\n"
         "Code is built by $CC (default cc) and kept in $FRIT_CACHE_DIR (~/.cache/frit).\n"
         "The exit status is 0 for success, 1 for a failure, 2 for a wrong command line.");
    finish();
}

void print_help(command which) {
    printf("Usage: frit %s %s [OPTIONS]\n\n%s.\n", commands[which].name, commands[which].arguments,
           commands[which].summary);
    print_wrapped(commands[which].details, 0);
    printf("\nExamples:\n%s\nOptions:\n", commands[which].examples);
    for (int i = 0; i < COUNT(options); i++) {
        if (!(options[i].takers >> which & 1)) continue;
        printf("%*s", MARGIN - printf("  --%s %s", options[i].name, options[i].value), "");
        print_wrapped(options[i].meaning, MARGIN);
    }
    finish();
}
