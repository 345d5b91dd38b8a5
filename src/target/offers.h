/* The work that is offered to a GPU maker's libraries, and its tensors:
 *
 *     product      x[b,m,k], y[b,k,n], and perhaps bias[n]           ->  [b,m,n]
 *     convolution  x[n,c,h,w], filters[k,c,r,s]; or one more axis    ->  [n,k,p,q]
 *     attention    q[b,h,i,d], k[b,h,d,j], v[b,h,j,e], and perhaps
 *                  what is added to the scaled scores [b|1,h|1,i,j]  ->  [b,h,i,e] */
#ifndef FRIT_TARGET_OFFERS_H
#define FRIT_TARGET_OFFERS_H

typedef enum frit_offer_kind {
    FRIT_OFFER_PRODUCT,
    FRIT_OFFER_CONVOLUTION,
    FRIT_OFFER_ATTENTION,
    FRIT_OFFER_KIND_COUNT
} frit_offer_kind;

static inline const char *frit_offer_name(frit_offer_kind kind) {
    return (const char *const[]){"product", "convolution", "attention"}[kind];
}

enum {
    FRIT_MAX_OFFERED = 5,         /* tensors, and axes of each */
    FRIT_LIBRARY_ROOM = 32 << 20, /* bytes of workspace, which is cuBLAS's wish on an H100 */
    FRIT_LIBRARY_ALIGNMENT = 256, /* of that */
};

#endif
