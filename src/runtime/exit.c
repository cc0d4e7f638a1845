/* What a process writes without being called: its traces and the report at exit. */
#include "core/error.h"
#include "platform/clock.h"
#include "platform/library.h"
#include "platform/lock.h"
#include "report/internal.h"
#include "runtime/run.h"
#include "runtime/start.h"
#include "runtime/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { EXIT_WAIT_MS = 2000, STUCK_SECONDS = 8, SECOND_NS = 1000 * 1000 * 1000 };

/* A file to write. It is asked for only while `generation` is this process's, so that a forked
 * child leaves its parent's files alone. */
typedef struct output {
    unsigned generation;
    char file[PATH_MAX];
    gti_trace *trace; /* NULL in a trace that waits for its first slice, or could not start */
    uint64_t zero_ns;
    int error; /* of a trace: why it could not start; of a report: what has been said already */
} output;

enum { USER, RUN, OWNERS };

/* Guards all but `saving`. The sink takes it under the core's locks, so nothing may call the pool
 * or raise an error while holding it. */
static gti_lock lock = {.level = GTI_LEVEL_OUTPUT};
static output reports[OWNERS], traces[OWNERS];
static uint64_t zero_ns;
static void (*before_exit)(void);
static char run_folder[PATH_MAX];
static uint64_t run_zero_ns; /* 0 unless `gputime run` wants a trace */

/* Held across a save for `gputime run`, so that a partial report cannot replace the last one. */
static gti_lock saving = {.level = GTI_LEVEL_SAVING + 2};

static bool is_wanted(const output *wish) {
    return wish->generation == gti_generation;
}

static bool any_wanted(const output wishes[static OWNERS]) {
    return is_wanted(&wishes[USER]) || is_wanted(&wishes[RUN]);
}

static const char *stream_or_file(const char *name) {
    if (strcmp(name, "stdout") == 0)
        return "/dev/stdout";
    return strcmp(name, "stderr") == 0 ? "/dev/stderr" : name;
}

/* ---- Reports ---- */

/* With `insist`, a missing folder is reported but the wish stays: the program may yet make it. */
static gputime_status want_report(const char *destination, bool insist,
                                  char message[static GTI_MESSAGE_SIZE]) {
    output wish = {.generation = destination ? gti_generation : 0};
    if (destination && strcmp(destination, "stderr") != 0) {
        char file[PATH_MAX];
        gputime_status status = gti_expand_or_explain(stream_or_file(destination), file, message);
        if (status != GPUTIME_OK)
            return status;
        int error = gti_make_absolute(file);
        if (!error)
            error = gti_claim_name(file, &(unsigned){1}, wish.file);
        wish.error = error ? error : gti_check_replaceable(wish.file);
        if (wish.error)
            gti_file_failure(message, "report", file, wish.error);
        if (error || (wish.error && !insist))
            return GPUTIME_ERROR_IO;
    }
    reports[USER] = wish;
    return wish.error ? GPUTIME_ERROR_IO : GPUTIME_OK;
}

/* ---- Traces ---- */

/* Also steps aside for another process, such as a parent with the same environment. */
static int open_trace_file(output *wish, int *descriptor) {
    char first[PATH_MAX];
    stpcpy(first, wish->file);
    for (unsigned copy = 1;; copy++) {
        int error = gti_claim_name(first, &copy, wish->file);
        if (error)
            return error;
        bool is_stream = gti_is_stream(wish->file);
        *descriptor = gti_open_output(wish->file, is_stream ? O_APPEND : O_CREAT);
        if (*descriptor < 0 || is_stream)
            return *descriptor < 0 ? errno : 0;
        bool taken = flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!taken && ftruncate(*descriptor, 0) == 0)
            return 0;
        error = errno;
        close(*descriptor);
        if (!taken)
            return error;
    }
}

static int close_trace(output *wish) {
    if (!is_wanted(wish))
        return 0; /* a parent's may have been in use at the fork, and is left as it is */
    int error = wish->trace ? gti_trace_close(wish->trace) : wish->error;
    wish->trace = NULL;
    wish->generation = 0;
    return error;
}

static void open_trace(output *wish) {
    int descriptor = -1;
    wish->error = open_trace_file(wish, &descriptor);
    if (wish->error)
        return;
    wish->trace = gti_trace_create(descriptor, wish->zero_ns, gti_own_copy());
    wish->error = wish->trace ? gti_trace_flush(wish->trace) : ENOMEM;
}

