#include "base/table.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct frit_slot {
    uint64_t hash;
    const void *key, *item;
} frit_slot;

uint64_t frit_hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    return XXH3_64bits_withSeed(bytes, length, seed);
}

uint64_t frit_hash_string(uint64_t seed, const char *string) {
    return frit_hash_bytes(seed, string, strlen(string));
}

uint64_t frit_hash_word(uint64_t seed, uint64_t word) {
    const uint64_t both[] = {seed, word};
    return XXH3_64bits(both, sizeof both);
}

/* The slot that holds the key, or the empty one where it belongs. */
static inline frit_slot *probe(const frit_table *table, uint64_t hash, frit_equality *equal,
                               const void *key) {
    for (size_t at = hash;; at++) {
        frit_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->item || (slot->hash == hash && equal(slot->key, key))) return slot;
    }
}

static bool never(const void *stored, const void *key) {
    (void)stored, (void)key;
    return false;
}

static void grow(frit_table *table) {
    frit_table larger = *table;
    larger.capacity = table->capacity ? 2 * table->capacity : 16;
    larger.slots = FRIT_NEW(table->arena, frit_slot, larger.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        frit_slot slot = table->slots[i];
        if (slot.item) *probe(&larger, slot.hash, never, slot.key) = slot;
    }
    *table = larger;
}

void *frit_table_find(const frit_table *table, uint64_t hash, frit_equality *equal,
                      const void *key) {
    return table->count ? (void *)probe(table, hash, equal, key)->item : NULL;
}

static inline void put(frit_table *table, uint64_t hash, frit_equality *equal, const void *key,
                       const void *item) {
    if (2 * table->count >= table->capacity) grow(table);
    frit_slot *slot = probe(table, hash, equal, key);
    table->count += !slot->item;
    *slot = (frit_slot){hash, key, item};
}

void frit_table_put(frit_table *table, uint64_t hash, frit_equality *equal, const void *key,
                    const void *item) {
    put(table, hash, equal, key, item);
}

void frit_table_clear(frit_table *table) {
    if (table->count) memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

static bool same_name(const void *stored, const void *name) {
    return strcmp(stored, name) == 0;
}

void *frit_table_find_name(const frit_table *table, const char *name) {
    return frit_table_find(table, frit_hash_string(0, name), same_name, name);
}

void frit_table_put_name(frit_table *table, const char *name, const void *item) {
    frit_table_put(table, frit_hash_string(0, name), same_name, name, item);
}

static bool same_pointer(const void *stored, const void *pointer) {
    return stored == pointer;
}

/* Every walk over expressions hashes their addresses, so this is one multiplication. */
static uint64_t hash_pointer(const void *pointer) {
    return (uint64_t)(uintptr_t)pointer * 0x9e3779b97f4a7c15 >> 32;
}

void *frit_table_find_pointer(const frit_table *table, const void *pointer) {
    if (!table->count) return NULL;
    return (void *)probe(table, hash_pointer(pointer), same_pointer, pointer)->item;
}

void frit_table_put_pointer(frit_table *table, const void *pointer, const void *item) {
    put(table, hash_pointer(pointer), same_pointer, pointer, item);
}
