/* A profile by kernel. Steps that run one kernel over the same loops are a row. */
#ifndef FRIT_REPORT_ROWS_H
#define FRIT_REPORT_ROWS_H

#include "runtime/profile.h"

typedef struct frit_row {
    FRIT_LIST(int) steps;
    const frit_account *account; /* of the first of them */
    int64_t count;               /* of the times that they ran */
    double seconds, busy, flops, single_flops, bytes;
} frit_row;

typedef struct frit_rows {
    FRIT_LIST(frit_row) list; /* the slowest first */
    frit_row total;
} frit_rows;

frit_rows frit_rows_of(frit_arena *arena, const frit_profile *profile);

static inline double frit_ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

/* A row's shares of the machine's arithmetic and bandwidth, and of its threads' time. */
typedef struct frit_shares {
    double peak, memory, idle;
} frit_shares;

frit_shares frit_shares_of(const frit_profile *profile, const frit_row *row);

/* "product", "reduce", "map" or "other": what colours tell apart. */
const char *frit_row_kind(const frit_row *row);

/* roofline.c: an SVG element, in which row i is a link to "#kernel{i + 1}". */
void frit_print_roofline(frit_text *text, const frit_profile *profile, const frit_rows *rows);

#endif
