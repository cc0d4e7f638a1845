/* Busy time: each region gets its own commands, all of them and no others. */
#include "fixture.h"

#include <pthread.h>

enum { BYTES = 8 << 20, THREADS = 8, REGIONS_PER_THREAD = 200 };

static void start(gputime_timer *used, CUstream native) {
    ASSERT_OK(gputime_start(used, gputime_cuda_busy(native)));
}

/* Stops the timer, and gives the time of that region. */
static uint64_t stop_and_read(void) {
    gputime_stats stats = GPUTIME_STATS_INIT;
    ASSERT_OK(gputime_stop(timer));
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    ASSERT_OK(gputime_take_stats(timer, &stats));
    return stats.total_ns;
}

static void *spin_from_this_thread(void *native) {
    cuda_open(0);
    cuda_spin(native, MS);
    return NULL;
}

START_TEST(gaps_and_the_work_of_others_are_left_out) {
    cuda_spin(stream, MS);
    start(timer, stream);
    cuda_spin(stream, 100 * US);
    sleep_ns(2 * MS);
    cuda_spin(other_stream, MS);
    cuda_spin(NULL, MS);
    run_on_thread(spin_from_this_thread, stream);
    cuda_spin(stream, 200 * US);
    ASSERT_OK(gputime_stop(timer));
    cuda_spin(stream, MS);
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    ASSERT_TIME(stats_of(timer).total_ns, 300 * US, 2 * SLACK);
    ck_assert_str_eq(gputime_backend_name(timer), "cuda busy");
}
END_TEST

START_TEST(a_region_with_no_command_is_empty) {
    CUdeviceptr memory;
    uint64_t ns = 0;
    void *parameters[] = {&ns};
    CUDA_OK(cuda.cuMemAlloc(&memory, 1));
    cuda_begin_capture(stream);
    CUgraphExec nothing = cuda_end_and_instantiate(stream);

    start(timer, stream);
    cuda_spin(other_stream, US);
    ASSERT_OK(gputime_stop(timer));
    ck_assert_double_eq(gputime_last_ms(timer), 0);

    /* None of these calls gives a record, which must not pass for a lost one. */
    start(timer, stream);
    CUDA_FAILS(
        cuda.cuLaunchKernel(cuda_spin_kernel(), 0, 1, 1, 1, 1, 1, 0, stream, parameters, NULL),
        CUDA_ERROR_INVALID_VALUE);
    CUDA_OK(cuda.cuMemsetD8Async(memory, 0, 0, stream));
    int devices;
    CUDA_OK(cuda.cuDeviceGetCount(&devices));
    if (devices == 1) /* else it may pass for a copy between devices: see simulated.c */
        CUDA_OK(cuda.cuMemcpyDtoDAsync(memory, memory, 0, stream));
    CUDA_OK(cuda.cuGraphLaunch(nothing, stream));
    ASSERT_OK(gputime_stop(timer));
    ASSERT_DROPS(settled(timer), 0, 2, GPUTIME_DROP_EMPTY);
    CUDA_OK(cuda.cuGraphExecDestroy(nothing));
}
END_TEST

START_TEST(copies_memsets_and_every_launch_call_count) {
    CUdeviceptr from, to;
    CUDA_OK(cuda.cuMemAlloc(&from, BYTES));
    CUDA_OK(cuda.cuMemAlloc(&to, BYTES));
    start(timer, stream);
    CUDA_OK(cuda.cuMemsetD8Async(from, 1, BYTES, stream));
    ASSERT_TIME(stop_and_read(), US, 100 * US);
    start(timer, stream);
    CUDA_OK(cuda.cuMemcpyDtoDAsync(to, from, BYTES, stream));
    ASSERT_TIME(stop_and_read(), US, 100 * US);

    uint64_t ns = 100 * US;
    void *parameters[] = {&ns};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, NULL, 0};
    start(timer, stream);
    CUDA_OK(cuda.cuLaunchKernelEx(&config, cuda_spin_kernel(), parameters, NULL));
    CUDA_OK(cuda.cuLaunchKernel_ptsz(cuda_spin_kernel(), 1, 1, 1, 1, 1, 1, 0, stream, parameters,
                                     NULL));
    ASSERT_TIME(stop_and_read(), 2 * ns, 2 * SLACK);
}
END_TEST

