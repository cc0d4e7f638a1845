// Work that the device starts by itself, and green contexts, on a real GPU. Loop tests make their
// graph before CUPTI attaches, and then after.
extern "C" {
#include "fixture.h"
}

#include <cuda_runtime.h>
#include <initializer_list>

#define RUNTIME_OK(call) ck_assert_int_eq((call), 0)

enum { BEFORE, AFTER, AGES };

static __device__ unsigned rounds_run;

static __device__ void spin_for(uint64_t ns) {
    uint64_t start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

static __global__ void spin(uint64_t ns) {
    spin_for(ns);
}

static __global__ void repeat(uint64_t ns, cudaGraphConditionalHandle loop, unsigned rounds) {
    spin_for(ns);
    cudaGraphSetConditional(loop, ++rounds_run % rounds != 0);
}

static __global__ void alternate(cudaGraphConditionalHandle branch) {
    cudaGraphSetConditional(branch, ++rounds_run % 2);
}

static __global__ void parent(uint64_t ns) {
    spin<<<1, 1, 0, cudaStreamFireAndForget>>>(ns);
}

static __global__ void launcher(cudaGraphExec_t launched, bool at_the_end) {
    cudaGraphLaunch(launched,
                    at_the_end ? cudaStreamGraphTailLaunch : cudaStreamGraphFireAndForget);
}

// A graph whose nodes run one after another.
struct chain {
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t last = nullptr;

    chain() {
        RUNTIME_OK(cudaGraphCreate(&graph, 0));
    }
    explicit chain(cudaGraph_t body) : graph(body) {}

    void add(cudaGraphNodeParams *node) {
        cudaGraphNode_t before = last;
        RUNTIME_OK(cudaGraphAddNode(&last, graph, &before, nullptr, before != nullptr, node));
    }

    template <typename... Values> void add(void (*kernel)(Values...), Values... values) {
        void *arguments[] = {&values...};
        cudaKernelNodeParams launch = {(void *)kernel, dim3(1), dim3(1), 0, arguments, nullptr};
        cudaGraphNode_t before = last;
        RUNTIME_OK(cudaGraphAddKernelNode(&last, graph, &before, before != nullptr, &launch));
    }

    cudaGraphConditionalHandle new_condition() {
        cudaGraphConditionalHandle made;
        RUNTIME_OK(cudaGraphConditionalHandleCreate(&made, graph, 1, cudaGraphCondAssignDefault));
        return made;
    }

    chain add_body(cudaGraphConditionalNodeType type, cudaGraphConditionalHandle condition) {
        cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
        node.conditional.handle = condition;
        node.conditional.type = type;
        node.conditional.size = 1;
        add(&node);
        return chain(node.conditional.phGraph_out[0]);
    }

    void add_loop(unsigned rounds, uint64_t ns) {
        cudaGraphConditionalHandle loop = new_condition();
        add_body(cudaGraphCondTypeWhile, loop).add(repeat, ns, loop, rounds);
    }

    cudaGraphExec_t instantiate(int age, unsigned long long flags = 0) {
        if (age == AFTER)
            warm_up(BUSY, stream);
        cudaGraphExec_t made;
        RUNTIME_OK(cudaGraphInstantiate(&made, graph, flags));
        return made;
    }
};

static void time_graph(cudaGraphExec_t graph) {
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    RUNTIME_OK(cudaGraphLaunch(graph, stream));
    gputime_stop(timer);
}

static void assert_unrecorded(unsigned regions, const char *cause) {
    ASSERT_DROPS(settled(timer), 0, regions, GPUTIME_DROP_UNRECORDED);
    assert_error_mentions(cause);
    ASSERT_OK(gputime_reset(timer));
}

static void assert_each_took(unsigned regions, uint64_t ns, uint64_t slack) {
    gputime_stats stats = settled(timer);
    ASSERT_COUNTS(stats, regions, 0, 0);
    ASSERT_TIME(stats.min_ns, ns, slack);
    ASSERT_TIME(stats.max_ns, ns, slack);
    ASSERT_OK(gputime_reset(timer));
}

START_TEST(loops_and_child_graphs) {
    enum { LAUNCHES = 20 };
    chain first, middle, last, outer, child;
    first.add_loop(10, 100 * US);
    first.add(spin, MS);
    middle.add(spin, MS / 2);
    middle.add_loop(10, 100 * US);
    middle.add(spin, MS / 2);
    last.add(spin, MS);
    last.add_loop(10, 100 * US);
    child.add(spin, MS);
    RUNTIME_OK(cudaGraphAddChildGraphNode(&outer.last, outer.graph, nullptr, 0, child.graph));
    outer.add(spin, MS);
    cudaGraphExec_t graphs[] = {outer.instantiate(_i), first.instantiate(_i),
                                middle.instantiate(_i), last.instantiate(_i)};
    for (cudaGraphExec_t graph : graphs) {
        for (int i = 0; i < LAUNCHES; i++) {
            time_graph(graph);
            RUNTIME_OK(cudaGraphLaunch(graph, stream));
        }
        if (_i == AFTER || graph == graphs[0])
            assert_each_took(LAUNCHES, 2 * MS, 5 * SLACK);
        else
            assert_unrecorded(LAUNCHES, "conditional nodes");
    }
}
END_TEST

START_TEST(a_branch_counts_if_it_is_taken) {
    chain outer;
    cudaGraphConditionalHandle branch = outer.new_condition();
    outer.add(alternate, branch);
    outer.add(spin, MS);
    outer.add_body(cudaGraphCondTypeIf, branch).add(spin, 2 * MS);
    cudaGraphExec_t graph = outer.instantiate(_i);
    for (int i = 1; i <= 6; i++) {
        time_graph(graph);
        assert_each_took(1, i % 2 ? 3 * MS : MS, 3 * SLACK);
    }
}
END_TEST

START_TEST(a_loop_of_very_many_rounds_is_counted_or_a_drop) {
    enum { ROUNDS = 150000 };
    chain outer;
    outer.add_loop(ROUNDS, US);
    time_graph(outer.instantiate(AFTER));
    if (settled(timer).count)
        ck_assert_uint_ge(stats_of(timer).total_ns, ROUNDS * US);
    else
        assert_unrecorded(1, "conditional nodes");
}
END_TEST

START_TEST(launches_from_the_device_are_drops) {
    chain inner, from_parent;
    inner.add(spin, MS);
    cudaGraphExec_t launched = inner.instantiate(AFTER, cudaGraphInstantiateFlagDeviceLaunch);
    RUNTIME_OK(cudaGraphUpload(launched, stream));
    for (bool at_the_end : {false, true}) {
        chain outer;
        outer.add(launcher, launched, at_the_end);
        time_graph(outer.instantiate(AFTER));
        assert_unrecorded(1, "launched from the device");
    }

    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    parent<<<1, 1, 0, stream>>>(MS);
    gputime_stop(timer);
    assert_unrecorded(1, "dynamic parallelism");
    from_parent.add(parent, MS);
    time_graph(from_parent.instantiate(AFTER));
    assert_unrecorded(1, "dynamic parallelism");
    RUNTIME_OK(cudaStreamSynchronize(stream));

    // Its module does not make a kernel suspect.
    ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
    spin<<<1, 1, 0, stream>>>(MS);
    ASSERT_OK(gputime_stop(timer));
    assert_each_took(1, MS, SLACK);
}
END_TEST

// Kernels that fill the device must not hold a mark back, which would look like missing work.
START_TEST(a_plain_graph_is_whole_on_a_full_device) {
    enum { LAUNCHES = 200 };
    chain plain;
    for (int i = 0; i < 3; i++)
        plain.add(spin, 20 * US);
    cudaGraphExec_t graph = plain.instantiate(_i);
    for (int i = 0; i < LAUNCHES; i++) {
        time_graph(graph);
        spin<<<1000, 1024, 0, other_stream>>>(100 * US);
    }
    assert_each_took(LAUNCHES, 60 * US, MS);
}
END_TEST

#define DRIVER(name) driver_call<decltype(name)>(#name)
template <typename Call> static Call *driver_call(const char *name) {
    void *found;
    RUNTIME_OK(cudaGetDriverEntryPointByVersion(name, &found, CUDA_VERSION, 0));
    return reinterpret_cast<Call *>(found);
}

START_TEST(green_contexts) {
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext as_context;
    CUstream green_stream;
    unsigned parts = 1;
    CUDA_OK(DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CUDA_OK(DRIVER(cuDevSmResourceSplitByCount)(&part, &parts, &all, nullptr, 0, 16));
    CUDA_OK(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
    CUDA_OK(DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CUDA_OK(DRIVER(cuGreenCtxStreamCreate)(&green_stream, green, CU_STREAM_NON_BLOCKING, 0));
    CUDA_OK(DRIVER(cuCtxFromGreenCtx)(&as_context, green));
    chain graph;
    graph.add(spin, MS);
    cudaGraphExec_t executable = graph.instantiate(BEFORE);
    for (CUstream native : {green_stream, CUstream{}}) {
        CUDA_OK(cuda.cuCtxSetCurrent(native ? context : as_context));
        spin<<<1, 1, 0, native>>>(MS);
        for (gputime_stream where :
             {gputime_cuda(native), gputime_cuda_busy(native), gputime_cuda_launched()}) {
            ASSERT_OK(gputime_start(timer, where));
            spin<<<1, 1, 0, native>>>(MS);
            RUNTIME_OK(cudaGraphLaunch(executable, native));
            ASSERT_OK(gputime_stop(timer));
            ck_assert_msg(settled(timer).count, "%s on %p", gputime_backend_name(timer), native);
            assert_each_took(1, 2 * MS, 20 * SLACK);
        }
    }
    CUDA_OK(cuda.cuCtxSetCurrent(context));
}
END_TEST

Suite *test_suite(void) {
    const TTest *const once[] = {a_loop_of_very_many_rounds_is_counted_or_a_drop,
                                 launches_from_the_device_are_drops, green_contexts, nullptr};
    Suite *suite = cuda_suite("CUDA work of the device", true, once, nullptr);
    for (const TTest *test : {loops_and_child_graphs, a_branch_counts_if_it_is_taken,
                              a_plain_graph_is_whole_on_a_full_device})
        if (suite)
            add_cuda_test(suite, true, test, AGES);
    return suite;
}
