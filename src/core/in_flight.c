/* Regions in flight, and their way into the statistics. */
#include "core/threads.h"
#include "platform/clock.h"
#include "platform/lock.h"

enum { LEAST_SWEEP = 16, FEW_CAPTURED = 16 };

_Atomic uint64_t gti_epoch;

static void add_held(gputime_timer *timer, int change) {
    atomic_store_explicit(&timer->held, gti_timer_held(timer) + (size_t)change,
                          memory_order_relaxed);
}

static void keep(gputime_timer *timer, const gti_ticket *ticket, gputime_sample sample) {
    sample.index = ticket->index;
    sample.tag = ticket->tag;
    gti_history_put(&timer->history, &sample);
}

static bool becomes_last(gputime_timer *timer, uint64_t index, bool measured) {
    if (index < timer->last_order)
        return false;
    timer->last_order = index + 1;
    timer->last_measured = measured;
    return true;
}

void gti_queue_no_last(gputime_timer *timer, const char *why) {
    timer->last_order = timer->closed;
    timer->last_measured = false;
    gti_fail(&timer->last_failure, GPUTIME_ERROR_NO_RESULT, GPUTIME_DROP_NONE, why);
}

void gti_queue_count_drops(gputime_timer *timer, gti_account *account, const gti_failure *failure,
                           uint64_t count) {
    gti_tally_drop(&account->tally, failure->drop, count);
    if (failure->drop == GPUTIME_DROP_DEVICE_FAULT) {
        timer->fault = *failure;
        timer->fault_reported = false;
    }
}

void gti_queue_keep_drop(gputime_timer *timer, const gti_ticket *ticket,
                         const gti_failure *failure) {
    if (becomes_last(timer, ticket->index, false))
        timer->last_failure = *failure;
    gputime_status status = failure->status ? failure->status : GPUTIME_ERROR_NO_RESULT;
    if (timer->history.capacity)
        keep(timer, ticket, (gputime_sample){.status = status, .drop = failure->drop});
}

GTI_RARE static void settle_drop(gputime_timer *timer, const gti_ticket *ticket,
                                 const gti_failure *failure, gti_notice *notice) {
    gti_queue_count_drops(timer, ticket->account, failure, 1);
    gti_queue_keep_drop(timer, ticket, failure);
    gti_timer_notice(timer, failure, notice);
}

void gti_queue_settle(gputime_timer *timer, const gti_ticket *ticket, const gti_result *result,
                      gti_notice *notice) {
    gti_account *account = ticket->account;
    gti_tally *tally = &account->tally;
    uint64_t duration_ns = result->duration_ns;
    if (result->failure.drop) {
        settle_drop(timer, ticket, &result->failure, notice);
        return;
    }
    if (!gti_tally_add(tally, duration_ns)) {
        gti_failure failure;
        gti_fail_memory(&failure);
        settle_drop(timer, ticket, &failure, notice);
        return;
    }
    if (tally->count == 1 || ticket->index < account->first_index) {
        account->first_index = ticket->index;
        tally->first_ns = duration_ns;
        tally->first_at = gti_now();
    }
    if (ticket->work >= 0)
        gti_tally_add_work(tally, ticket->work, timer->unit, duration_ns);
    account->stream = gti_join_streams(account->stream, ticket->place.stream);
    if (becomes_last(timer, ticket->index, true))
        timer->last_ns = duration_ns;
    if (timer->history.capacity)
        keep(timer, ticket, (gputime_sample){.duration_ns = duration_ns});
    gti_slice_sink sink = atomic_load_explicit(&gti_sink, memory_order_acquire);
    if (sink && timer->node && result->end_ns)
        gti_pool_emit(timer, ticket, result, sink);
}

void gti_queue_count_staged(gputime_timer *timer) {
    uint8_t end = atomic_load_explicit(&timer->staged_in, memory_order_acquire);
    gti_tally *tally = &timer->account->tally;
    gti_notice notice;
    notice.failure.status = GPUTIME_OK;
    for (uint8_t at = atomic_load_explicit(&timer->staged_out, memory_order_relaxed); at != end;) {
        uint64_t duration_ns = timer->staged_ns[at++ % GTI_STAGED];
        uint64_t index = timer->closed++;
        bool first_or_last = !tally->count || at == end;
        if (first_or_last || !gti_tally_add(tally, duration_ns))
            gti_queue_settle(timer,
                             &(gti_ticket){.account = timer->account, .index = index, .work = -1},
                             &(gti_result){.duration_ns = duration_ns}, &notice);
    }
    timer->staged_lost |= notice.failure.status != GPUTIME_OK;
    atomic_store_explicit(&timer->staged_out, end, memory_order_release);
}

