/* Parts of models, with which some graphs open. Chance hardly ever draws what the optimizations of
 * large tensors look for. */
#ifndef DIFFERENTIAL_OPENINGS_H
#define DIFFERENTIAL_OPENINGS_H

#include "rules.h"

typedef struct opening {
    rule rule;
    bool may_be_differentiated;
    bool takes_any_data; /* the others may round whole numbers, and carry a NaN further */
} opening;

/* That of the drawing's seed, whose character it sets; or NULL. */
const opening *choose_opening(drawing *d);

#endif
