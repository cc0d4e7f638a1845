#include "backends/opencl/clock.h"
#include "backends/opencl/event.h"
#include "backends/opencl/release.h"
#include "platform/clock.h"

enum {
    PROBE_EVERY_NS = 50000000,
    PROBE_TRIES = 3, /* the first is slowed by cold caches, and any may be preempted */
    CHECK_EVERY_NS = 1000000,
    STAMPED_NS = 4000 /* how soon in an undisturbed call drivers take the time */
};

static void learn(gti_cl_clock *clock, uint64_t device_ns, uint64_t before_ns, uint64_t after_ns) {
    uint64_t tick_ns = atomic_load(&clock->trust.coarse_ns); /* the reading may be this old */
    gti_clock_learn(&clock->map, (int64_t)device_ns, before_ns > tick_ns ? before_ns - tick_ns : 0,
                    after_ns);
}

/* Intel's CPU runtime has no "queued" time. The later ones were taken at some time before now. */
static void learn_from_probe(gti_cl_clock *clock, const gti_cl_probe *probe) {
    uint64_t width = probe->after_ns - probe->before_ns;
    uint64_t after_ns = width > STAMPED_NS && width <= GTI_CLOCK_SHARP_NS
                            ? probe->before_ns + STAMPED_NS
                            : probe->after_ns;
    uint64_t device_ns = gti_cl_time_or_zero(probe->marker, CL_PROFILING_COMMAND_QUEUED);
    for (cl_profiling_info which = CL_PROFILING_COMMAND_SUBMIT;
         !device_ns && which <= CL_PROFILING_COMMAND_END; which++) {
        device_ns = gti_cl_time_or_zero(probe->marker, which);
        after_ns = gti_now();
    }
    clock->blind = !device_ns;
    if (device_ns)
        learn(clock, device_ns, probe->before_ns, after_ns);
}

/* False while the probe has yet to finish. One that failed just teaches nothing. */
static bool read_probe(gti_cl_clock *clock, const gti_cl_probe *probe) {
    gti_progress progress = gti_cl_event_progress(probe->marker, &(gti_failure){0});
    if (progress == GTI_MEASURED)
        learn_from_probe(clock, probe);
    return progress != GTI_WAITING;
}

static void read_probes(gti_cl_clock *clock) {
    if (!clock->probe_count)
        return;
    GTI_DEFER_CANCELLATION;
    unsigned kept = 0;
    for (unsigned i = 0; i < clock->probe_count; i++) {
        if (read_probe(clock, &clock->probes[i]))
            gti_cl_put_off_event(clock->probes[i].marker);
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
            gti_cl_put_off_event(spare);
    }
    return best;
}

GTI_RARE static void send_probe(gti_cl_clock *clock, cl_command_queue queue, uint64_t now_ns) {
    GTI_DEFER_CANCELLATION;
    gti_cl_probe probe = sharpest_probe(queue);
    if (!probe.marker)
        return;

    gti_acquire(&clock->lock);
    read_probes(clock);
    if (clock->probe_count == GTI_CL_PROBES) /* the older ones are nearer to finishing */
        gti_cl_put_off_event(clock->probes[--clock->probe_count].marker);
    clock->probes[clock->probe_count++] = probe;
    clock->check_at_ns = 0;
    /* Until one has finished, every queue needs its own: the first may be held up for good. */
    if (clock->map.count > 0 || clock->probe_count == GTI_CL_PROBES)
        atomic_store_explicit(&clock->probe_due_ns, now_ns + PROBE_EVERY_NS, memory_order_relaxed);
    gti_release(&clock->lock);
    gti_cl_tidy();
}

uint64_t gti_cl_clock_probe(gti_cl_clock *clock, cl_command_queue queue) {
    uint64_t now_ns = gti_now();
    if (now_ns >= atomic_load_explicit(&clock->probe_due_ns, memory_order_relaxed))
        send_probe(clock, queue, now_ns);
    return now_ns;
}

static void place(gti_cl_clock *clock, uint64_t *ns) {
    *ns = gti_clock_place(&clock->map, (int64_t)*ns);
}

void gti_cl_clock_place(gti_cl_clock *clock, uint64_t opened_ns, gti_result *result,
                        gti_command *commands, size_t command_count) {
    gti_acquire(&clock->lock);
    if (!clock->map.count || result->end_ns >= clock->check_at_ns) {
        read_probes(clock);
        clock->check_at_ns = result->end_ns + CHECK_EVERY_NS;
    }
    if (clock->blind && opened_ns) { /* as ROCm's markers can be: the work itself is the probe */
        uint64_t latest_ns = gti_now() - (result->end_ns - result->start_ns);
        learn(clock, result->start_ns, opened_ns < latest_ns ? opened_ns : latest_ns, latest_ns);
    }
    place(clock, &result->start_ns);
    place(clock, &result->end_ns);
    for (size_t i = 0; i < command_count; i++) {
        place(clock, &commands[i].start_ns);
        place(clock, &commands[i].end_ns);
    }
    result->commands = commands;
    result->command_count = command_count;
    gti_release(&clock->lock);
}
