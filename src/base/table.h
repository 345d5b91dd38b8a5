/* Hashes that are the same in every process, and hash tables in an arena. */
#ifndef FRIT_BASE_TABLE_H
#define FRIT_BASE_TABLE_H

#include "base/arena.h"

uint64_t frit_hash_bytes(uint64_t seed, const void *bytes, size_t length);
uint64_t frit_hash_string(uint64_t seed, const char *string);
uint64_t frit_hash_word(uint64_t seed, uint64_t word);

/* Start one as `frit_table table = {.arena = arena}`. A table keeps to one of the three kinds of
 * key below. Keys are not copied, and items are never NULL. */
typedef struct frit_table {
    frit_arena *arena;
    struct frit_slot *slots;
    size_t count, capacity;
} frit_table;

typedef bool frit_equality(const void *stored_key, const void *key);

void *frit_table_find(const frit_table *table, uint64_t hash, frit_equality *equal,
                      const void *key);

/* Adds an item, or replaces the one under an equal key. */
void frit_table_put(frit_table *table, uint64_t hash, frit_equality *equal, const void *key,
                    const void *item);

/* Empties it. Putting back some of what it had allocates nothing. */
void frit_table_clear(frit_table *table);

void *frit_table_find_name(const frit_table *table, const char *name);
void frit_table_put_name(frit_table *table, const char *name, const void *item);

void *frit_table_find_pointer(const frit_table *table, const void *pointer);
void frit_table_put_pointer(frit_table *table, const void *pointer, const void *item);

#endif
