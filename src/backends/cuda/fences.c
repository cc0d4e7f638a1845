#include "backends/cuda/fences.h"

#include "core/ledger.h"

#include <stdlib.h>

static _Atomic(gti_fence *) fences;

/* Keeps streams from being destroyed, and captures from beginning, while streams are asked. */
static gti_lock gate = {.level = GTI_LEVEL_BACKEND + 1};
static atomic_uint captures;
static _Thread_local unsigned own_captures;

gti_fence *gti_fences(void) {
    return atomic_load(&fences);
}

static bool is_of(const gti_fence *fence, const gti_cu_stream *stream) {
    return fence->key == stream->key && fence->context == stream->context && fence->handle;
}

gti_fence *gti_fence_of(const gti_cu_stream *stream) {
    static gti_fence *recent;
    if (recent && is_of(recent, stream))
        return recent;
    gti_fence *vacant = NULL;
    for (gti_fence *fence = gti_fences(); fence; fence = fence->next) {
        if (is_of(fence, stream))
            return recent = fence;
        if (fence->context == stream->context && !atomic_load(&fence->claims))
            vacant = fence;
    }
    if (!vacant) {
        vacant = calloc(1, sizeof *vacant);
        if (!vacant)
            return NULL;
        vacant->next = gti_fences();
        vacant->context = stream->context;
        atomic_store(&fences, vacant);
    }
    vacant->handle = stream->handle;
    vacant->key = stream->key;
    return recent = vacant;
}

bool gti_fences_all_passed(void) {
    for (const gti_fence *fence = gti_fences(); fence; fence = fence->next)
        if (atomic_load(&fence->claims) && (fence->unsealed || fence->finished < fence->sealed))
            return false;
    return true;
}

typedef struct question {
    gti_fence *fence;
    CUstream handle;
    uint64_t sealed, finished;
    bool last_chance;
} question;

static bool is_outside_captures(CUstream handle) {
    CUstreamCaptureStatus status;
    return gti_cu.StreamIsCapturing(handle, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A query ruins the capture of its stream, which another thread may make the stream join at any
 * moment. An event does no harm there, but on the legacy stream it would order the others. */
static bool ask(gti_cu_context *context, void *argument, gti_failure *failure) {
    (void)context, (void)failure;
    question *asked = argument;
    gti_fence *fence = asked->fence;
    bool event_is_out = fence->sealed_at_event > asked->finished;
    if (event_is_out && gti_cu.EventQuery(fence->event) == CUDA_SUCCESS) {
        asked->finished = fence->sealed_at_event;
        event_is_out = false;
    }
    if (asked->finished == asked->sealed || !asked->handle || !is_outside_captures(asked->handle))
        return true;
    bool may_query = captures <= own_captures;
    if (may_query && gti_cu.StreamQuery(asked->handle) == CUDA_SUCCESS) {
        asked->finished = asked->sealed;
    } else if (asked->handle != CU_STREAM_LEGACY && fence->sealed_at_event < asked->sealed &&
               (asked->last_chance || (!may_query && !event_is_out))) {
        bool recorded =
            (fence->event || !gti_cu.EventCreate(&fence->event, CU_EVENT_DISABLE_TIMING)) &&
            !gti_cu.EventRecord(fence->event, asked->handle) && is_outside_captures(asked->handle);
        fence->sealed_at_event = recorded ? asked->sealed : 0;
    }
    return true;
}

/* Hold the gate. `ending` limits it to a stream that is about to be destroyed. */
static void check(bool last_chance, CUstream ending) {
    for (gti_fence *fence = gti_fences(); fence; fence = fence->next) {
        if (!ending && !atomic_load(&fence->claims))
            continue;
        gti_acquire(&gti_claims_lock);
        question asked = {fence, fence->handle, fence->sealed, fence->finished, last_chance};
        bool open = atomic_load(&fence->claims) && asked.finished < asked.sealed &&
                    (!ending || ending == fence->handle);
        /* The legacy stream is idle only when every thread's default stream is. */
        if (asked.handle == CU_STREAM_PER_THREAD && fence->key != gti_cu_key(asked.handle))
            asked.handle = CU_STREAM_LEGACY;
        if (ending && ending == fence->handle)
            fence->handle = NULL;
        gti_release(&gti_claims_lock);
        gti_failure ignored;
        if (open && gti_cu_alive(fence->context, &ignored) &&
            gti_cu_within(fence->context, ask, &asked, &ignored)) {
            gti_acquire(&gti_claims_lock);
            fence->finished = asked.finished;
            gti_release(&gti_claims_lock);
        }
    }
}

bool gti_fences_any_capture(void) {
    return atomic_load(&captures) != 0;
}

void gti_fences_check(void) {
    gti_acquire(&gate);
    check(false, NULL);
    gti_release(&gate);
}

void gti_fences_stream_ends(CUstream stream) {
    if (gti_cu_is_default(stream))
        return;
    gti_acquire(&gate);
    check(true, stream);
    gti_release(&gate);
}

void gti_fences_capture_begins(void) {
    gti_acquire(&gate);
    check(true, NULL);
    captures++;
    own_captures++;
    gti_release(&gate);
}

void gti_fences_capture_ended(void) {
    gti_acquire(&gate);
    captures -= captures > 0;
    own_captures -= own_captures > 0;
    gti_release(&gate);
}

void gti_fences_forget_captures(void) {
    gti_acquire(&gate);
    captures = own_captures = 0;
    gti_release(&gate);
}