static void notice_staged_loss(gputime_timer *timer, gti_notice *notice) {
    if (timer->staged_lost) {
        gti_failure failure;
        gti_fail_memory(&failure);
        gti_timer_notice(timer, &failure, notice);
        timer->staged_lost = false;
    }
}

void gti_queue_recycle(gputime_timer *timer, gti_region *region) {
    if (region->ticket.backend->release)
        region->ticket.backend->release(region->state);
    region->next = timer->spare;
    timer->spare = region;
}

gti_region *gti_queue_reuse(gputime_timer *timer, const gti_backend *backend) {
    gti_region **link = &timer->spare;
    while (*link && (*link)->ticket.backend != backend)
        link = &(*link)->next;
    gti_region *region = *link;
    if (region)
        *link = region->next;
    return region;
}

/* Whether the region had its result. */
static inline bool poll_once(gputime_timer *timer, gti_region *region, bool thorough,
                             gti_notice *notice) {
    gti_result result = {0};
    if (region->ticket.backend->poll(region->state, thorough, &result) == GTI_WAITING)
        return false;
    gti_queue_settle(timer, &region->ticket, &result, notice);
    return true;
}

static void remove_in_flight(gputime_timer *timer, gti_region *before, gti_region *region) {
    *(before ? &before->next : &timer->oldest) = region->next;
    if (timer->newest == region)
        timer->newest = before;
    region->ticket.account->pending--;
    add_held(timer, -1);
    gti_queue_recycle(timer, region);
}

void gti_queue_collect(gputime_timer *timer, bool thorough, gti_notice *notice) {
    while (timer->oldest && poll_once(timer, timer->oldest, thorough, notice))
        remove_in_flight(timer, NULL, timer->oldest);
}

static void settle_lost_replays(gputime_timer *timer, gti_ticket *ticket,
                                const gti_result *result) {
    gti_queue_count_drops(timer, ticket->account, &result->failure, result->lost);
    uint64_t kept = result->lost < timer->history.capacity ? result->lost : timer->history.capacity;
    timer->closed += result->lost - kept;
    while (kept--) {
        ticket->index = timer->closed++;
        gti_queue_keep_drop(timer, ticket, &result->failure);
    }
}

/* Settles each finished replay, or just skips it if `notice` is NULL. Frees those that retire. */
static void drain_replays(gputime_timer *timer, bool thorough, gti_notice *notice) {
    for (gti_region **link = &timer->replaying; *link;) {
        gti_region *region = *link;
        gti_result result = {0};
        gti_progress progress = region->ticket.backend->poll(region->state, thorough, &result);
        if (progress == GTI_WAITING) {
            link = &region->next;
        } else if (progress == GTI_RETIRED) {
            *link = region->next;
            add_held(timer, -1);
            gti_queue_recycle(timer, region);
        } else if (notice) {
            if (result.lost)
                settle_lost_replays(timer, &region->ticket, &result);
            region->ticket.index = timer->closed++;
            gti_queue_settle(timer, &region->ticket, &result, notice);
        }
    }
}

void gti_queue_sweep(gputime_timer *timer, bool thorough, gti_notice *notice) {
    notice_staged_loss(timer, notice);
    for (gti_region *before = NULL, *region = timer->oldest, *next; region; region = next) {
        next = region->next;
        if (poll_once(timer, region, thorough, notice))
            remove_in_flight(timer, before, region);
        else
            before = region;
    }
    drain_replays(timer, thorough, notice);
    timer->sweep_at = 2 * gti_timer_held(timer) + LEAST_SWEEP;
}

/* Sweeping each time the backlog has doubled keeps a stuck region from holding up the others, at
 * about two more polls a region. */
static void collect_cheaply(gputime_timer *timer, gti_notice *notice) {
    gti_queue_collect(timer, false, notice);
    size_t doubled = 2 * gti_timer_held(timer) + LEAST_SWEEP;
    if (!timer->sweep_at || doubled < timer->sweep_at)
        timer->sweep_at = doubled;
    else if (gti_timer_held(timer) >= timer->sweep_at)
        gti_queue_sweep(timer, false, notice);
}

