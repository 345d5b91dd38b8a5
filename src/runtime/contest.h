/* Who does the work that is offered to a library: that, or frit's own kernels. The two are timed
 * against each other, once for all sizes within the same powers of 2. */
#ifndef FRIT_RUNTIME_CONTEST_H
#define FRIT_RUNTIME_CONTEST_H

#include "base/table.h"
#include "device/methods.h"

/* One caller's. Start it with the arena and the device of its workshop. */
typedef struct frit_contests {
    frit_workshop workshop;
    frit_table verdicts; /* by rounded offer */
    frit_table methods;  /* by offer, in an arena of their own */
} frit_contests;

/* One offer in one run. */
typedef struct frit_bid {
    const frit_offered *offer;
    frit_call *call; /* whose inputs, output and workspace are the offer's */
    void (*own)(frit_call *call);
    frit_queue queue;
    bool is_recording; /* so nothing may be tried */
} frit_bid;

/* The library's method and what it is to be given; or NULL, if frit's kernels are to do it. To find
 * out, both may do it a few times. */
const frit_method *frit_contests_decide(frit_contests *contests, const frit_bid *bid,
                                        frit_work *work);

/* Forgets the methods if there are many, as when each run has new sizes. If it returns true, no
 * earlier recording may be replayed. */
bool frit_contests_tidy(frit_contests *contests);

#endif
