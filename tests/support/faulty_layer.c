/* An OpenCL loader layer that makes a sound driver misbehave in the way that FAULT names. */
#include <CL/cl_layer.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const cl_icd_dispatch *below;
static cl_icd_dispatch own;

static bool fault_is(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

static cl_int finish(cl_command_queue queue) {
    if (fault_is("hang"))
        for (;;)
            pause();
    if (fault_is("crash"))
        (void)raise(SIGABRT);
    if (fault_is("exit"))
        _exit(0);
    return fault_is("error") ? CL_OUT_OF_RESOURCES : below->clFinish(queue);
}

static cl_int profile(cl_event event, cl_profiling_info which, size_t size, void *value,
                      size_t *written) {
    cl_command_type type = 0;
    below->clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    bool is_mark = type != CL_COMMAND_NDRANGE_KERNEL;
    if (is_mark && fault_is("early_marks"))
        which = CL_PROFILING_COMMAND_QUEUED;
    cl_int code = below->clGetEventProfilingInfo(event, which, size, value, written);
    cl_ulong *ns = value;
    if (code != CL_SUCCESS || !ns)
        return code;
    if (is_mark && fault_is("zero_marks"))
        *ns = 0;
    if (fault_is("fast_clock"))
        *ns *= 40;
    if (fault_is("constant_clock"))
        *ns = which - CL_PROFILING_COMMAND_QUEUED;
    if (fault_is("no_queued_time") && which == CL_PROFILING_COMMAND_QUEUED)
        *ns = 0;
    if (fault_is("ticks_each_second"))
        *ns -= *ns % 1000000000;
    if (fault_is("coarse_clock"))
        *ns -= *ns % 1000;
    return code;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch) {
    (void)num_entries;
    below = target_dispatch;
    own.clFinish = finish;
    own.clGetEventProfilingInfo = profile;
    *num_entries_ret = sizeof own / sizeof(void *);
    *layer_dispatch = &own;
    return CL_SUCCESS;
}
