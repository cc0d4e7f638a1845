/* Closed descriptors, a full disk, and outputs that want the same file. */
#include "fixture.h"
#include "timeline.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

static int closed_set;

static void print_to_closed_descriptors(void) {
    char names[2][16];
    prctl(PR_GET_NAME, names[0]);
    for (int standard = 0; standard < 3; standard++)
        if (closed_set >> standard & 1)
            close(standard);
    time_steps(2);
    int failures = gputime_save_report("saved.json") != GPUTIME_OK;
    for (int standard = 0; standard < 3; standard++)
        failures += closed_set >> standard & 1 && write(standard, "own", 3) >= 0;
    time_steps(3);
    prctl(PR_GET_NAME, names[1]);
    exit(failures || strcmp(names[0], names[1]) != 0);
}

START_TEST(closed_standard_descriptors_stay_closed) {
    ask_for_both();
    closed_set = _i;
    ck_assert_int_eq(run_child(print_to_closed_descriptors), 0);
    ck_assert_int_eq(steps_in("run.json"), 5);
    ck_assert_uint_eq(read_timeline("trace.json").count, 5);
}

static void report_to_closed_stdout(void) {
    close(STDOUT_FILENO);
    time_steps(1);
}

START_TEST(a_report_for_a_closed_descriptor_lands_in_no_other_file) {
    ask_for_both();
    setenv("GPUTIME_REPORT", "stdout", 1);
    ck_assert_int_eq(run_child(report_to_closed_stdout), 0);
    ASSERT_HAS(read_text("stderr"), "Bad file descriptor");
    ck_assert_uint_eq(read_timeline("trace.json").count, 1);
}

static void fill_the_disk(void) {
    for (char name[] = "a"; *name < 'k'; ++*name)
        host_region(name);
    limit_file_size(1500); /* room for the table, but not for the JSON */
}

START_TEST(a_full_disk_at_exit_sends_the_table_to_stderr) {
    setenv("GPUTIME_REPORT", "run.json", 1);
    write_text("run.json", "the old report");
    ck_assert_int_eq(run_child(fill_the_disk), 0);
    ASSERT_HAS(read_text("stderr"), "run.json\": File too large\nregion ");
    ASSERT_HAS(read_text("stderr"), "\nj ");
    ck_assert_str_eq(read_text("run.json"), "the old report");
    ck_assert_str_eq(files_here(), "run.json stderr");
}

static void one_step(void) {
    time_steps(1);
}

START_TEST(one_name_for_both_keeps_both) {
    static const char *const spellings[] = {"out.json", "./out.json", "link.json"};
    ck_assert_int_eq(symlink("out.json", "link.json"), 0);
    setenv("GPUTIME_REPORT", spellings[_i], 1);
    setenv("GPUTIME_TRACE", "out.json", 1);
    ck_assert_int_eq(run_child(one_step), 0);
    ck_assert_int_eq(steps_in("out.json"), 1);
    ck_assert_uint_eq(read_timeline("out.2.json").count, 1);
    ASSERT_HAS(read_text("stderr"), "is the report's file, so the trace goes beside it");
}

START_TEST(a_save_does_not_replace_the_trace) {
    ASSERT_OK(gputime_set_exit_report("out.json"));
    ASSERT_OK(gputime_set_exit_report(NULL)); /* which frees the name */
    ASSERT_OK(gputime_set_trace("out.json"));
    time_steps(1);
    ASSERT_STATUS(gputime_save_report("./out.json"), GPUTIME_ERROR_ARGUMENT);
    assert_error_mentions("it is the trace's file");
    ASSERT_OK(gputime_set_trace(NULL));
    ck_assert_uint_eq(read_timeline("out.json").count, 1);
}

enum { PLUGINS = 60, DESCRIPTORS = 40 };

/* Each copy of the file is another library to the loader. */
static void load_more_plugins_than_descriptors(void) {
    int original = open(plugin_file(), O_RDONLY);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS});
    for (int i = 0; i < PLUGINS; i++) {
        char name[32];
        snprintf(name, sizeof name, "./%d.so", i);
        int copy = open(name, O_WRONLY | O_CREAT, 0700);
        ck_assert(sendfile(copy, original, &(off_t){0}, INT_MAX) > 0 && close(copy) == 0);
        use_plugin(name);
        unlink(name);
    }
}

START_TEST(each_of_many_static_copies_gets_its_files) {
    ask_for_both();
    ck_assert_int_eq(run_child(load_more_plugins_than_descriptors), 0);
    ck_assert_str_eq(read_text("stderr"), "");
    ck_assert_uint_eq(count_of(files_here(), "run."), PLUGINS);
    ck_assert_uint_eq(count_of(files_here(), "trace."), PLUGINS);
    ck_assert(row_named(read_json("run.60.json"), "in the plug-in"));
    ck_assert_uint_eq(read_timeline("trace.60.json").count, 1);
}

void add_mishap_tests(TCase *tests) {
    tcase_add_loop_test(tests, closed_standard_descriptors_stay_closed, 1, 8);
    tcase_add_test(tests, a_report_for_a_closed_descriptor_lands_in_no_other_file);
    tcase_add_test(tests, a_full_disk_at_exit_sends_the_table_to_stderr);
    tcase_add_loop_test(tests, one_name_for_both_keeps_both, 0, 3);
    tcase_add_test(tests, a_save_does_not_replace_the_trace);
    tcase_add_test(tests, each_of_many_static_copies_gets_its_files);
}
