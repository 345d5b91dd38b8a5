/* Converting elements on the host. */
#include "api/handles.h"
#include "base/dtype.h"

frit_status frit_convert_elements(frit_dtype from, const void *source, frit_dtype to,
                                  void *destination, int64_t count) {
    if (!frit_dtype_name(from) || !frit_dtype_name(to) || count < 0) return FRIT_ERROR_ARGUMENT;
    if (count == 0) return FRIT_OK;
    if (!source || !destination) return FRIT_ERROR_ARGUMENT;
    bool is_complex = frit_dtype_is(from, FRIT_KIND_COMPLEX);
    if (is_complex && frit_dtype_is(to, FRIT_KIND_COMPLEX))
        return frit_convert_elements(frit_dtype_part(from), source, frit_dtype_part(to),
                                     destination, 2 * count);

    /* Packed elements may not fill the last byte. */
    ((char *)destination)[frit_dtype_bytes(to, count) - 1] = 0;
    for (int64_t i = 0; i < count; i++) {
        frit_number number = frit_number_convert(from, to, frit_number_load(from, source, i));
        if (is_complex && to == FRIT_BOOL)
            number.integer |= frit_number_load(frit_dtype_part(from), source, 2 * i + 1).real != 0;
        frit_number_store(to, destination, i, number);
    }
    return FRIT_OK;
}
