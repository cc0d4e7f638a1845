/* Compares a device's clock with the host's, for a timeline. Ready when zeroed. Not locked. */
#ifndef GTI_CUDA_CLOCK_H
#define GTI_CUDA_CLOCK_H

#include "core/backend.h"
#include "stats/clock_map.h"

typedef struct gti_cu_point {
    int64_t device_ns, host_ns;
} gti_cu_point;

typedef struct gti_cu_clock {
    _Atomic uint64_t due_ns; /* of the next comparison; may be read without a lock */
    gti_clock_map map;
} gti_cu_clock;

bool gti_cu_clock_is_due(const gti_cu_clock *);

/* Something that the device does at once, and that the host can see happen. */
typedef struct gti_cu_probe {
    bool (*send)(void *user);
    bool (*arrived)(void *user); /* also true before the first is sent */
    void *user;
    uint64_t patience_ns;
} gti_cu_probe;

/* Sends a probe and watches for it, for its patience at most (10 ms the first time). Returns the
 * host's time of its arrival, or 0 if that was not seen sharply; the first need not be sharp. Sets
 * when the next is due. */
uint64_t gti_cu_clock_watch(gti_cu_clock *, gti_cu_probe);

void gti_cu_clock_learn(gti_cu_clock *, gti_cu_point);

/* Sets a measured result's start and end, given its start on the device's clock. Both are 0 until
 * a point has been learnt. */
void gti_cu_clock_place(gti_cu_clock *, int64_t start_ns, gti_result *);

#endif
