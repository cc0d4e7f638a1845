#include "stats/clock_map.h"

#include <math.h>

static const double SECOND_NS = 1e9, LONGEST_BASELINE_NS = 6e10;
/* Twice what NTP slews by. Anything more is a clock that was set. */
static const double MOST_DRIFT = 1e-3;

/* These wrap around, since a driver may give any number. */
static int64_t plus(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t minus(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t along(const gti_clock_line *line, int64_t device_ns) {
    int64_t since = minus(device_ns, line->device_ns);
    return plus(plus(line->host_ns, since), llrint((double)since * line->drift));
}

static double drift_between(const gti_clock_line *from, const gti_clock_line *to) {
    int64_t baseline = minus(to->device_ns, from->device_ns);
    return (double)minus(minus(to->host_ns, from->host_ns), baseline) / (double)baseline;
}

static int64_t on_host(const gti_clock_map *map, int64_t device_ns) {
    const gti_clock_line *line = &map->lines[map->count - 1];
    int64_t ceiling_ns = INT64_MAX;
    for (; line > map->lines && device_ns < line->device_ns; line--)
        ceiling_ns = line->host_ns;
    if (device_ns < line->device_ns)
        return minus(line->host_ns, minus(line->device_ns, device_ns));
    int64_t host_ns = along(line, device_ns);
    return host_ns < ceiling_ns ? host_ns : ceiling_ns;
}

/* Forgets every other line of the older half, which only a very long region still needs. */
static void thin_out(gti_clock_map *map) {
    map->count = 0;
    for (unsigned i = 0; i < GTI_CLOCK_LINES; i += i < GTI_CLOCK_LINES / 2 ? 2 : 1) {
        if (i < GTI_CLOCK_LINES / 2)
            map->lines[i].drift = drift_between(&map->lines[i], &map->lines[i + 2]);
        map->lines[map->count++] = map->lines[i];
    }
}

static void append(gti_clock_map *map, gti_clock_line line) {
    while (map->count && map->lines[map->count - 1].device_ns >= line.device_ns)
        map->count--;
    if (map->count == GTI_CLOCK_LINES)
        thin_out(map);
    map->lines[map->count++] = line;
}

static void measure_drift(gti_clock_map *map) {
    double baseline = (double)minus(map->latest.device_ns, map->origin.device_ns);
    if (map->has_origin && baseline >= SECOND_NS)
        map->latest.drift = drift_between(&map->origin, &map->latest);
    if (!map->has_origin || baseline > LONGEST_BASELINE_NS)
        map->origin = map->latest;
    map->has_origin = true;
}

/* Leads from the last answer that was given to the line of the latest comparison. */
static void bend(gti_clock_map *map, bool jumped) {
    const gti_clock_line *goal = &map->latest;
    gti_clock_line pin = {map->frontier_ns, on_host(map, map->frontier_ns), goal->drift};
    gti_clock_line next = *goal;
    int64_t lead_ns = later(minus(pin.host_ns, along(goal, pin.device_ns)), 0);
    /* Across a jump nothing is interpolated, so that what ran before it keeps its length. */
    if (!jumped || goal->host_ns <= pin.host_ns || goal->device_ns <= pin.device_ns) {
        /* If the answers ran ahead, time goes at half speed until it is right. */
        if ((double)lead_ns > SECOND_NS) { /* which would take too long */
            map->lines[0] = *goal;
            map->count = 1;
            return;
        }
        next.device_ns =
            later(goal->device_ns, plus(plus(pin.device_ns, 1), plus(lead_ns, lead_ns)));
        next.host_ns = later(along(goal, next.device_ns), pin.host_ns);
        pin.drift = drift_between(&pin, &next);
    }
    append(map, pin);
    append(map, next);
}

void gti_clock_learn(gti_clock_map *map, int64_t device_ns, uint64_t before_ns, uint64_t after_ns) {
    int64_t before = (int64_t)before_ns;
    int64_t after = (int64_t)after_ns;
    bool sharp = after - before <= GTI_CLOCK_SHARP_NS;
    double since = (double)minus(device_ns, map->latest.device_ns);
    if (map->count && since < -SECOND_NS && before > map->latest.host_ns) {
        map->count = 0; /* its past times no longer have one meaning */
        map->has_origin = false;
    }
    if (map->count && since <= 0)
        return; /* a probe that sat on a slow queue */

    int64_t expected = map->count ? along(&map->lines[map->count - 1], device_ns) : INT64_MIN;
    bool agrees = expected >= before && expected <= after;
    int64_t host_ns = before + (after - before) / 2;
    if (agrees)
        host_ns = expected;
    else if (!sharp)
        host_ns =
            expected < before ? before + GTI_CLOCK_SHARP_NS / 2 : after - GTI_CLOCK_SHARP_NS / 2;
    bool jumped =
        fabs((double)host_ns - (double)expected) > MOST_DRIFT * since + GTI_CLOCK_SHARP_NS;
    map->frontier_ns = map->count ? later(map->frontier_ns, map->latest.device_ns) : device_ns;
    map->latest.device_ns = device_ns;
    map->latest.host_ns = host_ns;
    if (agrees)
        return;
    map->has_origin &= !jumped;
    if (sharp)
        measure_drift(map);
    if (map->count)
        bend(map, jumped);
    else
        append(map, map->latest);
}

uint64_t gti_clock_place(gti_clock_map *map, int64_t device_ns) {
    if (!map->count)
        return 0;
    map->frontier_ns = later(map->frontier_ns, device_ns);
    return (uint64_t)later(on_host(map, device_ns), 1);
}
