/* Ranges: host regions that come from a program's annotations, and not from its calls of gputime.
 *
 * They share the paths of pushed regions and nothing else, so neither kind can close the other and
 * a program that also pushes sees only its own. They may end in any order. Open the pool first. */
#ifndef GTI_RANGES_H
#define GTI_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* A stack for each thread. Both give the range's level, from 0; or -1 for a pop too many. */
int gti_range_push(const char *name);
int gti_range_pop(void);

/* Until this thread's ranges have ended, it works beneath the region that it lends its commands to.
 * Call it before a push, and only while gti_range_would_be_outermost. */
void gti_range_follow_lender(void);
bool gti_range_would_be_outermost(void);

/* Any thread may end these. The id is never 0 and never given again, and ending it twice does no
 * harm. With no name the range only gets an id. */
uint64_t gti_range_start(const char *name);
void gti_range_end(uint64_t id);

/* Closes those of this thread's that other threads have ended. */
void gti_ranges_catch_up(void);

#endif