START_TEST(a_graph_launch_counts_with_its_overlap_once) {
    cuda_begin_capture(stream);
    cuda_spin(stream, 100 * US);
    cuda_order(stream, other_stream);
    cuda_spin(stream, 2 * MS);
    cuda_spin(other_stream, MS);
    cuda_order(other_stream, stream);
    CUgraphExec graph = cuda_end_and_instantiate(stream);

    start(timer, stream);
    replay(graph, stream, 3);
    replay(graph, other_stream, 1);
    ASSERT_TIME(stop_and_read(), 3 * 2100 * US, 200 * US);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

/* Real CUPTI 13.0 makes this graph fault if it is asked for records of peer copies. */
START_TEST(a_read_after_a_copy_does_not_harm_the_next_graph) {
    CUdeviceptr memory;
    CUDA_OK(cuda.cuMemAlloc(&memory, 2 << 20));
    start(timer, stream);
    CUDA_OK(cuda.cuMemcpyDtoDAsync(memory + (1 << 20), memory, 1 << 20, stream));
    ck_assert_uint_gt(stop_and_read(), 0);
    cuda_begin_capture(stream);
    for (int i = 0; i < 4; i++)
        cuda_spin(stream, 20 * US);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 50);
    cuda_finish(stream);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(a_region_may_hold_more_records_than_a_buffer) {
    enum { NODES = 100, LAUNCHES = 300 };
    cuda_begin_capture(stream);
    for (int i = 0; i < NODES; i++)
        cuda_spin(stream, 4 * US);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    start(timer, stream);
    replay(graph, stream, 1);
    uint64_t once = stop_and_read();
    ASSERT_TIME(once, NODES * 4 * US, NODES * 2 * US);

    start(timer, stream);
    for (int i = 0; i < LAUNCHES; i++)
        CUDA_OK(cuda.cuGraphLaunch(graph, stream));
    ASSERT_TIME(stop_and_read(), LAUNCHES * (once - once / 50), LAUNCHES * once / 25);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(timers_nest_and_overlap) {
    gputime_timer *inner = new_timer(), *straddling = new_timer(), *beside = new_timer();
    start(timer, stream);
    start(beside, other_stream);
    cuda_spin(stream, 100 * US);
    start(inner, stream);
    cuda_spin(stream, 200 * US);
    cuda_spin(other_stream, 1600 * US);
    start(straddling, stream);
    ASSERT_OK(gputime_stop(inner));
    cuda_spin(stream, 400 * US);
    ASSERT_OK(gputime_stop(timer));
    cuda_spin(stream, 800 * US);
    ASSERT_OK(gputime_stop(straddling));
    ASSERT_OK(gputime_stop(beside));
    ASSERT_TIME(settled(timer).total_ns, 700 * US, 3 * SLACK);
    ASSERT_TIME(settled(inner).total_ns, 200 * US, SLACK);
    ASSERT_TIME(settled(straddling).total_ns, 1200 * US, 2 * SLACK);
    ASSERT_TIME(settled(beside).total_ns, 1600 * US, SLACK);
    gputime_destroy(inner);
    gputime_destroy(straddling);
    gputime_destroy(beside);
}
END_TEST

START_TEST(a_pushed_region_includes_descendants_on_any_stream) {
    warm_up(BUSY, stream);
    warm_up(BUSY, other_stream);
    cuda_gate *gate = cuda_hold(stream);
    cuda_order(stream, other_stream);
    ASSERT_OK(gputime_push("step", gputime_cuda_busy(stream)));
    cuda_spin(stream, MS);
    ASSERT_OK(gputime_push("host", gputime_host()));
    ASSERT_OK(gputime_push("side", gputime_cuda_busy(other_stream)));
    cuda_spin(other_stream, 3 * MS);
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_pop());
    cuda_spin(other_stream, 5 * MS); /* in no region on its stream */
    ASSERT_OK(gputime_push("same", gputime_cuda_busy(stream)));
    cuda_spin(stream, 500 * US);
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_pop());
    cuda_release(gate);

    ASSERT_TIME(settled_row("step/host/side").total_ns, 3 * MS, SLACK);
    ASSERT_TIME(settled_row("step/same").total_ns, 500 * US, SLACK);
    /* The streams ran at once, so the kernels were not serialised, and the overlap counts once. */
    ASSERT_TIME(settled_row("step").total_ns, 3 * MS, 100 * US);
}
END_TEST

