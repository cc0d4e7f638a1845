#include "opencl/spy.h"

#include "backends/opencl/loader.h"
#include "support/test.h"

#include <pthread.h>

struct spy spy;

enum { MOST_EVENTS = 4096 };

static cl_icd_dispatch real;
static cl_event held[MOST_EVENTS];

void spy_hand_over(cl_event event) {
    if (spy.events == MOST_EVENTS)
        ck_abort_msg("the library holds too many events");
    held[spy.events++] = event;
}

static cl_int release_event(cl_event event) {
    int at = spy.events - 1;
    while (at >= 0 && held[at] != event)
        at--;
    if (at < 0)
        ck_abort_msg("the library released an event that it does not hold");
    held[at] = held[--spy.events];
    if (spy.destructor)
        spy.destructor();
    return real.clReleaseEvent(event);
}

static bool fails(void) {
    pthread_testcancel(); /* as any call of a driver may */
    return ++spy.calls == spy.failing_call;
}

#define UNLESS_FAILING(call) (fails() ? CL_OUT_OF_RESOURCES : real.call)

static cl_int retain_event(cl_event event) {
    cl_int code = UNLESS_FAILING(clRetainEvent(event));
    if (code == CL_SUCCESS)
        spy_hand_over(event);
    return code;
}

static cl_int retain_queue(cl_command_queue queue) {
    cl_int code = UNLESS_FAILING(clRetainCommandQueue(queue));
    spy.queues += code == CL_SUCCESS;
    return code;
}

static cl_int release_queue(cl_command_queue queue) {
    spy.flushes++;
    if (--spy.queues < 0)
        ck_abort_msg("the library released a queue that it does not hold");
    if (spy.destructor)
        spy.destructor();
    return real.clReleaseCommandQueue(queue);
}

static cl_int flush(cl_command_queue queue) {
    spy.flushes++;
    return spy.flushes_fail ? CL_OUT_OF_HOST_MEMORY : UNLESS_FAILING(clFlush(queue));
}

static cl_int marked(cl_int code, cl_event *event) {
    spy.marks++;
    if (code == CL_SUCCESS && event)
        spy_hand_over(*event);
    return code;
}

static cl_int marker(cl_command_queue queue, cl_uint count, const cl_event *list, cl_event *event) {
    return marked(UNLESS_FAILING(clEnqueueMarkerWithWaitList(queue, count, list, event)), event);
}

static cl_int barrier(cl_command_queue queue, cl_uint count, const cl_event *list,
                      cl_event *event) {
    return marked(UNLESS_FAILING(clEnqueueBarrierWithWaitList(queue, count, list, event)), event);
}

static cl_int profiling_info(cl_event event, cl_profiling_info what, size_t size, void *value,
                             size_t *needed) {
    cl_int code = UNLESS_FAILING(clGetEventProfilingInfo(event, what, size, value, needed));
    cl_ulong *ns = value;
    cl_command_type type = 0;
    real.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    if (spy.lie == SPY_ZERO_TIMES || spy.lie == SPY_HIDES_FAILURE ||
        (spy.lie == SPY_ZERO_QUEUED && what == CL_PROFILING_COMMAND_QUEUED) ||
        (spy.lie == SPY_ZERO_MARKERS && type == CL_COMMAND_MARKER))
        *ns = 0;
    if (spy.lie == SPY_END_BEFORE_START)
        *ns = 1000000000 - spy.calls;
    if (spy.lie == SPY_ENDLESS)
        *ns = spy.calls % 2 ? CL_ULONG_MAX / 2 : CL_ULONG_MAX / 4;
    if (spy.lie == SPY_CONSTANT)
        *ns = spy.constant_ns + what - CL_PROFILING_COMMAND_QUEUED;
    if (spy.tick_ns && code == CL_SUCCESS)
        *ns -= *ns % spy.tick_ns;
    return code;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    for (cl_uint i = 0; i < count; i++) {
        cl_int status;
        real.clGetEventInfo(events[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                            NULL);
        ck_assert_msg(status <= CL_COMPLETE, "the library waited for the device");
    }
    return spy.lie == SPY_HIDES_FAILURE ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                                        : UNLESS_FAILING(clWaitForEvents(count, events));
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                         cl_device_id *ids, cl_uint *count) {
    return UNLESS_FAILING(clGetDeviceIDs(platform, type, room, ids, count));
}

#define QUERY(function, handle_type)                                                               \
    static cl_int spy_##function(handle_type handle, cl_uint what, size_t size, void *value,       \
                                 size_t *needed) {                                                 \
        return UNLESS_FAILING(function(handle, what, size, value, needed));                        \
    }
QUERY(clGetEventInfo, cl_event)
QUERY(clGetCommandQueueInfo, cl_command_queue)
QUERY(clGetDeviceInfo, cl_device_id)

void spy_install(void) {
    gti_failure failure;
    ck_assert(gti_cl_load(&failure));
    real = gti_cl;
    /* Any other call, such as one that waits, crashes the test. */
    gti_cl = (cl_icd_dispatch){
        .clReleaseEvent = release_event,
        .clRetainEvent = retain_event,
        .clRetainCommandQueue = retain_queue,
        .clReleaseCommandQueue = release_queue,
        .clFlush = flush,
        .clEnqueueMarkerWithWaitList = marker,
        .clEnqueueBarrierWithWaitList = barrier,
        .clGetEventProfilingInfo = profiling_info,
        .clWaitForEvents = wait_for_events,
        .clGetDeviceIDs = device_ids,
        .clGetEventInfo = spy_clGetEventInfo,
        .clGetCommandQueueInfo = spy_clGetCommandQueueInfo,
        .clGetDeviceInfo = spy_clGetDeviceInfo,
    };
}
