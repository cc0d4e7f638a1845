/* Stream capture, and the calls that ruin one. Each stream in a capture is a lane of its graph. */
#include "sim.h"

#include <cupti.h>
#include <stdlib.h>

/* The header's own name stands for a newer signature. */
#undef cuStreamGetCaptureInfo
CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

static CUgraph captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult ruin(CUgraph capture, CUresult error) {
    capture->ruined = true;
    return error;
}

static bool is_own(CUgraph capture) {
    return pthread_equal(capture->thread, pthread_self());
}

CUresult sim_unsafe_call(void) {
    CUresult result = CUDA_SUCCESS;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return result;
    for (CUgraph capture = captures; capture; capture = capture->next)
        if (is_own(capture) ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                  thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            result = ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult sim_forbid_capture(CUstream stream) {
    return stream->capture ? ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                           : CUDA_SUCCESS;
}

static bool involves(CUgraph capture, CUcontext context, bool only_blocking) {
    for (unsigned lane = 0; lane < capture->lane_count; lane++)
        if (capture->lanes[lane]->object.context == context &&
            (capture->lanes[lane]->blocking || !only_blocking))
            return true;
    return false;
}

CUresult sim_forbid_captures(CUcontext context, bool only_blocking, CUresult error) {
    CUresult result = CUDA_SUCCESS;
    for (CUgraph capture = captures; capture; capture = capture->next)
        if (involves(capture, context, only_blocking))
            result = ruin(capture, error);
    return result;
}

static CUgraph find_capture(uint64_t id) {
    CUgraph capture = captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

CUresult sim_forbid_captured(const sim_captured *event) {
    if (!event->capture_id)
        return CUDA_SUCCESS;
    CUgraph capture = find_capture(event->capture_id);
    return capture ? ruin(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult add_node(CUstream stream, const sim_op *op, size_t awaited) {
    CUgraph capture = stream->capture;
    if (capture->ruined)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    sim_node *nodes = realloc(capture->nodes, (capture->node_count + 1) * sizeof *nodes);
    if (!nodes)
        sim_die("out of memory");
    nodes[capture->node_count++] = (sim_node){*op, stream->lane, awaited, NULL};
    capture->nodes = nodes;
    if (op->kind != SIM_MARK && op->kind != SIM_WAIT) {
        size_t index = capture->node_count - 1;
        CUgraphNode handle = sim_new_node(capture, index, NULL);
        capture->nodes[index].handle = handle;
    }
    return CUDA_SUCCESS;
}

CUresult sim_capture_op(CUstream stream, const sim_op *op) {
    stream->capture->progress[stream->lane].of_lane[stream->lane]++;
    return add_node(stream, op, 0);
}

CUresult sim_capture_record(CUstream stream, sim_captured *event) {
    CUgraph capture = stream->capture;
    TRY(add_node(stream, &(sim_op){.kind = SIM_MARK}, 0));
    *event = (sim_captured){capture->id, capture->node_count - 1, capture->progress[stream->lane]};
    return CUDA_SUCCESS;
}

static void add_lane(CUgraph capture, CUstream stream) {
    if (capture->lane_count == SIM_MAX_LANES)
        sim_die("too many streams in one capture");
    stream->capture = capture;
    stream->lane = capture->lane_count++;
    capture->lanes[stream->lane] = stream;
}

CUresult sim_capture_wait(CUstream stream, const sim_captured *event) {
    if (!event->capture_id)
        return ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    CUgraph capture = find_capture(event->capture_id);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->object.context->legacy)
        return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        add_lane(capture, stream);
    if (stream->capture != capture)
        return ruin(stream->capture, ruin(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    unsigned *seen = capture->progress[stream->lane].of_lane;
    for (unsigned lane = 0; lane < capture->lane_count; lane++)
        if (seen[lane] < event->progress.of_lane[lane])
            seen[lane] = event->progress.of_lane[lane];
    return add_node(stream, &(sim_op){.kind = SIM_WAIT}, event->node);
}

static void close_capture(CUgraph capture) {
    CUgraph *link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (unsigned lane = 0; lane < capture->lane_count; lane++)
        capture->lanes[lane]->capture = NULL;
}

void sim_abandon_captures(CUcontext context) {
    for (CUgraph capture = captures, next; capture; capture = next) {
        next = capture->next;
        if (involves(capture, context, false)) {
            close_capture(capture);
            sim_free_graph(capture);
        }
    }
}

DRIVER_CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), (mode)) {
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

static CUresult begin_capture(const void *parameters) {
    static uint64_t last_id;
    const cuStreamBeginCapture_v2_params *call = parameters;
    CUstream stream;
    TRY(sim_find_stream(call->hStream, &stream));
    if (stream == stream->object.context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph capture = sim_allocate(sizeof *capture);
    *capture = (struct CUgraph_st){
        .id = ++last_id, .mode = call->mode, .thread = pthread_self(), .next = captures};
    captures = capture;
    add_lane(capture, stream);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamBeginCapture, (CUstream handle, CUstreamCaptureMode mode), (handle, mode)) {
    return sim_announce(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, begin_capture,
                        &(cuStreamBeginCapture_v2_params){handle, mode});
}

static CUresult verdict(CUgraph capture) {
    if (capture->ruined)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    for (unsigned lane = 1; lane < capture->lane_count; lane++)
        if (capture->progress[0].of_lane[lane] != capture->progress[lane].of_lane[lane])
            return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    return CUDA_SUCCESS;
}

static CUresult end_capture(const void *parameters) {
    const cuStreamEndCapture_params *call = parameters;
    CUstream stream;
    *call->phGraph = NULL;
    TRY(sim_find_stream(call->hStream, &stream));
    CUgraph capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (stream->lane != 0)
        return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !is_own(capture))
        return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    close_capture(capture);
    CUresult result = verdict(capture);
    if (result == CUDA_SUCCESS)
        *call->phGraph = capture;
    else
        sim_free_graph(capture);
    return result;
}

DRIVER_CALL(cuStreamEndCapture, (CUstream handle, CUgraph *graph), (handle, graph)) {
    return sim_announce(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, end_capture,
                        &(cuStreamEndCapture_params){handle, graph});
}

static CUresult ask(CUstream handle, CUstreamCaptureStatus *status, CUgraph *found) {
    CUstream stream;
    TRY(sim_find_stream(handle, &stream));
    CUcontext context = stream->object.context;
    for (CUgraph capture = captures; capture && stream == context->legacy; capture = capture->next)
        if (involves(capture, context, true))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *found = stream->capture;
    if (!*found)
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
    else if ((*found)->ruined)
        *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    else
        *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamIsCapturing, (CUstream handle, CUstreamCaptureStatus *status),
            (handle, status)) {
    CUgraph capture;
    return ask(handle, status, &capture);
}

SIM_ENTRY(CUresult, "cuStreamGetCaptureInfo", cuStreamGetCaptureInfo_v2, describe, false,
          (CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
           const CUgraphNode **dependencies, size_t *count),
          (handle, status, id, graph, dependencies, count)) {
    CUgraph capture;
    if (dependencies || count)
        sim_die("a capture's dependencies are not simulated");
    TRY(ask(handle, status, &capture));
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE && id)
        *id = capture->id;
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE && graph)
        *graph = capture;
    return CUDA_SUCCESS;
}
