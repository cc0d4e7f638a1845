#include "core/ledger.h"

#include "core/tree.h"

#include <stdlib.h>

/* The margin allows for a driver that puts each batch of times on the host's clock anew. */
enum { LEAST_FOLD = 1024, FOLD_MARGIN_NS = 10000000 };

typedef struct device_part {
    gti_share share;
    gti_coverage coverage;
} device_part;

/* A bundle holds up its members' folding and their reads, so it serves only so many launches. */
enum { LAUNCHES_OF_A_BUNDLE = 256 };

typedef struct bundle {
    gti_ledger ledger;
    gti_place place;
    unsigned launches, count;
    struct member {
        gti_ledger *ledger;
        unsigned round;
        bool expects; /* else it has failed, and may be gone */
    } members[];
} bundle;

static bundle *open_bundle;

/* Bundles hold no bundles, so a call on one recurses once. NOLINTBEGIN(misc-no-recursion) */
#define EACH_MEMBER(each, of)                                                                      \
    for (const struct member *(each) = ((const bundle *)(of))->members;                            \
         (of)->is_bundle &&                                                                        \
         (each) < ((const bundle *)(of))->members + ((const bundle *)(of))->count;                 \
         (each)++)                                                                                 \
        if ((each)->expects)

gti_lock gti_claims_lock = {.level = GTI_LEVEL_OWNERS};

#define EACH_PART(each, ledger)                                                                    \
    for (device_part * (each) = (device_part *)(ledger)->shares; (each);                           \
         (each) = (device_part *)(each)->share.next)

/* NULL if the ledger keeps no parts, or has failed for lack of memory. */
static device_part *part_of(gti_ledger *ledger, const gti_device *device) {
    if (!ledger->by_device || !device)
        return NULL;
    gti_share **link = &ledger->shares;
    while (*link && (*link)->place.device != device)
        link = &(*link)->next;
    device_part *added = *link ? NULL : calloc(1, sizeof *added);
    if (added) {
        added->share.place.device = device;
        *link = &added->share;
    }
    if (!*link && !ledger->failure.drop)
        gti_fail_memory(&ledger->failure);
    return (device_part *)*link;
}

bool gti_ledger_expect(gti_ledger *ledger, gti_place place, unsigned *round) {
    device_part *part = part_of(ledger, place.device);
    if (part) /* first, so that a drop is shown on this device */
        part->share.place.stream = gti_join_streams(part->share.place.stream, place.stream);
    if (ledger->failure.drop)
        return false;
    *round = ledger->round;
    ledger->unsettled_in[ledger->round]++;
    size_t unsettled = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed);
    atomic_store_explicit(&ledger->unsettled, unsettled + 1, memory_order_relaxed);
    return true;
}

static void fold(gti_coverage *coverage) {
    if (coverage->round_began_ns > FOLD_MARGIN_NS)
        coverage->final_ns = coverage->round_began_ns - FOLD_MARGIN_NS;
    coverage->round_began_ns = coverage->reached_ns;
    coverage->gaps_ns += gti_intervals_fold(&coverage->intervals, coverage->final_ns);
    coverage->fold_at = coverage->intervals.count + coverage->intervals.count / 2;
}

static void begin_round(gti_ledger *ledger) {
    ledger->round = !ledger->round;
    fold(&ledger->whole);
    EACH_PART (part, ledger)
        fold(&part->coverage);
}

static void cover(gti_ledger *ledger, gti_coverage *coverage, uint64_t start_ns, uint64_t end_ns) {
    if (start_ns < coverage->final_ns)
        gti_fail(&ledger->failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
                 "the driver says that a command ran before it was launched");
    else
        gti_add_command(&coverage->intervals, start_ns, end_ns, &ledger->failure);
    if (end_ns > coverage->reached_ns)
        coverage->reached_ns = end_ns;
}

static bool is_due(const gti_coverage *coverage) {
    return coverage->intervals.count >= coverage->fold_at + LEAST_FOLD;
}

void gti_ledger_add(gti_ledger *ledger, const gti_device *device, uint64_t start_ns,
                    uint64_t end_ns) {
    EACH_MEMBER (member, ledger)
        gti_ledger_add(member->ledger, device, start_ns, end_ns);
    device_part *part = part_of(ledger, device);
    if (ledger->failure.drop || ledger->abandoned || ledger->is_bundle)
        return;
    ledger->commands++;
    if (!ledger->only_by_device)
        cover(ledger, &ledger->whole, start_ns, end_ns);
    if (part) {
        cover(ledger, &part->coverage, start_ns, end_ns);
        part->share.commands++;
    }
    if (!ledger->unsettled_in[!ledger->round] && is_due(part ? &part->coverage : &ledger->whole))
        begin_round(ledger);
}

void gti_ledger_fail(gti_ledger *ledger, const gti_failure *failure) {
    EACH_MEMBER (member, ledger)
        gti_ledger_fail(member->ledger, failure);
    if (!ledger->failure.drop)
        ledger->failure = *failure;
}

