#include "runtime/station.h"

#include <inttypes.h>

#include "runtime/stopwatch.h"

static frit_error *error_of(const frit_station *station) {
    return frit_arena_error(station->arena);
}

static void move(const frit_station *station, frit_direction direction, void *to, const void *from,
                 size_t bytes) {
    frit_device_move(error_of(station), station->queue, direction, to, from, bytes);
}

bool frit_station_is_sound(frit_call *call) {
    frit_station *station = frit_station_of(call);
    int64_t status[FRIT_FIRST_CONDITION] = {0};
    if (station->code->can_fault)
        move(station, FRIT_DOWNLOAD, status, station->hooks.status, sizeof status);
    if (!status[0]) return true;
    call->fault = status[0];
    call->fault_value = status[1];
    return false;
}

void frit_station_attempt(frit_call *call, void (*body)(void *data), void *data) {
    if (!call->fault && !frit_try(error_of(frit_station_of(call)), body, data)) call->fault = -1;
}

/* ---- The hooks ---- */

typedef struct errand {
    frit_call *call;
    const frit_dispatch *dispatch;
    void *to;
    const void *from;
    int64_t bytes;
    struct offering *offering;
} errand;

static void do_launch(void *data) {
    const errand *job = data;
    const frit_station *station = frit_station_of(job->call);
    if (job->dispatch->groups > INT32_MAX)
        frit_raise(error_of(station), FRIT_ERROR_UNSUPPORTED,
                   "a kernel has %" PRId64 " work groups, and at most 2^31 - 1 can be launched",
                   job->dispatch->groups);
    const frit_driver *driver = station->queue.device->driver;
    void *kernel = station->code->kernels[job->dispatch->kernel];
    if (station->unfinished) {
        driver->record(error_of(station), station->unfinished, kernel, job->dispatch);
    } else {
        driver->launch(error_of(station), station->queue, kernel, job->dispatch);
    }
}

static void do_copy(void *data) {
    const errand *job = data;
    move(frit_station_of(job->call), FRIT_WITHIN_DEVICE, job->to, job->from, (size_t)job->bytes);
}

static void do_fetch(void *data) {
    const errand *job = data;
    if (frit_station_is_sound(job->call))
        move(frit_station_of(job->call), FRIT_DOWNLOAD, job->to, job->from, (size_t)job->bytes);
}

static void launch(frit_call *call, const frit_dispatch *dispatch) {
    frit_station_attempt(call, do_launch, &(errand){.call = call, .dispatch = dispatch});
}

static void copy(frit_call *call, void *to, const void *from, int64_t bytes) {
    frit_station_attempt(call, do_copy, &(errand){call, NULL, to, from, bytes, NULL});
}

static void fetch(frit_call *call, void *to, const void *from, int64_t bytes) {
    frit_station_attempt(call, do_fetch, &(errand){call, NULL, to, from, bytes, NULL});
}

typedef struct offering {
    frit_bid bid;
    const frit_method *method;
    frit_work work;
} offering;

static void do_decide(void *data) {
    const errand *job = data;
    offering *made = job->offering;
    made->method =
        frit_contests_decide(&frit_station_of(job->call)->contests, &made->bid, &made->work);
}

static void do_method(void *data) {
    const errand *job = data;
    const frit_station *station = frit_station_of(job->call);
    frit_method_run(error_of(station), job->offering->method, job->offering->work,
                    station->unfinished);
}

/* It is run as a kernel is, so that a stopwatch sees it. */
static void call_library(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                         int64_t last) {
    (void)scratch, (void)first, (void)last;
    frit_station_attempt(call, do_method, &(errand){.call = call, .offering = buffers[0]});
}

static void offer(frit_call *call, const frit_offered *work, void (*own)(frit_call *call)) {
    const frit_station *station = frit_station_of(call);
    bool is_recording = station->unfinished || station->is_captured;
    offering made = {.bid = {work, call, own, station->queue, is_recording}};
    frit_station_attempt(call, do_decide, &(errand){.call = call, .offering = &made});
    if (made.method) {
        call->parallel(call, call_library, (void *[]){&made}, 1);
    } else {
        own(call);
    }
}

frit_station *frit_station_new(frit_arena *arena, const frit_gpu_code *code, frit_team *team) {
    frit_station *station = FRIT_NEW(arena, frit_station, 1);
    *station = (frit_station){
        .hooks = {launch, copy, fetch, offer,
                  frit_device_allocate(arena, code->device, code->status_words * sizeof(int64_t))},
        .queue.device = code->device,
        .arena = arena,
        .code = code,
        .contests.workshop = {.arena = arena, .device = code->device},
    };
    team->call.gpu = &station->hooks;
    team->memory.queue = &station->queue;
    return station;
}

/* ---- Running ---- */

/* A library's part can fail through no fault of this run, as when another thread waits for the
 * device. A failure that is the run's own comes again when it is launched. */
static void *record(frit_station *station, frit_arena *owner, frit_call *call,
                    frit_entry_function *entry) {
    frit_device *device = station->queue.device;
    void *fresh = station->unfinished = device->driver->new_recording(owner, device);
    entry(call);
    station->unfinished = NULL;
    if (!call->fault) return fresh;
    call->fault = 0;
    frit_error_clear(error_of(station));
    return NULL;
}

static void *recording_for(frit_station *station, frit_call *call, frit_entry_function *entry,
                           frit_counts counts) {
    if (station->is_captured) return NULL;
    if (frit_contests_tidy(&station->contests)) frit_recordings_forget(&station->recordings);
    if (!station->code->is_straight || !station->queue.device->driver->record) return NULL;
    frit_known_run *run = frit_recordings_note(&station->recordings, station->arena, call, counts);
    if (run->times == 2)
        run->recording =
            record(station, frit_arena_renew(&run->arena, station->arena), call, entry);
    return run->recording;
}

static void replay_or_launch(frit_station *station, frit_call *call, frit_entry_function *entry,
                             frit_counts counts) {
    void *recording = recording_for(station, call, entry, counts);
    if (recording) {
        station->queue.device->driver->replay(error_of(station), station->queue, recording);
    } else {
        entry(call);
    }
}

void frit_station_run(frit_team *team, frit_entry_function *entry, frit_counts counts) {
    frit_call *call = &team->call;
    frit_station *station = frit_station_of(call);
    const frit_gpu_code *code = station->code;
    const int64_t no_fault[FRIT_FIRST_CONDITION] = {0};
    frit_queue queue = station->queue;
    station->is_captured =
        queue.stream && queue.device->driver->is_captured(error_of(station), queue);
    if (code->can_fault && !station->is_clear)
        move(station, FRIT_UPLOAD, station->hooks.status, no_fault, sizeof no_fault);
    station->is_clear = false;
    call->constants = code->constants;
    if (team->stopwatch) {
        frit_stopwatch_run(team, entry);
    } else {
        replay_or_launch(station, call, entry, counts);
    }
    /* A kernel's fault came before any that the driver has found since. */
    if (call->fault >= 0) station->is_clear = frit_station_is_sound(call);
}
