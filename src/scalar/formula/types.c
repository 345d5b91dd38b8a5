/* The types of formulas: their text, their limits and their promotion. */
#include <stdlib.h>
#include <string.h>

#include "scalar/formula/formula.h"

static const char scalable_mark[] = "xvscale";

frit_lanes frit_lanes_of(frit_builder *builder, int count, bool scalable) {
    int factor = scalable ? builder->vscale : 1;
    if (count < 2 || count > FRIT_MAX_LANES / factor)
        FRIT_REFUSE(builder, "a vector has from 2 to %d lanes%s, not %d", FRIT_MAX_LANES / factor,
                    scalable ? " times vscale" : "", count);
    return (frit_lanes){count * factor, scalable};
}

static _Noreturn void refuse_type(frit_builder *builder, frit_status status, const char *text) {
    frit_text quoted = {.arena = builder->arena};
    frit_text_quote(&quoted, text);
    frit_raise(&builder->error, status,
               "formulas have no type %s; theirs read like \"f32\", \"i8x4\" or \"u16xvscalex4\"",
               frit_text_string(&quoted));
}

frit_vector_type frit_vector_type_parse(frit_builder *builder, const char *text) {
    if (!text) FRIT_REFUSE(builder, "the type is NULL");
    const char *rest = text + strcspn(text, "x");
    frit_vector_type type = {frit_dtype_named(text, (size_t)(rest - text)), FRIT_ONE_LANE};
    if (!type.dtype) refuse_type(builder, FRIT_ERROR_ARGUMENT, text);
    if ((!frit_dtype_is(type.dtype, FRIT_BITS) && !frit_dtype_is_real(type.dtype)) ||
        type.dtype == FRIT_F8E8M0)
        refuse_type(builder, FRIT_ERROR_UNSUPPORTED, text);
    if (!*rest) return type;

    bool scalable = strncmp(rest, scalable_mark, strlen(scalable_mark)) == 0;
    if (scalable) rest += strlen(scalable_mark);
    size_t digits = *rest == 'x' ? strspn(rest + 1, "0123456789") : 0;
    if (digits == 0 || digits > 9 || rest[digits + 1])
        refuse_type(builder, FRIT_ERROR_ARGUMENT, text);
    type.lanes = frit_lanes_of(builder, (int)strtol(rest + 1, NULL, 10), scalable);
    return type;
}

const char *frit_vector_type_text(frit_builder *builder, frit_vector_type type) {
    const char *name = frit_dtypes[type.dtype].name;
    if (type.lanes.count == 1) return name;
    return frit_format(builder->arena, "%s%sx%d", name, type.lanes.scalable ? scalable_mark : "",
                       type.lanes.count / (type.lanes.scalable ? builder->vscale : 1));
}

/* Of two dtypes in different classes, the one in the higher class wins. */
static int class_of(frit_dtype dtype) {
    if (frit_dtype_is_ieee(dtype)) return 5;
    if (dtype == FRIT_BF16) return 4;
    if (frit_dtype_is_real(dtype)) return dtype == FRIT_F4E2M1 ? 2 : 3;
    return dtype != FRIT_BOOL;
}

frit_dtype frit_dtype_match(frit_dtype a, frit_dtype b) {
    if (a == b) return a;
    if (class_of(a) != class_of(b)) return class_of(a) > class_of(b) ? a : b;
    if (frit_dtypes[a].size != frit_dtypes[b].size)
        return frit_dtypes[a].size > frit_dtypes[b].size ? a : b;
    if (frit_dtype_is_real(a)) return FRIT_NO_DTYPE;
    return frit_dtype_is(a, FRIT_KIND_UNSIGNED) ? a : b;
}
