/* One thread's timers, by parent and name. Empty when zeroed.
 *
 * A program mostly passes the same pointer each time, so that is tried first, which spares
 * measuring and hashing the name. The text is still compared: the pointer may be a reused buffer.
 */
#ifndef GTI_NAMES_H
#define GTI_NAMES_H

#include "core/timer.h"

#include <string.h>

enum { GTI_RECENT_WAYS = 4 };

typedef struct gti_recent {
    const char *given[GTI_RECENT_WAYS]; /* only ever compared */
    gputime_timer *timers[GTI_RECENT_WAYS];
} gti_recent;

typedef struct gti_names {
    gti_recent *recent;      /* by pointer and parent; may forget */
    gputime_timer **table;   /* by text and parent; in the same allocation */
    uint32_t sets, capacity; /* their lengths */
    uint32_t count;
} gti_names;

static inline gti_recent *gti_names_recent(const gti_names *names, const gputime_timer *parent,
                                           const char *name) {
    uint64_t hash = ((uintptr_t)name ^ (uintptr_t)parent << 7) * UINT64_C(0x9E3779B97F4A7C15);
    return &names->recent[(hash >> 32) * names->sets >> 32];
}

/* The quick try. The name must not be NULL. */
static inline gputime_timer *gti_names_recall(const gti_names *names, const gputime_timer *parent,
                                              const char *name) {
    if (!names->capacity)
        return NULL;
    const gti_recent *set = gti_names_recent(names, parent, name);
    for (int way = 0; way < GTI_RECENT_WAYS; way++) {
        gputime_timer *timer = set->timers[way];
        if (set->given[way] == name && timer->parent == parent && !strcmp(timer->node->name, name))
            return timer;
    }
    return NULL;
}

/* The timer, or NULL. */
gputime_timer *gti_names_find(gti_names *, const gputime_timer *parent, const char *name,
                              size_t length);

/* Makes room for one more, which can then be added without fail. */
bool gti_names_reserve(gti_names *);
void gti_names_add(gti_names *, gputime_timer *);

/* Makes it hold just these, which were all in it. */
void gti_names_rebuild(gti_names *, gputime_timer *first);

void gti_names_free(gti_names *);

#endif
