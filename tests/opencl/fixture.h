/* What the OpenCL tests share. Each begins with a device, a timer and the spy, and must end with
 * the library holding no event and no queue. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "opencl/spy.h"
#include "support/test.h"

#include <gputime/opencl.h>

#define PROFILING CL_QUEUE_PROFILING_ENABLE
#define OUT_OF_ORDER (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)

extern opencl_device device;
extern gputime_timer *timer;

/* Known before any test runs, so that a test that cannot run is left out. */
typedef struct abilities {
    bool can_hold;
    bool has_second_device;
    bool is_pocl; /* which has sub-devices and command buffers */
} abilities;

void add_busy_tests(TCase *, abilities);
void add_clock_tests(TCase *, abilities);
void add_fault_tests(TCase *, abilities);
void add_lifetime_tests(TCase *, abilities);
void add_nesting_tests(TCase *, abilities);
void add_span_tests(TCase *, abilities);
void add_timeline_tests(TCase *, abilities);

/* Enqueues a kernel with a slot of the timer, after `gate` unless that is NULL. Returns its event,
 * which lasts until the test ends, or NULL if the timer wanted none. */
cl_event spin_on(const opencl_device *, gputime_timer *, cl_command_queue, unsigned microseconds,
                 cl_event gate);
cl_event spin(gputime_timer *, cl_command_queue, unsigned microseconds);

/* A whole busy region of one kernel. */
cl_event one_region(cl_command_queue, unsigned microseconds, cl_event gate);

/* Releases the event, and the queue of the first device, when the test ends. */
cl_event keep(cl_event);
cl_command_queue new_queue(cl_command_queue_properties);

/* The time in which at least one of these finished commands ran. */
uint64_t union_ns(const cl_event *, size_t count);

/* Waits, and asserts that the timer has these many regions measured, and these dropped for this
 * reason, and no others. */
gputime_stats assert_counts(gputime_timer *, uint64_t count, uint64_t dropped, gputime_drop);

#endif
