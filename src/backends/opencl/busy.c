/* OpenCL busy: the union of the intervals of a region's events.
 *
 * An event is held until it is seen to have finished; then it becomes an interval and is released.
 * At its end a region gives both to its heir, the nearest open region around it on the same device,
 * which only this thread can touch while it is open. */
#include "backends/opencl/api.h"
#include "backends/opencl/event.h"
#include "backends/opencl/queue.h"
#include "backends/opencl/release.h"
#include "backends/opencl/slots.h"

#include <stdlib.h>
#include <string.h>

enum {
    NEAR_EVENTS = 2,
    KEPT_CAPACITY = 1024, /* larger arrays are freed with the release */
    SWEEP_CREDIT = 256    /* the events behind an unfinished one that a read checks, on average */
};

typedef struct held_event {
    cl_event event;
    gti_cl_queue *queue; /* used on its behalf, unless it is the region's */
    bool inherited, from_slot;
} held_event;

typedef struct busy_region {
    gti_cl_queue *queue; /* a hint once released */
    struct busy_region *parent, *heir;
    gti_cl_clock *clock; /* one for a device and all its sub-devices */
    uint64_t opened_ns;
    bool timeline;
    bool failed;
    uint32_t total; /* slots and events, for the limit */
    uint32_t sweep_credit;
    uint32_t head, count, capacity; /* the events from `head` to `count` are held */
    held_event *held;
    held_event near[NEAR_EVENTS];
    gti_cl_slots slots;
    gti_intervals intervals;
    gti_command *commands;
    uint32_t command_count, command_capacity;
    gti_failure failure;
} busy_region;

static inline void let_go(const busy_region *region, const held_event *held) {
    gti_cl_put_off_event(held->event);
    if (held->queue && held->queue != region->queue)
        gti_cl_queue_leave(held->queue);
}

static inline void let_go_of_all(busy_region *region) {
    for (uint32_t i = region->head; i < region->count; i++)
        let_go(region, &region->held[i]);
    region->head = region->count = 0;
}

/* The region is lost. */
static void spoil(busy_region *region, const gti_failure *failure) {
    if (!region->failed)
        region->failure = *failure;
    region->failed = true;
    let_go_of_all(region);
}

/* For an open region: those around it would count too little without it. */
static void spoil_with_heirs(busy_region *region, const gti_failure *failure) {
    for (; region; region = region->heir)
        spoil(region, failure);
}

static busy_region *find_heir(busy_region *parent, const gti_cl_clock *clock) {
    while (parent && parent->clock != clock)
        parent = parent->parent;
    return parent;
}

static bool use_other_queue(const busy_region *region, cl_command_queue handle, held_event *held,
                            gti_failure *failure) {
    if (!handle)
        return gti_fail(failure, GPUTIME_ERROR_ARGUMENT, GPUTIME_DROP_REFUSED,
                        "a user event is no command, and has no time");
    gti_cl_queue *queue = gti_cl_queue_use(handle, failure);
    if (!queue)
        return false;
    if (queue->device->clock != region->clock) {
        gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_MIXED_DEVICES,
                 "the region has an event of another device; give each device its own region");
    } else if (gti_cl_queue_check_profiling(queue, failure)) {
        gti_cl_queue_mark(queue);
        held->queue = queue;
        return true;
    }
    gti_cl_queue_leave(queue);
    return false;
}

static inline bool type_of(cl_event event, cl_command_type *type, gti_failure *failure) {
    return gti_cl_check(
        gti_cl.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof *type, type, NULL),
        "clGetEventInfo failed", failure);
}

/* Finds the event's queue, which tells its device and may need a flush of its own. */
static inline bool identify(const busy_region *region, held_event *held, gti_failure *failure) {
    cl_command_queue handle;
    if (!gti_cl_check(gti_cl.clGetEventInfo(held->event, CL_EVENT_COMMAND_QUEUE,
                                            sizeof(cl_command_queue), (void *)&handle, NULL),
                      "clGetEventInfo failed", failure))
        return false;
    if (handle != gti_cl_queue_handle(region->queue))
        return use_other_queue(region, handle, held, failure);
    held->queue = region->queue;
    return true;
}

