/* Matching CUPTI's records to regions. Each driver call made inside a region leaves a claim on the
 * records of that call; the region is complete once it is closed and its claims are settled. */
#ifndef GTI_CUDA_CLAIMS_H
#define GTI_CUDA_CLAIMS_H

#include "backends/cuda/cupti.h"

/* Takes a share of CUPTI, after which owners get their commands. The last detach gives CUPTI back,
 * and what is still claimed then is dropped. Any thread, with no lock of GTI_LEVEL_BACKEND or
 * above. */
bool gti_claims_attach(gti_failure *);
void gti_claims_detach(void);

/* Takes a share for good, once in a process. Cheap after that. */
bool gti_claims_hold(gti_failure *);

/* The backend contract's `submit`: settles the claims whose work has ended, or never will. */
void gti_claims_submit(bool exiting);

#endif
