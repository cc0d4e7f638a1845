/* What attribution costs a graph that is launched and waited for, as in decoding: while it is on,
 * and for the rest of the process. */
#include "common.h"

enum { KERNELS = 162, KERNEL_NS = 2500, STEPS = 400 };

static double step_us(cudaGraphExec_t graph, cudaStream_t stream) {
    double times[STEPS];
    for (double &time : times) {
        uint64_t began = now_ns();
        CHECK(cudaGraphLaunch(graph, stream));
        CHECK(cudaStreamSynchronize(stream));
        time = static_cast<double>(now_ns() - began) / 1000;
    }
    return median(times, STEPS);
}

int main() {
    cudaStream_t stream = open_stream();
    cudaGraphExec_t graph = capture_and_instantiate(stream, [&] {
        for (int i = 0; i < KERNELS; i++)
            spin(stream, KERNEL_NS);
    });
    double alone = step_us(graph, stream);
    CHECK(gputime_set_attribution(true));
    double during = step_us(graph, stream);
    CHECK(gputime_set_attribution(false));
    double after = step_us(graph, stream);
    printf("a step of %.0f us takes %.3f times as long with attribution, and %.3f afterwards\n",
           alone, during / alone, after / alone);
    return 0;
}
