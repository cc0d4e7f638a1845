/* The options that choose a profile's table, which `run` and `report` share. */
#ifndef GTI_CLI_VIEW_H
#define GTI_CLI_VIEW_H

#include "cli/commands.h"
#include "report/report.h"

enum { GTI_OPTION_FLAT = 256, GTI_OPTION_TOP, GTI_OPTION_ALL };

#define GTI_VIEW_OPTIONS                                                                           \
    {"flat", no_argument, NULL, GTI_OPTION_FLAT},                                                  \
        {"top", required_argument, NULL, GTI_OPTION_TOP}, {                                        \
        "all", no_argument, NULL, GTI_OPTION_ALL                                                   \
    }

#define GTI_VIEW_HELP                                                                              \
    "      --flat           lists kernels and transfers, whatever their regions\n"                 \
    "      --top N          shows every region and its N largest kernels, or N with --flat\n"      \
    "      --all            shows every row, with its percentiles\n"

/* Takes what gti_next_option gave; false if it is none of these. It exits after a wrong call. */
bool gti_take_view_option(gti_view *, int option);

#endif
