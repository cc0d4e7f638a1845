/* Queues, commands and drivers that go wrong. */
#include "core/pool.h"
#include "opencl/fixture.h"
#include "support/allocator.h"

#include <math.h>

START_TEST(missing_profiling_is_named) {
    cl_command_queue plain = new_queue(0);
    gputime_stream streams[] = {gputime_opencl(plain), gputime_opencl_span(plain)};
    for (int i = 0; i < 2; i++) {
        ASSERT_STATUS(gputime_start(timer, streams[i]), GPUTIME_ERROR_UNSUPPORTED);
        assert_error_mentions("CL_QUEUE_PROFILING_ENABLE");
        ck_assert_ptr_null(gputime_next_event(timer));
        ASSERT_OK(gputime_stop(timer));
    }
    ASSERT_STATUS(gputime_start(timer, gputime_opencl(NULL)), GPUTIME_ERROR_ARGUMENT);
    ASSERT_OK(gputime_stop(timer));

    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin(timer, device.queue, 1);
    spin(timer, plain, 1);
    ASSERT_STATUS(gputime_stop(timer), GPUTIME_ERROR_UNSUPPORTED);
    assert_error_mentions("CL_QUEUE_PROFILING_ENABLE");
    assert_counts(timer, 0, 4, GPUTIME_DROP_REFUSED);
}
END_TEST

START_TEST(a_user_event_is_named) {
    cl_event user = keep(opencl_gate(&device));
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    ASSERT_STATUS(gputime_add_event(timer, user), GPUTIME_ERROR_ARGUMENT);
    assert_error_mentions("user event");
    spin(timer, device.queue, 1);
    ASSERT_OK(gputime_stop(timer));

    /* In a slot it cannot be refused, so it costs the region. */
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    CL_OK(clRetainEvent(user));
    *gputime_next_event(timer) = user;
    spy_hand_over(user);
    ASSERT_STATUS(gputime_stop(timer), GPUTIME_ERROR_ARGUMENT);
    assert_error_mentions("user event");
    assert_counts(timer, 1, 1, GPUTIME_DROP_REFUSED);
    CL_OK(clSetUserEventStatus(user, CL_COMPLETE));
}
END_TEST

START_TEST(bad_timestamps_are_a_drop) {
    for (spy.lie = SPY_ZERO_TIMES; spy.lie <= SPY_ENDLESS; spy.lie++) {
        gputime_stream streams[] = {gputime_opencl(device.queue),
                                    gputime_opencl_span(device.queue)};
        for (int i = 0; i < 2; i++) {
            ASSERT_OK(gputime_start(timer, streams[i]));
            spin(timer, device.queue, 1);
            ASSERT_OK(gputime_stop(timer));
            assert_counts(timer, 0, 1, GPUTIME_DROP_BAD_TIMESTAMPS);
            ck_assert(isnan(gputime_last_ms(timer)));
            ASSERT_OK(gputime_reset(timer));
        }
    }
}
END_TEST

START_TEST(a_failed_command_is_a_drop) {
    one_region(device.queue, 1, NULL);
    assert_counts(timer, 1, 0, GPUTIME_DROP_NONE);
    cl_event gate = opencl_gate(&device);
    one_region(new_queue(PROFILING), 1, gate);
    opencl_let_go(gate, -1);
    assert_counts(timer, 1, 1, GPUTIME_DROP_COMMAND_FAILED);
    ck_assert_int_lt(gputime_last_error_details()->driver_code, 0);
    ck_assert(isnan(gputime_last_ms(timer)));
}
END_TEST

START_TEST(a_failed_flush_is_no_hang) {
    cl_event gate = opencl_gate(&device);
    one_region(device.queue, 1, gate);
    spy.flushes_fail = true;
    assert_counts(timer, 0, 1, GPUTIME_DROP_DRIVER);
    ck_assert_int_eq(gputime_last_error_details()->driver_code, CL_OUT_OF_HOST_MEMORY);
    ck_assert_str_eq(gputime_last_error_details()->driver_name, "CL_OUT_OF_HOST_MEMORY");
    opencl_let_go(gate, CL_COMPLETE);
    spy.flushes_fail = false;
    one_region(device.queue, 1, NULL);
    assert_counts(timer, 1, 1, GPUTIME_DROP_DRIVER);
}
END_TEST

