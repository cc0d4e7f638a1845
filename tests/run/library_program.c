/* A program with regions of its own, named as its kernel is. */
#include "support/opencl_device.h"

#include <gputime/opencl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void launch_and_finish(opencl_device *device, int launches) {
    while (launches--)
        opencl_spin(device, device->queue, 10, NULL);
    CL_OK(clFinish(device->queue));
}

/* It runs on the saving thread, and calls back into what that thread was doing. */
static void report_and_exit(void *user, const gputime_error *error) {
    (void)user, (void)error;
    exit(gputime_report(stdout, GPUTIME_JSON) == GPUTIME_OK ? 5 : 1);
}

static void fail_a_region_and_wait(opencl_device *device) {
    static cl_event failed;
    cl_event doomed = opencl_gate(device);
    cl_command_queue queue = opencl_queue(device, CL_QUEUE_PROFILING_ENABLE);
    gputime_push("doomed", gputime_opencl(queue));
    opencl_spin_after(device, queue, 1, doomed, &failed);
    gputime_add_event(gputime_current(), failed);
    gputime_pop();
    gputime_set_error_handler(report_and_exit, NULL);
    opencl_let_go(doomed, -1);
    pause();
}

static void *touch_queue(void *queue) {
    CL_OK(clRetainCommandQueue(queue));
    CL_OK(clReleaseCommandQueue(queue));
    return NULL;
}

/* It would wait for ever if the layer held that queue's lock. */
static void await_another_thread(void *queue, const gputime_error *error) {
    pthread_t other;
    pthread_create(&other, NULL, touch_queue, queue);
    pthread_join(other, NULL);
    puts(error->message);
}

static void fail_a_command(opencl_device *device) {
    cl_command_queue queue = opencl_queue(device, 0);
    cl_event gate = opencl_gate(device);
    static cl_event failed;
    gputime_set_error_handler(await_another_thread, queue);
    opencl_spin_after(device, queue, 1, gate, &failed);
    opencl_let_go(gate, -1);
}

int main(int argc, char **argv) {
    const char *ending = argc > 1 ? argv[1] : "";
    opencl_device device = opencl_open();
    cl_event last;
    for (int i = 0; i < 10; i++) {
        GPUTIME_SCOPE("spin", gputime_opencl(device.queue));
        opencl_spin(&device, device.queue, 10, GPUTIME_NEXT_EVENT());
    }
    CL_OK(clEnqueueMarkerWithWaitList(device.queue, 0, NULL, &last));
    usleep(200000); /* over a save, which must not run the work that is not flushed yet */
    cl_int status;
    CL_OK(clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    if (device.runs_in_flush && status == CL_COMPLETE)
        return 1;
    CL_OK(clReleaseEvent(last));
    CL_OK(clFinish(device.queue));
    if (strcmp(ending, "take") == 0) {
        launch_and_finish(&device, 5);
        gputime_take_report(stdout, GPUTIME_JSON);
    }
    if (strcmp(ending, "reset") == 0) {
        launch_and_finish(&device, 5);
        gputime_reset_all();
        launch_and_finish(&device, 3);
    }
    if (strcmp(ending, "pause") == 0) {
        launch_and_finish(&device, 2);
        gputime_set_enabled(false);
        launch_and_finish(&device, 5);
        gputime_set_enabled(true);
    }
    for (int i = 0; i < 100 && strcmp(ending, "many") == 0; i++) {
        GPUTIME_SCOPE("many", gputime_host());
    }
    if (strcmp(ending, "handler") == 0)
        fail_a_region_and_wait(&device);
    if (strcmp(ending, "fail") == 0)
        fail_a_command(&device);
    if (strcmp(ending, "vanish") == 0)
        _exit(0);
    opencl_close(&device);
    return 0;
}
