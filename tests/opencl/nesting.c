/* Busy regions inside each other, in the pool. */
#include "opencl/fixture.h"

#include <pthread.h>

static gputime_timer *push(const char *name, gputime_stream stream) {
    ASSERT_OK(gputime_push(name, stream));
    return gputime_current();
}

static void assert_one(gputime_timer *of, const cl_event *events, size_t count) {
    uint64_t total_ns = assert_counts(of, 1, 0, GPUTIME_DROP_NONE).total_ns;
    ck_assert_uint_eq(total_ns, union_ns(events, count));
}

START_TEST(a_region_includes_its_descendants) {
    cl_command_queue other = new_queue(PROFILING);
    cl_event events[5];
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    events[0] = spin(outer, device.queue, 2000);
    events[1] = spin(push("host", gputime_host()), device.queue, 100);
    gputime_timer *middle = push("middle", gputime_opencl(other));
    gputime_timer *finished = push("finished", gputime_opencl(other));
    events[2] = spin(finished, other, 1000);
    ASSERT_OK(gputime_pop());
    CL_OK(clFinish(other));
    gputime_timer *span = push("span", gputime_opencl_span(other));
    events[3] = spin(span, other, 100);
    gputime_timer *inner = push("inner", gputime_opencl(other));
    events[4] = spin(inner, other, 500);
    for (int i = 0; i < 5; i++)
        ASSERT_OK(gputime_pop());

    assert_one(outer, events, 5);
    assert_one(middle, events + 2, 3);
    assert_one(finished, events + 2, 1);
    assert_one(inner, events + 4, 1);
}
END_TEST

START_TEST(a_long_outer_region_holds_no_finished_event) {
    enum { REGIONS = 200 };
    cl_event events[REGIONS];
    cl_event gate = opencl_gate(&device);
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    for (int i = 0; i < REGIONS; i++) {
        bool stuck = i == 0 && _i == 1;
        cl_command_queue queue = stuck ? new_queue(PROFILING) : device.queue;
        gputime_timer *inner = push("inner", gputime_opencl(queue));
        events[i] = spin_on(&device, inner, queue, 1, stuck ? gate : NULL);
        ASSERT_OK(gputime_pop());
        CL_OK(clFinish(device.queue));
        ck_assert_int_le(spy.events, _i == 1 ? 40 : 2);
    }
    ASSERT_OK(gputime_pop());
    opencl_let_go(gate, CL_COMPLETE);
    assert_one(outer, events, REGIONS);
}
END_TEST

START_TEST(a_failed_command_costs_the_regions_around_it) {
    cl_event gate = opencl_gate(&device);
    cl_command_queue doomed = new_queue(PROFILING);
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    gputime_timer *middle = push("middle", gputime_opencl(device.queue));
    gputime_timer *failed = push("failed", gputime_opencl(doomed));
    spin_on(&device, failed, doomed, 1, gate);
    ASSERT_OK(gputime_pop());
    opencl_let_go(gate, -1);
    assert_counts(failed, 0, 1, GPUTIME_DROP_COMMAND_FAILED);
    gputime_timer *sound = push("sound", gputime_opencl(device.queue));
    cl_event event = spin(sound, device.queue, 1);
    ASSERT_OK(gputime_pop());
    ASSERT_STATUS(gputime_pop(), GPUTIME_ERROR_DRIVER);
    ASSERT_STATUS(gputime_pop(), GPUTIME_ERROR_DRIVER);

    assert_one(sound, &event, 1);
    assert_counts(middle, 0, 1, GPUTIME_DROP_COMMAND_FAILED);
    assert_counts(outer, 0, 1, GPUTIME_DROP_COMMAND_FAILED);
}
END_TEST

START_TEST(children_pushed_while_the_pool_is_off_still_count) {
    cl_command_queue other = new_queue(PROFILING);
    cl_event events[4];
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    events[0] = spin(outer, device.queue, 100);
    gputime_set_enabled(false);
    ck_assert_ptr_null(push("unseen", _i ? gputime_host() : gputime_opencl(other)));
    events[1] = spin(gputime_current(), other, 100);
    gputime_set_enabled(true);
    opencl_spin(&device, other, 100, &events[2]);
    ASSERT_OK(gputime_add_event(gputime_current(), keep(events[2])));
    cl_event *slot = GPUTIME_NEXT_EVENT();
    opencl_spin(&device, other, 100, slot);
    spy_hand_over(*slot);
    CL_OK(clRetainEvent(events[3] = keep(*slot)));
    ASSERT_OK(gputime_pop());
    ck_assert_ptr_null(gputime_next_event(NULL));
    ASSERT_OK(gputime_pop());
    assert_one(outer, events, 4);
}
END_TEST

