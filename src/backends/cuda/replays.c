#include "backends/cuda/replays.h"

#include "backends/cuda/clock.h"
#include "backends/cuda/loading.h"
#include "backends/cuda/stamps.h"
#include "platform/clock.h"
#include "platform/library.h"
#include "platform/lock.h"

#include <stdlib.h>
#include <string.h>

/* For a comparison of clocks. A launch on a device that has been idle is slow. */
enum { PATIENCE_NS = 2000000 };

enum { SHORTEST_PAUSE_NS = 100000, LONGEST_PAUSE_NS = 12000000 };

/* What the host sees of a ring. */
typedef struct ring_memory {
    gti_stamp_slot slots[GTI_STAMP_SLOTS];
} ring_memory;

typedef struct stamp_module {
    CUfunction begin, end, read_clock;
    CUdeviceptr next_state; /* states start at zero with their module, and are never cleared */
} stamp_module;

typedef struct gti_cu_stamps {
    stamp_module module, incoming;
    gti_cu_loading loading;
    unsigned states_left;
    uint64_t *clock_word;
    CUdeviceptr clock_word_on_device;
    int64_t clock_read_ns;
    gti_cu_clock clock;
} context_stamps;

struct gti_cu_ring {
    gti_cu_ring *next;
    gti_cu_context *context;
    ring_memory *memory;
    CUdeviceptr memory_on_device, state;
    CUfunction begin, end;
    atomic_bool in_region, in_graph;
    bool unbalanced; /* a graph may hold its first kernel without the second */
    bool timeline;
    bool faulted; /* its region has been told of the device's fault */
    cuuint64_t capture;
    uint64_t unread;   /* the number of the next replay to read */
    uint64_t last_sum; /* of the replay before it */
    bool last_sum_known;
};

static gti_lock rings_lock = {.level = GTI_LEVEL_BACKEND + 1};
static gti_cu_ring *rings;
static atomic_uint graphs_gone;

/* Our own memory, registered, because what the driver allocates goes with a device reset, and the
 * unread replays with it. It is freed only once its context is gone. */
static void *map_memory(size_t size, CUdeviceptr *on_device, gti_failure *failure) {
    enum { ALIGNMENT = 65536 }; /* the largest page */
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    void *memory = aligned_alloc(ALIGNMENT, size);
    if (!memory) {
        gti_fail_memory(failure);
        return NULL;
    }
    memset(memory, 0, size);
    if (!gti_cu_check(gti_cu.MemHostRegister(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP),
                      "cuMemHostRegister failed", failure)) {
        free(memory);
        return NULL;
    }
    if (!gti_cu_check(gti_cu.MemHostGetDevicePointer(on_device, memory, 0),
                      "cuMemHostGetDevicePointer failed", failure)) {
        gti_cu.MemHostUnregister(memory);
        free(memory);
        return NULL;
    }
    return memory;
}

static CUresult find_kernels(CUmodule loaded, void *found) {
    stamp_module *module = found;
    CUfunction *const kernels[] = {&module->begin, &module->end, &module->read_clock};
    static const char *const names[] = {GTI_STAMP_PREFIX "begin", GTI_STAMP_PREFIX "end",
                                        GTI_STAMP_PREFIX "clock"};
    size_t size;
    CUresult code =
        gti_cu.ModuleGetGlobal(&module->next_state, &size, loaded, GTI_STAMP_PREFIX "states");
    for (size_t i = 0; i < 3 && code == CUDA_SUCCESS; i++)
        code = gti_cu.ModuleGetFunction(kernels[i], loaded, names[i]);
    return code;
}

static bool load_kernels(gti_cu_context *context, gti_failure *failure) {
    context_stamps *stamps = context->stamps;
    if (!stamps->loading.ptx)
        stamps->loading = (gti_cu_loading){context->handle, GTI_STAMP_PTX, find_kernels,
                                           .found = &stamps->incoming};
    if (!gti_cu_load_promptly(&stamps->loading))
        return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_CAPTURE,
                        "the kernels that time a graph cannot be loaded while a long kernel runs: "
                        "synchronise the device before the first capture that holds a region");
    if (!gti_cu_check(stamps->loading.code, "the kernels that time a graph cannot be loaded",
                      failure))
        return false;
    stamps->module = stamps->incoming;
    stamps->states_left = GTI_STAMP_STATES;
    return true;
}

