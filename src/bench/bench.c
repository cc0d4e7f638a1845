/* gputime_bench: options, choosing a rig, measuring its bias, and the row in the pool. */
#include "bench/check.h"
#include "core/census.h"
#include "core/error.h"
#include "core/pool.h"
#include "core/registry.h"
#include "platform/clock.h"
#include "stats/estimators.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BIAS_SAMPLES = 101,
    BIAS_RETRIES = 8,
    LEAST_PATIENCE_NS = 20000000,
    MOST_SAMPLES = 100000000
};

typedef struct job {
    gti_bench bench;
    gti_bench_work work;
    gputime_bench_options options;
    gputime_bench_result result;
    double empty_below_ns; /* a median under this, less the bias, means that nothing ran */
} job;

static const char *complete_options(gputime_bench_options *options) {
    const double numbers[] = {options->precision, options->budget_ms, options->timeout_ms,
                              options->work};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!(numbers[i] >= 0) || !isfinite(numbers[i]))
            return "precision, budget_ms, timeout_ms and work must be finite and not negative";
    if (options->flags & ~(uint64_t)(GPUTIME_BENCH_COLD_CACHE | GPUTIME_BENCH_NO_CUPTI))
        return "its options have an unknown flag";
    const char *unit = options->work_unit;
    if (options->work > 0 && (!unit || !unit[0] || strlen(unit) >= GTI_UNIT_SIZE))
        return "work needs a work_unit of 1 to 31 bytes";
    if (options->min_samples > MOST_SAMPLES || options->max_samples > MOST_SAMPLES)
        return "past the limit of 100,000,000 samples";
    if (options->max_samples && options->min_samples > options->max_samples)
        return "min_samples is above max_samples";

    options->precision = options->precision > 0 ? options->precision : 0.01;
    options->budget_ms = options->budget_ms > 0 ? options->budget_ms : 150;
    options->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : 60000;
    if (!options->max_samples)
        options->max_samples = options->min_samples > 100000 ? options->min_samples : 100000;
    if (!options->min_samples)
        options->min_samples = options->max_samples < 10 ? options->max_samples : 10;
    return NULL;
}

static bool open_rig(gti_rig *rig, const gti_backend *backend, uint64_t flags,
                     gti_failure *failure) {
    rig->method = backend->name;
    rig->row_backend = backend->id;
    if (backend->api->open_rig)
        return backend->api->open_rig(rig, flags, failure);
    return !(flags & GPUTIME_BENCH_COLD_CACHE) ||
           gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_NONE,
                    "this backend's cache cannot be cleared");
}

static int no_work(void *user, gputime_timer *timer) {
    (void)user, (void)timer;
    return 0;
}

static gputime_status median_of(gti_bench *bench, gputime_bench_fn enqueue, double *median) {
    double readings[BIAS_SAMPLES];
    double scratch[BIAS_SAMPLES];
    gti_bench_work work = {.enqueue = enqueue, .user = bench->rig.state};
    gputime_status status = gti_bench_batch(bench, &work, readings, BIAS_SAMPLES);
    if (status == GPUTIME_OK)
        *median = gti_estimate_median(readings, BIAS_SAMPLES, scratch).median;
    return status;
}

static gputime_status measure_bias(job *run) {
    const gti_rig *rig = &run->bench.rig;
    double empty_ns = 0;
    gputime_status status = median_of(&run->bench, no_work, &empty_ns);
    run->result.bias_ns = empty_ns;
    if (status != GPUTIME_OK || !rig->least_work)
        return status;
    double true_ns;
    double read_ns;
    gti_failure failure;
    if (!rig->least_work_ns(rig->state, &true_ns, &failure))
        return gti_raise_failure(run->bench.name, &failure);
    status = median_of(&run->bench, rig->least_work, &read_ns);
    if (status != GPUTIME_OK)
        return status;
    /* A method only adds, so a longer time without it was disturbed by a busy host. */
    for (int retry = 0; true_ns > read_ns && retry < BIAS_RETRIES; retry++)
        if (!rig->least_work_ns(rig->state, &true_ns, &failure))
            return gti_raise_failure(run->bench.name, &failure);
    run->result.bias_ns = read_ns - true_ns;
    run->empty_below_ns = (empty_ns + read_ns) / 2 - run->result.bias_ns;
    return GPUTIME_OK;
}

