/* No call breaks a capture, and what cannot be measured across one is a drop that says so. Every
 * capture here is in global mode, and ending it asserts that it is whole. */
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>

static void end_and_discard(CUstream captured) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CUDA_OK(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    ck_assert_int_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CUDA_OK(cuda.cuGraphDestroy(cuda_end_capture(captured)));
}

static void *use_every_call(void *argument) {
    int measure = *(int *)argument;
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    gputime_timer *passing = new_timer();
    for (int i = 0; i < 40; i++)
        time_spin(passing, measure, other_stream, 10 * US);
    ck_assert_int_ge(gputime_poll(passing), GPUTIME_OK);
    ASSERT_COUNTS(settled(passing), 40, 0, 0);
    time_spin(passing, measure, other_stream, MS);
    ASSERT_OK(gputime_reset(passing));
    time_spin(passing, measure, other_stream, MS);
    gputime_destroy(passing);

    ASSERT_OK(gputime_push("beside", measured_as(measure, other_stream)));
    cuda_spin(other_stream, MS);
    ASSERT_OK(gputime_pop());
    ASSERT_COUNTS(settled_row("beside"), 1, 0, 0);
    ASSERT_OK(gputime_reset_all());
    return NULL;
}

START_TEST(timing_beside_a_capture) {
    cuda_begin_capture(stream); /* before the backend's first use */
    cuda_spin(stream, US);
    use_every_call(&_i);
    run_on_thread(use_every_call, &_i);
    end_and_discard(stream);
}
END_TEST

START_TEST(reading_earlier_regions_of_the_capturing_stream) {
    time_spin(timer, _i, stream, 5 * MS);
    cuda_begin_capture(stream);
    cuda_spin(stream, US);
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    end_and_discard(stream);
}
END_TEST

static void *refused_on_the_legacy_stream(void *measure) {
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    ck_assert_int_lt(gputime_start(timer, measured_as(*(int *)measure, NULL)), 0);
    assert_error_mentions("captur");
    ASSERT_OK(gputime_stop(timer));
    return NULL;
}

START_TEST(the_legacy_stream_while_a_blocking_stream_captures) {
    CUstream blocking = cuda_new_blocking_stream();
    time_spin(timer, _i, NULL, 5 * MS);
    ASSERT_OK(gputime_start(timer, measured_as(_i, NULL)));
    cuda_begin_capture(blocking);
    cuda_spin(blocking, US);
    gputime_stop(timer);
    refused_on_the_legacy_stream(&_i);
    run_on_thread(refused_on_the_legacy_stream, &_i);
    ASSERT_COUNTS(settled(timer), 1, 0, 3);
    ck_assert_uint_ge(stats_of(timer).drops[GPUTIME_DROP_CAPTURE], 2);
    end_and_discard(blocking);

    ASSERT_OK(gputime_reset(timer));
    cuda_begin_capture(stream); /* which the legacy stream does not synchronise with */
    time_spin(timer, _i, NULL, US);
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    end_and_discard(stream);
}
END_TEST

START_TEST(order_after_does_not_reach_into_a_capture) {
    CUstream blocking = cuda_new_blocking_stream();
    warm_up(SPAN, other_stream);
    cuda_gate *gate = cuda_hold(other_stream);
    time_spin(timer, SPAN, other_stream, US);
    cuda_begin_capture(blocking);
    ck_assert_int_lt(gputime_order_after(timer, gputime_cuda(blocking)), 0);
    assert_error_mentions("captur");
    ck_assert_int_lt(gputime_order_after(timer, gputime_cuda(NULL)), 0);
    end_and_discard(blocking);
    cuda_release(gate);
    ASSERT_COUNTS(settled(timer), 1, 0, 0);

    /* Nor does it claim to have ordered a stream after a region that is only captured. */
    cuda_begin_capture(stream);
    time_spin(timer, SPAN, stream, US);
    ck_assert_int_lt(gputime_order_after(timer, gputime_cuda(other_stream)), 0);
    end_and_discard(stream);
}
END_TEST

START_TEST(straddling_the_start_of_a_capture) {
    ASSERT_OK(gputime_start(timer, measured_as(_i, stream)));
    cuda_spin(stream, US);
    cuda_begin_capture(stream);
    cuda_spin(stream, US);
    gputime_stop(timer);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 3);
    ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_CAPTURE);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(straddling_the_end_of_a_capture) {
    for (int stops_in_next_capture = 0; stops_in_next_capture <= 1; stops_in_next_capture++) {
        cuda_begin_capture(stream);
        gputime_start(timer, measured_as(_i, stream));
        cuda_spin(stream, US);
        CUgraphExec first = cuda_end_and_instantiate(stream);
        if (!stops_in_next_capture)
            gputime_stop(timer);
        cuda_begin_capture(stream);
        cuda_spin(stream, US);
        if (stops_in_next_capture)
            gputime_stop(timer);
        CUgraphExec second = cuda_end_and_instantiate(stream);
        replay(first, stream, 3);
        replay(second, stream, 3);
        ASSERT_DROPS(settled(timer), 0, 1 + stops_in_next_capture, GPUTIME_DROP_CAPTURE);
        CUDA_OK(cuda.cuGraphExecDestroy(first));
        CUDA_OK(cuda.cuGraphExecDestroy(second));
    }
}
END_TEST

