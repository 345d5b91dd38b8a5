/* Weak numbers, which take their dtype from the tensors beside them, as Python's do in NumPy. */
#ifndef FRIT_OPS_WEAK_H
#define FRIT_OPS_WEAK_H

#include "base/dtype.h"

/* Changes the dtype of each weak operand to the one that the named op is to be given. */
void frit_weak_settle(const char *op, int count, const int *is_weak, frit_dtype *dtypes);

/* Converts one element. Returns false if it is an integer that `to` cannot hold. */
bool frit_weak_convert(frit_dtype from, const void *element, frit_dtype to, void *converted);

#endif
