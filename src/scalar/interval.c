#include "scalar/interval.h"

frit_interval frit_interval_hull(frit_interval a, frit_interval b) {
    return (frit_interval){frit_expr_min(a.low, b.low), frit_expr_max(a.high, b.high)};
}

static bool is_natural(frit_interval a) {
    return a.low->range.min >= 0;
}

/* From -|a| to |a|. */
static frit_interval mirrored(frit_interval a) {
    return frit_interval_hull(
        a, (frit_interval){frit_expr_times(a.high, -1), frit_expr_times(a.low, -1)});
}

static frit_interval scaled(frit_interval a, frit_expr factor) {
    frit_expr first = frit_expr_mul(a.low, factor), second = frit_expr_mul(a.high, factor);
    if (factor->range.min >= 0) return (frit_interval){first, second};
    if (factor->range.max <= 0) return (frit_interval){second, first};
    return (frit_interval){frit_expr_min(first, second), frit_expr_max(first, second)};
}

static frit_interval product(frit_interval a, frit_interval b) {
    if (is_natural(a) && is_natural(b))
        return (frit_interval){frit_expr_mul(a.low, b.low), frit_expr_mul(a.high, b.high)};
    return a.low == a.high ? scaled(b, a.low)
                           : frit_interval_hull(scaled(a, b.low), scaled(a, b.high));
}

/* Dividing by 0 gives 0, which the ends do not show where the divisor cancels in them. */
static frit_interval quotient(frit_interval a, frit_interval b) {
    if (b.low != b.high || !is_natural(b)) return mirrored(a);
    frit_interval ends = {frit_expr_div(a.low, b.low), frit_expr_div(a.high, b.low)};
    frit_expr zero = frit_expr_index(b.low->pool, 0);
    return b.low->range.min > 0 ? ends : frit_interval_hull(ends, (frit_interval){zero, zero});
}

/* What is left after dividing by 0 is the dividend. */
static frit_interval left_over(frit_interval a, frit_interval b) {
    if (b.low->range.min <= 0) return frit_interval_hull(mirrored(a), mirrored(b));
    return (frit_interval){frit_expr_index(b.high->pool, 0), frit_expr_plus(b.high, -1)};
}

frit_interval frit_interval_binary(frit_scalar_op op, frit_interval a, frit_interval b) {
    switch (op) {
    case FRIT_SCALAR_SUB:
        return (frit_interval){frit_expr_sub(a.low, b.high), frit_expr_sub(a.high, b.low)};
    case FRIT_SCALAR_MUL: return product(a, b);
    case FRIT_SCALAR_DIV: return quotient(a, b);
    case FRIT_SCALAR_REM: return left_over(a, b);
    case FRIT_SCALAR_STRETCH: return frit_interval_hull(a, b);
    default: break;
    }
    FRIT_ASSERT(frit_arena_error(a.low->pool->arena),
                op == FRIT_SCALAR_ADD || op == FRIT_SCALAR_MIN || op == FRIT_SCALAR_MAX);
    return (frit_interval){frit_expr_binary(op, a.low, b.low),
                           frit_expr_binary(op, a.high, b.high)};
}

static frit_interval combine(frit_expr a, const frit_interval *operands) {
    if (a->dtype == FRIT_BOOL)
        return (frit_interval){frit_expr_bool(a->pool, false), frit_expr_bool(a->pool, true)};
    if (a->op == FRIT_SCALAR_SELECT) return frit_interval_hull(operands[1], operands[2]);
    return frit_interval_binary(a->op, operands[0], operands[1]);
}

frit_interval frit_interval_of(frit_survey *survey, frit_expr a) {
    const frit_interval *remembered = frit_table_find_pointer(&survey->known, a);
    if (remembered) return *remembered;
    frit_interval operands[] = {{a, a}, {a, a}, {a, a}};
    bool varies = false;
    for (int i = 0; i < a->count; i++) {
        operands[i] = frit_interval_of(survey, a->operands[i]);
        varies |= operands[i].low != a->operands[i] || operands[i].high != a->operands[i];
    }
    frit_interval found = varies ? combine(a, operands) : (frit_interval){a, a};
    if (a->op == FRIT_SCALAR_SYMBOL || a->op == FRIT_SCALAR_REGISTER)
        found = survey->of_leaf(survey, a);
    frit_table_put_pointer(&survey->known, a,
                           FRIT_COPY(survey->known.arena, frit_interval, &found, 1));
    return found;
}
