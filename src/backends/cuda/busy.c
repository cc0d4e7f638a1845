/* CUDA busy: the union of CUPTI's records of the calls made inside a region. */
#include "backends/cuda/api.h"
#include "backends/cuda/claims.h"
#include "backends/cuda/context.h"
#include "platform/lock.h"

#include <gputime/cuda.h>

#include <stdlib.h>

typedef struct busy_region {
    gti_cu_stream stream;
    gti_ledger *ledger;
    struct busy_region *parent;
    /* Under gti_claims_lock, while it is open. */
    struct busy_region *next, **link;
    uintptr_t thread;
    uint32_t last_claimed; /* a correlation id: a call counts once, however it reaches a region */
} busy_region;

static busy_region *open_regions;
static atomic_size_t open_count;
static atomic_bool fault_seen;

static uintptr_t this_thread(void) {
    return gti_cu_key(CU_STREAM_PER_THREAD);
}

static bool is_for(const busy_region *region, const gti_cupti_call *call) {
    return !call->stream ||
           (call->stream == region->stream.handle &&
            (!gti_cu_is_default(call->stream) || call->context == region->stream.context->handle));
}

static void claim_for(busy_region *inner, const gti_cupti_call *call) {
    for (busy_region *region = inner; region; region = region->parent) {
        if (region->last_claimed == call->correlation ||
            region->stream.context->device != inner->stream.context->device)
            continue;
        region->last_claimed = call->correlation;
        if (call->stream)
            gti_claim(region->ledger, call);
        else
            gti_fail(&region->ledger->failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_RECORDS_LOST,
                     "the region holds a CUDA call whose stream this build of gputime cannot tell");
    }
}

static bool only_captured(CUstream stream) {
    CUstreamCaptureStatus status;
    return stream && gti_cu.StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static bool enter_call(const gti_cupti_call *call) {
    if (!atomic_load_explicit(&open_count, memory_order_relaxed) || only_captured(call->stream))
        return false;
    bool claimed = false;
    uintptr_t thread = this_thread();
    gti_acquire(&gti_claims_lock);
    for (busy_region *region = open_regions; region; region = region->next) {
        if (region->thread == thread && is_for(region, call)) {
            claim_for(region, call);
            claimed = true;
        }
    }
    gti_release(&gti_claims_lock);
    return claimed;
}

static bool watch_calls(gti_failure *failure) {
    static const gti_cupti_watcher watcher = {enter_call, gti_claims_seal};
    static atomic_uint watching_in; /* a generation */
    if (atomic_load_explicit(&watching_in, memory_order_acquire) == gti_generation)
        return true;
    gti_claims_listen();
    if (!gti_cupti_watch(&watcher, failure))
        return false;
    atomic_store(&watching_in, gti_generation);
    return true;
}

static bool load(gti_failure *failure) {
    return gti_cu_load(failure) && watch_calls(failure);
}

static bool prepare(void *state, const gti_request *request, gti_place *place,
                    gti_failure *failure) {
    busy_region *region = state;
    if (!gti_cu_locate(request->stream, &region->stream, place, failure))
        return false;
    if (region->stream.capturing)
        return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_CAPTURE,
                        "busy time cannot be measured inside a graph capture: use gputime_cuda "
                        "there, or put the busy region around the graph's launch");
    if (!watch_calls(failure))
        return false;
    region->parent = request->parent;
    if (!region->ledger)
        region->ledger = calloc(1, sizeof *region->ledger);
    return region->ledger || gti_fail_memory(failure);
}

static void count_open(int change) {
    size_t count = atomic_load_explicit(&open_count, memory_order_relaxed);
    atomic_store_explicit(&open_count, count + (size_t)change, memory_order_relaxed);
}

static bool begin(void *state, gti_failure *failure) {
    (void)failure;
    busy_region *region = state;
    region->thread = this_thread();
    region->last_claimed = 0;
    gti_acquire(&gti_claims_lock);
    region->next = open_regions;
    region->link = &open_regions;
    if (open_regions)
        open_regions->link = &region->next;
    open_regions = region;
    count_open(1);
    gti_release(&gti_claims_lock);
    return true;
}

static void stop_claiming(busy_region *region) {
    gti_acquire(&gti_claims_lock);
    *region->link = region->next;
    if (region->next)
        region->next->link = region->link;
    count_open(-1);
    gti_release(&gti_claims_lock);
    region->thread = 0;
}

static bool is_complete(const busy_region *region) {
    return !atomic_load_explicit(&region->ledger->unsettled, memory_order_acquire);
}

static gti_closing end(void *state, gti_failure *failure) {
    busy_region *region = state;
    stop_claiming(region);
    bool pushed;
    bool ended = gti_cu_resume(&region->stream, &pushed, failure) &&
                 gti_cu_not_captured(&region->stream, failure);
    gti_cu_leave(pushed);
    if (!ended)
        return GTI_FAILED;
    return is_complete(region) ? GTI_FINISHED : GTI_IN_FLIGHT;
}

static gti_progress poll(void *state, bool thorough, gti_result *result) {
    busy_region *region = state;
    gti_ledger *ledger = region->ledger;
    if (!is_complete(region)) {
        /* After a fault CUPTI keeps the buffer for good. */
        if (!thorough || gti_cu_healthy(region->stream.context, &result->failure))
            return GTI_WAITING;
        if (result->failure.drop == GPUTIME_DROP_DEVICE_FAULT)
            atomic_store(&fault_seen, true);
        return GTI_DROPPED;
    }
    if (ledger->failure.drop) {
        gti_failure cause;
        bool faulted = !gti_cu_healthy(region->stream.context, &cause) &&
                       cause.drop == GPUTIME_DROP_DEVICE_FAULT;
        result->failure = faulted ? cause : ledger->failure;
        return GTI_DROPPED;
    }
    if (!ledger->intervals.count) {
        gti_fail(&result->failure, GPUTIME_OK, GPUTIME_DROP_EMPTY, "the region held no command");
        return GTI_DROPPED;
    }
    gti_interval extent;
    result->duration_ns = gti_intervals_union(&ledger->intervals, &extent);
    result->start_ns = extent.start_ns;
    result->end_ns = extent.end_ns;
    return GTI_MEASURED;
}

static void release(void *state) {
    busy_region *region = state;
    if (region->thread)
        stop_claiming(region);
    region->ledger = gti_ledger_recycle(region->ledger);
}

static void dispose(void *state) {
    gti_ledger_free(((busy_region *)state)->ledger);
}

/* A faulted kernel's record never completes, and would hold up other devices' for ever. */
static void submit(bool exiting) {
    gti_cupti_flush(atomic_exchange(&fault_seen, false) || exiting);
}

const gti_backend gti_cuda_busy = {
    .id = GPUTIME_BACKEND_CUDA_BUSY,
    .flags = GPUTIME_CUDA_PER_THREAD,
    .api = &gti_cuda_api,
    .measure = "busy",
    .name = "cuda busy",
    .floor_ns = 320,
    .includes_children = true,
    .region_size = sizeof(busy_region),
    .load = load,
    .prepare = prepare,
    .begin = begin,
    .end = end,
    .poll = poll,
    .release = release,
    .dispose = dispose,
    .submit = submit,
};
