/* The environment, and what is written at exit. */
#include "fixture.h"
#include "runtime/run.h"
#include "timeline.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void one_step(void) {
    host_region("step");
}

static void assert_only_region(const char *file, const char *name) {
    json_t *report = read_json(file);
    ck_assert_msg(row_named(report, name), "%s lacks %s", file, name);
    ck_assert_uint_eq(json_array_size(json_object_get(report, "regions")), 1);
}

static void assert_only_slice(const char *file, const char *name) {
    timeline all = read_timeline(file);
    ck_assert_uint_eq(all.count, 1);
    ck_assert_str_eq(all.slices[0].name, name);
}

START_TEST(nothing_is_written_unasked) {
    setenv("GPUTIME_REPORT", "", 1);
    setenv("GPUTIME_TRACE", "off", 1);
    ck_assert_int_eq(run_child(one_step), 0);
    ck_assert_str_eq(files_here(), "stderr");
    ck_assert_str_eq(read_text("stderr"), "");
}

static void exit_inside_a_region(void) {
    host_region("step");
    gputime_push("unfinished", gputime_host());
    exit(3);
}

START_TEST(stderr_gets_one_table) {
    setenv("GPUTIME_REPORT", "stderr", 1);
    ck_assert_int_eq(WEXITSTATUS(run_child(exit_inside_a_region)), 3);
    const char *text = read_text("stderr");
    ck_assert_uint_eq(count_of(text, "\nstep"), 1);
    ASSERT_HAS(line_with(text, "unfinished"), "open");
}

static void step_and_move(void) {
    host_region("step");
    ck_assert(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
}

START_TEST(files_go_where_they_were_named) {
    ask_for_both();
    ck_assert_int_eq(run_child(step_and_move), 0);
    assert_only_region("run.json", "step");
    assert_only_slice("trace.json", "step");
    ck_assert_str_eq(read_text("stderr"), "");
}

static void switch_on_later(void) {
    host_region("unseen");
    gputime_set_enabled(true);
    host_region("step");
}

START_TEST(off_writes_nothing_until_switched_on) {
    ask_for_both();
    setenv("GPUTIME", "off", 1);
    ck_assert_int_eq(run_child(one_step), 0);
    ck_assert_str_eq(files_here(), "stderr");
    ck_assert_int_eq(run_child(switch_on_later), 0);
    assert_only_region("run.json", "step");
    assert_only_slice("trace.json", "step");
}

static const struct {
    const char *variable, *value, *said;
} bad_values[] = {
    {"GPUTIME", "of\nf", "GPUTIME: \"of\\x0af\" is neither"},
    {"GPUTIME_REPORT", "run-%x.json", "GPUTIME_REPORT: bad file name \"run-%x.json\""},
    {"GPUTIME_REPORT", "missing/run.json", "missing/run.json\": No such file"},
    {"GPUTIME_REPORT", "/dev/full", "\"/dev/full\": No space"},
    {"GPUTIME_REPORT", "1", "GPUTIME_REPORT: \"1\" names no file"},
    {"GPUTIME_REPORT", ".", "GPUTIME_REPORT: cannot write the report"},
    {"GPUTIME_TRACE", "on", "GPUTIME_TRACE: \"on\" names no file"},
    {"GPUTIME_TRACE", "%", "GPUTIME_TRACE: bad file name"},
    {"GPUTIME_TRACE", "missing/trace.json", "missing/trace.json\": No such file"},
    {"GPUTIME_TRACE", "/dev/full", "\"/dev/full\": No space"},
};

static void step_and_check(void) {
    host_region("step");
    ck_assert(row_named(parse_json(pool_text(GPUTIME_JSON)), "step"));
}

START_TEST(a_bad_value_gets_one_line) {
    setenv(bad_values[_i].variable, bad_values[_i].value, 1);
    ck_assert_int_eq(run_child(step_and_check), 0);
    const char *text = read_text("stderr");
    ASSERT_HAS(text, bad_values[_i].said);
    ck_assert_uint_eq(count_of(text, "\n"), 1);
}

static void overrule(void) {
    ASSERT_OK(gputime_set_exit_report("chosen.json"));
    ASSERT_STATUS(gputime_set_exit_report("missing/run.json"), GPUTIME_ERROR_IO);
    ASSERT_STATUS(gputime_set_exit_report("."), GPUTIME_ERROR_IO);
    ASSERT_STATUS(gputime_set_exit_report("%"), GPUTIME_ERROR_ARGUMENT);
    host_region("step");
}

static void cancel(void) {
    host_region("step");
    ASSERT_OK(gputime_set_exit_report(NULL));
}

START_TEST(calls_overrule_the_environment) {
    setenv("GPUTIME_REPORT", "run.json", 1);
    ck_assert_int_eq(run_child(overrule), 0);
    ck_assert_int_eq(run_child(cancel), 0);
    ck_assert_str_eq(files_here(), "chosen.json stderr");
    assert_only_region("chosen.json", "step");
}

static void many_steps(void) {
    for (int i = 0; i < 2000; i++)
        host_region("in the child");
}

static void step_and_fork(void) {
    host_region("step");
    ck_assert_int_eq(run_child(many_steps), 0);
    ck_assert_str_eq(files_here(), "stderr trace.json");
}

START_TEST(a_forked_child_writes_nothing) {
    ask_for_both();
    ck_assert_int_eq(run_child(step_and_fork), 0);
    assert_only_region("run.json", "step");
    assert_only_slice("trace.json", "step");
}

static void step_and_use_plugin(void) {
    host_region("step");
    use_plugin(plugin_file());
}

START_TEST(a_second_copy_writes_beside_the_first) {
    ask_for_both();
    for (int run = 0; run < 2; run++) { /* the second run replaces the first's files */
        ck_assert_int_eq(run_child(step_and_use_plugin), 0);
        ck_assert_str_eq(files_here(), "run.2.json run.json stderr trace.2.json trace.json");
    }
    assert_only_region("run.json", "step");
    assert_only_region("run.2.json", "in the plug-in");
    assert_only_slice("trace.json", "step");
    assert_only_slice("trace.2.json", "in the plug-in");
}

/* All the files that match, one after another. */
static const char *read_all(const char *pattern, size_t expected) {
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, expected);
    char *text = keep(calloc(expected, 4096));
    for (size_t i = 0; i < expected; i++) {
        read_json(found.gl_pathv[i]);
        strncat(text, read_text(found.gl_pathv[i]), 4095);
    }
    globfree(&found);
    return text;
}

