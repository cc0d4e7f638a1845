/* The last error and the handler. */
#include "core/fixture.h"

#include <errno.h>

typedef struct listener {
    int calls;
    gputime_drop drop;
    char message[256];
} listener;

static void listen(void *user, const gputime_error *error) {
    listener *heard = user;
    heard->calls++;
    heard->drop = error->drop;
    snprintf(heard->message, sizeof heard->message, "%s", error->message);
}

TEST(an_error_carries_the_drivers_code_and_outlasts_successes) {
    ck_assert_str_eq(gputime_last_error(), "");
    ck_assert_int_eq(gputime_last_error_details()->status, GPUTIME_OK);

    errno = EDOM;
    gputime_start(timer, SCRIPTED(.fails = IN_BEGIN));
    ENSURE_EQUAL(errno, EDOM);
    ASSERT_OK(gputime_stop(timer));
    const gputime_error *error = gputime_last_error_details();
    ENSURE_EQUAL(error->size, sizeof *error);
    ck_assert_int_eq(error->status, GPUTIME_ERROR_DRIVER);
    ck_assert_int_eq(error->drop, GPUTIME_DROP_DRIVER);
    ck_assert_int_eq(error->driver_code, SCRIPTED_DRIVER_CODE);
    ck_assert_str_eq(error->driver_name, "SCRIPTED_ERROR");
    ck_assert_str_eq(error->message, "timer \"subject\": the script said so (SCRIPTED_ERROR, 42)");

    gputime_stop(timer);
    error = gputime_last_error_details();
    ENSURE(!error->drop && !error->driver_code && !error->driver_name[0]);
}

static void *fail_here(void *unused) {
    ENSURE(!gputime_last_error()[0]);
    ENSURE(gputime_pop() == GPUTIME_ERROR_STATE);
    return unused;
}

TEST(each_thread_has_its_own_last_error) {
    gputime_stop(timer);
    run_on_a_thread(fail_here, NULL);
    assert_error_mentions("stop found it idle");
}

TEST(a_message_is_one_safe_line_whatever_the_name) {
    static char name[60000];
    memset(name, 'x', sizeof name - 1);
    memcpy(name, "%s\n\033\xff", 5); /* NOLINT(bugprone-not-null-terminated-result) */
    ASSERT_OK(gputime_set_name(timer, name));
    ASSERT_FAILS(gputime_stop(timer), GPUTIME_ERROR_STATE, "needs it recording");
    assert_error_mentions("%s\\x0a\\x1b\\xffxxx");
}

TEST(the_handler_hears_of_each_failure_also_after_the_stop) {
    listener heard = {0};
    gputime_set_error_handler(listen, &heard);
    gputime_stop(timer);
    ck_assert_int_eq(heard.calls, 1);
    ck_assert_str_eq(heard.message, gputime_last_error());

    REGION(.fails = IN_POLL, .drop = GPUTIME_DROP_COMMAND_FAILED);
    REGION(.fails = IN_POLL, .drop = GPUTIME_DROP_EMPTY); /* no error */
    ASSERT_OK(gputime_wait(timer, -1));
    ck_assert_int_eq(heard.calls, 2);
    ck_assert_int_eq(heard.drop, GPUTIME_DROP_COMMAND_FAILED);

    REGION(.fails = IN_POLL, .drop = GPUTIME_DROP_DEVICE_FAULT);
    ASSERT_STATUS(gputime_wait(timer, -1), GPUTIME_ERROR_DRIVER);
    ck_assert_int_eq(heard.calls, 3);

    gputime_set_error_handler(NULL, NULL);
    gputime_stop(timer);
    ck_assert_int_eq(heard.calls, 3);
}

/* Takes every lock that there is, and fails a call of its own. */
static void use_the_library(void *calls, const gputime_error *error) {
    ++*(int *)calls;
    gputime_stats stats = GPUTIME_STATS_INIT;
    ENSURE_OK(gputime_get_stats(timer, &stats));
    push_and_pop("in the handler", gputime_host());
    free(report_text(GPUTIME_TABLE));
    gputime_set_error_handler(use_the_library, calls);
    ENSURE(gputime_stop(NULL) == GPUTIME_ERROR_ARGUMENT);
    ENSURE(error->status == GPUTIME_ERROR_DRIVER && strstr(error->message, "the script said so"));
}

static void *push_a_failure(void *unused) {
    push_and_pop("late", SCRIPTED(.fails = IN_POLL));
    return unused;
}

TEST(the_handler_runs_with_no_lock_held_and_is_not_reentered) {
    int calls = 0;
    gputime_set_error_handler(use_the_library, &calls);
    for (scripted_step step = IN_PREPARE; step <= IN_END; step++) {
        gputime_start(timer, SCRIPTED(.fails = step));
        gputime_stop(timer);
        gputime_push("pushed", SCRIPTED(.fails = step));
        gputime_pop();
    }
    REGION(.fails = IN_POLL);
    REGION(0); /* this stop meets the failure */
    REGION(.fails = IN_POLL);
    stats_of(timer);
    push_a_failure(NULL);
    gputime_wait_all(-1);
    push_a_failure(NULL);
    sum_of(NULL);
    assert_error_mentions("the script said so");
    ck_assert_int_eq(calls, 10);
    for (int i = 0; i < 20; i++) /* a new thread collects what ended ones left */
        run_on_a_thread(push_a_failure, NULL);
    ck_assert_int_gt(calls, 10);
    gputime_set_error_handler(NULL, NULL);

    ASSERT_COUNTS(stats_of(timer), 1, 0, 5);
    ASSERT_COUNTS(sum_of(NULL).stats, (uint64_t)calls, 0, 25);
}

static void restart(void *unused, const gputime_error *error) {
    (void)unused, (void)error;
    ENSURE_OK(gputime_reset(timer));
    gputime_start(timer, gputime_host());
}

TEST(a_handler_may_drive_the_timer_whose_start_met_an_older_failure) {
    ASSERT_OK(gputime_set_max_pending(timer, 1));
    REGION(.fails = IN_POLL);
    gputime_set_error_handler(restart, NULL);
    gputime_start(timer, SCRIPTED(0));
    gputime_set_error_handler(NULL, NULL);
    ASSERT_OK(gputime_stop(timer));
    ck_assert_str_eq(gputime_backend_name(timer), "host span");
    ASSERT_COUNTS(stats_of(timer), 1, 0, 0);
}

TEST(every_drop_has_a_name_of_its_own) {
    ck_assert_str_eq(gputime_drop_name(GPUTIME_DROP_EMPTY), "empty");
    ck_assert_ptr_null(gputime_drop_name(GPUTIME_DROP_NONE));
    ck_assert_ptr_null(gputime_drop_name((gputime_drop)GPUTIME_DROP_SLOTS));
    ck_assert_ptr_null(gputime_drop_name((gputime_drop)-1));
    for (gputime_drop drop = GPUTIME_DROP_EMPTY; drop <= GPUTIME_DROP_UNRECORDED; drop++)
        for (gputime_drop other = GPUTIME_DROP_EMPTY; other < drop; other++)
            ck_assert_str_ne(gputime_drop_name(drop), gputime_drop_name(other));
}
