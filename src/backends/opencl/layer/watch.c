#include "backends/opencl/layer/watch.h"

#include "backends/opencl/event.h"
#include "backends/opencl/queue.h"
#include "core/interception.h"
#include "platform/clock.h"
#include "platform/lock.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 32, CACHED_KERNELS = 16, EXIT_WAIT_NS = 2000000000 };

typedef struct command {
    cl_event event;
    const char *name;
    uint64_t bytes;
    gti_cl_device *device;
} command;

/* Never freed, but given to another queue once the program has released it and it is empty. */
struct gti_watched {
    _Atomic(cl_command_queue) handle;
    atomic_uint generation; /* another's commands are a parent's */
    gti_watched *next;
    gti_lock lock; /* guards the rest */
    int references;
    cl_command_queue_properties properties;
    gti_cl_device *device;
    gti_disguise disguise;
    command *commands; /* those from `head` to `count` are in flight */
    size_t head, count, capacity;
    size_t sweep_at;
    struct {
        cl_kernel kernel;
        const char *name;
    } kernels[CACHED_KERNELS];
    unsigned kernel_epoch;
};

static gti_lock adding = {.level = GTI_LEVEL_INTERCEPTION};
static _Atomic(gti_watched *) watched;
static atomic_uint kernel_epoch;

static gti_lock naming = {.level = GTI_LEVEL_LEAF};
static gti_tree names; /* a set */

/* The queue whose lock this thread holds. The program's code can run then: a buffer's
 * destructor, an error handler, or a signal handler that exits. */
static _Thread_local gti_watched *inside;

static _Thread_local gti_watched *enqueuing;

static void collect_all(void) {
    gti_cl_never_flush_here();
    gti_watch_collect(true);
}

static void finish(void);
static gti_source source = {.collect = collect_all, .finish = finish};

static void enter(gti_watched *queue) {
    inside = queue;
    gti_acquire(&queue->lock);
}

static void leave(gti_watched *queue) {
    gti_release(&queue->lock);
    inside = NULL;
}

static bool is_ours(gti_watched *queue) {
    return atomic_load_explicit(&queue->generation, memory_order_acquire) == gti_generation;
}

static gti_watched *find(cl_command_queue handle) {
    if (inside || !handle)
        return NULL;
    gti_watched *queue = atomic_load_explicit(&watched, memory_order_acquire);
    while (queue && atomic_load_explicit(&queue->handle, memory_order_acquire) != handle)
        queue = queue->next;
    return queue;
}

/* ---- Collecting ---- */

static void record(gti_watched *queue, const command *done, gti_result *result) {
    static const gti_backend *_Atomic backend;
    if (!backend)
        backend = gti_backend_by_id(GPUTIME_BACKEND_OPENCL_BUSY);
    gti_place place = {&done->device->base, (uintptr_t)atomic_load(&queue->handle)};
    gti_intercepted_record(done->name, backend, place, result, done->bytes);
    gti_cl.clReleaseEvent(done->event);
}

/* False while the command has yet to finish. */
static bool settle(gti_watched *queue, const command *sent) {
    gti_result result = {0};
    gti_interval ran;
    gti_progress progress = gti_cl_event_read(sent->event, &ran, &result.failure);
    if (progress == GTI_WAITING)
        return false;
    if (progress == GTI_MEASURED)
        result.duration_ns = ran.end_ns - ran.start_ns;
    if (progress == GTI_MEASURED && gti_pool_has_sink()) {
        result.start_ns = ran.start_ns;
        result.end_ns = ran.end_ns;
        gti_cl_clock_place(&sent->device->clock, &result, NULL, 0);
    }
    record(queue, sent, &result);
    return true;
}

static void settle_oldest(gti_watched *queue) {
    while (queue->head < queue->count && settle(queue, &queue->commands[queue->head]))
        queue->head++;
}

/* Sweeping each time the backlog has doubled costs each command a few checks at most. */
static void sweep(gti_watched *queue) {
    settle_oldest(queue);
    bool any_order = queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    size_t kept = 0;
    for (size_t i = queue->head; i < queue->count; i++)
        if (!any_order || !settle(queue, &queue->commands[i]))
            queue->commands[kept++] = queue->commands[i];
    queue->head = 0;
    queue->count = kept;
    queue->sweep_at = 2 * kept + BATCH;
}

