/* gputime report on several reports. */
#include "chance.h"
#include "harness.h"

#include <string.h>

/* Rank r spends r + 1 ms in "fft", but rank 2 spends 9. Only rank 0 writes, and rank 3 has not
 * finished its halo. */
static void save_four_ranks(void) {
    shell("mkdir runs");
    for (int rank = 0; rank < 4; rank++) {
        gti_tree tree = {0};
        const gti_row_key gpu = {"cuda", "span", "H100", rank, false};
        for (int i = 0; i < 10; i++)
            add_sample(&tree, "fft", &gpu, rank == 2 ? 900000 : 100000 * ((uint64_t)rank + 1));
        if (rank == 0)
            add_sample(&tree, "write", NULL, 5000);
        gti_row *halo = add_sample(&tree, "halo", NULL, 2000);
        if (rank == 3) {
            gti_tally_clear(&halo->tally);
            halo->pending = 1;
        }
        char file[32];
        (void)snprintf(file, sizeof file, "runs/run-%d.json", rank);
        save_as_rank(&tree, file, rank);
    }
}

static json_t *spread_of(const json_t *report, const char *name) {
    return json_object_get(row_named(report, name), "across_ranks");
}

START_TEST(json_has_each_region_s_spread) {
    save_four_ranks();
    json_t *report = json_from("gputime report --format json runs");
    ck_assert_int_eq(integer_at(report, "ranks"), 4);
    ck_assert_int_eq(integer_at(report, "processes"), 4);
    ck_assert_str_eq(json_string_value(json_object_get(report, "host")), "node7");
    ck_assert_ptr_null(json_object_get(report, "rank"));
    ck_assert_uint_eq(json_array_size(json_object_get(report, "regions")), 3);
    ck_assert_int_eq(integer_at(row_named(report, "fft"), "count"), 40);
    ck_assert_ptr_null(json_object_get(row_named(report, "fft"), "device_index"));

    json_t *fft = spread_of(report, "fft");
    ck_assert_int_eq(integer_at(fft, "ranks"), 4);
    ck_assert_int_eq(integer_at(fft, "min_ns"), 1000000);
    ck_assert_double_eq(json_number_value(json_object_get(fft, "mean_ns")), 4000000);
    ck_assert_int_eq(integer_at(fft, "max_ns"), 9000000);
    ck_assert_double_eq(json_number_value(json_object_get(fft, "imbalance")), 1.25);
    ck_assert_int_eq(integer_at(fft, "slowest_rank"), 2);
    ck_assert_int_eq(integer_at(spread_of(report, "write"), "ranks"), 1);
    ck_assert_int_eq(integer_at(spread_of(report, "halo"), "ranks"), 3);
    ck_assert_int_eq(integer_at(spread_of(report, "halo"), "min_ns"), 2000);
    ck_assert_int_eq(integer_at(row_named(report, "halo"), "pending"), 1);
}

START_TEST(the_table_and_csv_have_it_too) {
    save_four_ranks();
    outcome table = shell("gputime report runs/*.json");
    assert_line(table.out, "^fft +cuda span +4/4 +1.00 ms +4.00 ms +9.00 ms +125% +rank 2$");
    assert_line(table.out, "^write +host span +1/4 ");
    outcome csv = shell("gputime report --format csv runs/");
    assert_line(csv.out, "^path,.*,ranks,rank_min_ns,rank_mean_ns,rank_max_ns,imbalance,"
                         "slowest_rank,slowest_host,slowest_file$");
    assert_line(csv.out, "^fft,.*,4,1000000,4000000,9000000,1.25,2,node7,run-2.json$");
    ck_assert_str_eq(shell("gputime report -f csv runs | awk -F, '{print NF}' | uniq | wc -l").out,
                     "1\n");
}

START_TEST(merged_reports_read_and_merge_again) {
    save_four_ranks();
    json_t *at_once = json_from("gputime report -f json runs | tee all.json");
    ck_assert(json_equal(json_from("gputime report -f json all.json"), at_once));
    json_t *in_steps = json_from("gputime report -f json runs/run-[01].json >a.json && "
                                 "gputime report -f json runs/run-[23].json >b.json && "
                                 "gputime report -f json a.json b.json");
    ck_assert_int_eq(integer_at(in_steps, "ranks"), 4);
    ck_assert(json_equal(spread_of(in_steps, "fft"), spread_of(at_once, "fft")));
    ck_assert(json_equal(spread_of(in_steps, "halo"), spread_of(at_once, "halo")));
}

