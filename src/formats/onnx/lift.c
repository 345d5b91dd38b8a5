/* What is done to a file before the parser sees it. The parser would copy every tensor's raw data,
 * so the large ones are lifted out of the message, each leaving its place in the file. It would
 * also recurse to any depth. Whatever is not understood here is passed on, for the parser to judge.
 */
#include <string.h>

#include "formats/onnx/importer.h"

/* Of protobuf's wire format, and of schema.proto. */
enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5, LONGEST_VARINT = 10 };
enum { LIFTED_OFFSET = 1001, LIFTED_LENGTH = 1002 };

typedef enum part { OTHER, MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, INITIALIZER, RAW } part;

/* What the field with this key holds. These are all the ways to a graph or an initializer. */
static part inside(part whole, uint64_t key) {
    static const struct {
        part whole;
        uint64_t field;
        part inner;
    } ways[] = {{MODEL, 7, GRAPH},         {MODEL, 25, FUNCTION}, {FUNCTION, 7, NODE},
                {FUNCTION, 11, ATTRIBUTE}, {GRAPH, 1, NODE},      {GRAPH, 5, INITIALIZER},
                {NODE, 5, ATTRIBUTE},      {ATTRIBUTE, 6, GRAPH}, {INITIALIZER, 9, RAW}};
    for (int i = 0; i < FRIT_COUNT(ways); i++)
        if (ways[i].whole == whole && key == (ways[i].field << 3 | DELIMITED)) return ways[i].inner;
    return OTHER;
}

typedef struct lifter {
    frit_arena *arena;
    const char *file;
    FRIT_LIST(frit_bytes) pieces; /* of the new message */
    size_t length;                /* of those */
    bool lifted;
} lifter;

static bool read_varint(frit_bytes *rest, uint64_t *value) {
    *value = 0;
    for (int i = 0; i < LONGEST_VARINT && rest->length; i++) {
        uint8_t byte = (uint8_t)*rest->data++;
        rest->length--;
        *value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) return true;
    }
    return false;
}

/* The contents of a varint are left empty. */
static bool read_field(frit_bytes *rest, uint64_t *key, frit_bytes *contents) {
    uint64_t length = 0, skipped;
    if (!read_varint(rest, key)) return false;
    switch (*key & 7) {
    case VARINT: *contents = (frit_bytes){0}; return read_varint(rest, &skipped);
    case FIXED_32: length = 4; break;
    case FIXED_64: length = 8; break;
    case DELIMITED:
        if (!read_varint(rest, &length)) return false;
        break;
    default: return false;
    }
    if (length > rest->length) return false;
    *contents = (frit_bytes){rest->data, length};
    *rest = (frit_bytes){rest->data + length, rest->length - length};
    return true;
}

static void check_limits(const frit_importer *importer, frit_bytes message, part whole, int depth,
                         int *nodes) {
    frit_error *error = importer->graph->error;
    if (depth > FRIT_ONNX_MOST_NESTED)
        frit_raise(error, FRIT_ERROR_UNSUPPORTED, "%s: its subgraphs nest more than %d deep",
                   importer->path, FRIT_ONNX_MOST_NESTED);
    uint64_t key;
    for (frit_bytes contents; read_field(&message, &key, &contents);) {
        part inner = inside(whole, key);
        if (inner == NODE && ++*nodes > FRIT_ONNX_MOST_EXPANDED)
            frit_raise(error, FRIT_ERROR_UNSUPPORTED, "%s: it has more than %d nodes",
                       importer->path, FRIT_ONNX_MOST_EXPANDED);
        if (inner != OTHER && inner != INITIALIZER)
            check_limits(importer, contents, inner, depth + (whole == ATTRIBUTE), nodes);
    }
}

void frit_onnx_check_limits(const frit_importer *importer, frit_bytes file) {
    check_limits(importer, file, MODEL, 0, &(int){0});
}

static void set_piece(lifter *job, int index, frit_bytes piece) {
    job->pieces.items[index] = piece;
    job->length += piece.length;
}

static int add_piece(lifter *job, frit_bytes piece) {
    FRIT_PUSH(job->arena, &job->pieces, (frit_bytes){0});
    set_piece(job, job->pieces.count - 1, piece);
    return job->pieces.count - 1;
}

/* A key, and a number: a field's value, or the length of the contents that follow. */
static frit_bytes encode(frit_arena *arena, uint64_t key, uint64_t number) {
    char *bytes = FRIT_NEW(arena, char, 2 * LONGEST_VARINT);
    size_t length = 0;
    for (int i = 0; i < 2; i++) {
        uint64_t value = i ? number : key;
        for (; value >= 0x80; value >>= 7) bytes[length++] = (char)(value | 0x80);
        bytes[length++] = (char)value;
    }
    return (frit_bytes){bytes, length};
}

static void lift_from(lifter *job, frit_bytes message, part whole);

static void replace_field(lifter *job, uint64_t key, frit_bytes contents, part inner) {
    if (inner == RAW) {
        uint64_t offset = (uint64_t)(contents.data - job->file);
        add_piece(job, encode(job->arena, LIFTED_OFFSET << 3 | VARINT, offset));
        add_piece(job, encode(job->arena, LIFTED_LENGTH << 3 | VARINT, contents.length));
        job->lifted = true;
        return;
    }
    int heading = add_piece(job, (frit_bytes){0});
    size_t before = job->length;
    lift_from(job, contents, inner);
    set_piece(job, heading, encode(job->arena, key, job->length - before));
}

static void lift_from(lifter *job, frit_bytes message, part whole) {
    const char *kept = message.data, *field = kept;
    uint64_t key;
    for (frit_bytes rest = message, contents; read_field(&rest, &key, &contents);
         field = rest.data) {
        part inner = inside(whole, key);
        if (inner == OTHER || contents.length < FRIT_ONNX_KEPT_BYTES) continue;
        add_piece(job, (frit_bytes){kept, (size_t)(field - kept)});
        replace_field(job, key, contents, inner);
        kept = rest.data;
    }
    add_piece(job, (frit_bytes){kept, (size_t)(message.data + message.length - kept)});
}

frit_bytes frit_onnx_lift_data(frit_arena *arena, frit_bytes file) {
    lifter job = {.arena = arena, .file = file.data};
    lift_from(&job, file, MODEL);
    if (!job.lifted) return file;
    char *message = FRIT_NEW(arena, char, job.length), *end = message;
    for (int i = 0; i < job.pieces.count; i++)
        end = mempcpy(end, job.pieces.items[i].data, job.pieces.items[i].length);
    return (frit_bytes){message, job.length};
}
