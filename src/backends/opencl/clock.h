/* Places a device's timestamps on the host's clock.
 *
 * Drivers do not offer clGetDeviceAndHostTimer, so the two clocks are compared by probes: a
 * marker's "queued" time is taken, on the device's clock, between two readings of the host's.
 * Nothing waits for a probe. The mapping never runs backwards and keeps the answers that it has
 * given, so slices that nest on the device nest in the trace, whenever each is collected. Any
 * thread. */
#ifndef GTI_OPENCL_CLOCK_H
#define GTI_OPENCL_CLOCK_H

#include "backends/opencl/loader.h"
#include "platform/lock.h"

enum { GTI_CL_PROBES = 8, GTI_CL_SEGMENTS = 256 };

typedef struct gti_cl_probe {
    cl_event marker;
    uint64_t before_ns, after_ns;
} gti_cl_probe;

/* A line through (device_ns, host_ns) that holds from `from_ns` until the next segment. */
typedef struct gti_cl_segment {
    uint64_t device_ns, host_ns;
    double drift; /* what the host gains in a nanosecond */
    uint64_t from_ns;
    uint64_t floor_ns; /* its least answer, and the greatest of the segment before */
} gti_cl_segment;

/* Ready when zeroed. */
typedef struct gti_cl_clock {
    _Atomic uint64_t probe_due_ns;
    gti_lock lock;
    unsigned probe_count, segment_count;
    uint64_t check_at_ns;  /* the device time from which a probe may have finished */
    uint64_t frontier_ns;  /* the latest device time placed so far */
    gti_cl_segment anchor; /* the start of the baseline over which drift is measured */
    gti_cl_probe probes[GTI_CL_PROBES];
    gti_cl_segment segments[GTI_CL_SEGMENTS];
} gti_cl_clock;

/* Enqueues a probe on a profiling queue of the device, if one is due. */
void gti_cl_clock_probe(gti_cl_clock *, cl_command_queue);

/* Reads and releases the probes that have finished. */
void gti_cl_clock_collect(gti_cl_clock *);

/* Learns that the device read `device_ns` between these two host times. The caller holds the lock.
 */
void gti_cl_clock_learn(gti_cl_clock *, uint64_t device_ns, uint64_t before_ns, uint64_t after_ns);

/* Moves a result's start and end, and its commands, from the device's clock to the host's. Until a
 * probe has finished it marks them as not known. */
void gti_cl_clock_place(gti_cl_clock *, gti_result *, gti_command *commands, size_t command_count);

#endif
