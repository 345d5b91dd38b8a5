/* The input is an equation, a line of attributes that is used in its place unless it is empty, and
 * a line for the type of each operand. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/harness.h"

enum { MOST_OPERANDS = 64 };

void fuzz(frit_bytes input) {
    char *copy = strndup(input.data, input.length), *rest = copy;
    const char *equation = strsep(&rest, "\n"), *attributes = strsep(&rest, "\n");
    frit_graph *graph = frit_graph_new();
    frit_value operands[MOST_OPERANDS];
    int count = 0;
    for (char name[16]; rest && *rest && count < MOST_OPERANDS; count++) {
        (void)snprintf(name, sizeof name, "x%d", count);
        operands[count] = frit_input(graph, name, strsep(&rest, "\n"));
    }
    frit_output(graph, "y",
                attributes && *attributes ? frit_apply(graph, "einsum", count, operands, attributes)
                                          : frit_einsum(graph, equation, count, operands));
    judge_graph(graph);
    free(copy);
}
