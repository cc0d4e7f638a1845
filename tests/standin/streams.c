/* Streams and events. */
#include "sim.h"

#include <cupti.h>

/* The header's own name stands for a newer version. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

enum { CONTEXTS_PER_THREAD = 8 };

struct CUevent_st {
    sim_object object;
    bool timed;
    sim_mark *mark; /* NULL until it is recorded */
    sim_captured captured;
};

CUstream sim_new_stream(CUcontext context, bool blocking, int64_t weight) {
    static uint32_t last_id;
    CUstream stream = sim_new_object(sizeof *stream, context, STANDIN_STREAMS, weight);
    stream->id = ++last_id;
    stream->blocking = blocking;
    return stream;
}

static CUstream per_thread_stream(CUcontext context) {
    static _Thread_local CUstream streams[CONTEXTS_PER_THREAD];
    CUstream *vacant = NULL;
    for (CUstream *slot = streams; slot < streams + CONTEXTS_PER_THREAD; slot++) {
        if (!*slot || !sim_is_alive(&(*slot)->object))
            vacant = slot;
        else if ((*slot)->object.context == context)
            return *slot;
    }
    if (!vacant)
        sim_die("too many contexts on one thread");
    return *vacant = sim_new_stream(context, true, 0);
}

CUresult sim_find_stream(CUstream handle, CUstream *stream) {
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        sim_check_object(&handle->object, "a stream");
        sim_advance();
        *stream = handle;
        return sim_faults[handle->object.context->device];
    }
    CUcontext context;
    TRY(sim_current(&context));
    *stream = handle == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

