/* This process's part in a `gputime run`: saving its rows as it goes. */
#include "core/interception.h"
#include "platform/clock.h"
#include "platform/lock.h"
#include "runtime/run.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

/* Saves come quickly at first, for short processes that end with _exit or exec. */
enum { FIRST_PAUSE_NS = 50000000, PAUSE_NS = 1000000000, PAUSES_PER_SAVE = 20 };

static gti_lock joining = {.level = GTI_LEVEL_SAVING};
static _Atomic(gti_source *) sources;
static unsigned saving_in; /* a generation */

static gti_lock saving = {.level =
                              GTI_LEVEL_SAVING +
                              1}; /* so that the exit does not pull the driver from under a save */
static bool exiting;

static bool save(void) {
    gti_acquire(&saving);
    bool goes_on = !exiting;
    if (goes_on) {
        for (gti_source *source = atomic_load(&sources); source; source = source->next)
            source->collect();
        gti_run_save();
    }
    gti_release(&saving);
    return goes_on;
}

static void *keep_saving(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "gputime");
    uint64_t pause_ns = FIRST_PAUSE_NS;
    for (;;) {
        nanosleep(&(struct timespec){(time_t)(pause_ns / PAUSE_NS), (long)(pause_ns % PAUSE_NS)},
                  NULL);
        uint64_t began = gti_now();
        if (!save())
            return NULL;
        uint64_t least_ns = (gti_now() - began) * PAUSES_PER_SAVE;
        pause_ns = 2 * pause_ns < PAUSE_NS ? 2 * pause_ns : PAUSE_NS;
        if (pause_ns < least_ns)
            pause_ns = least_ns < 5ULL * PAUSE_NS ? least_ns : 5ULL * PAUSE_NS;
    }
}

static void finish(void) {
    gti_acquire(&saving);
    exiting = true;
    gti_release(&saving);
    for (gti_source *source = atomic_load(&sources); source; source = source->next)
        source->finish();
}

static void join(gti_source *source) {
    int saved = errno;
    gti_acquire(&joining);
    if (!source->joined) {
        source->joined = true;
        source->next = atomic_load(&sources);
        atomic_store(&sources, source);
    }
    if (saving_in != gti_generation) {
        saving_in = gti_generation;
        exiting = false;
        gti_run_adopt_child();
        gti_run_before_exit(finish);
        if (!gputime_is_enabled())
            gti_intercepted_note("a process",
                                 "GPUTIME=off or gputime_set_enabled had switched it off");
        gti_run_save();   /* so that the command knows of a process that dies at once */
        pthread_t thread; /* without it, the report at exit still comes */
        if (gti_start_thread(&thread, keep_saving, NULL))
            pthread_detach(thread);
    }
    gti_release(&joining);
    errno = saved;
}

__attribute__((constructor(102))) static void offer_saving(void) {
    static const gti_saver saver = {join, gti_run_note};
    if (secure_getenv(GTI_RUN_DIR))
        gti_set_saver(&saver);
}
