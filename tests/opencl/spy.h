/* Stands between the backends and the real driver: counts calls and references, and can lie. */
#ifndef SPY_H
#define SPY_H

#include "support/opencl_device.h"

typedef enum spy_lie {
    SPY_TRUTH,
    SPY_ZERO_TIMES,
    SPY_END_BEFORE_START,
    SPY_ENDLESS,
    SPY_CONSTANT, /* each command has the same four times, from `constant_ns` on */
    SPY_ZERO_QUEUED,
    SPY_ZERO_MARKERS,
    SPY_HIDES_FAILURE /* a command is complete with no times, and only a wait shows it failed */
} spy_lie;

extern struct spy {
    unsigned calls;
    unsigned failing_call; /* counted from 1: it gives CL_OUT_OF_RESOURCES; releases never fail */
    bool flushes_fail;
    unsigned flushes; /* and releases of a queue, which flush too */
    unsigned marks;   /* markers and barriers */
    int events;       /* the references that the library holds */
    int queues;
    void (*destructor)(void); /* runs in each release, as the program's own may */
    spy_lie lie;
    cl_ulong constant_ns;
    cl_ulong tick_ns; /* if it is not 0, times are rounded down to it */
} spy;

/* From then on, releasing an event that the library does not hold fails the test. */
void spy_install(void);

/* Tells the spy of an event that went into a slot. */
void spy_hand_over(cl_event);

#endif
