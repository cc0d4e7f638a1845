#include "core/census.h"

#include "platform/clock.h"

#include <stdlib.h>

enum {
    LATE_NS = 2000000, /* how long after a call a thread may launch on its behalf */
    LEAST_PAUSE_NS = 200000,
    MAX_SOURCES = 64
};

/* Where other threads launch: a stream, or one thread on the benchmark's own. */
typedef struct source {
    gti_site site;
    uint16_t thread;      /* 0 unless the stream is the benchmark's */
    uint64_t heard_in;    /* the number of a sample; 0 if this place is free */
    bool counted, missed; /* in this sample, and just after it */
    bool in_pause;        /* after this sample, and too late to be its work */
    uint64_t samples, pauses;
    bool is_late;
} source;

typedef enum phase { BETWEEN, CALLING, LINGERING, PAUSING } phase;

/* Under gti_claims_lock, but for the caller's reading of what only it writes. */
struct gti_census {
    gti_census *next;
    gti_site own;
    uint16_t caller;
    phase phase;
    gti_ledger *ledgers[GTI_CENSUS_CALLS];
    size_t call;
    uint64_t sample, began_ns, returned_ns, ended_ns;
    bool left_out, uses_other_streams;
    source sources[MAX_SOURCES];
};

static gti_census *censuses;

#define EACH_SOURCE(each, census)                                                                  \
    for (source * (each) = (census)->sources;                                                      \
         (each) < (census)->sources + MAX_SOURCES && (each)->heard_in; (each)++)

/* Pauses last as long as samples, so an unrelated thread is heard in about as many of them. A
 * worker is heard in one only when the host has held it up. */
static bool is_unrelated(const source *from) {
    return from->pauses >= 2 && 4 * from->pauses >= from->samples;
}

gti_census *gti_census_open(const gti_site *own) {
    const gti_actor *caller = gti_this_actor();
    gti_census *census = caller ? calloc(1, sizeof *census) : NULL;
    if (!census)
        return NULL;
    census->own = *own;
    census->caller = caller->number;
    gti_acquire(&gti_claims_lock);
    census->next = censuses;
    censuses = census;
    atomic_fetch_add(&gti_launches_matter, 1);
    gti_release(&gti_claims_lock);
    return census;
}

void gti_census_close(gti_census *census) {
    gti_acquire(&gti_claims_lock);
    gti_census **link = &censuses;
    while (*link && *link != census)
        link = &(*link)->next;
    if (*link) {
        *link = census->next;
        atomic_fetch_sub(&gti_launches_matter, 1);
    }
    gti_release(&gti_claims_lock);
    for (size_t call = 0; call < GTI_CENSUS_CALLS && census->ledgers[call]; call++)
        gti_ledger_free(gti_ledger_recycle(census->ledgers[call]));
    free(census);
}

bool gti_census_begin(gti_census *census, size_t call, gti_failure *failure) {
    gti_ledger **ledger = &census->ledgers[call];
    if (!*ledger && !(*ledger = calloc(1, sizeof **ledger)))
        return gti_fail_memory(failure);
    gti_ledger_recycle(*ledger); /* it was settled in the round before, so it stays */
    gti_acquire(&gti_claims_lock);
    census->call = call;
    census->sample++;
    census->began_ns = gti_now();
    census->phase = CALLING;
    gti_release(&gti_claims_lock);
    return true;
}

static void wait_ns(uint64_t length_ns) {
    for (uint64_t began = gti_now(), waited = 0; waited < length_ns; waited = gti_now() - began)
        gti_back_off(waited);
}

static bool expects_late_work(gti_census *census) {
    EACH_SOURCE (each, census)
        if (each->is_late && !is_unrelated(each))
            return true;
    return false;
}

void gti_census_end(gti_census *census) {
    gti_acquire(&gti_claims_lock);
    census->returned_ns = gti_now();
    if (census->sample == 1 || expects_late_work(census)) {
        census->phase = LINGERING;
        gti_release(&gti_claims_lock);
        wait_ns(LATE_NS);
        gti_acquire(&gti_claims_lock);
    }
    census->ended_ns = gti_now();
    census->phase = PAUSING;
    gti_release(&gti_claims_lock);
}

