#include "platform/clock.h"

#include "platform/thread.h"

#include <sched.h>
#include <time.h>

enum { SPIN_NS = 2000, YIELD_NS = 200000, LONGEST_SLEEP_NS = 1000000 };

uint64_t gti_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void gti_back_off(uint64_t waited_ns) {
    if (waited_ns < SPIN_NS)
        return;
    if (waited_ns < YIELD_NS) {
        sched_yield();
        return;
    }
    GTI_DEFER_CANCELLATION;
    /* A share of the time so far, so that oversleeping adds only a few percent. */
    uint64_t pause = waited_ns / 32 < LONGEST_SLEEP_NS ? waited_ns / 32 : LONGEST_SLEEP_NS;
    nanosleep(&(struct timespec){.tv_nsec = (long)pause}, NULL);
}
