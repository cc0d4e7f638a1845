#include "backends/opencl/api.h"

#include "backends/opencl/device.h"
#include "backends/opencl/loader.h"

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

static bool list(gti_inventory *inventory, gti_failure *failure) {
    cl_device_id devices[GTI_MAX_LISTED];
    inventory->count = gti_cl_list_devices(devices, GTI_MAX_LISTED);
    for (unsigned i = 0; i < inventory->count; i++) {
        char name[1024] = "unnamed";
        char version[1024] = "unknown version";
        gti_cl.clGetDeviceInfo(devices[i], CL_DEVICE_NAME, sizeof name, name, NULL);
        gti_cl.clGetDeviceInfo(devices[i], CL_DRIVER_VERSION, sizeof version, version, NULL);
        char vendor[1024] = "unnamed platform";
        cl_platform_id platform;
        if (gti_cl.clGetDeviceInfo(devices[i], CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                                   (void *)&platform, NULL) == CL_SUCCESS)
            gti_cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof vendor, vendor, NULL);
        (void)snprintf(inventory->names[i], sizeof inventory->names[i],
                       "%.130s (%.60s, driver %.50s)", name, vendor, version);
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
    cl_device_id devices[GTI_MAX_LISTED];
    if (index >= gti_cl_list_devices(devices, GTI_MAX_LISTED))
        return gti_unusable(failure, "the device has gone");
    cl_device_id device = devices[index];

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

static cl_ulong timestamp(cl_profiling_info which) {
    cl_ulong ns = 0;
    cl_int code = gti_cl.clGetEventProfilingInfo(last_command, which, sizeof ns, &ns, NULL);
    return code == CL_SUCCESS ? ns : 0;
}

static uint64_t own_time(void) {
    cl_ulong start = last_command ? timestamp(CL_PROFILING_COMMAND_START) : 0;
    cl_ulong end = start ? timestamp(CL_PROFILING_COMMAND_END) : 0;
    return end > start ? end - start : 0;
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
