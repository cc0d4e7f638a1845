/* CUPTI where it can be had. Elsewhere events behind a gate, whose bias is what they read for an
 * empty kernel beyond the time that it takes in a graph. */
#include "backends/cuda/api.h"
#include "backends/cuda/context.h"
#include "backends/cuda/stamps.h"
#include "core/pool.h"
#include "platform/clock.h"

#include <math.h>
#include <stdlib.h>

enum { GRAPH_KERNELS = 200, GRAPH_RUNS = 5, CYCLES_NS = 20000 };

/* gputime_stamp_cycles(word) stores how many cycles its multiprocessor counts in CYCLES_NS. */
static const char ptx[] = ".version 7.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry " GTI_STAMP_PREFIX "nothing() { ret; }\n"
                          ".visible .entry " GTI_STAMP_PREFIX "cycles(.param .u64 word_at) {\n"
                          "  .reg .u64 word, began, now, first, last;\n"
                          "  .reg .pred again;\n"
                          "  ld.param.u64 word, [word_at];\n"
                          "  mov.u64 began, %globaltimer;\n"
                          "  mov.u64 first, %clock64;\n"
                          "spin:\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  sub.u64 now, now, began;\n"
                          "  setp.lt.u64 again, now, 20000;\n"
                          "  @again bra spin;\n"
                          "  mov.u64 last, %clock64;\n"
                          "  sub.u64 last, last, first;\n"
                          "  mul.lo.u64 last, last, 20000;\n"
                          "  div.u64 last, last, now;\n"
                          "  st.global.u64 [word], last;\n"
                          "  ret;\n"
                          "}\n";

typedef struct shared_words {
    uint64_t cycles;
    uint32_t gates_opened;
} shared_words;

typedef struct cuda_rig {
    gti_cu_stream stream;
    bool pushed; /* the stream's context is current throughout */
    CUmodule module;
    CUfunction nothing, count_cycles;
    shared_words *words;
    CUdeviceptr words_on_device;
    uint32_t gates_closed;
    CUdeviceptr filler;
    size_t filler_size;
} cuda_rig;

#define TRY(call) gti_cu_check(gti_cu.call, "setting up the benchmark failed", failure)

static bool clear_cache(void *state, gti_failure *failure) {
    const cuda_rig *rig = state;
    return TRY(MemsetD8Async(rig->filler, 0, rig->filler_size, rig->stream.handle));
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

static bool is_throttled(void *state) {
    cuda_rig *rig = state;
    int rated_khz = 0;
    CUstreamCaptureMode mode = gti_cu_relax();
    bool known =
        !gti_cu.DeviceGetAttribute(&rated_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
                                   rig->stream.context->device->index) &&
        !gti_cu_launch(rig->count_cycles, rig->stream.handle, (void *[]){&rig->words_on_device}) &&
        !gti_cu.StreamSynchronize(rig->stream.handle);
    gti_cu_unrelax(mode);
    return known && (double)rig->words->cycles * 1e6 / CYCLES_NS < 0.9 * rated_khz;
}

/* A run that failed may have left work behind, which need never finish. */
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

static void close_rig(void *state, double timeout_ms) {
    cuda_rig *rig = state;
    gti_failure gone;
    /* Each of these waits for the device, so one that is stuck keeps them. */
    if (rig->module && timeout_ms > 0 && gti_cu_alive(rig->stream.context, &gone) &&
        drains(rig->stream.handle, timeout_ms)) {
        CUstreamCaptureMode mode = gti_cu_relax();
        if (rig->filler)
            gti_cu.MemFree(rig->filler);
        if (rig->words)
            gti_cu.MemFreeHost(rig->words);
        gti_cu.ModuleUnload(rig->module);
        gti_cu_unrelax(mode);
    }
    gti_cu_leave(rig->pushed);
    free(rig);
}

static bool equip(cuda_rig *rig, bool cold, gti_failure *failure) {
    if (!TRY(ModuleLoadData(&rig->module, ptx)) ||
        !TRY(ModuleGetFunction(&rig->nothing, rig->module, GTI_STAMP_PREFIX "nothing")) ||
        !TRY(ModuleGetFunction(&rig->count_cycles, rig->module, GTI_STAMP_PREFIX "cycles")) ||
        !TRY(MemHostAlloc((void **)&rig->words, sizeof *rig->words, CU_MEMHOSTALLOC_DEVICEMAP)) ||
        !TRY(MemHostGetDevicePointer(&rig->words_on_device, rig->words, 0)))
        return false;
    *rig->words = (shared_words){0};
    if (!cold)
        return true;
    int cache = 0;
    if (!TRY(DeviceGetAttribute(&cache, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                                rig->stream.context->device->index)))
        return false;
    rig->filler_size = 2 * (size_t)cache;
    return TRY(MemAlloc(&rig->filler, rig->filler_size));
}

static void choose_method(gti_rig *rig, uint64_t flags) {
    gti_failure unavailable;
    if (!(flags & GPUTIME_BENCH_NO_CUPTI) &&
        gti_backend_by_id(GPUTIME_BACKEND_CUDA_BUSY)->load(&unavailable)) {
        rig->stream.backend = GPUTIME_BACKEND_CUDA_BUSY;
        rig->method = "cupti";
        return;
    }
    rig->stream.backend = GPUTIME_BACKEND_CUDA_SPAN;
    rig->method = "gated events";
    rig->biased = true;
    rig->close_gate = close_gate;
    rig->open_gate = open_gate;
    rig->least_work = launch_nothing;
    rig->least_work_ns = time_nothing;
}

bool gti_open_cuda_rig(gti_rig *rig, uint64_t flags, gti_failure *failure) {
    cuda_rig *state = calloc(1, sizeof *state);
    if (!state)
        return gti_fail_memory(failure);
    bool cold = flags & GPUTIME_BENCH_COLD_CACHE;
    rig->state = state;
    rig->resolution_ns = 64; /* two steps of the device's clock */
    rig->tick_ns = 32;
    rig->separate = cold ? clear_cache : NULL;
    rig->is_throttled = is_throttled;
    rig->close = close_rig;
    gti_place place;
    if (!gti_cu_locate(rig->stream, &state->stream, &place, failure))
        return false;
    if (state->stream.capturing)
        return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_NONE,
                        "a stream that is being captured cannot be benchmarked");
    if (!gti_cu_enter(state->stream.context, &state->pushed, failure))
        return false;
    choose_method(rig, flags);
    CUstreamCaptureMode mode = gti_cu_relax();
    bool equipped = equip(state, cold, failure);
    gti_cu_unrelax(mode);
    return equipped;
}
