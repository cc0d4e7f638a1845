/* Python's `with` blocks on the library's stack of regions.
 *
 * Generators and asyncio tasks end their blocks in any order. A block that is in the way is
 * detached: it leaves the stack and goes on measuring. In a task, a block's parent is the one that
 * the task's context names, whatever the thread's stack holds. */
#ifndef GTP_OPENINGS_H
#define GTP_OPENINGS_H

#include "module.h"

/* One entry of a block. The blocks of one Region object form a list. */
typedef struct gtp_opening gtp_opening;

/* These two return false with an exception set. `parent` may be 0, for the innermost region of this
 * thread or task. */
bool gtp_open(gtp_opening **list, const char *name, gputime_stream, uint64_t parent);

/* Closes the list's block that the caller is in. `unit` may be NULL, for no work. */
bool gtp_close(gtp_opening **list, double work, const char *unit, bool as_drop);

/* Makes drops of the list's blocks, once their threads come back. */
void gtp_abandon(gtp_opening **list);

/* This thread's innermost Python region as a gputime_parent, kept up to date for other threads to
 * read. It is never freed. NULL if memory ran out. */
const uint64_t *gtp_follow_thread(void);

#endif
