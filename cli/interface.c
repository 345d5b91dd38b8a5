/* What a model takes, gives and holds, as JSON. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli.h"

static void begin_tensor(int index, const char *name, frit_dtype dtype) {
    printf("%s{\"name\":", index ? "," : "");
    print_json_string(name);
    printf(",\"dtype\":\"%s\",\"shape\":[", frit_dtype_name(dtype));
}

/* A number, or an expression such as "2*batch". */
static void print_extent(frit_value value, int axis) {
    int64_t size = frit_value_extent(value, axis, NULL);
    if (size >= 0) {
        printf("%" PRId64, size);
        return;
    }
    size_t room = (size_t)frit_value_extent_text(value, axis, NULL, 0) + 1;
    char *text = allocate(room, 1);
    if (frit_value_extent_text(value, axis, text, room) < 0) fail("out of memory");
    print_json_string(text);
    free(text);
}

static void begin_port(int index, const char *name, frit_value value) {
    begin_tensor(index, name, frit_value_dtype(value));
    for (int axis = 0; axis < frit_value_rank(value); axis++) {
        if (axis) putchar(',');
        print_extent(value, axis);
    }
    putchar(']');
}

static void print_weights(const frit_weights *weights) {
    for (int i = 0; i < frit_weights_count(weights); i++) {
        begin_tensor(i, frit_weights_name(weights, i), frit_weights_dtype(weights, i));
        for (int axis = 0; axis < frit_weights_rank(weights, i); axis++)
            printf("%s%" PRId64, axis ? "," : "", frit_weights_shape(weights, i)[axis]);
        fputs("]}", stdout);
    }
}

void print_interface(const frit_graph *graph) {
    fputs("{\"inputs\":[", stdout);
    for (int i = 0; i < frit_graph_input_count(graph); i++) {
        begin_port(i, frit_graph_input_name(graph, i), frit_graph_input(graph, i));
        printf(",\"written\":%s}", frit_graph_input_is_written(graph, i) ? "true" : "false");
    }
    fputs("],\"outputs\":[", stdout);
    for (int i = 0; i < frit_graph_output_count(graph); i++) {
        begin_port(i, frit_graph_output_name(graph, i), frit_graph_output(graph, i));
        putchar('}');
    }
    fputs("],\"symbols\":[", stdout);
    for (int i = 0; i < frit_graph_symbol_count(graph); i++) {
        if (i) putchar(',');
        print_json_string(frit_graph_symbol_name(graph, i));
    }
    fputs("],\"weights\":[", stdout);
    print_weights(frit_graph_weights(graph));
    puts("]}");
}
