#include "frit/npy.h"
#include "fuzz/harness.h"

void fuzz(frit_bytes input) {
    (void)input;
    frit_npy *npy = frit_npy_new();
    frit_status status = frit_npy_read(npy, "input.npy");
    if (judge(status, frit_npy_error(npy)))
        touch(frit_npy_dtype(npy), frit_npy_rank(npy), frit_npy_shape(npy), frit_npy_data(npy));
    frit_npy_free(npy);
}
