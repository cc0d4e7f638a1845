#include "core/names.h"

#include <stdlib.h>

enum { LEAST_CAPACITY = 16, MOST_SETS = 1024 };

static void remember(gti_names *names, const char *name, gputime_timer *timer) {
    gti_recent *set = gti_names_recent(names, timer->parent, name);
    for (int way = GTI_RECENT_WAYS - 1; way > 0; way--) {
        set->given[way] = set->given[way - 1];
        set->timers[way] = set->timers[way - 1];
    }
    set->given[0] = name;
    set->timers[0] = timer;
}

/* Where the timer is in the table, or would go. */
static gputime_timer **place_of(const gti_names *names, const gputime_timer *parent,
                                const char *name, size_t length) {
    uint32_t mask = names->capacity - 1;
    for (uint32_t at = gti_hash_name(parent, name, length) & mask;; at = (at + 1) & mask) {
        const gputime_timer *timer = names->table[at];
        if (!timer || (timer->parent == parent && timer->node->name_length == length &&
                       memcmp(timer->node->name, name, length) == 0))
            return &names->table[at];
    }
}

gputime_timer *gti_names_find(gti_names *names, const gputime_timer *parent, const char *name,
                              size_t length) {
    gputime_timer *timer = names->capacity ? *place_of(names, parent, name, length) : NULL;
    if (timer)
        remember(names, name, timer);
    return timer;
}

void gti_names_add(gti_names *names, gputime_timer *timer) {
    *place_of(names, timer->parent, timer->node->name, timer->node->name_length) = timer;
    names->count++;
}

static size_t size_of(const gti_names *names) {
    return names->sets * sizeof(gti_recent) + names->capacity * sizeof(gputime_timer *);
}

/* Replaces the names with an empty table for so many; false, changing nothing, if it cannot. */
static bool make_table(gti_names *names, uint32_t count) {
    gti_names made = {.capacity = LEAST_CAPACITY};
    while (3 * count > 2 * made.capacity)
        made.capacity *= 2;
    made.sets = made.capacity / 2 < MOST_SETS ? made.capacity / 2 : MOST_SETS;
    made.recent = aligned_alloc(sizeof(gti_recent), size_of(&made)); /* a cache line for each set */
    if (!made.recent)
        return false;
    memset(made.recent, 0, size_of(&made));
    made.table = (gputime_timer **)(made.recent + made.sets);
    *names = made;
    return true;
}

bool gti_names_reserve(gti_names *names) {
    if (3 * (names->count + 1) <= 2 * names->capacity)
        return true;
    gti_names old = *names;
    if (!make_table(names, old.count + 1))
        return false;
    for (uint32_t at = 0; at < old.capacity; at++)
        if (old.table[at])
            gti_names_add(names, old.table[at]);
    gti_names_free(&old);
    return true;
}

static bool has_name(const gputime_timer *timer) {
    return !timer->is_shadow && !timer->is_spare;
}

void gti_names_rebuild(gti_names *names, gputime_timer *first) {
    uint32_t count = 0;
    for (const gputime_timer *timer = first; timer; timer = timer->next_of_thread)
        count += has_name(timer);
    gti_names old = *names;
    if (count == old.count)
        return;
    if (make_table(names, count)) {
        gti_names_free(&old);
    } else {
        memset(names->recent, 0, size_of(names));
        names->count = 0;
    }
    for (gputime_timer *timer = first; timer; timer = timer->next_of_thread)
        if (has_name(timer))
            gti_names_add(names, timer);
}

void gti_names_free(gti_names *names) {
    free(names->recent);
    *names = (gti_names){0};
}
