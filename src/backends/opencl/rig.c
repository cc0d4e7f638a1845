/* A busy stream is read from its own events, and checked against markers. A span is bracketed
 * behind a gate, and its bias is what the bracket reads for a tiny fill beyond the fill's own
 * event. */
#include "backends/opencl/api.h"
#include "backends/opencl/event.h"
#include "stats/estimators.h"

#include <gputime/opencl.h>
#include <stdlib.h>

enum { FILLS = 31, LEAST_GPU_FILLER = 256 << 20, READ_BYTES = 64, GAP_NS = 20000 };

/* Its store never happens, and only keeps the load. */
static const char *source = "kernel void gputime_read(global uint16 *same) {\n"
                            "    uint16 words = same[get_global_id(0)];\n"
                            "    if (any(words.lo != words.hi))\n"
                            "        same[0] = words;\n"
                            "}\n";

typedef struct opencl_rig {
    cl_command_queue queue;
    cl_context context;
    cl_device_id device;
    cl_device_type type;
    bool out_of_order;
    cl_event gate;
    cl_mem word, filler;
    size_t filler_size;
    cl_kernel read; /* NULL if the device has no compiler */
} opencl_rig;

#define CHECK(code) gti_cl_check(code, "setting up the benchmark failed", failure)
#define TRY(call) CHECK(gti_cl.call)

static cl_int fill(const opencl_rig *rig, cl_mem buffer, size_t size, cl_event *event) {
    static const cl_uint pattern = 1;
    return gti_cl.clEnqueueFillBuffer(rig->queue, buffer, &pattern, sizeof pattern, 0, size, 0,
                                      NULL, event);
}

static bool keep_order(const opencl_rig *rig, gti_failure *failure) {
    return !rig->out_of_order || TRY(clEnqueueBarrierWithWaitList(rig->queue, 0, NULL, NULL));
}

static bool clear_cache(const opencl_rig *rig, gti_failure *failure) {
    size_t readers = rig->filler_size / READ_BYTES;
    if (!CHECK(fill(rig, rig->filler, rig->filler_size, NULL)) || !keep_order(rig, failure))
        return false;
    return !rig->read || (TRY(clEnqueueNDRangeKernel(rig->queue, rig->read, 1, NULL, &readers, NULL,
                                                     0, NULL, NULL)) &&
                          keep_order(rig, failure));
}

static bool separate(void *state, gti_failure *failure) {
    const opencl_rig *rig = state;
    return keep_order(rig, failure) && (!rig->filler || clear_cache(rig, failure));
}

static void open_gate(void *state) {
    const opencl_rig *rig = state;
    gti_cl.clSetUserEventStatus(rig->gate, CL_COMPLETE);
    gti_cl.clReleaseEvent(rig->gate);
}

static bool close_gate(void *state, gti_failure *failure) {
    opencl_rig *rig = state;
    cl_int code;
    rig->gate = gti_cl.clCreateUserEvent(rig->context, &code);
    if (!CHECK(code))
        return false;
    if (TRY(clEnqueueBarrierWithWaitList(rig->queue, 1, &rig->gate, NULL)))
        return true;
    open_gate(rig);
    return false;
}

static int fill_word(void *state, gputime_timer *timer) {
    (void)timer;
    const opencl_rig *rig = state;
    return fill(rig, rig->word, sizeof(cl_uint), NULL);
}

static bool time_fill(void *state, double *ns, gti_failure *failure) {
    const opencl_rig *rig = state;
    double times[FILLS];
    double scratch[FILLS];
    for (int i = 0; i < FILLS; i++) {
        cl_event event;
        if (!CHECK(fill(rig, rig->word, sizeof(cl_uint), &event)))
            return false;
        gti_interval ran;
        bool read = TRY(clFinish(rig->queue)) && gti_cl_event_times(NULL, event, &ran, failure);
        gti_cl.clReleaseEvent(event);
        if (!read)
            return false;
        times[i] = (double)(ran.end_ns - ran.start_ns);
    }
    *ns = gti_estimate_median(times, FILLS, scratch).median;
    return true;
}

