/* The names that a loader looks for in the module of `gputime run`. ocl-icd 2.3.5 and the Khronos
 * loader of 2026 call only the last two, which older headers lack. */
#include "backends/opencl/layer/layer.h"

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                   const cl_icd_dispatch **own);
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below,
                                 cl_uint *own_entries, const cl_icd_dispatch **own,
                                 const cl_ulong *properties);
cl_int clDeinitLayer(void);

static void (*detach)(void);

static cl_int start(gti_cl_handshake handshake, cl_uint *own_entries, const cl_icd_dispatch **own) {
    if (!handshake.below || !own_entries || !own || !gti_attach(GPUTIME_OPENCL, &handshake))
        return CL_INVALID_VALUE;
    *own_entries = handshake.entries;
    *own = handshake.layer;
    if (handshake.detach)
        detach = handshake.detach;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                   const cl_icd_dispatch **own) {
    return start((gti_cl_handshake){.loader = __builtin_return_address(0),
                                    .below = below,
                                    .entries = entries},
                 own_entries, own);
}

cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below,
                                 cl_uint *own_entries, const cl_icd_dispatch **own,
                                 const cl_ulong *properties) {
    (void)properties; /* none is defined */
    return start((gti_cl_handshake){.loader = __builtin_return_address(0),
                                    .below = below,
                                    .entries = entries},
                 own_entries, own);
}

cl_int clDeinitLayer(void) {
    if (detach)
        detach();
    return CL_SUCCESS;
}
