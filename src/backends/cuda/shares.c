/* Who keeps CUPTI for regions: those who hold a share, and the regions themselves. */
#include "backends/cuda/claims.h"
#include "backends/cuda/fences.h"

static gti_lock lock = {.level = GTI_LEVEL_BACKEND};
static atomic_uint holders, held_for_timers;
static atomic_uint watching_in; /* a generation, while these have their one share of CUPTI */
static atomic_size_t open_regions;

/* A claim of no region may be made just as CUPTI is given back, and would never be settled. */
static const gti_failure cut_off = {.drop = GPUTIME_DROP_RECORDS_LOST,
                                    .what = "CUPTI was given back during the launch"};

static bool is_watching(void) {
    return atomic_load(&watching_in) == gti_generation;
}

bool gti_claims_attach(gti_failure *failure) {
    GTI_DEFER_CANCELLATION;
    return gti_cu_load(failure) && gti_claims_attach_inside_init(failure);
}

bool gti_claims_attach_inside_init(gti_failure *failure) {
    if (!gti_claims_attach_cupti(failure))
        return false;
    gti_acquire(&lock);
    bool first = !is_watching();
    atomic_fetch_add(&holders, 1);
    if (first) {
        gti_fences_forget_captures();
        gti_claims_give_up(NULL, &cut_off);
        atomic_store(&watching_in, gti_generation);
    }
    gti_release(&lock);
    if (!first)
        gti_cupti_detach();
    return true;
}

void gti_claims_detach(void) {
    atomic_fetch_sub(&holders, 1);
    gti_claims_submit(false);
}

void gti_claims_give_back_if_idle(void) {
    if (atomic_load(&holders) || atomic_load(&open_regions) || gti_claims_remain())
        return;
    gti_acquire(&lock);
    bool idle = is_watching() && !atomic_load(&holders);
    if (idle) {
        /* Either a region that opens now sees this, or it is seen here. */
        atomic_store(&watching_in, 0);
        idle = !atomic_load(&open_regions) && !gti_claims_remain();
        if (!idle)
            atomic_store(&watching_in, gti_generation);
    }
    gti_release(&lock);
    if (idle)
        gti_cupti_detach();
}

bool gti_claims_hold(gti_failure *failure) {
    if (is_watching())
        return gti_cupti_works(failure);
    bool attached = gti_claims_attach(failure);
    atomic_fetch_add(&held_for_timers, attached);
    return attached;
}

void gti_claims_end_hold(void) {
    atomic_fetch_sub(&holders, atomic_exchange(&held_for_timers, 0));
}

bool gti_claims_open(bool *open, gti_failure *failure) {
    atomic_fetch_add(&open_regions, 1);
    *open = gti_claims_hold(failure);
    if (!*open)
        atomic_fetch_sub(&open_regions, 1);
    return *open;
}

bool gti_claims_close(bool *open, gti_failure *failure) {
    if (*open)
        atomic_fetch_sub(&open_regions, 1);
    *open = false;
    return gti_cupti_works(failure);
}