START_TEST(merged_figures_are_those_of_one_process) {
    chance from = seeded(_i);
    gti_tree whole = {0};
    for (int rank = 0; rank < 7; rank++) {
        gti_tree part = {0};
        double typical = 100 * exp(10 * uniform(&from));
        for (size_t left = 1 + below(&from, 500); left > 0; left--) {
            uint64_t ns = (uint64_t)(typical * exp(normal(&from)));
            add_sample(&part, "fft", NULL, ns);
            add_sample(&whole, "fft", NULL, ns);
        }
        char file[32];
        (void)snprintf(file, sizeof file, "part-%d.json", rank);
        save_as_rank(&part, file, rank);
    }
    save_as_rank(&whole, "whole.json", -1);
    json_t *merged = row_named(json_from("gputime report -f json part-*.json"), "fft");
    json_t *single = row_named(json_from("cat whole.json"), "fft");
    static const char *const exact[] = {"count",  "total_ns", "min_ns", "max_ns",
                                        "p50_ns", "p90_ns",   "p99_ns", "histogram"};
    for (size_t i = 0; i < sizeof exact / sizeof *exact; i++)
        ck_assert_msg(
            json_equal(json_object_get(merged, exact[i]), json_object_get(single, exact[i])), "%s",
            exact[i]);
    double stddev = json_number_value(json_object_get(single, "stddev_ns"));
    ck_assert_double_eq_tol(json_number_value(json_object_get(merged, "stddev_ns")), stddev,
                            stddev * 1e-9);
}

START_TEST(only_devices_of_one_model_share_a_row) {
    const gti_row_key devices[] = {{"cuda", "span", "H100", 0, false},
                                   {"cuda", "span", "H100", 1, false},
                                   {"cuda", "span", "A100", 2, false}};
    for (int rank = 0; rank < 2; rank++) {
        gti_tree tree = {0};
        for (size_t i = 0; i < 3; i++)
            add_sample(&tree, "fft", &devices[i], 1000 * ((uint64_t)rank + 1));
        save_as_rank(&tree, rank ? "b.json" : "a.json", rank);
    }
    json_t *alone = json_object_get(json_from("gputime report -f json a.json"), "regions");
    ck_assert_uint_eq(json_array_size(alone), 3);

    json_t *report = json_from("gputime report -f json a.json b.json");
    json_t *rows = json_object_get(report, "regions");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_int_eq(integer_at(json_array_get(rows, 1), "device_index"), 2);
    ck_assert_int_eq(integer_at(spread_of(report, "fft"), "ranks"), 2);
    ck_assert_int_eq(integer_at(spread_of(report, "fft"), "min_ns"), 2000);
    ck_assert_int_eq(integer_at(spread_of(report, "fft"), "max_ns"), 4000);
    assert_line(shell("gputime report a.json b.json").out, "^fft +cuda span, A100 +2/2 ");
}

START_TEST(without_ranks_the_slowest_is_a_file) {
    gti_tree tree = {0};
    add_sample(&tree, "fft", NULL, 1000);
    save_as_rank(&tree, "monday.json", -1);
    add_sample(&tree, "fft", NULL, 3000);
    save_as_rank(&tree, "=tuesday.json", -1);
    assert_line(shell("gputime report .").out, "^fft .* 50.0% +=tuesday.json$");
    assert_line(shell("gputime report -f csv .").out, "^fft,.*,0.5,,node7,\"?'=tuesday.json\"?$");
}

START_TEST(a_folder_s_other_files_are_left_alone) {
    save_four_ranks();
    json_t *report = json_from("cd runs && mv run-1.json RUN-1.JSON && mkdir old.json && "
                               "mkfifo pipe.json && echo x | tee notes.txt >._run-0.json && "
                               "gputime report -f json . >all.json && cat all.json");
    ck_assert_int_eq(integer_at(report, "ranks"), 4);
}

START_TEST(what_seems_counted_twice_gets_a_warning) {
    save_four_ranks();
    outcome twice = shell("gputime report runs runs/run-1.json");
    ck_assert_int_eq(twice.code, 0);
    assert_line(twice.err, "warning: runs/run-1.json: .* process 1001 on node7");
    outcome mixed = shell("gputime report -f json runs >runs/all.json && gputime report runs");
    ASSERT_HAS(mixed.err, "warning: runs holds both merged and single reports");
}

START_TEST(one_bad_report_fails_the_merge) {
    save_four_ranks();
    outcome result = shell("truncate -s 200 runs/run-2.json; gputime report runs");
    ck_assert_int_eq(result.code, 2);
    ck_assert_str_eq(result.out, "");
    ASSERT_HAS(result.err, "runs/run-2.json: cut short");
}

