#include "results/read_tally.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const struct percentile {
    const char *key;
    unsigned percent;
} percentiles[] = {{"p50_ns", 50}, {"p90_ns", 90}, {"p99_ns", 99}};
enum { PERCENTILES = sizeof percentiles / sizeof *percentiles };

/* Sums in doubles, and tools that rewrite JSON, both round. */
static bool lies_between(double value, double low, double high) {
    return value >= low * (1 - 1e-9) && value <= high * (1 + 1e-9);
}

/* A later release's reason counts as GPUTIME_DROP_NONE, which reports show as unknown. */
static gputime_drop drop_named(const char *name) {
    for (gputime_drop drop = GPUTIME_DROP_EMPTY; drop < (int)GTI_DROP_REASONS; drop++)
        if (strcmp(name, gputime_drop_name(drop)) == 0)
            return drop;
    return GPUTIME_DROP_NONE;
}

static bool read_drops(gti_object row, gti_tally *tally) {
    uint64_t dropped = 0;
    if (!gti_read_integer(row, "dropped", GTI_REQUIRED, &dropped))
        return false;
    const json_t *drops = gti_member(row, "drops");
    if (!drops) {
        gti_tally_drop(tally, GPUTIME_DROP_NONE, dropped);
        return true;
    }
    if (!json_is_object(drops))
        return gti_refuse(row.problem, "\"drops\" must be an object");
    uint64_t sum = 0;
    const char *reason = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)drops, reason, value) {
        uint64_t count = 0;
        if (!gti_as_integer(value, &count) || !gti_add_within_range(&sum, count))
            return gti_refuse(row.problem, "\"drops\" must hold counts");
        gti_tally_drop(tally, drop_named(reason), count);
    }
    return sum == dropped ||
           gti_refuse(row.problem, "\"drops\" add up to %" PRIu64 ", but \"dropped\" is %" PRIu64,
                      sum, dropped);
}

static bool read_commands(gti_object row, gti_tally *tally) {
    uint64_t commands = 0;
    uint64_t uncounted = 0;
    uint64_t unplaced = 0;
    return gti_read_integer(row, "commands", GTI_OPTIONAL, &commands) &&
           gti_read_integer(row, "uncounted", GTI_OPTIONAL, &uncounted) &&
           gti_read_integer(row, "unplaced", GTI_OPTIONAL, &unplaced) &&
           (gti_tally_count_commands(tally, commands, uncounted, unplaced) ||
            gti_refuse(row.problem, "out of memory"));
}

/* Weighted so, the estimates of merged reports add up. */
static bool read_skipped(gti_object row, gti_tally *tally) {
    uint64_t skipped = 0;
    uint64_t estimate_ns = tally->total_ns;
    if (!gti_read_integer(row, "skipped", GTI_OPTIONAL, &skipped) ||
        !gti_read_integer(row, "estimated_total_ns", GTI_OPTIONAL, &estimate_ns))
        return false;
    if (estimate_ns < tally->total_ns || (!skipped && estimate_ns > tally->total_ns))
        return gti_refuse(
            row.problem, "\"estimated_total_ns\" does not agree with \"total_ns\" and \"skipped\"");
    double estimated = gti_member(row, "estimated_total_ns") ? (double)skipped : 0;
    return (gti_tally_skip(tally, skipped) &&
            gti_tally_stand_for(tally, estimated, (double)(estimate_ns - tally->total_ns))) ||
           gti_refuse(row.problem, "out of memory");
}

static bool read_work(gti_object row, gti_tally *tally) {
    const char *unit = "";
    if (!gti_read_number(row, "work", &tally->work) ||
        !gti_read_text(row, "work_unit", GTI_OPTIONAL, GTI_UNIT_SIZE - 1, &unit) ||
        !gti_read_integer(row, "work_ns", GTI_OPTIONAL, &tally->work_ns) ||
        !gti_read_flag(row, "mixed_units", &tally->mixed_units))
        return false;
    memcpy(tally->unit, unit, strlen(unit) + 1);
    if (tally->work > 0 && !*unit)
        return gti_refuse(row.problem, "\"work\" has no \"work_unit\"");
    if (tally->mixed_units && *unit)
        return gti_refuse(row.problem, "a row with \"mixed_units\" cannot have a \"work_unit\"");
    return tally->work_ns <= tally->total_ns ||
           gti_refuse(row.problem, "\"work_ns\" is more than \"total_ns\"");
}

