/* What a plan's code depends on, so that the code can be found without generating it. */
#ifndef FRIT_RUNTIME_IDENTITY_H
#define FRIT_RUNTIME_IDENTITY_H

#include "schedule/plan.h"

/* Plans with one identity can use each other's code, in any process. NULL if frit was linked
 * without a build ID, since nothing else tells one build of it from the next. */
const char *frit_plan_identity(const frit_plan *plan);

#endif
