/* A plan says what is stored, where, and in which loops it is computed.
 *
 * A nest is a set of loops that stores scalar expressions, after at most one reduction. In those
 * expressions a load names a buffer and gives one coordinate for each of its axes. A step is one
 * kernel: a run of nests that share their outer loops, so that what one leaves for the next is a
 * few rows in cache and not a whole tensor. */
#ifndef FRIT_SCHEDULE_PLAN_H
#define FRIT_SCHEDULE_PLAN_H

#include "graph/graph.h"
#include "target/offers.h"
#include "target/settings.h"

/* A packed operand has up to three axes more than the batch axes of its product. */
enum { FRIT_MAX_AXES = FRIT_MAX_RANK + 3 };

/* A nest's free axes are tagged by their depth, so that nests with equal outer loops have equal
 * counters. Its reduced axes, and the loops that lowering adds, are tagged from these. */
enum {
    FRIT_FIRST_REDUCED_TAG = FRIT_MAX_AXES,
    FRIT_FIRST_FREE_TAG = FRIT_MAX_AXES + FRIT_MAX_RANK
};

/* Work below this many elements is not worth waking a thread for. */
enum { FRIT_GRAIN = 16384 };

typedef struct frit_axes {
    int count;
    frit_expr items[FRIT_MAX_AXES];
} frit_axes;

typedef struct frit_nest frit_nest;
typedef struct frit_step frit_step;
typedef struct frit_plan frit_plan;
typedef FRIT_LIST(frit_nest *) frit_nest_list;

typedef enum frit_storage {
    FRIT_IN_WORKSPACE,
    FRIT_IN_SCRATCH,  /* each thread has its own, during one step */
    FRIT_IN_SHARED,   /* on a GPU's chip, for each work group; it has no offset */
    FRIT_IN_PRIVATE,  /* likewise, for each thread */
    FRIT_IN_PREPARED, /* written once, from frozen weights */
    FRIT_IN_WHOLE,    /* it is a part of another buffer, and loads name that one */
    FRIT_IN_UPDATE,   /* the next contents of an input, until they are given one of the others */
    FRIT_IN_INPUT,
    FRIT_IN_OUTPUT,
    FRIT_IN_CONSTANT,
} frit_storage;

/* The layout of a product's right operand, whose last axes are (run, position in it, column).
 * Columns are cut into panels as wide as the register tile. The depth is cut into blocks that hold
 * `runs` whole runs, or `length` positions of one. A tile reads one panel of one block, in order.
 */
typedef struct frit_packing {
    int64_t width, runs, length;
} frit_packing;

enum { FRIT_TILE_STEPS = 4 }; /* along a run, that a tile likes to take at a time */

typedef struct frit_buffer {
    int id; /* the tag of its loads */
    frit_dtype dtype;
    frit_axes shape;
    int order[FRIT_MAX_AXES]; /* its axes, outermost in memory first */
    uint32_t folded;          /* a bit for each axis of which only the current position is kept */
    int banded; /* an axis of which only `band` positions are kept, unless that is 0 */
    int64_t band;
    frit_expr capacities[FRIT_MAX_AXES]; /* positions that an axis may have room for; or NULL */
    frit_packing packing;                /* all zeros unless it is packed */
    frit_storage storage;
    int slot;         /* among the inputs, outputs or constants */
    frit_expr offset; /* in bytes, into any other storage */
    bool frozen;
    bool is_room;          /* it is the workspace of its writer's regions, and at least its shape */
    const frit_node *node; /* whose result it holds */
    struct frit_buffer *whole;       /* itself, unless it is a part */
    frit_axes origin;                /* of a part, in its whole */
    frit_nest *writer;               /* NULL if it is written in parts, or not at all */
    frit_nest_list writers, readers; /* of it and its parts */
} frit_buffer;

typedef struct frit_store {
    frit_buffer *buffer;
    frit_axes at;
    frit_expr value;
} frit_store;

typedef enum frit_nest_kind {
    FRIT_NEST_MAP,
    FRIT_NEST_REDUCE,  /* total = `term` combined over the reduced axes */
    FRIT_NEST_PRODUCT, /* total = the sum of `term` * `factor`, on a register tile */
    FRIT_NEST_SERIAL,  /* stores at each place of the reduced axes in turn, and may load what it
                          stored */
    FRIT_NEST_SORT,  /* at each place of its one reduced axis, total = where that rank of `term` is
                      */
    FRIT_NEST_SCAN,  /* for a GPU: likewise, total = `term` combined up to there, in any groups */
    FRIT_NEST_CHECK, /* faults, reporting `factor`, at the first place where `term` is false */
    FRIT_NEST_HOST,  /* has no loops: the host or the driver does `host` */
} frit_nest_kind;

