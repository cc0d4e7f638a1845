/* The state machine: start and stop. */
#include "core/timer.h"
#include "platform/thread.h"

#include <stdlib.h>

GTI_RARE static gputime_status wrong_state(gputime_timer *timer, const char *call,
                                           const char *needed) {
    static const char *const names[] = {"idle", "recording", "stopped"};
    char what[128];
    (void)snprintf(what, sizeof what, "%s found it %s, and needs it %s", call,
                   names[atomic_load(&timer->state)], needed);
    return gti_timer_misuse(timer, GPUTIME_ERROR_STATE, what);
}

gputime_status gti_need_recording(gputime_timer *timer, const char *call) {
    return wrong_state(timer, call, "recording");
}

static bool may_use(const gputime_timer *timer, const gti_backend *backend) {
    const gti_backend *bound = timer->node ? NULL : timer->account->backend;
    return (timer->apis & backend->api->bit) && (!bound || bound == backend);
}

GTI_RARE static gputime_status wrong_backend(gputime_timer *timer, const gti_backend *backend) {
    char what[160];
    if (timer->apis & backend->api->bit)
        (void)snprintf(what, sizeof what, "it is bound to %s until a reset%s, and cannot take %s",
                       timer->account->backend->name,
                       gti_timer_held(timer) ? " with no captured graphs left" : "", backend->name);
    else
        (void)snprintf(what, sizeof what, "gputime_create did not allow it %s", backend->api->name);
    return gti_timer_misuse(timer, GPUTIME_ERROR_BACKEND, what);
}

static void enter_recording(gputime_timer *timer, gti_fate fate) {
    timer->fate = fate;
    timer->tag = 0;
    timer->work = -1;
    atomic_store_explicit(&timer->state, GTI_RECORDING, memory_order_relaxed);
}

void gti_spoil(gputime_timer *timer, const gti_backend *backend, const gti_failure *failure) {
    /* Work that is only captured does not run, so nothing is missing for it. */
    if (!backend->includes_children || failure->drop == GPUTIME_DROP_CAPTURE)
        return;
    for (; timer; timer = timer->pushed ? timer->parent : NULL) {
        if (timer->fate == GTI_TO_MEASURE && timer->account->backend == backend) {
            timer->fate = GTI_TO_DROP;
            timer->failure = *failure;
        }
    }
}

/* Counts the drop now, and leaves the timer recording so that the stop pairs with this start. */
GTI_RARE static gputime_status refuse(gputime_timer *timer, const gti_backend *backend,
                                      gti_place place, gputime_timer *outer) {
    gti_timer_lock(timer);
    if (timer->node) /* without memory for its own row, the drop goes to the last one */
        gti_timer_select(timer, backend, place.device);
    gti_queue_count_drops(timer, timer->account, &timer->failure, 1);
    gti_release(&timer->lock);
    enter_recording(timer, GTI_ALREADY_DROPPED);
    gti_spoil(outer, backend, &timer->failure);
    return gti_timer_raise(timer, &timer->failure);
}

GTI_RARE static void make_room_in_backlog(gputime_timer *timer) {
    gti_notice notice = {0};
    gti_timer_lock(timer);
    /* A sweep for each refusal would make a long backlog slow to refuse. */
    if (timer->refusals++ % (gti_timer_held(timer) / 64 + 1) == 0)
        gti_queue_sweep(timer, false, &notice);
    else
        gti_queue_collect(timer, false, &notice);
    gti_release(&timer->lock);
    if (gti_timer_held(timer) < timer->max_pending)
        timer->refusals = 0;
    gti_raise_notice(&notice);
}

__attribute__((noinline)) static bool find_memory(gputime_timer *timer,
                                                  const gti_backend *backend) {
    gti_timer_lock(timer);
    if (timer->ready) {
        timer->ready->next = timer->spare;
        timer->spare = timer->ready;
    }
    timer->ready = gti_queue_reuse(timer, backend);
    timer->ready_for = backend;
    gti_release(&timer->lock);
    if (!timer->ready) {
        timer->ready = calloc(1, sizeof(gti_region) + backend->region_size);
        if (!timer->ready)
            return gti_fail_memory(&timer->failure);
        timer->ready->ticket.backend = backend;
    }
    return true;
}

