/* How results reach `gputime run`.
 *
 * While GPUTIME_RUN_DIR names a folder, each copy of the library in each process saves its pool
 * there at exit, as PID-UNIQUE.json, beside whatever GPUTIME_REPORT asks for. Until then the file
 * is an empty or earlier report marked "partial". If GPUTIME_RUN_TRACE is set it also streams
 * PID-UNIQUE.trace: a JSON array with one event on each line. The value is the reading of gti_now()
 * that all traces take as time zero; a recent one keeps times exact. Names that end otherwise are
 * unfinished files. A copy reads both variables at its pool's first use (see gti_start), and
 * nothing else needs to be called for this. */
#ifndef GTI_RUN_H
#define GTI_RUN_H

#include <gputime/gputime.h>

#define GTI_RUN_DIR "GPUTIME_RUN_DIR"
#define GTI_RUN_TRACE "GPUTIME_RUN_TRACE"

/* A file in that folder. Each line says why something is missing, and the command shows it. */
#define GTI_NOTES_FILE "notes"
enum { GTI_NOTE_SIZE = 1000 };
void gti_run_note(const char *line);

/* Saves this copy's report now, marked "partial", and flushes its trace. Does nothing without the
 * folder or once the report at exit is written. Any thread, with no lock held. */
gputime_status gti_run_save(void);

/* A forked child writes nothing until it calls this. It then gets files of its own, and the results
 * that it inherited are discarded. Call it before the child's first region, not in a fork handler.
 */
void gti_run_adopt_child(void);

/* Sets the one function that runs at exit before the last wait and the last save, to hand in what
 * is still held elsewhere. */
void gti_run_before_exit(void (*collect)(void));

#endif
