/* The error rates of compare's verdicts, on seeded samples. */
#include "chance.h"
#include "results/change.h"
#include "support/test.h"

/* Each gives a time around 1. */
typedef double (*shape)(chance *);

static double bell(chance *from) {
    return 1 + 0.03 * normal(from);
}

static double skewed(chance *from) {
    return 1 + 0.03 * (exponential(from) - 1);
}

static double with_outliers(chance *from) {
    double time = skewed(from);
    return uniform(from) < 0.02 ? time * (2 + 50 * uniform(from)) : time;
}

static double tight(chance *from) {
    return 1 + 0.0005 * normal(from);
}

static double wide(chance *from) {
    return exp(normal(from));
}

static double two_modes(chance *from) {
    double time = bell(from);
    return uniform(from) < 0.5 ? time : 3 * time;
}

static double coarse_clock(chance *from) {
    return round(8 * (1 + 0.1 * normal(from))) / 8;
}

static double heavy_tail(chance *from) {
    return exp(exponential(from) / 1.5);
}

static double sometimes_slow(chance *from) {
    double time = bell(from);
    return uniform(from) < 0.1 ? 10 * time : time;
}

static const shape shapes[] = {bell, skewed,    with_outliers, tight,
                               wide, two_modes, coarse_clock,  heavy_tail};
enum { SHAPES = sizeof shapes / sizeof *shapes, SHAPES_WITH_3_PERCENT_NOISE = 3, TRIALS = 1000 };

typedef struct side {
    shape draw;
    unsigned samples;
    double scale;
} side;

static gti_tally sample(chance *from, side kind, double ns) {
    gti_tally tally = {0};
    for (unsigned i = 0; i < kind.samples; i++)
        if (!gti_tally_add(&tally, (uint64_t)llround(ns * kind.scale * kind.draw(from))))
            ck_abort_msg("out of memory");
    return tally;
}

/* Each trial has its own typical time, and so its own place among the buckets. */
static gti_change trial(chance *from, side old, side new, double threshold) {
    double ns = 1e3 * exp(12 * uniform(from));
    gti_tally before = sample(from, old, ns);
    gti_tally after = sample(from, new, ns);
    gti_change change = gti_judge_change(&before, &after, threshold);
    gti_tally_free(&before);
    gti_tally_free(&after);
    return change;
}

typedef struct verdicts {
    int of[GTI_SLOWER + 1];
} verdicts;

static verdicts count_verdicts(int seed, side old, side new, double threshold) {
    chance from = seeded(seed);
    verdicts counted = {0};
    for (int i = 0; i < TRIALS; i++)
        counted.of[trial(&from, old, new, threshold).verdict]++;
    return counted;
}

START_TEST(equal_distributions_are_flagged_at_most_once_in_100) {
    static const unsigned sizes[][2] = {{8, 8}, {30, 30}, {200, 200}, {30, 500}, {500, 10}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        /* With no threshold to hide behind. */
        verdicts got = count_verdicts(_i, (side){shapes[_i], sizes[i][0], 1},
                                      (side){shapes[_i], sizes[i][1], 1}, 0);
        ck_assert_int_le(got.of[GTI_SLOWER] + got.of[GTI_FASTER], TRIALS / 100);
    }
}

START_TEST(a_shift_of_10_percent_is_flagged_99_times_in_100) {
    static const unsigned sizes[] = {20, 50, 200};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        side old = {shapes[_i], sizes[i], 1};
        verdicts up = count_verdicts(_i, old, (side){shapes[_i], sizes[i], 1.1}, 0.05);
        verdicts down = count_verdicts(_i, old, (side){shapes[_i], sizes[i], 0.9}, 0.05);
        ck_assert_int_ge(up.of[GTI_SLOWER], TRIALS * 99 / 100);
        ck_assert_int_ge(down.of[GTI_FASTER], TRIALS * 99 / 100);
    }
}

START_TEST(the_range_holds_the_true_change_wherever_it_falls_in_a_bucket) {
    chance from = seeded(_i);
    int misses = 0;
    for (int i = 0; i < TRIALS; i++) {
        double truth = 0.2 * uniform(&from) - 0.1;
        gti_change change =
            trial(&from, (side){shapes[_i], 100, 1}, (side){shapes[_i], 100, 1 + truth}, 0.05);
        misses += !(change.low <= truth && truth <= change.high);
    }
    ck_assert_int_le(misses, TRIALS / 100);
}

