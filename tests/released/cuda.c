#include "program.h"
#include "support/cuda_device.h"

#include <gputime/cuda.h>

enum { SPIN_NS = 50000 };

static int spin(void *stream, gputime_timer *timer) {
    (void)timer;
    cuda_spin(stream, SPIN_NS);
    return 0;
}

static void time_a_kernel(gputime_stream how, CUstream stream, const char *backend) {
    gputime_timer *timer = gputime_create(GPUTIME_HOST | GPUTIME_CUDA);
    OK(gputime_start(timer, how));
    cuda_spin(stream, SPIN_NS);
    OK(gputime_stop(timer));
    if (how.backend == GPUTIME_BACKEND_CUDA_SPAN)
        OK(gputime_order_after(timer, gputime_cuda(cuda_new_stream())));
    CHECK(gputime_count(timer) == 1 && stats_of(timer).total_ns > SPIN_NS * 0.9);
    SAME(gputime_backend_name(timer), backend);
    gputime_destroy(timer);
}

void use_cuda(void) {
    cuda_open(0);
    CUstream stream = cuda_new_stream();
    time_a_kernel(gputime_cuda(stream), stream, "cuda span");
    time_a_kernel((gputime_stream){GPUTIME_BACKEND_CUDA_SPAN, GPUTIME_CUDA_PER_THREAD, NULL, 0},
                  CU_STREAM_PER_THREAD, "cuda span");
    SAME(bench(gputime_cuda(stream), spin, stream, GPUTIME_BENCH_NO_CUPTI), "gated events");
    time_a_kernel(gputime_cuda_busy(stream), stream, "cuda busy");

    cuda_begin_capture(stream);
    OK(gputime_push("captured", gputime_cuda(stream)));
    cuda_spin(stream, SPIN_NS);
    OK(gputime_pop());
    CUgraphExec graph = cuda_end_and_instantiate(stream);
    for (int step = 0; step < 10; step++) {
        CUDA_OK(cuda.cuGraphLaunch(graph, stream));
        GPUTIME_SCOPE("kernels", gputime_cuda_busy(stream));
        GPUTIME_WORK(4096, "pixels");
        if (step) /* the first is empty */
            cuda_spin(stream, (uint64_t)step * SPIN_NS);
    }
    cuda_finish(stream);
    OK(gputime_wait_all(-1));
}
