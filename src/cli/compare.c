/* gputime compare: pairs the rows of two reports, and lists a verdict for each pair. */
#include "cli/commands.h"
#include "cli/load.h"
#include "results/change.h"
#include "runtime/save.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a line can end with: a gti_verdict, or one of these. */
enum { UNMEASURED = GTI_SLOWER + 1, ADDED, REMOVED, OUTCOMES };
static const struct outcome {
    const char *word;
    gti_style style;
} outcomes[OUTCOMES] = {
    [GTI_TOO_NOISY] = {"too noisy to tell", GTI_YELLOW},
    [GTI_SAME] = {"same", GTI_PLAIN},
    [GTI_FASTER] = {"faster", GTI_GREEN},
    [GTI_SLOWER] = {"slower", GTI_RED},
    [UNMEASURED] = {"not measured", GTI_YELLOW},
    [ADDED] = {"added", GTI_BOLD},
    [REMOVED] = {"removed", GTI_BOLD},
};

typedef struct comparison {
    double threshold;
    gti_grid *table;
    gti_labels labels;
    gti_tree warnings; /* a set, so that each is given once */
    size_t counts[OUTCOMES];
    size_t pairs, scarce, incomplete, by_mean, sampled;
} comparison;

static void warn_of_differences(comparison *all, const char *name, const gti_row_key *old,
                                const gti_row_key *new) {
    char text[1024];
    if (gti_same_model(old, new))
        return;
    if (gti_same_meaning(old, new))
        (void)snprintf(text, sizeof text, "devices differ: %s in OLD, %s in NEW",
                       *old->device ? old->device : "none", *new->device ? new->device : "none");
    else
        (void)snprintf(text, sizeof text, "meanings differ: %.80s is %s %s in OLD, %s %s in NEW",
                       name, old->api, old->measure, new->api, new->measure);
    if (!gti_tree_add(&all->warnings, NULL, text, strlen(text)))
        gti_complain("warning: %s", text);
}

static void add_time(gti_grid *table, const gti_row *row, bool mean) {
    char cell[GTI_CELL_SIZE] = "-";
    if (row && row->tally.count > 0) {
        const gti_tally *tally = &row->tally;
        gti_format_time(cell,
                        mean ? gti_tally_mean(tally) : (double)gti_tally_percentile(tally, 50));
        gti_mark_estimate(cell, tally);
    }
    gti_grid_cell(table, cell, GTI_PLAIN);
}

static const char *format_change(char text[static GTI_CELL_SIZE], double change) {
    double percent = round(change * 1000) / 10 + 0.0; /* adding 0 turns -0 into 0 */
    if (change >= 9)
        (void)snprintf(text, GTI_CELL_SIZE, "%.3gx", change + 1);
    else
        (void)snprintf(text, GTI_CELL_SIZE, "%+.*f%%", fabs(percent) < 99.95, percent);
    return text;
}

static void add_change(gti_grid *table, const gti_change *change) {
    char low[GTI_CELL_SIZE];
    char high[GTI_CELL_SIZE];
    char range[2 * GTI_CELL_SIZE + 8] = "";
    gti_grid_cell(table, isnan(change->estimate) ? "" : format_change(low, change->estimate),
                  GTI_PLAIN);
    if (!isnan(change->low))
        (void)snprintf(range, sizeof range, "%s..%s", format_change(low, change->low),
                       format_change(high, change->high));
    gti_grid_cell(table, range, GTI_DIM);
}

static bool is_incomplete(const gti_row *row) {
    return row->pending > 0 || gti_tally_uncounted(&row->tally) > 0 ||
           gti_tally_dropped(&row->tally) > gti_tally_drops(&row->tally, GPUTIME_DROP_EMPTY);
}

/* Fills in a line that has been begun. One of the rows may be NULL. */
static void add_cells(comparison *all, const gti_row *old, const gti_row *new) {
    gti_change change = {.estimate = NAN, .low = NAN};
    size_t outcome = old ? REMOVED : ADDED;
    uint64_t samples = old ? old->tally.count : UINT64_MAX;
    if (new &&new->tally.count < samples)
        samples = new->tally.count;
    if (old && new) {
        change = gti_judge_change(&old->tally, &new->tally, all->threshold);
        outcome = samples > 0 ? change.verdict : (size_t)UNMEASURED;
        all->pairs++;
        all->scarce += samples > 0 && samples < GTI_FEWEST_SAMPLES;
        all->incomplete += is_incomplete(old) || is_incomplete(new);
        all->by_mean += change.of_mean;
    }
    all->sampled +=
        (old && gti_tally_skipped(&old->tally)) || (new &&gti_tally_skipped(&new->tally));
    all->counts[outcome]++;

    char cell[GTI_CELL_SIZE];
    gti_grid_cell(all->table, gti_format_count(cell, samples), GTI_PLAIN);
    add_time(all->table, old, change.of_mean);
    add_time(all->table, new, change.of_mean);
    add_change(all->table, &change);
    (void)snprintf(cell, sizeof cell, "%s%s", outcomes[outcome].word,
                   change.of_mean ? " (mean)" : "");
    gti_grid_cell(all->table, cell, outcomes[outcome].style);
}

