/* gputime for OpenCL queues. The rules of <gputime/gputime.h> apply. Every queue needs
 * CL_QUEUE_PROFILING_ENABLE, and may be released once its regions are closed. */
#ifndef GPUTIME_OPENCL_H
#define GPUTIME_OPENCL_H

#include <gputime/gputime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As <CL/cl.h> has them, so that the program alone picks CL_TARGET_OPENCL_VERSION. */
typedef struct _cl_command_queue *cl_command_queue; /* NOLINT(bugprone-reserved-identifier) */
typedef struct _cl_event *cl_event;                 /* NOLINT(bugprone-reserved-identifier) */

/* A gputime_stream flag: a span may order its queue with barriers. */
#define GPUTIME_OPENCL_BARRIERS 1u

/* Busy: the union of the commands whose events the region gets from gputime_next_event or
 * gputime_add_event. A library call may enqueue several kernels and return only the last one's
 * event, or none: time such a call with gputime_opencl_span. Any thread. */
GPUTIME_API gputime_stream gputime_opencl(cl_command_queue) __attribute__((const));

/* Span: whatever is enqueued between the start and the stop. Refuses an out-of-order queue. Any
 * thread. */
GPUTIME_API gputime_stream gputime_opencl_span(cl_command_queue) __attribute__((const));

/* Span on any queue. An out-of-order queue gets barriers, which change its scheduling and can
 * stall a program that uses user events. Any thread. */
GPUTIME_API gputime_stream gputime_opencl_barriers(cl_command_queue) __attribute__((const));

/* A fresh slot, preset to NULL, for the last argument of one clEnqueue* call. It keeps its address
 * until the stop, and the timer releases its event. From a pushed region of another backend the
 * event goes to the nearest busy OpenCL region around it, as it does from the NULL timer of a push
 * made with the pool off. NULL, which every clEnqueue* accepts, wherever no event is wanted; that
 * is no failure, even for a NULL timer. Drives. */
GPUTIME_API cl_event *gputime_next_event(gputime_timer *);

/* Adds the caller's own event in the same way. The timer retains it; the caller still releases its
 * own reference. Drives. */
GPUTIME_API gputime_status gputime_add_event(gputime_timer *, cl_event);

GPUTIME_API cl_event *gputime_next_event_(void);

#ifdef __cplusplus
}
#endif

/* A slot of the current named region; NULL when GPUTIME_DISABLE is defined. */
#ifdef GPUTIME_DISABLE
#define GPUTIME_NEXT_EVENT() NULL
#else
#define GPUTIME_NEXT_EVENT() gputime_next_event_()
#endif

#endif
