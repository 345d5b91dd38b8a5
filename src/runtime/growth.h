/* A context's memory, where extents are read from data. If the bounds of those extents allow no
 * more than a moderate amount, that is taken before the run. Otherwise the workspace and the
 * outputs grow as each epoch begins, to what the sizes that were read need. */
#ifndef FRIT_RUNTIME_GROWTH_H
#define FRIT_RUNTIME_GROWTH_H

#include "runtime/context.h"

/* Checks the sizes that the inputs give, and sets `needs` and `host` to suit them. */
void frit_context_foresee(frit_context *context);

/* Room for an output whose shape depends on data; or NULL, if that is to come during the run. */
void *frit_context_place_awaited(frit_context *context, int index);

#endif
