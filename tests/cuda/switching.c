/* A profile across resets, switches, forks and the ends of threads, on the stand-in. */
#include "backends/cuda/api.h" /* first: the fixture's globals share names with their parameters */
#include "core/attribution.h"
#include "core/timer.h"

#include "fixture.h"

#include "support/allocator.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN_NS (10 * US)
#define NOT_LONG_NS (5000 * MS) /* half of what switching off waits at most */

typedef struct totals {
    uint64_t flat;     /* commands under [commands] */
    uint64_t placed;   /* those beneath a region */
    uint64_t launched; /* those in the GPU time of the outermost regions */
    uint64_t dropped, pending;
} totals;

static int add_row(void *user, const gputime_row *row) {
    totals *sum = user;
    if (row->command)
        sum->placed += row->stats->count;
    else if (strcmp(row->path[0], GTI_COMMANDS_PATH) == 0)
        sum->flat += row->stats->count;
    else if (row->depth == 1 && strcmp(row->measure, "launched") == 0)
        sum->launched += row->commands;
    sum->dropped += row->stats->dropped;
    sum->pending += row->stats->pending;
    return 0;
}

static totals read_totals(void) {
    totals sum = {0};
    CUDA_OK(cuda.cuCtxSynchronize());
    ASSERT_OK(gputime_wait_all(-1));
    ASSERT_OK(gputime_walk(add_row, &sum));
    return sum;
}

static void assert_equal(totals found, totals wanted) {
    ck_assert_msg(!memcmp(&found, &wanted, sizeof found),
                  "%ju flat, %ju placed, %ju launched, %ju dropped, %ju pending",
                  (uintmax_t)found.flat, (uintmax_t)found.placed, (uintmax_t)found.launched,
                  (uintmax_t)found.dropped, (uintmax_t)found.pending);
}

static void assert_totals(totals wanted) {
    assert_equal(read_totals(), wanted);
}

static void spin_in(const char *name, CUstream native, int kernels) {
    GPUTIME_SCOPE(name, gputime_host());
    while (kernels--)
        cuda_spin(native, SPIN_NS);
}

START_TEST(paths_that_outlast_a_reset_keep_their_commands) {
    ASSERT_OK(gputime_set_attribution(true));
    spin_in("step", stream, 0);
    ck_assert_ptr_nonnull(gputime_get("log"));
    ASSERT_OK(gputime_push("step", gputime_host()));
    ck_assert_ptr_nonnull(gputime_get("inner"));
    ASSERT_OK(gputime_pop());
    ASSERT_OK(gputime_reset_all());
    spin_in("step", stream, 1);
    spin_in("log", stream, 2);
    assert_totals((totals){.flat = 3, .placed = 3, .launched = 3});
}
END_TEST

START_TEST(the_pools_switch_applies_at_the_launch) {
    ASSERT_OK(gputime_set_attribution(true));
    spin_in("step", stream, 1);
    gputime_set_enabled(false);
    assert_totals((totals){.flat = 1, .placed = 1, .launched = 1});
    spin_in("step", stream, 2);
    gputime_set_enabled(true);
    spin_in("step", stream, 4);
    assert_totals((totals){.flat = 5, .placed = 5, .launched = 5});
}
END_TEST

START_TEST(a_region_that_launches_while_the_pool_is_off_is_a_drop) {
    ASSERT_OK(gputime_set_attribution(true));
    ASSERT_OK(gputime_push("step", gputime_host()));
    cuda_spin(stream, SPIN_NS);
    gputime_set_enabled(false);
    spin_in("skipped", stream, 2);
    gputime_set_enabled(true);
    ASSERT_OK(gputime_pop());
    assert_totals((totals){.flat = 1, .placed = 1, .dropped = 1});
}
END_TEST

START_TEST(what_cupti_holds_from_before_is_no_part_of_a_profile) {
    warm_up(BUSY, stream);
    spin_in("warm-up", stream, 8);
    cuda_finish(stream);
    sleep_ns(MS);
    ASSERT_OK(gputime_set_attribution(true));
    spin_in("step", stream, 1);
    assert_totals((totals){.flat = 1, .placed = 1, .launched = 1});
}
END_TEST

START_TEST(commands_that_outlast_the_last_wait_still_get_their_rows) {
    ASSERT_OK(gputime_set_attribution(true));
    cuda_gate *gate = cuda_hold(stream);
    spin_in("step", stream, 2);
    gti_attributing = GTI_ATTRIBUTION_OFF;
    gti_cuda_attribution.stop(0);
    cuda_release(gate);
    assert_totals((totals){.flat = 2, .placed = 2, .launched = 2});
}
END_TEST

static atomic_bool stopping, under_way;

/* One of its regions is in flight at all times. */
static void *time_without_end(void *unused) {
    cuda_open(0);
    CUstream streams[] = {cuda_new_stream(), cuda_new_stream()};
    gputime_timer *own = new_timer();
    cuda_gate *held = NULL;
    for (unsigned turn = 0; !stopping; turn++) {
        cuda_gate *next = cuda_hold(streams[turn % 2]);
        time_spin(own, BUSY, streams[turn % 2], SPIN_NS);
        if (held)
            cuda_release(held);
        held = next;
        under_way = true;
        sleep_ns(20 * MS);
    }
    cuda_release(held);
    gputime_destroy(own);
    return unused;
}