static void as_if_run(void) {
    ck_assert(mkdir("collected", 0700) == 0);
    setenv(GTI_RUN_DIR, "collected", 1);
    setenv(GTI_RUN_TRACE, "1", 1);
}

START_TEST(every_copy_reaches_the_command) {
    as_if_run();
    setenv("GPUTIME_REPORT", "run.json", 1);
    ck_assert_int_eq(run_child(step_and_use_plugin), 0);
    assert_only_region("run.json", "step");
    const char *texts[] = {read_all("collected/*.json", 2), read_all("collected/*.trace", 2)};
    for (size_t i = 0; i < LENGTH(texts); i++) {
        ck_assert_uint_eq(count_of(texts[i], "\"step\""), 1);
        ck_assert_uint_eq(count_of(texts[i], "\"in the plug-in\""), 1);
    }
    ASSERT_LACKS(texts[0], "partial");
}

static void print_and_step(void) {
    ck_assert(freopen("printed", "w", stdout));
    printf("own\n");
    host_region("step");
}

START_TEST(stdout_gets_the_table_after_the_program_s_own) {
    setenv("GPUTIME_REPORT", "stdout", 1);
    ck_assert_int_eq(run_child(print_and_step), 0);
    ck_assert_str_eq(files_here(), "printed stderr");
    ASSERT_HAS(read_text("printed"), "own\nregion ");
}

static void step_and_vanish(void) {
    host_region("step");
    _exit(0);
}

START_TEST(the_command_learns_of_a_sudden_end) {
    as_if_run();
    ck_assert_int_eq(run_child(step_and_vanish), 0);
    ck_assert_uint_eq(count_of(read_all("collected/*.json", 1), "\"partial\": true"), 1);
    setenv("GPUTIME", "off", 1);
    ck_assert_int_eq(run_child(one_step), 0);
    ck_assert_uint_eq(count_of(read_all("collected/*.json", 2), "\"partial\": true"), 1);
}

START_TEST(a_trace_may_go_to_stderr) {
    setenv("GPUTIME_TRACE", "stderr", 1);
    write_text("stderr", "earlier\n");
    ck_assert_int_eq(run_child(one_step), 0);
    ASSERT_HAS(read_text("stderr"), "earlier\n[");
    ASSERT_HAS(read_text("stderr"), "\"step\"");
}

void add_exit_tests(TCase *tests) {
    tcase_add_test(tests, nothing_is_written_unasked);
    tcase_add_test(tests, stderr_gets_one_table);
    tcase_add_test(tests, files_go_where_they_were_named);
    tcase_add_test(tests, off_writes_nothing_until_switched_on);
    tcase_add_loop_test(tests, a_bad_value_gets_one_line, 0, LENGTH(bad_values));
    tcase_add_test(tests, calls_overrule_the_environment);
    tcase_add_test(tests, a_forked_child_writes_nothing);
    tcase_add_test(tests, a_second_copy_writes_beside_the_first);
    tcase_add_test(tests, every_copy_reaches_the_command);
    tcase_add_test(tests, stdout_gets_the_table_after_the_program_s_own);
    tcase_add_test(tests, the_command_learns_of_a_sudden_end);
    tcase_add_test(tests, a_trace_may_go_to_stderr);
}
