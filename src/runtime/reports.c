/* Reports and walks of the pool. */
#include "core/error.h"
#include "core/pool.h"
#include "report/internal.h"
#include "runtime/run.h"
#include "runtime/start.h"

#include <errno.h>
#include <stdatomic.h>

int gti_write_report(FILE *file, const gti_report *report, gputime_format format) {
    gti_out out = {.file = file};
    flockfile(file); /* so that two threads' reports do not mingle */
    if (format == GPUTIME_JSON)
        gti_put_json_report(&out, report);
    else if (format == GPUTIME_CSV)
        gti_put_csv_report(&out, report);
    else
        gti_put_overview(&out, report);
    int error = gti_out_finish(&out);
    funlockfile(file);
    return error;
}

typedef struct saving {
    const gti_report *report;
    gputime_format format;
} saving;

static int write_saving(FILE *file, const void *user) {
    const saving *job = user;
    return gti_write_report(file, job->report, job->format);
}

int gti_save_report(const char *file, const gti_report *report) {
    return gti_replace_file(file, write_saving, &(saving){report, gti_format_of(file)});
}

static gputime_status status_of(int error) {
    return error == ENOMEM ? GPUTIME_ERROR_MEMORY : GPUTIME_ERROR_IO;
}

/* What was taken goes back unless it was delivered. */
static void end_snapshot(gti_tree *snapshot, bool taken, bool delivered) {
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (taken && !delivered)
        gti_pool_restore(snapshot);
    else if (taken && !atomic_flag_test_and_set(&noted))
        gti_run_note(
            "what the program took with gputime_take_report or gputime_take_walk is missing");
    gti_tree_free(snapshot);
}

static gputime_status report_to(FILE *file, gputime_format format, bool take) {
    if (!file)
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "the report's FILE is NULL");
    if (format != GPUTIME_TABLE && format != GPUTIME_JSON && format != GPUTIME_CSV)
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "unknown report format %d", (int)format);
    gti_start();
    gti_tree snapshot = {0};
    gputime_status status = gti_pool_snapshot(&snapshot, take);
    char host[GTI_HOST_SIZE];
    gti_report report = {.tree = &snapshot, .origin = gti_own_origin(host)};
    int error = status == GPUTIME_OK ? gti_write_report(file, &report, format) : 0;
    end_snapshot(&snapshot, take, !error);
    if (error)
        return gti_raise(status_of(error), "cannot write the report: %s", strerror(error));
    return status;
}

gputime_status gputime_report(FILE *file, gputime_format format) {
    return report_to(file, format, false);
}

gputime_status gputime_take_report(FILE *file, gputime_format format) {
    return report_to(file, format, true);
}

int gti_save_snapshot(const char *file, const gti_tree *snapshot, bool partial) {
    char host[GTI_HOST_SIZE];
    gti_report report = {.tree = snapshot, .origin = gti_own_origin(host)};
    report.origin.partial = partial;
    return *file ? gti_save_report(file, &report)
                 : gti_write_report(stderr, &report, GPUTIME_TABLE);
}

gputime_status gti_raise_unsaved(const char *file, int error) {
    char message[GTI_MESSAGE_SIZE];
    return gti_raise(status_of(error), "%s", gti_file_failure(message, "report", file, error));
}

gputime_status gputime_save_report(const char *file) {
    if (!file)
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "the report's file name is NULL");
    char name[PATH_MAX];
    char message[GTI_MESSAGE_SIZE];
    gputime_status status = gti_expand_or_explain(file, name, message);
    if (status != GPUTIME_OK)
        return gti_raise(status, "%s", message);
    gti_start();
    gti_tree snapshot = {0};
    status = gti_pool_snapshot(&snapshot, false);
    int error = status == GPUTIME_OK ? gti_save_snapshot(name, &snapshot, false) : 0;
    gti_tree_free(&snapshot);
    return error ? gti_raise_unsaved(name, error) : status;
}

static int visit_node(const gti_node *node, gputime_visitor visitor, void *user) {
    const char *path[GTI_MAX_DEPTH];
    gti_node_path(node, path);
    int verdict = 0;
    for (const gti_row *row = node->rows; row && !verdict; row = row->next) {
        gputime_stats stats = GPUTIME_STATS_INIT;
        gti_tally_stats(&row->tally, &stats);
        stats.pending = row->pending;
        verdict = visitor(user, &(gputime_row){.size = sizeof(gputime_row),
                                               .path = path,
                                               .depth = node->depth,
                                               .api = row->key.api,
                                               .measure = row->key.measure,
                                               .device = row->key.device,
                                               .device_index = row->key.device_index,
                                               .open = row->open,
                                               .stats = &stats});
    }
    return verdict;
}

static gputime_status walk(gputime_visitor visitor, void *user, bool take) {
    if (!visitor)
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "the visitor is NULL");
    gti_start();
    gti_tree snapshot = {0};
    gputime_status status = gti_pool_snapshot(&snapshot, take);
    int verdict = 0;
    for (const gti_node *node = snapshot.first_top; node && status == GPUTIME_OK && !verdict;
         node = gti_node_next(node))
        verdict = visit_node(node, visitor, user);
    end_snapshot(&snapshot, take, !verdict);
    if (verdict)
        return gti_raise(GPUTIME_ERROR_CALLBACK, "the visitor ended the walk with %d", verdict);
    return status;
}

gputime_status gputime_walk(gputime_visitor visitor, void *user) {
    return walk(visitor, user, false);
}

gputime_status gputime_take_walk(gputime_visitor visitor, void *user) {
    return walk(visitor, user, true);
}
