/* The order of things at exit. */
#include "runtime/exit.h"

#include "core/pool.h"
#include "core/ranges.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/run.h"
#include "runtime/saver.h"
#include "runtime/tracing.h"

#include <stdlib.h>
#include <unistd.h>

enum { EXIT_WAIT_MS = 2000 };
#define STUCK_NS UINT64_C(8000000000)

/* An error handler may call exit again, and a later handler may ask for more, so each call of the
 * exit handler has one of these. Its thread may outlive the call. */
typedef struct ending {
    bool reports;
    atomic_int stage;
} ending;
enum { COLLECTING, WRITING, DONE, ABANDONED };

static void end_trace(gti_trace_kind kind, void (*tell)(const char *)) {
    char message[GTI_MESSAGE_SIZE];
    if (gti_end_trace(kind, message) != GPUTIME_OK)
        tell(message);
}

static void warn(const char *message) {
    gti_warn("%s", message);
}

static void collect_and_write(ending *end) {
    gti_run_finish_sources();
    gti_pool_finish(EXIT_WAIT_MS);
    int stage = COLLECTING;
    if (!atomic_compare_exchange_strong(&end->stage, &stage, WRITING))
        return;
    gti_tree snapshot = {0};
    bool saves = end->reports || gti_run_is_open();
    bool taken = saves && gti_pool_snapshot(&snapshot, false) == GPUTIME_OK;
    end_trace(GTI_USERS_TRACE, warn);
    end_trace(GTI_RUNS_TRACE, gti_run_loss);
    if (taken && end->reports)
        gti_write_exit_report(&snapshot);
    if (taken)
        gti_run_save(&snapshot, true);
    else if (saves)
        gti_run_loss("cannot write the report: out of memory");
    gti_tree_free(&snapshot);
    atomic_store(&end->stage, DONE);
}

/* It must not end. If the exit came from the last thread's end, glibc would call exit again. */
static void *end_and_stay(void *end) {
    collect_and_write(end);
    for (;;)
        pause();
    return NULL;
}

/* Registered several times. The first call leaves nothing wanted, so the others do nothing. The
 * work needs a new thread: this one's thread_local objects are destroyed already, and Oclgrind's
 * calls use one. It may also hold a driver's lock for good, if a signal handler exits. */
void gti_finish(void) {
    GTI_DEFER_CANCELLATION;
    static atomic_bool stuck;
    bool reports = !stuck && gti_exit_report_is_due(true);
    if (stuck || !(reports || gti_is_tracing() || gti_run_is_open()))
        return;
    ending *end = calloc(1, sizeof *end);
    pthread_t thread;
    gti_stop_saving();
    gti_ranges_catch_up();
    if (end)
        end->reports = reports;
    if (!end || !gti_start_thread(&thread, end_and_stay, end)) {
        collect_and_write(&(ending){.reports = reports});
        free(end);
        return;
    }
    pthread_detach(thread);
    for (uint64_t began = gti_now(); end->stage < DONE; gti_back_off(gti_now() - began))
        if (gti_now() - began > STUCK_NS)
            stuck = atomic_compare_exchange_strong(&end->stage, &(int){COLLECTING}, ABANDONED);
    if (stuck)
        gti_warn(
            "no report at exit: a driver is stuck, perhaps in a call that the exit interrupted");
    else
        free(end);
}

void gti_register_exit(void) {
    gti_setup_begin();
    (void)atexit(gti_finish);
    gti_setup_end();
}
