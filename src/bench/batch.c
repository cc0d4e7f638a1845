#include "bench/batch.h"

#include "core/census.h"
#include "core/error.h"
#include "core/registry.h"
#include "core/timer.h"
#include "platform/clock.h"
#include "platform/text.h"

#include <time.h>

/* Both in a row. A gate may fail once for a module that loads late, or on a busy machine. */
enum { GATE_FAILURES = 3, DOUBTED_SAMPLES = 8 };
enum { HEAD_START_NS = 50000 };
_Static_assert((int)GTI_LARGEST_BATCH <= (int)GTI_CENSUS_CALLS, "a batch is one round");

gputime_status gti_bench_fail(const gti_bench *bench, gputime_status status, const char *what) {
    char name[128];
    return gti_raise(status, "benchmark \"%s\": %s", gti_quote(name, sizeof name, bench->name),
                     what);
}

gputime_status gti_bench_start_gating(gti_bench *bench, uint64_t patience_ns) {
    bench->patience_ns = patience_ns;
    if (!gti_watchdog_start(&bench->watchdog, &bench->rig))
        return gti_bench_fail(bench, GPUTIME_ERROR_MEMORY, "no thread could be started");
    return GPUTIME_OK;
}

static gputime_status callback_ended(const gti_bench *bench, const char *which, int code) {
    char what[64];
    (void)snprintf(what, sizeof what, "its %s returned %d", which, code);
    return gti_bench_fail(bench, GPUTIME_ERROR_CALLBACK, what);
}

static gputime_status call_function(gti_bench *bench, const gti_bench_work *work,
                                    gti_reading *reading) {
    const gti_rig *rig = &bench->rig;
    int code = 0;
    for (size_t call = 0; !code && call < reading->calls; call++) {
        gti_failure failure;
        if (rig->census && !gti_census_begin(rig->census, call, &failure))
            return gti_raise_failure(bench->name, &failure);
        code = work->enqueue(work->user, bench->timer);
        bench->calls++;
    }
    if (rig->census)
        gti_census_end(rig->census);
    if (rig->count_commands && gti_open_region(bench->timer))
        reading->commands = rig->count_commands(gti_open_region(bench->timer)->state);
    return code ? callback_ended(bench, "function", code) : GPUTIME_OK;
}

static gputime_status run_region(gti_bench *bench, const gti_bench_work *work,
                                 gti_reading *reading) {
    gputime_status status = gputime_start(bench->timer, bench->rig.stream);
    if (!gputime_is_recording(bench->timer))
        return status;
    if (status == GPUTIME_OK)
        status = call_function(bench, work, reading);
    gputime_status stopped = gputime_stop(bench->timer);
    return status == GPUTIME_OK ? stopped : status;
}

static gputime_status run_bracketed(gti_bench *bench, const gti_bench_work *work,
                                    gti_reading *reading) {
    gputime_status status = gputime_start(bench->bracket, bench->rig.bracket);
    if (!gputime_is_recording(bench->bracket))
        return status;
    if (status == GPUTIME_OK)
        status = run_region(bench, work, reading);
    gputime_status stopped = gputime_stop(bench->bracket);
    return status == GPUTIME_OK ? stopped : status;
}

static gputime_status enqueue(gti_bench *bench, const gti_bench_work *work, gti_reading *reading) {
    const gti_rig *rig = &bench->rig;
    bool gated = bench->watchdog.rig && reading->calls == 1;
    int code = work->set_up ? work->set_up(work->user) : 0;
    if (code)
        return callback_ended(bench, "set-up", code);
    gti_failure failure;
    if ((work->separated && rig->separate && !rig->separate(rig->state, &failure)) ||
        (gated && !rig->close_gate(rig->state, &failure)))
        return gti_raise_failure(bench->name, &failure);
    if (gated)
        gti_watchdog_arm(&bench->watchdog, bench->patience_ns);
    uint64_t began = gti_now();
    gputime_status status =
        bench->bracket ? run_bracketed(bench, work, reading) : run_region(bench, work, reading);
    reading->host_ns = (double)(gti_now() - began);
    reading->gate_failed = gated && !gti_watchdog_open(&bench->watchdog);
    return status;
}

