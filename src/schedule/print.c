/* Plans as text, for people. */
#include "schedule/schedule.h"

#include "graph/print.h"
#include "scalar/listing.h"

static void print_list(frit_text *text, const frit_axes *items) {
    frit_text_print(text, "[");
    for (int i = 0; i < items->count; i++) {
        if (i) frit_text_print(text, ", ");
        frit_expr_print(text, items->items[i]);
    }
    frit_text_print(text, "]");
}

static void print_layout(frit_text *text, const frit_buffer *buffer) {
    bool plain = !buffer->folded;
    for (int i = 0; i < buffer->shape.count; i++) plain &= buffer->order[i] == i;
    if (buffer->packing.width) frit_text_print(text, " packed %d wide", (int)buffer->packing.width);
    if (buffer->band)
        frit_text_print(text, " has %d of axis %d", (int)buffer->band, buffer->banded);
    if (plain) return;
    frit_text_print(text, " keeps axes");
    for (int i = 0; i < buffer->shape.count; i++)
        if (!(buffer->folded >> buffer->order[i] & 1))
            frit_text_print(text, " %d", buffer->order[i]);
}

static void print_buffer(frit_text *text, const frit_buffer *buffer) {
    static const char *const places[] = {
        [FRIT_IN_SHARED] = "shared",       [FRIT_IN_PRIVATE] = "private",
        [FRIT_IN_WORKSPACE] = "workspace", [FRIT_IN_SCRATCH] = "scratch",
        [FRIT_IN_PREPARED] = "prepared",   [FRIT_IN_WHOLE] = "part of",
        [FRIT_IN_INPUT] = "input",         [FRIT_IN_OUTPUT] = "output",
        [FRIT_IN_CONSTANT] = "constant"};
    frit_text_print(text, "b%d: %s", buffer->id, frit_dtypes[buffer->dtype].name);
    print_list(text, &buffer->shape);
    print_layout(text, buffer);
    frit_text_print(text, ", %s", places[buffer->storage]);
    if (buffer->storage == FRIT_IN_WHOLE) {
        frit_text_print(text, " b%d from ", buffer->whole->id);
        print_list(text, &buffer->origin);
    }
    if (buffer->storage >= FRIT_IN_INPUT) frit_text_print(text, " %d", buffer->slot);
    if (buffer->offset && frit_expr_is_constant(buffer->offset))
        frit_text_print(text, " at %s", frit_expr_text(text->arena, buffer->offset));
    frit_text_print(text, "  # %s", frit_ops[buffer->node->op].name);
    if (buffer->node->origin) frit_text_print(text, ", %s", buffer->node->origin);
    frit_text_print(text, "\n");
}

static void print_counters(frit_text *text, const frit_axes *counters) {
    for (int i = 0; i < counters->count; i++)
        if (counters->items[i]->extent)
            frit_text_print(text, " i%d<%s", counters->items[i]->tag,
                            frit_expr_text(text->arena, counters->items[i]->extent));
}

static void print_head(frit_listing *listing, const frit_nest *nest) {
    frit_text *text = listing->text;
    const char *term = frit_listing_expr(listing, nest->term);
    const char *factor = nest->factor ? frit_listing_expr(listing, nest->factor) : NULL;
    if (nest->kind == FRIT_NEST_CHECK) {
        frit_text_print(text, "    fault %d unless %s\n", nest->fault, term);
        return;
    }
    frit_text_print(text, "    r0 = %s%s over", nest->kind == FRIT_NEST_SCAN ? "running " : "",
                    nest->kind == FRIT_NEST_SORT ? "argsort" : frit_ops[nest->combine].name);
    print_counters(text, &nest->reduced);
    frit_text_print(text, " of %s", term);
    if (factor)
        frit_text_print(text, " times %s, in %dx%d tiles", factor, nest->tile.rows,
                        nest->tile.vectors * nest->tile.lanes);
    frit_text_print(text, "\n");
}

static void print_host_call(frit_text *text, const frit_host_call *call) {
    frit_text_print(text, call->region_count ? "\nrun %s" : "  host: %s",
                    frit_ops[call->node->op].name);
    for (int i = 0; i < call->buffers.count; i++)
        frit_text_print(text, "%s b%d", i == call->node->operand_count ? " ->" : "",
                        call->buffers.items[i]->id);
    frit_attributes_print(text, &call->node->attributes);
    frit_text_print(text, "\n");
}

