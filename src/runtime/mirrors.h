/* The tensors of a context whose program is on a GPU. Each that the kernels cannot use where it is
 * has a mirror on the device. */
#ifndef FRIT_RUNTIME_MIRRORS_H
#define FRIT_RUNTIME_MIRRORS_H

#include "runtime/context.h"

enum { FRIT_DEVICE_ALIGNMENT = 16 }; /* that kernels count on */

void frit_mirrors_set_up(frit_context *context);

/* Raises unless the device has streams. */
void frit_mirrors_set_stream(frit_context *context, void *stream);

/* The address of a tensor that is bound on the device. Raises if kernels cannot be given it. */
void *frit_place_on_device(frit_context *context, const frit_side *side, int index);

/* Around a run, once the sides have their `data`. */
void frit_mirrors_send(frit_context *context);
void frit_mirrors_bring_back(frit_context *context);

/* Gives an output room for so many bytes. */
void frit_mirror_output(frit_context *context, int index, size_t bytes);

#endif
