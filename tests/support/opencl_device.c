#include "support/opencl_device.h"

#define CL_ENABLE_BETA_EXTENSIONS
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 16 };

static const char *source = "kernel void spin(global uint *out, uint turns) {"
                            "    uint x = turns;"
                            "    for (uint i = 0; i < turns; i++) x = (x ^ (x >> 7)) * 1664525 + i;"
                            "    out[0] = x;"
                            "}";

void opencl_require(cl_int code, const char *what) {
    if (code == CL_SUCCESS)
        return;
    (void)fprintf(stderr, "%s gave OpenCL error %d\n", what, code);
    _exit(2);
}

static cl_device_id first_of_type(cl_device_type type) {
    cl_platform_id platforms[MOST];
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST, platforms, &count) != CL_SUCCESS)
        return NULL;
    for (cl_uint i = 0; i < count && i < MOST; i++) {
        cl_device_id id;
        if (clGetDeviceIDs(platforms[i], type, 1, &id, NULL) == CL_SUCCESS)
            return id;
    }
    return NULL;
}

static bool needs_gpu(void) {
    const char *wanted = getenv("GPUTIME_TEST_OPENCL");
    return wanted && strcmp(wanted, "gpu") == 0;
}

static cl_device_id choose(void) {
    cl_device_id gpu = first_of_type(CL_DEVICE_TYPE_GPU);
    return gpu || needs_gpu() ? gpu : first_of_type(CL_DEVICE_TYPE_ALL);
}

bool opencl_available(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(choose() ? 0 : 1);
    int status = 1;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        return true;
    printf("skipped: no OpenCL %s\n", needs_gpu() ? "GPU" : "device");
    return false;
}

static opencl_device open_by_id(cl_device_id id) {
    opencl_device device = {.id = id};
    cl_device_type type;
    CL_OK(clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name, device.name, NULL));
    CL_OK(clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    device.runs_in_flush = strstr(device.name, "Oclgrind") != NULL;
    device.is_gpu = (type & CL_DEVICE_TYPE_GPU) && !device.runs_in_flush;
    char version[256];
    CL_OK(clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version, version, NULL));
    device.is_pocl = strstr(version, "PoCL") != NULL;

    cl_int code;
    device.context = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
    opencl_require(code, "clCreateContext");
    device.queue = opencl_queue(&device, CL_QUEUE_PROFILING_ENABLE);
    device.buffer =
        clCreateBuffer(device.context, CL_MEM_READ_WRITE, OPENCL_BUFFER_SIZE, NULL, &code);
    opencl_require(code, "clCreateBuffer");
    device.program = clCreateProgramWithSource(device.context, 1, &source, NULL, &code);
    opencl_require(code, "clCreateProgramWithSource");
    CL_OK(clBuildProgram(device.program, 1, &id, "", NULL, NULL));
    device.kernel = clCreateKernel(device.program, "spin", &code);
    opencl_require(code, "clCreateKernel");
    CL_OK(clSetKernelArg(device.kernel, 0, sizeof(cl_mem), &device.buffer));
    opencl_spin(&device, device.queue, 0, NULL);
    CL_OK(clFinish(device.queue));
    return device;
}

opencl_device opencl_open(void) {
    cl_device_id id = choose();
    opencl_require(id ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "looking for a device");
    return open_by_id(id);
}

bool opencl_open_other(const opencl_device *device, opencl_device *other) {
    cl_platform_id platform;
    cl_device_id ids[MOST];
    cl_uint count;
    CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL));
    CL_OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST, ids, &count));
    if (count < 2)
        return false;
    *other = open_by_id(ids[ids[0] == device->id]);
    return true;
}

opencl_device opencl_open_part(const opencl_device *device) {
    static const cl_device_partition_property one_unit[] = {
        CL_DEVICE_PARTITION_BY_COUNTS, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    static cl_device_id parts[MOST]; /* never released */
    static int count;
    CL_OK(clCreateSubDevices(device->id, one_unit, 1, &parts[count], NULL));
    return open_by_id(parts[count++]);
}

void opencl_close(opencl_device *device) {
    CL_OK(clReleaseCommandQueue(device->queue));
    CL_OK(clReleaseKernel(device->kernel));
    CL_OK(clReleaseProgram(device->program));
    CL_OK(clReleaseMemObject(device->buffer));
    CL_OK(clReleaseContext(device->context));
}

cl_command_queue opencl_queue(const opencl_device *device, cl_command_queue_properties properties) {
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(device->context, device->id, properties, &code);
    opencl_require(code, "clCreateCommandQueue");
    return queue;
}

void opencl_spin_after(const opencl_device *device, cl_command_queue queue, unsigned microseconds,
                       cl_event gate, cl_event *event) {
    cl_uint turns = microseconds * (device->runs_in_flush ? 1 : device->is_gpu ? 130 : 500);
    size_t one = 1;
    CL_OK(clSetKernelArg(device->kernel, 1, sizeof turns, &turns));
    CL_OK(clEnqueueNDRangeKernel(queue, device->kernel, 1, NULL, &one, &one, gate ? 1 : 0,
                                 gate ? &gate : NULL, event));
}

void opencl_spin(const opencl_device *device, cl_command_queue queue, unsigned microseconds,
                 cl_event *event) {
    opencl_spin_after(device, queue, microseconds, NULL, event);
}

void opencl_replay(const opencl_device *device, cl_command_queue queue, unsigned microseconds,
                   cl_event *event) {
    cl_platform_id platform;
    CL_OK(clGetDeviceInfo(device->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL));
#define CALL(name)                                                                                 \
    (__extension__(name##_fn) clGetExtensionFunctionAddressForPlatform(platform, #name))
    cl_int code;
    cl_command_buffer_khr buffer = CALL(clCreateCommandBufferKHR)(1, &queue, NULL, &code);
    opencl_require(code, "clCreateCommandBufferKHR");
    cl_uint turns = microseconds * 500;
    size_t one = 1;
    CL_OK(clSetKernelArg(device->kernel, 1, sizeof turns, &turns));
    for (int i = 0; i < 2; i++)
        CL_OK(CALL(clCommandNDRangeKernelKHR)(buffer, NULL, NULL, device->kernel, 1, NULL, &one,
                                              &one, 0, NULL, NULL, NULL));
    CL_OK(CALL(clFinalizeCommandBufferKHR)(buffer));
    CL_OK(CALL(clEnqueueCommandBufferKHR)(0, NULL, buffer, 0, NULL, event));
    CL_OK(clFinish(queue));
    CL_OK(CALL(clReleaseCommandBufferKHR)(buffer));
#undef CALL
}

cl_event opencl_gate(const opencl_device *device) {
    cl_int code;
    cl_event gate = clCreateUserEvent(device->context, &code);
    opencl_require(code, "clCreateUserEvent");
    return gate;
}

cl_event opencl_hold(const opencl_device *device, cl_command_queue queue) {
    cl_event gate = opencl_gate(device);
    CL_OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    return gate;
}

void opencl_let_go(cl_event gate, cl_int status) {
    CL_OK(clSetUserEventStatus(gate, status));
    CL_OK(clReleaseEvent(gate));
}

static cl_ulong timestamp(cl_event event, cl_profiling_info which) {
    cl_ulong ns;
    CL_OK(clGetEventProfilingInfo(event, which, sizeof ns, &ns, NULL));
    return ns;
}

cl_ulong opencl_start_ns(cl_event event) {
    return timestamp(event, CL_PROFILING_COMMAND_START);
}

cl_ulong opencl_end_ns(cl_event event) {
    return timestamp(event, CL_PROFILING_COMMAND_END);
}
