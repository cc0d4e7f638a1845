/* CUPTI where it can be had, checked against events. Elsewhere events behind a gate, whose bias is
 * what they read for an empty kernel beyond the time that it takes in a graph. */
#include "backends/cuda/api.h"
#include "backends/cuda/context.h"
#include "backends/cuda/stamps.h"
#include "core/census.h"
#include "core/pool.h"
#include "core/registry.h"
#include "platform/clock.h"

#ifdef GTI_HAVE_CUPTI
#include "backends/cuda/claims.h"
#endif

#include <math.h>
#include <stdlib.h>

enum { GRAPH_KERNELS = 200, GRAPH_RUNS = 5, CYCLES_NS = 20000, READERS = 256, READ_BYTES = 16 };
enum { GAP_NS = 7000 };

/* `cycles` stores how many cycles its multiprocessor counts in CYCLES_NS, and then the least step
 * of the device's clock. `read` loads READ_BYTES in each thread; its store only keeps the load. */
static const char ptx[] = ".version 7.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry " GTI_STAMP_PREFIX "nothing() { ret; }\n"
                          ".visible .entry " GTI_STAMP_PREFIX "cycles(.param .u64 words_at) {\n"
                          "  .reg .u64 words, began, before, now, step, tick, first, last;\n"
                          "  .reg .pred moved, again;\n"
                          "  ld.param.u64 words, [words_at];\n"
                          "  mov.u64 tick, 20000;\n"
                          "  mov.u64 before, 0;\n"
                          "  mov.u64 began, %globaltimer;\n"
                          "  mov.u64 first, %clock64;\n"
                          "spin:\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  sub.u64 now, now, began;\n"
                          "  sub.u64 step, now, before;\n"
                          "  mov.u64 before, now;\n"
                          "  setp.ne.u64 moved, step, 0;\n"
                          "  @moved min.u64 tick, tick, step;\n"
                          "  setp.lt.u64 again, now, 20000;\n"
                          "  @again bra spin;\n"
                          "  mov.u64 last, %clock64;\n"
                          "  sub.u64 last, last, first;\n"
                          "  mul.lo.u64 last, last, 20000;\n"
                          "  div.u64 last, last, now;\n"
                          "  st.global.u64 [words], last;\n"
                          "  st.global.u64 [words+8], tick;\n"
                          "  ret;\n"
                          "}\n"
                          ".visible .entry " GTI_STAMP_PREFIX "read(.param .u64 zeros_at) {\n"
                          "  .reg .u32 block, width, thread;\n"
                          "  .reg .u64 at, offset, low, high;\n"
                          "  .reg .pred never;\n"
                          "  ld.param.u64 at, [zeros_at];\n"
                          "  mov.u32 block, %ctaid.x;\n"
                          "  mov.u32 width, %ntid.x;\n"
                          "  mov.u32 thread, %tid.x;\n"
                          "  mad.lo.u32 thread, block, width, thread;\n"
                          "  mul.wide.u32 offset, thread, 16;\n"
                          "  add.u64 at, at, offset;\n"
                          "  ld.global.v2.u64 {low, high}, [at];\n"
                          "  setp.ne.u64 never, low, high;\n"
                          "  @never st.global.u64 [at], high;\n"
                          "  ret;\n"
                          "}\n";

typedef struct shared_words {
    uint64_t cycles, tick_ns;
    uint32_t gates_opened;
} shared_words;

typedef struct cuda_rig {
    gti_cu_stream stream;
    double timeout_ms;
    bool pushed; /* the stream's context is current throughout */
    bool has_cupti;
    gti_census *census;
    CUmodule module;
    CUfunction nothing, count_cycles, read;
    shared_words *words;
    CUdeviceptr words_on_device;
    uint32_t gates_closed;
    CUdeviceptr filler, anchor;
    size_t filler_size;
    int persisting_size; /* the most of the cache that can be set aside */
} cuda_rig;

