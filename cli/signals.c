/* Ctrl-C, and the other signals that ask a process to end. The command first gets a moment to stop
 * the C compiler and remove its temporary files, and is then ended by that same signal. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>

#include "cli.h"

enum { GRACE_MICROSECONDS = 250000 };

static atomic_int caught;

static void end_if_asked(void) {
    if (!caught) return;
    signal(caught, SIG_DFL);
    raise(caught);
}

static void end_at_alarm(int number) {
    (void)number;
    end_if_asked();
}

static void set_alarm(int microseconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

static void begin_grace(int number) {
    if (atomic_exchange(&caught, number)) return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_at_alarm}, NULL);
    set_alarm(GRACE_MICROSECONDS);
}

/* Once the library has been told, it is sure to fail soon, so it needs no deadline. */
static int interrupts_compiler(void *unused) {
    (void)unused;
    if (!caught) return false;
    set_alarm(0);
    return true;
}

bool is_asked_to_end(void) {
    return caught;
}

/* One that is ignored, as under nohup, stays so. */
void watch_signals(frit_options *options) {
    static const int watched[] = {SIGHUP, SIGINT, SIGTERM};
    const struct sigaction action = {.sa_handler = begin_grace, .sa_flags = SA_RESTART};
    for (int i = 0; i < COUNT(watched); i++) {
        struct sigaction before;
        sigaction(watched[i], NULL, &before);
        if (before.sa_handler != SIG_IGN) sigaction(watched[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a file past `ulimit -f` is a failed write like any other */
    frit_options_set_interrupt(options, interrupts_compiler, NULL);
    atexit(end_if_asked);
}
