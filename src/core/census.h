/* Which commands a benchmark's function causes, whatever their stream or thread.
 *
 * No driver says why a thread launches, so that is told from when it does. Another thread's command
 * counts if it comes during the call or soon after, unless such commands also come in the pauses
 * between calls. */
#ifndef GTI_CENSUS_H
#define GTI_CENSUS_H

#include "core/owners.h"

enum { GTI_CENSUS_CALLS = 256 };

typedef struct gti_census gti_census;

/* For calls made by this thread, whose own stream is given. NULL if memory ran out. */
gti_census *gti_census_open(const gti_site *);
void gti_census_close(gti_census *);

/* A round is: begin and a call, once or more; end; poll each call until it has a result; review.
 * Calls are numbered from 0 in their round. Hold no lock. */
bool gti_census_begin(gti_census *, size_t call, gti_failure *);
/* Waits a moment for threads that are known to launch after the call has returned. */
void gti_census_end(gti_census *);
gti_progress gti_census_poll(gti_census *, size_t call, gti_result *, uint64_t *commands);
/* Pauses if other threads took part. False if the round may hold too much or too little. */
bool gti_census_review(gti_census *);

/* Whether all work so far has come from the caller, on its own stream. */
bool gti_census_is_simple(gti_census *);

/* Whether another thread has launched something that no sample got. */
bool gti_census_left_out(gti_census *);

/* The part of every open census in gti_find_owners and gti_owners_forget. */
void gti_censuses_hear(const gti_actor *launcher, const gti_site *, gti_claim_step, void *call);
void gti_censuses_forget(void);

#endif
