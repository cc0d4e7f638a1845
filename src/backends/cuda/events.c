#include "backends/cuda/events.h"

#include "backends/cuda/clock.h"
#include "platform/lock.h"

#include <stdlib.h>

enum { PATIENCE_NS = 200000 }; /* for an anchor, which a start may have to renew */

typedef struct gti_cu_pair {
    struct gti_cu_pair *next;
    gti_cu_context *context;
    CUevent start, stop;
} event_pair;

/* An event whose time is known on both clocks. Elapsed times are floats, which grow coarse with
 * distance, so a region is placed from the anchor that was the newest at its start. */
typedef struct gti_cu_anchor {
    struct gti_cu_anchor *next;
    CUevent event;
    int64_t device_ns;
    size_t users;
    bool recorded;
} event_anchor;

typedef struct gti_cu_anchors {
    event_anchor *all, *newest;
    gti_cu_clock clock;
} context_anchors;

static bool create_event(CUevent *event, gti_failure *failure) {
    return gti_cu_check(gti_cu.EventCreate(event, CU_EVENT_DEFAULT), "cuEventCreate failed",
                        failure);
}

static CUresult elapsed_ns(CUevent from, CUevent to, int64_t *ns) {
    float ms = 0;
    CUresult code = gti_cu.EventElapsedTime(&ms, from, to);
    *ns = (int64_t)((double)ms * 1e6 + (ms < 0 ? -0.5 : 0.5));
    return code;
}

typedef struct anchor_probe {
    event_anchor *anchor;
    CUstream stream;
} anchor_probe;

static bool send_probe(void *user) {
    anchor_probe *probe = user;
    probe->anchor->recorded = true;
    return gti_cu.EventRecord(probe->anchor->event, probe->stream) == CUDA_SUCCESS;
}

static bool probe_arrived(void *user) {
    const event_anchor *anchor = ((anchor_probe *)user)->anchor;
    return !anchor->recorded || gti_cu.EventQuery(anchor->event) != CUDA_ERROR_NOT_READY;
}

static event_anchor *unused_anchor(context_anchors *anchors, gti_failure *failure) {
    for (event_anchor *anchor = anchors->all; anchor; anchor = anchor->next)
        if (!anchor->users && anchor != anchors->newest)
            return anchor;
    event_anchor *anchor = calloc(1, sizeof *anchor);
    if (!anchor || !create_event(&anchor->event, failure)) {
        free(anchor);
        return NULL;
    }
    anchor->next = anchors->all;
    anchors->all = anchor;
    return anchor;
}

static bool renew_anchor(gti_cu_context *context, void *unused, gti_failure *failure) {
    (void)unused;
    if (!context->anchors)
        context->anchors = calloc(1, sizeof *context->anchors);
    context_anchors *anchors = context->anchors;
    if (!anchors || !gti_cu_clock_is_due(&anchors->clock) ||
        !gti_cu_open_side_stream(context, failure))
        return false;
    anchor_probe probe = {unused_anchor(anchors, failure), context->side_stream};
    if (!probe.anchor)
        return false;
    uint64_t host_ns = gti_cu_clock_watch(
        &anchors->clock, (gti_cu_probe){send_probe, probe_arrived, &probe, PATIENCE_NS});
    const event_anchor *before = anchors->newest ? anchors->newest : probe.anchor;
    int64_t since_ns;
    if (!host_ns || elapsed_ns(before->event, probe.anchor->event, &since_ns) != CUDA_SUCCESS)
        return false;
    probe.anchor->device_ns = before->device_ns + since_ns;
    anchors->newest = probe.anchor;
    gti_cu_clock_learn(&anchors->clock, (gti_cu_point){probe.anchor->device_ns, (int64_t)host_ns});
    return true;
}

/* Takes the context's lock, first renewing the anchor if that is due. A failure only leaves the
 * older anchor in use. */
static void lock_with_fresh_anchor(gti_cu_context *context) {
    gti_acquire(&context->lock);
    if (context->anchors && !gti_cu_clock_is_due(&context->anchors->clock))
        return;
    gti_release(&context->lock);
    gti_failure ignored;
    gti_cu_within(context, renew_anchor, NULL, &ignored);
    gti_acquire(&context->lock);
}

static void place_on_timeline(const gti_cu_events *events, gti_result *result) {
    gti_cu_context *context = events->pairs->context;
    int64_t after_anchor_ns;
    if (elapsed_ns(events->anchor->event, events->pairs->start, &after_anchor_ns) != CUDA_SUCCESS)
        return;
    lock_with_fresh_anchor(context);
    gti_cu_clock_place(&context->anchors->clock, events->anchor->device_ns + after_anchor_ns,
                       result);
    gti_release(&context->lock);
}

