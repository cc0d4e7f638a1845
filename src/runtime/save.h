/* Sending a writer's bytes to a FILE or a file, for the library and for the command. Each function
 * returns 0 or an errno value, and raises no error. */
#ifndef GTI_SAVE_H
#define GTI_SAVE_H

#include "report/report.h"

#include <limits.h>

/* This process. The origin borrows `host`. */
enum { GTI_HOST_SIZE = HOST_NAME_MAX + 1 };
gti_origin gti_own_origin(char host[static GTI_HOST_SIZE]);

/* A gti_out's `write` for a FILE, which it flushes. */
int gti_write_to_stream(void *file, const char *bytes, size_t length);

/* What a table of this tree needs: NULL unless kernels have C++ names. Hold no lock. */
gti_demangler gti_demangler_for(const gti_tree *);

int gti_write_report(FILE *, const gti_report *, const gti_format *);

/* gti_replace_file with what `put` writes. */
int gti_save(const char *file, void (*put)(gti_out *, const void *user), const void *user);

/* The same with a report, or with this process's results, in the format that the name asks for. */
int gti_save_report(const char *file, const gti_report *);
int gti_save_snapshot(const char *file, const gti_tree *, bool partial);

/* Whether a snapshot has nothing to show. */
bool gti_is_blank(const gti_tree *);

#endif
