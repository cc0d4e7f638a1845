/* gputime_bench: the time that some work takes on the device, with an error bar. The rules of
 * <gputime/gputime.h> apply. */
#ifndef GPUTIME_BENCH_H
#define GPUTIME_BENCH_H

#include <gputime/gputime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Enqueues the work once, and need not wait for it. With CUPTI it may use any stream and other
 * threads. The timer is recording, for gputime_next_event, and belongs to the run. Non-zero ends
 * the run with GPUTIME_ERROR_CALLBACK. */
typedef int (*gputime_bench_fn)(void *user, gputime_timer *);

enum {
    GPUTIME_BENCH_COLD_CACHE = 1, /* clear the device's cache before each sample */
    GPUTIME_BENCH_NO_CUPTI = 2    /* leave CUPTI to another tool, and use gated events */
};

/* A field that is zero takes its default. */
typedef struct gputime_bench_options {
    size_t size;
    double precision;     /* how near the interval's ends must come to the median: 0.01 */
    double budget_ms;     /* for all calls but the first: 150 */
    double timeout_ms;    /* how long to wait for the device at any one time: 60,000 */
    uint64_t min_samples; /* taken even past the budget: 10 */
    uint64_t max_samples; /* 100,000 */
    uint64_t flags;       /* GPUTIME_BENCH_* */
    /* Runs untimed before each sample, once the one before has finished. Non-zero ends the run. */
    int (*set_up)(void *user);
    double work; /* of one call, for a rate */
    const char *work_unit;
} gputime_bench_options;
#define GPUTIME_BENCH_OPTIONS_INIT GPUTIME_SIZED_(gputime_bench_options)

typedef enum gputime_bench_end {
    GPUTIME_BENCH_PRECISE = 1, /* the interval is within the precision */
    GPUTIME_BENCH_OUT_OF_TIME = 2,
    GPUTIME_BENCH_OUT_OF_SAMPLES = 3 /* or more would not help: the warnings say why */
} gputime_bench_end;

/* Reasons not to trust a result. */
enum {
    GPUTIME_BENCH_DRIFT = 1,             /* the readings moved through the run */
    GPUTIME_BENCH_THROTTLED = 2,         /* a CUDA device ran more than 10% below its rated clock */
    GPUTIME_BENCH_TWO_MODES = 4,         /* the readings fall into two groups */
    GPUTIME_BENCH_COARSE_CLOCK = 8,      /* the clock's tick is too long for the precision */
    GPUTIME_BENCH_METHODS_DISAGREE = 16, /* work may be missing: see `unexplained_ns` */
    GPUTIME_BENCH_OTHER_THREADS = 32     /* launches that seemed unrelated were left out */
};

typedef struct gputime_bench_result {
    size_t size;
    double median_ns;
    double ci_low_ns, ci_high_ns; /* the 95% interval of the median, at least a tick wide */
    uint64_t samples;
    uint64_t warm_up_samples; /* left out */
    /* "cupti", "gated events", "opencl events", "gated markers" or "host clock" */
    const char *method;
    double bias_ns;         /* the method's own cost, measured and taken off each sample */
    double work_per_second; /* at the median; 0 without work */
    double elapsed_ms;      /* of the whole call */
    gputime_bench_end ended;
    uint32_t warnings;
    /* How much more a second method read, if gaps between commands cannot explain it; else 0. */
    double unexplained_ns;
    const char *fallback; /* why CUPTI could not be used; NULL if it was, or was not wanted */
} gputime_bench_result;
#define GPUTIME_BENCH_RESULT_INIT GPUTIME_SIZED_(gputime_bench_result)

/* Warms up until the readings are steady, then samples. The samples also go to the pool, under this
 * name in the current region. Options may be NULL. Work that enqueues nothing gives
 * GPUTIME_ERROR_NO_RESULT, work that synchronises under a gated method GPUTIME_ERROR_UNSUPPORTED,
 * and a device that outlasts the time-out GPUTIME_PENDING; each sets gputime_last_error. After a
 * failure the result has no samples and its times are NaN. Waits. Any thread. */
GPUTIME_API gputime_status gputime_bench(const char *name, gputime_stream, gputime_bench_fn,
                                         void *user, const gputime_bench_options *,
                                         gputime_bench_result *);

#ifdef __cplusplus
}
#endif

#endif
