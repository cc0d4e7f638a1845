/* The trace's limit, and whose trace it is. */
#include "runtime/trace_limit.h"
#include "fixture.h"
#include "timeline.h"

enum { LIMIT = 100 * 1024 };

static void assert_stopped(void) {
    ck_assert_uint_le(strlen(read_text("trace.json")), LIMIT);
    json_t *events = read_json("trace.json");
    ck_assert_str_eq(text_at(json_array_get(events, json_array_size(events) - 1), "name"),
                     "trace stopped at its limit of 100 KiB");
}

START_TEST(a_trace_stops_whole_and_the_report_goes_on) {
    ASSERT_OK(gputime_set_trace("trace.json"));
    ASSERT_OK(gputime_set_trace_limit(LIMIT));
    time_steps(3000);
    assert_stopped(); /* as a killed program leaves it */
    ASSERT_STATUS(gputime_set_trace("next.json"), GPUTIME_ERROR_LIMIT);
    ASSERT_HAS(gputime_last_error(), "trace.json\" stopped at its limit of 100 KiB");
    assert_stopped();
    ck_assert_uint_gt(strlen(read_text("trace.json")), LIMIT - 4096);
    ck_assert_uint_gt(read_timeline("trace.json").count, 500);
    ASSERT_OK(gputime_set_trace_limit(0));
    time_steps(3000);
    ASSERT_OK(gputime_set_trace(NULL));
    ck_assert_uint_eq(read_timeline("next.json").count, 3000);
    ck_assert_int_eq(integer_at(row_named(parse_json(pool_text(GPUTIME_JSON)), "step"), "count"),
                     6000);
}

static void trace_names_that_grow(void) {
    char name[3000] = "";
    memset(name, '\1', sizeof name - 1);
    for (int i = 0; i < 20; i++)
        host_region(name);
}

START_TEST(the_variable_limits_it_and_the_exit_tells) {
    setenv("GPUTIME_TRACE", "trace.json", 1);
    setenv("GPUTIME_TRACE_LIMIT", "100K", 1);
    ck_assert_int_eq(run_child(trace_names_that_grow), 0);
    assert_stopped();
    ASSERT_HAS(read_text("stderr"), "100 KiB; GPUTIME_TRACE_LIMIT sets another\n");
}

START_TEST(bad_limits_are_refused) {
    uint64_t bytes = 1;
    ck_assert(gti_read_trace_limit("0", &bytes) && bytes == 0);
    ck_assert(gti_read_trace_limit("70000", &bytes) && bytes == 70000);
    ck_assert(gti_read_trace_limit("5GiB", &bytes) && bytes == UINT64_C(5) << 30);
    static const char *const bad[] = {"", "63K", "-1", "1.5G", "G", "2Mb", "16777216T"};
    for (size_t i = 0; i < LENGTH(bad); i++)
        ck_assert_msg(!gti_read_trace_limit(bad[i], &bytes), "%s", bad[i]);
    setenv("GPUTIME_TRACE_LIMIT", "big", 1);
    ck_assert_int_eq(run_child(trace_names_that_grow), 0);
    ASSERT_HAS(read_text("stderr"), "GPUTIME_TRACE_LIMIT: \"big\" is no size");
    ASSERT_STATUS(gputime_set_trace_limit(100), GPUTIME_ERROR_ARGUMENT);
}

START_TEST(a_trace_names_its_rank_and_host) {
    setenv("PMI_RANK", "3", 1);
    ASSERT_OK(gputime_set_trace("trace.json"));
    ASSERT_OK(gputime_set_trace(NULL));
    char host[GTI_HOST_SIZE] = "";
    gethostname(host, sizeof host);
    json_t *process = json_object_get(json_array_get(read_json("trace.json"), 0), "args");
    ck_assert_int_eq(integer_at(process, "rank"), 3);
    ck_assert_str_eq(text_at(process, "host"), host);
    ck_assert_str_eq(text_at(process, "name"),
                     keep(gti_new_text("test_report, rank 3 on %s", host)));
}

void add_trace_limit_tests(TCase *tests) {
    tcase_add_test(tests, a_trace_stops_whole_and_the_report_goes_on);
    tcase_add_test(tests, the_variable_limits_it_and_the_exit_tells);
    tcase_add_test(tests, bad_limits_are_refused);
    tcase_add_test(tests, a_trace_names_its_rank_and_host);
}
