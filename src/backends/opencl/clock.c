#include "backends/opencl/clock.h"
#include "platform/clock.h"
#include "platform/lock.h"

enum {
    PROBE_EVERY_NS = 50000000,
    PROBE_TRIES = 3, /* the first is slowed by cold caches, and any may be preempted */
    CHECK_EVERY_NS = 1000000,
    STAMPED_NS = 4000,       /* how soon in an undisturbed call drivers take the time */
    SHARP_NS = 20000,        /* a wider probe says too little about drift */
    BASELINE_NS = 1000000000 /* the least time over which drift is measured */
};

/* Twice what NTP slews by. Anything more is a clock that was set. */
static const double most_drift = 1e-3;

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t along(const gti_cl_segment *line, uint64_t device_ns) {
    int64_t since = (int64_t)(device_ns - line->device_ns);
    int64_t host_ns = (int64_t)line->host_ns + since + (int64_t)((double)since * line->drift);
    return host_ns > 0 ? (uint64_t)host_ns : 1;
}

static uint64_t to_host(const gti_cl_clock *clock, uint64_t device_ns) {
    const gti_cl_segment *segment = &clock->segments[clock->segment_count - 1];
    uint64_t ceiling_ns = UINT64_MAX;
    for (; segment > clock->segments && device_ns < segment->from_ns; segment--)
        ceiling_ns = segment->floor_ns;
    uint64_t host_ns = later(along(segment, device_ns), segment->floor_ns);
    return host_ns < ceiling_ns ? host_ns : ceiling_ns;
}

/* Forgets every other segment of the older half, which only a very long region still needs. */
static void thin_out(gti_cl_clock *clock) {
    unsigned kept = 0;
    for (unsigned i = 0; i < clock->segment_count; i++)
        if (i % 2 == 0 || i >= clock->segment_count / 2)
            clock->segments[kept++] = clock->segments[i];
    clock->segment_count = kept;
}

static void measure_drift(gti_cl_clock *clock, gti_cl_segment *line) {
    if (clock->anchor.device_ns != 0) {
        int64_t baseline = (int64_t)(line->device_ns - clock->anchor.device_ns);
        if (baseline < BASELINE_NS)
            return;
        int64_t gained = (int64_t)(line->host_ns - clock->anchor.host_ns) - baseline;
        double drift = (double)gained / (double)baseline;
        if (drift > -most_drift && drift < most_drift)
            line->drift = drift;
    }
    clock->anchor = *line;
}

void gti_cl_clock_learn(gti_cl_clock *clock, uint64_t device_ns, uint64_t before_ns,
                        uint64_t after_ns) {
    uint64_t width = after_ns - before_ns;
    if (width <= SHARP_NS && width > STAMPED_NS)
        after_ns = before_ns + STAMPED_NS;
    gti_cl_segment line = {.device_ns = device_ns, .host_ns = (before_ns + after_ns) / 2};
    if (clock->segment_count > 0) {
        const gti_cl_segment *last = &clock->segments[clock->segment_count - 1];
        uint64_t expected_ns = along(last, device_ns);
        if (expected_ns >= before_ns && expected_ns <= after_ns)
            return;
        if (device_ns + BASELINE_NS < last->device_ns && before_ns > last->host_ns) {
            /* The device's clock was set back, so its past times no longer have one meaning. */
            clock->segment_count = 0;
            clock->frontier_ns = clock->anchor.device_ns = 0;
        } else if (device_ns <= last->device_ns) {
            return; /* a probe that sat on a slow queue */
        } else {
            if (width > SHARP_NS)
                line.host_ns =
                    expected_ns < before_ns ? before_ns + SHARP_NS / 2 : after_ns - SHARP_NS / 2;
            line.drift = last->drift;
        }
    }
    if (width <= SHARP_NS)
        measure_drift(clock, &line);
    if (clock->segment_count > 0) {
        line.from_ns = later(device_ns, clock->frontier_ns + 1);
        line.floor_ns = later(along(&line, line.from_ns), to_host(clock, clock->frontier_ns));
        line.floor_ns = later(line.floor_ns, clock->segments[clock->segment_count - 1].floor_ns);
    }
    if (clock->segment_count == GTI_CL_SEGMENTS)
        thin_out(clock);
    clock->segments[clock->segment_count++] = line;
}

