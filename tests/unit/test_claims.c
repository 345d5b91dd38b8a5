/* Overlaps found by searching, against those found by trying every claim. */
#include "runtime/claims.h"
#include "support/api.h"

enum { MOST = 60, ADDRESSES = 200 };

static uintptr_t draw(uint64_t *state, uintptr_t below) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uintptr_t)(*state >> 33) % below;
}

static frit_span draw_span(uint64_t *state, uintptr_t longest) {
    uintptr_t begin = 1 + draw(state, ADDRESSES);
    return (frit_span){begin, begin + 1 + draw(state, longest)};
}

static void every_overlap_is_found_and_no_other(void **unused) {
    (void)unused;
    uint64_t state = 1;
    for (int trial = 0; trial < 600; trial++) {
        int count = trial % MOST;
        frit_span spans[MOST];
        frit_claim room[MOST];
        frit_claims claims = {room, 0};
        for (int i = 0; i < count; i++)
            frit_claims_add(&claims, spans[i] = draw_span(&state, 1 + trial / 20), i / 2);
        frit_claims_arrange(&claims);
        for (int except = -1; except <= count / 2; except++) {
            frit_span asked = except >= 0 && trial % 2 && 2 * except < count
                                  ? spans[(ptrdiff_t)2 * except]
                                  : draw_span(&state, 8);
            bool meets = false;
            for (int i = 0; i < count; i++)
                meets |= i / 2 != except && frit_spans_overlap(asked, spans[i]);
            assert_int_equal(frit_claims_meet(&claims, asked, except), meets);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_overlap_is_found_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
