/* Launched time, and the commands that a region lacks. */
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct errand {
    CUstream stream;
    uint64_t ns;
    const gputime_parent *parent; /* to enter first */
    const char *name;             /* of a region around the kernel */
    gputime_stream measured;
} errand;

static void *run_errand(void *argument) {
    const errand *given = argument;
    cuda_open(0);
    if (given->parent)
        ASSERT_OK(gputime_enter(*given->parent));
    if (given->name)
        ASSERT_OK(gputime_push(given->name, given->measured));
    cuda_spin(given->stream, given->ns);
    cuda_finish(given->stream);
    if (given->name)
        ASSERT_OK(gputime_pop());
    if (given->parent)
        ASSERT_OK(gputime_leave());
    return NULL;
}

#define ON_A_THREAD(...) run_on_thread(run_errand, &(errand){.stream = __VA_ARGS__})

static void spin_and_finish(CUstream native, uint64_t ns) {
    cuda_spin(native, ns);
    cuda_finish(native);
}

static char *report_as(gputime_format format) {
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    ASSERT_OK(gputime_wait_all(-1));
    ASSERT_OK(gputime_report(file, format));
    fclose(file);
    return text;
}

static void assert_report_has(gputime_format format, const char *wanted) {
    char *text = report_as(format);
    ck_assert_msg(strstr(text, wanted), "no %s in\n%s", wanted, text);
    free(text);
}

START_TEST(every_stream_counts_with_overlap_once) {
    cuda_spin(stream, MS);
    cuda_finish(stream);
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched()));
    cuda_begin_capture(stream);
    cuda_order(stream, other_stream);
    cuda_spin(stream, 2 * MS);
    cuda_spin(other_stream, MS);
    cuda_order(other_stream, stream);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 1);
    sleep_ns(2 * MS);
    spin_and_finish(other_stream, 300 * US);
    spin_and_finish(NULL, 400 * US);
    ASSERT_OK(gputime_stop(timer));
    cuda_spin(stream, MS);
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    ASSERT_TIME(stats_of(timer).total_ns, 2700 * US, 10 * SLACK);
    ck_assert_str_eq(gputime_backend_name(timer), "cuda launched");
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(a_thread_with_no_region_lends_to_launched_and_not_to_busy) {
    ASSERT_OK(gputime_push("step", gputime_cuda_launched()));
    ASSERT_OK(gputime_push("old", gputime_cuda_busy(stream)));
    spin_and_finish(stream, 100 * US);
    ON_A_THREAD(stream, 400 * US);
    ON_A_THREAD(other_stream, 800 * US);
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_pop());
    ASSERT_TIME(settled_row("step").total_ns, 1300 * US, 3 * SLACK);
    ck_assert_uint_eq(settled_row("step").uncounted, 0);
    ASSERT_TIME(settled_row("step/old").total_ns, 100 * US, SLACK);
    ck_assert_uint_eq(settled_row("step/old").uncounted, 1);
    assert_report_has(GPUTIME_TABLE, "[1] 1 uncounted: other threads");
    assert_report_has(GPUTIME_JSON, "\"uncounted\": 1, ");
    assert_report_has(GPUTIME_JSON, "\"commands\": 3, ");
}
END_TEST

START_TEST(a_thread_with_a_region_of_its_own_keeps_its_commands) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched()));
    ON_A_THREAD(stream, MS, .name = "loader", .measured = gputime_host());
    spin_and_finish(stream, 100 * US);
    ON_A_THREAD(other_stream, MS, .name = "loader", .measured = gputime_host());
    ASSERT_OK(gputime_stop(timer));
    ASSERT_TIME(settled(timer).total_ns, 100 * US, SLACK);
    ck_assert_uint_eq(stats_of(timer).uncounted, 1);

    char line[128];
    FILE *file = fmemopen(line, sizeof line, "w");
    ASSERT_OK(gputime_print(timer, file));
    fclose(file);
    ck_assert_ptr_nonnull(strstr(line, ", 1 command of other threads uncounted\n"));
}
END_TEST

START_TEST(an_empty_region_says_what_it_lacks) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    ON_A_THREAD(stream, US);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_EMPTY);
    ck_assert_uint_eq(stats_of(timer).uncounted, 1);
}
END_TEST

START_TEST(a_thread_that_entered_counts_for_busy_and_launched) {
    ASSERT_OK(gputime_push("step", gputime_cuda_launched()));
    ASSERT_OK(gputime_push("solve", gputime_cuda_busy(stream)));
    gputime_parent solve = gputime_here();
    ASSERT_OK(gputime_push("later", gputime_cuda_launched()));
    ON_A_THREAD(stream, 100 * US, &solve);
    ON_A_THREAD(other_stream, 200 * US, &solve);
    ON_A_THREAD(other_stream, 400 * US, &solve, "part", gputime_cuda_busy(other_stream));
    for (int i = 0; i < 3; i++)
        ASSERT_OK(gputime_pop());
    ASSERT_TIME(settled_row("step").total_ns, 700 * US, 3 * SLACK);
    ASSERT_TIME(settled_row("step/solve").total_ns, 500 * US, 2 * SLACK);
    ASSERT_TIME(settled_row("step/solve/part").total_ns, 400 * US, SLACK);
    ASSERT_DROPS(settled_row("step/solve/later"), 0, 1, GPUTIME_DROP_EMPTY);
}
END_TEST

/* As a pool of workers does, which is handed its parent once. */
START_TEST(a_parent_serves_each_later_region_of_its_path) {
    gputime_parent step = {0};
    for (int i = 0; i < 3; i++) {
        ASSERT_OK(gputime_push("step", gputime_cuda_launched()));
        step = i ? step : gputime_here();
        ON_A_THREAD(stream, 100 * US, &step, "part", gputime_host());
        ASSERT_OK(gputime_pop());
    }
    ASSERT_COUNTS(settled_row("step"), 3, 0, 0);
    ASSERT_TIME(settled_row("step").total_ns, 300 * US, 3 * SLACK);
}
END_TEST

