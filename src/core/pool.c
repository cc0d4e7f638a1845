/* The pool's threads and paths. */
#include "core/threads.h"
#include "platform/lock.h"

#include <stdlib.h>

gti_pool_state gti_pool = {.lock.level = GTI_LEVEL_POOL};
_Atomic(gti_slice_sink) gti_sink;
static _Atomic(gti_collector) collector;

static void link_thread(gti_thread **list, gti_thread *thread) {
    thread->next = *list;
    thread->link = list;
    if (thread->next)
        thread->next->link = &thread->next;
    *list = thread;
}

static void unlink_thread(gti_thread *thread) {
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
}

/* Moves the results of an ended thread's finished timers to the pool, and frees those. */
static void retire(gti_thread *thread) {
    for (gputime_timer **link = &thread->timers; *link;) {
        gputime_timer *timer = *link;
        gti_timer_lock(timer);
        bool finished = !gti_timer_held(timer) && gti_timer_pour(timer, timer->node, true);
        gti_release(&timer->lock);
        if (finished) {
            *link = timer->next_of_thread;
            gti_timer_free(timer);
        } else {
            link = &timer->next_of_thread;
        }
    }
    if (!thread->timers) {
        unlink_thread(thread);
        gti_pool.ended_count--;
        free(thread);
    }
}

void gti_pool_retire(gti_notice *notice) {
    for (gti_thread *thread = gti_pool.ended, *next; thread; thread = next) {
        next = thread->next;
        for (gputime_timer *timer = thread->timers; timer; timer = timer->next_of_thread) {
            gti_timer_lock(timer);
            gti_queue_sweep(timer, false, notice);
            gti_release(&timer->lock);
        }
        retire(thread);
    }
    gti_pool.sweep_at = 2 * gti_pool.ended_count + 8;
}

/* An ending thread may not poll, so new threads collect what ended ones left in flight. */
void gti_pool_join(gti_thread *thread) {
    gti_notice notice = {0};
    gti_acquire(&gti_pool.lock);
    link_thread(&gti_pool.running, thread);
    if (gti_pool.ended_count >= gti_pool.sweep_at)
        gti_pool_retire(&notice);
    gti_release(&gti_pool.lock);
    gti_raise_notice(&notice);
}

void gti_pool_leave(gti_thread *thread) {
    gti_acquire(&gti_pool.lock);
    unlink_thread(thread);
    link_thread(&gti_pool.ended, thread);
    gti_pool.ended_count++;
    retire(thread);
    gti_release(&gti_pool.lock);
}

static gti_node *find_path(gti_node *parent, const char *name, size_t length,
                           gti_failure *failure) {
    gti_node *node = gti_tree_find(&gti_pool.paths, parent, name, length);
    if (!node && gti_pool.paths.count >= GTI_MAX_REGIONS) {
        gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
                 "past the limit of 100,000 distinct regions");
        return NULL;
    }
    return node ? node : gti_tree_add(&gti_pool.paths, parent, name, length);
}

gputime_timer *gti_pool_add_timer(gti_thread *thread, gputime_timer *parent, const char *name,
                                  size_t length, gti_failure *failure) {
    if (parent && parent->node->depth >= GTI_MAX_DEPTH) {
        gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
                 "past the limit of 128 levels of nesting");
        return NULL;
    }
    gti_fail_memory(failure);
    gti_acquire(&gti_pool.lock);
    gti_node *node = find_path(parent ? parent->node : NULL, name, length, failure);
    gputime_timer *timer = node ? gti_timer_new(~0U) : NULL;
    if (timer) {
        timer->node = node;
        if (length < sizeof timer->short_name)
            memcpy(timer->short_name, name, length);
        timer->parent = parent;
        timer->thread = thread;
        timer->next_of_thread = thread->timers;
        thread->timers = timer;
    }
    gti_release(&gti_pool.lock);
    return timer;
}

void gti_pool_each(gti_timer_visit visit, void *context) {
    gti_thread *const lists[] = {gti_pool.ended, gti_pool.running};
    for (size_t i = 0; i < 2; i++) {
        for (gti_thread *thread = lists[i]; thread; thread = thread->next) {
            for (gputime_timer *timer = thread->timers; timer; timer = timer->next_of_thread) {
                gti_timer_lock(timer);
                visit(timer, context);
                gti_release(&timer->lock);
            }
        }
    }
}

static void visit_all(void *unused, gti_timer_visit visit, void *context) {
    (void)unused;
    gti_acquire_last(&gti_pool.lock);
    gti_pool_each(visit, context);
    gti_release(&gti_pool.lock);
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
}

gputime_status gputime_reset_all(void) {
    gti_notice notice = {0};
    gti_pool_catch_up();
    gti_acquire_last(&gti_pool.lock);
    gti_pool_each(clear, NULL);
    gti_pool_retire(&notice);
    for (uint32_t id = 0; id < gti_pool.paths.count; id++)
        gti_node_clear(gti_pool.paths.nodes[id]);
    gti_pool.paths.refused = 0;
    gti_release(&gti_pool.lock);
    gti_trim();
    return GPUTIME_OK;
}

void gti_pool_set_sink(gti_slice_sink sink) {
    atomic_store(&gti_sink, sink);
}

bool gti_pool_has_sink(void) {
    return atomic_load_explicit(&gti_sink, memory_order_relaxed) != NULL;
}

void gti_pool_emit(const gputime_timer *timer, const gti_ticket *ticket, const gti_result *result,
                   gti_slice_sink sink) {
    sink(&(gti_slice){.node = timer->node,
                      .backend = ticket->backend,
                      .place = ticket->place,
                      .thread_id = timer->thread->id,
                      .thread_name = timer->thread->name,
                      .result = result});
}
