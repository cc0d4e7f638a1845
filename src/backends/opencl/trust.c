#include "backends/opencl/trust.h"
#include "backends/opencl/event.h"

enum {
    COARSE_NS = 25000, /* a shorter tick only blurs single readings */
    ENOUGH_STEPS = 4,  /* fewer may have a large divisor by chance */
    MADE_UP_NS = 1000  /* no command starts in its clock's first microsecond */
};

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void note_step(gti_cl_trust *trust, uint64_t time_ns) {
    uint64_t from_ns = trust->first.end_ns;
    if (time_ns == 0 || time_ns == from_ns)
        return;
    trust->step_ns =
        common_divisor(trust->step_ns, time_ns > from_ns ? time_ns - from_ns : from_ns - time_ns);
    trust->steps += trust->steps < ENOUGH_STEPS;
}

static void compare_with_first(gti_cl_trust *trust, cl_event event, gti_interval ran,
                               gti_cl_reader reader) {
    if (!trust->first_event) {
        trust->first_event = event;
        trust->first = ran;
    }
    /* A span may well have the times of the one command in it. */
    if (ran.end_ns != trust->first.end_ns ||
        (reader == GTI_CL_SPAN_OWNS && ran.start_ns != ran.end_ns)) {
        trust->moves = true;
    } else if (ran.start_ns == trust->first.start_ns) {
        trust->stuck |= event != trust->first_event || (trust->first_readers & reader);
        trust->first_readers |= reader;
    }
}

bool gti_cl_examine_times(gti_cl_trust *trust, cl_event event, gti_interval ran,
                          gti_cl_reader reader, gti_failure *failure) {
    GTI_DEFER_CANCELLATION;
    const uint64_t times[] = {gti_cl_time_or_zero(event, CL_PROFILING_COMMAND_QUEUED),
                              gti_cl_time_or_zero(event, CL_PROFILING_COMMAND_SUBMIT), ran.start_ns,
                              ran.end_ns};
    gti_acquire(&trust->lock);
    compare_with_first(trust, event, ran, reader);
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        note_step(trust, times[i]);
    uint64_t tick_ns = trust->step_ns;
    if (trust->steps < ENOUGH_STEPS || !trust->moves) /* till then, only if it counts from zero */
        tick_ns = common_divisor(tick_ns, ran.end_ns);
    if (tick_ns < trust->stated_ns)
        tick_ns = trust->stated_ns;
    atomic_store(&trust->coarse_ns, tick_ns >= COARSE_NS ? tick_ns : 0);
    atomic_store(&trust->sound, trust->moves && trust->step_ns < COARSE_NS && tick_ns < COARSE_NS);
    bool constant = !trust->moves && (trust->stuck || ran.start_ns < MADE_UP_NS);
    gti_release(&trust->lock);
    return !constant ||
           gti_fail(
               failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
               "the device's clock gives each command the same times; update the driver, or time "
               "clFinish on the host");
}

bool gti_cl_fail_coarse(gti_failure *failure) {
    return gti_fail(
        failure, GPUTIME_ERROR_DRIVER, GPUTIME_DROP_BAD_TIMESTAMPS,
        "the device's clock is too coarse for work of under ten ticks a command; time more "
        "work with one span");
}
