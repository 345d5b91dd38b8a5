/* What the reader and the writer of safetensors files share. */
#ifndef FRIT_FORMATS_SAFETENSORS_FORMAT_H
#define FRIT_FORMATS_SAFETENSORS_FORMAT_H

#include "base/arena.h"

#define METADATA "__metadata__"

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 };

/* A tensor's place among the bytes that follow the header. */
typedef struct place {
    int index;
    size_t begin, length;
} place;

#define FAIL(file, status, ...) frit_raise(frit_arena_error((file)->arena), status, __VA_ARGS__)

#endif
