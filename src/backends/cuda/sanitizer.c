#include "backends/cuda/sanitizer.h"

#include "backends/cuda/driver.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_DEVICES = 64 };

static gti_cu_functions plain;

bool gti_cu_is_sanitized(void) {
    return getenv("NV_SANITIZER_INJECTION_PORT_BASE") != NULL;
}

static CUresult CUDAAPI elapsed_time_if_ready(float *ms, CUevent start, CUevent stop) {
    CUstreamCaptureMode mode = gti_cu_relax();
    CUresult code = gti_cu.EventQuery(start);
    if (code == CUDA_SUCCESS)
        code = gti_cu.EventQuery(stop);
    gti_cu_unrelax(mode);
    return code == CUDA_SUCCESS ? plain.EventElapsedTime(ms, start, stop) : code;
}

/* A primary context keeps its handle for good. Of others nothing tells whether they still exist. */
static bool is_reset(CUcontext context, CUdevice device) {
    static _Atomic(CUcontext) primaries[MOST_DEVICES];
    unsigned flags;
    int active = 0;
    if (gti_cu.DevicePrimaryCtxGetState(device, &flags, &active) != CUDA_SUCCESS)
        return false;
    CUcontext primary = atomic_load(&primaries[device]);
    if (active && !primary && gti_cu.DevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS) {
        atomic_store(&primaries[device], primary);
        gti_cu.DevicePrimaryCtxRelease(device);
    }
    return !active && primary && primary == context;
}

static CUresult CUDAAPI id_unless_reset(CUcontext context, unsigned long long *id) {
    int count = 0;
    bool reset = false;
    gti_cu.DeviceGetCount(&count);
    CUstreamCaptureMode mode = gti_cu_relax();
    for (CUdevice device = 0; device < count && device < MOST_DEVICES; device++)
        reset |= is_reset(context, device);
    gti_cu_unrelax(mode);
    return reset ? CUDA_ERROR_CONTEXT_IS_DESTROYED : plain.CtxGetId(context, id);
}

void gti_cu_spare_sanitizer(void) {
    if (!gti_cu_is_sanitized())
        return;
    plain = gti_cu;
    gti_cu.EventElapsedTime = elapsed_time_if_ready;
    gti_cu.CtxGetId = id_unless_reset;
}
