/* The subcommands of `gputime`, and what they share. */
#ifndef GTI_COMMANDS_H
#define GTI_COMMANDS_H

#include "report/out.h"

#include <getopt.h>
#include <stdbool.h>

enum {
    GTI_EXIT_OK = 0,
    GTI_EXIT_FINDING = 1, /* it worked, and found something slower or broken */
    GTI_EXIT_ERROR = 2    /* a wrong call, bad input or output that could not be written */
};

typedef struct gti_subcommand {
    const char *name;
    const char *arguments; /* as in the usage line */
    const char *summary;   /* one line */
    const char *help;      /* what --help shows under the usage line */
    /* Gives the exit code. argv[0] is the subcommand's name. */
    int (*main)(int argc, char **argv);
} gti_subcommand;

extern const gti_subcommand gti_run_command, gti_report_command, gti_compare_command,
    gti_doctor_command;

/* getopt_long for a subcommand. It answers -h and --help itself, and exits with a message after an
 * unknown option or a missing value. Use GTI_OPTIONS and GTI_LAST_OPTIONS to write the two lists;
 * GTI_OPTIONS_FIRST ends the options at the first operand. */
int gti_next_option(int argc, char **argv, const char *letters, const struct option *);
#define GTI_OPTIONS(letters) ":h" letters
#define GTI_OPTIONS_FIRST(letters) "+:h" letters
#define GTI_LAST_OPTIONS                                                                           \
    {"help", no_argument, NULL, 'h'}, {                                                            \
        NULL, 0, NULL, 0                                                                           \
    }

/* Writes "gputime: " and one line to stderr. The whole line is made safe for a terminal, so users'
 * text needs no quoting. Returns false, for `return gti_complain(...)`. */
bool gti_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

gti_out *gti_standard_output(void);

/* Takes the errno value of a write to standard output; false, after a message, unless it is 0. */
bool gti_check_output(int error);

/* gti_complain, followed by the running subcommand's usage. Returns GTI_EXIT_ERROR. */
int gti_wrong_call(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
