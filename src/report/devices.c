/* How each device spent the time from its first command to its last. */
#include "report/profile.h"

#include <errno.h>
#include <stdlib.h>

static int by_api_then_index(const void *left, const void *right) {
    const gti_row_key *a = &(*(const gti_use *const *)left)->key;
    const gti_row_key *b = &(*(const gti_use *const *)right)->key;
    int order = strcmp(a->api, b->api);
    if (order == 0)
        order = (a->device_index > b->device_index) - (a->device_index < b->device_index);
    return order ? order : strcmp(a->device, b->device);
}

static void add_device(gti_grid *table, const gti_footnotes *notes, const gti_use *use) {
    char cell[GTI_CELL_SIZE];
    char name[4 * GTI_CELL_SIZE];
    gti_print(name, sizeof name, "%.16s%s%s%s", use->key.api,
              gti_device_tag(cell, notes, &use->key), *use->key.device ? ": " : "",
              use->key.device);
    gti_grid_line(table, 0, name, "");
    gti_grid_cell(table, gti_format_time(cell, (double)use->wall_ns), GTI_PLAIN);
    double busy = use->wall_ns ? 100 * (double)gti_busy_ns(use) / (double)use->wall_ns : 0;
    gti_grid_cell(table, use->wall_ns ? gti_format_percent(cell, busy) : "-", GTI_BOLD);
    gti_grid_cell(table, use->wall_ns ? gti_format_percent(cell, 100 - busy) : "-",
                  busy < 50 ? GTI_YELLOW : GTI_PLAIN);
    const uint64_t parts[] = {use->compute_ns, use->transfer_ns, use->communication_ns};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        gti_grid_cell(table, parts[i] ? gti_format_time(cell, (double)parts[i]) : "-", GTI_PLAIN);
}

void gti_put_devices(gti_out *out, const gti_footnotes *notes) {
    static const gti_column columns[] = {
        {"device", true},   {"wall", false},     {"busy", false},          {"idle", false},
        {"compute", false}, {"transfer", false}, {"exposed comm.", false},
    };
    size_t count = 0;
    for (const gti_use *use = notes->report->tree->uses; use; use = use->next)
        count++;
    if (count == 0)
        return;
    const gti_use **order = (const gti_use **)calloc(count, sizeof *order);
    if (!order) {
        out->error = out->error ? out->error : ENOMEM;
        return;
    }
    count = 0;
    for (const gti_use *use = notes->report->tree->uses; use; use = use->next)
        order[count++] = use;
    qsort((void *)order, count, sizeof *order, by_api_then_index);
    gti_grid *table = gti_grid_create(columns, sizeof columns / sizeof *columns);
    for (size_t i = 0; i < count; i++)
        add_device(table, notes, order[i]);
    gti_grid_finish(table, out);
    gti_put(out, "\n");
    free((void *)order);
}