START_TEST(a_change_below_the_threshold_is_the_same) {
    verdicts got =
        count_verdicts(1, (side){shapes[_i], 300, 1}, (side){shapes[_i], 300, 1.02}, 0.05);
    ck_assert_int_ge(got.of[GTI_SAME], TRIALS * 99 / 100);
}

START_TEST(a_change_smaller_than_a_bucket_shows_in_steady_samples) {
    verdicts got = count_verdicts(1, (side){tight, 100, 1}, (side){tight, 100, 1.01}, 0.005);
    ck_assert_int_ge(got.of[GTI_SLOWER], TRIALS * 99 / 100);
}

START_TEST(few_samples_are_too_noisy_however_far_apart) {
    chance from = seeded(1);
    side scarce = {tight, (unsigned)_i, 3};
    side many = {tight, 1000, 1};
    ck_assert_int_eq(trial(&from, scarce, many, 0.05).verdict, GTI_TOO_NOISY);
    ck_assert_int_eq(trial(&from, many, scarce, 0.05).verdict, GTI_TOO_NOISY);
    ck_assert_int_eq(trial(&from, scarce, scarce, 0.05).verdict, GTI_TOO_NOISY);
}

START_TEST(the_fewest_samples_can_give_a_verdict) {
    chance from = seeded(1);
    gti_change change = trial(&from, (side){bell, GTI_FEWEST_SAMPLES, 1},
                              (side){bell, GTI_FEWEST_SAMPLES, 2}, 0.05);
    ck_assert_int_eq(change.verdict, GTI_SLOWER);
}

START_TEST(wide_noise_is_never_called_the_same) {
    verdicts got = count_verdicts(1, (side){wide, 30, 1}, (side){wide, 30, 1}, 0.05);
    ck_assert_int_eq(got.of[GTI_SAME], 0);
}

START_TEST(a_slow_minority_is_found_by_the_mean) {
    chance from = seeded(1);
    gti_change change = trial(&from, (side){bell, 1000, 1}, (side){sometimes_slow, 1000, 1}, 0.05);
    ck_assert_int_eq(change.verdict, GTI_SLOWER);
    ck_assert(change.of_mean);
    ck_assert_double_eq_tol(change.estimate, 0.9, 0.3);
}

START_TEST(one_slow_first_call_changes_nothing) {
    chance from = seeded(1);
    gti_tally before = sample(&from, (side){bell, 200, 1}, 1e4);
    gti_tally after = sample(&from, (side){bell, 200, 1}, 1e4);
    ck_assert(gti_tally_add(&after, 1000000000));
    ck_assert_int_eq(gti_judge_change(&before, &after, 0.05).verdict, GTI_SAME);
    gti_tally_free(&before);
    gti_tally_free(&after);
}

START_TEST(times_of_zero_are_the_same_as_themselves) {
    chance from = seeded(1);
    gti_change change = trial(&from, (side){bell, 100, 0}, (side){bell, 100, 0}, 0.05);
    ck_assert_double_eq_tol(change.estimate, 0, 1e-5);
    ck_assert(change.verdict != GTI_SLOWER && change.verdict != GTI_FASTER);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("change");
    TCase *tests = tcase_create("verdicts");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, equal_distributions_are_flagged_at_most_once_in_100, 0, SHAPES);
    tcase_add_loop_test(tests, a_shift_of_10_percent_is_flagged_99_times_in_100, 0,
                        SHAPES_WITH_3_PERCENT_NOISE);
    tcase_add_loop_test(tests, the_range_holds_the_true_change_wherever_it_falls_in_a_bucket, 0,
                        SHAPES);
    tcase_add_loop_test(tests, a_change_below_the_threshold_is_the_same, 0,
                        SHAPES_WITH_3_PERCENT_NOISE);
    tcase_add_test(tests, a_change_smaller_than_a_bucket_shows_in_steady_samples);
    tcase_add_loop_test(tests, few_samples_are_too_noisy_however_far_apart, 0, GTI_FEWEST_SAMPLES);
    tcase_add_test(tests, the_fewest_samples_can_give_a_verdict);
    tcase_add_test(tests, wide_noise_is_never_called_the_same);
    tcase_add_test(tests, a_slow_minority_is_found_by_the_mean);
    tcase_add_test(tests, one_slow_first_call_changes_nothing);
    tcase_add_test(tests, times_of_zero_are_the_same_as_themselves);
    suite_add_tcase(suite, tests);
    return suite;
}
