/* What a region has heard of its calls. It is apart from the region because claims may outlive a
 * reset. */
#ifndef GTI_CUDA_LEDGER_H
#define GTI_CUDA_LEDGER_H

#include "backends/cuda/cupti.h"
#include "platform/lock.h"

typedef struct gti_ledger {
    atomic_size_t unsettled; /* at 0, a closed region may read the rest without the lock */
    bool abandoned;
    gti_intervals intervals;
    gti_failure failure; /* `drop` is GPUTIME_DROP_NONE while all is well */
} gti_ledger;

/* Over the claims, and every ledger that has any. */
extern gti_lock gti_claims_lock;

/* Every write, each under the lock. A call that is expected is settled once, after its records and
 * failures; false means that the ledger wants no more calls. The first failure stands. */
bool gti_ledger_expect(gti_ledger *, const gti_cupti_call *);
void gti_ledger_add(gti_ledger *, const gti_cupti_record *);
void gti_ledger_fail(gti_ledger *, const gti_failure *);
void gti_ledger_settle(gti_ledger *);

/* A closed region's: GTI_WAITING, GTI_MEASURED once it has heard everything, or GTI_DROPPED. Only
 * gti_claims_submit notices a dead device. */
gti_progress gti_ledger_progress(const gti_ledger *, gti_failure *);

/* Clears a ledger for reuse and returns it; or returns NULL, leaving it to its last claim. */
gti_ledger *gti_ledger_recycle(gti_ledger *);
void gti_ledger_free(gti_ledger *);

#endif
