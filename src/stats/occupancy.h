/* The time in which anything ran, over a run of any length, in bounded memory.
 *
 * The newest few thousand stretches are kept exactly, and older ones ever more coarsely. That costs
 * nothing unless a command comes so late that it starts or ends inside a coarse one, whose gaps are
 * then taken to be spread evenly. */
#ifndef GTI_OCCUPANCY_H
#define GTI_OCCUPANCY_H

#include "stats/intervals.h"

/* Empty when zeroed. */
typedef struct gti_occupancy {
    struct gti_stretch *stretches;
    uint32_t count, capacity;
} gti_occupancy;

/* False if memory ran out. */
bool gti_occupancy_add(gti_occupancy *, gti_interval);

uint64_t gti_occupancy_length(const gti_occupancy *);
void gti_occupancy_free(gti_occupancy *);

#endif