/* The first call runs ungated, because loading a kernel synchronises. The second shows how long a
 * gate must be allowed to stay shut. */
static gputime_status make_first_calls(job *run) {
    gti_bench *bench = &run->bench;
    gti_reading reading;
    gputime_status status = GPUTIME_OK;
    for (int call = 0; status == GPUTIME_OK && call < 2; call++) {
        status = gti_bench_read(bench, &run->work, &reading);
        run->result.warm_up_samples++;
    }
    if (status == GPUTIME_OK && bench->rig.gated)
        status = gti_bench_start_gating(bench, LEAST_PATIENCE_NS +
                                                   2 * (uint64_t)(reading.host_ns + reading.ns));
    if (status == GPUTIME_OK)
        status = gti_bench_check(bench, &run->work, &reading, &run->result);
    return status;
}

static gputime_status draw(void *user, double *samples, size_t count) {
    job *run = user;
    gputime_status status = gti_bench_batch(&run->bench, &run->work, samples, count);
    for (size_t i = 0; status == GPUTIME_OK && i < count; i++)
        samples[i] -= run->result.bias_ns;
    return status;
}

static uint64_t now(void *user) {
    (void)user;
    return gti_now();
}

static void add_row(job *run, const double *samples) {
    gputime_stats stats = GPUTIME_STATS_INIT;
    gputime_get_stats(run->bench.timer, &stats);
    double work = run->options.work;
    const char *unit = work > 0 ? run->options.work_unit : NULL;
    if (!unit && stats.work_unit[0]) { /* the function added its own */
        work = stats.work / (double)run->bench.calls;
        unit = stats.work_unit;
    }
    if (run->result.median_ns > 0)
        run->result.work_per_second = work / (run->result.median_ns / 1e9);

    gputime_timer *row = gputime_get(run->bench.name);
    const gti_backend *backend = gti_backend_by_id(run->bench.rig.row_backend);
    gti_place place = gti_timer_place(run->bench.timer);
    if (!row || !gti_pool_is_enabled())
        return;
    for (uint64_t i = 0; i < run->result.samples; i++) {
        gti_result sample = {.duration_ns = (uint64_t)llround(fmax(samples[i], 0))};
        gti_timer_record(row, backend, place, &sample, work, unit, run->bench.rig.biased);
    }
}

static void add_warnings(job *run) {
    const gti_rig *rig = &run->bench.rig;
    gputime_bench_result *result = &run->result;
    if (rig->is_throttled && rig->is_throttled(rig->state))
        result->warnings |= GPUTIME_BENCH_THROTTLED;
    if (run->bench.left_out || (rig->census && gti_census_left_out(rig->census)))
        result->warnings |= GPUTIME_BENCH_OTHER_THREADS;
    if (result->unexplained_ns > 0) {
        result->warnings |= GPUTIME_BENCH_METHODS_DISAGREE;
        if (result->ended == GPUTIME_BENCH_PRECISE)
            result->ended = GPUTIME_BENCH_OUT_OF_SAMPLES;
    }
}

static gputime_status sample(job *run) {
    const gti_rig *rig = &run->bench.rig;
    gputime_bench_result *result = &run->result;
    gputime_take_stats(run->bench.timer, &(gputime_stats)GPUTIME_STATS_INIT);
    run->bench.calls = 0;
    double *samples;
    gti_sampler sampler = {.draw = draw,
                           .now = now,
                           .user = run,
                           .resolution_ns = rig->resolution_ns,
                           .tick_ns = rig->tick_ns,
                           .biased = rig->biased,
                           .bias_ns = result->bias_ns};
    gputime_status status = gti_sample(&sampler, &run->options, result, &samples);
    if (status == GPUTIME_OK && isinf(result->ci_high_ns))
        status = gti_bench_fail(&run->bench, GPUTIME_ERROR_UNSUPPORTED,
                                "the clock never moved during a sample; give each call more work");
    if (status == GPUTIME_OK && result->median_ns < run->empty_below_ns)
        status = gti_bench_fail(&run->bench, GPUTIME_ERROR_NO_RESULT,
                                "its function enqueued nothing on the stream");
    if (status == GPUTIME_OK) {
        add_warnings(run);
        result->median_ns = fmax(result->median_ns, 0);
        add_row(run, samples);
    }
    free(samples);
    return status;
}

