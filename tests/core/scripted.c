#include "core/scripted.h"

#include "core/backend.h"
#include "platform/clock.h"
#include "platform/thread.h"

#include <stdlib.h>

typedef enum phase { UNUSED, RELEASED, PREPARED, BEGUN, ENDED, SETTLED } phase;

typedef struct region {
    phase phase;
    unsigned generation;
    bool timeline;
    script plan;
    uint64_t start_ns;
    uint64_t submits_at_end, replays_read;
} region;

scripted_driver scripted;

static const gti_device devices[SCRIPTED_DEVICES] = {{"first device", 0}, {"second device", 1}};

static void require_phase(const region *self, phase least, phase most) {
    if (self->phase < least || self->phase > most ||
        (self->phase != UNUSED && self->generation != gti_generation)) {
        fprintf(stderr, "a call out of turn, in phase %d, or after a fork\n", self->phase);
        abort();
    }
}

static bool passes(const region *self, scripted_step step, gti_failure *failure) {
    if (self->plan.fails != step)
        return true;
    if (self->plan.drop == GPUTIME_DROP_EMPTY)
        return gti_fail(failure, GPUTIME_OK, GPUTIME_DROP_EMPTY, "it held no command");
    *failure = (gti_failure){.status = GPUTIME_ERROR_DRIVER,
                             .drop = self->plan.drop ? self->plan.drop : GPUTIME_DROP_DRIVER,
                             .what = "the script said so",
                             .driver_code = SCRIPTED_DRIVER_CODE,
                             .driver_name = "SCRIPTED_ERROR"};
    return false;
}

static bool load(gti_failure *failure) {
    return !scripted.missing || gti_fail(failure, GPUTIME_ERROR_UNAVAILABLE, GPUTIME_DROP_REFUSED,
                                         "the scripted driver is missing");
}

static bool prepare(void *state, const gti_request *request, gti_place *place,
                    gti_failure *failure) {
    region *self = state;
    require_phase(self, UNUSED, RELEASED);
    if (!load(failure))
        return false;
    self->plan = *(const script *)request->stream.handle;
    *place = (gti_place){&devices[self->plan.device], self->plan.queue + 1};
    if (!passes(self, IN_PREPARE, failure))
        return false;
    scripted.kept += self->phase == UNUSED;
    scripted.held++;
    self->phase = PREPARED;
    self->generation = gti_generation;
    self->timeline = request->timeline;
    self->replays_read = 0;
    return true;
}

static bool may_skip(const gputime_stream *stream, gti_place *place) {
    const script *plan = stream->handle;
    place->device = &devices[plan->device];
    return !plan->graph;
}

static bool begin(void *state, gti_failure *failure) {
    region *self = state;
    require_phase(self, PREPARED, PREPARED);
    if (!passes(self, IN_BEGIN, failure))
        return false;
    self->phase = BEGUN;
    self->start_ns = gti_now();
    return true;
}

static gti_closing end(void *state, gti_failure *failure) {
    region *self = state;
    require_phase(self, BEGUN, BEGUN);
    if (!passes(self, IN_END, failure))
        return GTI_FAILED;
    self->phase = ENDED;
    self->plan.ns += self->plan.real_time ? gti_now() - self->start_ns : 0;
    self->submits_at_end = scripted.submits;
    return self->plan.graph ? GTI_REPLAYS : GTI_IN_FLIGHT;
}

static gti_progress poll_replays(region *self, gti_result *result) {
    const scripted_graph *graph = self->plan.graph;
    uint64_t overwritten = graph->overwritten;
    if (self->replays_read < overwritten) {
        result->lost = overwritten - self->replays_read - 1;
        self->replays_read = overwritten;
        gti_fail(&result->failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_OVERRUN, "it was overwritten");
        return GTI_DROPPED;
    }
    if (self->replays_read < graph->launches) {
        self->replays_read++;
        result->duration_ns = self->plan.ns;
        return GTI_MEASURED;
    }
    if (!graph->destroyed)
        return GTI_WAITING;
    self->phase = SETTLED;
    return GTI_RETIRED;
}

static gti_progress poll(void *state, bool thorough, gti_result *result) {
    (void)thorough;
    region *self = state;
    require_phase(self, ENDED, ENDED);
    scripted.polls++;
    void (*on_poll)(void) = scripted.on_poll;
    if (on_poll)
        on_poll();
    if (self->plan.graph)
        return poll_replays(self, result);
    if ((self->plan.gate && !*self->plan.gate) ||
        (self->plan.needs_submit && self->submits_at_end == scripted.submits))
        return GTI_WAITING;
    self->phase = SETTLED;
    if (!passes(self, IN_POLL, &result->failure))
        return GTI_DROPPED;
    result->duration_ns = self->plan.ns;
    if (self->timeline) {
        result->start_ns = self->start_ns;
        result->end_ns = self->start_ns + self->plan.ns;
    }
    return GTI_MEASURED;
}

static void release(void *state) {
    region *self = state;
    require_phase(self, PREPARED, SETTLED);
    self->phase = RELEASED;
    scripted.held--;
}

static void dispose(void *state) {
    const region *self = state;
    require_phase(self, UNUSED, RELEASED);
    scripted.kept -= self->phase == RELEASED;
}

static void submit(bool exiting) {
    (void)exiting;
    scripted.submits++;
}

static bool order_after(void *state, gputime_stream waiter, gti_failure *failure) {
    (void)waiter, (void)failure;
    require_phase(state, ENDED, ENDED);
    scripted.waiters++;
    return true;
}

extern const gti_api scripted_api;

static const gti_backend scripted_backend = {
    .id = SCRIPTED_BACKEND,
    .flags = SCRIPTED_FLAG,
    .api = &scripted_api,
    .measure = "span",
    .name = "scripted span",
    .region_size = sizeof(region),
    .load = load,
    .prepare = prepare,
    .may_skip = may_skip,
    .begin = begin,
    .end = end,
    .poll = poll,
    .release = release,
    .dispose = dispose,
    .submit = submit,
    .order_after = order_after,
};

const gti_api scripted_api = {
    .bit = SCRIPTED_API,
    .name = "scripted",
    .backends = (const gti_backend *const[]){&scripted_backend, NULL},
};
