/* Opening the pool, and switching it on and off. */
#include "core/threads.h"

_Atomic gti_switch gti_pool_switch;
int gputime_dormant_;
static atomic_bool was_dormant;
static void (*_Atomic on_driver_started)(void);

static void set_switch(bool on, bool dormant) {
    if (dormant)
        atomic_store(&was_dormant, true);
    __atomic_store_n(&gputime_dormant_, dormant, __ATOMIC_SEQ_CST);
    atomic_store(&gti_pool_switch, on ? GTI_SWITCH_ON : GTI_SWITCH_OFF);
}

bool gti_pool_was_dormant(void) {
    return atomic_load(&was_dormant);
}

void gti_pool_driver_started(void) {
    void (*hook)(void) = atomic_load(&on_driver_started);
    if (hook)
        hook();
}

void gti_pool_open(bool enabled, void (*driver_started)(void)) {
    atomic_store(&on_driver_started, driver_started);
    set_switch(enabled, !enabled);
}

bool gti_pool_is_open(void) {
    return atomic_load_explicit(&gti_pool_switch, memory_order_acquire) != GTI_SWITCH_UNREAD;
}

void gti_pool_set_enabled(bool enabled) {
    if (enabled != gti_pool_is_off())
        return;
    gti_pool_catch_up();
    set_switch(enabled, false);
}

bool gti_pool_is_enabled(void) {
    return !gti_pool_is_off();
}
