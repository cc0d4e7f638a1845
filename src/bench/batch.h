/* Taking readings of some work on a rig, so that no two overlap. */
#ifndef GTI_BENCH_BATCH_H
#define GTI_BENCH_BATCH_H

#include "bench/sampling.h"
#include "bench/watchdog.h"

typedef struct gti_bench_work {
    gputime_bench_fn enqueue;
    int (*set_up)(void *user); /* optional */
    void *user;
    bool separated; /* whether the rig's `separate` runs before it */
} gti_bench_work;

typedef struct gti_bench {
    const char *name;
    gputime_timer *timer;   /* keeps its last sample */
    gputime_timer *bracket; /* the same; if there is one, it goes around `timer` */
    gti_rig rig;
    gti_watchdog watchdog; /* samples are gated while it runs */
    uint64_t patience_ns;
    uint64_t calls;        /* of a function, for whoever resets it */
    bool overlaps;         /* calls that were queued one behind the other ran at once */
    bool waits_for_device; /* after each sample, for work that the timer does not see */
    bool left_out;         /* a reading was kept that the census doubted */
    /* Why the census lacks records, if that ended the run. It is the one failure not raised. */
    gti_failure unrecorded;
} gti_bench;

typedef struct gti_reading {
    double ns, bracket_ns;
    size_t calls;      /* in the timer's region; more than one only with a census */
    double host_ns;    /* that enqueuing it took */
    double waited_ns;  /* for it, after that */
    uint64_t commands; /* 0 if the rig cannot count them */
    bool gate_failed;  /* it had to be opened early, which lets the host's time in */
} gti_reading;

/* Raises a failure of the benchmark. */
gputime_status gti_bench_fail(const gti_bench *, gputime_status, const char *what);

/* Starts the watchdog, and with it the gating of samples. Raises its error. */
gputime_status gti_bench_start_gating(gti_bench *, uint64_t patience_ns);

/* Runs the work and waits for it. Raises its errors. */
gputime_status gti_bench_read(gti_bench *, const gti_bench_work *, gti_reading *);

/* The same for `count` readings. */
gputime_status gti_bench_batch(gti_bench *, const gti_bench_work *, double *readings, size_t count);

#endif