#define TRY(call) gti_cu_check(gti_cu.call, "setting up the benchmark failed", failure)

/* Work may never finish, so it is polled. A fault is left for the timer to report. */
static bool drains(CUstream stream, double timeout_ms) {
    CUstreamCaptureMode mode = gti_cu_relax();
    uint64_t began = gti_now();
    bool busy;
    while ((busy = gti_cu.StreamQuery(stream) == CUDA_ERROR_NOT_READY) &&
           (double)(gti_now() - began) < timeout_ms * 1e6)
        gti_back_off(gti_now() - began);
    gti_cu_unrelax(mode);
    return !busy;
}

/* The next sample's work on other streams would not wait for what is on this one. */
static bool wait_for_stream(void *state, gti_failure *failure) {
    const cuda_rig *rig = state;
    return drains(rig->stream.handle, rig->timeout_ms) ||
           gti_fail(failure, GPUTIME_PENDING, GPUTIME_DROP_NONE, GTI_RIG_TIMED_OUT);
}

static bool release_persisting_lines(const cuda_rig *rig, gti_failure *failure) {
    CUstreamCaptureMode mode = gti_cu_relax();
    bool released = !rig->persisting_size || TRY(CtxResetPersistingL2Cache());
    gti_cu_unrelax(mode);
    return released;
}

static bool clear_cache(void *state, gti_failure *failure) {
    cuda_rig *rig = state;
    CUstream stream = rig->stream.handle;
    unsigned blocks = (unsigned)(rig->filler_size / READERS / READ_BYTES);
    return wait_for_stream(rig, failure) && release_persisting_lines(rig, failure) &&
           TRY(MemsetD8Async(rig->filler, 0, rig->filler_size, stream)) &&
           TRY(LaunchKernel(rig->read, blocks, 1, 1, READERS, 1, 1, 0, stream,
                            (void *[]){&rig->filler}, NULL)) &&
           wait_for_stream(rig, failure);
}

/* Freeing waits for every stream, and unlike cuCtxSynchronize it ruins no thread's capture. The
 * anchor makes it quick, by keeping the block that small allocations come from. */
static bool wait_for_device(void *state, gti_failure *failure) {
    cuda_rig *rig = state;
    CUstreamCaptureMode mode = gti_cu_relax();
    CUdeviceptr byte;
    bool waited = (rig->anchor || TRY(MemAlloc(&rig->anchor, 1))) && TRY(MemAlloc(&byte, 1)) &&
                  gti_cu_check(gti_cu.MemFree(byte), "waiting for the device failed", failure);
    gti_cu_unrelax(mode);
    return waited;
}

static bool close_gate(void *state, gti_failure *failure) {
    cuda_rig *rig = state;
    return TRY(StreamWaitValue32(rig->stream.handle,
                                 rig->words_on_device + offsetof(shared_words, gates_opened),
                                 ++rig->gates_closed, CU_STREAM_WAIT_VALUE_GEQ));
}

static void open_gate(void *state) {
    cuda_rig *rig = state;
    __atomic_store_n(&rig->words->gates_opened, rig->gates_closed, __ATOMIC_RELEASE);
}

static int launch_nothing(void *state, gputime_timer *timer) {
    (void)timer;
    const cuda_rig *rig = state;
    return (int)gti_cu_launch(rig->nothing, rig->stream.handle, NULL);
}

static bool build_graph(const cuda_rig *rig, CUstream stream, CUgraphExec *executable,
                        gti_failure *failure) {
    if (!TRY(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED)))
        return false;
    CUresult code = CUDA_SUCCESS;
    for (int i = 0; i < GRAPH_KERNELS && code == CUDA_SUCCESS; i++)
        code = gti_cu_launch(rig->nothing, stream, NULL);
    CUgraph graph;
    if (!TRY(StreamEndCapture(stream, &graph)))
        return false;
    bool built = gti_cu_check(code, "cuLaunchKernel failed", failure) &&
                 TRY(GraphInstantiateWithFlags(executable, graph, 0));
    gti_cu.GraphDestroy(graph);
    return built;
}

