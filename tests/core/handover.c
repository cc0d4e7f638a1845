/* Regions handed to other threads. */
#include "core/fixture.h"

static gputime_parent parent;

static void *work_beneath(void *name) {
    ENSURE_OK(gputime_enter(parent));
    ENSURE(gputime_current() == NULL);
    push_and_pop(name, gputime_host());
    ENSURE_OK(gputime_leave());
    push_and_pop("after", gputime_host());
    return NULL;
}

static gputime_parent closed_parent(const char *name) {
    GPUTIME_SCOPE(name, gputime_host());
    return gputime_here();
}

TEST(workers_nest_under_their_caller) {
    ASSERT_OK(gputime_push("step", gputime_host()));
    ASSERT_OK(gputime_push("solve", gputime_host()));
    parent = gputime_here();
    pthread_t workers[4];
    for (size_t i = 0; i < LENGTH(workers); i++)
        workers[i] = start_thread(work_beneath, "part");
    /* As OpenMP's first thread does. */
    ASSERT_OK(gputime_enter(parent));
    push_and_pop("part", gputime_host());
    ASSERT_OK(gputime_leave());
    for (size_t i = 0; i < LENGTH(workers); i++)
        pthread_join(workers[i], NULL);
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_pop());
    ASSERT_COUNTS(sum_of("step/solve/part").stats, 5, 0, 0);
    ASSERT_COUNTS(sum_of("step/solve").stats, 1, 0, 0);
    ASSERT_COUNTS(sum_of("after").stats, 4, 0, 0);
    ENSURE_EQUAL(sum_of(NULL).rows, 4);
}

TEST(enters_nest_and_set_the_threads_own_regions_aside) {
    gputime_parent first = closed_parent("first"), second = closed_parent("second");
    ENSURE_EQUAL(gputime_here().id, 0);
    ASSERT_OK(gputime_push("own", gputime_host()));
    ASSERT_OK(gputime_enter(first));
    ENSURE_EQUAL(gputime_here().id, first.id);
    ASSERT_FAILS(gputime_pop(), GPUTIME_ERROR_STATE, "no pushed region");
    ASSERT_OK(gputime_enter(second));
    push_and_pop("b", gputime_host());
    ASSERT_OK(gputime_enter((gputime_parent){0}));
    push_and_pop("top", gputime_host());
    ASSERT_OK(gputime_leave());
    ASSERT_OK(gputime_leave());
    push_and_pop("a", gputime_host());
    ASSERT_OK(gputime_leave());
    ASSERT_FAILS(gputime_leave(), GPUTIME_ERROR_STATE, "no gputime_enter");
    push_and_pop("c", gputime_host());
    ASSERT_OK(gputime_pop());
    const char *paths[] = {"first", "first/a", "second", "second/b", "top", "own", "own/c"};
    for (size_t i = 0; i < LENGTH(paths); i++)
        ASSERT_COUNTS(sum_of(paths[i]).stats, 1, 0, 0);
    ENSURE_EQUAL(sum_of(NULL).rows, LENGTH(paths));
}

static void *end_inside(void *unused) {
    ENSURE_OK(gputime_enter(parent));
    ENSURE_OK(gputime_push("left", gputime_host()));
    return unused;
}

TEST_EACH(what_is_left_open_inside_an_enter_is_a_drop, 3) {
    parent = closed_parent("step");
    if (each == 0) {
        run_on_a_thread(end_inside, NULL);
    } else if (each == 1) {
        end_inside(NULL);
        ASSERT_FAILS(gputime_leave(), GPUTIME_ERROR_STATE, "still open");
    } else {
        GPUTIME_SCOPE("scope", gputime_host());
        end_inside(NULL);
    }
    ENSURE_EQUAL(sum_of("step/left").stats.drops[GPUTIME_DROP_UNCLOSED], 1);
    ENSURE_EQUAL(sum_of(NULL).open, 0);
    ENSURE_EQUAL(gputime_here().id, 0);
}

TEST(a_parent_outlasts_a_reset_while_it_is_open_or_entered) {
    push_and_pop("goes", gputime_host());
    ASSERT_OK(gputime_push("step", gputime_host()));
    parent = gputime_here();
    ASSERT_OK(gputime_reset_all());
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_enter(parent));
    ASSERT_OK(gputime_reset_all());
    run_on_a_thread(work_beneath, "part");
    ASSERT_OK(gputime_leave());
    ASSERT_COUNTS(sum_of("step/part").stats, 1, 0, 0);
}

TEST_EACH(a_parent_that_is_gone_or_made_up_is_refused, 3) {
    parent = closed_parent("step");
    ASSERT_OK(gputime_reset_all());
    push_and_pop("other", gputime_host());
    if (each == 1)
        parent.id = UINT64_C(0x123456789ABCDEF);
    if (each == 2)
        parent = closed_parent(NULL);
    ASSERT_FAILS(gputime_enter(parent), GPUTIME_ERROR_ARGUMENT, "no such region");
    push_and_pop("part", gputime_host());
    ASSERT_OK(gputime_leave());
    ASSERT_COUNTS(sum_of("part").stats, 1, 0, 0);
}

TEST(every_one_of_many_parents_finds_its_own_path) {
    enum { PARENTS = 300 };
    static gputime_parent parents[PARENTS];
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(gputime_reset_all());
        for (int i = PARENTS; i-- > 0;) {
            parents[i] = closed_parent(number(i));
            if (i % 3 == 0)
                gputime_get(number(i));
        }
    }
    for (int i = 0; i < PARENTS; i++) {
        char path[32];
        snprintf(path, sizeof path, "%s/part", number(i));
        ENSURE_OK(gputime_enter(parents[i]));
        push_and_pop("part", gputime_host());
        ENSURE_OK(gputime_leave());
        ENSURE_EQUAL(sum_of(path).stats.count, 1);
    }
}
