/* Copying the pool's results into a tree. */
#include "core/threads.h"
#include "platform/lock.h"

typedef struct pouring {
    gti_tree *snapshot;
    bool take, failed;
    gti_notice notice;
} pouring;

bool gti_timer_pour(gputime_timer *timer, gti_node *node, bool take) {
    bool open = atomic_load_explicit(&timer->open, memory_order_relaxed) != NULL;
    for (gti_account *account = &timer->first_account; account; account = account->next) {
        const gti_backend *backend = account->backend;
        const gti_device *device = account->device;
        bool open_here = open && account == timer->account;
        if (!backend || !(account->tally.count || account->pending || open_here ||
                          gti_tally_dropped(&account->tally)))
            continue;
        bool all_corrected =
            account->tally.count && account->tally.corrected == account->tally.count;
        gti_row row = {
            .key = {backend->api->name, backend->measure, device ? device->name : "",
                    device ? device->index : -1},
            .pending = account->pending,
            .open = open_here,
            .stream = account->stream,
            .floor_ns = all_corrected ? 0 : backend->floor_ns,
            .tally = account->tally,
        };
        if (!gti_node_merge(node, &row))
            return false;
        if (take)
            gti_account_clear(account);
    }
    return true;
}

static void pour_timer(gputime_timer *timer, void *context) {
    pouring *pour = context;
    gti_queue_sweep(timer, true, &pour->notice);
    if (!pour->failed)
        pour->failed = !gti_timer_pour(timer, pour->snapshot->nodes[timer->node->id], pour->take);
}

/* Gives the snapshot every path, under the pool's own ids, with the results of ended threads. */
static bool pour_paths(gti_tree *snapshot, bool take) {
    for (uint32_t id = 0; id < gti_pool.paths.count; id++) {
        gti_node *path = gti_pool.paths.nodes[id];
        gti_node *parent = path->parent ? snapshot->nodes[path->parent->id] : NULL;
        gti_node *node = gti_tree_add(snapshot, parent, path->name, path->name_length);
        if (!node)
            return false;
        for (const gti_row *row = path->rows; row; row = row->next) {
            bool shows = row->tally.count || gti_tally_dropped(&row->tally);
            if (shows && !gti_node_merge(node, row)) {
                gti_node_clear(node);
                return false;
            }
        }
        if (take)
            gti_node_clear(path);
    }
    snapshot->refused = gti_pool.paths.refused;
    if (take)
        gti_pool.paths.refused = 0;
    return true;
}

/* Moves the rows rather than merging them, which could fail. The next snapshot merges them. */
static void restore(gti_tree *snapshot) {
    for (uint32_t id = 0; id < snapshot->count; id++) {
        gti_row **link = &snapshot->nodes[id]->rows;
        for (; *link; link = &(*link)->next)
            (*link)->pending = (*link)->open = 0;
        *link = gti_pool.paths.nodes[id]->rows;
        gti_pool.paths.nodes[id]->rows = snapshot->nodes[id]->rows;
        snapshot->nodes[id]->rows = NULL;
    }
    gti_pool.paths.refused += snapshot->refused;
    snapshot->refused = 0;
}

gputime_status gti_pool_snapshot(gti_tree *snapshot, bool take) {
    pouring pour = {.snapshot = snapshot, .take = take};
    gti_submit(gti_backends_used(), false);
    gti_pool_catch_up();
    gti_acquire_last(&gti_pool.lock);
    gti_pool_retire(&pour.notice);
    pour.failed = !pour_paths(snapshot, take);
    gti_pool_each(pour_timer, &pour);
    if (pour.failed && take)
        restore(snapshot);
    gti_release(&gti_pool.lock);
    gti_trim();
    gti_raise_notice(&pour.notice);
    if (!pour.failed)
        return GPUTIME_OK;
    gti_tree_free(snapshot);
    return gti_raise(GPUTIME_ERROR_MEMORY, "out of memory for a report");
}

void gti_pool_restore(gti_tree *snapshot) {
    gti_acquire(&gti_pool.lock);
    restore(snapshot);
    gti_release(&gti_pool.lock);
}
