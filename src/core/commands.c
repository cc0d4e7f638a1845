/* What a program adds to a region: commands, work, a tag, and waiters. */
#include "core/commands.h"

#include "core/timer.h"

#include <math.h>
#include <string.h>

/* The timer whose open region takes a command, or NULL. */
static gputime_timer *collector(gputime_timer *timer, uint32_t backend_id) {
    for (; timer; timer = timer->pushed ? timer->parent : NULL) {
        gti_region *open = atomic_load_explicit(&timer->open, memory_order_relaxed);
        if (open && open->ticket.backend->id == backend_id)
            return timer->fate == GTI_TO_MEASURE && !gti_timer_forked(timer) ? timer : NULL;
    }
    return NULL;
}

static gputime_status lose_command(gputime_timer *timer, const gti_failure *failure) {
    if (failure->drop != GPUTIME_DROP_NONE) {
        timer->fate = GTI_TO_DROP;
        timer->failure = *failure;
        gti_spoil(timer, timer->account->backend, failure);
    }
    return gti_timer_raise(timer, failure);
}

void *gti_timer_next_slot(gputime_timer *timer, uint32_t backend_id) {
    timer = collector(timer, backend_id);
    if (!timer)
        return NULL;
    gti_region *open = atomic_load_explicit(&timer->open, memory_order_relaxed);
    gti_failure failure;
    void *slot = open->ticket.backend->next_slot(open->state, &failure);
    if (!slot)
        lose_command(timer, &failure);
    return slot;
}

/* GPUTIME_OK with a NULL timer means that the pool is off, so that there is no current one. */
static gputime_status check_open(gputime_timer *timer, const char *call) {
    if (!timer)
        return gti_pool_is_off() ? GPUTIME_OK : gti_no_timer();
    return gputime_is_recording(timer) ? GPUTIME_OK : gti_need_recording(timer, call);
}

gputime_status gti_timer_adopt(gputime_timer *timer, uint32_t backend_id, void *handle) {
    gputime_status status = check_open(timer, "adding an event");
    if (status != GPUTIME_OK || !timer)
        return status;
    if (!handle)
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT, "the event is NULL");
    timer = collector(timer, backend_id);
    if (!timer)
        return GPUTIME_OK;
    gti_region *open = atomic_load_explicit(&timer->open, memory_order_relaxed);
    gti_failure failure;
    if (!open->ticket.backend->adopt(open->state, handle, &failure))
        return lose_command(timer, &failure);
    return GPUTIME_OK;
}

gputime_status gputime_set_tag(gputime_timer *timer, uint64_t tag) {
    gputime_status status = check_open(timer, "setting a tag");
    if (status == GPUTIME_OK && timer)
        timer->tag = tag;
    return status;
}

static gputime_status set_unit(gputime_timer *timer, const char *unit) {
    if (timer->unit[0])
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT, "its work has another unit already");
    size_t length = strnlen(unit, GTI_UNIT_SIZE);
    if (length == GTI_UNIT_SIZE)
        return gti_timer_misuse(timer, GPUTIME_ERROR_LIMIT, "past the limit of 31 bytes in a unit");
    gti_timer_lock(timer);
    memcpy(timer->unit, unit, length + 1);
    gti_release(&timer->lock);
    return GPUTIME_OK;
}

gputime_status gputime_add_work(gputime_timer *timer, double amount, const char *unit) {
    gputime_status status = check_open(timer, "adding work");
    if (status != GPUTIME_OK || !timer)
        return status;
    if (!(amount >= 0) || !isfinite(amount) || !unit || !unit[0])
        return gti_timer_misuse(timer, GPUTIME_ERROR_ARGUMENT,
                                "work needs a unit, and an amount that is finite and not negative");
    if (strcmp(timer->unit, unit) != 0)
        status = set_unit(timer, unit);
    if (status == GPUTIME_OK)
        timer->work = timer->work < 0 ? amount : timer->work + amount;
    return status;
}

/* Hold the lock. */
static bool order_after(gputime_timer *timer, gputime_stream waiter, const gti_backend *theirs,
                        gti_failure *failure) {
    const gti_backend *ours = timer->account->backend;
    if (ours && ours->api->bit != theirs->api->bit)
        return gti_fail(failure, GPUTIME_ERROR_BACKEND, GPUTIME_DROP_NONE,
                        "only a stream of its own API can wait for it");
    if (timer->has_captured) /* a finished replay would pass for the last stop */
        return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_NONE,
                        "it has captured regions, whose replays leave no stop to wait for");
    gti_region *last = timer->newest;
    if (last && last->ticket.index + 1 == timer->closed && timer->last_order < timer->closed) {
        if (!last->ticket.backend->order_after)
            return gti_fail(failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_NONE,
                            "its backend leaves no mark that a stream could wait for");
        return last->ticket.backend->order_after(last->state, waiter, failure);
    }
    if (timer->last_measured || timer->last_failure.drop == GPUTIME_DROP_EMPTY)
        return true; /* the device is past it already */
    return gti_fail(failure, GPUTIME_ERROR_NO_RESULT, GPUTIME_DROP_NONE,
                    "there is no last stop to wait for: none yet, or it was dropped");
}

gputime_status gputime_order_after(gputime_timer *timer, gputime_stream waiter) {
    if (!timer)
        return gti_no_timer();
    gti_failure failure;
    const gti_backend *theirs = gti_backend_of(&waiter, &failure);
    gti_timer_lock(timer);
    bool ordered = theirs && order_after(timer, waiter, theirs, &failure);
    gti_release(&timer->lock);
    if (ordered)
        return GPUTIME_OK;
    failure.drop = GPUTIME_DROP_NONE;
    return gti_timer_raise(timer, &failure);
}

void gti_timer_record(gputime_timer *timer, const gti_backend *backend, gti_place place,
                      const gti_result *result, double work, const char *unit, bool corrected) {
    if (!timer || (timer->node && gti_pool_is_off()))
        return;
    bool has_work = unit && (strcmp(timer->unit, unit) == 0 || set_unit(timer, unit) == GPUTIME_OK);
    gti_result no_room = {0};
    gti_notice notice;
    notice.failure.status = GPUTIME_OK;
    gti_timer_lock(timer);
    gti_account *current = timer->account;
    if (!gti_timer_select(timer, backend, place.device)) {
        gti_fail_memory(&no_room.failure);
        result = &no_room;
    }
    gti_ticket ticket = {.backend = backend,
                         .account = timer->account,
                         .place = place,
                         .index = timer->closed++,
                         .work = has_work ? work : -1};
    gti_tally *tally = &timer->account->tally;
    uint64_t before = tally->count;
    gti_queue_settle(timer, &ticket, result, &notice);
    tally->corrected += corrected && tally->count > before;
    if (atomic_load_explicit(&timer->state, memory_order_relaxed) == GTI_RECORDING)
        timer->account = current; /* the open region's */
    gti_release(&timer->lock);
    gti_raise_notice(&notice);
}
