/* The safetensors format: the length of a header, in 8 little-endian bytes; the header, a JSON
 * object with each tensor's dtype, shape and offsets, and metadata that maps strings to strings;
 * and the tensors' bytes, which leave no gaps. Errors do not name the file. */
#ifndef FRIT_FORMATS_SAFETENSORS_H
#define FRIT_FORMATS_SAFETENSORS_H

#include "base/file.h"
#include "base/tensor.h"

typedef struct frit_named_tensor {
    const char *name;
    frit_tensor tensor;
} frit_named_tensor;

typedef FRIT_LIST(frit_named_tensor) frit_named_tensors;

/* The format's name for a dtype, or NULL if it has none. */
const char *frit_safetensors_dtype(frit_dtype dtype);

/* A file being read. It, and all that it returns, lives as long as its arena. */
typedef struct frit_safetensors_reader frit_safetensors_reader;

/* Reads the header, so that the metadata can be judged before the tensors are. */
frit_safetensors_reader *frit_safetensors_open(frit_arena *arena, frit_bytes contents);

/* NULL if the metadata lacks the key. */
const char *frit_safetensors_get(const frit_safetensors_reader *file, const char *key);

/* In the header's order. Their data is in the contents, and need not be aligned. */
frit_named_tensors frit_safetensors_tensors(const frit_safetensors_reader *file);

/* Likewise a file being written. */
typedef struct frit_safetensors frit_safetensors;

frit_safetensors *frit_safetensors_new(frit_arena *arena);
void frit_safetensors_set(frit_safetensors *file, const char *key, const char *value);

/* The contents of the file, in 1 + tensors.count parts. Every tensor is aligned for its dtype. */
const frit_bytes *frit_safetensors_lay_out(frit_safetensors *file, frit_named_tensors tensors);

/* Where that has put a tensor, counting from the end of the header. */
int64_t frit_safetensors_offset(const frit_safetensors *file, const char *name);

#endif