START_TEST(switching_off_does_not_wait_for_later_work) {
    pthread_t other;
    ASSERT_OK(gputime_set_attribution(true));
    warm_up(BUSY, stream);
    pthread_create(&other, NULL, time_without_end, NULL);
    while (!under_way)
        sleep_ns(MS);
    uint64_t began = now_ns();
    ASSERT_OK(gputime_set_attribution(false));
    uint64_t took = now_ns() - began;
    stopping = true;
    pthread_join(other, NULL);
    ck_assert_uint_lt(took, NOT_LONG_NS);
}
END_TEST

START_TEST(a_forked_child_does_not_wait_for_its_parents_commands) {
    ASSERT_OK(gputime_set_attribution(true));
    spin_in("step", stream, 1);
    pid_t child = fork();
    if (child == 0) {
        uint64_t began = now_ns();
        _exit(gputime_set_attribution(false) != GPUTIME_OK || now_ns() - began > NOT_LONG_NS);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    assert_totals((totals){.flat = 1, .placed = 1, .launched = 1});
}
END_TEST

static _Atomic(gputime_timer *) left_open;
static atomic_bool may_end;

static void *end_inside_an_enter(void *unused) {
    gputime_enter((gputime_parent){0});
    gputime_push("left open", gputime_host());
    left_open = gputime_current();
    while (!may_end)
        sleep_ns(MS);
    return unused;
}

/* Holding the lock of its region's shadow stops the thread between its leave and its last close. */
START_TEST(a_command_may_be_lent_to_a_thread_that_is_ending) {
    pthread_t other;
    ASSERT_OK(gputime_set_attribution(true));
    pthread_create(&other, NULL, end_inside_an_enter, NULL);
    while (!left_open)
        sleep_ns(MS);
    gti_lock *lock = &left_open->shadow->lock;
    gti_actor *launcher = gti_this_actor();
    gti_acquire(lock);
    may_end = true;
    for (gti_mark mark = {.path = 1}; mark.path;) {
        gti_acquire(&gti_claims_lock);
        mark = gti_find_owners(launcher, &(gti_site){.api = &gti_cuda_api}, NULL, NULL);
        gti_release(&gti_claims_lock);
    }
    gti_release(lock);
    pthread_join(other, NULL);
    assert_totals((totals){.dropped = 1});
}
END_TEST

static atomic_uint errors_heard;

static void read_and_switch_off(void *unused, const gputime_error *error) {
    (void)unused, (void)error;
    errors_heard++;
    gputime_poll(timer);
    gputime_set_attribution(false);
}

static void lose_a_record_of_a_region(void) {
    gputime_set_error_handler(read_and_switch_off, NULL);
    cuda_standin()->lose_records(0, 1);
    spin_in("step", stream, 2);
    assert_totals((totals){.flat = 1, .placed = 1, .dropped = 2});
}

START_TEST(the_error_handler_is_not_called_from_inside_cupti) {
    ASSERT_OK(gputime_set_attribution(true));
    lose_a_record_of_a_region();
    ck_assert_uint_eq(errors_heard, 1);
}
END_TEST

static void imply_attribution(void) {
    ASSERT_OK(gputime_set_attribution(true));
    gti_attributing = GTI_ATTRIBUTION_IMPLIED;
}

START_TEST(a_program_hears_nothing_of_a_profile_that_it_did_not_ask_for) {
    imply_attribution();
    lose_a_record_of_a_region();
    for (int i = 0; i < GTI_MAX_DEPTH; i++)
        gputime_push("deep", gputime_host());
    cuda_spin(stream, SPIN_NS);
    for (int i = 0; i < GTI_MAX_DEPTH; i++)
        gputime_pop();
    assert_totals((totals){.flat = 2, .placed = 1, .launched = 1, .dropped = 2});
    ck_assert_uint_eq(errors_heard, 0);
    ck_assert_str_eq(gputime_last_error(), "");
}
END_TEST

START_TEST(commands_take_none_of_the_regions_room) {
    imply_attribution();
    spin_in("step", stream, 1);
    assert_totals((totals){.flat = 1, .placed = 1, .launched = 1});
    int room = 0;
    for (char name[16]; snprintf(name, sizeof name, "%d", room) && gputime_get(name);)
        room++;
    ck_assert_int_eq(room, GTI_MAX_REGIONS - 3); /* the step, and the two of the flat view */
}
END_TEST

static char *report_as_json(void) {
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    ASSERT_OK(gputime_report(file, GPUTIME_JSON));
    fclose(file);
    return text;
}

static void step_with_a_graph(void) {
    GPUTIME_SCOPE("step", gputime_host());
    spin_in("eager", stream, 1);
    cuda_begin_capture(stream);
    spin_in("captured", stream, 1);
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    cuda_gate *gate = cuda_hold(stream);
    CUDA_OK(cuda.cuGraphLaunch(graph, stream));
    cuda_release(gate);
    cuda_finish(stream);
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}

static int count_captured(void *found, const gputime_row *row) {
    if (row->depth > 1 && !strcmp(row->path[1], "captured") && strcmp(row->measure, "span") != 0)
        *(uint64_t *)found += row->stats->count;
    return 0;
}

START_TEST(a_profile_that_lacks_memory_is_whole_or_says_so) {
    ASSERT_OK(gputime_set_attribution(true));
    bool failed = true;
    for (uint64_t skip = 0; failed; skip++) {
        ASSERT_OK(gputime_reset_all());
        fail_allocations(skip, skip);
        step_with_a_graph();
        gputime_wait_all(-1);
        failed = an_allocation_failed();
        stop_failing();
        totals sum = read_totals();
        uint64_t captured = 0;
        ASSERT_OK(gputime_walk(count_captured, &captured));
        char *json = report_as_json();
        bool whole = sum.flat == 2 && sum.placed == 2 && sum.launched == 2 && captured == 2 &&
                     strstr(json, "\"compute_ns\": 21");
        bool says_so = sum.dropped || strstr(json, "unplaced") || strstr(json, "refused");
        ck_assert_msg(!sum.pending && (failed ? whole || says_so : whole && !says_so),
                      "after %ju allocations: %.3000s", (uintmax_t)skip, json);
        free(json);
    }
}
END_TEST

enum { WORKERS = 3, STEPS = 150, KERNELS = 3 };
static atomic_uint working;

static void *work(void *unused) {
    cuda_open(0);
    CUstream own = cuda_new_stream();
    for (int step = 0; step < STEPS; step++) {
        char name[16];
        snprintf(name, sizeof name, "step %d", step % 7);
        GPUTIME_SCOPE(name, gputime_host());
        spin_in("inner", own, KERNELS - 1);
        cuda_spin(own, SPIN_NS);
        cuda_finish(own);
    }
    working--;
    return unused;
}

static void work_beside(void (*meddle)(totals *), totals *sum) {
    pthread_t workers[WORKERS];
    working = WORKERS;
    for (size_t i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    while (working)
        meddle(sum);
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

static void take(totals *sum) {
    gputime_take_walk(add_row, sum);
}

START_TEST(takes_beside_threads_count_each_command_once) {
    totals sum = {0};
    ASSERT_OK(gputime_set_attribution(true));
    work_beside(take, &sum);
    ASSERT_OK(gputime_set_attribution(false));
    take(&sum);
    ck_assert_uint_eq(sum.flat, WORKERS * STEPS * KERNELS);
    ck_assert_uint_eq(sum.placed, sum.flat);
    ck_assert_uint_eq(sum.launched, sum.flat);
    ck_assert_uint_eq(sum.dropped, 0);
}
END_TEST

/* Only this thread asks CUPTI for records, so no command is half recorded during the walk. */
static void reset_and_count(totals *sum) {
    gputime_reset_all();
    sleep_ns(200 * US);
    *sum = (totals){0};
    gputime_walk(add_row, sum);
    if (sum->placed != sum->flat || sum->launched > sum->placed || sum->dropped)
        assert_equal(*sum, (totals){.flat = sum->flat, .placed = sum->flat});
}

START_TEST(resets_beside_threads_leave_no_command_without_its_region) {
    totals sum = {0};
    ASSERT_OK(gputime_set_attribution(true));
    work_beside(reset_and_count, &sum);
}
END_TEST

static void switch_and_read(totals *sum) {
    gputime_set_attribution(true);
    sleep_ns(MS);
    gputime_set_attribution(false);
    take(sum);
}

START_TEST(switches_beside_threads_give_whole_regions_or_drops) {
    totals sum = {0};
    work_beside(switch_and_read, &sum);
    take(&sum);
    ck_assert_uint_eq(sum.launched % KERNELS, 0);
    ck_assert_uint_le(sum.launched, sum.placed);
    ck_assert_uint_le(sum.placed, sum.flat);
}
END_TEST

Suite *test_suite(void) {
    return cuda_suite("A CUDA profile across switches", true,
                      TESTS(paths_that_outlast_a_reset_keep_their_commands,
                            the_pools_switch_applies_at_the_launch,
                            a_region_that_launches_while_the_pool_is_off_is_a_drop,
                            what_cupti_holds_from_before_is_no_part_of_a_profile,
                            commands_that_outlast_the_last_wait_still_get_their_rows,
                            switching_off_does_not_wait_for_later_work,
                            a_forked_child_does_not_wait_for_its_parents_commands,
                            a_command_may_be_lent_to_a_thread_that_is_ending,
                            the_error_handler_is_not_called_from_inside_cupti,
                            a_program_hears_nothing_of_a_profile_that_it_did_not_ask_for,
                            commands_take_none_of_the_regions_room,
                            a_profile_that_lacks_memory_is_whole_or_says_so,
                            takes_beside_threads_count_each_command_once,
                            resets_beside_threads_leave_no_command_without_its_region,
                            switches_beside_threads_give_whole_regions_or_drops),
                      NULL);
}
