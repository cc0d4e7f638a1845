#include "backends/cuda/loading.h"

#include "backends/cuda/sanitizer.h"
#include "platform/clock.h"
#include "platform/thread.h"

#include <string.h>

/* Compiling waits for nothing, and is slow only while the compiler is read from a disk. */
enum { PATIENCE_NS = 85000000, AFTER_COMPILING_NS = 50000000 };

static CUresult compile_and_load(gti_cu_loading *loading) {
    CUlinkState link;
    CUresult code = gti_cu.LinkCreate(0, NULL, NULL, &link);
    if (code != CUDA_SUCCESS)
        return code;
    void *image = NULL;
    size_t size;
    CUmodule module;
    code = gti_cu.LinkAddData(link, CU_JIT_INPUT_PTX, (void *)loading->ptx,
                              strlen(loading->ptx) + 1, "gputime", 0, NULL, NULL);
    if (code == CUDA_SUCCESS)
        code = gti_cu.LinkComplete(link, &image, &size);
    atomic_store(&loading->compiled_ns, gti_now());
    if (code == CUDA_SUCCESS)
        code = gti_cu.ModuleLoadData(&module, image);
    gti_cu.LinkDestroy(link);
    return code == CUDA_SUCCESS ? loading->find(module, loading->found) : code;
}

static void *load(void *argument) {
    gti_cu_loading *loading = argument;
    CUstreamCaptureMode mode = gti_cu_relax();
    CUresult code = gti_cu.CtxSetCurrent(loading->context);
    loading->code = code == CUDA_SUCCESS ? compile_and_load(loading) : code;
    gti_cu_unrelax(mode);
    atomic_store(&loading->done, true);
    return NULL;
}

/* The sanitizer rewrites what is loaded, which takes its time. */
static bool is_overdue(const gti_cu_loading *loading) {
    uint64_t compiled_ns = atomic_load(&loading->compiled_ns);
    uint64_t now = gti_now();
    return compiled_ns && now > compiled_ns + AFTER_COMPILING_NS &&
           now > loading->began_ns + PATIENCE_NS && !gti_cu_is_sanitized();
}

bool gti_cu_load_promptly(gti_cu_loading *loading) {
    if (!loading->begun) {
        loading->begun = true;
        loading->began_ns = gti_now();
        atomic_store(&loading->compiled_ns, 0);
        atomic_store(&loading->done, false);
        pthread_t thread;
        if (gti_start_thread(&thread, load, loading))
            pthread_detach(thread);
        else
            load(loading);
    }
    while (!atomic_load(&loading->done)) {
        if (is_overdue(loading))
            return false;
        gti_back_off(gti_now() - loading->began_ns);
    }
    loading->begun = false;
    return true;
}
