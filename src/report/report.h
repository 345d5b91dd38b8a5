/* What frit has found out about a program, for people and for scripts. All of it is UTF-8, whatever
 * bytes the program's names have. */
#ifndef FRIT_REPORT_REPORT_H
#define FRIT_REPORT_REPORT_H

#include "runtime/compare.h"
#include "runtime/profile.h"

/* table.c */
void frit_print_verdicts(frit_text *text, const frit_comparison *comparison);
void frit_print_table(frit_text *text, const frit_profile *profile);

/* json.c; a trace is in Chrome's format. */
void frit_print_verdicts_json(frit_text *text, const frit_comparison *comparison);
void frit_print_profile_json(frit_text *text, const frit_profile *profile);
void frit_print_trace(frit_text *text, const frit_profile *profile);

/* page.c: one HTML file, with no script. */
void frit_print_page(frit_text *text, const frit_profile *profile);

/* dot.c: the program after the stage of this name, for Graphviz. */
void frit_print_dot(frit_text *text, const frit_graph *graph, const frit_choices *choices,
                    const char *stage);

#endif
