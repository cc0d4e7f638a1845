/* Reports as tools and people save them, and files that must be refused. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

/* Four samples: 100, 100, 102 and 120 ns. */
static const char good[] =
    "{\"format\": \"gputime\", \"version\": 1, \"host\": \"node7\",\n"
    " \"regions\": [{\"path\": [\"step\", \"fft\"], \"api\": \"cuda\", \"measure\": \"span\",\n"
    "  \"count\": 4, \"pending\": 0, \"dropped\": 1, \"drops\": {\"empty\": 1},\n"
    "  \"total_ns\": 422, \"min_ns\": 100, \"max_ns\": 120,\n"
    "  \"p50_ns\": 100, \"p90_ns\": 120, \"p99_ns\": 120, \"stddev_ns\": 9.7,\n"
    "  \"histogram\": [[100, 2, 0, 1], [120, 1]]}]}\n";

typedef struct edit {
    const char *old, *new, *message;
} edit;

static void write_edited(const char *old, const char *new) {
    const char *at = strstr(good, old);
    ck_assert_msg(at, "%s is not in the report", old);
    char *text = NULL;
    ck_assert_int_gt(asprintf(&text, "%.*s%s%s", (int)(at - good), good, new, at + strlen(old)), 0);
    write_text("in.json", text);
    free(text);
}

static void assert_reads_the_same(void) {
    write_text("good.json", good);
    ck_assert(json_equal(json_from("gputime report -f json in.json"),
                         json_from("gputime report -f json good.json")));
}

/* Both subcommands refuse it alike, in one line. */
static void assert_refused(const char *file, const char *message) {
    write_text("good.json", good);
    for (int i = 0; i < 2; i++) {
        outcome result = shell("gputime %s good.json %s", i ? "compare" : "report", file);
        ck_assert_msg(result.code == 2, "exit code %d for \"%s\"", result.code, message);
        ck_assert_str_eq(result.out, "");
        ASSERT_HAS(result.err, file);
        ASSERT_HAS(result.err, message);
        ck_assert_str_eq(strchr(result.err, '\n'), "\n");
    }
}

static const edit harmless[] = {
    {"{\"format\"", "\xEF\xBB\xBF{\"format\"", NULL},
    {"{\"format\"", "\r\n\r\n\t{\"format\"", NULL},
    {"]}]}\n", "]}]}", NULL},
    {"\"host\"", "\"later\": {\"deep\": [null, 1e300, \"\\u0000\"]}, \"host\"", NULL},
    {"\"count\"", "\"energy_j\": 2.5, \"count\"", NULL},
    {"\"count\"", "\"device\": null, \"work\": 0, \"count\"", NULL},
    {"\"count\": 4", "\"count\": 4.0", NULL},
    {"\"total_ns\": 422", "\"total_ns\": 4.22e2", NULL},
    {"\"fft\"", "\"\\u0066ft\"", NULL},
    {"[100, 2, 0, 1]", "[99, 0, 2], [102, 1]", NULL},
};

START_TEST(a_harmless_edit_changes_nothing) {
    write_edited(harmless[_i].old, harmless[_i].new);
    assert_reads_the_same();
}

START_TEST(indents_order_and_line_ends_change_nothing) {
    write_text("good.json", good);
    size_t flags = JSON_SORT_KEYS | (_i ? JSON_INDENT(8) : JSON_COMPACT);
    ck_assert_int_eq(json_dump_file(json_from("cat good.json"), "in.json", flags), 0);
    ck_assert_int_eq(shell("sed -i 's/$/\\r/' in.json").code, 0);
    assert_reads_the_same();
}

#define SPREAD(members) "\"across_ranks\": {" members "}, \"count\""
#define DEVICE(members)                                                                            \
    "\"devices\": [{\"api\": \"cuda\", \"compute_ns\": 5, \"transfer_ns\": 3, " members            \
    "}], \"host\""
