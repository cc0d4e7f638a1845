/* Reading one event. */
#ifndef GTI_OPENCL_EVENT_H
#define GTI_OPENCL_EVENT_H

#include "backends/opencl/loader.h"
#include "platform/thread.h"

enum { GTI_CL_COMMAND_BUFFER = 0x12A8 }; /* a command type of cl_khr_command_buffer */

/* Returns false. */
GTI_RARE bool gti_cl_fail_command(gti_failure *, cl_int status);

/* GTI_WAITING, GTI_MEASURED once it has finished well, or GTI_DROPPED. This must come before any
 * timestamp: some drivers give zeros, and success, for a command that is unfinished or failed. */
static inline gti_progress gti_cl_event_progress(cl_event event, gti_failure *failure) {
    cl_int status;
    if (!gti_cl_check(gti_cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                            &status, NULL),
                      "clGetEventInfo failed", failure))
        return GTI_DROPPED;
    if (status >= CL_COMPLETE)
        return status == CL_COMPLETE ? GTI_MEASURED : GTI_WAITING;
    gti_cl_fail_command(failure, status);
    return GTI_DROPPED;
}

static inline bool gti_cl_event_time(cl_event event, cl_profiling_info which, uint64_t *ns,
                                     gti_failure *failure) {
    return gti_cl_check(gti_cl.clGetEventProfilingInfo(event, which, sizeof *ns, ns, NULL),
                        "clGetEventProfilingInfo failed", failure);
}

uint64_t gti_cl_time_or_zero(cl_event, cl_profiling_info);

/* Says why a command that was seen to have finished has no usable times. Returns false. */
GTI_RARE bool gti_cl_fail_times(cl_event, gti_failure *);

/* The time in which a finished command ran, on the device's clock; or with a `mark`, the time from
 * that one's end. A mark may "start" before the commands ahead of it have ended. */
static inline bool gti_cl_event_times(cl_event mark, cl_event event, gti_interval *ran,
                                      gti_failure *failure) {
    const uint64_t year_ns = UINT64_C(1) << 55;
    return gti_cl_event_time(mark ? mark : event,
                             mark ? CL_PROFILING_COMMAND_END : CL_PROFILING_COMMAND_START,
                             &ran->start_ns, failure) &&
           gti_cl_event_time(event, CL_PROFILING_COMMAND_END, &ran->end_ns, failure) &&
           ((ran->start_ns != 0 && ran->end_ns - ran->start_ns < year_ns) ||
            gti_cl_fail_times(event, failure));
}

/* What a timeline calls a kind of command, such as "write buffer". */
const char *gti_cl_command_name(cl_command_type);

#endif
