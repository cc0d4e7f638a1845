/* gputime run */
#include "cli/run.h"

#include "core/interception.h"
#include "platform/clock.h"
#include "results/results.h"
#include "runtime/run.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct run {
    char **program;
    char report[PATH_MAX], trace[PATH_MAX]; /* "" if not asked for */
    char folder[PATH_MAX];
} run;

bool gti_join_path(char path[static PATH_MAX], const char *folder, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           gti_complain("%s: %s", folder, strerror(ENAMETOOLONG));
}

/* Before the run, so that hours of it are not lost to a slip of the finger. */
static bool choose_output(const char *pattern, char file[static PATH_MAX]) {
    int error = gti_expand_name(strcmp(pattern, "-") == 0 ? "/dev/stdout" : pattern, file);
    if (error == EINVAL)
        return gti_complain("'%s' is no file name; it may hold %%p, %%h, %%r and %%%%", pattern);
    if (!error)
        error = gti_check_replaceable(file);
    return !error || gti_complain("cannot write %s: %s", pattern, strerror(error));
}

static bool find_module(char module[static PATH_MAX]) {
    char self[PATH_MAX];
    char guess[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return gti_complain("cannot find where gputime is installed: %s", strerror(errno));
    if (!gti_join_path(guess, dirname(self), GTI_LIB_FROM_BIN "/" GTI_MODULE))
        return false;
    if (!realpath(guess, module))
        return gti_complain("%s: %s; the installation is incomplete", guess, strerror(errno));
    return !strchr(module, ':') ||
           gti_complain("%s: OPENCL_LAYERS cannot name a path with a colon; move gputime", module);
}

static bool make_folder(char path[static PATH_MAX]) {
    const char *parent = getenv("TMPDIR");
    char whole[PATH_MAX];
    parent = parent && *parent ? parent : "/tmp";
    if (realpath(parent, whole) && gti_join_path(path, whole, "gputime-XXXXXX") && mkdtemp(path))
        return true;
    return gti_complain("cannot make a folder in %s: %s; set TMPDIR", parent, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

static bool set_environment(run *job, const char *module) {
    char zero_ns[GTI_CELL_SIZE];
    (void)snprintf(zero_ns, sizeof zero_ns, "%" PRIu64, gti_now());
    if (setenv(GTI_RUN_DIR, job->folder, 1) != 0 ||
        (*job->trace ? setenv(GTI_RUN_TRACE, zero_ns, 1) : unsetenv(GTI_RUN_TRACE)) != 0)
        return gti_complain("out of memory");
    gti_launch launch = {job->program[0], module, job->folder, gti_complain, gti_run_note};
    for (const gti_api *const *api = gti_apis; *api; api++)
        if ((*api)->interception && !(*api)->interception->prepare(&launch))
            return false;
    return true;
}

static void explain_nothing(const run *job, bool explained) {
    gti_complain("no kernel or transfer was seen");
    if (explained)
        return;
    gti_complain("%s may not use CUDA or OpenCL, or found no device: try 'gputime doctor'",
                 job->program[0]);
    gti_complain(
        "a process is missed if it is setuid, clears its environment or runs in a container");
    gti_complain("so is one whose own OpenCL loader has no layers: put ocl-icd's in LD_PRELOAD");
}

static void explain(const run *job, const gti_gathered *gathered, int status) {
    bool explained = gti_show_notes(job->folder) > 0;
    if (!gti_has_commands(&gathered->tree))
        explain_nothing(job, explained);
    if (WIFSIGNALED(status))
        gti_complain("%s was killed by signal %d (%s)%s; its work since its last save is missing",
                     job->program[0], WTERMSIG(status), strsignal(WTERMSIG(status)),
                     WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory or time" : "");
    if (gathered->unfinished > (WIFSIGNALED(status) ? 1U : 0U))
        gti_complain("%" PRIu64 " process(es) left no final report, so their work since their last "
                     "save is missing: they were killed, called _exit or exec, or still run",
                     gathered->unfinished);
}

static bool report_on(const run *job, int status) {
    gti_gathered gathered = {0};
    bool done = gti_gather_reports(job->folder, &gathered);
    char host[GTI_HOST_SIZE];
    gti_report report = {
        .tree = &gathered.tree, .origin = gti_own_origin(host), .largest_first = true};
    const char *slash = strrchr(job->program[0], '/');
    report.origin.program = slash ? slash + 1 : job->program[0];
    if (gathered.processes > 1)
        report.origin.processes = gathered.processes;
    report.origin.partial = gathered.unfinished > 0;

    /* A closed stderr is the user's wish, and no reason to change the exit code. */
    if (gathered.tree.count > 0)
        gti_write_report(stderr, &report, GPUTIME_TABLE);
    explain(job, &gathered, status);
    int error = *job->report ? gti_save_report(job->report, &report) : 0;
    if (error)
        done = gti_complain("cannot write %s: %s", job->report, strerror(error));
    gti_tree_free(&gathered.tree);
    return (!*job->trace || gti_gather_traces(job->folder, job->trace)) && done;
}

static int run_main(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"trace", required_argument, NULL, 't'},
                                            GTI_LAST_OPTIONS};
    static run job;
    for (int option;
         (option = gti_next_option(argc, argv, GTI_OPTIONS_FIRST("o:"), options)) != -1;)
        if (!choose_output(optarg, option == 'o' ? job.report : job.trace))
            return GTI_EXIT_ERROR;
    if (optind == argc)
        return gti_wrong_call("no program given");
    if (*job.report && strcmp(job.report, job.trace) == 0)
        return gti_wrong_call("the report and the trace need different files");
    job.program = argv + optind;

    char module[PATH_MAX];
    if (!find_module(module) || !make_folder(job.folder))
        return GTI_EXIT_ERROR;
    int code = GTI_EXIT_ERROR;
    int status = set_environment(&job, module) ? gti_run_program(job.program, &code) : -1;
    bool reported = status >= 0 && report_on(&job, status);
    nftw(job.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (status < 0)
        return code;
    return status == 0 && !reported ? GTI_EXIT_ERROR : gti_end_like(status);
}

const gti_subcommand gti_run_command = {
    .name = "run",
    .arguments = "[-o REPORT] [--trace FILE] -- PROGRAM [ARG...]",
    .summary = "Times the kernels and transfers of an unmodified program",
    .help = "Works for CUDA and OpenCL. When the program ends, a table goes to standard error,\n"
            "largest first. The program's input, output, exit code and signals pass through, and\n"
            "its child processes are included.\n"
            "\n"
            "Options:\n"
            "  -o, --output REPORT  also saves the report: .json, .csv, else a table\n"
            "      --trace FILE     writes a timeline that Perfetto opens\n"
            "In both names %p is the command's process id, %h the host and %r the rank;\n"
            "- is standard output.\n"
            "\n"
            "Examples:\n"
            "  gputime run -- clpeak --kernel-latency\n"
            "  gputime run -o train.json --trace trace.json -- python train.py\n"
            "  mpirun -n 4 gputime run -o run-%r.json -- ./solver\n",
    .main = run_main,
};