static const edit harmful[] = {
    {"\"gputime\"", "\"other\"", "not a gputime report"},
    {"\"version\": 1", "\"version\": 2", "version 2"},
    {"\"version\": 1", "\"version\": \"1\"", "\"version\" must be a number"},
    {"]}]}\n", "]}]} {}", "not a gputime report"},
    {"\"regions\"", "\"rows\"", "\"regions\" must be an array"},
    {"[{\"path\"", "[7, {\"path\"", "row 1 (no name): it must be an object"},
    {"\"host\": \"node7\"", "\"processes\": 0", "\"processes\""},
    {"\"host\": \"node7\"", "\"partial\": 1", "\"partial\" must be true or false"},
    {"\"host\": \"node7\"", "\"rank\": -2", "\"rank\" must be a whole number"},
    {"\"host\": \"node7\"", "\"ranks\": 2, \"processes\": 2", "\"across_ranks\" is missing"},
    {"[\"step\", \"fft\"]", "[]", "\"path\" must be an array of names"},
    {"\"step\"", "3", "each name of the path must be a string"},
    {"\"step\"", "\"a\\u0000b\"", "no NUL"},
    {"\"step\"", "\"\xFF\"", "UTF-8: line 2"},
    {"\"api\"", "\"path_hex\": [\"61\"], \"api\"", "as many names"},
    {"\"api\"", "\"path_hex\": [\"61\", \"6\"], \"api\"", "hexadecimal"},
    {"\"api\"", "\"path_hex\": [\"61\", \"00\"], \"api\"", "hexadecimal"},
    {"\"api\": \"cuda\",", "", "row 1 (fft): \"api\" is missing"},
    {"\"count\": 4,", "", "\"count\" is missing"},
    {"\"count\": 4", "\"count\": \"4\"", "\"count\" must be a whole number"},
    {"\"count\": 4", "\"count\": -4", "\"count\" must be a whole number"},
    {"\"count\": 4", "\"count\": 4.5", "\"count\" must be a whole number"},
    {"\"count\": 4", "\"count\": 1e19", "\"count\" must be a whole number"},
    {"\"count\": 4", "\"count\": 99999999999999999999", "too big integer"},
    {"\"count\": 4", "\"count\": 4, \"count\": 5", "duplicate object key"},
    {"\"count\": 4", "\"count\": 0", "\"count\" is 0"},
    {"\"count\": 4", "\"count\": 400", "\"total_ns\" is no sum"},
    {"\"total_ns\": 422", "\"total_ns\": 430", "does not add up to \"total_ns\""},
    {"\"min_ns\": 100", "\"min_ns\": 130", "\"min_ns\" is more than \"max_ns\""},
    {"\"min_ns\": 100", "\"min_ns\": 99", "does not reach from \"min_ns\""},
    {"\"p50_ns\": 100", "\"p50_ns\": 110", "\"p50_ns\" does not follow"},
    {"\"p99_ns\": 120", "\"p99_ns\": 121", "\"p99_ns\" is out of order"},
    {"9.7", "1e200", "\"stddev_ns\" is more"},
    {"9.7", "-1", "\"stddev_ns\" must be a number"},
    {"9.7", "9.7, \"mean_ns\": 5", "\"mean_ns\" is not"},
    {"9.7", "9.7, \"first_ns\": 500", "\"first_ns\" is more"},
    {"9.7", "9.7, \"work\": 5", "has no \"work_unit\""},
    {"9.7", "9.7, \"work_ns\": 500", "\"work_ns\" is more"},
    {"9.7", "9.7, \"work_unit\": \"12345678901234567890123456789012\"", "limit of 31 bytes"},
    {"\"empty\": 1", "\"empty\": 2", "\"drops\" add up to 2, but \"dropped\" is 1"},
    {"[120, 1]", "[120, 2]", "holds 5 samples, but \"count\" is 4"},
    {"[120, 1]", "[101, 1]", "must ascend"},
    {"[120, 1]", "[3775, 0, 1]", "within 3776 buckets"},
    {"[120, 1]", "[]", "must open with a bucket's number"},
    {"[120, 1]", "[120, -1]", "must hold counts"},
    {"\"count\"", SPREAD("\"ranks\": 2, \"min_ns\": 1, \"max_ns\": 421"), "number of ranks"},
    {"\"count\"", SPREAD("\"ranks\": 1, \"min_ns\": 1, \"max_ns\": 2"), "does not agree"},
    {"9.7", "9.7, \"uncounted\": -1", "\"uncounted\" must be a whole number"},
    {"9.7", "9.7, \"commands\": 2.5", "\"commands\" must be a whole number"},
    {"9.7", "9.7, \"unplaced\": true", "\"unplaced\" must be a whole number"},
    {"9.7", "9.7, \"command\": 1", "\"command\" must be true or false"},
    {"\"host\"", "\"devices\": {}, \"host\"", "\"devices\" must be an array"},
    {"\"host\"", "\"devices\": [3], \"host\"", "must be an object"},
    {"\"host\"", DEVICE("\"wall_ns\": 9"), "\"communication_ns\" is missing"},
    {"\"host\"", DEVICE("\"communication_ns\": 0, \"wall_ns\": -9"), "\"wall_ns\" must be a whole"},
    {"\"host\"", DEVICE("\"communication_ns\": 2, \"wall_ns\": 9"), "busy for longer"},
    {"\"host\"", DEVICE("\"communication_ns\": 0, \"wall_ns\": 9, \"busy_ns\": 7"), "not the sum"},
};

