/* A row's statistics, read from JSON and checked against each other. */
#ifndef GTI_READ_TALLY_H
#define GTI_READ_TALLY_H

#include "results/members.h"
#include "stats/tally.h"

/* Fills in an empty tally, which the caller frees either way. A row that has no histogram gets an
 * estimated one. */
bool gti_read_tally(gti_object row, gti_tally *);

#endif
