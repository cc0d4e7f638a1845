/* What a busy region measures. */
#include "opencl/fixture.h"

#include <gputime/bench.h>

START_TEST(times_are_those_of_the_events) {
    static const char bytes[OPENCL_BUFFER_SIZE];
    cl_event events[3];
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    CL_OK(clEnqueueWriteBuffer(device.queue, device.buffer, CL_FALSE, 0, sizeof bytes, bytes, 0,
                               NULL, &events[0]));
    ASSERT_OK(gputime_add_event(timer, keep(events[0])));
    events[1] = spin(timer, device.queue, 200);
    opencl_spin(&device, device.queue, 500, NULL);
    events[2] = spin(timer, device.queue, 100);
    ASSERT_OK(gputime_add_event(timer, events[2])); /* twice, and counted once */
    ASSERT_OK(gputime_stop(timer));
    cl_event lone = one_region(device.queue, 100, NULL);

    gputime_stats stats = assert_counts(timer, 2, 0, GPUTIME_DROP_NONE);
    ck_assert_uint_gt(stats.min_ns, 0);
    ck_assert_uint_eq(stats.first_ns, union_ns(events, 3));
    ck_assert_uint_eq(stats.total_ns - stats.first_ns, opencl_end_ns(lone) - opencl_start_ns(lone));
}
END_TEST

START_TEST(overlap_counts_once) {
    cl_command_queue queues[] = {new_queue(OUT_OF_ORDER), device.queue};
    cl_event events[6];
    ASSERT_OK(gputime_start(timer, gputime_opencl(queues[0])));
    for (int i = 0; i < 6; i++)
        events[i] = spin(timer, queues[i % 3 == 2], 3000);
    ASSERT_OK(gputime_stop(timer));
    uint64_t total_ns = assert_counts(timer, 1, 0, GPUTIME_DROP_NONE).total_ns;
    ck_assert_uint_eq(total_ns, union_ns(events, 6));
}
END_TEST

START_TEST(slots_keep_their_addresses) {
    enum { SLOTS = 1500 };
    static cl_event *slots[SLOTS];
    for (uint64_t round = 1; round <= 2; round++) {
        ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
        for (int i = 0; i < SLOTS; i++) {
            slots[i] = gputime_next_event(timer);
            ck_assert_ptr_null(*slots[i]);
        }
        cl_event events[SLOTS / 50];
        for (int i = 0; i < SLOTS / 50; i++) {
            cl_event *slot = slots[i % 2 ? SLOTS - 1 - 49 * (i - 1) : 49 * i];
            opencl_spin(&device, device.queue, 5, slot);
            spy_hand_over(*slot);
            CL_OK(clRetainEvent(*slot));
            events[i] = keep(*slot);
        }
        ASSERT_OK(gputime_stop(timer));
        double last_ms = gputime_last_ms(timer);
        ck_assert_double_eq_tol(last_ms * 1e6, (double)union_ns(events, SLOTS / 50), 0.5);
        assert_counts(timer, round, 0, GPUTIME_DROP_NONE);
    }
}
END_TEST

START_TEST(a_rejected_enqueue_costs_nothing) {
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    ck_assert_int_ne(clEnqueueNDRangeKernel(device.queue, device.kernel, 0, NULL, NULL, NULL, 0,
                                            NULL, gputime_next_event(timer)),
                     CL_SUCCESS);
    cl_event event = spin(timer, device.queue, 100);
    ASSERT_OK(gputime_stop(timer));

    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    ck_assert_ptr_nonnull(gputime_next_event(timer));
    ASSERT_OK(gputime_stop(timer));
    uint64_t total_ns = assert_counts(timer, 1, 1, GPUTIME_DROP_EMPTY).total_ns;
    ck_assert_uint_eq(total_ns, union_ns(&event, 1));
    ck_assert_double_eq(gputime_last_ms(timer), 0);
}
END_TEST

