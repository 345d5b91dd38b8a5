/* What the targets of libFuzzer share. Each defines fuzz(), which aborts if frit misbehaves. */
#ifndef FRIT_TESTS_FUZZ_HARNESS_H
#define FRIT_TESTS_FUZZ_HARNESS_H

#include "base/file.h"
#include "frit/frit.h"

/* Meanwhile, any file that frit maps has the input as its contents. */
void fuzz(frit_bytes input);

/* libFuzzer's own mutation, and one that a target may define in its place. Both return the new
 * size.
 */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Small, or near a power of two, and of either sign. */
uint64_t awkward_number(unsigned *seed);

void require(bool condition, const char *what, const char *detail);

/* A refusal has a message, and does not blame frit itself. Returns whether there was none. */
bool judge(frit_status status, const char *message);

/* Likewise; and a graph that was read can be printed, and read again as the same. Frees it. */
void judge_graph(frit_graph *graph);

/* Reads both ends of a tensor's data, for the sanitizer to see. */
void touch(frit_dtype dtype, int rank, const int64_t *shape, const void *data);

#endif
