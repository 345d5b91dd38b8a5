/* What frit has: its version, its dtypes and its ops. */
#include <string.h>

#include "api/handles.h"
#include "derive/named.h"
#include "jit/trace.h"

const char *frit_version(void) {
    return FRIT_VERSION;
}

static bool is_dtype(frit_dtype dtype) {
    return (int)dtype >= FRIT_BOOL && (int)dtype < FRIT_DTYPE_COUNT;
}

const char *frit_dtype_name(frit_dtype dtype) {
    return is_dtype(dtype) ? frit_dtypes[dtype].name : NULL;
}

size_t frit_dtype_size(frit_dtype dtype) {
    return is_dtype(dtype) ? (size_t)frit_dtypes[dtype].size : 0;
}

int frit_dtype_bits(frit_dtype dtype) {
    return is_dtype(dtype) ? frit_dtypes[dtype].bits : 0;
}

frit_dtype frit_dtype_from_name(const char *name) {
    return name ? frit_dtype_named(name, strlen(name)) : FRIT_NO_DTYPE;
}

/* The ops of prologues and epilogues come last. */
int frit_op_count(void) {
    return frit_catalogue_count() + frit_trace_op_count;
}

static bool is_for_traces(int index) {
    return frit_is_index(index - frit_catalogue_count(), frit_trace_op_count);
}

static frit_op_description op_at(int index) {
    if (!frit_is_index(index, frit_op_count())) return (frit_op_description){0};
    return is_for_traces(index) ? frit_trace_ops[index - frit_catalogue_count()].is
                                : frit_catalogue_op(index);
}

const char *frit_op_name(int index) {
    return op_at(index).name;
}

const char *frit_op_family(int index) {
    return op_at(index).family;
}

const char *frit_op_signature(int index) {
    return op_at(index).signature;
}

const char *frit_op_meaning(int index) {
    return op_at(index).meaning;
}

int frit_op_index(const char *name) {
    for (int index = 0; name && index < frit_op_count(); index++)
        if (strcmp(frit_op_name(index), name) == 0) return index;
    return -1;
}

int frit_op_fewest_operands(int index) {
    return op_at(index).name ? op_at(index).fewest : -1;
}

int frit_op_most_operands(int index) {
    return op_at(index).name ? op_at(index).most : -1;
}

int frit_op_is_host_only(int index) {
    const char *family = frit_op_family(index);
    return family ? strcmp(family, "host") == 0 || is_for_traces(index) : -1;
}

/* The primitives come first in the catalogue. */
int frit_op_takes(int index, frit_dtype dtype) {
    if (!frit_is_index(index, FRIT_OP_COUNT)) return -1;
    const frit_op_info *info = &frit_ops[index];
    if (index == FRIT_OP_COMPLEX) return dtype == FRIT_F32 || dtype == FRIT_F64;
    return info->operand_count != 0 && is_dtype(dtype) && frit_dtype_is(dtype, info->dtypes);
}

const char *frit_op_dtype_policy(int index) {
    static const char *const exceptions[FRIT_OP_COUNT] = {
        [FRIT_OP_IOTA] = "i64",        [FRIT_OP_EXTENT] = "i64", [FRIT_OP_ARGSORT] = "i64",
        [FRIT_OP_ABS] = "real",        [FRIT_OP_IMAG] = "real",  [FRIT_OP_COMPLEX] = "complex",
        [FRIT_OP_EXTERNAL] = "stated",
    };
    if (index >= 0 && is_for_traces(index)) return "none";
    if (!frit_is_index(index, FRIT_OP_COUNT)) return op_at(index).name ? "composed" : NULL;
    const frit_op_info *info = &frit_ops[index];
    if (frit_op_region_count((frit_primitive)index)) return "composed";
    if (exceptions[index]) return exceptions[index];
    if (info->traits & FRIT_ORDERED) return "none";
    if (info->traits & FRIT_COMPARES) return "bool";
    return info->attributes & FRIT_HAS(DTYPE) ? "stated" : "same";
}
