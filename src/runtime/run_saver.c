/* The thread that saves an intercepted process's rows as it goes, for `gputime run`. */
#include "core/interception.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/run.h"
#include "runtime/skip.h"
#include "runtime/start.h"
#include "runtime/tracing.h"

#include <errno.h>
#include <time.h>

/* Saves come quickly at first, for short processes that end with _exit or exec. */
enum { FIRST_PAUSE_NS = 50000000, PAUSE_NS = 1000000000, PAUSES_PER_SAVE = 20 };

static gti_lock joining = {.level = GTI_LEVEL_LEAF};
static _Atomic(gti_source *) sources;

/* Generations. No lock is held across a save, because the program's error handler may run in it. */
static atomic_uint started_in, collecting_in, stopped_in, finished_in;
static _Thread_local bool is_saver;

static bool save(void) {
    collecting_in = gti_generation;
    bool goes_on = stopped_in != gti_generation;
    if (goes_on)
        gti_skip_if_due();
    for (gti_source *source = sources; goes_on && source; source = source->next)
        source->collect();
    gti_tree snapshot = {0};
    bool taken = goes_on && gti_pool_snapshot(&snapshot, false) == GPUTIME_OK;
    collecting_in = 0;
    if (taken)
        gti_run_save(&snapshot, false);
    gti_tree_free(&snapshot);
    gti_flush_traces();
    return goes_on;
}

/* It ends early for a cut. */
static void pause_for(uint64_t pause_ns) {
    uint64_t now = gti_now();
    uint64_t due_ns = gti_skip_due_ns();
    if (due_ns < now + pause_ns)
        pause_ns = due_ns > now ? due_ns - now : 0;
    nanosleep(&(struct timespec){(time_t)(pause_ns / PAUSE_NS), (long)(pause_ns % PAUSE_NS)}, NULL);
}

/* As the last thread it ends, and with it the process. */
static void *keep_saving(void *unused) {
    is_saver = true;
    pthread_setname_np(pthread_self(), "gputime");
    for (uint64_t pause_ns = FIRST_PAUSE_NS;;) {
        pause_for(pause_ns);
        uint64_t began = gti_now();
        if (gti_is_last_thread() || !save())
            return unused;
        uint64_t least_ns = (gti_now() - began) * PAUSES_PER_SAVE;
        pause_ns = 2 * pause_ns < PAUSE_NS ? 2 * pause_ns : PAUSE_NS;
        if (pause_ns < least_ns)
            pause_ns = least_ns < 5ULL * PAUSE_NS ? least_ns : 5ULL * PAUSE_NS;
    }
}

void gti_run_stop_saving(void) {
    stopped_in = gti_generation;
    if (is_saver) /* an error handler exits from inside a save */
        collecting_in = 0;
}

/* The exit must not pull the driver from under a save, unless a handler keeps that from ending. */
void gti_run_finish_sources(void) {
    if (started_in != gti_generation ||
        atomic_exchange(&finished_in, gti_generation) == gti_generation)
        return;
    uint64_t began = gti_now();
    while (collecting_in == gti_generation && gti_now() - began < 2ULL * PAUSE_NS)
        gti_back_off(gti_now() - began);
    for (gti_source *source = sources; source; source = source->next)
        source->finish();
}

void gti_run_start_saving(void) {
    if (atomic_exchange(&started_in, gti_generation) == gti_generation)
        return;
    if (!gti_pool_is_enabled())
        gti_intercepted_note("a process", "GPUTIME=off or gputime_set_enabled had switched it off");
    gti_skip_if_due();
    gti_run_save(&(gti_tree){0}, false); /* the command must know of a child that dies at once */
    pthread_t thread;                    /* without it, the report at exit still comes */
    if (gti_start_thread(&thread, keep_saving, NULL))
        pthread_detach(thread);
}

static void join(gti_source *source) {
    GTI_DEFER_CANCELLATION;
    int programs_errno = errno;
    gti_start();
    gti_acquire(&joining);
    if (!source->joined) {
        source->joined = true;
        source->next = sources;
        sources = source;
    }
    gti_release(&joining);
    gti_run_start_saving();
    errno = programs_errno;
}

__attribute__((constructor(102))) static void offer_saving(void) {
    static const gti_saver saver = {join, gti_run_note};
    if (gti_setting(GTI_RUN_DIR))
        gti_set_saver(&saver);
}
