/* What `gputime doctor` needs from an API in order to try it: devices, and work to time.
 *
 * Each process makes one `list`, or one `open` and what follows it, and then ends. So a probe keeps
 * its state in statics and frees nothing. */
#ifndef GTI_PROBE_H
#define GTI_PROBE_H

#include "core/backend.h"

enum { GTI_MAX_LISTED = 64, GTI_MAX_METHODS = 3 };

typedef struct gti_inventory {
    unsigned count;
    char names[GTI_MAX_LISTED][256];
    char numbers[GTI_MAX_LISTED][40]; /* empty if the place in this list says it all */
} gti_inventory;

/* One way to measure. */
typedef struct gti_method {
    const char *name;
    uint32_t backend, flags;
    const char *instead; /* what to use if its times are wrong; NULL for the host clock itself */
} gti_method;

typedef struct gti_probe {
    gti_method methods[GTI_MAX_METHODS];
    const char *if_unusable, *if_broken; /* advice */

    /* The API's first backend is loaded before these. */
    bool (*list)(gti_inventory *, gti_failure *);
    bool (*open)(unsigned device, const gti_method *, gputime_stream *, gti_failure *);
    /* Enqueues one command, whose time grows with `amount`. `timer` may be NULL. */
    bool (*enqueue)(gputime_timer *timer, uint32_t amount, gti_failure *);
    /* Waits for all commands, without the library's help. */
    bool (*finish)(gti_failure *);
    /* Optional. The time of the last command, by a source other than the method's; 0 if none. */
    uint64_t (*own_time)(void);
} gti_probe;

static inline bool gti_unusable(gti_failure *failure, const char *what) {
    return gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_REFUSED, what);
}

#endif
