/* What a busy or launched region has heard of the commands that it owns. It is apart from the
 * region because a backend's claims on it may outlive a reset. */
#ifndef GTI_LEDGER_H
#define GTI_LEDGER_H

#include "core/backend.h"
#include "platform/lock.h"

/* The time in which any of a set of commands ran. */
typedef struct gti_coverage {
    gti_intervals intervals;
    uint64_t gaps_ns;    /* within the first interval, which stands for all that were folded */
    uint64_t reached_ns; /* the latest end so far */
    uint64_t round_began_ns, final_ns;
    uint32_t fold_at;
} gti_coverage;

typedef struct gti_ledger {
    atomic_size_t unsettled;     /* at 0, a closed region may read the rest without the lock */
    _Atomic uint64_t awaited_ns; /* when a read last found it unsettled */
    bool abandoned;
    bool is_bundle;
    bool by_device;
    bool only_by_device; /* the whole is not wanted, so devices need not share a clock */
    gti_failure failure; /* `drop` is GPUTIME_DROP_NONE while all is well */
    gti_coverage whole;
    uint64_t commands, uncounted;
    gti_share *shares;

    /* No command starts before its call. So once all calls of the older of two rounds are settled,
     * what had run when the newer one began is final, and can be folded. */
    unsigned round;
    size_t unsettled_in[2];
} gti_ledger;

/* Over owners, claims, and every ledger that has any. */
extern gti_lock gti_claims_lock;

/* Every write, each under the lock. A call that is expected is settled once, with its round, after
 * its commands and failures; false means that the ledger wants no more calls. The first failure
 * stands. */
bool gti_ledger_expect(gti_ledger *, gti_place, unsigned *round);
void gti_ledger_add(gti_ledger *, const gti_device *, uint64_t start_ns, uint64_t end_ns);
void gti_ledger_fail(gti_ledger *, const gti_failure *);
void gti_ledger_settle(gti_ledger *, unsigned round);
void gti_ledger_abandon(gti_ledger *); /* frees it, now or with its last claim */
void gti_ledger_add_uncounted(gti_ledger *, const gti_device *, uint64_t commands);

/* One ledger that stands for several, so that a launch deep in regions takes one claim. It serves
 * again while launches go to the same ones and the same place, and they stay unsettled until it is
 * closed. NULL if memory ran out. Under the lock, but for the last, which is for a forked child. */
enum { GTI_MOST_BUNDLED = 16 };
gti_ledger *gti_bundle_of(gti_ledger *const *, unsigned count, gti_place);
void gti_bundle_close(void);
void gti_bundle_forget(void);

/* Whether a read has found it, or one in it, unsettled since that time. Under the lock. */
bool gti_ledger_was_awaited(const gti_ledger *, uint64_t since_ns);

/* Starts to fetch one that another core has written. It may be gone. */
static inline void gti_ledger_prefetch(const gti_ledger *ledger) {
    for (size_t at = 0; at < sizeof *ledger + 48; at += 64)
        __builtin_prefetch((const char *)ledger + at, 1);
}

static inline bool gti_ledger_is_settled(const gti_ledger *ledger) {
    return !atomic_load_explicit(&ledger->unsettled, memory_order_acquire);
}

/* The backend contract's `poll`, for a closed region. */
gti_progress gti_ledger_read(gti_ledger *, gti_result *);

/* Clears a ledger for reuse and returns it; or returns NULL, leaving it to its last claim. */
gti_ledger *gti_ledger_recycle(gti_ledger *);
void gti_ledger_free(gti_ledger *);

#endif
