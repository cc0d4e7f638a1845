/* gputime_bench against CUPTI's records. CUPTI serves one reader, so each has its own process. */
#include "workloads.h"

#include <gputime/bench.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

enum { REFERENCE_WARM_UP = 200, REFERENCE_RUNS = 501, PROCESSES = 20 };

static std::vector<double> read_references() {
    cudaStream_t stream = open_stream();
    std::vector<workload> workloads = make_workloads(stream);
    start_own_cupti(false);
    std::vector<double> medians;
    for (const workload &work : workloads) {
        for (int i = 0; i < REFERENCE_WARM_UP + REFERENCE_RUNS; i++) {
            if (work.cold)
                clear_cache(stream);
            work.enqueue();
        }
        std::vector<double> kernels = take_own_cupti_ns();
        size_t each = kernels.size() / (REFERENCE_WARM_UP + REFERENCE_RUNS);
        std::vector<double> runs(REFERENCE_RUNS);
        for (size_t i = 0; i < REFERENCE_RUNS * each; i++)
            if (!work.cold || i % each) /* the first kernel clears the cache */
                runs[i / each] += kernels[REFERENCE_WARM_UP * each + i];
        medians.push_back(median(runs.data(), runs.size()));
    }
    return medians;
}

static int enqueue(void *work, gputime_timer *) {
    (*static_cast<action *>(work))();
    return 0;
}

static gputime_bench_result bench(const char *name, cudaStream_t stream, action work, bool cold) {
    gputime_bench_options options = GPUTIME_BENCH_OPTIONS_INIT;
    options.flags = cold ? GPUTIME_BENCH_COLD_CACHE : 0;
    gputime_bench_result result = GPUTIME_BENCH_RESULT_INIT;
    gputime_status status =
        gputime_bench(name, gputime_cuda(stream), enqueue, &work, &options, &result);
    require(status == GPUTIME_OK, gputime_last_error());
    return result;
}

static std::vector<double> compare(const std::vector<double> &references, bool with_cupti) {
    if (!with_cupti)
        setenv("GPUTIME_CUPTI", "/nonexistent", 1);
    cudaStream_t stream = open_stream();
    std::vector<workload> workloads = make_workloads(stream);
    double longest_ms = 0;
    for (size_t i = 0; i < workloads.size(); i++) {
        const workload &work = workloads[i];
        gputime_bench_result result = bench(work.name, stream, work.enqueue, work.cold);
        require(!strcmp(result.method, with_cupti ? "cupti" : "gated events"), "the method");
        double true_us = references[i] / 1000;
        printf("%-18s %s %.3f us [%.3f, %.3f], CUPTI %.3f; bias %.0f ns, %llu samples, %.0f ms, "
               "end %d, warnings %u\n",
               work.name, result.method, result.median_ns / 1000, result.ci_low_ns / 1000,
               result.ci_high_ns / 1000, true_us, result.bias_ns,
               static_cast<unsigned long long>(result.samples), result.elapsed_ms, result.ended,
               result.warnings);
        require(!(result.warnings & GPUTIME_BENCH_METHODS_DISAGREE), "both methods agreeing");
        longest_ms = fmax(longest_ms, result.elapsed_ms);
        bool reads = strstr(work.name, "read");
        /* CUPTI's own reading of this one differs by 1% between processes. */
        double with_cupti_us = strcmp(work.name, "sgemm 1024") ? 0.1 : 0.015 * true_us;
        if (with_cupti || (work.kernels == 1 && !reads))
            expect_at_most("  error", fabs(result.median_ns / 1000 - true_us),
                           with_cupti ? with_cupti_us : fmax(0.4, 0.02 * true_us), "us");
    }
    expect_at_most("longest time to a result", longest_ms / 1000, 0.12, "s");
    return {static_cast<double>(verdict())};
}

static void compare_processes() {
    static const uint64_t spins_ns[] = {1000, 10000, 100000};
    std::vector<double> medians[3];
    for (int process = 0; process < PROCESSES; process++) {
        std::vector<double> found = in_child([] {
            cudaStream_t stream = open_stream();
            std::vector<double> values;
            for (uint64_t ns : spins_ns)
                values.push_back(bench(
                                     "spin", stream, [=] { spin(stream, ns); }, false)
                                     .median_ns);
            return values;
        });
        for (int i = 0; i < 3; i++)
            medians[i].push_back(found[i]);
    }
    for (int i = 0; i < 3; i++) {
        auto range = std::minmax_element(medians[i].begin(), medians[i].end());
        std::string what =
            "20 processes, spin " + std::to_string(spins_ns[i] / 1000) + " us: range";
        expect_at_most(what.c_str(), *range.second - *range.first, fmax(64, 0.01 * *range.first),
                       "ns");
    }
}

/* With an argument, the 20 processes are left out. */
int main(int argc, char **) {
    std::vector<double> references = in_child(read_references);
    bool missed = false;
    for (bool with_cupti : {true, false})
        missed |= in_child([&] { return compare(references, with_cupti); })[0] != 0;
    if (argc == 1)
        compare_processes();
    return missed || verdict();
}