static bool find_account(gputime_timer *timer, const gti_backend *backend, gti_place place) {
    const gti_account *account = timer->account;
    if (account->backend == backend && (!timer->node || account->device == place.device))
        return true;
    gti_timer_lock(timer);
    bool found = gti_timer_select(timer, backend, place.device);
    gti_release(&timer->lock);
    return found || gti_fail_memory(&timer->failure);
}

static void *enclosing_region(gputime_timer *outer, const gti_backend *backend) {
    for (; outer; outer = outer->parent) {
        gti_region *open = atomic_load_explicit(&outer->open, memory_order_relaxed);
        if (open && open->ticket.backend == backend && !gti_timer_forked(outer))
            return open->state;
    }
    return NULL;
}

static bool prepare(gputime_timer *timer, const gputime_stream *stream, gputime_timer *outer,
                    gti_place *place) {
    const gti_backend *backend = timer->ready->ticket.backend;
    gti_request request = {
        .stream = *stream,
        .parent = backend->includes_children ? enclosing_region(outer, backend) : NULL,
        .timeline = timer->node && atomic_load_explicit(&gti_sink, memory_order_relaxed),
    };
    return backend->prepare(timer->ready->state, &request, place, &timer->failure);
}

/* Takes back a start that failed after `prepare`, which must not leave a created timer bound. */
GTI_RARE static void undo_start(gputime_timer *timer, const gti_backend *bound) {
    gti_timer_lock(timer);
    gti_queue_recycle(timer, timer->ready);
    timer->ready = NULL;
    if (!timer->node)
        timer->account->backend = bound;
    gti_release(&timer->lock);
}

gputime_status gti_timer_open(gputime_timer *timer, const gputime_stream *stream,
                              gputime_timer *outer) {
    /* First, because it may call the error handler, which may do anything to this timer. */
    if (gti_timer_held(timer) >= timer->max_pending)
        make_room_in_backlog(timer);
    if (atomic_load_explicit(&timer->state, memory_order_relaxed) == GTI_RECORDING)
        return wrong_state(timer, "start", "idle or stopped");
    const gti_backend *bound = timer->account->backend;
    const gti_backend *backend = bound;
    if (!backend || backend->id != stream->backend || stream->flags || stream->reserved) {
        gti_failure failure;
        backend = gti_backend_of(stream, &failure);
        if (!backend)
            return gti_timer_raise(timer, &failure);
        if (!may_use(timer, backend))
            return wrong_backend(timer, backend);
    }

    gti_place place = {0};
    if (gti_timer_held(timer) >= timer->max_pending) {
        gti_fail(&timer->failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
                 "past the limit of regions in flight (65,536 unless "
                 "gputime_set_max_pending changed it)");
        place.device = backend == bound ? timer->account->device : NULL;
        return refuse(timer, backend, place, outer);
    }
    bool ready = timer->ready && timer->ready_for == backend;
    if (((!ready || gti_timer_forked(timer)) && !find_memory(timer, backend)) ||
        (backend->prepare && !prepare(timer, stream, outer, &place)))
        return refuse(timer, backend, place, outer);

    gti_region *region = timer->ready;
    region->ticket.place = place;
    if (!find_account(timer, backend, place) || !backend->begin(region->state, &timer->failure)) {
        undo_start(timer, bound);
        return refuse(timer, backend, place, outer);
    }
    timer->ready = NULL;
    enter_recording(timer, GTI_TO_MEASURE);
    atomic_store_explicit(&timer->open, region, memory_order_release);
    return GPUTIME_OK;
}

gputime_status gputime_start(gputime_timer *timer, gputime_stream stream) {
    if (!timer)
        return gti_no_timer();
    if (timer->node && gti_pool_is_off() && !gputime_is_recording(timer)) {
        enter_recording(timer, GTI_TO_IGNORE);
        return GPUTIME_OK;
    }
    return gti_timer_open(timer, &stream, NULL);
}

static gti_ticket next_ticket(gputime_timer *timer) {
    return (gti_ticket){.account = timer->account, .index = timer->closed++, .tag = timer->tag};
}

GTI_RARE static void close_lost(gputime_timer *timer) {
    gti_timer_lock(timer);
    gti_region *region = atomic_exchange(&timer->open, NULL);
    if (region)
        gti_queue_recycle(timer, region);
    if (timer->fate == GTI_TO_DROP)
        gti_queue_count_drops(timer, timer->account, &timer->failure, 1);
    gti_ticket ticket = next_ticket(timer);
    gti_queue_keep_drop(timer, &ticket, &timer->failure);
    gti_release(&timer->lock);
}