/* Enough for several claims that nested regions share, and for their ledgers to fold. */
START_TEST(long_nested_regions_get_every_command) {
    enum { LAUNCHES = 3000 };
    ASSERT_OK(gputime_push("outer", gputime_cuda_launched()));
    for (int part = 0; part < 2; part++) {
        GPUTIME_SCOPE("inner", gputime_cuda_launched());
        for (int i = 0; i < LAUNCHES; i++)
            cuda_spin(stream, 10 * US);
    }
    ASSERT_COUNTS(settled_row("outer/inner"), 2, 0, 0);
    ASSERT_OK(gputime_pop());
    ASSERT_TIME(settled_row("outer").total_ns, 20 * US * LAUNCHES, 4 * US * LAUNCHES);
    ck_assert_uint_eq(settled_row("outer").total_ns, settled_row("outer/inner").total_ns);
    assert_report_has(GPUTIME_JSON, "\"commands\": 6000, ");
}
END_TEST

typedef struct relay {
    gputime_parent parent;
    int threads_to_come;
} relay;

static void *hand_on(void *argument) {
    const relay *given = argument;
    ASSERT_OK(gputime_enter(given->parent));
    {
        GPUTIME_SCOPE("in", gputime_cuda_launched());
        relay next = {gputime_here(), given->threads_to_come - 1};
        if (given->threads_to_come)
            run_on_thread(hand_on, &next);
        else
            ON_A_THREAD(stream, 100 * US, &next.parent);
    }
    ASSERT_OK(gputime_leave());
    return NULL;
}

START_TEST(a_command_counts_on_every_thread_that_handed_its_region_on) {
    ASSERT_OK(gputime_push("top", gputime_cuda_launched()));
    run_on_thread(hand_on, &(relay){gputime_here(), 2});
    ASSERT_OK(gputime_pop());
    const char *paths[] = {"top", "top/in", "top/in/in", "top/in/in/in"};
    for (size_t i = 0; i < LENGTH(paths); i++)
        ASSERT_TIME(settled_row(paths[i]).total_ns, 100 * US, SLACK);
}
END_TEST

static void *start_the_timer(void *unused) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched()));
    return unused;
}

START_TEST(a_region_outlasts_the_thread_that_started_it) {
    run_on_thread(start_the_timer, NULL);
    spin_and_finish(stream, 100 * US);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_TIME(settled(timer).total_ns, 100 * US, SLACK);
}
END_TEST

START_TEST(created_timers_and_their_parents_work_with_the_pool_off) {
    gputime_set_enabled(false);
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    gputime_parent parent = gputime_here();
    ON_A_THREAD(stream, 100 * US, &parent, "skipped", gputime_host());
    ASSERT_OK(gputime_stop(timer));
    gputime_set_enabled(true);
    ASSERT_TIME(settled(timer).total_ns, 100 * US, SLACK);
}
END_TEST

typedef struct by_device {
    gputime_stats stats[2];
    unsigned rows;
} by_device;

static int keep_by_device(void *user, const gputime_row *row) {
    by_device *found = user;
    ck_assert_str_eq(row->measure, "launched");
    ck_assert(row->device_index == 0 || row->device_index == 1);
    found->stats[row->device_index] = *row->stats;
    found->rows++;
    return 0;
}

START_TEST(each_device_has_a_row) {
    if (!cuda_standin())
        return;
    cuda_open(1);
    CUstream second = cuda_new_stream();
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched()));
    ASSERT_OK(gputime_push("both", gputime_cuda_launched()));
    gputime_timer *pooled = gputime_current();
    spin_and_finish(second, 300 * US);
    cuda_open(0);
    spin_and_finish(stream, 100 * US);
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_stop(timer));
    ASSERT_OK(gputime_push("both", gputime_cuda_launched()));
    ASSERT_OK(gputime_pop());

    ASSERT_TIME(settled(timer).total_ns, 400 * US, 2 * SLACK);
    ASSERT_DROPS(settled(pooled), 1, 1, GPUTIME_DROP_EMPTY);
    ASSERT_TIME(stats_of(pooled).total_ns, 400 * US, 2 * SLACK);
    by_device found = {0};
    ASSERT_OK(gputime_walk(keep_by_device, &found));
    ck_assert_uint_eq(found.rows, 2);
    ASSERT_TIME(found.stats[0].total_ns, 100 * US, SLACK);
    ASSERT_TIME(found.stats[1].total_ns, 300 * US, SLACK);
    ASSERT_DROPS(found.stats[1], 1, 1, GPUTIME_DROP_EMPTY);

    ASSERT_OK(gputime_take_stats(pooled, &(gputime_stats)GPUTIME_STATS_INIT));
    assert_report_has(GPUTIME_TABLE, "no regions");
}
END_TEST

Suite *test_suite(void) {
    return cuda_suite(
        "CUDA launched time", true,
        TESTS(every_stream_counts_with_overlap_once,
              a_thread_with_no_region_lends_to_launched_and_not_to_busy,
              a_thread_with_a_region_of_its_own_keeps_its_commands,
              an_empty_region_says_what_it_lacks,
              a_thread_that_entered_counts_for_busy_and_launched,
              a_parent_serves_each_later_region_of_its_path,
              a_command_counts_on_every_thread_that_handed_its_region_on,
              long_nested_regions_get_every_command, a_region_outlasts_the_thread_that_started_it,
              created_timers_and_their_parents_work_with_the_pool_off, each_device_has_a_row),
        NULL);
}
