/* A timer's insides, shared by the core's files.
 *
 * A start takes no lock: it uses only what belongs to the driving thread. A stop takes the lock
 * once, and collects finished regions under it, so that a timer nobody reads does not grow. A stop
 * that has only a duration to record stages it instead, and whoever next takes the lock counts it.
 */
#ifndef GTI_TIMER_H
#define GTI_TIMER_H

#include "core/error.h"
#include "core/history.h"
#include "core/pool.h"
#include "core/registry.h"
#include "platform/lock.h"

enum { GTI_DEFAULT_MAX_PENDING = 65536, GTI_LABEL_SIZE = 96, GTI_STAGED = 16 };
#define GTI_NAME_TOO_LONG "past the limit of 65,536 bytes in a name"

/* A timer's results for one backend and device. A created timer has one for all its devices. */
typedef struct gti_account {
    struct gti_account *next;
    const gti_backend *backend; /* NULL until first used */
    const gti_device *device;
    uint64_t stream; /* as in gti_row */
    uint64_t pending;
    uint64_t first_index; /* of the tally's first sample */
    gti_tally tally;
} gti_account;

static inline void gti_account_clear(gti_account *account) {
    gti_tally_clear(&account->tally);
    account->stream = 0;
}

/* What the core knows of a region, and so of each sample that it gives. */
typedef struct gti_ticket {
    const gti_backend *backend;
    gti_account *account;
    gti_place place;
    uint64_t index, tag;
    double work; /* negative if it has none */
} gti_ticket;

typedef struct gti_region {
    struct gti_region *next;
    gti_ticket ticket;
    uint64_t epoch;                              /* gti_epoch when it was closed */
    _Alignas(max_align_t) unsigned char state[]; /* the backend's */
} gti_region;

typedef enum gti_state { GTI_IDLE, GTI_RECORDING, GTI_STOPPED } gti_state;

/* What the stop of the open region will do. */
typedef enum gti_fate {
    GTI_TO_MEASURE,
    GTI_TO_DROP,         /* it failed after its start */
    GTI_ALREADY_DROPPED, /* its start was refused */
    GTI_TO_IGNORE        /* the pool was off */
} gti_fate;

/* What every start and stop touches comes first, to keep it to a few cache lines. */
struct gputime_timer {
    gti_lock lock;
    atomic_uint generation;

    /* The driving thread's. */
    _Atomic gti_state state;
    _Atomic(gti_region *) open;
    gti_region *ready;            /* the next region's memory */
    const gti_backend *ready_for; /* its backend, known without touching it */
    const gti_backend *noted;     /* the last one passed to gti_note_use */
    uint64_t tag;
    double work;
    size_t max_pending;
    gti_fate fate;

    /* The pool's, for the timer's own thread. `node` is NULL in a created timer. */
    unsigned skipped_outside; /* pushes between the parent and this one that have no timer */
    gti_node *node;
    gputime_timer *parent;
    bool pushed;
    char short_name[29]; /* a copy for look-ups, which spares a cache miss; "" if it is too long */

    /* A ring: the driving thread moves `staged_in`, and the lock's holder `staged_out`. */
    _Atomic uint8_t staged_in, staged_out;

    /* Written under the lock; `account`, `name` and `unit` by the driving thread alone. */
    bool last_measured, fault_reported;
    bool has_captured; /* replays are among its results, or may come to be */
    bool staged_lost;  /* memory ran out for a staged sample, and nobody has heard */
    _Atomic gti_backend_set backends;
    gti_account *account; /* of the last start */
    atomic_size_t held;   /* in flight or replaying */
    gti_history history;
    gti_account first_account;
    uint64_t closed;     /* the next index */
    uint64_t last_order; /* 1 + the highest index that has a result */
    uint64_t last_ns;
    gti_region *spare;
    gti_region *oldest, *newest; /* in flight, in the order of closing */
    gti_region *replaying;
    size_t sweep_at; /* the value of `held` at which a stop looks past the oldest */
    char *name;
    char unit[GTI_UNIT_SIZE];
    gti_failure last_failure;
    gti_failure fault; /* `status` is GPUTIME_OK if there is none */

    /* The driving thread's and the pool's, rarely used. */
    gti_failure failure; /* why the open region is lost */
    unsigned apis;
    unsigned refusals; /* in a row, at the backlog's limit */
    struct gti_thread *thread;
    gputime_timer *next_of_thread;

    uint64_t staged_ns[GTI_STAGED];
};

/* A failure met under a lock, to be raised once none is held. Only `status` needs to start at 0. */
typedef struct gti_notice {
    gti_failure failure;
    char label[GTI_LABEL_SIZE];
} gti_notice;

static inline gputime_status gti_raise_notice(const gti_notice *notice) {
    if (notice->failure.status == GPUTIME_OK)
        return GPUTIME_OK;
    return gti_raise_failure(notice->label, &notice->failure);
}

/* ---- timer.c ---- */

gputime_timer *gti_timer_new(unsigned apis);
void gti_timer_free(gputime_timer *);

/* Raises the error for a NULL timer. */
GTI_RARE gputime_status gti_no_timer(void);

