/* The mapping from a device's clock to the host's, against simulated clocks. */
#include "stats/clock_map.h"
#include "support/test.h"

#include <math.h>

#define SECOND UINT64_C(1000000000)

static gti_clock_map mapping;
static uint64_t seed = 1;
static double drift;
static uint64_t epoch_ns = UINT64_C(1700000000) * SECOND;

static uint64_t below(uint64_t bound) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % bound;
}

static uint64_t device_at(uint64_t host_ns) {
    return epoch_ns + host_ns + (uint64_t)(int64_t)((double)host_ns * drift);
}

/* A few microseconds wide, and now and then preempted on one side. */
static void probe_at(uint64_t host_ns, bool may_be_preempted) {
    uint64_t sides[] = {1000 + below(3000), 1000 + below(3000)};
    if (may_be_preempted && below(20) == 0)
        sides[below(2)] += 3000000;
    gti_clock_learn(&mapping, (int64_t)device_at(host_ns), host_ns - sides[0], host_ns + sides[1]);
}

static uint64_t place(uint64_t device_ns) {
    return gti_clock_place(&mapping, (int64_t)device_ns);
}

static void assert_placed(uint64_t host_ns) {
    double error_ns = (double)(int64_t)(place(device_at(host_ns)) - host_ns);
    if (fabs(error_ns) > 20000)
        ck_abort_msg("off by %.0f ns at %.3f s", error_ns, (double)host_ns / 1e9);
}

START_TEST(drift_is_tracked_and_answers_are_kept) {
    static const double drifts[] = {0, 18e-6, -18e-6, 60e-6};
    enum { PROBES = 2400 };
    static uint64_t answers[PROBES];
    drift = drifts[_i];
    for (uint64_t i = 0; i < PROBES; i++) {
        uint64_t host_ns = SECOND + i * SECOND / 20;
        probe_at(host_ns, i > 0);
        /* Past the next probe, as on a long queue. */
        assert_placed(host_ns + SECOND / 15);
        answers[i] = place(device_at(host_ns + SECOND / 15));
    }
    for (uint64_t i = 0; i < PROBES; i++)
        if (place(device_at(SECOND + i * SECOND / 20 + SECOND / 15)) != answers[i])
            ck_abort_msg("answer %d has changed", (int)i);
    uint64_t last = 0;
    for (uint64_t host_ns = SECOND; host_ns < 3 * SECOND; host_ns += 4999) {
        uint64_t placed = place(device_at(host_ns));
        if (placed < last)
            ck_abort_msg("the mapping runs backwards");
        last = placed;
    }
}
END_TEST

START_TEST(work_before_and_after_a_pause_is_placed) {
    drift = _i ? 18e-6 : -18e-6;
    probe_at(SECOND, false);
    probe_at(61 * SECOND, false);
    assert_placed(SECOND + 50000);
    assert_placed(31 * SECOND);
    assert_placed(61 * SECOND + 50000);
}
END_TEST

START_TEST(a_clock_that_is_set_is_followed) {
    static const int64_t steps[] = {3600 * (int64_t)SECOND, -3600 * (int64_t)SECOND, -20000000};
    for (uint64_t i = 0; i < 100; i++) {
        if (i == 50)
            epoch_ns += (uint64_t)steps[_i];
        probe_at(SECOND + i * SECOND / 20, false);
        assert_placed(SECOND + i * SECOND / 20 + 50000);
    }
}
END_TEST

START_TEST(a_wandering_clock_needs_no_more_memory) {
    for (uint64_t i = 0; i < 5000; i++) {
        epoch_ns += below(16000) - 8000;
        probe_at(SECOND + i * SECOND / 20, false);
        assert_placed(SECOND + i * SECOND / 20 + 50000);
    }
    ck_assert_uint_gt(mapping.count, GTI_CLOCK_LINES / 2);
}
END_TEST

START_TEST(work_before_a_jump_keeps_its_place) {
    probe_at(SECOND, false);
    uint64_t ran_ns = device_at(SECOND + SECOND / 40);
    epoch_ns += 3600 * SECOND;
    probe_at(SECOND + SECOND / 20, false);
    ck_assert_double_eq_tol((double)place(ran_ns), 1.025e9, 20000);
}
END_TEST

enum { STEPS = 100 }; /* too few to thin the lines out */

typedef struct answer {
    uint64_t device_ns, host_ns;
} answer;

static void assert_kept_and_in_order(const answer *answers, size_t count) {
    const answer *last = &answers[count - 1];
    for (const answer *old = answers; old < last; old++)
        if (place(old->device_ns) != old->host_ns ||
            (old->device_ns <= last->device_ns ? old->host_ns > last->host_ns
                                               : old->host_ns < last->host_ns))
            ck_abort_msg("answer %d has changed, or is out of order with %d", (int)(old - answers),
                         (int)count - 1);
}

/* Any drift, pace of probes, preemption, small steps of the clock, and order of placing. */
START_TEST(any_history_keeps_order_and_ends_up_right) {
    for (uint64_t history = 1; history <= 300; history++) {
        answer answers[STEPS];
        seed = history;
        mapping = (gti_clock_map){0};
        drift = ((double)below(200) - 100) * 1e-6;
        uint64_t now_ns = 10 * SECOND;
        for (size_t i = 0; i < STEPS; i++) {
            now_ns += 1 + below(below(2) ? SECOND / 5 : 100000);
            if (below(30) == 0)
                epoch_ns += below(40000000) - 20000000;
            probe_at(now_ns - (below(10) ? 0 : below(SECOND / 10)), true);
            answers[i].device_ns = device_at(now_ns - SECOND / 2 + below(SECOND * 6 / 10));
            answers[i].host_ns = place(answers[i].device_ns);
            assert_kept_and_in_order(answers, i + 1);
        }
        for (int i = 0; i < 40; i++)
            probe_at(now_ns += SECOND / 20, false);
        assert_placed(now_ns + 50000);
    }
}
END_TEST

START_TEST(nothing_is_placed_before_a_probe) {
    ck_assert_uint_eq(place(device_at(SECOND)), 0);
}
END_TEST

Suite *test_suite(void) {
    TCase *group = tcase_create("clock");
    tcase_set_timeout(group, 30);
    tcase_add_loop_test(group, drift_is_tracked_and_answers_are_kept, 0, 4);
    tcase_add_loop_test(group, work_before_and_after_a_pause_is_placed, 0, 2);
    tcase_add_loop_test(group, a_clock_that_is_set_is_followed, 0, 3);
    tcase_add_test(group, a_wandering_clock_needs_no_more_memory);
    tcase_add_test(group, work_before_a_jump_keeps_its_place);
    tcase_add_test(group, any_history_keeps_order_and_ends_up_right);
    tcase_add_test(group, nothing_is_placed_before_a_probe);
    Suite *suite = suite_create("clock map");
    suite_add_tcase(suite, group);
    return suite;
}
