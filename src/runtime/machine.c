#include "runtime/machine.h"

#include <math.h>
#include <unistd.h>

#include "backend/probe.h"
#include "base/clock.h"
#include "runtime/library.h"
#include "runtime/threads.h"

enum { TRIALS = 16, TASKS_PER_THREAD = 512, LEAST_BYTES = 256 << 20, MOST_BYTES = 1 << 30 };

/* Several times the last cache, so that little of one pass is left in it for the next. */
static int64_t bytes_to_read(void) {
    int64_t bytes = 0;
#ifdef _SC_LEVEL3_CACHE_SIZE
    bytes = 4 * (int64_t)sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
    return bytes < LEAST_BYTES ? LEAST_BYTES : bytes > MOST_BYTES ? MOST_BYTES : bytes;
}

/* Each thread writes the pages that it will read, so that they are real and near it. The floats
 * are small enough for the arithmetic to stay finite. */
static void fill(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                 int64_t last) {
    (void)call, (void)scratch;
    float *data = buffers[0];
    int64_t length = ((const frit_probes *)buffers[1])->task_bytes / (int64_t)sizeof *data;
    for (int64_t i = first * length; i < last * length; i++) data[i] = 0.5F;
}

static double rate(frit_team *team, frit_kernel_function *kernel, void *const *buffers,
                   int64_t tasks) {
    double began = frit_seconds();
    team->call.parallel(&team->call, kernel, buffers, tasks);
    return (double)tasks / (frit_seconds() - began);
}

frit_machine frit_machine_measure(frit_arena *arena, const frit_choices *choices, int threads) {
    frit_arena *work = frit_arena_child(arena);
    frit_probes probes = frit_generate_probes(work, choices->settings.target);
    void *library = frit_library_of_code(work, choices, &probes.code);
    frit_kernel_function *arithmetic, *memory;
    frit_library_find(work, library, "frit_probe_arithmetic", (void *)&arithmetic);
    frit_library_find(work, library, "frit_probe_memory", (void *)&memory);

    frit_team team = {0};
    frit_team_equip(&team, work, threads, 0, FRIT_ALIGNMENT);
    int64_t reads = bytes_to_read() / probes.task_bytes;
    void *buffers[] = {frit_allocate_data(work, (size_t)(reads * probes.task_bytes)), &probes};
    team.call.parallel(&team.call, fill, buffers, reads);
    int processors = frit_usable_processors();
    int64_t sums = (int64_t)TASKS_PER_THREAD * (threads < processors ? threads : processors);
    frit_machine machine = {0};
    /* Taking turns spreads the short trials out, so that one slow moment does not spoil them all.
     */
    for (int trial = 0; trial < TRIALS; trial++) {
        machine.flops =
            fmax(machine.flops, rate(&team, arithmetic, buffers, sums) * (double)probes.task_flops);
        machine.bytes =
            fmax(machine.bytes, rate(&team, memory, buffers, reads) * (double)probes.task_bytes);
    }
    frit_arena_free(work);
    return machine;
}

/* ---- GPUs ---- */

/* Any device of OpenCL's full profile can have buffers of this size. */
enum { COPY_BYTES = 128 << 20, COPIES_IN_A_TRIAL = 4, GPU_MILLISECONDS = 100 };

void frit_copier_queue(frit_error *error, const frit_copier *copier, int copies) {
    for (int i = 0; i < copies; i++)
        frit_device_move(error, copier->queue, FRIT_WITHIN_DEVICE, copier->buffers[i % 2],
                         copier->buffers[1 - i % 2], COPY_BYTES);
}

/* The copies before the first mark keep the device busy until the rest are queued. */
static double time_copy(frit_arena *arena, const frit_copier *copier) {
    frit_arena *marks = frit_arena_child(arena);
    frit_error *error = frit_arena_error(arena);
    frit_device *device = copier->queue.device;
    frit_copier_queue(error, copier, 2);
    void *before = device->driver->mark(marks, copier->queue);
    frit_copier_queue(error, copier, COPIES_IN_A_TRIAL);
    void *after = device->driver->mark(marks, copier->queue);
    double seconds = device->driver->between(error, device, before, after);
    frit_arena_free(marks);
    return seconds / COPIES_IN_A_TRIAL;
}

frit_copier frit_copier_measure(frit_arena *arena, frit_queue queue) {
    frit_copier copier = {.queue = queue, .seconds = INFINITY};
    for (int i = 0; i < FRIT_COUNT(copier.buffers); i++)
        copier.buffers[i] = frit_device_allocate(arena, queue.device, COPY_BYTES);
    double until = frit_seconds() + 1e-3 * GPU_MILLISECONDS;
    do copier.seconds = fmin(copier.seconds, time_copy(arena, &copier));
    while (frit_seconds() < until);
    copier.machine.bytes = 2.0 * COPY_BYTES / copier.seconds;
    return copier;
}
