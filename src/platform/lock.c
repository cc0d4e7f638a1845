#include "platform/lock.h"

#include "platform/clock.h"

#include <assert.h>

enum { COURTESY_NS = 5000000 };

#ifdef GTI_CHECK_LOCKS
static _Thread_local struct {
    const gti_lock *locks[16];
    unsigned count;
} taken;

void gti_check_taking(const gti_lock *lock) {
    assert(lock->level > (taken.count ? taken.locks[taken.count - 1]->level : 0));
    taken.locks[taken.count++] = lock;
}

void gti_check_releasing(const gti_lock *lock) {
    assert(taken.count && taken.locks[taken.count - 1] == lock);
    taken.count--;
}

void gti_check_unlocked(void) {
    assert(taken.count == 0);
}
#endif

void gti_lock_contended(gti_lock *lock) {
    atomic_fetch_add_explicit(&lock->waiting, 1, memory_order_relaxed);
    uint64_t began = gti_now();
    while (atomic_load_explicit(&lock->held, memory_order_relaxed) == gti_generation ||
           atomic_exchange_explicit(&lock->held, gti_generation, memory_order_acquire) ==
               gti_generation)
        gti_back_off(gti_now() - began);
    atomic_fetch_sub_explicit(&lock->waiting, 1, memory_order_relaxed);
}

void gti_acquire_last(gti_lock *lock) {
    if (atomic_load_explicit(&lock->waiting, memory_order_relaxed)) {
        /* Bounded: the waiters may never thin out, or may not have survived a fork. */
        uint64_t began = gti_now();
        for (uint64_t waited = 0;
             waited < COURTESY_NS && atomic_load_explicit(&lock->waiting, memory_order_relaxed);
             waited = gti_now() - began)
            gti_back_off(waited);
    }
    gti_acquire(lock);
}

static gti_lock setup_lock = {.level = GTI_LEVEL_SETUP};
static _Thread_local unsigned setup_depth;

void gti_setup_begin(void) {
    if (setup_depth++ == 0)
        gti_acquire(&setup_lock);
}

void gti_setup_end(void) {
    if (--setup_depth == 0)
        gti_release(&setup_lock);
}

unsigned gti_generation = 1;
uintptr_t gti_forker;

static const gti_fork_watcher *watcher;

void gti_watch_forks(const gti_fork_watcher *given) {
    watcher = given;
}

static void before_fork(void) {
    gti_setup_begin();
    if (watcher)
        watcher->before();
}

static void in_parent(void) {
    if (watcher)
        watcher->in_parent();
    gti_setup_end();
}

static void in_child(void) {
    gti_forker = gti_thread_self();
    gti_generation++;
    if (watcher)
        watcher->in_child();
    gti_setup_end();
}

/* Early, so that the generation is right in every other fork handler of this copy. */
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
