/* Writing files without disturbing the program: no signal, no standard descriptor, and no wait for
 * a stdio lock. Unless stated, a function returns 0 or an errno value, and the caller frees a name
 * that it gets. Most of these are cancellation points. */
#ifndef GTI_FILE_H
#define GTI_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* As open(2), but never 0, 1 or 2, closed by exec, and with no wait for a pipe's other end. */
int gti_open(const char *file, int flags);

/* At this offset, or at the descriptor's own if it is -1. */
int gti_write_all(int descriptor, const char *bytes, size_t length, off_t at);

bool gti_is_open_on(int descriptor, const struct stat *file);

/* 1 or 2 if standard output or error goes to this file, else -1. */
int gti_standard_descriptor(const char *file);

/* Whether it is written in place: anything but a file, or standard output's or error's own file. */
bool gti_is_stream(const char *file);

/* Sends on what the program has printed, unless another thread keeps the stream's lock. */
void gti_flush_standard_streams(void);

/* The one spelling of a file's name, whether or not it exists yet. NULL, with errno, if none. */
char *gti_real_name(const char *file);
bool gti_is_same_file(const char *file, const char *other);

/* Replaces a file with what `write` sends to the descriptor, whole or not at all. A link is
 * followed, and a stream is written in place. `durable` waits for the disk. */
int gti_replace_file(const char *file, bool durable, int (*write)(int descriptor, void *user),
                     void *user);

/* Why that would fail, as far as can be told without writing. */
int gti_check_replaceable(const char *file);

#endif
