/* The pool's insides. Each thread has timers of its own, so timing shares nothing; they meet only
 * in snapshots, and when a thread ends. Take the pool's lock before any timer's. */
#ifndef GTI_THREADS_H
#define GTI_THREADS_H

#include "core/names.h"
#include "platform/lock.h"

typedef struct gti_thread {
    gti_thread_hook hook;
    gti_names names; /* its own */
    uintptr_t self;
    uint32_t id;
    char name[16];
    /* Under the pool's lock. */
    struct gti_thread *next, **link;
    gputime_timer *timers;
} gti_thread;

typedef struct gti_pool_state {
    gti_lock lock;
    gti_tree paths; /* its rows hold the results of timers that are gone */
    gti_thread *running;
    gti_thread *ended; /* kept while they have regions in flight */
    size_t ended_count, sweep_at;
} gti_pool_state;

extern gti_pool_state gti_pool;

/* ---- pool.c ---- */

/* Adds a thread to the pool, and takes it out at its end, after its regions are closed. */
void gti_pool_join(gti_thread *);
void gti_pool_leave(gti_thread *);

/* A new timer of this thread; NULL, with the failure, past a limit or if memory runs out. */
gputime_timer *gti_pool_add_timer(gti_thread *, gputime_timer *parent, const char *name,
                                  size_t length, gti_failure *);

/* Visits every timer under its lock. Hold the pool's. */
void gti_pool_each(gti_timer_visit, void *context);

/* Calls the collector, if there is one. Hold no lock. */
void gti_pool_catch_up(void);

/* Frees what ended threads have finished with. Hold the pool's lock. */
void gti_pool_retire(gti_notice *);

/* ---- snapshot.c ---- */

/* Adds a timer's results to a node; false if memory ran out. Hold the timer's lock. */
bool gti_timer_pour(gputime_timer *, gti_node *, bool take);

#endif
