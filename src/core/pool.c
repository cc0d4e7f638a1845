/* The pool's threads, their timers, and when those are freed. */
#include "core/attribution.h"
#include "core/threads.h"

#include <stdlib.h>

gti_pool_state gti_pool = {.visit_lock.level = GTI_LEVEL_POOL, .paths_lock.level = GTI_LEVEL_PATHS};
_Atomic(gti_slice_sink) gti_sink;
static _Atomic(gti_collector) collector;

#define EACH_THREAD(each)                                                                          \
    for (gti_thread * (each) = atomic_load(&gti_pool.threads); (each);                             \
         (each) = atomic_load(&(each)->next))
#define EACH_TIMER(each, thread)                                                                   \
    for (gputime_timer * (each) = atomic_load(&(thread)->timers); (each);                          \
         (each) = (each)->next_of_thread)

void gti_visit_begin(void) {
    gti_acquire_last(&gti_pool.visit_lock);
    gti_estate_gather();
}

static bool try_visit(void) {
    if (!gti_try_acquire(&gti_pool.visit_lock))
        return false;
    gti_estate_gather();
    return true;
}

void gti_visit_end(const gti_notice *notice) {
    gti_release(&gti_pool.visit_lock);
    gti_trim();
    gti_raise_notice(notice);
}

/* Frees the timers that `goes` picks, newest first and so children first. */
static void free_timers(gti_thread *thread, bool (*goes)(gputime_timer *)) {
    for (gputime_timer *timer = atomic_load(&thread->timers), *before = NULL, *next; timer;
         timer = next) {
        next = timer->next_of_thread;
        gti_timer_lock(timer);
        bool going = goes(timer);
        gti_release(&timer->lock);
        if (!going) {
            before = timer;
            continue;
        }
        if (before)
            before->next_of_thread = next;
        else
            atomic_store(&thread->timers, next);
        gti_node *path = timer->node;
        gti_timer_free(timer);
        gti_path_release(path);
    }
}

static bool hands_in_its_results(gputime_timer *timer) {
    return !gti_timer_held(timer) &&
           (!gti_timer_shows(timer) ||
            (gti_path_revive(timer->node) && gti_timer_pour(timer, timer->node, true)));
}

static void remove_thread(gti_thread *thread) {
    gti_acquire(&gti_pool.paths_lock);
    _Atomic(gti_thread *) *link = &gti_pool.threads;
    while (atomic_load(link) != thread)
        link = &atomic_load(link)->next;
    atomic_store(link, atomic_load(&thread->next));
    gti_release(&gti_pool.paths_lock);
    atomic_fetch_sub(&gti_pool.ended, 1);
    free(thread);
}

static void retire(gti_thread *thread) {
    free_timers(thread, hands_in_its_results);
    if (!atomic_load(&thread->timers))
        remove_thread(thread);
}

void gti_pool_retire(gti_notice *notice) {
    for (gti_thread *thread = atomic_load(&gti_pool.threads), *next; thread; thread = next) {
        next = atomic_load(&thread->next);
        if (!atomic_load(&thread->ended))
            continue;
        EACH_TIMER(timer, thread) {
            gti_timer_lock(timer);
            gti_flight_sweep(timer, false, notice);
            gti_release(&timer->lock);
        }
        retire(thread);
    }
    gti_pool.retire_at = 2 * atomic_load(&gti_pool.ended) + 8;
}

/* An ending thread may not poll, so new threads collect what ended ones left in flight. */
void gti_pool_join(gti_thread *thread) {
    GTI_DEFER_CANCELLATION;
    thread->resets = atomic_load(&gti_pool.resets);
    gti_acquire(&gti_pool.paths_lock);
    atomic_store(&thread->next, atomic_load(&gti_pool.threads));
    atomic_store(&gti_pool.threads, thread);
    gti_release(&gti_pool.paths_lock);
    if (try_visit()) {
        gti_notice notice = {0};
        if (atomic_load(&gti_pool.ended) >= gti_pool.retire_at)
            gti_pool_retire(&notice);
        gti_release(&gti_pool.visit_lock);
        gti_tidy();
        gti_raise_notice(&notice);
    }
}

void gti_pool_leave(gti_thread *thread) {
    gti_visit_begin();
    atomic_fetch_add(&gti_pool.ended, 1);
    atomic_store(&thread->ended, true);
    retire(thread);
    gti_release(&gti_pool.visit_lock);
    gti_tidy();
}

