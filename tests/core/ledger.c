/* The union of a long region's commands, which is folded as they come. */
#include "core/ledger.h"

#include "core/fixture.h"
#include "platform/clock.h"

#include <unistd.h>

enum { BATCH = 1500, BATCHES = 6, LONGEST_NS = 3000, PAST_THE_MARGIN_US = 12000 };

static const gti_device devices[2] = {{"first", 0}, {"second", 1}};

typedef struct command {
    unsigned device, round;
    gti_interval ran;
} command;

static void hear(gti_ledger *ledger, const command *heard) {
    gti_ledger_add(ledger, &devices[heard->device], heard->ran.start_ns, heard->ran.end_ns);
    gti_ledger_settle(ledger, heard->round);
}

static uint64_t union_on(const command *all, size_t count, const gti_device *device) {
    gti_intervals set = {0};
    for (const command *each = all; each < all + count; each++)
        if (!device || device == &devices[each->device])
            ENSURE(gti_intervals_add(&set, each->ran.start_ns, each->ran.end_ns));
    uint64_t length = gti_intervals_union(&set, &(gti_interval){0});
    gti_intervals_free(&set);
    return length;
}

/* Each batch is heard backwards; with a straggler, the first command is heard last of all. */
TEST_EACH(folding_keeps_the_union_exact_and_the_memory_flat, 2) {
    static command all[BATCH * BATCHES];
    const bool has_straggler = each == 1;
    uint64_t seed = 7;
    gti_ledger *ledger = calloc(1, sizeof *ledger);
    ledger->by_device = true;
    for (command *batch = all; batch < all + LENGTH(all); batch += BATCH) {
        for (command *made = batch; made < batch + BATCH; made++) {
            made->device = (unsigned)random_below(&seed, 2);
            ENSURE(gti_ledger_expect(ledger, (gti_place){&devices[made->device], 1}, &made->round));
            made->ran.start_ns = gti_now() + random_below(&seed, (uint64_t)LONGEST_NS * BATCH);
            made->ran.end_ns = made->ran.start_ns + 1 + random_below(&seed, LONGEST_NS / 10);
        }
        usleep(PAST_THE_MARGIN_US);
        for (const command *made = batch + BATCH; made-- > batch;)
            if (made != all || !has_straggler)
                hear(ledger, made);
    }
    gti_result result = {0};
    if (has_straggler) {
        ck_assert_int_eq(gti_ledger_read(ledger, &result), GTI_WAITING);
        hear(ledger, all);
    } else {
        ck_assert_uint_lt(ledger->whole.intervals.count, LENGTH(all) * 2 / 3);
    }
    ck_assert_int_eq(gti_ledger_read(ledger, &result), GTI_MEASURED);
    ENSURE_EQUAL(result.duration_ns, union_on(all, LENGTH(all), NULL));
    ENSURE_EQUAL(result.shares->commands + result.shares->next->commands, LENGTH(all));
    for (const gti_share *share = result.shares; share; share = share->next)
        ENSURE_EQUAL(share->duration_ns, union_on(all, LENGTH(all), share->place.device));
    gti_ledger_free(ledger);
}