START_TEST(only_reads_flush_and_a_poll_loop_ends) {
    cl_command_queue other = new_queue(PROFILING);
    cl_command_queue third = new_queue(PROFILING);
    one_region(device.queue, 100, NULL);
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin(timer, other, 100);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin(timer, device.queue, 100);
    spin(timer, third, 100);
    ASSERT_OK(gputime_stop(timer));
    ck_assert_uint_eq(spy.flushes, 0);
    ck_assert_uint_eq(spy.marks, 0);

    while (gputime_poll(timer) == GPUTIME_PENDING)
        continue;
    assert_counts(timer, 3, 0, GPUTIME_DROP_NONE);
}
END_TEST

START_TEST(a_lone_event_takes_five_driver_calls) {
    for (int i = 0; i < 13; i++) {
        if (i == 3) /* the first two are also asked whether the clock is sound */
            spy.calls = 0;
        one_region(device.queue, 1, NULL);
        CL_OK(clFinish(device.queue));
    }
    /* The spy does not count the release. On PoCL the event could be a command buffer's. */
    ck_assert_uint_eq(spy.calls, device.is_pocl ? 10 * 5 : 10 * 4);
    ck_assert_int_eq(spy.events, 1);
}
END_TEST

START_TEST(the_limit_of_events_holds) {
    for (int past = 0; past <= 1; past++) {
        ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
        cl_event event = spin(timer, device.queue, 1);
        int given = 1;
        while (given < 1048576 && gputime_next_event(timer))
            given++;
        ck_assert_int_eq(given, 1048576);
        if (past) {
            ASSERT_STATUS(gputime_add_event(timer, event), GPUTIME_ERROR_LIMIT);
            assert_error_mentions("1,048,576");
            ck_assert_ptr_null(gputime_next_event(timer));
        }
        ASSERT_OK(gputime_stop(timer));
    }
    assert_counts(timer, 1, 1, GPUTIME_DROP_LIMIT);
}
END_TEST

START_TEST(a_stuck_region_holds_up_no_other) {
    cl_event gate = opencl_gate(&device);
    one_region(new_queue(PROFILING), 10, gate);
    for (int i = 0; i < 200; i++) {
        one_region(device.queue, 1, NULL);
        CL_OK(clFinish(device.queue));
        ck_assert_int_lt(spy.events, 40);
    }
    ASSERT_STATUS(gputime_wait(timer, 5), GPUTIME_PENDING);
    gputime_stats stats = stats_of(timer);
    ck_assert_uint_eq(stats.count, 200);
    ck_assert_uint_eq(stats.pending, 1);
    opencl_let_go(gate, CL_COMPLETE);
    assert_counts(timer, 201, 0, GPUTIME_DROP_NONE);
}
END_TEST

START_TEST(another_queue_waits_for_the_last_stop) {
    cl_command_queue waiter = new_queue(PROFILING);
    gputime_stream (*stream)(cl_command_queue) = _i ? gputime_opencl_span : gputime_opencl;
    cl_event first;
    cl_event second;
    ASSERT_OK(gputime_start(timer, stream(device.queue)));
    opencl_spin(&device, device.queue, 20000, &first);
    ASSERT_OK(gputime_add_event(timer, keep(first)));
    ASSERT_OK(gputime_stop(timer));
    ASSERT_OK(gputime_order_after(timer, gputime_opencl(waiter)));
    opencl_spin(&device, waiter, 1, &second);
    CL_OK(clFinish(waiter));
    ck_assert_uint_ge(opencl_start_ns(keep(second)), opencl_end_ns(first));
    ck_assert_uint_gt(opencl_end_ns(first), 0);
}
END_TEST

