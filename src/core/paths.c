/* The pool's paths, and how long each lives. A path's `users` are its timers, its children, and the
 * tree while it is in it. */
#include "core/attribution.h"
#include "core/threads.h"

#include <stdlib.h>

enum { NUMBERS = GTI_NUMBER_MASK - 1 };

static bool is_listed(const gti_node *path) {
    return path->id < gti_pool.paths.count && gti_pool.paths.nodes[path->id] == path;
}

/* Serials must rise with the place in the tree, for gti_path_hold_numbered. */
static bool link_in(gti_node *path, bool keep_serials) {
    while (path && !is_listed(path)) {
        gti_node *outermost = path;
        while (outermost->parent && !is_listed(outermost->parent))
            outermost = outermost->parent;
        if (!gti_tree_link(&gti_pool.paths, outermost))
            return false;
        outermost->users++;
        gti_pool.command_paths += outermost->is_command;
        if (!keep_serials)
            outermost->serial = ++gti_pool.paths.serials;
    }
    return true;
}

static bool revive(gti_node *path) {
    return link_in(path, false);
}

static gti_node *add(gti_node *parent, const char *name, size_t length) {
    gti_node *path = revive(parent) ? gti_tree_add(&gti_pool.paths, parent, name, length) : NULL;
    if (path && !path->users) {
        path->users = 1;
        if (parent)
            parent->users++;
    }
    return path;
}

static void release(gti_node *path) {
    while (path && --path->users == 0) {
        gti_node *parent = path->parent;
        free(path);
        path = parent;
    }
}

/* The flat view has room of its own, which no region can use up. Commands beneath regions take none
 * of the regions' room, and GTI_COMMAND_ROWS bounds them. */
static bool is_full_for(const gti_node *parent, const char *name, size_t length) {
    uint32_t count = gti_pool.paths.count - gti_pool.command_paths;
    if (count < GTI_MAX_REGIONS)
        return false;
    bool is_flat =
        parent ? !parent->parent && strcmp(parent->name, GTI_COMMANDS_PATH) == 0
               : length == strlen(GTI_COMMANDS_PATH) && !memcmp(name, GTI_COMMANDS_PATH, length);
    return !is_flat || count >= 2 * GTI_MAX_REGIONS;
}

bool gti_path_fits(const gti_node *parent, const char *name, uint32_t most_paths) {
    gti_acquire(&gti_pool.paths_lock);
    bool fits = gti_pool.paths.count < most_paths ||
                gti_tree_find(&gti_pool.paths, parent, name, strlen(name));
    gti_release(&gti_pool.paths_lock);
    return fits;
}

gti_node *gti_path_hold(gti_node *parent, const char *name, size_t length, bool for_command,
                        gti_failure *failure) {
    if (parent && parent->depth >= GTI_MAX_DEPTH) {
        gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
                 "past the limit of 128 levels of nesting");
        return NULL;
    }
    gti_acquire(&gti_pool.paths_lock);
    gti_node *path = gti_tree_find(&gti_pool.paths, parent, name, length);
    bool is_new = !path;
    if (is_new && !for_command && is_full_for(parent, name, length))
        gti_fail(failure, GPUTIME_ERROR_LIMIT, GPUTIME_DROP_LIMIT,
                 "past the limit of 100,000 distinct regions");
    else if (path || (path = add(parent, name, length)))
        path->users++;
    else
        gti_fail_memory(failure);
    if (path && is_new && for_command) {
        path->is_command = true;
        gti_pool.command_paths++;
    }
    gti_release(&gti_pool.paths_lock);
    return path;
}

void gti_path_share(gti_node *path) {
    gti_acquire(&gti_pool.paths_lock);
    path->users++;
    gti_release(&gti_pool.paths_lock);
}

void gti_path_release(gti_node *path) {
    gti_acquire_last(&gti_pool.paths_lock);
    release(path);
    gti_release(&gti_pool.paths_lock);
}

static uint32_t number_of(const gti_node *path) {
    return (uint32_t)(path->serial % NUMBERS) + 1;
}

uint32_t gti_path_number(gti_node *path) {
    gti_acquire(&gti_pool.paths_lock);
    revive(path);
    uint32_t number = number_of(path);
    gti_release(&gti_pool.paths_lock);
    return number;
}

uint32_t gti_path_pin(gti_node *path) {
    gti_acquire(&gti_pool.paths_lock);
    uint32_t number = revive(path) ? number_of(path) : 0;
    path->pins += number != 0;
    gti_release(&gti_pool.paths_lock);
    return number;
}

void gti_path_unpin(gti_node *path) {
    path->pins--;
}

static int by_serial(const void *serial, const void *path) {
    uint64_t wanted = *(const uint64_t *)serial;
    uint64_t found = (*(gti_node *const *)path)->serial;
    return (wanted > found) - (wanted < found);
}

gti_node *gti_path_hold_numbered(uint32_t number) {
    const gti_tree *paths = &gti_pool.paths;
    gti_node *path = NULL;
    gti_acquire(&gti_pool.paths_lock);
    for (uint64_t serial = number - 1; paths->count && serial <= paths->serials;
         serial += NUMBERS) {
        gti_node *const *found = (gti_node *const *)bsearch(
            &serial, (const void *)paths->nodes, paths->count, sizeof(gti_node *), by_serial);
        if (found)
            path = *found;
    }
    if (path)
        path->users++;
    gti_release(&gti_pool.paths_lock);
    return path;
}

bool gti_path_revive(gti_node *path) {
    gti_acquire_last(&gti_pool.paths_lock);
    bool listed = revive(path);
    gti_release(&gti_pool.paths_lock);
    return listed;
}

gti_node *gti_path_at(uint32_t id) {
    gti_acquire_last(&gti_pool.paths_lock);
    gti_node *path = id < gti_pool.paths.count ? gti_pool.paths.nodes[id] : NULL;
    gti_release(&gti_pool.paths_lock);
    return path;
}

gti_node *gti_path_like(const gti_node *node) {
    if (node->parent && !node->parent->twin)
        return NULL;
    gti_acquire_last(&gti_pool.paths_lock);
    gti_node *path = add(node->parent ? node->parent->twin : NULL, node->name, node->name_length);
    gti_release(&gti_pool.paths_lock);
    return path;
}

void gti_paths_prune(void) {
    gti_acquire(&gti_pool.paths_lock);
    gti_tree old = gti_pool.paths;
    gti_pool.paths = (gti_tree){.serials = old.serials};
    gti_pool.command_paths = 0;
    for (uint32_t id = old.count; id--;) { /* so that parents keep their places in the order */
        gti_node *path = old.nodes[id];
        if (path->pins)
            path->twin = path;
        if (path->twin && path->parent)
            path->parent->twin = path->parent;
    }
    for (uint32_t id = 0; id < old.count; id++)
        if (old.nodes[id]->twin)
            link_in(old.nodes[id], true);
    gti_release(&gti_pool.paths_lock);
    for (uint32_t id = 0; id < old.count; id++) {
        gti_node_clear(old.nodes[id]);
        old.nodes[id]->twin = NULL;
        gti_path_release(old.nodes[id]);
    }
    old.count = 0;
    gti_tree_free(&old);
}
