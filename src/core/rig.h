/* What a benchmark needs from an API beyond its backend. A backend with no rig is benchmarked with
 * its own readings, with no second method and no cold cache. */
#ifndef GTI_RIG_H
#define GTI_RIG_H

#include "core/backend.h"

#include <gputime/bench.h>

#define GTI_RIG_TIMED_OUT "the device did not finish within the options' timeout_ms"

/* An API's `open_rig` gets one with the first three fields set from the caller's, and may change
 * them. All else is optional; `close` is called even if the opening fails. */
typedef struct gti_rig {
    gputime_stream stream; /* the timer's */
    uint32_t row_backend;  /* what the readings mean */
    double timeout_ms;     /* for any one wait */

    const char *method;
    const char *fallback; /* why a better method could not be had; lasts as long as the process */
    double resolution_ns; /* differences up to this mean nothing */
    double tick_ns;       /* of its clock, as measured; 0 if only the readings can tell */
    bool biased;          /* its readings include a fixed cost of its own */
    bool gated;           /* its readings are taken behind the gate */
    bool shares_host; /* its device is the host's cores, where polling would slow a short command */
    /* Gives the readings in place of the timer. The row's backend's `submit` makes it progress. */
    struct gti_census *census;
    bool may_queue; /* simple work, as the census says, needs no `separate` and no wait */
    void *state;

    /* Before each sample: keeps earlier work from overlapping, and clears the cache if asked to.
     * A write leaves dirty lines, which the sample would pay to write back, so a read follows. */
    bool (*separate)(void *state, gti_failure *);
    /* A gate holds the stream until a sample is wholly enqueued, which keeps the host's time out of
     * the reading. Any thread may open it. */
    bool (*close_gate)(void *state, gti_failure *);
    void (*open_gate)(void *state);
    /* The least work that there is, and its time by a method with no bias. Without them the bias is
     * the reading of an empty region. */
    gputime_bench_fn least_work;
    bool (*least_work_ns)(void *state, double *ns, gti_failure *);

    /* The second method: a span to put around the timer, behind the gate if there is one; or else a
     * wait for all the device's streams. */
    gputime_stream bracket;
    bool (*wait_for_device)(void *state, gti_failure *);
    double gap_ns; /* the most that a device idles between two commands that are both enqueued */
    size_t (*count_commands)(const void *region); /* in the timer's open region */

    /* Right after the last sample. */
    bool (*is_throttled)(void *state);
    /* Waits for the stream no longer than this; 0 if the device has outlasted a wait already. */
    void (*close)(void *state, double timeout_ms);
} gti_rig;

#endif
