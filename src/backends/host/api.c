#include "backends/host/api.h"

const gti_api gti_host_api = {
    .bit = GPUTIME_HOST,
    .name = "host",
    .backends = (const gti_backend *const[]){&gti_host_span, NULL},
    .open_rig = gti_open_host_rig,
    .probe = &gti_host_probe,
};