/* Gives a new or unbalanced ring its memory and a fresh state. */
static bool equip(gti_cu_context *context, void *argument, gti_failure *failure) {
    gti_cu_ring *ring = argument;
    if (!context->stamps)
        context->stamps = calloc(1, sizeof *context->stamps);
    context_stamps *stamps = context->stamps;
    if (!stamps)
        return gti_fail_memory(failure);
    if (!stamps->states_left && !load_kernels(context, failure))
        return false;
    if (ring->memory)
        memset(ring->memory, 0, sizeof *ring->memory);
    else
        ring->memory = map_memory(sizeof *ring->memory, &ring->memory_on_device, failure);
    if (!ring->memory)
        return false;
    ring->begin = stamps->module.begin;
    ring->end = stamps->module.end;
    ring->state = stamps->module.next_state;
    stamps->module.next_state += 2 * sizeof(uint64_t);
    stamps->states_left--;
    ring->unbalanced = false;
    ring->unread = 0;
    ring->last_sum = 0;
    ring->last_sum_known = true;
    return true;
}

static bool send_probe(void *user) {
    gti_cu_context *context = user;
    context_stamps *stamps = context->stamps;
    __atomic_store_n(stamps->clock_word, 0, __ATOMIC_RELAXED);
    void *arguments[] = {&stamps->clock_word_on_device};
    if (gti_cu_launch(stamps->module.read_clock, context->side_stream, arguments) == CUDA_SUCCESS)
        return true;
    __atomic_store_n(stamps->clock_word, 1, __ATOMIC_RELAXED);
    return false;
}

static bool probe_arrived(void *user) {
    return __atomic_load_n(((gti_cu_context *)user)->stamps->clock_word, __ATOMIC_RELAXED) != 0;
}

static bool compare_clocks(gti_cu_context *context, void *unused, gti_failure *failure) {
    (void)unused;
    context_stamps *stamps = context->stamps;
    if (!stamps->clock_word) {
        stamps->clock_word = map_memory(sizeof(uint64_t), &stamps->clock_word_on_device, failure);
        if (!stamps->clock_word)
            return false;
        *stamps->clock_word = 1;
    }
    if (!gti_cu_open_side_stream(context, failure))
        return false;
    uint64_t host_ns = gti_cu_clock_watch(
        &stamps->clock, (gti_cu_probe){send_probe, probe_arrived, context, PATIENCE_NS});
    if (host_ns) {
        stamps->clock_read_ns = (int64_t)__atomic_load_n(stamps->clock_word, __ATOMIC_RELAXED);
        gti_cu_clock_learn(&stamps->clock, (gti_cu_point){stamps->clock_read_ns, (int64_t)host_ns});
    }
    return true;
}

/* A failure only leaves the timeline as it was. */
static void compare_clocks_if_due(gti_cu_context *context) {
    gti_failure ignored;
    if (gti_cu_clock_is_due(&context->stamps->clock) && gti_cu_alive(context, &ignored))
        gti_cu_within(context, compare_clocks, NULL, &ignored);
}

/* `start` is a time shifted left by 16, as in a slot. */
static void place_on_timeline(gti_cu_context *context, uint64_t start, gti_result *result) {
    context_stamps *stamps = context->stamps;
    compare_clocks_if_due(context);
    gti_acquire(&context->lock);
    int64_t near_ns = stamps->clock_read_ns;
    gti_cu_clock_place(&stamps->clock,
                       near_ns + (int64_t)(start - ((uint64_t)near_ns << 16)) / 65536, result);
    gti_release(&context->lock);
}

static gti_progress drop_replay(gti_result *result, gputime_drop drop) {
    if (drop == GPUTIME_DROP_OVERRUN)
        gti_fail(&result->failure, GPUTIME_ERROR_LIMIT, drop,
                 "past the limit of 10,000 unread replays of a graph: read or report more often");
    else
        gti_fail(&result->failure, GPUTIME_ERROR_UNSUPPORTED, drop,
                 "two replays of its graph ran at once, and their times cannot be told apart");
    return GTI_DROPPED;
}

