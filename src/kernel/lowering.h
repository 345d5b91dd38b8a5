/* What the parts of this floor share. */
#ifndef FRIT_KERNEL_LOWERING_H
#define FRIT_KERNEL_LOWERING_H

#include "kernel/module.h"

/* A place to add statements. Opening a loop or a branch gives a cursor inside it. */
typedef struct frit_cursor {
    const frit_plan *plan;
    frit_module *module;
    frit_kernel *kernel;
    frit_block *block;
    int next_tag; /* no enclosing loop has this tag or a later one */
} frit_cursor;

/* cursor.c */
frit_expr frit_new_counter(frit_cursor *cursor, frit_expr extent);
frit_expr frit_new_register(frit_cursor cursor, frit_dtype dtype, int lanes);
frit_expr frit_hold(frit_cursor cursor, frit_expr value); /* in a new register */
frit_buffer *frit_new_array(frit_cursor cursor, frit_storage storage, frit_dtype dtype,
                            frit_expr elements);
const frit_buffer *frit_new_scratch(frit_cursor cursor, frit_dtype dtype, frit_expr elements);
frit_statement *frit_add_statement(frit_cursor cursor, frit_statement statement);
void frit_let(frit_cursor cursor, frit_expr counter, frit_expr value); /* until the block ends */
frit_cursor frit_open_range(frit_cursor cursor, frit_expr counter, frit_expr begin, frit_expr end,
                            int unroll);
frit_cursor frit_open_loops(frit_cursor cursor, int count, const frit_expr *counters);

/* The two sides of a branch. A side that cannot run takes statements and drops them. */
frit_cursor frit_open_branch(frit_cursor cursor, frit_expr condition, frit_cursor *otherwise);

/* Makes these loops the kernel's rows, each of about `work` elements, if it has none yet. */
frit_cursor frit_open_rows(frit_cursor cursor, int count, const frit_expr *counters,
                           frit_expr work);

static inline bool frit_is_outermost(frit_cursor cursor) {
    return !cursor.kernel->row;
}

static inline frit_expr frit_load_at(const frit_buffer *buffer, frit_expr address) {
    return frit_expr_load(buffer->id, buffer->dtype, frit_expr_bool(address->pool, true), 1,
                          &address);
}

void frit_assign(frit_cursor cursor, frit_expr place, frit_expr value);
void frit_assign_all(frit_cursor cursor, frit_assignments assignments);

/* `count` values of a counter, from `base` on, in a vector of `lanes`. */
typedef struct frit_lane_span {
    frit_expr counter, base, count;
    int lanes;
} frit_lane_span;

/* sweep.c: the stores of a nest, and the reduction before them, with loads resolved to addresses.
 */
typedef struct frit_sweep {
    frit_axes axes, reduced;
    frit_axes serial; /* loops that go in order, around the vector axis */
    frit_primitive combine;
    frit_expr term, total; /* NULL if there is no reduction */
    frit_assignments stores;
    int lanes;
    frit_expr vector_axis; /* a free axis, the last reduced one, or NULL */
    frit_lane_span cross;  /* if it has a counter, these values of another axis are done together */
} frit_sweep;

static inline bool frit_sweep_reduces_in_vectors(const frit_sweep *sweep) {
    return sweep->reduced.count &&
           sweep->vector_axis == sweep->reduced.items[sweep->reduced.count - 1];
}

/* Turns coordinates into addresses, and functions into arithmetic. */
frit_expr frit_resolve(const frit_plan *plan, frit_expr a);

frit_assignments frit_resolve_stores(const frit_plan *plan, const frit_nest *nest);

/* A copy of some stores, with each of `from` replaced. The second replaces them in a sweep. */
frit_assignments frit_stores_at(frit_arena *arena, frit_assignments stores, int count,
                                const frit_expr *from, const frit_expr *to);
void frit_sweep_substitute(frit_sweep *sweep, int count, const frit_expr *from,
                           const frit_expr *to);

/* A nest's loops after the first `fixed`, merged where they can be. */
frit_sweep frit_sweep_of(const frit_plan *plan, const frit_nest *nest, int fixed);

/* Runs a sweep over vectors [begin, end) of its vector axis; and over what whole vectors leave, if
 * `is_last`. */
void frit_sweep_vectors(frit_cursor cursor, const frit_sweep *sweep, frit_expr begin, frit_expr end,
                        frit_expr is_last);

