#include "backends/host/api.h"

static bool list(gti_inventory *inventory, gti_failure *failure) {
    (void)failure;
    (void)snprintf(inventory->names[0], sizeof inventory->names[0], "the monotonic clock");
    inventory->count = 1;
    return true;
}

static bool open_host(unsigned device, const gti_method *method, gputime_stream *stream,
                      gti_failure *failure) {
    (void)device, (void)method, (void)failure;
    *stream = gputime_host();
    return true;
}

static bool enqueue(gputime_timer *timer, uint32_t amount, gti_failure *failure) {
    (void)timer, (void)failure;
    for (volatile uint32_t left = amount; left > 0;)
        left = left - 1;
    return true;
}

static bool finish(gti_failure *failure) {
    (void)failure;
    return true;
}

const gti_probe gti_host_probe = {
    .methods = {{"host span", GPUTIME_BACKEND_HOST, 0, NULL}},
    .list = list,
    .open = open_host,
    .enqueue = enqueue,
    .finish = finish,
};