static gti_progress read_replay(gti_cu_ring *ring, gti_result *result, uint64_t *start) {
    const gti_stamp_slot *slot = &ring->memory->slots[ring->unread % GTI_STAMP_SLOTS];
    uint64_t end;
    uint64_t sum;
    do { /* the device may be overwriting it */
        end = __atomic_load_n(&slot->end, __ATOMIC_ACQUIRE);
        sum = __atomic_load_n(&slot->sum, __ATOMIC_ACQUIRE);
    } while (end != __atomic_load_n(&slot->end, __ATOMIC_RELAXED));

    uint16_t laps = (uint16_t)(end - ring->unread / GTI_STAMP_SLOTS); /* 1 if it is ours */
    if (laps == 0)
        return GTI_WAITING;
    ring->unread++;
    if (laps > 1) {
        result->lost = (uint64_t)(laps - 2) * GTI_STAMP_SLOTS;
        ring->unread += result->lost;
        ring->last_sum_known = false;
        return drop_replay(result, GPUTIME_DROP_OVERRUN);
    }
    /* What the begin kernels have added since the last end took its 1. */
    uint64_t added = sum - ring->last_sum + (ring->unread > 1);
    bool comparable = ring->last_sum_known;
    ring->last_sum = sum;
    ring->last_sum_known = true;
    if (!comparable)
        return drop_replay(result, GPUTIME_DROP_OVERRUN);
    if ((uint8_t)sum != 1 || (uint16_t)added != 0x101)
        return drop_replay(result, GPUTIME_DROP_OVERLAP);
    *start = added - 0x101;
    result->duration_ns = (end - *start) >> 16;
    return GTI_MEASURED;
}

/* Nobody knows how many replays a fault cut off, so the region counts one drop and retires. */
static gti_progress notice_fault(gti_cu_ring *ring, gti_result *result) {
    gti_failure failure;
    if (gti_cu_healthy(ring->context, &failure) || failure.drop != GPUTIME_DROP_DEVICE_FAULT)
        return GTI_WAITING;
    ring->faulted = true;
    result->failure = failure;
    return GTI_DROPPED;
}

gti_progress gti_cu_ring_poll(gti_cu_ring *ring, bool thorough, gti_result *result) {
    bool abandoned =
        !atomic_load(&ring->in_graph) || atomic_load(&ring->context->gone) || ring->faulted;
    uint64_t start = 0;
    gti_progress progress = read_replay(ring, result, &start);
    if (progress == GTI_MEASURED && ring->timeline)
        place_on_timeline(ring->context, start, result);
    if (progress != GTI_WAITING)
        return progress;
    if (abandoned)
        return GTI_RETIRED;
    return thorough ? notice_fault(ring, result) : GTI_WAITING;
}

/* An unused ring of the context, or NULL. Frees the memory of contexts that are gone. */
static gti_cu_ring *unused_ring(const gti_cu_context *context) {
    for (gti_cu_ring *ring = rings; ring; ring = ring->next) {
        if (atomic_load(&ring->in_region))
            continue;
        gti_failure ignored;
        if (ring->memory && ring->context != context && !gti_cu_alive(ring->context, &ignored) &&
            atomic_load(&ring->context->gone)) {
            free(ring->memory);
            ring->memory = NULL;
        }
        if (!atomic_load(&ring->in_graph) && (ring->context == context || !ring->memory))
            return ring;
    }
    return NULL;
}

/* The driver's thread reports that graphs are gone, and can fall thousands of captures behind a
 * program that captures in a loop, each of which would pin a new ring for good. So once graphs are
 * known to come and go, a run of captures that find no ring gives that thread more and more time.
 * Returns how long to wait. Hold the lock. */
static uint64_t pause_for_growth(cuuint64_t capture, bool found) {
    static cuuint64_t last_capture;
    static uint64_t pause_ns;
    if (capture == last_capture)
        return 0;
    last_capture = capture;
    if (found || !atomic_load(&graphs_gone))
        pause_ns = 0;
    else if (pause_ns < LONGEST_PAUSE_NS)
        pause_ns = 2 * pause_ns + SHORTEST_PAUSE_NS;
    return pause_ns;
}

static void await_a_graph_gone(uint64_t pause_ns) {
    unsigned gone = atomic_load(&graphs_gone);
    for (uint64_t began = gti_now(), waited = 0;
         waited < pause_ns && atomic_load(&graphs_gone) == gone; waited = gti_now() - began)
        gti_back_off(waited);
}

