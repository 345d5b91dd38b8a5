/* Most changes to protobuf's bytes break a length, and get no further than the parser. So most
 * mutations here change one field, and mend the lengths around it. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/harness.h"

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5, MOST_FIELDS = 256, SLACK = 32 };

void fuzz(frit_bytes input) {
    (void)input;
    judge_graph(frit_graph_load("input.onnx"));
}

typedef struct field {
    size_t start, contents, end;
    uint64_t key;
} field;

static bool read_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        *value |= (uint64_t)(data[*at] & 0x7f) << shift;
        if (data[(*at)++] < 0x80) return true;
    }
    return false;
}

static size_t write_varint(uint8_t *to, uint64_t value) {
    size_t length = 0;
    for (; value >= 0x80; value >>= 7) to[length++] = (uint8_t)(value | 0x80);
    to[length] = (uint8_t)value;
    return length + 1;
}

/* Returns how many fields it has found, or 0 if this is no message. */
static int split(const uint8_t *data, size_t size, field *fields) {
    int count = 0;
    for (size_t at = 0; at < size && count < MOST_FIELDS;) {
        field next = {.start = at};
        if (!read_varint(data, size, &at, &next.key) || next.key < 8) return 0;
        uint64_t kind = next.key & 7, length = kind == FIXED_64 ? 8 : 4;
        if (kind == VARINT || kind == DELIMITED) {
            if (!read_varint(data, size, &at, &length)) return 0;
            if (kind == VARINT) length = 0;
        } else if (kind != FIXED_64 && kind != FIXED_32) {
            return 0;
        }
        if (length > size - at) return 0;
        next.contents = at;
        next.end = at += length;
        fields[count++] = next;
    }
    return count;
}

static size_t mutate_message(uint8_t *data, size_t size, size_t room, unsigned *seed, int depth);

/* Writes a changed form of the field, and returns its length. */
static size_t rewrite(uint8_t *to, const uint8_t *data, field old, unsigned *seed, int depth) {
    size_t length = old.end - old.contents, head = write_varint(to, old.key);
    if ((old.key & 7) == VARINT) return head + write_varint(to + head, awkward_number(seed));
    uint8_t *contents = memcpy(malloc(2 * length + SLACK), data + old.contents, length);
    if ((old.key & 7) == DELIMITED) {
        length = mutate_message(contents, length, 2 * length + SLACK, seed, depth + 1);
        head += write_varint(to + head, length);
    } else {
        (void)LLVMFuzzerMutate(contents, length, length);
    }
    memcpy(to + head, contents, length);
    free(contents);
    return head + length;
}

/* What is no message may be text, or an array of int64. */
static size_t mutate_leaf(uint8_t *data, size_t size, size_t room, unsigned *seed) {
    uint64_t number = awkward_number(seed);
    if (!size || size % sizeof number || rand_r(seed) % 4 == 0)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(data + rand_r(seed) % (size / sizeof number) * sizeof number, &number, sizeof number);
    return size;
}

static size_t mutate_message(uint8_t *data, size_t size, size_t room, unsigned *seed, int depth) {
    field fields[MOST_FIELDS];
    int count = depth < 16 ? split(data, size, fields) : 0;
    if (!count) return mutate_leaf(data, size, room, seed);
    /* The longer of two, since names are short and what they name is not. */
    field chosen = fields[rand_r(seed) % count], other = fields[rand_r(seed) % count];
    if (other.end - other.start > chosen.end - chosen.start && rand_r(seed) % 4) chosen = other;

    size_t old = chosen.end - chosen.start, length = 0;
    uint8_t *fresh = malloc(2 * (old + SLACK));
    int copies = rand_r(seed) % 16; /* mostly changed; or dropped, or repeated */
    if (copies == 0 || copies == 2) {
        for (; copies--; length += old) memcpy(fresh + length, data + chosen.start, old);
    } else {
        length = rewrite(fresh, data, chosen, seed, depth);
    }
    if (size - old + length <= room) {
        memmove(data + chosen.start + length, data + chosen.end, size - chosen.end);
        memcpy(data + chosen.start, fresh, length);
        size = size - old + length;
    }
    free(fresh);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return seed % 8 ? mutate_message(data, size, room, &seed, 0)
                    : LLVMFuzzerMutate(data, size, room);
}
