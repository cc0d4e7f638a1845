#include "core/attribution.h"
#include "core/stack.h"
#include "platform/clock.h"

/* A path's sure calls, for each sure call of its parent. */
enum { WARM_UP = 16 };

_Atomic uint32_t gti_skips_per_draw;

static uint32_t now_s(void) {
    return (uint32_t)(gti_now() / 1000000000);
}

static uint32_t sure_calls(const gti_node *path) {
    return path ? atomic_load_explicit(&path->sure_calls, memory_order_relaxed) : 0;
}

static bool claim_first_call(gti_node *path) {
    if (sure_calls(path))
        return false;
    atomic_store(&path->first_call_s, now_s());
    atomic_fetch_add(&path->sure_calls, 1);
    return true;
}

/* Skipping a rare region, such as an epoch, would save nothing and hide its steps for hours. */
static bool is_rare(gti_node *path) {
    if (atomic_load_explicit(&path->is_frequent, memory_order_relaxed))
        return false;
    uint32_t first_s = atomic_load(&path->first_call_s);
    if (sure_calls(path) < now_s() - first_s)
        return true;
    atomic_store(&path->is_frequent, true);
    return false;
}

static bool is_warming_up(const gti_node *path) {
    uint64_t outer = sure_calls(path->parent);
    return sure_calls(path) < WARM_UP * (outer ? outer : 1);
}

static bool claim_sure_call(gti_node *path, gti_lot around) {
    if (!(around == GTI_SURE && is_warming_up(path)) && !is_rare(path))
        return false;
    atomic_fetch_add(&path->sure_calls, 1);
    return true;
}

/* SplitMix64, scaled to the range by its high bits. */
static gti_lot draw(gti_stack *own) {
    if (!own->chance)
        own->chance = gti_now() ^ (uint64_t)own->thread->id << 40;
    uint64_t bits = own->chance += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (bits >> 32) * (gti_sampling() + UINT64_C(1)) >> 32 ? GTI_PASSED_OVER : GTI_DRAWN;
}

static bool may_skip(const gputime_timer *timer, const gti_backend *backend,
                     const gputime_stream *stream, gti_place *place) {
    if (!backend->may_skip || backend == timer->account->backend)
        return backend->now || (backend->may_skip && backend->may_skip(stream, place));
    GTI_DEFER_CANCELLATION; /* a first use may start the driver */
    return backend->may_skip(stream, place);
}

/* A skipped region's commands go to the one around it, which can take only its own device's. */
static bool would_mix_devices(const gputime_timer *timer, const gti_backend *backend,
                              const gti_device *device) {
    for (timer = timer->parent; timer && timer->pushed; timer = timer->parent) {
        const gti_region *open = gti_open_region(timer);
        if (open && open->ticket.backend == backend)
            return open->ticket.place.device != device;
    }
    return false;
}

/* False if the region must be started after all, be it only to fail. */
static bool pass_over(gputime_timer *timer, const gputime_stream *stream) {
    const gti_backend *backend = timer->account->backend;
    gti_failure failure;
    if (!backend || backend->id != stream->backend || stream->flags || stream->reserved)
        backend = gti_backend_of(stream, &failure);
    gti_place place = {0};
    return backend && !atomic_load_explicit(&timer->node->orders_work, memory_order_relaxed) &&
           may_skip(timer, backend, stream, &place) &&
           !(backend->includes_children && would_mix_devices(timer, backend, place.device)) &&
           gti_timer_open_skipped(timer, backend, place.device);
}

gputime_status gti_open_sampled(gti_stack *own, gputime_timer *timer,
                                const gputime_stream *stream) {
    /* A profile records every command, and each needs its region. */
    if (atomic_load_explicit(&gti_attributing, memory_order_relaxed))
        return gti_timer_open(timer, stream, own->frame.top);
    gti_lot lot = gti_stack_lot(own);
    bool is_first = claim_first_call(timer->node);
    if (lot != GTI_DRAWN && (is_first || claim_sure_call(timer->node, lot)))
        lot = GTI_SURE;
    else if (lot == GTI_SURE)
        lot = draw(own);
    gputime_status status = GPUTIME_OK;
    if (lot != GTI_PASSED_OVER || !pass_over(timer, stream))
        status = gti_timer_open(timer, stream, own->frame.top);
    timer->lot = (uint8_t)lot;
    timer->stands_in = lot == GTI_DRAWN && !is_first;
    return status;
}