void gti_ledger_settle(gti_ledger *ledger, unsigned round) {
    ledger->unsettled_in[round]--;
    size_t left = atomic_load_explicit(&ledger->unsettled, memory_order_relaxed) - 1;
    if (!left && ledger->abandoned)
        gti_ledger_free(ledger);
    else
        atomic_store_explicit(&ledger->unsettled, left, memory_order_release);
}

void gti_ledger_abandon(gti_ledger *ledger) {
    ledger->abandoned = true;
    if (gti_ledger_is_settled(ledger))
        gti_ledger_free(ledger);
}

static bool is_bundle_of(const bundle *open, gti_ledger *const *ledgers, unsigned count,
                         gti_place place) {
    bool same = open && open->count == count && open->launches < LAUNCHES_OF_A_BUNDLE &&
                open->place.device == place.device && open->place.stream == place.stream;
    for (unsigned i = 0; same && i < count; i++)
        same = open->members[i].ledger == ledgers[i];
    return same;
}

gti_ledger *gti_bundle_of(gti_ledger *const *ledgers, unsigned count, gti_place place) {
    if (!is_bundle_of(open_bundle, ledgers, count, place)) {
        gti_bundle_close();
        open_bundle = malloc(sizeof *open_bundle + count * sizeof(struct member));
        if (!open_bundle)
            return NULL;
        *open_bundle = (bundle){.ledger.is_bundle = true, .place = place, .count = count};
        for (unsigned i = 0; i < count; i++) {
            struct member *added = &open_bundle->members[i];
            added->ledger = ledgers[i];
            added->expects = gti_ledger_expect(ledgers[i], place, &added->round);
        }
    }
    open_bundle->launches++;
    return &open_bundle->ledger;
}

void gti_bundle_close(void) {
    if (open_bundle)
        gti_ledger_abandon(&open_bundle->ledger);
    open_bundle = NULL;
}

void gti_bundle_forget(void) {
    open_bundle = NULL;
}

bool gti_ledger_was_awaited(const gti_ledger *ledger, uint64_t since_ns) {
    bool awaited = atomic_load(&ledger->awaited_ns) > since_ns;
    EACH_MEMBER (member, ledger)
        awaited |= atomic_load(&member->ledger->awaited_ns) > since_ns;
    return awaited;
}

void gti_ledger_add_uncounted(gti_ledger *ledger, const gti_device *device, uint64_t commands) {
    device_part *part = part_of(ledger, device);
    if (part)
        part->share.uncounted += commands;
    ledger->uncounted += commands;
}

static uint64_t length_of(gti_coverage *coverage, gti_interval *extent) {
    if (!coverage->intervals.count)
        return 0;
    return gti_intervals_union(&coverage->intervals, extent) - coverage->gaps_ns;
}

gti_progress gti_ledger_read(gti_ledger *ledger, gti_result *result) {
    if (!gti_ledger_is_settled(ledger))
        return GTI_WAITING;
    gti_ledger_prefetch(ledger);
    result->uncounted = ledger->uncounted;
    result->shares = ledger->shares;
    if (ledger->failure.drop) {
        result->failure = ledger->failure;
        return GTI_DROPPED;
    }
    if (!ledger->commands) {
        gti_fail(&result->failure, GPUTIME_OK, GPUTIME_DROP_EMPTY, "the region held no command");
        return GTI_DROPPED;
    }
    gti_interval extent = {0};
    result->duration_ns = length_of(&ledger->whole, &extent);
    result->start_ns = extent.start_ns;
    result->end_ns = extent.end_ns;
    EACH_PART (part, ledger)
        part->share.duration_ns = length_of(&part->coverage, &part->share.extent);
    return GTI_MEASURED;
}

static void clear(gti_coverage *coverage) {
    gti_intervals_clear(&coverage->intervals);
    coverage->gaps_ns = coverage->reached_ns = coverage->round_began_ns = coverage->final_ns = 0;
    coverage->fold_at = 0;
}

gti_ledger *gti_ledger_recycle(gti_ledger *ledger) {
    if (!gti_ledger_is_settled(ledger)) {
        gti_acquire(&gti_claims_lock);
        bool abandoned = ledger->abandoned = !gti_ledger_is_settled(ledger);
        gti_release(&gti_claims_lock);
        if (abandoned)
            return NULL;
    }
    clear(&ledger->whole);
    EACH_PART (part, ledger) {
        clear(&part->coverage);
        part->share = (gti_share){part->share.next, .place.device = part->share.place.device};
    }
    ledger->failure.drop = GPUTIME_DROP_NONE;
    ledger->commands = ledger->uncounted = 0;
    return ledger;
}

void gti_ledger_free(gti_ledger *ledger) {
    if (!ledger)
        return;
    EACH_MEMBER (member, ledger)
        gti_ledger_settle(member->ledger, member->round);
    while (ledger->shares) {
        device_part *part = (device_part *)ledger->shares;
        ledger->shares = part->share.next;
        gti_intervals_free(&part->coverage.intervals);
        free(part);
    }
    gti_intervals_free(&ledger->whole.intervals);
    free(ledger);
}

/* NOLINTEND(misc-no-recursion) */
