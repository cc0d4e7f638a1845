/* How far the streams with claims have come, asked of the driver when CUPTI is silent. */
#ifndef GTI_CUDA_FENCES_H
#define GTI_CUDA_FENCES_H

#include "backends/cuda/context.h"

/* One stream. Never freed, and reused within its context while it has no claims. */
typedef struct gti_fence {
    struct gti_fence *next;
    gti_cu_context *context;

    /* Written under gti_claims_lock. */
    atomic_size_t claims; /* unsettled */
    size_t unsealed;      /* of those, how many have a call that has not returned */
    CUstream handle;      /* NULL once the stream is destroyed */
    uintptr_t key;
    uint64_t sealed, finished; /* claims, counted in the order in which their calls returned */

    CUevent event; /* for when the stream cannot be asked; under the context's lock */
    uint64_t sealed_at_event;
} gti_fence;

/* Every fence, linked by `next`. */
gti_fence *gti_fences(void);

/* NULL if memory ran out. Hold gti_claims_lock. */
gti_fence *gti_fence_of(const gti_cu_stream *);

/* Whether all claimed work is known to have finished. Hold gti_claims_lock. */
bool gti_fences_all_passed(void);

/* Brings `finished` up to date where it can. It neither waits nor disturbs a capture. */
void gti_fences_check(void);

bool gti_fences_any_capture(void);

/* For a gti_cupti_watcher, and for when one was absent. */
void gti_fences_stream_ends(CUstream);
void gti_fences_capture_begins(void);
void gti_fences_capture_ended(void);
void gti_fences_forget_captures(void);

#endif
