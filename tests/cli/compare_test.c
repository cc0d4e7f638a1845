/* gputime compare, from files to verdicts and exit codes. */
#include "chance.h"
#include "harness.h"
#include "platform/clock.h"

#include <gputime/bench.h>
#include <string.h>

static const gti_row_key h100 = {"cuda", "span", "H100", 0, false};

static gti_row *add_region(gti_tree *tree, const char *name, const gti_row_key *key, int samples,
                           double ns) {
    static chance from = {{1, 2, 3}};
    gti_row *row = NULL;
    for (int i = 0; i < samples; i++)
        row = add_sample(tree, name, key, (uint64_t)(ns * (1 + 0.02 * normal(&from))));
    return row;
}

static void save_one_region(const char *file, const gti_row_key *key, int samples, double ns) {
    gti_tree tree = {0};
    add_region(&tree, "fft", key, samples, ns);
    save_as_rank(&tree, file, -1);
}

START_TEST(each_region_gets_a_verdict) {
    gti_tree tree = {0};
    add_region(&tree, "fft", &h100, 500, 1e4);
    add_region(&tree, "sort", &h100, 500, 1e4);
    add_region(&tree, "copy", &h100, 500, 1e4);
    add_region(&tree, "setup", NULL, 1, 1e6);
    add_region(&tree, "blur", &h100, 500, 1e4);
    save_as_rank(&tree, "old.json", -1);
    add_region(&tree, "sharpen", &h100, 500, 1e4);
    add_region(&tree, "setup", NULL, 1, 3e6);
    add_region(&tree, "copy", &h100, 400, 1e4);
    add_region(&tree, "sort", &h100, 500, 5e3);
    add_region(&tree, "fft", &h100, 500, 1.25e4);
    save_as_rank(&tree, "new.json", -1);

    outcome result = shell("gputime compare old.json new.json");
    ck_assert_int_eq(result.code, 1);
    ck_assert_str_eq(result.err, "");
    assert_line(result.out, "^fft +cuda span +500 .* \\+2[45]\\.[0-9]% .* slower$");
    assert_line(result.out, "^sort .* -(49|50)\\.[0-9]% .* faster$");
    assert_line(result.out, "^copy +cuda span +400 .* same$");
    assert_line(result.out, "^setup .* too noisy to tell$");
    assert_line(result.out, "^sharpen .* added$");
    assert_line(result.out, "^blur .* removed$");
    ASSERT_HAS(result.out, "1 slower, 1 faster, 1 same, 1 too noisy to tell, 1 added, 1 removed");
    ASSERT_HAS(result.out, "needs 8 samples");
}

START_TEST(only_slower_beyond_the_threshold_fails) {
    save_one_region("old.json", &h100, 500, 1e4);
    save_one_region("new.json", &h100, 500, 1.08e4);
    ck_assert_int_eq(shell("gputime compare old.json new.json").code, 1);
    ck_assert_int_eq(shell("gputime compare new.json old.json").code, 0);
    ck_assert_int_eq(shell("gputime compare old.json old.json").code, 0);
    ck_assert_int_eq(shell("gputime compare --threshold 10 old.json new.json").code, 0);
    ck_assert_int_eq(shell("gputime compare old.json new.json --threshold=6.5%%").code, 1);
    ck_assert_int_eq(shell("gputime compare old.json - <new.json").code, 1);
    ck_assert_int_eq(shell("gputime compare old.json missing.json").code, 2);
}

static const struct {
    gti_row_key key;
    const char *warning;
} others[] = {
    {{"cuda", "span", "H100", 3, false}, ""},
    {{"cuda", "span", "A100", 0, false},
     "gputime: warning: devices differ: H100 in OLD, A100 in NEW\n"},
    {{"cuda", "busy", "H100", 0, false},
     "gputime: warning: meanings differ: fft is cuda span in OLD, cuda busy in NEW\n"},
};

