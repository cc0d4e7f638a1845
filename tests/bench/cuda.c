/* gputime_bench on CUDA. A loop's index picks gated events (SPAN) or CUPTI (BUSY). */
#include "cuda/fixture.h"

#include <gputime/bench.h>
#include <string.h>

static gputime_bench_options options;
static gputime_bench_result result;
static unsigned calls;

static gputime_status bench(int measure, gputime_bench_fn work) {
    options.size = sizeof options;
    options.budget_ms = 30;
    options.flags |= measure == SPAN ? GPUTIME_BENCH_NO_CUPTI : 0;
    result.size = sizeof result;
    calls = 0;
    gputime_status status =
        gputime_bench("work", gputime_cuda(stream), work, NULL, &options, &result);
    options = (gputime_bench_options){0};
    return status;
}

static int nothing(void *user, gputime_timer *unused) {
    (void)user, (void)unused;
    return 0;
}

/* The host is slow on both sides of the launch, which no reading may show. */
static int spin(void *user, gputime_timer *unused) {
    (void)user, (void)unused;
    sleep_ns(20 * US);
    cuda_spin(stream, 10 * US);
    sleep_ns(20 * US);
    return 0;
}

static int spin_and_wait(void *user, gputime_timer *unused) {
    return spin(user, unused) || cuda.cuStreamSynchronize(stream);
}

/* As when a kernel's module is loaded late. */
static int wait_once(void *user, gputime_timer *unused) {
    return ++calls == 5 ? spin_and_wait(user, unused) : spin(user, unused);
}

static int fault(void *user, gputime_timer *unused) {
    if (++calls == 5)
        cuda_fault(stream);
    return calls < 5 ? spin(user, unused) : 0;
}

static void assert_reads_the_spin(void) {
    ASSERT_TIME((uint64_t)result.median_ns, 10 * US, 2 * US);
}

START_TEST(it_reads_the_kernel_alone) {
    ASSERT_OK(bench(_i, spin));
    ck_assert_str_eq(result.method, _i == SPAN ? "gated events" : "cupti");
    ck_assert(_i == SPAN ? result.bias_ns > 0 : result.bias_ns == 0);
    assert_reads_the_spin();
    ck_assert_ptr_null(result.fallback);
    ck_assert(!(result.warnings & (GPUTIME_BENCH_METHODS_DISAGREE | GPUTIME_BENCH_OTHER_THREADS)));
    ASSERT_COUNTS(settled_row("work"), result.samples, 0, 0);
}
END_TEST

static int spin_and_count(void *user, gputime_timer *recording) {
    (void)user;
    cuda_spin(stream, 10 * US);
    return gputime_add_work(recording, 1000, "B");
}

START_TEST(work_that_the_function_adds_is_of_one_call) {
    ASSERT_OK(bench(_i, spin_and_count));
    ck_assert_double_eq_tol(result.work_per_second * result.median_ns / 1e9, 1000, 0.001);
}
END_TEST

START_TEST(clearing_the_cache_is_untimed) {
    options.flags = GPUTIME_BENCH_COLD_CACHE;
    ASSERT_OK(bench(_i, spin));
    assert_reads_the_spin();
}
END_TEST

START_TEST(work_that_synchronises_never_hangs) {
    ASSERT_OK(bench(_i, wait_once));
    assert_reads_the_spin();
    ASSERT_STATUS(bench(_i, spin_and_wait), _i == SPAN ? GPUTIME_ERROR_UNSUPPORTED : GPUTIME_OK);
    if (_i == SPAN)
        assert_error_mentions("synchronises");
}
END_TEST

START_TEST(work_that_enqueues_nothing_is_an_error) {
    ASSERT_STATUS(bench(_i, nothing), GPUTIME_ERROR_NO_RESULT);
    assert_error_mentions("enqueued nothing");
}
END_TEST

