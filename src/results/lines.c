#include "results/lines.h"

#include "results/results.h"

void gti_begin_row(gti_table *table, const gti_node *node, const gti_row *row) {
    bool ambiguous = false;
    for (const gti_row *other = node->rows; other; other = other->next)
        ambiguous |= other != row && gti_same_meaning(&other->key, &row->key);
    char backend[4 * GTI_MAX_LABEL];
    (void)snprintf(backend, sizeof backend, "%s %s%s%s", row->key.api, row->key.measure,
                   ambiguous ? ", " : "", ambiguous ? row->key.device : "");
    gti_table_line(table, node->depth - 1, node->name, "");
    gti_table_cell(table, backend, GTI_DIM);
}
