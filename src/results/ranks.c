#include "results/ranks.h"

#include "results/lines.h"

#include <inttypes.h>

static double mean_of(const gti_row *row) {
    const gti_spread *spread = row->user;
    return (double)row->tally.total_ns / (double)spread->ranks;
}

/* How much longer the slowest rank took than the mean, as a fraction of the mean. */
static double imbalance_of(const gti_row *row) {
    const gti_spread *spread = row->user;
    return spread->max_ns > spread->min_ns && (double)spread->max_ns > mean_of(row)
               ? (double)spread->max_ns / mean_of(row) - 1
               : 0;
}

static void put_json_label(gti_out *out, const char *lead, const char *label) {
    if (!*label)
        return;
    gti_put(out, lead);
    gti_put_json(out, label);
}

static void put_json_spread(gti_out *out, const gti_row *row) {
    const gti_spread *spread = row->user;
    if (!spread)
        return;
    gti_put(out, ", \"across_ranks\": {\"ranks\": ");
    gti_put_integer(out, spread->ranks);
    gti_put(out, ", \"min_ns\": ");
    gti_put_integer(out, spread->min_ns);
    gti_put(out, ", \"mean_ns\": ");
    gti_put_real(out, mean_of(row));
    gti_put(out, ", \"max_ns\": ");
    gti_put_integer(out, spread->max_ns);
    gti_put(out, ", \"imbalance\": ");
    gti_put_real(out, imbalance_of(row));
    if (spread->slowest_rank >= 0) {
        gti_put(out, ", \"slowest_rank\": ");
        gti_put_integer(out, (uint64_t)spread->slowest_rank);
    }
    put_json_label(out, ", \"slowest_host\": ", spread->slowest_host);
    put_json_label(out, ", \"slowest_file\": ", spread->slowest_file);
    gti_put(out, "}");
}

static const char csv_titles[] = ",ranks,rank_min_ns,rank_mean_ns,rank_max_ns,imbalance,"
                                 "slowest_rank,slowest_host,slowest_file";

static void put_csv_spread(gti_out *out, const gti_row *row) {
    const gti_spread *spread = row->user;
    if (!spread) {
        gti_put(out, ",0,,,,,,,");
        return;
    }
    gti_put(out, ",");
    gti_put_integer(out, spread->ranks);
    gti_put(out, ",");
    gti_put_integer(out, spread->min_ns);
    gti_put(out, ",");
    gti_put_real(out, mean_of(row));
    gti_put(out, ",");
    gti_put_integer(out, spread->max_ns);
    gti_put(out, ",");
    gti_put_real(out, imbalance_of(row));
    gti_put(out, ",");
    if (spread->slowest_rank >= 0)
        gti_put_integer(out, (uint64_t)spread->slowest_rank);
    gti_put(out, ",");
    gti_put_csv(out, spread->slowest_host);
    gti_put(out, ",");
    gti_put_csv(out, spread->slowest_file);
}

static void add_spread_cells(gti_table *table, const gti_row *row, const gti_results *results) {
    const gti_spread *spread = row->user;
    char cell[GTI_CELL_SIZE];
    char slowest[2 * GTI_MAX_LABEL];
    (void)snprintf(cell, sizeof cell, "%" PRIu64 "/%" PRIu64, spread ? spread->ranks : 0,
                   results->ranks);
    gti_table_cell(table, cell, GTI_PLAIN);
    if (!spread)
        return;
    gti_table_cell(table, gti_format_time(cell, (double)spread->min_ns), GTI_PLAIN);
    gti_table_cell(table, gti_format_time(cell, mean_of(row)), GTI_PLAIN);
    gti_table_cell(table, gti_format_time(cell, (double)spread->max_ns), GTI_PLAIN);
    double percent = 100 * imbalance_of(row);
    gti_table_cell(table, gti_format_percent(cell, percent), percent > 10 ? GTI_YELLOW : GTI_PLAIN);

    bool show_host = *spread->slowest_host && !*results->origin.host;
    (void)snprintf(slowest, sizeof slowest, "rank %" PRId64 "%s%s", spread->slowest_rank,
                   show_host ? " on " : "", show_host ? spread->slowest_host : "");
    bool rank_tells = spread->slowest_rank >= 0 && results->origin.rank < 0;
    gti_table_cell(table, rank_tells ? slowest : spread->slowest_file, GTI_PLAIN);
}

static int write_spread_table(FILE *file, const gti_results *results) {
    static const gti_column columns[] = {{"region", true},     {"backend", true}, {"ranks", false},
                                         {"min", false},       {"mean", false},   {"max", false},
                                         {"imbalance", false}, {"slowest", true}};
    gti_table *table = gti_table_create(columns, sizeof columns / sizeof *columns);
    for (const gti_node *node = results->tree.first_top; node; node = gti_node_next(node)) {
        if (!node->rows)
            gti_table_line(table, node->depth - 1, node->name, "");
        for (const gti_row *row = node->rows; row; row = row->next) {
            gti_begin_row(table, node, row);
            add_spread_cells(table, row, results);
        }
    }
    gti_out out = {.file = file};
    gti_put(&out, "\nEach rank's total, over the ranks that measured the region "
                  "(imbalance = max / mean - 1):\n");
    gti_table_finish(table, &out);
    return gti_out_finish(&out);
}

int gti_write_results(FILE *file, const gti_results *results, gputime_format format) {
    const gti_additions spreads = {results->ranks, put_json_spread, csv_titles, put_csv_spread};
    gti_report report = {.tree = &results->tree,
                         .origin = results->origin,
                         .largest_first = gti_has_commands(&results->tree),
                         .additions = results->ranks > 1 ? &spreads : NULL};
    int error = gti_write_report(file, &report, format);
    if (error || format != GPUTIME_TABLE || !report.additions || results->tree.count == 0)
        return error;
    return write_spread_table(file, results);
}
