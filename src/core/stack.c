/* A thread's named regions: look-up, push and pop. */
#include "core/threads.h"

#include <stdlib.h>
#include <string.h>

#undef gputime_pop

typedef struct own_state {
    gputime_timer *top;
    gti_thread *thread;
    uint32_t depth;      /* pushes that await their pops */
    unsigned skipped;    /* those inside the top timer that got none of their own */
    unsigned refused_at; /* the outermost of them that was refused, counted from 1; or 0 */
    unsigned pushing;    /* a push may call the program, which must not free the timer in hand */
} own_state;

/* Each look-up of this is a call in a shared library, so it is passed on. */
static _Thread_local own_state this_threads;

static inline own_state *find_own(void) {
    own_state *own = &this_threads;
    __asm__("" : "+r"(own)); /* or the compiler looks it up again after each call */
    return own;
}

static void drop_unclosed(gputime_timer *timer, const char *why) {
    if (timer->fate == GTI_TO_MEASURE)
        gti_timer_doom(timer, &(gti_failure){.status = GPUTIME_ERROR_STATE,
                                             .drop = GPUTIME_DROP_UNCLOSED,
                                             .what = why});
}

static void end_thread(gti_thread_hook *hook) {
    GTI_DEFER_CANCELLATION;
    gti_thread *thread = (gti_thread *)hook;
    *find_own() = (own_state){0};
    /* Newest first, so a region is closed before the one around it. */
    for (gputime_timer *timer = atomic_load(&thread->timers); timer;
         timer = timer->next_of_thread) {
        if (gti_timer_is_recording(timer)) {
            drop_unclosed(timer, "its thread ended while the region was open");
            gti_timer_close(timer);
        }
    }
    gti_names_free(&thread->names);
    gti_pool_leave(thread);
}

GTI_RARE static bool join_pool(own_state *own) {
    gti_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return false;
    thread->hook.finish = end_thread;
    gti_at_thread_end(&thread->hook);
    thread->self = gti_thread_self();
    thread->id = gti_thread_id();
    gti_thread_name(thread->name);
    own->thread = thread; /* first, since joining may call the error handler */
    gti_pool_join(thread);
    return true;
}

static inline void shed_if_due(own_state *own) {
    if (own->thread &&
        own->thread->resets != atomic_load_explicit(&gti_pool.resets, memory_order_relaxed) &&
        !own->pushing)
        gti_pool_shed(own->thread, own->top);
}

void gti_stack_shed(void) {
    shed_if_due(find_own());
}

__attribute__((noinline)) static gputime_timer *
find_or_add(own_state *own, gputime_timer *parent, const char *name, gti_failure *failure) {
    if (!name) {
        gti_fail(failure, GPUTIME_ERROR_ARGUMENT, GPUTIME_DROP_REFUSED, "a region's name is NULL");
        return NULL;
    }
    size_t length = strnlen(name, GTI_MAX_NAME + 1);
    if (length > GTI_MAX_NAME) {
        gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT, GTI_NAME_TOO_LONG);
        return NULL;
    }
    gti_fail_memory(failure);
    if (!own->thread && !join_pool(own))
        return NULL;
    gti_names *names = &own->thread->names;
    gputime_timer *timer = gti_names_find(names, parent, name, length);
    if (timer || !gti_names_reserve(names))
        return timer;
    timer = gti_pool_add_timer(own->thread, parent, name, length, failure);
    if (timer)
        gti_names_add(names, timer);
    return timer;
}

static inline gputime_timer *look_up(own_state *own, gputime_timer *parent, const char *name,
                                     gti_failure *failure) {
    gputime_timer *timer =
        own->thread && name ? gti_names_recall(&own->thread->names, parent, name) : NULL;
    return timer ? timer : find_or_add(own, parent, name, failure);
}

/* Under a refused push there is no right path, so what it holds is refused too. */
static inline gputime_timer *look_up_here(own_state *own, const char *name, gti_failure *failure) {
    shed_if_due(own);
    if (!own->refused_at)
        return look_up(own, own->top, name, failure);
    gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
             "it is inside a push that was refused, past a limit or by mistake");
    return NULL;
}

static gputime_timer *hand_out(gputime_timer *timer) {
    if (timer)
        atomic_store_explicit(&timer->handed_out, true, memory_order_relaxed);
    return timer;
}

static gputime_timer *counted(gputime_timer *timer, const char *name, const gti_failure *failure) {
    if (!timer) {
        atomic_fetch_add(&gti_pool.refused, 1);
        gti_raise_failure(name, failure);
    }
    return hand_out(timer);
}

gputime_timer *gti_pool_timer(gputime_timer *parent, const char *name) {
    gti_failure failure;
    return counted(look_up(find_own(), parent, name, &failure), name, &failure);
}

gputime_timer *gti_pool_get(const char *name) {
    gti_failure failure;
    return counted(look_up_here(find_own(), name, &failure), name, &failure);
}