/* Each launch but the first finds the device busy, so no latency falls between the events, unless
 * the host is held up. That only adds, so the shortest run counts. */
static bool time_graph(CUgraphExec graph, CUstream stream, double *ns, gti_failure *failure) {
    CUevent marks[GRAPH_RUNS + 1];
    int made = 0;
    while (made <= GRAPH_RUNS && TRY(EventCreate(&marks[made], CU_EVENT_DEFAULT)))
        made++;
    bool timed = made > GRAPH_RUNS;
    for (int i = 0; timed && i <= GRAPH_RUNS; i++)
        timed = TRY(GraphLaunch(graph, stream)) && TRY(EventRecord(marks[i], stream));
    timed = timed && TRY(StreamSynchronize(stream));
    *ns = INFINITY;
    for (int i = 0; timed && i < GRAPH_RUNS; i++) {
        float ms = 0;
        timed = TRY(EventElapsedTime(&ms, marks[i], marks[i + 1]));
        *ns = fmin(*ns, (double)ms * 1e6 / GRAPH_KERNELS);
    }
    while (made)
        gti_cu.EventDestroy(marks[--made]);
    return timed;
}

static bool time_nothing(void *state, double *ns, gti_failure *failure) {
    CUstreamCaptureMode mode = gti_cu_relax();
    CUstream stream; /* of its own: the legacy one cannot be captured */
    bool timed = TRY(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    if (timed) {
        CUgraphExec graph;
        timed = build_graph(state, stream, &graph, failure);
        if (timed) {
            timed = time_graph(graph, stream, ns, failure);
            gti_cu.GraphExecDestroy(graph);
        }
        gti_cu.StreamDestroy(stream);
    }
    gti_cu_unrelax(mode);
    return timed;
}

static bool watch_clocks(cuda_rig *rig, gti_failure *failure) {
    return TRY(LaunchKernel(rig->count_cycles, 1, 1, 1, 1, 1, 1, 0, rig->stream.handle,
                            (void *[]){&rig->words_on_device}, NULL)) &&
           wait_for_stream(rig, failure);
}

static bool is_throttled(void *state) {
    cuda_rig *rig = state;
    int rated_khz = 0;
    gti_failure unknown;
    return !gti_cu.DeviceGetAttribute(&rated_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
                                      rig->stream.context->device->index) &&
           watch_clocks(rig, &unknown) &&
           (double)rig->words->cycles * 1e6 / CYCLES_NS < 0.9 * rated_khz;
}

/* A share, which unlike a busy timer's is given back. */
static bool take_cupti(gti_failure *failure) {
#ifdef GTI_HAVE_CUPTI
    return gti_claims_attach(failure);
#else
    return gti_backend_by_id(GPUTIME_BACKEND_CUDA_BUSY)->load(failure);
#endif
}

static void give_cupti_back(void) {
#ifdef GTI_HAVE_CUPTI
    gti_claims_detach();
#endif
}

static void close_rig(void *state, double timeout_ms) {
    cuda_rig *rig = state;
    if (rig->census)
        gti_census_close(rig->census);
    gti_failure gone;
    /* Each of these waits for the device, so one that is stuck keeps them. */
    if (rig->module && timeout_ms > 0 && gti_cu_alive(rig->stream.context, &gone) &&
        drains(rig->stream.handle, timeout_ms)) {
        CUstreamCaptureMode mode = gti_cu_relax();
        if (rig->filler)
            gti_cu.MemFree(rig->filler);
        if (rig->anchor)
            gti_cu.MemFree(rig->anchor);
        if (rig->words)
            gti_cu.MemFreeHost(rig->words);
        gti_cu.ModuleUnload(rig->module);
        gti_cu_unrelax(mode);
    }
    if (rig->has_cupti)
        give_cupti_back();
    gti_cu_leave(rig->pushed);
    free(rig);
}

static bool equip(cuda_rig *rig, bool cold, gti_failure *failure) {
    if (!TRY(ModuleLoadData(&rig->module, ptx)) ||
        !TRY(ModuleGetFunction(&rig->nothing, rig->module, GTI_STAMP_PREFIX "nothing")) ||
        !TRY(ModuleGetFunction(&rig->count_cycles, rig->module, GTI_STAMP_PREFIX "cycles")) ||
        !TRY(ModuleGetFunction(&rig->read, rig->module, GTI_STAMP_PREFIX "read")) ||
        !TRY(MemHostAlloc((void **)&rig->words, sizeof *rig->words, CU_MEMHOSTALLOC_DEVICEMAP)) ||
        !TRY(MemHostGetDevicePointer(&rig->words_on_device, rig->words, 0)))
        return false;
    *rig->words = (shared_words){0};
    if (!cold)
        return true;
    int cache = 0;
    int device = rig->stream.context->device->index;
    if (!TRY(DeviceGetAttribute(&cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device)) ||
        !TRY(DeviceGetAttribute(&rig->persisting_size,
                                CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, device)))
        return false;
    rig->filler_size = 2 * (size_t)cache;
    return TRY(MemAlloc(&rig->filler, rig->filler_size));
}

static bool use_cupti(gti_rig *rig, gti_place place, gti_failure *failure) {
    cuda_rig *state = rig->state;
    rig->method = "cupti";
    rig->row_backend = GPUTIME_BACKEND_CUDA_BUSY;
    rig->bracket = rig->stream;
    state->census = gti_census_open(&(gti_site){&gti_cuda_api, place, state->stream.context});
    rig->census = state->census;
    return rig->census || gti_fail_memory(failure);
}

static bool choose_method(gti_rig *rig, uint64_t flags, gti_place place, gti_failure *failure) {
    cuda_rig *state = rig->state;
    gti_failure unavailable = {0};
    state->has_cupti = !(flags & GPUTIME_BENCH_NO_CUPTI) && take_cupti(&unavailable);
    if (state->has_cupti)
        return use_cupti(rig, place, failure);
    rig->method = "gated events";
    rig->fallback = unavailable.what;
    rig->row_backend = GPUTIME_BACKEND_CUDA_SPAN;
    rig->biased = rig->gated = true;
    rig->least_work = launch_nothing;
    rig->least_work_ns = time_nothing;
    rig->wait_for_device = wait_for_device;
    return true;
}

bool gti_open_cuda_rig(gti_rig *rig, uint64_t flags, gti_failure *failure) {
    cuda_rig *state = calloc(1, sizeof *state);
    if (!state)
        return gti_fail_memory(failure);
    bool cold = flags & GPUTIME_BENCH_COLD_CACHE;
    rig->state = state;
    state->timeout_ms = rig->timeout_ms;
    rig->stream.backend = GPUTIME_BACKEND_CUDA_SPAN;
    rig->gap_ns = GAP_NS;
    rig->separate = cold ? clear_cache : wait_for_stream;
    rig->may_queue = !cold;
    rig->close_gate = close_gate;
    rig->open_gate = open_gate;
    rig->is_throttled = is_throttled;
    rig->close = close_rig;
    gti_place place;
    if (!gti_cu_locate(rig->stream, &state->stream, &place, failure))
        return false;
    if (state->stream.capturing)
        return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_NONE,
                        "a stream that is being captured cannot be benchmarked");
    if (!gti_cu_enter(state->stream.context, &state->pushed, failure) ||
        !choose_method(rig, flags, place, failure))
        return false;
    CUstreamCaptureMode mode = gti_cu_relax();
    bool equipped = equip(state, cold, failure);
    gti_cu_unrelax(mode);
    if (!equipped || !watch_clocks(state, failure))
        return false;
    rig->tick_ns = (double)state->words->tick_ns;
    rig->resolution_ns = 2 * rig->tick_ns;
    return true;
}
