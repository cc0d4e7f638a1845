#include "cli/view.h"

#include <stdlib.h>

bool gti_take_view_option(gti_view *view, int option) {
    if (option == GTI_OPTION_TOP) {
        if (!*optarg || optarg[strspn(optarg, "0123456789")])
            exit(gti_wrong_call("--top takes a number of kernels, such as 10, not '%s'", optarg));
        view->top = strtoull(optarg, NULL, 10);
        view->has_top = true;
    }
    view->flat |= option == GTI_OPTION_FLAT;
    view->all |= option == GTI_OPTION_ALL;
    if (view->all && (view->flat || view->has_top))
        exit(gti_wrong_call("--all shows every row, so it goes with neither --flat nor --top"));
    return option >= GTI_OPTION_FLAT && option <= GTI_OPTION_ALL;
}
