#include "backends/opencl/api.h"

#include "backends/opencl/event.h"

#include <gputime/opencl.h>

/* Each turn depends on the one before, so no compiler can shorten the loop. */
static const char *source = "kernel void churn(global uint *out, uint turns) {\n"
                            "    uint x = turns;\n"
                            "    for (uint i = 0; i < turns; i++)\n"
                            "        x = (x ^ (x >> 15)) * 2246822519u + i;\n"
                            "    *out = x;\n"
                            "}\n";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_event last_command;
static bool busy;

#define CALL(name, ...) gti_cl_check(gti_cl.name(__VA_ARGS__), #name " failed", failure)

typedef struct listed {
    cl_platform_id platform;
    cl_device_id id;
    unsigned platform_index, index;
} listed;

/* A platform that cannot list its devices has none. */
static unsigned list_devices(listed devices[static GTI_MAX_LISTED]) {
    cl_platform_id platforms[GTI_MAX_LISTED];
    cl_uint platform_count = 0;
    unsigned count = 0;
    if (gti_cl.clGetPlatformIDs(GTI_MAX_LISTED, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (unsigned p = 0; p < platform_count && p < GTI_MAX_LISTED; p++) {
        cl_device_id ids[GTI_MAX_LISTED];
        cl_uint found = 0;
        if (gti_cl.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, GTI_MAX_LISTED, ids, &found) !=
            CL_SUCCESS)
            continue;
        for (unsigned i = 0; i < found && count < GTI_MAX_LISTED; i++)
            devices[count++] = (listed){platforms[p], ids[i], p, i};
    }
    return count;
}

static bool list(gti_inventory *inventory, gti_failure *failure) {
    listed devices[GTI_MAX_LISTED];
    inventory->count = list_devices(devices);
    for (unsigned i = 0; i < inventory->count; i++) {
        const listed *device = &devices[i];
        char name[1024] = "unnamed";
        char platform[1024] = "unnamed platform";
        char version[1024] = "unknown version";
        gti_cl.clGetDeviceInfo(device->id, CL_DEVICE_NAME, sizeof name, name, NULL);
        gti_cl.clGetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof platform, platform,
                                 NULL);
        gti_cl.clGetDeviceInfo(device->id, CL_DRIVER_VERSION, sizeof version, version, NULL);
        (void)snprintf(inventory->names[i], sizeof inventory->names[i],
                       "%.130s (%.60s, driver %.50s)", name, platform, version);
        if (devices[inventory->count - 1].platform_index > 0)
            (void)snprintf(inventory->numbers[i], sizeof inventory->numbers[i], "%u of platform %u",
                           device->index, device->platform_index);
    }
    return inventory->count > 0 || gti_unusable(failure, "the OpenCL loader finds no device");
}

static bool build_kernel(cl_context context, cl_device_id device, gti_failure *failure) {
    cl_int code = CL_SUCCESS;
    cl_program program = gti_cl.clCreateProgramWithSource(context, 1, &source, NULL, &code);
    if (!gti_cl_check(code, "clCreateProgramWithSource failed", failure) ||
        !CALL(clBuildProgram, program, 1, &device, "", NULL, NULL))
        return false;
    kernel = gti_cl.clCreateKernel(program, "churn", &code);
    if (!gti_cl_check(code, "clCreateKernel failed", failure))
        return false;
    cl_mem out = gti_cl.clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof(cl_uint), NULL, &code);
    return gti_cl_check(code, "clCreateBuffer failed", failure) &&
           CALL(clSetKernelArg, kernel, 0, sizeof(cl_mem), (void *)&out);
}

static bool open_device(unsigned index, const gti_method *method, gputime_stream *opened,
                        gti_failure *failure) {
    listed devices[GTI_MAX_LISTED];
    if (index >= list_devices(devices))
        return gti_unusable(failure, "the device has gone");
    cl_device_id device = devices[index].id;

    cl_command_queue_properties offered = 0;
    cl_command_queue_properties order = method->flags ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    if (!CALL(clGetDeviceInfo, device, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL))
        return false;
    if (order & ~offered)
        return gti_unusable(failure, "the device has no out-of-order queues, so it needs none");

    cl_int code = CL_SUCCESS;
    cl_context context = gti_cl.clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    if (!gti_cl_check(code, "clCreateContext failed", failure))
        return false;
    queue = gti_cl.clCreateCommandQueue(context, device, order | CL_QUEUE_PROFILING_ENABLE, &code);
    busy = method->backend == GPUTIME_BACKEND_OPENCL_BUSY;
    if (busy)
        *opened = gputime_opencl(queue);
    else
        *opened = order ? gputime_opencl_barriers(queue) : gputime_opencl_span(queue);
    return gti_cl_check(code, "clCreateCommandQueue failed", failure) &&
           build_kernel(context, device, failure);
}

/* The shortest command gets no event of ours, so that a region's cost includes the event's. */
static bool enqueue(gputime_timer *timer, uint32_t amount, gti_failure *failure) {
    if (last_command)
        gti_cl.clReleaseEvent(last_command);
    last_command = NULL;
    cl_event *event = !busy && amount > 0 ? &last_command : gputime_next_event(timer);
    size_t one = 1;
    return CALL(clSetKernelArg, kernel, 1, sizeof amount, &amount) &&
           CALL(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &one, &one, 0, NULL, event);
}

static bool finish(gti_failure *failure) {
    return CALL(clFinish, queue);
}

static uint64_t own_time(void) {
    gti_interval ran;
    return last_command && gti_cl_event_times(NULL, last_command, &ran, &(gti_failure){0})
               ? ran.end_ns - ran.start_ns
               : 0;
}

const gti_probe gti_opencl_probe = {
    .methods = {{"opencl busy", GPUTIME_BACKEND_OPENCL_BUSY, 0, "a host region around clFinish"},
                {"opencl span", GPUTIME_BACKEND_OPENCL_SPAN, 0, "gputime_opencl"},
                {"opencl barriers", GPUTIME_BACKEND_OPENCL_SPAN, GPUTIME_OPENCL_BARRIERS,
                 "gputime_opencl"}},
    .if_unusable = "Install your device's OpenCL driver, or PoCL for the CPU, and check that\n"
                   "  /etc/OpenCL/vendors or OCL_ICD_VENDORS names it.",
    .if_broken =
        "Update or remove that driver. To find which one it is, set OCL_ICD_VENDORS to one\n"
        "  file of /etc/OpenCL/vendors at a time, and unset OPENCL_LAYERS.",
    .list = list,
    .open = open_device,
    .enqueue = enqueue,
    .finish = finish,
    .own_time = own_time,
};
