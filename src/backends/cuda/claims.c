#include "backends/cuda/claims.h"

#include "backends/cuda/api.h"
#include "core/owners.h"

#include <stdlib.h>

enum { BUCKETS = 1 << 14 };
#define UNSEALED UINT64_MAX

typedef struct claim {
    struct claim *next, *next_in_bucket;
    gti_ledger *ledger; /* NULL once settled */
    gti_cu_context *context;
    uint64_t first_buffer, last_buffer; /* between which its records lie */
    uint64_t losses;                    /* `losses` when it was made */
    uint32_t correlation;
    unsigned round; /* the ledger's */
    bool may_go_unrecorded;
    bool one_record; /* that record settles it */
    bool heard;
} claim;

static const gti_failure unknown_stream = {
    .status = GPUTIME_ERROR_UNSUPPORTED,
    .drop = GPUTIME_DROP_RECORDS_LOST,
    .what = "the region holds a CUDA call whose stream gputime cannot tell"};

static claim *buckets[BUCKETS]; /* the unsettled, by correlation id */
static claim *made, *spare;     /* the settled leave `made` when a buffer returns */
static size_t settled_count;
static uint64_t losses;

static void fail(const claim *failed, gputime_status status, const char *what) {
    gti_ledger_fail(
        failed->ledger,
        &(gti_failure){.status = status, .drop = GPUTIME_DROP_RECORDS_LOST, .what = what});
}

static void lose(const claim *lost) {
    fail(lost, GPUTIME_ERROR_DRIVER, "CUPTI gave no complete record for a command of the region");
}

static void count_claims(gti_cu_context *context, int change) {
    size_t count = atomic_load_explicit(&context->claims, memory_order_relaxed);
    atomic_store_explicit(&context->claims, count + (size_t)change, memory_order_relaxed);
}

static void settle(claim *settled) {
    claim **link = &buckets[settled->correlation % BUCKETS];
    while (*link != settled)
        link = &(*link)->next_in_bucket;
    *link = settled->next_in_bucket;
    count_claims(settled->context, -1);
    gti_ledger_settle(settled->ledger, settled->round);
    settled->ledger = NULL;
    settled_count++;
}

/* Nothing more will come for the claim. A copy or a graph has any number of records, none if it
 * is empty, so a loss anywhere meanwhile may have been one of them. */
static void conclude(claim *complete) {
    if (complete->one_record || complete->losses != losses)
        lose(complete);
    else if (complete->may_go_unrecorded && !complete->heard)
        fail(complete, GPUTIME_ERROR_UNSUPPORTED,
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

static gti_place place_of(const gti_cupti_call *call) {
    const gti_cu_stream *stream = &call->stream;
    return stream->handle ? (gti_place){stream->context->device, stream->key} : (gti_place){0};
}

static void make_claim(gti_ledger *ledger, void *given) {
    const gti_cupti_call *call = given;
    unsigned round;
    if (!call->stream.handle)
        gti_ledger_fail(ledger, &unknown_stream);
    if (!call->stream.handle || !gti_ledger_expect(ledger, place_of(call), &round))
        return;
    if (!spare && settled_count > BUCKETS) /* calls that fail return no buffer */
        sweep();
    claim *added = spare ? spare : malloc(sizeof *added);
    if (!added) {
        gti_failure failure;
        gti_fail_memory(&failure);
        gti_ledger_fail(ledger, &failure);
        gti_ledger_settle(ledger, round);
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
                     .context = call->stream.context,
                     .first_buffer = gti_cupti_newest_buffer(),
                     .last_buffer = UNSEALED,
                     .losses = losses,
                     .correlation = call->correlation,
                     .round = round,
                     .one_record = call->one_record,
                     .may_go_unrecorded = call->may_go_unrecorded};
    made = *bucket = added;
    count_claims(added->context, 1);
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

static void leave_call(uint32_t correlation, bool succeeded) {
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
    const gti_device *device = gti_cu_device(record->device, &(gti_failure){0});
    gti_acquire(&gti_claims_lock);
    EACH_CLAIM (each, record->correlation) {
        each->heard = true;
        if (!record->timed || !device)
            lose(each);
        else if (!record->ours)
            gti_ledger_add(each->ledger, device, record->start_ns, record->end_ns);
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

static void listen_once(void) {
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

static bool enter_call(gti_cupti_call *call) {
    if (!atomic_load_explicit(&gti_launches_matter, memory_order_relaxed))
        return false;
    gti_failure ignored;
    if (call->stream.handle)
        gti_cu_identify(call->stream.handle, call->current, &call->stream, &ignored);
    if (call->stream.capturing)
        return false;
    if (!call->stream.context)
        call->stream.handle = NULL;
    gti_site site = {&gti_cuda_api, place_of(call), call->stream.context};
    gti_actor *launcher = gti_this_actor();
    gti_acquire(&gti_claims_lock);
    gti_find_owners(launcher, &site, make_claim, call);
    bool claimed = made && made->correlation == call->correlation;
    gti_release(&gti_claims_lock);
    return claimed;
}

/* Drops the unsettled claims of a context, or under NULL of all. */
static void give_up(const gti_cu_context *context, const gti_failure *failure) {
    gti_acquire(&gti_claims_lock);
    for (claim *each = made; each; each = each->next) {
        if (each->ledger && (!context || each->context == context)) {
            gti_ledger_fail(each->ledger, failure);
            settle(each);
        }
    }
    gti_release(&gti_claims_lock);
}

void gti_claims_submit(bool exiting) {
    GTI_DEFER_CANCELLATION;
    bool faulted = false;
    for (gti_cu_context *context = gti_cu_contexts(); context; context = context->next) {
        gti_failure failure;
        if (atomic_load(&context->claims) && !gti_cu_healthy(context, &failure)) {
            gti_cupti_flush(false);
            give_up(context, &failure);
            faulted |= failure.drop == GPUTIME_DROP_DEVICE_FAULT;
        }
    }
    /* A faulted kernel's record never completes, and would hold up other devices' for ever. */
    gti_cupti_flush(faulted || exiting);
}

bool gti_claims_attach(gti_failure *failure) {
    static const gti_cupti_watcher watcher = {enter_call, leave_call};
    listen_once();
    if (!gti_cu_load(failure) || !gti_cupti_attach(failure))
        return false;
    if (gti_cupti_watch(&watcher, failure))
        return true;
    gti_cupti_detach();
    return false;
}

void gti_claims_detach(void) {
    gti_cupti_detach();
}

bool gti_claims_hold(gti_failure *failure) {
    static atomic_uint held_in; /* a generation */
    if (atomic_load_explicit(&held_in, memory_order_acquire) == gti_generation)
        return true;
    if (!gti_claims_attach(failure))
        return false;
    atomic_store(&held_in, gti_generation);
    return true;
}