void gti_pool_adopt(gti_thread *thread, gputime_timer *timer, gputime_timer *parent,
                    gti_node *path) {
    timer->node = path;
    timer->parent = parent;
    timer->is_command = parent && parent->is_shadow && !timer->is_shadow;
    timer->thread = thread;
    timer->next_of_thread = atomic_load(&thread->timers);
    atomic_store(&thread->timers, timer);
}

bool gti_refuse_row(const char *name, const gti_failure *failure) {
    atomic_fetch_add(&gti_pool.refused, 1);
    gti_raise_failure(name, failure);
    return false;
}

gputime_timer *gti_pool_add_timer(gti_thread *thread, gputime_timer *parent, const char *name,
                                  size_t length, gti_failure *failure) {
    gti_node *path = gti_path_hold(parent ? parent->node : NULL, name, length,
                                   parent && parent->is_shadow, failure);
    gputime_timer *timer = path ? gti_timer_new() : NULL;
    if (timer) {
        gti_pool_adopt(thread, timer, parent, path);
    } else if (path) {
        gti_path_release(path);
        gti_fail_memory(failure);
    }
    return timer;
}

static bool is_in_use(const gputime_timer *timer) {
    return atomic_load(&timer->handed_out) || atomic_load(&timer->entered) ||
           gti_timer_is_recording(timer) || gti_timer_held(timer) || gti_timer_shows(timer);
}

static bool is_unused(gputime_timer *timer) {
    bool stays = timer->has_kept_child || is_in_use(timer);
    timer->has_kept_child = false;
    if (stays && timer->parent)
        timer->parent->has_kept_child = true;
    if (!stays && timer->is_shadow)
        timer->parent->shadow = NULL;
    return !stays;
}

void gti_pool_shed(gti_thread *thread, gputime_timer *top) {
    GTI_DEFER_CANCELLATION;
    if (!try_visit())
        return;
    thread->resets = atomic_load(&gti_pool.resets);
    if (top)
        top->has_kept_child = true;
    free_timers(thread, is_unused);
    gti_names_rebuild(&thread->names, atomic_load(&thread->timers));
    gti_release(&gti_pool.visit_lock);
    gti_tidy();
}

void gti_pool_each(gti_timer_visit visit, void *context) {
    EACH_THREAD(thread) {
        EACH_TIMER(timer, thread) {
            gti_timer_lock(timer);
            visit(timer, context);
            gti_release(&timer->lock);
        }
    }
}

static void visit_all(void *unused, gti_timer_visit visit, void *context) {
    (void)unused;
    gti_visit_begin();
    gti_pool_each(visit, context);
    gti_release(&gti_pool.visit_lock);
}

gputime_status gputime_wait_all(double timeout_ms) {
    return gti_wait_for(visit_all, NULL, gti_backends_used(), timeout_ms);
}

void gti_pool_finish(double timeout_ms) {
    if (gputime_wait_all(timeout_ms) == GPUTIME_PENDING) {
        gti_submit(gti_backends_used(), true);
        gputime_wait_all(0);
    }
}

void gti_pool_set_collector(gti_collector collect) {
    atomic_store(&collector, collect);
}

void gti_pool_catch_up(void) {
    gti_collector collect = atomic_load(&collector);
    if (collect)
        collect();
}

static void clear(gputime_timer *timer, void *unused) {
    (void)unused;
    gti_timer_clear(timer);
    bool stays = atomic_load(&timer->thread->ended) ? gti_timer_held(timer) != 0 : is_in_use(timer);
    if (stays && gti_path_revive(timer->node))
        timer->node->twin = timer->node;
}

gputime_status gputime_reset_all(void) {
    GTI_DEFER_CANCELLATION;
    gti_notice notice = {0};
    gti_pool_catch_up();
    gti_visit_begin();
    gti_era_end();
    gti_node *path;
    for (uint32_t id = 0; (path = gti_path_at(id)); id++) {
        path->twin = NULL;
        gti_path_cool(path);
    }
    gti_pool_each(clear, NULL);
    gti_pool_retire(&notice);
    gti_estate_discard();
    gti_paths_prune();
    gti_usage_clear();
    atomic_store(&gti_pool.refused, 0);
    gti_era_begin();
    atomic_fetch_add(&gti_pool.resets, 1);
    gti_visit_end(&notice);
    gti_stack_shed();
    return GPUTIME_OK;
}

void gti_pool_set_sink(gti_slice_sink sink) {
    atomic_store(&gti_sink, sink);
}

bool gti_pool_has_sink(void) {
    return atomic_load_explicit(&gti_sink, memory_order_relaxed) != NULL;
}