GTI_RARE static void close_ignored(gputime_timer *timer) {
    gti_timer_lock(timer);
    gti_queue_no_last(timer, "the pool was off during its last region");
    gti_release(&timer->lock);
}

GTI_RARE static void note_use(gputime_timer *timer, const gti_backend *backend) {
    timer->noted = backend;
    atomic_fetch_or(&timer->backends, gti_note_use(backend));
}

/* Takes the result of a finished region without the lock, if there is nothing to record but its
 * duration. The lock and the statistics are most of a host region's cost, and far less in a batch.
 */
static bool stage(gputime_timer *timer, gti_region *region) {
    const gti_backend *backend = region->ticket.backend;
    uint8_t at = atomic_load_explicit(&timer->staged_in, memory_order_relaxed);
    uint8_t waiting = at - atomic_load_explicit(&timer->staged_out, memory_order_acquire);
    uintptr_t needs_more = (uintptr_t)backend->prepare | (uintptr_t)backend->release |
                           timer->history.capacity | (uintptr_t)timer->first_account.next |
                           gti_timer_held(timer) |
                           (uintptr_t)atomic_load_explicit(&gti_sink, memory_order_relaxed);
    if (__builtin_expect(needs_more || timer->work >= 0 || waiting == GTI_STAGED, 0))
        return false;
    gti_result result = {0};
    if (backend->poll(region->state, false, &result) != GTI_MEASURED)
        return false;
    timer->staged_ns[at % GTI_STAGED] = result.duration_ns;
    atomic_store_explicit(&timer->staged_in, (uint8_t)(at + 1), memory_order_release);
    atomic_store_explicit(&timer->open, NULL, memory_order_relaxed);
    timer->ready = region;
    return true;
}

__attribute__((noinline)) static gputime_status hand_over(gputime_timer *timer, gti_region *region,
                                                          gti_closing closing) {
    const gti_backend *backend = region->ticket.backend;
    if (timer->noted != backend)
        note_use(timer, backend);
    if (closing == GTI_FAILED) {
        timer->fate = GTI_TO_DROP;
        close_lost(timer);
        return gti_timer_raise(timer, &timer->failure);
    }

    gti_notice notice;
    notice.failure.status = GPUTIME_OK;
    region->ticket.account = timer->account;
    region->ticket.tag = timer->tag;
    region->ticket.work = timer->work;
    gti_timer_lock(timer);
    atomic_store_explicit(&timer->open, NULL, memory_order_relaxed);
    gti_queue_add(timer, region, closing, &notice);
    timer->ready = gti_queue_reuse(timer, backend);
    gti_release(&timer->lock);
    if (backend->api->tidy)
        backend->api->tidy();
    gti_raise_notice(&notice);
    return GPUTIME_OK;
}

gputime_status gti_timer_close(gputime_timer *timer) {
    if (atomic_load_explicit(&timer->state, memory_order_relaxed) != GTI_RECORDING)
        return gti_need_recording(timer, "stop");
    atomic_store_explicit(&timer->state, GTI_STOPPED, memory_order_relaxed);
    if (gti_timer_forked(timer)) {
        gti_timer_lock(timer);
        gti_release(&timer->lock);
    }
    if (timer->fate != GTI_TO_MEASURE) {
        if (timer->fate == GTI_TO_IGNORE)
            close_ignored(timer);
        else
            close_lost(timer);
        return GPUTIME_OK;
    }

    gti_region *region = atomic_load_explicit(&timer->open, memory_order_relaxed);
    const gti_backend *backend = region->ticket.backend;
    gti_closing closing = backend->end(region->state, &timer->failure);
    if (__builtin_expect(closing == GTI_FINISHED && timer->noted == backend, 1) &&
        stage(timer, region))
        return GPUTIME_OK;
    return hand_over(timer, region, closing);
}

gputime_status gputime_stop(gputime_timer *timer) {
    if (!timer)
        return gti_no_timer();
    if (timer->pushed)
        return gti_timer_misuse(timer, GPUTIME_ERROR_STATE,
                                "stop found it pushed, and only gputime_pop closes it");
    return gti_timer_close(timer);
}

bool gputime_is_recording(gputime_timer *timer) {
    if (!timer)
        gti_no_timer();
    return timer && atomic_load_explicit(&timer->state, memory_order_relaxed) == GTI_RECORDING;
}