/* What the runs read so far amount to. */
typedef struct census {
    uint64_t samples;
    uint64_t next_bucket;
    unsigned first, last; /* the outermost buckets with a count */
    double least_ns, most_ns;
} census;

static bool read_run(const json_t *run, gti_tally *tally, census *seen, gti_problem *problem) {
    size_t size = json_array_size(run);
    uint64_t start = 0;
    if (!gti_as_integer(json_array_get(run, 0), &start))
        return gti_refuse(problem, "each run of \"histogram\" must open with a bucket's number");
    if (start < seen->next_bucket || start + size - 1 > GTI_BUCKETS)
        return gti_refuse(problem, "the runs of \"histogram\" must ascend within %d buckets",
                          GTI_BUCKETS);
    seen->next_bucket = start + size - 1;
    for (size_t i = 1; i < size; i++) {
        unsigned bucket = (unsigned)(start + i - 1);
        uint64_t count = 0;
        if (!gti_as_integer(json_array_get(run, i), &count) ||
            !gti_add_within_range(&seen->samples, count))
            return gti_refuse(problem, "\"histogram\" must hold counts");
        if (count == 0)
            continue;
        if (!gti_histogram_add(&tally->histogram, bucket, count))
            return gti_refuse(problem, "out of memory");
        if (seen->samples == count)
            seen->first = bucket;
        seen->last = bucket;
        seen->least_ns += (double)count * (double)gti_bucket_low(bucket);
        seen->most_ns += (double)count * (double)gti_bucket_high(bucket);
    }
    return true;
}

/* Whether a value belongs in a bucket, allowing for a tool that rounded it to a double. */
static bool belongs_in(uint64_t value, unsigned bucket) {
    return lies_between((double)value, (double)gti_bucket_low(bucket),
                        (double)gti_bucket_high(bucket)) &&
           (value > (UINT64_C(1) << 53) || gti_bucket_of(value) == bucket);
}

static bool read_histogram(const json_t *runs, const uint64_t stated[PERCENTILES], gti_tally *tally,
                           gti_problem *problem) {
    census seen = {0};
    if (!json_is_array(runs))
        return gti_refuse(problem, "\"histogram\" must be an array");
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (!read_run(json_array_get(runs, i), tally, &seen, problem))
            return false;
    if (seen.samples != tally->count)
        return gti_refuse(problem,
                          "\"histogram\" holds %" PRIu64 " samples, but \"count\" is %" PRIu64,
                          seen.samples, tally->count);
    if (tally->count == 0)
        return true;
    if (!belongs_in(tally->min_ns, seen.first) || !belongs_in(tally->max_ns, seen.last))
        return gti_refuse(problem, "\"histogram\" does not reach from \"min_ns\" to \"max_ns\"");
    if (!lies_between((double)tally->total_ns, seen.least_ns, seen.most_ns))
        return gti_refuse(problem, "\"histogram\" does not add up to \"total_ns\"");
    for (size_t i = 0; i < PERCENTILES; i++) {
        double found = (double)gti_tally_percentile(tally, percentiles[i].percent);
        if (!lies_between((double)stated[i], found * 0.98, found * 1.02))
            return gti_refuse(problem, "\"%s\" does not follow from \"histogram\"",
                              percentiles[i].key);
    }
    return true;
}

/* Spreads samples evenly from one bucket to another; the last of them lands in `to`. */
static bool fill_buckets(gti_histogram *histogram, unsigned from, unsigned to, uint64_t samples) {
    uint64_t buckets = to - from + 1;
    uint64_t placed = 0;
    for (uint64_t i = 1; i <= buckets; i++) {
        uint64_t due = samples / buckets * i + samples % buckets * i / buckets;
        if (due > placed && !gti_histogram_add(histogram, from + (unsigned)i - 1, due - placed))
            return false;
        placed = due;
    }
    return true;
}

static bool estimate_histogram(const uint64_t stated[PERCENTILES], gti_tally *tally) {
    unsigned from = gti_bucket_of(tally->min_ns);
    uint64_t placed = 1;
    if (!gti_histogram_add(&tally->histogram, from, 1))
        return false;
    for (size_t i = 0; i <= PERCENTILES; i++) {
        unsigned percent = i < PERCENTILES ? percentiles[i].percent : 100;
        uint64_t rank = tally->count / 100 * percent + (tally->count % 100 * percent + 99) / 100;
        unsigned to = gti_bucket_of(rank == tally->count ? tally->max_ns : stated[i]);
        if (!fill_buckets(&tally->histogram, from, to, rank - placed))
            return false;
        from = to;
        placed = rank;
    }
    return true;
}

