/* Work that CUPTI records late or not at all, on the stand-in. device_work.cu has the real thing.
 * Loop tests make their graph before CUPTI attaches, and then after. */
#include "fixture.h"

enum { BEFORE, AFTER, AGES };

static const standin_controls *standin;

static void begin_graph(int age) {
    if (age == AFTER)
        warm_up(BUSY, stream);
    cuda_begin_capture(stream);
}

static void capture_loop(unsigned rounds, uint64_t ns) {
    cuda_spin(stream, ns);
    standin->make_body(stream, rounds);
}

static void time_graph(CUgraphExec graph) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    CUDA_OK(cuda.cuGraphLaunch(graph, stream));
    gputime_stop(timer);
}

/* A pause is excused while the host is still launching, so the graph must not run before that. */
static void time_held_graph(CUgraphExec graph) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    cuda_gate *gate = cuda_hold(stream);
    CUDA_OK(cuda.cuGraphLaunch(graph, stream));
    cuda_release(gate);
    gputime_stop(timer);
}

START_TEST(a_loop_is_counted_or_its_graph_is_too_old) {
    enum { FIRST, MIDDLE, LAST };
    int place = _i / AGES;
    begin_graph(_i % AGES);
    if (place != FIRST)
        cuda_spin(stream, MS);
    capture_loop(10, MS);
    if (place != LAST)
        cuda_spin(stream, MS);
    time_held_graph(cuda_end_and_instantiate(stream));
    if (_i % AGES == AFTER) {
        ASSERT_TIME(settled(timer).total_ns, (11 + (place == MIDDLE)) * MS, 3 * SLACK);
    } else {
        ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_UNRECORDED);
        assert_error_mentions("conditional nodes");
    }
}
END_TEST

START_TEST(a_branch_counts_if_it_is_taken) {
    unsigned taken = _i / AGES;
    begin_graph(_i % AGES);
    cuda_spin(stream, MS);
    capture_loop(taken, 2 * MS);
    time_graph(cuda_end_and_instantiate(stream));
    time_spin(timer, BUSY, stream, 4 * MS);
    ASSERT_COUNTS(settled(timer), 2, 0, 0);
    ASSERT_TIME(stats_of(timer).total_ns, (5 + 2 * taken) * MS, SLACK);
}
END_TEST

/* Enough for several buffers, so that rounds also arrive before the marks around them. */
START_TEST(each_launch_gets_its_own_rounds) {
    enum { LAUNCHES = 30, ROUNDS = 50 };
    begin_graph(AFTER);
    capture_loop(ROUNDS, 10 * US);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    for (int i = 0; i < LAUNCHES; i++) {
        time_graph(graph);
        CUDA_OK(cuda.cuGraphLaunch(graph, i % 2 ? stream : other_stream));
    }
    gputime_stats stats = settled(timer);
    ASSERT_COUNTS(stats, LAUNCHES, 0, 0);
    ASSERT_TIME(stats.min_ns, ROUNDS * (10 * US + STANDIN_KERNEL_NS), 0);
    ASSERT_TIME(stats.max_ns, stats.min_ns, 0);
}
END_TEST

/* The rounds fill several buffers, and no pause shows that a launch still lacks its own. */
START_TEST(short_loops_wait_for_their_rounds) {
    enum { LAUNCHES = 300, ROUNDS = 10 };
    begin_graph(AFTER);
    capture_loop(ROUNDS, 0);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    for (int i = 0; i < LAUNCHES; i++)
        time_graph(graph);
    gputime_stats stats = settled(timer);
    ASSERT_COUNTS(stats, LAUNCHES, 0, 0);
    ASSERT_TIME(stats.min_ns, (uint64_t)ROUNDS * STANDIN_KERNEL_NS, 0);
}
END_TEST

START_TEST(a_graph_launched_from_the_device_is_a_drop) {
    begin_graph(_i);
    cuda_spin(stream, MS);
    cuda_spin(stream, 20 * MS);
    standin->launch_from_device(stream);
    time_held_graph(cuda_end_and_instantiate(stream));
    ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_UNRECORDED);
    assert_error_mentions("launched from the device");
}
END_TEST

START_TEST(dynamic_parallelism_is_a_drop) {
    const char *ptx = ".version 7.0\n.target sm_50\n.address_size 64\n.entry parent() { ret; }";
    CUmodule module;
    CUfunction parent;
    CUDA_OK(cuda.cuModuleLoadData(&module, ptx));
    CUDA_OK(cuda.cuModuleGetFunction(&parent, module, "parent"));
    begin_graph(AFTER);
    CUDA_OK(cuda.cuLaunchKernel(parent, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 1);
    time_graph(graph);
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    CUDA_OK(cuda.cuLaunchKernel(parent, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    gputime_stop(timer);
    assert_error_mentions("dynamic parallelism");
    for (int i = 0; i < 10; i++)
        time_spin(timer, BUSY, stream, US);
    ASSERT_DROPS(settled(timer), 10, 2, GPUTIME_DROP_UNRECORDED);
    ck_assert_uint_eq(standin->calls("cuGraphInstantiateWithParams"), 2); /* once for a kernel */
}
END_TEST

START_TEST(a_graph_that_waits_at_its_end_is_whole) {
    begin_graph(AFTER);
    cuda_spin(stream, MS);
    cuda_gate *gate = cuda_hold(stream);
    time_graph(cuda_end_and_instantiate(stream));
    sleep_ns(5 * MS);
    cuda_release(gate);
    ASSERT_TIME(settled(timer).total_ns, MS, SLACK);
}
END_TEST

Suite *test_suite(void) {
    standin = cuda_standin();
    Suite *suite =
        cuda_suite("CUDA work without records", true,
                   TESTS(each_launch_gets_its_own_rounds, short_loops_wait_for_their_rounds,
                         dynamic_parallelism_is_a_drop, a_graph_that_waits_at_its_end_is_whole),
                   NULL);
    add_cuda_test(suite, true, a_loop_is_counted_or_its_graph_is_too_old, 3 * AGES);
    add_cuda_test(suite, true, a_branch_counts_if_it_is_taken, 2 * AGES);
    add_cuda_test(suite, true, a_graph_launched_from_the_device_is_a_drop, AGES);
    return suite;
}
