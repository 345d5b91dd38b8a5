#include "runtime/compiler.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/environment.h"
#include "runtime/threads.h"

enum {
    SMALLEST_UNIT = 8000, /* bytes of source that repay starting another compiler */
    MOST_UNITS = 32,
    LONGEST_QUOTE = 3000, /* bytes of the compiler's output in a message */
    PATIENCE = 120,       /* seconds, and one more for each BYTES_A_SECOND of source */
    BYTES_A_SECOND = 1000,
};

/* ---- Finding it ---- */

static frit_words split(frit_arena *arena, const char *text, const char *separators) {
    frit_words words = {0};
    char *rest = FRIT_COPY(arena, char, text, strlen(text) + 1);
    for (char *word; (word = strsep(&rest, separators));)
        if (*word) FRIT_PUSH(arena, &words, word);
    return words;
}

static void append_all(frit_arena *arena, frit_words *words, const char *const *more) {
    for (; *more; more++) FRIT_PUSH(arena, words, *more);
}

static bool is_executable(const char *path, struct stat *status) {
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

static const char *locate(frit_arena *arena, const char *name, struct stat *status) {
    if (strchr(name, '/')) return is_executable(name, status) ? name : NULL;
    const char *search = getenv("PATH");
    frit_words folders = split(arena, search ? search : "/usr/bin:/bin", ":");
    for (int i = 0; i < folders.count; i++) {
        const char *path = frit_format(arena, "%s/%s", folders.items[i], name);
        if (is_executable(path, status)) return path;
    }
    return NULL;
}

/* A compiler may build for the processor that it runs on, as -march=native does. */
static void print_features(frit_text *text) {
#ifdef __x86_64__
    unsigned basic = 0, more[2] = {0}, extended = 0, other;
    (void)__get_cpuid(1, &other, &other, &basic, &other);
    (void)__get_cpuid_count(7, 0, &other, &more[0], &more[1], &other);
    (void)__get_cpuid(0x80000001, &other, &other, &extended, &other);
    frit_text_print(text, " %x %x %x %x", basic, more[0], more[1], extended);
#else
    frit_text_print(text, " %lx %lx", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#endif
}

frit_compiler frit_compiler_find(frit_arena *arena, const frit_target *target) {
    const char *setting = getenv("CC");
    frit_words command = split(arena, setting ? setting : "", " \t\r\n");
    bool chosen = command.count > 0;
    if (!chosen) FRIT_PUSH(arena, &command, "cc");

    struct stat status;
    char resolved[PATH_MAX];
    const char *path = locate(arena, command.items[0], &status);
    if (!path || !realpath(path, resolved))
        frit_raise(frit_arena_error(arena), FRIT_ERROR_COMPILER,
                   "there is no C compiler \"%s\"%s: install gcc or clang (on Debian and Ubuntu, "
                   "`apt install gcc`), name one in CC, or use the slow evaluator "
                   "(--device reference)",
                   command.items[0], chosen ? ", which CC names" : "");

    append_all(arena, &command, frit_code_flags);
    append_all(arena, &command, target->compiler_flags);
    FRIT_PUSH(arena, &command, "-fPIC");
    frit_text identity = {.arena = arena};
    frit_text_print(&identity, "%s %" PRId64 " %" PRId64 ".%09ld", resolved,
                    (int64_t)status.st_size, (int64_t)status.st_mtim.tv_sec,
                    status.st_mtim.tv_nsec);
    print_features(&identity);
    for (int i = 0; i < command.count; i++) frit_text_print(&identity, " %s", command.items[i]);
    return (frit_compiler){.path = path, .command = command, .identity = identity.bytes};
}

/* ---- Running it ---- */

typedef struct job {
    frit_arena *arena;
    const frit_compiler *compiler;
    frit_words environment;
    int seconds; /* that each round of processes may take */
} job;

/* Its own temporary files go in our folder, so that killing it leaves none. */
static frit_words environment_for(frit_arena *arena, const char *folder) {
    frit_words words = {0};
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, "TMPDIR=", strlen("TMPDIR=")) != 0) FRIT_PUSH(arena, &words, *entry);
    FRIT_PUSH(arena, &words, frit_format(arena, "TMPDIR=%s", folder));
    FRIT_PUSH(arena, &words, NULL);
    return words;
}

