#include "fuzz/harness.h"

void fuzz(frit_bytes input) {
    (void)input;
    judge_graph(frit_graph_load("input.frit"));
}
