/* Bands: a product and its neighbours take a few dozen rows at a time through all their nests, so
 * that what passes between them stays in cache. Attention then never holds all its scores, and a
 * chain of thin convolutions makes one trip through memory. The price is that each band reads the
 * products' right factors again. */
#include <math.h>

#include "schedule/scheduler.h"

enum {
    BAND_ROWS = 96, /* of a product in a band; whole strips of most tiles */
    ROWS_ABREAST = 8,
    SHORT_ROW_VECTORS = 32,
};

typedef struct traffic {
    frit_expr passed; /* bytes from one step to the other, for each iteration of the banded loop */
    double reread;    /* bytes of the largest right factor */
    double rows;      /* of the products, at least, for each iteration */
    bool repacks;
} traffic;

static bool is_read_by(const frit_buffer *buffer, const frit_step *step) {
    for (int r = 0; r < buffer->readers.count; r++)
        if (buffer->readers.items[r]->step == step) return true;
    return false;
}

static void add_passed(const frit_plan *plan, const frit_nest *nest, const frit_step *later,
                       int loops, traffic *found) {
    for (int i = 0; i < nest->stores.count && nest->axes.count > loops; i++) {
        const frit_buffer *buffer = nest->stores.items[i].buffer;
        if (!is_read_by(buffer, later)) continue;
        frit_expr size = frit_size_between(plan->pool, &nest->axes, loops + 1, nest->axes.count);
        found->passed =
            frit_expr_max(found->passed, frit_expr_times(size, frit_dtypes[buffer->dtype].size));
    }
}

static void add_products(const frit_plan *plan, const frit_step *step, int loops, traffic *found) {
    for (int n = 0; n < step->nests.count; n++) {
        const frit_nest *nest = step->nests.items[n];
        if (nest->kind != FRIT_NEST_PRODUCT || nest->tile.batch_axes != loops) continue;
        int first_column = loops + nest->tile.row_axes;
        frit_expr size = frit_expr_mul(
            frit_size_between(plan->pool, &nest->axes, first_column, nest->axes.count),
            frit_counters_size(plan->pool, 2, nest->reduced.items));
        found->reread = fmax(found->reread,
                             frit_plan_estimate(plan, size) * frit_dtypes[nest->total->dtype].size);
        if (first_column > loops)
            found->rows = fmin(
                found->rows, frit_plan_estimate(plan, frit_size_between(plan->pool, &nest->axes,
                                                                        loops + 1, first_column)));
        found->repacks |= !nest->tile.panels;
    }
}

int64_t frit_choose_band(const frit_plan *plan, const frit_step *earlier, const frit_step *later,
                         int loops, bool has_tasks) {
    traffic found = {.passed = frit_expr_index(plan->pool, 0), .rows = BAND_ROWS};
    for (int n = 0; n < earlier->nests.count; n++)
        add_passed(plan, earlier->nests.items[n], later, loops, &found);
    add_products(plan, earlier, loops, &found);
    add_products(plan, later, loops, &found);
    frit_expr extent = later->nests.items[0]->axes.items[loops]->extent;
    int64_t band = (int64_t)ceil(BAND_ROWS / fmax(found.rows, 1));
    double cache = (double)plan->settings.target->level2_bytes;
    double passed = frit_plan_estimate(plan, found.passed) * (double)band;
    if (found.repacks || extent->range.max <= band || found.reread > fmax(cache / 4, 4 * passed))
        return 0;
    bool is_large = (double)found.passed->range.max * (double)extent->range.max > cache / 2;
    /* Rows of unknown length are those of attention, whose scores grow as its square. A batch
     * of such rows is not: it may well be 1. */
    bool has_bands = frit_expr_is_constant(extent)
                         ? extent->number.integer >= FRIT_FEWEST_BANDS * band
                         : !frit_expr_is_constant(found.passed) && band == BAND_ROWS;
    return is_large && (has_tasks || has_bands) ? band : 0;
}

/* Nests that go through one loop's bands together need one size for them: that of the first. */
void frit_agree_on_bands(const frit_step *step) {
    for (int n = 1; n < step->nests.count; n++) {
        frit_sharing own = step->nests.items[n]->shared;
        for (int later = n + 1; own.band && later < step->nests.count; later++) {
            frit_sharing *other = &step->nests.items[later]->shared;
            if (frit_shares_less(*other, own)) break;
            if (other->loops == own.loops) other->band = own.band;
        }
    }
}

static bool reduces_a_short_row(const frit_plan *plan, const frit_nest *nest, int loops) {
    if (nest->kind != FRIT_NEST_REDUCE || nest->axes.count != loops) return false;
    frit_expr terms = frit_axes_size(plan->pool, &nest->reduced);
    return frit_plan_estimate(plan, terms) * frit_dtypes[nest->total->dtype].size <=
           SHORT_ROW_VECTORS * plan->settings.target->vector_bytes;
}

/* Whether these are sweeps that meet over each row and no finer, and some reduce a short one.
 * Rows abreast are a band too, and a nest's margins would shift it as they do the stencil's. */
static bool are_passes_over_short_rows(const frit_plan *plan, frit_nest *const *nests, int count) {
    frit_sharing shared = nests[1]->shared;
    bool is_short = false;
    for (int n = 0; n < count; n++) {
        if (nests[n]->kind != FRIT_NEST_MAP && nests[n]->kind != FRIT_NEST_REDUCE) return false;
        if (nests[n]->margins.start || nests[n]->margins.end) return false;
        if (n > 0 && (nests[n]->shared.loops != shared.loops || nests[n]->shared.band))
            return false;
        is_short |= reduces_a_short_row(plan, nests[n], shared.loops);
    }
    return is_short && nests[0]->axes.items[shared.loops - 1]->extent->range.max >= ROWS_ABREAST;
}

/* Each pass over a row waits for the total of the one before it, and a short row has nothing else
 * to do meanwhile. So each pass takes a few rows, which the processor overlaps. */
void frit_take_short_rows_abreast(const frit_plan *plan, const frit_step *step) {
    frit_nest *const *nests = step->nests.items;
    for (int first = 0; first + 1 < step->nests.count; first++) {
        frit_sharing shared = nests[first + 1]->shared;
        if (!shared.loops || (first > 0 && !frit_shares_less(nests[first]->shared, shared)))
            continue;
        int end = first + 2;
        while (end < step->nests.count && !frit_shares_less(nests[end]->shared, shared)) end++;
        if (!are_passes_over_short_rows(plan, nests + first, end - first)) continue;
        for (int n = first + 1; n < end; n++) nests[n]->shared.abreast = ROWS_ABREAST;
    }
}