static int seconds_for(frit_error *error, const frit_code *code) {
    size_t bytes = strlen(code->prelude);
    for (int i = 0; i < code->parts.count; i++) bytes += strlen(code->parts.items[i]);
    return frit_environment_number(error, "FRIT_COMPILER_TIMEOUT", 1, INT_MAX,
                                   PATIENCE + (int)(bytes / BYTES_A_SECOND));
}

static frit_process describe(const job *build, frit_words arguments, const char *output) {
    frit_arena *arena = build->arena;
    const frit_compiler *compiler = build->compiler;
    frit_process run = {.path = compiler->path,
                        .environment = build->environment,
                        .log = frit_format(arena, "%s.log", output)};
    for (int i = 0; i < compiler->command.count; i++)
        FRIT_PUSH(arena, &run.arguments, compiler->command.items[i]);
    append_all(arena, &run.arguments, (const char *[]){"-o", output, NULL});
    for (int i = 0; i < arguments.count; i++) FRIT_PUSH(arena, &run.arguments, arguments.items[i]);
    FRIT_PUSH(arena, &run.arguments, NULL);
    return run;
}

static void check_outcome(frit_arena *arena, const frit_process *run) {
    frit_error *error = frit_arena_error(arena);
    if (run->spawn_error)
        frit_raise(error, run->spawn_error == ENOMEM ? FRIT_ERROR_MEMORY : FRIT_ERROR_COMPILER,
                   "cannot start the C compiler %s: %s", run->path, strerror(run->spawn_error));
    if (run->status == 0) return;
    frit_bytes log = frit_file_map(arena, run->log);
    int length = log.length < LONGEST_QUOTE ? (int)log.length : LONGEST_QUOTE;
    while (length > 0 && log.data[length - 1] == '\n') length--;
    bool killed = WIFSIGNALED(run->status);
    const char *silence = killed ? "" : ", and printed nothing; is the disk of TMPDIR full?";
    frit_raise(error, FRIT_ERROR_COMPILER, "the C compiler %s %s %d%s%.*s", run->path,
               killed ? "was killed by signal" : "failed with status",
               killed ? WTERMSIG(run->status) : WEXITSTATUS(run->status), length ? ":\n" : silence,
               length, log.data);
}

static void run_all(const job *build, frit_process *runs, int count) {
    frit_error *error = frit_arena_error(build->arena);
    frit_ending ending =
        frit_processes_run(runs, count, build->compiler->interrupt, build->seconds);
    if (ending == FRIT_INTERRUPTED)
        frit_raise(error, FRIT_ERROR_COMPILER, "compiling was interrupted");
    if (ending == FRIT_TIMED_OUT)
        frit_raise(error, FRIT_ERROR_COMPILER,
                   "the C compiler %s was stopped after %d s; FRIT_COMPILER_TIMEOUT can give it "
                   "longer",
                   build->compiler->path, build->seconds);
    for (int i = 0; i < count; i++) check_outcome(build->arena, &runs[i]);
}

/* ---- Translation units ---- */

typedef struct part {
    int index, unit;
    size_t length;
} part;

typedef FRIT_LIST(part) part_list;

static size_t total_length(part_list parts) {
    size_t total = 0;
    for (int i = 0; i < parts.count; i++) total += parts.items[i].length;
    return total;
}

static int longest_first(const void *a, const void *b) {
    const part *left = a, *right = b;
    if (left->length != right->length) return left->length < right->length ? 1 : -1;
    return left->index - right->index;
}

static int in_order(const void *a, const void *b) {
    return ((const part *)a)->index - ((const part *)b)->index;
}

/* Gives each part, longest first, to the unit that has least so far. Returns how many units. */
static int deal(part_list list) {
    part *parts = list.items;
    int count = list.count;
    if (!count) return 0;
    size_t total = total_length(list), loads[MOST_UNITS] = {0};
    int units = 1, processors = frit_usable_processors();
    while (units < processors && units < count && units < MOST_UNITS &&
           total / (units + 1) >= SMALLEST_UNIT)
        units++;
    qsort(parts, count, sizeof *parts, longest_first);
    for (int i = 0; i < count; i++) {
        for (int unit = 0; unit < units; unit++)
            if (loads[unit] < loads[parts[i].unit]) parts[i].unit = unit;
        loads[parts[i].unit] += parts[i].length;
    }
    qsort(parts, count, sizeof *parts, in_order);
    return units;
}

