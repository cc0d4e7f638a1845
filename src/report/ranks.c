/* How each row's time is spread over the ranks of a merged report. */
#include "report/report.h"

#include <inttypes.h>

double gti_rank_mean(const gti_row *row) {
    const gti_spread *spread = row->user;
    return (double)row->tally.total_ns / (double)spread->ranks;
}

double gti_imbalance(const gti_row *row) {
    const gti_spread *spread = row->user;
    return spread->max_ns > spread->min_ns && (double)spread->max_ns > gti_rank_mean(row)
               ? (double)spread->max_ns / gti_rank_mean(row) - 1
               : 0;
}

static void add_spread_cells(gti_grid *table, const gti_row *row, const gti_report *report) {
    const gti_spread *spread = row->user;
    char cell[GTI_CELL_SIZE];
    char slowest[256];
    (void)snprintf(cell, sizeof cell, "%" PRIu64 "/%" PRIu64, spread ? spread->ranks : 0,
                   report->ranks);
    gti_grid_cell(table, cell, GTI_PLAIN);
    if (!spread)
        return;
    gti_grid_cell(table, gti_format_time(cell, (double)spread->min_ns), GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, gti_rank_mean(row)), GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, (double)spread->max_ns), GTI_PLAIN);
    double percent = 100 * gti_imbalance(row);
    gti_grid_cell(table, gti_format_percent(cell, percent), percent > 10 ? GTI_YELLOW : GTI_PLAIN);

    bool show_host = *spread->slowest_host && !*report->origin.host;
    (void)snprintf(slowest, sizeof slowest, "rank %" PRId64 "%s%s", spread->slowest_rank,
                   show_host ? " on " : "", show_host ? spread->slowest_host : "");
    bool rank_tells = spread->slowest_rank >= 0 && report->origin.rank < 0;
    gti_grid_cell(table, rank_tells ? slowest : spread->slowest_file, GTI_PLAIN);
}

void gti_put_ranks(gti_out *out, const gti_report *report) {
    static const gti_column columns[] = {{"region", true},     {"backend", true}, {"ranks", false},
                                         {"min", false},       {"mean", false},   {"max", false},
                                         {"imbalance", false}, {"slowest", true}};
    gti_grid *table = gti_grid_create(columns, sizeof columns / sizeof *columns);
    for (const gti_node *node = report->tree->first_top; node; node = gti_node_next(node)) {
        if (!node->rows)
            gti_grid_line(table, node->depth - 1, node->name, "");
        for (const gti_row *row = node->rows; row; row = row->next) {
            gti_grid_row(table, node, row);
            add_spread_cells(table, row, report);
        }
    }
    gti_put(out, "\nEach rank's total, over the ranks that measured the region "
                 "(imbalance = max / mean - 1):\n");
    gti_grid_finish(table, out);
}
