/* Half of the mutations put another number, dtype or op in the place of one, so that the text is
 * still well formed, and reaches the ops' own checks. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "fuzz/harness.h"

enum { LONGEST_WORD = 64, TRIES = 8 };

void fuzz(frit_bytes input) {
    (void)input;
    judge_graph(frit_graph_load("input.frit"));
}

static bool is_in_word(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte == '-' || byte == '%';
}

/* Returns false if the word is of no such kind. */
static bool change_word(char *word, bool follows_equals, unsigned *seed) {
    const char *name = NULL;
    if (isdigit((uint8_t)word[*word == '-']) || strcmp(word, "n") == 0) {
        int64_t number = (int64_t)awkward_number(seed);
        return snprintf(word, LONGEST_WORD, rand_r(seed) % 8 ? "%" PRId64 : "n*%" PRId64, number);
    }
    if (frit_dtype_from_name(word) != FRIT_NO_DTYPE) {
        name = frit_dtype_name((frit_dtype)(rand_r(seed) % FRIT_DTYPE_COUNT));
    } else if (follows_equals && strcmp(word, "input") != 0) {
        name = frit_op_name(rand_r(seed) % frit_op_count());
    }
    return name && snprintf(word, LONGEST_WORD, "%s", name);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    const size_t version = strlen("frit 1\n");
    for (int tries = seed % 2 ? TRIES : 0; tries > 0 && size > version; tries--) {
        size_t start = version + (size_t)rand_r(&seed) % (size - version), end = start;
        while (start > version && is_in_word(data[start - 1])) start--;
        while (end < size && is_in_word(data[end])) end++;
        char word[LONGEST_WORD] = "";
        if (end - start >= sizeof word || size + sizeof word > room) continue;
        memcpy(word, data + start, end - start);
        if (!change_word(word, memcmp(data + start - 2, "= ", 2) == 0, &seed)) continue;
        size_t length = strlen(word);
        memmove(data + start + length, data + end, size - end);
        memcpy(data + start, word, length); // NOLINT(bugprone-not-null-terminated-result)
        return size - (end - start) + length;
    }
    return LLVMFuzzerMutate(data, size, room);
}