/* A source file, and the flag that overrides the usual ones for it, if any. */
typedef struct source {
    const char *path, *flag;
} source;

typedef FRIT_LIST(source) unit_list;

static void write_unit(frit_error *error, const char *path, const frit_code *code, part_list parts,
                       int number) {
    FILE *file = fopen(path, "we");
    if (!file) frit_raise_file(error, "write", path);
    bool written = fputs(code->prelude, file) >= 0;
    for (int i = 0; written && i < parts.count; i++)
        if (parts.items[i].unit == number)
            written = fputs(code->parts.items[parts.items[i].index], file) >= 0;
    if (fclose(file) != 0 || !written) frit_raise_file(error, "write", path);
}

static part_list parts_that(frit_arena *arena, const frit_code *code, const bool *runs_once,
                            bool wanted) {
    part_list parts = {0};
    for (int i = 0; i < code->parts.count; i++)
        if ((runs_once && runs_once[i]) == wanted)
            FRIT_PUSH(arena, &parts, (part){.index = i, .length = strlen(code->parts.items[i])});
    return parts;
}

/* What runs only once is not worth the time of the full optimizer, if there is much of it. */
static unit_list write_units(frit_arena *arena, const frit_code *code, const char *folder) {
    bool apart = total_length(parts_that(arena, code, code->runs_once, true)) >= SMALLEST_UNIT;
    unit_list units = {0};
    for (int once = 0; once <= apart; once++) {
        part_list parts = parts_that(arena, code, apart ? code->runs_once : NULL, once);
        for (int number = 0, count = deal(parts); number < count; number++) {
            const char *path = frit_format(arena, "%s/unit%d.c", folder, units.count);
            write_unit(frit_arena_error(arena), path, code, parts, number);
            FRIT_PUSH(arena, &units, (source){path, once ? "-O1" : NULL});
        }
    }
    return units;
}

/* Gives what the linker needs: objects, or the source if there is only one unit. */
static frit_words compile_units(const job *build, unit_list units) {
    frit_arena *arena = build->arena;
    frit_words objects = {0};
    if (units.count == 1) {
        FRIT_PUSH(arena, &objects, units.items[0].path);
        return objects;
    }
    frit_process *runs = FRIT_NEW(arena, frit_process, units.count);
    for (int i = 0; i < units.count; i++) {
        frit_words arguments = {0};
        append_all(arena, &arguments,
                   (const char *[]){"-c", units.items[i].path, units.items[i].flag, NULL});
        FRIT_PUSH(arena, &objects, frit_format(arena, "%s.o", units.items[i].path));
        runs[i] = describe(build, arguments, objects.items[i]);
    }
    run_all(build, runs, units.count);
    return objects;
}

bool frit_is_whole_library(frit_bytes file) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (file.length < sizeof header || memcmp(file.data, ELFMAG, SELFMAG) != 0) return false;
    memcpy(&header, file.data, sizeof header);
    if (header.e_phoff > file.length ||
        header.e_phnum * sizeof segment > file.length - header.e_phoff)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        memcpy(&segment, file.data + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_offset > file.length || segment.p_filesz > file.length - segment.p_offset)
            return false;
    }
    return true;
}

/* A host that ignores SIGCHLD gets no status, and then only the file shows a failure. */
const char *frit_compiler_build(frit_arena *arena, const frit_compiler *compiler,
                                const frit_code *code, const char *folder, const char *name) {
    frit_error *error = frit_arena_error(arena);
    job build = {arena, compiler, environment_for(arena, folder), seconds_for(error, code)};
    frit_words arguments = compile_units(&build, write_units(arena, code, folder));
    append_all(arena, &arguments, (const char *[]){"-shared", "-lm", NULL});
    const char *library = frit_format(arena, "%s/%s", folder, name);
    frit_process link = describe(&build, arguments, library);
    run_all(&build, &link, 1);
    if (access(library, F_OK) != 0 || !frit_is_whole_library(frit_file_map(arena, library)))
        frit_raise(error, FRIT_ERROR_COMPILER,
                   "the C compiler %s wrote no library, or only part of one", compiler->path);
    return library;
}
