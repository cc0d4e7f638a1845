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

static uintptr_t this_thread(void) {
    return gti_cu_key(CU_STREAM_PER_THREAD);
}

static bool is_for(const busy_region *region, const gti_cupti_call *call) {
    CUstream handle = call->stream.handle;
    return !handle ||
           (handle == region->stream.handle && call->stream.context == region->stream.context);
}

static void claim_for(busy_region *inner, const gti_cupti_call *call) {
    for (busy_region *region = inner; region; region = region->parent) {
        if (region->last_claimed == call->correlation ||
            region->stream.context->device != inner->stream.context->device)
            continue;
        region->last_claimed = call->correlation;
        gti_claim(region->ledger, call);
    }
}

static void find_owners(const gti_cupti_call *call) {
    uintptr_t thread = this_thread();
    for (busy_region *region = open_regions; region; region = region->next)
        if (region->thread == thread && is_for(region, call))
            claim_for(region, call);
}

static bool load(gti_failure *failure) {
    return gti_claims_hold(find_owners, failure);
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
    if (!load(failure))
        return false;
    region->parent = request->parent;
    if (!region->ledger)
        region->ledger = calloc(1, sizeof *region->ledger);
    return region->ledger || gti_fail_memory(failure);
}

static void count_open(int change) {
    size_t count = atomic_load_explicit(&gti_claims_wanted, memory_order_relaxed);
    atomic_store_explicit(&gti_claims_wanted, count + (size_t)change, memory_order_relaxed);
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

static gti_closing end(void *state, gti_failure *failure) {
    busy_region *region = state;
    stop_claiming(region);
    bool pushed;
    bool ended = gti_cu_resume(&region->stream, &pushed, failure) &&
                 gti_cu_not_captured(&region->stream, failure);
    gti_cu_leave(pushed);
    if (!ended)
        return GTI_FAILED;
    return gti_ledger_progress(region->ledger, &(gti_failure){0}) == GTI_WAITING ? GTI_IN_FLIGHT
                                                                                 : GTI_FINISHED;
}

static gti_progress poll(void *state, bool thorough, gti_result *result) {
    busy_region *region = state;
    gti_ledger *ledger = region->ledger;
    (void)thorough;
    gti_progress progress = gti_ledger_progress(ledger, &result->failure);
    if (progress != GTI_MEASURED)
        return progress;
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
    .submit = gti_claims_submit,
};
