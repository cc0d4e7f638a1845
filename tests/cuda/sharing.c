/* Finding CUPTI, sharing it with other tools, and its own failures, on the stand-in. */
#include "backends/cuda/claims.h" /* first: the fixture's globals share names with its parameters */
#include "backends/cuda/cupti_library.h"

#include "fixture.h"

#include <stdlib.h>

static const standin_controls *standin;

static void attach(void) {
    gti_failure failure;
    ck_assert_msg(gti_claims_attach(&failure), "%s", failure.what);
}

static void CUPTIAPI ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *details) {
    (void)user, (void)domain, (void)id, (void)details;
}

static bool cupti_is_free(void) {
    CUpti_SubscriberHandle tool;
    return gti_cupti.Subscribe(&tool, ignore, NULL) == CUPTI_SUCCESS &&
           gti_cupti.Unsubscribe(tool) == CUPTI_SUCCESS;
}

START_TEST(the_last_share_gives_cupti_back) {
    for (unsigned round = 1; round <= 3; round++) {
        attach();
        attach();
        time_spin(timer, BUSY, stream, MS);
        ASSERT_COUNTS(settled(timer), round, 0, 0);
        gti_claims_detach();
        ck_assert(!cupti_is_free());
        gti_claims_detach();
        ck_assert(cupti_is_free());
        ck_assert_int_eq(standin->live(STANDIN_CUPTI_BUFFERS), 0);
    }
}
END_TEST

START_TEST(a_region_keeps_cupti_until_it_is_read) {
    attach();
    ASSERT_OK(gputime_start(timer, gputime_cuda_launched()));
    gti_claims_detach();
    cuda_spin(stream, 20 * MS);
    ASSERT_OK(gputime_stop(timer));
    ck_assert(!cupti_is_free());
    ASSERT_TIME(settled(timer).total_ns, 20 * MS, SLACK);
    ck_assert(cupti_is_free());
}
END_TEST

START_TEST(a_region_that_attaches_keeps_cupti_for_good) {
    warm_up(BUSY, stream);
    attach();
    gti_claims_detach();
    ck_assert(!cupti_is_free());
}
END_TEST

START_TEST(the_end_of_attribution_gives_cupti_back_unless_a_region_has_it) {
    warm_up(BUSY, stream);
    for (int busy = 0; busy < 2; busy++) {
        ASSERT_OK(gputime_set_attribution(true));
        if (busy)
            ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
        cuda_spin(stream, MS);
        ASSERT_OK(gputime_set_attribution(false));
        ck_assert(cupti_is_free() == !busy);
    }
    cuda_spin(stream, MS);
    ASSERT_OK(gputime_stop(timer));
    ASSERT_TIME(settled(timer).total_ns, 2 * MS, 2 * SLACK);
    ck_assert(cupti_is_free());

    CUpti_SubscriberHandle tool;
    ck_assert_int_eq(gti_cupti.Subscribe(&tool, ignore, NULL), CUPTI_SUCCESS);
    ASSERT_STATUS(gputime_set_attribution(true), GPUTIME_ERROR_UNAVAILABLE);
    assert_error_mentions("another tool");
}
END_TEST

static void assert_refused(const char *reason) {
    ASSERT_STATUS(gputime_start(timer, gputime_cuda_busy(stream)), GPUTIME_ERROR_UNAVAILABLE);
    assert_error_mentions(reason);
    ASSERT_OK(gputime_stop(timer));
}

START_TEST(cupti_is_refused_only_while_another_tool_has_it) {
    attach();
    gti_claims_detach();
    CUpti_SubscriberHandle tool;
    ck_assert_int_eq(gti_cupti.Subscribe(&tool, ignore, NULL), CUPTI_SUCCESS);
    assert_refused("another tool");
    gti_cupti.Unsubscribe(tool);
    time_spin(timer, BUSY, stream, US);
    ASSERT_DROPS(settled(timer), 1, 1, GPUTIME_DROP_REFUSED);
}
END_TEST

static void CUPTIAPI lend(uint8_t **bytes, size_t *size, size_t *most_records) {
    *bytes = malloc(*size = 4096);
    *most_records = 0;
}

static void CUPTIAPI discard(CUcontext from, uint32_t id, uint8_t *bytes, size_t size,
                             size_t used) {
    (void)from, (void)id, (void)size, (void)used;
    free(bytes);
}

START_TEST(a_tool_that_takes_the_buffers_causes_drops) {
    time_spin(timer, BUSY, stream, US);
    gti_cupti.ActivityRegisterCallbacks(lend, discard);
    ASSERT_DROPS(settled(timer), 0, 1, GPUTIME_DROP_RECORDS_LOST);
    assert_error_mentions("another tool");
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    cuda_spin(stream, US);
    gputime_stop(timer);
    ASSERT_DROPS(settled(timer), 0, 2, GPUTIME_DROP_RECORDS_LOST);
    assert_error_mentions("another profiler");
}
END_TEST

START_TEST(a_fatal_error_costs_every_region_from_then_on) {
    time_spin(timer, BUSY, stream, US);
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    standin->fail_cupti(true, "no more room");
    cuda_spin(stream, US);
    ASSERT_STATUS(gputime_stop(timer), GPUTIME_ERROR_UNAVAILABLE);
    assert_refused("no more room");
    ASSERT_DROPS(settled(timer), 0, 3, GPUTIME_DROP_RECORDS_LOST);
}
END_TEST

START_TEST(a_lesser_error_costs_the_graphs_in_flight) {
    cuda_begin_capture(stream);
    cuda_spin(stream, US);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    for (unsigned round = 0; round < 2; round++) {
        ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
        CUDA_OK(cuda.cuGraphLaunch(graph, stream));
        ASSERT_OK(gputime_stop(timer));
        if (round == 0)
            standin->fail_cupti(false, NULL);
        ASSERT_DROPS(settled(timer), round, 1, GPUTIME_DROP_RECORDS_LOST);
    }
}
END_TEST

START_TEST(the_next_cupti_is_tried) {
    if (_i == 0)
        standin->settings->capability = 70;
    else if (_i == 1)
        standin->settings->cupti_version = 140000;
    else
        standin->fail_calls("cuptiActivityEnable", 0, 1, CUPTI_ERROR_NOT_COMPATIBLE);
    warm_up(BUSY, stream);
    ck_assert_uint_lt(gti_cupti.version, 130000);
}
END_TEST

START_TEST(a_cupti_that_lacks_the_device_is_named) {
    setenv("GPUTIME_CUPTI", "libcupti.so.13", 1);
    standin->settings->capability = 70;
    assert_refused("before Turing");
}
END_TEST

Suite *test_suite(void) {
    standin = cuda_standin();
    Suite *suite = cuda_suite(
        "Sharing CUPTI", true,
        TESTS(the_last_share_gives_cupti_back, a_region_keeps_cupti_until_it_is_read,
              a_region_that_attaches_keeps_cupti_for_good,
              the_end_of_attribution_gives_cupti_back_unless_a_region_has_it,
              cupti_is_refused_only_while_another_tool_has_it,
              a_tool_that_takes_the_buffers_causes_drops,
              a_fatal_error_costs_every_region_from_then_on,
              a_lesser_error_costs_the_graphs_in_flight, a_cupti_that_lacks_the_device_is_named),
        NULL);
    add_cuda_test(suite, true, the_next_cupti_is_tried, 3);
    return suite;
}
