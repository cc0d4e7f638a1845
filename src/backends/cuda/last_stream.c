#include "backends/cuda/last_stream.h"

#include "backends/cuda/fences.h"

static _Atomic uint64_t changes = 1;
static _Thread_local struct {
    gti_cu_stream stream;
    uint64_t changes;
} last;

void gti_cu_forget_streams(void) {
    atomic_fetch_add(&changes, 1);
}

void gti_cu_identify_launch(CUstream handle, CUcontext current, gti_cu_stream *stream) {
    uint64_t now = atomic_load(&changes);
    if (last.changes == now && last.stream.handle == handle &&
        (!gti_cu_is_default(handle) || last.stream.context->handle == current)) {
        *stream = last.stream;
        return;
    }
    /* While a capture goes on, any stream may join it unannounced. */
    bool lasting = !gti_fences_any_capture();
    if (gti_cu_identify(handle, current, stream, &(gti_failure){0}) && lasting &&
        !stream->capturing) {
        last.stream = *stream;
        last.changes = now;
    }
}

bool gti_cu_recall_stream(CUstream handle, gti_cu_stream *stream) {
    *stream = last.stream;
    return last.changes == atomic_load(&changes) && stream->handle == handle &&
           !gti_cu_is_default(handle);
}

bool gti_cu_is_last_stream(const gti_cu_stream *stream) {
    return last.changes == atomic_load(&changes) && last.stream.key == stream->key &&
           last.stream.context == stream->context;
}
