/* Sharing tasks among threads, and programs among callers. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/threads.h"
#include "support/api.h"

/* ---- Kernels written here ---- */

enum { MOST_TASKS = 1000 };

/* Counts each task, if the scratch memory stays this thread's own meanwhile. */
static void count_tasks(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                        int64_t last) {
    atomic_int *counts = buffers[0];
    volatile int64_t *own = (int64_t *)scratch;
    for (int64_t task = first; task < last; task++) {
        own[0] = own[7] = task;
        sched_yield();
        counts[task] += own[0] == task && own[7] == task && scratch == call->scratch;
    }
}

static void fault_on_some(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                          int64_t last) {
    (void)buffers, (void)scratch;
    for (int64_t task = first; task < last && !call->fault; task++) {
        if (task % 100 != 99) continue;
        call->fault = 1 + task;
        call->fault_value = -task;
    }
}

static bool does_each_task_once(int threads, int tasks) {
    frit_error error = {0};
    frit_arena *arena = frit_arena_new(&error);
    frit_team team = {0};
    frit_team_equip(&team, arena, threads, 0, 64);
    atomic_int counts[MOST_TASKS + 1] = {0};
    team.call.parallel(&team.call, count_tasks, (void *[]){counts}, tasks);
    frit_arena_free(arena);
    for (int task = 0; task <= MOST_TASKS; task++)
        if (counts[task] != (task < tasks)) return false;
    return true;
}

static void every_task_is_done_once(void **state) {
    (void)state;
    const int tasks[] = {0, 1, 2, 3, 7, 64, 65, MOST_TASKS};
    for (int threads = 1; threads <= 5; threads++)
        for (int i = 0; i < FRIT_COUNT(tasks); i++)
            assert_true(does_each_task_once(threads, tasks[i]));
}

static void the_earliest_fault_is_kept(void **state) {
    (void)state;
    frit_error error = {0};
    frit_arena *arena = frit_arena_new(&error);
    for (int threads = 1; threads <= 4; threads++) {
        frit_team team = {0};
        frit_team_equip(&team, arena, threads, 0, 0);
        team.call.parallel(&team.call, fault_on_some, NULL, MOST_TASKS);
        assert_true(team.call.fault == 100 && team.call.fault_value == -99);
    }
    frit_arena_free(arena);
}

enum { STEPS = 100 };

typedef struct relay {
    frit_team team;
    int64_t values[2][MOST_TASKS];
    bool was_gathered;
} relay;

static void mirror_and_count(frit_call *call, void *const *buffers, char *scratch, int64_t first,
                             int64_t last) {
    (void)call, (void)scratch;
    const int64_t *from = buffers[0];
    int64_t *to = buffers[1];
    for (int64_t task = first; task < last; task++) to[task] = from[MOST_TASKS - 1 - task] + 1;
}

/* Each step reads what other threads wrote in the last. A pause lets the helpers fall asleep. */
static void take_steps(void *data) {
    relay *run = data;
    frit_call *call = &run->team.call;
    run->was_gathered = run->team.board;
    for (int step = 0; step < STEPS; step++) {
        if (step == STEPS / 2) usleep(5000);
        call->parallel(call, mirror_and_count,
                       (void *[]){run->values[step % 2], run->values[1 - step % 2]}, MOST_TASKS);
    }
    call->fault = 0;
    call->parallel(call, fault_on_some, NULL, MOST_TASKS);
}

static void a_gathered_team_ends_each_step_before_the_next(void **state) {
    (void)state;
    frit_error error = {0};
    frit_arena *arena = frit_arena_new(&error);
    for (int threads = 2; threads <= 5; threads += 3) {
        relay *run = FRIT_NEW(arena, relay, 1);
        frit_team_equip(&run->team, arena, threads, 0, 0);
        for (int round = 1; round <= 4; round++) {
            frit_team_gather(&run->team, take_steps, run);
#ifdef _OPENMP
            assert_int_equal(run->was_gathered, round > 1);
#endif
            assert_int_equal(run->team.call.fault, 100);
            for (int task = 0; task < MOST_TASKS; task++)
                assert_int_equal(run->values[0][task], round * STEPS);
        }
    }
    frit_arena_free(arena);
}

static void expect_child_to_finish(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!does_each_task_once(2, MOST_TASKS));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* This test comes first, so that the host's own OpenMP threads are the first in the process. */
static void a_forked_child_does_not_hang(void **state) {
    (void)state;
#ifdef _OPENMP
    atomic_int started = 0;
#pragma omp parallel num_threads(2)
    started++;
    assert_true(started > 0);
#endif
    expect_child_to_finish();
    assert_true(does_each_task_once(2, MOST_TASKS));
    expect_child_to_finish();
}

