/* The one thread that saves along the way: for `gputime run`, and the periodic report. */
#ifndef GTI_SAVER_H
#define GTI_SAVER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define GTI_SHORTEST_INTERVAL_NS UINT64_C(10000000)
#define GTI_LONGEST_INTERVAL_NS UINT64_C(86400000000000)

/* 0 for no periodic report. `from_variable` has it say so if there is no file to write. */
void gti_set_interval(uint64_t interval_ns, bool from_variable);

/* Set while an interval lacks its thread: until the pool is on, and in a forked child. A thread
 * that the fork itself started would break the child's unshare or setns. */
extern atomic_bool gti_saver_is_owed;

/* Starts the thread if it is owed and the pool is on. False if that failed. */
bool gti_start_owed_saver(void);

/* At exit: no further save begins. */
void gti_stop_saving(void);

#endif
