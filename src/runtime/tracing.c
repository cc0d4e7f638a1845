#include "runtime/tracing.h"

#include "platform/clock.h"
#include "platform/file.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/run.h"
#include "runtime/trace_file.h"
#include "runtime/trace_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { SECOND_NS = 1000 * 1000 * 1000 };

/* It is wanted only while `generation` is this process's: a forked child leaves its parent's as it
 * is, since that may have been in use at the fork. */
typedef struct wish {
    unsigned generation;
    char *file;
    uint64_t zero_ns;
    gti_trace *trace; /* NULL while it waits for its first slice, or if it could not start */
    int error;        /* why not */
} wish;

/* The sink takes it under the core's locks, so its holder neither calls the pool nor raises. */
static gti_lock lock = {.level = GTI_LEVEL_OUTPUT};
static wish wishes[GTI_TRACE_KINDS];
static atomic_uint tracing_in; /* the user's wish, for an exit that interrupts the lock's holder */
static uint64_t loaded_ns;
static _Atomic uint64_t limit = GTI_DEFAULT_TRACE_LIMIT;

/* Small times stay exact in a reader's doubles. The margin is for a device's clock. */
__attribute__((constructor(101))) static void choose_time_zero(void) {
    uint64_t seconds = gti_now() / SECOND_NS;
    loaded_ns = (seconds - (seconds > 0)) * SECOND_NS;
}

static bool is_wanted(const wish *each) {
    return each->generation == gti_generation;
}

/* Also steps aside for another process, such as a parent with the same environment. */
static int open_file(char **file) {
    int standard = gti_standard_descriptor(*file);
    if (standard >= 0)
        return fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (gti_is_stream(*file))
        return gti_open(*file, O_WRONLY);
    for (unsigned number = 1;; number++) {
        char *name = gti_claim_file(*file, GTI_TRACE, &number);
        int descriptor = name ? gti_open(name, O_WRONLY | O_CREAT) : -1;
        bool taken = descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) && errno == EAGAIN;
        if (descriptor >= 0 && !taken && ftruncate(descriptor, 0) == 0) {
            free(*file);
            *file = name;
            return descriptor;
        }
        if (descriptor >= 0)
            close(descriptor);
        free(name);
        if (!taken)
            return -1;
    }
}

GTI_RARE static void open_trace(wish *each) {
    GTI_DEFER_CANCELLATION;
    int programs_errno = errno;
    if (each == &wishes[GTI_RUNS_TRACE])
        *each = (wish){gti_generation, gti_run_file(".trace"), each->zero_ns, NULL, 0};
    int descriptor = each->file ? open_file(&each->file) : -1;
    if (descriptor >= 0)
        each->trace = gti_trace_create(descriptor, each->file, each->zero_ns, gti_own_copy());
    each->error = each->trace ? gti_trace_flush(each->trace) : descriptor < 0 ? errno : ENOMEM;
    errno = programs_errno;
}

static void hear_slice(const gti_slice *slice) {
    gti_acquire(&lock);
    wish *runs = &wishes[GTI_RUNS_TRACE];
    if (runs->generation && !is_wanted(runs))
        open_trace(runs);
    for (wish *each = wishes; each < wishes + GTI_TRACE_KINDS; each++) {
        if (is_wanted(each) && !each->trace && !each->error)
            open_trace(each);
        if (is_wanted(each) && each->trace)
            gti_trace_add(each->trace, slice, limit);
    }
    const wish *users = &wishes[GTI_USERS_TRACE];
    if (!runs->generation && is_wanted(users) && users->trace && gti_trace_stopped_at(users->trace))
        gti_pool_set_sink(NULL); /* so that threads no longer share this lock */
    gti_release(&lock);
}

static void update_sink_and_release(void) {
    tracing_in = wishes[GTI_USERS_TRACE].generation;
    gti_pool_set_sink(gti_is_tracing() || wishes[GTI_RUNS_TRACE].generation ? hear_slice : NULL);
    gti_release(&lock);
}

static void explain_stop(char message[static GTI_MESSAGE_SIZE], const char *file, uint64_t bytes) {
    char quoted[GTI_MESSAGE_SIZE / 2];
    char cell[GTI_CELL_SIZE];
    gti_print(message, GTI_MESSAGE_SIZE,
              "the trace \"%s\" stopped at its limit of %s; " GTI_TRACE_LIMIT " sets another",
              gti_quote(quoted, sizeof quoted, file), gti_format_limit(cell, bytes));
}

/* The command tells of a run's trace that stopped. */
static gputime_status end(wish *each, char message[static GTI_MESSAGE_SIZE]) {
    int error = 0;
    uint64_t stopped_at = 0;
    if (is_wanted(each)) {
        if (each->trace && each == &wishes[GTI_USERS_TRACE])
            stopped_at = gti_trace_stopped_at(each->trace);
        if (stopped_at)
            explain_stop(message, each->file, stopped_at);
        error = each->trace ? gti_trace_close(each->trace) : each->error;
        if (error)
            gti_file_failure(message, GTI_TRACE, each->file ? each->file : "", error);
        free(each->file);
        *each = (wish){0};
    }
    each->generation = 0;
    if (error)
        return gti_status_of(error);
    return stopped_at ? GPUTIME_ERROR_LIMIT : GPUTIME_OK;
}

gputime_status gti_want_trace(const char *pattern, bool now,
                              char message[static GTI_MESSAGE_SIZE]) {
    char *file = NULL;
    gputime_status status = gti_resolve(pattern, GTI_TRACE, &file, message);
    if (status != GPUTIME_OK)
        return status;
    gti_acquire(&lock);
    wish *users = &wishes[GTI_USERS_TRACE];
    end(users, message); /* one that another thread has just started */
    *users = (wish){.generation = gti_generation, .file = file, .zero_ns = loaded_ns};
    if (now)
        open_trace(users);
    if (users->error)
        status = end(users, message);
    update_sink_and_release();
    return status;
}

void gti_want_runs_trace(uint64_t zero_ns) {
    gti_acquire(&lock);
    wishes[GTI_RUNS_TRACE] = (wish){.generation = gti_generation, .zero_ns = zero_ns};
    update_sink_and_release();
}

void gti_set_trace_limit(uint64_t bytes) {
    limit = bytes;
}

void gti_restart_runs_trace(void) {
    gti_acquire(&lock);
    wish *runs = &wishes[GTI_RUNS_TRACE];
    if (is_wanted(runs) && runs->trace) {
        gti_trace_close(runs->trace);
        unlink(runs->file);
        free(runs->file);
        *runs = (wish){.generation = gti_generation, .zero_ns = runs->zero_ns};
    }
    gti_release(&lock);
}

bool gti_is_tracing(void) {
    return tracing_in == gti_generation;
}

void gti_flush_traces(void) {
    gti_acquire(&lock);
    for (wish *each = wishes; each < wishes + GTI_TRACE_KINDS; each++)
        if (is_wanted(each) && each->trace)
            gti_trace_flush(each->trace);
    gti_release(&lock);
}

gputime_status gti_end_trace(gti_trace_kind kind, char message[static GTI_MESSAGE_SIZE]) {
    gti_acquire(&lock);
    gputime_status status = end(&wishes[kind], message);
    update_sink_and_release();
    return status;
}
