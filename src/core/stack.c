/* A thread's named regions: look-up, push and pop. */
#include "core/threads.h"
#include "platform/lock.h"

#include <stdlib.h>
#include <string.h>

#undef gputime_pop

_Atomic gti_switch gti_pool_switch;
int gputime_dormant_;
static atomic_bool was_dormant;

static _Thread_local struct {
    gti_thread *thread;
    gputime_timer *current;
    unsigned skipped;    /* pushes inside `current` that got no timer, and still need their pops */
    unsigned refused_at; /* the outermost of them that was refused, counted from 1; or 0 */
} own;

static void set_switch(bool on, bool dormant) {
    if (dormant)
        atomic_store(&was_dormant, true);
    __atomic_store_n(&gputime_dormant_, dormant, __ATOMIC_SEQ_CST);
    atomic_store(&gti_pool_switch, on ? GTI_SWITCH_ON : GTI_SWITCH_OFF);
}

static void (*_Atomic on_driver_started)(void);

void gti_pool_driver_started(void) {
    void (*hook)(void) = atomic_load(&on_driver_started);
    if (hook)
        hook();
}

void gti_pool_open(bool enabled, void (*driver_started)(void)) {
    atomic_store(&on_driver_started, driver_started);
    set_switch(enabled, !enabled);
}

bool gti_pool_is_open(void) {
    return atomic_load_explicit(&gti_pool_switch, memory_order_acquire) != GTI_SWITCH_UNREAD;
}

void gti_pool_set_enabled(bool enabled) {
    if (enabled != gti_pool_is_off())
        return;
    gti_pool_catch_up();
    set_switch(enabled, false);
}

bool gti_pool_is_enabled(void) {
    return !gti_pool_is_off();
}

/* Newest first, so a region is closed before the one around it. */
static void drop_open_regions(gti_thread *thread) {
    for (gputime_timer *timer = thread->timers; timer; timer = timer->next_of_thread) {
        if (!gputime_is_recording(timer))
            continue;
        if (timer->fate == GTI_TO_MEASURE) {
            timer->fate = GTI_TO_DROP;
            gti_fail(&timer->failure, GPUTIME_ERROR_STATE, GPUTIME_DROP_UNCLOSED,
                     "its thread ended while the region was open");
        }
        gti_timer_close(timer);
    }
}

static void end_thread(gti_thread_hook *hook) {
    gti_thread *thread = (gti_thread *)hook;
    memset(&own, 0, sizeof own);
    drop_open_regions(thread);
    gti_names_free(&thread->names);
    gti_pool_leave(thread);
}

GTI_RARE static bool join_pool(void) {
    gti_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return false;
    thread->hook.finish = end_thread;
    if (!gti_at_thread_end(&thread->hook)) {
        free(thread);
        return false;
    }
    thread->self = gti_thread_self();
    thread->id = gti_thread_id();
    gti_thread_name(thread->name);
    own.thread = thread; /* first, since joining may call the error handler */
    gti_pool_join(thread);
    return true;
}

__attribute__((noinline)) static gputime_timer *find_or_add(gputime_timer *parent, const char *name,
                                                            gti_failure *failure) {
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
    if (!own.thread && !join_pool())
        return NULL;
    gti_names *names = &own.thread->names;
    gputime_timer *timer = gti_names_find(names, parent, name, length);
    if (timer || !gti_names_reserve(names))
        return timer;
    timer = gti_pool_add_timer(own.thread, parent, name, length, failure);
    if (timer)
        gti_names_add(names, timer);
    return timer;
}

static inline gputime_timer *look_up(gputime_timer *parent, const char *name,
                                     gti_failure *failure) {
    gputime_timer *timer =
        own.thread && name ? gti_names_recall(&own.thread->names, parent, name) : NULL;
    return timer ? timer : find_or_add(parent, name, failure);
}

/* Under a refused push there is no right path, so what it holds is refused too. */
static gputime_timer *look_up_here(const char *name, gti_failure *failure) {
    if (!own.refused_at)
        return look_up(own.current, name, failure);
    gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
             "it is inside a push that was refused, past a limit or by mistake");
    return NULL;
}

static void count_refusal(void) {
    gti_acquire(&gti_pool.lock);
    gti_pool.paths.refused++;
    gti_release(&gti_pool.lock);
}

static gputime_timer *counted(gputime_timer *timer, const char *name, const gti_failure *failure) {
    if (!timer) {
        count_refusal();
        gti_raise_failure(name, failure);
    }
    return timer;
}

gputime_timer *gti_pool_timer(gputime_timer *parent, const char *name) {
    gti_failure failure;
    return counted(look_up(parent, name, &failure), name, &failure);
}

gputime_timer *gti_pool_get(const char *name) {
    gti_failure failure;
    return counted(look_up_here(name, &failure), name, &failure);
}

gputime_timer *gputime_current(void) {
    return own.skipped ? NULL : own.current;
}

GTI_RARE static void refuse_push(const gputime_stream *stream, const gti_failure *failure) {
    own.skipped++;
    if (!own.refused_at)
        own.refused_at = own.skipped;
    count_refusal();
    const gti_backend *backend = gti_backend_by_id(stream->backend);
    if (backend)
        gti_spoil(own.current, backend, failure);
}

/* A dormant pool counts nothing: no region can be open that the pop would close by mistake. */
static gputime_status skip(void) {
    own.skipped += !__atomic_load_n(&gputime_dormant_, __ATOMIC_RELAXED);
    return GPUTIME_OK;
}

static gputime_status push(const char *name, const gputime_stream *stream) {
    gti_failure failure;
    gputime_timer *timer = look_up_here(name, &failure);
    if (!timer) {
        refuse_push(stream, &failure);
        return gti_raise_failure(name, &failure);
    }
    bool was_recording = atomic_load_explicit(&timer->state, memory_order_relaxed) == GTI_RECORDING;
    gputime_status status = gti_timer_open(timer, stream, own.current);
    if (status != GPUTIME_OK && (was_recording || !gputime_is_recording(timer))) {
        gti_fail(&failure, status, GPUTIME_DROP_REFUSED, "a push inside it was refused");
        refuse_push(stream, &failure);
        return status;
    }
    timer->pushed = true;
    timer->skipped_outside = own.skipped;
    own.skipped = 0;
    own.current = timer;
    return status;
}

gputime_status gti_pool_push(const char *name, const gputime_stream *stream) {
    return gti_pool_is_off() ? skip() : push(name, stream);
}

gputime_status gputime_pop(void) {
    if (own.skipped) {
        if (own.skipped-- == own.refused_at)
            own.refused_at = 0;
        return GPUTIME_OK;
    }
    gputime_timer *timer = own.current;
    if (!timer && atomic_load(&was_dormant)) /* its push may be from then */
        return GPUTIME_OK;
    if (!timer)
        return gti_raise(GPUTIME_ERROR_STATE, "pop found no pushed region on this thread");
    own.current = timer->parent;
    own.skipped = timer->skipped_outside;
    timer->pushed = false;
    return gti_timer_close(timer);
}
