/* The pool, as reports, benchmarks and injected code see it. Any thread may call any of this. */
#ifndef GTI_POOL_H
#define GTI_POOL_H

#include "core/registry.h"
#include "core/tree.h"

/* Polls every timer and copies the results into an empty tree, which the caller frees. Rows with
 * nothing to show are left out, so a node may have none. With `take` it also clears the results.
 * Fails only if memory runs out, and has then raised the error and lost nothing. */
gputime_status gti_pool_snapshot(gti_tree *snapshot, bool take);

/* Puts a taken snapshot back, after it could not be written. Leaves the snapshot without rows. */
void gti_pool_restore(gti_tree *snapshot);

/* A forked child's pool starts empty. This adds what its ancestors had measured at the forks. */
void gti_pool_inherit(void);

/* Calls `reached` after so many ends of pushed regions or ranges of this name, on the thread of the
 * last and with no lock held. Call it before the pool opens. The name must last. */
void gti_pool_await(const char *name, uint64_t ends, void (*reached)(void));

/* A reset, after which open host regions count from now and snapshots name this point. */
void gti_pool_cut(const char *point);

/* The last collection of the process: waits up to the time-out, then takes what has finished. */
void gti_pool_finish(double timeout_ms);

/* This thread's timer of this name under one of its own timers, or at the top under NULL, whatever
 * is pushed. It lasts as long as the thread. NULL on failure, which is raised and counted. */
gputime_timer *gti_pool_timer(gputime_timer *parent, const char *name);

/* Gives a timer the result of a region that was measured elsewhere; it counts as dropped if its
 * failure has a reason. `unit` may be NULL. `corrected` says that the method's own cost was taken
 * off: a row of only such samples is never too short for its method. Drives. */
void gti_timer_record(gputime_timer *, const gti_backend *, gti_place, const gti_result *,
                      double work, const char *unit, bool corrected);

/* Sets the one function that records what has finished elsewhere, before each snapshot, reset and
 * switch on or off. It is called with no lock held, and must not wait. NULL removes it. */
typedef void (*gti_collector)(void);
void gti_pool_set_collector(gti_collector);

/* Where a timer's measured regions ran. Drives. */
gti_place gti_timer_place(gputime_timer *);

/* A measured region of the pool, on the host's clock. */
typedef struct gti_slice {
    const gti_node *node; /* valid during the call, with its ancestors */
    const gti_backend *backend;
    gti_place place;
    uint32_t thread_id;      /* of the thread that opened it */
    const char *thread_name; /* valid during the call */
    const gti_result *result;
} gti_slice;

/* Hears of each slice, on whichever thread collects it and under the core's locks, so it must not
 * call the pool, a timer or gti_raise. NULL removes it; calls under way may still be running. */
typedef void (*gti_slice_sink)(const gti_slice *);
void gti_pool_set_sink(gti_slice_sink);
bool gti_pool_has_sink(void);

/* Says that a driver has started on its first work. An exit handler that is registered now runs
 * before the driver's own, which is the only time at which waiting for it is safe. Hold no lock. */
void gti_pool_driver_started(void);

/* Opens the pool for use, switched on or off, and sets what gti_pool_driver_started calls. */
void gti_pool_open(bool enabled, void (*driver_started)(void));
bool gti_pool_is_open(void);

/* The public functions that may be the pool's first use, once it is open. */
gputime_status gti_pool_push(const char *name, const gputime_stream *);
uint64_t gti_pool_open_scope(const char *name, const gputime_stream *);
gputime_timer *gti_pool_get(const char *name);
void gti_pool_set_enabled(bool enabled);
bool gti_pool_is_enabled(void);

#endif
