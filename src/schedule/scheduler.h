/* What the passes of this floor share. */
#ifndef FRIT_SCHEDULE_SCHEDULER_H
#define FRIT_SCHEDULE_SCHEDULER_H

#include "schedule/plan.h"

typedef struct frit_facts {
    bool frozen; /* known once the frozen weights are */
    bool stored; /* has a buffer; any other value is computed where it is used */
    int uses;
    const frit_node *consumer; /* one of those that use it */
    frit_buffer *output;       /* the first output that it is */
    frit_value reshaped;       /* an output that is this in another shape, and holds it */
    frit_buffer *buffer;       /* once it has been scheduled */
} frit_facts;

typedef struct frit_scheduler {
    frit_plan *plan;
    frit_arena *arena;
    frit_pool *pool;
    const frit_graph *graph;
    frit_node_list order;
    frit_facts *facts; /* by value */
    frit_table elements, intervals;
    frit_nest_list nests; /* by position; NULL where one was put off */
    int first_open;       /* the nests before this position run before some extent has been read */
} frit_scheduler;

static inline frit_facts *frit_facts_of(const frit_scheduler *scheduler, frit_value value) {
    return &scheduler->facts[value->id];
}

static inline const frit_node *frit_only_consumer(const frit_scheduler *scheduler, frit_value value,
                                                  frit_primitive op) {
    const frit_facts *facts = frit_facts_of(scheduler, value);
    return facts->uses == 1 && facts->consumer->op == op ? facts->consumer : NULL;
}

static inline bool frit_may(const frit_scheduler *scheduler, frit_optimization optimization) {
    return frit_enabled(&scheduler->plan->settings, optimization);
}

/* Every element of a buffer, as an expression of one counter for each axis. */
typedef struct frit_stage {
    frit_buffer *buffer;
    frit_axes at;
    frit_expr value;
    bool layout_is_free;
} frit_stage;

/* typical.c */
const int64_t *frit_typical_sizes(frit_arena *arena, frit_pool *pool, frit_node_list nodes);

/* schedule.c: all but the memory. */
void frit_schedule_steps(frit_plan *plan);

/* storing.c */
void frit_choose_stored(frit_scheduler *scheduler);
int64_t frit_reduced_terms(const frit_node *node);   /* INT64_MAX if symbolic */
bool frit_reduction_is_short(const frit_node *node); /* and so written out, without loops */

/* element.c: one element of a value, by loading it if it is stored; or by computing it anyway. */
frit_expr frit_element(frit_scheduler *scheduler, frit_value value, const frit_axes *at);
frit_expr frit_compute_element(frit_scheduler *scheduler, frit_value value, const frit_axes *at);

/* The coordinates of the same element, in row-major order, in a tensor of another shape. */
frit_axes frit_reshaped_at(frit_value from, const frit_axes *at, frit_value to);

/* An index from data as a position inside a non-empty axis. Another nest reports a bad one. */
frit_expr frit_position_of(frit_expr index, frit_expr extent);

/* The coordinates in a reduction's operand, from those of its result and those it reduces. */
frit_axes frit_reduced_operand_at(const frit_node *node, const frit_axes *kept,
                                  const frit_expr *reduced);

/* layout.c */
frit_expr frit_largest_load(const frit_plan *plan, frit_expr a); /* NULL if it has none */

/* About how far, in elements, a load moves when a counter goes from 0 to 1. */
double frit_load_step(const frit_plan *plan, frit_expr load, frit_expr counter);

/* Sorts `order`, a list of indices into `counters`, to walk the largest tensor that `a` reads as
 * it lies in memory. Returns false, and leaves it, if that tensor does not depend on all of them.
 */
bool frit_order_like_memory(const frit_plan *plan, frit_expr a, int count,
                            const frit_expr *counters, int *order);

/* nests.c */
void frit_build_nests(frit_scheduler *scheduler);
frit_buffer *frit_buffer_new(frit_scheduler *scheduler, const frit_node *node, frit_dtype dtype,
                             frit_extents shape);

/* Lists a nest's loads, and lists it among the readers and writers of its buffers. */
void frit_nest_note_buffers(frit_nest *nest, const frit_plan *plan);

/* The part of a buffer that has `extent` positions along one axis, from `start`. */
frit_buffer *frit_part_new(frit_scheduler *scheduler, frit_buffer *whole, int axis, frit_expr start,
                           frit_expr extent);

void frit_append_nest(frit_scheduler *scheduler, frit_nest shape);
frit_axes frit_counters_for(frit_extents shape, int first_tag);
frit_stage frit_stage_for(frit_scheduler *scheduler, frit_value value);
void frit_add_stage(frit_scheduler *scheduler, frit_stage *stage);

/* A stage that puts a value in `buffer`, in the layout that it has. */
frit_stage frit_copy_of(frit_scheduler *scheduler, frit_value value, frit_buffer *buffer);

/* Adds `nest`, which stores `stage`, with its loops over the stage's axes in `order`. */
void frit_add_nest(frit_scheduler *scheduler, frit_nest nest, const frit_stage *stage,
                   const int *order);