START_TEST(descendants_on_another_device_are_left_out) {
    opencl_device other;
    ck_assert(opencl_open_other(&device, &other));
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    gputime_timer *middle = push("middle", gputime_opencl(other.queue));
    cl_event theirs = spin_on(&other, middle, other.queue, 100, NULL);
    cl_event ours = spin(push("inner", gputime_opencl(device.queue)), device.queue, 100);
    for (int i = 0; i < 3; i++)
        ASSERT_OK(gputime_pop());
    assert_one(outer, &ours, 1);
    assert_one(middle, &theirs, 1);
    opencl_close(&other);
}
END_TEST

START_TEST(sampling_passes_no_command_to_a_region_on_another_device) {
    opencl_device other;
    ck_assert(opencl_open_other(&device, &other));
    ASSERT_OK(gputime_set_sampling(UINT32_MAX));
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    cl_event ours = spin(outer, device.queue, 100);
    gputime_timer *inner = NULL;
    for (int i = 0; i < 20; i++) {
        inner = push("inner", gputime_opencl(other.queue));
        spin_on(&other, inner, other.queue, 1, NULL);
        ASSERT_OK(gputime_pop());
    }
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_set_sampling(1));
    assert_one(outer, &ours, 1);
    assert_counts(inner, 20, 0, GPUTIME_DROP_NONE);
    opencl_close(&other);
}
END_TEST

static void *spin_beneath(void *parent) {
    ASSERT_OK(gputime_enter(*(gputime_parent *)parent));
    ck_assert_ptr_null(GPUTIME_NEXT_EVENT());
    gputime_timer *part = push("part", gputime_opencl(device.queue));
    cl_event event = spin(part, device.queue, 100);
    ASSERT_OK(gputime_pop());
    assert_one(part, &event, 1);
    ASSERT_OK(gputime_leave());
    return NULL;
}

START_TEST(commands_of_threads_that_entered_are_said_to_be_missing) {
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    gputime_parent parent = gputime_here();
    ASSERT_OK(gputime_enter(parent));
    cl_event own = spin(gputime_current(), device.queue, 100);
    ASSERT_OK(gputime_leave());
    pthread_t worker;
    ck_assert_int_eq(pthread_create(&worker, NULL, spin_beneath, &parent), 0);
    pthread_join(worker, NULL);
    ASSERT_OK(gputime_pop());
    assert_one(outer, &own, 1);
    ck_assert_uint_eq(stats_of(outer).uncounted, 2);
}
END_TEST

START_TEST(a_region_stays_whole_when_sampling_skips_its_children) {
    enum { REGIONS = 30, WARM_UP = 16 };
    cl_event events[REGIONS];
    ASSERT_OK(gputime_set_sampling(UINT32_MAX));
    gputime_timer *outer = push("outer", gputime_opencl(device.queue));
    gputime_timer *inner = NULL;
    for (int i = 0; i < REGIONS; i++) {
        inner = push("inner", gputime_opencl(device.queue));
        events[i] = spin(inner, device.queue, 1);
        ASSERT_OK(gputime_pop());
    }
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_set_sampling(1));
    assert_one(outer, events, REGIONS);
    ck_assert_uint_eq(assert_counts(inner, WARM_UP, 0, GPUTIME_DROP_NONE).skipped,
                      REGIONS - WARM_UP);
}
END_TEST

void add_nesting_tests(TCase *group, abilities able) {
    tcase_add_test(group, commands_of_threads_that_entered_are_said_to_be_missing);
    tcase_add_test(group, a_region_includes_its_descendants);
    tcase_add_test(group, a_region_stays_whole_when_sampling_skips_its_children);
    tcase_add_loop_test(group, a_long_outer_region_holds_no_finished_event, 0, 2);
    tcase_add_test(group, a_failed_command_costs_the_regions_around_it);
    tcase_add_loop_test(group, children_pushed_while_the_pool_is_off_still_count, 0, 2);
    if (able.has_second_device) {
        tcase_add_test(group, descendants_on_another_device_are_left_out);
        tcase_add_test(group, sampling_passes_no_command_to_a_region_on_another_device);
    }
}