CUresult sim_use_stream(CUstream handle, CUstream *stream) {
    TRY(sim_find_stream(handle, stream));
    CUcontext context = (*stream)->object.context;
    if (*stream != context->legacy)
        return CUDA_SUCCESS;
    return sim_forbid_captures(context, true, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

static void enqueue_now(CUstream stream, sim_op op) {
    op.earliest = sim_now() + STANDIN_SUBMIT_NS;
    sim_order_with_legacy(stream);
    sim_enqueue(stream, &op);
}

DRIVER_CALL(cuStreamCreate, (CUstream * stream, unsigned flags), (stream, flags)) {
    CUcontext context;
    TRY(sim_current(&context));
    *stream = sim_new_stream(context, !(flags & CU_STREAM_NON_BLOCKING), 1);
    return CUDA_SUCCESS;
}

static CUresult destroy_stream(const void *parameters) {
    CUstream stream = ((const cuStreamDestroy_v2_params *)parameters)->hStream;
    sim_check_object(&stream->object, "a stream");
    sim_destroy_object(&stream->object);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamDestroy, (CUstream stream), (stream)) {
    return sim_announce(CUPTI_DRIVER_TRACE_CBID_cuStreamDestroy_v2, destroy_stream,
                        &(cuStreamDestroy_v2_params){stream});
}

DRIVER_CALL(cuStreamGetCtx, (CUstream handle, CUcontext *context), (handle, context)) {
    CUstream stream;
    TRY(sim_use_stream(handle, &stream));
    *context = stream->object.context;
    return CUDA_SUCCESS;
}

static CUresult stream_to_wait_for(CUstream handle, CUstream *stream) {
    TRY(sim_use_stream(handle, stream));
    TRY(sim_forbid_capture(*stream));
    TRY(sim_unsafe_call());
    sim_order_with_legacy(*stream);
    sim_advance();
    return sim_faults[(*stream)->object.context->device];
}

DRIVER_CALL(cuStreamQuery, (CUstream handle), (handle)) {
    CUstream stream;
    TRY(stream_to_wait_for(handle, &stream));
    return stream->head ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamSynchronize, (CUstream handle), (handle)) {
    CUstream stream;
    TRY(stream_to_wait_for(handle, &stream));
    sim_mark *mark = sim_new_mark();
    sim_enqueue(stream, &(sim_op){.kind = SIM_MARK, .mark = sim_retain_mark(mark)});
    CUresult result = sim_wait_for_mark(stream->object.context, mark);
    sim_release_mark(mark);
    return result;
}

DRIVER_CALL(cuStreamWaitValue32,
            (CUstream handle, CUdeviceptr address, cuuint32_t value, unsigned flags),
            (handle, address, value, flags)) {
    CUstream stream;
    TRY(sim_use_stream(handle, &stream));
    if (!sim_memory(address, sizeof value) || flags > CU_STREAM_WAIT_VALUE_EQ)
        return CUDA_ERROR_INVALID_VALUE;
    sim_op gate = {.kind = SIM_GATE, .parameters = {address, value, flags}};
    if (stream->capture)
        return sim_capture_op(stream, &gate);
    enqueue_now(stream, gate);
    return CUDA_SUCCESS;
}

static CUresult check_event(CUevent event) {
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    sim_check_object(&event->object, "an event");
    sim_advance();
    return CUDA_SUCCESS;
}

static CUresult fault_of(CUevent event) {
    return sim_faults[event->object.context->device];
}

DRIVER_CALL(cuStreamWaitEvent, (CUstream handle, CUevent event, unsigned flags),
            (handle, event, flags)) {
    (void)flags;
    CUstream stream;
    TRY(sim_use_stream(handle, &stream));
    TRY(check_event(event));
    if (event->captured.capture_id || (stream->capture && event->mark))
        return sim_capture_wait(stream, &event->captured);
    if (event->mark)
        enqueue_now(stream, (sim_op){.kind = SIM_WAIT, .mark = sim_retain_mark(event->mark)});
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuEventCreate, (CUevent * event, unsigned flags), (event, flags)) {
    CUcontext context;
    TRY(sim_current(&context));
    *event = sim_new_object(sizeof **event, context, STANDIN_EVENTS, 1);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

static void forget_record(CUevent event) {
    sim_release_mark(event->mark);
    event->mark = NULL;
    event->captured.capture_id = 0;
}

DRIVER_CALL(cuEventDestroy, (CUevent event), (event)) {
    TRY(check_event(event));
    forget_record(event);
    sim_destroy_object(&event->object);
    return fault_of(event);
}

DRIVER_CALL(cuEventRecord, (CUevent event, CUstream handle), (event, handle)) {
    CUstream stream;
    sim_wait_for_room();
    TRY(sim_use_stream(handle, &stream));
    TRY(check_event(event));
    if (event->object.context != stream->object.context)
        sim_die("an event was recorded on a stream of another context");
    forget_record(event);
    if (stream->capture)
        return sim_capture_record(stream, &event->captured);
    event->mark = sim_new_mark();
    enqueue_now(stream, (sim_op){.kind = SIM_MARK,
                                 .duration = event->timed ? STANDIN_EVENT_NS : 0,
                                 .mark = sim_retain_mark(event->mark)});
    return CUDA_SUCCESS;
}

static CUresult event_to_wait_for(CUevent event) {
    TRY(check_event(event));
    TRY(fault_of(event));
    TRY(sim_forbid_captured(&event->captured));
    return sim_unsafe_call();
}

DRIVER_CALL(cuEventQuery, (CUevent event), (event)) {
    TRY(event_to_wait_for(event));
    return !event->mark || event->mark->done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

DRIVER_CALL(cuEventSynchronize, (CUevent event), (event)) {
    TRY(event_to_wait_for(event));
    return event->mark ? sim_wait_for_mark(event->object.context, event->mark) : CUDA_SUCCESS;
}

DRIVER_CALL(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
            (milliseconds, start, end)) {
    TRY(check_event(start));
    TRY(check_event(end));
    if (start->object.context != end->object.context)
        sim_die("the time was asked between events of two contexts");
    if (sim_elapsed_time_queries)
        TRY(event_to_wait_for(end));
    if (!sim_settings.elapsed_hides_fault)
        TRY(fault_of(end));
    TRY(sim_forbid_captured(&start->captured));
    TRY(sim_forbid_captured(&end->captured));
    if (!start->mark || !end->mark || !start->timed || !end->timed)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!start->mark->done || !end->mark->done)
        return CUDA_ERROR_NOT_READY;
    *milliseconds =
        (float)((double)(int64_t)(end->mark->device_end - start->mark->device_end) / 1e6);
    return CUDA_SUCCESS;
}
