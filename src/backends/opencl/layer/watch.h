/* The program's OpenCL queues, and their commands in flight. Any thread.
 *
 * The program must not notice, so unlike a timer this never retains or flushes a queue. */
#ifndef GTI_OPENCL_WATCH_H
#define GTI_OPENCL_WATCH_H

#include "backends/opencl/loader.h"

enum { GTI_MOST_PROPERTIES = 31 };

/* What the program asked for, where the layer then added profiling. */
typedef struct gti_disguise {
    bool worn;
    size_t property_count; /* with the ending 0; none if the program gave no list */
    cl_queue_properties properties[GTI_MOST_PROPERTIES];
} gti_disguise;

void gti_watch_created(cl_command_queue, const gti_disguise *);
void gti_watch_retained(cl_command_queue);
void gti_watch_releasing(cl_command_queue);

/* Whether the queue has profiling that the program did not ask for; `disguise` may be NULL. */
bool gti_watch_disguise(cl_command_queue, gti_disguise *disguise);

/* Call before an enqueue. NULL means that the command is not timed. */
typedef struct gti_watched gti_watched;
gti_watched *gti_watch_enqueuing(cl_command_queue);

/* Call when it has returned, whatever it gave. */
void gti_watch_returned(void);

/* Takes over a reference to the command's event. It is named after `kernel` unless that is NULL. */
void gti_watch_enqueued(gti_watched *, cl_event, cl_command_type, cl_kernel kernel, uint64_t bytes);

/* Call before a kernel is released, because its handle may then come back as another's. */
void gti_watch_forget_kernels(void);

/* Records and releases finished commands: each queue's up to its first unfinished one, or all. */
void gti_watch_collect(bool all);

/* clGetEventInfo for CL_EVENT_REFERENCE_COUNT, less the layer's own reference. */
cl_int gti_watch_count_references(cl_event, size_t size, void *value, size_t *needed);

#endif
