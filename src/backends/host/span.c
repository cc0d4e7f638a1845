/* The host's monotonic clock. */
#include "backends/host/api.h"
#include "core/backend.h"
#include "platform/clock.h"

const gti_backend gti_host_span = {
    .id = GPUTIME_BACKEND_HOST,
    .api = &gti_host_api,
    .measure = "span",
    .name = "host span",
    .floor_ns = 200,
    .now = gti_now,
};

#undef gputime_host
gputime_stream gputime_host(void) {
    return gputime_host_;
}
