/* The kinds of row that a report holds. */
#include "core/attribution.h"
#include "report/report.h"

bool gti_is_profile(const gti_tree *tree) {
    for (uint32_t id = 0; id < tree->count && !tree->uses; id++)
        for (const gti_row *row = tree->nodes[id]->rows; row; row = row->next)
            if (row->key.command)
                return true;
    return tree->uses != NULL;
}

const gti_node *gti_flat_commands(const gti_tree *tree) {
    return gti_tree_find(tree, NULL, GTI_COMMANDS_PATH, strlen(GTI_COMMANDS_PATH));
}

bool gti_is_flat_command(const gti_node *node) {
    return node->depth == 2 && strcmp(node->parent->name, GTI_COMMANDS_PATH) == 0;
}

bool gti_is_command(const gti_node *node, const gti_row *row) {
    return row->key.command || gti_is_flat_command(node);
}

bool gti_is_launched(const gti_row *row) {
    return strcmp(row->key.measure, "launched") == 0;
}

bool gti_same_device(const gti_row_key *a, const gti_row_key *b) {
    return a->device_index == b->device_index && strcmp(a->api, b->api) == 0 &&
           strcmp(a->device, b->device) == 0;
}
