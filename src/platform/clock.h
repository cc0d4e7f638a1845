/* The host's clock, and waiting by it. */
#ifndef GTI_CLOCK_H
#define GTI_CLOCK_H

#include <stdint.h>

/* The monotonic clock, in nanoseconds. */
uint64_t gti_now(void);

/* Gives way to other threads, for longer the longer the caller has been waiting. It is no
 * cancellation point. */
void gti_back_off(uint64_t waited_ns);

#endif
