/* The ops whose elements are met in a stated order: scatter, scan and argsort. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "eval/family.h"

/* A tensor as [outer, extent, inner], around one axis. */
typedef struct lines {
    int64_t outer, extent, inner;
} lines;

static lines lines_of(const frit_application *application) {
    const frit_tensor *x = application->operands;
    int axis = (int)application->node->attributes.axis;
    return (lines){frit_element_count(axis, x->shape), x->shape[axis],
                   frit_element_count(x->rank - axis - 1, x->shape + axis + 1)};
}

static void copy_elements(const frit_tensor *to, const frit_tensor *from) {
    if (to->dtype == from->dtype && frit_tensor_count(to)) {
        memmove(to->data, from->data, frit_tensor_bytes(to));
        return;
    }
    for (int64_t i = frit_tensor_count(to); i-- > 0;)
        frit_number_store(to->dtype, to->data, i, frit_number_load(from->dtype, from->data, i));
}

/* The first operand, to be updated. Totals of 16-bit floats are kept in float32 until the end. */
static frit_tensor start_totals(const frit_application *application) {
    const frit_tensor *x = application->operands;
    frit_tensor totals = *application->results;
    if (frit_combiner_named(application->node->attributes.combine) != FRIT_COMBINE_SET)
        totals =
            frit_tensor_new(application->scratch, frit_dtypes[x->dtype].wide, x->rank, x->shape);
    copy_elements(&totals, x);
    return totals;
}

/* totals[to] = totals[so_far] combined with from[at]. */
static void combine(frit_primitive op, const frit_tensor *totals, int64_t to, int64_t so_far,
                    const frit_tensor *from, int64_t at) {
    if (op == FRIT_COMBINE_SET) {
        frit_element_copy(totals->dtype, totals->data, to, from->data, at);
        return;
    }
    if (frit_dtype_is(totals->dtype, FRIT_KIND_COMPLEX)) {
        frit_combine_complex(op, totals, to, so_far, from, at);
        return;
    }
    frit_number total = frit_number_load(totals->dtype, totals->data, so_far);
    total = frit_evaluate_element(op, totals->dtype, total,
                                  frit_number_load(from->dtype, from->data, at));
    frit_number_store(totals->dtype, totals->data, to, total);
}

void frit_evaluate_scatter(const frit_application *application) {
    frit_primitive op = frit_combiner_named(application->node->attributes.combine);
    frit_tensor totals = start_totals(application);
    lines x = lines_of(application);
    int64_t count = frit_tensor_count(&application->operands[1]);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = frit_evaluate_index(application, i, x.extent);
        for (int64_t outer = 0; outer < x.outer && x.inner; outer++)
            for (int64_t inner = 0; inner < x.inner; inner++) {
                int64_t to = (outer * x.extent + index) * x.inner + inner;
                combine(op, &totals, to, to, &application->operands[2],
                        (outer * count + i) * x.inner + inner);
            }
    }
    copy_elements(application->results, &totals);
}

void frit_evaluate_scan(const frit_application *application) {
    frit_primitive op = frit_combiner_named(application->node->attributes.combine);
    frit_tensor totals = start_totals(application);
    lines x = lines_of(application);
    for (int64_t i = 0, count = frit_tensor_count(&totals); i < count; i++)
        if (i / x.inner % x.extent > 0)
            combine(op, &totals, i, i - x.inner, application->operands, i);
    copy_elements(application->results, &totals);
}

typedef struct entry {
    const frit_application *application;
    frit_number key;
    int64_t position;
} entry;

static bool is_less(frit_dtype dtype, frit_number a, frit_number b) {
    if (frit_dtype_is(dtype, FRIT_FLOATS) && isnan(b.real)) return !isnan(a.real);
    return frit_evaluate_element(FRIT_OP_LESS, dtype, a, b).integer;
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    frit_dtype dtype = a->application->operands->dtype;
    int order = is_less(dtype, b->key, a->key) - is_less(dtype, a->key, b->key);
    if (order) return a->application->node->attributes.descending ? -order : order;
    return (a->position > b->position) - (a->position < b->position);
}

void frit_evaluate_sort(const frit_application *application) {
    const frit_tensor *keys = application->operands;
    lines x = lines_of(application);
    if (frit_tensor_count(keys) == 0) return;
    entry *entries = FRIT_NEW(application->scratch, entry, x.extent);
    for (int64_t line = 0; line < x.outer * x.inner; line++) {
        int64_t start = line / x.inner * x.extent * x.inner + line % x.inner;
        for (int64_t i = 0; i < x.extent; i++)
            entries[i] = (entry){application,
                                 frit_number_load(keys->dtype, keys->data, start + i * x.inner), i};
        qsort(entries, (size_t)x.extent, sizeof *entries, compare_entries);
        for (int64_t i = 0; i < x.extent; i++)
            ((int64_t *)application->results->data)[start + i * x.inner] = entries[i].position;
    }
}
