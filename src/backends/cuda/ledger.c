#include "backends/cuda/ledger.h"

#include <stdlib.h>

gti_lock gti_claims_lock = {.level = GTI_LEVEL_OWNERS};

bool gti_ledger_expect(gti_ledger *ledger, const gti_cupti_call *call) {
    (void)call;
    if (ledger->failure.drop)
        return false;
    size_t unsettled = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed);
    atomic_store_explicit(&ledger->unsettled, unsettled + 1, memory_order_relaxed);
    return true;
}

void gti_ledger_add(gti_ledger *ledger, const gti_cupti_record *record) {
    if (!ledger->failure.drop && !ledger->abandoned)
        gti_add_command(&ledger->intervals, record->start_ns, record->end_ns, &ledger->failure);
}

void gti_ledger_fail(gti_ledger *ledger, const gti_failure *failure) {
    if (!ledger->failure.drop)
        ledger->failure = *failure;
}

void gti_ledger_settle(gti_ledger *ledger) {
    size_t left = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed) - 1;
    if (!left && ledger->abandoned)
        gti_ledger_free(ledger);
    else
        atomic_store_explicit(&ledger->unsettled, left, memory_order_release);
}

gti_progress gti_ledger_progress(const gti_ledger *ledger, gti_failure *failure) {
    if (atomic_load_explicit(&ledger->unsettled, memory_order_acquire))
        return GTI_WAITING;
    if (!ledger->failure.drop)
        return GTI_MEASURED;
    *failure = ledger->failure;
    return GTI_DROPPED;
}

gti_ledger *gti_ledger_recycle(gti_ledger *ledger) {
    if (atomic_load_explicit(&ledger->unsettled, memory_order_acquire)) {
        gti_acquire(&gti_claims_lock);
        bool abandoned = ledger->abandoned = atomic_load(&ledger->unsettled) != 0;
        gti_release(&gti_claims_lock);
        if (abandoned)
            return NULL;
    }
    gti_intervals_clear(&ledger->intervals);
    ledger->failure.drop = GPUTIME_DROP_NONE;
    return ledger;
}

void gti_ledger_free(gti_ledger *ledger) {
    if (ledger)
        gti_intervals_free(&ledger->intervals);
    free(ledger);
}
