#include "backends/opencl/queue.h"
#include "backends/opencl/release.h"

#include <stdlib.h>

/* Added to `users` while an entry has no queue. */
#define VACANT 0x80000000U

enum { MOST_IDLE = 256 };

/* For filling entries; finding and vacating them needs none. */
static gti_lock lock = {.level = GTI_LEVEL_BACKEND};
static _Atomic(gti_cl_queue *) entries;
static atomic_bool exited;
static _Thread_local bool never_flushes;

static gti_cl_queue *first_entry(void) {
    return atomic_load_explicit(&entries, memory_order_acquire);
}

static inline bool try_use(gti_cl_queue *queue, cl_command_queue handle) {
    if (gti_cl_queue_handle(queue) != handle)
        return false;
    unsigned users = atomic_fetch_add_explicit(&queue->users, 1, memory_order_acquire);
    if (!(users & VACANT) && gti_cl_queue_handle(queue) == handle)
        return true;
    gti_cl_queue_leave(queue);
    return false;
}

static gti_cl_queue *find(cl_command_queue handle) {
    gti_cl_queue *queue = first_entry();
    while (queue && !try_use(queue, handle))
        queue = queue->next;
    return queue;
}

static void vacate_if_idle(gti_cl_queue *queue) {
    unsigned idle = 0;
    if (!atomic_compare_exchange_strong(&queue->users, &idle, VACANT))
        return;
    gti_cl_put_off_queue(atomic_exchange(&queue->handle, NULL));
}

static bool is_abandoned(gti_cl_queue *queue) {
    cl_command_queue handle = gti_cl_queue_handle(queue);
    if (!handle || !try_use(queue, handle))
        return false;
    cl_uint references;
    cl_int code = gti_cl.clGetCommandQueueInfo(handle, CL_QUEUE_REFERENCE_COUNT, sizeof references,
                                               &references, NULL);
    gti_cl_queue_leave(queue);
    return code == CL_SUCCESS && references == 1;
}

/* For programs that make queue after queue and never read. A queue that the program has released
 * is flushed already. The count is only a hint, so there is a fixed bound too. */
static void evict(void) {
    unsigned idle = 0;
    for (gti_cl_queue *queue = first_entry(); queue; queue = queue->next)
        if (atomic_load(&queue->users) == 0 && (is_abandoned(queue) || ++idle > MOST_IDLE))
            vacate_if_idle(queue);
}

static gti_cl_queue *vacant_entry(void) {
    for (gti_cl_queue *queue = first_entry(); queue; queue = queue->next)
        if (!atomic_load(&queue->handle))
            return queue;
    gti_cl_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    atomic_init(&queue->users, VACANT);
    queue->next = first_entry();
    atomic_store_explicit(&entries, queue, memory_order_release);
    return queue;
}

static gti_cl_queue *fill(cl_command_queue handle, cl_command_queue_properties properties,
                          gti_cl_device *device, gti_failure *failure) {
    gti_cl_queue *queue = vacant_entry();
    if (!queue) {
        gti_fail_memory(failure);
        return NULL;
    }
    if (!gti_cl_check(gti_cl.clRetainCommandQueue(handle), "clRetainCommandQueue failed", failure))
        return NULL;
    queue->properties = properties;
    queue->device = device;
    atomic_store(&queue->unflushed, false);
    atomic_store(&queue->flush_error, CL_SUCCESS);
    atomic_store(&queue->handle, handle);
    atomic_fetch_sub(&queue->users, VACANT - 1);
    return queue;
}

static bool ask(cl_command_queue handle, cl_command_queue_info what, size_t size, void *value,
                gti_failure *failure) {
    return gti_cl_check(gti_cl.clGetCommandQueueInfo(handle, what, size, value, NULL),
                        "clGetCommandQueueInfo failed", failure);
}

static gti_cl_queue *add(cl_command_queue handle, gti_failure *failure) {
    GTI_DEFER_CANCELLATION;
    cl_command_queue_properties properties;
    cl_device_id id;
    if (!ask(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, failure) ||
        !ask(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&id, failure))
        return NULL;
    gti_cl_device *device = gti_cl_device_of(id, failure);
    if (!device)
        return NULL;
    evict();
    gti_acquire(&lock);
    gti_cl_queue *queue = find(handle);
    if (!queue)
        queue = fill(handle, properties, device, failure);
    gti_release(&lock);
    return queue;
}

