/* Spin locks that a forked child finds free, and the one order in which they are taken. */
#ifndef GTI_LOCK_H
#define GTI_LOCK_H

#include "platform/thread.h"

#include <stdatomic.h>

/* A thread takes a lock only while all that it holds have a lower level. A folder orders its own
 * locks within a level as LEVEL + 1 and so on. None is held while the program's code runs: an error
 * handler, a visitor, or a destructor that a driver calls. The sanitizer builds check both. */
enum {
    GTI_LEVEL_SAVING = 10,       /* writing a file for `gputime run` */
    GTI_LEVEL_SETUP = 20,        /* gti_setup_begin */
    GTI_LEVEL_INTERCEPTION = 30, /* commands that an interception has yet to record */
    GTI_LEVEL_POOL = 40,         /* going through the pool's timers */
    GTI_LEVEL_TIMER = 50,        /* one timer; never two */
    GTI_LEVEL_PATHS = 55,        /* the pool's paths and threads */
    GTI_LEVEL_OUTPUT = 60,       /* what is to be written, and the trace */
    GTI_LEVEL_BACKEND = 70,      /* a driver's objects */
    GTI_LEVEL_OWNERS = 80,       /* who owns a command */
    GTI_LEVEL_LEAF = 90          /* nothing is taken under it */
};

/* Start with {.level = ...}. `held` is its owner's generation. */
typedef struct gti_lock {
    atomic_uint held;
    atomic_ushort waiting;
    uint8_t level;
} gti_lock;

#ifdef GTI_CHECK_LOCKS
void gti_check_taking(const gti_lock *);
void gti_check_releasing(const gti_lock *);
void gti_check_unlocked(void);
#else
#define gti_check_taking(lock) ((void)0)
#define gti_check_releasing(lock) ((void)0)
#define gti_check_unlocked() ((void)0)
#endif

GTI_RARE void gti_lock_contended(gti_lock *);

static inline void gti_acquire(gti_lock *lock) {
    gti_check_taking(lock);
    if (atomic_exchange_explicit(&lock->held, gti_generation, memory_order_acquire) ==
        gti_generation)
        gti_lock_contended(lock);
}

static inline bool gti_try_acquire(gti_lock *lock) {
    if (atomic_exchange_explicit(&lock->held, gti_generation, memory_order_acquire) ==
        gti_generation)
        return false;
    gti_check_taking(lock);
    return true;
}

/* For callers that may hold the lock for long and come back at once: waiters go first. */
void gti_acquire_last(gti_lock *);

static inline void gti_release(gti_lock *lock) {
    gti_check_releasing(lock);
    atomic_store_explicit(&lock->held, 0, memory_order_release);
}

/* A recursive lock for one-time set-up, which a fork waits for: glibc leaves the locks of atexit
 * and newlocale held in a child. */
void gti_setup_begin(void);
void gti_setup_end(void);

/* Sets, from a constructor, the one set of fork handlers that run inside that lock. */
typedef struct gti_fork_watcher {
    void (*before)(void), (*in_parent)(void), (*in_child)(void);
} gti_fork_watcher;
void gti_watch_forks(const gti_fork_watcher *);

#endif
