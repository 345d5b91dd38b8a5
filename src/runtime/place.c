#include "runtime/place.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/message.h"

frit_place frit_place_named(frit_arena *arena, const char *name) {
    static const char *const names[] = {"cpu", "cuda", "opencl", "reference"};
    static const frit_place places[] = {{.is_reference = false},
                                        {.driver = &frit_cuda_driver},
                                        {.driver = &frit_opencl_driver},
                                        {.is_reference = true}};
    char *number = name ? (char *)frit_format(arena, "%s", name) : NULL, *end;
    frit_place place = places[frit_choose(arena, "device", strsep(&number, ":"), FRIT_COUNT(names),
                                          frit_string_at, names)];
    if (!number) return place;
    long value = strtol(number, &end, 10);
    if (!place.driver || !isdigit((unsigned char)*number) || *end || value > INT_MAX)
        frit_raise(frit_arena_error(arena), FRIT_ERROR_ARGUMENT,
                   "there is no device %s; only a GPU takes a number, as in \"cuda:1\"",
                   frit_quoted(arena, name));
    place.number = (int)value;
    return place;
}