static bool same_api(const gti_row_key *a, const gti_row_key *b) {
    return a->command == b->command && strcmp(a->api, b->api) == 0;
}

/* A kernel is never compared with a region of the same name. */
static bool same_kind(const gti_row_key *a, const gti_row_key *b) {
    return a->command == b->command;
}

/* The rows of one path, and for each new row the old one that it is compared with. */
typedef struct pairing {
    const gti_row *partner[GTI_MAX_ROWS_OF_PATH];
    bool taken[GTI_MAX_ROWS_OF_PATH];
} pairing;

static void pair_up(pairing *pairs, const gti_row *old_rows, const gti_row *new_rows,
                    bool (*alike)(const gti_row_key *, const gti_row_key *)) {
    size_t n = 0;
    for (const gti_row *new = new_rows; new; new = new->next, n++) {
        size_t o = 0;
        for (const gti_row *old = old_rows; old && !pairs->partner[n]; old = old->next, o++) {
            if (!pairs->taken[o] && alike(&old->key, &new->key)) {
                pairs->taken[o] = true;
                pairs->partner[n] = old;
            }
        }
    }
}

static void compare_path(comparison *all, const gti_node *before, const gti_node *after) {
    const gti_row *old_rows = before ? before->rows : NULL;
    const char *name = gti_label_of(&all->labels, after->name);
    pairing pairs = {0};
    pair_up(&pairs, old_rows, after->rows, gti_same_model);
    pair_up(&pairs, old_rows, after->rows, gti_same_meaning);
    pair_up(&pairs, old_rows, after->rows, same_api);
    pair_up(&pairs, old_rows, after->rows, same_kind);

    if (!old_rows && !after->rows)
        gti_grid_line(all->table, after->depth - 1, after->name, "");
    const gti_row *const *partner = pairs.partner;
    for (const gti_row *new = after->rows; new; new = new->next, partner++) {
        gti_grid_row(all->table, name, after, new);
        add_cells(all, *partner, new);
        if (*partner)
            warn_of_differences(all, after->name, &(*partner)->key, &new->key);
    }
    const bool *taken = pairs.taken;
    for (const gti_row *old = old_rows; old; old = old->next, taken++) {
        if (*taken)
            continue;
        gti_grid_row(all->table, name, before, old);
        add_cells(all, old, NULL);
    }
}

/* Gives `after` the paths that only `before` has, so that one walk meets all. */
static bool unite_paths(const gti_tree *before, gti_tree *after) {
    gti_node *ancestors[GTI_MAX_DEPTH + 1] = {NULL};
    for (const gti_node *node = before->first_top; node; node = gti_node_next(node)) {
        ancestors[node->depth] =
            gti_tree_add(after, ancestors[node->depth - 1], node->name, node->name_length);
        if (!ancestors[node->depth])
            return false;
    }
    return true;
}

static void compare_trees(comparison *all, const gti_tree *before, const gti_tree *after) {
    const gti_node *ancestors[GTI_MAX_DEPTH + 1] = {NULL};
    for (const gti_node *node = after->first_top; node; node = gti_node_next(node)) {
        const gti_node *parent = ancestors[node->depth - 1];
        ancestors[node->depth] = parent || node->depth == 1
                                     ? gti_tree_find(before, parent, node->name, node->name_length)
                                     : NULL;
        compare_path(all, ancestors[node->depth], node);
    }
}

static void label_commands(gti_labels *labels, const gti_tree *before, const gti_tree *after) {
    if (!gti_is_profile(before) && !gti_is_profile(after))
        return;
    labels->demangle = gti_demangler_for(after); /* which has the paths of both */
    gti_labels_add_commands(labels, before);
    gti_labels_add_commands(labels, after);
    gti_labels_settle(labels);
}

static void print_summary(const comparison *all) {
    static const size_t order[] = {GTI_SLOWER, GTI_FASTER, GTI_SAME, GTI_TOO_NOISY,
                                   UNMEASURED, ADDED,      REMOVED};
    printf("\nAt a threshold of %g%%:", all->threshold * 100);
    const char *separator = " ";
    for (size_t i = 0; i < OUTCOMES; i++) {
        if (all->counts[order[i]] == 0)
            continue;
        printf("%s%zu %s", separator, all->counts[order[i]], outcomes[order[i]].word);
        separator = ", ";
    }
    printf("%s.\n", *separator == ' ' ? " no regions" : "");
    if (all->by_mean)
        printf("(mean): a minority of the calls changed, so the line shows means, not medians.\n");
    if (all->sampled)
        printf(
            "~: sampling skipped some calls, so the time is estimated from those it measured.\n");
    if (all->scarce)
        printf(
            "A verdict needs %d samples on each side. For more, give a folder of several runs.\n",
            GTI_FEWEST_SAMPLES);
}

