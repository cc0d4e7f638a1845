/* The name that a loader looks for in the module of `gputime run`. */
#include "backends/opencl/layer/layer.h"

#include <CL/cl_layer.h>

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    gti_cl_handshake handshake = {.below = target_dispatch, .entries = num_entries};
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret ||
        !gti_attach(GPUTIME_OPENCL, &handshake))
        return CL_INVALID_VALUE;
    *num_entries_ret = handshake.entries;
    *layer_dispatch_ret = handshake.layer;
    return CL_SUCCESS;
}
