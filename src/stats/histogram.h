/* A log-linear histogram of nanoseconds: 64 buckets to an octave, so a bucket's middle is within
 * 0.8% of any value in it. Values below 128 have a bucket each. Empty when zeroed. */
#ifndef GTI_HISTOGRAM_H
#define GTI_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum { GTI_BUCKETS = 59 * 64, GTI_PAGE_BUCKETS = 16, GTI_PAGES = GTI_BUCKETS / GTI_PAGE_BUCKETS };

/* Buckets come in small pages, made when first hit, so an outlier costs 128 bytes. */
typedef struct gti_histogram {
    uint64_t *counts;
    uint8_t used, capacity;
    uint8_t page_at[GTI_PAGES]; /* 1 + the page's place in `counts`, or 0 */
} gti_histogram;

static inline unsigned gti_bucket_of(uint64_t value) {
    unsigned shift = 57 - (unsigned)__builtin_clzll(value | 64);
    return shift * 64 + (unsigned)(value >> shift);
}

/* The least and the greatest value of a bucket. */
uint64_t gti_bucket_low(unsigned bucket);
uint64_t gti_bucket_high(unsigned bucket);

bool gti_histogram_add_page(gti_histogram *, unsigned page) __attribute__((cold));

/* False, with nothing changed, if memory ran out. */
static inline bool gti_histogram_add(gti_histogram *histogram, unsigned bucket, uint64_t count) {
    unsigned page = bucket / GTI_PAGE_BUCKETS;
    if (!histogram->page_at[page] && !gti_histogram_add_page(histogram, page))
        return false;
    unsigned first = (histogram->page_at[page] - 1U) * GTI_PAGE_BUCKETS;
    histogram->counts[first + bucket % GTI_PAGE_BUCKETS] += count;
    return true;
}

/* The first bucket from `bucket` on that has a count, or GTI_BUCKETS. */
unsigned gti_histogram_next(const gti_histogram *, unsigned bucket, uint64_t *count);

/* Makes room for a merge, which then cannot fail. */
bool gti_histogram_reserve(gti_histogram *into, const gti_histogram *from);
void gti_histogram_merge(gti_histogram *into, const gti_histogram *from);

/* The middle of the bucket that holds the value of this rank, counted from 1. */
uint64_t gti_histogram_at_rank(const gti_histogram *, uint64_t rank);

/* Clearing keeps the memory. */
void gti_histogram_clear(gti_histogram *);
void gti_histogram_free(gti_histogram *);

#endif