static bool create_events(gti_cu_context *context, void *argument, gti_failure *failure) {
    (void)context;
    event_pair *pair = argument;
    if (!create_event(&pair->start, failure))
        return false;
    if (create_event(&pair->stop, failure))
        return true;
    gti_cu.EventDestroy(pair->start);
    return false;
}

/* Moves the context's pair to the front, making it if need be. */
static bool choose_pair(gti_cu_events *events, gti_cu_context *context, gti_failure *failure) {
    event_pair **link = &events->pairs;
    while (*link && (*link)->context != context) {
        event_pair *other = *link;
        if (!gti_cu_alive(other->context, failure) && atomic_load(&other->context->gone)) {
            *link = other->next;
            free(other);
        } else {
            link = &other->next;
        }
    }
    event_pair *pair = *link;
    if (pair) {
        *link = pair->next;
    } else {
        pair = malloc(sizeof *pair);
        if (!pair)
            return gti_fail_memory(failure);
        pair->context = context;
        if (!gti_cu_within(context, create_events, pair, failure)) {
            free(pair);
            return false;
        }
    }
    pair->next = events->pairs;
    events->pairs = pair;
    return true;
}

bool gti_cu_events_prepare(gti_cu_events *events, gti_cu_context *context, bool timeline,
                           gti_failure *failure) {
    if (!(events->pairs && events->pairs->context == context) &&
        !choose_pair(events, context, failure))
        return false;
    if (timeline) {
        lock_with_fresh_anchor(context);
        events->anchor = context->anchors ? context->anchors->newest : NULL;
        if (events->anchor)
            events->anchor->users++;
        gti_release(&context->lock);
    }
    return true;
}

bool gti_cu_events_begin(gti_cu_events *events, CUstream stream, gti_failure *failure) {
    return gti_cu_check(gti_cu.EventRecord(events->pairs->start, stream), "cuEventRecord failed",
                        failure);
}

bool gti_cu_events_end(gti_cu_events *events, const gti_cu_stream *stream, gti_failure *failure) {
    return gti_cu_not_captured(stream, failure) &&
           gti_cu_check(gti_cu.EventRecord(events->pairs->stop, stream->handle),
                        "cuEventRecord failed", failure);
}

/* The elapsed-time call is five times cheaper than a query and cannot ruin a capture, but it need
 * not report a fault of pending work. So only reads also query. */
gti_progress gti_cu_events_poll(gti_cu_events *events, bool thorough, gti_result *result) {
    const event_pair *pair = events->pairs;
    if (!gti_cu_alive(pair->context, &result->failure))
        return GTI_DROPPED;
    int64_t ns;
    CUresult code = elapsed_ns(pair->start, pair->stop, &ns);
    if (code == CUDA_ERROR_NOT_READY && thorough) {
        CUstreamCaptureMode mode = gti_cu_relax();
        code = gti_cu.EventQuery(pair->stop);
        gti_cu_unrelax(mode);
        if (code == CUDA_SUCCESS)
            code = elapsed_ns(pair->start, pair->stop, &ns);
    }
    if (code == CUDA_ERROR_NOT_READY)
        return GTI_WAITING;
    if (!gti_cu_check(code, "the region's events cannot be read", &result->failure))
        return GTI_DROPPED;
    if (ns < 0) {
        gti_fail(&result->failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
                 "the driver puts the region's stop before its start");
        return GTI_DROPPED;
    }
    result->duration_ns = (uint64_t)ns;
    if (events->anchor)
        place_on_timeline(events, result);
    return GTI_MEASURED;
}

bool gti_cu_events_order_after(gti_cu_events *events, CUstream waiter, gti_failure *failure) {
    return gti_cu_alive(events->pairs->context, failure) &&
           gti_cu_check(gti_cu.StreamWaitEvent(waiter, events->pairs->stop, 0),
                        "cuStreamWaitEvent failed", failure);
}

void gti_cu_events_release(gti_cu_events *events) {
    if (events->anchor) {
        gti_acquire(&events->pairs->context->lock);
        events->anchor->users--;
        gti_release(&events->pairs->context->lock);
        events->anchor = NULL;
    }
}

void gti_cu_events_dispose(gti_cu_events *events) {
    for (event_pair *pair = events->pairs, *next; pair; pair = next) {
        next = pair->next;
        gti_failure gone;
        if (gti_cu_alive(pair->context, &gone)) {
            CUstreamCaptureMode mode = gti_cu_relax();
            gti_cu.EventDestroy(pair->start);
            gti_cu.EventDestroy(pair->stop);
            gti_cu_unrelax(mode);
        }
        free(pair);
    }
}
