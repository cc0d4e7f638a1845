/* OpenCL programs that know nothing of gputime. The first argument picks one. */
#include "run/observe.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static opencl_device device;
static char **arguments;

static void launch_some(long count) {
    cl_command_queue queue = opencl_queue(&device, 0);
    while (count--)
        opencl_spin(&device, queue, 1, NULL);
    CL_OK(clFinish(queue));
    CL_OK(clReleaseCommandQueue(queue));
}

static void launch(void) {
    launch_some(strtol(arguments[2], NULL, 10));
}

static cl_program build(const char *source) {
    cl_program program = clCreateProgramWithSource(device.context, 1, &source, NULL, NULL);
    CL_OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return program;
}

static void launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_event *event) {
    size_t one = 1;
    CL_OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &device.buffer));
    CL_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, event));
}

/* Prints the total of its own events. The kernel has a C++ name. */
static void own_events(void) {
    cl_program program = build("kernel void _Z5scalePfi(global int *x) { *x *= 2; }");
    cl_kernel kernel = clCreateKernel(program, "_Z5scalePfi", NULL);
    cl_event events[100];
    for (int i = 0; i < 100; i++)
        launch_kernel(device.queue, kernel, &events[i]);
    CL_OK(clFinish(device.queue));
    unsigned long long total_ns = 0;
    for (int i = 0; i < 100; i++) {
        total_ns += opencl_end_ns(events[i]) - opencl_start_ns(events[i]);
        CL_OK(clReleaseEvent(events[i]));
    }
    printf("%llu\n", total_ns);
    CL_OK(clReleaseKernel(kernel));
    CL_OK(clReleaseProgram(program));
}

static void short_lived(void) {
    cl_program program = build("kernel void odd(global int *x) { *x = 1; }"
                               "kernel void even(global int *x) { *x = 2; }");
    for (int i = 0; i < 40; i++) {
        cl_command_queue queue = i < 20 ? device.queue : opencl_queue(&device, 0);
        cl_kernel kernel = clCreateKernel(program, i % 2 ? "odd" : "even", NULL);
        launch_kernel(queue, kernel, NULL);
        CL_OK(clFinish(queue));
        CL_OK(clReleaseKernel(kernel));
        if (queue != device.queue)
            CL_OK(clReleaseCommandQueue(queue));
    }
    CL_OK(clReleaseProgram(program));
}

static void transfers(void) {
    static char host[4096];
    static const size_t zero[3];
    cl_command_queue queue = device.queue;
    cl_mem buffer = device.buffer;
    CL_OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4096, host, 0, NULL, NULL));
    CL_OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 2048, host, 0, NULL, NULL));
    CL_OK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8192, 1024, 0, NULL, NULL));
    CL_OK(clEnqueueFillBuffer(queue, buffer, zero, 4, 0, 512, 0, NULL, NULL));
    CL_OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, (size_t[]){16, 3, 2}, 0, 0, 0,
                                  0, host, 0, NULL, NULL));
    void *map =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 256, 0, NULL, NULL, NULL);
    CL_OK(clEnqueueUnmapMemObject(queue, buffer, map, 0, NULL, NULL));
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem image = clCreateImage(device.context, CL_MEM_READ_WRITE,
                                 &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &shape, NULL, NULL);
    CL_OK(clEnqueueWriteImage(queue, image, CL_TRUE, zero, (size_t[]){8, 4, 1}, 0, 0, host, 0, NULL,
                              NULL));
    CL_OK(clFinish(queue));
    CL_OK(clReleaseMemObject(image));
}

static void fill(cl_command_queue queue, cl_mem buffer, cl_event *event) {
    CL_OK(clEnqueueFillBuffer(queue, buffer, &(int){0}, 4, 0, 4, 0, NULL, event));
}

static void *fill_often(void *shared) {
    cl_command_queue own = opencl_queue(&device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem buffer = clCreateBuffer(device.context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    for (int i = 0; i < 500; i++)
        fill(i % 2 ? own : shared, buffer, NULL);
    CL_OK(clFinish(own));
    CL_OK(clReleaseCommandQueue(own));
    CL_OK(clReleaseMemObject(buffer));
    return NULL;
}

static atomic_int callbacks;

static void release_in_callback(cl_event event, cl_int status, void *buffer) {
    (void)event, (void)status;
    CL_OK(clReleaseMemObject(buffer));
    callbacks++;
}

static void threads(void) {
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&workers[i], NULL, fill_often, device.queue);
    for (int i = 0; i < 50; i++) {
        cl_event event;
        cl_mem buffer = clCreateBuffer(device.context, CL_MEM_READ_WRITE, 64, NULL, NULL);
        fill(device.queue, buffer, &event);
        CL_OK(clSetEventCallback(event, CL_COMPLETE, release_in_callback, buffer));
        CL_OK(clReleaseEvent(event));
    }
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);
    CL_OK(clFinish(device.queue));
    while (callbacks < 50)
        usleep(1000);
}

