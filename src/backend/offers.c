/* The line of a driver that offers a region's work to a library. */
#include <inttypes.h>
#include <string.h>

#include "backend/emitter.h"
#include "graph/externals.h"

static const char *list_of(frit_function *function, int count, const frit_expr *items) {
    frit_text text = {.arena = function->text.arena};
    for (int i = 0; i < count; i++)
        frit_text_print(&text, "%s, ", frit_c_lone_value(function, items[i]));
    return frit_format(text.arena, "{%s}", count ? frit_text_string(&text) : "0");
}

static const char *constants_of(frit_function *function, frit_integers integers) {
    frit_expr items[FRIT_MAX_OFFERED];
    for (int i = 0; i < integers.count; i++)
        items[i] = frit_expr_index(function->module->pool, integers.items[i]);
    return list_of(function, integers.count, items);
}

static void write_view(frit_function *function, frit_text *text, frit_type type,
                       const int64_t *order) {
    frit_expr strides[FRIT_MAX_OFFERED] = {0}, stride = frit_expr_index(function->module->pool, 1);
    for (int place = type.rank - 1; place >= 0; place--) {
        strides[order[place]] = stride;
        stride = frit_expr_mul(stride, type.shape[order[place]]);
    }
    const char *shape = list_of(function, type.rank, type.shape);
    frit_text_print(text, "\n        {%d, %d, %s, %s},", type.dtype, type.rank, shape,
                    list_of(function, type.rank, strides));
}

void frit_c_offer(frit_function *function, const frit_host_call *call, const char *region) {
    const frit_attributes *a = &call->node->attributes;
    frit_text views = {.arena = function->text.arena};
    frit_types seen = frit_types_unpack(views.arena, a->seen);
    for (int i = 0, first = 0; i < seen.count; first += seen.items[i++].rank)
        write_view(function, &views, seen.items[i], a->axes.items + first);
    int kind = FRIT_OFFER_KIND_COUNT - 1;
    while (kind && strcmp(frit_offer_name((frit_offer_kind)kind), a->name) != 0) kind--;
    const char *low = list_of(function, a->low.count, a->low.items),
               *high = list_of(function, a->high.count, a->high.items);
    uint32_t scale;
    memcpy(&scale, &(float){(float)a->scale}, sizeof scale);
    frit_c_line(function,
                "call->gpu->offer(call, &(frit_offered){%d, %d, {%s},\n"
                "        %s, %s, %s, %s, %" PRIu32 "u, %d}, %s);",
                kind, seen.count - 1, frit_text_string(&views), constants_of(function, a->steps),
                constants_of(function, a->dilations), low, high, scale,
                call->regions[0]->settings.tf32, region);
}
