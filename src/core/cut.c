/* Cutting start-up and warm-up off the pool's results. */
#include "core/threads.h"
#include "platform/clock.h"

static _Atomic uint64_t ends_to_come;
static void (*on_awaited)(void);

void gti_pool_await(const char *name, uint64_t ends, void (*reached)(void)) {
    ends_to_come = ends;
    on_awaited = reached;
    gti_pool.awaited = name;
}

bool gti_pool_count_end(const char *name) {
    const char *awaited = atomic_load(&gti_pool.awaited);
    if (!awaited || strcmp(name, awaited) != 0 || atomic_fetch_sub(&ends_to_come, 1) != 1)
        return false;
    gti_pool.awaited = NULL;
    return true;
}

void gti_pool_reach_awaited(void) {
    on_awaited();
}

static void restart_host_region(gputime_timer *timer, void *cut_ns) {
    uint64_t started_ns = atomic_load(&timer->started_ns);
    if (started_ns && started_ns < *(uint64_t *)cut_ns)
        atomic_compare_exchange_strong(&timer->started_ns, &started_ns, *(uint64_t *)cut_ns);
}

void gti_pool_cut(const char *point) {
    GTI_DEFER_CANCELLATION;
    uint64_t cut_ns = gti_now();
    gti_pool.cut_ns = cut_ns;
    gti_visit_begin();
    gti_pool_each(restart_host_region, &cut_ns);
    gti_release(&gti_pool.visit_lock);
    gputime_reset_all();
    gti_pool.cut = point;
}
