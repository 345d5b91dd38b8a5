/* A steady clock, for timing. */
#ifndef FRIT_BASE_CLOCK_H
#define FRIT_BASE_CLOCK_H

double frit_seconds(void);

#endif
