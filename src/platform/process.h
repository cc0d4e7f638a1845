/* This process: its environment, who it is, and what it shares with others. */
#ifndef GTI_PROCESS_H
#define GTI_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A variable's value; NULL if it is unset or empty, and in a privileged program. */
const char *gti_setting(const char *variable);

/* Writes "gputime: " and one line to standard error, whoever holds stdio's locks. */
void gti_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool gti_wants_colour(int descriptor);

/* Its rank in a parallel job, or -1. */
int64_t gti_own_rank(void);

/* Whether another process has ended, reaped or not. */
bool gti_has_ended(pid_t);

/* Whether the main thread has left by pthread_exit, and all that still run have this name. */
bool gti_only_threads_named(const char *name);

/* Reserves a key until the process ends. False if any copy of the library in it has done so. */
bool gti_reserve_key(const char *key);

/* A number, from 1, that no other copy of the library in this process has. */
unsigned gti_own_copy(void);

#endif
