/* OpenCL span: from the end of one mark on the queue to the end of another. */
#include "backends/opencl/api.h"
#include "backends/opencl/event.h"
#include "backends/opencl/queue.h"
#include "backends/opencl/release.h"

#include <gputime/opencl.h>

typedef struct span_region {
    gti_cl_queue *queue; /* a hint once released */
    cl_event first, last;
    bool timeline;
    uint64_t opened_ns;
} span_region;

static bool is_out_of_order(const gti_cl_queue *queue) {
    return (queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
}

static bool prepare(void *memory, const gti_request *request, gti_place *place,
                    gti_failure *failure) {
    span_region *region = memory;
    region->queue = gti_cl_queue_prepare(&request->stream, region->queue, place, failure);
    if (!region->queue)
        return false;
    region->timeline = request->timeline;
    if (!is_out_of_order(region->queue) || (request->stream.flags & GPUTIME_OPENCL_BARRIERS))
        return true;
    gti_cl_queue_leave(region->queue);
    return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_REFUSED,
                    "markers do not bracket work on an out-of-order queue; use "
                    "gputime_opencl_barriers, which orders it, or gputime_opencl");
}

static bool fence(const span_region *region, gti_failure *failure) {
    return !is_out_of_order(region->queue) ||
           gti_cl_check(gti_cl.clEnqueueBarrierWithWaitList(gti_cl_queue_handle(region->queue), 0,
                                                            NULL, NULL),
                        "the queue refused a barrier", failure);
}

/* On an out-of-order queue the marker stands between barriers. A barrier's own event will not do:
 * NVIDIA's has no usable time. */
static bool set_mark(const span_region *region, cl_event *mark, gti_failure *failure) {
    cl_command_queue handle = gti_cl_queue_handle(region->queue);
    cl_event event;
    if (!fence(region, failure) ||
        !gti_cl_check(gti_cl.clEnqueueMarkerWithWaitList(handle, 0, NULL, &event),
                      "the queue refused a marker", failure))
        return false;
    *mark = event;
    return fence(region, failure);
}

static uint64_t probe_clock(const span_region *region) {
    return region->timeline ? gti_cl_clock_probe(region->queue->device->clock,
                                                 gti_cl_queue_handle(region->queue))
                            : 0;
}

static bool begin(void *memory, gti_failure *failure) {
    span_region *region = memory;
    region->opened_ns = probe_clock(region);
    return set_mark(region, &region->first, failure);
}

static gti_closing end(void *memory, gti_failure *failure) {
    span_region *region = memory;
    if (!set_mark(region, &region->last, failure))
        return GTI_FAILED;
    probe_clock(region);
    gti_cl_queue_mark(region->queue);
    return GTI_IN_FLIGHT;
}

static gti_progress poll(void *memory, bool thorough, gti_result *result) {
    span_region *region = memory;
    gti_failure *failure = &result->failure;
    gti_progress progress = gti_cl_event_progress(region->last, failure);
    if (progress == GTI_MEASURED)
        progress = gti_cl_event_progress(region->first, failure);
    if (progress == GTI_WAITING && thorough && !gti_cl_queue_check_flushed(region->queue, failure))
        return GTI_DROPPED;
    if (progress != GTI_MEASURED)
        return progress;

    gti_cl_clock *clock = region->queue->device->clock;
    gti_interval ran;
    if (!gti_cl_event_times(region->first, region->last, &ran, failure) ||
        !gti_cl_trust_times(&clock->trust, region->last, ran, GTI_CL_SPAN_OWNS, failure) ||
        !gti_cl_trust_duration(&clock->trust, ran.end_ns - ran.start_ns, 1, failure))
        return GTI_DROPPED;
    result->duration_ns = ran.end_ns - ran.start_ns;
    if (region->timeline) {
        result->start_ns = ran.start_ns;
        result->end_ns = ran.end_ns;
        gti_cl_clock_place(clock, region->opened_ns, result, NULL, 0);
    }
    return GTI_MEASURED;
}

static void release(void *memory) {
    span_region *region = memory;
    if (region->first)
        gti_cl_put_off_event(region->first);
    if (region->last)
        gti_cl_put_off_event(region->last);
    region->first = region->last = NULL;
    gti_cl_queue_leave(region->queue);
}

static bool order_after(void *memory, gputime_stream waiter, gti_failure *failure) {
    span_region *region = memory;
    return gti_cl_queue_order(region->queue, region->last, waiter, failure);
}

const gti_backend gti_opencl_span = {
    .id = GPUTIME_BACKEND_OPENCL_SPAN,
    .flags = GPUTIME_OPENCL_BARRIERS,
    .api = &gti_opencl_api,
    .measure = "span",
    .name = "opencl span",
    .floor_ns = 20000,
    .region_size = sizeof(span_region),
    .load = gti_cl_load,
    .prepare = prepare,
    .may_skip = gti_cl_may_skip,
    .begin = begin,
    .end = end,
    .poll = poll,
    .release = release,
    .submit = gti_cl_submit,
    .order_after = order_after,
};
