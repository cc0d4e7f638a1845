/* From the name that a user gives to a file that no other output will overwrite. Nothing here
 * raises an error: a failure fills in the message. The caller frees a name that it gets. */
#ifndef GTI_DESTINATIONS_H
#define GTI_DESTINATIONS_H

#include <gputime/gputime.h>

enum { GTI_MESSAGE_SIZE = 512 };
typedef enum gti_purpose { GTI_REPORT, GTI_TRACE } gti_purpose;

gputime_status gti_status_of(int error);

/* "cannot write the report FILE: CAUSE". */
gputime_status gti_file_failure(char message[static GTI_MESSAGE_SIZE], gti_purpose,
                                const char *file, int error);

/* Understands "stdout" and "stderr", replaces %p, %h, %r and %%, and makes the name absolute: the
 * program may yet move. */
gputime_status gti_resolve(const char *pattern, gti_purpose, char **file,
                           char message[static GTI_MESSAGE_SIZE]);

/* "run.2.json" for "run.json" and 2. NULL if memory ran out. */
char *gti_name_beside(const char *file, unsigned number);

/* Moves on from `*number` to a name that is free for this purpose, where 1 is the file
 * itself, and keeps it for good. NULL, with errno, on failure. */
char *gti_claim_file(const char *file, gti_purpose, unsigned *number);

/* Keeps traces off this file, until the next call. NULL frees it. */
void gti_announce_exit_report(const char *file);

/* Refuses a report that would replace a trace, and keeps the next trace off its file. */
gputime_status gti_announce_save(const char *file, char message[static GTI_MESSAGE_SIZE]);

#endif