static gti_cu_ring *take_ring(gti_cu_context *context, cuuint64_t capture, gti_failure *failure) {
    gti_acquire(&rings_lock);
    gti_cu_ring *ring = unused_ring(context);
    uint64_t pause_ns = pause_for_growth(capture, ring != NULL);
    if (!ring && (ring = calloc(1, sizeof *ring))) {
        ring->next = rings;
        rings = ring;
    }
    if (ring) {
        ring->context = context;
        ring->capture = capture;
        atomic_store(&ring->in_region, true);
    }
    gti_release(&rings_lock);
    await_a_graph_gone(pause_ns);
    if (!ring) {
        gti_fail_memory(failure);
        return NULL;
    }

    uint64_t start;
    while (ring->memory && read_replay(ring, &(gti_result){0}, &start) != GTI_WAITING)
        continue; /* replays that came after its last timer had let go */
    if ((!ring->memory || ring->unbalanced || !ring->last_sum_known) &&
        !gti_cu_within(context, equip, ring, failure)) {
        gti_cu_ring_release(ring);
        return NULL;
    }
    return ring;
}

static void CUDA_CB leave_graph(void *ring) {
    atomic_store(&((gti_cu_ring *)ring)->in_graph, false);
    atomic_fetch_add(&graphs_gone, 1);
}

static bool capture_of(CUstream stream, cuuint64_t *capture, CUgraph *graph, gti_failure *failure) {
    CUstreamCaptureStatus status;
    if (!gti_cu_check(gti_cu.StreamGetCaptureInfo(stream, &status, capture, graph, NULL, NULL),
                      "cuStreamGetCaptureInfo failed", failure))
        return false;
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return gti_cu_fail(failure, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                           "the stream's capture has failed");
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE || gti_cu_fail_straddle(failure);
}

/* The driver calls leave_graph once the graph, its copies and their launches are all gone. */
static bool join_graph(gti_cu_ring *ring, CUgraph graph, gti_failure *failure) {
    CUuserObject object;
    if (!gti_cu_check(gti_cu.UserObjectCreate(&object, ring, leave_graph, 1,
                                              CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
                      "cuUserObjectCreate failed", failure))
        return false;
    atomic_store(&ring->in_graph, true);
    CUresult code = gti_cu.GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (code != CUDA_SUCCESS)
        gti_cu.UserObjectRelease(object, 1);
    return gti_cu_check(code, "cuGraphRetainUserObject failed", failure);
}

gti_cu_ring *gti_cu_ring_prepare(const gti_cu_stream *stream, bool timeline, gti_failure *failure) {
    gti_pin_library();
    cuuint64_t capture;
    CUgraph graph;
    if (!capture_of(stream->handle, &capture, &graph, failure))
        return NULL;
    gti_cu_ring *ring = take_ring(stream->context, capture, failure);
    if (!ring)
        return NULL;
    ring->timeline = timeline;
    ring->faulted = false;
    if (timeline)
        compare_clocks_if_due(stream->context);
    if (join_graph(ring, graph, failure))
        return ring;
    gti_cu_ring_release(ring);
    return NULL;
}

static bool stamp(gti_cu_ring *ring, CUfunction kernel, CUstream stream, gti_failure *failure) {
    bool pushed;
    if (!gti_cu_enter(ring->context, &pushed, failure))
        return false;
    CUresult code =
        gti_cu_launch(kernel, stream, (void *[]){&ring->state, &ring->memory_on_device});
    gti_cu_leave(pushed);
    if (code == CUDA_SUCCESS)
        ring->unbalanced = kernel == ring->begin;
    return gti_cu_check(code, "a timestamp kernel cannot be captured", failure);
}

bool gti_cu_ring_begin(gti_cu_ring *ring, CUstream stream, gti_failure *failure) {
    return stamp(ring, ring->begin, stream, failure);
}

bool gti_cu_ring_end(gti_cu_ring *ring, CUstream stream, gti_failure *failure) {
    cuuint64_t capture;
    CUgraph graph;
    if (!capture_of(stream, &capture, &graph, failure))
        return false;
    return capture == ring->capture ? stamp(ring, ring->end, stream, failure)
                                    : gti_cu_fail_straddle(failure);
}

void gti_cu_ring_release(gti_cu_ring *ring) {
    atomic_store(&ring->in_region, false);
}