static void hear_slice(const gti_slice *slice) {
    gti_acquire(&lock);
    for (output *wish = traces; wish < traces + OWNERS; wish++) {
        if (is_wanted(wish) && !wish->trace && !wish->error)
            open_trace(wish);
        if (is_wanted(wish) && wish->trace)
            gti_trace_add(wish->trace, slice);
    }
    gti_release(&lock);
}

/* Call without the lock. The loop settles a race between two callers. */
static void update_sink(void) {
    for (int set = -1;;) {
        gti_acquire(&lock);
        bool wanted = any_wanted(traces);
        gti_release(&lock);
        if (set == wanted)
            return;
        gti_pool_set_sink(wanted ? hear_slice : NULL);
        set = wanted;
    }
}

/* Unless `now`, the file is made only if a slice comes. */
static gputime_status want_trace(const char *pattern, bool now,
                                 char message[static GTI_MESSAGE_SIZE]) {
    output *wish = &traces[USER];
    *wish = (output){.zero_ns = zero_ns};
    gputime_status status = gti_expand_or_explain(stream_or_file(pattern), wish->file, message);
    if (status != GPUTIME_OK)
        return status;
    wish->generation = gti_generation;
    wish->error = gti_make_absolute(wish->file);
    if (!wish->error && now)
        open_trace(wish);
    if (!wish->error)
        return GPUTIME_OK;
    gti_file_failure(message, "trace", wish->file, wish->error);
    close_trace(wish);
    return wish->error == ENOMEM ? GPUTIME_ERROR_MEMORY : GPUTIME_ERROR_IO;
}

static gputime_status end_trace(output *wish, char message[static GTI_MESSAGE_SIZE]) {
    int error = close_trace(wish);
    if (error)
        gti_file_failure(message, "trace", wish->file, error);
    return error ? GPUTIME_ERROR_IO : GPUTIME_OK;
}

gputime_status gputime_set_trace(const char *file) {
    gti_start();
    char ended[GTI_MESSAGE_SIZE];
    char started[GTI_MESSAGE_SIZE];
    gti_acquire(&lock);
    gputime_status old = end_trace(&traces[USER], ended);
    gputime_status new = file ? want_trace(file, true, started) : GPUTIME_OK;
    gti_release(&lock);
    update_sink();
    if (old != GPUTIME_OK)
        gti_raise(old, "%s", ended);
    return new == GPUTIME_OK ? old : gti_raise(new, "%s", started);
}

gputime_status gputime_set_exit_report(const char *destination) {
    gti_start();
    char message[GTI_MESSAGE_SIZE];
    gti_acquire(&lock);
    gputime_status status = want_report(destination, false, message);
    gti_release(&lock);
    return status == GPUTIME_OK ? status : gti_raise(status, "%s", message);
}

/* ---- gputime run ---- */

/* The clock tells apart the programs that one process id runs in turn. */
static void want_run_files(void) {
    if (!*run_folder)
        return;
    char stem[GTI_CELL_SIZE];
    gti_print(stem, sizeof stem, "%d-%" PRIx64 "-%u", (int)getpid(), gti_now(), gti_own_copy());
    reports[RUN] = (output){.generation = gti_generation};
    gti_print(reports[RUN].file, PATH_MAX, "%s/%s.json", run_folder, stem);
    traces[RUN] = (output){.generation = run_zero_ns ? gti_generation : 0, .zero_ns = run_zero_ns};
    gti_print(traces[RUN].file, PATH_MAX, "%s/%s.trace", run_folder, stem);
}

static output run_report(void) {
    gti_acquire(&lock);
    output report = reports[RUN];
    gti_release(&lock);
    return report;
}

/* The snapshot may call the error handler, which may exit, so it is taken outside `saving`. */
static gputime_status save_partial_report(void) {
    output report = run_report();
    if (!is_wanted(&report))
        return GPUTIME_OK;
    gti_tree snapshot = {0};
    gputime_status status = gti_pool_snapshot(&snapshot, false);
    gti_acquire(&saving);
    report = run_report();
    bool wanted = status == GPUTIME_OK && is_wanted(&report);
    int error = wanted ? gti_save_snapshot(report.file, &snapshot, true) : 0;
    gti_release(&saving);
    gti_tree_free(&snapshot);
    return error ? gti_raise_unsaved(report.file, error) : status;
}

gputime_status gti_run_save(void) {
    gti_start();
    gputime_status status = save_partial_report();
    gti_acquire(&lock);
    for (output *wish = traces; wish < traces + OWNERS; wish++)
        if (is_wanted(wish) && wish->trace)
            gti_trace_flush(wish->trace);
    gti_release(&lock);
    return status;
}

void gti_run_adopt_child(void) {
    gti_start();
    gti_acquire(&lock);
    bool inherited = reports[RUN].generation != 0 && !is_wanted(&reports[RUN]);
    if (inherited)
        want_run_files();
    gti_release(&lock);
    if (inherited) {
        gputime_reset_all();
        update_sink();
    }
}