static bool note_command(busy_region *region, cl_command_type type, gti_interval interval,
                         gti_failure *failure) {
    if (region->command_count == region->command_capacity) {
        uint32_t capacity = region->command_capacity ? 2 * region->command_capacity : 1;
        gti_command *commands = realloc(region->commands, capacity * sizeof *commands);
        if (!commands)
            return gti_fail_memory(failure);
        region->commands = commands;
        region->command_capacity = capacity;
    }
    region->commands[region->command_count++] =
        (gti_command){gti_cl_command_name(type), interval.start_ns, interval.end_ns};
    return true;
}

/* As gti_cl_event_progress, and gives the time in which the command ran. Its type is asked for only
 * where it is needed. */
static inline gti_progress read_event(const busy_region *region, const held_event *held,
                                      gti_interval *ran, cl_command_type *type,
                                      gti_failure *failure) {
    gti_progress progress = gti_cl_event_progress(held->event, failure);
    if (progress != GTI_MEASURED)
        return progress;
    cl_command_type hollow_type = region->queue->device->hollow_type;
    *type = 0;
    if ((hollow_type || region->timeline) && !type_of(held->event, type, failure))
        return GTI_DROPPED;
    if (hollow_type && *type == hollow_type) {
        gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_BAD_TIMESTAMPS,
                 "on this driver the event of a command buffer or a marker covers no work; time it "
                 "with gputime_opencl_span");
        return GTI_DROPPED;
    }
    return gti_cl_event_times(NULL, held->event, ran, failure) &&
                   gti_cl_trust_times(&region->clock->trust, held->event, *ran,
                                      held->from_slot ? GTI_CL_TIMER_OWNS : GTI_CL_BORROWER,
                                      failure)
               ? GTI_MEASURED
               : GTI_DROPPED;
}

/* Turns a finished event into an interval. It stays held unless the answer is GTI_MEASURED. */
static inline gti_progress reap_one(busy_region *region, const held_event *held,
                                    gti_failure *failure) {
    gti_interval ran;
    cl_command_type type;
    gti_progress progress = read_event(region, held, &ran, &type, failure);
    if (progress != GTI_MEASURED)
        return progress;
    if (!gti_add_command(&region->intervals, ran.start_ns, ran.end_ns, failure) ||
        (region->timeline && !held->inherited && !note_command(region, type, ran, failure)))
        return GTI_DROPPED;
    let_go(region, held);
    return GTI_MEASURED;
}

/* Reaps up to the first unfinished event. */
static inline void reap_oldest(busy_region *region) {
    for (; region->head < region->count; region->head++) {
        gti_failure failure;
        gti_progress progress = reap_one(region, &region->held[region->head], &failure);
        if (progress == GTI_DROPPED)
            spoil(region, &failure);
        if (progress != GTI_MEASURED)
            return;
    }
    region->head = region->count = 0;
}

/* Reaps all that have finished, and moves the rest to the front. */
static void sweep(busy_region *region) {
    gti_failure failure;
    bool failed = false;
    uint32_t kept = 0;
    for (uint32_t i = region->head; i < region->count; i++) {
        gti_progress progress = failed ? GTI_DROPPED : reap_one(region, &region->held[i], &failure);
        failed = progress == GTI_DROPPED;
        if (progress != GTI_MEASURED)
            region->held[kept++] = region->held[i];
    }
    region->head = 0;
    region->count = kept;
    if (failed)
        spoil(region, &failure);
}

/* Sweeping only when the array is full, and then leaving it half
 * empty, costs each event a few checks however long one stays unfinished. */
static bool sweep_and_grow(busy_region *region, uint32_t more, gti_failure *failure) {
    sweep(region);
    uint32_t capacity = region->capacity;
    while (capacity < 2 * region->count + more)
        capacity *= 2;
    if (capacity == region->capacity)
        return true;
    held_event *held = malloc(capacity * sizeof *held);
    if (!held)
        return gti_fail_memory(failure);
    memcpy(held, region->held, region->count * sizeof *held);
    if (region->held != region->near)
        free(region->held);
    region->held = held;
    region->capacity = capacity;
    return true;
}

/* Makes room to hold more events. */
static inline bool make_room(busy_region *region, uint32_t more, gti_failure *failure) {
    return region->count + more <= region->capacity || sweep_and_grow(region, more, failure);
}

static bool count_against_limit(busy_region *region, uint32_t more, gti_failure *failure) {
    if (more > GTI_MAX_COMMANDS - region->total)
        return gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT, GTI_TOO_MANY_COMMANDS);
    region->total += more;
    return true;
}

static bool retain(cl_event event, gti_failure *failure) {
    return gti_cl_check(gti_cl.clRetainEvent(event), "clRetainEvent failed", failure);
}

