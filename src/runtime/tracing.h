/* The traces that this process writes. Hold no lock, and defer cancellation. */
#ifndef GTI_TRACING_H
#define GTI_TRACING_H

#include "runtime/destinations.h"

typedef enum gti_trace_kind { GTI_USERS_TRACE, GTI_RUNS_TRACE, GTI_TRACE_KINDS } gti_trace_kind;

/* Unless `now`, the file is made only if a slice comes. A forked child does not add to it. */
gputime_status gti_want_trace(const char *pattern, bool now, char message[static GTI_MESSAGE_SIZE]);

/* This process and each forked child trace into files of their own for `gputime run`. */
void gti_want_runs_trace(uint64_t zero_ns);

/* For traces under way and to come. */
void gti_set_trace_limit(uint64_t bytes);

/* Discards what that trace holds so far. */
void gti_restart_runs_trace(void);

/* Whether the user's trace is on. */
bool gti_is_tracing(void);

void gti_flush_traces(void);

/* Fails if any of it could not be written, or if the user's stopped at its limit. */
gputime_status gti_end_trace(gti_trace_kind, char message[static GTI_MESSAGE_SIZE]);

#endif
