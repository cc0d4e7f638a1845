/* How far a timeline's device slices are from the host's clock.
 *
 * benchmark_opencl_timeline [SECONDS]: 60 by default. It works for half of that and then rests.
 *
 * The reference is cause and effect, and uses no timestamp that the alignment does: a kernel starts
 * after the host began to enqueue it, and ends before the host sees that it has. Over many kernels
 * the two closest calls enclose the true error. */
#include "core/pool.h"
#include "runtime/start.h"
#include "support/measure.h"
#include "support/opencl_device.h"

#include <gputime/opencl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { WINDOW_NS = 250000000 };

static opencl_device device;
static gti_result last;

typedef struct bounds {
    double low_us, high_us; /* of placed time minus true time */
} bounds;

static void hear(const gti_slice *slice) {
    last = *slice->result;
}

static void narrow(bounds *error) {
    cl_event event;
    size_t one = 1;
    last.end_ns = 0;
    gputime_push("kernel", gputime_opencl(device.queue));
    uint64_t before_ns = now_ns();
    CL_OK(
        clEnqueueNDRangeKernel(device.queue, device.kernel, 1, NULL, &one, &one, 0, NULL, &event));
    CL_OK(clFlush(device.queue));
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE;)
        CL_OK(
            clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    uint64_t after_ns = now_ns();
    gputime_add_event(gputime_current(), event);
    gputime_pop();
    CL_OK(clReleaseEvent(event));
    require(gputime_wait_all(-1) == GPUTIME_OK && last.end_ns != 0, "placing a region");
    error->low_us = fmax(error->low_us, (double)(int64_t)(last.end_ns - after_ns) / 1000);
    error->high_us = fmin(error->high_us, (double)(int64_t)(last.start_ns - before_ns) / 1000);
}

static bounds measure_window(void) {
    bounds error = {-INFINITY, INFINITY};
    for (uint64_t began = now_ns(); now_ns() - began < WINDOW_NS;)
        narrow(&error);
    return error;
}

static double size_of(bounds error) {
    return fmax(fabs(error.low_us), fabs(error.high_us));
}

static void judge(const char *when, bounds error) {
    printf("%s: the error lies between %+.1f and %+.1f us\n", when, error.low_us, error.high_us);
    expect_at_most("the error's bound", size_of(error), 20, "us");
}

int main(int argc, char **argv) {
    unsigned seconds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 60;
    require(seconds >= 2, "reading the number of seconds, which must be at least 2");
    if (!opencl_available())
        return 77;
    device = opencl_open();
    printf("%s, %u s\n", device.name, seconds);
    gti_start();
    gti_pool_set_sink(hear);

    bounds worst = measure_window();
    judge("At first", worst);
    for (unsigned i = 1; i < seconds * 2; i++) {
        bounds error = measure_window();
        worst = size_of(error) > size_of(worst) ? error : worst;
    }
    judge("In the worst quarter of a second at work", worst);
    sleep(seconds - seconds / 2);
    judge("After the rest", measure_window());
    return verdict();
}
