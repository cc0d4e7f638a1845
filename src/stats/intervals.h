/* Busy time: the union of the intervals in which commands ran. */
#ifndef GTI_INTERVALS_H
#define GTI_INTERVALS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct gti_interval {
    uint64_t start_ns, end_ns;
} gti_interval;

/* Empty when zeroed. It holds one interval without allocating, so it must not be moved. */
typedef struct gti_intervals {
    gti_interval *items;
    uint32_t count, capacity;
    gti_interval only;
} gti_intervals;

/* False if memory ran out. */
bool gti_intervals_add(gti_intervals *, uint64_t start_ns, uint64_t end_ns);

/* The length of the union, and its extent. Sorts the intervals; there must be one. */
uint64_t gti_intervals_union(gti_intervals *, gti_interval *extent);

/* Joins the intervals that overlap, and closes the gaps before `final_ns`, before which no interval
 * may start from now on. Returns the length of the gaps that it closed. */
uint64_t gti_intervals_fold(gti_intervals *, uint64_t final_ns);

/* Clearing keeps a small allocation for the next use. */
void gti_intervals_clear(gti_intervals *);
void gti_intervals_free(gti_intervals *);

#endif
