/* Loading a module, which waits for every kernel of its context, without waiting for long. */
#ifndef GTI_CUDA_LOADING_H
#define GTI_CUDA_LOADING_H

#include "backends/cuda/driver.h"

#include <stdatomic.h>

/* Start with the first four set. It must last for good, as a thread may be using it. */
typedef struct gti_cu_loading {
    CUcontext context;
    const char *ptx;
    CUresult (*find)(CUmodule, void *found); /* what is needed of the module; on that thread */
    void *found;

    bool begun;
    uint64_t began_ns;
    _Atomic uint64_t compiled_ns;
    atomic_bool done;
    CUresult code;
} gti_cu_loading;

/* Begins a load unless one is under way, and waits a little. False if it is not done; if it is,
 * `code` says how it went, and the next call begins another. One caller at a time. */
bool gti_cu_load_promptly(gti_cu_loading *);

#endif
