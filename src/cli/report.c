/* gputime report */
#include "cli/commands.h"
#include "cli/load.h"

#define GTI_FORMAT(id, name, extension, put) "|" name
static const char format_names[] =
#include "report/formats.def"
    ;

static int report_main(int argc, char **argv) {
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            GTI_LAST_OPTIONS};
    const gti_format *format = gti_format_by_id(GPUTIME_TABLE);
    while (gti_next_option(argc, argv, GTI_OPTIONS("f:"), options) != -1)
        if (!(format = gti_format_named(optarg)))
            return gti_wrong_call("unknown format '%s'; use %s", optarg, format_names + 1);
    if (optind == argc)
        return gti_wrong_call("no report given");

    gti_results results = {0};
    bool done = gti_load_reports(&results, argv + optind, (size_t)(argc - optind));
    if (done) {
        gti_report report = gti_results_report(&results);
        format->put(gti_standard_output(), &report);
        done = gti_check_output(gti_out_finish(gti_standard_output()));
    }
    gti_results_free(&results);
    return done ? GTI_EXIT_OK : GTI_EXIT_ERROR;
}

const gti_subcommand gti_report_command = {
    .name = "report",
    .arguments = "[--format table|json|csv] REPORT...",
    .summary = "Shows saved reports, and merges those of several ranks",
    .help = "Each REPORT is a JSON report, a folder of them, or - for standard input. With more\n"
            "than one, each region also gets the min, mean and max of the ranks' totals, the\n"
            "imbalance and the slowest rank. Merged JSON is a report too.\n"
            "\n"
            "Options:\n"
            "  -f, --format FORMAT  table (the default), json or csv\n"
            "\n"
            "Examples:\n"
            "  gputime report run.json\n"
            "  GPUTIME_REPORT=run-%r.json mpirun -n 4 ./solver && gputime report run-*.json\n"
            "  gputime report --format csv reports/ > all.csv\n",
    .main = report_main,
};
