/* What the library holds of the program's, and for how long. */
#include "core/pool.h"
#include "opencl/fixture.h"
#include "support/allocator.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

START_TEST(results_outlive_the_queue_and_the_context) {
    gputime_timer *span = gputime_get("span");
    ASSERT_OK(gputime_start(span, gputime_opencl_span(device.queue)));
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    cl_event *slot = gputime_next_event(timer);
    opencl_spin(&device, device.queue, 2000, slot);
    spy_hand_over(*slot);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_OK(gputime_stop(span));
    opencl_close(&device);
    device.queue = NULL;

    uint64_t busy_ns = assert_counts(timer, 1, 0, GPUTIME_DROP_NONE).total_ns;
    ck_assert_uint_gt(busy_ns, 0);
    ck_assert_uint_ge(assert_counts(span, 1, 0, GPUTIME_DROP_NONE).total_ns, busy_ns);
    ck_assert_int_eq(spy.queues, 0);
}
END_TEST

START_TEST(released_queues_do_not_pile_up_unread) {
    for (int i = 0; i < 50; i++) {
        cl_command_queue queue = opencl_queue(&device, PROFILING);
        ASSERT_OK(gputime_start(timer, gputime_opencl_span(queue)));
        ASSERT_OK(gputime_stop(timer));
        CL_OK(clFinish(queue));
        CL_OK(clReleaseCommandQueue(queue));
    }
    ck_assert_int_lt(spy.queues, 10);
    assert_counts(timer, 50, 0, GPUTIME_DROP_NONE);
}
END_TEST

START_TEST(queues_in_use_are_never_flushed_by_a_start) {
    cl_command_queue queues[40];
    for (int i = 0; i < 80; i++) {
        if (i < 40)
            queues[i] = new_queue(PROFILING);
        one_region(queues[i % 40], 1, NULL);
        CL_OK(clFinish(queues[i % 40]));
    }
    ck_assert_uint_eq(spy.flushes, 0);
    assert_counts(timer, 80, 0, GPUTIME_DROP_NONE);
}
END_TEST

START_TEST(events_behind_a_stuck_one_are_released) {
    cl_event gate = opencl_gate(&device);
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin_on(&device, timer, new_queue(PROFILING), 1, gate);
    for (int i = 0; i < 20; i++)
        spin(timer, device.queue, 1);
    ASSERT_OK(gputime_stop(timer));
    CL_OK(clFinish(device.queue));
    ASSERT_STATUS(gputime_poll(timer), GPUTIME_PENDING);
    ck_assert_int_eq(spy.events, 1);
    opencl_let_go(gate, CL_COMPLETE);
    assert_counts(timer, 1, 0, GPUTIME_DROP_NONE);
}
END_TEST

START_TEST(reset_lets_go_without_waiting) {
    cl_event gate = opencl_hold(&device, device.queue);
    one_region(device.queue, 1, NULL);
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin(timer, device.queue, 1);
    ASSERT_OK(gputime_reset(timer));
    ck_assert_int_eq(spy.events, 0);
    ck_assert_int_eq(spy.queues, 0);
    opencl_let_go(gate, CL_COMPLETE);
}
END_TEST

START_TEST(steady_batches_of_releases_allocate_nothing) {
    for (int batch = 0; batch < 3; batch++) {
        ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
        for (int i = 0; i < 50; i++)
            spin(timer, device.queue, 1);
        CL_OK(clFinish(device.queue));
        ASSERT_OK(gputime_stop(timer));
        fail_allocations(NO_ALLOCATION, NO_ALLOCATION);
        gputime_reset(timer);
        uint64_t made = allocations_made(); /* before an assertion makes its own */
        ck_assert_int_eq(spy.events, 0);
        ck_assert(batch == 0 || made == 0);
    }
}
END_TEST

static int destructions;

/* Takes the timer's lock and the pool's. */
static void read_everything(void) {
    static bool nested;
    destructions++;
    if (nested)
        return;
    nested = true;
    stats_of(timer);
    ck_assert_int_ge(gputime_wait_all(0), GPUTIME_OK);
    nested = false;
}

static void ignore_slice(const gti_slice *slice) {
    (void)slice;
}

