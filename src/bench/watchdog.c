#include "bench/watchdog.h"
#include "platform/clock.h"
#include "platform/thread.h"

#include <time.h>

/* It looks now and then: waking it for each sample would cost more than the sample. */
enum { LOOK_NS = 5000000 };

static void *watch(void *argument) {
    gti_watchdog *dog = argument;
    pthread_mutex_lock(&dog->mutex);
    while (!dog->stopping) {
        uint64_t now = gti_now();
        if (dog->deadline_ns && now >= dog->deadline_ns) {
            dog->deadline_ns = 0;
            dog->rig->open_gate(dog->rig->state);
        }
        now += LOOK_NS;
        struct timespec until = {(time_t)(now / 1000000000), (long)(now % 1000000000)};
        pthread_cond_timedwait(&dog->wake, &dog->mutex, &until);
    }
    pthread_mutex_unlock(&dog->mutex);
    return NULL;
}

bool gti_watchdog_start(gti_watchdog *dog, const gti_rig *rig) {
    *dog = (gti_watchdog){.rig = rig, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&dog->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    bool started = gti_start_thread(&dog->thread, watch, dog);
    if (!started)
        dog->rig = NULL;
    return started;
}

void gti_watchdog_stop(gti_watchdog *dog) {
    if (!dog->rig)
        return;
    pthread_mutex_lock(&dog->mutex);
    dog->stopping = true;
    pthread_cond_signal(&dog->wake);
    pthread_mutex_unlock(&dog->mutex);
    pthread_join(dog->thread, NULL);
    pthread_cond_destroy(&dog->wake);
    pthread_mutex_destroy(&dog->mutex);
    dog->rig = NULL;
}

void gti_watchdog_arm(gti_watchdog *dog, uint64_t patience_ns) {
    pthread_mutex_lock(&dog->mutex);
    dog->deadline_ns = gti_now() + patience_ns;
    pthread_mutex_unlock(&dog->mutex);
}

bool gti_watchdog_open(gti_watchdog *dog) {
    pthread_mutex_lock(&dog->mutex);
    bool in_time = dog->deadline_ns != 0;
    dog->deadline_ns = 0;
    if (in_time)
        dog->rig->open_gate(dog->rig->state);
    pthread_mutex_unlock(&dog->mutex);
    return in_time;
}