/* Returns whether any command is left. */
static bool visit_queues(void (*visit)(gti_watched *)) {
    bool left = false;
    for (gti_watched *queue = atomic_load(&watched); queue && !inside; queue = queue->next) {
        if (!is_ours(queue))
            continue;
        enter(queue);
        visit(queue);
        left |= queue->head < queue->count;
        leave(queue);
    }
    return left;
}

static void sweep_with_probes(gti_watched *queue) {
    sweep(queue);
    gti_cl_clock_collect(&queue->device->clock);
}

void gti_watch_collect(bool all) {
    visit_queues(all ? sweep_with_probes : settle_oldest);
}

/* The program's own reports, resets and switches must find all that it has seen finish. */
static void catch_up(void) {
    visit_queues(sweep);
}

static void give_up(gti_watched *queue) {
    for (; queue->head < queue->count; queue->head++)
        record(queue, &queue->commands[queue->head],
               &(gti_result){.failure = gti_intercepted_ended()});
}

static void finish(void) {
    gti_pool_set_collector(NULL); /* the driver's teardown follows */
    uint64_t began = gti_now();
    for (uint64_t waited = 0; visit_queues(sweep) && waited < EXIT_WAIT_NS;) {
        gti_back_off(waited);
        waited = gti_now() - began;
    }
    visit_queues(give_up);
}

/* If a signal handler exits, the lock that this thread held, ours or the driver's, is never
 * released. The last collection must pass that queue by. */
static void notice_exit(void) {
    gti_watched *interrupted = inside ? inside : enqueuing;
    if (!interrupted)
        return;
    atomic_store(&interrupted->generation, 0);
    gti_intercepted_note("some work", "its process exited from inside an OpenCL call");
}

/* ---- Queues ---- */

/* Hold the queue's lock. */
static void claim(gti_watched *queue) {
    if (is_ours(queue))
        return;
    queue->commands = NULL; /* another thread of the parent may have been moving them */
    queue->head = queue->count = queue->capacity = queue->sweep_at = 0;
    atomic_store_explicit(&queue->generation, gti_generation, memory_order_release);
}

/* An entry for the handle, locked; NULL if memory ran out. Hold `adding`. */
static gti_watched *enter_entry(cl_command_queue handle) {
    gti_watched *queue = find(handle);
    if (queue) {
        enter(queue);
        return queue;
    }
    for (queue = atomic_load(&watched); queue; queue = queue->next) {
        enter(queue);
        if (is_ours(queue))
            settle_oldest(queue);
        if (queue->references <= 0 && (!is_ours(queue) || queue->head == queue->count))
            return queue;
        leave(queue);
    }
    queue = calloc(1, sizeof *queue);
    if (queue) {
        queue->lock.level = GTI_LEVEL_INTERCEPTION + 1;
        enter(queue);
        queue->next = atomic_load(&watched);
        atomic_store(&watched, queue);
    }
    return queue;
}

void gti_watch_created(cl_command_queue handle, const gti_disguise *disguise) {
    cl_command_queue_properties properties;
    cl_device_id id;
    gti_failure failure;
    if (inside ||
        gti_cl.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                     NULL) != CL_SUCCESS ||
        gti_cl.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&id,
                                     NULL) != CL_SUCCESS)
        return;
    gti_intercepted_join(&source);
    gti_cl_device *device = gti_cl_device_of(id, &failure);
    gti_acquire(&adding);
    gti_watched *queue = device ? enter_entry(handle) : NULL;
    if (queue) {
        queue->references = 1;
        queue->properties = properties;
        queue->device = device;
        queue->disguise = *disguise;
        claim(queue);
        atomic_store(&queue->handle, handle);
        leave(queue);
    }
    gti_release(&adding);
    if (!queue)
        gti_intercepted_note("an OpenCL queue", device ? "out of memory" : failure.what);
    else if (!(properties & CL_QUEUE_PROFILING_ENABLE))
        gti_intercepted_note("an OpenCL queue",
                             "it was not made by a core function, or refused profiling");
}

static void add_references(cl_command_queue handle, int change) {
    gti_watched *queue = find(handle);
    if (!queue)
        return;
    enter(queue);
    queue->references += change;
    leave(queue);
}

void gti_watch_retained(cl_command_queue handle) {
    add_references(handle, 1);
}

