/* One trace file in Chrome's JSON format, written as slices arrive. Not locked. */
#ifndef GTI_TRACE_FILE_H
#define GTI_TRACE_FILE_H

#include "core/pool.h"

typedef struct gti_trace gti_trace;

/* Takes over the descriptor of an empty file or a stream, and borrows its name. Times count from
 * `zero_ns` on gti_now()'s clock, and `copy` keeps the tracks of one process's copies of the
 * library apart. NULL if memory ran out. */
gti_trace *gti_trace_create(int descriptor, const char *file, uint64_t zero_ns, unsigned copy);

/* At the first event that might take the file past the limit, it stops for good. */
void gti_trace_add(gti_trace *, const gti_slice *, uint64_t limit);

/* The limit at which it has stopped, or 0. */
uint64_t gti_trace_stopped_at(const gti_trace *);

/* Both return the first write's errno value, if one failed; nothing was written after it. */
int gti_trace_flush(gti_trace *);
int gti_trace_close(gti_trace *);

#endif