gti_progress gti_census_poll(gti_census *census, size_t call, gti_result *result,
                             uint64_t *commands) {
    gti_ledger *ledger = census->ledgers[call];
    gti_progress progress = gti_ledger_read(ledger, result);
    if (progress == GTI_WAITING)
        atomic_store_explicit(&ledger->awaited_ns, gti_now(), memory_order_relaxed);
    else
        *commands = ledger->commands;
    return progress;
}

static bool needs_a_pause(gti_census *census) {
    EACH_SOURCE (each, census)
        if (each->counted)
            return true;
    return expects_late_work(census);
}

bool gti_census_review(gti_census *census) {
    gti_acquire(&gti_claims_lock);
    if (needs_a_pause(census)) {
        gti_release(&gti_claims_lock);
        wait_ns(LEAST_PAUSE_NS + census->ended_ns - census->began_ns);
        gti_acquire(&gti_claims_lock);
    }
    census->phase = BETWEEN;
    bool sound = true;
    EACH_SOURCE (each, census) {
        each->samples += each->counted;
        each->pauses += each->in_pause;
        census->left_out |= each->in_pause;
        sound &= !each->missed && !(each->counted && each->in_pause);
        each->counted = each->missed = each->in_pause = false;
    }
    gti_release(&gti_claims_lock);
    return sound;
}

bool gti_census_is_simple(gti_census *census) {
    gti_acquire(&gti_claims_lock);
    bool simple = !census->uses_other_streams;
    EACH_SOURCE (each, census)
        simple &= is_unrelated(each);
    gti_release(&gti_claims_lock);
    return simple;
}

bool gti_census_left_out(gti_census *census) {
    gti_acquire(&gti_claims_lock);
    bool left_out = census->left_out;
    gti_release(&gti_claims_lock);
    return left_out;
}

/* A new source takes a free place, or that of the one which was heard longest ago. */
static source *source_of(gti_census *census, uint16_t thread, const gti_site *site) {
    if (!gti_same_stream(site, &census->own))
        thread = 0;
    source *oldest = census->sources;
    for (source *each = oldest; each < census->sources + MAX_SOURCES && oldest->heard_in; each++) {
        if (each->heard_in && each->thread == thread && gti_same_stream(&each->site, site))
            return each;
        if (each->heard_in < oldest->heard_in)
            oldest = each;
    }
    *oldest = (source){.site = *site, .thread = thread};
    return oldest;
}

static bool runs_a_benchmark(uint16_t thread) {
    for (const gti_census *census = censuses; census; census = census->next)
        if (census->caller == thread)
            return true;
    return false;
}

static bool is_caused(gti_census *census, uint16_t thread, const gti_site *site) {
    if (thread == census->caller) {
        census->uses_other_streams |= !gti_same_stream(site, &census->own);
        return census->phase == CALLING;
    }
    /* Two benchmarks may pause in step, and would then take each other for workers. */
    source *from = runs_a_benchmark(thread) ? NULL : source_of(census, thread, site);
    if (from)
        from->heard_in = census->sample;
    if (!from || is_unrelated(from)) {
        census->left_out = true;
        return false;
    }
    if (census->phase != PAUSING) {
        from->is_late |= census->phase == LINGERING;
        return from->counted = true;
    }
    if (gti_now() - census->returned_ns < LATE_NS)
        from->is_late = from->missed = true;
    else
        from->in_pause = true;
    return false;
}

void gti_censuses_hear(const gti_actor *launcher, const gti_site *site, gti_claim_step claim,
                       void *call) {
    for (gti_census *census = censuses; census; census = census->next)
        if (census->phase != BETWEEN && census->own.api == site->api &&
            is_caused(census, launcher ? launcher->number : 0, site))
            claim(census->ledgers[census->call], call);
}

void gti_censuses_forget(void) {
    censuses = NULL;
}
