/* A line on the terminal that says what the command is doing, and for how long it has run. A thread
 * redraws it, since the library's calls return only when they are done. */
#include <pthread.h>
#include <unistd.h>

#include "cli.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *current;
static int width; /* of what is on the line */

static void erase(void) {
    if (width > 0) fprintf(stderr, "\r%*s\r", width, "");
    width = 0;
}

/* A job in the background leaves the terminal to others. */
static void *tick(void *unused) {
    for (int seconds = 1; sleep(1) == 0; seconds++) {
        pthread_mutex_lock(&lock);
        if (current && tcgetpgrp(STDERR_FILENO) == getpgrp()) {
            erase();
            width = fprintf(stderr, "frit: %s... %d s", current, seconds);
        }
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void start(void) {
    pthread_t thread;
    if (isatty(STDERR_FILENO) && pthread_create(&thread, NULL, tick, NULL) == 0)
        pthread_detach(thread);
}

const char *show_progress(const char *activity) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (activity) pthread_once(&once, start);
    pthread_mutex_lock(&lock);
    const char *last = current;
    current = activity;
    if (!activity) erase();
    pthread_mutex_unlock(&lock);
    return last;
}
