#include "support/cases.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    const TTest *test;
    int count;
} tests[256];
static size_t test_count;

static char scratch[] = "/tmp/gputime-test-XXXXXX";
static bool has_scratch;

void register_test(const TTest *test, int count) {
    if (test_count == LENGTH(tests))
        abort();
    tests[test_count].test = test;
    tests[test_count++].count = count;
}

const char *scratch_file(const char *name) {
    static char path[PATH_MAX];
    has_scratch = has_scratch || mkdtemp(scratch);
    ENSURE(has_scratch);
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    if (has_scratch)
        nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

Suite *registered_suite(const char *name, void (*before)(void), void (*after)(void)) {
    Suite *suite = suite_create(name);
    for (size_t i = 0; i < test_count; i++) {
        TCase *group = tcase_create(tests[i].test->name); /* so that CK_RUN_CASE picks one test */
        tcase_set_timeout(group, 60);
        tcase_add_checked_fixture(group, NULL, remove_scratch);
        tcase_add_checked_fixture(group, before, after);
        tcase_add_loop_test(group, tests[i].test, 0, tests[i].count);
        suite_add_tcase(suite, group);
    }
    return suite;
}

void ensure_equal(uint64_t found, uint64_t expected, const char *what, const char *file, int line) {
    if (found != expected)
        ck_abort_msg("%s:%d: %s is %" PRIu64 ", not %" PRIu64 "; the last error is: %s", file, line,
                     what, found, expected, gputime_last_error());
}

void run_in_a_child(void (*run)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(0);
    }
    int status;
    ENSURE(waitpid(child, &status, 0) == child);
    ENSURE_EQUAL((uint64_t)status, 0);
}

static bool has_path(const gputime_row *row, const char *path) {
    for (size_t i = 0; i < row->depth; i++) {
        size_t length = strlen(row->path[i]);
        if (strncmp(path, row->path[i], length) || path[length] != (i + 1 < row->depth ? '/' : 0))
            return false;
        path += length + 1;
    }
    return true;
}

int add_row(void *user, const gputime_row *row) {
    row_sum *sum = user;
    if (sum->path && !has_path(row, sum->path))
        return 0;
    sum->rows++;
    sum->open += row->open;
    sum->stats.count += row->stats->count;
    sum->stats.pending += row->stats->pending;
    sum->stats.dropped += row->stats->dropped;
    sum->stats.total_ns += row->stats->total_ns;
    sum->stats.skipped += row->stats->skipped;
    sum->stats.estimated_total_ns += row->stats->estimated_total_ns;
    sum->stats.work += row->stats->work;
    for (size_t i = 0; i < GPUTIME_DROP_SLOTS; i++)
        sum->stats.drops[i] += row->stats->drops[i];
    return 0;
}

row_sum sum_of(const char *path) {
    row_sum sum = {.path = path};
    ENSURE_OK(gputime_walk(add_row, &sum));
    return sum;
}

char *report_text(gputime_format format) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    ENSURE_OK(gputime_report(file, format));
    fclose(file);
    return text;
}

json_t *report_json(void) {
    char *text = report_text(GPUTIME_JSON);
    json_error_t error;
    json_t *report = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!report)
        ck_abort_msg("the report is not JSON: %s", error.text);
    free(text);
    return report;
}

uint64_t integer_at(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}
