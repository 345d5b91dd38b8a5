/* The `frit` command. It uses the public API alone, and any failure ends the process. */
#ifndef FRIT_CLI_CLI_H
#define FRIT_CLI_CLI_H

#include <stdbool.h>
#include <stdio.h>

#include "frit/frit.h"
#include "frit/npy.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* ---- support.c ---- */

PRINTF_LIKE _Noreturn void fail(const char *format, ...);       /* exits with 1 */
PRINTF_LIKE _Noreturn void fail_usage(const char *format, ...); /* exits with 2 */

/* Exits with 0, unless standard output could not be written. */
_Noreturn void finish(void);

/* These never return NULL. */
void *allocated(void *pointer);
void *allocate(size_t count, size_t size);
PRINTF_LIKE char *format_text(const char *format, ...);

/* Prints a name from a model, with its control characters escaped. */
void print_name(FILE *stream, const char *name);

/* Prints it to standard output as a JSON string. If it is not UTF-8, its bytes past ASCII become
 * \xHH. */
void print_json_string(const char *string);

void save_text(const char *text, const char *path);

int64_t element_count(int rank, const int64_t *shape); /* INT64_MAX if it is more */

static inline bool is_complex(frit_dtype dtype) {
    return dtype == FRIT_C64 || dtype == FRIT_C128;
}

/* Whether it is a bool or an integer. */
static inline bool is_whole(frit_dtype dtype) {
    return dtype <= FRIT_U64 || (dtype >= FRIT_I4 && dtype <= FRIT_U2);
}

static inline bool is_for_storage(frit_dtype dtype) {
    return dtype >= FRIT_F8E4M3;
}

/* ---- progress.c ---- */

/* Once the command has run for a second, a terminal shows what it is doing. With NULL it shows
 * nothing, which must be so whenever anything else is printed. Returns the last activity. */
const char *show_progress(const char *activity);

/* ---- signals.c ---- */

/* Before any other call of atexit(), so that those run before the signal ends the process. */
void watch_signals(frit_options *options);
bool is_asked_to_end(void);

/* ---- help.c ---- */

typedef enum command {
    RUN,
    SHOW,
    CHECK,
    PROFILE,
    EXPORT,
    CONVERT,
    OPS,
    CACHE,
    COMMAND_COUNT
} command;

enum {
    RUNNING = 1 << RUN | 1 << CHECK | 1 << PROFILE,
    COMPILING = RUNNING | 1 << SHOW | 1 << EXPORT,
    ANY = (1 << COMMAND_COUNT) - 1,
};

const char *command_name(command which);
_Noreturn void print_overview(void);
_Noreturn void print_help(command which);

/* ---- arguments.c ---- */

typedef struct request {
    command command;
    const char *model;
    char **inputs; /* each NAME=FILE */
    int input_count;
    frit_options *options;
    const char *destination; /* the folder of run or export, or the file of convert */
    char *targets;           /* joined by commas; or NULL */
    const char *stage, *source, *trace, *page;
    int runs; /* 0 for the default */
    bool random, json, dot, clears;
    double tolerance; /* negative for the default */
} request;

request parse_arguments(int count, char **arguments);

/* ---- inputs.c ---- */

/* An input comes from a file, or else is made up. */
typedef struct input {
    frit_npy *file;
    void *data;     /* made up, or a copy of the file's for the program to write; or NULL */
    int64_t *shape; /* of `data` */
} input;

/* Both return or take an item for each of the graph's inputs. Reading comes before compiling, so
 * that a wrong name or file is refused at once. */
input *read_inputs(const request *asked, const frit_graph *graph);
void bind_inputs(frit_context *context, const frit_graph *graph, input *inputs);
void free_inputs(input *inputs, int count);

/* ---- run.c ---- */

void run(const request *asked, const frit_graph *graph, frit_context *context, const input *inputs);

/* ---- cache.c ---- */

void manage_cache(const request *asked);

/* ---- interface.c ---- */

void print_interface(const frit_graph *graph); /* as JSON */

/* ---- ops.c ---- */

void list_ops(bool json);
void list_spellings(const char *source, bool json);

/* ---- summary.c and save.c ---- */

typedef struct output {
    const char *name;
    frit_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data;
} output;

/* An output whole if `file` is NULL, and otherwise where it went. */
void print_summary(const output *result, const char *file);
void print_json_output(const output *result, const char *file);

/* Returns the path of each file, and the list, to be freed. */
char **save_outputs(const output *results, int count, const char *folder);

#endif
