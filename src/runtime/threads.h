/* Running the tasks of a kernel on several threads. */
#ifndef FRIT_RUNTIME_THREADS_H
#define FRIT_RUNTIME_THREADS_H

#include "backend/code.h"
#include "runtime/memory.h"

enum { FRIT_MAX_THREADS = 1024 };

/* A call to generated code, with the threads and the memory that serve it. */
typedef struct frit_team {
    frit_call call; /* first, so that call->parallel can find the rest */
    int threads;
    int64_t scratch_bytes; /* for each thread; never 0 */
    struct frit_share *shares;
    frit_room memory;
    struct frit_board *board; /* while it is gathered */
    int64_t shared_steps;     /* that went to several threads, since it was last asked to gather */
    struct frit_stopwatch *stopwatch; /* NULL unless its runs are timed */
} frit_team;

/* Fills in the call's `parallel`, `workspace` and `scratch`, with memory that `owner` owns. */
void frit_team_equip(frit_team *team, frit_arena *owner, int threads, int64_t workspace_bytes,
                     int64_t scratch_bytes);

/* Between two kernels, gives the team at least so much, and keeps the workspace's contents. */
void frit_team_enlarge(frit_team *team, frit_arena *owner, int64_t workspace_bytes,
                       int64_t scratch_bytes);

/* Calls body(data), which must neither raise nor start threads of its own. If the last such body
 * shared out several steps, the threads stand by until this one returns. */
void frit_team_gather(frit_team *team, void (*body)(void *data), void *data);

/* The number of the thread that a kernel is on, which its scratch tells. */
static inline int frit_team_thread(const frit_team *team, const char *scratch) {
    return (int)((scratch - team->call.scratch) / team->scratch_bytes);
}

/* The processors that this process may use, by its affinity and its cgroups' quotas. */
int frit_usable_processors(void);

/* The count that a user asked for; for 0, $FRIT_THREADS or else the usable processors. Raises if
 * it is out of range. */
int frit_thread_count(frit_error *error, int wanted);

#endif
