/* The sampling rules, on a seeded synthetic clock. */
#include "bench/sampling.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

enum { RUNS = 200 };
static const double TRUE_MEDIAN_NS = 10000;

typedef struct source {
    unsigned short seed[3];
    double now_ns;
    double noise;                     /* log-normal, so skewed, and with a median of 1 */
    double slow_by, slow_for_ns;      /* a slow start that fades */
    double creep;                     /* the share by which it slows in each second */
    double second_mode, second_share; /* a factor, and how often it applies */
    double tick_ns;                   /* of its clock, if that is coarse */
} source;

static double normal(source *from) {
    return sqrt(-2 * log(1 - erand48(from->seed))) * cos(2 * M_PI * erand48(from->seed));
}

static gputime_status draw(void *user, double *samples, size_t count) {
    source *from = user;
    ck_assert(count >= 1 && count <= GTI_LARGEST_BATCH);
    for (size_t i = 0; i < count; i++) {
        double slow =
            from->slow_by > 0 ? from->slow_by * exp(-from->now_ns / from->slow_for_ns) : 0;
        samples[i] = TRUE_MEDIAN_NS * exp(from->noise * normal(from)) *
                     (1 + slow + from->creep * from->now_ns / 1e9);
        if (erand48(from->seed) < from->second_share)
            samples[i] *= from->second_mode;
        double began = from->now_ns;
        from->now_ns += samples[i];
        if (from->tick_ns > 0)
            samples[i] = floor(floor(from->now_ns / from->tick_ns) * from->tick_ns) -
                         floor(floor(began / from->tick_ns) * from->tick_ns);
    }
    return GPUTIME_OK;
}

static uint64_t now(void *user) {
    return (uint64_t)((source *)user)->now_ns;
}

static const gputime_bench_options defaults = {
    .precision = 0.01, .budget_ms = 150, .min_samples = 10, .max_samples = 100000};

static gputime_bench_result run(source *from, unsigned short seed, gputime_bench_options options) {
    from->seed[0] = 0x330E;
    from->seed[1] = (unsigned short)(seed * 40503U);
    from->seed[2] = seed;
    from->now_ns = 0;
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    double *samples;
    ASSERT_OK(gti_sample(&(gti_sampler){.draw = draw, .now = now, .user = from}, &options, &result,
                         &samples));
    free(samples);
    return result;
}

START_TEST(the_interval_covers_the_median_after_a_slow_start) {
    static const source cases[] = {{.noise = 0.05, .slow_by = 1, .slow_for_ns = 2e6},
                                   {.noise = 0.2, .slow_by = 0.5, .slow_for_ns = 5e6},
                                   {.noise = 0.1, .slow_by = 3, .slow_for_ns = 6e6},
                                   {.noise = 0.3}};
    source from = cases[_i];
    int covered = 0;
    int warned = 0;
    for (int seed = 0; seed < RUNS; seed++) {
        gputime_bench_result result = run(&from, (unsigned short)seed, defaults);
        covered += result.ci_low_ns <= TRUE_MEDIAN_NS && TRUE_MEDIAN_NS <= result.ci_high_ns;
        warned += result.warnings != 0;
    }
    printf("case %d: covered in %d of %d runs, with a warning in %d\n", _i, covered, RUNS, warned);
    fflush(stdout);
    ck_assert_int_ge(covered, RUNS * 90 / 100);
    ck_assert_int_le(warned, RUNS * 5 / 100);
}
END_TEST

START_TEST(warm_up_lasts_as_long_as_the_slow_start) {
    gputime_bench_result steady = run(&(source){.noise = 0.01}, 1, defaults);
    gputime_bench_result slow =
        run(&(source){.noise = 0.01, .slow_by = 1, .slow_for_ns = 8e6}, 1, defaults);
    ck_assert_uint_gt(slow.warm_up_samples, 2 * steady.warm_up_samples);
    ck_assert_double_eq_tol(slow.median_ns, TRUE_MEDIAN_NS, 0.005 * TRUE_MEDIAN_NS);
}
END_TEST

