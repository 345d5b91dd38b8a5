#include "faults/onnx_model.h"

#include <string.h>

#include "base/replace.h"
#include "base/text.h"
#include "support/sandbox.h"

/* ---- Protobuf's wire format. The fields' numbers are those of src/formats/onnx/schema.proto ----
 */

static void put_varint(frit_text *text, uint64_t value) {
    for (; value > 0x7f; value >>= 7) frit_text_append(text, &(char){(char)(value | 0x80)}, 1);
    frit_text_append(text, &(char){(char)value}, 1);
}

static frit_bytes number(int field, uint64_t value) {
    frit_text text = {.arena = sandbox.arena};
    put_varint(&text, (uint64_t)field << 3);
    put_varint(&text, value);
    return (frit_bytes){text.bytes, text.length};
}

static frit_bytes joined(int field, int count, const frit_bytes *parts) {
    frit_text text = {.arena = sandbox.arena};
    size_t length = 0;
    for (int i = 0; i < count; i++) length += parts[i].length;
    put_varint(&text, (uint64_t)field << 3 | 2);
    put_varint(&text, length);
    for (int i = 0; i < count; i++) frit_text_append(&text, parts[i].data, parts[i].length);
    return (frit_bytes){text.bytes, text.length};
}

#define MESSAGE(field, ...)                                                                        \
    joined(field, FRIT_COUNT(((frit_bytes[]){__VA_ARGS__})), (frit_bytes[]){__VA_ARGS__})

static frit_bytes raw(int field, const void *bytes, size_t length) {
    return joined(field, 1, &(frit_bytes){bytes, length});
}

static frit_bytes string(int field, const char *text) {
    return raw(field, text, strlen(text));
}

/* ---- The model ---- */

enum { FLOAT = 1, INT64 = 7, ROWS = 8192, GRAPH_ATTRIBUTE = 5 };

#define NODE(op, output, ...) MESSAGE(1, string(4, op), string(2, output), __VA_ARGS__)
#define FROM(input) string(1, input)

static frit_bytes initializers(int index) {
    static const float table[ROWS][2] = {{0, 1}, {1, 0}};
    static const int64_t rows[] = {0, 1};
    const frit_bytes all[] = {
        MESSAGE(5, string(8, "table"), number(2, FLOAT), number(1, ROWS), number(1, 2),
                raw(9, table, sizeof table)),
        MESSAGE(5, string(8, "rows"), number(2, INT64), number(1, 2), raw(9, rows, sizeof rows)),
        MESSAGE(5, string(8, "b"), number(2, FLOAT), number(1, 2), number(14, 1),
                MESSAGE(13, string(1, "location"), string(2, "model.data"))),
    };
    return all[index];
}

static frit_bytes branch(const char *name, const char *op) {
    return MESSAGE(5, string(1, name), number(20, GRAPH_ATTRIBUTE),
                   MESSAGE(6, NODE(op, name, FROM("shaped")), MESSAGE(12, string(1, name))));
}

void write_onnx_model(void) {
    frit_bytes shape = MESSAGE(2, MESSAGE(1, string(2, "n")), MESSAGE(1, number(1, 2)));
    frit_bytes type = MESSAGE(2, MESSAGE(1, number(1, FLOAT), shape));
    const frit_bytes model[] = {
        MESSAGE(8, number(2, 18)),
        MESSAGE(7, MESSAGE(11, string(1, "x"), type), initializers(0), initializers(1),
                initializers(2), NODE("Gather", "w", FROM("table"), FROM("rows")),
                NODE("Gemm", "h", FROM("x"), FROM("w"), FROM("b")), NODE("Relu", "r", FROM("h")),
                NODE("Shape", "shape", FROM("x")),
                NODE("Reshape", "shaped", FROM("r"), FROM("shape")),
                NODE("ReduceMax", "high", FROM("x")), NODE("ReduceMin", "low", FROM("x")),
                NODE("Less", "varies", FROM("low"), FROM("high")),
                NODE("If", "y", FROM("varies"), branch("then_branch", "Neg"),
                     branch("else_branch", "Abs")),
                MESSAGE(12, string(1, "y"), type)),
    };
    frit_file_replace(sandbox.arena, in_sandbox("model.onnx"), FRIT_COUNT(model), model);
    frit_file_replace(sandbox.arena, in_sandbox("model.data"), 1,
                      &(frit_bytes){(const char *)FLOATS(10, -10), 2 * sizeof(float)});
}