gputime_timer *gti_pool_current(void) {
    const own_state *own = find_own();
    return own->skipped ? NULL : own->top;
}

gputime_timer *gti_pool_around_skipped(void) {
    const own_state *own = find_own();
    return own->skipped ? own->top : NULL;
}

gputime_timer *gputime_current(void) {
    return hand_out(gti_pool_current());
}

bool gti_pool_is_skipping(void) {
    const own_state *own = find_own();
    return gti_pool_is_off() || (own->skipped && !own->refused_at) ||
           (!own->depth && gti_pool_was_dormant());
}

GTI_RARE static void refuse_push(own_state *own, const gputime_stream *stream,
                                 const gti_failure *failure) {
    own->depth++;
    own->skipped++;
    if (!own->refused_at)
        own->refused_at = own->skipped;
    atomic_fetch_add(&gti_pool.refused, 1);
    const gti_backend *backend = gti_backend_by_id(stream->backend);
    if (backend)
        gti_spoil(own->top, backend, failure);
}

/* A dormant pool counts nothing: no region can be open that the pop would close by mistake. */
static gputime_status skip(own_state *own, const gputime_stream *stream) {
    if (!__atomic_load_n(&gputime_dormant_, __ATOMIC_RELAXED)) {
        own->depth++;
        own->skipped++;
    }
    if (own->top)
        gti_miss_child(own->top, stream);
    return GPUTIME_OK;
}

__attribute__((always_inline)) static inline gputime_status push(own_state *own, const char *name,
                                                                 const gputime_stream *stream) {
    if (gti_pool_is_off())
        return skip(own, stream);
    gti_failure failure;
    gputime_timer *timer = look_up_here(own, name, &failure);
    if (!timer) {
        refuse_push(own, stream, &failure);
        return gti_raise_failure(name, &failure);
    }
    bool was_recording = gti_timer_is_recording(timer);
    own->pushing++;
    gputime_status status = gti_timer_open(timer, stream, own->top);
    own->pushing--;
    if (status != GPUTIME_OK && (was_recording || !gti_timer_is_recording(timer))) {
        gti_fail(&failure, status, GPUTIME_DROP_REFUSED, "a push inside it was refused");
        refuse_push(own, stream, &failure);
        return status;
    }
    timer->pushed = true;
    timer->skipped_outside = own->skipped;
    own->depth++;
    own->skipped = 0;
    own->top = timer;
    return status;
}

static inline gputime_status pop(own_state *own) {
    if (!own->depth)
        return gti_pool_was_dormant() /* its push may be from then */
                   ? GPUTIME_OK
                   : gti_raise(GPUTIME_ERROR_STATE, "pop found no pushed region on this thread");
    own->depth--;
    if (own->skipped) {
        if (own->skipped-- == own->refused_at)
            own->refused_at = 0;
        return GPUTIME_OK;
    }
    gputime_timer *timer = own->top;
    own->top = timer->parent;
    own->skipped = timer->skipped_outside;
    timer->pushed = false;
    return gti_timer_close(timer);
}

gputime_status gti_pool_push(const char *name, const gputime_stream *stream) {
    return push(find_own(), name, stream);
}

gputime_status gputime_pop(void) {
    return pop(find_own());
}

/* A scope is its thread and its depth; or 0 if it opened while the pool was dormant. */
static uint64_t scope_at(const own_state *own) {
    return (uint64_t)((uintptr_t)own / 16) << 32 | own->depth;
}

uint64_t gti_pool_open_scope(const char *name, const gputime_stream *stream) {
    own_state *own = find_own();
    push(own, name, stream);
    return own->depth ? scope_at(own) : 0;
}

/* Drops what was left open inside a scope. Whether its own region is then the innermost. */
GTI_RARE static bool unwind_to(own_state *own, uint64_t scope) {
    static const char *const left_open = "a scope around it ended while the region was open";
    uint32_t depth = (uint32_t)scope;
    if (scope && (scope >> 32 != scope_at(own) >> 32 || own->depth < depth)) {
        gti_raise(GPUTIME_ERROR_STATE,
                  "a scope ended on another thread, or after a pop had closed its region");
        return false;
    }
    while (own->depth > depth) {
        gputime_timer *timer = gti_pool_current();
        if (timer) {
            drop_unclosed(timer, left_open);
            gti_timer_raise(timer, &(gti_failure){.status = GPUTIME_ERROR_STATE,
                                                  .drop = GPUTIME_DROP_UNCLOSED,
                                                  .what = left_open});
        }
        if (own->depth > depth) /* the error handler may have popped it */
            pop(own);
    }
    return scope && own->depth == depth;
}

void gputime_close_scope_(uint64_t scope) {
    own_state *own = find_own();
    if (scope == scope_at(own) || unwind_to(own, scope))
        pop(own);
}
