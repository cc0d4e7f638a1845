#include "backends/cuda/claims.h"
#include "platform/lock.h"

#include <stdlib.h>

enum { BUCKETS = 1 << 14 };
#define UNSEALED UINT64_MAX

typedef struct claim {
    struct claim *next, *next_in_bucket;
    gti_ledger *ledger;                 /* NULL once settled */
    uint64_t first_buffer, last_buffer; /* between which its records lie */
    uint64_t losses;                    /* `losses` when it was made */
    uint32_t correlation;
    bool may_go_unrecorded;
    bool one_record; /* that record settles it */
    bool heard;
} claim;

gti_lock gti_claims_lock = {.level = GTI_LEVEL_OWNERS};

static claim *buckets[BUCKETS]; /* the unsettled, by correlation id */
static claim *made, *spare;     /* the settled leave `made` when a buffer returns */
static size_t settled_count;
static uint64_t losses;

static void lose(gti_ledger *ledger) {
    gti_fail(&ledger->failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_RECORDS_LOST,
             "CUPTI gave no complete record for a command of the region");
}

void gti_ledger_free(gti_ledger *ledger) {
    if (ledger)
        gti_intervals_free(&ledger->intervals);
    free(ledger);
}

gti_ledger *gti_ledger_recycle(gti_ledger *ledger) {
    if (atomic_load_explicit(&ledger->unsettled, memory_order_acquire)) {
        gti_acquire(&gti_claims_lock);
        bool abandoned = ledger->abandoned = atomic_load(&ledger->unsettled) != 0;
        gti_release(&gti_claims_lock);
        if (abandoned)
            return NULL;
    }
    gti_intervals_clear(&ledger->intervals);
    ledger->failure.drop = GPUTIME_DROP_NONE;
    return ledger;
}

static void settle(claim *settled) {
    claim **link = &buckets[settled->correlation % BUCKETS];
    while (*link != settled)
        link = &(*link)->next_in_bucket;
    *link = settled->next_in_bucket;
    gti_ledger *ledger = settled->ledger;
    settled->ledger = NULL;
    settled_count++;
    size_t left = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed) - 1;
    if (!left && ledger->abandoned)
        gti_ledger_free(ledger);
    else
        atomic_store_explicit(&ledger->unsettled, left, memory_order_release);
}

/* Nothing more will come for the claim. A copy or a graph has any number of records, none if it
 * is empty, so a loss anywhere meanwhile may have been one of them. */
static void conclude(claim *complete) {
    if (complete->one_record || complete->losses != losses)
        lose(complete->ledger);
    else if (complete->may_go_unrecorded && !complete->heard)
        gti_fail(&complete->ledger->failure, GPUTIME_ERROR_UNSUPPORTED, GPUTIME_DROP_RECORDS_LOST,
                 "a copy in the region gave no record; for copies between GPUs, name CUPTI 13.4 or "
                 "later in GPUTIME_CUPTI, or use gputime_cuda");
    settle(complete);
}

/* To say that a call gave no record at all, every older buffer must be back too: nothing but
 * observation says that CUPTI fills only its newest. */
static uint64_t first_awaited(const claim *open) {
    return open->heard ? open->first_buffer : 0;
}

/* Concludes the claims whose buffers are all back, and recycles the settled ones. */
static void sweep(void) {
    claim known = {.last_buffer = UNSEALED}; /* neighbours mostly share their buffers */
    bool known_out = true;
    for (claim **link = &made; *link;) {
        claim *each = *link;
        if (each->ledger && each->last_buffer != UNSEALED) {
            if (first_awaited(each) != first_awaited(&known) ||
                each->last_buffer != known.last_buffer) {
                known = *each;
                known_out = gti_cupti_buffers_out(first_awaited(each), each->last_buffer);
            }
            if (!known_out)
                conclude(each);
        }
        if (each->ledger) {
            link = &each->next;
        } else {
            *link = each->next;
            each->next = spare;
            spare = each;
        }
    }
    settled_count = 0;
}

