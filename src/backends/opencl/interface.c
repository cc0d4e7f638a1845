/* The functions of <gputime/opencl.h>, which exist whether or not the backends were built. */
#include "backends/opencl/api.h"
#include "core/commands.h"

#include <gputime/opencl.h>

gputime_stream gputime_opencl(cl_command_queue queue) {
    return (gputime_stream){.backend = GPUTIME_BACKEND_OPENCL_BUSY, .handle = queue};
}

gputime_stream gputime_opencl_span(cl_command_queue queue) {
    return (gputime_stream){.backend = GPUTIME_BACKEND_OPENCL_SPAN, .handle = queue};
}

gputime_stream gputime_opencl_barriers(cl_command_queue queue) {
    gputime_stream stream = gputime_opencl_span(queue);
    stream.flags = GPUTIME_OPENCL_BARRIERS;
    return stream;
}

cl_event *gputime_next_event(gputime_timer *timer) {
    return gti_timer_next_slot(timer, GPUTIME_BACKEND_OPENCL_BUSY);
}

cl_event *gputime_next_event_(void) {
    return gti_pool_next_slot(GPUTIME_BACKEND_OPENCL_BUSY);
}

gputime_status gputime_add_event(gputime_timer *timer, cl_event event) {
    gputime_status status = gti_timer_adopt(timer, GPUTIME_BACKEND_OPENCL_BUSY, event);
    if (gti_opencl_api.tidy) /* a long region lets go of its finished events as it grows */
        gti_opencl_api.tidy();
    return status;
}
