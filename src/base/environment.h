/* Settings from the environment. An empty variable counts as unset. */
#ifndef FRIT_BASE_ENVIRONMENT_H
#define FRIT_BASE_ENVIRONMENT_H

#include "base/error.h"

const char *frit_environment_text(const char *name); /* or NULL */

/* Raises if the variable holds anything but a number from `least` to `most`. */
int frit_environment_number(frit_error *error, const char *name, int least, int most, int if_unset);

#endif
