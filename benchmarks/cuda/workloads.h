/* The work that the accuracy benchmarks time. */
#ifndef BENCHMARK_CUDA_WORKLOADS_H
#define BENCHMARK_CUDA_WORKLOADS_H

#include "common.h"

struct workload {
    const char *name;
    int kernels;
    bool cold;
    action enqueue;
};

/* Each has run once. */
std::vector<workload> make_workloads(cudaStream_t);

/* Writes twice the L2 cache's size, and reads it so that no line stays dirty. */
void clear_cache(cudaStream_t);

#endif
