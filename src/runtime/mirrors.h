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

/* Once the inputs have their `data`. A run that starts again must not repeat this, since it may
 * have written an output over an input. */
void frit_mirrors_send_inputs(frit_context *context);

/* Around each attempt at a run, once the outputs have theirs too. */
void frit_mirrors_send(frit_context *context);
void frit_mirrors_bring_back(frit_context *context);

/* Gives an output room for so many bytes. */
void frit_mirror_output(frit_context *context, int index, size_t bytes);

#endif
