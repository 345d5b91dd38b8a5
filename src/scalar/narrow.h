/* Kernels carry floats of 8 and 16 bits as unsigned integers, and only move and convert them. */
#ifndef FRIT_SCALAR_NARROW_H
#define FRIT_SCALAR_NARROW_H

#include "scalar/rewrite.h"

/* The casts that a target has instructions for. */
enum { FRIT_FROM_F16 = 1, FRIT_F32_TO_HALVES = 2 };

/* A rule for scalar expressions, which leaves no narrow float in the constants, casts and bitcasts
 * that it is given, but for the casts that are `kept`. A conversion becomes arithmetic without
 * branches. The rewriter's own rule must give loads the dtype of frit_float_carrier(). */
frit_expr frit_narrow_expand(frit_rewriter *rewriter, frit_expr a, unsigned kept);

#endif
