/* For the public functions of backends whose regions collect the handles of commands. */
#ifndef GTI_COMMANDS_H
#define GTI_COMMANDS_H

#include <gputime/gputime.h>

/* Both go to the timer's open region if it is of this backend, or else to the nearest pushed one
 * around it that is. With neither, the first gives NULL and the second does nothing. */
void *gti_timer_next_slot(gputime_timer *, uint32_t backend_id);
gputime_status gti_timer_adopt(gputime_timer *, uint32_t backend_id, void *handle);

/* A slot of this thread's innermost pushed region. */
void *gti_pool_next_slot(uint32_t backend_id);

#endif
