/* Builders, and questions about formulas. */
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "ops/user_op.h"
#include "scalar/listing.h"

enum { VSCALE_BYTES = 16 };

/* ---- Builders ---- */

static void create(void *data) {
    frit_builder *builder = data;
    builder->pool = frit_pool_new(builder->arena);
    builder->variables.arena = builder->arena;
}

frit_builder *frit_builder_new(const frit_options *options) {
    if (options && options->error.status != FRIT_OK) return NULL;
    frit_builder *builder = calloc(1, sizeof *builder);
    if (!builder) return NULL;
    frit_settings settings = (options ? options->choices : frit_default_choices()).settings;
    builder->vscale = settings.target->vector_bytes / VSCALE_BYTES;
    builder->strict = settings.strict;
    builder->out_of_memory = (frit_formula_record){.builder = builder,
                                                   .kind = FRIT_FORMULA_FAILED,
                                                   .status = FRIT_ERROR_MEMORY,
                                                   .message = "out of memory"};
    builder->arena = frit_arena_new(&builder->error);
    if (builder->arena && frit_try(&builder->error, create, builder)) return builder;
    frit_builder_free(builder);
    return NULL;
}

void frit_builder_free(frit_builder *builder) {
    if (builder) frit_arena_free(builder->arena);
    free(builder);
}

typedef struct move {
    frit_builder *builder;
    frit_location location;
} move;

static void set_location(void *data) {
    move *asked = data;
    asked->builder->location = (frit_location){0};
    if (!asked->location.source) return;
    asked->location.source = frit_format(asked->builder->arena, "%s", asked->location.source);
    asked->builder->location = asked->location;
}

frit_status frit_builder_set_location(frit_builder *builder, const char *source, int line,
                                      int column, int end_line, int end_column) {
    if (!builder) return FRIT_ERROR_ARGUMENT;
    move asked = {builder, {source, {line, column, end_line, end_column}}};
    return frit_try(&builder->error, set_location, &asked) ? FRIT_OK : builder->error.status;
}

/* ---- Questions ---- */

frit_status frit_formula_status(frit_formula x) {
    return x ? x->status : FRIT_ERROR_ARGUMENT;
}

const char *frit_formula_error(frit_formula x) {
    return x ? x->message : "a formula or its builder is NULL";
}

const char *frit_formula_type(frit_formula x) {
    return x ? x->type_text : NULL;
}

frit_dtype frit_formula_dtype(frit_formula x) {
    return x ? x->type.dtype : FRIT_NO_DTYPE;
}

int frit_formula_lanes(frit_formula x) {
    return x ? x->type.lanes.count : 0;
}

int frit_formula_is_scalable(frit_formula x) {
    return x && x->type.lanes.scalable;
}

int frit_formula_integer(frit_formula x, int64_t *value) {
    if (!x || !frit_formula_is_constant(x) || frit_formula_is(x, FRIT_FLOATS)) return 0;
    if (value) *value = x->expr->number.integer;
    return 1;
}

int frit_formula_real(frit_formula x, double *value) {
    if (!x || !frit_formula_is_constant(x) || !frit_formula_is(x, FRIT_FLOATS)) return 0;
    if (value) *value = x->expr->number.real;
    return 1;
}

const char *frit_formula_location(frit_formula x, int *span) {
    frit_location location = x ? x->location : (frit_location){0};
    if (span) memcpy(span, location.span, sizeof location.span);
    return location.source;
}

static const char *describe(frit_arena *arena, const void *formula) {
    frit_formula x = formula;
    if (!x->expr) return x->kind == FRIT_FORMULA_NEG_INF ? "neg_inf" : "pos_inf";
    frit_text lines = {.arena = arena};
    frit_listing listing = frit_listing_new(&lines, 0);
    frit_listing_count(&listing, x->expr);
    const char *last = frit_listing_expr(&listing, x->expr);
    return frit_format(arena, "%s%s", frit_text_string(&lines), last);
}

int frit_formula_text(frit_formula x, char *buffer, size_t size) {
    return frit_formula_status(x) == FRIT_OK ? frit_describe_into(buffer, size, describe, x) : -1;
}

/* ---- Formulas as ops ---- */

typedef struct application {
    frit_graph *graph;
    frit_formula formula;
    int count;
    const frit_formula *variables;
    const frit_value *operands;
    frit_value result;
} application;

static void require_sound(const frit_graph *graph, frit_formula x) {
    if (frit_formula_status(x) != FRIT_OK)
        frit_graph_fail(graph, frit_formula_status(x), "formula: %s", frit_formula_error(x));
}

static void apply(void *data) {
    application *asked = data;
    frit_graph *graph = asked->graph;
    require_sound(graph, asked->formula);
    if (asked->count < 1 || !asked->variables || !asked->operands)
        frit_graph_fail(graph, FRIT_ERROR_ARGUMENT,
                        "formula: it needs lists of one or more variables and operands");
    for (int i = 0; i < asked->count; i++) {
        require_sound(graph, asked->variables[i]);
        frit_require_own(graph, "formula", asked->operands[i]);
    }
    asked->result =
        frit_op_formula(graph, asked->formula, asked->count, asked->variables, asked->operands);
}

frit_value frit_apply_formula(frit_graph *graph, frit_formula formula, int count,
                              const frit_formula *variables, const frit_value *operands) {
    application asked = {graph, formula, count, variables, operands, NULL};
    return frit_graph_change(graph, apply, &asked) ? asked.result : NULL;
}
