#include "base/environment.h"

#include <stdlib.h>

const char *frit_environment_text(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int frit_environment_number(frit_error *error, const char *name, int least, int most,
                            int if_unset) {
    const char *text = frit_environment_text(name);
    if (!text) return if_unset;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < least || number > most)
        frit_raise(error, FRIT_ERROR_ARGUMENT, "%s must be a number from %d to %d, not \"%s\"",
                   name, least, most, text);
    return (int)number;
}