static void await_child(void) {
    int status = 1;
    wait(&status);
    opencl_require(status, "a child");
}

/* One child has a device of its own, and one only ends. */
static void forks(void) {
    bool is_child = fork() == 0;
    device = opencl_open();
    launch_some(is_child ? 10 : 20);
    if (is_child)
        return;
    await_child();
#ifndef SANITIZED /* GCC's sanitizers may leave their allocator locked by the saving thread */
    if (device.is_gpu)
        return; /* the driver's own exit handlers need not survive a fork */
    if (fork() == 0)
        exit(0);
    await_child();
#endif
}

static void spawn(void) {
    if (fork() == 0)
        _exit(execl(arguments[0], arguments[0], "launch", "3", (char *)NULL));
    await_child();
}

static void linger(void) {
    for (int i = 0; i < 10; i++)
        opencl_spin(&device, device.queue, 1, NULL);
    CL_OK(clFinish(device.queue));
    printf("%d\n", (int)getpid());
    fflush(stdout);
    pause();
}

/* Needs a driver with no threads of its own. */
static void end_main_thread(void) {
    launch_some(10);
    pthread_exit(NULL);
}

/* No file can grow for a while. With "freed" the room comes back before the end. */
static void fill_disk(void) {
    struct rlimit limit;
    launch_some(10);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    usleep(1200000); /* over a save */
    if (strcmp(arguments[2], "vanish") == 0)
        _exit(0);
    if (strcmp(arguments[2], "freed") == 0)
        setrlimit(RLIMIT_FSIZE, &limit);
}

static void vanish(void) {
    _exit(0);
}

/* Exits with a command that will finish, one that has failed and one that never starts. */
static void abandon(void) {
    cl_event doomed = opencl_gate(&device);
    static cl_event failed;
    opencl_spin_after(&device, opencl_queue(&device, 0), 1, doomed, &failed);
    opencl_let_go(doomed, -1);
    opencl_spin(&device, device.queue, 20000, NULL);
    CL_OK(clFlush(device.queue));
    opencl_spin_after(&device, device.queue, 1, opencl_gate(&device), NULL);
    exit(0);
}

/* Prints the time from before a command buffer was made until it had run. */
static void replay(void) {
    cl_command_queue queue = opencl_queue(&device, 0);
    struct timespec began;
    struct timespec ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    opencl_replay(&device, queue, 10000, NULL);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%ld\n", (ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec);
    CL_OK(clReleaseCommandQueue(queue));
}

static void parts(void) {
    for (int launches = 2; launches <= 3; launches++) {
        opencl_device part = opencl_open_part(&device);
        for (int i = 0; i < launches; i++)
            opencl_spin(&part, part.queue, 1, NULL);
        CL_OK(clFinish(part.queue));
        opencl_close(&part);
    }
}

static void platforms(void) {
    cl_platform_id ids[16];
    cl_uint count;
    CL_OK(clGetPlatformIDs(16, ids, &count));
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256];
        CL_OK(clGetPlatformInfo(ids[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        puts(name);
    }
}

/* Another loader starts first, as one that a Python package brings along may. */
static void second_loader(void) {
    void *loader = dlopen(arguments[2], RTLD_NOW | RTLD_DEEPBIND);
    opencl_require(!loader, "dlopen");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    *(void **)&list = dlsym(loader, "clGetPlatformIDs");
    CL_OK(list(0, NULL, &(cl_uint){0}));
    dlclose(loader);
    device = opencl_open();
    launch_some(5);
}

static void observe_device(void) {
    observe(&device);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
        bool needs_device;
    } programs[] = {
        {"launch", launch, true},
        {"own-events", own_events, true},
        {"short-lived", short_lived, true},
        {"transfers", transfers, true},
        {"threads", threads, true},
        {"spawn", spawn, true},
        {"linger", linger, true},
        {"vanish", vanish, true},
        {"end-main-thread", end_main_thread, true},
        {"fill-disk", fill_disk, true},
        {"abandon", abandon, true},
        {"replay", replay, true},
        {"parts", parts, true},
        {"observe", observe_device, true},
        {"fork", forks, false},
        {"second-loader", second_loader, false},
        {"platforms", platforms, false},
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) != 0)
            continue;
        if (programs[i].needs_device)
            device = opencl_open();
        programs[i].run();
        if (device.queue)
            opencl_close(&device);
        return 0;
    }
    return opencl_available() ? 0 : 77;
}
