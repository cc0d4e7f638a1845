/* Saved reports in memory: reading one, and merging many. */
#ifndef GTI_RESULTS_H
#define GTI_RESULTS_H

#include "report/report.h"
#include "results/document.h"

/* Limits of one report, and so of a merge, which must read again. */
enum { GTI_MAX_PATHS = 1000000, GTI_MAX_ROWS_OF_PATH = 1024, GTI_MAX_LABEL = 4096 };

/* Empty when zeroed. */
typedef struct gti_results {
    gti_tree tree;     /* a row's `user` is its gti_spread, or NULL */
    gti_origin origin; /* valid once `ranks` is not 0 */
    uint64_t ranks;    /* each process's own report counts as one */
    bool estimated;    /* a row had no histogram */
    bool join_devices; /* set before merging: devices of one name share a row */
    /* May be set before merging: gives a path another name, to be freed, or NULL. */
    char *(*rename)(const gti_node *);
    gti_tree texts; /* owns the strings of `origin` and of the spreads */
} gti_results;

/* Reads into empty results, which the caller frees either way. */
bool gti_results_read(gti_results *, FILE *, gti_problem *);

/* Adds a report that was read from the file of this name. After a failure, `into` is only fit to be
 * freed. */
bool gti_results_merge(gti_results *into, const gti_results *from, const char *file, gti_problem *);

/* A copy of the text that lasts as long as the results; NULL if memory ran out. */
const char *gti_results_keep(gti_results *, const char *text);

/* Adds a path or a row if it is new; NULL, with the problem, past a limit or without memory. */
gti_node *gti_results_node(gti_results *, gti_node *parent, const char *name, size_t length,
                           gti_problem *);
gti_row *gti_results_row(gti_node *, const gti_row_key *, gti_problem *);

/* Adds to a device's use, likewise. */
bool gti_results_use(gti_results *, const gti_use *, gti_problem *);

/* Whether two rows have the same API and measure, and whether also their device's name. */
bool gti_same_meaning(const gti_row_key *, const gti_row_key *);
bool gti_same_model(const gti_row_key *, const gti_row_key *);

/* The report that they make; it borrows them. */
gti_report gti_results_report(const gti_results *);

void gti_results_free(gti_results *);

#endif
