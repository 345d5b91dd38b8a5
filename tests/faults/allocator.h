/* Stands between frit and memory: the C library's, Jansson's, and that of the arenas, any of whose
 * requests may be the one that needs a new block. */
#ifndef FRIT_TESTS_FAULTS_ALLOCATOR_H
#define FRIT_TESTS_FAULTS_ALLOCATOR_H

#include <stdbool.h>

void install_allocator(void);

/* From now on requests are counted from 0. The one with this number fails; and if `lasting`, so do
 * all after it. */
void fail_allocation(long number, bool lasting);

/* Returns whether any failed. */
bool stop_failing(void);

/* Or none fails, and `note` gets the number of each, and a hash of the last few calls that led to
 * it. That too ends with stop_failing(). */
void survey_allocations(void (*note)(long number, unsigned long route));

/* Blocks of memory, mappings and libraries that have not been given back. */
long resources_held(void);

#endif
