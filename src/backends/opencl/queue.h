/* The program's queues that regions use, each retained once for all of them.
 *
 * Releasing a queue flushes it on some drivers, and a start or a stop must not flush. So a queue
 * stays here after its last region, until a read, a reset or a destroy lets it go. Any thread. */
#ifndef GTI_OPENCL_QUEUE_H
#define GTI_OPENCL_QUEUE_H

#include "backends/opencl/device.h"

/* Never freed, but given to another queue once nobody uses it. */
typedef struct gti_cl_queue {
    atomic_uint users;
    atomic_bool unflushed;
    atomic_int flush_error;
    _Atomic(cl_command_queue) handle;
    cl_command_queue_properties properties;
    gti_cl_device *device;
    struct gti_cl_queue *next;
} gti_cl_queue;

/* Becomes a user of the queue's entry. NULL on failure. */
gti_cl_queue *gti_cl_queue_use(cl_command_queue, gti_failure *);

/* The same for a region's stream, which must have profiling. Loads the loader. `hint` is the
 * entry that the region had last, or NULL. */
gti_cl_queue *gti_cl_queue_prepare(const gputime_stream *, gti_cl_queue *hint, gti_place *,
                                   gti_failure *);

/* The `may_skip` of both backends. */
bool gti_cl_may_skip(const gputime_stream *, gti_place *);

/* The rest is for users. */

static inline void gti_cl_queue_share(gti_cl_queue *queue) {
    atomic_fetch_add_explicit(&queue->users, 1, memory_order_relaxed);
}

static inline void gti_cl_queue_leave(gti_cl_queue *queue) {
    atomic_fetch_sub_explicit(&queue->users, 1, memory_order_release);
}

static inline cl_command_queue gti_cl_queue_handle(gti_cl_queue *queue) {
    return atomic_load_explicit(&queue->handle, memory_order_relaxed);
}

/* Has the next read flush the queue. */
static inline void gti_cl_queue_mark(gti_cl_queue *queue) {
    atomic_store_explicit(&queue->unflushed, true, memory_order_release);
}

bool gti_cl_queue_check_profiling(const gti_cl_queue *, gti_failure *);

/* Fails if the last flush did, so that nobody waits for work that never starts. */
bool gti_cl_queue_check_flushed(gti_cl_queue *, gti_failure *);

/* Makes later commands of `waiter` wait for an event of this queue. Costs no region. */
bool gti_cl_queue_order(gti_cl_queue *, cl_event, gputime_stream waiter, gti_failure *);

/* The `submit` and `trim` of both backends. */
void gti_cl_submit(bool exiting);
void gti_cl_trim(void);

/* Makes both do nothing on this thread, which the program does not know of. Oclgrind would run the
 * program's work on it, at the same time as on the program's own. */
void gti_cl_never_flush_here(void);

#endif
