/* What the command's tests share. The environment names the command in GPUTIME_COMMAND, and the
 * folder of sample reports in GPUTIME_SAMPLES. */
#ifndef CLI_HARNESS_H
#define CLI_HARNESS_H

#include "results/results.h"
#include "runtime/save.h"
#include "support/files.h"

/* Lasts until the test ends. */
typedef struct outcome {
    int code;
    const char *out, *err;
} outcome;

/* Runs a shell line, in which `gputime` is the command under test. */
outcome shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs a line that must succeed in silence, and parses its output. Lasts until the test ends. */
json_t *json_from(const char *line);

/* Asserts that one line of the text matches an extended regular expression. */
void assert_line(const char *text, const char *pattern);

/* Adds a sample to the top-level region of this name; a NULL key is the host's. */
gti_row *add_sample(gti_tree *, const char *name, const gti_row_key *, uint64_t ns);

/* Saves the tree as a process of this rank would, and frees it. */
void save_as_rank(gti_tree *, const char *file, int rank);

#endif
