/* The processes stay in the host's process group, so that a terminal's Ctrl-C reaches them too. */
#include "runtime/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

/* Returns 0 or an errno. */
static int start(frit_process *process) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure) return failure;
    failure = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure =
            posix_spawn_file_actions_addopen(&actions, 1, process->log, O_WRONLY | O_CREAT, 0600);
    if (!failure) failure = posix_spawn_file_actions_adddup2(&actions, 1, 2);
    if (!failure)
        failure =
            posix_spawn(&process->id, process->path, &actions, NULL,
                        (char **)process->arguments.items, (char **)process->environment.items);
    (void)posix_spawn_file_actions_destroy(&actions);
    if (failure) process->id = 0;
    return failure;
}

static bool have_ended(frit_process *processes, int count) {
    bool ended = true;
    for (frit_process *process = processes; process < processes + count; process++) {
        if (process->id && waitpid(process->id, &process->status, WNOHANG) != 0) process->id = 0;
        if (process->id) ended = false;
    }
    return ended;
}

/* A compiler's driver passes no signal on to its stages. It is stopped first, so that it starts no
 * more of them, and reaps none whose number could then go to a stranger. */
static void kill_family(pid_t id) {
    char path[64], children[4096];
    (void)kill(id, SIGSTOP);
    (void)snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", (long)id, (long)id);
    (void)frit_read_short_file(path, children, sizeof children);
    for (char *next = children; *next;) {
        long child = strtol(next, &next, 10);
        if (child <= 0 || *next != ' ') break; /* a number that was cut is not a child's */
        kill_family((pid_t)child);
    }
    (void)kill(id, SIGKILL);
}

static void end(frit_process *process) {
    kill_family(process->id);
    while (waitpid(process->id, &process->status, 0) < 0 && errno == EINTR) continue;
    process->id = 0;
}

/* Naps are counted, and not the clock, so that time spent suspended is not held against them. */
static frit_ending await(frit_process *processes, int count, frit_interrupt interrupt,
                         int seconds) {
    for (int64_t naps = 0; !have_ended(processes, count); naps++) {
        if (naps / 1000 >= seconds) return FRIT_TIMED_OUT;
        struct timespec nap = {.tv_nsec = 1000000};
        while (nanosleep(&nap, &nap) != 0 && errno == EINTR) continue;
        if (interrupt.is_asked && interrupt.is_asked(interrupt.data)) return FRIT_INTERRUPTED;
    }
    return FRIT_FINISHED;
}

frit_ending frit_processes_run(frit_process *processes, int count, frit_interrupt interrupt,
                               int seconds) {
    for (int i = 0; i < count; i++) processes[i].spawn_error = start(&processes[i]);
    frit_ending ending = await(processes, count, interrupt, seconds);
    for (int i = 0; i < count; i++)
        if (processes[i].id) end(&processes[i]);
    return ending;
}
