/* The table of a report: what its cells and its footnotes say. */
#include "report/report.h"

#include "platform/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The notes up to GTI_DROP_REASONS are the reasons for drops. */
enum {
    PENDING = GTI_DROP_REASONS,
    OPEN,
    UNCOUNTED,
    TOO_SHORT,
    SEVERAL_STREAMS,
    MIXED_UNITS,
    NOTES
};

static const char *const advice[NOTES] = {
    [GPUTIME_DROP_NONE] =
        "the report gives no reason that this release knows. See the file itself.",
    [GPUTIME_DROP_EMPTY] = "no command ran in the region. In OpenCL, pass gputime_next_event() to "
                           "each enqueue; in CUDA, launch on the region's stream from its thread.",
    [GPUTIME_DROP_LIMIT] =
        "past a limit. Poll or wait more often, raise gputime_set_max_pending(), "
        "or split regions that have very many commands.",
    [GPUTIME_DROP_MEMORY] = "the host ran out of memory. Leave the process more.",
    [GPUTIME_DROP_REFUSED] = "the backend cannot time this stream; an OpenCL queue needs "
                             "CL_QUEUE_PROFILING_ENABLE. gputime_last_error() after the start says "
                             "why; so may `gputime doctor`.",
    [GPUTIME_DROP_DRIVER] =
        "a driver call failed. Install gputime_set_error_handler() to see which.",
    [GPUTIME_DROP_DEVICE_FAULT] = "the device faulted. Find the kernel with a memory checker.",
    [GPUTIME_DROP_COMMAND_FAILED] =
        "a command in the region failed. Check the status of its event.",
    [GPUTIME_DROP_BAD_TIMESTAMPS] = "the driver's times were missing or out of order. Run `gputime "
                                    "doctor`, or try the other meaning.",
    [GPUTIME_DROP_MIXED_DEVICES] = "the region held commands of two devices. Use one for each.",
    [GPUTIME_DROP_CAPTURE] = "the region crossed the edge of a graph capture, or was busy inside "
                             "one. Use a span wholly inside it, or time the graph's launch.",
    [GPUTIME_DROP_CONTEXT_LOST] =
        "the context was reset or destroyed first, or the process ended. "
        "Wait for the device before that, and in your own regions call gputime_wait_all().",
    [GPUTIME_DROP_FORK] = "in flight when the process was forked. See the parent's report.",
    [GPUTIME_DROP_RECORDS_LOST] = "CUPTI lost records. Poll more often, or use a span.",
    [GPUTIME_DROP_OVERRUN] =
        "graph replays were overwritten before they were read. Poll more often.",
    [GPUTIME_DROP_OVERLAP] = "two replays of one captured region ran at once. Capture a graph for "
                             "each stream.",
    [GPUTIME_DROP_UNCLOSED] =
        "its thread, or a scope around it, ended first. Give each push its pop.",
    [GPUTIME_DROP_UNRECORDED] = "CUPTI misses launches from the device, and rounds of a graph made "
                                "before the first busy region. Use gputime_cuda there.",
    [PENDING] = "the device had not finished them, so they are not in the figures. Call "
                "gputime_wait_all() before the report.",
    [OPEN] = "not in the figures yet. Report after the pop or the stop.",
    [UNCOUNTED] = "other threads launched these commands on the region's streams, and their time "
                  "is not in it. If they are its work, as PyTorch's backward pass is, use a span "
                  "or gputime_cuda_launched(); threads with regions of their own must also call "
                  "gputime_enter().",
    [TOO_SHORT] =
        "Too short for the method, whose own cost is much of the reading. Time more work in "
        "one region, or use busy time or gputime_bench().",
    [SEVERAL_STREAMS] =
        "Ran on several streams, which may overlap: the total is not wall time. A "
        "trace shows the overlap, and a host region around the work and its wait gives wall time.",
    [MIXED_UNITS] = "Work came in different units, so there is no rate. Use one unit for a region.",
};

enum { MAX_DEVICES = 64, NOTE_SIZE = 512 };

typedef struct sheet {
    gti_grid *table;
    bool largest_first;
    uint64_t amounts[NOTES];
    uint8_t numbers[NOTES]; /* from 1, in order of appearance */
    uint8_t note_count;
    const gti_row_key *devices[MAX_DEVICES];
    size_t device_count;
    bool several_devices; /* of one API, so that rows must say which */
} sheet;

