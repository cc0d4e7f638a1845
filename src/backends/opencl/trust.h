/* Whether a device's timestamps can be believed. Some drivers give every command the same, and a
 * clock may tick too seldom for the work. The first two commands clear a sound clock for good. Any
 * thread. */
#ifndef GTI_OPENCL_TRUST_H
#define GTI_OPENCL_TRUST_H

#include "backends/opencl/loader.h"
#include "platform/lock.h"

/* Who reads an event. A handle may come back as another command's, but an owner reads each just
 * once. */
typedef enum gti_cl_reader {
    GTI_CL_BORROWER = 0,
    GTI_CL_TIMER_OWNS = 1,
    GTI_CL_LAYER_OWNS = 2,
    GTI_CL_SPAN_OWNS = 4 /* and its times are the ends of two markers */
} gti_cl_reader;

typedef struct gti_cl_trust {
    atomic_bool sound;
    _Atomic uint64_t coarse_ns; /* the tick, if it is long enough to matter */
    uint64_t stated_ns;         /* the driver's word for it */
    gti_lock lock;              /* guards the rest */
    cl_event first_event;       /* not retained */
    gti_interval first;
    unsigned first_readers;
    bool moves, stuck;
    uint64_t step_ns; /* divides every difference between timestamps so far */
    unsigned steps;
} gti_cl_trust;

GTI_RARE bool gti_cl_examine_times(gti_cl_trust *, cl_event, gti_interval, gti_cl_reader,
                                   gti_failure *);
GTI_RARE bool gti_cl_fail_coarse(gti_failure *);

/* For the times of each command or span; fails if the clock stands still. */
static inline bool gti_cl_trust_times(gti_cl_trust *trust, cl_event event, gti_interval ran,
                                      gti_cl_reader reader, gti_failure *failure) {
    return atomic_load_explicit(&trust->sound, memory_order_relaxed) ||
           gti_cl_examine_times(trust, event, ran, reader, failure);
}

/* For each result; fails if a coarse clock may have put it off by over a tenth. */
static inline bool gti_cl_trust_duration(gti_cl_trust *trust, uint64_t duration_ns,
                                         uint32_t commands, gti_failure *failure) {
    uint64_t tick_ns = atomic_load_explicit(&trust->coarse_ns, memory_order_relaxed);
    return !tick_ns || duration_ns / commands / 10 >= tick_ns || gti_cl_fail_coarse(failure);
}

#endif
