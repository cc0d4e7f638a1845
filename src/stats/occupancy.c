#include "stats/occupancy.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64, MOST_STRETCHES = 32768 };

/* They are in order, and apart. */
typedef struct gti_stretch {
    uint64_t start_ns, end_ns, gaps_ns;
} gti_stretch;

/* Joins the older half in pairs. */
static void coarsen(gti_occupancy *set) {
    gti_stretch *all = set->stretches;
    uint32_t pairs = set->count / 4;
    for (size_t i = 0; i < pairs; i++) {
        gti_stretch first = all[2 * i];
        gti_stretch second = all[2 * i + 1];
        all[i] = (gti_stretch){first.start_ns, second.end_ns,
                               first.gaps_ns + second.gaps_ns + second.start_ns - first.end_ns};
    }
    set->count -= pairs;
    memmove(all + pairs, all + 2 * (size_t)pairs, (set->count - pairs) * sizeof *all);
}

static bool make_room(gti_occupancy *set) {
    if (set->count == MOST_STRETCHES)
        coarsen(set);
    if (set->count < set->capacity)
        return true;
    uint32_t capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
    gti_stretch *stretches = realloc(set->stretches, capacity * sizeof *stretches);
    if (stretches) {
        set->stretches = stretches;
        set->capacity = capacity;
    }
    return stretches != NULL;
}

static uint64_t gaps_outside(const gti_stretch *old, gti_interval added) {
    uint64_t outside = (old->start_ns < added.start_ns ? added.start_ns - old->start_ns : 0) +
                       (old->end_ns > added.end_ns ? old->end_ns - added.end_ns : 0);
    if (!old->gaps_ns)
        return 0;
    return (uint64_t)((double)old->gaps_ns * (double)outside /
                      (double)(old->end_ns - old->start_ns));
}

bool gti_occupancy_add(gti_occupancy *set, gti_interval added) {
    if (!make_room(set))
        return false;
    gti_stretch *all = set->stretches;
    uint32_t after = set->count;
    while (after && all[after - 1].start_ns > added.end_ns)
        after--;
    gti_stretch joined = {added.start_ns, added.end_ns, 0};
    uint32_t first = after;
    for (; first && all[first - 1].end_ns >= added.start_ns; first--) {
        const gti_stretch *old = &all[first - 1];
        joined.gaps_ns += gaps_outside(old, added);
        if (old->start_ns < joined.start_ns)
            joined.start_ns = old->start_ns;
        if (old->end_ns > joined.end_ns)
            joined.end_ns = old->end_ns;
    }
    memmove(all + first + 1, all + after, (set->count - after) * sizeof *all);
    all[first] = joined;
    set->count += 1 - (after - first);
    return true;
}

uint64_t gti_occupancy_length(const gti_occupancy *set) {
    uint64_t length = 0;
    for (uint32_t i = 0; i < set->count; i++)
        length += set->stretches[i].end_ns - set->stretches[i].start_ns - set->stretches[i].gaps_ns;
    return length;
}

void gti_occupancy_free(gti_occupancy *set) {
    free(set->stretches);
    *set = (gti_occupancy){0};
}
