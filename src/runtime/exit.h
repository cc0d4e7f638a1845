/* What a process writes as it ends. Hold no lock, and defer cancellation. */
#ifndef GTI_EXIT_H
#define GTI_EXIT_H

#include "core/tree.h"
#include "runtime/destinations.h"

/* The exit handler. */
void gti_finish(void);

/* Registers the exit handler, again if it is called again: the latest runs first. */
void gti_register_exit(void);

/* NULL asks for none. With `insist`, a missing folder is a failure but the wish stays: the program
 * may yet make it. */
gputime_status gti_want_exit_report(const char *destination, bool insist,
                                    char message[static GTI_MESSAGE_SIZE]);

/* Whether one is asked for, by this process or an ancestor. */
bool gti_has_exit_report(void);

/* Whether this process is to write one. Ask before the snapshot, which it may add to. */
bool gti_exit_report_is_due(bool at_exit);

/* Writes it, once. */
void gti_write_exit_report(const gti_tree *snapshot);

/* Writes it as it stands, marked as partial; nothing after the call above. For one thread. */
void gti_write_periodic_report(const gti_tree *snapshot);

#endif
