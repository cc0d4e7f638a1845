/* When to stop warming up, and when to stop sampling. Knows nothing of devices. */
#ifndef GTI_BENCH_SAMPLING_H
#define GTI_BENCH_SAMPLING_H

#include <gputime/bench.h>

enum { GTI_LARGEST_BATCH = 256 };

typedef struct gti_sampler {
    /* Takes this many samples, at most GTI_LARGEST_BATCH. Raises its own errors. */
    gputime_status (*draw)(void *user, double *samples, size_t count);
    uint64_t (*now)(void *user);
    void *user;
    double resolution_ns; /* differences up to this, or up to the measured tick, mean nothing */
    double tick_ns;       /* of the clock, which the readings can only show to be longer; or 0 */
    bool biased;          /* `bias_ns`, read from the same clock, was taken off each sample */
    double bias_ns;
} gti_sampler;

/* The options must have their defaults filled in. Sets the result's median, interval, counts, end
 * and warnings, and gives its samples, in order, for the caller to free. The interval is never
 * narrower than the clock's tick, and has no upper end if the clock never moved. */
gputime_status gti_sample(const gti_sampler *, const gputime_bench_options *,
                          gputime_bench_result *, double **samples);

#endif
