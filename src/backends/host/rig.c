#include "backends/host/api.h"

#include <stdlib.h>
#include <unistd.h>

enum { LINE = 64, ASSUMED_CACHE = 32 << 20 };

typedef struct host_rig {
    size_t size;
    volatile char filler[];
} host_rig;

static bool clear_cache(void *state, gti_failure *failure) {
    (void)failure;
    host_rig *rig = state;
    for (size_t at = 0; at < rig->size; at += LINE)
        rig->filler[at] = 1;
    for (size_t at = 0; at < rig->size; at += LINE)
        (void)rig->filler[at];
    return true;
}

static void close_rig(void *state, double timeout_ms) {
    (void)timeout_ms;
    free(state);
}

bool gti_open_host_rig(gti_rig *rig, uint64_t flags, gti_failure *failure) {
    rig->method = "host clock";
    rig->resolution_ns = 20;
    rig->biased = true;
    if (!(flags & GPUTIME_BENCH_COLD_CACHE))
        return true;
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t size = 2 * (size_t)(cache > 0 ? cache : ASSUMED_CACHE);
    host_rig *state = malloc(sizeof *state + size);
    if (!state)
        return gti_fail_memory(failure);
    state->size = size;
    rig->state = state;
    rig->separate = clear_cache;
    rig->close = close_rig;
    return true;
}