START_TEST(a_region_around_a_whole_capture_times_what_ran) {
    ASSERT_OK(gputime_start(timer, measured_as(_i, stream)));
    cuda_begin_capture(stream);
    cuda_spin(stream, 300 * US);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 2);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_COUNTS(settled(timer), 1, 0, 0);
    ASSERT_TIME(stats_of(timer).total_ns, 600 * US, _i == BUSY ? 2 * SLACK : 60000 * MS);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(busy_in_a_capture_is_refused_and_never_a_span) {
    cuda_begin_capture(stream);
    ASSERT_STATUS(gputime_start(timer, gputime_cuda_busy(stream)), GPUTIME_ERROR_UNSUPPORTED);
    assert_error_mentions("captur");
    cuda_spin(stream, US);
    ASSERT_OK(gputime_stop(timer));
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    replay(graph, stream, 3);
    ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_CAPTURE);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

static atomic_bool capturing_ends;

static void *capture_again_and_again(void *rounds) {
    CUDA_OK(cuda.cuCtxSetCurrent(context));
    do {
        cuda_begin_capture(stream);
        time_spin(gputime_get("captured"), SPAN, stream, US);
        sleep_ns(100 * US);
        CUgraphExec graph = cuda_end_and_instantiate(stream);
        replay(graph, stream, 2);
        CUDA_OK(cuda.cuGraphExecDestroy(graph));
        ++*(unsigned *)rounds;
    } while (!atomic_load(&capturing_ends));
    return NULL;
}

START_TEST(one_thread_captures_while_another_times) {
    enum { REGIONS = 3000 };
    pthread_t thread;
    unsigned rounds = 0;
    atomic_store(&capturing_ends, false);
    ck_assert_int_eq(pthread_create(&thread, NULL, capture_again_and_again, &rounds), 0);
    for (int i = 0; i < REGIONS; i++) {
        time_spin(timer, _i, other_stream, 10 * US);
        if (i % 30 == 0) {
            ASSERT_COUNTS(settled(timer), i + 1, 0, 0);
            ASSERT_OK(gputime_wait_all(-1));
        }
    }
    atomic_store(&capturing_ends, true);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ASSERT_COUNTS(settled(timer), REGIONS, 0, 0);
    ASSERT_COUNTS(settled_row("captured"), 2 * rounds, 0, 0);
}
END_TEST

static void push_spin(const char *name, int measure, CUstream on) {
    ASSERT_OK(gputime_push(name, measured_as(measure, on)));
    cuda_spin(on, 100 * US);
    ASSERT_OK(gputime_pop());
}

START_TEST(sampling_skips_no_captured_span_and_no_part_of_a_busy_region) {
    enum { STEPS = 24, WARM_UP = 16 };
    ASSERT_OK(gputime_set_sampling(UINT32_MAX));
    ASSERT_OK(gputime_push("all", measured_as(BUSY, stream)));
    for (int i = 0; i < STEPS; i++) {
        push_spin("busy", BUSY, other_stream);
        CUDA_OK(cuda.cuStreamSynchronize(other_stream));
        push_spin("span", SPAN, stream);
        CUDA_OK(cuda.cuStreamSynchronize(stream));
    }
    ASSERT_OK(gputime_pop());
    for (int i = 0; i < STEPS; i++) {
        GPUTIME_SCOPE("step", gputime_host());
        cuda_begin_capture(stream);
        push_spin("captured", SPAN, stream);
        replay(cuda_end_and_instantiate(stream), stream, 2);
    }
    ASSERT_OK(gputime_set_sampling(1));
    ASSERT_COUNTS(settled_row("all/span"), WARM_UP, 0, 0);
    ck_assert_uint_eq(settled_row("all/span").skipped, STEPS - WARM_UP);
    ASSERT_COUNTS(settled_row("all/busy"), STEPS, 0, 0);
    ASSERT_TIME(settled_row("all").total_ns, 200 * US * STEPS, 2 * SLACK * STEPS);
    ck_assert_uint_eq(settled_row("step").skipped, STEPS - WARM_UP);
    ASSERT_COUNTS(settled_row("step/captured"), 2 * STEPS, 0, 0);
}
END_TEST

Suite *test_suite(void) {
    return cuda_suite(
        "CUDA captures", true,
        TESTS(order_after_does_not_reach_into_a_capture,
              sampling_skips_no_captured_span_and_no_part_of_a_busy_region,
              busy_in_a_capture_is_refused_and_never_a_span),
        TESTS(timing_beside_a_capture, reading_earlier_regions_of_the_capturing_stream,
              the_legacy_stream_while_a_blocking_stream_captures, straddling_the_start_of_a_capture,
              straddling_the_end_of_a_capture, a_region_around_a_whole_capture_times_what_ran,
              one_thread_captures_while_another_times));
}
