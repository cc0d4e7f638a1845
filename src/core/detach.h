/* Regions that outlast their place on the stack, as those of interleaved coroutines do. */
#ifndef GTI_DETACH_H
#define GTI_DETACH_H

#include <gputime/gputime.h>

/* Pops a scope, but moves its open span to another timer of the same path. This thread closes that
 * with gputime_stop, and must not use it afterwards. NULL if nothing is left to close.
 *
 * Its thread's commands are no longer the region's, so busy and launched time are drops. */
gputime_timer *gti_detach_scope(uint64_t scope);

/* End a scope, and a detached region, as an `unclosed` drop. */
void gti_drop_scope(uint64_t scope);
void gti_drop_detached(gputime_timer *);

#endif