START_TEST(many_files_merge_in_their_natural_order) {
    for (int rank = 0; rank < 200; rank++) {
        gti_tree tree = {0};
        char name[32];
        (void)snprintf(name, sizeof name, "%d.json", rank);
        add_sample(&tree, name, NULL, 1000);
        save_as_rank(&tree, name, rank);
    }
    outcome order = shell("head -c 2000000 /dev/zero | tr '\\0' ' ' >>77.json && "
                          "gputime report -f csv . | sed '1d; s/.json,.*//' >got && seq 0 199 | "
                          "cmp - got");
    ck_assert_int_eq(order.code, 0);
    ck_assert_str_eq(shell("truncate -s 0 120.json 121.json; gputime report .").err,
                     "gputime: ./120.json: not a gputime report: the file is empty\n");
}

START_TEST(sums_never_wrap) {
    for (int rank = 0; rank < 2; rank++) {
        gti_tree tree = {0};
        add_sample(&tree, "fft", NULL, UINT64_C(1) << 62);
        save_as_rank(&tree, rank ? "b.json" : "a.json", rank);
    }
    outcome result = shell("gputime report a.json b.json");
    ck_assert_int_eq(result.code, 2);
    assert_line(result.err, "b.json: .* past the limit");
}

START_TEST(a_saved_run_is_shown_largest_first) {
    gti_tree tree = {0};
    add_sample(&tree, "small", NULL, 1000);
    add_sample(&tree, "large", NULL, 9000);
    save_as_rank(&tree, "own.json", -1);
    shell("sed 's/\"path\": ./&\"[commands]\", /' own.json >run.json");
    const char *own = shell("gputime report own.json").out;
    ck_assert_ptr_nonnull(strstr(strstr(own, "small"), "large"));
    const char *run = shell("gputime report run.json").out;
    ck_assert_ptr_nonnull(strstr(strstr(run, "large"), "small"));
}

/* A warm-up of 1 ms, and 20 drawn calls that stand for all the others. */
static void save_sampled(const char *file, int rank, uint64_t ns, uint64_t skipped) {
    gti_tree tree = {0};
    gti_tally *tally = &add_sample(&tree, "step", NULL, 1000000)->tally;
    for (int i = 0; i < 20; i++)
        add_sample(&tree, "step", NULL, ns);
    ck_assert(gti_tally_skip(tally, skipped) && gti_tally_stand_for(tally, 20, 20 * (double)ns));
    save_as_rank(&tree, file, rank);
}

START_TEST(estimates_add_up_and_stay_marked) {
    save_sampled("a.json", 0, 1000, 980);
    save_sampled("b.json", 1, 3000, 1980);
    json_t *both = json_from("gputime report -f json a.json b.json | tee both.json");
    ck_assert_int_eq(integer_at(row_named(both, "step"), "count"), 42);
    ck_assert_int_eq(integer_at(row_named(both, "step"), "skipped"), 2960);
    ck_assert_int_eq(integer_at(row_named(both, "step"), "total_ns"), 2080000);
    ck_assert_int_eq(integer_at(row_named(both, "step"), "estimated_total_ns"), 9000000);
    ck_assert(json_equal(json_from("gputime report -f json both.json"), both));
    const char *table = shell("gputime report both.json").out;
    assert_line(table, "^step \\[1\\] +host span +3002 +~9.00 ms +~3.00 ");
    assert_line(table, "^step +host span +2/2 +~2.00 ms +~4.50 ms +~7.00 ms +55.6% +rank 1$");
    assert_line(shell("gputime report -f csv a.json").out, "^step,.*,980,2000000$");
    assert_line(shell("gputime compare a.json b.json").out, "^step .* ~1.00 .* ~3.00 .* slower$");
    outcome bad = shell("sed 's/\"skipped\": 980, //' a.json >c.json && gputime report c.json");
    ASSERT_HAS(bad.err, "\"estimated_total_ns\" does not agree");
}

Suite *test_suite(void) {
    Suite *suite = suite_create("merge");
    TCase *tests = add_folder_case(suite, "ranks");
    tcase_add_test(tests, json_has_each_region_s_spread);
    tcase_add_test(tests, the_table_and_csv_have_it_too);
    tcase_add_test(tests, merged_reports_read_and_merge_again);
    tcase_add_loop_test(tests, merged_figures_are_those_of_one_process, 0, 10);
    tcase_add_test(tests, only_devices_of_one_model_share_a_row);
    tcase_add_test(tests, without_ranks_the_slowest_is_a_file);
    tcase_add_test(tests, a_folder_s_other_files_are_left_alone);
    tcase_add_test(tests, what_seems_counted_twice_gets_a_warning);
    tcase_add_test(tests, one_bad_report_fails_the_merge);
    tcase_add_test(tests, many_files_merge_in_their_natural_order);
    tcase_add_test(tests, sums_never_wrap);
    tcase_add_test(tests, estimates_add_up_and_stay_marked);
    tcase_add_test(tests, a_saved_run_is_shown_largest_first);
    return suite;
}
