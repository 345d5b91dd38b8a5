/* Reads JSON (RFC 8259) into an arena. Jansson, which writes frit's JSON, does not read it: when an
 * allocation fails, its parser may crash, abort, or drop a byte of a string. */
#ifndef FRIT_FORMATS_JSON_H
#define FRIT_FORMATS_JSON_H

#include "base/file.h"

typedef enum frit_json_kind {
    FRIT_JSON_NULL,
    FRIT_JSON_BOOL,
    FRIT_JSON_INTEGER,
    FRIT_JSON_REAL, /* any other number, whose value is not kept */
    FRIT_JSON_STRING,
    FRIT_JSON_LIST,
    FRIT_JSON_OBJECT,
} frit_json_kind;

typedef struct frit_json {
    frit_json_kind kind;
    int count;                    /* of a list's or an object's items */
    const char *key;              /* if it is in an object, where another may have the same */
    const struct frit_json *next; /* in what holds it */
    union {
        int64_t integer; /* or 0 or 1, for a bool */
        const char *string;
        const struct frit_json *first;
    };
} frit_json;

/* The text must be under 2 GiB, and no string may hold U+0000. An error reads "SUBJECT is damaged
 * at byte N: REASON". */
const frit_json *frit_json_read(frit_arena *arena, const char *subject, frit_bytes text);

#endif
