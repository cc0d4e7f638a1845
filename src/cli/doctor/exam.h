/* The checks of `gputime doctor`. Each runs in a process of its own, where a driver can do no harm.
 */
#ifndef GTI_EXAM_H
#define GTI_EXAM_H

#include "core/probe.h"

typedef enum gti_health {
    GTI_USABLE,
    GTI_UNUSABLE, /* something is not installed, or not there */
    GTI_NOT_BUILT,
    GTI_WRONG_TIMES, /* from here on, the driver is at fault */
    GTI_BROKEN,
} gti_health;

typedef struct gti_exam {
    /* What to check: one method on one device, or with no method, which devices there are. */
    const gti_api *api;
    const gti_method *method;
    unsigned device;

    const char *step; /* what it is doing, for when it gets no further; NULL at the end */
    gti_health health;
    char reason[768];
    gti_inventory inventory;
    /* Each is 0 if it was not measured. */
    double resolution_ns, cost_ns;
    double share_of_host, share_of_command; /* a region's reading, over each one's time for it */
} gti_exam;

/* Runs it in this process. */
void gti_examine(gti_exam *);

/* Runs it in a child, and finds it broken if the child dies or outlasts the time-out. False, with
 * errno, if there can be no child. */
bool gti_examine_apart(gti_exam *, double timeout_seconds);

#endif
