/* model.weights, which holds the originals, and the layout of the weights once they are prepared.
 */
#include "graph/weights.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/checksum.def"
#include "export/shipment.h"
#include "formats/stored.h"
#include "graph/print.h"
#include "runtime/sizes.h"

/* ---- The file ---- */

static int by_name(const void *a, const void *b) {
    return strcmp(((const frit_named_tensor *)a)->name, ((const frit_named_tensor *)b)->name);
}

/* No weight's value counts, so a model that is trained again has the same. */
static uint64_t stamp_of(const frit_shipment *shipment, frit_named_tensors tensors) {
    uint64_t stamp = frit_hash_string(0, frit_graph_identity(shipment->arena, shipment->graph));
    for (int i = 0; i < tensors.count; i++)
        stamp = frit_hash_word(
            stamp, (uint64_t)frit_safetensors_offset(shipment->weights, tensors.items[i].name));
    return stamp;
}

void frit_ship_weights(frit_shipment *shipment) {
    frit_arena *arena = shipment->arena;
    frit_safetensors *file = shipment->weights = frit_safetensors_new(arena);
    const char *blank = frit_format(arena, "%*s", FRIT_DIGITS, "");
    frit_safetensors_set(file, "frit.stamp", blank);
    frit_safetensors_set(file, "frit.checksum", blank);
    frit_named_tensors tensors = frit_stored_describe(arena, file, shipment->graph, false);
    if (tensors.count) qsort(tensors.items, (size_t)tensors.count, sizeof *tensors.items, by_name);
    const frit_bytes *parts = frit_safetensors_lay_out(file, tensors);
    FRIT_ASSERT(frit_arena_error(arena), frit_is_exported_weights(parts[0]));

    char *header = FRIT_COPY(arena, char, parts[0].data, parts[0].length);
    FRIT_PUSH(arena, &shipment->weights_parts, (frit_bytes){header, parts[0].length});
    frit_checksum sum = {0};
    add_to_checksum(&sum, header + FRIT_CHECKED_FROM, parts[0].length - FRIT_CHECKED_FROM);
    for (int i = 1; i <= tensors.count; i++) {
        if (!parts[i].length) continue;
        add_to_checksum(&sum, parts[i].data, parts[i].length);
        FRIT_PUSH(arena, &shipment->weights_parts, parts[i]);
        shipment->data_bytes += (int64_t)parts[i].length;
    }
    write_digits(header + FRIT_STAMP_AT, stamp_of(shipment, tensors));
    write_digits(header + FRIT_CHECKSUM_AT, end_checksum(&sum));
    shipment->weights_stamp = frit_format(arena, "%.*s", FRIT_DIGITS, header + FRIT_STAMP_AT);
}

bool frit_is_exported_weights(frit_bytes contents) {
    return contents.length >= FRIT_CHECKED_FROM &&
           memcmp(contents.data + 8, FRIT_OPENING, FRIT_STAMP_AT - 8) == 0;
}

/* ---- Once prepared ---- */

static int64_t bytes_of(const frit_node *constant) {
    frit_tensor tensor = frit_type_at_sizes(constant->results[0].type, NULL);
    return (int64_t)frit_tensor_bytes(&tensor);
}

static int64_t take_room(int64_t *end, int64_t bytes) {
    int64_t place = *end;
    *end += (bytes + FRIT_ALIGNMENT - 1) / FRIT_ALIGNMENT * FRIT_ALIGNMENT;
    return place;
}

static void place_edition(frit_shipment *shipment, frit_edition *edition, int64_t end) {
    const frit_plan *plan = edition->plan;
    int64_t *kept = FRIT_NEW(shipment->arena, int64_t, plan->constants.count);
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->storage == FRIT_IN_CONSTANT && buffer->node->op == FRIT_OP_WEIGHT &&
            frit_is_read_when_running(buffer))
            kept[buffer->slot] = take_room(&end, bytes_of(buffer->node));
    }
    edition->kept = kept;
    edition->packed = take_room(&end, edition->module->prepared_bytes->number.integer);
    if (end > shipment->prepared_bytes) shipment->prepared_bytes = end;
}

void frit_place_prepared(frit_shipment *shipment) {
    int64_t end = FRIT_ALIGNMENT; /* after the stamp */
    int64_t *places = FRIT_NEW(shipment->arena, int64_t, shipment->trained.count);
    for (int i = 0; i < shipment->trained.count; i++)
        places[i] = take_room(&end, bytes_of(shipment->trained.items[i]->node));
    shipment->trained_places = places;
    for (int i = 0; i < shipment->editions.count; i++)
        place_edition(shipment, &shipment->editions.items[i], end);
}

/* ---- The tables ---- */

static void write_weight(frit_text *text, const frit_shipment *shipment, const frit_node *node,
                         int64_t kept) {
    const char *name = node->attributes.name;
    frit_text_print(text, "    {%s, NULL, %d, %" PRId64 ", %" PRId64 ", %" PRId64 "},\n",
                    frit_c_string(text->arena, name),
                    frit_weight_is_frozen(shipment->graph->weights, name),
                    frit_safetensors_offset(shipment->weights, name), bytes_of(node), kept);
}

static void write_literal(frit_text *text, const frit_node *node) {
    size_t bytes = (size_t)bytes_of(node);
    frit_text_print(text, "    {NULL, (const uint64_t[]){");
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)node->attributes.values + at,
               bytes - at < sizeof word ? bytes - at : sizeof word);
        frit_text_print(text, "%s0x%" PRIx64 "u,", at % 32 ? " " : "\n        ", word);
    }
    frit_text_print(text, " 0}, 1, 0, 0, 0},\n");
}

void frit_write_trained(frit_text *text, const frit_shipment *shipment) {
    frit_text_print(text, "static const frit_constant trained[] = {\n");
    for (int i = 0; i < shipment->trained.count; i++)
        write_weight(text, shipment, shipment->trained.items[i]->node, shipment->trained_places[i]);
    frit_text_print(text, "    {0}};\n\n");
}

void frit_write_constants(frit_text *text, const frit_shipment *shipment,
                          const frit_edition *edition) {
    frit_node_list constants = edition->plan->constants;
    frit_text_print(text, "static const frit_constant constants%s[] = {\n", edition->scope);
    for (int i = 0; i < constants.count; i++) {
        if (constants.items[i]->op == FRIT_OP_WEIGHT) {
            write_weight(text, shipment, constants.items[i], edition->kept[i]);
        } else {
            write_literal(text, constants.items[i]);
        }
    }
    frit_text_print(text, "    {0}};\n\n");
}
