/* A compiled graph. It never changes once it is made, so threads share it freely. */
#ifndef FRIT_RUNTIME_PROGRAM_H
#define FRIT_RUNTIME_PROGRAM_H

#include <pthread.h>
#include <stdatomic.h>

#include "graph/weights.h"
#include "runtime/allowances.h"
#include "runtime/native.h"

/* A weight that may change between runs. */
typedef struct frit_loose_weight {
    frit_weight_entry *entry;
    int input; /* its place among the inputs if the program writes it, or else -1 */
} frit_loose_weight;

struct frit_program {
    frit_error error; /* raised on only while the program is being made */
    frit_arena *arena;
    atomic_int references;
    pthread_mutex_t turn;    /* held by a run, if the program writes weights */
    const frit_graph *graph; /* as the user gave it, but for the symbols that were bound */
    frit_choices choices;    /* with no bindings, and a thread count that is not 0 */
    frit_port_list inputs;   /* the graph's, and then the weights that it writes */
    frit_table input_names, output_names; /* lead to the graph's ports */
    FRIT_LIST(frit_loose_weight) loose;
    frit_value_list symbolic_shapes;
    const frit_value_list *shapes_by_epoch;
    frit_allowances allowances;
    const frit_type *largest_outputs; /* what room each needs, whatever extents are read */
    const frit_native *native;        /* NULL on the reference device */
};

/* A program with one reference. It only reads the graph, and raises on `error`. */
frit_program *frit_program_create(frit_error *error, const frit_graph *graph,
                                  const frit_choices *choices);

/* One whose reference ends with an arena, on whose error this raises. */
frit_program *frit_program_in(frit_arena *owner, const frit_graph *graph,
                              const frit_choices *choices);

void frit_program_release(frit_program *program);

/* Takes a reference that ends with the arena. */
void frit_program_hold(const frit_program *program, frit_arena *holder);

/* The memory that a run needs. Raises on the arena's error if it cannot run at these sizes. */
frit_needs frit_program_measure(frit_arena *arena, const frit_program *program,
                                const int64_t *sizes);

#endif
