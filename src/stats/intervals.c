#include "stats/intervals.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_CAPACITY = 1024 };

static bool grow(gti_intervals *set) {
    if (!set->capacity) {
        set->items = &set->only;
        set->capacity = 1;
        return true;
    }
    bool inside = set->items == &set->only;
    gti_interval *items = realloc(inside ? NULL : set->items, sizeof *items * set->capacity * 4);
    if (!items)
        return false;
    if (inside)
        items[0] = set->only;
    set->items = items;
    set->capacity *= 4;
    return true;
}

bool gti_intervals_add(gti_intervals *set, uint64_t start_ns, uint64_t end_ns) {
    if (set->count == set->capacity && !grow(set))
        return false;
    set->items[set->count++] = (gti_interval){start_ns, end_ns};
    return true;
}

static int by_start(const void *left, const void *right) {
    const gti_interval *a = left;
    const gti_interval *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void sort(gti_intervals *set) {
    gti_interval *items = set->items;
    for (uint32_t i = 1; i < set->count; i++) {
        if (items[i].start_ns < items[i - 1].start_ns) { /* one stream's are in order already */
            qsort(items, set->count, sizeof *items, by_start);
            return;
        }
    }
}

uint64_t gti_intervals_fold(gti_intervals *set, uint64_t final_ns) {
    if (!set->count)
        return 0;
    sort(set);
    uint64_t gaps_ns = 0;
    gti_interval *last = set->items;
    for (const gti_interval *next = last + 1; next < set->items + set->count; next++) {
        if (next->start_ns > last->end_ns && next->start_ns > final_ns) {
            *++last = *next;
            continue;
        }
        if (next->start_ns > last->end_ns)
            gaps_ns += next->start_ns - last->end_ns;
        if (next->end_ns > last->end_ns)
            last->end_ns = next->end_ns;
    }
    set->count = (uint32_t)(last - set->items) + 1;
    return gaps_ns;
}

uint64_t gti_intervals_union(gti_intervals *set, gti_interval *extent) {
    sort(set);
    const gti_interval *items = set->items;
    uint64_t length = 0;
    uint64_t reached = items[0].start_ns;
    for (uint32_t i = 0; i < set->count; i++) {
        if (items[i].end_ns > reached) {
            length += items[i].end_ns - (items[i].start_ns > reached ? items[i].start_ns : reached);
            reached = items[i].end_ns;
        }
    }
    *extent = (gti_interval){items[0].start_ns, reached};
    return length;
}

void gti_intervals_clear(gti_intervals *set) {
    if (set->capacity > KEPT_CAPACITY)
        gti_intervals_free(set);
    set->count = 0;
}

void gti_intervals_free(gti_intervals *set) {
    if (set->items != &set->only)
        free(set->items);
    *set = (gti_intervals){0};
}