/* False while the probe has yet to finish. One that failed just teaches nothing. */
static bool read_probe(gti_cl_clock *clock, const gti_cl_probe *probe) {
    cl_int status;
    if (gti_cl.clGetEventInfo(probe->marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                              &status, NULL) != CL_SUCCESS)
        return true;
    cl_ulong queued_ns;
    if (status == CL_COMPLETE &&
        gti_cl.clGetEventProfilingInfo(probe->marker, CL_PROFILING_COMMAND_QUEUED, sizeof queued_ns,
                                       &queued_ns, NULL) == CL_SUCCESS &&
        queued_ns != 0)
        gti_cl_clock_learn(clock, queued_ns, probe->before_ns, probe->after_ns);
    return status <= CL_COMPLETE;
}

static void read_probes(gti_cl_clock *clock) {
    unsigned kept = 0;
    for (unsigned i = 0; i < clock->probe_count; i++) {
        if (read_probe(clock, &clock->probes[i]))
            gti_cl.clReleaseEvent(clock->probes[i].marker);
        else
            clock->probes[kept++] = clock->probes[i];
    }
    clock->probe_count = kept;
}

void gti_cl_clock_collect(gti_cl_clock *clock) {
    gti_acquire(&clock->lock);
    read_probes(clock);
    gti_release(&clock->lock);
}

static gti_cl_probe sharpest_probe(cl_command_queue queue) {
    gti_cl_probe best = {.after_ns = UINT64_MAX};
    for (int i = 0; i < PROBE_TRIES; i++) {
        gti_cl_probe probe = {.before_ns = gti_now()};
        if (gti_cl.clEnqueueMarkerWithWaitList(queue, 0, NULL, &probe.marker) != CL_SUCCESS)
            continue;
        probe.after_ns = gti_now();
        cl_event spare = probe.marker;
        if (probe.after_ns - probe.before_ns < best.after_ns - best.before_ns) {
            spare = best.marker;
            best = probe;
        }
        if (spare)
            gti_cl.clReleaseEvent(spare);
    }
    return best;
}

void gti_cl_clock_probe(gti_cl_clock *clock, cl_command_queue queue) {
    uint64_t now_ns = gti_now();
    if (now_ns < atomic_load_explicit(&clock->probe_due_ns, memory_order_relaxed))
        return;
    gti_cl_probe probe = sharpest_probe(queue);
    if (!probe.marker)
        return;

    gti_acquire(&clock->lock);
    read_probes(clock);
    if (clock->probe_count == GTI_CL_PROBES) /* the older ones are nearer to finishing */
        gti_cl.clReleaseEvent(clock->probes[--clock->probe_count].marker);
    clock->probes[clock->probe_count++] = probe;
    clock->check_at_ns = 0;
    /* Until one has finished, every queue needs its own: the first may be held up for good. */
    if (clock->segment_count > 0 || clock->probe_count == GTI_CL_PROBES)
        atomic_store_explicit(&clock->probe_due_ns, now_ns + PROBE_EVERY_NS, memory_order_relaxed);
    gti_release(&clock->lock);
}

void gti_cl_clock_place(gti_cl_clock *clock, gti_result *result, gti_command *commands,
                        size_t command_count) {
    gti_acquire(&clock->lock);
    if (clock->probe_count > 0 &&
        (clock->segment_count == 0 || result->end_ns >= clock->check_at_ns)) {
        read_probes(clock);
        clock->check_at_ns = result->end_ns + CHECK_EVERY_NS;
    }
    if (clock->segment_count == 0) {
        result->start_ns = result->end_ns = 0;
    } else {
        clock->frontier_ns = later(clock->frontier_ns, result->end_ns);
        result->start_ns = to_host(clock, result->start_ns);
        result->end_ns = to_host(clock, result->end_ns);
        for (size_t i = 0; i < command_count; i++) {
            commands[i].start_ns = to_host(clock, commands[i].start_ns);
            commands[i].end_ns = to_host(clock, commands[i].end_ns);
        }
        result->commands = commands;
        result->command_count = command_count;
    }
    gti_release(&clock->lock);
}