GTI_RARE static void add_replaying(gputime_timer *timer, gti_region *region, gti_notice *notice) {
    /* Each holds much memory, and the last capture's graph has often just gone. */
    drain_replays(timer, false, notice);
    gti_region **link = &timer->replaying;
    while (*link)
        link = &(*link)->next;
    *link = region;
    timer->has_captured = true;
    gti_queue_no_last(timer, "its last region was captured, and no replay has finished yet");
}

/* Replays get their indices when they are found, so those that have finished must be found before
 * a stop takes its own. With many captured regions that would make every stop slow. */
GTI_RARE static void put_replays_first(gputime_timer *timer, gti_notice *notice) {
    const gti_region *region = timer->replaying;
    for (int seen = 0; region && seen < FEW_CAPTURED; seen++)
        region = region->next;
    if (!region)
        drain_replays(timer, false, notice);
}

void gti_queue_add(gputime_timer *timer, gti_region *region, gti_closing closing,
                   gti_notice *notice) {
    notice_staged_loss(timer, notice);
    if (timer->fault_reported) {
        timer->fault_reported = false;
        timer->fault.status = GPUTIME_OK;
    }
    if (gti_timer_held(timer))
        collect_cheaply(timer, notice);
    region->next = NULL;
    if (closing == GTI_REPLAYS) {
        add_replaying(timer, region, notice);
        add_held(timer, 1);
        return;
    }
    if (timer->replaying)
        put_replays_first(timer, notice);
    region->ticket.index = timer->closed++;
    if (closing == GTI_FINISHED && poll_once(timer, region, false, notice)) {
        gti_queue_recycle(timer, region);
        return;
    }
    region->epoch = atomic_load_explicit(&gti_epoch, memory_order_relaxed);
    *(timer->newest ? &timer->newest->next : &timer->oldest) = region;
    timer->newest = region;
    region->ticket.account->pending++;
    add_held(timer, 1);
    if (timer->history.capacity)
        keep(timer, &region->ticket, (gputime_sample){.status = GPUTIME_PENDING});
}

void gti_queue_discard(gputime_timer *timer) {
    while (timer->oldest)
        remove_in_flight(timer, NULL, timer->oldest);
    drain_replays(timer, false, NULL);
}

void gti_queue_discard_replaying(gputime_timer *timer) {
    while (timer->replaying) {
        gti_region *region = timer->replaying;
        timer->replaying = region->next;
        add_held(timer, -1);
        gti_queue_recycle(timer, region);
    }
}

/* The parent's regions cannot be polled or freed without its driver, and another of its threads
 * may have been changing the lists. So they are only counted. */
void gti_queue_forget_parent(gputime_timer *timer) {
    static const gti_failure forked = {.status = GPUTIME_ERROR_UNAVAILABLE,
                                       .drop = GPUTIME_DROP_FORK,
                                       .what = "the region was in flight when the process forked"};
    atomic_store_explicit(&timer->generation, gti_generation, memory_order_relaxed);
    gti_account *account = &timer->first_account;
    do {
        gti_queue_count_drops(timer, account, &forked, account->pending);
        account->pending = 0;
    } while ((account = account->next));
    for (size_t i = 0; i < timer->history.capacity; i++) {
        gputime_sample *sample = &timer->history.samples[i];
        if (sample->status == GPUTIME_PENDING) {
            sample->status = forked.status;
            sample->drop = forked.drop;
        }
    }
    if (timer->last_order < timer->closed && becomes_last(timer, timer->closed - 1, false))
        timer->last_failure = forked;

    gti_region *open = atomic_load(&timer->open);
    if (open && timer->thread && timer->thread->self != gti_forker) {
        atomic_store(&timer->open, NULL); /* its thread is not here to close it */
        gti_queue_count_drops(timer, timer->account, &forked, 1);
    } else if (open && !open->ticket.backend->survives_fork) {
        atomic_store(&timer->open, NULL);
        timer->fate = GTI_TO_DROP;
        timer->failure = forked;
    }
    timer->oldest = timer->newest = timer->replaying = timer->spare = timer->ready = NULL;
    atomic_store(&timer->held, 0);
}

void gti_timer_lock_last(gputime_timer *timer) {
    gti_acquire_last(&timer->lock);
    gti_timer_catch_up(timer);
}
