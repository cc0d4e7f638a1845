#include "backends/cuda/clock.h"
#include "platform/clock.h"

#include <stdatomic.h>

#include <math.h>

enum { PERIOD_NS = 200000000, RETRY_NS = 20000000, FIRST_PATIENCE_NS = 10000000, SHARP_NS = 8000 };

bool gti_cu_clock_is_due(const gti_cu_clock *clock) {
    return gti_now() >= atomic_load_explicit(&clock->due_ns, memory_order_relaxed);
}

uint64_t gti_cu_clock_watch(gti_cu_clock *clock, gti_cu_probe probe) {
    uint64_t now = gti_now();
    bool first = !atomic_load(&clock->due_ns);
    uint64_t deadline = now + (first ? FIRST_PATIENCE_NS : probe.patience_ns);
    atomic_store(&clock->due_ns, now + RETRY_NS);
    if (!probe.arrived(probe.user)) /* the last one is stuck behind the program's work */
        return 0;
    while (now < deadline && probe.send(probe.user)) {
        uint64_t not_yet = now;
        for (now = gti_now(); !probe.arrived(probe.user); now = gti_now()) {
            if (now >= deadline)
                return 0;
            not_yet = now;
        }
        now = gti_now();
        if (now - not_yet <= SHARP_NS) {
            atomic_store(&clock->due_ns, now + PERIOD_NS);
            return not_yet;
        }
        /* With no point at all, regions would be missing from the trace. A retry soon mends it. */
        if (first && now + FIRST_PATIENCE_NS / 2 >= deadline)
            return not_yet;
    }
    return 0;
}

static int64_t on_host(const gti_cu_clock *clock, int64_t device_ns) {
    unsigned after = clock->count;
    while (after > 0 && clock->points[after - 1].device_ns > device_ns)
        after--;
    const gti_cu_point *from = &clock->points[after ? after - 1 : 0];
    int64_t distance = device_ns - from->device_ns;
    if (after == 0)
        return from->host_ns + distance;
    if (after == clock->count) /* on a shared device, probes can fail for seconds */
        return from->host_ns + distance + (int64_t)((double)distance * clock->drift);
    double rate =
        (double)(from[1].host_ns - from->host_ns) / (double)(from[1].device_ns - from->device_ns);
    return from->host_ns + (int64_t)((double)distance * rate);
}

static void append(gti_cu_clock *clock, gti_cu_point point) {
    const gti_cu_point *last = &clock->points[clock->count ? clock->count - 1 : 0];
    if (clock->count && (point.device_ns <= last->device_ns || point.host_ns <= last->host_ns))
        return;
    if (clock->count == GTI_CU_CLOCK_POINTS) { /* thin out the older half */
        clock->count = 0;
        for (unsigned i = 0; i < GTI_CU_CLOCK_POINTS; i += i < GTI_CU_CLOCK_POINTS / 2 ? 2 : 1)
            clock->points[clock->count++] = clock->points[i];
    }
    clock->points[clock->count++] = point;
}

static void measure_drift(gti_cu_clock *clock, gti_cu_point point) {
    static const double LEAST_BASELINE_NS = 1e9, LONGEST_BASELINE_NS = 6e10, MOST_DRIFT = 5e-4;
    double baseline = (double)(point.device_ns - clock->origin.device_ns);
    if (clock->count && baseline < LEAST_BASELINE_NS)
        return;
    double gained = (double)(point.host_ns - clock->origin.host_ns) - baseline;
    bool plausible = clock->count && fabs(gained) < MOST_DRIFT * baseline; /* else a clock jumped */
    if (plausible)
        clock->drift = gained / baseline;
    if (!plausible || baseline > LONGEST_BASELINE_NS)
        clock->origin = point;
}

void gti_cu_clock_learn(gti_cu_clock *clock, gti_cu_point point) {
    /* Pins the answers already given, so that regions that nest do so whenever each is placed. */
    if (clock->count)
        append(clock, (gti_cu_point){clock->frontier_ns, on_host(clock, clock->frontier_ns)});
    measure_drift(clock, point);
    if (clock->count) {
        /* If those answers ran ahead, time goes at half speed until it is right. */
        const gti_cu_point *last = &clock->points[clock->count - 1];
        int64_t wait_ns = (point.device_ns - last->device_ns) - 2 * (point.host_ns - last->host_ns);
        if (wait_ns > 0)
            point = (gti_cu_point){point.device_ns + wait_ns, point.host_ns + wait_ns};
    }
    append(clock, point);
}

void gti_cu_clock_place(gti_cu_clock *clock, int64_t start_ns, gti_result *result) {
    int64_t end_ns = start_ns + (int64_t)result->duration_ns;
    if (end_ns > clock->frontier_ns)
        clock->frontier_ns = end_ns;
    result->start_ns = (uint64_t)on_host(clock, start_ns);
    result->end_ns = (uint64_t)on_host(clock, end_ns);
}
