// Attribution through child graphs and conditional nodes, on a real GPU.
extern "C" {
#include "fixture.h"
}

#include <cuda_runtime.h>
#include <initializer_list>
#include <malloc.h>

#define RUNTIME_OK(call) ck_assert_int_eq((call), 0)

enum { REPLAYS = 3, ROUNDS = 4 };

static __device__ unsigned rounds_run;

static __global__ void repeat(cudaGraphConditionalHandle loop) {
    cudaGraphSetConditional(loop, ++rounds_run % ROUNDS != 0);
}

static void spin_in(const char *name, CUstream native, uint64_t ns) {
    GPUTIME_SCOPE(name, gputime_host());
    cuda_spin(native, ns);
}

static CUgraph capture_two(const char *first, const char *second) {
    cuda_begin_capture(stream);
    spin_in(first, stream, 100 * US);
    spin_in(second, stream, 200 * US);
    return cuda_end_capture(stream);
}

static CUgraph parent_of(CUgraph first, CUgraph second) {
    cudaGraph_t parent;
    cudaGraphNode_t before, node;
    RUNTIME_OK(cudaGraphCreate(&parent, 0));
    RUNTIME_OK(cudaGraphAddChildGraphNode(&before, parent, nullptr, 0, first));
    RUNTIME_OK(cudaGraphAddChildGraphNode(&node, parent, &before, 1, second));
    RUNTIME_OK(cudaGraphDestroy(first));
    RUNTIME_OK(cudaGraphDestroy(second));
    return parent;
}

static CUgraph nest(const char *innermost) {
    return parent_of(capture_two("a", "b"),
                     parent_of(capture_two("c", "d"), capture_two("e", innermost)));
}

static void run(CUgraphExec graph) {
    for (int i = 0; i < REPLAYS; i++) {
        GPUTIME_SCOPE("run", gputime_host());
        CUDA_OK(cuda.cuGraphLaunch(graph, stream));
    }
    ASSERT_OK(gputime_set_attribution(false));
    CUDA_OK(cuda.cuGraphExecDestroy(graph));
}

static void assert_spins(const char *path, unsigned each_replay, uint64_t ns) {
    unsigned count = REPLAYS * each_replay;
    ASSERT_COUNTS(settled_row(path), count, 0, 0);
    ASSERT_TIME(settled_row(path).total_ns, count * ns, count * SLACK);
}

START_TEST(kernels_of_child_graphs_keep_their_regions) {
    bool updated = _i == 1;
    ASSERT_OK(gputime_set_attribution(true));
    CUgraphExec graph = cuda_instantiate(nest(updated ? "old" : "f"));
    CUgraphExecUpdateResultInfo info;
    if (updated)
        CUDA_OK(cuda.cuGraphExecUpdate(graph, nest("f"), &info));
    run(graph);
    for (const char *path : {"run/a/spin", "run/c/spin", "run/e/spin"})
        assert_spins(path, 1, 100 * US);
    for (const char *path : {"run/b/spin", "run/d/spin", "run/f/spin"})
        assert_spins(path, 1, 200 * US);
}
END_TEST

static void capture_loop() {
    GPUTIME_SCOPE("loop", gputime_host());
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    const cudaGraphNode_t *before;
    size_t count;
    RUNTIME_OK(
        cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &before, nullptr, &count));
    cudaGraphNodeParams node = {};
    node.type = cudaGraphNodeTypeConditional;
    node.conditional.type = cudaGraphCondTypeWhile;
    node.conditional.size = 1;
    RUNTIME_OK(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1,
                                                cudaGraphCondAssignDefault));
    cudaGraphNode_t added;
    RUNTIME_OK(cudaGraphAddNode(&added, graph, before, nullptr, count, &node));
    RUNTIME_OK(cudaStreamUpdateCaptureDependencies(stream, &added, nullptr, 1,
                                                   cudaStreamSetCaptureDependencies));
    RUNTIME_OK(cudaStreamBeginCaptureToGraph(other_stream, node.conditional.phGraph_out[0], nullptr,
                                             nullptr, 0, cudaStreamCaptureModeRelaxed));
    spin_in("body", other_stream, 500 * US);
    repeat<<<1, 1, 0, other_stream>>>(node.conditional.handle);
    RUNTIME_OK(cudaStreamEndCapture(other_stream, &graph));
}

START_TEST(each_round_of_a_loop_keeps_its_region) {
    ASSERT_OK(gputime_set_attribution(true));
    RUNTIME_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    spin_in("first", stream, 100 * US);
    capture_loop();
    run(cuda_end_and_instantiate(stream));
    assert_spins("run/first/spin", 1, 100 * US);
    assert_spins("run/loop/body/spin", ROUNDS, 500 * US);
}
END_TEST

static size_t growth_over(int graphs) {
    size_t before = mallinfo2().uordblks;
    while (graphs--) {
        CUgraph graph = nest("f");
        CUDA_OK(cuda.cuGraphExecDestroy(cuda_instantiate(graph)));
        CUDA_OK(cuda.cuGraphDestroy(graph));
    }
    size_t after = mallinfo2().uordblks;
    return after > before ? after - before : 0;
}

START_TEST(graphs_that_are_gone_leave_nothing) {
    ASSERT_OK(gputime_set_attribution(true));
    growth_over(200);
    size_t growth = growth_over(2000);
    ASSERT_OK(gputime_set_attribution(false));
    ck_assert_uint_lt(growth, 200000);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = cuda_suite("Nested graphs", true, nullptr, nullptr);
    if (suite) {
        add_cuda_test(suite, true, kernels_of_child_graphs_keep_their_regions, 2);
        add_cuda_test(suite, true, each_round_of_a_loop_keeps_its_region, 1);
        add_cuda_test(suite, true, graphs_that_are_gone_leave_nothing, 1);
    }
    return suite;
}