static double estimate_squares(const gti_tally *tally) {
    double squares = 0;
    for (gti_bucket_walk at = {.histogram = &tally->histogram}; gti_next_bucket(&at);) {
        double value = fmax((double)gti_bucket_low(at.bucket), (double)tally->min_ns);
        squares += (double)at.count * (value - tally->mean_ns) * (value - tally->mean_ns);
    }
    return squares;
}

static bool read_moments(gti_object row, gti_tally *tally) {
    double count = (double)tally->count;
    double mean = tally->count ? (double)tally->total_ns / count : 0;
    double stddev = -1;
    tally->mean_ns = mean;
    if (!gti_read_number(row, "mean_ns", &tally->mean_ns) ||
        !gti_read_number(row, "stddev_ns", &stddev))
        return false;
    if (fabs(tally->mean_ns - mean) > 1 + mean * 1e-4)
        return gti_refuse(row.problem, "\"mean_ns\" is not \"total_ns\" / \"count\"");
    if (stddev > 1 + (double)(tally->max_ns - tally->min_ns) + mean * 1e-9)
        return gti_refuse(row.problem, "\"stddev_ns\" is more than \"max_ns\" - \"min_ns\"");
    if (stddev < 0)
        tally->squares = tally->min_ns < tally->max_ns ? estimate_squares(tally) : 0;
    else if (tally->count > 1)
        tally->squares = stddev * stddev * (count - 1);
    return true;
}

static bool read_times(gti_object row, gti_tally *tally, uint64_t stated[PERCENTILES]) {
    if (!gti_read_integer(row, "count", GTI_REQUIRED, &tally->count) ||
        !gti_read_integer(row, "total_ns", GTI_REQUIRED, &tally->total_ns) ||
        !gti_read_integer(row, "min_ns", GTI_REQUIRED, &tally->min_ns) ||
        !gti_read_integer(row, "max_ns", GTI_REQUIRED, &tally->max_ns) ||
        !gti_read_integer(row, "first_ns", GTI_OPTIONAL, &tally->first_ns) ||
        !gti_read_integer(row, "first_at", GTI_OPTIONAL, &tally->first_at))
        return false;
    if (tally->min_ns > tally->max_ns)
        return gti_refuse(row.problem, "\"min_ns\" is more than \"max_ns\"");
    uint64_t below = tally->min_ns;
    for (size_t i = 0; i < PERCENTILES; below = stated[i++]) {
        if (!gti_read_integer(row, percentiles[i].key, GTI_REQUIRED, &stated[i]))
            return false;
        if (stated[i] < below || stated[i] > tally->max_ns)
            return gti_refuse(row.problem,
                              "\"%s\" is out of order between \"min_ns\" and \"max_ns\"",
                              percentiles[i].key);
    }
    if (tally->count == 0)
        return (tally->total_ns == 0 && tally->max_ns == 0) ||
               gti_refuse(row.problem, "it has times, but \"count\" is 0");
    double others = (double)tally->count - 1;
    double min = (double)tally->min_ns;
    double max = (double)tally->max_ns;
    if (!lies_between((double)tally->total_ns, others * min + max, min + others * max))
        return gti_refuse(
            row.problem, "\"total_ns\" is no sum of \"count\" times from \"min_ns\" to \"max_ns\"");
    return tally->first_ns <= tally->max_ns ||
           gti_refuse(row.problem, "\"first_ns\" is more than \"max_ns\"");
}

bool gti_read_tally(gti_object row, gti_tally *tally) {
    uint64_t stated[PERCENTILES] = {0};
    if (!read_times(row, tally, stated))
        return false;
    const json_t *runs = gti_member(row, "histogram");
    if (runs && !read_histogram(runs, stated, tally, row.problem))
        return false;
    if (!runs && tally->count > 0) {
        tally->estimated = true;
        if (!estimate_histogram(stated, tally))
            return gti_refuse(row.problem, "out of memory");
    }
    return read_moments(row, tally) && read_drops(row, tally) && read_commands(row, tally) &&
           read_skipped(row, tally) && read_work(row, tally);
}