/* Raise a failure under the timer's name. Hold no lock. */
GTI_RARE gputime_status gti_timer_raise(gputime_timer *, const gti_failure *);
GTI_RARE gputime_status gti_timer_misuse(gputime_timer *, gputime_status, const char *what);

/* Hold the timer's lock. */
const char *gti_timer_name(const gputime_timer *);

/* Keeps the first failure. Hold the timer's lock. */
void gti_timer_notice(const gputime_timer *, const gti_failure *, gti_notice *);

/* Makes the account of this backend and device the current one; false if memory ran out. Hold the
 * lock, as the driving thread. */
bool gti_timer_select(gputime_timer *, const gti_backend *, const gti_device *);

/* Discards results and regions in flight, but not the open region. Hold the lock. */
void gti_timer_clear(gputime_timer *);

/* ---- states.c ---- */

/* Start and stop, for a timer that is not NULL. `outer` is the pushed timer around it, or NULL. */
gputime_status gti_timer_open(gputime_timer *, const gputime_stream *, gputime_timer *outer);
gputime_status gti_timer_close(gputime_timer *);

/* Raises the error of a call that needs an open region and found none. */
gputime_status gti_need_recording(gputime_timer *, const char *call);

/* A region that was lost leaves the pushed regions that include it short: drops them, from this
 * timer outwards. */
void gti_spoil(gputime_timer *, const gti_backend *, const gti_failure *);

/* ---- queue.c: hold the lock ---- */

/* Rises with each wait, which covers the regions closed under a lower value. */
extern _Atomic uint64_t gti_epoch;

GTI_RARE void gti_queue_forget_parent(gputime_timer *);

static inline bool gti_timer_forked(const gputime_timer *timer) {
    return atomic_load_explicit(&timer->generation, memory_order_relaxed) != gti_generation;
}

void gti_queue_count_staged(gputime_timer *);

static inline void gti_timer_catch_up(gputime_timer *timer) {
    if (gti_timer_forked(timer))
        gti_queue_forget_parent(timer);
    if (atomic_load_explicit(&timer->staged_in, memory_order_relaxed) !=
        atomic_load_explicit(&timer->staged_out, memory_order_relaxed))
        gti_queue_count_staged(timer);
}

static inline void gti_timer_lock(gputime_timer *timer) {
    gti_acquire(&timer->lock);
    gti_timer_catch_up(timer);
}

/* For reads, which let the driving thread go first. */
void gti_timer_lock_last(gputime_timer *);

static inline size_t gti_timer_held(const gputime_timer *timer) {
    return atomic_load_explicit(&timer->held, memory_order_relaxed);
}

/* Counts a result, whose ticket has its index; `failure.drop` says whether it was measured. */
void gti_queue_settle(gputime_timer *, const gti_ticket *, const gti_result *, gti_notice *);

/* Notes that the region just closed gives no sample, so that no older one passes for the last. */
void gti_queue_no_last(gputime_timer *, const char *why);

/* The two halves of settling a drop. */
void gti_queue_count_drops(gputime_timer *, gti_account *, const gti_failure *, uint64_t count);
void gti_queue_keep_drop(gputime_timer *, const gti_ticket *, const gti_failure *);

/* Takes over a region that its backend has just ended, and collects what is cheap to collect. */
void gti_queue_add(gputime_timer *, gti_region *, gti_closing, gti_notice *);

/* Collects from the oldest region up to the first unfinished one; sweeping looks at them all. */
void gti_queue_collect(gputime_timer *, bool thorough, gti_notice *);
void gti_queue_sweep(gputime_timer *, bool thorough, gti_notice *);

/* Gives up regions in flight, uncounted, and those that replay. */
void gti_queue_discard(gputime_timer *);
void gti_queue_discard_replaying(gputime_timer *);

/* Ends a region's use and keeps its memory; and finds such memory, or gives NULL. */
void gti_queue_recycle(gputime_timer *, gti_region *);
gti_region *gti_queue_reuse(gputime_timer *, const gti_backend *);

/* ---- wait.c ---- */

/* Collects all that has finished, then returns with the lock held; and the end of such a read. */
void gti_read_begin(gputime_timer *, gti_notice *);
void gti_read_end(gputime_timer *, const gti_notice *);

/* Calls `visit` on a set of timers, each under its lock. */
typedef void (*gti_timer_visit)(gputime_timer *, void *context);
typedef void (*gti_timer_set)(void *set, gti_timer_visit, void *context);

/* Waits for a set of timers, which use these backends. */
gputime_status gti_wait_for(gti_timer_set, void *set, gti_backend_set, double timeout_ms);

/* ---- pool.c ---- */

extern _Atomic(gti_slice_sink) gti_sink;

/* Passes a measured region of the pool to the sink. */
void gti_pool_emit(const gputime_timer *, const gti_ticket *, const gti_result *, gti_slice_sink);

/* ---- stack.c ---- */

typedef enum gti_switch { GTI_SWITCH_UNREAD, GTI_SWITCH_ON, GTI_SWITCH_OFF } gti_switch;
extern _Atomic gti_switch gti_pool_switch;

static inline bool gti_pool_is_off(void) {
    return atomic_load_explicit(&gti_pool_switch, memory_order_relaxed) == GTI_SWITCH_OFF;
}

#endif
