// gputime_bench on what only a real GPU has: a cache, dependent launches and conditional nodes.
extern "C" {
#include "cuda/fixture.h"
}

#include <gputime/bench.h>

#include <cuda_runtime.h>

#include <functional>

#define RUNTIME_OK(call) ck_assert_int_eq((call), 0)

using action = std::function<void()>;

static gputime_bench_result bench(action work, uint64_t flags = 0) {
    auto call = [](void *user, gputime_timer *) {
        (*static_cast<action *>(user))();
        return static_cast<int>(cudaGetLastError());
    };
    gputime_bench_options options = GPUTIME_BENCH_OPTIONS_INIT;
    options.flags = flags;
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    ASSERT_OK(gputime_bench("work", gputime_cuda(stream), call, &work, &options, &result));
    return result;
}

static uint64_t flags_of(int measure) {
    return measure == SPAN ? GPUTIME_BENCH_NO_CUPTI : 0;
}

static int attribute(cudaDeviceAttr which) {
    int value = 0;
    RUNTIME_OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

// If launched as a dependent kernel, it may wait for the one before, and lets the next one start.
static __global__ void spin(uint64_t ns, bool waits) {
#if __CUDA_ARCH__ >= 900
    if (waits)
        cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    uint64_t start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

static bool has_dependent_launch() {
    return attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
}

static void launch_dependent(bool waits) {
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = has_dependent_launch();
    cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream, &early, 1};
    cudaLaunchKernelEx(&config, spin, 100 * US, waits);
}

START_TEST(a_dependent_kernel_does_not_start_in_the_sample_before) {
    gputime_bench_result result = bench([] { launch_dependent(true); }, flags_of(_i));
    ASSERT_TIME(static_cast<uint64_t>(result.median_ns), 100 * US, SLACK);
}
END_TEST

START_TEST(dependent_kernels_of_one_call_run_together) {
    action pair = [] {
        launch_dependent(false);
        launch_dependent(false);
    };
    ASSERT_TIME(static_cast<uint64_t>(bench(pair, flags_of(_i)).median_ns),
                (has_dependent_launch() ? 100 : 200) * US, SLACK);
}
END_TEST

// Each thread has one load in flight, so few threads are bound by latency and many by bandwidth.
static __global__ void read_all(uint4 *zeros, size_t bytes) {
    unsigned bits = 0;
#pragma unroll 1
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes / sizeof *zeros;
         i += gridDim.x * blockDim.x) {
        uint4 four = zeros[i];
        bits |= four.x | four.y | four.z | four.w;
    }
    if (bits)
        zeros->x = 0;
}

static uint4 *new_zeros(size_t bytes) {
    uint4 *zeros;
    RUNTIME_OK(cudaMalloc(&zeros, bytes));
    RUNTIME_OK(cudaMemsetAsync(zeros, 0, bytes, stream));
    return zeros;
}

START_TEST(a_cold_cache_is_clean) {
    const size_t cache = attribute(cudaDevAttrL2CacheSize);
    uint4 *data = new_zeros(cache / 2);
    uint4 *filler = new_zeros(4 * cache);
    action read = [&] { read_all<<<2048, 256, 0, stream>>>(data, cache / 2); };
    for (int i = 0; i < 100; i++) {
        RUNTIME_OK(cudaMemsetAsync(filler, 0, 4 * cache, stream));
        read_all<<<2048, 256, 0, stream>>>(filler, 4 * cache);
        ASSERT_OK(gputime_start(timer, gputime_cuda_busy(stream)));
        read();
        ASSERT_OK(gputime_stop(timer));
    }
    settled(timer);
    double clean_ns = gputime_percentile_ms(timer, 50) * 1e6;
    double cold_ns = bench(read, GPUTIME_BENCH_COLD_CACHE | flags_of(_i)).median_ns;
    ck_assert_double_eq_tol(cold_ns, clean_ns, 0.08 * clean_ns);
}
END_TEST

START_TEST(a_cold_cache_holds_no_persisting_lines) {
    const size_t bytes = attribute(cudaDevAttrL2CacheSize) / 4;
    uint4 *data = new_zeros(bytes);
    action read = [&] { read_all<<<16, 128, 0, stream>>>(data, bytes); };
    uint64_t flags = GPUTIME_BENCH_COLD_CACHE | flags_of(_i);
    double cold_ns = bench(read, flags).median_ns;
    if (int set_aside = attribute(cudaDevAttrMaxPersistingL2CacheSize)) {
        RUNTIME_OK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, set_aside));
        cudaStreamAttrValue policy = {};
        policy.accessPolicyWindow = {data, bytes, 1, cudaAccessPropertyPersisting,
                                     cudaAccessPropertyStreaming};
        RUNTIME_OK(cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &policy));
    }
    ck_assert_double_eq_tol(bench(read, flags).median_ns, cold_ns, 0.1 * cold_ns);
}
END_TEST

#if CUDART_VERSION >= 13000
// CUPTI may have no records of the body, as it is attached only after the graph is made.
START_TEST(a_conditional_node_is_counted_or_disputed) {
    cudaGraph_t graph;
    cudaGraphNodeParams branch = {};
    branch.type = cudaGraphNodeTypeConditional;
    branch.conditional.type = cudaGraphCondTypeIf;
    branch.conditional.size = 1;
    RUNTIME_OK(cudaGraphCreate(&graph, 0));
    RUNTIME_OK(cudaGraphConditionalHandleCreate(&branch.conditional.handle, graph, 1,
                                                cudaGraphCondAssignDefault));
    uint64_t ns = MS;
    bool waits = false;
    void *arguments[] = {&ns, &waits};
    cudaKernelNodeParams kernel = {
        reinterpret_cast<void *>(spin), dim3(1), dim3(1), 0, arguments, nullptr};
    cudaGraphNode_t first, node;
    RUNTIME_OK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &kernel));
    RUNTIME_OK(cudaGraphAddNode(&node, graph, &first, nullptr, 1, &branch));
    RUNTIME_OK(
        cudaGraphAddKernelNode(&node, branch.conditional.phGraph_out[0], nullptr, 0, &kernel));
    cudaGraphExec_t executable = cuda_instantiate(graph);
    gputime_bench_result result = bench([&] { cudaGraphLaunch(executable, stream); }, flags_of(_i));
    ASSERT_TIME(static_cast<uint64_t>(result.median_ns + result.unexplained_ns), 2 * MS, 50 * US);
}
END_TEST
#endif

Suite *test_suite(void) {
    const TTest *const each[] = {
        a_dependent_kernel_does_not_start_in_the_sample_before,
        dependent_kernels_of_one_call_run_together,
        a_cold_cache_is_clean,
        a_cold_cache_holds_no_persisting_lines,
#if CUDART_VERSION >= 13000
        a_conditional_node_is_counted_or_disputed,
#endif
        nullptr
    };
    return cuda_suite("benchmarks on a real GPU", true, nullptr, each);
}
