/* Where regions land on the host's clock, as a trace shows them. */
#include "fixture.h"

#include "backends/cuda/clock.h"
#include "core/pool.h"
#include "runtime/start.h"

#include <math.h>

enum { MAX_SLICES = 64 };

/* How far the two clocks may seem to be apart. Aligning them takes a round trip to the device. */
#define MISALIGNMENT (500 * US)

typedef struct slice {
    uint64_t start_ns, end_ns, duration_ns;
    uintptr_t stream;
} slice;

static slice slices[MAX_SLICES];
static size_t slice_count;

static void keep_slice(const gti_slice *heard) {
    const gti_result *result = heard->result;
    slices[slice_count++ % MAX_SLICES] =
        (slice){result->start_ns, result->end_ns, result->duration_ns, heard->place.stream};
}

static void start_listening(void) {
    gti_start();
    gti_pool_set_sink(keep_slice);
    slice_count = 0;
}

static bool has_its_length(const slice *placed) {
    double length = (double)(placed->end_ns - placed->start_ns);
    return fabs(length / (double)placed->duration_ns - 1) <= 0.01;
}

static void assert_between(const slice *placed, uint64_t earliest, uint64_t latest) {
    ck_assert_msg(placed->start_ns + MISALIGNMENT >= earliest &&
                      placed->end_ns <= latest + MISALIGNMENT,
                  "it starts %jd ns after it could, and ends %jd ns before it was seen to",
                  (intmax_t)(placed->start_ns - earliest), (intmax_t)(latest - placed->end_ns));
    ck_assert_msg(has_its_length(placed), "a region of %ju ns is placed over %ju",
                  (uintmax_t)placed->duration_ns, (uintmax_t)(placed->end_ns - placed->start_ns));
}

static void finish_beside_capture(CUstream native) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUDA_OK(cuda.cuThreadExchangeStreamCaptureMode(&mode));
    cuda_finish(native);
    CUDA_OK(cuda.cuThreadExchangeStreamCaptureMode(&mode));
}

/* Runs a region at a known moment, well after it was enqueued. */
static void assert_placed_when_it_ran(int measure, CUstream native) {
    size_t before = slice_count;
    cuda_gate *gate = cuda_hold(native);
    time_spin(gputime_get("placed"), measure, native, MS);
    sleep_ns(3 * MS);
    uint64_t released = now_ns();
    cuda_release(gate);
    finish_beside_capture(native);
    uint64_t finished = now_ns();
    sleep_ns(3 * MS);
    ASSERT_OK(gputime_wait_all(-1));
    ck_assert_uint_eq(slice_count, before + 1);
    assert_between(&slices[before % MAX_SLICES], released, finished);
}

/* Comparing the clocks takes an undisturbed moment, which a loaded machine may be slow to give. So
 * this times regions, or replays a graph, until one starts at its launch and has its length: while
 * the mapping works off an error, regions are stretched or squeezed. */
static void await_alignment(int measure, CUgraphExec graph) {
    for (uint64_t began = now_ns(); now_ns() - began < 30000 * MS; sleep_ns(10 * MS)) {
        slice_count = 0;
        uint64_t launched = now_ns();
        if (graph)
            replay(graph, stream, 1);
        else
            time_spin(gputime_get("first"), measure, stream, MS);
        ASSERT_OK(gputime_wait_all(-1));
        if (slice_count && slices[0].start_ns + 20 * US >= launched &&
            slices[0].start_ns < launched + MISALIGNMENT && has_its_length(&slices[0]))
            return;
    }
    ck_abort_msg("the clocks were never aligned");
}

static void start_listening_warm(int measure) {
    start_listening();
    await_alignment(measure, NULL);
}

START_TEST(regions_are_placed_when_they_ran) {
    start_listening_warm(_i);
    assert_placed_when_it_ran(_i, stream);
    assert_placed_when_it_ran(_i, other_stream);
    ck_assert_uint_eq(slices[0].stream, slices[1].stream);
    ck_assert_uint_ne(slices[1].stream, slices[2].stream);
}
END_TEST

START_TEST(replays_are_placed_when_they_ran) {
    enum { REPLAYS = 3 };
    uint64_t launched[REPLAYS], finished[REPLAYS];
    start_listening();
    cuda_begin_capture(stream);
    time_spin(gputime_get("replayed"), SPAN, stream, MS);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    await_alignment(SPAN, graph);
    slice_count = 0;
    for (int i = 0; i < REPLAYS; i++) {
        sleep_ns(3 * MS);
        launched[i] = now_ns();
        replay(graph, stream, 1);
        finished[i] = now_ns();
    }
    ASSERT_OK(gputime_wait_all(-1));
    ck_assert_uint_eq(slice_count, REPLAYS);
    for (int i = 0; i < REPLAYS; i++)
        assert_between(&slices[i], launched[i], finished[i]);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}
END_TEST

START_TEST(placing_regions_neither_waits_nor_breaks_a_capture) {
    start_listening_warm(_i);
    cuda_gate *gate = cuda_hold(NULL);
    cuda_begin_capture(other_stream);
    assert_placed_when_it_ran(_i, stream);
    CUDA_OK(cuda.cuGraphDestroy(cuda_end_capture(other_stream)));
    cuda_release(gate);
}
END_TEST

START_TEST(the_clocks_are_compared_again_as_they_drift_apart) {
    start_listening_warm(SPAN);
    cuda_standin()->settings->clock_skip_ns = 65 * MS; /* an hour's drift */
    await_alignment(SPAN, NULL);
    assert_placed_when_it_ran(SPAN, stream);

    /* A float of milliseconds has steps of 250 us an hour after its origin. */
    cuda_standin()->settings->clock_skip_ns += 3600000 * MS;
    cuda_gate *gate = cuda_hold(stream);
    time_spin(gputime_get("late"), SPAN, stream, 10 * US);
    cuda_release(gate);
    ASSERT_TIME(settled_row("late").total_ns, 10 * US + STANDIN_KERNEL_NS + STANDIN_EVENT_NS - 32,
                64);
}
END_TEST

START_TEST(the_drift_carries_on_while_no_probe_arrives) {
    static gti_cu_clock clock;
    const int64_t second = 1000000000, host_second = second - 18000;
    for (int64_t at = 1; at <= 3; at++)
        gti_cu_clock_learn(&clock, (gti_cu_point){at * second, at * host_second});
    gti_result result = {0};
    gti_cu_clock_place(&clock, 13 * second, &result);
    ck_assert_double_eq_tol((double)result.start_ns, (double)(13 * host_second), 10);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = cuda_suite(
        "CUDA timeline", true,
        TESTS(replays_are_placed_when_they_ran, the_drift_carries_on_while_no_probe_arrives),
        TESTS(regions_are_placed_when_they_ran,
              placing_regions_neither_waits_nor_breaks_a_capture));
    if (suite && cuda_standin())
        add_cuda_test(suite, true, the_clocks_are_compared_again_as_they_drift_apart, 1);
    return suite;
}
