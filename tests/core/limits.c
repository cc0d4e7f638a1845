/* Each documented limit, at it and past it. */
#include "core/fixture.h"

TEST_EACH(regions_in_flight, 2) {
    const uint64_t limit = each ? 3 : 65536;
    if (each)
        ASSERT_OK(gputime_set_max_pending(timer, limit));
    for (uint64_t i = 0; i < limit; i++)
        REGION(.ns = 1, .gate = &gate);
    for (int i = 0; i < 1000; i++) {
        ENSURE(gputime_start(timer, SCRIPTED(0)) == GPUTIME_ERROR_LIMIT);
        ENSURE_OK(gputime_stop(timer));
    }
    assert_error_mentions("limit of regions in flight");
    ck_assert_uint_le(scripted.polls, 8 * limit + 100000); /* a refusal is cheap */
    ASSERT_COUNTS(stats_of(timer), 0, limit, 1000);
    ENSURE_EQUAL(stats_of(timer).drops[GPUTIME_DROP_LIMIT], 1000);

    gate = true;
    REGION(.ns = 1); /* with no read in between */
    ASSERT_COUNTS(stats_of(timer), limit + 1, 0, 1000);
}

TEST(a_full_backlog_makes_room_behind_a_stuck_region) {
    ASSERT_OK(gputime_set_max_pending(timer, 2));
    REGION(.gate = &gate);
    for (int i = 0; i < 100; i++)
        REGION(0);
    ASSERT_COUNTS(stats_of(timer), 100, 1, 0);
}

TEST(a_push_past_the_backlog_is_a_drop_in_its_own_row) {
    ASSERT_OK(gputime_set_max_pending(gputime_get("slow"), 1));
    push_and_pop("slow", SCRIPTED(.gate = &gate, .device = 1));
    ASSERT_FAILS(gputime_push("slow", SCRIPTED(.device = 1)), GPUTIME_ERROR_LIMIT, "in flight");
    push_and_pop("inside", gputime_host());
    ASSERT_OK(gputime_pop());
    ENSURE_EQUAL(sum_of("slow").rows, 1);
    ASSERT_COUNTS(sum_of("slow").stats, 0, 1, 1);
    ASSERT_COUNTS(sum_of("slow/inside").stats, 1, 0, 0);
}

TEST(nesting_depth) {
    for (int i = 0; i < 128; i++)
        ENSURE_OK(gputime_push("level", gputime_host()));
    gputime_timer *deepest = gputime_current();
    ASSERT_FAILS(gputime_push("level", gputime_host()), GPUTIME_ERROR_LIMIT, "128");
    for (int i = 1; i < 1000; i++)
        ENSURE(gputime_push("level", gputime_host()) == GPUTIME_ERROR_LIMIT);
    for (int i = 0; i < 1000; i++)
        ENSURE_OK(gputime_pop());
    ck_assert_ptr_eq(gputime_current(), deepest);
    ck_assert_ptr_null(gputime_get("level"));
    assert_error_mentions("128");
    for (int i = 0; i < 128; i++)
        ENSURE_OK(gputime_pop());
    ASSERT_STATUS(gputime_pop(), GPUTIME_ERROR_STATE);
    ENSURE_EQUAL(sum_of(NULL).rows, 128);
    ASSERT_COUNTS(sum_of(NULL).stats, 128, 0, 0);
    ENSURE_EQUAL(refused_pushes(), 1001);
}

TEST(the_length_of_a_name) {
    static char too_long[65537 + 1];
    memset(too_long, 'n', 65537);
    const char *longest = too_long + 1;

    ASSERT_OK(gputime_set_name(timer, longest));
    ASSERT_FAILS(gputime_set_name(timer, too_long), GPUTIME_ERROR_LIMIT, "65,536 bytes");
    ENSURE(strcmp(gputime_name(timer), longest) == 0);

    ASSERT_FAILS(gputime_push(too_long, gputime_host()), GPUTIME_ERROR_LIMIT, "65,536 bytes");
    ASSERT_FAILS(gputime_push("inside", gputime_host()), GPUTIME_ERROR_LIMIT, "refused");
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_pop());
    push_and_pop(longest, gputime_host());
    ENSURE_EQUAL(sum_of(longest).stats.count, 1);
    ENSURE_EQUAL(sum_of(NULL).rows, 1);
    ENSURE_EQUAL(refused_pushes(), 2);
}

TEST(the_length_of_a_unit) {
    const char *too_long = "0123456789abcdef0123456789abcdef";
    ASSERT_OK(gputime_start(timer, SCRIPTED(.ns = 1)));
    ASSERT_FAILS(gputime_add_work(timer, 1, too_long), GPUTIME_ERROR_LIMIT, "31 bytes");
    ASSERT_OK(gputime_add_work(timer, 1, too_long + 1));
    ASSERT_OK(gputime_stop(timer));
    gputime_stats stats = stats_of(timer);
    ck_assert_str_eq(stats.work_unit, too_long + 1);
}

static void *meet_the_full_pool(void *unused) {
    push_and_pop("0", gputime_host());
    ENSURE(gputime_push("one more", gputime_host()) == GPUTIME_ERROR_LIMIT);
    ENSURE(strstr(gputime_last_error(), "100,000"));
    ENSURE_OK(gputime_pop());
    return unused;
}

/* It takes ThreadSanitizer a minute, and no two of its threads run at once. */
#ifdef __SANITIZE_THREAD__
#define RUNS_OF_A_FULL_POOL 0
#else
#define RUNS_OF_A_FULL_POOL 1
#endif

TEST_EACH(distinct_regions, RUNS_OF_A_FULL_POOL) {
    for (int i = 0; i < 100000; i++)
        push_and_pop(number(i), gputime_host());
    meet_the_full_pool(NULL);
    run_on_a_thread(meet_the_full_pool, NULL);
    row_sum all = {0};
    ASSERT_OK(gputime_walk(add_row, &all));
    ENSURE_EQUAL(all.rows, 100000);
    ASSERT_COUNTS(all.stats, 100002, 0, 0);
    for (int i = 0; i < 100000; i++)
        ENSURE(gputime_get(number(i)));
    ASSERT_OK(gputime_reset_all());
    meet_the_full_pool(NULL); /* handles outlast a reset, and so do their places */
    ENSURE_EQUAL(refused_pushes(), 1);
}
