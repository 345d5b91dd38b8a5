/* One element as text and back, bit for bit, whatever the host's locale. */
#ifndef FRIT_GRAPH_NUMERAL_H
#define FRIT_GRAPH_NUMERAL_H

#include "base/dtype.h"
#include "base/text.h"

/* `true`, `-7`, `0.1`, `1e-05`, `-0`, `-inf`, `1-2j`, `nan`, or `nan(0x1)` with a payload. */
void frit_numeral_print(frit_text *text, frit_dtype dtype, const void *element);

/* Returns false unless all of `numeral` is a value in the dtype's range. */
bool frit_numeral_parse(frit_dtype dtype, const char *numeral, void *element);

#endif
