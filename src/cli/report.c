/* gputime report */
#include "cli/commands.h"
#include "cli/load.h"
#include "results/ranks.h"

#include <string.h>
#include <strings.h>

static bool parse_format(const char *name, gputime_format *format) {
    static const char *const names[] = {
        [GPUTIME_TABLE] = "table", [GPUTIME_JSON] = "json", [GPUTIME_CSV] = "csv"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *format = (gputime_format)i;
            return true;
        }
    }
    return false;
}

static int report_main(int argc, char **argv) {
    static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                            GTI_LAST_OPTIONS};
    gputime_format format = GPUTIME_TABLE;
    while (gti_next_option(argc, argv, GTI_OPTIONS("f:"), options) != -1)
        if (!parse_format(optarg, &format))
            return gti_wrong_call("unknown format '%s'; use table, json or csv", optarg);
    if (optind == argc)
        return gti_wrong_call("no report given");

    gti_results results = {0};
    bool done = gti_load_reports(&results, argv + optind, (size_t)(argc - optind)) &&
                gti_check_output(gti_write_results(stdout, &results, format));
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