static bool is_launched(const gti_row *row) {
    return strcmp(row->key.measure, "launched") == 0;
}

static bool is_busy(const gti_row *row) {
    return strcmp(row->key.measure, "busy") == 0 || is_launched(row);
}

static bool same_device(const gti_row_key *a, const gti_row_key *b) {
    return a->device_index == b->device_index && strcmp(a->api, b->api) == 0 &&
           strcmp(a->device, b->device) == 0;
}

static size_t find_device(const sheet *view, const gti_row_key *key) {
    size_t i = 0;
    while (i < view->device_count && !same_device(view->devices[i], key))
        i++;
    return i;
}

static void note_device(sheet *view, const gti_row_key *key) {
    if (!*key->device || view->device_count == MAX_DEVICES ||
        find_device(view, key) < view->device_count)
        return;
    for (size_t i = 0; i < view->device_count; i++)
        view->several_devices |= strcmp(view->devices[i]->api, key->api) == 0;
    view->devices[view->device_count++] = key;
}

/* " #0". Merged reports can have different devices under one index, and those get " #0.2". */
static const char *device_tag(char cell[static GTI_CELL_SIZE], const sheet *view,
                              const gti_row_key *key) {
    if (!view->several_devices || key->device_index < 0)
        return "";
    unsigned twin = 1;
    for (size_t i = find_device(view, key); i-- > 0;)
        twin += view->devices[i]->device_index == key->device_index &&
                strcmp(view->devices[i]->api, key->api) == 0;
    if (twin > 1)
        return gti_print(cell, GTI_CELL_SIZE, " #%d.%u", key->device_index, twin);
    return gti_print(cell, GTI_CELL_SIZE, " #%d", key->device_index);
}

/* The parent's row of which this row's time is a part, if there is one. Spans on different streams
 * overlap freely, and a parent that lacks some of its regions is no whole. */
static const gti_row *whole_of(const gti_node *node, const gti_row *row) {
    const gti_row *whole = node->parent ? node->parent->rows : NULL;
    while (whole && !(same_device(&whole->key, &row->key) &&
                      strcmp(whole->key.measure, row->key.measure) == 0))
        whole = whole->next;
    if (!whole || whole->open || whole->pending || row->pending ||
        gti_tally_dropped(&whole->tally) > gti_tally_drops(&whole->tally, GPUTIME_DROP_EMPTY) ||
        whole->tally.total_ns == 0 || whole->tally.total_ns < row->tally.total_ns)
        return NULL;
    bool one_stream = whole->stream == row->stream && row->stream != GTI_SEVERAL_STREAMS;
    return one_stream || is_busy(row) ? whole : NULL;
}

/* Counts a row's notes, and gives their marks, such as "[1,3]". */
static const char *mark_row(char mark[static 3 * NOTES + 2], sheet *view, const gti_row *row,
                            const gputime_stats *stats) {
    bool too_short = stats->count != 0 && stats->p50_ns < row->floor_ns;
    uint64_t amounts[NOTES] = {
        [PENDING] = row->pending,
        [OPEN] = row->open,
        [UNCOUNTED] = stats->uncounted,
        [TOO_SHORT] = too_short,
        [SEVERAL_STREAMS] =
            stats->count > 1 && row->stream == GTI_SEVERAL_STREAMS && !is_launched(row),
        [MIXED_UNITS] = row->tally.mixed_units,
    };
    memcpy(amounts, stats->drops, GTI_DROP_REASONS * sizeof *amounts);
    uint32_t marked = 0;
    for (size_t note = 0; note < NOTES; note++) {
        if (!amounts[note])
            continue;
        if (!view->numbers[note])
            view->numbers[note] = ++view->note_count;
        view->amounts[note] += amounts[note];
        marked |= 1U << view->numbers[note];
    }
    char *end = mark;
    char cell[GTI_CELL_SIZE];
    for (unsigned number = 1; number <= view->note_count; number++)
        if (marked >> number & 1)
            end = stpcpy(stpcpy(end, end == mark ? "[" : ","), gti_format_count(cell, number));
    stpcpy(end, marked ? "]" : "");
    return mark;
}