START_TEST(a_harmful_edit_is_refused_with_its_cause) {
    write_edited(harmful[_i].old, harmful[_i].new);
    assert_refused("in.json", harmful[_i].message);
}

static const struct {
    const char *make, *message;
} not_reports[] = {
    {"true", "No such file"},
    {": >in.json", "the file is empty"},
    {"mkdir in.json", "the folder holds no .json file"},
    {"echo '[{\"ph\": \"X\"}]' >in.json", "a JSON array, as a trace is"},
    {"echo '{\"traceEvents\": []}' >in.json", "not a gputime report"},
    {"gputime report -f csv good.json >in.json", "not a gputime report"},
    {"gputime report good.json >in.json", "not a gputime report"},
    {"cat good.json good.json >in.json", "more follows the JSON in line 7"},
    {"iconv -t UTF-16 good.json >in.json", "JSON in UTF-8"},
    {"gzip <good.json >in.json", "not a gputime report"},
    {"ln -s /dev/zero in.json", "not a gputime report"},
    {"yes '{\"a\":' | head -n 100000 >in.json", "depth"},
    {"cp good.json in.json && truncate -s 257M in.json", "limit of 256 MiB"},
};

START_TEST(what_is_no_report_is_refused) {
    write_text("good.json", good);
    ck_assert_int_eq(shell("%s", not_reports[_i].make).code, 0);
    assert_refused("in.json", not_reports[_i].message);
}

START_TEST(a_report_cut_anywhere_is_called_cut_short) {
    write_edited("\"step\"", "\"\xE2\x82\xAC\\u20ac\\n\", \"x\"], \"new\": [true, null, -1.5e+3");
    char *text = keep(strdup(read_text("in.json")));
    for (size_t length = 1; length < strlen(text) - 1; length++) {
        gti_results results = {0};
        gti_problem problem = {""};
        FILE *file = fmemopen(text, length, "r");
        ck_assert(!gti_results_read(&results, file, &problem));
        ck_assert_msg(strstr(problem.text, "cut short"), "at %zu: %s", length, problem.text);
        gti_results_free(&results);
        (void)fclose(file);
    }
}

START_TEST(a_repeated_row_is_refused) {
    write_text("good.json", good);
    json_t *report = json_from("cat good.json");
    json_array_append(json_object_get(report, "regions"), row_named(report, "fft"));
    ck_assert_int_eq(json_dump_file(report, "in.json", 0), 0);
    assert_refused("in.json", "row 2 (fft): an earlier row has the same path");
}

/* Each fills a report up to a limit and `extra` past it, and names that limit. */
static const char *fill_depth(gti_tree *tree, unsigned extra) {
    (void)tree;
    char path[4 * (GTI_MAX_DEPTH + 1) + 1] = "";
    for (size_t i = 0; i < GTI_MAX_DEPTH - 1 + extra; i++)
        memcpy(path + 4 * i, "\"a\",", 5);
    write_edited("\"step\",", path);
    return "limit of 128 names";
}

static const char *fill_name(gti_tree *tree, unsigned extra) {
    static char name[GTI_MAX_NAME + 2];
    (void)tree;
    memset(name, 'n', GTI_MAX_NAME + extra);
    write_edited("fft", name);
    return "limit of 65536 bytes";
}

