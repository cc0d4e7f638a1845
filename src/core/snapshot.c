/* Copying the pool's results into a tree. A path's `twin` is its node in that tree. */
#include "core/threads.h"

typedef struct pouring {
    gti_tree *snapshot;
    uint32_t copied; /* paths */
    bool take, failed;
    gti_notice notice;
} pouring;

static bool is_open_in(const gputime_timer *timer, const gti_account *account) {
    return account == timer->account && gti_timer_is_open(timer);
}

static bool account_shows(const gputime_timer *timer, const gti_account *account) {
    return account->backend && (account->tally.count || account->tally.dropped ||
                                account->pending || is_open_in(timer, account));
}

bool gti_timer_shows(const gputime_timer *timer) {
    const gti_account *account = &timer->first_account;
    while (account && !account_shows(timer, account))
        account = account->next;
    return account != NULL;
}

bool gti_timer_pour(gputime_timer *timer, gti_node *node, bool take) {
    for (gti_account *account = &timer->first_account; account; account = account->next) {
        if (!account_shows(timer, account))
            continue;
        const gti_backend *backend = account->backend;
        const gti_device *device = account->device;
        bool all_corrected =
            account->tally.count && account->tally.corrected == account->tally.count;
        gti_row row = {
            .key = {backend->api->name, backend->measure, device ? device->name : "",
                    device ? device->index : -1},
            .pending = account->pending,
            .open = is_open_in(timer, account),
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

/* Gives the snapshot the paths that it lacks, with the results of ended threads. */
static bool pour_paths(pouring *pour) {
    for (gti_node *path; (path = gti_path_at(pour->copied)); pour->copied++) {
        path->twin = gti_tree_add(pour->snapshot, path->parent ? path->parent->twin : NULL,
                                  path->name, path->name_length);
        if (!path->twin)
            return false;
        for (gti_row *row = path->rows; row; row = row->next) {
            if ((row->tally.count || row->tally.dropped) && !gti_node_merge(path->twin, row))
                return false;
            if (pour->take)
                gti_tally_clear(&row->tally);
        }
        if (pour->take)
            gti_node_clear(path);
    }
    return true;
}

static void pour_timer(gputime_timer *timer, void *context) {
    pouring *pour = context;
    gti_flight_sweep(timer, true, &pour->notice);
    if (pour->failed || !gti_timer_shows(timer))
        return;
    gti_node *path = timer->node;
    pour->failed = (!path->twin && !(gti_path_revive(path) && pour_paths(pour))) ||
                   !gti_timer_pour(timer, path->twin, pour->take);
}

static void restore(gti_tree *snapshot) {
    for (uint32_t id = 0; id < snapshot->count; id++) {
        gti_node *node = snapshot->nodes[id];
        node->twin = gti_path_like(node);
        if (node->twin) /* only a reset meanwhile can have taken it, and would have taken these */
            gti_node_move_rows(node->twin, node);
    }
    atomic_fetch_add(&gti_pool.refused, snapshot->refused);
    snapshot->refused = 0;
}

gputime_status gti_pool_snapshot(gti_tree *snapshot, bool take) {
    GTI_DEFER_CANCELLATION;
    pouring pour = {.snapshot = snapshot, .take = take};
    gti_submit(gti_backends_used(), false);
    gti_pool_catch_up();
    gti_visit_begin();
    gti_pool_retire(&pour.notice);
    snapshot->refused =
        take ? atomic_exchange(&gti_pool.refused, 0) : atomic_load(&gti_pool.refused);
    pour.failed = !pour_paths(&pour);
    gti_pool_each(pour_timer, &pour);
    if (pour.failed && take)
        restore(snapshot);
    gti_visit_end(&pour.notice);
    if (!pour.failed)
        return GPUTIME_OK;
    gti_tree_free(snapshot);
    return gti_raise(GPUTIME_ERROR_MEMORY, "out of memory for a report");
}

void gti_pool_restore(gti_tree *snapshot) {
    gti_visit_begin();
    restore(snapshot);
    gti_release(&gti_pool.visit_lock);
}
