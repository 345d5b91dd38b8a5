/* What the parts of lowering for GPUs share. */
#ifndef FRIT_KERNEL_GPU_SQUAD_H
#define FRIT_KERNEL_GPU_SQUAD_H

#include "kernel/lowering.h"
#include "scalar/rewrite.h"

/* Threads that share some work: a work group, a part of one, or a single thread. */
typedef struct frit_squad {
    frit_expr member; /* from 0 */
    int size;
} frit_squad;

/* squad.c: gives the kernel its work group. */
frit_squad frit_open_group(frit_cursor *cursor, int size);

/* Goes on to another kernel of the same step, which runs next and has the same scratch. */
frit_cursor frit_next_kernel(frit_cursor cursor);

/* These give each place of some loops to a work group, or to a thread of a new kernel. */
frit_cursor frit_open_groups(frit_cursor cursor, const frit_axes *loops);
frit_cursor frit_open_threads(frit_cursor cursor, const frit_axes *loops);

/* Opens a scope with a new counter, which is fixed at a value below `extent`. */
frit_expr frit_fix_counter(frit_cursor *cursor, frit_expr value, frit_expr extent);

/* Gives each member in turn one place of some loops, and returns their counters there. The turns
 * are the kernel's rows if it has none yet. A member with no place left does nothing; or, if
 * `has_place` is not NULL, goes along on the last one, so that the body may hold barriers. */
frit_axes frit_share_out(frit_cursor *cursor, frit_squad squad, const frit_axes *loops,
                         frit_expr *has_place);

void frit_add_barrier(frit_cursor cursor);
const frit_buffer *frit_new_shared(frit_cursor cursor, frit_dtype dtype, int64_t elements);

/* search.c: the first place in [begin, end) at which `is_before` is false, or the end. That is an
 * expression of the register `probe`, and is true only for some first places. */
frit_expr frit_search(frit_cursor cursor, frit_expr begin, frit_expr end, frit_expr probe,
                      frit_expr is_before);
frit_expr frit_bit_length(frit_expr index);
frit_expr frit_power_of_two(frit_expr exponent);

/* sort.c: `result`, a load, gets the position of each rank of the i64 `key` along each line. */
typedef struct frit_sort {
    frit_axes lines;
    frit_expr along, key, result;
} frit_sort;

frit_cursor frit_sort_lines(frit_cursor cursor, const frit_sort *sort); /* in its last kernel */

/* bundles.c. A thread that takes a bundle of neighbouring positions of an axis moves them to and
 * from memory as one vector, where their address is known to be a multiple of its size. */
typedef struct frit_bundle {
    frit_expr axis;
    frit_expr number; /* a counter over the bundles */
    int lanes;
    bool must_fill; /* it serves only at the sizes where bundles fill the axis */
    const frit_module *module;
} frit_bundle;

enum { FRIT_MOST_BUNDLED = 8 };

/* Whether the caller needs bundles to fill their axis: at every size; at those where it uses them;
 * or not at all. */
typedef enum frit_fit { FRIT_FIT_ALWAYS, FRIT_FIT_WHEN_RUN, FRIT_FIT_ANY } frit_fit;

bool frit_lies_along(frit_expr load, frit_expr axis);
bool frit_reads_along(frit_arena *arena, frit_expr a, frit_expr axis); /* whether any load does */

/* It has one lane if nothing would be gained. */
frit_bundle frit_choose_bundle(frit_cursor *cursor, const frit_sweep *sweep, frit_expr axis,
                               frit_fit fit);
frit_expr frit_bundles_fill_axis(frit_bundle bundle);

frit_expr frit_in_lane(const frit_plan *plan, frit_expr a, frit_bundle bundle, int lane);
frit_assignments frit_bundle_stores(const frit_plan *plan, frit_assignments stores,
                                    frit_bundle bundle);

/* Each of these has a squad do one nest. */
void frit_squad_sweep(frit_cursor cursor, frit_squad squad, frit_sweep sweep);
void frit_squad_map(frit_cursor cursor, frit_squad squad, frit_sweep sweep);
bool frit_squad_transpose(frit_cursor cursor, frit_squad squad,
                          frit_sweep sweep); /* if it is one */
void frit_squad_reduce(frit_cursor cursor, frit_squad squad, frit_sweep sweep);

/* And each of these is a whole step. */
void frit_group_check(frit_cursor cursor, const frit_nest *nest);
void frit_group_product(frit_cursor cursor, const frit_nest *nest);
void frit_group_scan(frit_cursor cursor, const frit_nest *nest);
void frit_group_sort(frit_cursor cursor, const frit_nest *nest);
bool frit_sorted_scatter(frit_cursor cursor, const frit_nest *nest); /* if that pays */

#endif
