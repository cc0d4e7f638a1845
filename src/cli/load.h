/* From the names on a command line to merged results. */
#ifndef GTI_LOAD_H
#define GTI_LOAD_H

#include "results/results.h"

/* Merges files, folders and "-" as the reports of separate ranks or runs: more than one report sets
 * `join_devices`, and what seems to be counted twice gets a warning. False after a message. */
bool gti_load_reports(gti_results *into, char *const *names, size_t count);

#endif