gti_cl_queue *gti_cl_queue_use(cl_command_queue handle, gti_failure *failure) {
    gti_cl_queue *queue = find(handle);
    return queue ? queue : add(handle, failure);
}

bool gti_cl_queue_check_profiling(const gti_cl_queue *queue, gti_failure *failure) {
    return (queue->properties & CL_QUEUE_PROFILING_ENABLE) ||
           gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_REFUSED,
                    "the queue keeps no times; create it with CL_QUEUE_PROFILING_ENABLE");
}

static bool check_handle(gputime_stream stream, gti_failure *failure) {
    return stream.handle ||
           gti_fail(failure, GPUTIME_ERROR_ARGUMENT, GPUTIME_DROP_REFUSED, "the queue is NULL");
}

static gti_cl_queue *use_for_start(const gputime_stream *stream, gti_failure *failure) {
    if (!gti_cl_load(failure) || !check_handle(*stream, failure))
        return NULL;
    GTI_DEFER_CANCELLATION;
    gti_cl_queue *queue = gti_cl_queue_use(stream->handle, failure);
    gti_cl_tidy(); /* the queues that made room */
    return queue;
}

gti_cl_queue *gti_cl_queue_prepare(const gputime_stream *stream, gti_cl_queue *hint,
                                   gti_place *place, gti_failure *failure) {
    gti_cl_queue *queue = hint; /* no region of this process has one before the loader is loaded */
    if (!hint || !try_use(hint, stream->handle))
        queue = use_for_start(stream, failure);
    if (!queue)
        return NULL;
    *place = (gti_place){.device = &queue->device->base, .stream = (uintptr_t)stream->handle};
    if (gti_cl_queue_check_profiling(queue, failure))
        return queue;
    gti_cl_queue_leave(queue);
    return NULL;
}

bool gti_cl_may_skip(const gputime_stream *stream, gti_place *place) {
    gti_failure failure;
    gti_cl_queue *queue = gti_cl_queue_prepare(stream, NULL, place, &failure);
    if (queue)
        gti_cl_queue_leave(queue);
    return queue != NULL;
}

static void flush_if_marked(gti_cl_queue *queue) {
    if (!atomic_exchange(&queue->unflushed, false))
        return;
    GTI_DEFER_CANCELLATION;
    cl_int code = gti_cl.clFlush(gti_cl_queue_handle(queue));
    atomic_store(&queue->flush_error, code);
    if (code != CL_SUCCESS)
        gti_cl_queue_mark(queue);
}

bool gti_cl_queue_check_flushed(gti_cl_queue *queue, gti_failure *failure) {
    return gti_cl_check(atomic_load(&queue->flush_error), "clFlush failed", failure);
}

bool gti_cl_queue_order(gti_cl_queue *queue, cl_event event, gputime_stream waiter,
                        gti_failure *failure) {
    /* OpenCL lets one queue wait for another's event only once that queue has been flushed. */
    flush_if_marked(queue);
    if (check_handle(waiter, failure) && gti_cl_queue_check_flushed(queue, failure) &&
        gti_cl_check(gti_cl.clEnqueueBarrierWithWaitList(waiter.handle, 1, &event, NULL),
                     "the waiting queue refused a barrier; it must be of the same context",
                     failure))
        return true;
    failure->drop = GPUTIME_DROP_NONE;
    return false;
}

void gti_cl_never_flush_here(void) {
    never_flushes = true;
}

void gti_cl_submit(bool exiting) {
    if (exiting)
        atomic_store(&exited, true);
    if (exiting || never_flushes || !gti_cl_is_loaded())
        return;
    for (gti_cl_queue *queue = first_entry(); queue; queue = queue->next) {
        cl_command_queue handle = gti_cl_queue_handle(queue);
        if (handle && atomic_load(&queue->users) > 0 && atomic_load(&queue->unflushed) &&
            try_use(queue, handle)) {
            flush_if_marked(queue);
            gti_cl_queue_leave(queue);
        }
    }
}

void gti_cl_trim(void) {
    if (never_flushes || !gti_cl_is_loaded() || atomic_load(&exited))
        return;
    for (gti_cl_device *device = gti_cl_known_devices(); device; device = device->next)
        if (!device->whole)
            gti_cl_clock_collect(device->clock);
    for (gti_cl_queue *queue = first_entry(); queue; queue = queue->next)
        if (atomic_load_explicit(&queue->users, memory_order_relaxed) == 0)
            vacate_if_idle(queue);
    gti_cl_tidy();
}
