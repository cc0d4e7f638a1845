/* Releases that are put off until no lock is held and no region is half changed.
 *
 * An event keeps its buffers, queue and context alive, so its release may run the program's
 * destructor callbacks, and those may call the library. */
#ifndef GTI_OPENCL_RELEASE_H
#define GTI_OPENCL_RELEASE_H

#include "backends/opencl/loader.h"

void gti_cl_put_off_event(cl_event);
void gti_cl_put_off_queue(cl_command_queue);

/* Makes the releases that this thread has put off. */
void gti_cl_tidy(void);

#endif
