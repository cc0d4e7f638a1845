/* Compares a device's clock with the host's, for a timeline.
 *
 * Drivers do not offer clGetDeviceAndHostTimer, so this is done by probes: a marker's "queued" time
 * is taken, on the device's clock, between two readings of the host's. Nothing waits for a probe.
 * Any thread. */
#ifndef GTI_OPENCL_CLOCK_H
#define GTI_OPENCL_CLOCK_H

#include "backends/opencl/trust.h"
#include "stats/clock_map.h"

enum { GTI_CL_PROBES = 8 };

typedef struct gti_cl_probe {
    cl_event marker;
    uint64_t before_ns, after_ns;
} gti_cl_probe;

typedef struct gti_cl_clock {
    gti_cl_trust trust;
    _Atomic uint64_t probe_due_ns;
    gti_lock lock;
    unsigned probe_count;
    bool blind;           /* the last probe had no time at all */
    uint64_t check_at_ns; /* the device time from which a probe may have finished */
    gti_cl_probe probes[GTI_CL_PROBES];
    gti_clock_map map;
} gti_cl_clock;

/* Enqueues a probe on a profiling queue of the device, if one is due. Returns the host's time. Hold
 * no lock. */
uint64_t gti_cl_clock_probe(gti_cl_clock *, cl_command_queue);

/* Reads the probes that have finished. As the next function does, it puts their releases off. */
void gti_cl_clock_collect(gti_cl_clock *);

/* Moves a result's start and end, and its commands, from the device's clock to the host's. Until a
 * probe has finished it marks them as not known. The work was enqueued after `opened_ns`. */
void gti_cl_clock_place(gti_cl_clock *, uint64_t opened_ns, gti_result *, gti_command *commands,
                        size_t command_count);

#endif