/* A product's free axes are its batch axes, then those of its rows, then those of its columns. */
typedef struct frit_tile {
    int batch_axes, row_axes;
    int rows, vectors, lanes;
    bool pairs; /* of integers: each position has two terms and two factors (pairs.c) */
    frit_packing packing;
    const frit_buffer *panels; /* what the factor loads; or NULL if each task packs its own */
    /* For a factor that is made from narrow panels. */
    int thin_rows; /* with at most so many, the tile widens them; 0 unless they hold all it reads */
    int thin_height;      /* of its strips, then */
    int word_length;      /* positions that share an element of the narrow panels */
    int64_t scale_length; /* positions that may share a scale: whole words, and part of a block */
} frit_tile;

/* On a GPU, a work group is a square of threads with this side, and each has one tile. */
enum { FRIT_GROUP_SIDE = 16 };

enum { FRIT_ENOUGH_THREADS = 32768 }; /* to fill a GPU */

/* The outer loops that a nest has in common with the one before it in its step. */
typedef struct frit_sharing {
    int loops;
    int64_t band; /* the next loop is shared too, this many iterations at a time; or 0 */
    int abreast;  /* the last shared loop goes this many iterations at a time; or 0 */
} frit_sharing;

/* A nest's rows in a band start and end this far after those of the last nest of its step. */
typedef struct frit_margins {
    int64_t start, end;
} frit_margins;

typedef struct frit_host_call {
    const frit_node *node;
    int number; /* among the plan's calls; for a `read_extent`, among its faults */
    FRIT_LIST(frit_buffer *) buffers; /* its operands, then its results */
    /* A branch or a loop is done by the driver, and is numbered among its like. Its buffers go on
     * with a spare for each carried value that is not updated in place, and end with a room. */
    frit_plan *regions[2];
    int region_count;
    int next_step; /* the number of the step after its regions' */
} frit_host_call;

struct frit_nest {
    frit_nest_kind kind;
    frit_axes axes;    /* the free loop counters, outermost first; none has an extent of 1 */
    frit_axes reduced; /* likewise; but a product always has two, the run and the position in it */
    frit_primitive combine; /* add, mul, maximum or minimum */
    frit_expr term, factor;
    frit_expr total; /* stands for the reduced value in the stores */
    FRIT_LIST(frit_store) stores;
    frit_tile tile;
    frit_host_call host;
    int fault; /* an index into the plan's faults */
    frit_sharing shared;
    frit_margins margins;
    frit_expr hidden;      /* whether a mask hides an element of a banded product; or NULL */
    frit_expr stops_early; /* a loop that ends with the last column that the band sees; or NULL */

    frit_expr_list loads;
    bool frozen;
    int position; /* among all nests, in an order that they could run in */
    frit_step *step;
};

struct frit_step {
    frit_nest_list nests;
    int position;          /* in its phase */
    int number;            /* among all the steps of a run */
    const frit_plan *plan; /* that it is in the run of */
    frit_expr scratch_bytes;
    int threads; /* on a GPU, that do each iteration of the loops that its nests share */
};

/* Buffers that lie on one another in the workspace. In their offsets, register `first_level` + i
 * stands for level i, which may use earlier ones. */
typedef struct frit_pile {
    frit_expr_list levels;
    int first_level;
    frit_expr bytes; /* from the start of the workspace to the top */
} frit_pile;

typedef FRIT_LIST(frit_pile) frit_pile_list;

enum { FRIT_MAX_CAPACITIES = 4 };

/* An output that starts with an input along an axis, or is that input, but for what is scattered
 * into it. It may be in the input's memory. */
typedef struct frit_extension {
    frit_buffer *input, *output;
    bool grows;
    frit_value fill; /* of what it grows by, if that is padding */
    int axis;
    frit_expr capacity;
} frit_extension;

typedef FRIT_LIST(frit_extension) frit_extension_list;

typedef struct frit_phase {
    FRIT_LIST(frit_step *) steps;
    frit_pile_list epochs; /* the buffers whose sizes become known in each, on the earlier ones */
    frit_pile largest;     /* all of them, as large as the extents that are read can make them */
    const struct frit_tenants *tenants; /* those buffers, in that order */
} frit_phase;

/* A requirement that a region checks for itself. */
typedef struct frit_guard {
    frit_expr condition;
    int fault;
} frit_guard;

/* A region of a branch or a loop has a plan of its own, with a run and a workspace. The program's
 * plan, its root, has the one `prepare` and all the lists for them all. */
struct frit_plan {
    frit_arena *arena;
    frit_pool *pool;
    const frit_graph *graph;
    frit_settings settings;
    FRIT_LIST(frit_buffer *) buffers;     /* by id */
    FRIT_LIST(frit_buffer *) own_buffers; /* those that are not its regions' */
    frit_phase prepare, run;
    frit_expr prepared_bytes;
    frit_node_list constants; /* the weights and literals that kernels read, in the ABI's order */
    frit_node_list faults;    /* the nodes that can fail in generated code, in the ABI's order */
    frit_node_list calls;     /* the nodes that the host does, likewise */
    frit_extension_list extensions;
    const int64_t *typical_sizes;     /* of the symbols, for choices that only affect speed */
    FRIT_LIST(frit_step *) all_steps; /* of a run, by number; a branch or a loop has none */
    int control_count, offer_count;   /* offers are among the first too */