START_TEST(a_capture_is_refused_and_survives) {
    cuda_begin_capture(stream);
    ASSERT_STATUS(bench(_i, spin), GPUTIME_ERROR_UNSUPPORTED);
    CUDA_OK(cuda.cuGraphDestroy(cuda_end_capture(stream)));
}
END_TEST

START_TEST(the_current_context_stays) {
    CUDA_OK(cuda.cuCtxSetCurrent(NULL));
    ASSERT_STATUS(bench(_i, nothing), GPUTIME_ERROR_NO_RESULT);
    ck_assert_ptr_null(current_context());
    CUDA_OK(cuda.cuCtxSetCurrent(context));
}
END_TEST

/* The rest need the stand-in. */

START_TEST(a_fault_ends_the_run) {
    ASSERT_STATUS(bench(_i, fault), GPUTIME_ERROR_DRIVER);
    assert_error_mentions("CUDA_ERROR_ILLEGAL_ADDRESS");
}
END_TEST

static cuda_gate *gate;

static int get_stuck(void *user, gputime_timer *unused) {
    if (++calls == 5)
        gate = cuda_hold(stream);
    return spin(user, unused);
}

static int get_stuck_and_fail(void *user, gputime_timer *unused) {
    return get_stuck(user, unused) || gate;
}

START_TEST(a_stuck_stream_ends_at_the_time_out) {
    options.timeout_ms = 200;
    ASSERT_STATUS(bench(_i, get_stuck), GPUTIME_PENDING);
    assert_error_mentions("timeout_ms");
    cuda_release(gate);
}
END_TEST

START_TEST(work_that_fails_with_the_stream_stuck_never_hangs) {
    options.timeout_ms = 200;
    ASSERT_STATUS(bench(_i, get_stuck_and_fail), GPUTIME_ERROR_CALLBACK);
    assert_error_mentions("returned 1");
    cuda_release(gate);
}
END_TEST

START_TEST(a_dropped_sample_keeps_the_drivers_code) {
    cuda_standin()->fail_calls("cuEventElapsedTime", 0, STANDIN_ALWAYS, CUDA_ERROR_UNKNOWN);
    ASSERT_STATUS(bench(SPAN, spin), GPUTIME_ERROR_DRIVER);
    assert_error_mentions("\"work\"");
    ck_assert_int_eq(gputime_last_error_details()->driver_code, CUDA_ERROR_UNKNOWN);
}
END_TEST

START_TEST(the_row_of_a_recording_timer_keeps_its_open_region_apart) {
    gputime_timer *row = gputime_get("work");
    ASSERT_OK(gputime_start(row, gputime_host()));
    ASSERT_OK(bench(_i, spin));
    ASSERT_OK(gputime_stop(row));
    ck_assert_str_eq(gputime_backend_name(row), "host span");
    ck_assert_uint_eq(gputime_count(row), 1);
}
END_TEST

START_TEST(a_slow_clock_is_flagged) {
    ASSERT_OK(bench(_i, spin));
    ck_assert(!(result.warnings & GPUTIME_BENCH_THROTTLED));
    cuda_standin()->settings->clock_khz /= 2;
    ASSERT_OK(bench(_i, spin));
    ck_assert(result.warnings & GPUTIME_BENCH_THROTTLED);
}
END_TEST

START_TEST(no_interval_is_narrower_than_the_devices_tick) {
    cuda_standin()->settings->tick_ns = 1024;
    ASSERT_OK(bench(_i, spin));
    ck_assert_double_ge(result.ci_high_ns - result.ci_low_ns, 1024);
    ck_assert(result.warnings & GPUTIME_BENCH_COARSE_CLOCK);
    ck_assert_int_ne(result.ended, GPUTIME_BENCH_PRECISE);
}
END_TEST

START_TEST(each_cold_sample_releases_persisting_lines) {
    options.flags = GPUTIME_BENCH_COLD_CACHE;
    ASSERT_OK(bench(_i, spin));
    ck_assert_uint_ge(cuda_standin()->calls("cuCtxResetPersistingL2Cache"),
                      result.samples + result.warm_up_samples);
}
END_TEST

