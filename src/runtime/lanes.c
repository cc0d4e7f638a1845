#include "runtime/lanes.h"

#include <stdlib.h>
#include <string.h>

/* The disjoint extents of one depth, in order of time. Timers hand in their backlogs one after
 * another, each in order, so the free room is kept as a gap at the place of the last insertion. */
typedef struct gti_level {
    gti_extent *items;
    uint32_t count, capacity, gap;
    uint32_t found; /* by the last search; the next is likely to end just after it */
} gti_level;

static gti_extent *item(const gti_level *level, uint32_t index) {
    return &level->items[index < level->gap ? index : index + level->capacity - level->count];
}

static void move_gap(gti_level *level, uint32_t to) {
    uint32_t width = level->capacity - level->count;
    gti_extent *items = level->items;
    if (to < level->gap)
        memmove(items + to + width, items + to, (level->gap - to) * sizeof *items);
    else if (to > level->gap)
        memmove(items + level->gap, items + level->gap + width, (to - level->gap) * sizeof *items);
    level->gap = to;
}

/* The first extent that ends after this time, or `count`. Starting from the last search's result
 * saves a tenth of a device slice's cost. */
static uint32_t first_ending_after(gti_level *level, uint64_t time_ns) {
    uint32_t low = 0;
    uint32_t high = level->count;
    if (high == 0 || item(level, high - 1)->end_ns <= time_ns)
        return high;
    if (level->found < high && item(level, level->found)->end_ns <= time_ns)
        low = level->found + 1;
    else if (level->found > 0 && level->found <= high &&
             item(level, level->found - 1)->end_ns <= time_ns)
        return level->found;
    for (uint32_t step = 1; low + step < high; step *= 4) {
        if (item(level, low + step - 1)->end_ns > time_ns)
            high = low + step - 1;
        else
            low += step;
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (item(level, middle)->end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return level->found = low;
}

enum { LINEAGE_LEVELS = 4, LINEAGE_BITS = 16 };

uint64_t gti_lineage(const gti_node *node, bool is_command) {
    uint64_t lineage = is_command ? 2 : 0; /* a region's bits are odd */
    for (unsigned level = is_command; node && level < LINEAGE_LEVELS; node = node->parent)
        lineage |= (uint64_t)(uint16_t)(node->hash | 1) << (LINEAGE_BITS * level++);
    return lineage;
}

/* Whether `outer`, this many levels up, is the region around `inner`. Further up than a lineage
 * reaches, the times alone decide. */
static bool holds(const gti_extent *outer, uint32_t levels, const gti_extent *inner) {
    if (!(outer->lineage & 1) || inner->start_ns < outer->start_ns || inner->end_ns > outer->end_ns)
        return false;
    unsigned shift = LINEAGE_BITS * levels;
    return !inner->lineage || levels >= LINEAGE_LEVELS ||
           (outer->lineage ^ inner->lineage >> shift) << shift == 0;
}

/* Whether a new extent holds those of a deeper level that it meets, from `first` on. It must start
 * before them: of two slices that start together, a viewer takes the first written as the outer. */
static bool holds_all(const gti_extent *outer, uint32_t levels, const gti_level *level,
                      uint32_t first) {
    for (uint32_t i = first; i < level->count && item(level, i)->start_ns < outer->end_ns; i++)
        if (item(level, i)->start_ns == outer->start_ns || !holds(outer, levels, item(level, i)))
            return false;
    return true;
}

gti_fit gti_lane_fit(gti_lane *lane, const gti_extent *extent, uint32_t depth) {
    gti_fit fit = GTI_FITS;
    for (uint32_t other = 1; other <= lane->depth; other++) {
        gti_level *level = &lane->levels[other - 1];
        uint32_t first = first_ending_after(level, extent->start_ns);
        if (first == level->count || item(level, first)->start_ns >= extent->end_ns)
            continue;
        if (other == depth || !(other < depth ? holds(item(level, first), depth - other, extent)
                                              : holds_all(extent, other - depth, level, first)))
            return GTI_CLASHES;
        fit = GTI_NESTS;
    }
    return fit;
}

/* Whether a region that is still open may have started between two neighbours: it would start
 * after the last one seen at its depth. */
static bool may_part(const gti_lane *lane, uint32_t depth, const gti_extent *before,
                     const gti_extent *after) {
    for (const gti_level *level = lane->levels; level < lane->levels + depth - 1; level++) {
        uint64_t last_end = level->count ? item(level, level->count - 1)->end_ns : 0;
        if (before->start_ns < last_end && last_end <= after->start_ns)
            return true;
    }
    return false;
}

/* Lumps the older half of a full level together. Nothing can be placed inside a lump. */
static void forget(gti_lane *lane, uint32_t depth) {
    gti_level *level = &lane->levels[depth - 1];
    gti_extent *items = level->items;
    uint32_t half = level->count / 2;
    uint32_t last = 0;
    for (uint32_t i = 1; i < half; i++) {
        if (may_part(lane, depth, &items[i - 1], &items[i]))
            items[++last] = items[i];
        else
            items[last] = (gti_extent){items[last].start_ns, items[i].end_ns, 0};
    }
    memmove(items + last + 1, items + half, (level->count - half) * sizeof *items);
    level->gap = level->count = level->count - half + last + 1;
}

static bool make_room(gti_lane *lane, uint32_t depth, uint32_t memory) {
    if (depth > lane->depth) {
        gti_level *levels = realloc(lane->levels, depth * sizeof *levels);
        if (!levels)
            return false;
        memset(levels + lane->depth, 0, (depth - lane->depth) * sizeof *levels);
        *lane = (gti_lane){levels, depth};
    }
    gti_level *level = &lane->levels[depth - 1];
    if (level->count == level->capacity && level->capacity >= memory)
        forget(lane, depth);
    if (level->count < level->capacity)
        return true;
    uint32_t capacity = level->capacity ? 2 * level->capacity : 4;
    gti_extent *items = realloc(level->items, capacity * sizeof *items);
    if (!items)
        return false;
    *level = (gti_level){items, level->count, capacity, level->count, level->found};
    return true;
}

bool gti_lane_add(gti_lane *lane, const gti_extent *extent, uint32_t depth, uint32_t memory) {
    if (!make_room(lane, depth, memory))
        return false;
    gti_level *level = &lane->levels[depth - 1];
    move_gap(level, first_ending_after(level, extent->start_ns));
    level->items[level->gap++] = *extent;
    level->count++;
    return true;
}

void gti_lane_free(gti_lane *lane) {
    for (uint32_t i = 0; i < lane->depth; i++)
        free(lane->levels[i].items);
    free(lane->levels);
    *lane = (gti_lane){0};
}