static void close_rig(void *state, double timeout_ms) {
    (void)timeout_ms;
    opencl_rig *rig = state;
    if (rig->word)
        gti_cl.clReleaseMemObject(rig->word);
    if (rig->read)
        gti_cl.clReleaseKernel(rig->read);
    if (rig->filler)
        gti_cl.clReleaseMemObject(rig->filler);
    free(rig);
}

static bool new_buffer(const opencl_rig *rig, size_t size, cl_mem *buffer, gti_failure *failure) {
    cl_int code;
    *buffer = gti_cl.clCreateBuffer(rig->context, CL_MEM_READ_WRITE, size, NULL, &code);
    return CHECK(code);
}

static bool make_reader(opencl_rig *rig, gti_failure *failure) {
    cl_int code;
    cl_program program = gti_cl.clCreateProgramWithSource(rig->context, 1, &source, NULL, &code);
    if (!CHECK(code))
        return false;
    code = gti_cl.clBuildProgram(program, 1, &rig->device, NULL, NULL, NULL);
    if (code == CL_SUCCESS)
        rig->read = gti_cl.clCreateKernel(program, "gputime_read", &code);
    gti_cl.clReleaseProgram(program);
    return code == CL_COMPILER_NOT_AVAILABLE ||
           (CHECK(code) && TRY(clSetKernelArg(rig->read, 0, sizeof(cl_mem), &rig->filler)));
}

static bool make_filler(opencl_rig *rig, gti_failure *failure) {
    cl_ulong cache;
    cl_ulong largest;
    cl_device_id device = rig->device;
    if (!TRY(
            clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, sizeof cache, &cache, NULL)) ||
        !TRY(clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest, NULL)))
        return false;
    /* A GPU's driver may give the size of a small inner cache, or none. */
    cl_ulong least = rig->type == CL_DEVICE_TYPE_GPU ? LEAST_GPU_FILLER : 1 << 20;
    cl_ulong size = 2 * cache > least ? 2 * cache : least;
    rig->filler_size = (size < largest ? size : largest) / READ_BYTES * READ_BYTES;
    return new_buffer(rig, rig->filler_size, &rig->filler, failure) && make_reader(rig, failure);
}

bool gti_open_opencl_rig(gti_rig *rig, uint64_t flags, gti_failure *failure) {
    opencl_rig *state = calloc(1, sizeof *state);
    if (!state)
        return gti_fail_memory(failure);
    rig->state = state;
    rig->method = "opencl events";
    rig->resolution_ns = 64;
    rig->separate = separate;
    rig->close = close_rig;
    state->queue = rig->stream.handle;
    cl_command_queue_properties properties;
    if (!TRY(clGetCommandQueueInfo(state->queue, CL_QUEUE_PROPERTIES, sizeof properties,
                                   &properties, NULL)) ||
        !TRY(clGetCommandQueueInfo(state->queue, CL_QUEUE_CONTEXT, sizeof state->context,
                                   &state->context, NULL)) ||
        !TRY(clGetCommandQueueInfo(state->queue, CL_QUEUE_DEVICE, sizeof state->device,
                                   &state->device, NULL)) ||
        !TRY(clGetDeviceInfo(state->device, CL_DEVICE_TYPE, sizeof state->type, &state->type,
                             NULL)) ||
        ((flags & GPUTIME_BENCH_COLD_CACHE) && !make_filler(state, failure)))
        return false;
    rig->shares_host = state->type & CL_DEVICE_TYPE_CPU;
    state->out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    if (rig->stream.backend == GPUTIME_BACKEND_OPENCL_BUSY) {
        /* With no gate, which would hang a driver that runs commands as they are enqueued. */
        rig->bracket = gputime_opencl_barriers(state->queue);
        rig->gap_ns = GAP_NS;
        rig->count_commands = gti_cl_count_commands;
        return true;
    }
    rig->method = "gated markers";
    rig->biased = true;
    rig->gated = true;
    rig->close_gate = close_gate;
    rig->open_gate = open_gate;
    rig->least_work = fill_word;
    rig->least_work_ns = time_fill;
    return new_buffer(state, sizeof(cl_uint), &state->word, failure);
}