static void print_warnings(const comparison *all, const gti_results *before,
                           const gti_results *after) {
    for (const gti_node *node = all->warnings.first_top; node; node = node->next_sibling)
        gti_complain("warning: %s", node->name);
    if (all->pairs == 0)
        gti_complain("warning: the reports have no region in common, so nothing was compared");
    if (all->incomplete)
        gti_complain("warning: dropped or pending samples, or uncounted commands, are missing from "
                     "%zu of the regions; "
                     "see 'gputime report'",
                     all->incomplete);
    if (!before->tree.cut != !after->tree.cut)
        gti_complain("warning: only %s has its warm-up cut off", before->tree.cut ? "OLD" : "NEW");
    if (before->origin.partial || after->origin.partial)
        gti_complain("warning: %s was saved before its program ended",
                     before->origin.partial ? "OLD" : "NEW");
}

static int compare_results(const gti_results *before, gti_results *after, double threshold) {
    static const gti_column columns[] = {{"region", true}, {"backend", true}, {"samples", false},
                                         {"old", false},   {"new", false},    {"change", false},
                                         {"range", false}, {"verdict", true}};
    if (!unite_paths(&before->tree, &after->tree)) {
        gti_complain("%s", strerror(ENOMEM));
        return GTI_EXIT_ERROR;
    }
    comparison all = {.threshold = threshold,
                      .table = gti_grid_create(columns, sizeof columns / sizeof *columns)};
    label_commands(&all.labels, &before->tree, &after->tree);
    compare_trees(&all, &before->tree, &after->tree);
    gti_out *out = gti_standard_output();
    gti_grid_finish(all.table, out);
    gti_labels_finish(&all.labels, out);
    int error = gti_out_finish(out);
    print_summary(&all);
    (void)fflush(stdout); /* so that the warnings come last in a log */
    print_warnings(&all, before, after);
    gti_tree_free(&all.warnings);
    if (!gti_check_output(error))
        return GTI_EXIT_ERROR;
    return all.counts[GTI_SLOWER] ? GTI_EXIT_FINDING : GTI_EXIT_OK;
}

static bool parse_percent(const char *text, double *percent) {
    char *end = NULL;
    *percent = strtod(text, &end);
    return end != text && (*end == '\0' || strcmp(end, "%") == 0) && isfinite(*percent) &&
           *percent >= 0;
}

static int compare_main(int argc, char **argv) {
    static const struct option options[] = {{"threshold", required_argument, NULL, 't'},
                                            GTI_LAST_OPTIONS};
    double percent = 5;
    while (gti_next_option(argc, argv, GTI_OPTIONS("t:"), options) != -1)
        if (!parse_percent(optarg, &percent))
            return gti_wrong_call("the threshold must be a percentage such as 5 or 2.5, not '%s'",
                                  optarg);
    if (argc - optind != 2)
        return gti_wrong_call("compare takes two reports or folders, and got %d", argc - optind);

    gti_results before = {.join_devices = true};
    gti_results after = {.join_devices = true};
    int code = GTI_EXIT_ERROR;
    if (gti_load_reports(&before, argv + optind, 1) &&
        gti_load_reports(&after, argv + optind + 1, 1))
        code = compare_results(&before, &after, percent / 100);
    gti_results_free(&before);
    gti_results_free(&after);
    return code;
}

const gti_subcommand gti_compare_command = {
    .name = "compare",
    .arguments = "[--threshold PERCENT] OLD NEW",
    .summary = "Tells which regions got faster or slower between two reports",
    .help =
        "OLD and NEW are JSON reports, or folders whose reports are merged. Each region's time\n"
        "per call is faster, slower, same, or too noisy to tell. The exit code is 1 if a region\n"
        "is slower beyond both the threshold and the noise.\n"
        "\n"
        "The noise is that between samples. What differs between two runs as a whole, such as\n"
        "clocks or load, reads as a change: compare two runs of one build to choose a threshold.\n"
        "\n"
        "Options:\n"
        "  -t, --threshold PERCENT  the least change that matters (default 5)\n"
        "\n"
        "Examples:\n"
        "  gputime compare main.json branch.json\n"
        "  gputime compare --threshold 2 runs/before/ runs/after/\n",
    .main = compare_main,
};
