#include "backends/opencl/api.h"

#include <gputime/opencl.h>

#ifdef GTI_HAVE_OPENCL
#include "backends/opencl/queue.h"
#include "backends/opencl/release.h"
#else
#include "backends/not_built.h"
GTI_NOT_BUILT(opencl, busy, GPUTIME_BACKEND_OPENCL_BUSY, 0, "the OpenCL headers");
GTI_NOT_BUILT(opencl, span, GPUTIME_BACKEND_OPENCL_SPAN, GPUTIME_OPENCL_BARRIERS,
              "the OpenCL headers");
#endif

const gti_api gti_opencl_api = {
    .bit = GPUTIME_OPENCL,
    .name = "opencl",
    .backends = (const gti_backend *const[]){&gti_opencl_busy, &gti_opencl_span, NULL},
#ifdef GTI_HAVE_OPENCL
    .open_rig = gti_open_opencl_rig,
    .probe = &gti_opencl_probe,
    .interception = &gti_opencl_interception,
    .attribution = &gti_opencl_attribution,
    .tidy = gti_cl_tidy,
    .trim = gti_cl_trim,
#endif
};