    frit_plan *root;
    /* For a region: */
    const frit_node *owner;
    FRIT_LIST(frit_guard) guards;
    bool *in_place; /* by carried value: whether the region writes it over its input */
    int first_step; /* the number of that */
};

static inline bool frit_is_for_gpu(const frit_plan *plan) {
    return frit_target_is_gpu(plan->settings.target);
}

/* Such a call is made by the driver, which needs no host for it. `call` may be NULL. */
static inline bool frit_call_is_reading(const frit_host_call *call) {
    return call && call->node && call->node->op == FRIT_OP_READ_EXTENT;
}

/* Such a call's region is run only if no library does its work. */
static inline bool frit_call_is_offer(const frit_host_call *call) {
    return call->region_count && call->node->op == FRIT_OP_COMPOSITE;
}

/* Such a nest is kept though nothing reads from it, and is a step of its own. */
static inline bool frit_nest_can_fail(const frit_nest *nest) {
    return nest->kind == FRIT_NEST_CHECK || nest->kind == FRIT_NEST_HOST;
}

/* Such a nest stays inside its buffer only if the check of its indices has passed. */
static inline bool frit_nest_scatters(const frit_nest *nest) {
    return nest->kind == FRIT_NEST_SERIAL && nest->term;
}

static inline bool frit_is_read_when_running(const frit_buffer *buffer) {
    for (int r = 0; r < buffer->readers.count; r++)
        if (!buffer->readers.items[r]->frozen) return true;
    return false;
}

static inline void frit_axes_push(frit_axes *axes, frit_expr item) {
    axes->items[axes->count++] = item;
}

/* Adds a loop counter, unless it is the constant that stands for an extent of 1. */
static inline void frit_axes_push_counter(frit_axes *axes, frit_expr counter) {
    if (!frit_expr_is_constant(counter)) frit_axes_push(axes, counter);
}

static inline frit_expr frit_counter_extent(frit_expr counter) {
    return counter->extent ? counter->extent : frit_expr_index(counter->pool, 1);
}

/* The number of iterations of some loop counters. */
frit_expr frit_counters_size(frit_pool *pool, int count, const frit_expr *counters);

static inline frit_expr frit_axes_size(frit_pool *pool, const frit_axes *counters) {
    return frit_counters_size(pool, counters->count, counters->items);
}

/* Likewise of those in [first, end). */
static inline frit_expr frit_size_between(frit_pool *pool, const frit_axes *counters, int first,
                                          int end) {
    return frit_counters_size(pool, end - first, counters->items + first);
}

frit_axes frit_counters_extents(const frit_axes *counters);

/* Whether one step of `outer` moves an index as far as the whole of `inner` does. */
bool frit_counters_continue(frit_expr index, frit_expr outer, frit_expr inner);

/* Each counter's value in iteration number `flat`. */
frit_axes frit_counters_at(frit_expr flat, int count, const frit_expr *counters);

/* The other way: the number of the iteration that some counters are in. */
frit_expr frit_flat_position(frit_pool *pool, const frit_axes *counters);

/* An extent's value at the typical sizes. */
double frit_plan_estimate(const frit_plan *plan, frit_expr extent);

static inline frit_buffer *frit_plan_buffer_of(const frit_plan *plan, frit_expr load) {
    return plan->root->buffers.items[load->tag];
}

/* The store, in its writer, that fills a buffer. */
const frit_store *frit_buffer_store(const frit_buffer *buffer);

/* The axis of a store that is indexed by this counter alone, or -1. */
int frit_store_axis(const frit_store *store, frit_expr counter);

/* What two or more consecutive nests all share. */
frit_sharing frit_nests_shared(frit_nest *const *nests, int count);

/* Rows that go abreast are a small band. */
static inline frit_sharing frit_in_bands(frit_sharing shared) {
    if (!shared.abreast) return shared;
    return (frit_sharing){.loops = shared.loops - 1, .band = shared.abreast};
}

static inline bool frit_shares_less(frit_sharing a, frit_sharing b) {
    return a.loops != b.loops ? a.loops < b.loops : !a.band && b.band;
}

/* The load that stands for the place a store writes. */
frit_expr frit_store_place(const frit_store *store);

/* In elements. */
frit_expr frit_buffer_address(frit_pool *pool, const frit_buffer *buffer, const frit_expr *at);
frit_expr frit_buffer_size(frit_pool *pool, const frit_buffer *buffer);

/* Rounded up to whole cache lines. */
frit_expr frit_buffer_bytes(frit_pool *pool, const frit_buffer *buffer);

/* The least power of 2 that is as many as are wanted, from `fewest` to `most`. */
int frit_threads_for(double wanted, int fewest, int most);

/* How many of a GPU's threads should share each of some rows of this length. */
double frit_threads_per_row(double length, frit_expr rows);

/* How many depth blocks there are for each group of runs that are this long. */
frit_expr frit_packing_pieces(frit_packing packing, frit_expr length);

#endif
