/* Devices whose clocks are coarse, constant or partly missing. */
#include "backends/opencl/trust.h"
#include "core/pool.h"
#include "opencl/fixture.h"
#include "platform/clock.h"

#include <gputime/bench.h>

static void time_kernel(gputime_stream stream, unsigned microseconds) {
    ASSERT_OK(gputime_start(timer, stream));
    cl_event *slot = gputime_next_event(timer);
    opencl_spin(&device, device.queue, microseconds, slot);
    if (slot)
        spy_hand_over(*slot);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_OK(gputime_wait(timer, 20000));
}

static gputime_stream stream_of(int span) {
    return span ? gputime_opencl_span(device.queue) : gputime_opencl(device.queue);
}

/* No event is kept, so the driver may give each the handle of the one before. */
START_TEST(constant_times_are_drops) {
    bool plausible = _i / 2; /* then it takes a repeat to tell */
    spy.lie = SPY_CONSTANT;
    spy.constant_ns = plausible ? 123456789 : 0;
    for (int i = 0; i < 5; i++)
        time_kernel(stream_of(_i % 2), 10);
    assert_counts(timer, plausible, 5 - plausible, GPUTIME_DROP_BAD_TIMESTAMPS);
    assert_error_mentions("same times");
}
END_TEST

/* As on Oclgrind, where a marker takes less than a tick. */
START_TEST(a_span_may_have_the_times_of_its_command) {
    cl_event events[] = {one_region(device.queue, 10, NULL), one_region(device.queue, 10, NULL)};
    assert_counts(timer, 2, 0, GPUTIME_DROP_NONE);
    gti_cl_trust trust = {.lock = {.level = GTI_LEVEL_LEAF}};
    for (int i = 0; i < 2; i++)
        ck_assert(gti_cl_trust_times(&trust, events[i], (gti_interval){7000001, 9000002},
                                     i == _i ? GTI_CL_SPAN_OWNS : GTI_CL_TIMER_OWNS,
                                     &(gti_failure){0}));
}
END_TEST

START_TEST(one_event_may_be_timed_again_and_again) {
    cl_event event = one_region(device.queue, 10, NULL);
    for (uint64_t i = 1; i < 4; i++) {
        assert_counts(timer, i, 0, GPUTIME_DROP_NONE);
        ASSERT_OK(gputime_start(timer, gputime_opencl(device.queue)));
        ASSERT_OK(gputime_add_event(timer, event));
        ASSERT_OK(gputime_stop(timer));
    }
}
END_TEST

/* The driver does not own up to its tick. */
START_TEST(work_under_ten_coarse_ticks_is_a_drop) {
    spy.tick_ns = 1000000000;
    for (int i = 0; i < 5; i++)
        time_kernel(stream_of(_i), 10);
    assert_counts(timer, 0, 5, GPUTIME_DROP_BAD_TIMESTAMPS);
    assert_error_mentions("clock");
}
END_TEST

START_TEST(longer_work_on_a_coarse_clock_is_right_to_a_tick) {
    spy.tick_ns = 30000;
    for (int i = 0; i < 12; i++) /* a few times may have a larger divisor by chance */
        time_kernel(gputime_opencl(device.queue), 100);
    ASSERT_OK(gputime_reset(timer));
    cl_event event = one_region(device.queue, 5000, NULL);
    uint64_t total_ns = assert_counts(timer, 1, 0, GPUTIME_DROP_NONE).total_ns;
    ck_assert_double_eq_tol((double)total_ns, (double)union_ns(&event, 1), (double)spy.tick_ns);
}
END_TEST

static int launch(void *user, gputime_timer *with) {
    (void)user;
    spin(with, device.queue, 500);
    return 0;
}

START_TEST(a_benchmark_allows_for_the_tick_or_names_the_clock) {
    gputime_bench_options options = {.size = sizeof options, .budget_ms = 5, .max_samples = 50};
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    spy.tick_ns = _i ? 1000000000 : 10000;
    gputime_status status =
        gputime_bench("spin", gputime_opencl(device.queue), launch, NULL, &options, &result);
    if (_i) {
        ck_assert_int_eq(status, GPUTIME_ERROR_DRIVER);
        assert_error_mentions("clock");
    } else {
        ASSERT_OK(status);
        ck_assert_double_ge(result.ci_high_ns - result.ci_low_ns, (double)spy.tick_ns);
    }
}
END_TEST

START_TEST(a_hidden_failure_is_told_from_bad_times) {
    spy.lie = SPY_HIDES_FAILURE;
    time_kernel(stream_of(_i), 10);
    assert_counts(timer, 0, 1, GPUTIME_DROP_COMMAND_FAILED);
}
END_TEST

static gti_result heard;

static void hear(const gti_slice *slice) {
    heard = *slice->result;
}

START_TEST(missing_times_lose_no_slice) {
    enum { SLACK_NS = 100000 };
    spy.lie = _i ? SPY_ZERO_MARKERS : SPY_ZERO_QUEUED;
    ck_assert(gputime_is_enabled());
    gti_pool_set_sink(hear);
    /* A held-up probe makes the first slices early, by as much as it was held up. */
    uint64_t first_ns = gti_now();
    for (int i = 0; i < 5; i++) {
        heard.end_ns = 0;
        ASSERT_OK(gputime_push("work", gputime_opencl(device.queue)));
        spin(gputime_current(), device.queue, 100);
        ASSERT_OK(gputime_pop());
        ASSERT_OK(gputime_wait_all(20000));
        ck_assert_uint_gt(heard.end_ns, heard.start_ns);
        ck_assert_uint_ge(heard.start_ns + SLACK_NS, first_ns);
        ck_assert_uint_le(heard.end_ns, gti_now() + SLACK_NS);
    }
}
END_TEST

void add_clock_tests(TCase *group, abilities able) {
    (void)able;
    tcase_add_loop_test(group, constant_times_are_drops, 0, 4);
    tcase_add_loop_test(group, a_span_may_have_the_times_of_its_command, 0, 2);
    tcase_add_test(group, one_event_may_be_timed_again_and_again);
    tcase_add_loop_test(group, work_under_ten_coarse_ticks_is_a_drop, 0, 2);
    tcase_add_test(group, longer_work_on_a_coarse_clock_is_right_to_a_tick);
    tcase_add_loop_test(group, a_benchmark_allows_for_the_tick_or_names_the_clock, 0, 2);
    tcase_add_loop_test(group, a_hidden_failure_is_told_from_bad_times, 0, 2);
    tcase_add_loop_test(group, missing_times_lose_no_slice, 0, 2);
}