/* ---- Programs ---- */

static void the_count_comes_from_options_or_the_environment(void **state) {
    (void)state;
    frit_graph *graph = graph_for("%x = input f32[]\noutput %x\n");
    frit_options *options = frit_options_new();
    frit_options_set_device(options, "reference");
    const char *const wrong[] = {"0", "-2", "two", "2x", "99999999999999999999"};
    for (int i = 0; i < FRIT_COUNT(wrong); i++) {
        setenv("FRIT_THREADS", wrong[i], 1);
        assert_null(frit_compile(graph, options));
        assert_mentions(frit_graph_error(graph), "FRIT_THREADS must be a number from 1 to 1024");
    }
    setenv("FRIT_THREADS", "3", 1);
    for (int chosen = 0; chosen <= 5; chosen += 5) {
        frit_options_set_threads(options, chosen);
        frit_program *program = frit_compile(graph, options);
        frit_context *context = frit_context_new(program);
        assert_int_equal(frit_context_threads(context), chosen ? 5 : 3);
        assert_done(context, frit_context_set_threads(context, 7));
        assert_int_equal(frit_context_set_threads(context, -1), FRIT_ERROR_ARGUMENT);
        assert_int_equal(frit_context_threads(context), 7);
        assert_done(context, frit_context_set_threads(context, 0));
        assert_int_equal(frit_context_threads(context), chosen ? 5 : 3);
        frit_context_free(context);
        frit_program_free(program);
    }
    unsetenv("FRIT_THREADS");
    frit_options_free(options);
    frit_graph_free(graph);
}

enum { WIDTH = 64, ROWS = 200, CALLERS = 4 };

static float rows[ROWS][WIDTH];

/* y = (x @ ones) @ ones, so each element of y is WIDTH times the sum of its row of x. */
static frit_program *two_products(const char *device) {
    static float ones[WIDTH * WIDTH];
    for (int i = 0; i < WIDTH * WIDTH; i++) ones[i] = 1;
    for (int i = 0; i < ROWS * WIDTH; i++) rows[i / WIDTH][i % WIDTH] = (float)(i % 13);
    frit_graph *g = frit_graph_new();
    frit_weights_add(frit_graph_weights(g), "w", FRIT_F32, SHAPE(WIDTH, WIDTH), ones);
    frit_value x = frit_input(g, "x", "f32[n,64]"), w = frit_weight(g, "w", NULL);
    frit_output(g, "y", frit_matmul(g, frit_matmul(g, x, w), w));
    frit_program *program = must_compile(g, device);
    frit_graph_free(g);
    return program;
}

static bool runs_right(frit_context *context, int first, int count) {
    frit_set_input(context, "x", FRIT_F32, SHAPE(count, WIDTH), NULL, rows[first]);
    if (frit_run(context) != FRIT_OK) return false;
    const float *y = frit_output_data(context, 0);
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int j = 0; j < WIDTH; j++) sum += rows[first + i][j];
        for (int j = 0; j < WIDTH; j++)
            if (y[i * WIDTH + j] != WIDTH * sum) return false;
    }
    return true;
}

typedef struct caller {
    pthread_t thread;
    const frit_program *program;
    int number, right;
} caller;

static void *call_often(void *data) {
    caller *self = data;
    frit_context *context = frit_context_new(self->program);
    frit_context_set_threads(context, 1 + self->number % 3);
    for (int i = 0; i < 4; i++) self->right += runs_right(context, self->number, 1 + 60 * i);
    frit_context_free(context);
    return NULL;
}

static void many_callers_share_a_program(void **state) {
    (void)state;
    for (int device = 0; device < 2; device++) {
        frit_program *program = two_products(device ? "cpu" : "reference");
        caller callers[CALLERS];
        for (int i = 0; i < CALLERS; i++) {
            callers[i] = (caller){.program = program, .number = i};
            assert_int_equal(pthread_create(&callers[i].thread, NULL, call_often, &callers[i]), 0);
        }
        for (int i = 0; i < CALLERS; i++) pthread_join(callers[i].thread, NULL);
        for (int i = 0; i < CALLERS; i++) assert_int_equal(callers[i].right, 4);
        frit_program_free(program);
    }
}

/* ---- Counting allocations ---- */

static atomic_long allocations;

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
void __sanitizer_malloc_hook(const volatile void *memory, size_t size);
__attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void *memory,
                                                                    size_t size) {
    (void)memory, (void)size;
    allocations++;
}
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

__attribute__((visibility("default"))) void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}

__attribute__((visibility("default"))) void *calloc(size_t nmemb, size_t size) {
    allocations++;
    return __libc_calloc(nmemb, size);
}
#endif