START_TEST(it_says_what_ended_it) {
    source from = {.noise = 0.05};
    gputime_bench_result result = run(&from, 1, defaults);
    ck_assert_int_eq(result.ended, GPUTIME_BENCH_PRECISE);
    ck_assert_double_le(result.ci_high_ns - result.median_ns, 0.01 * result.median_ns);
    ck_assert_double_le(result.median_ns - result.ci_low_ns, 0.01 * result.median_ns);
    ck_assert_double_lt(from.now_ns, 150e6);

    gputime_bench_options options = defaults;
    options.precision = 1e-6;
    ck_assert_int_eq(run(&from, 1, options).ended, GPUTIME_BENCH_OUT_OF_TIME);
    ck_assert_double_eq_tol(from.now_ns, 152e6, 2e6);

    options.max_samples = 77;
    result = run(&from, 1, options);
    ck_assert_int_eq(result.ended, GPUTIME_BENCH_OUT_OF_SAMPLES);
    ck_assert_uint_eq(result.samples, 77);
}
END_TEST

START_TEST(the_least_samples_outrank_the_budget) {
    gputime_bench_options options = defaults;
    options.budget_ms = 0.001;
    options.min_samples = 25;
    ck_assert_uint_eq(run(&(source){.noise = 0.05}, 1, options).samples, 25);
}
END_TEST

START_TEST(drift_is_flagged) {
    gputime_bench_result result = run(&(source){.noise = 0.01, .creep = 3}, 1, defaults);
    ck_assert_uint_eq(result.warnings, GPUTIME_BENCH_DRIFT);
}
END_TEST

START_TEST(two_modes_are_flagged_but_outliers_are_not) {
    static const double shares[] = {0.02, 0.2, 0.5, 0.8};
    source from = {.noise = 0.02, .second_mode = 1.3, .second_share = shares[_i]};
    ck_assert_uint_eq(run(&from, 1, defaults).warnings & GPUTIME_BENCH_TWO_MODES,
                      _i ? GPUTIME_BENCH_TWO_MODES : 0);
}
END_TEST

static const double ticks_ns[] = {52.083, 1024, 4000, 9900, 30517.578, 1e6};

START_TEST(no_interval_is_narrower_than_a_tick) {
    source from = {.noise = 0.002, .tick_ns = ticks_ns[_i]};
    bool coarse = from.tick_ns / 2 > defaults.precision * TRUE_MEDIAN_NS;
    for (unsigned short seed = 0; seed < 5; seed++) {
        gputime_bench_result result = run(&from, seed, defaults);
        ck_assert_double_le(result.ci_low_ns, TRUE_MEDIAN_NS);
        ck_assert_double_ge(result.ci_high_ns, TRUE_MEDIAN_NS);
        ck_assert_double_ge(result.ci_high_ns - result.ci_low_ns, from.tick_ns - 2);
        ck_assert_double_le(result.ci_high_ns - result.ci_low_ns, 2 * from.tick_ns + 2);
        ck_assert_uint_eq(result.warnings, coarse ? GPUTIME_BENCH_COARSE_CLOCK : 0);
        ck_assert_int_eq(result.ended == GPUTIME_BENCH_PRECISE, !coarse);
    }
}
END_TEST

START_TEST(a_clock_that_never_moves_gives_no_upper_end) {
    gputime_bench_result result = run(&(source){.tick_ns = 1e12}, 1, defaults);
    ck_assert(isinf(result.ci_high_ns));
    ck_assert_int_ne(result.ended, GPUTIME_BENCH_PRECISE);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests = tcase_create("sampling");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, the_interval_covers_the_median_after_a_slow_start, 0, 4);
    tcase_add_test(tests, warm_up_lasts_as_long_as_the_slow_start);
    tcase_add_test(tests, it_says_what_ended_it);
    tcase_add_test(tests, the_least_samples_outrank_the_budget);
    tcase_add_test(tests, drift_is_flagged);
    tcase_add_loop_test(tests, two_modes_are_flagged_but_outliers_are_not, 0, 4);
    tcase_add_loop_test(tests, no_interval_is_narrower_than_a_tick, 0, LENGTH(ticks_ns));
    tcase_add_test(tests, a_clock_that_never_moves_gives_no_upper_end);
    Suite *suite = suite_create("benchmark sampling");
    suite_add_tcase(suite, tests);
    return suite;
}
