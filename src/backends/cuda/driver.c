#include "backends/cuda/driver.h"

#include "backends/cuda/sanitizer.h"
#include "platform/library.h"
#include "platform/lock.h"

#include <stdlib.h>

enum { OLDEST_DRIVER = 12000, CHEAP_ELAPSED_TIME = 12080 };

typedef struct known_device {
    gti_device device;
    struct known_device *next;
    char name[256];
} known_device;

gti_cu_functions gti_cu;

static gti_lock lock = {.level = GTI_LEVEL_LEAF};
static atomic_uint resolved_in, initialised_in; /* generations */
static gti_failure unresolved;
static known_device *devices;

static const char *error_name(CUresult code) {
    const char *name = NULL;
    if (code == CUDA_ERROR_STUB_LIBRARY) /* which cannot name its own error */
        return "CUDA_ERROR_STUB_LIBRARY";
    if (gti_cu.GetErrorName && gti_cu.GetErrorName(code, &name) == CUDA_SUCCESS)
        return name;
    return code == CUDA_ERROR_DEINITIALIZED ? "CUDA_ERROR_DEINITIALIZED" : "unknown CUDA error";
}

static gputime_drop reason_of(CUresult code) {
    switch (code) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
        return GPUTIME_DROP_DEVICE_FAULT;
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
        return GPUTIME_DROP_CONTEXT_LOST;
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        return GPUTIME_DROP_CAPTURE;
    default:
        return GPUTIME_DROP_DRIVER;
    }
}

bool gti_cu_fail(gti_failure *failure, CUresult code, const char *what) {
    gputime_drop drop = reason_of(code);
    *failure = (gti_failure){
        .status = GPUTIME_ERROR_DRIVER,
        .drop = drop,
        .what = drop == GPUTIME_DROP_DEVICE_FAULT ? "work on the CUDA device faulted" : what,
        .driver_code = (int)code,
        .driver_name = error_name(code),
    };
    return false;
}

static bool unavailable(gti_failure *failure, CUresult code, const char *what) {
    *failure = (gti_failure){0};
    if (code == CUDA_ERROR_STUB_LIBRARY)
        what = "libcuda.so.1 is the toolkit's stub: take its folder off the library path";
    if (code != CUDA_SUCCESS)
        gti_cu_fail(failure, code, what);
    failure->status = GPUTIME_ERROR_UNAVAILABLE;
    failure->drop = GPUTIME_DROP_REFUSED;
    failure->what = what;
    return false;
}

static PFN_cuEventElapsedTime_v2000 querying_elapsed_time;

static CUresult CUDAAPI relaxed_elapsed_time(float *ms, CUevent start, CUevent stop) {
    CUstreamCaptureMode mode = gti_cu_relax();
    CUresult code = querying_elapsed_time(ms, start, stop);
    gti_cu_unrelax(mode);
    return code;
}

/* Before 12.8 this call costs as much as querying both events, so it is guarded like a query. */
static void choose_elapsed_time(PFN_cuGetProcAddress_v12000 find) {
    int version = 0;
    CUdriverProcAddressQueryResult found;
    querying_elapsed_time = gti_cu.EventElapsedTime;
    if (gti_cu.DriverGetVersion(&version) != CUDA_SUCCESS || version < CHEAP_ELAPSED_TIME ||
        find("cuEventElapsedTime", (void **)&gti_cu.EventElapsedTime, CHEAP_ELAPSED_TIME,
             CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found) != CUDA_SUCCESS)
        gti_cu.EventElapsedTime = relaxed_elapsed_time;
}

static bool find_functions(gti_failure *failure) {
    static const char too_old[] = "the CUDA driver is older than 12.0: update it";
#define GTI_CU_ENTRY(name, version) {"cu" #name, &gti_cu.name},
    static const struct {
        const char *name;
        void *slot;
    } entries[] = {GTI_CU_FUNCTIONS(GTI_CU_ENTRY)};
    static char missing[384];

    char reason[256];
    void *library =
        gti_open_library((const char *const[]){"libcuda.so.1", NULL}, reason, sizeof reason);
    if (!library) {
        (void)snprintf(missing, sizeof missing, "no CUDA driver: %s", reason);
        return unavailable(failure, CUDA_SUCCESS, missing);
    }
    PFN_cuGetProcAddress_v12000 find;
    if (!gti_find_function(library, "cuGetProcAddress_v2", &find))
        return unavailable(failure, CUDA_SUCCESS, too_old);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        void **slot = entries[i].slot;
        CUdriverProcAddressQueryResult found;
        CUresult code =
            find(entries[i].name, slot, OLDEST_DRIVER, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
        if (code != CUDA_SUCCESS || !*slot)
            return unavailable(failure, code, too_old);
    }
    choose_elapsed_time(find);
    gti_cu_spare_sanitizer();
    return true;
}

bool gti_cu_resolve(gti_failure *failure) {
    if (!atomic_load(&resolved_in)) {
        gti_acquire(&lock);
        if (!atomic_load(&resolved_in) && !unresolved.status && find_functions(&unresolved))
            atomic_store(&resolved_in, gti_generation);
        *failure = unresolved;
        gti_release(&lock);
        if (failure->status)
            return false;
    }
    return atomic_load(&resolved_in) == gti_generation ||
           gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_FORK,
                    "CUDA cannot be used in a child that was forked after it was loaded");
}

bool gti_cu_is_loaded(void) {
    return atomic_load_explicit(&initialised_in, memory_order_acquire) == gti_generation;
}

bool gti_cu_load(gti_failure *failure) {
    if (gti_cu_is_loaded())
        return true;
    if (!gti_cu_resolve(failure))
        return false;
    /* With no lock held: cuInit may call back into injected code. */
    CUresult code = gti_cu.Init(0);
    if (code != CUDA_SUCCESS)
        return unavailable(failure, code,
                           code == CUDA_ERROR_NO_DEVICE ? "the CUDA driver finds no device"
                                                        : "the CUDA driver does not start");
    atomic_store(&initialised_in, gti_generation);
    return true;
}

static known_device *add_device(int ordinal, gti_failure *failure) {
    known_device *known = calloc(1, sizeof *known);
    if (!known) {
        gti_fail_memory(failure);
        return NULL;
    }
    if (!gti_cu_check(gti_cu.DeviceGetName(known->name, sizeof known->name - 1, ordinal),
                      "cuDeviceGetName failed", failure)) {
        free(known);
        return NULL;
    }
    known->device = (gti_device){known->name, ordinal};
    known->next = devices;
    devices = known;
    return known;
}

const gti_device *gti_cu_device(int ordinal, gti_failure *failure) {
    gti_acquire(&lock);
    known_device *known = devices;
    while (known && known->device.index != ordinal)
        known = known->next;
    if (!known)
        known = add_device(ordinal, failure);
    gti_release(&lock);
    return known ? &known->device : NULL;
}
