#include "formats/foreign.h"

#include <string.h>

static bool has_at(frit_bytes file, size_t offset, const char *mark) {
    size_t length = strlen(mark);
    return file.length >= offset + length && memcmp(file.data + offset, mark, length) == 0;
}

const char *frit_why_unreadable(frit_bytes file) {
    if (!file.length) return "the file is empty";
    if (has_at(file, 0, FRIT_LFS_POINTER))
        return "it is a Git LFS pointer; fetch the model with `git lfs pull`";
    if (has_at(file, 0, "PK\3\4"))
        return "it is a zip archive, as PyTorch's checkpoints are; export the model to ONNX";
    if (has_at(file, 0, "frit ")) return "it is frit's text form, whose name must end in .frit";
    if (has_at(file, 8, "{\"")) return "it is safetensors, whose name must end in .safetensors";
    return "the file is cut short, damaged or of another kind";
}