START_TEST(a_child_pushed_while_the_pool_is_off_costs_its_parent) {
    for (int on_host = 0; on_host < 2; on_host++) {
        ASSERT_OK(gputime_push("step", gputime_cuda_busy(stream)));
        cuda_spin(stream, 100 * US);
        gputime_set_enabled(false);
        ASSERT_OK(gputime_push("side", on_host ? gputime_host() : gputime_cuda_busy(other_stream)));
        cuda_spin(other_stream, 100 * US);
        ASSERT_OK(gputime_pop());
        gputime_set_enabled(true);
        ASSERT_OK(gputime_pop());
    }
    gputime_stats step = settled_row("step");
    ck_assert_uint_eq(step.count, 1);
    ck_assert_uint_eq(step.drops[GPUTIME_DROP_REFUSED], 1);
}
END_TEST

static void *stop_the_timer(void *unused) {
    ASSERT_OK(gputime_stop(timer));
    return unused;
}

static void *start_and_spin(void *unused) {
    cuda_open(0);
    start(timer, stream);
    cuda_spin(stream, 300 * US);
    return unused;
}

START_TEST(another_thread_may_stop_a_region) {
    start(timer, stream);
    cuda_spin(stream, 100 * US);
    run_on_thread(stop_the_timer, NULL);
    cuda_spin(stream, MS);
    ASSERT_TIME(settled(timer).total_ns, 100 * US, SLACK);
    ASSERT_OK(gputime_reset(timer));

    run_on_thread(start_and_spin, NULL);
    cuda_spin(stream, MS);
    ASSERT_TIME(stop_and_read(), 300 * US, SLACK);
}
END_TEST

typedef struct worker {
    pthread_t thread;
    CUstream stream;
    uint64_t ns;
    gputime_timer *timer;
} worker;

static void *time_regions(void *argument) {
    worker *own = argument;
    cuda_open(0);
    for (int i = 0; i < REGIONS_PER_THREAD; i++) {
        time_spin(own->timer, BUSY, own->stream, own->ns);
        if (i % 50 == 0)
            ck_assert_int_ge(gputime_poll(own->timer), GPUTIME_OK);
    }
    return NULL;
}

START_TEST(threads_get_only_their_own_work) {
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        CUstream used =
            (CUstream[]){stream, stream, CU_STREAM_PER_THREAD, cuda_new_stream()}[i % 4];
        workers[i] = (worker){.stream = used, .ns = (20 + 10 * i) * US, .timer = new_timer()};
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, time_regions, &workers[i]), 0);
    }
    for (worker *each = workers; each < workers + THREADS; each++) {
        ck_assert_int_eq(pthread_join(each->thread, NULL), 0);
        gputime_stats stats = settled(each->timer);
        ASSERT_COUNTS(stats, REGIONS_PER_THREAD, 0, 0);
        ASSERT_TIME(stats.min_ns, each->ns, SLACK);
        ASSERT_TIME(stats.p90_ns, each->ns - each->ns / 100, SLACK);
        gputime_destroy(each->timer);
    }
}
END_TEST

START_TEST(a_wait_does_not_synchronise_the_device) {
    warm_up(BUSY, stream);
    cuda_gate *gate = cuda_hold(other_stream);
    start(timer, stream);
    cuda_spin(stream, 100 * US);
    ASSERT_TIME(stop_and_read(), 100 * US, SLACK);
    ck_assert_int_eq(cuda.cuStreamQuery(other_stream), CUDA_ERROR_NOT_READY);
    cuda_release(gate);
}
END_TEST

START_TEST(unread_regions_are_all_counted) {
#ifdef __SANITIZE_THREAD__
    enum { REGIONS = 10000 };
#else
    enum { REGIONS = 100000 }; /* more than may be in flight */
#endif
    for (int i = 0; i < REGIONS; i++)
        time_spin(timer, BUSY, stream, 0);
    ASSERT_COUNTS(settled(timer), REGIONS, 0, 0);
}
END_TEST

Suite *test_suite(void) {
    return cuda_suite("CUDA busy time", true,
                      TESTS(gaps_and_the_work_of_others_are_left_out,
                            a_region_with_no_command_is_empty,
                            copies_memsets_and_every_launch_call_count,
                            a_graph_launch_counts_with_its_overlap_once,
                            a_read_after_a_copy_does_not_harm_the_next_graph,
                            a_region_may_hold_more_records_than_a_buffer, timers_nest_and_overlap,
                            a_pushed_region_includes_descendants_on_any_stream,
                            a_child_pushed_while_the_pool_is_off_costs_its_parent,
                            another_thread_may_stop_a_region, threads_get_only_their_own_work,
                            a_wait_does_not_synchronise_the_device, unread_regions_are_all_counted),
                      NULL);
}
