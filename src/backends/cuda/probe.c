#include "backends/cuda/api.h"

#include "backends/cuda/driver.h"

#include <gputime/cuda.h>

/* Runs for as many nanoseconds as its argument says, by the device's own clock. */
static const char spin_ptx[] = ".version 6.0\n"
                               ".target sm_50\n"
                               ".address_size 64\n"
                               ".visible .entry spin(.param .u64 duration) {\n"
                               "  .reg .u64 %until, %now;\n"
                               "  .reg .pred %early;\n"
                               "  ld.param.u64 %until, [duration];\n"
                               "  mov.u64 %now, %globaltimer;\n"
                               "  add.u64 %until, %until, %now;\n"
                               "again:\n"
                               "  mov.u64 %now, %globaltimer;\n"
                               "  setp.lt.u64 %early, %now, %until;\n"
                               "  @%early bra again;\n"
                               "  ret;\n"
                               "}\n";

static CUstream stream;
static CUfunction spin;
static uint64_t last_ns;

#define CALL(name, ...) gti_cu_check(gti_cu.name(__VA_ARGS__), "cu" #name " failed", failure)

static bool list(gti_inventory *inventory, gti_failure *failure) {
    int count = 0;
    int version = 0;
    if (!CALL(DeviceGetCount, &count) || !CALL(DriverGetVersion, &version))
        return false;
    for (int i = 0; i < count && i < GTI_MAX_LISTED; i++) {
        const gti_device *device = gti_cu_device(i, failure);
        if (!device)
            return false;
        (void)snprintf(inventory->names[inventory->count++], sizeof inventory->names[0],
                       "%s (driver for CUDA %d.%d)", device->name, version / 1000,
                       version % 1000 / 10);
    }
    return count > 0 || gti_unusable(failure, "the CUDA driver finds no device");
}

static bool open_device(unsigned ordinal, const gti_method *method, gputime_stream *opened,
                        gti_failure *failure) {
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    if (!CALL(DeviceGet, &device, (int)ordinal) ||
        !CALL(DevicePrimaryCtxRetain, &context, device) || !CALL(CtxSetCurrent, context) ||
        !CALL(StreamCreate, &stream, CU_STREAM_NON_BLOCKING) ||
        !CALL(ModuleLoadData, &module, spin_ptx) || !CALL(ModuleGetFunction, &spin, module, "spin"))
        return false;
    *opened = method->backend == GPUTIME_BACKEND_CUDA_BUSY ? gputime_cuda_busy(stream)
                                                           : gputime_cuda(stream);
    return true;
}

static bool enqueue(gputime_timer *timer, uint32_t amount, gti_failure *failure) {
    (void)timer;
    last_ns = amount;
    void *arguments[] = {&last_ns};
    return CALL(LaunchKernel, spin, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

static bool finish(gti_failure *failure) {
    return CALL(StreamSynchronize, stream);
}

static uint64_t own_time(void) {
    return last_ns;
}

const gti_probe gti_cuda_probe = {
    .methods = {{"cuda span", GPUTIME_BACKEND_CUDA_SPAN, 0, "gputime_cuda_busy"},
                {"cuda busy", GPUTIME_BACKEND_CUDA_BUSY, 0, "gputime_cuda"}},
    .if_unusable =
        "With an NVIDIA GPU, install a driver for CUDA 12.0 or later and check that\n"
        "  nvidia-smi lists the GPU, that CUDA_VISIBLE_DEVICES does not hide it, and that a\n"
        "  container was started with access to it.",
    .if_broken =
        "Check with nvidia-smi that the GPU is healthy, has free memory and is not held in\n"
        "  exclusive mode. After a driver update, restart the machine.",
    .list = list,
    .open = open_device,
    .enqueue = enqueue,
    .finish = finish,
    .own_time = own_time,
};