static void print_nest(frit_text *text, const frit_nest *nest) {
    if (nest->kind == FRIT_NEST_HOST) {
        print_host_call(text, &nest->host);
        return;
    }
    frit_text_print(text, "  for");
    print_counters(text, &nest->axes);
    if (nest->kind == FRIT_NEST_SERIAL) {
        frit_text_print(text, ", and in order");
        print_counters(text, &nest->reduced);
    }
    if (nest->shared.loops || nest->shared.band)
        frit_text_print(text, ", sharing %d", nest->shared.loops);
    if (nest->shared.abreast) frit_text_print(text, ", %d abreast", nest->shared.abreast);
    if (nest->shared.band) frit_text_print(text, " and bands of %d", (int)nest->shared.band);
    if (nest->margins.start || nest->margins.end)
        frit_text_print(text, ", from %+d to %+d", (int)nest->margins.start,
                        (int)nest->margins.end);
    if (nest->stops_early) frit_text_print(text, ", skipping hidden i%d", nest->stops_early->tag);
    frit_text_print(text, "\n");
    frit_listing listing = frit_listing_new(text, 4);
    for (int i = 0; i < nest->stores.count; i++)
        frit_listing_count(&listing, nest->stores.items[i].value);
    if (nest->term && nest->kind != FRIT_NEST_SERIAL) {
        frit_listing_count(&listing, nest->term);
        print_head(&listing, nest);
    }
    for (int i = 0; i < nest->stores.count; i++) {
        const frit_store *store = &nest->stores.items[i];
        const char *value = frit_listing_expr(&listing, store->value);
        frit_text_print(text, "    b%d", store->buffer->id);
        print_list(text, &store->at);
        frit_text_print(text, " = %s\n", value);
    }
}

static void print_phase(frit_text *text, const char *name, const frit_phase *phase) {
    for (int i = 0; i < phase->steps.count; i++) {
        const frit_step *step = phase->steps.items[i];
        const frit_host_call *call = &step->nests.items[0]->host;
        if (!call->region_count)
            frit_text_print(text, "\n%s step %d\n", name, step->plan ? step->number : i);
        for (int n = 0; n < step->nests.count; n++) print_nest(text, step->nests.items[n]);
        for (int r = 0; r < call->region_count; r++) {
            print_phase(text, name, &call->regions[r]->run);
            frit_text_print(text, "\n%s %s\n", r + 1 < call->region_count ? "else of" : "end of",
                            frit_ops[call->node->op].name);
        }
    }
}

static void print_pile(frit_text *text, const frit_pile *pile, int epoch) {
    frit_listing listing = frit_listing_new(text, 0);
    frit_expr_list levels = pile->levels;
    for (int i = 0; i < levels.count; i++) frit_listing_count(&listing, levels.items[i]);
    frit_listing_count(&listing, pile->bytes);
    for (int i = 0; i < levels.count; i++) {
        const char *level = frit_listing_expr(&listing, levels.items[i]);
        frit_text_print(text, "r%d = %s\n", pile->first_level + i, level);
    }
    const char *bytes = frit_listing_expr(&listing, pile->bytes);
    if (!epoch) frit_text_print(text, "workspace: %s bytes\n", bytes);
    if (epoch && !frit_expr_is(pile->bytes, 0))
        frit_text_print(text, "workspace after reading %d: %s bytes\n", epoch, bytes);
}

void frit_plan_print(frit_text *text, const frit_plan *plan) {
    for (int id = 0; id < plan->buffers.count; id++) {
        const frit_buffer *buffer = plan->buffers.items[id];
        if (buffer->writer || buffer->writers.count || buffer->readers.count)
            print_buffer(text, buffer);
    }
    print_phase(text, "prepare", &plan->prepare);
    print_phase(text, "run", &plan->run);
    frit_text_print(text, "\nprepared: %s bytes\n",
                    frit_expr_text(text->arena, plan->prepared_bytes));
    for (int epoch = 0; epoch < plan->run.epochs.count; epoch++)
        print_pile(text, &plan->run.epochs.items[epoch], epoch);
}