void gti_claim(gti_ledger *ledger, const gti_cupti_call *call) {
    if (ledger->failure.drop)
        return;
    if (!spare && settled_count > BUCKETS) /* calls that fail return no buffer */
        sweep();
    claim *added = spare ? spare : malloc(sizeof *added);
    if (!added) {
        gti_fail_memory(&ledger->failure);
        return;
    }
    if (spare)
        spare = spare->next;
    /* For the next call: CUPTI's thread wrote these last, so they are in another core's cache. */
    if (spare) {
        __builtin_prefetch(spare, 1);
        __builtin_prefetch(&spare->correlation, 1);
    }
    __builtin_prefetch(&buckets[(call->correlation + 8) % BUCKETS], 1);
    claim **bucket = &buckets[call->correlation % BUCKETS];
    *added = (claim){.next = made,
                     .next_in_bucket = *bucket,
                     .ledger = ledger,
                     .first_buffer = gti_cupti_newest_buffer(),
                     .last_buffer = UNSEALED,
                     .losses = losses,
                     .correlation = call->correlation,
                     .one_record = call->one_record,
                     .may_go_unrecorded = call->may_go_unrecorded};
    made = *bucket = added;
    size_t unsettled = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed);
    atomic_store_explicit(&ledger->unsettled, unsettled + 1, memory_order_relaxed);
}

/* Safe against settling the claim in hand. */
#define EACH_CLAIM(each, id)                                                                       \
    for (claim * (each) = buckets[(id) % BUCKETS], *next_; (each); (each) = next_)                 \
        if (next_ = (each)->next_in_bucket, (each)->correlation == (id))

/* False if a claim would be concluded while losses may be going unheard. */
static bool seal(uint32_t correlation, bool succeeded, bool losses_heard) {
    EACH_CLAIM (each, correlation) {
        if (!succeeded) {
            settle(each);
        } else if (gti_cupti_buffers_out(first_awaited(each), gti_cupti_newest_buffer())) {
            each->last_buffer = gti_cupti_newest_buffer();
        } else if (losses_heard) {
            conclude(each);
        } else {
            return false;
        }
    }
    return true;
}

void gti_claims_seal(uint32_t correlation, bool succeeded) {
    for (bool losses_heard = false;; losses_heard = true) {
        gti_acquire(&gti_claims_lock);
        bool sealed = seal(correlation, succeeded, losses_heard);
        gti_release(&gti_claims_lock);
        if (sealed)
            return;
        gti_cupti_check_losses();
    }
}

static void hear_record(const gti_cupti_record *record) {
    gti_acquire(&gti_claims_lock);
    EACH_CLAIM (each, record->correlation) {
        gti_ledger *ledger = each->ledger;
        each->heard = true;
        if (!record->timed)
            lose(ledger);
        else if (!record->ours && !ledger->failure.drop && !ledger->abandoned)
            gti_add_command(&ledger->intervals, record->start_ns, record->end_ns, &ledger->failure);
        if (each->one_record)
            settle(each);
    }
    gti_release(&gti_claims_lock);
}

static void hear_loss(size_t records) {
    gti_acquire(&gti_claims_lock);
    losses += records;
    gti_release(&gti_claims_lock);
}

static void hear_return(void) {
    gti_acquire(&gti_claims_lock);
    sweep();
    gti_release(&gti_claims_lock);
}

void gti_claims_listen(void) {
    static gti_cupti_listener listener = {hear_record, hear_loss, hear_return, NULL};
    static atomic_bool listening;
    if (atomic_load_explicit(&listening, memory_order_acquire))
        return;
    gti_acquire(&gti_claims_lock);
    if (!atomic_load(&listening))
        gti_cupti_listen(&listener);
    atomic_store(&listening, true);
    gti_release(&gti_claims_lock);
}
