/* Matching CUPTI's records to regions. Each driver call made inside a region leaves a claim on the
 * records of that call; the region is complete once it is closed and its claims are settled. */
#ifndef GTI_CUDA_CLAIMS_H
#define GTI_CUDA_CLAIMS_H

#include "backends/cuda/ledger.h"

/* Runs on the launching thread, under gti_claims_lock, before each call that enqueues work rather
 * than capturing it. It calls gti_claim for each region that owns the call. */
typedef void (*gti_claims_hook)(const gti_cupti_call *);

/* The hook runs only while this is not 0. Its owner changes it, under the lock. */
extern atomic_size_t gti_claims_wanted;

/* Takes a share of CUPTI and sets the one hook. The last detach gives CUPTI back, and what is still
 * claimed then is dropped. Any thread, with no lock of GTI_LEVEL_BACKEND or above. */
bool gti_claims_attach(gti_claims_hook, gti_failure *);
void gti_claims_detach(void);

/* Takes a share for good, once in a process. Cheap after that. */
bool gti_claims_hold(gti_claims_hook, gti_failure *);

/* A call whose stream is not known fails the ledger. */
void gti_claim(gti_ledger *, const gti_cupti_call *);

/* The backend contract's `submit`: settles the claims whose work has ended, or never will. */
void gti_claims_submit(bool exiting);

#endif
