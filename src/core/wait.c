/* Polling and waiting. Neither blocks in a driver, so time-outs hold and no lock is kept. */
#include "core/attribution.h"
#include "core/threads.h"
#include "platform/clock.h"

#include <math.h>

typedef struct waiting {
    uint64_t epoch; /* regions closed under a lower one are waited for */
    bool unfinished;
    gti_notice notice, fault;
} waiting;

void gti_read_begin(gputime_timer *timer, gti_notice *notice) {
    GTI_DEFER_CANCELLATION;
    notice->failure.status = GPUTIME_OK;
    if (gti_timer_held(timer))
        gti_submit(atomic_load(&timer->backends), false);
    gti_timer_lock_last(timer);
    gti_flight_sweep(timer, true, notice);
}

void gti_read_end(gputime_timer *timer, const gti_notice *notice) {
    GTI_DEFER_CANCELLATION;
    gti_release(&timer->lock);
    gti_trim();
    gti_raise_notice(notice);
}

static bool is_unfinished(const gputime_timer *timer, const waiting *wait) {
    const gti_region *oldest = gti_details_of(timer)->oldest;
    return oldest && oldest->epoch < wait->epoch &&
           (!timer->is_shadow || gti_attributing == GTI_ATTRIBUTION_ASKED);
}

static void collect_oldest(gputime_timer *timer, void *context) {
    waiting *wait = context;
    gti_flight_collect(timer, true, &wait->notice);
    wait->unfinished |= is_unfinished(timer, wait);
}

static void collect_all(gputime_timer *timer, void *context) {
    waiting *wait = context;
    gti_flight_sweep(timer, true, &wait->notice);
    wait->unfinished |= is_unfinished(timer, wait);
    gti_details *details = gti_details_of(timer);
    if (details->fault.status != GPUTIME_OK) {
        details->fault_reported = true;
        gti_timer_notice(timer, &details->fault, &wait->fault);
    }
}

gputime_status gti_wait_for(gti_timer_set each, void *set, gti_backend_set backends,
                            double timeout_ms) {
    if (isnan(timeout_ms))
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "the time-out is NaN");
    GTI_DEFER_CANCELLATION;
    waiting wait = {.epoch = atomic_fetch_add(&gti_epoch, 1) + 1};
    uint64_t began = gti_now();
    each(set, collect_oldest, &wait);
    for (uint64_t waited = 0; wait.unfinished; gti_back_off(waited)) {
        gti_submit(backends, false);
        if (gti_attributing == GTI_ATTRIBUTION_ASKED)
            gti_pool_catch_up();
        gti_tidy();
        waited = gti_now() - began;
        if (timeout_ms >= 0 && (double)waited >= timeout_ms * 1e6)
            break;
        gti_cancellation_point(&cancellation_);
        wait.unfinished = false;
        each(set, collect_oldest, &wait);
        if (!wait.unfinished)
            break;
    }
    wait.unfinished = false;
    each(set, collect_all, &wait);
    gti_trim();

    if (wait.notice.failure.drop != GPUTIME_DROP_DEVICE_FAULT)
        gti_raise_notice(&wait.notice);
    if (wait.fault.failure.status != GPUTIME_OK)
        return gti_raise_notice(&wait.fault);
    return wait.unfinished ? GPUTIME_PENDING : GPUTIME_OK;
}

static void visit_one(void *timer, gti_timer_visit visit, void *context) {
    gti_timer_lock_last(timer);
    visit(timer, context);
    gti_release(&((gputime_timer *)timer)->lock);
}

gputime_status gputime_wait(gputime_timer *timer, double timeout_ms) {
    if (!timer)
        return gti_no_timer();
    return gti_wait_for(visit_one, timer, atomic_load(&timer->backends), timeout_ms);
}

gputime_status gputime_poll(gputime_timer *timer) {
    return gputime_wait(timer, 0);
}