static gputime_status nothing_enqueued(const gti_bench *bench) {
    return gti_bench_fail(
        bench, GPUTIME_ERROR_NO_RESULT,
        "its function enqueued nothing on the stream, or gave the timer no event");
}

/* The timer has mostly raised the cause already, with the driver's code, which must stay. */
static gputime_status sample_dropped(const gti_bench *bench, const gputime_sample *sample) {
    const gputime_error *last = gputime_last_error_details();
    if (last->drop == sample->drop && last->status == sample->status)
        return sample->status;
    char what[64];
    (void)snprintf(what, sizeof what, "a sample was dropped (%s)", gputime_drop_name(sample->drop));
    return gti_bench_fail(bench, sample->status, what);
}

static gputime_status read_timer(const gti_bench *bench, gputime_timer *timer, double *ns) {
    gputime_status status = gputime_wait(timer, bench->rig.timeout_ms);
    if (status == GPUTIME_PENDING)
        gti_bench_fail(bench, status, GTI_RIG_TIMED_OUT);
    gputime_sample sample = GPUTIME_SAMPLE_INIT;
    size_t written = 0;
    if (status == GPUTIME_OK)
        status = gputime_get_samples(timer, &sample, 1, &written);
    if (status != GPUTIME_OK)
        return status;
    if (!written)
        return gti_bench_fail(bench, GPUTIME_ERROR_STATE, "its function reset the timer");
    if (sample.drop == GPUTIME_DROP_EMPTY)
        return nothing_enqueued(bench);
    *ns = (double)sample.duration_ns;
    return sample.status == GPUTIME_OK ? GPUTIME_OK : sample_dropped(bench, &sample);
}

/* A driver whose markers have no true times leaves the first method unchecked, not broken. */
static gputime_status read_bracket(const gti_bench *bench, double *ns) {
    gputime_status status = read_timer(bench, bench->bracket, ns);
    bool untimed = status < 0 && gputime_last_error_details()->drop == GPUTIME_DROP_BAD_TIMESTAMPS;
    return untimed ? GPUTIME_OK : status;
}

static gputime_status await_census(const gti_bench *bench, size_t call, gti_result *result,
                                   uint64_t *commands) {
    const gti_rig *rig = &bench->rig;
    *result = (gti_result){0};
    for (uint64_t began = gti_now();
         gti_census_poll(rig->census, call, result, commands) == GTI_WAITING;
         gti_back_off(gti_now() - began)) {
        gti_submit(gti_set_of(gti_backend_by_id(rig->row_backend)), false);
        if ((double)(gti_now() - began) >= rig->timeout_ms * 1e6)
            return gti_bench_fail(bench, GPUTIME_PENDING, GTI_RIG_TIMED_OUT);
    }
    return GPUTIME_OK;
}

static gputime_status take(gti_bench *bench, const gti_bench_work *work, size_t calls,
                           gti_reading *reading) {
    const gti_rig *rig = &bench->rig;
    *reading = (gti_reading){.calls = calls};
    gputime_status status = enqueue(bench, work, reading);
    uint64_t enqueued = gti_now();
    if (rig->shares_host)
        nanosleep(&(struct timespec){.tv_nsec = HEAD_START_NS}, NULL);
    if (status == GPUTIME_OK)
        status = read_timer(bench, bench->timer, &reading->ns);
    if (status == GPUTIME_OK && bench->bracket)
        status = read_bracket(bench, &reading->bracket_ns);
    reading->waited_ns = (double)(gti_now() - enqueued);
    gti_failure failure;
    if (status == GPUTIME_OK && bench->waits_for_device &&
        !rig->wait_for_device(rig->state, &failure))
        return gti_raise_failure(bench->name, &failure);
    return status;
}

