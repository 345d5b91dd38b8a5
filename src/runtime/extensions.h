/* Outputs that the caller has bound to the memory of the inputs that they start with. */
#ifndef FRIT_RUNTIME_EXTENSIONS_H
#define FRIT_RUNTIME_EXTENSIONS_H

#include "runtime/context.h"

/* Sets the capacities of the call, and marks the sockets that are thereby `extended`. */
void frit_context_find_capacities(frit_context *context);

#endif
