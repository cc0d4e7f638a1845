/* The command's side of --skip. */
#include "cli/run.h"

#include "runtime/skip.h"

#include <inttypes.h>

bool gti_check_point(const char *text, gti_skipping *skipping) {
    gti_point point;
    if (!gti_read_point(text, &point))
        return false;
    *skipping = (gti_skipping){text, point.name_length == 0};
    return true;
}

static bool has_name(const gti_tree *tree, const char *point) {
    size_t length = (size_t)(strrchr(point, ':') - point);
    for (uint32_t id = 0; id < tree->count; id++)
        if (tree->nodes[id]->name_length == length && !memcmp(tree->nodes[id]->name, point, length))
            return true;
    return false;
}

void gti_explain_skipping(const gti_gathered *gathered) {
    const char *point = gathered->skipping.point;
    const gti_tree *tree = &gathered->results.tree;
    if (!point || (!tree->count && !tree->cut))
        return;
    if (tree->cut && gathered->uncut)
        gti_complain("--skip %s: %" PRIu64 " process(es) never got there, and all their work is "
                     "kept; a static copy of the library counts as one, apart from the commands",
                     point, gathered->uncut);
    else if (!tree->cut)
        gti_complain("--skip %s was never reached, so nothing is left out: %s", point,
                     gathered->skipping.is_time ? "the work ended sooner"
                     : has_name(tree, point)    ? "no process ended it so often"
                                                : "no region or range has that name");
}
