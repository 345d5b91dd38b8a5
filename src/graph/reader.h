/* The parts of the text form that are smaller than a statement: words, extents, types, attributes.
 *
 * There is no separate lexer, because `%4` is a value in one place and a remainder in another. Each
 * function skips blanks before what it reads. Errors say only what is wrong; whoever catches them
 * adds the place, which is `mark`. */
#ifndef FRIT_GRAPH_READER_H
#define FRIT_GRAPH_READER_H

#include "graph/graph.h"

enum { FRIT_END_OF_TEXT = -1 };

typedef struct frit_reader {
    frit_arena *arena; /* for what is read */
    frit_pool *pool;
    frit_status status; /* of a syntax error */
    const char *at, *end;
    const char *mark; /* the start of what was last looked at */
    int brackets;     /* while any is open, the end of a line is a blank */
    int expressions;  /* that are being read, one inside another */
} frit_reader;

/* ---- reader.c ---- */

FRIT_PRINTF(2) _Noreturn void frit_reader_fail(const frit_reader *in, const char *format, ...);

/* Raises "expected WANTED, found ...". */
_Noreturn void frit_reader_expected(frit_reader *in, const char *wanted);

/* The next byte, or FRIT_END_OF_TEXT. */
int frit_reader_peek(frit_reader *in);

bool frit_reader_accept(frit_reader *in, const char *punctuation);
void frit_reader_expect(frit_reader *in, const char *punctuation);

/* The same for "(" and "[", and for ")" and "]". */
void frit_reader_open(frit_reader *in, const char *bracket);
void frit_reader_close(frit_reader *in, const char *bracket);

/* For looping over `[a, b, c]`: whether item `index` follows. It reads all but the items. */
bool frit_reader_has_item(frit_reader *in, int index);

bool frit_reader_sees_word(frit_reader *in);
bool frit_reader_sees_digit(frit_reader *in);

/* `wanted` names the thing for the error. A name is a word or a quoted string. */
const char *frit_read_word(frit_reader *in, const char *wanted);
const char *frit_read_name(frit_reader *in, const char *wanted);

/* `%name`; returns the name. */
const char *frit_read_value_name(frit_reader *in);

void frit_read_numeral(frit_reader *in, frit_dtype dtype, void *element);
int64_t frit_read_digits(frit_reader *in);
int64_t frit_read_negated_digits(frit_reader *in); /* which reach one further */

/* ---- read_expression.c ---- */

frit_expr frit_read_extent(frit_reader *in);
frit_expr frit_read_condition(frit_reader *in);

/* ---- read_attributes.c ---- */

frit_type frit_read_type(frit_reader *in);

/* Reads the value of one attribute, and marks it as given. */
void frit_read_attribute(frit_reader *in, frit_attributes *attributes, frit_attribute id);

frit_attributes frit_read_attributes(frit_reader *in);

#endif