/* One region on each timer, whatever fails. One that is measured must be right. */
static void run_everything(cl_command_queue other, cl_command_queue unordered) {
    gputime_timer *span = gputime_get("span");
    gputime_timer *barriers = gputime_get("barriers");
    cl_event events[3];
    gputime_start(span, gputime_opencl_span(device.queue));
    gputime_start(barriers, gputime_opencl_barriers(unordered));
    gputime_push("outer", gputime_opencl(device.queue));
    gputime_timer *outer = gputime_current();
    opencl_spin(&device, device.queue, 20, &events[0]);
    gputime_add_event(outer, keep(events[0]));
    gputime_push("inner", gputime_opencl(other));
    gputime_timer *inner = gputime_current();
    events[1] = spin(inner, other, 20);
    events[2] = spin(inner, unordered, 20);
    gputime_pop();
    gputime_pop();
    gputime_stop(barriers);
    gputime_stop(span);
    gputime_order_after(inner, gputime_opencl(device.queue));
    /* So that the library makes the same calls each time. */
    CL_OK(clFinish(other));
    CL_OK(clFinish(unordered));
    CL_OK(clFinish(device.queue));
    ASSERT_OK(gputime_wait_all(20000));

    gputime_timer *timers[] = {span, barriers, outer, inner};
    for (int i = 0; i < 4; i++) {
        gputime_stats stats = stats_of(timers[i]);
        ck_assert_uint_eq(stats.count + stats.drops[GPUTIME_DROP_DRIVER], 1);
        ck_assert_uint_eq(stats.count + stats.dropped + stats.pending, 1);
        if (stats.count && timers[i] == outer)
            ck_assert_uint_eq(stats.total_ns, union_ns(events, 3));
        if (stats.count && timers[i] == inner)
            ck_assert_uint_eq(stats.total_ns, union_ns(events + 1, 2));
    }
    ck_assert_int_eq(spy.events, 0);
    ck_assert_int_eq(spy.queues, 0);
    ASSERT_OK(gputime_reset_all());
}

START_TEST(any_driver_call_may_fail) {
    cl_command_queue other = new_queue(PROFILING);
    cl_command_queue unordered = new_queue(OUT_OF_ORDER);
    run_everything(other, unordered);
    do {
        spy.calls = 0;
        spy.failing_call++;
        run_everything(other, unordered);
    } while (spy.calls >= spy.failing_call);
    ck_assert_uint_gt(spy.failing_call, 30);
}
END_TEST

/* These calls describe the queue and its device, which a process does only once. */
START_TEST(the_first_calls_may_fail) {
    for (spy.failing_call = 1; spy.failing_call <= 7; spy.failing_call++) {
        spy.calls = 0;
        ASSERT_STATUS(gputime_start(timer, gputime_opencl(device.queue)), GPUTIME_ERROR_DRIVER);
        ck_assert_str_eq(gputime_last_error_details()->driver_name, "CL_OUT_OF_RESOURCES");
        ASSERT_OK(gputime_stop(timer));
    }
    spy.failing_call = 0;
    one_region(device.queue, 1, NULL);
    assert_counts(timer, 1, 7, GPUTIME_DROP_DRIVER);
}
END_TEST

static void ignore_slice(const gti_slice *slice) {
    (void)slice;
}

/* New names each time, so that the regions have kept no memory. */
START_TEST(any_allocation_may_fail) {
    enum { EVENTS = 12 };
    ck_assert(gputime_is_enabled());
    gti_pool_set_sink(ignore_slice);
    unsigned failing = 0;
    do {
        char name[16];
        (void)snprintf(name, sizeof name, "%u", ++failing);
        gputime_timer *timers[2] = {gputime_get(name)};
        timers[1] = gti_pool_timer(timers[0], "inner");
        cl_event events[EVENTS];
        for (int i = 0; i < EVENTS; i++)
            opencl_spin(&device, device.queue, 1, &events[i]);
        CL_OK(clFinish(device.queue));

        fail_allocations(failing - 1, failing - 1);
        gputime_push(name, gputime_opencl(device.queue));
        gputime_push("inner", gputime_opencl(device.queue));
        for (int i = 0; i < EVENTS; i++) {
            cl_event *slot = i % 2 ? gputime_next_event(timers[1]) : NULL;
            if (slot) {
                spy_hand_over(*slot = events[i]);
                clRetainEvent(*slot);
            } else {
                gputime_add_event(timers[1], events[i]);
            }
        }
        gputime_pop();
        gputime_pop();
        gputime_wait_all(20000);
        stop_failing();

        for (int i = 0; i < 2; i++) {
            gputime_stats stats = stats_of(timers[i]);
            ck_assert_uint_eq(stats.count + stats.drops[GPUTIME_DROP_MEMORY], 1);
            ck_assert_uint_eq(stats.total_ns, stats.count * union_ns(events, EVENTS));
        }
        for (int i = 0; i < EVENTS; i++)
            CL_OK(clReleaseEvent(events[i]));
    } while (an_allocation_failed());
    ck_assert_uint_gt(failing, 10);
}
END_TEST

void add_fault_tests(TCase *group, abilities able) {
    tcase_add_test(group, missing_profiling_is_named);
    tcase_add_test(group, a_user_event_is_named);
    tcase_add_test(group, bad_timestamps_are_a_drop);
    tcase_add_test(group, a_failed_command_is_a_drop);
    tcase_add_test(group, a_failed_flush_is_no_hang);
    tcase_add_test(group, any_driver_call_may_fail);
    tcase_add_test(group, the_first_calls_may_fail);
    tcase_add_test(group, any_allocation_may_fail);
    (void)able;
}
