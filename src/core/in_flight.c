/* Regions between their stop and their result, and the memory that they leave. */
#include "core/timer.h"

enum { LEAST_SWEEP = 16, FEW_CAPTURED = 16 };

_Atomic uint64_t gti_epoch;

static void add_held(gputime_timer *timer, int change) {
    atomic_store_explicit(&gti_details_of(timer)->held, gti_timer_held(timer) + (size_t)change,
                          memory_order_relaxed);
}

static void release(gti_region *region) {
    if (region->ticket.backend->release)
        region->ticket.backend->release(region->state);
}

void gti_region_keep(gputime_timer *timer, gti_region *region) {
    region->next = gti_details_of(timer)->spare;
    gti_details_of(timer)->spare = region;
}

void gti_region_recycle(gputime_timer *timer, gti_region *region) {
    release(region);
    gti_region_keep(timer, region);
}

gti_region *gti_region_reuse(gputime_timer *timer, const gti_backend *backend) {
    gti_region **link = &gti_details_of(timer)->spare;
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
    gti_settle(timer, &region->ticket, &result, notice);
    return true;
}

static void remove_in_flight(gputime_timer *timer, gti_region *before, gti_region *region) {
    gti_details *details = gti_details_of(timer);
    *(before ? &before->next : &details->oldest) = region->next;
    if (details->newest == region)
        details->newest = before;
    region->ticket.account->pending--;
    add_held(timer, -1);
    gti_region_recycle(timer, region);
}

void gti_flight_collect(gputime_timer *timer, bool thorough, gti_notice *notice) {
    const gti_details *details = gti_details_of(timer);
    while (details->oldest && poll_once(timer, details->oldest, thorough, notice))
        remove_in_flight(timer, NULL, details->oldest);
}

static void settle_lost_replays(gputime_timer *timer, gti_ticket *ticket,
                                const gti_result *result) {
    gti_count_drops(timer, ticket->account, &result->failure, result->lost);
    size_t capacity = gti_details_of(timer)->history.capacity;
    uint64_t kept = result->lost < capacity ? result->lost : capacity;
    timer->closed += result->lost - kept;
    while (kept--) {
        ticket->index = timer->closed++;
        gti_keep_drop(timer, ticket, &result->failure);
    }
}

/* Settles each finished replay, or just skips it if `notice` is NULL. Frees those that retire. */
static void drain_replays(gputime_timer *timer, bool thorough, gti_notice *notice) {
    for (gti_region **link = &gti_details_of(timer)->replaying; *link;) {
        gti_region *region = *link;
        gti_result result = {0};
        gti_progress progress = region->ticket.backend->poll(region->state, thorough, &result);
        if (progress == GTI_WAITING) {
            link = &region->next;
        } else if (progress == GTI_RETIRED) {
            *link = region->next;
            add_held(timer, -1);
            gti_region_recycle(timer, region);
        } else if (notice) {
            if (result.lost)
                settle_lost_replays(timer, &region->ticket, &result);
            region->ticket.index = timer->closed++;
            gti_settle(timer, &region->ticket, &result, notice);
        }
    }
}

void gti_flight_sweep(gputime_timer *timer, bool thorough, gti_notice *notice) {
    if (!gti_timer_held(timer))
        return;
    gti_details *details = gti_details_of(timer);
    for (gti_region *before = NULL, *region = details->oldest, *next; region; region = next) {
        next = region->next;
        if (poll_once(timer, region, thorough, notice))
            remove_in_flight(timer, before, region);
        else
            before = region;
    }
    drain_replays(timer, thorough, notice);
    details->sweep_at = 2 * gti_timer_held(timer) + LEAST_SWEEP;
}

/* Sweeping each time the backlog has doubled keeps a stuck region from holding up the others, at
 * about two more polls a region. */
static void collect_cheaply(gputime_timer *timer, gti_notice *notice) {
    gti_details *details = gti_details_of(timer);
    gti_flight_collect(timer, false, notice);
    size_t doubled = 2 * gti_timer_held(timer) + LEAST_SWEEP;
    if (!details->sweep_at || doubled < details->sweep_at)
        details->sweep_at = doubled;
    else if (gti_timer_held(timer) >= details->sweep_at)
        gti_flight_sweep(timer, false, notice);
}

GTI_RARE static void add_replaying(gputime_timer *timer, gti_region *region, gti_notice *notice) {
    /* Each holds much memory, and the last capture's graph has often just gone. */
    drain_replays(timer, false, notice);
    gti_region **link = &gti_details_of(timer)->replaying;
    while (*link)
        link = &(*link)->next;
    *link = region;
    gti_details_of(timer)->has_captured = true;
    gti_no_last(timer, "its last region was captured, and no replay has finished yet");
}

/* Replays get their indices when they are found, so those that have finished must be found before
 * a stop takes its own. With many captured regions that would make every stop slow. */
GTI_RARE static void put_replays_first(gputime_timer *timer, gti_notice *notice) {
    const gti_region *region = gti_details_of(timer)->replaying;
    for (int seen = 0; region && seen < FEW_CAPTURED; seen++)
        region = region->next;
    if (!region)
        drain_replays(timer, false, notice);
}

static void add_in_flight(gputime_timer *timer, gti_region *region) {
    gti_details *details = gti_details_of(timer);
    region->epoch = atomic_load_explicit(&gti_epoch, memory_order_relaxed);
    *(details->newest ? &details->newest->next : &details->oldest) = region;
    details->newest = region;
    region->ticket.account->pending++;
    gti_keep(timer, &region->ticket, (gputime_sample){.status = GPUTIME_PENDING});
}

static void catch_up(gputime_timer *timer, gti_notice *notice) {
    gti_details *details = gti_details_of(timer);
    if (details->fault_reported) {
        details->fault_reported = false;
        details->fault.status = GPUTIME_OK;
    }
    if (gti_timer_held(timer))
        collect_cheaply(timer, notice);
    if (details->replaying)
        put_replays_first(timer, notice);
}

gti_region *gti_flight_add(gputime_timer *timer, gti_region *region, gti_closing closing,
                           gti_notice *notice) {
    catch_up(timer, notice);
    region->next = NULL;
    if (closing == GTI_REPLAYS) {
        add_replaying(timer, region, notice);
    } else {
        region->ticket.index = timer->closed++;
        if (closing == GTI_FINISHED && poll_once(timer, region, false, notice)) {
            release(region);
            return region;
        }
        add_in_flight(timer, region);
    }
    add_held(timer, 1);
    return gti_region_reuse(timer, region->ticket.backend);
}

void gti_flight_discard(gputime_timer *timer) {
    const gti_details *details = gti_details_of(timer);
    while (details->oldest)
        remove_in_flight(timer, NULL, details->oldest);
    drain_replays(timer, false, NULL);
}

void gti_flight_discard_replaying(gputime_timer *timer) {
    gti_details *details = gti_details_of(timer);
    while (details->replaying) {
        gti_region *region = details->replaying;
        details->replaying = region->next;
        add_held(timer, -1);
        gti_region_recycle(timer, region);
    }
}
