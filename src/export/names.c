/* Users' text in generated C, and the templates that it goes into. */
#include <inttypes.h>
#include <string.h>

#include "export/shipment.h"
#include "runtime/message.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "0123456789_"

enum { LONGEST_WORD = 64 };

/* The keywords of C and C++, and the macros in lower case that compilers and systems define. */
static const char reserved[] =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch cdecl char "
    "class"
    " co_await co_return co_yield compl complex concept const const_cast consteval constexpr"
    " constinit continue contract_assert decltype default delete do double dynamic_cast else enum"
    " environ errno explicit export extern false far float for friend goto hyper i386 if imaginary"
    " inline int interface linux long math_errhandling mips mutable namespace near new noexcept"
    " noreturn not not_eq nullptr operator or or_eq pascal private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof small sparc static"
    " static_assert static_cast stderr stdin stdout struct sun switch template this thread_local"
    " throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual"
    " void volatile while xor xor_eq ";

/* toupper() and tolower() would follow the locale. */
static const char *in_case(frit_arena *arena, const char *word, bool upper) {
    char *copy = FRIT_COPY(arena, char, word, strlen(word) + 1);
    for (char *at = copy; *at; at++)
        if (strchr(LETTERS, *at)) *at = (char)(upper ? *at & ~32 : *at | 32);
    return copy;
}

const char *frit_export_prefix(frit_arena *arena, const char *prefix) {
    size_t length = strlen(prefix);
    bool is_word = strspn(prefix, LETTERS) && !prefix[strspn(prefix, WORD)];
    if (!is_word || length > LONGEST_WORD)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT,
                   "a prefix is a letter and then letters, digits or _, at most %d in all; not %s",
                   LONGEST_WORD, frit_quoted(arena, prefix));
    while (prefix[length - 1] == '_') length--;
    prefix = frit_format(arena, "%.*s", (int)length, prefix);
    if (strncmp(in_case(arena, frit_format(arena, "%s_", prefix), false), "frit_", 5) == 0)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT,
                   "names that start with frit_ are frit's own, so the prefix cannot be %s",
                   frit_quoted(arena, prefix));
    return prefix;
}

/* The runs of letters and digits, joined by single underscores. */
static const char *plain_word(frit_arena *arena, const char *name) {
    static const char kept[] = LETTERS "0123456789";
    frit_text word = {.arena = arena};
    while (*(name += strcspn(name, kept)) && word.length < LONGEST_WORD) {
        size_t length = strspn(name, kept);
        frit_text_print(&word, "%s%.*s", word.length ? "_" : "",
                        length < LONGEST_WORD ? (int)length : LONGEST_WORD, name);
        name += length;
    }
    return in_case(arena, frit_text_string(&word), false);
}

const char *frit_c_identifier(frit_table *taken, const char *name, const char *stem) {
    frit_arena *arena = taken->arena;
    const char *word = plain_word(arena, name), *last = strrchr(word, '_');
    if (!strspn(word, LETTERS)) word = frit_format(arena, "%s%s%s", stem, *word ? "_" : "", word);
    bool is_reserved =
        strstr(reserved, frit_format(arena, " %s ", word)) || (last && strcmp(last, "_t") == 0);
    const char *identifier = is_reserved ? frit_format(arena, "%s_", word) : word;
    for (int number = 2; frit_table_find_name(taken, identifier); number++)
        identifier = frit_format(arena, "%s_%d", word, number);
    frit_table_put_name(taken, identifier, identifier);
    return identifier;
}

/* No two characters that are left can start or end a comment, or make a trigraph. */
static const char *escaped(frit_arena *arena, const char *text, const char *backslashed) {
    frit_text made = {.arena = arena};
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at, before = at > text ? (unsigned char)at[-1] : 0;
        bool pairs =
            (byte == '/' && (before == '*' || at[1] == '*')) || (byte == '?' && before == '?');
        if (byte < ' ' || byte > '~' || pairs) {
            frit_text_print(&made, "\\%03o", byte);
        } else {
            frit_text_print(&made, "%s%c", strchr(backslashed, byte) ? "\\" : "", byte);
        }
    }
    return frit_text_string(&made);
}

const char *frit_c_string(frit_arena *arena, const char *text) {
    return frit_format(arena, "\"%s\"", escaped(arena, text, "\"\\"));
}

const char *frit_c_remark(frit_arena *arena, const char *text) {
    return escaped(arena, text, "");
}

/* ---- Templates ---- */

static const char *find_hole(const frit_hole *holes, const char *name) {
    while (holes->name && strcmp(holes->name, name) != 0) holes++;
    return holes->text;
}

static const char *target_names(const frit_shipment *shipment) {
    frit_text names = {.arena = shipment->arena};
    for (int i = 0; i < shipment->editions.count; i++)
        frit_text_print(&names, "%s%s", i ? ", " : "",
                        shipment->editions.items[i].module->target->name);
    return names.bytes;
}

static const char *text_of_hole(const frit_shipment *shipment, const frit_hole *holes,
                                const char *name) {
    if (find_hole(holes, name)) return find_hole(holes, name);
    bool trains = shipment->trained.count,
         reads = shipment->graph->readings.count || shipment->graph->inner_readings.count;
    const frit_hole common[] = {
        {"id", frit_format(shipment->arena, "0x%016" PRIx64 "u", shipment->id)},
        {"targets", target_names(shipment)},
        {"trains", trains ? "yes" : ""},
        {"const", trains ? "" : "const "},
        {"reads", reads ? "yes" : ""},
        {"const_sizes", reads ? "" : "const "},
        {NULL, NULL},
    };
    FRIT_ASSERT(frit_arena_error(shipment->arena), find_hole(common, name));
    return find_hole(common, name);
}

/* Appends what the tag at `at` stands for, and returns what follows it. */
static const char *fill_tag(frit_text *text, const frit_shipment *shipment, const frit_hole *holes,
                            const char *at) {
    const char *end = strchr(at + 1, '@');
    const char *tag = frit_format(shipment->arena, "%.*s", (int)(end - at - 1), at + 1);
    if (strncmp(tag, "if ", 3) == 0)
        return *text_of_hole(shipment, holes, tag + 3) ? end + 1 : strstr(end + 1, "@end@");
    if (strcmp(tag, "end") != 0) frit_text_print(text, "%s", text_of_hole(shipment, holes, tag));
    return end + 1;
}

const char *frit_fill(const frit_shipment *shipment, const char *pattern, const frit_hole *holes) {
    frit_text text = {.arena = shipment->arena};
    const char *prefix = shipment->choices->prefix ? shipment->choices->prefix : "model";
    for (const char *at = pattern; *at;) {
        size_t length = strspn(at, WORD);
        if (*at == '@') {
            at = fill_tag(&text, shipment, holes, at);
        } else if (strncmp(at, "model_", 6) == 0 || strncmp(at, "MODEL_", 6) == 0) {
            frit_text_print(&text, "%s", *at == 'M' ? in_case(text.arena, prefix, true) : prefix);
            at += 5;
        } else {
            frit_text_append(&text, at, length + !length);
            at += length + !length;
        }
    }
    return text.bytes;
}
