#include "ops/weak.h"

#include <string.h>

#include "ops/named.h"
#include "ops/pointwise.h"

/* Operands with these names say where, whether or how likely. They mix with no others. */
static const char *const apart[] = {"condition", "indices", "labels", "p",
                                    "size",      "starts",  "state",  NULL};

/* These never bring an integer to the other operand's dtype, so it need not fit there. */
static const char *const exact[] = {"div",  "equal",      "greater",   "greater_equal",
                                    "less", "less_equal", "not_equal", NULL};

static bool is_among(const char *const *words, const char *word, size_t length) {
    for (; *words; words++)
        if (strlen(*words) == length && strncmp(*words, word, length) == 0) return true;
    return false;
}

static const char *signature_of(const char *op) {
    for (int index = 0, count = frit_named_op_count(); index < count; index++) {
        frit_op_description description = frit_named_op(index);
        if (strcmp(description.name, op) == 0) return description.signature;
    }
    return "";
}

/* A signature names the operands and then the attributes. The last operand may repeat. */
static bool stands_apart(const char *signature, int operand) {
    bool found = false;
    for (int i = 0; i <= operand; i++) {
        signature += strspn(signature, " ,.[]");
        size_t length = strspn(signature, "abcdefghijklmnopqrstuvwxyz_");
        if (!length || signature[length] == '=') break;
        found = is_among(apart, signature, length);
        signature += length;
    }
    return found;
}

static frit_dtype beside(frit_dtype strong, frit_dtype weak) {
    if (frit_dtype_is(strong, FRIT_KIND_STORAGE)) return weak;
    if (frit_dtype_is(weak, FRIT_KIND_COMPLEX))
        return frit_dtype_is(strong, FRIT_FRACTIONS) ? frit_dtype_promote(strong, FRIT_C64) : weak;
    unsigned holders = frit_dtype_is(weak, FRIT_FLOATS) ? FRIT_FRACTIONS : FRIT_ALGEBRA;
    return frit_dtype_is(strong, holders) ? strong : weak;
}

void frit_weak_settle(const char *op, int count, const int *is_weak, frit_dtype *dtypes) {
    const char *signature = signature_of(op);
    frit_dtype strong = FRIT_BOOL;
    for (int i = 0; i < count; i++)
        if (!is_weak[i] && !stands_apart(signature, i))
            strong = frit_dtype_promote(strong, dtypes[i]);
    if (frit_dtype_is(strong, FRIT_INTEGERS) && is_among(exact, op, strlen(op))) return;
    for (int i = 0; i < count; i++)
        if (is_weak[i] && !stands_apart(signature, i)) dtypes[i] = beside(strong, dtypes[i]);
}

bool frit_weak_convert(frit_dtype from, const void *element, frit_dtype to, void *converted) {
    if (frit_dtype_is(from, FRIT_KIND_COMPLEX)) {
        for (int part = 0; part < 2; part++)
            frit_number_store(frit_dtype_part(to), converted, part,
                              frit_number_load(frit_dtype_part(from), element, part));
        return true;
    }
    frit_number number = frit_number_load(from, element, 0);
    frit_number_store(to, converted, 0, frit_number_convert(from, frit_dtype_part(to), number));
    if (!frit_dtype_is(from, FRIT_INTEGERS) || !frit_dtype_is(to, FRIT_INTEGERS)) return true;
    return frit_number_load(to, converted, 0).integer == number.integer &&
           (number.integer >= 0 || frit_dtypes[from].kind == frit_dtypes[to].kind);
}
