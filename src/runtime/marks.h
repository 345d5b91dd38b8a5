/* Timing steps on a GPU. Each has a mark on either side, and the marks are read afterwards, so the
 * device need not wait for the host. Generated code calls these, so an error sets the call's fault.
 */
#ifndef FRIT_RUNTIME_MARKS_H
#define FRIT_RUNTIME_MARKS_H

#include "runtime/machine.h"
#include "runtime/stopwatch.h"

/* The copier's work goes before each run. */
frit_marks *frit_marks_new(frit_arena *arena, const frit_copier *copier);

void frit_marks_begin_run(frit_team *team);
void frit_marks_begin_step(frit_team *team);
void frit_marks_end_step(frit_team *team, frit_lap *lap);
void frit_marks_end_run(frit_team *team); /* waits, and gives the laps their times */

#endif
