/* Kernels carry floats of 8 and 16 bits as unsigned integers, and only move and convert them. */
#ifndef FRIT_SCALAR_NARROW_H
#define FRIT_SCALAR_NARROW_H

#include "scalar/rewrite.h"

/* A rule for scalar expressions, which leaves no narrow float in the constants, casts and bitcasts
 * that it is given. A conversion becomes arithmetic without branches. The rewriter's own rule must
 * give loads the dtype of frit_float_carrier(). If `keeps_halves`, casts from f16 to f32 stay, for
 * a target that has an instruction for them. */
frit_expr frit_narrow_expand(frit_rewriter *rewriter, frit_expr a, bool keeps_halves);

#endif
