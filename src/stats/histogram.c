#include "stats/histogram.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = GTI_PAGE_BUCKETS * sizeof(uint64_t) };

static unsigned shift_of(unsigned bucket) {
    return bucket < 128 ? 0 : bucket / 64 - 1;
}

uint64_t gti_bucket_low(unsigned bucket) {
    return (uint64_t)(bucket - shift_of(bucket) * 64) << shift_of(bucket);
}

uint64_t gti_bucket_high(unsigned bucket) {
    return gti_bucket_low(bucket) + ((UINT64_C(1) << shift_of(bucket)) - 1);
}

static uint64_t *counts_of(const gti_histogram *histogram, unsigned page) {
    return histogram->counts + (size_t)(histogram->page_at[page] - 1) * GTI_PAGE_BUCKETS;
}

static bool make_room(gti_histogram *histogram, unsigned pages) {
    if (pages <= histogram->capacity)
        return true;
    unsigned capacity = histogram->capacity + histogram->capacity / 4U + 2;
    if (capacity < pages)
        capacity = pages;
    if (capacity > GTI_PAGES)
        capacity = GTI_PAGES;
    /* Not realloc: a child forked at any moment must find `counts` valid. */
    uint64_t *old = histogram->counts;
    uint64_t *counts = malloc((size_t)capacity * PAGE_BYTES);
    if (!counts)
        return false;
    if (old)
        memcpy(counts, old, (size_t)histogram->used * PAGE_BYTES);
    histogram->counts = counts;
    histogram->capacity = (uint8_t)capacity;
    free(old);
    return true;
}

bool gti_histogram_add_page(gti_histogram *histogram, unsigned page) {
    if (!make_room(histogram, histogram->used + 1U))
        return false;
    histogram->page_at[page] = ++histogram->used;
    memset(counts_of(histogram, page), 0, PAGE_BYTES);
    return true;
}

/* The first page from `page` on that exists, or GTI_PAGES. Most do not, so look at 8 at a time. */
static unsigned next_page(const gti_histogram *histogram, unsigned page) {
    static const uint8_t none[8];
    while (page + sizeof none <= GTI_PAGES && !memcmp(histogram->page_at + page, none, sizeof none))
        page += sizeof none;
    while (page < GTI_PAGES && !histogram->page_at[page])
        page++;
    return page;
}

#define EACH_PAGE(page, histogram)                                                                 \
    for (unsigned page = next_page(histogram, 0); /* NOLINT(bugprone-macro-parentheses) */         \
         (page) < GTI_PAGES; (page) = next_page(histogram, (page) + 1))

unsigned gti_histogram_next(const gti_histogram *histogram, unsigned bucket, uint64_t *count) {
    while (bucket < GTI_BUCKETS) {
        unsigned page = bucket / GTI_PAGE_BUCKETS;
        if (!histogram->page_at[page]) {
            bucket = next_page(histogram, page) * GTI_PAGE_BUCKETS;
            continue;
        }
        *count = counts_of(histogram, page)[bucket % GTI_PAGE_BUCKETS];
        if (*count)
            return bucket;
        bucket++;
    }
    return GTI_BUCKETS;
}

bool gti_histogram_reserve(gti_histogram *into, const gti_histogram *from) {
    unsigned pages = into->used;
    EACH_PAGE (page, from)
        pages += !into->page_at[page];
    return make_room(into, pages);
}

void gti_histogram_merge(gti_histogram *into, const gti_histogram *from) {
    EACH_PAGE (page, from) {
        if (!into->page_at[page])
            gti_histogram_add_page(into, page);
        uint64_t *sums = counts_of(into, page);
        const uint64_t *counts = counts_of(from, page);
        for (unsigned i = 0; i < GTI_PAGE_BUCKETS; i++)
            sums[i] += counts[i];
    }
}

uint64_t gti_histogram_at_rank(const gti_histogram *histogram, uint64_t rank) {
    EACH_PAGE (page, histogram) {
        const uint64_t *counts = counts_of(histogram, page);
        for (unsigned i = 0; i < GTI_PAGE_BUCKETS; i++) {
            if (rank <= counts[i]) {
                unsigned bucket = page * GTI_PAGE_BUCKETS + i;
                return gti_bucket_low(bucket) + (UINT64_C(1) << shift_of(bucket)) / 2;
            }
            rank -= counts[i];
        }
    }
    return UINT64_MAX;
}

void gti_histogram_clear(gti_histogram *histogram) {
    histogram->used = 0;
    memset(histogram->page_at, 0, sizeof histogram->page_at);
}

void gti_histogram_free(gti_histogram *histogram) {
    free(histogram->counts);
    *histogram = (gti_histogram){0};
}
