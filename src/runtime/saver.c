#include "runtime/saver.h"

#include "core/interception.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "platform/process.h"
#include "runtime/exit.h"
#include "runtime/run.h"
#include "runtime/skip.h"
#include "runtime/start.h"
#include "runtime/tracing.h"

#include <errno.h>
#include <time.h>

/* A run's saves come quickly at first, for short processes that end with _exit or exec. */
enum { FIRST_PAUSE_NS = 50000000, SECOND_NS = 1000000000, PAUSES_PER_SAVE = 20 };

/* Nothing wakes the thread, so it looks this often for a change of plan. */
enum { LONGEST_NAP_NS = 100000000 };

static gti_lock joining = {.level = GTI_LEVEL_LEAF};
static _Atomic(gti_source *) sources;

/* Generations. No lock is held across a save, because the program's error handler may run in it. */
static atomic_uint thread_in, run_in, collecting_in, stopped_in, finished_in;
static _Thread_local bool is_saver;

atomic_bool gti_saver_is_owed;
static atomic_bool expects_file;
static _Atomic uint64_t interval, report_due_ns, run_due_ns;

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t greater(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static bool collect(gti_tree *snapshot) {
    collecting_in = gti_generation;
    bool goes_on = stopped_in != gti_generation;
    if (goes_on)
        gti_skip_if_due();
    for (gti_source *source = sources; goes_on && source; source = source->next)
        source->collect();
    bool taken = goes_on && gti_pool_snapshot(snapshot, false) == GPUTIME_OK;
    collecting_in = 0;
    return taken;
}

static void save_for_run(uint64_t *pause_ns) {
    uint64_t began = gti_now();
    gti_tree snapshot = {0};
    if (collect(&snapshot))
        gti_run_save(&snapshot, false);
    gti_tree_free(&snapshot);
    gti_flush_traces();
    uint64_t least_ns = lesser((gti_now() - began) * PAUSES_PER_SAVE, 5ULL * SECOND_NS);
    *pause_ns = greater(lesser(2 * *pause_ns, SECOND_NS), least_ns);
    run_due_ns = gti_now() + *pause_ns;
}

/* A snapshot holds timers' locks, so the thread rests for at least as long as one took. */
static void save_report(void) {
    uint64_t due_ns = report_due_ns;
    uint64_t began = gti_now();
    if (atomic_exchange(&expects_file, false) && !gti_has_exit_report())
        gti_warn("GPUTIME_INTERVAL: there is no report to write; name one in GPUTIME_REPORT");
    gti_tree snapshot = {0};
    bool taken = gti_exit_report_is_due(false) && collect(&snapshot);
    uint64_t took_ns = gti_now() - began;
    if (taken)
        gti_write_periodic_report(&snapshot);
    gti_tree_free(&snapshot);
    atomic_compare_exchange_strong(&report_due_ns, &due_ns, began + greater(interval, 2 * took_ns));
}

static uint64_t next_for_run(void) {
    return run_in == gti_generation ? lesser(run_due_ns, gti_skip_due_ns()) : UINT64_MAX;
}

static uint64_t next_report(void) {
    return interval ? report_due_ns : UINT64_MAX;
}

/* Once only such threads are left they end, and with them the process. */
static void *keep_saving(void *unused) {
    static const char name[] = "gputime saver";
    is_saver = true;
    pthread_setname_np(pthread_self(), name);
    uint64_t pause_ns = FIRST_PAUSE_NS;
    uint64_t looked_ns = 0;
    while (stopped_in != gti_generation) {
        uint64_t now = gti_now();
        uint64_t due_ns = lesser(lesser(next_for_run(), next_report()), now + LONGEST_NAP_NS);
        if (due_ns > now)
            nanosleep(&(struct timespec){.tv_nsec = (long)(due_ns - now)}, NULL);
        now = gti_now();
        if (now - looked_ns > SECOND_NS / 2) {
            looked_ns = now;
            if (gti_only_threads_named(name))
                break;
        }
        if (now >= next_for_run())
            save_for_run(&pause_ns);
        if (now >= next_report())
            save_report();
    }
    return unused;
}

static bool start_thread(void) {
    if (atomic_exchange(&thread_in, gti_generation) == gti_generation)
        return true;
    pthread_t thread;
    bool started = gti_start_thread(&thread, keep_saving, NULL);
    if (started)
        pthread_detach(thread);
    else
        thread_in = 0;
    return started;
}

/* The first report comes soon, so that nobody waits an hour to learn of a wrong name. */
static void plan_first_report(void) {
    report_due_ns = gti_now() + lesser(interval, SECOND_NS);
    gti_saver_is_owed = interval != 0;
}

void gti_set_interval(uint64_t interval_ns, bool from_variable) {
    expects_file = from_variable;
    interval = interval_ns;
    plan_first_report();
}

bool gti_start_owed_saver(void) {
    return !gti_pool_is_enabled() || !atomic_exchange(&gti_saver_is_owed, false) || start_thread();
}

void gti_stop_saving(void) {
    stopped_in = gti_generation;
    if (is_saver) /* an error handler exits from inside a save */
        collecting_in = 0;
}

/* The exit must not pull the driver from under a save, unless a handler keeps that from ending. */
void gti_run_finish_sources(void) {
    if (thread_in != gti_generation && run_in != gti_generation)
        return;
    if (atomic_exchange(&finished_in, gti_generation) == gti_generation)
        return;
    uint64_t began = gti_now();
    while (collecting_in == gti_generation && gti_now() - began < 2ULL * SECOND_NS)
        gti_back_off(gti_now() - began);
    for (gti_source *source = sources; source; source = source->next)
        source->finish();
}

void gti_run_start_saving(void) {
    if (atomic_exchange(&run_in, gti_generation) == gti_generation)
        return;
    run_due_ns = gti_now() + FIRST_PAUSE_NS;
    if (!gti_pool_is_enabled())
        gti_intercepted_note("a process", "GPUTIME=off or gputime_set_enabled had switched it off");
    gti_skip_if_due();
    gti_run_save(&(gti_tree){0}, false); /* the command must know of a child that dies at once */
    start_thread();                      /* without it, the report at exit still comes */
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
    pthread_atfork(NULL, NULL, plan_first_report);
}