static bool bequeath(const busy_region *region, busy_region *heir, gti_failure *failure) {
    uint32_t unfinished = region->count - region->head;
    if (!count_against_limit(heir, unfinished + region->intervals.count, failure) ||
        !make_room(heir, unfinished, failure))
        return false;
    for (uint32_t i = 0; i < region->intervals.count; i++) {
        const gti_interval *ran = &region->intervals.items[i];
        if (!gti_add_command(&heir->intervals, ran->start_ns, ran->end_ns, failure))
            return false;
    }
    for (uint32_t i = region->head; i < region->count; i++) {
        held_event held = region->held[i];
        if (!retain(held.event, failure))
            return false;
        if (held.queue != heir->queue)
            gti_cl_queue_share(held.queue);
        held.inherited = true;
        held.from_slot = false;
        heir->held[heir->count++] = held;
    }
    return true;
}

static bool prepare(void *memory, const gti_request *request, gti_place *place,
                    gti_failure *failure) {
    busy_region *region = memory;
    region->queue = gti_cl_queue_prepare(&request->stream, region->queue, place, failure);
    if (!region->queue)
        return false;
    region->parent = request->parent;
    region->clock = region->queue->device->clock;
    region->heir = find_heir(region->parent, region->clock);
    region->timeline = request->timeline;
    if (!region->held) {
        region->held = region->near;
        region->capacity = NEAR_EVENTS;
    }
    return true;
}

static bool begin(void *memory, gti_failure *failure) {
    (void)failure;
    busy_region *region = memory;
    if (region->timeline)
        region->opened_ns = gti_cl_clock_probe(region->clock, gti_cl_queue_handle(region->queue));
    return true;
}

static void *next_slot(void *memory, gti_failure *failure) {
    busy_region *region = memory;
    if (!count_against_limit(region, 1, failure))
        return NULL;
    cl_event *slot = gti_cl_slots_next(&region->slots);
    if (!slot)
        gti_fail_memory(failure);
    return (void *)slot;
}

static bool adopt(void *memory, void *handle, gti_failure *failure) {
    busy_region *region = memory;
    held_event held = {.event = handle};
    if (!retain(held.event, failure))
        return false;
    if (identify(region, &held, failure) && count_against_limit(region, 1, failure) &&
        make_room(region, 1, failure)) {
        region->held[region->count++] = held;
        return true;
    }
    let_go(region, &held);
    if (failure->status == GPUTIME_ERROR_ARGUMENT)
        failure->drop = GPUTIME_DROP_NONE; /* a user event: no command is missing */
    return false;
}

static void hold_event(busy_region *region, cl_event event) {
    held_event held = {.event = event, .from_slot = true};
    if (!region->failed && identify(region, &held, &region->failure)) {
        region->held[region->count++] = held;
        return;
    }
    region->failed = true;
    let_go(region, &held);
}

__attribute__((noinline)) static gti_closing end_any(busy_region *region, gti_failure *failure) {
    if (!make_room(region, region->slots.count, failure))
        spoil(region, failure);
    for (cl_event event; (event = gti_cl_slots_take(&region->slots));)
        hold_event(region, event);
    if (region->failed) {
        *failure = region->failure;
        spoil_with_heirs(region, failure);
        return GTI_FAILED;
    }

    for (busy_region *heir = region->heir; heir; heir = heir->heir)
        reap_oldest(heir);
    gti_failure heirs_failure;
    if (region->heir && !region->heir->failed && !bequeath(region, region->heir, &heirs_failure))
        spoil_with_heirs(region->heir, &heirs_failure);
    if (region->head == region->count)
        return GTI_FINISHED;
    gti_cl_queue_mark(region->queue);
    return GTI_IN_FLIGHT;
}

/* Most regions have one event, in a slot. */
static gti_closing end(void *memory, gti_failure *failure) {
    busy_region *region = memory;
    cl_event lone = region->total == 1 && !region->heir && !region->failed
                        ? gti_cl_slots_take_lone(&region->slots)
                        : NULL;
    if (!lone)
        return end_any(region, failure);
    region->held[0] = (held_event){.event = lone, .from_slot = true};
    region->count = 1;
    if (!identify(region, &region->held[0], failure))
        return GTI_FAILED;
    gti_cl_queue_mark(region->queue);
    return GTI_IN_FLIGHT;
}

