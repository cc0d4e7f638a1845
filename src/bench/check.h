/* The second method, which looks for work that the first one misses. */
#ifndef GTI_BENCH_CHECK_H
#define GTI_BENCH_CHECK_H

#include "bench/batch.h"

/* Runs the work a few times, which count as warm-up, and sets the result's `unexplained_ns`.
 * `earlier` is a reading of it. The gate stays in use if it made the reading shorter. Does nothing
 * on a rig with no second method. Raises its errors. */
gputime_status gti_bench_check(gti_bench *, const gti_bench_work *, const gti_reading *earlier,
                               gputime_bench_result *);

#endif
