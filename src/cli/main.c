/* Picks the subcommand, and gives all of them the same help, messages and exit codes. */
#include "cli/commands.h"
#include "platform/process.h"
#include "runtime/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const gti_subcommand *const subcommands[] = {
    &gti_run_command, &gti_report_command, &gti_compare_command, &gti_doctor_command, NULL,
};

static const gti_subcommand *running;

static void complain(const char *format, va_list arguments) {
    char line[8192];
    char shown[sizeof line];
    (void)vsnprintf(line, sizeof line, format, arguments);
    (void)fprintf(stderr, "gputime: %s\n", gti_quote(shown, sizeof shown, line));
}

bool gti_complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return false;
}

gti_out *gti_standard_output(void) {
    static gti_out out;
    out.write = gti_write_to_stream;
    out.target = stdout;
    out.colour = gti_wants_colour(STDOUT_FILENO);
    return &out;
}

bool gti_check_output(int error) {
    return error == 0 || gti_complain("cannot write to standard output: %s", strerror(error));
}

/* Of the running subcommand, or else of all. */
static void print_usage(FILE *out) {
    const char *lead = "Usage:";
    for (const gti_subcommand *const *each = subcommands; *each; each++) {
        if (running && *each != running)
            continue;
        (void)fprintf(out, "%-6s gputime %s %s\n", lead, (*each)->name, (*each)->arguments);
        lead = "";
    }
}

int gti_wrong_call(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    print_usage(stderr);
    (void)fprintf(stderr, "Try 'gputime %s%s--help'.\n", running ? running->name : "",
                  running ? " " : "");
    return GTI_EXIT_ERROR;
}

static void print_help(void) {
    print_usage(stdout);
    if (running) {
        printf("\n%s.\n\n%s", running->summary, running->help);
        return;
    }
    printf("       gputime --help | --version\n\nTells how long GPU work took.\n\nCommands:\n");
    for (const gti_subcommand *const *each = subcommands; *each; each++)
        printf("  %-9s %s\n", (*each)->name, (*each)->summary);
    printf("\nExamples:\n"
           "  gputime run -o new.json -- ./solver input.dat\n"
           "  GPUTIME_REPORT=run-%%r.json mpirun ./solver && gputime report run-*.json\n"
           "  gputime compare old.json new.json\n"
           "  gputime doctor\n"
           "\nMore in 'gputime COMMAND --help' and 'man gputime'.\n");
}

/* Output that was lost is a failure, whatever the subcommand found. */
static int finish(int code) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    if (code != GTI_EXIT_ERROR)
        gti_check_output(errno);
    return GTI_EXIT_ERROR;
}

int gti_next_option(int argc, char **argv, const char *letters, const struct option *options) {
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == 'h') {
        print_help();
        exit(finish(GTI_EXIT_OK));
    }
    if (option == ':')
        exit(gti_wrong_call("%s needs a value", argv[optind - 1]));
    if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        exit(gti_wrong_call("unknown option '-%c'", optopt));
    if (option == '?')
        exit(gti_wrong_call("unknown option '%s'", argv[optind - 1]));
    return option;
}

static const gti_subcommand *find_subcommand(const char *name) {
    const gti_subcommand *const *each = subcommands;
    while (*each && strcmp((*each)->name, name) != 0)
        each++;
    return *each;
}

int main(int argc, char **argv) {
    /* A closed standard descriptor gets a plug that fails as it would, and that exec removes. */
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
    static const struct option options[] = {{"version", no_argument, NULL, 'V'}, GTI_LAST_OPTIONS};
    if (gti_next_option(argc, argv, GTI_OPTIONS_FIRST("V"), options) == 'V') {
        printf("gputime %s\n", gputime_version());
        return finish(GTI_EXIT_OK);
    }
    if (optind == argc)
        return gti_wrong_call("no command given");
    int first = optind;
    if (strcmp(argv[first], "help") == 0) {
        running = first + 1 < argc ? find_subcommand(argv[first + 1]) : NULL;
        print_help();
        return finish(GTI_EXIT_OK);
    }
    running = find_subcommand(argv[first]);
    if (!running)
        return gti_wrong_call("unknown command '%s'", argv[first]);
    optind = 0; /* getopt starts afresh */
    return finish(running->main(argc - first, argv + first));
}
