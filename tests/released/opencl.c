#include "program.h"
#include "support/opencl_device.h"

#include <gputime/opencl.h>

enum { SPIN_US = 50 };

static int spin(void *user, gputime_timer *timer) {
    const opencl_device *device = user;
    opencl_spin(device, device->queue, SPIN_US, gputime_next_event(timer));
    return 0;
}

static void time_an_event(const opencl_device *device) {
    gputime_timer *timer = gputime_create(GPUTIME_OPENCL);
    cl_event event;
    OK(gputime_start(timer, gputime_opencl(device->queue)));
    opencl_spin(device, device->queue, SPIN_US, &event);
    OK(gputime_add_event(timer, event));
    OK(gputime_stop(timer));
    OK(gputime_start(timer, gputime_opencl(device->queue)));
    OK(gputime_stop(timer));
    OK(gputime_wait(timer, -1));
    gputime_stats stats = stats_of(timer);
    CHECK(stats.count == 1 && stats.total_ns == opencl_end_ns(event) - opencl_start_ns(event));
    CHECK(stats.dropped == 1 && stats.drops[GPUTIME_DROP_EMPTY] == 1);
    CL_OK(clReleaseEvent(event));
    gputime_destroy(timer);
}

void use_opencl(void) {
    opencl_device device = opencl_open();
    time_an_event(&device);
    SAME(bench(gputime_opencl(device.queue), spin, &device, GPUTIME_BENCH_COLD_CACHE),
         "opencl events");

    CHECK(gputime_opencl_barriers(device.queue).flags == GPUTIME_OPENCL_BARRIERS);
    for (int step = 0; step < 10; step++) {
        GPUTIME_SCOPE("frame", gputime_opencl_span(device.queue));
        GPUTIME_SCOPE("filter", gputime_opencl(device.queue));
        GPUTIME_WORK(OPENCL_BUFFER_SIZE, "B");
        opencl_spin(&device, device.queue, SPIN_US, GPUTIME_NEXT_EVENT());
    }
    OK(gputime_wait_all(-1));
    opencl_close(&device);
}
