/* A thread that opens a gate which has stayed shut too long. Work that synchronises, or loads a
 * module, waits for the very stream that the gate is holding. */
#ifndef GTI_BENCH_WATCHDOG_H
#define GTI_BENCH_WATCHDOG_H

#include "core/rig.h"

#include <pthread.h>

typedef struct gti_watchdog {
    const gti_rig *rig; /* NULL unless it is running */
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    uint64_t deadline_ns; /* 0 while the gate is open */
    bool stopping;
} gti_watchdog;

bool gti_watchdog_start(gti_watchdog *, const gti_rig *);
void gti_watchdog_stop(gti_watchdog *);

/* The gate has been closed. */
void gti_watchdog_arm(gti_watchdog *, uint64_t patience_ns);

/* Opens the gate; false if the watchdog had to. */
bool gti_watchdog_open(gti_watchdog *);

#endif
