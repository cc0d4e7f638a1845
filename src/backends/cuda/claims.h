/* Matching CUPTI's records to regions. Each driver call made inside a region leaves a claim on the
 * records of that call; the region is complete once it is closed and its claims are settled. */
#ifndef GTI_CUDA_CLAIMS_H
#define GTI_CUDA_CLAIMS_H

#include "backends/cuda/cupti.h"
#include "platform/lock.h"
#include "stats/intervals.h"

/* What a region has heard. It is apart from the region because claims may outlive a reset. */
typedef struct gti_ledger {
    atomic_size_t unsettled; /* at 0, a closed region may read the rest without the lock */
    bool abandoned;
    gti_intervals intervals;
    gti_failure failure; /* `drop` is GPUTIME_DROP_NONE while all is well */
} gti_ledger;

/* Over the claims, and every ledger that has any. */
extern gti_lock gti_claims_lock;

/* Starts listening to CUPTI; the first call counts. */
void gti_claims_listen(void);

/* Claims the records of a call that is about to be made. Hold the lock. */
void gti_claim(gti_ledger *, const gti_cupti_call *);

/* The call has returned. */
void gti_claims_seal(uint32_t correlation, bool succeeded);

/* Clears a ledger for reuse and returns it; or returns NULL, leaving it to its last claim. */
gti_ledger *gti_ledger_recycle(gti_ledger *);
void gti_ledger_free(gti_ledger *);

#endif
