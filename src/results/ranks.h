/* Writes merged results, with how each row's time is spread over the ranks. */
#ifndef GTI_RANKS_H
#define GTI_RANKS_H

#include "results/results.h"

/* As gti_write_report, which is all that it does for one rank. */
int gti_write_results(FILE *, const gti_results *, gputime_format);

#endif