void gti_watch_releasing(cl_command_queue handle) {
    add_references(handle, -1);
}

bool gti_watch_disguise(cl_command_queue handle, gti_disguise *disguise) {
    gti_watched *queue = find(handle);
    if (!queue)
        return false;
    enter(queue);
    bool worn = queue->disguise.worn;
    if (disguise)
        *disguise = queue->disguise;
    leave(queue);
    return worn;
}

cl_int gti_watch_count_references(cl_event event, size_t size, void *value, size_t *needed) {
    cl_command_queue handle = NULL;
    gti_cl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), (void *)&handle,
                          NULL);
    gti_watched *queue = find(handle);
    if (queue)
        enter(queue);
    cl_int code = gti_cl.clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, size, value, needed);
    if (!queue)
        return code;
    for (size_t i = queue->head; code == CL_SUCCESS && value && i < queue->count; i++)
        *(cl_uint *)value -= queue->commands[i].event == event;
    leave(queue);
    return code;
}

/* ---- Commands ---- */

void gti_watch_forget_kernels(void) {
    atomic_fetch_add(&kernel_epoch, 1);
}

static const char *ask_name(cl_kernel kernel) {
    size_t size = 0;
    gti_cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = calloc(size + 1, 1);
    const gti_node *node = NULL;
    if (name &&
        gti_cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL) == CL_SUCCESS) {
        gti_acquire(&naming);
        node = names.count <= GTI_MAX_REGIONS ? gti_tree_add(&names, NULL, name, strlen(name))
                                              : gti_tree_find(&names, NULL, name, strlen(name));
        gti_release(&naming);
    }
    free(name);
    return node ? node->name : "[unknown]";
}

static const char *name_of(gti_watched *queue, cl_kernel kernel) {
    unsigned epoch = atomic_load_explicit(&kernel_epoch, memory_order_relaxed);
    if (queue->kernel_epoch != epoch)
        memset(queue->kernels, 0, sizeof queue->kernels);
    queue->kernel_epoch = epoch;
    size_t at = ((uintptr_t)kernel * UINT64_C(0x9e3779b97f4a7c15) >> 32) % CACHED_KERNELS;
    if (queue->kernels[at].kernel != kernel) {
        queue->kernels[at].kernel = kernel;
        queue->kernels[at].name = ask_name(kernel);
    }
    return queue->kernels[at].name;
}

gti_watched *gti_watch_enqueuing(cl_command_queue handle) {
    gti_watched *queue = find(handle);
    if (!queue) { /* an extension's function may have made it */
        gti_watch_created(handle, &(gti_disguise){0});
        queue = find(handle);
    }
    if (!queue || !(queue->properties & CL_QUEUE_PROFILING_ENABLE))
        return NULL;
    if (!is_ours(queue)) {
        gti_intercepted_join(&source);
        enter(queue);
        claim(queue);
        leave(queue);
    }
    if (gti_pool_has_sink())
        gti_cl_clock_probe(&queue->device->clock, handle);
    enqueuing = queue;
    return queue;
}

void gti_watch_returned(void) {
    enqueuing = NULL;
}

static bool make_room(gti_watched *queue) {
    if (queue->count >= queue->sweep_at)
        sweep(queue);
    if (queue->count < queue->capacity)
        return true;
    command *commands = realloc(queue->commands, queue->sweep_at * sizeof *commands);
    if (!commands)
        return false;
    queue->commands = commands;
    queue->capacity = queue->sweep_at;
    return true;
}

void gti_watch_enqueued(gti_watched *queue, cl_event event, cl_command_type type, cl_kernel kernel,
                        uint64_t bytes) {
    enter(queue);
    command sent = {event, kernel ? name_of(queue, kernel) : gti_cl_command_name(type), bytes,
                    queue->device};
    if (make_room(queue)) {
        queue->commands[queue->count++] = sent;
    } else {
        gti_result result = {0};
        gti_fail_memory(&result.failure);
        record(queue, &sent, &result);
    }
    leave(queue);

    static atomic_bool has_enqueued;
    if (!atomic_load_explicit(&has_enqueued, memory_order_relaxed) &&
        !atomic_exchange(&has_enqueued, true)) {
        gti_pool_set_collector(catch_up);
        gti_pool_driver_started();
        gti_setup_begin();
        (void)atexit(notice_exit);
        gti_setup_end();
    }
}
