/* The host's monotonic clock. */
#include "backends/host/api.h"
#include "core/backend.h"
#include "platform/clock.h"

#include <stdatomic.h>
typedef struct host_region {
    _Atomic uint64_t start_ns; /* `elapsed` may read it from another thread */
    uint64_t end_ns;
} host_region;

static bool begin(void *state, gti_failure *failure) {
    (void)failure;
    atomic_store_explicit(&((host_region *)state)->start_ns, gti_now(), memory_order_relaxed);
    return true;
}

static gti_closing end(void *state, gti_failure *failure) {
    (void)failure;
    ((host_region *)state)->end_ns = gti_now();
    return GTI_FINISHED;
}

static gti_progress poll(void *state, bool thorough, gti_result *result) {
    (void)thorough;
    const host_region *region = state;
    result->start_ns = region->start_ns;
    result->end_ns = region->end_ns;
    result->duration_ns = result->end_ns - result->start_ns;
    return GTI_MEASURED;
}

static uint64_t elapsed(const void *state) {
    uint64_t start_ns = ((const host_region *)state)->start_ns;
    return gti_now() - start_ns;
}

const gti_backend gti_host_span = {
    .id = GPUTIME_BACKEND_HOST,
    .api = &gti_host_api,
    .measure = "span",
    .name = "host span",
    .floor_ns = 200,
    .survives_fork = true,
    .region_size = sizeof(host_region),
    .begin = begin,
    .end = end,
    .poll = poll,
    .elapsed = elapsed,
};

#undef gputime_host
gputime_stream gputime_host(void) {
    return gputime_host_;
}
