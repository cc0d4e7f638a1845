#include "workloads.h"

#include <cublas_v2.h>

enum { READ_BYTES = 16 << 20, THREADS = 256 };

static __global__ void fill(float *values, size_t count) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] = static_cast<float>(i * 2654435761U % 1000) / 1e6F;
}

static __global__ void read_all(const float4 *values, float *never) {
    float4 four = values[blockIdx.x * blockDim.x + threadIdx.x];
    if (four.x + four.y + four.z + four.w < 0)
        *never = 1;
}

void clear_cache(cudaStream_t stream) {
    static void *filler;
    static int size;
    if (!filler) {
        CHECK(cudaDeviceGetAttribute(&size, cudaDevAttrL2CacheSize, 0));
        CHECK(cudaMalloc(&filler, 2 * static_cast<size_t>(size)));
    }
    CHECK(cudaMemsetAsync(filler, 0, 2 * static_cast<size_t>(size), stream));
    read_all<<<2 * size / sizeof(float4) / THREADS, THREADS, 0, stream>>>(
        static_cast<float4 *>(filler), static_cast<float *>(filler));
}

std::vector<workload> make_workloads(cudaStream_t stream) {
    const size_t count = READ_BYTES / sizeof(float);
    float *in;
    float *out;
    CHECK(cudaMalloc(&in, READ_BYTES));
    CHECK(cudaMalloc(&out, READ_BYTES));
    fill<<<count / THREADS, THREADS, 0, stream>>>(in, count);
    fill<<<count / THREADS, THREADS, 0, stream>>>(out, count);
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));
    static const float one = 1;
    static const float zero = 0;
    auto sgemm = [=](int n) {
        CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, in, n, in + n * n, n,
                          &zero, out, n));
    };
    action saxpy = [=] { CHECK(cublasSaxpy(blas, 65536, &one, in, 1, out, 1)); };
    action read = [=] {
        read_all<<<count / 4 / THREADS, THREADS, 0, stream>>>(reinterpret_cast<float4 *>(in), out);
    };
    action three = [=] {
        saxpy();
        spin(stream, 10000);
        sgemm(128);
    };
    std::vector<workload> all = {{"spin 1 us", 1, false, [=] { spin(stream, 1000); }},
                                 {"spin 10 us", 1, false, [=] { spin(stream, 10000); }},
                                 {"spin 100 us", 1, false, [=] { spin(stream, 100000); }},
                                 {"saxpy 65,536", 1, false, saxpy},
                                 {"sgemm 128", 1, false, [=] { sgemm(128); }},
                                 {"sgemm 1024", 1, false, [=] { sgemm(1024); }},
                                 {"three kernels", 3, false, three},
                                 {"read 16 MiB, warm", 1, false, read},
                                 {"read 16 MiB, cold", 1, true, read}};
    for (const workload &each : all)
        each.enqueue();
    CHECK(cudaStreamSynchronize(stream));
    return all;
}