static void add_backend(sheet *view, const gti_row_key *key) {
    char tag[GTI_CELL_SIZE];
    char text[2 * GTI_CELL_SIZE];
    char *end = mempcpy(text, key->api, strnlen(key->api, 16));
    end = mempcpy(stpcpy(end, " "), key->measure, strnlen(key->measure, 16));
    stpcpy(end, device_tag(tag, view, key));
    gti_grid_cell(view->table, text, GTI_DIM);
}

static void add_row(sheet *view, const gti_node *node, const gti_row *row) {
    gti_grid *table = view->table;
    gputime_stats stats = GPUTIME_STATS_INIT;
    gti_tally_stats(&row->tally, &stats);
    char mark[3 * NOTES + 2];
    char cell[GTI_CELL_SIZE];
    gti_grid_line(table, node->depth - 1, node->name, mark_row(mark, view, row, &stats));
    add_backend(view, &row->key);
    gti_grid_cell(table, gti_format_count(cell, stats.count), GTI_PLAIN);
    if (stats.count == 0) {
        const char *state = row->open ? "open" : "-";
        gti_grid_cell(table, row->pending ? "pending" : state, GTI_YELLOW);
        return;
    }
    gti_grid_cell(table, gti_format_time(cell, (double)stats.total_ns), GTI_BOLD);
    const gti_row *whole = whole_of(node, row);
    double share = whole ? (double)stats.total_ns / (double)whole->tally.total_ns : 0;
    gti_grid_cell(table, whole ? gti_format_percent(cell, 100 * share) : "", GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, stats.mean_ns), GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, (double)stats.p50_ns), GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, (double)stats.p99_ns), GTI_PLAIN);
    gti_grid_cell(table, gti_format_time(cell, (double)stats.max_ns), GTI_PLAIN);
    if (stats.work_per_second != 0)
        gti_grid_cell(table, gti_format_rate(cell, stats.work_per_second, stats.work_unit),
                      GTI_PLAIN);
}

typedef struct ranking {
    const gti_node *node;
    double weight; /* its own total, or that of its children if it has no row */
    bool shown;    /* it or a descendant has a row */
} ranking;

/* Each node comes after its parent, and siblings stay together. */
static int by_parent_then_weight(const void *left, const void *right) {
    const ranking *a = left;
    const ranking *b = right;
    int64_t a_parent = a->node->parent ? (int64_t)a->node->parent->id : -1;
    int64_t b_parent = b->node->parent ? (int64_t)b->node->parent->id : -1;
    if (a_parent != b_parent)
        return a_parent < b_parent ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->node->id < b->node->id ? -1 : 1;
}

static void rank_nodes(sheet *view, const gti_tree *tree, ranking *ranks) {
    for (uint32_t id = tree->count; id-- > 0;) {
        const gti_node *node = tree->nodes[id];
        ranking *rank = &ranks[id];
        rank->node = node;
        if (node->rows)
            *rank = (ranking){.node = node, .shown = true};
        for (const gti_row *row = node->rows; row && view->largest_first; row = row->next)
            rank->weight += (double)row->tally.total_ns;
        if (node->parent) {
            ranks[node->parent->id].weight += rank->weight;
            ranks[node->parent->id].shown |= rank->shown;
        }
    }
    qsort(ranks, tree->count, sizeof *ranks, by_parent_then_weight);
}

/* `first_child[id]` is the place in `ranks` where that node's children begin. */
static void add_nodes(sheet *view, const gti_tree *tree, const ranking *ranks,
                      uint32_t *first_child) {
    for (uint32_t place = tree->count; place-- > 0;)
        if (ranks[place].node->parent)
            first_child[ranks[place].node->parent->id] = place;
    uint32_t resume[GTI_MAX_DEPTH];
    const gti_node *parent = NULL;
    for (uint32_t place = 0;;) {
        if (place == tree->count || ranks[place].node->parent != parent) {
            if (!parent)
                return;
            place = resume[parent->depth - 1];
            parent = parent->parent;
            continue;
        }
        const gti_node *node = ranks[place].node;
        if (ranks[place++].shown && !node->rows)
            gti_grid_line(view->table, node->depth - 1, node->name, "");
        for (const gti_row *row = node->rows; row; row = row->next)
            add_row(view, node, row);
        if (node->first_child) {
            resume[node->depth - 1] = place;
            place = first_child[node->id];
            parent = node;
        }
    }
}

