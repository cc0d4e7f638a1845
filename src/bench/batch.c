#include "bench/batch.h"

#include "core/error.h"
#include "platform/text.h"

enum { GATE_FAILURES = 3 }; /* in a row; one may be a module that loads late, or a busy machine */

gputime_status gti_bench_fail(const gti_bench *bench, gputime_status status, const char *what) {
    char name[128];
    return gti_raise(status, "benchmark \"%s\": %s", gti_quote(name, sizeof name, bench->name),
                     what);
}

static gputime_status callback_ended(const gti_bench *bench, const char *which, int code) {
    char what[64];
    (void)snprintf(what, sizeof what, "its %s returned %d", which, code);
    return gti_bench_fail(bench, GPUTIME_ERROR_CALLBACK, what);
}

static gputime_status finish(const gti_bench *bench) {
    gputime_status status = gputime_wait(bench->timer, bench->timeout_ms);
    if (status == GPUTIME_PENDING)
        gti_bench_fail(bench, status, "the device did not finish within the options' timeout_ms");
    return status;
}

static gputime_status run_region(gti_bench *bench, const gti_bench_work *work) {
    gputime_status started = gputime_start(bench->timer, bench->rig.stream);
    if (!gputime_is_recording(bench->timer))
        return started;
    int code = started == GPUTIME_OK ? work->enqueue(work->user, bench->timer) : 0;
    gputime_status stopped = gputime_stop(bench->timer);
    if (code)
        return callback_ended(bench, "function", code);
    return started == GPUTIME_OK ? stopped : started;
}

/* `whole` is false if the gate had to be opened early, which lets the host's time in. */
static gputime_status enqueue_sample(gti_bench *bench, const gti_bench_work *work, bool *whole) {
    const gti_rig *rig = &bench->rig;
    bool gated = bench->watchdog.rig != NULL;
    /* Gated readings scatter by half a microsecond if the host enqueues while the device runs. */
    gputime_status status = gated || work->set_up ? finish(bench) : GPUTIME_OK;
    if (status != GPUTIME_OK)
        return status;
    int code = work->set_up ? work->set_up(work->user) : 0;
    if (code)
        return callback_ended(bench, "set-up", code);
    gti_failure failure;
    if ((work->separated && rig->separate && !rig->separate(rig->state, &failure)) ||
        (gated && !rig->close_gate(rig->state, &failure)))
        return gti_raise_failure(bench->name, &failure);
    if (gated)
        gti_watchdog_arm(&bench->watchdog, bench->patience_ns);
    status = run_region(bench, work);
    *whole = !gated || gti_watchdog_open(&bench->watchdog);
    return status;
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

static gputime_status read_samples(gti_bench *bench, const bool *whole, size_t taken,
                                   double *readings) {
    gputime_sample samples[GTI_LARGEST_BATCH];
    samples[0].size = sizeof *samples;
    size_t written;
    gputime_status status = gputime_get_samples(bench->timer, samples, taken, &written);
    if (status != GPUTIME_OK)
        return status;
    if (written != taken)
        return gti_bench_fail(bench, GPUTIME_ERROR_STATE, "its function reset the timer");
    for (size_t i = 0; i < taken; i++) {
        if (samples[i].drop == GPUTIME_DROP_EMPTY)
            return gti_bench_fail(bench, GPUTIME_ERROR_NO_RESULT,
                                  "its function enqueued nothing on the stream, or gave the timer "
                                  "no event");
        if (samples[i].status != GPUTIME_OK)
            return sample_dropped(bench, &samples[i]);
        if (whole[i])
            *readings++ = (double)samples[i].duration_ns;
    }
    return GPUTIME_OK;
}

gputime_status gti_bench_batch(gti_bench *bench, const gti_bench_work *work, double *readings,
                               size_t count) {
    unsigned failures = 0;
    for (size_t have = 0; have < count;) {
        bool whole[GTI_LARGEST_BATCH] = {0};
        size_t taken = count - have;
        double *next = readings + have;
        for (size_t i = 0; i < taken; i++) {
            gputime_status status = enqueue_sample(bench, work, &whole[i]);
            if (status != GPUTIME_OK)
                return status;
            have += whole[i];
            failures = whole[i] ? 0 : failures + 1;
            if (failures == GATE_FAILURES)
                return gti_bench_fail(bench, GPUTIME_ERROR_UNSUPPORTED,
                                      "its function synchronises, or enqueues more than the "
                                      "stream can hold, so it cannot be timed behind a gate");
        }
        gputime_status status = finish(bench);
        if (status == GPUTIME_OK)
            status = read_samples(bench, whole, taken, next);
        if (status != GPUTIME_OK)
            return status;
    }
    return GPUTIME_OK;
}
