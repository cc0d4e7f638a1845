/* Scopes that end badly, the switch, forks and cancellation. */
#include "core/fixture.h"
#include "core/pool.h"

static int errors;

static void count_error(void *user, const gputime_error *error) {
    (void)user, (void)error;
    errors++;
}

TEST(a_scope_closes_its_own_region_and_drops_those_left_open_inside) {
    gputime_set_error_handler(count_error, NULL);
    ASSERT_OK(gputime_push("outer", gputime_host()));
    {
        GPUTIME_SCOPE("scope", gputime_host());
        ASSERT_OK(gputime_push("left", SCRIPTED(0)));
        gputime_set_enabled(false);
        ASSERT_OK(gputime_push("skipped", gputime_host()));
        gputime_set_enabled(true);
        ASSERT_OK(gputime_push("too", gputime_host()));
    }
    assert_error_mentions("\"left\": a scope around it ended");
    ck_assert_int_eq(errors, 2);
    ASSERT_COUNTS(sum_of("outer/scope").stats, 1, 0, 0);
    ENSURE_EQUAL(sum_of(NULL).stats.drops[GPUTIME_DROP_UNCLOSED], 2);
    ENSURE_EQUAL(sum_of(NULL).open, 1);
    ASSERT_OK(gputime_pop());
    ASSERT_COUNTS(sum_of("outer").stats, 1, 0, 0);
}

TEST(a_scope_whose_region_was_popped_closes_no_other) {
    ASSERT_OK(gputime_push("outer", gputime_host()));
    {
        GPUTIME_SCOPE("scope", gputime_host());
        ASSERT_OK(gputime_pop());
    }
    assert_error_mentions("after a pop had closed its region");
    ENSURE_EQUAL(sum_of("outer").open, 1);
    ASSERT_OK(gputime_pop());
}

TEST_EACH(switching_on_inside_a_skipped_region_is_no_error, 2) {
    if (each)
        setenv("GPUTIME", "off", 1);
    else
        gputime_set_enabled(false);
    gputime_set_error_handler(count_error, NULL);
    for (int round = 0; round < 2; round++) {
        GPUTIME_SCOPE("skipped", gputime_host());
        gputime_set_enabled(true);
        GPUTIME_WORK(1, "B");
        ASSERT_OK(gputime_add_work(gputime_current(), 1, "B"));
        ASSERT_OK(gputime_set_tag(gputime_current(), 1));
        push_and_pop("inner", gputime_host());
        gputime_set_enabled(false);
    }
    ck_assert_int_eq(errors, 0);
    row_sum all = sum_of(NULL);
    ASSERT_COUNTS(all.stats, 2, 0, 0);
    ck_assert(all.stats.work == 0 && all.open == 0);
}

TEST(a_scope_from_before_the_first_switching_on_drops_what_is_left_inside) {
    setenv("GPUTIME", "off", 1);
    {
        GPUTIME_SCOPE("skipped", gputime_host());
        gputime_set_enabled(true);
        ASSERT_OK(gputime_push("left", gputime_host()));
    }
    ASSERT_COUNTS(sum_of("left").stats, 0, 0, 1);
}

static void *time_a_step(void *unused) {
    push_and_pop("step", gputime_host());
    return unused;
}

static void count_alone_and_then_with_both_ancestors(void) {
    time_a_step(NULL);
    ENSURE_EQUAL(sum_of("step").stats.count, 1);
    ENSURE_EQUAL(refused_pushes(), 0);
    gti_pool_inherit();
    ENSURE_EQUAL(sum_of("step").stats.count, 4);
}

static void fork_again(void) {
    time_a_step(NULL);
    ENSURE_EQUAL(sum_of("step").stats.count, 1);
    run_in_a_child(count_alone_and_then_with_both_ancestors);
    ENSURE_OK(gputime_reset_all());
    gti_pool_inherit();
    ENSURE_EQUAL(sum_of(NULL).rows, 0);
}

TEST(a_forked_child_reports_only_its_own_regions_unless_it_inherits) {
    time_a_step(NULL);
    run_on_a_thread(time_a_step, NULL);
    gputime_push(NULL, gputime_host());
    ASSERT_OK(gputime_pop());
    run_in_a_child(fork_again);
    ENSURE_EQUAL(sum_of("step").stats.count, 2);
}

static void *use_everything_and_wait(void *unused) {
    pthread_cancel(pthread_self());
    scripted.on_poll = pthread_testcancel; /* as a driver's calls may be */
    for (int i = 0; i < 2; i++) {
        REGION(.ns = 1);
        push_and_pop("step", SCRIPTED(.ns = 1));
    }
    gputime_stats stats = GPUTIME_STATS_INIT;
    gputime_get_stats(timer, &stats);
    REGION(.gate = &gate);
    gputime_wait_all(0);
    gputime_wait(timer, -1);
    return unused;
}

TEST(a_cancellation_takes_effect_in_a_wait_and_never_under_a_lock) {
    void *result = NULL;
    pthread_join(start_thread(use_everything_and_wait, NULL), &result);
    ck_assert_ptr_eq(result, PTHREAD_CANCELED);
    ASSERT_COUNTS(stats_of(timer), 2, 1, 0);
    ASSERT_COUNTS(sum_of("step").stats, 2, 0, 0);
}