START_TEST(events_of_two_devices_are_a_drop) {
    opencl_device other;
    ck_assert(opencl_open_other(&device, &other));
    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin(timer, device.queue, 10);
    spin_on(&other, timer, other.queue, 10, NULL);
    ASSERT_STATUS(gputime_stop(timer), GPUTIME_ERROR_UNSUPPORTED);
    assert_error_mentions("another device");

    ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
    spin_on(&other, timer, other.queue, 10, NULL);
    ASSERT_STATUS(gputime_stop(timer), GPUTIME_ERROR_UNSUPPORTED);

    /* Between regions the device may change. */
    ASSERT_OK(gputime_start(timer, gputime_opencl(other.queue)));
    spin_on(&other, timer, other.queue, 10, NULL);
    ASSERT_OK(gputime_stop(timer));
    one_region(device.queue, 10, NULL);
    assert_counts(timer, 2, 2, GPUTIME_DROP_MIXED_DEVICES);
    opencl_close(&other);
}
END_TEST

static int replay(void *user, gputime_timer *with) {
    (void)user;
    cl_event *slot = gputime_next_event(with);
    opencl_replay(&device, device.queue, 1000, slot);
    if (slot)
        spy_hand_over(*slot);
    return 0;
}

START_TEST(a_command_buffers_hollow_event_is_a_drop) {
    ASSERT_OK(gputime_push("outer", gputime_opencl(device.queue)));
    gputime_timer *outer = gputime_current();
    spin(outer, device.queue, 1);
    ASSERT_OK(gputime_push("inner", gputime_opencl(device.queue)));
    replay(NULL, gputime_current());
    ASSERT_OK(gputime_pop());
    gputime_pop();
    assert_counts(outer, 0, 1, GPUTIME_DROP_BAD_TIMESTAMPS);

    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    ASSERT_STATUS(
        gputime_bench("replay", gputime_opencl(device.queue), replay, NULL, NULL, &result),
        GPUTIME_ERROR_UNSUPPORTED);
    assert_error_mentions("command buffer");

    ASSERT_OK(gputime_start(timer, gputime_opencl_span(device.queue)));
    replay(NULL, timer);
    ASSERT_OK(gputime_stop(timer));
    ck_assert_uint_gt(assert_counts(timer, 1, 0, GPUTIME_DROP_NONE).total_ns, 200000);
}
END_TEST

START_TEST(a_region_may_hold_events_of_two_parts_of_a_device) {
    opencl_device parts[] = {opencl_open_part(&device), opencl_open_part(&device)};
    cl_event events[2];
    ASSERT_OK(gputime_start(timer, gputime_opencl(parts[0].queue)));
    for (int i = 0; i < 2; i++)
        events[i] = spin_on(&parts[i], timer, parts[i].queue, 100, NULL);
    ASSERT_OK(gputime_stop(timer));
    uint64_t total_ns = assert_counts(timer, 1, 0, GPUTIME_DROP_NONE).total_ns;
    ck_assert_uint_eq(total_ns, union_ns(events, 2));
    for (int i = 0; i < 2; i++)
        opencl_close(&parts[i]);
}
END_TEST

void add_busy_tests(TCase *group, abilities able) {
    tcase_add_test(group, times_are_those_of_the_events);
    tcase_add_test(group, overlap_counts_once);
    tcase_add_test(group, slots_keep_their_addresses);
    tcase_add_test(group, a_rejected_enqueue_costs_nothing);
    tcase_add_test(group, only_reads_flush_and_a_poll_loop_ends);
    tcase_add_test(group, a_lone_event_takes_five_driver_calls);
    tcase_add_test(group, the_limit_of_events_holds);
    tcase_add_loop_test(group, another_queue_waits_for_the_last_stop, 0, 2);
    if (able.is_pocl) {
        tcase_add_test(group, a_command_buffers_hollow_event_is_a_drop);
        tcase_add_test(group, a_region_may_hold_events_of_two_parts_of_a_device);
    }
    if (able.can_hold)
        tcase_add_test(group, a_stuck_region_holds_up_no_other);
    if (able.has_second_device)
        tcase_add_test(group, events_of_two_devices_are_a_drop);
}