START_TEST(other_devices_and_meanings_get_a_warning) {
    save_one_region("old.json", &h100, 100, 1e4);
    save_one_region("new.json", &others[_i].key, 100, 1e4);
    outcome result = shell("gputime compare old.json new.json");
    ck_assert_int_eq(result.code, 0);
    assert_line(result.out, "^fft .* same$");
    ck_assert_str_eq(result.err, others[_i].warning);
}

START_TEST(rows_of_one_path_meet_their_own_kind) {
    gti_tree tree = {0};
    add_region(&tree, "fft", NULL, 100, 1e6);
    add_region(&tree, "fft", &h100, 100, 1e4);
    save_as_rank(&tree, "old.json", -1);
    save_one_region("new.json", &h100, 100, 1e4);
    outcome result = shell("gputime compare old.json new.json");
    ck_assert_str_eq(result.err, "");
    assert_line(result.out, "^fft +cuda span .* same$");
    assert_line(result.out, "^fft +host span .* removed$");
}

START_TEST(folders_of_runs_give_a_verdict_where_one_run_cannot) {
    shell("mkdir old new");
    for (int run = 0; run < 20; run++) {
        char file[32];
        (void)snprintf(file, sizeof file, "%s/%d.json", run % 2 ? "new" : "old", run);
        save_one_region(file, NULL, 1, run % 2 ? 2e9 : 1e9);
    }
    ck_assert_int_eq(shell("gputime compare old/0.json new/1.json").code, 0);
    ck_assert_int_eq(shell("gputime compare old new").code, 1);
}

START_TEST(a_pass_that_proves_little_says_so) {
    gti_tree tree = {0};
    save_one_region("old.json", &h100, 100, 1e4);
    save_as_rank(&tree, "empty.json", -1);
    ASSERT_HAS(shell("gputime compare old.json empty.json").err, "no region in common");

    gti_row *row = add_region(&tree, "fft", &h100, 1, 1e4);
    gti_tally_clear(&row->tally);
    gti_tally_drop(&row->tally, GPUTIME_DROP_DRIVER, 100);
    save_as_rank(&tree, "dropped.json", -1);
    outcome result = shell("gputime compare old.json dropped.json");
    assert_line(result.out, "^fft +cuda span +0 .* - +not measured$");
    ck_assert_ptr_null(strstr(result.out, "several runs"));
    ASSERT_HAS(result.err, "dropped or pending samples");
}

static int spin(void *ns, gputime_timer *timer) {
    (void)timer;
    for (uint64_t end = gti_now() + *(const uint64_t *)ns; gti_now() < end;)
        continue;
    return 0;
}

static void save_benchmark(const char *file, uint64_t ns) {
    gputime_bench_options options = GPUTIME_BENCH_OPTIONS_INIT;
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    options.min_samples = 50;
    ASSERT_OK(gputime_reset_all());
    ASSERT_OK(gputime_bench("spin", gputime_host(), spin, &ns, &options, &result));
    ASSERT_OK(gputime_save_report(file));
}

START_TEST(benchmarks_compare_like_any_region) {
    save_benchmark("old.json", 20000);
    save_benchmark("new.json", 40000);
    outcome result = shell("gputime compare old.json new.json");
    ck_assert_int_eq(result.code, 1);
    ck_assert_str_eq(result.err, "");
    assert_line(result.out, "^spin +host span .* slower$");
}

Suite *test_suite(void) {
    Suite *suite = suite_create("compare");
    TCase *tests = add_folder_case(suite, "reports");
    tcase_add_test(tests, each_region_gets_a_verdict);
    tcase_add_test(tests, only_slower_beyond_the_threshold_fails);
    tcase_add_loop_test(tests, other_devices_and_meanings_get_a_warning, 0,
                        sizeof others / sizeof *others);
    tcase_add_test(tests, rows_of_one_path_meet_their_own_kind);
    tcase_add_test(tests, folders_of_runs_give_a_verdict_where_one_run_cannot);
    tcase_add_test(tests, a_pass_that_proves_little_says_so);
    tcase_add_test(tests, benchmarks_compare_like_any_region);
    return suite;
}
