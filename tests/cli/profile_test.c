/* A saved profile: its views, and how it merges and compares. */
#include "harness.h"

#include <string.h>

static void copy_sample(void) {
    ck_assert_int_eq(shell("cp \"$GPUTIME_SAMPLES/profile.json\" a.json").code, 0);
}

/* The sample as another rank would have it, on a device that idles more. */
static void copy_as_two_ranks(void) {
    copy_sample();
    shell(
        "sed 's/\"rank\": 0/\"rank\": 1/; s/4242/4243/; s/\"device_index\": 0/\"device_index\": 1/;"
        "s/\"wall_ns\": 50000000/\"wall_ns\": 150000000/;' "
        "a.json >b.json");
}

START_TEST(the_options_choose_the_view) {
    copy_sample();
    const char *text = shell("gputime report a.json").out;
    assert_line(text, "^cuda: Test GPU +50.0 ms +20.0% +80.0% +8.80 ms +200 µs +1.00 ms$");
    assert_line(text, "^step +10 +50.0 ms +host span +9.00 ms +90.0% +4.00 ms +50$");
    assert_line(text, "^- multi_tensor_apply_kernel<FusedAdamMathFunctor, float> +3.00 ms");
    assert_line(text, "^  forward \\[1\\] +10 +4.00 ms +cuda busy +5.00 ms");
    assert_line(text, "^\\(in no region\\) +1.00 ms +10.0% +10$");
    assert_line(text, "^- norm +800 µs +8.0% +8$");
    assert_line(shell("gputime report --top 1 a.json").out, "^  - \\(1 more\\) +1.00 ms");
    text = shell("gputime report --flat --top=2 a.json").out;
    assert_line(text, "^gemm +4.00 ms +40.0% +20 +200 µs +200 µs$");
    assert_line(text, "^\\(3 more\\) +3.00 ms +30.0% +30$");
    assert_line(shell("gputime report a.json --all").out,
                "^    gemm .* cuda command +20 +4.00 ms +80.0%");
}

START_TEST(a_report_without_kernels_says_that_it_has_no_flat_view) {
    gti_tree tree = {0};
    add_sample(&tree, "fft", NULL, 1000);
    save_as_rank(&tree, "a.json", 0);
    outcome result = shell("gputime report --flat a.json");
    ck_assert_int_eq(result.code, 0);
    ck_assert_str_eq(result.out, shell("gputime report a.json").out);
    ASSERT_HAS(result.err, "holds no kernels");
}

START_TEST(a_run_saved_without_devices_has_a_flat_view_on_request) {
    copy_sample();
    json_t *report = read_json("a.json");
    json_t *rows = json_object_get(report, "regions");
    json_object_del(report, "devices");
    while (!strstr(keep(json_dumps(json_array_get(rows, 0), 0)), "[commands]"))
        json_array_remove(rows, 0);
    ck_assert_int_eq(json_dump_file(report, "a.json", 0), 0);
    assert_line(shell("gputime report a.json").out, "^  gemm +cuda busy +20 ");
    assert_line(shell("gputime report --top 1 a.json").out, "^gemm +4.00 ms +40.0% +20 ");
}

START_TEST(merging_adds_up_commands_and_devices) {
    copy_as_two_ranks();
    shell("gputime report -f json a.json b.json >both.json");
    json_t *merged = json_from("gputime report -f json both.json");
    json_t *devices = json_object_get(merged, "devices");
    ck_assert_uint_eq(json_array_size(devices), 1);
    static const struct {
        const char *key;
        json_int_t ns;
    } sums[] = {{"wall_ns", 200000000},
                {"busy_ns", 20000000},
                {"compute_ns", 17600000},
                {"transfer_ns", 400000},
                {"communication_ns", 2000000}};
    for (size_t i = 0; i < LENGTH(sums); i++)
        ck_assert_int_eq(integer_at(json_array_get(devices, 0), sums[i].key), sums[i].ns);
    json_t *rows = json_object_get(merged, "regions");
    ck_assert_int_eq(integer_at(json_array_get(rows, 1), "commands"), 100);
    ck_assert_int_eq(integer_at(json_array_get(rows, 2), "uncounted"), 20);
    ck_assert_int_eq(integer_at(json_array_get(rows, 4), "unplaced"), 8);
    ck_assert(json_is_true(json_object_get(json_array_get(rows, 4), "command")));
}

START_TEST(merged_ranks_show_sums_and_who_is_behind) {
    copy_as_two_ranks();
    shell("sed -i '/\\[\"step\"\\], \"api\": \"host\"/s/step/alone/' b.json");
    const char *text = shell("gputime report a.json b.json").out;
    assert_line(text, "^cuda: Test GPU +200 ms +10.0% +90.0%");
    ASSERT_HAS(text, "sums over 2 ranks");
    assert_line(text, "^alone +host span +1/2 .* rank 1$");
}

START_TEST(a_kernel_is_not_compared_with_a_region_of_its_name) {
    copy_sample();
    shell("sed '/\"gemm\"/s/\"command\": true/\"command\": false/' a.json >b.json");
    const char *text = shell("gputime compare a.json b.json").out;
    assert_line(text, "^    gemm +cuda busy .* added$");
    assert_line(text, "^    gemm +cuda command .* removed$");
    assert_line(text, "^    norm +cuda command .* same$");
    ASSERT_HAS(text, "multi_tensor_apply_kernel<FusedAdamMathFunctor, float>");
}

Suite *test_suite(void) {
    Suite *suite = suite_create("profile");
    TCase *tests = add_folder_case(suite, "saved");
    tcase_add_test(tests, the_options_choose_the_view);
    tcase_add_test(tests, a_report_without_kernels_says_that_it_has_no_flat_view);
    tcase_add_test(tests, a_run_saved_without_devices_has_a_flat_view_on_request);
    tcase_add_test(tests, merging_adds_up_commands_and_devices);
    tcase_add_test(tests, merged_ranks_show_sums_and_who_is_behind);
    tcase_add_test(tests, a_kernel_is_not_compared_with_a_region_of_its_name);
    return suite;
}
