/* What the parts of the exporter share. */
#ifndef FRIT_EXPORT_SHIPMENT_H
#define FRIT_EXPORT_SHIPMENT_H

#include "backend/emitter.h"
#include "export/export.h"
#include "formats/safetensors.h"

/* Memory for a routine: buffers, and scratch for each thread. */
typedef struct frit_room_needed {
    int64_t buffers, scratch;
} frit_room_needed;

/* The program for one target. */
typedef struct frit_edition {
    const frit_plan *plan;
    const frit_module *module;
    const char *scope;
    frit_section section;
    uint64_t stamp;
    const int64_t *kept; /* for each constant, its place among the prepared weights; or 0 */
    int64_t packed;      /* the place there of what preparing writes */
} frit_edition;

/* An input or an output. */
typedef struct frit_member {
    frit_port port;
    const char *identifier;
    bool is_input, is_written;
} frit_member;

typedef struct frit_shipment {
    frit_arena *arena;
    const frit_choices *choices;
    const frit_graph *graph;                     /* as a program has it */
    FRIT_LIST(frit_member) members;              /* the inputs, then the outputs */
    const char **symbols;                        /* their identifiers, by tag */
    const char *capacities[FRIT_MAX_CAPACITIES]; /* likewise; NULL for one that nothing grows in */
    frit_value_list trained;                     /* the weights that it writes */
    const int64_t *trained_places;               /* among the prepared weights */
    FRIT_LIST(frit_edition) editions;            /* best first */

    frit_safetensors *weights;
    FRIT_LIST(frit_bytes) weights_parts;
    const char *weights_stamp;
    int64_t data_bytes; /* of the tensors in that file */

    int64_t prepared_bytes, pointers_bytes;
    int most_constants;
    frit_room_needed preparing;
    uint64_t id;
} frit_shipment;

/* ---- names.c ---- */

/* A name from a model as a member of a struct, in C and in C++, that is not yet `taken`. `stem`
 * starts it if the name cannot. */
const char *frit_c_identifier(frit_table *taken, const char *name, const char *stem);

/* Any text as a string literal, and as a part of a comment. Both are ASCII. */
const char *frit_c_string(frit_arena *arena, const char *text);
const char *frit_c_remark(frit_arena *arena, const char *text);

typedef struct frit_hole {
    const char *name, *text;
} frit_hole;

/* A template with the prefix in place of `model_` and `MODEL_`, and with its holes filled. A hole
 * is `@name@`. What lies between `@if name@` and `@end@` is left out if that hole's text is "".
 * The holes end with one that has no name, and those that all templates have need not be given. */
const char *frit_fill(const frit_shipment *shipment, const char *pattern, const frit_hole *holes);

/* ---- weights.c ---- */

/* Lays out model.weights; and, once there are editions, the prepared weights. */
void frit_ship_weights(frit_shipment *shipment);
void frit_place_prepared(frit_shipment *shipment);

void frit_write_trained(frit_text *text, const frit_shipment *shipment);
void frit_write_constants(frit_text *text, const frit_shipment *shipment,
                          const frit_edition *edition);

bool frit_is_exported_weights(frit_bytes contents);

/* ---- sizes.c ---- */

/* The largest size that a requirement allows a symbol, or -1. */
int64_t frit_stated_limit(const frit_graph *graph, frit_expr symbol);

/* What any run needs. Returns false if that has no bound. */
bool frit_most_for_runs(const frit_shipment *shipment, frit_room_needed *most);

/* The ports, and all the functions of model.c that compute with sizes. */
void frit_write_sizes(frit_text *text, const frit_shipment *shipment);

/* ---- header.c and source.c ---- */

const char *frit_header_text(const frit_shipment *shipment);
const char *frit_example_text(const frit_shipment *shipment);
const char *frit_source_text(const frit_shipment *shipment); /* which follows the header */

/* ---- folder.c ---- */

typedef enum frit_article_kind {
    FRIT_WEIGHTS_FILE,
    FRIT_LIBRARY_FILE,
    FRIT_EXAMPLE_FILE,
    FRIT_HEADER_FILE,
    FRIT_SOURCE_FILE,
    FRIT_ARTICLE_COUNT
} frit_article_kind;

/* The contents of a file; or no parts, if it is not to be written. */
typedef struct frit_article {
    int count;
    const frit_bytes *parts;
} frit_article;

/* C under a first line that lets a later export tell whether it has been edited. */
frit_article frit_sealed(frit_arena *arena, const char *text);

/* Raises if exporting would replace a file that is not as an export left it. */
void frit_folder_check(frit_arena *arena, const char *folder, bool shared);

/* Replaces no file until all the new ones are on disk, and reports on each. */
void frit_folder_fill(frit_text *report, const char *folder, const frit_article *articles);

#endif
