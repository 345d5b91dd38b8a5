/* CUDA C to a cubin. */
#ifndef FRIT_DEVICE_NVRTC_H
#define FRIT_DEVICE_NVRTC_H

#include "base/file.h"

/* An architecture is 90 for sm_90. */
frit_bytes frit_nvrtc_build(frit_arena *arena, int architecture, const char *source);

/* A text that changes whenever the cubin of some source would. */
const char *frit_nvrtc_identity(frit_arena *arena, int architecture);

#endif