static void put_rows(gti_out *out, sheet *view, const gti_tree *tree) {
    static const gti_column columns[] = {
        {"region", true}, {"backend", true}, {"calls", false}, {"total", false}, {"share", false},
        {"mean", false},  {"p50", false},    {"p99", false},   {"max", false},   {"rate", false},
    };
    ranking *ranks = calloc(tree->count, sizeof *ranks);
    uint32_t *first_child = calloc(tree->count, sizeof *first_child);
    if (ranks && first_child) {
        view->table = gti_grid_create(columns, sizeof columns / sizeof *columns);
        rank_nodes(view, tree, ranks);
        add_nodes(view, tree, ranks, first_child);
    }
    free(ranks);
    free(first_child);
    gti_grid_finish(view->table, out);
}

/* Wraps the library's own words. */
static void put_paragraph(gti_out *out, const char *text) {
    for (size_t room = GTI_PAGE_WIDTH; strlen(text) > room; room = GTI_PAGE_WIDTH - 4) {
        const char *space = memrchr(text, ' ', room + 1);
        gti_put_bytes(out, text, (size_t)(space - text));
        gti_put(out, "\n    ");
        text = space + 1;
    }
    gti_put(out, text);
    gti_put(out, "\n");
}

static void put_note(gti_out *out, const sheet *view, size_t note) {
    static const char *const counted[] = {"pending", "still open", "uncounted"};
    char lead[2 * GTI_CELL_SIZE] = "";
    uint64_t amount = view->amounts[note];
    if (note < GTI_DROP_REASONS)
        gti_print(lead, sizeof lead, "%" PRIu64 " dropped (%s): ", amount,
                  gti_reason_name((int)note));
    else if (note <= UNCOUNTED)
        gti_print(lead, sizeof lead, "%" PRIu64 " %s: ", amount, counted[note - PENDING]);
    char text[NOTE_SIZE];
    put_paragraph(
        out, gti_print(text, sizeof text, "[%u] %s%s", view->numbers[note], lead, advice[note]));
}

static void put_footnotes(gti_out *out, const sheet *view, const gti_report *report) {
    if (view->device_count || view->note_count || report->tree->refused || report->origin.partial ||
        report->tree->cut)
        gti_put(out, "\n");
    for (size_t i = 0; i < view->device_count; i++) {
        char tag[GTI_CELL_SIZE];
        gti_put_shown(out, view->devices[i]->api);
        gti_put(out, device_tag(tag, view, view->devices[i]));
        gti_put(out, ": ");
        gti_put_shown(out, view->devices[i]->device);
        gti_put(out, "\n");
    }
    for (unsigned number = 1; number <= view->note_count; number++)
        for (size_t note = 0; note < NOTES; note++)
            if (view->numbers[note] == number)
                put_note(out, view, note);
    char text[NOTE_SIZE];
    if (report->tree->refused)
        put_paragraph(
            out, gti_print(text, sizeof text,
                           "%" PRIu64 " refused: pushes that are in no row. Keep within "
                           "%d levels, %d bytes a name and %d names; gputime_last_error() "
                           "after the push gives the cause.",
                           report->tree->refused, GTI_MAX_DEPTH, GTI_MAX_NAME, GTI_MAX_REGIONS));
    char point[NOTE_SIZE / 2];
    if (report->tree->cut)
        put_paragraph(out, gti_print(text, sizeof text, "Cut: all that came before %s is left out.",
                                     gti_quote(point, sizeof point, report->tree->cut)));
    if (report->origin.partial)
        put_paragraph(out,
                      "Partial: saved before a process ended, so its last regions are missing.");
}

void gti_put_table_report(gti_out *out, const gti_report *report) {
    const gti_tree *tree = report->tree;
    sheet view = {.largest_first = report->largest_first};
    bool any = false;
    for (uint32_t id = 0; id < tree->count; id++) {
        for (const gti_row *row = tree->nodes[id]->rows; row; row = row->next) {
            note_device(&view, &row->key);
            any = true;
        }
    }
    if (any)
        put_rows(out, &view, tree);
    else
        gti_put(out, "gputime: no regions were measured\n");
    put_footnotes(out, &view, report);
    if (any && report->ranks > 1)
        gti_put_ranks(out, report);
}