void gti_run_before_exit(void (*collect)(void)) {
    gti_acquire(&lock);
    before_exit = collect;
    gti_release(&lock);
}

/* ---- Start and exit ---- */

static void write_exit_report(const output *wish, const gti_tree *snapshot) {
    sigset_t before = gti_hold_write_signals();
    int error = gti_save_snapshot(wish->file, snapshot, false);
    gti_release_write_signals(&before, error);
    char message[GTI_MESSAGE_SIZE];
    if (error && error != wish->error)
        gti_warn("",
                 gti_file_failure(message, "report", *wish->file ? wish->file : "stderr", error));
}

static void write_exit_reports(void) {
    gti_tree snapshot = {0};
    gputime_status status = gti_pool_snapshot(&snapshot, false);
    bool switched_off = snapshot.count == 0 && !gputime_is_enabled();
    gti_acquire(&saving);
    for (size_t owner = 0; owner < OWNERS; owner++) {
        gti_acquire(&lock);
        output wish = reports[owner];
        reports[owner].generation = 0;
        gti_release(&lock);
        if (is_wanted(&wish) && status != GPUTIME_OK)
            gti_warn("", "cannot write the report: out of memory");
        else if (is_wanted(&wish) && (owner == RUN || !switched_off))
            write_exit_report(&wish, &snapshot);
    }
    gti_release(&saving);
    gti_tree_free(&snapshot);
}

static void collect_everything(void) {
    gti_acquire(&lock);
    void (*collect)(void) = is_wanted(&reports[RUN]) ? before_exit : NULL;
    gti_release(&lock);
    if (collect)
        collect();
    gti_pool_finish(EXIT_WAIT_MS);
}

static void write_everything(void) {
    gti_acquire(&lock);
    bool reporting = any_wanted(reports);
    gti_release(&lock);
    if (reporting)
        write_exit_reports();
    for (size_t owner = 0; owner < OWNERS; owner++) {
        char message[GTI_MESSAGE_SIZE];
        gti_acquire(&lock);
        gputime_status status = end_trace(&traces[owner], message);
        gti_release(&lock);
        if (status != GPUTIME_OK)
            gti_warn("", message);
    }
}

/* Registered several times. The first call leaves nothing wanted, so the others do nothing. */
static void finish(void) {
    gti_acquire(&lock);
    bool wanted = any_wanted(reports) || any_wanted(traces);
    gti_release(&lock);
    static bool stuck;
    if (!wanted || stuck)
        return;
    /* This thread's thread_local objects are destroyed already, and Oclgrind's calls use one. It
     * may also hold a driver's lock for good, if a signal handler exits. */
    stuck = !gti_run_on_new_thread(collect_everything, STUCK_SECONDS);
    if (stuck)
        gti_warn(
            "",
            "no report at exit: a driver is stuck, perhaps in a call that the exit interrupted");
    else
        gti_run_on_new_thread(write_everything, 0);
}

void gti_register_exit(void) {
    gti_setup_begin();
    (void)atexit(finish);
    gti_setup_end();
}

bool gti_on_first_use(void) {
    int saved = errno;
    bool enabled = gti_starts_enabled();
    const char *report = gti_file_setting("GPUTIME_REPORT");
    const char *trace = gti_file_setting("GPUTIME_TRACE");
    const char *folder = gti_setting(GTI_RUN_DIR);
    const char *run_trace = gti_setting(GTI_RUN_TRACE);
    char message[GTI_MESSAGE_SIZE];

    gti_acquire(&lock);
    /* Small times stay exact in a reader's doubles. The margin is for a device's clock. */
    uint64_t seconds = gti_now() / SECOND_NS;
    zero_ns = (seconds - (seconds > 0)) * SECOND_NS;
    if (report && want_report(report, true, message) != GPUTIME_OK)
        gti_warn("GPUTIME_REPORT", message);
    if (trace && want_trace(trace, enabled, message) != GPUTIME_OK)
        gti_warn("GPUTIME_TRACE", message);
    gti_print(run_folder, sizeof run_folder, "%s", folder ? folder : "");
    run_zero_ns = run_trace ? strtoull(run_trace, NULL, 10) : 0;
    want_run_files();
    if (*run_folder) /* so that the command knows what it lacks if the process ends suddenly */
        gti_save_snapshot(reports[RUN].file, &(gti_tree){0}, true);
    gti_release(&lock);

    update_sink();
    gti_pin_library();
    gti_register_exit();
    errno = saved;
    return enabled;
}