static uint64_t subscriptions(void) {
    return cuda_standin()->calls("cuptiSubscribe") - cuda_standin()->calls("cuptiUnsubscribe");
}

START_TEST(it_gives_cupti_back_unless_a_timer_needs_it) {
    ASSERT_OK(bench(BUSY, spin));
    ck_assert_str_eq(result.method, "cupti");
    ck_assert_uint_eq(subscriptions(), 0);
    ASSERT_STATUS(bench(BUSY, nothing), GPUTIME_ERROR_NO_RESULT);
    ck_assert_uint_eq(subscriptions(), 0);
    warm_up(BUSY, stream);
    ASSERT_OK(bench(BUSY, spin));
    ck_assert_uint_eq(subscriptions(), 1);
    warm_up(BUSY, stream);
}
END_TEST

START_TEST(it_falls_back_when_records_are_missing) {
    cuda_standin()->lose_records(4, 1);
    ASSERT_OK(bench(BUSY, spin));
    ck_assert_str_eq(result.method, "gated events");
    ck_assert_ptr_nonnull(strstr(result.fallback, "record"));
    assert_reads_the_spin();
    ASSERT_COUNTS(settled_row("work"), result.samples, 0, 0);
}
END_TEST

START_TEST(it_falls_back_when_another_tool_has_cupti) {
    cuda_standin()->fail_calls("cuptiSubscribe", 0, STANDIN_ALWAYS, 39);
    ASSERT_OK(bench(BUSY, spin));
    ck_assert_str_eq(result.method, "gated events");
    ck_assert_ptr_nonnull(strstr(result.fallback, "another tool"));
    assert_reads_the_spin();
}
END_TEST

START_TEST(it_frees_what_it_made) {
    const standin_controls *standin = cuda_standin();
    ASSERT_OK(bench(_i, spin));
    int64_t before[STANDIN_CUPTI_BUFFERS];
    for (int kind = 0; kind < STANDIN_CUPTI_BUFFERS; kind++)
        before[kind] = standin->live(kind);
    options.flags = GPUTIME_BENCH_COLD_CACHE;
    ASSERT_OK(bench(_i, spin));
    for (int kind = 0; kind < STANDIN_CUPTI_BUFFERS; kind++)
        ck_assert_int_le(standin->live(kind), before[kind] + (kind == STANDIN_STREAMS));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite =
        cuda_suite("benchmarks on CUDA", true, NULL,
                   TESTS(it_reads_the_kernel_alone, work_that_the_function_adds_is_of_one_call,
                         clearing_the_cache_is_untimed, work_that_synchronises_never_hangs,
                         work_that_enqueues_nothing_is_an_error, a_capture_is_refused_and_survives,
                         the_current_context_stays));
    if (suite && cuda_standin()) {
        add_cuda_test(suite, true, a_fault_ends_the_run, MEASURES);
        add_cuda_test(suite, true, a_stuck_stream_ends_at_the_time_out, MEASURES);
        add_cuda_test(suite, true, work_that_fails_with_the_stream_stuck_never_hangs, MEASURES);
        add_cuda_test(suite, true, a_dropped_sample_keeps_the_drivers_code, 1);
        add_cuda_test(suite, true, the_row_of_a_recording_timer_keeps_its_open_region_apart,
                      MEASURES);
        add_cuda_test(suite, true, a_slow_clock_is_flagged, MEASURES);
        add_cuda_test(suite, true, it_falls_back_when_another_tool_has_cupti, 1);
        add_cuda_test(suite, true, it_falls_back_when_records_are_missing, 1);
        add_cuda_test(suite, true, it_gives_cupti_back_unless_a_timer_needs_it, 1);
        add_cuda_test(suite, true, no_interval_is_narrower_than_the_devices_tick, MEASURES);
        add_cuda_test(suite, true, each_cold_sample_releases_persisting_lines, MEASURES);
        add_cuda_test(suite, true, it_frees_what_it_made, MEASURES);
    }
    return suite;
}
