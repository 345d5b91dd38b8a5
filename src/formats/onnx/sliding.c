#include "formats/onnx/sliding.h"

#include <inttypes.h>

#include "ops/axes.h"

frit_onnx_auto_pad frit_onnx_padding(frit_onnx_node *node) {
    static const char *const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    return (frit_onnx_auto_pad)frit_onnx_choice(node, "auto_pad", modes);
}

frit_integers frit_onnx_window_list(frit_onnx_node *node, const char *name, int count,
                                    int64_t least) {
    frit_integers list = frit_onnx_integers(node, name);
    if (!list.count) return frit_integers_filled(node->graph, count, least);
    frit_onnx_check_length(node, name, list.count, count);
    for (int i = 0; i < count; i++)
        if (list.items[i] < least || list.items[i] > FRIT_MAX_ELEMENTS)
            FRIT_ONNX_INVALID(node, "%s cannot hold %" PRId64, name, list.items[i]);
    return list;
}

/* The padding that gives extent / step windows, rounded up. */
static frit_expr same_padding(frit_expr extent, frit_expr window, int64_t step, int64_t dilation) {
    frit_expr reach = frit_expr_times(frit_expr_plus(window, -1), dilation);
    frit_expr after_last_start = frit_expr_modulo(frit_expr_plus(extent, -1), step);
    return frit_expr_max(frit_expr_sub(reach, after_last_start), frit_expr_index(extent->pool, 0));
}

frit_attributes frit_onnx_sliding(frit_onnx_node *node, frit_value x, frit_extents window) {
    int count = window.count;
    if (x->type.rank != count + 2)
        FRIT_ONNX_INVALID(node, "a kernel of %d axes does not suit the input %s", count,
                          frit_type_text(node->graph->arena, x->type));
    frit_integers steps = frit_onnx_window_list(node, "strides", count, 1);
    frit_integers dilations = frit_onnx_window_list(node, "dilations", count, 1);
    frit_integers pads = frit_onnx_window_list(node, "pads", 2 * count, 0);
    frit_onnx_auto_pad mode = frit_onnx_padding(node);
    frit_expr *low = FRIT_NEW(node->importer->scratch, frit_expr, count);
    frit_expr *high = FRIT_NEW(node->importer->scratch, frit_expr, count);
    for (int i = 0; i < count; i++) {
        if (mode != EXPLICIT && (pads.items[i] || pads.items[count + i]))
            FRIT_ONNX_INVALID(node, "it has both pads and auto_pad");
        low[i] = frit_expr_index(node->graph->pool, pads.items[i]);
        high[i] = frit_expr_index(node->graph->pool, pads.items[count + i]);
        if (mode != SAME_UPPER && mode != SAME_LOWER) continue;
        frit_expr total =
            same_padding(x->type.shape[2 + i], window.items[i], steps.items[i], dilations.items[i]);
        low[i] = mode == SAME_UPPER ? frit_expr_over(total, 2) : frit_expr_over_up(total, 2);
        high[i] = frit_expr_sub(total, low[i]);
    }
    return (frit_attributes){.window = window,
                             .steps = steps,
                             .dilations = dilations,
                             .low = {count, low},
                             .high = {count, high}};
}