static gputime_status status_of(gti_bench *bench, const gti_failure *failure) {
    switch (failure->drop) {
    case GPUTIME_DROP_NONE:
        return GPUTIME_OK;
    case GPUTIME_DROP_EMPTY:
        return nothing_enqueued(bench);
    case GPUTIME_DROP_RECORDS_LOST:
    case GPUTIME_DROP_UNRECORDED:
        bench->unrecorded = *failure;
        return failure->status;
    default:
        return gti_raise_failure(bench->name, failure);
    }
}

static gputime_status take_by_census(gti_bench *bench, const gti_bench_work *work,
                                     gti_reading *reading) {
    gti_result result;
    bool sound = false;
    for (int tries = 0; !sound && tries < DOUBTED_SAMPLES; tries++) {
        gputime_status status = take(bench, work, 1, reading);
        if (status == GPUTIME_OK)
            status = await_census(bench, 0, &result, &reading->commands);
        if (status != GPUTIME_OK)
            return status;
        sound = gti_census_review(bench->rig.census);
    }
    bench->left_out |= !sound;
    reading->ns = (double)result.duration_ns;
    return status_of(bench, &result.failure);
}

static bool can_queue(const gti_bench *bench, const gti_bench_work *work) {
    const gti_rig *rig = &bench->rig;
    return rig->census && rig->may_queue && !work->set_up && !bench->overlaps &&
           gti_census_is_simple(rig->census);
}

/* A kernel that finds the device idle can be 1% slower than in a program that keeps it fed. The
 * readings hold only if can_queue still does. */
static gputime_status take_queued(gti_bench *bench, const gti_bench_work *work, double *readings,
                                  size_t count) {
    gti_reading all;
    gputime_status status = take(bench, work, count, &all);
    gti_failure failure = {0};
    uint64_t ended_ns = 0;
    for (size_t call = 0; status == GPUTIME_OK && call < count; call++) {
        gti_result result;
        status = await_census(bench, call, &result, &all.commands);
        if (result.failure.drop)
            failure = result.failure;
        else
            bench->overlaps |= result.start_ns < ended_ns;
        ended_ns = result.end_ns;
        readings[call] = (double)result.duration_ns;
    }
    if (status != GPUTIME_OK)
        return status;
    gti_census_review(bench->rig.census);
    return can_queue(bench, work) ? status_of(bench, &failure) : GPUTIME_OK;
}

gputime_status gti_bench_read(gti_bench *bench, const gti_bench_work *work, gti_reading *reading) {
    return bench->rig.census ? take_by_census(bench, work, reading) : take(bench, work, 1, reading);
}

gputime_status gti_bench_batch(gti_bench *bench, const gti_bench_work *work, double *readings,
                               size_t count) {
    if (count > 1 && can_queue(bench, work)) {
        gputime_status status = take_queued(bench, work, readings, count);
        if (status != GPUTIME_OK || can_queue(bench, work))
            return status;
    }
    unsigned failures = 0;
    for (size_t have = 0; have < count;) {
        gti_reading reading;
        gputime_status status = gti_bench_read(bench, work, &reading);
        if (status != GPUTIME_OK)
            return status;
        if (!reading.gate_failed)
            readings[have++] = reading.ns;
        failures = reading.gate_failed ? failures + 1 : 0;
        if (failures == GATE_FAILURES && !bench->rig.gated) /* its readings need no gate */
            gti_watchdog_stop(&bench->watchdog);
        else if (failures == GATE_FAILURES)
            return gti_bench_fail(bench, GPUTIME_ERROR_UNSUPPORTED,
                                  "its function synchronises, or enqueues more than the stream can "
                                  "hold, so it cannot be timed behind a gate");
    }
    return GPUTIME_OK;
}
