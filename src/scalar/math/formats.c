#include <float.h>

#include "scalar/math/expansions.h"

#include "scalar/math/polynomials.def"

#define SERIES(array)                                                                              \
    { FRIT_COUNT(array), array }

static const format single_format = {
    .bits = FRIT_U32,
    .fraction_bits = FLT_MANT_DIG - 1,
    .bias = FLT_MAX_EXP - 1,
    .ln2_high = 0x1.62e4p-1,
    .ln2_low = 0x1.7f7d1cp-20,
    .erf_limit = 4,
    .erf_passes = 1,
    .sine_limit = 0x1.8p14,
    .half_pi = SERIES(half_pi_f32),
    .exp = SERIES(exp_f32),
    .expm1 = SERIES(expm1_f32),
    .log = SERIES(log_f32),
    .pow_log = SERIES(single_pow_log_f64),
    .tanh = SERIES(tanh_f32),
    .erf = SERIES(erf_f32),
    .sin = SERIES(sin_f32),
    .cos = SERIES(cos_f32),
};

static const format double_format = {
    .bits = FRIT_U64,
    .fraction_bits = DBL_MANT_DIG - 1,
    .bias = DBL_MAX_EXP - 1,
    .ln2_high = 0x1.62e42ffp-1,
    .ln2_low = -0x1.718432a1b0e26p-35,
    .erf_limit = 6,
    .erf_passes = 2,
    .sine_limit = 0x1.8p24,
    .half_pi = SERIES(half_pi_f64),
    .exp = SERIES(exp_f64),
    .expm1 = SERIES(expm1_f64),
    .log = SERIES(log_f64),
    .pow_log = SERIES(pow_log_f64),
    .tanh = SERIES(tanh_f64),
    .erf = SERIES(erf_f64),
    .sin = SERIES(sin_f64),
    .cos = SERIES(cos_f64),
};

const format *frit_format_of(frit_expr x) {
    return x->dtype == FRIT_F32 ? &single_format : &double_format;
}
