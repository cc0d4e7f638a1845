/* Reading one event. */
#ifndef GTI_OPENCL_EVENT_H
#define GTI_OPENCL_EVENT_H

#include "backends/opencl/loader.h"
#include "stats/intervals.h"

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
    gti_cl_fail(failure, status, "a command in the region failed, or one that it waited for");
    failure->drop = GPUTIME_DROP_COMMAND_FAILED;
    return GTI_DROPPED;
}

static inline bool gti_cl_event_time(cl_event event, cl_profiling_info which, uint64_t *ns,
                                     gti_failure *failure) {
    return gti_cl_check(gti_cl.clGetEventProfilingInfo(event, which, sizeof *ns, ns, NULL),
                        "clGetEventProfilingInfo failed", failure);
}

static inline bool gti_cl_check_times(uint64_t start_ns, uint64_t end_ns, gti_failure *failure) {
    return (start_ns != 0 && start_ns <= end_ns) ||
           gti_fail(failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
                    "the driver gave a time of zero, or an end before the start");
}

/* As gti_cl_event_progress, and gives the time in which the command ran, on the device's clock. */
static inline gti_progress gti_cl_event_read(cl_event event, gti_interval *ran,
                                             gti_failure *failure) {
    gti_progress progress = gti_cl_event_progress(event, failure);
    if (progress != GTI_MEASURED)
        return progress;
    return gti_cl_event_time(event, CL_PROFILING_COMMAND_START, &ran->start_ns, failure) &&
                   gti_cl_event_time(event, CL_PROFILING_COMMAND_END, &ran->end_ns, failure) &&
                   gti_cl_check_times(ran->start_ns, ran->end_ns, failure)
               ? GTI_MEASURED
               : GTI_DROPPED;
}

/* What a timeline calls a kind of command, such as "write buffer". */
const char *gti_cl_command_name(cl_command_type);

#endif