START_TEST(a_destructor_may_call_the_library) {
    gputime_stream stream = _i ? gputime_opencl_span(device.queue) : gputime_opencl(device.queue);
    gputime_destroy(timer);
    timer = gputime_get("work");
    gti_pool_set_sink(ignore_slice);
    spy.destructor = read_everything;
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(gputime_start(timer, stream));
        for (int kernels = 0; kernels < 1 + 10 * (i % 2); kernels++)
            spin(timer, device.queue, 1);
        ASSERT_OK(gputime_stop(timer));
        CL_OK(clFinish(device.queue));
    }
    assert_counts(timer, 4, 0, GPUTIME_DROP_NONE);
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(gputime_start(timer, stream));
        spin(timer, device.queue, 1);
        ASSERT_OK(gputime_stop(timer));
        CL_OK(clFinish(device.queue));
        ASSERT_OK(i ? gputime_reset_all() : gputime_reset(timer));
        ck_assert_int_eq(spy.events, 0);
    }
    ck_assert_int_gt(destructions, 6);
    spy.destructor = NULL;
    timer = gputime_create(GPUTIME_OPENCL);
}
END_TEST

/* That thread may never make one, or may fork first. */
START_TEST(a_start_leaves_no_release_to_a_later_call) {
    gputime_timer *named = gputime_get("work");
    gti_pool_set_sink(ignore_slice);
    ASSERT_OK(gputime_start(named, gputime_opencl(device.queue)));
    ck_assert_int_eq(spy.events, 1); /* the sharpest of three probes of the clock */
    ASSERT_OK(gputime_stop(named));
}
END_TEST

static void *time_while_cancelled(void *finished) {
    pthread_cancel(pthread_self());
    for (int i = 0; i < 2; i++) { /* the first start asks the driver about the queue */
        gputime_push("work", i ? gputime_opencl_span(device.queue) : gputime_opencl(device.queue));
        gputime_pop();
    }
    *(bool *)finished = true;
    return NULL;
}

START_TEST(no_driver_call_of_a_start_or_stop_is_cancelled) {
    bool finished = false;
    pthread_t thread;
    gti_pool_set_sink(ignore_slice);
    ck_assert_int_eq(pthread_create(&thread, NULL, time_while_cancelled, &finished), 0);
    pthread_join(thread, NULL);
    ck_assert(finished);
    ck_assert_uint_gt(spy.calls, 0);
}
END_TEST

static bool child_stays_off_the_driver(void) {
    unsigned calls = spy.calls;
    int events = spy.events;
    gputime_stats stats = GPUTIME_STATS_INIT;
    bool right = gputime_wait(timer, -1) == GPUTIME_OK &&
                 gputime_start(timer, gputime_opencl(device.queue)) == GPUTIME_ERROR_UNAVAILABLE &&
                 !gputime_next_event(timer) && gputime_stop(timer) == GPUTIME_OK &&
                 gputime_get_stats(timer, &stats) == GPUTIME_OK && stats.count == 1 &&
                 stats.drops[GPUTIME_DROP_FORK] == 1;
    gputime_destroy(timer);
    return right && spy.calls == calls && spy.events == events && spy.queues == 1;
}

START_TEST(a_forked_child_makes_no_driver_call) {
    one_region(device.queue, 1, NULL);
    assert_counts(timer, 1, 0, GPUTIME_DROP_NONE);
    cl_event gate = opencl_gate(&device);
    one_region(device.queue, 1, gate);
    pid_t child = fork();
    if (child == 0)
        _exit(!child_stays_off_the_driver());
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    opencl_let_go(gate, CL_COMPLETE);
    assert_counts(timer, 2, 0, GPUTIME_DROP_NONE);
}
END_TEST

void add_lifetime_tests(TCase *group, abilities able) {
    tcase_add_test(group, results_outlive_the_queue_and_the_context);
    tcase_add_test(group, released_queues_do_not_pile_up_unread);
    tcase_add_test(group, queues_in_use_are_never_flushed_by_a_start);
    tcase_add_test(group, reset_lets_go_without_waiting);
    tcase_add_test(group, steady_batches_of_releases_allocate_nothing);
    tcase_add_loop_test(group, a_destructor_may_call_the_library, 0, 2);
    tcase_add_test(group, a_start_leaves_no_release_to_a_later_call);
    tcase_add_test(group, no_driver_call_of_a_start_or_stop_is_cancelled);
    tcase_add_test(group, a_forked_child_makes_no_driver_call);
    if (able.can_hold)
        tcase_add_test(group, events_behind_a_stuck_one_are_released);
}