static gputime_status run_on_rig(job *run, const gti_backend *backend, uint64_t flags) {
    gti_bench *bench = &run->bench;
    gti_rig *rig = &bench->rig;
    gti_failure failure;
    gputime_status status = GPUTIME_OK;
    if (!open_rig(rig, backend, flags, &failure))
        status = gti_raise_failure(bench->name, &failure);
    if (status == GPUTIME_OK && (rig->gated || rig->bracket.backend))
        status = make_first_calls(run);
    if (status == GPUTIME_OK && rig->biased)
        status = measure_bias(run);
    if (status == GPUTIME_OK)
        status = sample(run);
    gti_watchdog_stop(&bench->watchdog);
    if (rig->close)
        rig->close(rig->state, status == GPUTIME_PENDING ? 0 : rig->timeout_ms);
    run->result.method = rig->method;
    run->result.fallback = rig->fallback;
    return status;
}

static gputime_status measure(job *run, const gti_backend *backend, uint64_t flags) {
    gti_bench *bench = &run->bench;
    bench->timer = gputime_create(backend->api->bit);
    if (!bench->timer)
        return gputime_last_error_details()->status;
    gputime_status status = gputime_set_name(bench->timer, bench->name);
    if (status == GPUTIME_OK)
        status = gputime_keep_samples(bench->timer, 1);
    if (status == GPUTIME_OK)
        status = run_on_rig(run, backend, flags);
    gputime_destroy(bench->timer);
    return status;
}

/* Events also see the work that CUPTI has no records of. */
static gputime_status measure_or_fall_back(job *run, const gti_backend *backend) {
    const job fresh = *run;
    gputime_status status = measure(run, backend, run->options.flags);
    const char *unrecorded = run->bench.unrecorded.what;
    if (!unrecorded)
        return status;
    *run = fresh;
    status = measure(run, backend, run->options.flags | GPUTIME_BENCH_NO_CUPTI);
    run->result.fallback = unrecorded;
    return status;
}

static gputime_status run_job(job *run, const gputime_bench_options *options) {
    gti_bench *bench = &run->bench;
    if (!bench->name || !run->work.enqueue)
        return gti_raise(GPUTIME_ERROR_ARGUMENT, "a benchmark needs a name and a function");
    if (options && !gti_check_sized(options, "GPUTIME_BENCH_OPTIONS_INIT"))
        return GPUTIME_ERROR_ARGUMENT;
    if (options)
        gti_copy_sized(&run->options, options);
    const char *fault = complete_options(&run->options);
    if (fault)
        return gti_bench_fail(bench, GPUTIME_ERROR_ARGUMENT, fault);
    run->work.set_up = run->options.set_up;
    bench->rig.timeout_ms = run->options.timeout_ms;

    gti_failure failure;
    const gti_backend *backend = gti_backend_of(&bench->rig.stream, &failure);
    if (!backend)
        return gti_raise_failure(bench->name, &failure);
    return measure_or_fall_back(run, backend);
}

gputime_status gputime_bench(const char *name, gputime_stream stream, gputime_bench_fn enqueue,
                             void *user, const gputime_bench_options *options,
                             gputime_bench_result *result) {
    if (!gti_check_sized(result, "GPUTIME_BENCH_RESULT_INIT"))
        return GPUTIME_ERROR_ARGUMENT;
    uint64_t began = gti_now();
    job run = {.bench = {.name = name, .rig = {.stream = stream}},
               .work = {.enqueue = enqueue, .user = user, .separated = true},
               .options = GPUTIME_BENCH_OPTIONS_INIT,
               .result = {.size = sizeof run.result, .method = ""},
               .empty_below_ns = -INFINITY};
    gputime_status status = run_job(&run, options);
    if (status != GPUTIME_OK)
        run.result = (gputime_bench_result){.size = sizeof run.result,
                                            .median_ns = NAN,
                                            .ci_low_ns = NAN,
                                            .ci_high_ns = NAN,
                                            .method = run.result.method,
                                            .fallback = run.result.fallback};
    run.result.elapsed_ms = (double)(gti_now() - began) / 1e6;
    gti_copy_sized(result, &run.result);
    return status;
}
