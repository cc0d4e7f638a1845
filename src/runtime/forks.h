/* Who reports what was measured before a fork. A child's pool starts empty, and its parent reports
 * that. But a daemon's parent leaves by _exit, so a child whose ancestors have ended with no report
 * since the fork inherits it. Only one child can. */
#ifndef GTI_FORKS_H
#define GTI_FORKS_H

#include "core/tree.h"

/* At the first use: this process holds the results, and its descendants do not. */
void gti_found_family(void);

/* Call it before each report, with no lock held. Says whether this process holds the family's
 * results, having inherited them if it can. At exit it gives a daemon's parent time to leave. */
bool gti_settle_inheritance(bool at_exit);

/* Call it with each report's snapshot, so that no descendant inherits what it shows. */
void gti_count_report(const gti_tree *snapshot);

/* Whether this is a forked child that has left its ancestors' session. */
bool gti_is_daemon(void);

/* Whether results from before a fork are missing here and will be in no other report. */
bool gti_lacks_inheritance(void);

#endif
