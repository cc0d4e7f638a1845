/* How results reach `gputime run`.
 *
 * While GPUTIME_RUN_DIR names a folder, each copy of the library in each process saves its pool
 * there at exit, as PID-UNIQUE.json, beside whatever GPUTIME_REPORT asks for. Until then the file
 * is an empty or earlier report marked "partial". If GPUTIME_RUN_TRACE is set it also streams
 * PID-UNIQUE.trace: a JSON array with one event on each line. The value is the reading of gti_now()
 * that all traces take as time zero; a recent one keeps times exact. Names that end otherwise are
 * unfinished files. */
#ifndef GTI_RUN_H
#define GTI_RUN_H

#include "core/tree.h"

#define GTI_RUN_DIR "GPUTIME_RUN_DIR"
#define GTI_RUN_TRACE "GPUTIME_RUN_TRACE"

/* A named pipe in that folder, which a full disk leaves working. Each line says why something is
 * missing, and the command shows it. One that opens with the first mark also fails the run, unless
 * one with the second takes it back. */
#define GTI_NOTES_FILE "notes"
#define GTI_LOSS_MARK "!"
#define GTI_AMENDS_MARK "="
void gti_run_note(const char *line);

/* Tells of results that could not be saved: the command if there is one, else standard error. */
void gti_run_loss(const char *line);

/* At the pool's first use: reads the variables. */
void gti_run_begin(void);

/* Whether a last save is still to come. */
bool gti_run_is_open(void);

/* The name of one of this process's files, to be freed. NULL if memory ran out. */
char *gti_run_file(const char *ending);

/* Does nothing after the last one. Hold no lock. */
void gti_run_save(const gti_tree *snapshot, bool last);

/* Starts the saves along the way, unless this process has. Hold no lock; defer cancellation. */
void gti_run_start_saving(void);

/* At exit, after gti_stop_saving: has each interception hand in what it still holds. */
void gti_run_finish_sources(void);

#endif