/* Adds `nest`, given its term, combiner and reduced counters, with the total as the stage. */
void frit_add_reduction(frit_scheduler *scheduler, frit_nest nest, frit_stage *stage);

/* Likewise, but as one nest, with its loops and its layout as they are given. */
void frit_add_whole_reduction(frit_scheduler *scheduler, frit_nest nest, frit_stage *stage);

/* split.c: adds such a reduction in pieces, if that is better. */
bool frit_add_split_reduction(frit_scheduler *scheduler, const frit_nest *nest, frit_stage *result);

/* join.c: computes the stage inside an earlier nest, if it can. */
bool frit_join_stage(frit_scheduler *scheduler, const frit_stage *stage);

/* contraction.c */
bool frit_product_is_tiled(const frit_scheduler *scheduler, const frit_node *node);
void frit_add_contraction(frit_scheduler *scheduler, const frit_node *node);

/* pairs.c: whether a node converts 8 or 16 bits to an i32, and whether both of a dot's factors do.
 */
bool frit_widens_to_word(const frit_node *node);
bool frit_multiplies_pairs(const frit_node *dot);

/* order.c */
void frit_find_reshaped_scatters(frit_scheduler *scheduler);
void frit_add_ordered(frit_scheduler *scheduler, const frit_node *node);

static inline bool frit_goes_in_order(const frit_node *node) {
    frit_family family = frit_node_family(node);
    return family == FRIT_FAMILY_SCATTER || family == FRIT_FAMILY_SCAN ||
           family == FRIT_FAMILY_SORT;
}

/* rows.c */
enum {
    FRIT_MAX_NESTS = 16,    /* in a step */
    FRIT_FEWEST_BANDS = 12, /* when the threads have nothing else to share */
};

void frit_form_steps(frit_scheduler *scheduler);
void frit_add_step(frit_plan *plan, frit_step *step); /* after those of its phase so far */

/* Whether `earlier` can wait until `later`: no other step formed so far reads what it writes. */
bool frit_step_can_wait(const frit_step *earlier, const frit_step *later);

/* How many outer loops two steps could share, were it not for their vectors and tiles. */
int frit_independent_loops(const frit_plan *plan, const frit_step *earlier, const frit_step *later);

/* Moves the nests of `earlier` to the front of `later`. */
void frit_merge_steps(const frit_plan *plan, frit_step *earlier, frit_step *later,
                      frit_sharing shared);

/* margins.c: merges into a step the stencils that lead to it. */
void frit_chain_stencils(const frit_plan *plan, frit_step *last);

/* hidden.c: lets a step's bands skip the last columns, where a mask hides those. */
void frit_find_hidden_columns(const frit_plan *plan, const frit_step *step);

/* bands.c: how many iterations of the loop after the first `loops` two steps had best share at a
 * time; or 0. Those first loops may or may not give the threads enough tasks. */
int64_t frit_choose_band(const frit_plan *plan, const frit_step *earlier, const frit_step *later,
                         int loops, bool has_tasks);
void frit_agree_on_bands(const frit_step *step);
void frit_take_short_rows_abreast(const frit_plan *plan, const frit_step *step);

/* groups.c, for GPUs: how many of their first `loops` two steps had best share. */
int frit_loops_for_groups(const frit_plan *plan, const frit_step *earlier, const frit_step *later,
                          int loops);

/* Has all of a step's nests share the same loops, and chooses its threads. */
void frit_form_group(const frit_plan *plan, frit_step *step);

/* Moves a step's scratch to the chip, or what does not fit there back to the workspace. */
void frit_place_on_chip(const frit_plan *plan, const frit_step *step);

frit_tile frit_choose_group_tile(const frit_plan *plan, frit_dtype dtype, frit_expr batch,
                                 frit_expr rows, frit_expr columns);

/* parameters.c: these keep the tensors of a GPU's kernel few enough. */
void frit_store_crowded_values(frit_scheduler *scheduler);
bool frit_store_fits_kernel(const frit_plan *plan, const frit_nest *nest, const frit_store *store);
bool frit_steps_fit_kernel(const frit_plan *plan, const frit_step *earlier, const frit_step *later);

/* sequence.c */
void frit_order_steps(frit_scheduler *scheduler);

/* host.c */
void frit_add_host_call(frit_scheduler *scheduler, const frit_node *node);

/* control.c */
void frit_add_regions(frit_scheduler *scheduler, frit_host_call *call);
void frit_number_steps(frit_plan *plan);

/* writes.c: before all else, and once the steps are formed. */
void frit_add_write_buffers(frit_scheduler *scheduler);
void frit_place_writes(frit_scheduler *scheduler);
frit_value frit_contents_of_update(const frit_scheduler *scheduler, int input); /* or NULL */
frit_buffer *frit_input_of_update(const frit_scheduler *scheduler, const frit_buffer *update);

/* extensions.c: finds them, before any nest is built; and adds the copy of the input that an output
 * starts with, and of any padding after it, if that is one of them. */
void frit_find_extensions(frit_scheduler *scheduler);
bool frit_add_extended_input(frit_scheduler *scheduler, frit_buffer *output);

/* memory.c */
void frit_plan_memory(frit_plan *plan);

#endif
