/* Host regions around OpenCL commands, for attribution. It prints each command's region and the
 * times of its own event: "step/forward START END", with "-" for no region. */
#include "support/opencl_device.h"

#include <gputime/gputime.h>
#include <pthread.h>
#include <string.h>

enum { STEPS = 3, MOST_COMMANDS = 64 };

static opencl_device device;
static cl_command_queue second;
static struct {
    const char *region;
    cl_event event;
} commands[MOST_COMMANDS];
static size_t count;

static void spin(const char *region, cl_command_queue queue, unsigned microseconds) {
    commands[count].region = region;
    opencl_spin(&device, queue, microseconds, &commands[count++].event);
}

static void finish(void) {
    CL_OK(clFinish(device.queue));
    CL_OK(clFinish(second));
}

static void *lend(void *unused) {
    spin("step/backward", device.queue, 300);
    return unused;
}

static void *enter(void *parent) {
    gputime_enter(*(gputime_parent *)parent);
    spin("step", second, 50);
    gputime_push("worker", gputime_host());
    spin("step/worker", second, 100);
    gputime_pop();
    gputime_leave();
    return NULL;
}

static void on_a_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_join(thread, NULL);
}

static void step(void) {
    GPUTIME_SCOPE("step", gputime_host());
    gputime_parent parent = gputime_here();
    {
        GPUTIME_SCOPE("forward", gputime_host());
        spin("step/forward", device.queue, 400);
        spin("step/forward", second, 400);
    }
    {
        GPUTIME_SCOPE("backward", gputime_host());
        on_a_thread(lend, NULL);
        on_a_thread(enter, &parent);
    }
    GPUTIME_SCOPE("idle", gputime_host());
    finish();
}

static void print_commands(void) {
    for (size_t i = 0; i < count; i++) {
        cl_ulong times[2];
        for (unsigned end = 0; end < 2; end++)
            CL_OK(clGetEventProfilingInfo(commands[i].event, CL_PROFILING_COMMAND_START + end,
                                          sizeof *times, &times[end], NULL));
        printf("%s %ju %ju\n", commands[i].region, (uintmax_t)times[0], (uintmax_t)times[1]);
        CL_OK(clReleaseEvent(commands[i].event));
    }
}

/* The reset comes inside a region, and while a command is held back. */
static void warm_up_and_reset(void) {
    cl_event gate = opencl_gate(&device);
    step();
    gputime_push("step", gputime_host());
    opencl_spin_after(&device, device.queue, 100, gate, NULL);
    gputime_wait_all(-1); /* it has not asked for attribution, so this must not wait for the gate */
    gputime_reset_all();
    opencl_let_go(gate, CL_COMPLETE);
    while (count)
        CL_OK(clReleaseEvent(commands[--count].event));
    spin("step", device.queue, 100);
    gputime_pop();
    finish();
}

int main(int argc, char **argv) {
    device = opencl_open();
    second = opencl_queue(&device, CL_QUEUE_PROFILING_ENABLE);
    if (argc > 1 && strcmp(argv[1], "reset") == 0)
        warm_up_and_reset();
    for (int i = 0; i < STEPS; i++)
        step();
    spin("-", device.queue, 100);
    finish();
    print_commands();
    CL_OK(clReleaseCommandQueue(second));
    opencl_close(&device);
    fputs(gputime_last_error(), stderr);
    return *gputime_last_error() != '\0';
}
