/* Checks and profiles for a terminal. */
#include "report/report.h"
#include "report/rows.h"
#include "report/words.h"

void frit_print_verdicts(frit_text *text, const frit_comparison *comparison) {
    for (int i = 0; i < comparison->verdicts.count; i++) {
        const frit_verdict *verdict = &comparison->verdicts.items[i];
        frit_text name = {.arena = text->arena};
        frit_text_name(&name, verdict->name);
        frit_text_print(text, "%s: %s\n", frit_legible(text->arena, name.bytes), verdict->text);
    }
}

static void print_figures(frit_text *text, const frit_profile *profile, const frit_row *row,
                          const frit_row *total) {
    frit_shares shares = frit_shares_of(profile, row);
    frit_text_print(text, "%10.3f %5.1f%% %5lld %10.1f %8.1f ", 1e3 * row->seconds,
                    100 * frit_ratio(row->seconds, total->seconds), (long long)row->count,
                    1e6 * frit_ratio(row->seconds, (double)row->count),
                    1e-9 * frit_ratio(row->flops, row->seconds));
    if (!profile->gpu) frit_text_print(text, "%4.0f%% ", 100 * shares.peak);
    frit_text_print(text, "%7.1f %5.0f%% ", 1e-9 * frit_ratio(row->bytes, row->seconds),
                    100 * shares.memory);
    if (!profile->gpu) frit_text_print(text, "%4.0f%% ", 100 * shares.idle);
    frit_text_print(text, " ");
}

static void print_machine(frit_text *text, const frit_profile *profile) {
    frit_text_print(text, "machine: %s on ", profile->target->name);
    if (profile->gpu) {
        frit_text_print(text, "%s; a copy moves %.1f GB/s\n",
                        frit_legible(text->arena, profile->gpu), 1e-9 * profile->machine.bytes);
    } else {
        frit_text_print(text, "%d thread%s; peak %.1f GFLOP/s of f32, memory %.1f GB/s\n",
                        profile->threads, profile->threads == 1 ? "" : "s",
                        1e-9 * profile->machine.flops, 1e-9 * profile->machine.bytes);
    }
}

static void print_origins(frit_text *text, frit_arena *work, frit_origins origins) {
    for (int i = 0; i < origins.count; i++) {
        const char *place = origins.items[i].place;
        frit_text_print(text, "%24s%s", "", origins.items[i].ops);
        if (place) frit_text_print(text, " at %s", frit_legible(work, place));
        frit_text_print(text, "\n");
    }
}

void frit_print_table(frit_text *text, const frit_profile *profile) {
    frit_arena *work = frit_arena_child(text->arena);
    frit_rows rows = frit_rows_of(work, profile);
    print_machine(text, profile);
    frit_text_print(text, "run: %.3f ms, the median of %d; %.4g GFLOP, %.4g MB\n\n",
                    1e3 * profile->seconds, profile->runs, 1e-9 * rows.total.flops,
                    1e-6 * rows.total.bytes);
    frit_text_print(text, "        ms  share steps    us each  GFLOP/s%s    GB/s memory%s\n",
                    profile->gpu ? "" : "  peak", profile->gpu ? "" : "  idle");
    print_figures(text, profile, &rows.total, &rows.total);
    frit_text_print(text, "all steps\n");
    for (int i = 0; i < rows.list.count; i++) {
        const frit_row *row = &rows.list.items[i];
        print_figures(text, profile, row, &rows.total);
        frit_text_print(text, "step %d: %s\n", row->steps.items[0], row->account->loops);
        print_origins(text, work, frit_origins_of(work, row->account->ops));
    }
    frit_arena_free(work);
}