/* For a read that found the oldest event unfinished. */
static void look_closer(busy_region *region) {
    gti_failure failure;
    if (!gti_cl_queue_check_flushed(region->held[region->head].queue, &failure)) {
        spoil(region, &failure);
        return;
    }
    uint32_t behind = region->count - region->head - 1;
    region->sweep_credit += SWEEP_CREDIT;
    if (behind > 0 && region->sweep_credit >= behind) {
        region->sweep_credit = 0;
        sweep(region);
    }
}

/* Apart from `poll`, as is `end_any` from `end`, so that the usual region needs few registers. */
__attribute__((noinline)) static gti_progress poll_any(busy_region *region, bool thorough,
                                                       gti_result *result) {
    reap_oldest(region);
    if (thorough && region->head < region->count)
        look_closer(region);
    if (region->failed) {
        result->failure = region->failure;
        return GTI_DROPPED;
    }
    if (region->head < region->count)
        return GTI_WAITING;
    if (region->intervals.count == 0) {
        gti_fail(&result->failure, GPUTIME_OK, GPUTIME_DROP_EMPTY,
                 "the region got no event; pass gputime_next_event to each enqueue");
        return GTI_DROPPED;
    }

    gti_interval extent;
    result->duration_ns = gti_intervals_union(&region->intervals, &extent);
    if (!gti_cl_trust_duration(&region->clock->trust, result->duration_ns, region->intervals.count,
                               &result->failure))
        return GTI_DROPPED;
    if (region->timeline) {
        result->start_ns = extent.start_ns;
        result->end_ns = extent.end_ns;
        gti_cl_clock_place(region->clock, region->opened_ns, result, region->commands,
                           region->command_count);
    }
    return GTI_MEASURED;
}

/* A lone event needs no union, and stays held until the release that follows. */
static gti_progress poll(void *memory, bool thorough, gti_result *result) {
    busy_region *region = memory;
    if (thorough || region->timeline || region->total != 1 || region->count != 1)
        return poll_any(region, thorough, result);
    gti_interval ran;
    cl_command_type type;
    gti_progress progress = read_event(region, &region->held[0], &ran, &type, &result->failure);
    if (progress != GTI_MEASURED)
        return progress;
    result->duration_ns = ran.end_ns - ran.start_ns;
    return gti_cl_trust_duration(&region->clock->trust, result->duration_ns, 1, &result->failure)
               ? GTI_MEASURED
               : GTI_DROPPED;
}

static inline void free_arrays(busy_region *region, uint32_t kept_capacity) {
    if (region->capacity > kept_capacity && region->held != region->near) {
        free(region->held);
        region->held = NULL;
        region->capacity = 0;
    }
    if (region->command_capacity > kept_capacity) {
        free(region->commands);
        region->commands = NULL;
        region->command_capacity = 0;
    }
}

static void release(void *memory) {
    busy_region *region = memory;
    for (cl_event event; (event = gti_cl_slots_take(&region->slots));)
        gti_cl_put_off_event(event);
    let_go_of_all(region);
    gti_intervals_clear(&region->intervals);
    free_arrays(region, KEPT_CAPACITY);
    region->total = region->sweep_credit = region->command_count = 0;
    region->failed = false;
    gti_cl_queue_leave(region->queue);
}

static void dispose(void *memory) {
    busy_region *region = memory;
    free_arrays(region, 0);
    gti_cl_slots_free(&region->slots);
    gti_intervals_free(&region->intervals);
}

static bool order_after(void *memory, gputime_stream waiter, gti_failure *failure) {
    busy_region *region = memory;
    /* On an in-order queue too: events may have been added in any order. */
    for (uint32_t i = region->head; i < region->count; i++)
        if (!gti_cl_queue_order(region->held[i].queue, region->held[i].event, waiter, failure))
            return false;
    return true;
}

size_t gti_cl_count_commands(const void *region) {
    return ((const busy_region *)region)->total;
}

const gti_backend gti_opencl_busy = {
    .id = GPUTIME_BACKEND_OPENCL_BUSY,
    .api = &gti_opencl_api,
    .measure = "busy",
    .name = "opencl busy",
    .includes_children = true,
    .quiet_start = true,
    .region_size = sizeof(busy_region),
    .load = gti_cl_load,
    .prepare = prepare,
    .may_skip = gti_cl_may_skip,
    .begin = begin,
    .end = end,
    .poll = poll,
    .release = release,
    .dispose = dispose,
    .submit = gti_cl_submit,
    .next_slot = next_slot,
    .adopt = adopt,
    .order_after = order_after,
};