static void sizes_that_were_seen_allocate_nothing(void **state) {
    (void)state;
    frit_program *program = two_products("cpu");
    frit_context *context = frit_context_new(program);
    frit_context_set_threads(context, 2);
    long counts[3];
    for (int round = 0; round < 3; round++) {
        long before = allocations;
        assert_true(runs_right(context, 0, 3) && runs_right(context, 0, ROWS));
        frit_set_input(context, "x", FRIT_F32, SHAPE(9, WIDTH), STRIDES(4, 256), rows);
        assert_done(context, frit_run(context));
        counts[round] = allocations - before;
    }
    assert_true(counts[0] > 0);
    assert_int_equal(counts[1] + counts[2], 0);
    frit_context_free(context);
    frit_program_free(program);
}

static void extents_that_are_read_allocate_nothing(void **state) {
    (void)state;
    frit_context *context = context_for("%x = input f32[n,4]\n%size = input i64[]\n"
                                        "%head = dynamic_truncate %x, %size\nprint %head\n"
                                        "%turned = transpose %head\n%y = matmul %head, %turned\n"
                                        "%z = matmul %y, %head\noutput %z\n",
                                        "cpu");
    int64_t size = 0;
    frit_context_set_threads(context, 1);
    frit_set_input(context, "x", FRIT_F32, SHAPE(WIDTH, 4), NULL, rows);
    frit_set_input(context, "size", FRIT_I64, 0, NULL, NULL, &size);
    assert_done(context, frit_run(context));
    long before = allocations;
    for (size = 1; size <= WIDTH; size++) assert_done(context, frit_run(context));
    assert_int_equal(allocations, before);
    assert_int_equal(frit_output_shape(context, 0)[0], WIDTH);
    frit_context_free(context);
}

static void memory_that_has_grown_is_kept(void **state) {
    (void)state;
    frit_context *context = context_for("%size = input i64[]\nread_extent %size value=k\n"
                                        "%i = iota shape=[k]\n%once = scan %i\n%y = scan %once\n"
                                        "output %y\n",
                                        "cpu");
    int64_t size = 500;
    frit_set_input(context, "size", FRIT_I64, 0, NULL, NULL, &size);
    assert_done(context, frit_run(context));
    long before = allocations;
    for (size = 0; size <= 500; size += 100) assert_done(context, frit_run(context));
    assert_int_equal(allocations, before);
    frit_context_free(context);
}

static void a_million_runs_allocate_nothing(void **state) {
    (void)state;
    frit_context *context = context_for("%x = input f32[n]\n%y = sum %x\noutput %y\n", "cpu");
    const float x[] = {1, 2};
    long before = 0;
    for (int run = -2; run < 1000000; run++) {
        if (run == 0) before = allocations;
        frit_set_input(context, "x", FRIT_F32, SHAPE(1 + (run & 1)), NULL, x);
        assert_done(context, frit_run(context));
        assert_true(*(const float *)frit_output_data(context, 0) == (run & 1 ? 3 : 1));
    }
    assert_int_equal(allocations, before);
    frit_context_free(context);
}

static void the_workspace_can_be_measured(void **state) {
    (void)state;
    frit_graph *graph =
        graph_for("%x = input f32[n,n]\n%y = matmul %x, %x\n%z = matmul %y, %y\noutput %z\n");
    frit_program *program = must_compile(graph, "cpu");
    int64_t alone = frit_program_workspace_size(program, (int64_t[]){1000}, 1);
    assert_true(alone >= 1000 * 1000 * 4); /* %y must be stored */
    assert_true(frit_program_workspace_size(program, (int64_t[]){1000}, 8) >= alone);
    assert_int_equal(frit_program_workspace_size(program, (int64_t[]){1 << 30}, 1), -1);
    assert_int_equal(frit_program_workspace_size(program, NULL, 1), -1);
    frit_program_free(program);
    frit_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forked_child_does_not_hang),
        cmocka_unit_test(every_task_is_done_once),
        cmocka_unit_test(the_earliest_fault_is_kept),
        cmocka_unit_test(a_gathered_team_ends_each_step_before_the_next),
        cmocka_unit_test(the_count_comes_from_options_or_the_environment),
        cmocka_unit_test(many_callers_share_a_program),
        cmocka_unit_test(sizes_that_were_seen_allocate_nothing),
        cmocka_unit_test(extents_that_are_read_allocate_nothing),
        cmocka_unit_test(memory_that_has_grown_is_kept),
        cmocka_unit_test(a_million_runs_allocate_nothing),
        cmocka_unit_test(the_workspace_can_be_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
