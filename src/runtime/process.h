/* Other programs, spawned with an argument list and never through a shell. */
#ifndef FRIT_RUNTIME_PROCESS_H
#define FRIT_RUNTIME_PROCESS_H

#include <sys/types.h>

#include "base/arena.h"

typedef FRIT_LIST(const char *) frit_words;

typedef struct frit_interrupt {
    int (*is_asked)(void *data); /* may be NULL */
    void *data;
} frit_interrupt;

typedef struct frit_process {
    const char *path;
    frit_words arguments, environment; /* the last of each is NULL */
    const char *log;                   /* gets all that it prints */
    pid_t id;                          /* 0 once it has ended */
    int spawn_error;                   /* an errno */
    int status;                        /* as waitpid() gives it; 0 in a host that ignores SIGCHLD */
} frit_process;

typedef enum frit_ending { FRIT_FINISHED, FRIT_INTERRUPTED, FRIT_TIMED_OUT } frit_ending;

/* Runs them side by side. Those that do not finish are killed, with all that they have started. */
frit_ending frit_processes_run(frit_process *processes, int count, frit_interrupt interrupt,
                               int seconds);

#endif