static const char *fill_rows(gti_tree *tree, unsigned extra) {
    for (int i = 0; i < GTI_MAX_ROWS_OF_PATH + (int)extra; i++)
        add_sample(tree, "fft", &(gti_row_key){"cuda", "span", "H100", i, false}, 1);
    save_as_rank(tree, "in.json", 0);
    return "limit of 1024 rows";
}

static const char *(*const fillers[])(gti_tree *, unsigned) = {fill_depth, fill_name, fill_rows};

START_TEST(limits_hold_exactly) {
    gti_tree tree = {0};
    fillers[_i](&tree, 0);
    json_from("gputime report -f json in.json");
    assert_refused("in.json", fillers[_i](&tree, 1));
}

START_TEST(a_later_release_s_values_are_kept) {
    write_edited("\"empty\"", "\"overheated\"");
    json_t *row = row_named(json_from("sed s/cuda/hip/ in.json | gputime report -f json - | "
                                      "gputime report -f json -"),
                            "fft");
    ck_assert_int_eq(integer_at(row, "dropped"), 1);
    ck_assert_str_eq(json_string_value(json_object_get(row, "api")), "hip");
    ASSERT_HAS(shell("gputime report in.json").out, "dropped");
}

START_TEST(a_row_with_only_the_required_keys_is_read) {
    write_text("in.json",
               "{\"format\": \"gputime\", \"version\": 1, \"regions\": [{\"path\": [\"step\", "
               "\"fft\"], \"api\": \"opencl\", \"measure\": \"busy\", \"count\": 100, \"pending\": "
               "0, \"dropped\": 2, \"total_ns\": 1250000, \"min_ns\": 11000, \"max_ns\": 30000, "
               "\"p50_ns\": 12100, \"p90_ns\": 13000, \"p99_ns\": 29000}]}");
    outcome result = shell("gputime report -f json in.json >out.json");
    ck_assert_int_eq(result.code, 0);
    ASSERT_HAS(result.err, "warning: in.json: a row has no histogram");
    json_t *row = row_named(json_from("gputime report -f json out.json 2>/dev/null"), "fft");
    ck_assert_ptr_null(json_object_get(row, "histogram"));
    ck_assert_int_eq(integer_at(row, "total_ns"), 1250000);
    ck_assert_int_eq(integer_at(row, "dropped"), 2);
    ck_assert_double_eq_tol((double)integer_at(row, "p50_ns"), 12100, 121);
    ck_assert_double_eq_tol((double)integer_at(row, "p90_ns"), 13000, 130);
    ck_assert_double_eq_tol((double)integer_at(row, "p99_ns"), 29000, 290);
}

START_TEST(a_report_s_text_cannot_drive_the_terminal) {
    write_text("good.json", good);
    write_edited("\"fft\"], \"api\": \"cuda\"",
                 "\"\\u001b[2J\"], \"api\": \"\\u001b[2J\", \"device\": \"\\u001b[2J\"");
    outcome result = shell("exec 2>&1; sed -i 's/node7/\\\\u001b/' in.json; "
                           "gputime report in.json good.json; gputime compare in.json good.json; "
                           "gputime report -f csv in.json good.json; "
                           "sed s/422/1/ in.json | gputime report -");
    ASSERT_HAS(result.out, "standard input: invalid report");
    ck_assert_ptr_null(strchr(result.out, '\033'));
}

#define ADD_LOOP(test, cases) tcase_add_loop_test(tests, test, 0, sizeof(cases) / sizeof *(cases))

Suite *test_suite(void) {
    Suite *suite = suite_create("input");
    TCase *tests = add_folder_case(suite, "files");
    ADD_LOOP(a_harmless_edit_changes_nothing, harmless);
    tcase_add_loop_test(tests, indents_order_and_line_ends_change_nothing, 0, 2);
    ADD_LOOP(a_harmful_edit_is_refused_with_its_cause, harmful);
    ADD_LOOP(what_is_no_report_is_refused, not_reports);
    tcase_add_test(tests, a_report_cut_anywhere_is_called_cut_short);
    tcase_add_test(tests, a_repeated_row_is_refused);
    ADD_LOOP(limits_hold_exactly, fillers);
    tcase_add_test(tests, a_later_release_s_values_are_kept);
    tcase_add_test(tests, a_row_with_only_the_required_keys_is_read);
    tcase_add_test(tests, a_report_s_text_cannot_drive_the_terminal);
    return suite;
}
