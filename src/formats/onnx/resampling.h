/* What Resize does to a tensor, once its node has been read. A known scale is kept as a fraction,
 * so that a place which lies exactly on or between two pixels is found to, and so that a symbolic
 * extent can be scaled. */
#ifndef FRIT_FORMATS_ONNX_RESAMPLING_H
#define FRIT_FORMATS_ONNX_RESAMPLING_H

#include "formats/onnx/node.h"

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
/* The oldest operators round up where they shrink an axis, and down where they enlarge it. */
typedef enum rounding { HALF_DOWN, HALF_UP, DOWN, UP, OUTWARD } rounding;
typedef enum policy { STRETCH, NOT_LARGER, NOT_SMALLER } policy;
typedef enum mapping {
    CENTRES,
    CENTRES_OR_FIRST,
    CENTRES_SYMMETRIC,
    CORNERS,
    CROP,
    STARTS,
    CENTRES_TO_STARTS
} mapping;

typedef struct method {
    frit_onnx_node *node;
    frit_graph *graph;
    filter filter;
    rounding rounding;
    mapping mapping;
    policy policy;
    double cubic_slope, outside;
    bool antialias, exclude_outside;
} method;

/* An axis goes from one extent to another, at a scale of `gained / per`. */
typedef struct change {
    int axis;
    frit_expr from, to, gained, per;
    frit_value scale;      /* in place of the fraction, if it depends on data; otherwise NULL */
    frit_value begin, end; /* of the region that is cropped, where 0 and 1 are the edges */
} change;

/* The size of an axis at a scale of f64 that is no fraction, as an i64. */
frit_value frit_onnx_scaled_size(frit_expr from, frit_value scale);

frit_value frit_onnx_resample(const method *how, frit_value x, int count, const change *changes);

#endif
