/* gputime_bench on OpenCL. */
#include "support/opencl_device.h"
#include "support/test.h"

#include <gputime/bench.h>
#include <gputime/opencl.h>
#include <stdlib.h>

enum { BUSY, SPAN, SAMPLES = 31 };

static opencl_device device;
static cl_command_queue queue;
static gputime_bench_options options;
static gputime_bench_result result;
static cl_event events[SAMPLES]; /* the last ones */
static size_t calls;

static void begin(void) {
    device = opencl_open();
    queue = device.queue;
    calls = 0;
    options = (gputime_bench_options){
        .size = sizeof options, .budget_ms = 5, .min_samples = SAMPLES, .max_samples = SAMPLES};
    result = (gputime_bench_result)GPUTIME_BENCH_RESULT_INIT;
}

static void end(void) {
    CL_OK(clFinish(queue));
    for (size_t i = 0; i < calls && i < SAMPLES; i++)
        CL_OK(clReleaseEvent(events[i]));
    opencl_close(&device);
}

static int spin(void *synchronises, gputime_timer *timer) {
    cl_event *event = &events[calls % SAMPLES];
    if (calls++ >= SAMPLES)
        CL_OK(clReleaseEvent(*event));
    opencl_spin(&device, queue, 500, event);
    return gputime_add_event(timer, *event) || (synchronises && clFinish(queue));
}

static int nothing(void *user, gputime_timer *timer) {
    (void)user, (void)timer;
    return 0;
}

static gputime_status bench(int measure, gputime_bench_fn work, void *user) {
    gputime_stream stream = measure == BUSY ? gputime_opencl(queue) : gputime_opencl_span(queue);
    return gputime_bench("spin", stream, work, user, &options, &result);
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median_of_events(void) {
    double times[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        times[i] = (double)(opencl_end_ns(events[i]) - opencl_start_ns(events[i]));
    qsort(times, SAMPLES, sizeof *times, ascending);
    return times[SAMPLES / 2];
}

START_TEST(busy_is_the_median_of_the_events_themselves) {
    options.flags = _i ? GPUTIME_BENCH_COLD_CACHE : 0;
    ASSERT_OK(bench(BUSY, spin, NULL));
    ck_assert_str_eq(result.method, "opencl events");
    ck_assert_double_eq(result.median_ns, median_of_events());
    ck_assert_double_eq(result.unexplained_ns, 0);
}
END_TEST

START_TEST(samples_do_not_overlap_on_an_out_of_order_queue) {
    queue =
        opencl_queue(&device, CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    options.budget_ms = 1000;
    ASSERT_OK(bench(BUSY, spin, NULL));
    for (size_t call = calls - SAMPLES + 1; call < calls; call++)
        ck_assert_uint_ge(opencl_start_ns(events[call % SAMPLES]),
                          opencl_end_ns(events[(call - 1) % SAMPLES]));
    CL_OK(clReleaseCommandQueue(queue));
    queue = device.queue;
}
END_TEST

/* As a library call does that returns only its last kernel's event. The time for which the
 * host is held up is excused, so the unseen kernel outlasts any turn of the scheduler. */
static int spin_unseen_first(void *user, gputime_timer *timer) {
    opencl_spin(&device, queue, 50000, NULL);
    return spin(user, timer);
}

START_TEST(a_command_whose_event_is_withheld_is_disputed) {
    options.min_samples = options.max_samples = 6;
    ASSERT_OK(bench(BUSY, spin_unseen_first, NULL));
    ck_assert(result.warnings & GPUTIME_BENCH_METHODS_DISAGREE);
    ck_assert_int_ne(result.ended, GPUTIME_BENCH_PRECISE);
    ck_assert_double_gt(result.unexplained_ns, result.median_ns);
}
END_TEST

START_TEST(a_span_holds_the_command) {
    ASSERT_OK(bench(SPAN, spin, NULL));
    ck_assert_str_eq(result.method, "gated markers");
    ck_assert_double_ge(result.median_ns + result.bias_ns, median_of_events());
}
END_TEST

START_TEST(work_that_synchronises_never_hangs) {
    ASSERT_OK(bench(BUSY, spin, &device));
    ASSERT_STATUS(bench(SPAN, spin, &device), GPUTIME_ERROR_UNSUPPORTED);
    assert_error_mentions("synchronises");
}
END_TEST

START_TEST(work_with_no_event_is_an_error) {
    ASSERT_STATUS(bench(BUSY, nothing, NULL), GPUTIME_ERROR_NO_RESULT);
    assert_error_mentions("no event");
}
END_TEST

START_TEST(a_stuck_queue_ends_at_the_time_out) {
    cl_event gate = opencl_hold(&device, queue);
    options.timeout_ms = 20;
    ASSERT_STATUS(bench(_i, spin, NULL), GPUTIME_PENDING);
    assert_error_mentions("timeout_ms");
    opencl_let_go(gate, CL_COMPLETE);
}
END_TEST

Suite *test_suite(void) {
    if (!opencl_available())
        return NULL;
    TCase *tests = tcase_create("opencl");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, busy_is_the_median_of_the_events_themselves, 0, 2);
    tcase_add_test(tests, samples_do_not_overlap_on_an_out_of_order_queue);
    tcase_add_test(tests, a_command_whose_event_is_withheld_is_disputed);
    tcase_add_test(tests, a_span_holds_the_command);
    tcase_add_test(tests, work_that_synchronises_never_hangs);
    tcase_add_test(tests, work_with_no_event_is_an_error);
    tcase_add_loop_test(tests, a_stuck_queue_ends_at_the_time_out, BUSY, SPAN + 1);
    Suite *suite = suite_create("benchmarks on OpenCL");
    suite_add_tcase(suite, tests);
    return suite;
}
