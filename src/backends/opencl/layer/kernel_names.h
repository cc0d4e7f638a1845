/* The names of kernels, which last as long as the process. */
#ifndef GTI_OPENCL_KERNEL_NAMES_H
#define GTI_OPENCL_KERNEL_NAMES_H

#include "backends/opencl/loader.h"

enum { GTI_CACHED_KERNELS = 16 };

/* Empty when zeroed. Not locked. */
typedef struct gti_kernel_cache {
    struct {
        cl_kernel kernel;
        const char *name;
    } entries[GTI_CACHED_KERNELS];
    unsigned epoch;
} gti_kernel_cache;

const char *gti_kernel_name(gti_kernel_cache *, cl_kernel);

/* Call before a kernel is released, because its handle may then come back as another's. */
void gti_forget_kernels(void);

#endif
