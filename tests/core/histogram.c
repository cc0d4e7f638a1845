/* The histogram against a plain array of counts. */
#include "stats/histogram.h"
#include "core/fixture.h"

static void assert_holds(const gti_histogram *histogram, const uint64_t *counts) {
    uint64_t rank = 0;
    gti_bucket_walk walk = {.histogram = histogram};
    for (unsigned bucket = 0; bucket < GTI_BUCKETS; bucket++) {
        if (!counts[bucket])
            continue;
        ENSURE(gti_next_bucket(&walk));
        ENSURE_EQUAL(walk.bucket, bucket);
        ENSURE_EQUAL(walk.count, counts[bucket]);
        ENSURE_EQUAL(gti_bucket_of(gti_histogram_at_rank(histogram, rank + 1)), bucket);
        rank += walk.count;
        ENSURE_EQUAL(gti_bucket_of(gti_histogram_at_rank(histogram, rank)), bucket);
    }
    ENSURE(!gti_next_bucket(&walk));
}

TEST_EACH(a_histogram_keeps_counts_of_any_size_through_carries_and_merges, 12) {
    static uint64_t counts[GTI_BUCKETS];
    memset(counts, 0, sizeof counts);
    uint64_t seed = (uint64_t)each + 1;
    unsigned spread = (unsigned[]){3, 100, GTI_BUCKETS}[each % 3];
    gti_histogram parts[2] = {0};
    for (int i = 0; i < 400; i++) {
        unsigned bucket = GTI_BUCKETS - 1 - (unsigned)random_below(&seed, spread);
        uint64_t sizes[] = {1, GTI_DIGIT_MAX, UINT64_C(1) << 36, UINT64_C(1) << 54};
        uint64_t count = sizes[random_below(&seed, 1 + (unsigned)each / 3)];
        ENSURE((count == 1 && gti_histogram_bump(&parts[i % 2], bucket)) ||
               gti_histogram_add(&parts[i % 2], bucket, count));
        counts[bucket] += count;
    }
    ENSURE(gti_histogram_merge(&parts[0], &parts[1]));
    assert_holds(&parts[0], counts);
    gti_histogram_free(&parts[0]);
    gti_histogram_free(&parts[1]);
}
