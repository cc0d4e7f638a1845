#include "backends/cuda/clock.h"
#include "platform/clock.h"

#include <stdatomic.h>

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

void gti_cu_clock_learn(gti_cu_clock *clock, gti_cu_point point) {
    gti_clock_learn(&clock->map, point.device_ns, (uint64_t)point.host_ns, (uint64_t)point.host_ns);
}

void gti_cu_clock_place(gti_cu_clock *clock, int64_t start_ns, gti_result *result) {
    result->start_ns = gti_clock_place(&clock->map, start_ns);
    result->end_ns = gti_clock_place(&clock->map, start_ns + (int64_t)result->duration_ns);
}
