/* A device's busy time, kept in bounded memory. */
#include "stats/occupancy.h"

#include "core/fixture.h"

enum { COMMANDS = 200000, APART_NS = 1000, LATEST = 500 };

static gti_occupancy kept;
static gti_intervals all;

static void add(uint64_t start_ns, uint64_t end_ns) {
    ENSURE(gti_occupancy_add(&kept, (gti_interval){start_ns, end_ns}));
    ENSURE(gti_intervals_add(&all, start_ns, end_ns));
}

TEST(busy_time_is_exact_and_a_very_late_command_costs_little) {
    uint64_t seed = 3;
    for (uint64_t i = 0; i < COMMANDS; i++) {
        uint64_t start_ns = (i + random_below(&seed, LATEST)) * APART_NS + random_below(&seed, 99);
        add(start_ns, start_ns + random_below(&seed, UINT64_C(2) * APART_NS));
    }
    ENSURE_EQUAL(gti_occupancy_length(&kept), gti_intervals_union(&all, &(gti_interval){0}));
    ck_assert_uint_lt(kept.capacity, COMMANDS / 4);

    add(COMMANDS / 3 * (uint64_t)APART_NS, 2 * (uint64_t)COMMANDS * APART_NS);
    double exact = (double)gti_intervals_union(&all, &(gti_interval){0});
    ck_assert_double_eq_tol((double)gti_occupancy_length(&kept), exact, exact / 10000);
    gti_occupancy_free(&kept);
    gti_intervals_free(&all);
}
