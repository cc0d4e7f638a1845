/* From the names on a command line to merged results. */
#ifndef GTI_LOAD_H
#define GTI_LOAD_H

#include "results/results.h"

/* Reads one file, or standard input for "-", and merges it. False after a message. */
bool gti_load_file(gti_results *into, const char *file);

/* The same for files and folders, as the reports of separate ranks or runs: more than one report
 * sets `join_devices`, and what seems to be counted twice gets a warning. */
bool gti_load_reports(gti_results *into, char *const *names, size_t count);

#endif