/* Lowers a map, a reduction or a serial nest whose first `fixed` loops are open already. */
void frit_lower_sweep(frit_cursor cursor, const frit_nest *nest, int fixed);

/* shape.c */
void frit_merge_axes(frit_sweep *sweep, frit_axes *axes);
frit_expr_list frit_sweep_ops(frit_arena *arena, const frit_sweep *sweep); /* loads among them */
int frit_count_ops(frit_arena *arena, frit_expr a);
int frit_widest_lanes(const frit_plan *plan, const frit_sweep *sweep, frit_expr axis);
void frit_choose_vectors(const frit_plan *plan, frit_sweep *sweep);

/* vectorize.c */
enum { FRIT_MAX_LANES = 16, FRIT_LANE_TAG = 63 };

frit_lane_span frit_scalar_span(frit_pool *pool);
frit_lane_span frit_whole_span(frit_expr counter, frit_expr vector, int lanes);
frit_lane_span frit_tail_span(frit_expr counter, int lanes); /* what the whole vectors leave over */
frit_expr frit_span_exists(frit_lane_span span);

/* How a load's address grows from lane to lane along a counter, or -1 if not evenly; and whether
 * that is 0 or 1. */
frit_expr frit_step_between_lanes(frit_expr load, frit_expr counter, int lanes);
bool frit_is_dense_along(frit_expr load, frit_expr counter, int lanes);

/* Whether it is not dense, but can be shuffled out of two vectors. */
bool frit_is_shuffled_along(frit_expr load, frit_expr counter);

/* Lanes past the span's count hold any value. */
frit_expr frit_vectorize(frit_expr a, frit_lane_span span);

/* Does the stores for a span. If there is a reduction, `reduced` is the span's value of `total`. */
void frit_store_span(frit_cursor cursor, frit_assignments stores, frit_lane_span span,
                     frit_expr total, frit_expr reduced);

/* transpose.c: the free axis along which a map's strided loads or stores are dense, if it has one
 * that is worth turning in registers; and the stores for a square of that axis and a whole span. */
frit_expr frit_find_cross_axis(const frit_plan *plan, const frit_sweep *sweep);
void frit_store_square(frit_cursor cursor, frit_assignments stores, frit_lane_span span,
                       frit_lane_span cross);

/* window.c: for a reduction over sliding windows, a free axis along which they overlap, and how
 * many of its positions do best together; and the reduction and stores for those and a span. */
frit_lane_span frit_find_neighbours(const frit_plan *plan, const frit_sweep *sweep);
void frit_reduce_neighbours(frit_cursor cursor, const frit_sweep *sweep, frit_lane_span span);

/* reduce.c: how many vectors of the free axes a sweep's reduction does best side by side. */
enum { FRIT_MAX_ABREAST = 8 };
int frit_reduction_abreast(const frit_plan *plan, const frit_sweep *sweep);

/* Emits the reduction for some spans of the free axes, and gives its value for each. */
void frit_lower_reduction(frit_cursor cursor, const frit_sweep *sweep, int count,
                          const frit_lane_span *spans, frit_expr *totals);

/* Turns a reduction of few terms into straight-line arithmetic in the stores. */
void frit_write_out_reduction(const frit_plan *plan, frit_sweep *sweep);

/* band.c: replaces some nests by copies that do one band of the rows that they share. */
void frit_enter_band(frit_cursor *cursor, frit_nest **nests, int count, frit_sharing shared,
                     frit_expr band);

/* product.c */
void frit_lower_product(frit_cursor cursor, const frit_nest *nest, int fixed);

/* few_rows.c: the sizes at which a product, or the nest that packs its panels, does without them;
 * and that product at those sizes. */
frit_expr frit_skips_packing(const frit_plan *plan, const frit_nest *nest);
void frit_lower_unpacked(frit_cursor cursor, const frit_nest *product, int fixed);

/* sort.c */
void frit_lower_sort(frit_cursor cursor, const frit_nest *nest);

/* gpu/steps.c */
void frit_lower_for_gpu(frit_cursor cursor, const frit_step *step);

/* lower.c */
void frit_add_fault(frit_cursor cursor, const frit_nest *check, frit_expr value);

/* About how many simple elements a nest's loops from `first` on amount to. */
frit_expr frit_nest_work(const frit_plan *plan, const frit_nest *nest, int first);

#endif
