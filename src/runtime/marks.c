#include "runtime/marks.h"

#include <math.h>

#include "runtime/station.h"

enum { MOST_UNREAD = 1024, HOST_MICROSECONDS = 25 /* allowed for queueing a step and its marks */ };

typedef struct bracket {
    frit_lap *lap;
    void *before, *after;
} bracket;

struct frit_marks {
    frit_copier copier;
    frit_arena *batch; /* of the marks that are not yet read; a child of the station's */
    void *origin;
    double seconds; /* of the origin */
    int count;
    bracket unread[MOST_UNREAD];
};

frit_marks *frit_marks_new(frit_arena *arena, const frit_copier *copier) {
    frit_marks *marks = FRIT_NEW(arena, frit_marks, 1);
    marks->copier = *copier;
    return marks;
}

static const frit_station *station_of(const frit_team *team) {
    return frit_station_of(&team->call);
}

static void *mark(const frit_team *team) {
    frit_queue queue = station_of(team)->queue;
    return queue.device->driver->mark(team->stopwatch->marks->batch, queue);
}

static double between(const frit_team *team, void *earlier, void *later) {
    const frit_station *station = station_of(team);
    frit_device *device = station->queue.device;
    return device->driver->between(frit_arena_error(station->arena), device, earlier, later);
}

/* A device that had caught up with the host would count each launch's delay as the kernel's time.
 * So it copies while the steps are queued, which also empties its cache. */
static void begin_batch(void *data) {
    const frit_team *team = data;
    const frit_station *station = station_of(team);
    frit_marks *marks = team->stopwatch->marks;
    double lead = 1e-6 * HOST_MICROSECONDS * fmin(team->stopwatch->count, MOST_UNREAD);
    frit_arena_renew(&marks->batch, station->arena);
    marks->count = 0;
    frit_copier_queue(frit_arena_error(station->arena), &marks->copier,
                      (int)ceil(lead / marks->copier.seconds));
    marks->origin = mark(team);
}

static void read_batch(void *data) {
    const frit_team *team = data;
    frit_marks *marks = team->stopwatch->marks;
    frit_interval last = {marks->seconds, marks->seconds};
    for (int i = 0; i < marks->count; i++) {
        bracket step = marks->unread[i];
        last.begin = marks->seconds + between(team, marks->origin, step.before);
        last.end = last.begin + between(team, step.before, step.after);
        frit_stopwatch_add(team->stopwatch, step.lap, last);
    }
    marks->seconds = last.end;
}

static void begin_step(void *data) {
    const frit_team *team = data;
    frit_marks *marks = team->stopwatch->marks;
    if (marks->count == MOST_UNREAD) {
        read_batch(data);
        begin_batch(data);
    }
    marks->unread[marks->count].before = mark(team);
}

static void end_step(void *data) {
    const frit_team *team = data;
    frit_marks *marks = team->stopwatch->marks;
    marks->unread[marks->count].after = mark(team);
    marks->count++;
}

void frit_marks_begin_run(frit_team *team) {
    team->stopwatch->marks->seconds = 1; /* since 0 means never */
    frit_station_attempt(&team->call, begin_batch, team);
}

void frit_marks_begin_step(frit_team *team) {
    frit_station_attempt(&team->call, begin_step, team);
}

void frit_marks_end_step(frit_team *team, frit_lap *lap) {
    if (team->call.fault) return;
    frit_marks *marks = team->stopwatch->marks;
    marks->unread[marks->count].lap = lap;
    frit_station_attempt(&team->call, end_step, team);
}

void frit_marks_end_run(frit_team *team) {
    frit_station_attempt(&team->call, read_batch, team);
}
