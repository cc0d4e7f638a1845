/* The size at which a trace stops, for the library and for `gputime run`. */
#ifndef GTI_TRACE_LIMIT_H
#define GTI_TRACE_LIMIT_H

#include "report/out.h"

#define GTI_TRACE_LIMIT "GPUTIME_TRACE_LIMIT"
#define GTI_LIMIT_SYNTAX "size of at least 64K, such as 200M or 4G, or 0 for none"
#define GTI_DEFAULT_TRACE_LIMIT (UINT64_C(1) << 30)

/* 0 is no limit. */
static inline bool gti_is_trace_limit(uint64_t bytes) {
    return bytes == 0 || bytes >= UINT64_C(64) * 1024;
}

bool gti_read_trace_limit(const char *text, uint64_t *bytes);

/* "64 KiB", or "70000 bytes". Returns `cell`. */
const char *gti_format_limit(char cell[static GTI_CELL_SIZE], uint64_t bytes);

/* The event that says so, drawn across all tracks. With the file's ending it fits the room. */
#define GTI_STOP_OPENING "{\"cat\":\"gputime\",\"name\":\"trace stopped"
enum { GTI_STOP_ROOM = 256 };
void gti_put_trace_stop(gti_out *, uint64_t limit, uint64_t pid, uint64_t time_us);

#endif
