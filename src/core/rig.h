/* What a benchmark needs from an API beyond its backend. A backend with no rig is benchmarked with
 * its own readings, and no cold cache. */
#ifndef GTI_RIG_H
#define GTI_RIG_H

#include "core/backend.h"

#include <gputime/bench.h>

/* An API's `open_rig` gets one whose `stream` is the caller's, and fills in the rest. Every
 * function is optional; `close` is called even if the opening fails. */
typedef struct gti_rig {
    gputime_stream stream; /* to measure on; it may differ from the caller's in its backend */
    const char *method;
    double resolution_ns; /* differences up to this mean nothing */
    double tick_ns;       /* of its clock, for when all readings are the same; 0 if not known */
    bool biased;          /* its readings include a fixed cost of its own */
    void *state;

    /* Before each sample: clears the cache if asked to, and keeps samples from overlapping. */
    bool (*separate)(void *state, gti_failure *);
    /* A gate holds the stream until a sample is wholly enqueued, which keeps the host's time out of
     * the reading. Any thread may open it. */
    bool (*close_gate)(void *state, gti_failure *);
    void (*open_gate)(void *state);
    /* The least work that there is, and its time by a method with no bias. Without them the bias is
     * the reading of an empty region. */
    gputime_bench_fn least_work;
    bool (*least_work_ns)(void *state, double *ns, gti_failure *);
    /* Right after the last sample. */
    bool (*is_throttled)(void *state);
    /* Waits for the stream no longer than this; 0 if the device has outlasted a wait already. */
    void (*close)(void *state, double timeout_ms);
} gti_rig;

#endif
